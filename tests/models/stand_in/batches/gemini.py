"""Gemini's files and batches. Sources: `google.genai.batches` and `.files`, and its batch guide."""

import json
import re

from tests.models.stand_in.batches.jobs import as_lines
from tests.models.stand_in.exchange import BadRequestError, Fail, Raw, Seen

STATES = {"completed": "SUCCEEDED", "cancelling": "RUNNING"}
RPC_CODES = {400: 3, 429: 8, 499: 1, 503: 14}


async def serve(call, batches):
    match call.route:
        case ["POST", "upload", _, "files"]:
            return _begin_upload(call, batches)
        case ["POST", "upload", _, "files", id]:
            batches.files[id] += call.data
            status = "final" if "finalize" in call.headers["x-goog-upload-command"] else "active"
            body = json.dumps({"file": {"name": f"files/{id}"}}).encode()
            return Raw(body, {"X-Goog-Upload-Status": status})
        case ["DELETE", _, "files", id]:
            batches.file(id)
            del batches.files[id]
            return {}
        case ["GET", _, "files", id, "download"]:
            return as_lines(_line(key, result) for key, result in batches.get(id).lines if result)
        case ["POST", _, "models", model, "batchGenerateContent"]:
            return await _make(call, batches, model)
        case ["GET", _, "batches"]:
            page, more = batches.page(call.query.get("pageToken"))
            token = {"nextPageToken": page[-1].id} if more else {}
            return {"operations": list(map(_shown, page))} | token
        case ["GET", _, "batches", id]:
            return _shown(batches.get(id))
        case ["POST", _, "batches", id, "cancel"]:
            batches.get(id).cancel()
            return {}
        case ["DELETE", _, "batches", id]:
            batches.get(id).deleted = True
            return {}
    raise BadRequestError(f"{call.method} {call.target} was not found.", 404)


def _begin_upload(call, batches):
    id = json.loads(call.data)["file"]["name"].removeprefix("files/")
    if not re.fullmatch(r"(?!-)[a-z0-9-]{1,40}(?<!-)", id):
        raise BadRequestError("A file's name is up to 40 small letters, digits and dashes.")
    if id in batches.files:
        raise BadRequestError(f"files/{id} already exists.", 409)
    batches.files[id] = b""
    url = f"http://{call.headers['host']}/upload/v1beta/files/{id}"
    return Raw(b"{}", {"X-Goog-Upload-URL": url})


async def _make(call, batches, model):
    asked = json.loads(call.data)["batch"]
    data = batches.file(asked["inputConfig"]["fileName"].removeprefix("files/"))
    lines = [json.loads(line) for line in data.splitlines()]
    batches.check_size([line["key"] for line in lines], len(data), float("inf"), 2_000_000_000)
    path = f"/v1beta/models/{model}:generateContent"
    requests = {x["key"]: Seen(path, call.headers, x["request"], batched=True) for x in lines}
    if not batches.has_room(requests):
        return Fail(429, "Resource has been exhausted (e.g. check quota).", "RESOURCE_EXHAUSTED")
    return batches.receipt(_shown(await batches.add("b", requests, name=asked["displayName"])))


def _line(key, result):
    if isinstance(result, Fail):
        error = {"code": RPC_CODES.get(result.status, 13), "message": result.message}
        return {"key": key, "error": error}
    return {"key": key, "response": result}


def _shown(batch):
    """A request that never ran has no line, and a batch that ran none has no file."""
    state = STATES.get(batch.state, batch.state.upper())
    metadata = {"displayName": batch.details["name"], "state": f"BATCH_STATE_{state}"}
    if batch.ended and batch.results:
        metadata["output"] = {"responsesFile": f"files/{batch.id}"}
    shown = {"name": f"batches/{batch.id}", "metadata": metadata, "done": batch.ended}
    if batch.failure:
        shown["error"] = {"code": 3, "message": batch.failure.message}
    return shown
