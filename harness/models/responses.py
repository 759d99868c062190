"""Reading pydantic-ai's response: the reply, what it cost, and why there is none."""

from dataclasses import replace
from decimal import Decimal

from pydantic_ai import messages as parts

from harness.core.text import one_line
from harness.journal.spending import Usage
from harness.models.history import state_of
from harness.models.messages import Answered, ModelRequest, Reply, ToolCall, answer_in
from harness.models.tokens import tokens


def answered(
    response: parts.ModelResponse, request: ModelRequest, model: str, max_tokens: int
) -> Answered:
    """What `model` answered to the request, in at most `max_tokens` with its reasoning."""
    if response.usage.output_tokens == max_tokens:  # llama.cpp's Responses API calls it complete.
        response = replace(response, finish_reason="length")
    reasoning = response.thinking or ""
    reply = Reply(
        response.text or "",
        tuple(ToolCall(c.tool_name, _arguments(c), c.tool_call_id) for c in response.tool_calls),
        cut_off=response.finish_reason == "length",
        reasoning_tokens=_reasoning_tokens(response),
    )
    if response.finish_reason == "content_filter":
        reply = Reply(reasoning_tokens=reply.reasoning_tokens, refusal=_refusal(response))
    elif not reply.text.strip() and not reply.calls and not reply.cut_off:
        reply = replace(reply, text=answer_in(reasoning))
    elif request.tools:  # No provider wants reasoning back outside a conversation with tools.
        reply = replace(reply, state=state_of(response, model))
    return Answered(reply, _usage(response, reply.reasoning_tokens), reasoning)


def _arguments(call: parts.ToolCallPart) -> dict[str, object] | None:
    try:
        return call.args_as_dict(raise_if_invalid=True)
    except (ValueError, AssertionError):
        return None


def _refusal(response: parts.ModelResponse) -> str:
    if words := (response.provider_details or {}).get("refusal"):
        return f"the model refused ({one_line(str(words), 200)})"
    return "the model refused, or the provider's content filter stopped the reply"


def _reasoning_tokens(response: parts.ModelResponse) -> int:
    """The server's count, or an estimate where it counts reasoning only as output."""
    usage = response.usage
    if counted := usage.output_reasoning_tokens or usage.details.get("reasoning_tokens"):
        return counted
    shown = tokens(response.thinking) if response.thinking else 0
    if response.finish_reason == "length" and not response.text and not response.tool_calls:
        return usage.output_tokens or shown
    if any(isinstance(part, parts.ThinkingPart) and part.signature for part in response.parts):
        # Signed thinking may be shown only as a summary, or not at all.
        calls = "".join(call.args_as_json_str() for call in response.tool_calls)
        shown = max(shown, usage.output_tokens - tokens(f"{response.text or ''}{calls}"))
    return min(shown, usage.output_tokens or shown)


def _usage(response: parts.ModelResponse, reasoning_tokens: int) -> Usage | None:
    usage, details = response.usage, response.provider_details or {}
    if not usage.input_tokens:
        return None
    # OpenRouter says what it billed. With the user's own key upstream, that is only its fee.
    billed = None if details.get("is_byok") else details.get("cost")
    return Usage(
        usage.input_tokens,
        usage.output_tokens,
        Decimal(str(billed)) if billed else None,
        estimated=False,
        cached_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        reasoning_tokens=reasoning_tokens,
    )
