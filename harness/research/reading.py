"""Reading sources through the gate: for a step, for the survey, and to see which have changed."""

import asyncio
import hashlib
import os
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from harness.core.current import Current
from harness.core.documents import (
    ABSTRACT_ONLY,
    TITLE_ONLY,
    Document,
    Gone,
    NotRetrieved,
    Unreadable,
    Work,
)
from harness.core.settings import Settings
from harness.core.states import Decider, Parked, StepState
from harness.core.system import run_copies
from harness.core.text import count
from harness.events import Notice, Progress, Proposal, ToolResult
from harness.gate import paths
from harness.gate.effects import Call, Command, Read
from harness.gate.gate import Action, Decision, Gate
from harness.gate.hosts import address
from harness.journal import audit, batches, steps
from harness.journal.attempts import Attempt
from harness.journal.database import Db
from harness.journal.research import evidence, files, literature
from harness.journal.research.files import Seen
from harness.journal.steps import Step
from harness.journal.writer import Journal
from harness.research import copies, identity
from harness.research.converters import Converters
from harness.sources import cache
from harness.sources.convert import OnProgress
from harness.sources.fetch import Fetched, Fetcher, Redirect
from harness.sources.limits import check_size
from harness.sources.listing.find import is_url
from harness.sources.scanned.pictures import page_as_jpeg
from harness.sources.search.arxiv import Arxiv
from harness.sources.search.catalog import is_at_arxiv
from harness.steering.situation import Changes

MOST_REDIRECTS = 10
_SMALL = 256_000  # bytes or characters, below which a hop to a thread costs more than the work
_SURVEY_JOBS = 16
_PROGRESS_SECONDS = 0.5
_NEARLY_DONE = 4  # parts left that are still read after a stop

_Admit = Callable[[Action], Awaitable[Decision]]


@dataclass(frozen=True, slots=True)
class SourceText:
    """A source as read. `source_hash` is of its bytes; `hash` is the key of the stored document.

    `scan` has the bytes of a source with scanned pages, if they were just fetched.
    """

    source_hash: str
    hash: str
    document: Document
    scan: bytes = field(default=b"", repr=False)


