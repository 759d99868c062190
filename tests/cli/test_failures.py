"""Failed steps are read, steered and redone by cause."""

import sys
from pathlib import Path

import pytest

from harness import Extensions, Propose, Run, Settings
from harness.steering.grammar import parse
from tests.models.server import Fail, Server, researcher
from tests.task.kit import call, finish, task

FAULTS = {"a": "{}['key_of_%s']", "b": "name_of_%s", "c": "import no_%s"}
FILES = ["a1.py", "b1.py", "a2.py", "c1.py", "b2.py", "b3.py", "b4.py"]


class Careless:
    """Writes a fault, which depends on the file, until it is told to mend that one."""

    def __init__(self):
        self.told = {}

    async def propose(self, observation):
        if observation.turns:
            return Propose("finish")
        file = observation.file
        self.told[file] = list(observation.guidance)
        is_told = f"mend {file[0]}" in observation.guidance
        content = "pass" if is_told else "\n" * int(file[1]) + FAULTS[file[0]] % file[:2]
        return Propose("write", {"path": file, "content": content})


def test_failures_are_read_steered_and_redone_by_cause(project, cockpit, data):
    for name in FILES:
        Path(name).write_text("")
    checks = (f"{sys.executable} -IS {{file}}",)
    settings = Settings(checks=checks, allow=("write:*.py",), isolate=False, jobs=1)
    proposer = Careless()
    with Run.task("Mend", each=FILES, settings=settings) as run:

        def resume():
            return run.start(Extensions(proposer=proposer)).wait().status

        assert resume() == "blocked"
        assert cockpit("failures").stdout.splitlines() == [
            "cause:2   4 steps  check failed: NameError: name … is not defined"
            "  [S02, S05, S06, S07]",
            "cause:1   2 steps  check failed: KeyError: …  [S01, S03]",
            "cause:3    1 step  check failed: ModuleNotFoundError: No module named 'no_c1'  [S04]",
        ]
        assert "next    cockpit failures" in cockpit("status").stdout
        assert "| cause:1 | 2 | check failed: KeyError: … | S01, S03 |" in run.report()

        assert "would redo 2: S01, S03" in cockpit("steer", "redo cause:1: mend a").stdout
        assert resume() == "blocked"
        assert run.select("cause:2") == ["S02", "S05", "S06", "S07"]  # The ids stand.
        run.steer("redo cause:2, mend b")
        gone = run.steer("redo cause:1 mend nothing")
        run.sample(3)
        assert resume() == "stopped"
        assert run.instruction(gone).merge_note == "no step matches “cause:1”"
        left = [(g["id"], len(g["steps"]), len(g["redoing"])) for g in data("failures")]
        assert left == [(2, 1, 1), (3, 1, 0)]
        run.steer("redo cause:3 with guidance: mend c")
        assert resume() == "candidate_ready"
        assert proposer.told == {file: [f"mend {file[0]}"] for file in FILES}
        plan = run.folder.plan.read_text()
        assert "<!-- Only for S01, S03, until `cockpit unsteer 1`: mend a -->" in plan
        assert "under “mend a” (#1): S01, S03" in run.report().replace("\\", "")
    assert cockpit("failures").stdout == "no step has failed\n"


def test_a_run_that_only_its_final_check_blocks_says_so(project, cockpit):
    finish(task(call("finish"), final_checks=("echo no port; false",)))
    said = cockpit("failures").stderr
    assert "the run is blocked: check failed: no port" in said and "cockpit report" in said


def test_a_recheck_does_not_say_that_a_step_with_no_check_has_passed(project, cockpit):
    finish(task(call("finish")))
    assert "0 steps passed; 1 step done with no check to pass" in cockpit("recheck").stdout


def test_unread_sources_are_grouped_and_redone(notes):
    for name in ("old report.pdf", "b.pdf"):
        Path(notes, name).write_bytes(b"%PDF-1.4 \x00\x01")
    with Run.research("Why did the pump fail?", [notes]) as run:
        Path(notes, "n1.txt").unlink()
        run.start().wait()
        pdfs, other = run.failures()
        assert (len(pdfs.steps), len(other.steps)) == (2, 1)
        assert "Failures by cause" in run.report()
        run.steer(f"redo {pdfs.selector}: mind the seals")
        run.start().wait()
        assert {step.id for step in run.status().steps if step.attempts == 2} == set(pdfs.steps)
        assert not run.plan().guidance
        assert run.failures() == [pdfs, other]


def test_a_model_reads_one_group_under_its_guidance_and_the_rest_is_priced(notes):
    for n in (1, 2, 3):
        Path(notes, f"n{n}.txt").write_text(f"Valve {n} stuck open for the whole of the night.")

    def respond(seen):
        is_refused = "Valve" in (seen.source or "") and "mind the valves" not in seen.text
        return Fail(400, "not this one") if is_refused else researcher(seen)

    with Server(respond) as server:
        settings = Settings(model="openai:stand-in", base_url=server.url, jobs=1)
        with Run.research("Why did the pump fail?", [notes], settings=settings) as run:
            run.start().wait()
            run.steer("redo cause:1: mind the valves")
            run.steer("redo S04")
            run.sample(1)
            assert run.start().wait().status == "stopped"
            assert run.projected().tokens > 0
            run.start().wait()
            assert run.failures() == []
    told = [seen.source for seen in server.requests if "mind the valves" in seen.text]
    assert [source[:5] for source in told] == ["Valve"] * 3


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("redo cause:2", ["redo cause:2"]),
        ("redo cause 2", ["redo cause:2"]),
        ("Redo cause:1,2.", ["redo cause:1 cause:2"]),
        ("redo cause:1 and tests", ["redo cause:1 tests"]),
        ("redo cause:2: add the import", ["redo cause:2", "guide cause:2 <add the import>"]),
        ("redo cause:2 if in doubt, ask", ["redo cause:2", "guide cause:2 <if in doubt, ask>"]),
        ("redo cause:2\nuse X\n  like so", ["redo cause:2", "guide cause:2 <use X\n  like so>"]),
        ("use X, then redo cause:2", ["guide cause:2 <use X>", "redo cause:2"]),
        ("redo cause:2 except S03: use X", ["redo cause:2 -S03", "guide cause:2 -S03 <use X>"]),
        (
            "redo cause:1, use X; redo cause:2 and use Y",
            ["redo cause:1", "guide cause:1 <use X>", "redo cause:2", "guide cause:2 <use Y>"],
        ),
        ("redo cause:1: use X. Skip S09", ["redo cause:1", "guide cause:1 <use X>", "skip S09"]),
        ("don't redo cause:2", ["guide <don't redo cause:2>"]),
    ],
)
def test_guidance_goes_with_the_redo_of_its_cause(text, read):
    def spelled(op):
        words = [f"<{op.text}>"] if op.verb == "guide" else []
        return " ".join([op.verb, *op.targets, *(f"-{but}" for but in op.but), *words])

    known = {"cause:1", "cause:2", "S03", "S09", "tests"}
    assert list(map(spelled, parse(text, known.__contains__))) == read
