"""Anthropic's Message Batches. Sources: `anthropic.types.messages`, and its guide to batches."""

import json
import re
from collections import Counter
from datetime import UTC, datetime

from tests.models.stand_in.batches.jobs import as_lines
from tests.models.stand_in.exchange import BadRequestError, Fail, Seen

ERRORS = {400: "invalid_request_error", 429: "rate_limit_error", 529: "overloaded_error"}


async def serve(call, batches):
    method, _, _, _, *rest = call.route
    match method, *rest:
        case ["POST"]:
            return await _make(call, batches)
        case ["GET"]:
            page, more = batches.page(call.query.get("after_id"))
            last = page[-1].id if page else None
            return {"data": [shown(b, call) for b in page], "has_more": more, "last_id": last}
        case ["GET", id]:
            return shown(batches.get(id), call)
        case ["POST", id, "cancel"]:
            batches.get(id).cancel()
            return shown(batches.get(id), call)
        case ["GET", id, "results"] if (batch := batches.get(id)).ended:
            return as_lines({"custom_id": i, "result": outcome(batch, r)} for i, r in batch.lines)
        case ["DELETE", id] if (batch := batches.get(id)).ended:
            batch.deleted = True
            return {"id": id, "type": "message_batch_deleted"}
    raise BadRequestError(f"{method} {call.target} is not possible now.")


async def _make(call, batches):
    given = json.loads(call.data)["requests"]
    ids = [request["custom_id"] for request in given]
    batches.check_size(ids, len(call.data), 100_000, 256_000_000)
    if not all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", id) for id in ids):
        raise BadRequestError("custom_id: String should match pattern '^[a-zA-Z0-9_-]{1,64}$'")
    requests = {
        r["custom_id"]: Seen("/v1/messages", call.headers, r["params"], batched=True) for r in given
    }
    if not batches.has_room(requests):
        return Fail(429, "The batch queue is full.", "rate_limit_error")
    return batches.receipt(shown(await batches.add("msgbatch_", requests), call))


def outcome(batch, result):
    if result is None:
        return {"type": "expired" if batch.state == "expired" else "canceled"}
    if isinstance(result, Fail):
        error = {"type": ERRORS.get(result.status, "api_error"), "message": result.message}
        return {"type": "errored", "error": {"type": "error", "error": error, "request_id": None}}
    return {"type": "succeeded", "message": result}


def shown(batch, call):
    """Every request counts as processing until the whole batch has ended."""
    counts = Counter(processing=len(batch.requests))
    status = "canceling" if batch.state == "cancelling" else "in_progress"
    url = None
    if batch.ended:
        counts = Counter(outcome(batch, result)["type"] for _, result in batch.lines)
        counts["errored"] += len(batch.requests) - counts.total()
        status, url = (
            "ended",
            f"http://{call.headers['host']}/v1/messages/batches/{batch.id}/results",
        )
    kinds = ("processing", "succeeded", "errored", "canceled", "expired")
    return {
        "id": batch.id,
        "type": "message_batch",
        "processing_status": status,
        "request_counts": {kind: counts[kind] for kind in kinds},
        "created_at": datetime.fromtimestamp(batch.created, UTC).isoformat(),
        "expires_at": datetime.fromtimestamp(batch.created + 24 * 3600, UTC).isoformat(),
        "results_url": url,
    }
