"""Amounts of money: a number with a currency's sign, code or name."""

import re
from collections import Counter
from decimal import Decimal
from functools import cache, lru_cache

from harness.research.values import numbers
from harness.research.values.text import WORD_END, WORD_START, Mention, has_chinese

_SIGNS = {
    "$": "USD", "us$": "USD", "c$": "CAD", "ca$": "CAD", "a$": "AUD", "au$": "AUD", "nz$": "NZD",
    "hk$": "HKD", "s$": "SGD", "nt$": "TWD", "r$": "BRL", "€": "EUR", "£": "GBP", "¥": "JPY",
    "₹": "INR", "rs": "INR", "rs.": "INR", "₩": "KRW", "₽": "RUB", "rm": "MYR", "rmb": "CNY",
    "人民币": "CNY",
}  # fmt: skip
_NAMES = {
    "dollar": "USD", "us dollar": "USD", "u.s. dollar": "USD", "canadian dollar": "CAD",
    "australian dollar": "AUD", "euro": "EUR", "pound": "GBP", "pounds sterling": "GBP",
    "yen": "JPY", "yuan": "CNY", "rupee": "INR", "swiss franc": "CHF", "zł": "PLN", "руб": "RUB",
    "рублей": "RUB", "元": "CNY", "圆": "CNY", "元人民币": "CNY", "美元": "USD", "欧元": "EUR",
    "英镑": "GBP", "日元": "JPY", "円": "JPY", "港元": "HKD", "港币": "HKD",
}  # fmt: skip
_CURRENCIES = _SIGNS | _NAMES
_DOLLARS = re.compile(r"\b(?:USD|CAD|AUD|NZD|SGD|HKD|MXN)\b")
_KANA = re.compile("[\u3040-\u30ff]")

_SIGN = "|".join(map(re.escape, sorted(_SIGNS, key=len, reverse=True)))
_NAME = "|".join(map(re.escape, sorted(_CURRENCIES, key=len, reverse=True)))
_BEFORE = re.compile(
    rf"(?P<minus>(?<!\S)[-−])?(?:{WORD_START}(?P<code>[A-Z]{{3}})\s?[$€£¥]?"
    rf"|(?<![A-Za-z])(?P<sign>(?i:{_SIGN})))[ |]{{0,4}}$"
)
_AFTER = re.compile(
    rf"\s{{0,3}}(?:(?P<code>[A-Z]{{3}})|(?P<sign>(?i:{_NAME}))[sS]?)(?![A-Za-z]|(?<=[$£¥])\s?\d)"
)
_SCALE = re.compile(rf"(?:{'|'.join(numbers.MONEY_SCALES)}){WORD_END}", re.IGNORECASE)
_TENTHS = re.compile(
    rf"零?(?:([{numbers.CHINESE_DIGITS}])角)?(?:([{numbers.CHINESE_DIGITS}])分)?整?"
)
_EURO_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_CENTS = re.compile(r"\d[.,]\d\d(?!\d|\s?%)")


def mentions(text: str, source: str) -> list[Mention]:
    """The amounts in `text`. A bare number is in the currency that its source uses most."""
    named, bare = _amounts(text, source)
    usual = _usual_currency(source) if bare else ""
    for start, end, amount in bare:
        trait = "no currency" if _CENTS.match(text, max(0, end - 4)) else "bare number"
        named.append(Mention(start, end, _written(amount, usual), (trait,)))
    return sorted(named, key=lambda mention: mention.start)


def _amounts(text: str, source: str) -> tuple[list[Mention], list[tuple[int, int, Decimal]]]:
    """The numbers that have a currency, and those that have none."""
    named: list[Mention] = []
    bare = []
    # A number may touch its currency, as in "USD500", where it would pass for part of a word.
    spaced = re.sub(r"[A-Z](?:(?<=\b[A-Z]{3})|(?<=\bRM))(?=\d)", " ", text)
    for start, end, amount in numbers.scan(spaced, source):
        taken = named[-1].end if named else 0
        if start < taken:
            continue
        before = _BEFORE.search(text, max(taken, start - 9), start)
        scale = _SCALE.match(text, end)
        after = _AFTER.match(text, scale.end() if scale else end)
        leading, trailing = _currency(before, source), _currency(after, source)
        if not leading and not trailing:
            bare.append((start, end, amount))
            continue
        if "EUR" in (leading, trailing) and _EURO_THOUSANDS.fullmatch(text, start, end):
            amount = Decimal(text[start:end].replace(".", ""))
        if scale:
            amount, end = numbers.scaled(amount, scale[0]), scale.end()
        if before and leading:
            start = before.start()
            amount = -amount if before["minus"] else amount
        code = leading
        if after and trailing and (not leading or after["code"] or after["sign"].isalpha()):
            code, end = trailing, after.end()
        if text[end - 1] in "元圆" and (tenths := _TENTHS.match(text, end)):
            for place, digit in enumerate(tenths.groups("零"), 1):
                amount += (numbers.from_chinese(digit) or Decimal(0)).scaleb(-place)
            end = tenths.end()
        named.append(Mention(start, end, _written(amount, code)))
    return named, bare


def _currency(found: re.Match[str] | None, source: str) -> str:
    if not found:
        return ""
    if found["code"] in codes():
        return found["code"]
    sign = (found["sign"] or found["code"]).casefold()
    if sign in ("$", "dollar", "¥"):
        return _shared_sign(sign, source)
    return _CURRENCIES.get(sign, "")


@lru_cache(maxsize=8)
def _shared_sign(sign: str, source: str) -> str:
    """The currency that a source means by a sign that several countries use."""
    if sign == "¥":
        return "CNY" if has_chinese(source) and not _KANA.search(source) else "JPY"
    named = set(_DOLLARS.findall(source))
    return str(named.pop()) if len(named) == 1 else "USD"


@lru_cache(maxsize=4)
def _usual_currency(source: str) -> str:
    used = Counter(mention.value[-3:] for mention in _amounts(source, source)[0])
    if not used:
        used.update(code for code in re.findall(r"\b[A-Z]{3}\b", source) if code in codes())
    return used.most_common(1)[0][0] if used else ""


@cache
def codes() -> frozenset[str]:
    import pycountry

    english_words = {"ALL", "TOP", "CUP", "TRY", "PEN", "MAD", "BOB", "SOS", "GEL", "MOP", "XXX"}
    return frozenset(currency.alpha_3 for currency in pycountry.currencies) - english_words


def _written(amount: Decimal, code: str) -> str:
    number = numbers.plain(amount)
    reads_as_thousands = code == "EUR" and _EURO_THOUSANDS.fullmatch(number.lstrip("-"))
    if number[-2:-1] == "." or reads_as_thousands:
        number += "0"
    return f"{number} {code}".strip()
