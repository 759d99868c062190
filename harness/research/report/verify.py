"""Checking a research report against the sources' texts and the run's record.

A hash tells whether a file was edited. To tell whether it is true, the findings are looked up in
the stored texts, and report.md is compared with what the record renders to.
"""

import io
import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import groupby, zip_longest
from pathlib import Path

from harness.core.folder import RunFolder, write_whole
from harness.core.states import Ending, StepState
from harness.core.text import count, one_line
from harness.gate import paths
from harness.gate.inspection import Inspection, written_path
from harness.journal import steps
from harness.journal.database import Db
from harness.journal.research import corrections, evidence, followups, rankings, spot_checks
from harness.journal.research.evidence import Finding, Reading
from harness.journal.research.rankings import Published
from harness.reporting import coverage, markdown
from harness.reporting.blocks import Block, Faint, Heading, Paragraph, Quote, Table, cited
from harness.research.identity import files_read, hash_file
from harness.research.literature.selection import selection_blocks
from harness.research.model.judging import judge
from harness.research.offline.passages import quote
from harness.research.report import data, layout
from harness.research.report.data import Report
from harness.research.table.cells import CellState
from harness.research.table.findings import collect

_MARK = "**Out of date:** a person has changed the table since. `cockpit report` has that.\n"
_REPEATED = ("question", "step", "source", "locator")
_FIELDS = {
    **dict.fromkeys((*_REPEATED, "quote", "claim"), str),
    "score": int | float,
    "start": int,
    "end": int,
}


def is_outdated(db: Db) -> bool:
    """Whether the report is to be written again, for a correction or a follow-up."""
    published = rankings.published(db) or Published("", "", layout.VERSION, 0, {}, 0)
    return _lacks_corrections(db, published) or followups.count_answered(db) != published.followups


def mark_outdated(folder: RunFolder) -> None:
    """Have report.md say in its first line that it is out of date, until it is written again."""
    if folder.report.exists() and not is_marked(folder):
        write_whole(folder.report, f"{_MARK}\n{_read(folder, folder.report)}")


def is_marked(folder: RunFolder) -> bool:
    if not folder.report.exists():
        return False
    with _open(folder, folder.report) as opened:
        return opened.read(len(_MARK)) == _MARK


def _lacks_corrections(db: Db, published: Published) -> bool:
    """Whether a person has corrected or sampled the table, or a column has learned, since then."""
    is_corrected = corrections.last_id(db) > published.last_correction
    is_sampled = spot_checks.last_id(db) > published.last_spot_check
    return is_corrected or is_sampled or rankings.taught(db) != published.taught


def file_hash(folder: RunFolder, file: Path) -> str:
    return hash_file(written_path(folder, file))


def just_written(db: Db, folder: RunFolder, report: Report, blocks: Sequence[Block]) -> list[str]:
    """List what is untrue in the two files, which were written from `report` and its `blocks`."""
    text = _read(folder, folder.report)
    return [
        *_unfounded(db, folder, report),
        *_misquoted(report, text),
        *_misattributed(db, report, text),
        *_miscovered(db, text),
        *_misstated(report, blocks, text),
    ]


def written(db: Db, folder: RunFolder, ending: Ending) -> list[str]:
    """List what is untrue in report.md and findings.jsonl, at any time after they were written."""
    if (published := rankings.published(db)) is None:
        return ["there is no report yet: the run has not reached an ending"]
    hashes = {folder.findings: published.findings_hash, folder.report: published.report_hash}
    report = data.build(db, ending, collect(db))
    report = replace(report, followups=report.followups[: published.followups])
    if published.as_written:
        report = report.rewound(published.as_written)
    try:
        changed = [file.name for file, then in hashes.items() if file_hash(folder, file) != then]
        text = _read(folder, folder.report)
        problems = _unfounded(db, folder, report)
    except OSError as error:
        return [f"{Path(error.filename).name} cannot be read: {error.strerror}"]
    if has_mark := text.startswith(_MARK):
        changed = [name for name in changed if name != folder.report.name]
    if has_mark or _lacks_corrections(db, published):
        problems.append("report.md is from before the latest corrections: `resume` writes it again")
    else:
        problems += _misquoted(report, text)
        problems += _miscovered(db, text)
        if published.layout == layout.VERSION:
            blocks = layout.blocks(report)
            problems += _misstated(report, blocks, text)
            if published.as_written and not problems:
                problems += _first_difference(text, blocks)
        else:
            problems += _misincluded(report, text)
    problems += _misattributed(db, report, text)
    problems += _not_borne_out(db, report)
    return problems + [f"{name} has been changed since the host wrote it" for name in changed]


