from dataclasses import fields
from decimal import Decimal

import pytest

from cockpit import words
from harness.events import EVENT_TYPES

HOSTILE = "a\x1b[2J\nb\u202e"


@pytest.mark.parametrize("kind", EVENT_TYPES.values())
def test_every_event_is_one_safe_line(kind):
    samples = {str: HOSTILE, int: 2, bool: True, list[str]: [HOSTILE], str | None: None}
    states = {"state": "done", "status": "accepted", "verb": "rejected", "kind": "call"}
    own = [field for field in fields(kind) if not field.kw_only]

    word, text = words.describe(kind(*(states.get(f.name, samples[f.type]) for f in own)))

    assert word.isalpha()
    assert text
    assert text.isprintable()


@pytest.mark.parametrize(
    ("spent", "said"),
    [
        ((41_200, Decimal("0.061"), False), "41k tokens, $0.06"),
        ((900, Decimal("0.0004"), True), "about 900 tokens, $0.0004"),
        ((2_500_000, None, False), "2.50M tokens, price unknown"),
    ],
)
def test_spend_marks_a_guess_and_an_unknown_price(spent, said):
    assert words.spend(*spent) == said
