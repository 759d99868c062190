"""Amounts of money: a number with a currency's sign, code or name."""

import re
from collections import Counter
from decimal import Decimal
from functools import cache, lru_cache

from harness.research.values import names, numbers
from harness.research.values.text import WORD_END, Mention, has_chinese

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
    rf"(?P<minus>(?<!\S)[-−])?(?:{numbers.THOUSAND_MARK}|(?<![A-Za-z]))"
    rf"(?:(?<![0-9À-ӿ])(?P<code>[A-Z]{{3}})\s?[$€£¥]?"
    rf"|(?P<sign>(?i:{_SIGN})))[ |]{{0,4}}(?P<inner>[-−(])?$"
)
_AFTER = re.compile(
    rf"(?:(?<=[a-zа-я])(?:\.| d[e'’]| di))?\s{{0,3}}(?:{numbers.THOUSAND_MARK})?"
    rf"(?:(?P<code>[A-Z]{{3}})|(?P<sign>(?i:{_NAME}))[sS]?)(?![A-Za-z]|(?<=[$£¥])\s?\d)"
)
_SCALE = re.compile(
    rf"(?: (?=.[€$£](?!\d)))?({'|'.join(numbers.MONEY_SCALES)}){WORD_END}", re.IGNORECASE
)
_TENTHS = re.compile(
    rf"零?(?:([{numbers.CHINESE_DIGITS}])角)?(?:([{numbers.CHINESE_DIGITS}])分)?整?"
)
_EURO_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_SMALL_COIN = re.compile(r" ?(?:(?P<pence>pence\b|(?<! )p\b(?!\.m))|(?P<euro>euro ?)?cents?\b|¢)")
_AND_COINS = re.compile(r",? (?:and )?")
_FIRM = re.compile(rf"{names.LEGAL_FORM} {names.LEGAL_FORM} ?$")
_NAMED = re.compile(rf"(?<![A-Za-z])(?:(?P<code>[A-Z]{{3}})|(?P<sign>(?i:{_NAME}))s?)(?![A-Za-z])")
_CENTS = re.compile(r"\d[.,]\d\d(?!\d|\s?%)")


def mentions(text: str, source: str) -> list[Mention]:
    """The amounts in `text`. A bare number is in the currency that its source uses most."""
    found, bare = _amounts(text, source)
    usual = usual_currency(source) if bare else ""
    for start, end, amount in bare:
        trait = "no currency" if _CENTS.match(text, max(0, end - 4)) else "bare number"
        found.append(Mention(start, end, written(amount, usual), (trait,)))
    return sorted(found, key=lambda mention: mention.start)


def parts(value: str) -> tuple[Decimal, str]:
    """The number and the currency of an amount in its normal form."""
    amount, _, code = value.partition(" ")
    return Decimal(amount), code


def named(words: str, source: str) -> str:
    """The currency that a heading names, or ""."""
    return _currency(_NAMED.search(words), source)


def _amounts(text: str, source: str) -> tuple[list[Mention], list[tuple[int, int, Decimal]]]:
    """The numbers that have a currency, and those that have none."""
    found: list[Mention] = []
    bare = []
    # A number may touch its currency, as in "USD500", where it would pass for part of a word.
    spaced = re.sub(r"[A-Z](?:(?<=\b[A-Z]{3})|(?<=\bRM))(?=\d)", " ", text)
    for start, end, amount in numbers.scan(spaced, source):
        taken = found[-1].end if found else 0
        if start < taken:
            continue
        before = _BEFORE.search(text, max(taken, start - 9), start)
        scale = _SCALE.match(text, end)
        after = _AFTER.match(text, scale.end() if scale else end)
        leading, trailing = _currency(before, source), _currency(after, source)
        if leading and _FIRM.search(text, max(0, start - 20), start):
            leading = ""  # The BHD of "Sdn. BHD 4471" is no dinar.
        if found and re.fullmatch("[-–]", text[taken:start]) and scale and not trailing:
            leading = parts(found[-1].value)[1]  # "$3-5m"
        if not leading and (coin := _SMALL_COIN.match(text, end)):
            amount, code = amount / 100, _coin_currency(coin, source)
            if found and _AND_COINS.fullmatch(text, taken, start) and amount < 1:
                whole, code = parts(found[-1].value)
                if whole >= 1:  # "five dollars and ten cents"
                    start, amount = found.pop().start, whole + amount
            found.append(Mention(start, coin.end(), written(amount, code)))
            continue
        if not leading and not trailing:
            bare.append((start, end, amount))
            continue
        if "EUR" in (leading, trailing) and _EURO_THOUSANDS.fullmatch(text, start, end):
            amount = Decimal(text[start:end].replace(".", ""))
        if scale:
            amount, end = numbers.scaled(amount, scale[1]), scale.end()
        if before and leading:
            start = before.start()
            is_bracketed = before["inner"] == "(" and text.startswith(")", end)
            if before["minus"] or is_bracketed or before["inner"] in ("-", "−"):
                amount = -amount
            if is_bracketed:
                end += 1
        code = leading
        if after and trailing and (not leading or after["code"] or after["sign"].isalpha()):
            code, end = trailing, after.end()
        if re.search(numbers.THOUSAND_MARK, text[start:end]):
            amount = numbers.scaled(amount, "thousand")
        if text[end - 1] in "元圆" and (tenths := _TENTHS.match(text, end)):
            for place, digit in enumerate(tenths.groups("零"), 1):
                amount += (numbers.from_chinese(digit) or Decimal(0)).scaleb(-place)
            end = tenths.end()
        found.append(Mention(start, end, written(amount, code)))
    return found, bare


def _coin_currency(coin: re.Match[str], source: str) -> str:
    if coin["pence"]:
        return "GBP"
    is_euro = coin["euro"] or ("$" not in source and re.search(r"€|\bEUR\b|\b[Ee]uros?\b", source))
    return "EUR" if is_euro else _shared_sign("$", source)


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
def usual_currency(source: str) -> str:
    used = Counter(mention.value[-3:] for mention in _amounts(source, source)[0])
    return used.most_common(1)[0][0] if used else ""


@cache
def codes() -> frozenset[str]:
    import pycountry

    english_words = {"ALL", "TOP", "CUP", "TRY", "PEN", "MAD", "BOB", "SOS", "GEL", "MOP", "XXX"}
    return frozenset(currency.alpha_3 for currency in pycountry.currencies) - english_words


def written(amount: Decimal, code: str) -> str:
    number = numbers.plain(amount)
    reads_as_thousands = code == "EUR" and _EURO_THOUSANDS.fullmatch(number.lstrip("-"))
    if number[-2:-1] == "." or reads_as_thousands:
        number += "0"
    return f"{number} {code}".strip()
