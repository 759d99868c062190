"""Ways to break research's promises on purpose, in the watched process alone."""

from harness.gate import gate
from harness.journal import database, spending
from harness.journal.research import corrections, literature
from harness.research.literature import screening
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
