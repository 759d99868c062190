"""Redoing a model's working, such as `2021-02-14 + 18 months` or `3 × 400 EUR`.

Only sums, differences and products are redone. Division, and business days added to a date, are
not, which leaves the value unsure.
"""

import calendar
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from functools import partial

from harness.research.values import durations, numbers
from harness.research.values.quantities import Quantity, quantities, tidied
from harness.research.values.support import unsupported

_LONGEST = 1_000  # characters
_SIGN = re.compile(r"[-−–+×·÷/()]|\b(?:x|plus|minus|less|times)\b")
_SIGNS = {"−": "-", "–": "-", "minus": "-", "less": "-", "plus": "+"}
_SIGNS |= dict.fromkeys(("·", "x", "times"), "×")
_LABEL = re.compile(r"\([^\d()]*\)|(?<=[^\W\d])-(?=[^\W\d])|/(?=[^\W\d])")
_SCALING = re.compile(r"[^×]+[×x] ?1(?:,?000)+\D*")
_MONTHS = {"month": 1, "year": 12}
_DAYS = {"day": 1, "week": 7}
_DAY = Quantity("duration", "1 day")


@dataclass(frozen=True, slots=True)
class _Result:
    """A computed value, and its `slack` in days if its period counts both ends.

    The time between two dates keeps them, as `between`, since months differ in length.
    """

    quantity: Quantity
    slack: int = 0
    between: tuple[Quantity, Quantity] | None = None


_Tokens = list[Quantity | str]


def computes(working: str) -> bool:
    """Whether a working does arithmetic, and is not just a remark or a value."""
    tokens = _tokens(_tidied(working[:_LONGEST]).partition("=")[0], "")
    has_sign = any(token in ("+", "-", "×", "/", "÷") for token in tokens)
    return has_sign and sum(isinstance(token, Quantity) for token in tokens) > 1


def worked_out(working: str, words: str, passages: Sequence[str], source: str = "") -> list[str]:
    """List the values in `words` that the working gives, from values that the passages state.

    A working may have several steps, with ";" between them. Each may use earlier results.
    """
    if len(working) > _LONGEST:
        return []
    source, said = source or "\n".join(passages), tidied(words)
    known, results = [*passages, "1 day"], []
    claimed = quantities(said, source)
    for step in _tidied(working).split(";"):
        expression, *outcomes = step.split("=")
        tokens = _tokens(expression, source)
        try:
            result = _evaluated(tokens)
        except (ValueError, IndexError, ArithmeticError, RecursionError):
            return []
        operands = (expression[t.start : t.end] for t in tokens if isinstance(t, Quantity))
        is_money = any(each.kind == "money" for each in claimed) and "×" not in tokens
        lacks = partial(
            unsupported, passages=known, source=source, beside=expression, is_money=is_money
        )
        # "4,200 × 1,000" only spells out a table's scale, so its result is what is stated.
        is_stated = _SCALING.fullmatch(expression) and not lacks(result.quantity.value)
        if not is_stated and any(map(lacks, operands)):
            return []
        last = quantities(outcomes[-1], source)[:1] if outcomes else []
        if not all(_agrees(result, outcome) for outcome in last):
            return []
        results.append(result)
        known += [outcomes[-1][each.start : each.end] for each in last]
    return [said[c.start : c.end] for c in claimed if any(_agrees(r, c) for r in results)]


def _tidied(working: str) -> str:
    return tidied(working.replace("*", "×"))  # Elsewhere a star marks emphasis.


def _tokens(expression: str, source: str) -> _Tokens:
    """Split a working into values and signs. Other words are labels."""
    tokens: _Tokens = []
    at = 0
    for quantity in [*quantities(expression, source), None]:
        gap = _LABEL.sub("", expression[at : quantity.start if quantity else None])
        tokens += [_SIGNS.get(sign, sign) for sign in _SIGN.findall(gap)]
        if quantity:
            if quantity.value.startswith("-") and tokens and isinstance(tokens[-1], Quantity):
                tokens.append("+")
            tokens.append(quantity)
            at = quantity.end
    return tokens


def _evaluated(tokens: _Tokens) -> _Result:
    rest = list(tokens)
    result = _sum(rest)
    if rest:
        raise ValueError("not a sum or a product")
    has_allowed_a_day = any(isinstance(t, Quantity) and t.value == _DAY.value for t in tokens)
    return replace(result, slack=0) if has_allowed_a_day else result


