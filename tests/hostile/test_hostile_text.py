"""Hostile text goes into every field, and real parsers read back all that is written."""

import json
import re
import shlex
import subprocess
from contextlib import chdir
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from cockpit.cli.root import cockpit
from harness import Extensions, Run, Settings
from harness.core.text import one_line
from harness.task.proposers.base import Propose
from tests.hostile.readers import (
    FORGED,
    MARK,
    command,
    once,
    read_csv,
    read_everything,
    read_json,
    read_text,
)
from tests.models.server import Server
from tests.research.literature.conftest import library
from tests.task.agent.kit import fake

__all__ = ["library"]

# What does harm where a line or a cell begins, and what does it anywhere.
OPENERS = ["=1+1", "@A1", "-1+1", "+1", "# ", "> ", "```", "[x] ", "[a]: b", "--- ", "Acked-by: "]
ATTACKS = [
    *("<img src=x>", "<!--", "-->", "![a](x:y)", "[a](x:y)", "<xx:y>", "&#8238;", "\\<b>", "`"),
    *("\x1b[2J", "\x9b", "\x07", "\u202e", "\u2066", "|", '",', "}"),
    *("\nFORGED", "\n\n# FORGED", "\r- FORGED", "\u2028FORGED", "\n@misc{FORGED,"),
    "\nTY  - FORGED",
]
hostile = st.builds(
    lambda opener, attacks: f"{opener}{MARK} {' '.join(attacks)} end",
    st.sampled_from(OPENERS),
    st.permutations(ATTACKS),
)


