"""Anthropic's Messages API.

Sources: `anthropic.types`, `pydantic_ai.profiles.anthropic`, and the guides to extended thinking,
tool use and prompt caching at platform.claude.com/docs.
"""

from dataclasses import replace

from tests.models.stand_in.cache import Block
from tests.models.stand_in.exchange import (
    BadRequestError,
    as_json,
    digest,
    seal,
    strings,
    unseal,
)
from tests.models.stand_in.generation import REASONING_TOKENS, Prompt
from tests.models.stand_in.pictures import picture_block
from tests.models.stand_in.schemas import check_anthropic_strict, check_tool_name

MAX_BREAKPOINTS = 4
MAX_TOOL_NAME = 128
MIN_THINKING_BUDGET = 1024


def read(body, rules):
    """Check a request, and return its prompt."""
    cap = body.get("max_tokens")
    if cap is None:
        raise BadRequestError("max_tokens: Field required")
    if rules.hosted and cap > rules.max_output:
        raise BadRequestError(f"max_tokens: {cap} > {rules.max_output}, which is the maximum")
    reasoning_tokens = _reasoning_tokens(body, rules)
    turns = _turns(body["messages"])
    _check_tool_results(turns)
    if rules.hosted:
        _check_definitions(body)
        _check_not_empty(turns)
    if body.get("thinking", {}).get("type") == "enabled":
        _check_turn_began_with_thinking(turns)

    blocks = _opening_blocks(body)
    # A change to the thinking settings spoils the cache from the first message on.
    thinking = body.get("thinking", {})
    blocks.append(Block(f"{thinking.get('type')} {thinking.get('budget_tokens')}", ""))
    for index, (role, parts) in enumerate(turns):
        if role == "user" and not rules.keeps_reasoning and _of_type("text", parts):
            blocks = [block for block in blocks if block.kind != "reasoning"]
        for part in parts:
            if part["type"] == "thinking":
                blocks += _thinking_blocks(part, body, turns[:index], rules)
            else:
                blocks.append(_block(role, part))
    if body.get("cache_control"):
        blocks[-1] = replace(blocks[-1], breakpoint=True)
    if (found := sum(block.breakpoint for block in blocks)) > MAX_BREAKPOINTS:
        raise BadRequestError(
            f"A maximum of {MAX_BREAKPOINTS} blocks with cache_control may be provided."
            f" Found {found}."
        )
    return Prompt(blocks, cap, reasoning_tokens, one_hour_cache='"ttl": "1h"' in as_json(body))


def use_cache(cache, model, prompt, rules):
    return cache.anthropic_breakpoints(model, prompt.blocks, rules.min_cached)


def _reasoning_tokens(body, rules):
    """Check the thinking settings, and return how long the model will think."""
    thinking = body.get("thinking", {})
    kind = thinking.get("type")
    effort = body.get("output_config", {}).get("effort")
    if kind and kind not in rules.thinking_types:
        raise BadRequestError(f'"thinking.type.{kind}" is not supported for this model.')
    if effort and rules.hosted and effort not in rules.efforts:
        raise BadRequestError(f"This model does not support the effort parameter '{effort}'.")
    if kind in ("disabled", "between_tools") or (not kind and rules.default_effort == "none"):
        return 0
    if body.get("temperature", 1) != 1:
        raise BadRequestError("`temperature` may only be set to 1 when thinking is enabled.")
    if kind != "enabled":
        return REASONING_TOKENS[effort or "high"]
    budget = thinking["budget_tokens"]
    if budget < MIN_THINKING_BUDGET:
        raise BadRequestError(f"thinking.budget_tokens: should be at least {MIN_THINKING_BUDGET}")
    if budget >= body["max_tokens"]:
        raise BadRequestError("`max_tokens` must be greater than `thinking.budget_tokens`.")
    if body.get("tool_choice", {}).get("type") in ("any", "tool"):
        raise BadRequestError("Thinking may not be enabled when tool_choice forces tool use.")
    return budget


