"""Two values that are said together: the ends of a range, or a change from one to the other."""

import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from harness.core.questions import ValueType
from harness.research.values import dates, durations, money, numbers
from harness.research.values.text import Mention, clause_before

CHANGE = (
    r"\b(?:(?:in|de)creas|reduc|chang|amend|revis|adjust|rais|lower|extend|shorten|postpon"
    r"|reschedul|defer|delay|mov|correct|replac|declin|dropp|ris)(?:e|e?[sd]|en|ing)?\b"
    r"|\b(?:rose|fell|falls?|grew|grows?|cut|up|down)\b(?! to)|\b(?:rose|fell|grew|cut)\b"
    r"|→|调整|变更|改|增加|提高|降低|减少|延长"
)
_CHANGE = re.compile(CHANGE, re.IGNORECASE)
_TO = r"(?: ?[-–—~～至到] ?| [-–—]{1,2} |\s+(?:to|through|until|till|bis|au|à|al?|hasta)\s+)"
_RANGE = re.compile(rf"(?: ?%)?(?:{_TO}|\s+(?P<and>and)\s+)", re.IGNORECASE)
_SHORT_START = re.compile(
    rf"(?<![\w.,/:-])(?P<between>between )?(?P<words>(?:\w+\.? )?[\w.]+)"
    rf"(?(between)\s+and\s+|(?:{_TO}|\s+or\s+))(?:the )?$",
    re.IGNORECASE,
)
_BETWEEN = re.compile(r"\bbetween\s+$", re.IGNORECASE)
_BECOMES = re.compile(r"(?:\b(?:to|replaced (?:by|with)|(?P<now>now))\s+|[为至到]|→ ?)$")
# Each value has its own time: "from $4 in 2022 to $5 in 2023", "$4, rising to $5".
_BOTH_HOLD = re.compile(r"\d|ing to\b|\b(?:will|shall|may|can|could|if|unless|then)\b")
_CAME_FROM = re.compile(r"\bfrom\s+$")
_ASKS_FIRST = re.compile(
    r"\b(?:start|begin|began|commenc|open|effective|min(?:imum)?\b|lowe(?:st|r)|least|earliest)"
    r"|开始|最[低少]",
    re.IGNORECASE,
)
ASKS_LAST = re.compile(
    r"\b(?:end(?:s|ed)?\b|expir|finish|clos|terminat|until|max(?:imum)?\b|highest|upper|latest)"
    r"|结束|到期|截止|最[高多]",
    re.IGNORECASE,
)
_ASKS_OLD = re.compile(r"\b(?:original|previous|former|old|initial|before|prior)|原", re.IGNORECASE)
_LONGEST_GAP = 120  # characters between an old value and a new one


def resolved(type: ValueType, found: list[Mention], text: str, asked: str) -> list[Mention]:
    """Of each range or change, keep the value that is `asked` for, spanning the whole of it."""
    result: list[Mention] = []
    for mention in _with_short_starts(type, found, text):
        # A year may stand between two amounts.
        is_past_year = len(result) > 1 and _is_year(result[-1], text) and not mention.traits
        back = 2 if is_past_year else 1
        if result and (kept := _pair(type, result[-back], mention, text, asked)):
            result[-back:] = kept
        else:
            result.append(mention)
    return result


def with_shared_words(found: list[Mention], text: str) -> list[Mention]:
    """The same figures, where both ends of a range have the scale that one of them has."""
    result = found[:1]
    for mention in found[1:]:
        if _is_range(result[-1], mention, text):
            result[-1:] = _sharing_words(result[-1], mention, text)
        else:
            result.append(mention)
    return result


def _is_range(first: Mention, last: Mention, text: str) -> bool:
    joint = _RANGE.fullmatch(text, first.end, last.start)
    return bool(joint and (not joint["and"] or _BETWEEN.search(clause_before(text, first.start))))


