from harness import Status
from tests.task.agent.kit import DUMP, agent_task, fake, seen
from tests.task.kit import CHECK, FIXED, finish


def test_a_failed_check_goes_back_in_the_same_session(config):
    wrong = ["replace", "{file}", "30", "6"]
    right = ["replace", "{file}", "6", "5"]
    run = agent_task(fake([wrong], [right, DUMP, ["say", "It is 5 now."]]), checks=[CHECK])
    run.steer("Keep the layout")

    assert finish(run).status == Status.CANDIDATE_READY, run.status().reason
    assert config.read_text() == FIXED
    first, second = seen()["prompts"]
    for part in ("Task: Fix it", "Keep the layout", "- grep -q 'timeout.: 5,' config.json"):
        assert part in first
    assert "the timeout is not 5" in second
    assert "Keep the layout" not in second
    assert "It is 5 now." in run.report()
