"""Folding the events of a streamed reply into the body that a plain request would have got.

Nothing reads a reply before it is whole, so its events need no objects of their own: the clients'
stream readers build several for each token. Every fold returns None for a reply that did not end.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

Json = dict[str, Any]

# The fields of a Chat delta whose pieces are joined. Any other is replaced by its latest value.
_JOINED = {"content", "refusal", "arguments", "reasoning", "reasoning_content", "text", "summary"}
_END_OF_EVENT = re.compile(rb"\r?\n\r?\n")


def events_in(stream: bytes) -> Iterator[Json]:
    """The data of each server-sent event. Comments, pings and `[DONE]` hold no object."""
    for event in _END_OF_EVENT.split(stream):
        data = b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:"))
        if data.lstrip().startswith(b"{"):
            yield json.loads(data)


def error_in(event: Json) -> Json | None:
    """The error that an event, or a plain body, reports."""
    match event:
        case {"error": dict(error)} | {"response": {"error": dict(error)}}:
            return error
        case {"choices": [{"error": dict(error)}]}:
            return error
        case {"error": str(message)} if message:
            return {"message": message}
        case {"type": "error"}:
            return event
        case {"choices": [{"finish_reason": "error"}]} | {"type": "response.failed"}:
            return {"message": "the reply ended in an error"}
    return None


def fold_chat(events: list[Json]) -> Json | None:
    """OpenAI's Chat Completions, which Mistral and most other servers speak too."""
    body: Json = {}
    for event in events:
        _merge(body, event)
    match body:
        case {"choices": [{"finish_reason": str(reason)} as choice]} if reason:
            choice["message"] = {"content": None} | choice.pop("delta", {}) | {"role": "assistant"}
            return body | {"object": "chat.completion"}
    return None


def _merge(whole: Json, piece: Json) -> None:
    for name, new in piece.items():
        old = whole.get(name)
        if not old:
            if new is not None:
                whole[name] = new
        elif not new:
            continue
        elif isinstance(new, dict):
            _merge(old, new)
        elif isinstance(new, list) or isinstance(old, list):
            whole[name] = _merged_items(_as_list(old), _as_list(new))
        else:
            whole[name] = old + new if name in _JOINED else new


def _as_list(content: str | list[Any]) -> list[Any]:
    """Mistral's content is a list while the model thinks, and a string afterwards."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _merged_items(items: list[Any], pieces: list[Any]) -> list[Any]:
    """Add each piece to the latest item with its index, unless it shows itself to be another."""
    for piece in pieces:
        if not isinstance(piece, dict):
            continue
        item = next((i for i in reversed(items) if i.get("index") == piece.get("index")), None)
        if item is None or any(_differ(item, piece, name) for name in ("id", "type", "data")):
            items.append(piece)
        else:
            _merge(item, piece)
    return items


def _differ(item: Json, piece: Json, name: str) -> bool:
    return bool(item.get(name) and piece.get(name)) and item[name] != piece[name]


def fold_responses(events: list[Json]) -> Json | None:
    """OpenAI's Responses. Its last event repeats it all, though some servers omit the output."""
    done = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    for event in reversed(events):
        if event.get("type") in ("response.completed", "response.incomplete"):
            body: Json = event["response"]
            return body | {"output": body.get("output") or done}
    return None


def fold_messages(events: list[Json]) -> Json | None:
    """Anthropic's Messages."""
    body: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        match event:
            case {"type": "content_block_delta", "index": index, "delta": delta}:
                for name in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
                    blocks[index][name] = (blocks[index].get(name) or "") + delta[name]
            case {"type": "content_block_start", "index": index, "content_block": block}:
                blocks[index] = block
            case {"type": "message_start", "message": message}:
                body = message | {"stop_reason": None}
            case {"type": "message_delta", "delta": delta}:
                _merge(body, delta | {"usage": event.get("usage")})
    for block in blocks.values():
        if arguments := block.pop("partial_json", ""):
            block["input"] = {}
            with suppress(ValueError):  # The limit on tokens may cut a call short.
                block["input"] = json.loads(arguments)
    return body | {"content": list(blocks.values())} if body.get("stop_reason") else None


def fold_gemini(events: list[Json]) -> Json | None:
    """Gemini's. A signature comes on the last piece of the part that it belongs to."""
    body: Json = {}
    candidate: Json = {}
    parts: list[Json] = []
    for event in events:
        body |= event
        for piece in event.get("candidates") or ():
            candidate |= piece
            for part in (piece.get("content") or {}).get("parts") or ():
                if parts and _continues(parts[-1], part):
                    parts[-1] |= part | {"text": parts[-1]["text"] + part["text"]}
                else:
                    parts.append(part)
    if candidate.get("finishReason"):
        return body | {"candidates": [candidate | {"content": {"role": "model", "parts": parts}}]}
    return body if (body.get("promptFeedback") or {}).get("blockReason") else None


def _continues(last: Json, part: Json) -> bool:
    is_open_text = "text" in last and "thoughtSignature" not in last
    return is_open_text and "text" in part and last.get("thought") == part.get("thought")
