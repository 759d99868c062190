"""The scenarios for what research adds to a run, and the promises that go with each."""

from functools import partial

from tests.haul.research import batch, migration, scan, screening, search, table

SCENARIOS = {
    "corrections": table.corrections,
    "followups": table.followups,
    "screening": screening.screening,
    "batch": batch.batch,
    "search": search.search,
    **{stored: partial(migration.migration, stored=stored) for stored in migration.STORED},
}
if scan.HAS_TESSERACT:
    SCENARIOS["scan"] = scan.scan
