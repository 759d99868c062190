"""The checks pass on the result as it is delivered, or the run is no candidate."""

import subprocess
from pathlib import Path

import pytest

from harness import CheckResult, Propose, Run
from tests.task.kit import ANYWHERE, call, finish, task

USES_ONLY_EXPORTS = "! grep -q old user || grep -q old library || { echo old is gone; exit 1; }"
RENEW = call("write", path="{file}", content="new")


class Writer:
    """Writes each step's text into its file. A step with no file makes the `repair`."""

    def __init__(self, repair=None, **texts):
        self.texts, self.repair = texts, repair

    async def propose(self, observation):
        if observation.turns:
            return Propose("finish")
        if not observation.file:
            return Propose("write", self.repair)
        return Propose("write", {"path": observation.file, "content": self.texts[observation.file]})


class Counted:
    """A check that passes, and notes each file that it is run for."""

    name = "counted"

    def __init__(self):
        self.files = []

    async def run(self, root, file):
        self.files.append(file)
        return CheckResult(True)


def meeting(folder, name):
    """A command that ends once it has been started twice."""
    place = folder / name
    place.mkdir()
    return f'mktemp -p {place}; until [ "$(ls {place} | wc -l)" -ge 2 ]; do sleep 0.02; done'


@pytest.fixture
def files(project):
    (project / "library").write_text("old")
    (project / "user").write_text("nothing")
    return ["library", "user"]


@pytest.fixture
def clashing(files, tmp_path):
    """Two steps that each pass in a view that was taken before the other's change."""
    check = f"{meeting(tmp_path, 'met')}; {USES_ONLY_EXPORTS}"
    check = f'[ "$(cat library user)" = oldnothing ] || {{ {check}; }}'
    return lambda **more: task(
        each=files, checks=[check], jobs=2, isolate=True, allow=ANYWHERE, **more
    )


def test_steps_that_pass_alone_and_fail_together_block_the_run(clashing):
    run = clashing()
    ended = finish(run, proposer=Writer(library="new", user="old"))
    assert [step.state for step in ended.steps] == ["done", "done"]
    assert ended.status == "blocked"
    assert ended.reason.startswith("on the combined result, a check failed: old is gone")
    assert "Complete" not in run.report()

    Path("user").write_text("new")
    run.recheck("user")
    assert run.status().status == "candidate_ready"


def test_a_failure_of_the_combined_result_goes_to_the_repair_step(clashing):
    proposer = Writer({"path": "user", "content": "new"}, library="new", user="old")
    ended = finish(clashing(retries=1), proposer=proposer)
    assert (ended.status, ended.steps[-1].role) == ("candidate_ready", "repair")
    assert Path("user").read_text() == "new"


@pytest.mark.parametrize("isolate", [False, True])
def test_a_later_step_cannot_break_an_earlier_one_s_check(files, isolate):
    check = "[ {file} = user ] || grep -q nothing user"
    run = task(RENEW, each=files, checks=[check], allow=ANYWHERE, isolate=isolate)
    ended = finish(run)
    assert ended.status == "blocked"
    assert "[ library = user ]" in ended.reason


@pytest.mark.parametrize("isolate", [False, True])
def test_no_check_is_repeated_on_a_tree_that_it_has_passed(files, isolate):
    run, check = task(RENEW, each=files, allow=ANYWHERE, isolate=isolate), Counted()
    assert finish(run, checks=[check]).status == "candidate_ready"
    assert check.files == [*files, "library"]  # Only the first step's had yet to see the result.

    check.files.clear()
    assert finish(run, checks=[check]).status == "candidate_ready"
    assert check.files == []

    Path("other").write_text("by hand")
    run.recheck("user", checks=[check])
    assert check.files == ["user", "library"]


def test_the_last_checks_run_in_parallel(files, tmp_path):
    run = task(RENEW, each=files, allow=ANYWHERE, isolate=True, jobs=2)
    finish(run)
    run.configure(checks=[f"{meeting(tmp_path, 'met')}; test -e {{file}}"], timeout=20)
    assert finish(run).status == "candidate_ready"
    assert len(list((tmp_path / "met").iterdir())) == 2


def test_a_recheck_of_one_step_checks_the_others_too(files):
    run = task(RENEW, each=files, checks=["grep -q new {file}"], allow=ANYWHERE, isolate=True)
    finish(run)
    Path("library").write_text("broken")
    run.recheck("user")
    assert run.status().status == "blocked"


@pytest.mark.parametrize("take_back", [lambda r: r.undo("S01"), lambda r: r.reject("no", "S01")])
def test_what_is_left_after_a_step_is_taken_back_is_checked(files, take_back):
    check = "[ {file} = library ] || grep -q new library"
    run = task(RENEW, each=files, checks=[check], allow=ANYWHERE, isolate=True)
    assert finish(run).status == "candidate_ready"
    take_back(run)
    run.steer("skip S01")
    ended = finish(run)
    assert ended.status == "blocked"
    assert "[ user = library ]" in ended.reason


def test_a_check_cannot_rely_on_an_edit_of_an_ignored_file(files):
    Path(".gitignore").write_text("generated\n")
    Path("generated").write_text("old")
    also = call("write", path="generated", content="new")
    run = task(
        RENEW,
        also,
        each=["library"],
        checks=["cmp library generated"],
        allow=ANYWHERE,
        isolate=True,
    )
    ended = finish(run)
    assert (ended.status, Path("library").read_text()) == ("blocked", "old")
    assert "checked without its changes to generated, which git ignores" in ended.reason


def test_a_check_may_use_what_an_earlier_one_builds(files):
    Path(".gitignore").write_text("built\n")
    checks = ["cat library user > built", "grep -q new built && test -e {file}"]
    run = task(RENEW, each=files, checks=checks, allow=ANYWHERE, isolate=True)
    assert finish(run).status == "candidate_ready"


def test_a_check_cannot_rely_on_a_mend_that_is_not_delivered(files):
    run = task(RENEW, each=files, allow=ANYWHERE, isolate=True)
    finish(run)
    run.configure(checks=["echo mended > user", "grep -q mended user"])
    assert finish(run).status == "blocked"
    assert subprocess.run(["grep", "-q", "mended", "user"]).returncode == 1


def test_a_step_whose_check_cannot_run_is_not_done(files):
    Path("lint").write_text("the import is unused\nthe line is too long\n")
    run = task(each=["@lint"], checks=["! grep -s bad {file}"], isolate=True)
    ended = finish(run, proposer=Writer())
    assert ended.status == "blocked"
    assert "the check `! grep -s bad {file}` cannot run, as the step has no file" in ended.reason
    assert "Partial: 0 of 2 steps done, 2 failed" in run.report()
    assert set(run.recheck().refused) == {"S01", "S02"}


def test_a_run_that_ends_without_a_programs_check_says_so(config):
    class Own:
        name = "mine"

        async def run(self, root, file):
            with Run.open(run.folder.path) as other:
                reports.append(other.report())
            return CheckResult(True)

    run, reports = task(RENEW, each=["config.json"], allow=ANYWHERE, checks=["true"]), []
    assert finish(run, checks=[Own()]).reason == ""
    assert "`mine` decides" in reports[0]  # So a kill does not lose the name.
    run.steer("redo all")
    assert finish(run).reason.startswith("unverified by the check “mine”")
