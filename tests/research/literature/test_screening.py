"""Screening: who is turned down and on what evidence, a person's word, the order, the counts."""

import io
import zipfile

import pytest

from harness import Run, Settings, StepState, UsageError
from tests.models.server import Fail, Server, researcher

QUESTION = "Does the drug lower blood pressure?"
HUMANS, ADULTS = "a study in humans", "the participants are adults"
TRIAL = "The drug lowered blood pressure in adult patients."
MICE = "We gave the drug to forty <b>mice</b> | rats."
CHILDREN = "All participants were children under ten."
VERDICTS = {
    MICE: {"verdict": "exclude", "criterion": "C1"},
    CHILDREN: {"verdict": "exclude", "criterion": "C2"},
    "invented": {"verdict": "exclude", "criterion": "C1", "cites": [0, -1, 3, 99]},
    "unnamed": {"verdict": "exclude", "criterion": "C9", "cites": [1]},
    "vague": {"verdict": "unsure", "criterion": "", "cites": []},
    "garbled": "no JSON here",
    "refused": Fail(400),
}


def is_screening(seen):
    return "You screen one source" in seen.text


def screener(seen):
    if not is_screening(seen):
        return researcher(seen)
    for sign, verdict in VERDICTS.items():
        if sign in seen.source:
            return {"cites": seen.citing(sign), **verdict} if sign in (MICE, CHILDREN) else verdict
    return {"verdict": "include", "criterion": "", "cites": []}


@pytest.fixture
def server():
    with Server(screener) as server:
        yield server


@pytest.fixture
def screened(research, server):
    def plan(sources, screen=(HUMANS, ADULTS)):
        model = {"model": "openai:stand-in", "base_url": server.url}
        return research(QUESTION, sources, screen=screen, order="given", jobs=1, **model)

    return plan


def finish(run):
    run.start().wait()
    assert run.verify() == []
    return {step.source.removeprefix("docs/"): step for step in run.status().steps}


def calls(server, sign):
    """What was asked about the source that holds `sign`."""
    about = [seen for seen in server.readings if sign in seen.source]
    return ["screen" if is_screening(seen) else "read" for seen in about]


def test_only_a_rejection_that_cites_a_passage_keeps_a_source_unread(screened, server):
    doubtful = ("invented", "unnamed", "vague", "garbled", "refused")
    sources = {f"{word}.txt": f"{TRIAL} It is {word}." for word in doubtful}
    sources |= {"mice.txt": MICE, "children.txt": CHILDREN, "trial.txt": TRIAL, "bad.pdf": "%PDF-"}
    run = screened(sources)
    steps = finish(run)

    assert steps["mice.txt"].state == StepState.SKIPPED
    assert steps["mice.txt"].reason == f"screened out by “{HUMANS}”: “{MICE}” (line 1)"
    assert calls(server, MICE) == ["screen"]
    assert all(steps[f"{word}.txt"].state == StepState.DONE for word in doubtful)
    assert run.plan().revision == 1  # No verdict adds to what every instruction must fold.
    assert "mice.txt` → screened out" in run.folder.plan.read_text()

    assert run.status().flow.kept_by_model == 2
    run.exclude("vague.txt", "retracted")
    run.include("garbled.txt")
    assert run.status().to_json()["flow"] == {
        "found": 9,
        "duplicates": 0,
        "screened_out": {HUMANS: 1, ADULTS: 1},
        "skipped": 0,
        "not_retrieved": 1,
        "failed": 0,
        "not_reached": 0,
        "read": 6,
        "excluded": {"retracted (by a person)": 1},
        "included": 2,
        "included_by_person": 1,
        "kept_by_model": 1,
        "unscreened": 3,  # Nobody has judged those on which the model's call came to nothing.
        "can_stop": False,
    }
    assert "| Included by a person | 1 |\n| Kept by a model | 1 |" in run.report()
    assert "1 where what was cited against it is not in the source" in run.report()
    assert f"of those: {HUMANS}" in run.report("html")
    assert "<b>mice" not in run.report("html")
    for data in (run.export("docx"), run.export("xlsx")):
        with zipfile.ZipFile(io.BytesIO(data)) as package:
            assert any(
                f"of those: {HUMANS}".encode() in package.read(n) for n in package.namelist()
            )


