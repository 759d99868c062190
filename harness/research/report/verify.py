"""Checking the written report and findings against the sources' texts and the run's record."""

import hashlib
import io
import json
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from harness.core.documents import ABSTRACT_ONLY, Work
from harness.core.folder import RunFolder
from harness.core.states import StepState
from harness.core.text import one_line
from harness.gate import paths
from harness.gate.inspection import Inspection, written_path
from harness.journal import corrections, evidence, followups, literature, rankings, steps
from harness.journal.database import Db
from harness.journal.evidence import Finding, Reading
from harness.journal.rankings import Published
from harness.reporting import coverage, references
from harness.reporting.markdown import escape, opening
from harness.research.literature import flow
from harness.research.offline.passages import quote
from harness.research.report.layout import method
from harness.research.report.table import excerpt
from harness.research.table.findings import as_it_stands
from harness.sources.find import is_url

LAYOUT = 2  # Raise it when the report words its counts differently.
_REPEATED = ("question", "step", "source", "locator")
_FIELDS = {
    **dict.fromkeys((*_REPEATED, "quote", "claim"), str),
    "score": int | float,
    "start": int,
    "end": int,
}
_QUOTE_BLOCK = re.compile(r"^>.*(?:\n>.*)*", re.MULTILINE)
_QUOTE = re.compile(r"> (?P<text>.*)\n>\n> — (?P<place>.*) \[(?P<id>F\d+|P\d+\.\d+)\]$", re.M)
_EXCERPT = re.compile(r"(?P<text>“.*”) \*.*\* \[(?P<id>F\d+)\]")
_CITATION = re.compile(r"(?<!\\)\[(F\d+)\]")
_SHARE = re.compile(r"^\*\*.*?([\d,]+) of ([\d,]+) source", re.MULTILINE)
_ROW = re.compile(r"^\| (S\d+) \| (.*) \|$", re.MULTILINE)


def is_outdated(db: Db) -> bool:
    """Whether the report is to be written again, for a correction or a follow-up."""
    published = rankings.published(db) or Published("", "", LAYOUT, 0, {}, 0)
    return _lacks_corrections(db, published) or followups.count_answered(db) != published.followups


def _lacks_corrections(db: Db, published: Published) -> bool:
    """Whether a person has corrected the table, or a column has learned, since the report."""
    is_corrected = corrections.last_id(db) > published.last_correction
    return is_corrected or rankings.taught(db) != published.taught


def file_hash(folder: RunFolder, file: Path) -> str:
    return _hash(written_path(folder, file))


def written(db: Db, folder: RunFolder) -> list[str]:
    """List what is untrue in report.md and findings.jsonl, as they are on disk."""
    if (published := rankings.published(db)) is None:
        return ["there is no report yet: the run has not reached an ending"]
    hashes = {folder.findings: published.findings_hash, folder.report: published.report_hash}
    try:
        changed = [file.name for file, then in hashes.items() if file_hash(folder, file) != then]
        with _text(folder, folder.report) as file:
            report = file.read()
        with _text(folder, folder.findings) as lines:
            findings, problems = _parsed(lines)
    except OSError as error:
        return [f"{Path(error.filename).name} cannot be read: {error.strerror}"]
    readings = evidence.readings(db)
    problems += _not_in_sources(db, findings, readings)
    passages = followups.passages(followups.answered(db))
    problems += _passages_not_in_sources(db, passages)
    problems += _misquoted(report, findings | passages, literature.works_by_step(db))
    if _lacks_corrections(db, published):
        problems.append("report.md is from before the latest corrections: `resume` writes it again")
    elif published.layout == LAYOUT:  # Else only its hash can tell.
        problems += _miscounted(db, report)
    problems += _misattributed(db, report, readings)
    return problems + [f"{name} has been changed since the host wrote it" for name in changed]


def originals(db: Db, root: Path, inspection: Inspection) -> Iterator[str]:
    """The files that are no longer what was read. URLs are not fetched again."""
    hashes, listed = evidence.source_hashes(db), literature.works_by_step(db)
    gaps = {r.step: r.gaps for r in evidence.readings(db)} if listed else {}
    for step in steps.in_plan_order(db):
        if step.id not in hashes or gaps.get(step.id, "").startswith(ABSTRACT_ONLY):
            continue
        work = listed.get(step.id)
        places = work.full_text if work and work.origin else (step.source,)
        if any(map(is_url, places)):
            continue
        problems = [
            inspection.refusal(place) or _difference(root, place, hashes[step.id])
            for place in places
        ]
        if all(problems):  # Of a work's files, only one was read.
            yield from problems[:1]


