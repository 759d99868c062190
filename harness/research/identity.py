"""Knowing a source by its content: which files have changed, and which have only a new name."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.text import count, some
from harness.gate import paths
from harness.gate.inspection import Inspection
from harness.journal import steps
from harness.journal.database import Db
from harness.journal.research import corrections, evidence, files, literature
from harness.journal.research.evidence import Finding
from harness.journal.research.files import Seen, Stale
from harness.sources.listing.find import expand, find, is_url
from harness.steering.situation import are_many, vanished

# Ways in which a new file may be like a lost one.
_CLOSEST_FIRST: tuple[Callable[[str, Seen], object], ...] = (
    lambda _, seen: (seen.hash, seen.stamp),
    lambda file, seen: (seen.hash, os.path.basename(file)),
    lambda _, seen: seen.hash,
)


def look_at(file: str, root: Path) -> Seen | None:
    """Describe a file without reading it. Return None if it is out of reach."""
    try:
        found = os.stat(os.path.join(root, file))
    except OSError:
        return None
    return Seen(f"{found.st_ino}/{found.st_size}/{found.st_mtime_ns}", found.st_ctime_ns)


def hash_file(path: Path) -> str:
    digest = hashlib.sha256()
    with paths.open_file(path) as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def files_read(db: Db, only: Collection[str] = ()) -> Iterator[tuple[str, Sequence[str], str]]:
    """Each row that counts and was read from a file: its step, the files it may be, their hash."""
    return (row for row in _places_read(db, only) if not any(map(is_url, row[1])))


def read_from_urls(db: Db) -> list[str]:
    """The steps of the rows that count and that only a refresh can compare with their source."""
    return [step for step, places, _ in _places_read(db) if any(map(is_url, places))]


def _places_read(db: Db, only: Collection[str] = ()) -> Iterator[tuple[str, Sequence[str], str]]:
    """Each row that counts, or of those `only` some, with where it may have been read from."""
    hashes, excluded = evidence.source_hashes(db), corrections.exclusions(db)
    if only:
        chosen = [step for id in only if (step := steps.get(db, id))]
        listed = {id: work for id in only if (work := literature.work(db, id))}
    else:
        chosen, listed = steps.in_plan_order(db), literature.works_by_step(db)
    readings = (reading for step in only or [""] for reading in evidence.readings(db, step))
    abstracts = {reading.step: reading.abstract_only for reading in readings} if listed else {}
    for step in chosen:
        if step.id not in hashes or step.id in excluded or abstracts.get(step.id):
            continue
        work = listed.get(step.id)
        places = work.full_text if work and work.origin else (step.source,)
        if places:
            yield step.id, places, hashes[step.id]


@dataclass(slots=True)
class Comparison:
    """How the files stand against what was read. `seen` has those that were looked at anew.

    `vanished` has the files that are gone, if many are at once.
    """

    seen: dict[str, Seen] = field(default_factory=dict)
    stale: dict[tuple[str, str], Stale] = field(default_factory=dict)
    vanished: Sequence[str] = ()
    problem: str = ""

    def store(self, db: Db) -> None:
        files.remember(db, self.seen)
        files.set_stale(db, self.stale)


def outdated(db: Db, root: Path, inspection: Inspection, quoted: Sequence[Finding]) -> set[Finding]:
    """Those of these passages whose source is no longer the text that they were cut from."""
    if not quoted:
        return set()
    read = files_read(db, {passage.step for passage in quoted})
    stale = {step for step, _ in _compare(files.seen(db), root, inspection, read).stale}
    return {
        passage
        for passage in quoted
        if passage.step in stale or passage.document != evidence.latest_text(db, passage.step)[1]
    }


def _compare(
    known: Mapping[str, Seen],
    root: Path,
    inspection: Inspection,
    read: Iterable[tuple[str, Sequence[str], str]],
) -> Comparison:
    """Compare these rows with their files. Only a file that was touched is opened."""
    result = Comparison()

    def hash_now(file: str) -> str | None:
        if (now := look_at(file, root)) is None:
            return None
        then = known.get(file)
        if then and then.hash and (then.stamp, then.touched) == (now.stamp, now.touched):
            return then.hash
        with suppress(OSError):
            if not inspection.refusal(file):
                now = result.seen[file] = now._replace(hash=hash_file(paths.resolve(file, root)))
        return now.hash

    for step, places, hash in read:
        hashes = [hash_now(place) for place in places]
        if hash not in hashes:
            is_gone = all(each is None for each in hashes)
            result.stale[step, hash] = Stale.GONE if is_gone else Stale.CHANGED
    return result


def compare(db: Db, root: Path, inspection: Inspection) -> Comparison:
    """Find the sources that are not as they were read.

    Where many are gone at once, their flags stay as they were: a folder is probably out of reach.
    """
    known, read = files.seen(db), list(files_read(db))
    result = _compare(known, root, inspection, read)
    names = {(step, hash): places[0] for step, places, hash in read}
    for file in _own_files(db).values():  # A skipped source is unread, and may be renamed too.
        if file not in known and file not in result.seen and (now := look_at(file, root)):
            result.seen[file] = now

    problems = []
    gone = [names[key] for key, how in result.stale.items() if how == Stale.GONE]
    if are_many(len(gone), len(read)):
        earlier = {key: how for key, how in files.stale(db).items() if key in result.stale}
        changed = {key: how for key, how in result.stale.items() if how == Stale.CHANGED}
        result.stale, result.vanished = earlier | changed, gone
        problems.append(vanished(gone))
    if result.stale:
        each = [f"{names[key]} {how.words}" for key, how in result.stale.items()]
        flagged = f"the cells of {count(len(each), 'source')} are flagged"
        problems.append(f"{some(each, 3)}; {flagged} until `resume --refresh`")
    result.problem = "; ".join(problems)
    return result


def _own_files(db: Db) -> dict[str, str]:
    """By step, its source, where that is a file and not a URL or the name of a work."""
    listed = {step for step, work in literature.works_by_step(db).items() if work.origin}
    return {
        step.id: step.source
        for step in steps.in_plan_order(db)
        if step.id not in listed and not is_url(step.source)
    }


def missing(db: Db, root: Path) -> dict[str, tuple[str, Seen]]:
    """The steps whose file is not there, each with that file and what is known of it."""
    known, hashes = files.seen(db), evidence.source_hashes(db)
    found = {}
    for step, file in _own_files(db).items():
        if look_at(file, root) is None:
            then = known.get(file, Seen("", 0))
            found[step] = file, then._replace(hash=hashes.get(step, then.hash))
    return found


def newcomers(db: Db, names: Sequence[str], root: Path) -> list[str]:
    """The files that these names lead to, and that are no step's source."""
    found: list[str] = []
    for name in names:
        with suppress(UsageError):  # The receipt names what was not found.
            found += find(expand([name], root), root).sources
    known = {step.source for step in steps.in_plan_order(db)}
    return [file for file in dict.fromkeys(found) if file not in known and not is_url(file)]


def pair(lost: Mapping[str, tuple[str, Seen]], new: Mapping[str, Seen]) -> dict[str, str]:
    """Give each step that has lost its file a new one with the same bytes, if there is one.

    A file that was never read is known by its stamp. Among copies, the very same file is
    preferred, and then one that has kept its last name, as in a folder that was moved.
    """
    renamed: dict[str, str] = {}
    free = dict(new)
    for likeness in _CLOSEST_FIRST:
        alike = defaultdict(list)
        for file in sorted(free, reverse=True):
            alike[likeness(file, free[file])].append(file)
        for step, (old, then) in lost.items():
            if step not in renamed and then.hash and (same := alike[likeness(old, then)]):
                renamed[step] = same.pop()
                del free[renamed[step]]
    by_stamp = {seen.stamp: file for file, seen in free.items()}
    for step, (_, then) in lost.items():
        if not then.hash and then.stamp in by_stamp:
            renamed[step] = by_stamp.pop(then.stamp)
    return renamed