class Reader:
    """Fetches sources, converts them to text and stores the text, where the gate allows it."""

    def __init__(self, journal: Journal, current: Current, gate: Gate, root: Path) -> None:
        self._journal, self._current, self._gate, self.root = journal, current, gate, root
        self.converters = Converters(current, gate, root)
        self._fetcher = Fetcher()
        self._arxiv, self._arxiv_queue = Arxiv.pdf_fetcher(), asyncio.Lock()
        self._hosts = FullTextHosts(journal, current, gate)

    async def read(self, attempt: Attempt) -> SourceText:
        """Read a step's source and queue its text for the journal. May raise `Unreadable`."""
        journal, step = self._journal, attempt.step
        # A page may differ at each fetch, and a batch's reply is only for the text that was sent.
        if step.begun and (sent := await journal.read(batches.sent_text, step.id, attempt.number)):
            return SourceText(*sent, await journal.read(evidence.document, sent[1]))

        async def admit(action: Action) -> Decision:
            journal.emit(Proposal(action.tool, action.summary, 0, step=step.id))
            url = self._full_text_url(action, step)
            if url and (for_host := await self._hosts.decide(url)):
                return await self._admit_unasked(action, step) if for_host.allowed else for_host
            key = f"{step.id}/{attempt.number}/{action.summary}"
            return await self._gate.admit(action, step, key)

        try:
            text = await self._text(step, admit, lambda: self._current.halted)
        except Unreadable as reason:
            journal.emit(ToolResult("read", False, str(reason), step=step.id))
            raise
        if attempt.settings.batch:
            journal.add(batches.note_text, step.id, attempt.number, text.source_hash, text.hash)
        size = count(len(text.document.text), "character")
        detail = f"{size}; {text.document.gaps}" if text.document.gaps else size
        journal.emit(ToolResult("read", True, detail, step=step.id))
        return text

    async def pictures(self, step: Step, text: SourceText, pages: Sequence[int]) -> list[bytes]:
        """These pages as JPEG files. There are none if the source has changed since it was read."""
        try:
            scan = text.scan or await self._fetch_again(step, text)
            drawing = [self.converters.local.submit(page_as_jpeg, scan, page) for page in pages]
            return await asyncio.gather(*map(asyncio.wrap_future, drawing))
        except (Unreadable, BrokenExecutor, OSError) as reason:
            self._journal.emit(Notice(f"its text goes without pictures: {reason}", step=step.id))
            return []

    async def survey(self, should_halt: Callable[[], bool], *, with_skipped: bool = True) -> bool:
        """Store the text of every step that has none, asking nobody. False if it was halted."""
        journal = self._journal

        async def look(step: Step) -> None:
            try:
                hash = (await self._text(step, self._unasked(step), should_halt)).hash
            except Unreadable:
                hash = ""
            journal.add(evidence.mark_surveyed, step.id, hash)

        await journal.commit()
        known = await journal.read(evidence.known_texts)
        everything = await journal.read(steps.in_plan_order)
        unknown = [step for step in everything if step.source and step.id not in known]
        if not with_skipped:
            unknown = [step for step in unknown if step.state != StepState.SKIPPED]
        if unknown:
            with suppress(Parked):
                await self.converters.get(should_halt)  # A cluster says how many to read at once.
        return await self._each("survey", unknown, look, should_halt)

    async def changed(self, should_halt: Callable[[], bool]) -> Changes | None:
        """Compare the finished steps' sources with what was read. None if it was halted."""
        journal = self._journal
        hashes = await journal.read(evidence.source_hashes)
        found, gone = set(), set()

        async def look(step: Step) -> None:
            admit = self._unasked(step)
            try:
                if step.state == StepState.FAILED:
                    await self._text(step, admit, should_halt)
                elif await self._source_hash(step, admit, should_halt) == hashes.get(step.id):
                    return
            except Unreadable as reason:
                # That includes a refusal by the gate: a redo is what may ask a person again.
                if step.state == StepState.FAILED:
                    return
                if isinstance(reason, Gone) and step.id in hashes:
                    gone.add(step.id)
            found.add(step.id)

        finished = [s for s in await journal.read(steps.in_plan_order) if s.state.finished]
        if not await self._each("refresh", finished, look, should_halt):
            return None
        redo = [step.id for step in finished if step.id in found]
        return Changes(redo, {s.id: s.source for s in finished if s.id in gone}, len(hashes))

    async def renamed(
        self, names: Sequence[str], should_halt: Callable[[], bool]
    ) -> dict[str, str] | None:
        """By step, the new file among `names` that is the one it lost. None if it was halted."""
        journal, root = self._journal, self.root
        if not (lost := await journal.read_long(identity.missing, root)):
            return {}
        new: dict[str, Seen] = {}

        async def look(unplanned: Step) -> None:
            if seen := identity.look_at(unplanned.source, root):
                with suppress(Unreadable):
                    fetched = await self._fetch(unplanned.source, self._unasked(unplanned))
                    seen = seen._replace(hash=await _hash(fetched.data))
                new[unplanned.source] = seen

        found = await journal.read_long(identity.newcomers, names, root)
        if not await self._each("refresh", [Step("", f, "") for f in found], look, should_halt):
            return None
        renamed = identity.pair(lost, new)
        await journal.write(files.remember, {file: new[file] for file in renamed.values()})
        return renamed

    async def aclose(self) -> None:
        await self._fetcher.aclose()
        await self._arxiv.aclose()
        await self.converters.aclose()
        await asyncio.to_thread(cache.trim)

    async def _fetch_again(self, step: Step, text: SourceText) -> bytes:
        work = self._listed_work(step)
        for place in work.full_text if work else [step.source]:
            with suppress(Unreadable):
                data = (await self._fetch(place, self._unasked(step))).data
                if await _hash(data) == text.source_hash:
                    return data
        raise Unreadable("it is no longer to be had as it was read")

    def _unasked(self, step: Step) -> _Admit:
        return partial(self._admit_unasked, step=step)

    async def _admit_unasked(self, action: Action, step: Step) -> Decision:
        url = self._full_text_url(action, step)
        if url and (request := await self._hosts.approving_request(url)):
            return await self._gate.admit_own(action, step, request)
        return await self._gate.admit_unasked(action, step)

    def _full_text_url(self, action: Action, step: Step) -> str:
        """The address that the action reads, if a record or a search result led to it."""
        match action.effects:
            case [Call(_, url)] if self._listed_work(step):
                return url
        return ""

    async def _each(
        self,
        what: str,
        todo: Sequence[Step],
        look: Callable[[Step], Awaitable[None]],
        should_halt: Callable[[], bool],
    ) -> bool:
        if not todo:
            return True
        waiting = iter(todo)
        done, reported_at = 0, time.monotonic()

        async def work() -> None:
            nonlocal done, reported_at
            for step in waiting:
                if should_halt():
                    return
                try:
                    await look(step)
                except Parked:
                    return
                done += 1
                if time.monotonic() - reported_at > _PROGRESS_SECONDS and done < len(todo):
                    reported_at = time.monotonic()
                    self._journal.emit(Progress(what, done, len(todo)))

        self._journal.emit(Progress(what, 0, len(todo)))
        await run_copies(work, max(_SURVEY_JOBS, self.converters.remote_slots))
        self._journal.emit(Progress(what, done, len(todo)))
        if done < len(todo):
            self._journal.emit(Notice(f"the {what} ended early, at {done:,} of {len(todo):,}"))
        await self._journal.commit()
        return done == len(todo)

    async def _source_hash(self, step: Step, admit: _Admit, should_halt: Callable[[], bool]) -> str:
        if self._listed_work(step):
            return (await self._text(step, admit, should_halt)).source_hash
        return await _hash((await self._fetch(step.source, admit)).data)

    def _listed_work(self, step: Step) -> Work | None:
        """The step's work if a record or a search gave it, so that its source is only a name."""
        work = self._journal.read_now(partial(literature.work, step=step.id))
        return work if work and work.origin else None

    async def _text(self, step: Step, admit: _Admit, should_halt: Callable[[], bool]) -> SourceText:
        work = self._listed_work(step)
        if work is None:
            return await self._text_at(step.source, step, admit, should_halt)
        failures: list[str] = []
        for place in work.full_text:
            try:
                text = await self._text_at(place, step, admit, should_halt)
            except Unreadable as reason:
                failures.append(f"{place}: {reason}")
                continue
            if text.document.text.strip():
                if failures:
                    self._journal.emit(Notice(f"read {place}, not {failures[0]}", step=step.id))
                return text
            failures.append(f"{place}: it has no text")
        failure = failures[0] if failures else ""
        if not (work.abstract or work.title):
            raise NotRetrieved(failure or "its record has no title, abstract or full text")
        document = _abstract(work, failure)
        return await self._stored(document, await _hash(document.text.encode()))

    async def _text_at(
        self, place: str, step: Step, admit: _Admit, should_halt: Callable[[], bool]
    ) -> SourceText:
        seen = None if is_url(place) else identity.look_at(place, self.root)
        fetched = await self._fetch(place, admit, should_halt)
        source_hash = await _hash(fetched.data)
        if seen:
            self._journal.add(files.remember, {place: seen._replace(hash=source_hash)})
        converter = await self.converters.get(should_halt)
        if command := converter.command_for(place):
            action = Action("convert", (Command(command, False),), f"convert {place}")
            _require(await self._gate.admit_own(action, step, "--convert"))
        progress = self._progress(step, should_halt)
        document = await converter.convert(place, fetched.data, fetched.media_type, progress)
        if is_url(place):
            copies.require_work(place, fetched, document, self._listed_work(step))
        if place == step.source and (
            work := await converter.work_in(place, fetched.data, fetched.media_type)
        ):
            self._journal.add(literature.describe, step.id, work)
        text = await self._stored(document, source_hash)
        return replace(text, scan=fetched.data) if document.scanned else text

    async def _stored(self, document: Document, source_hash: str) -> SourceText:
        if len(document.text) < _SMALL:
            hash = evidence.hash_of(document)
        else:
            hash = await asyncio.to_thread(evidence.hash_of, document)
        self._journal.add(evidence.store_document, hash, document)
        return SourceText(source_hash, hash, document)

    def _progress(self, step: Step, should_halt: Callable[[], bool]) -> OnProgress:
        """Report on a source of many scans or attachments, and give way to a stop or a pause."""
        reported_at = time.monotonic()

        def report(done: int, total: int) -> None:
            nonlocal reported_at
            if time.monotonic() - reported_at > _PROGRESS_SECONDS:
                reported_at = time.monotonic()
                self._journal.emit(Progress("scans and attachments", done, total, step=step.id))
            if total - done > _NEARLY_DONE and should_halt():
                raise Parked("it has many scans or attachments; those read so far are kept")

        return report

    async def _fetch(
        self, place: str, admit: _Admit, should_halt: Callable[[], bool] = lambda: False
    ) -> Fetched:
        if is_url(place):
            return await self._download(place, admit, should_halt)
        action = Action("read", (Read(Path(place)),), f"read {place}")
        [path] = _require(await admit(action)).paths
        try:
            return Fetched(await _content(path), "")
        except FileNotFoundError:
            raise Gone("it no longer exists") from None
        except OSError as error:
            raise Unreadable(f"it cannot be opened: {error.strerror or error}") from None

    async def _download(self, url: str, admit: _Admit, should_halt: Callable[[], bool]) -> Fetched:
        for _ in range(MOST_REDIRECTS + 1):
            _require(await admit(Action("read", (Call("GET", url),), f"read {url}")))
            result = await self._get(url, should_halt)
            if isinstance(result, Fetched):
                return result
            url = result.url
        raise Unreadable(f"it redirects more than {MOST_REDIRECTS} times")

    async def _get(self, url: str, should_halt: Callable[[], bool]) -> Fetched | Redirect:
        if not is_at_arxiv(url, self._current.settings.find):
            return await self._fetcher.fetch(url)
        async with self._arxiv_queue:
            if should_halt():
                raise Parked("it was waiting for its turn at arXiv")
            return await self._arxiv.fetch(url)


