"""The rules that OpenAI's Chat Completions and Responses APIs have in common."""

from dataclasses import replace

from tests.models.stand_in.cache import Block
from tests.models.stand_in.exchange import BadRequestError, as_json
from tests.models.stand_in.pictures import picture_block
from tests.models.stand_in.schemas import check_openai_strict, check_tool_name

MAX_TOOL_NAME = 64


def effort_for(asked, body, rules):
    """The effort that the model will reason at (`pydantic_ai.profiles.openai`)."""
    if not rules.hosted:
        return asked if asked and asked in rules.efforts else rules.default_effort
    if asked and not rules.efforts:
        raise BadRequestError("Unsupported parameter: 'reasoning.effort' with this model.")
    if asked and asked not in rules.efforts:
        raise BadRequestError(
            f"Unsupported value: 'reasoning_effort' does not support '{asked}' with this model."
            f" Supported values are: {', '.join(rules.efforts)}."
        )
    effort = asked or rules.default_effort
    for name in ("temperature", "top_p"):
        if effort != "none" and body.get(name) not in (None, 1):
            raise BadRequestError(f"Unsupported parameter: '{name}' with this model.")
    return effort


def definition_blocks(functions, output_format, rules):
    """Check the tools and the reply's schema, which come first in the prompt."""
    if rules.hosted:
        for function in functions:
            check_tool_name(function["name"], MAX_TOOL_NAME)
            if function.get("strict"):
                check_openai_strict(function["parameters"])
        if output_format.get("strict"):
            check_openai_strict(output_format["schema"])
    blocks = [Block("tool", as_json(function)) for function in functions]
    if "schema" in output_format:
        blocks.append(Block("schema", as_json(output_format["schema"])))
    return blocks


def content_blocks(role, content):
    if isinstance(content, str):
        return [Block(role, content)]
    return [
        picture_block(role, part)
        or Block(role, part.get("text", ""), "prompt_cache_breakpoint" in part)
        for part in content or ()
    ]


def with_implicit_breakpoint(blocks, body, rules):
    """Mark the end of the prompt, unless that is turned off (`PromptCacheOptions` in `openai`)."""
    options = body.get("prompt_cache_options") or {}
    if not rules.cache_breakpoints:
        if rules.hosted and (options or any(block.breakpoint for block in blocks)):
            raise BadRequestError("Prompt cache breakpoints are not supported on this model.")
        return blocks
    if options.get("mode") == "explicit":
        return blocks
    return [*blocks[:-1], replace(blocks[-1], breakpoint=True)]


def use_cache(cache, model, prompt, rules):
    if rules.cache_breakpoints:
        return cache.openai_breakpoints(model, prompt.blocks, rules.min_cached)
    return cache.automatic(model, prompt.blocks, rules.min_cached)
