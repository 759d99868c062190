"""`--each @FILE` and `--each -`: lists as the tools that people use really write them."""

import subprocess

import pytest

from harness import Run, UsageError
from harness.api.starting import lists
from harness.core.settings import STANDARD_INPUT

NAMES = ["a.py", "docs/café [1].md", 'say "hi", all.txt']


@pytest.fixture(autouse=True)
def _files(project):
    (project / "docs").mkdir()
    for name in NAMES:
        (project / name).write_text("x\n")


def planned(project, data, name="list.txt", **options):
    (project.parent / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    with Run.task("Fix it", each=[f"@../{name}"], **options) as run:
        words = run.plan().assignments
        return [words[s.id].line if s.id in words else s.source for s in run.status().steps]


@pytest.mark.parametrize(
    "command",
    [
        "git ls-files",
        "git ls-files -z",
        "grep -rl x . --exclude-dir=.git",
        "find . -type f -not -path './.git/*' -print0",
        "mkdir empty && find $PWD/*",
    ],
)
def test_a_command_lists_the_files(project, command):
    subprocess.run("git init -q && git add .", shell=True, check=True)
    assert sorted(planned(project, subprocess.check_output(command, shell=True))) == NAMES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_editor_saves_the_list(project, encoding):
    text = "\r\n".join(["# to do", *NAMES, "", " a.py ", "docs\\café [1].md", ""])
    assert planned(project, text.encode(encoding)) == NAMES


@pytest.mark.parametrize("comma", [",", ";"])
def test_a_spreadsheet_saves_the_list_with_or_without_words(project, comma):
    rows = ["File|Task", 'new.py|"Write it, briefly"', "a.py|", '"say ""hi"", all.txt"|', "|"]
    text = "\r\n".join(rows).replace("|", comma)
    wanted = [NAMES[0], NAMES[2], "Write it, briefly (file: `new.py`)"]
    assert planned(project, text.encode("utf-8-sig"), "list.csv") == wanted


def test_work_items_become_steps_in_words(project):
    text = "- Add a --json flag\n- Update a.py\n2. Write it (file: docs/new.md)\nChangelog\n"
    wanted = ["Add a --json flag", "Update a.py", "Write it (file: `docs/new.md`)", "Changelog"]
    assert planned(project, text) == wanted


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("a.py\nb.py\nc.py\n", r"line 2: no such file or folder: b\.py.*and 1 more"),
        ("a.py\nMy notes\n", "line 2: no such file"),
        ("My Docs/old notes.md\n", "line 1: no such file"),
        ("Write it (file: ../x.py)\n", "outside the project"),
        ("\n# nothing\n", "is empty"),
        ("a.py\n" * (lists.MAX_LIST_ENTRIES + 1), "more than 100,000"),
    ],
    ids=range(6),
)
def test_a_mistake_is_named_and_no_run_is_made(project, text, error):
    with pytest.raises(UsageError, match=error):
        planned(project, text)
    assert not Run.folders()


def test_a_script_cannot_follow_words(project):
    (project / "script.jsonl").write_text('{"tool": "list"}')
    with pytest.raises(UsageError, match="needs --model"):
        planned(project, "Add a flag\n", script="script.jsonl")


def test_a_dash_reads_the_list_from_a_pipe(project, cockpit):
    (project / "script.jsonl").write_text('{"tool": "read", "args": {"path": "{file}"}}')
    done = cockpit("do", "Look", "--each", "-", "--script", "script.jsonl", input="\n".join(NAMES))
    assert done.returncode == 0, done.stderr
    with Run.open() as run:
        assert [step.source for step in run.status().steps] == NAMES


@pytest.mark.parametrize(
    "output",
    [
        "a.py:1:8: first\ndocs/café [1].md:1:1: other\na.py:2:1: second\nFound 3 errors.\n",
        "a.py(1,8): first\r\na.py(2,1): second\r\ndocs/café [1].md(1,1): other\r\n",
        "./a.py:1:first\n./.env:1:KEY=x\n./a.py:2:second\n./docs/café [1].md:1:other\n",
        "\n{root}/a.py\n  1:1  error  first\n  2:1  warning  second\n\n"
        "{root}/docs/café [1].md\n  1:1  error  other\n\n✖ 3 problems\n",
    ],
)
def test_a_linters_lines_give_a_step_for_each_file(project, output):
    (project / ".env").write_text("KEY=x\n")
    (project.parent / "out.txt").write_text(output.format(root=project))
    with Run.task("Fix it", each=["@../out.txt"]) as run:
        first, second = run.plan().assignments.values()
    assert (first.file, second.file) == ("a.py", "docs/café [1].md")
    assert first.words.endswith("first (and 1 more)")
    assert "second" in first.details
    assert "other" not in first.text


@pytest.mark.parametrize("remark", ["All checks passed!", "error TS5023: Unknown option 'x'."])
def test_a_tools_remark_in_a_pipe_is_no_step_unless_it_has_a_bullet(project, monkeypatch, remark):
    def piped(text):
        monkeypatch.setattr(lists, "read_bytes", lambda *_: text.encode())
        return [each.line for each in lists.read(STANDARD_INPUT, project).assignments]

    with pytest.raises(UsageError, match=f"line 1: “{remark}” names no file"):
        piped(remark)
    assert piped(f"- {remark}\nMend it (file: a.py)") == [remark, "Mend it (file: `a.py`)"]


def test_a_list_in_words_may_mention_a_line(project):
    entries = ["Write the manual", "Drop the old flags", "a.py:1: tidy this up"]
    assert planned(project, "\n".join(entries)) == entries
