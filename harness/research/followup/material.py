"""Gathering what an answer may rest on: figures, findings and passages, of a bounded size."""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from harness.core.document import Document
from harness.core.text import count
from harness.journal import evidence, steps
from harness.journal.database import Db
from harness.journal.evidence import Finding
from harness.journal.followups import Basis, Followup
from harness.research import findings
from harness.research.evidence import best_scores, quote, rank
from harness.research.followup import figures
from harness.research.followup.figures import Query
from harness.research.grid import Grid

BEST_PASSAGES = 6  # that stand for an answer where no model writes one
_FOR_MODEL = 30  # passages and findings together
_FROM_ONE_SOURCE = 3  # while other sources have any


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
    stored = findings.as_it_stands(db)
    whole = stored.table(steps.in_plan_order(db))
    texts = _texts(db, figures.narrowed(whole, ()))
    passages = _search(db, asked.question, texts, BEST_PASSAGES)
    counted = tuple(figure for figure in asked.figures if not figure.step)
    basis = asked.basis if counted else Basis(stored.last_correction)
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
    results = [figures.work_out(whole, query) for query in lookup.queries]
    chosen = figures.narrowed(whole, lookup.within)
    rows, texts = {row.step.id: row for row in chosen.rows}, _texts(db, chosen)
    wanted = f"{asked.question}; {lookup.terms}"
    found = [finding for finding in stored.findings if finding.step in rows]
    passages = _taking_turns(
        _search(db, wanted, texts, _FOR_MODEL),
        _closest(wanted, found, whole),
        [finding for result in results for finding in result.evidence],
    )[:_FOR_MODEL]
    own_rows = (figures.of_row(whole, rows[id]) for id in _steps_of(passages) if id in rows)
    columns = [id for result in results for id in result.columns]
    columns += (question.id for question in figures.columns_of(whole, Query(lookup.within)))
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
    documents = evidence.Documents(db, [hash for _, hash in texts])
    taken: Counter[int] = Counter()
    turns = []
    for place, hit in enumerate(rank(question, documents, [()] * len(documents))):
        turns.append((not hit.sure, taken[hit.source] // _FROM_ONE_SOURCE, place, hit))
        taken[hit.source] += 1
    passages = []
    for *_, hit in heapq.nsmallest(limit, turns):
        (step, hash), document = texts[hit.source], documents[hit.source]
        passages.append(
            Finding(
                question="",
                step=step.id,
                source=step.source,
                quote=quote(document.text, hit.start, hit.end),
                locator=document.locate(hit.start),
                score=round(hit.score, 4),
                claim="",
                document=hash,
                start=hit.start,
                end=hit.end,
                sure=hit.sure,
            )
        )
    return passages


def _closest(question: str, found: Sequence[Finding], table: Grid) -> list[Finding]:
    """The findings that match the question best. Those that match alike keep the run's order."""
    wordings = {column.id: column.wording for column in table.questions}
    notes = [Document(f"{wordings[f.question]}\n\n{f.quote}\n\n{f.claim}") for f in found]
    scores = best_scores(question, notes)
    return [found[n] for n in heapq.nlargest(_FOR_MODEL, range(len(found)), scores.__getitem__)]


def _taking_turns(*lists: Sequence[Finding]) -> list[Finding]:
    """The first of each list, then the second of each, and so on, with no passage twice."""
    distinct: dict[tuple[str, int, int], Finding] = {}
    for finding in filter(None, chain.from_iterable(zip_longest(*lists))):
        distinct.setdefault((finding.step, finding.start, finding.end), finding)
    return list(distinct.values())


def _steps_of(passages: Iterable[Finding]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(passage.step for passage in passages))


def _coverage(table: Grid, searched: int, within: Sequence[str]) -> str:
    excluded = sum(bool(row.exclusion) for row in table.rows)
    chosen = len(figures.narrowed(table, within).rows)
    left_out = {
        "excluded": excluded,
        f"without {' and '.join(within)}": len(table.rows) - excluded - chosen,
        "not read": chosen - searched,
    }
    reasons = ", ".join(f"{number:,} {why}" for why, number in left_out.items() if number)
    texts = f"the stored text of {searched:,} of {count(len(table.rows), 'source')}"
    return f"{texts} ({reasons})" if reasons else texts