def few(examples):
    """Each example is a whole run that holds every attack, so none is shrunk."""
    return settings(
        max_examples=examples,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


@pytest.fixture
def fresh(tmp_path_factory, monkeypatch):
    """Enters a new folder for each example."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Ada")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "ada@example.org")
    return lambda: chdir(tmp_path_factory.mktemp("project"))


def git(*arguments):
    return subprocess.run(["git", *arguments], check=True, capture_output=True).stdout.decode()


def save(folder, name, content):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, name).write_text(content)


def model_that_says(text):
    def respond(seen):
        if "You screen one source" in seen.text:
            verdict = "exclude" if "elsewhere" in seen.source else "include"
            return {"verdict": verdict, "criterion": "C1", "cites": [1, 2, 3]}
        if seen.source:
            cites = [*seen.citing("The pump ")[:1], f"Never said: {text}"]
            answer = {"items": [{"cites": cites, "value": text, "caveat": text}]}
            return {"answers": [{"question": id, **answer} for id in seen.questions]}
        if '"statements"' in seen.text:
            said = [{"text": text, "cites": re.findall(r"^\[(F\d+)", seen.text, re.M)[:2]}]
            return {"statements": said, "disagreements": said}
        if '"claims"' in seen.text:
            return {"claims": [{"text": re.sub(r'[\d"]', "", text), "cites": []}]}
        return {"terms": [], "operations": [], "queries": [], "within": []}

    return respond


def search_reply(text):
    work = {
        "doi": f"10.1234/{text}",
        "title": text,
        "authorships": [{"author": {"display_name": text}}],
        "primary_location": {"source": {"display_name": text}},
        "abstract_inverted_index": {f"The pump failed, {text}.": [0]},
    }
    return {"meta": {"count": 1, "next_cursor": None}, "results": [work]}


@pytest.mark.parametrize("with_model", [False, True])
@few(2)
@given(text=hostile, name=hostile)
def test_research_writes_hostile_text_as_text(fresh, library, with_model, text, name):
    with fresh(), Server(model_that_says(text)) as server:
        quoted, line = json.dumps(text), one_line(text)
        head = f"---\ntitle: {quoted}\nauthor: {quoted}\ntags: [{quoted}]\n---\n"
        save("docs", "a.md", f"{head}\n# {line}\n\nThe pump failed in the frost.\n")
        save("docs", f"{name}.txt", f"The pump failed {line.replace(chr(7), '')}.\n")
        save("docs", f"{name}.pdf", "%PDF- broken")
        save("docs", "b.txt", f"The pump is elsewhere {line.replace(chr(7), '')}.\n")
        save("docs", "c.txt", "The pump failed again.\n")
        fields = "".join(f"{tag}  - {line}\n" for tag in ("AU", "TI", "T2", "VL", "SP", "UR", "KW"))
        save(".", "works.ris", f"TY  - JOUR\n{fields}AB  - The pump failed, {line}.\nER  - \n")
        service = library()
        service.script.append(search_reply(text))
        model = {"model": "openai:stand-in", "base_url": server.url, "screen": [text]}
        with Run.research(
            f"{text.lstrip('@')} Why did the pump fail?",
            ["docs"],
            ask=[f"{name.lstrip('@')} Which pump? [text]"],
            records=["works.ris"],
            find=[f"openalex={service.url}"],
            query=['"{}"'.format(text.replace('"', ""))],  # Outside quotes, it is refused.
            settings=Settings(**model) if with_model else None,
        ) as run:
            once("steer", f"guide: {line}")
            run.start().wait()
            once("set", f"--note={text}", "--", "a.md", "Q2", name)
            once("exclude", "c.txt", f"--reason={text}")
            once("followup", "--", f"{text} Did the pump fail?")
            assert bool(run.followups()[0].claims) == with_model
            once("reject", f"--reason={name}")
            assert MARK in once("resume")

            read_everything(run, "bib", "ris")
            read_json(run.folder.findings.read_text())
            read_csv(run.export("csv", table=True).decode())
            for arguments in (["table"], ["table", "--count", "Q2"], ["followups"]):
                assert MARK in command(*arguments)


class Proposer:
    """Asks, makes a call that fails, writes its file, and sums up."""

    def __init__(self, text, name):
        self.text, self.name = text, name

    async def propose(self, seen):
        proposals = [
            Propose("ask_user", {"question": self.text}),
            Propose(self.name, {self.name: self.text}),
            Propose("write", {"path": seen.file or f"new/{self.name}", "content": self.text}),
            Propose("finish", {"summary": self.text}),
        ]
        return proposals[min(len(seen.turns), len(proposals) - 1)]


def read_commits():
    *commits, _ = git("rev-list", "HEAD").split()
    assert commits
    for commit in commits:
        read_text(message := git("show", "--no-patch", "--format=%B", commit))
        assert MARK in message
        assert not re.search("^(---|Acked-by:)", message, re.MULTILINE)
        assert git("show", "--no-patch", "--format=%(trailers:keyonly)", commit).split() == [
            "Cockpit-Step"
        ]


@pytest.mark.parametrize("worker", ["proposer", "agent"])
@few(2)
@given(text=hostile, name=hostile)
def test_a_task_writes_hostile_text_as_text(fresh, worker, text, name):
    with fresh():
        for file in (f"{name}.txt", "fails.txt"):
            save("files", file, "old\n")
        save(".", "output", text)
        save(".", "check.sh", 'cat output; test "$1" != files/fails.txt')
        git("init")
        git("add", "--all")
        git("commit", "--message", "start")
        options, extensions = {}, Extensions(proposer=Proposer(text, name))
        if worker == "agent":
            call = {"sessionUpdate": "tool_call", "toolCallId": "c", "title": text}
            turn = [["update", call], ["write", f"files/{name}.txt", text], ["say", text]]
            agent = fake(turn, initialize={"agentInfo": {"name": name, "version": text}})
            options, extensions = {"agent": agent}, None
        options |= {"checks": ["sh check.sh {file}"], "final_checks": [shlex.join(["true", name])]}
        chosen = Settings(allow=["agent:*"], approvals="defer", retries=0, **options)
        with Run.task(text, each=["files/*"], settings=chosen) as run:
            run.steer(f"guide: {one_line(name)}")
            if worker == "proposer":
                run.steer(f"add a step: {one_line(name)}")
            while asked := run.start(extensions).wait().approvals:
                assert MARK in command("requests")
                for request in asked:
                    if request.kind == "question":
                        run.answer(request.id, text)
                    else:
                        assert not FORGED.search(request.detail)
                        run.approve(request.id)
            read_everything(run)
            assert MARK in command("diff")
            once("accept", "done", "--commit")
            read_commits()
            save("files", "fails.txt", name)
            CliRunner().invoke(cockpit, ["recheck", "failed"], catch_exceptions=False)
            once("reject", "S01", f"--reason={text}")
            read_everything(run)
            command("diff")
            once("undo")
