"""Gathering a bounded amount of evidence for a follow-up: figures, findings and passages."""

import heapq
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, zip_longest

from harness.core.documents import Document
from harness.core.errors import UsageError
from harness.core.questions import Question
from harness.core.text import count, one_line
from harness.journal import steps
from harness.journal.database import Db
from harness.journal.research import corrections, evidence
from harness.journal.research.evidence import Finding, Item
from harness.journal.research.followups import Basis, Figure, Followup
from harness.research.offline.ranking import best_scores, rank_leading
from harness.research.offline.researcher import Pick, finding_at
from harness.research.offline.shortlist import shortlist
from harness.research.table import findings, query, sums
from harness.research.table.cells import SEPARATOR, Cell, CellState, Grid, Row
from harness.steering.selectors import COMPARISON

_VALUES_NAMED = 12
_ROWS_NAMED = 8
_CELLS_NAMED = 12
_VALUE_LENGTH, _CAVEAT_LENGTH = 100, 200  # characters
_LISTED_CELL, _WHOLE_CELL = 200, 800  # characters of items: among other sources, and in its own row

BEST_PASSAGES = 6  # that stand for an answer where no model writes one
_FOR_MODEL = 30  # passages and findings together
_SHORTLIST = 300  # sources, or findings, that are ranked in full
_FROM_ONE_SOURCE = 3  # while other sources have any


@dataclass(frozen=True, slots=True)
class Query:
    """What `cockpit table` takes: comparisons that a row must meet, and columns by name."""

    where: tuple[str, ...] = ()
    count: str = ""
    sort: str = ""
    sum: str = ""
    by: str = ""

    @property
    def flags(self) -> str:
        given = [("--where", selector) for selector in self.where]
        given += [("--count", self.count), ("--sort", self.sort)]
        given += [("--sum", self.sum), ("--by", self.by)]
        return " ".join(f"{flag} {shlex.quote(value)}" for flag, value in given if value)


@dataclass(frozen=True, slots=True)
class Result:
    """A query's figure, the columns that it used, and the best quotes of the rows that it names."""

    figure: Figure
    columns: tuple[str, ...]
    evidence: tuple[Finding, ...]


def narrowed(table: Grid, where: Sequence[str] = ()) -> Grid:
    """The rows that meet every comparison and are not excluded."""
    rows = [row for row in table.rows if not row.exclusion]
    for selector in where:
        rows = list(filter(query.row_test(table.questions, selector), rows))
    return Grid(table.questions, tuple(rows))


def columns_of(table: Grid, asked: Query) -> list[Question]:
    """The columns that a query names. Raises `UsageError` if it is not one that the host takes."""
    names = []
    for selector in asked.where:
        if (comparison := COMPARISON.fullmatch(selector)) is None:
            raise UsageError(f"“{one_line(selector, 60)}” is not a comparison such as Q1=yes")
        query.row_test(table.questions, selector)
        names.append(comparison["question"])
    names += filter(None, [asked.count, asked.sort.removeprefix("-")])
    if asked.by and not asked.sum:
        raise UsageError("“by” groups a sum: give one, or use “count”")
    columns = [query.question_named(table.questions, name) for name in names]
    if asked.sum:
        columns += sums.questions_used(table.questions, asked.sum, asked.by)
    return list(dict.fromkeys(columns))


def _run_query(table: Grid, asked: Query) -> Result:
    whole, chosen = narrowed(table), narrowed(table, asked.where)
    columns = columns_of(table, asked)
    sources = count(len(whole.rows), "source")
    if asked.where:
        sentences = [f"{' and '.join(asked.where)} in {len(chosen.rows):,} of {sources}"]
    else:
        sentences = [f"Over all {sources}"]
    if asked.count:
        sentences.append(_counts(chosen, asked.count))
    if asked.sum:
        sentences.append(_sums(chosen, asked))
    named: Sequence[Row] = ()
    if chosen.rows and (asked.sort or not (asked.count or asked.sum)):
        named = (query.sorted_by(chosen, asked.sort) if asked.sort else chosen).rows[:_ROWS_NAMED]
        sentences.append(_listing(chosen, named, columns, asked.sort))
    sentences += (_column_in_words(whole, question) for question in columns)
    cells = [row.cells[table.questions.index(question)] for row in named for question in columns]
    return Result(
        Figure(". ".join(sentences) + ".", asked.flags),
        tuple(question.id for question in columns),
        tuple(cell.findings[0] for cell in cells if cell.findings),
    )


