"""How much of the evidence that people marked a skim sends, and for what share of the tokens.

Each question is put alone, through the code that chooses a run's excerpts, with no search terms
from a model and no examples. A marked span counts as sent if at least half of it is, and a short
answer that stands several times in its paper only if most of those places are. Tokens are those of
the whole prompts, with their instructions and schema, and of the call for search terms.

The even questions are the half that the constants were tuned on. Of a large set it takes a sample.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.measure import Figure
from harness import Settings
from harness.core.documents import Document
from harness.core.questions import Question
from harness.models.briefing import word_briefing
from harness.research.model import prompt, skimming
from harness.research.model.estimate import SEARCH_TERMS
from harness.research.model.numbering import Numbered, how_many_fit, numbered
from harness.research.model.skimming import Span, learn

SETS = ("contractnli-dev", "covidqa")
MOST_QUESTIONS = 100  # of each half
LIMIT = Settings().threshold_in_force


def figures(place: Path, shared: Path | None) -> Iterator[Figure]:
    if shared is None:
        print("  It needs --shared, with data/contractnli-dev and data/covidqa.")
        return
    for name in SETS:
        folder = shared / "data" / name
        files = sorted((folder / "corpus").iterdir())
        corpus = {path.name: Document(path.read_text("utf-8")) for path in files}
        with (folder / "questions.jsonl").open(encoding="utf-8") as lines:
            labelled = list(map(json.loads, lines))
        for half, own in (("tuned on", labelled[::2]), ("held out", labelled[1::2])):
            sample = own[:: max(len(own) // MOST_QUESTIONS, 1)]
            missed, share = measure(corpus, sample)
            what = f"{name}, {len(sample)} questions {half}"
            yield Figure(f"{what}: evidence not sent", 100 * missed, "%", 15)
            yield Figure("  tokens, against reading in full", 100 * share, "%", 33.33)


def measure(
    corpus: Mapping[str, Document], labelled: Sequence[Mapping[str, Any]]
) -> tuple[float, float]:
    """The share of the marked spans that is not sent, and the share of the tokens that is.

    A question that was labelled in one source alone is put to that one, and pays its part of the
    call for search terms.
    """
    sample = skimming.sample(list(corpus.values()))
    sent: list[bool] = []
    skimmed = in_full = 0.0
    for entry in labelled:
        question = Question(1, entry["question"])
        query = learn(question.wording, sample)
        is_for_all = "not_mentioned" in entry
        for name in corpus if is_for_all else {span["source"] for span in entry["evidence"]}:
            text = corpus[name].text
            whole = prompt_tokens(question, name, numbered(corpus[name]))
            if excerpt := skimming.choose(corpus[name], [query]):
                skimmed += prompt_tokens(
                    question, f"excerpts of {name}", numbered(corpus[name], excerpt)
                )
            else:
                skimmed += whole
            skimmed += sum(SEARCH_TERMS) / len(corpus)
            in_full += whole
            marked = [span["text"].strip() for span in entry["evidence"] if span["source"] == name]
            sent += [not excerpt or is_sent(span, text, excerpt) for span in marked]
    return 1 - mean(sent), skimmed / in_full


def is_sent(marked: str, text: str, spans: Sequence[Span]) -> bool:
    places = [found.span() for found in re.finditer(re.escape(marked), text)]
    overlaps = [
        sum(max(min(end, last) - max(start, first), 0) for first, last in spans)
        for start, end in places
    ]
    return 2 * sum(2 * overlap >= len(marked) for overlap in overlaps) > len(places)


def prompt_tokens(question: Question, name: str, passages: Sequence[Numbered]) -> int:
    """The input tokens of the calls that read these passages, less what a later piece is told."""
    brief = word_briefing(question.text, (), "0 of 100 steps done.", LIMIT)
    reply = prompt.reply_size([question], LIMIT)
    room = LIMIT - prompt.request(brief, [question], name, (), reply).size
    total = 0
    while fit := how_many_fit(passages, room):
        total += prompt.request(brief, [question], name, passages[:fit], reply).input_tokens
        passages = passages[fit:]
    return total