def _abstract(work: Work, failure: str) -> Document:
    opening = f"{work.title}\n\n" if work.title else ""
    parts = ((0, "title", work.title), (len(opening), "abstract", work.abstract))
    marks = tuple((start, name) for start, name, words in parts if words)
    extent = ABSTRACT_ONLY if work.abstract else TITLE_ONLY
    gaps = f"{extent}: {failure}" if failure else extent
    text = opening + work.abstract
    return Document(text, marks, gaps=gaps, abstract_only=True, full_text_failure=failure)


def _require(decision: Decision) -> Decision:
    if not decision.allowed:
        raise Unreadable(f"reading it was denied: {decision.reason}")
    return decision


async def _content(path: Path) -> bytes:
    with paths.open_file(path) as file:
        check_size(size := os.fstat(file.fileno()).st_size)
        return file.read() if size < _SMALL else await asyncio.to_thread(file.read)


async def _hash(data: bytes) -> str:
    small = len(data) < _SMALL
    digest = hashlib.sha256(data) if small else await asyncio.to_thread(hashlib.sha256, data)
    return digest.hexdigest()


class FullTextHosts:
    """Asks about the unnamed hosts of full texts in groups: one request, not one for each work.

    A group never changes once it is asked about. Hosts that turn up later, by another search or a
    redirect, form the next one.
    """

    def __init__(self, journal: Journal, current: Current, gate: Gate) -> None:
        self._journal, self._current, self._gate = journal, current, gate
        self._lock = asyncio.Lock()
        self._ungrouped: Counter[str] = Counter()  # Sites that steps have reached.
        self._decided: dict[int, tuple[Settings, Decision]] = {}

    async def decide(self, url: str) -> Decision | None:
        """The answer for the URL's host, or None if it needs none. May raise `Parked`."""
        site = _site(url)
        if not site:
            return None
        async with self._lock:
            groups = await self._journal.read(audit.host_groups)
            latest = len(groups) - 1
            is_asking = await self._journal.read(_is_open, latest)
            if self._is_allowed(site):
                if is_asking and all(map(self._is_allowed, groups[latest])):
                    await self._decide(latest, groups[latest])  # A new grant has answered it.
                return None
            for number, group in enumerate(groups):
                if site in group:
                    return await self._decide(number, group)
            self._ungrouped[site] = 1
            if is_asking:
                await self._decide(latest, groups[latest])  # Meanwhile the next group gathers.
            wanted = self._ungrouped | await self._journal.read(_sites_of_works)
            asked = set[str]().union(*groups)
            group = {
                each: full_texts
                for each, full_texts in wanted.most_common()
                if each not in asked and not self._is_allowed(each)
            }
            await self._journal.write(audit.add_host_group, len(groups), group)
            return await self._decide(len(groups), group)

    async def approving_request(self, url: str) -> str:
        """Name the request in which a person approved the URL's host, or return ''."""
        return await self._journal.read(_approving_request, _site(url))

    def _is_allowed(self, site: str) -> bool:
        return self._gate.would_allow(Call("GET", site), None)

    async def _decide(self, number: int, group: Mapping[str, int]) -> Decision:
        # The gate would record a new request each time that nobody is there to answer.
        settings, decision = self._decided.get(number, (None, None))
        if decision is None or settings is not self._current.settings:
            decision = await self._gate.admit(_group_action(group), None, _group_key(number))
            self._decided[number] = self._current.settings, decision
        if decision.denied_by == Decider.POLICY:
            return Decision(False, "nobody was there to allow its host; `--allow net:HOST` does")
        return decision