def _row_figure(table: Grid, row: Row) -> Figure | None:
    """One source's values and corrections, the corrections first. None if it has neither."""
    pairs = zip(table.questions, row.cells, strict=True)
    filled = [(question, cell) for question, cell in pairs if cell.items or cell.by == "person"]
    filled.sort(key=lambda pair: pair[1].by != "person")
    cells = ". ".join(
        f"{_heading(question)} {_value(cell, _WHOLE_CELL)}"
        for question, cell in filled[:_CELLS_NAMED]
    )
    id = row.step.id
    return Figure(f"{_name(row)}: {cells}.", Query((id,)).flags, id) if filled else None


def _counts(table: Grid, name: str) -> str:
    counts = query.count(table, name)
    parts = [
        f"{one_line(each.value, _VALUE_LENGTH)} in {each.count:,}"
        + (f" ({each.unsure:,} unsure)" if each.unsure else "")
        for each in counts[:_VALUES_NAMED]
    ]
    if rest := counts[_VALUES_NAMED:]:
        parts.append(count(len(rest), "other value"))
    return f"{query.question_named(table.questions, name).id} is {', '.join(parts) or 'empty'}"


def _sums(table: Grid, asked: Query) -> str:
    """The largest sums, and what they leave out."""
    totals = sums.total(table, asked.sum, asked.by)
    largest = heapq.nlargest(_VALUES_NAMED, totals.sums, key=lambda each: each.amount)
    lines = replace(totals, sums=tuple(largest)).lines()
    if rest := len(totals.sums) - len(largest):
        lines.insert(len(largest), f"and {count(rest, 'smaller sum')}")
    grouped = f" by {asked.by}" if asked.by else ""
    return f"Sum of {asked.sum}{grouped}: {'; '.join(line.rstrip('.') for line in lines)}"


def _listing(table: Grid, named: Sequence[Row], columns: Sequence[Question], sort: str) -> str:
    places = [table.questions.index(question) for question in columns]
    rows = [
        f"{_name(row)}: {', '.join(_value(row.cells[place], _LISTED_CELL) for place in places)}"
        for row in named
    ]
    if rest := len(table.rows) - len(named):
        rows.append(f"and {rest:,} more")
    if not sort:
        return "; ".join(rows)
    order = "highest" if sort.startswith("-") else "lowest"
    return f"By {sort.removeprefix('-')}, {order} first: {'; '.join(rows)}"


def _column_in_words(table: Grid, question: Question) -> str:
    """What a column asks, and how many of its cells a count cannot rely on."""
    labels = Counter(c.label for c in table.column(question) if c.state != CellState.FOUND)
    open_cells = [f"{label} in {number:,}" for label, number in labels.most_common()]
    caveat = f" ({', '.join(open_cells)})" if open_cells else ""
    return f"{titled(question)} asks “{one_line(question.wording, 120)}”{caveat}"


def titled(question: Question) -> str:
    """A column's id, with its name if it has one."""
    return f"{question.id} “{question.name}”" if question.name else question.id


def _heading(question: Question) -> str:
    wording = one_line(question.wording, 80)
    return f"{question.name}: {wording}" if question.name else wording


def _name(row: Row) -> str:
    return f"{row.step.id} {one_line(row.step.source, 80)}"


def _value(cell: Cell, room: int) -> str:
    """The cell with its notes. Items past `room` characters are counted, and not cut short."""
    if not cell.items:
        text = one_line(cell.content, _VALUE_LENGTH) or cell.label
    else:
        texts = [_item(item) for item in cell.items]
        fitting = max(1, sum(end <= room for end in accumulate(map(len, texts))))
        rest = [f"and {len(texts) - fitting:,} more"] if texts[fitting:] else []
        text = SEPARATOR.join(texts[:fitting] + rest)
    return text + "".join(f" ({note})" for note in cell.notes_with_mark)


def _item(item: Item) -> str:
    """The item with each part cut by itself, so that a long value never costs it its caveat."""
    fields = {name: one_line(value, _VALUE_LENGTH) for name, value in item.fields.items()}
    value, caveat = one_line(item.value, _VALUE_LENGTH), one_line(item.caveat, _CAVEAT_LENGTH)
    return Item(value, caveat, fields=fields).text


@dataclass(frozen=True, slots=True)
class Lookup:
    """What a model wants: `queries`, and passages with its `terms` in the rows `within`."""

    queries: tuple[Query, ...] = ()
    within: tuple[str, ...] = ()
    terms: str = ""


def table(db: Db) -> Grid:
    return findings.as_it_stands(db).table(steps.in_plan_order(db))


def best_passages(db: Db, asked: Followup) -> Followup:
    """The answer without a model. If `asked` is a draft, the figures of its queries stay."""
    given = corrections.in_force(db)
    rows = (Row(step, (), given.get((step.id, ""))) for step in steps.in_plan_order(db))
    whole = Grid((), tuple(rows))  # No cell is looked at, so none is loaded.
    texts = _texts(db, narrowed(whole))
    passages = _search(db, asked.question, texts, BEST_PASSAGES)
    counted = tuple(figure for figure in asked.figures if not figure.step)
    basis = asked.basis if counted else Basis(corrections.last_id(db))
    coverage = _coverage(whole, len(texts), ())
    return replace(
        asked,
        passages=tuple(passages),
        figures=counted,
        looked_at=f"the table and {coverage}" if counted else coverage,
        basis=replace(basis, steps=_steps_of(passages)),
    )