def _difference(root: Path, file: str, hash: str) -> str:
    try:
        now = _hash(paths.resolve(file, root))
    except (FileNotFoundError, NotADirectoryError):
        return f"{file} is gone since it was read"
    except OSError as error:
        return f"{file} can no longer be read: {error.strerror}"
    return "" if now == hash else f"{file} has changed since it was read"


def _hash(path: Path) -> str:
    digest = hashlib.sha256()
    with paths.open_file(path) as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def _text(folder: RunFolder, file: Path) -> io.TextIOWrapper:
    return io.TextIOWrapper(paths.open_file(written_path(folder, file)), "utf-8", "replace")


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


def _misquoted(
    report: str, findings: Mapping[str, Finding], known: Mapping[str, Work]
) -> Iterator[str]:
    for id in dict.fromkeys(_CITATION.findall(report)):
        if id not in findings:
            yield f"report.md cites {id}, which is not in findings.jsonl"
    for block in _QUOTE_BLOCK.findall(report):
        if (shown := _QUOTE.match(block)) is None:
            yield f"report.md quotes “{one_line(block[1:], 60)}” without a citation"
        elif finding := findings.get(shown["id"]):
            if shown["text"] != opening(escape(finding.quote)):
                yield f"report.md, {shown['id']}: “{one_line(shown['text'], 60)}” is not the quote"
            elif not _is_place_of(shown["place"], finding, known.get(finding.step, Work())):
                yield f"report.md, {shown['id']}: the quote is not from {shown['place']}"
        elif shown["id"].startswith("P"):
            yield f"report.md quotes {shown['id']}, which is in no follow-up"
    for step, row in _ROW.findall(report):
        for shown in filter(None, map(_EXCERPT.match, row.split(" | "))):
            if (finding := findings.get(shown["id"])) is None:
                continue
            if (step, shown["text"]) != (finding.step, escape(excerpt(finding.quote))):
                yield f"report.md, {step}: {one_line(shown['text'], 60)} is not its quote"


def _is_place_of(shown: str, finding: Finding, work: Work) -> bool:
    """Whether escaped text gives the finding's locator, after its file or its author and year."""
    if escape(f"/{finding.source}, {finding.locator}").endswith(f"/{shown}"):
        return True
    label = references.Reference(finding.step, finding.source, work).label
    before, after = (re.escape(escape(text)) for text in (label, f", {finding.locator}"))
    # The letter of "2020a" depends on what else was cited at the time.
    return bool(label and re.fullmatch(f"{before}-?[a-z]*{after}", shown))


def _misattributed(db: Db, report: str, readings: Sequence[Reading]) -> Iterator[str]:
    if readings and f"*{escape(method(readings))}*" not in report.split("\n"):
        yield f"report.md does not say truly who read the sources: {method(readings)}"
    paid = evidence.texts_with_calls(db)  # Sources with the same text share one reading.
    for reading in {r.step: r for r in readings if r.model and r.document not in paid}.values():
        document = evidence.document(db, reading.document)
        if document.text[document.body :]:  # Front matter alone needs no call.
            yield f"{reading.model} was never called for {reading.source}: redo {reading.step}"


def _miscounted(db: Db, report: str) -> Iterator[str]:
    everything = steps.in_working_order(db)
    states = Counter(step.state for step in everything)
    lines = set(report.split("\n"))
    share = f"{states[StepState.DONE]:,}", f"{len(everything):,}"
    if not (stated := _SHARE.search(report)) or stated.groups() != share:
        yield f"report.md does not say that it covers {' of '.join(share)} sources"
    if (tally := coverage.tally(states)) not in lines:
        yield f"report.md does not give the true counts: {tally}"
    selected = flow.collect_selection(db)
    for stage, number in selected.rows if selected else ():
        if f"| {escape(stage)} | {number:,} |" not in lines:
            yield f"report.md does not give the true count for “{stage}”: {number:,}"
    table = as_it_stands(db).table(everything)
    for question in table.questions:
        if escape(f"Sources: {(tally := table.tally(question))}.") not in lines:
            yield f"report.md does not give the true counts for {question.id}: {tally}"
    rows = {id: row.split(" | ") for id, row in _ROW.findall(report)}
    for step in everything:
        if rows.get(step.id, [])[1:2] != [escape(state := coverage.state_text(step))]:
            yield f"report.md does not list {step.id} as {state}"
