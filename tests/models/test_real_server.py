"""Research against a real server, named by COCKPIT_TEST_MODEL and COCKPIT_TEST_URL."""

import os

import pytest

from harness import Status

MODEL, URL = os.environ.get("COCKPIT_TEST_MODEL"), os.environ.get("COCKPIT_TEST_URL")
SOURCES = {
    "1-log.txt": "The pump failed on 3 May because its seal cracked in the frost.",
    "2-advert.txt": "Our spring sale starts on Monday, with hats at half price.",
    "3-letter.txt": "The maker says that the pump failed because it ran without oil.",
    "4-memo.txt": "A new pump has been ordered and will arrive in June.",
}


@pytest.mark.skipif(not (MODEL and URL), reason="no real server is named")
@pytest.mark.timeout(1800)
def test_research_with_steering_and_a_soft_stop_stays_truthful(research):
    run = research(SOURCES, model=MODEL, base_url=URL, order="relevance", timeout=600)
    run.steer("Skip 2-advert.txt. Dates matter to me.", at=1)
    run.steer("stop", at=2)
    end = run.finish()
    print(run.report(), run.notices)
    assert end.status == Status.STOPPED
    assert end.counts["done"] + end.counts["failed"] == 2
    assert end.counts["skipped_by_instruction"] >= 1
    assert any("Dates matter" in guidance for guidance in run.plan().guidance)
    assert end.tokens > 0
    assert run.findings()
    assert all(f.quote in SOURCES[os.path.basename(f.source)] for f in run.findings())
    assert run.verify() == []