@pytest.mark.parametrize(
    ("cites", "quotes"),
    [
        ([2], "“In mice.” (line 3)"),
        (["[2]", 99], "“In mice.” (line 3)"),
        (2, "“In mice.” (line 3)"),
        ([2, 3, 2], "“In mice.” (line 3), “They were kept in cages for a week.” (line 5)"),
    ],
)
def test_a_reason_has_the_sources_words_however_few_and_none_of_the_models(
    screened, server, cites, quotes
):
    invented = {"quote": "Acme used 7,654 rats in 1999.", "reason": "Acme used 7,654 rats in 1999."}
    server.script.append({"verdict": "exclude", "criterion": "C1", "cites": cites, **invented})
    run = screened({"a.txt": f"{TRIAL}\n\nIn mice.\n\nThey were kept in cages for\na week.\n"})
    assert finish(run)["a.txt"].reason == f"screened out by “{HUMANS}”: {quotes}"
    assert "Acme" not in run.report()
    schema = server.requests[0].body["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["cites"]["items"] == {"type": "integer"}


def test_a_passage_that_did_not_fit_in_the_call_turns_nothing_down(screened, server):
    def cite_the_next(seen):
        if not is_screening(seen):
            return researcher(seen)
        return {"verdict": "exclude", "criterion": "C1", "cites": [max(seen.passages) + 1]}

    server.respond = cite_the_next
    run = screened({"a.txt": "".join(f"第{n}次读数已经写在那天的账本里。\n\n" for n in range(150))})
    run.configure(context=1500)
    assert not finish(run)["a.txt"].screened_out
    assert 1 < len(server.requests[0].passages) < 150


@pytest.mark.parametrize("word", ["unskip", "include"])
def test_a_source_that_a_person_brings_back_is_never_screened_out_again(screened, server, word):
    run = screened({"mice.txt": MICE, "trial.txt": TRIAL})
    finish(run)
    run.steer("prioritize mice.txt")
    run.steer("add docs")
    assert finish(run)["mice.txt"].screened_out

    run.steer("unskip mice.txt") if word == "unskip" else run.include("mice.txt")
    assert finish(run)["mice.txt"].state == StepState.DONE
    assert "A person brought back 1 that" in run.report()
    run.configure(screen=[HUMANS])
    run.steer("redo all")
    assert finish(run)["mice.txt"].state == StepState.DONE
    assert calls(server, MICE) == ["screen", "read", "read"]


def test_a_source_that_is_included_ahead_is_not_screened(screened, server):
    run = screened({"mice.txt": MICE})
    run.include("mice.txt")
    assert finish(run)["mice.txt"].state == StepState.DONE
    assert calls(server, MICE) == ["read"]


def test_a_verdict_is_paid_for_once_and_later_steps_are_screened_too(screened, server, project):
    run = screened({"a.txt": MICE, "b.txt": TRIAL})
    server.respond = lambda seen: screener(seen) if is_screening(seen) else Fail(401)
    run.start().wait()
    assert run.status().flow.line == (
        "found 2, duplicates 0, screened out 1, not reached 1, unscreened 0, included by a person 0"
    )
    assert run.projected() is None

    server.respond = screener
    (project / "late.txt").write_text(CHILDREN)
    run.steer("add late.txt")
    assert finish(run)["late.txt"].screened_out
    assert calls(server, TRIAL) == ["screen", "read", "read"]
    assert calls(server, MICE) == ["screen"]


def test_a_rejection_goes_with_its_criterion(screened, server):
    run = screened({"mice.txt": MICE, "children.txt": CHILDREN, "trial.txt": TRIAL})
    finish(run)
    run.configure(screen=[HUMANS])
    steps = finish(run)
    assert steps["children.txt"].state == StepState.DONE
    assert steps["mice.txt"].screened_out
    assert calls(server, MICE) == ["screen"]


def test_a_long_source_is_judged_from_little_and_the_forecasts_count_that(screened, server):
    filler = "".join(f"Reading {n} was written in the ledger that day.\n\n" for n in range(300))
    texts = [f"Report {n}.\n\n{filler}{CHILDREN if n % 4 else TRIAL}\n\n{filler}" for n in range(8)]
    run = screened({f"{n}.txt": text for n, text in enumerate(texts)})
    with_screening = run.estimate().tokens
    run.configure(screen=())
    for_screening = with_screening - run.estimate().tokens
    run.configure(screen=(HUMANS, ADULTS))
    run.steer("stop", at=4)
    finish(run)
    spent, projected = run.status().tokens, run.projected().tokens
    finish(run)

    assert run.status().flow.screened_out == {ADULTS: 6}
    sent = [seen.tokens for seen in server.requests if is_screening(seen)]
    assert max(sent) < len(texts[0]) / 4 / 5
    assert sum(sent) < for_screening < 2 * sum(sent)  # Tokens are guessed on the high side.
    assert projected == pytest.approx(run.status().tokens - spent, rel=0.15)


def test_offline_the_likely_come_first_around_a_persons_own_order(research):
    sources = {
        "a.txt": "Harbour cranes and their upkeep in winter.",
        "b.txt": "A randomised trial of the drug on blood pressure in caged mice and rodents.",
        "c.txt": "A randomised trial of the drug in caged rodents, chiefly mice.",
        "d.txt": "A trial among elderly patients at a clinic.",
        "e.txt": "Notes on sourdough and ovens.",
        "f.txt": "Elderly patients at a clinic, followed for a year.",
    }
    run = research(QUESTION, sources, screen="a randomised trial", jobs=1)
    run.steer("prioritize e.txt")
    run.steer("stop", at=2)
    assert list(finish(run)) == [f"{name}.txt" for name in "ebcdaf"]

    run.exclude("b.txt", "animals")
    run.include("d.txt")
    assert run.to_screen(1)[0].source == "docs/f.txt"
    assert all(step.state == StepState.DONE for step in finish(run).values())


def test_records_are_screened_by_what_they_say_and_each_is_counted_once(server, project):
    entries = [
        f"TI  - In schools\nDO  - 10.1000/a\nAB  - {CHILDREN}",
        "TI  - In Schools\nDO  - 10.1000/A",
        "TI  - No abstract",
        f"TI  - A trial\nAB  - {TRIAL}",
        f"TI  - Attached\nAB  - {CHILDREN}\nL1  - full.txt",
    ]
    (project / "full.txt").write_text(TRIAL)
    (project / "found.ris").write_text("".join(f"TY  - JOUR\n{e}\nER  - \n" for e in entries))
    settings = Settings(model="openai:stand-in", base_url=server.url)
    with Run.research(QUESTION, [], records=["found.ris"], settings=settings) as run:
        assert run.status().flow.found == len(entries)
        run.configure(screen=(HUMANS, ADULTS))
        finish(run)
        assert run.status().flow.line == (
            "found 5, duplicates 1, screened out 2, unscreened 0, included by a person 0,"
            " kept by a model 2"
        )
        assert f"“{CHILDREN}” (its record)" in run.report()


def test_a_plain_run_has_no_counts_of_a_review(research):
    run = research(QUESTION, {"trial.txt": TRIAL})
    finish(run)
    assert "flow" not in run.status().to_json()
    assert "Selection of sources" not in run.report()


@pytest.mark.parametrize(
    ("screen", "cause"), [([" "], "empty"), (["x" * 1001], "1,000"), (["x"] * 31, "at most 30")]
)
def test_bad_criteria_are_refused(research, screen, cause):
    with pytest.raises(UsageError, match=cause):
        research(QUESTION, {"trial.txt": TRIAL}, screen=screen)


def test_a_task_cannot_be_screened(project):
    with pytest.raises(UsageError, match="a task has none"):
        Run.task("Tidy up", settings=Settings(model="ollama:any", screen=(HUMANS,)))
