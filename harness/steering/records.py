"""Bringing records files into the plan: when a run is made, by an instruction, or afresh."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.core.documents import Work
from harness.core.errors import UsageError
from harness.journal import audit, literature, steps
from harness.journal.database import Db, to_json
from harness.journal.literature import RecordsFile
from harness.journal.steps import Step
from harness.sources.find import is_url
from harness.sources.references import own
from harness.sources.references.exports import Export, read_exports
from harness.steering.situation import Intake
from harness.steering.works import Shelf


@dataclass(frozen=True, slots=True)
class Loaded:
    """By the name given, the records files that were read, or why none was.

    `described` has, by step, what the files that are named but not yet read say of themselves.
    """

    exports: Mapping[str, Sequence[Export]] = field(default_factory=dict)
    refused: Mapping[str, str] = field(default_factory=dict)
    described: Mapping[str, Work] = field(default_factory=dict)


def undescribed(db: Db) -> list[Step]:
    """The steps whose files may be works, and that have not been looked at."""
    known = literature.works_by_step(db)
    return [step for step in steps.in_plan_order(db) if not step.attempts and step.id not in known]


def load(names: Sequence[str], root: Path) -> Loaded:
    exports, refused = {}, {}
    for name in names:
        try:
            exports[name] = read_exports(name, root)
        except UsageError as error:
            refused[name] = str(error)
    return Loaded(exports, refused)


def with_described(loaded: Loaded, unread: Sequence[Step], root: Path) -> Loaded:
    """Look at the files that are still to be read, since a record may stand for one of them."""
    files = {step.id: root / step.source for step in unread if not is_url(step.source)}
    return replace(loaded, described=own.of_files(files)) if loaded.exports else loaded


def take(db: Db, loaded: Loaded, unsaved: Sequence[Step]) -> dict[str, Intake]:
    """Store the works, and say what each name comes to. The caller inserts the new steps."""
    if not loaded.exports and not loaded.refused:
        return {}
    for step, work in loaded.described.items():
        literature.describe(db, step, work)
    shelf, files = Shelf(db, unsaved), literature.records_files(db)
    intakes = {name: Intake(problem=problem) for name, problem in loaded.refused.items()}
    for name, exports in loaded.exports.items():
        added, improved, duplicates = len(shelf.added), len(shelf.improved), shelf.duplicates
        for export in exports:
            files[export.name] = _take_export(db, shelf, export, files.get(export.name))
        intakes[name] = Intake(
            added=shelf.added[added:],
            improved=shelf.improved[improved:],
            duplicates=shelf.duplicates - duplicates,
            broken=[entry for export in exports for entry in export.broken],
        )
    literature.store_records_files(db, files)
    return intakes


def _take_export(db: Db, shelf: Shelf, export: Export, before: RecordsFile | None) -> RecordsFile:
    """An entry that was in the file before is no duplicate of itself: it updates its step."""
    effects = [{"kind": "read", "path": export.name}]
    audit.record(db, None, "records", effects, "allow", [], "named by a person")
    seen = dict(before.seen) if before else {}
    alike: Counter[str] = Counter()
    for work in export.works:
        mark = _fingerprint(work)
        alike[mark] += 1
        key = f"{mark}/{alike[mark]}"
        if key not in seen:
            seen[key] = shelf.take(work)
        else:
            step, is_own = seen[key]
            shelf.update(step, work, overrule=is_own)
    return RecordsFile(len(export.works), export.broken, export.missing, seen)


def _fingerprint(work: Work) -> str:
    """What stays of a record when a person adds its abstract or attaches its file."""
    named = (work.title, work.year, work.authors[:1]) if work.title else work.full_text
    return hashlib.sha256(to_json(work.doi or named).encode()).hexdigest()[:16]
