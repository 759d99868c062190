"""What a report and an ending say of the searches."""

from harness.core.states import Ending, Status
from harness.core.text import count
from harness.journal import runs, searches, steps
from harness.journal.database import Db
from harness.journal.searches import Search
from harness.reporting.blocks import Banner, Block, Heading, Paragraph, Table

_HEAD = ("Service", "Query", "Time (UTC)", "Matches", "Taken", "Outcome")


def section(db: Db) -> list[Block]:
    if not (made := searches.everything(db)):
        return []
    limit = runs.header(db).settings.limit
    blocks: list[Block] = [Heading("Searches")]
    if failed := sum(bool(search.failure) for search in made):
        blocks.append(Banner(f"Searches that failed: {failed:,} of {len(made):,}."))
    blocks.append(Table(_HEAD, [_row(search, limit) for search in made]))
    if waiting := searches.count_unplanned(db):
        blocks.append(Paragraph(f"The run ended before {count(waiting, 'result')} could be added."))
    return blocks


def ending(db: Db, strict: bool) -> Ending | None:
    """The ending of a run that its searches block, if they do."""
    made = searches.everything(db)
    failures = [f"{search.service} failed: {search.failure}" for search in made if search.failure]
    if made and not any(steps.counts(db).values()):
        why = failures[0] if failures else "nothing matches; try `find TEXT` with fewer words"
        return Ending(Status.BLOCKED, f"no source was found: {why}")
    if failures and strict:
        return Ending(Status.BLOCKED, f"--strict is set, and {failures[0]}")
    return None


def _row(search: Search, limit: int) -> tuple[str, ...]:
    time = search.time[:19].replace("T", " ")
    matches = "" if search.total is None else f"{search.total:,}"
    return search.service, search.query, time, matches, f"{search.taken:,}", _outcome(search, limit)


def _outcome(search: Search, limit: int) -> str:
    if search.failure:
        return f"failed: {search.failure}"
    if search.cursor is None or search.taken == search.total:
        return "complete"
    return "cut at the limit" if search.taken >= limit else "not finished"
