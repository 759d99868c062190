"""Turning a source's bytes into a document, with all the files and scans that it holds."""

import asyncio
import hashlib
import os
import shlex
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import BrokenExecutor, Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from harness.core.documents import Document, Unreadable, Work
from harness.core.system import run_command, run_copies
from harness.core.text import one_line
from harness.sources import cache
from harness.sources.extract import Extract, Part, assemble
from harness.sources.formats import file_name, format_of, read
from harness.sources.limits import MAX_BYTES, MAX_DEPTH, MAX_UNPACKED_BYTES, check_size
from harness.sources.references import own
from harness.sources.scanned import ocr

COMMAND_SECONDS = 900.0


async def _run_converter(command: str, suffix: str, data: bytes, root: Path) -> bytes:
    """What the command prints for a temporary copy of the source."""
    if "{file}" not in command:
        command += " {file}"
    try:
        with tempfile.TemporaryDirectory(prefix="cockpit-") as folder:
            copy = Path(folder, f"source{suffix}")
            await asyncio.to_thread(copy.write_bytes, data)
            done = await run_command(
                ["/bin/sh", "-c", command.replace("{file}", shlex.quote(str(copy)))],
                cwd=root,
                timeout=COMMAND_SECONDS,
                keep=MAX_BYTES,
                merge_errors=False,
            )
    except OSError as error:
        raise Unreadable(f"its converter could not start: {error.strerror}") from None
    if done.code is None:
        raise Unreadable(f"its converter took more than {COMMAND_SECONDS:g} s")
    if done.code:
        last = done.errors.decode(errors="replace").strip().rpartition("\n")[2]
        detail = f": {one_line(last, 200)}" if last else ""
        raise Unreadable(f"its converter failed with code {done.code}{detail}")
    check_size(len(done.output) + done.cut)
    if not done.output.strip():
        raise Unreadable("its converter printed no text")
    return done.output


_INLINE_BYTES = 256_000
_NOTHING_BY_OCR = "it has no text layer, and OCR found no text"
_PARTS_AT_ONCE = min(os.cpu_count() or 1, 8)

T = TypeVar("T")

# Told how many parts of a source are read, of how many. What it raises ends the conversion.
OnProgress = Callable[[int, int], None]


@dataclass(slots=True)
class _Tally:
    """What one source's parts have come to so far, at all depths."""

    progress: OnProgress | None
    done: int = 0
    total: int = 0
    size: int = 0