def _parts(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _of_type(kind, parts):
    return [part for part in parts if part["type"] == kind]


def _turns(messages):
    """The (role, parts) of each turn. The API joins messages in a row that have one role."""
    turns = []
    for message in messages:
        if turns and turns[-1][0] == message["role"]:
            turns[-1][1].extend(_parts(message["content"]))
        else:
            turns.append((message["role"], _parts(message["content"])))
    if not turns:
        raise BadRequestError("messages: at least one message is required")
    return turns


def _check_definitions(body):
    names = [tool["name"] for tool in body.get("tools", ())]
    if len(set(names)) < len(names):
        raise BadRequestError("tools: Tool names must be unique.")
    for tool in body.get("tools", ()):
        check_tool_name(tool["name"], MAX_TOOL_NAME)
        if tool["input_schema"].get("type") != "object":
            raise BadRequestError("tools.input_schema.type: Input should be 'object'")
        if tool.get("strict"):
            check_anthropic_strict(tool["input_schema"])
    if output_format := body.get("output_config", {}).get("format"):
        check_anthropic_strict(output_format["schema"])


def _check_not_empty(turns):
    for _, parts in turns:
        if not parts:
            raise BadRequestError("messages: all messages must have non-empty content")
        if any(not part["text"].strip() for part in _of_type("text", parts)):
            raise BadRequestError("messages: text content blocks must contain non-whitespace text")


def _check_tool_results(turns):
    """The results of a turn's calls, and no others, come first in the next turn."""
    waiting, used = [], set()
    for _, parts in [*turns, ("user", [])]:
        for result in _of_type("tool_result", parts):
            if result["tool_use_id"] not in waiting:
                raise BadRequestError(
                    "unexpected `tool_use_id` found in `tool_result` blocks:"
                    f" {result['tool_use_id']}. Each must have a corresponding `tool_use` block in"
                    " the previous message."
                )
        answered = {part.get("tool_use_id") for part in parts[: len(waiting)]}
        if missing := set(waiting) - answered:
            raise BadRequestError(
                "`tool_use` ids were found without `tool_result` blocks immediately after:"
                f" {', '.join(sorted(missing))}."
            )
        waiting = [call["id"] for call in _of_type("tool_use", parts)]
        for id in waiting:
            if id in used:
                raise BadRequestError("`tool_use` ids must be unique")
            used.add(id)


def _check_turn_began_with_thinking(turns):
    """With a budget, a tool loop must open with its thinking. Adaptive thinking need not."""
    opening = None
    for role, parts in turns:
        if role == "user" and not _of_type("tool_result", parts):
            opening = None
        elif role == "assistant" and opening is None:
            opening = parts[0]["type"]
    if opening not in (None, "thinking", "redacted_thinking"):
        raise BadRequestError(
            f"Expected `thinking` or `redacted_thinking`, but found `{opening}`. When `thinking`"
            " is enabled, a final `assistant` message must start with a thinking block."
        )


def _opening_blocks(body):
    blocks = [_block("tool", tool) for tool in body.get("tools", ())]
    if output_format := body.get("output_config", {}).get("format"):
        blocks.append(_block("schema", output_format))
    return blocks + [_block("system", part) for part in _parts(body.get("system") or [])]


def _block(kind, part):
    if picture := picture_block(kind, part):
        return picture
    if part.get("type") in ("text", "tool_result"):
        text = part.get("tool_use_id", "") + "".join(strings(part))
    else:
        text = as_json({name: value for name, value in part.items() if name != "cache_control"})
    return Block(kind, text, breakpoint=bool(part.get("cache_control")))


def _conversation_digest(body, turns):
    """What a thinking block is bound to: everything before it but other thinking."""
    blocks = _opening_blocks(body)
    for role, parts in turns:
        blocks += [_block(role, part) for part in parts if part["type"] != "thinking"]
    return digest([(block.kind, block.text) for block in blocks])


def _thinking_blocks(part, body, earlier_turns, rules):
    """Check a thinking block that has come back, and return what it adds to the prompt."""
    if "cache_control" in part:
        raise BadRequestError("thinking.cache_control: Extra inputs are not permitted")
    sealed, _, bound_to = part.get("signature", "").partition("/")
    tokens = unseal(sealed, part["thinking"], bound_to)
    if tokens is None:
        raise BadRequestError("Invalid `signature` in `thinking` block")
    if rules.binds_thinking and bound_to != _conversation_digest(body, earlier_turns):
        binding = body.get("thinking", {}).get("block_binding", {})
        if binding.get("prefix_mismatch_behavior") == "drop_block":
            return []
        raise BadRequestError(
            "Invalid `signature` in `thinking` block. The block is bound to a different"
            " conversation."
        )
    return [Block("reasoning", sealed, hidden_tokens=tokens)]


def write(say, usage, id, body, rules):
    """The body of the reply."""
    content = []
    if say.reasoning:
        bound_to = _conversation_digest(body, _turns(body["messages"]))
        signature = f"{seal(usage.reasoning, say.reasoning, bound_to)}/{bound_to}"
        content.append({"type": "thinking", "thinking": say.reasoning, "signature": signature})
    if say.text:
        content.append({"type": "text", "text": say.text})
    for number, (tool, arguments) in enumerate(say.calls):
        call = {"type": "tool_use", "id": f"toolu_{id}{number}"}
        content.append(call | {"name": tool, "input": arguments})
    one_hour = usage.cache_write if usage.one_hour_cache else 0
    reply = {
        "id": f"msg_{id}",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": content,
        "stop_reason": _stop_reason(say),
        "usage": {
            "input_tokens": usage.uncached,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "cache_creation": {
                "ephemeral_5m_input_tokens": usage.cache_write - one_hour,
                "ephemeral_1h_input_tokens": one_hour,
            },
            "output_tokens": usage.output,
            "output_tokens_details": {"thinking_tokens": usage.reasoning},
        },
    }
    if reply["stop_reason"] == "refusal":
        reply["stop_details"] = {"type": "refusal", "explanation": say.refusal or None}
    return reply


def _stop_reason(say):
    if say.refusal or say.filtered:
        return "refusal"
    if say.cut_off:
        return "max_tokens"
    return "tool_use" if say.calls else "end_turn"
