"""What a person types reaches models and agents whole, and stays one line where it is listed."""

from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from harness import Run, Settings, UsageError
from tests.task.agent.kit import DUMP, fake, seen
from tests.task.kit import ANYWHERE, finish
from tests.task.proposers.test_conversation import replying
from tests.task.proposers.test_model import EDIT, with_model
from tests.task.proposers.test_window import compactions

TYPED = "Write the café's loop so:\n\n    for x in xs:  # all\n\t\tcontinue\n\nKeep  the rest."
GUIDANCE = TYPED.replace("loop", "test")


def goal_of(task):
    with Run.task(task) as run:
        return run.plan().goal


def test_from_the_command_line(cockpit, config):
    Path("task.md").write_text(TYPED)
    with replying() as server:
        model = ("--model", "openai:stand-in", "--base-url", server.url, "--context", "16000")
        done = cockpit("do", "@task.md", *model, "--at", "0", GUIDANCE)
    assert done.returncode == 0, done.stderr
    assert TYPED in server.requests[0].text
    assert GUIDANCE in server.requests[0].text
    for shown in (done, *map(cockpit, ("status", "log"))):
        assert shown.returncode == 0, shown.stderr
        assert not any(line.strip().startswith("for x") for line in shown.stdout.splitlines())
    assert "Write the café's loop so: for x in xs:" in cockpit("status").stdout
    blocks = MarkdownIt().parse(cockpit("report").stdout)
    assert f"{TYPED}\n" in [block.content for block in blocks if block.type == "fence"]


def test_an_agent_gets_the_task_and_the_guidance(config):
    settings = Settings(agent=fake([DUMP]), allow=("agent:*", *ANYWHERE))
    with Run.task(TYPED, each="config.json", settings=settings) as run:
        run.steer(GUIDANCE)
        assert finish(run).status == "candidate_ready"
    assert repr(TYPED)[1:-1].replace("\\'", "'") in str(seen()).replace("\\'", "'")
    assert repr(GUIDANCE)[1:-1].replace("\\'", "'") in str(seen()).replace("\\'", "'")


@pytest.mark.parametrize("verb", ["deny", "answer"])
def test_a_reason_or_an_answer_is_whole_also_after_a_compaction(config, project, verb):
    (project / "long").write_text("some words here\n" * 3000)
    reads = [[("read", {"path": "long", "line": 500 * n + 1})] for n in range(4)]
    first = EDIT if verb == "deny" else ("ask_user", {"question": "How?"})
    with replying([first], *reads) as server:
        run = with_model(server, allow=(), approvals="defer", context=10_000)
        getattr(run, verb)(finish(run).approvals[0].id, TYPED)
        finish(run)
    assert compactions(run)
    assert all(TYPED in request.text for request in server.requests[1:])


@pytest.mark.parametrize("selector", [None, "S01"])
def test_the_reason_for_a_rejection(config, selector):
    with replying([EDIT]) as server:
        run = with_model(server)
        finish(run)
        run.reject(TYPED, selector)
        finish(run)
    assert TYPED in server.requests[-1].text


def test_an_edit_of_the_plan_file(config):
    with replying() as server:
        settings = Settings(model="openai:stand-in", base_url=server.url, context=16_000)
        with Run.task(TYPED, settings=settings) as run:
            run.folder.plan.write_text(run.folder.plan.read_text().replace("# all", "# each"))
            finish(run)
    assert TYPED.replace("# all", "# each") in server.requests[0].text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_task_file_as_people_save_it(encoding, end):
    Path("my task.md").write_bytes(f"\n{TYPED}\n\n".replace("\n", end).encode(encoding))
    assert goal_of("@my task.md") == TYPED


@pytest.mark.parametrize(
    "task", ["@cache is slow", "@cache\ndef f(): ...", "@cache " + "x" * 300, "  a\n  b", "a  b"]
)
def test_a_task_that_names_no_file_is_itself(task):
    assert goal_of(task) == task


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (None, "cannot read the task in task.md: No such file"),
        (b" \n", "the task in task.md is empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "it is not text"),
        (b"x" * 20_001, "longer than 20,000 characters"),
        (b"x" * 1_000_000, "longer than 20,000 characters"),
    ],
    ids=["missing", "empty", "binary", "long", "huge"],
)
def test_a_bad_task_file_makes_no_run(project, data, cause):
    if data:
        Path("task.md").write_bytes(data)
    with pytest.raises(UsageError, match=cause):
        Run.task("@task.md")
    assert not Run.folders(project)
