"""OpenAI's files and batches. Sources: `openai.types.Batch`, and its guide to the Batch API."""

import email
import email.policy
import json

from tests.models.stand_in.batches.jobs import as_lines
from tests.models.stand_in.exchange import BadRequestError, Fail, Seen


async def serve(call, batches):
    method, _, *rest = call.route
    match method, *rest:
        case ["POST", "files"]:
            return _upload(call, batches)
        case ["GET", "files", id, "content"]:
            return batches.file(id)
        case ["DELETE", "files", id]:
            batches.file(id)
            del batches.files[id]
            return {"id": id, "object": "file", "deleted": True}
        case ["POST", "batches"]:
            return await _make(call, batches)
        case ["GET", "batches"]:
            page, more = batches.page(call.query.get("after"))
            return {"object": "list", "data": list(map(shown, page)), "has_more": more}
        case ["GET", "batches", id]:
            return shown(batches.get(id))
        case ["POST", "batches", id, "cancel"]:
            batches.get(id).cancel()
            return shown(batches.get(id))
    raise BadRequestError(f"Invalid URL ({method} {call.target})", 404)


def _upload(call, batches):
    head = f"Content-Type: {call.headers['content-type']}\r\n\r\n".encode()
    form = email.message_from_bytes(head + call.data, policy=email.policy.HTTP)
    parts = {p.get_param("name", header="content-disposition"): p for p in form.iter_parts()}
    name, data = parts["file"].get_filename(), parts["file"].get_payload(decode=True)
    if parts["purpose"].get_payload() != "batch" or not name.endswith(".jsonl"):
        raise BadRequestError("Invalid file format for Batch API. Must be .jsonl")
    batches.files[id := f"file-{len(batches.calls)}"] = data
    body = {"id": id, "object": "file", "bytes": len(data), "created_at": 1, "filename": name}
    return body | {"purpose": "batch", "status": "processed"}


async def _make(call, batches):
    """A fault in the file, or a full queue, shows only later, as a batch that has failed."""
    asked = json.loads(call.data)
    if asked["completion_window"] != "24h":
        raise BadRequestError("completion_window must be 24h.")
    data = batches.file(asked["input_file_id"])
    lines = [json.loads(line) for line in data.splitlines()]
    requests = {
        x["custom_id"]: Seen(x["url"], call.headers, x["body"], batched=True) for x in lines
    }
    failure = None
    try:
        batches.check_size([line["custom_id"] for line in lines], len(data), 50_000, 200_000_000)
        if {(x["method"], x["url"]) for x in lines} != {("POST", asked["endpoint"])}:
            raise BadRequestError("The URL of a request does not match the batch's endpoint.")
        if len({line["body"]["model"] for line in lines}) > 1:
            raise BadRequestError("Each batch must contain requests for a single model.")
    except BadRequestError as error:
        failure = Fail(400, str(error), "invalid_request")
    if not failure and not batches.has_room(requests):
        said = (
            f"Enqueued token limit reached. Limit: {batches.max_queued_tokens:,} enqueued tokens."
        )
        failure = Fail(400, said, "token_limit_exceeded")
    return batches.receipt(shown(await batches.add("batch_", requests, failure, **asked)))


def _write_files(batch):
    """The output file has the replies. The error file has the errors, and what expired."""
    output, errors = [], []
    for id, result in batch.lines:
        line = {"id": f"batch_req_{id}", "custom_id": id, "response": None, "error": None}
        if isinstance(result, dict):
            output.append(line | {"response": {"status_code": 200, "body": result}})
        elif result:
            body = {"error": {"type": result.code, "code": result.code, "message": result.message}}
            errors.append(line | {"response": {"status_code": result.status, "body": body}})
        elif batch.state == "expired":
            errors.append(line | {"error": {"code": "batch_expired", "message": "It never ran."}})
    for kind, lines in {"output": output, "error": errors}.items():
        id = batch.details[f"{kind}_file_id"] = f"file-{batch.id}-{kind}" if lines else None
        if id:
            batch.service.files[id] = as_lines(lines)


def shown(batch):
    if batch.ended and "output_file_id" not in batch.details:
        _write_files(batch)
    failed = sum(isinstance(result, Fail) for result in batch.results.values())
    completed = sum(isinstance(result, dict) for result in batch.results.values())
    body = batch.details | {
        "id": batch.id,
        "object": "batch",
        "created_at": int(batch.created),
        "status": "in_progress" if batch.state == "running" else batch.state,
        "request_counts": {"total": len(batch.requests), "completed": completed, "failed": failed},
    }
    if batch.failure:
        error = {"code": batch.failure.code, "message": batch.failure.message, "line": None}
        body["errors"] = {"object": "list", "data": [error]}
    return body