class Converter:
    """Reads sources on the `executor`. `commands` maps an extension to the user's own converter.

    An executor on other machines, which have their own tesseract, takes `remote_slots` calls.
    """

    def __init__(
        self,
        commands: Mapping[str, str],
        root: Path,
        executor: Executor,
        ocr_language: str | None = None,
        remote_slots: int = 0,
    ) -> None:
        self._commands = {f".{key.lstrip('*.').lower()}": line for key, line in commands.items()}
        self._root, self._executor = root, executor
        self._language = ocr_language or "eng"
        self._remote_slots = remote_slots

    def command_for(self, name: str) -> str | None:
        return self._commands.get(self._suffix(name))

    async def convert(
        self, name: str, data: bytes, media_type: str = "", progress: OnProgress | None = None
    ) -> Document:
        """The source's text. Raises `Unreadable` if none of it can be read."""
        check_size(len(data))
        if suffix := self._suffix(name):
            method = f"{suffix}={self._commands[suffix]}"
            return await _cached(data, method, partial(self._by_command, suffix, data))
        document = await self._file(name, data, media_type, _Tally(progress), depth=0)
        if not document.text and document.gaps:
            raise Unreadable(document.gaps)
        if not document.text and ocr.is_picture(data):
            raise Unreadable(_NOTHING_BY_OCR)
        return document

    async def work_in(self, name: str, data: bytes, media_type: str = "") -> Work | None:
        """The work that a source says it is, if it does."""
        try:
            kind = format_of(name, data, media_type)
            if not own.may_describe_itself(kind, data):
                return None
            describe = partial(own.described, kind, data, media_type)
            if kind in ("text", "markdown") and len(data) <= _INLINE_BYTES:
                return describe()
            return await self._in_worker(describe)
        except Unreadable:
            return None

    def _require_ocr(self) -> None:
        if not self._remote_slots:
            ocr.require()

    def _suffix(self, name: str) -> str:
        """The longest extension of this name that has a command."""
        return max(filter(file_name(name).endswith, self._commands), key=len, default="")

    async def _by_command(self, suffix: str, data: bytes) -> Document:
        output = await _run_converter(self._commands[suffix], suffix, data, self._root)
        return await self._in_worker(partial(read, "output", output))

    async def _file(
        self, name: str, data: bytes, media_type: str, tally: _Tally, depth: int
    ) -> Document:
        if ocr.is_picture(data):
            self._require_ocr()
            work = partial(self._in_worker, partial(ocr.read_picture, data, self._language))
            return await _cached(data, f"picture {self._language}", work)
        kind = format_of(name, data, media_type)
        reader = partial(read, kind, data, media_type)

        if kind in ("text", "markdown"):  # Decoding is quicker than the cache would be.
            return reader() if len(data) <= _INLINE_BYTES else await self._in_worker(reader)
        extract = await _cached(data, f"{kind} {media_type}", partial(self._in_worker, reader))
        if isinstance(extract, Extract) and extract.parts:
            return assemble(extract, await self._parts(extract, data, tally, depth + 1))
        return Document(
            extract.text, extract.marks, extract.body, extract.gaps, scanned=extract.scanned
        )

    async def _parts(
        self, extract: Extract, data: bytes, tally: _Tally, depth: int
    ) -> list[Document | Unreadable]:
        """Read the parts of one file. Each is cached, so a kill loses only those in flight."""
        digest = await asyncio.to_thread(lambda: hashlib.sha256(data).digest())
        results: dict[int, Document | Unreadable] = {}
        waiting = iter(enumerate(extract.parts))
        tally.total += len(extract.parts)

        async def work() -> None:
            for index, part in waiting:
                try:
                    results[index] = await self._part(part, data, digest, tally, depth)
                except Unreadable as reason:
                    results[index] = reason
                tally.done += 1
                if tally.progress:
                    tally.progress(tally.done, tally.total)

        await run_copies(work, min(self._remote_slots or _PARTS_AT_ONCE, len(extract.parts)))
        return [results[index] for index in range(len(extract.parts))]

    async def _part(
        self, part: Part, outer: bytes, digest: bytes, tally: _Tally, depth: int
    ) -> Document:
        if part.page:
            self._require_ocr()
            scan = partial(ocr.read_page, outer, part.page, self._language)
            method = f"page {part.page} {self._language}"
            page = await _cached(digest, method, partial(self._in_worker, scan))
            if not page.text:
                raise Unreadable(_NOTHING_BY_OCR)
            return page
        if depth > MAX_DEPTH:
            raise Unreadable(f"it is nested more than {MAX_DEPTH} deep")
        tally.size += len(part.data)
        if tally.size > MAX_UNPACKED_BYTES:
            raise Unreadable(f"the source unpacks to more than {MAX_UNPACKED_BYTES / 1e9:g} GB")
        return await self._file(part.name, part.data, part.media_type, tally, depth)

    async def _in_worker(self, reader: Callable[[], T]) -> T:
        try:
            return await asyncio.wrap_future(self._executor.submit(reader))
        except BrokenExecutor:
            raise Unreadable("it crashed its reader") from None
        except OSError as error:
            raise Unreadable(f"its reader could not start: {error.strerror}") from None


async def _cached(data: bytes, method: str, make: Callable[[], Awaitable[Document]]) -> Document:
    """The cached document, or a new one. One that holds other files is not kept, but they are."""
    entry, document = await asyncio.to_thread(cache.look_up, data, method)
    if document is None:
        document = await make()
        if not (isinstance(document, Extract) and document.parts):
            await asyncio.to_thread(cache.store, entry, document)
    return document