def _sum(tokens: _Tokens) -> _Result:
    result = _product(tokens)
    while tokens and tokens[0] in ("+", "-"):
        sign = 1 if tokens.pop(0) == "+" else -1
        result = _added(result, _product(tokens), sign)
    return result


def _product(tokens: _Tokens) -> _Result:
    result = _operand(tokens)
    while tokens and tokens[0] == "×":
        del tokens[0]
        result = _Result(_multiplied(result.quantity, _operand(tokens).quantity))
    return result


def _operand(tokens: _Tokens) -> _Result:
    token = tokens.pop(0)
    if isinstance(token, Quantity):
        return _Result(token)
    result = _sum(tokens)
    if (token, tokens.pop(0)) != ("(", ")"):
        raise ValueError("a sign where a value should be")
    return result


def _added(first: _Result, second: _Result, sign: int) -> _Result:
    left, right = first.quantity, second.quantity
    if left.kind == "date" and right.kind == "date" and sign < 0:
        days = (_date(left) - _date(right)).days
        return _Result(Quantity("duration", f"{days} days"), 1, (right, left))
    if left.kind == "duration" and right.kind == "date" and sign > 0:
        left, right = right, left
    if left.kind == "date":
        day = moved(_date(left), right, sign)
        return _Result(Quantity("date", day.isoformat()), first.slack or -sign)
    if left.kind == right.kind == "duration" and left.unit != right.unit:
        scale = _MONTHS if left.unit in _MONTHS else _DAYS
        if not {left.unit, right.unit} <= scale.keys():
            raise ValueError("months have no fixed number of days")
        total = _amount(left) * scale[left.unit] + sign * _amount(right) * scale[right.unit]
        return _Result(_like(Quantity("duration", f"1 {next(iter(scale))}"), total))
    if not left.is_like(right):
        raise ValueError("the units differ")
    unit = right if left.kind == "number" else left
    return _Result(_like(unit, _amount(left) + sign * _amount(right)))


def _multiplied(left: Quantity, right: Quantity) -> Quantity:
    """A rate times a count of months is money, and a percentage of anything is of that kind."""
    unit, factor = sorted(
        (left, right),
        key=lambda each: ("money", "duration", "number", "percentage").index(each.kind),
    )
    scale = 100 if factor.kind == "percentage" else 1
    return _like(unit, _amount(unit) * _amount(factor) / scale)


def _agrees(result: _Result, claimed: Quantity) -> bool:
    computed = result.quantity
    try:
        if computed.kind == "date":
            return (_date(claimed) - _date(computed)).days in (0, result.slack)
        if result.between and claimed.kind == "duration":
            start, end = map(_date, result.between)
            return (moved(start, claimed, 1) - end).days in (0, result.slack)
        amount = _amount(claimed)
    except (ValueError, OverflowError):
        return False
    if computed.kind == claimed.kind == "duration":
        return durations.seconds(computed.value) == durations.seconds(claimed.value)
    if not computed.is_like(claimed):
        return False
    is_money = "money" in (computed.kind, claimed.kind)
    return abs(amount - _amount(computed)) <= (Decimal("0.005") if is_money else 0)


def moved(start: date, length: Quantity, sign: int) -> date:
    """A date so much later or earlier. Business days and hours are refused, as not known."""
    count = sign * _amount(length)
    if count % 1 or length.unit not in _DAYS | _MONTHS:
        raise ValueError("not whole days, weeks, months or years")
    if length.unit in _DAYS:
        return start + timedelta(days=int(count) * _DAYS[length.unit])
    year, month = divmod(start.year * 12 + start.month - 1 + int(count) * _MONTHS[length.unit], 12)
    return date(year, month + 1, min(start.day, calendar.monthrange(year, month + 1)[1]))


def _date(quantity: Quantity) -> date:
    if quantity.kind != "date":
        raise ValueError("not a date")
    return date.fromisoformat(quantity.value)


def _amount(quantity: Quantity) -> Decimal:
    if quantity.amount is None:
        raise ValueError("not an amount")
    return quantity.amount


def _like(unit: Quantity, amount: Decimal) -> Quantity:
    return Quantity(unit.kind, f"{numbers.plain(amount)} {unit.unit}".strip())
