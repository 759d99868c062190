"""Gemini's `generateContent`, for text alone. Source: `google.genai.types`."""

from tests.models.stand_in.cache import Block
from tests.models.stand_in.exchange import BadRequestError
from tests.models.stand_in.generation import Prompt


def read(body, rules):
    """Check a request, and return its prompt."""
    if not body.get("contents"):
        raise BadRequestError("GenerateContentRequest.contents: contents is not specified")
    turns = [body.get("systemInstruction", {}), *body["contents"]]
    texts = [part.get("text", "") for turn in turns for part in turn.get("parts", ())]
    cap = body.get("generationConfig", {}).get("maxOutputTokens")
    return Prompt([Block("text", text) for text in texts], cap, 0)


def use_cache(cache, model, prompt, rules):
    return cache.automatic(model, prompt.blocks, rules.min_cached)


def write(say, usage, id, body, rules):
    """The body of the reply."""
    content = {"role": "model", "parts": [{"text": say.text}]}
    return {
        "responseId": id,
        "candidates": [
            {"content": content, "finishReason": "MAX_TOKENS" if say.cut_off else "STOP"}
        ],
        "usageMetadata": {
            "promptTokenCount": usage.input,
            "cachedContentTokenCount": usage.cache_read,
            "candidatesTokenCount": usage.output - usage.reasoning,
            "thoughtsTokenCount": usage.reasoning,
            "totalTokenCount": usage.input + usage.output,
        },
    }
