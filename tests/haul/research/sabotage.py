"""Ways to break research's promises on purpose, in the watched process alone."""

from harness.gate import gate
from harness.journal import database, spending
from harness.journal.research import corrections, evidence, followups, literature, spot_checks
from harness.research.literature import screening
from harness.research.table.cells import Grid
from harness.sources import cache
from tests.haul.sabotage import on_resume


def drop_the_correction():
    corrections.add = lambda db, correction: None


def overwrite_corrections():
    on_resume("DROP TRIGGER IF EXISTS corrections_no_delete", "DELETE FROM corrections")


def forget_followups():
    on_resume("DELETE FROM followups")


def forget_paid_replies():
    spending.paid = lambda db, key: None
    followups.store_draft = lambda db, draft: None  # It too holds what a reply has brought.


def forget_the_sample():
    on_resume("DROP TRIGGER IF EXISTS spot_checks_no_delete", "DELETE FROM spot_checks")


def flatter_the_sample():
    spot_checks.verdicts = lambda db, check: dict.fromkeys(check.steps, True)


def count_a_cell_twice():
    tally = Grid.tally
    Grid.tally = lambda self, question: tally(self, question).replace(" in 2", " in 3")


def store_each_row_twice():
    to_json = evidence.items_to_json
    evidence.items_to_json = lambda items: to_json([*items] * 2)


def search_from_the_start():
    on_resume("UPDATE searches SET cursor = ''")


def search_off_the_record():
    async def allowed(*_):
        return gate.Decision(True, "")

    gate.Gate.admit_unasked = allowed


def lose_the_results():
    take = literature.take_unplanned
    literature.take_unplanned = lambda db: take(db)[:1]


def ignore_the_verdict():
    async def rejection(*_):
        return ""

    screening.rejection = rejection


def ignore_the_cache():
    cache._load = lambda entry: None


def migrate_in_pieces():
    first, *later = database.MIGRATIONS
    commit = "; COMMIT; BEGIN IMMEDIATE;"
    in_pieces = ([steps[0].replace(";", commit, 1), *steps[1:]] for steps in later[:2])
    database.MIGRATIONS = (first, *in_pieces, *later[2:])


def start_old_steps_again():
    on_resume("UPDATE steps SET state = 'pending'")