def originals(db: Db, root: Path, inspection: Inspection) -> Iterator[str]:
    """The files that are no longer what was read. URLs are not fetched again."""
    for _, places, hash in files_read(db):
        problems = [inspection.refusal(place) or _difference(root, place, hash) for place in places]
        if all(problems):  # Of a work's files, only one was read.
            yield from problems[:1]


def _difference(root: Path, file: str, hash: str) -> str:
    try:
        now = hash_file(paths.resolve(file, root))
    except (FileNotFoundError, NotADirectoryError):
        return f"{file} is gone since it was read"
    except OSError as error:
        return f"{file} can no longer be read: {error.strerror}"
    return "" if now == hash else f"{file} has changed since it was read"


def _open(folder: RunFolder, file: Path) -> io.TextIOWrapper:
    return io.TextIOWrapper(paths.open_file(written_path(folder, file)), "utf-8", "replace")


def _read(folder: RunFolder, file: Path) -> str:
    with _open(folder, file) as opened:
        return opened.read()


def _unfounded(db: Db, folder: RunFolder, report: Report) -> list[str]:
    """Name the findings on disk, and the follow-ups' passages, that are not in their sources."""
    with _open(folder, folder.findings) as lines:
        listed, problems = _parsed(lines)
    problems += _not_in_sources(db, listed, report.evidence.readings)
    problems += _passages_not_in_sources(db, followups.passages(followups.answered(db)))
    return problems


def _parsed(lines: Iterable[str]) -> tuple[dict[str, Finding], list[str]]:
    findings, problems = {}, []
    for number, line in enumerate(lines, 1):
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if isinstance(row, dict) and all(isinstance(row.get(f), t) for f, t in _FIELDS.items()):
            row |= {name: sys.intern(row[name]) for name in _REPEATED}
            findings[f"F{number}"] = Finding(document="", **{name: row[name] for name in _FIELDS})
        else:
            problems.append(f"findings.jsonl, line {number}: it is not a finding")
    return findings, problems


def _not_in_sources(
    db: Db, findings: Mapping[str, Finding], readings: Sequence[Reading]
) -> Iterator[str]:
    read = {(r.step, r.source, r.answer.question): r.document for r in readings}
    # A person's quote stays with the version of the source that it was taken from.
    given = {(c.step, c.question): c.document for c in corrections.in_force(db).values()}
    by_document = defaultdict(list)
    for id, finding in findings.items():
        hash = given.get((finding.step, finding.question))
        if hash := hash or read.get((finding.step, finding.source, finding.question)):
            by_document[hash].append((id, finding))
        else:
            yield f"findings.jsonl, {id}: {finding.source} was not read for {finding.question}"
    for hash, own in by_document.items():
        document = evidence.document(db, hash)
        if evidence.hash_of(document) != hash:
            yield f"the stored text of {own[0][1].source} has been changed"
        for id, finding in own:
            if (
                not finding.quote
                or quote(document.text, finding.start, finding.end) != finding.quote
            ):
                words = one_line(finding.quote, 60)
                yield f"findings.jsonl, {id}: “{words}” is not in {finding.source} where it says"
            elif (locator := document.locate(finding.start)) != finding.locator:
                yield f"findings.jsonl, {id}: the quote is at {locator}, not {finding.locator}"


def _passages_not_in_sources(db: Db, passages: Mapping[str, Finding]) -> Iterator[str]:
    for id, passage in passages.items():
        document = evidence.document(db, passage.document)
        found = quote(document.text, passage.start, passage.end), document.locate(passage.start)
        if found != (passage.quote, passage.locator):
            words = one_line(passage.quote, 60)
            yield f"follow-up, {id}: “{words}” is not in {passage.source} where it says"


