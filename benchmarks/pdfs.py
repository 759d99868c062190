"""Reading PDFs, and converting 500 on two cores, beside bare text extraction with pypdfium2."""

import asyncio
import itertools
import multiprocessing
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import pypdfium2

from benchmarks.measure import Figure, median_ratio, research
from harness.core.folder import cache_folder
from harness.sources.convert import Converter
from harness.sources.pdf.reader import read_pdf
from harness.sources.workers import Workers
from tests.sources.files import pdf

COUNT, CORES, ROUNDS = 500, 2, 7


def figures(place: Path, shared: Path | None) -> Iterator[Figure]:
    """Both sides pay for starting their workers, and every round begins with an empty cache."""
    kind, originals = _originals(shared)
    reading = median(_reading_against_bare(originals) for _ in range(ROUNDS))
    yield Figure("the CPU time of reading against bare pypdfium2", reading, "times", 5)
    usual = median(_reading_against_bare([data] * ROUNDS) for data in originals)
    yield Figure("  for the median file", usual, "times")
    paths = [place / f"{n:03}.pdf" for n in range(COUNT)]
    for path, data in zip(paths, itertools.cycle(originals)):
        comment = f"\n% {path.name}\n"  # So that no two share a cache entry.
        path.write_bytes(data + comment.encode())
    bare, ours = [], []
    for _ in range(ROUNDS):
        bare.append(_bare(paths))
        ours.append(asyncio.run(_converted(paths)))
        shutil.rmtree(cache_folder())
    yield Figure(f"bare pypdfium2, {kind}", median(bare), "s")
    yield Figure("the conversion", median(ours), "s")
    yield Figure("the conversion against bare pypdfium2", median_ratio(ours, bare), "times", 5)
    yield Figure("a whole run, with its reading and its report", research(place).wall, "s")


def _originals(shared: Path | None) -> tuple[str, list[bytes]]:
    if shared:
        contracts = sorted((shared / "data" / "contractnli-raw" / "corpus").glob("*.pdf"))
        return f"copies of {len(contracts)} contracts", [path.read_bytes() for path in contracts]
    line = "On day {} the crew looked over pump {} and wrote down what they had found there."
    pages = ([line.format(page, n) for n in range(55)] for page in range(5))
    return "made-up files of five pages", [pdf(*pages)]


def _reading_against_bare(files: Sequence[bytes]) -> float:
    """The two take turns file by file, so that other work on the machine slows both alike."""
    bare = ours = 0.0
    for data in files:
        began = time.process_time()
        _extract(data)
        between = time.process_time()
        read_pdf(data)
        bare += between - began
        ours += time.process_time() - between
    return ours / bare


def _bare(paths: Sequence[Path]) -> float:
    began = time.perf_counter()
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("fork")) as pool:
        list(pool.map(_extract, paths))
    return time.perf_counter() - began


def _extract(file: Path | bytes) -> str:
    with pypdfium2.PdfDocument(file) as document:
        return "\n".join(page.get_textpage().get_text_range() for page in document)


async def _converted(paths: Sequence[Path]) -> float:
    began, waiting = time.perf_counter(), iter(paths)
    with Workers(CORES) as workers:
        converter = Converter({}, paths[0].parent, workers)

        async def job() -> None:
            for path in waiting:
                await converter.convert(path.name, path.read_bytes())

        await asyncio.gather(*(job() for _ in range(CORES)))
    return time.perf_counter() - began
