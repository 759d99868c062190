"""A reply's type: the schema that it sends, and what it takes from a weak model."""

import json
from typing import Annotated

import pytest

from harness.models.messages import TEXT, Reply, Unusable, object_of
from harness.models.shapes import Items, Shape, Text, Texts, asking


class Part(Shape):
    """This sentence is for programmers, and is not sent."""

    note: Text = ""
    name: str
    tags: Annotated[Texts, asking(maxItems=3)] = ()


class Parts(Shape):
    parts: Items[Part]


def schema(**narrowed):
    return Parts.request("List them.", "A pump.", 100, narrowed=narrowed).schema


def test_the_schema_is_strict_inline_and_has_nothing_that_only_costs_tokens():
    part = object_of(note=TEXT, name=TEXT, tags={"type": "array", "items": TEXT, "maxItems": 3})
    assert schema() == object_of(parts={"type": "array", "items": part})


def test_a_field_is_narrowed_or_left_out_for_one_request_alone():
    before = schema()
    narrowed = schema(name={"enum": ["seal"]}, note=None, tags=None)
    assert narrowed["properties"]["parts"]["items"] == object_of(name=TEXT | {"enum": ["seal"]})
    assert schema() == before


def test_what_fits_is_kept_from_a_reply_that_is_only_like_the_schema():
    given = [{"name": "seal", "note": None, "tags": "worn"}, 3, {"note": "x"}, {"name": "valve"}]
    text = f'<think>{{"parts": []}}</think>Sure!\n```json\n{json.dumps({"parts": given})}\n```'
    assert Parts.parse(Reply(text)).parts == (Part(name="seal", tags=["worn"]), Part(name="valve"))
    assert Parts.parse(Reply('{"parts": null}')).parts == ()


@pytest.mark.parametrize(
    ("reply", "how"),
    [
        (Reply(" \n"), "empty"),
        (Reply("A seal."), "malformed"),
        (Reply('{"name": null}'), "malformed"),
        (Reply('{"name": "seal"}', cut_off=True), "cut off"),
    ],
)
def test_an_unusable_reply_says_how(reply, how):
    with pytest.raises(Unusable) as raised:
        Part.parse(reply)
    assert raised.value.how == how
