"""The order in which a person screens records, and when they may stop."""

import subprocess
import sys
from itertools import product

import pytest
from scipy.stats import hypergeom

from harness import Run, Settings, UsageError
from harness.api import screening
from harness.journal import database
from harness.journal.research import literature
from harness.journal.research.literature import Screening
from harness.research.literature.stopping import is_enough

CRITERION = "is a trial"


def write(path, titles):
    path.write_text("".join(f"TY  - JOUR\nTI  - {title}\nER  - \n" for title in titles), "utf-8")
    return path


@pytest.fixture
def review(project):
    runs = []

    def plan(titles, screen=(CRITERION,)):
        records = [write(project / "found.ris", titles)]
        runs.append(Run.research("Which?", records=records, settings=Settings(screen=screen)))
        return runs[-1]

    yield plan
    for run in runs:
        run.close()


def order(run, **options):
    return [step.title for step in run.to_screen(1000, **options)]


def ids(run):
    return [step.id for step in run.status().steps]


def judge_as_model(run, verdicts):
    with database.connect(run.folder.database) as db:
        for step, verdict in verdicts.items():
            literature.store_screening(db, step, [CRITERION], Screening(verdict, CRITERION))
    db.close()


@pytest.mark.parametrize(
    "titles",
    [
        ["caged mice", "elderly patients", "mice in cages fed", "harbours", "patients, elderly"],
        ["小鼠实验", "老年患者的血压", "小鼠的饲养", "港口起重机", "老年患者随访"],
    ],
)
def test_titles_alone_teach_the_order_with_no_criteria(review, titles):
    run = review(titles, screen=())
    mice, patients, *_ = ids(run)
    run.exclude(mice)
    run.include(patients)
    assert order(run)[0] == titles[4]

    run.include(mice)
    run.exclude(patients)
    assert order(run)[0] == titles[2]

    run.unjudge(mice)
    assert sorted(order(run)) == sorted([titles[0], *titles[2:]])


def test_the_criteria_give_the_first_order_and_may_change(review):
    run = review(["Harbour cranes", "A trial of aspirin", "Sourdough ovens"])
    assert order(run)[0] == "A trial of aspirin"
    run.configure(screen=["is about ovens"])
    assert order(run)[0] == "Sourdough ovens"


def test_a_record_without_words_is_offered_until_it_is_judged(review):
    run = review(["The"], screen=())
    assert order(run) == ["The"]
    run.exclude("all")
    assert order(run) == []
    with pytest.raises(UsageError, match="negative"):
        run.to_screen(-1)


def test_a_models_judgement_orders_the_records_and_its_rejects_can_be_had(review):
    titles = ["A trial of aspirin", "Harbour cranes", "Sourdough ovens"]
    run = review(titles)
    judge_as_model(run, dict(zip(ids(run), ["out", "doubt", "in"], strict=True)))
    assert order(run) == titles[::-1]
    assert order(run, turned_down=True) == titles[:1]


@pytest.mark.parametrize(("found", "unread"), list(product([1, 18, 19, 60], [0, 2, 30, 400])))
def test_the_stopping_test_is_the_published_one(found, unread):
    for gap, tail in product([0, 3], [0, 10, 45, 120, 700]):
        sample = [True, *[False] * gap] * found + [False] * tail
        too_many = found * 20 // 19 + 1
        drawn = range(1, len(sample) + 1)
        hits = [sum(sample[-n:]) for n in drawn]
        relevant = [too_many - found + k for k in hits]
        chances = hypergeom.cdf(hits, [unread + n for n in drawn], relevant, drawn)
        expected = found + unread < too_many or chances.min() < 0.05
        assert is_enough(found, unread, sample) == expected, (gap, tail)


@pytest.fixture
def screened(review):
    """A run of 45 records, with the ids of 44 that are left once one is included.

    To rule out that one more is relevant, it takes 42 of those.
    """
    run = review([f"Paper {n}" for n in range(45)])
    first, *rest = ids(run)
    run.include(first)
    return run, rest


def exclude_each(run, steps):
    for step in steps:
        run.exclude(step)
    return run.status().flow.can_stop


def test_the_stop_comes_with_the_evidence_and_goes_with_it(screened):
    run, rest = screened
    assert not exclude_each(run, rest[:41])
    assert exclude_each(run, rest[41:42])
    run.unjudge(rest[0])
    assert not run.status().flow.can_stop
    assert exclude_each(run, rest[42:43])
    assert not exclude_each(run, ["S01"]), "no relevant record is left"


def test_there_is_no_stop_while_a_record_is_left_for_later(screened):
    run, (hard, *rest) = screened
    screening.postpone(run, hard)
    assert screening.progress(run).in_the_way == ()
    assert not exclude_each(run, rest[:42])
    assert screening.progress(run).in_the_way == (hard,)
    assert exclude_each(run, [hard])


def test_records_that_were_excluded_in_bulk_are_unread(screened):
    run, rest = screened
    run.exclude(f"{rest[0]}-{rest[9]}")
    assert not exclude_each(run, rest[10:])
    assert order(run) == []


def test_a_models_rejects_are_unread(screened):
    run, rest = screened
    judge_as_model(run, dict.fromkeys(rest[:10], "out"))
    assert not exclude_each(run, rest[10:])
    assert exclude_each(run, rest[:8])


def test_going_through_a_models_rejects_says_nothing_of_the_others(screened):
    run, rest = screened
    judge_as_model(run, dict.fromkeys(rest[:43], "out"))
    assert not exclude_each(run, rest[:43])


def test_second_thoughts_are_no_sample(screened):
    run, rest = screened
    for step in rest[:42]:
        run.include(step)
    assert not exclude_each(run, rest[:42])


def test_earlier_verdicts_say_nothing_of_a_record_that_is_added(screened, project):
    run, rest = screened
    assert exclude_each(run, rest)
    (project / "late.txt").write_text("A trial that came late.")
    run.steer("add late.txt")
    assert not run.start().wait().flow.can_stop
    [late] = run.to_screen(5)
    assert exclude_each(run, [late.id])


def test_the_status_imports_nothing_that_learns(screened):
    run, _ = screened
    program = (
        "import sys, harness; harness.Run.open(sys.argv[1]).status();"
        " assert not {'numpy', 'scipy', 'sklearn'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program, run.folder.path], check=True)