def _pair(type: ValueType, first: Mention, last: Mention, text: str, asked: str) -> list[Mention]:
    """What stands for two neighbours, or [] if they have nothing to do with each other."""
    gap = text[first.end : last.start]
    if len(gap) > _LONGEST_GAP or gap != clause_before(text, last.start, len(gap)):
        return []
    joint, becomes = _is_range(first, last, text), _BECOMES.search(gap)
    came_from = _CAME_FROM.search(gap)
    is_tied = gap.strip() == "or" or (type == "duration" and gap.strip() in ("", "and"))
    if is_tied and _size(type, first) != _size(type, last):
        return [replace(first, unclear=True), replace(last, unclear=True)]
    if not (joint or becomes or came_from):
        return []
    lead = clause_before(text, first.start)
    if joint and type in ("number", "money"):
        first, last = _sharing_words(first, last, text)
    whole = [replace(each, start=first.start, end=last.end) for each in (first, last)]

    is_backwards = came_from and _CHANGE.search(lead) and _BECOMES.search(lead)
    if is_backwards or (becomes and (becomes["now"] or _CHANGE.search(lead[-60:] + gap))):
        if _BOTH_HOLD.search(gap) or not _are_alike(first, last):
            return [replace(first, unclear=True), replace(last, unclear=True)]
        old, new = reversed(whole) if is_backwards else whole
        return [old if _ASKS_OLD.search(asked) else new]
    if not joint or not _are_alike(first, last):
        return []
    wants_first, wants_last = bool(_ASKS_FIRST.search(asked)), bool(ASKS_LAST.search(asked))
    if wants_first != wants_last and _size(type, first) < _size(type, last):
        return whole[:1] if wants_first else whole[1:]
    written = " ".join(text[first.start : last.end].split())
    return [replace(each, caveat=written, unclear=True) for each in whole]


def _is_year(mention: Mention, text: str) -> bool:
    return bool(re.fullmatch(r"(?:19|20)\d\d", text[mention.start : mention.end]))


def _are_alike(first: Mention, last: Mention) -> bool:
    """Whether both are plainly values of their type, or neither is."""
    doubtful = {"bare number", "seldom a quantity", "year only", "code"}
    return doubtful.isdisjoint(first.traits) == doubtful.isdisjoint(last.traits)


def _size(type: ValueType, mention: Mention) -> Decimal:
    if type == "date":
        return Decimal(mention.value.replace("-", "").ljust(8, "0"))
    return durations.seconds(mention.value) or Decimal(mention.value.split()[0])


def _sharing_words(first: Mention, last: Mention, text: str) -> tuple[Mention, Mention]:
    """Give both ends the scale and the currency that one of them has, as in "$3-5 million"."""
    low, high = (money.parts(each.value) for each in (first, last))
    scale = numbers.scale_of(text[last.start : last.end])
    if not numbers.scale_of(text[first.start : first.end]) and low[0].scaleb(scale) <= high[0]:
        low = low[0].scaleb(scale), low[1]
    if not (low[1] or high[1]):
        return replace(first, value=numbers.plain(low[0])), last
    named, code = (last, high[1]) if first.traits else (first, low[1])
    return (
        replace(first, value=money.written(low[0], code), traits=named.traits),
        replace(last, traits=named.traits),
    )


def _with_short_starts(type: ValueType, found: list[Mention], text: str) -> Iterator[Mention]:
    """Add the values that borrow their last words: the 12 of "12–14 March", or "2 to 3 years"."""
    taken = 0
    for mention in found:
        if type in ("date", "duration"):
            short = _SHORT_START.search(text, max(taken, mention.start - 32), mention.start)
            if short and (first := _completed(type, short, mention, text)):
                yield first
        yield mention
        taken = mention.end


def _completed(type: ValueType, short: re.Match[str], last: Mention, text: str) -> Mention | None:
    """The value that the `short` words make with the ending of the `last`, if they make one."""
    reader = dates.mentions if type == "date" else durations.mentions
    words = text[last.start : last.end].split()
    for count in range(1, len(words)):
        said = " ".join([short["words"], *words[-count:]])
        for each in reader(said, said):
            is_whole = each.start < len(short["words"]) < each.end
            if is_whole and (type != "date" or len(each.value) == len(last.value)):
                start = short.start("words") + each.start
                return replace(last, start=start, end=short.end("words"), value=each.value)
    return None
