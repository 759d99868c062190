"""What reading with a model is expected to cost, before a run and partway through one."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal

from harness.core.documents import Document
from harness.core.questions import Question, answered_in_words
from harness.core.settings import Settings
from harness.core.states import StepState
from harness.core.text import count
from harness.gate.grants import largest_spend
from harness.journal import queue, spending, steps
from harness.journal.database import Db
from harness.journal.research import evidence, literature
from harness.journal.spending import Spent
from harness.models.briefing import word_briefing
from harness.models.config import Endpoint, budget_approves, call_limit
from harness.models.messages import tokens
from harness.models.server import expected_tokens
from harness.reporting.course import amount_spent
from harness.research.literature import screening as screening
from harness.research.model import prompt, skimming
from harness.research.offline.apparatus import asks_about_references, references
from harness.steering.situation import Price

# Guesses, in tokens: a reply for one question on one piece, its notes, and a written answer.
_REPLY, _NOTES, _ANSWER = 50, 60, 500
_VERDICT = 50  # the reply to a screening call
SEARCH_TERMS = 700, 100  # the call that asks for them, and its reply
_MOST_PRICED = 100  # sources that a receipt's price is worked out from
_WORTH_SKIMMING = 0.05  # the least share of the text that a skim should leave out
_SMALLEST_PIECE = 50
_NUMBERS = 1.15  # what the passages' numbers add to a source
_GAPS = 1.02  # what the marks between a skim's passages add to them


def estimate(
    settings: Settings,
    questions: Sequence[Question],
    documents: Iterable[Document],
    scale: float = 1,
) -> Spent:
    """Estimate the cost of reading these documents and writing the answers, with no call.

    Where the documents are a sample, each stands for `scale` sources.
    """
    if settings.model is None:
        return Spent(0, Decimal(), estimated=False)
    endpoint = Endpoint.of(settings)
    window = endpoint.window(settings)
    limit = call_limit(window, settings)
    granted = window if budget_approves(settings) else largest_spend(settings.allow)
    largest = min(max(limit, granted), window)
    brief = word_briefing(questions[0].text, (), "", limit)
    frames = [
        (len(batch), prompt.request(brief, batch, "", (), prompt.reply_size(batch, largest)))
        for batch in prompt.batches(questions, limit)
    ]
    for_reading = expected_tokens(endpoint, settings.effort or prompt.EFFORT)
    answer = _ANSWER, _ANSWER + expected_tokens(endpoint, settings.effort)
    once = [answer] * len(answered_in_words(questions))
    calls: list[tuple[int, int]] = []
    is_any_skimmed = False
    for document in documents:
        if call := screening.expected_call(settings.screen, document, limit):
            calls.append((call.input_tokens, _VERDICT + for_reading))
        text = document.text[document.body :]
        left_out = () if asks_about_references(questions) else references(document)
        unsent = sum(tokens(document.text[start:end]) for start, end in left_out)
        whole = int(_NUMBERS * max(tokens(text) - unsent, 1))
        for asked, frame in frames:
            size = whole
            if settings.skim and (characters := skimming.size_for(document, asked)):
                size, is_any_skimmed = int(_GAPS * whole * characters / len(text)), True
            room = largest - frame.size
            if 2 * endpoint.picture_tokens < room:
                size += size * len(document.scanned_pages) * endpoint.picture_tokens // whole
            earlier = 0 if size <= room else limit // 10  # The opening, and what has been found.
            needed = -(-size // max(room - earlier, _SMALLEST_PIECE))
            sent = size // needed + earlier + frame.input_tokens + asked * _NOTES
            calls += [(sent, asked * _REPLY + for_reading)] * needed
    if is_any_skimmed:
        once.append(SEARCH_TERMS)
    cost = None
    if listing := endpoint.catalog_entry:
        # Priced call by call, since some models charge more for a long prompt.
        cost = Decimal(scale) * sum(listing.cost(*call, batch=settings.batch) for call in calls)
        cost += sum(listing.cost(*call) for call in once)
    return Spent(int(scale * sum(map(sum, calls))) + sum(map(sum, once)), cost, estimated=True)


def skim_warning(db: Db, settings: Settings) -> str:
    """Why skimming would save next to nothing on the sources that are left, or else ''."""
    if not settings.skim or settings.model is None:
        return ""
    questions, texts = queue.plan(db).questions, evidence.known_texts(db)
    left = (step.id for step in steps.in_plan_order(db) if step.state == StepState.PENDING)
    limit = call_limit(Endpoint.of(settings).window(settings), settings)
    batches = list(prompt.batches(questions, limit))
    whole = saved = 0
    for document in evidence.Documents(db, [texts[id] for id in left if texts.get(id)]):
        length = len(document.text) - document.body
        for batch in batches:
            whole += length
            saved += length - (skimming.size_for(document, len(batch)) or length)
    if saved >= _WORTH_SKIMMING * whole:
        return ""
    how_much = f"under {_WORTH_SKIMMING:.0%}" if saved else "nothing"
    return (
        f"--skim saves {how_much} here: {'most' if saved else 'the'} sources are too short to skim"
        f" for {count(len(questions), 'question')} at once, and are read whole"
    )


def late_prices(db: Db, settings: Settings, asked: Sequence[str]) -> dict[str, Price]:
    """What each new question would cost, in full and skimmed, in the sources that are read."""
    texts = evidence.known_texts(db)
    hashes = [texts[step] for step in steps.worked_under(db) if texts.get(step)]
    if not hashes:
        return {}
    sample = hashes[:: math.ceil(len(hashes) / _MOST_PRICED)]

    def price(question: str, skim: bool) -> str:
        documents, scale = evidence.Documents(db, sample), len(hashes) / len(sample)
        this_way = replace(settings, skim=skim, screen=())
        return amount_spent(estimate(this_way, [Question(1, question)], documents, scale))

    return {
        text: Price(len(hashes), price(text, skim=False), price(text, skim=True)) for text in asked
    }


def projected(db: Db) -> Spent | None:
    """Project the cost of the steps left from the mean of those done, if any was paid for."""
    counts, spent = steps.counts(db), spending.on_done_steps(db)
    done, left = counts[StepState.DONE], counts[StepState.PENDING] + counts[StepState.RUNNING]
    left += steps.count_redos(db)
    if not spent.tokens or not done:
        return None
    done += literature.count_out(db)  # As many of the rest are expected to be screened out.
    cost = None if spent.cost is None else spent.cost * left / done
    return Spent(spent.tokens * left // done, cost, estimated=True)
