"""A whole reply, cut into the events in which its provider would stream it."""

import json
import struct
from zlib import crc32

PIECE = 16  # characters in an event


def pieces(text):
    return [text[at : at + PIECE] for at in range(0, len(text or ""), PIECE)]


def events(path, request, reply):
    """The reply as a list of encoded events, or None if the request asks for no stream."""
    if path.endswith("/converse-stream"):
        return [_aws_frame(*event) for event in _bedrock(reply)]
    if ":streamGenerateContent" in path:
        return [_sse(event) for event in _gemini(reply)]
    if not request.get("stream"):
        return None
    if "choices" in reply:
        # Only Mistral, which is never asked, counts unasked.
        counts = request.get("stream_options") or "istral" in request["model"]
        return [*map(_sse, _chat(reply, counts)), b"data: [DONE]\n\n"]
    return [_sse(event) for event in (_responses if "output" in reply else _messages)(reply)]


def _sse(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def _chat(reply, counts):
    (choice,) = reply["choices"]
    head = reply | {"object": "chat.completion.chunk", "usage": None}
    for delta in _deltas(choice["message"]):
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    last = {name: value for name, value in choice.items() if name != "message"}
    yield head | {"choices": [last | {"delta": {}}]}
    if counts:
        yield head | {"choices": [], "usage": reply.get("usage")}


def _deltas(message):
    yield {"role": "assistant", "content": ""}
    for name in ("reasoning_content", "reasoning_details", "content", "refusal"):
        value = message.get(name)
        if isinstance(value, list):
            yield from (
                {name: item["text"] if item["type"] == "text" else [item]} for item in value
            )
        else:
            yield from ({name: piece} for piece in pieces(value))
    for index, call in enumerate(message.get("tool_calls") or ()):
        function = call["function"]
        yield {"tool_calls": [call | {"index": index, "function": function | {"arguments": ""}}]}
        for piece in pieces(function["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _responses(reply):
    begun = reply | {"status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": begun}
    for index, item in enumerate(reply["output"]):
        for part in item.get("content") or ():
            for piece in pieces(part.get("text")):
                yield {
                    "type": f"response.{part['type']}.delta",
                    "output_index": index,
                    "delta": piece,
                }
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{reply['status']}", "response": reply}


def _messages(reply):
    end = {name: reply[name] for name in reply.keys() & {"stop_reason", "stop_details"}}
    usage = reply["usage"]
    output = {name: usage[name] for name in usage if name.startswith("output")}
    begun = reply | dict.fromkeys(end) | {"content": [], "usage": usage | {"output_tokens": 0}}
    yield {"type": "message_start", "message": begun}
    yield {"type": "ping"}
    for index, block in enumerate(reply["content"]):
        texts = {name: block[name] for name in ("text", "thinking", "signature") if name in block}
        empty = block | dict.fromkeys(texts, "")
        if "input" in block:
            empty["input"], texts["partial_json"] = {}, json.dumps(block["input"])
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for name, text in texts.items():
            kind = "input_json_delta" if name == "partial_json" else f"{name}_delta"
            for piece in [text] if name == "signature" else pieces(text):
                delta = {"type": kind, name: piece}
                yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": end, "usage": output}
    yield {"type": "message_stop"}


def _gemini(reply):
    if "candidates" not in reply:
        yield reply
        return
    (candidate,) = reply["candidates"]
    for part in candidate.get("content", {}).get("parts", ()):
        for piece in [part | {"text": text} for text in pieces(part.get("text"))] or [part]:
            yield {"candidates": [{"content": {"role": "model", "parts": [piece]}}]}
    yield reply | {"candidates": [candidate | {"content": {"role": "model", "parts": []}}]}


def _bedrock(reply):
    yield "messageStart", {"role": "assistant"}
    for index, block in enumerate(reply["output"]["message"]["content"]):
        at, deltas = {"contentBlockIndex": index}, [{"text": p} for p in pieces(block.get("text"))]
        if use := block.get("toolUse"):
            yield "contentBlockStart", at | {"start": {"toolUse": use}}
            deltas = [{"toolUse": {"input": piece}} for piece in pieces(json.dumps(use["input"]))]
        if thought := block.get("reasoningContent"):
            deltas = [
                {"reasoningContent": dict([item])} for item in thought["reasoningText"].items()
            ]
        yield from (("contentBlockDelta", at | {"delta": delta}) for delta in deltas)
        yield "contentBlockStop", at
    yield "messageStop", {"stopReason": reply["stopReason"]}
    yield "metadata", {"usage": reply.get("usage"), "metrics": reply["metrics"]}


def _aws_frame(kind, event):
    """One message of AWS's binary event stream."""
    headers = b"".join(
        struct.pack(f"!B{len(name)}sBH", len(name), name, 7, len(value)) + value
        for name, value in [(b":message-type", b"event"), (b":event-type", kind.encode())]
    )
    payload = json.dumps(event).encode()
    lengths = struct.pack("!II", 16 + len(headers) + len(payload), len(headers))
    message = lengths + struct.pack("!I", crc32(lengths)) + headers + payload
    return message + struct.pack("!I", crc32(message))