def for_model(db: Db, asked: Followup, lookup: Lookup) -> Followup:
    """A draft: the figures that were asked for, then the best passages and their sources' rows."""
    stored = findings.as_it_stands(db)
    whole = stored.table(steps.in_plan_order(db))
    results = [_run_query(whole, query) for query in lookup.queries]
    chosen = narrowed(whole, lookup.within)
    rows, texts = {row.step.id: row for row in chosen.rows}, _texts(db, chosen)
    wanted = f"{asked.question}; {lookup.terms}"
    found = [finding for finding in stored.findings if finding.step in rows]
    passages = _interleaved(
        _search(db, wanted, texts, _FOR_MODEL),
        _closest(wanted, found, whole),
        [finding for result in results for finding in result.evidence],
    )[:_FOR_MODEL]
    own_rows = (_row_figure(whole, rows[id]) for id in _steps_of(passages) if id in rows)
    columns = [id for result in results for id in result.columns]
    columns += (question.id for question in columns_of(whole, Query(lookup.within)))
    return replace(
        asked,
        figures=(*(result.figure for result in results), *filter(None, own_rows)),
        passages=tuple(passages),
        looked_at=(
            f"the table, {count(len(found), 'finding')} and"
            f" {_coverage(whole, len(texts), lookup.within)}"
        ),
        basis=Basis(stored.last_correction, tuple(dict.fromkeys(columns)), _steps_of(passages)),
    )


def _texts(db: Db, table: Grid) -> list[tuple[steps.Step, str]]:
    """Each row that has been read, with the hash of its stored text."""
    read, known = evidence.source_hashes(db), evidence.known_texts(db)
    return [(row.step, known[row.step.id]) for row in table.rows if row.step.id in read]


def _search(
    db: Db, question: str, texts: Sequence[tuple[steps.Step, str]], limit: int
) -> list[Finding]:
    """The best passages of these texts. No source crowds out the others."""
    everything = evidence.Documents(db, [hash for _, hash in texts])
    texts = [texts[index] for index in shortlist(question, everything, _SHORTLIST)]
    documents = evidence.Documents(db, [hash for _, hash in texts])
    taken: Counter[int] = Counter()
    turns = []
    for place, hit in enumerate(rank_leading(question, documents, limit)):
        turns.append((not hit.sure, taken[hit.source] // _FROM_ONE_SOURCE, place, hit))
        taken[hit.source] += 1
    passages = []
    for *_, hit in heapq.nsmallest(limit, turns):
        (step, hash), document = texts[hit.source], documents[hit.source]
        pick = Pick(hit.source, hit.start, hit.end, hit.score, hit.sure)
        passages.append(finding_at(pick, "", step, hash, document))
    return passages


def _closest(question: str, found: Sequence[Finding], table: Grid) -> list[Finding]:
    """The findings that match the question best. Those that match alike keep the run's order."""
    wordings = {column.id: column.wording for column in table.questions}
    notes = [Document(f"{wordings[f.question]}\n\n{f.quote}\n\n{f.claim}") for f in found]
    likely = shortlist(question, notes, _SHORTLIST)
    scores = dict(zip(likely, best_scores(question, [notes[n] for n in likely]), strict=True))
    return [found[n] for n in heapq.nlargest(_FOR_MODEL, likely, scores.__getitem__)]


def _interleaved(*lists: Sequence[Finding]) -> list[Finding]:
    """The first of each list, then the second of each, and so on, with no passage twice."""
    distinct: dict[tuple[str, int, int], Finding] = {}
    for finding in filter(None, chain.from_iterable(zip_longest(*lists))):
        distinct.setdefault((finding.step, finding.start, finding.end), finding)
    return list(distinct.values())


def _steps_of(passages: Iterable[Finding]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(passage.step for passage in passages))


def _coverage(table: Grid, searched: int, within: Sequence[str]) -> str:
    excluded = sum(bool(row.exclusion) for row in table.rows)
    chosen = len(narrowed(table, within).rows)
    left_out = {
        "excluded": excluded,
        f"without {' and '.join(within)}": len(table.rows) - excluded - chosen,
        "not read": chosen - searched,
    }
    reasons = ", ".join(f"{number:,} {why}" for why, number in left_out.items() if number)
    texts = f"the stored text of {searched:,} of {count(len(table.rows), 'source')}"
    return f"{texts} ({reasons})" if reasons else texts
