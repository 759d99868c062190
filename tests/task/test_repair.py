import pytest

from harness import Propose, Status
from tests.task.kit import ANYWHERE, CHECK_CONFIG, CONFIG, FIXED, call, events, finish, task

WRONG = call("edit", path="config.json", old="30", new="50")
MEND = call("edit", path="config.json", old="50", new="5")


class Stubborn:
    """Finishes at once, each time, and remembers what it was last told."""

    async def propose(self, observation):
        self.told = [turn.output for turn in observation.turns]
        return Propose("finish")


@pytest.mark.parametrize("isolate", [False, True])
def test_a_failed_check_goes_back_and_is_mended(config, isolate):
    lines = WRONG, call("finish"), MEND
    run = task(*lines, checks=[CHECK_CONFIG], allow=ANYWHERE, retries=1, isolate=isolate)
    assert finish(run).status == Status.CANDIDATE_READY
    assert config.read_text() == FIXED
    assert [event.ok for event in events(run, "verification") if event.step] == [False, True]


def test_a_script_gets_no_second_try_unless_asked(config):
    run = task(WRONG, call("finish"), MEND, checks=[CHECK_CONFIG], allow=ANYWHERE, isolate=True)
    assert finish(run).status == Status.BLOCKED
    assert config.read_text() == CONFIG


def test_the_end_of_the_output_goes_back_no_more_than_retries_times(config):
    check = r"seq 100000; printf '\033[31mFAILED\033[0m test_timeout'; false"
    run, proposer = task(checks=[check], retries=2), Stubborn()
    assert "FAILED test_timeout" in finish(run, proposer=proposer).reason
    assert len(events(run, "proposal")) == 3
    assert "99990\n99991" in proposer.told[-1] and len(proposer.told[-1]) < 7000


def test_the_report_tells_an_old_failure_from_a_new_one(project, config):
    log = project.parent / "runs"
    (project / "other.json").write_text(CONFIG)
    old, new = f"echo >> {log}; echo old; false", "grep -q 30 {file} || { echo new; false; }"
    edit = call("edit", path="{file}", old="30", new="5")
    run = task(edit, each=["*.json"], checks=[old, new], final_checks=["exit 7"], isolate=True)
    finish(run)
    assert run.step("S02").reason.endswith("it failed before too); 1 more check failed")
    first, second = run.show("S02").turns[-1].output.split("\ncheck failed: new")
    assert "it failed before too" in first and "before" not in second
    assert "failed, and failed before too" in run.report()
    assert len(log.read_text()) == 3  # Once for the run, and then once for each step.


def test_a_files_check_is_tried_without_the_work_only_once_it_has_failed(project):
    log = project.parent / "runs"
    texts = {"fine": "30\n", "broken": "30 bad\n", "spoilt": "30 7\n"}
    for name, text in texts.items():
        (project / f"{name}.txt").write_text(text)
    check = f"cat {{file}} >> {log}; ! grep -e bad -e '5 7' {{file}}"
    edit = call("edit", path="{file}", old="30", new="5")
    run = task(edit, each=["*.txt"], checks=[check], allow=ANYWHERE, isolate=True)
    finish(run)
    assert log.read_text().splitlines() == ["5 bad", "30 bad", "5", "5 7", "30 7"]
    assert "it failed before too" in run.step("S01").reason
    assert run.step("S03").state == "failed" and "before" not in run.step("S03").reason


def test_a_denials_reason_goes_back_and_a_bare_denial_ends_the_step(config):
    lines = WRONG, call("finish"), MEND
    run = task(*lines, isolate=True, retries=2, approvals="defer")
    run.deny(finish(run).approvals[0].id, "50 is too long")
    [request] = finish(run).approvals
    assert '+  "timeout": 5,' in request.detail
    run.deny(request.id)
    assert "denied, so nothing was applied" in finish(run).reason
    assert config.read_text() == CONFIG