def _group_action(group: Mapping[str, int]) -> Action:
    listed = "\n".join(f"{site}  ({count(number, 'full text')})" for site, number in group.items())
    return Action(
        "read",
        [Call("GET", site) for site in group],
        f"read full texts from {count(len(group), 'host')} that you did not name",
        f"{listed}\n\nIf you deny this, the abstracts are read in their place.",
    )


def _site(url: str) -> str:
    """Return the URL's scheme and host, or '' if it is not a web address."""
    host = address(url)
    return f"{url.partition(':')[0].lower()}://{host}/" if host else ""


def _group_key(number: int) -> str:
    return f"hosts/{number}"


def _is_open(db: Db, number: int) -> bool:
    request = audit.latest_request(db, _group_key(number))
    return request is not None and request.answer is None


def _approving_request(db: Db, site: str) -> str:
    for number, group in enumerate(audit.host_groups(db)):
        request = audit.latest_request(db, _group_key(number)) if site in group else None
        # A `net:` grant answers for a host only while the run still has it.
        if request and request.answer == "granted" and request.decider == Decider.PERSON:
            return f"request {request.id}"
    return ""


def _sites_of_works(db: Db) -> Counter[str]:
    wanted = {step.id for step in steps.in_plan_order(db) if step.skipped_by is None}
    works = [work for step, work in literature.works_by_step(db).items() if step in wanted]
    places = (place for work in works for place in work.full_text)
    return Counter(filter(None, map(_site, places)))