def _not_borne_out(db: Db, report: Report) -> Iterator[str]:
    """Judge again each `found` cell that is a model's word alone, and name those that fail."""
    load = lru_cache(maxsize=1)(partial(evidence.document, db))
    for row in report.grid.rows:
        for question, cell in zip(report.grid.questions, row.cells, strict=True):
            if cell.state != CellState.FOUND or cell.by != "model" or cell.reviewed:
                continue
            source = load(cell.findings[0].document).text
            for item in cell.items:
                said = item.value, item.caveat, item.working, item.fields
                again = judge(question, *said, item.findings, source)
                if again and again.doubt:
                    words = one_line(", ".join(again.missing) or item.text, 160)
                    yield f"{row.step.id}, {question.id}: its passages do not bear out “{words}”"


def _first_difference(text: str, blocks: Sequence[Block]) -> list[str]:
    """Name the first line at which report.md is not what the record renders to."""
    pairs = zip_longest(text.split("\n"), markdown.render(blocks).split("\n"))
    for number, (shown, true) in enumerate(pairs, 1):
        if shown != true:
            words = one_line(shown or true or "", 160)
            return [f"report.md differs from the record at line {number}: {words}"]
    return []


def _misquoted(report: Report, text: str) -> Iterator[str]:
    """Name the quotes in report.md whose words, source or locator are not a finding's."""
    for is_quote, lines in groupby(text.split("\n"), lambda line: line.startswith(">")):
        if not is_quote:
            continue
        shown = "\n".join(lines) + "\n"
        known = (
            markdown.render([Quote(id, finding.quote, report.place(finding))])
            for id in re.findall(r"\[(\S+?)\]$", shown, re.MULTILINE)
            if (finding := report.quotes.get(id))
        )
        if not shown.startswith(tuple(known)):
            yield f"report.md has a quote that the run does not: {one_line(shown, 160)}"


def _misattributed(db: Db, report: Report, text: str) -> Iterator[str]:
    readings = report.evidence.readings
    method = layout.method(readings)
    if readings and f"\n{markdown.render([Paragraph(Faint(method))])}" not in text:
        yield f"report.md does not say truly who read the sources: {method}"
    paid = evidence.texts_with_calls(db)  # Sources with the same text share one reading.
    for reading in {r.step: r for r in readings if r.models and r.document not in paid}.values():
        document = evidence.document(db, reading.document)
        if document.text[document.body :]:  # Front matter alone needs no call.
            models = " and ".join(reading.models)
            yield f"{models} was never called for {reading.source}: redo {reading.step}"


def _miscovered(db: Db, text: str) -> Iterator[str]:
    """Say where report.md's coverage is untrue. Every release has worded it alike."""
    states, lines = steps.counts(db), text.split("\n")
    share = f"{states[StepState.DONE]:,} of {count(sum(states.values()), 'source')}"
    if not any(line.startswith("**") and f" {share}" in line for line in lines):
        yield f"report.md does not say that it covers {share}"
    if (tally := coverage.tally(states)) not in lines:
        yield f"report.md does not give the true counts: {tally}"


def _misincluded(report: Report, text: str) -> Iterator[str]:
    """Say if report.md counts as included what nobody has, as the first release did."""
    if report.selection and "\n| Included | " in text:
        included = f"{report.selection.flow.included:,}"
        if f"\n| Included | {included} |" not in text:
            yield f"report.md does not say that {included} are included: `resume` writes it again"


def _misstated(report: Report, blocks: Sequence[Block], text: str) -> Iterator[str]:
    """Name the counts, citations and rows that report.md lacks, or gives otherwise."""
    lines = set(text.split("\n"))

    def missing(block: Block) -> list[str]:
        return [line for line in markdown.render([block]).split("\n") if line not in lines]

    for question in report.grid.questions:
        if missing(counts := layout.counts(report, question)):
            yield f"report.md does not give the true counts for {question.id}: {counts.line}"
    for id in dict.fromkeys(cited(blocks)):
        if id not in report.quotes:
            yield f"report.md cites {id}, which is not in findings.jsonl"
    sources = next(b for b in blocks[blocks.index(Heading("Sources")) :] if isinstance(b, Table))
    citing = [block for block in blocks if block is not sources and any(cited([block]))]
    selection = [b for b in selection_blocks(report.selection) if isinstance(b, Table | Paragraph)]
    for block in (*citing, *selection, sources):
        for line in missing(block):
            yield f"report.md lacks a line of the true report: {one_line(line, 160)}"
