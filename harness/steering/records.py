"""Bringing works into the plan, from records files and searches. A work gets one step."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.core.documents import Work
from harness.core.errors import UsageError
from harness.core.text import one_line
from harness.core.works import KnownWorks, merged, titles_agree
from harness.journal import audit, runs, steps
from harness.journal.database import Db, to_json
from harness.journal.research import literature
from harness.journal.research.literature import Duplicate, Lookalike, RecordsFile
from harness.journal.steps import Step
from harness.sources.listing.find import is_url
from harness.sources.references import own
from harness.sources.references.exports import Export, read_exports
from harness.steering.lookup import step_id
from harness.steering.situation import Intake

_TITLE_LIMIT = 200


@dataclass(frozen=True, slots=True)
class Loaded:
    """By the name given, the records files that were read, or why none was.

    `described` has, by step, what the files that are named but not yet read say of themselves.
    """

    exports: Mapping[str, Sequence[Export]] = field(default_factory=dict)
    refused: Mapping[str, str] = field(default_factory=dict)
    described: Mapping[str, Work] = field(default_factory=dict)


class _Works:
    """The steps and works of a run, while more are being added within one transaction.

    `improved` has the steps that had no full text, and now have something new to read.
    """

    def __init__(self, db: Db, unsaved: Sequence[Step] = ()) -> None:
        self._db = db
        planned = {step.id: step for step in (*steps.in_plan_order(db), *unsaved)}
        self._count = len(planned)
        self._readers = {step.source: step.id for step in planned.values()}  # by file or address
        self._works: dict[str, Work] = {}
        self._namesakes: dict[str, int] = {}
        self._known = KnownWorks()
        for step, work in literature.works_by_step(db).items():
            self._index(step, work)
        self.added: list[Step] = []
        self.improved: list[str] = []
        self.lookalikes: list[Lookalike] = []
        self.duplicates = 0

    def take(self, work: Work) -> tuple[str, bool]:
        """Return the step that reads this work, and whether that step is new."""
        if match := self._known.match(work) or self._same_file(work):
            step, same = match
            literature.add_duplicate(self._db, Duplicate(step, work.title, work.origin, same))
            self.duplicates += 1
            self.update(step, work, overrule=False)
            return step, False
        self._count += 1
        title = one_line(work.title, _TITLE_LIMIT)
        new = Step(step_id(self._count), self._unused(work.short_name), title or work.short_name)
        self.added.append(new)
        self._readers[new.source] = new.id
        if alike := self._known.lookalike(work):
            self.lookalikes.append(Lookalike(new.id, *alike))
            literature.add_lookalike(self._db, self.lookalikes[-1])
        self._store(new.id, work)
        return new.id, True

    def update(self, step: str, work: Work, *, overrule: bool) -> None:
        """Add a record to what is known of a step's work. With `overrule`, the record wins."""
        old = self._works.get(step, Work())
        if not old.origin:  # A person named its file, and a record knows more than a file does.
            new = replace(work.completed_by(old), origin="", full_text=())
        else:
            new = merged(work, old) if overrule else merged(old, work)
            if not old.full_text and (new.full_text or new.abstract != old.abstract):
                self.improved.append(step)
        if new != old:
            self._store(step, new)

    def link_full_texts(self) -> None:
        """Give Europe PMC's copy to each work that has no other, if the run names that service."""
        lacking = {s: w for s, w in self._works.items() if w.pmcid and w.origin and not w.full_text}
        if not lacking:
            return
        from harness.sources.search.catalog import services
        from harness.sources.search.europepmc import EuropePmc

        for service in services(runs.header(self._db).settings.find):
            if isinstance(service, EuropePmc):
                for step, work in lacking.items():
                    address = service.full_text_address(work.pmcid)
                    self.update(step, replace(work, full_text=(address,)), overrule=False)

    def _same_file(self, work: Work) -> tuple[str, str] | None:
        """The step that reads this work's full text already. Chapters may share their book's."""
        step = self._readers.get(work.full_text[0]) if work.full_text else None
        if step is None:
            return None
        known = self._works.get(step, Work())
        is_from_record = known.origin or known.kind == "chapter"
        return None if is_from_record and not titles_agree(known, work) else (step, "file")

    def _store(self, step: str, work: Work) -> None:
        self._index(step, work)
        literature.store_work(self._db, step, work)

    def _index(self, step: str, work: Work) -> None:
        self._works[step] = work
        self._known.add(step, work)
        if work.full_text:
            self._readers.setdefault(work.full_text[0], step)

    def _unused(self, name: str) -> str:
        unused = name
        while unused in self._readers:
            self._namesakes[name] = self._namesakes.get(name, 1) + 1
            unused = f"{name} ({self._namesakes[name]})"
        return unused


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
    """Store the works, and return what each name has brought. The caller inserts the new steps."""
    if not loaded.exports and not loaded.refused:
        return {}
    for step, work in loaded.described.items():
        literature.describe(db, step, work)
    works, files = _Works(db, unsaved), literature.records_files(db)
    intakes = {name: Intake(problem=problem) for name, problem in loaded.refused.items()}
    for name, exports in loaded.exports.items():
        added, improved, duplicates = len(works.added), len(works.improved), works.duplicates
        lookalikes = len(works.lookalikes)
        for export in exports:
            files[export.name] = _take_export(db, works, export, files.get(export.name))
        works.link_full_texts()
        intakes[name] = Intake(
            added=works.added[added:],
            improved=works.improved[improved:],
            duplicates=works.duplicates - duplicates,
            lookalikes=works.lookalikes[lookalikes:],
            broken=[entry for export in exports for entry in export.broken],
        )
    literature.store_records_files(db, files)
    return intakes


def take_results(db: Db) -> Intake:
    """Store the works that searches have found. The caller must insert the new steps."""
    works = _Works(db)
    for work in literature.take_unplanned(db):
        works.take(work)
    works.link_full_texts()
    return Intake(works.added, works.improved, works.duplicates, works.lookalikes)


def _take_export(db: Db, works: _Works, export: Export, before: RecordsFile | None) -> RecordsFile:
    """Store a file's works. An entry that it had before updates its step, and is no duplicate."""
    effects = [{"kind": "read", "path": export.name}]
    audit.record(db, None, "records", effects, "allow", [], "named by a person")
    seen = dict(before.seen) if before else {}
    alike: Counter[str] = Counter()
    for work, mark in zip(export.works, _fingerprints(export.works), strict=True):
        alike[mark] += 1
        key = f"{mark}/{alike[mark]}"
        if key not in seen:
            seen[key] = works.take(work)
        else:
            step, is_own = seen[key]
            works.update(step, work, overrule=is_own)
    return RecordsFile(len(export.works), export.broken, export.missing, seen)


def _fingerprints(works: Sequence[Work]) -> Iterator[str]:
    """Hash the parts of each record that stay the same when its abstract or file is added.

    Records that share those, as chapters may share a DOI, are told apart by title and venue.
    """
    names = [
        work.doi or ((work.title, work.year, work.authors[:1]) if work.title else work.full_text)
        for work in works
    ]
    details = defaultdict(set)
    for name, work in zip(names, works, strict=True):
        details[name].add((work.title, work.venue))
    for name, work in zip(names, works, strict=True):
        is_shared = len(details[name]) > 1 or work.kind == "chapter"
        parts = (name, work.title, work.venue) if is_shared else name
        yield hashlib.sha256(to_json(parts).encode()).hexdigest()[:16]
