"""The type of a model's JSON reply, which gives both the schema to send and the parsing.

The schema is strict, and the parsing is lenient, since a weak model or a server that ignores
schemas sends only something like it. The field types here say how lenient.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, OnErrorOmit, ValidationError

from harness.core.settings import Effort
from harness.models.messages import ModelRequest, Reply, Schema, Unusable, object_of

_T = TypeVar("_T")
S = TypeVar("S", bound="Shape")
_KEYWORDS = ("type", "enum", "minItems", "maxItems")  # Titles and defaults would only cost tokens.


def _as_texts(given: object) -> list[str]:
    listed = given if isinstance(given, list) else [given]
    return [str(item) for item in listed if item]


# Anything but a string is taken for an empty one.
Text = Annotated[str, BeforeValidator(lambda given: given if isinstance(given, str) else "")]
# One text, or null, may stand in place of the list.
Texts = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]
# An item that does not fit is left out, and the others count.
Items = Annotated[
    tuple[OnErrorOmit[_T], ...],
    BeforeValidator(lambda given: given if isinstance(given, list) else ()),
]


def asking(**keywords: Any) -> Any:
    """Annotate a field with schema keywords, such as `maxItems`, that parsing does not enforce."""
    return Field(json_schema_extra=keywords)


class Shape(BaseModel):
    """A reply, or an object in one. Every field is asked for, even one with a default."""

    @classmethod
    def request(
        cls,
        instructions: str,
        prompt: str,
        max_tokens: int,
        effort: Effort | None = None,
        narrowed: Mapping[str, Schema | None] | None = None,
    ) -> "TypedRequest[Self]":
        """Build a request for a reply of this shape.

        `narrowed` has schema keywords that hold for this request alone, by the name of a field at
        any depth. None leaves that field out.
        """
        schema = _full_schema(cls)
        strict = _strict(schema, schema.get("$defs", {}), narrowed or {})
        return TypedRequest(instructions, (prompt,), max_tokens, strict, effort=effort, shape=cls)

    @classmethod
    def parse(cls, reply: Reply) -> Self:
        """Read the reply's first object that has the first required field, or raise `Unusable`."""
        required = next(name for name, info in cls.model_fields.items() if info.is_required())
        try:
            return cls.model_validate(reply.object(required))
        except ValidationError:
            if reply.cut_off:
                raise Unusable("cut off") from None
            raise Unusable("malformed" if reply.text.strip() else "empty") from None


@dataclass(frozen=True, slots=True)
class TypedRequest(ModelRequest, Generic[S]):
    shape: type[S] = field(kw_only=True)


@cache
def _full_schema(shape: type[Shape]) -> Schema:
    return shape.model_json_schema()


def _strict(node: Schema, definitions: Schema, narrowed: Mapping[str, Schema | None]) -> Schema:
    """Rewrite pydantic's schema in the short form that every provider's strict mode takes."""
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]]
    if "properties" in node:
        properties = {
            name: {**_strict(child, definitions, narrowed), **keywords}
            for name, child in node["properties"].items()
            if (keywords := narrowed.get(name, {})) is not None
        }
        return object_of(**properties)
    schema = {keyword: node[keyword] for keyword in _KEYWORDS if keyword in node}
    if "items" in node:
        schema["items"] = _strict(node["items"], definitions, narrowed)
    return schema
