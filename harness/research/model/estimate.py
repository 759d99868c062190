"""What reading with a model is expected to cost, before a run and partway through one."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

from harness.core.document import Document
from harness.core.questions import Question
from harness.core.settings import Settings
from harness.core.states import StepState
from harness.journal import screenings, spending, steps
from harness.journal.database import Db
from harness.journal.spending import Spent
from harness.models.briefing import word_briefing
from harness.models.config import Endpoint, call_limit
from harness.models.reasoning import expected_tokens
from harness.models.tokens import tokens
from harness.research.model import pieces
from harness.research.screening import prompt as screening

# Guesses, in tokens: a reply for one question on one piece, its notes, and a written answer.
_REPLY, _NOTES, _ANSWER = 100, 60, 500
_VERDICT = 50  # the reply to a screening call


def estimate(
    settings: Settings, questions: Sequence[Question], documents: Iterable[Document]
) -> Spent:
    """Estimate the cost of reading these documents and writing the answers, with no call."""
    if settings.model is None:
        return Spent(0, Decimal(), estimated=False)
    endpoint = Endpoint.of(settings)
    limit = call_limit(endpoint.window(settings), settings)
    brief = word_briefing(questions[0].text, (), "", limit)
    frames = [
        (
            len(batch),
            pieces.request(brief, batch, "", "", pieces.reply_size(len(batch), limit)),
        )
        for batch in pieces.batches(questions, limit)
    ]
    for_reading = expected_tokens(endpoint, settings.effort or pieces.EFFORT)
    calls = [(_ANSWER, _ANSWER + expected_tokens(endpoint, settings.effort))] * len(questions)
    for document in documents:
        if call := screening.expected_call(settings.screen, document, limit):
            calls.append((call.input_tokens, _VERDICT + for_reading))
        size = tokens(document.text[document.body :])
        for asked, frame in frames:
            needed = -(-size // max(limit - frame.size, pieces.SMALLEST_PIECE))
            sent = size // needed + frame.input_tokens + asked * _NOTES
            calls += [(sent, asked * _REPLY + for_reading)] * needed
    listing = endpoint.catalog_entry
    # Priced call by call, since some models charge more for a long prompt.
    cost = sum((listing.cost(*call) for call in calls), Decimal()) if listing else None
    return Spent(sum(map(sum, calls)), cost, estimated=True)


def projected(db: Db) -> Spent | None:
    """Project the cost of the steps left from the mean of those done, if any was paid for."""
    counts, spent = steps.counts(db), spending.on_done_steps(db)
    done, left = counts[StepState.DONE], counts[StepState.PENDING] + counts[StepState.RUNNING]
    if not spent.tokens or not done:
        return None
    done += screenings.count_out(db)  # As many of the rest are expected to be screened out.
    cost = None if spent.cost is None else spent.cost * left / done
    return Spent(spent.tokens * left // done, cost, estimated=True)
