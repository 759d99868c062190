"""Each input is refused past the limit that docs/limits.md states, and nothing is stored."""

import json
from pathlib import Path

import pytest

from cockpit.defaults import from_config_file
from harness import Run, Settings, UsageError
from harness.models.config import config_file
from harness.sources.references.exports import MAX_ATTACHMENTS, Attachments

LONG = "x" * 20_001
SERVICE = "arxiv=http://127.0.0.1:1"


def test_what_is_typed_to_a_run_is_refused_past_its_limit(project):
    Path("a.txt").write_text("The pump failed.")
    with Run.research("Why did the pump fail?", ["a.txt"]) as run:
        run.start().wait()
        events = run.events()
        for act, cause in [
            (lambda: run.set(LONG, "Q1", "yes"), "selector is longer than 20,000"),
            (lambda: run.unset(LONG, "Q1"), "selector is longer than 20,000"),
            (lambda: run.confirm(LONG), "selector is longer than 20,000"),
            (lambda: run.table(f"Q1={LONG}"), "selector is longer than 20,000"),
            (lambda: run.table(["all"] * 51), "51 filters: the limit is 50"),
            (lambda: run.set("S01", "Q1", ["yes"] * 101), "at most 100 values"),
            (lambda: run.set("S01", "Q1", quotes=["pump"] * 101), "100 quotes"),
            (lambda: run.set("S01", "Q1", quotes=LONG), "quote is longer than 20,000"),
            (lambda: run.set("S01", "Q1", "yes", note=LONG), "note is longer than 20,000"),
            (lambda: run.exclude("S01", LONG), "reason is longer than 20,000"),
            (lambda: run.reject(LONG), "reason is longer than 20,000"),
            (lambda: run.deny(1, LONG), "reason is longer than 20,000"),
            (lambda: run.answer(1, LONG), "answer is longer than 20,000"),
            (lambda: run.configure(find=SERVICE, query=["a"] * 101), "the limit is 100"),
            (lambda: run.configure(find=SERVICE, limit=10_001), "1 to 10,000"),
            (lambda: run.configure(find=f"{SERVICE}/{'x' * 2000}"), "longer than 2,000"),
            (lambda: run.configure(api_key_env="K" * 2001), "longer than 2,000"),
            (lambda: run.configure(cluster=f"tcp://{LONG}:1"), "longer than 2,000"),
            (lambda: run.configure(allow=[f"env:{LONG}"]), "grant is longer than 20,000"),
            (lambda: run.show(LONG), "longer than 20,000"),
            (lambda: run.include(LONG), "longer than 20,000"),
            (lambda: run.unjudge(LONG), "longer than 20,000"),
            (lambda: run.approve(LONG), "longer than 20,000"),
            (lambda: run.spot_check("Q1", 10**9), "draws from 1 to"),
        ]:
            with pytest.raises(UsageError, match=cause):
                act()
        assert len(run.table(["all"] * 50).rows) == 1
        assert run.events() == events


def test_no_run_is_made_from_what_is_past_its_limit(project):
    with open("large", "wb") as file:
        file.truncate(100_000_001)
    with pytest.raises(UsageError, match="larger than 100 MB"):
        Run.research("Why?", records=["large"])
    with pytest.raises(UsageError, match="larger than 20 MB"):
        Run.task("Fix it", each=["@large"])
    with pytest.raises(UsageError, match="larger than 10 MB"):
        Run.task("Fix it", script="large")
    with pytest.raises(UsageError, match="longer than 20,000"):
        Run.task("Fix it", settings=Settings(agent=LONG))
    Path("many").write_text(json.dumps({"mcpServers": {n: {} for n in range(101)}}))
    for file, cause in [("large", "larger than 1 MB"), ("many", "101 servers: the limit is 100")]:
        with pytest.raises(UsageError, match=cause):
            Run.task("Fix it", settings=Settings(model="vllm:x", mcp=file))
    assert Run.folders() == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [("#" * (2**20 + 1), "larger than 1 MB"), ("a = " + "[" * 9999, "cannot be read")],
    ids=["large", "deep"],
)
def test_the_settings_file_is_refused_past_its_limit(text, cause):
    config_file().parent.mkdir(parents=True)
    config_file().write_text(text)
    with pytest.raises(UsageError, match=cause):
        from_config_file()


def test_a_pdf_is_found_among_too_many_attachments(project):
    names = [*(f"{number}.html" for number in range(MAX_ATTACHMENTS)), "paper.pdf"]
    for name in names:
        Path(name).touch()
    found, missing = Attachments(project, project).find(names)
    assert (found[0], len(found), missing) == ("paper.pdf", MAX_ATTACHMENTS, [])
