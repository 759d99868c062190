"""Pictures in a prompt: the form that each protocol wants, and what they cost."""

import io
import math
from base64 import b64decode

from PIL import Image

from tests.models.stand_in.cache import Block
from tests.models.stand_in.exchange import BadRequestError, digest

MAX_ENCODED_BYTES = 5_000_000


def picture_in(part):
    """The picture that a part of a message holds, or None if it is another kind of part."""
    match part:
        case {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}:
            pass
        case {"type": "image_url", "image_url": {"url": url}} | {
            "type": "input_image",
            "image_url": str(url),
        }:
            kind, _, data = url.removeprefix("data:").partition(";base64,")
        case {"type": "image" | "image_url" | "input_image"}:
            raise BadRequestError("The picture is not in this protocol's form.")
        case _:
            return None
    picture = Image.open(io.BytesIO(b64decode(data, validate=True)))
    if picture.get_format_mimetype() != kind or len(data) > MAX_ENCODED_BYTES:
        raise BadRequestError("The picture is too large, or not of its media type.")
    return picture


def pictures_in(seen):
    contents = (each.get("content") for each in seen.body.get("messages") or seen.body["input"])
    parts = (part for content in contents if isinstance(content, list) for part in content)
    return list(filter(None, map(picture_in, parts)))


def picture_block(role, part):
    """Claude counts a token for 28 pixels square, and GPT-4o counts tiles of 512."""
    if (picture := picture_in(part)) is None:
        return None
    if role != "user":
        raise BadRequestError("Pictures are allowed only in the user's messages.")
    if part["type"] == "image":
        tokens = math.prod(math.ceil(side / 28) for side in picture.size)
    else:
        scale = min(768 / min(picture.size), 1)
        tokens = 85 + 170 * math.prod(math.ceil(side * scale / 512) for side in picture.size)
    return Block(f"picture {digest(part)}", "", hidden_tokens=tokens)
