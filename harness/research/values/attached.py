"""Reading what a source attaches to a value: a sign, an offset, a denial, a qualifier, a unit.

What is understood changes the value or goes into its caveat. Whatever else touches the value, or
ties it to another, leaves it unclear.
"""

import re
from dataclasses import replace
from decimal import Decimal

from harness.core.questions import ValueType
from harness.research.values import dates, durations, money, numbers, pairs, scales
from harness.research.values.quantities import Quantity
from harness.research.values.text import Mention, clause_before, stem
from harness.research.values.working import moved


def _before(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{pattern})\s*$", re.IGNORECASE)


def _after(pattern: str) -> re.Pattern[str]:
    return re.compile(rf" ?(?:{pattern})", re.IGNORECASE)


_NOT = r"(?:\b(?:not|never|no longer|cannot|neither|nor|nicht)\b|n['’]t\b)"
_DENIED = _before(
    rf"{_NOT}(?: be)?(?: (?:on|in))?|\b(?:instead of|rather than|(?:up|down) from)"
    r"|[(,] ?(?:previously|formerly)|\(was|不是|而非"
)
_NEGATED = _before(rf"{_NOT}(?! (?:only|limited))(?:\s+[^\s,:]+){{0,6}}")
_QUALIFIER = _before(
    r"\b(?:at (?:least|most)|up to|about|around|approx(?:imately|\.)?|roughly|nearly|almost|circa"
    r"|(?:not? (?:be )?)?(?:more|less|fewer|greater|later|earlier|longer) than|in excess of"
    r"|(?:not (?:to )?)?exceed(?:s|ing)?|over|under|above|below|ca\.|(?:on or )?(?:before|after)"
    r"|m(?:in|ax)imum of)|[~≈<>≤≥]|大?约|至少|最多|不超过|不少于"
)
_RATE = _after(
    r"(?:per (?!cent)|/ ?)(?:(?:square|sq\.?|cubic|calendar|business|\d+) )?[^\W\d]+"
    r"|(?:an?|each|every) (?:hour|day|night|week|month|quarter|year|head)\b"
    r"|(?:each|apiece|annually|monthly|weekly|daily)\b(?! [a-z]{4})|p\.a\."
    r"|or (?:more|less|fewer|longer|later|earlier|above|below|so)\b|以[上下]|左右"
    r"|\(?(?:plus|\+|(?:ex|in)cl(?:uding|\.)?|before|after) (?:VAT|GST|tax(?:es)?|expenses)\b\)?"
)
_UNIT = re.compile(
    r"[ -]?(?:(?P<percent>%|per ?cent\b)|(?P<words>(?:[a-z]+ )?(?:[A-Za-z][a-z]+s|feet)\b"
    r"|[a-z]+(?=[.,;)]|$)"
    r"|(?:°|[A-Za-zµμ]{1,4})[A-Z²³]?(?:/[A-Za-z]+[²³]?)?(?!\w)|公[斤里顷]|千[克米瓦]|平方米|[吨克米斤]))"
)

_MINUS_BEFORE = _before(r"(?:^|[:：为是]|\b(?:is|was|were|of|at|to))\s*(minus|negative|[负−]|–\Z)")
_MINUS_AFTER = re.compile(r" ?(?:CR|Cr)\b|-(?= *(?:[\n;]|$))| in credit\b")
_OPENS_FIGURE = _before(r"(?:[:：|\t]|  |\b(?:is|was|were|of))\s*\(")
_CLOSES_FIGURE = re.compile(
    r"\)(?= *(?:[\n;|,.]|$|[$€£(]+\d)|  | (?:in|for|thousand|[mb]illion)\b)"
)
_LOSS = r"\b(loss|lost|deficit|decrease|decline|drop|fall|fell|overdrawn)(?:e?[sd])?\b"
_LOSS_BEFORE = _before(rf"(?<!\(){_LOSS}(?: (?:of|by|was|is)|:)?")
_LOSS_AFTER = _after(rf"(?:net )?{_LOSS}")
_SAYS_MINUS = re.compile(
    rf"{_LOSS}|\b(?:los[ei]|negative|minus|less\b|lower|down\b|below|reduc|decreas|declin|dropp|fall"
    r"|shr[aiu]nk|shortfall|outflow|credit|refund|discount|deduct)|\s[-−–]\s|[亏负降减]",
    re.IGNORECASE,
)
_ASKS_SIGNED = re.compile(
    r"\b(?:income|profit|earn|result|balance|change|growth|surplus|margin|return)", re.IGNORECASE
)

_OFFSET = re.compile(
    r"['’]?\s+(?:(?P<later>after|following)|(?P<earlier>before|prior to)|from|of)\s+"
    r"(?P<between>(?:[^\s,]+,?\s+){0,6})",
    re.IGNORECASE,
)
_UNREAD_OFFSET = _before(
    r"(?:day|night|week|month|year)s? (?:\w+ly )?(?:after|before|following|preceding|prior to)"
)
_STRAY_DAY = _before(r"\bday of|(?<!\d)\d\d?(?:st|nd|rd|th)?[/.-]?")
_YEARS = re.compile(r"(\d\d(\d\d))[-–/](\d\d)(?![-/.]?\d)")

# Signs and words that make a value part of a sum, a choice or a longer expression.
_TIED_BEFORE = _before(
    r"[\d)%] ?[+×*/^±=]|(?:\d[-:]|[±^–])\Z|\d [x-]|\b\d\d?(?:st|nd|rd|th)? (?:and|in)"
    r"|\b(?:originally|previously|formerly|used to be|no \w+ of)"
    r"|\b(?:plus|minus|times|twice|double|(?:multiplied|divided) by|(?:greater|lesser) of)"
    r"|(?:%|\b(?:percent|half|thirds?|quarters?|fifths?)) of(?: the)?|\bhalf(?: an?)?"
    rf"|\d\W? or|(?:{pairs.CHANGE}) by|分之"
)
_TIED_AFTER = _after(
    r"(?:[-–—+×x*/^±]|\+/-|or|to) ?[$€£]?\.?\d|(?<! )[:+]\d?(?<!:)|(?<! )[⁰¹²³⁴-⁹]{2}"
    r"|(?:plus|minus|less|times|multiplied|divided|out of|and an? \w+(?:er|rd|lf))\b"
    r"|-?(?:half|thirds?|quarters|fifths?|tenths?|dozen|hundred|thousand|grand|[mb]il\w*)\b"
    r"|(?:off|(?:more|less|higher|lower) than|below zero)(?!\w)|\d+/\d"
    r"|(?:\w+ )?(?:no longer|(?:is|was|does|has been) (?:not|waived|cancell?ed|withdrawn))\b"
    r"|(?:k|(?-i:M|MM|B))\b|[^.;\n]{0,80}\bwhichever\b"
)
_GOES_ON = re.compile(r"(?<=\d)[A-Za-z]|(?<=[a-z]) (?:\d|until\b)|(?<=\d) (?:until\b|in \d\d?\b)")


def understood(type: ValueType, found: list[Mention], text: str, asked: str) -> list[Mention]:
    """The mentions as the words around them mean them. A value that is denied is left out."""
    found = [each for each in found if not _DENIED.search(clause_before(text, each.start, 24))]
    if type in ("number", "money"):
        found = [_signed(type, each, text, asked) for each in found]
        found = [scales.applied(type, each, text) for each in found]
    if type == "date":
        found = [_offset(_doubted(each, text), text, asked) for each in found]
    is_quantity = type in ("date", "duration", "number", "money")
    if is_quantity:
        found = pairs.resolved(type, found, text, asked)

    kept = []
    for mention in found:
        lead = clause_before(text, mention.start)
        if is_quantity:
            mention, lead = _qualified(type, mention, lead, text, asked)
        is_unclear = mention.unclear or mention.other_reading or _NEGATED.search(lead)
        kept.append(replace(mention, unclear=bool(is_unclear)))
    return kept


def amounts(type: ValueType, found: list[Mention], text: str, asked: str) -> list[set[Decimal]]:
    """What each figure may amount to with its sign and its scale: one amount, if those are plain.

    Unlike `understood`, this chooses nothing: both ends of a range or a change are kept.
    """
    signed = [_signed(type, each, text, asked) for each in found]
    scaled = pairs.with_shared_words([scales.applied(type, each, text) for each in signed], text)
    return [
        {size.copy_sign(sign) for size in _readings(sizes) for sign in _readings(signs)}
        for signs, sizes in zip(signed, scaled, strict=True)
    ]


def says_minus(words: str) -> bool:
    """Whether the words speak of a loss or a fall, so that their figures need no sign."""
    return bool(_SAYS_MINUS.search(words))


def _readings(mention: Mention) -> list[Decimal]:
    return [money.parts(value)[0] for value in (mention.value, mention.other_reading) if value]


def _qualified(
    type: ValueType, mention: Mention, lead: str, text: str, asked: str
) -> tuple[Mention, str]:
    """Put the words that qualify a value in its caveat. Also return what is left of its `lead`."""
    words, end = [], mention.end
    if qualifier := _QUALIFIER.search(lead, max(0, len(lead) - 28)):
        words.append(qualifier[0].lower())
        lead = lead[: qualifier.start()]
    words.append(mention.caveat)
    if type == "number":
        unit, end = _unit(mention, text, asked)
        words.append(unit)
    while rate := _RATE.match(text, end):
        words.append(rate[0].strip(" ()"))
        end = rate.end()
    is_tied = (
        _TIED_BEFORE.search(lead, max(0, len(lead) - 24))
        or _TIED_AFTER.match(text, end)
        or (type in ("number", "money") and _GOES_ON.match(text, end))
    )
    caveat = " ".join(" ".join(words).split())
    return replace(mention, caveat=caveat, unclear=mention.unclear or bool(is_tied)), lead


def _unit(mention: Mention, text: str, asked: str) -> tuple[str, int]:
    """What a number measures or counts, unless the question says so, and where that ends."""
    found = _UNIT.match(text, mention.end)
    if found and found["percent"]:
        return "%", found.end()
    if not found or _TIED_AFTER.match(text, mention.end) or _RATE.match(text, mention.end):
        return scales.unit_of(scales.label_of(mention, text)), mention.end
    words = found["words"].split()
    if len(words) > 1 and len(words[0]) <= 3:  # "5 kg bags"
        del words[1]
    if len(words[0]) > 1 and words[0].isascii() and not stem(words[0]):
        return "", mention.end
    unit = " ".join(words)
    is_asked = len(unit) > 4 and stem(words[-1]) in map(stem, re.findall(r"\w+", asked))
    return "" if is_asked else unit, found.start("words") + len(unit)


def _signed(type: ValueType, mention: Mention, text: str, asked: str) -> Mention:
    """Read a minus that is written as brackets, as "CR", or in words."""
    amount, code = money.parts(mention.value)
    if amount <= 0:
        return mention
    negative = money.written(-amount, code) if type == "money" else numbers.plain(-amount)
    either = replace(mention, other_reading=negative)
    lead = clause_before(text, mention.start, 32)
    if lead.endswith("(") and (closing := _CLOSES_FIGURE.match(text, mention.end)):
        if _OPENS_FIGURE.search(lead):
            return replace(mention, value=negative, start=mention.start - 1, end=closing.end())
        # In a sentence, brackets hold an aside. At the end of a line they may be either.
        return mention if text.startswith((",", ".", ";", " "), closing.end()) else either
    if minus := _MINUS_AFTER.match(text, mention.end):
        return replace(mention, value=negative, end=minus.end(), unclear=code == "INR")  # crore?
    if minus := _MINUS_BEFORE.search(lead):
        return replace(mention, value=negative, start=mention.start - len(lead) + minus.start(1))
    if loss := _LOSS_BEFORE.search(lead) or _LOSS_AFTER.match(text, mention.end):
        if re.search(rf"{_LOSS}|\blose\b", asked, re.IGNORECASE):
            return mention
        is_signed = _ASKS_SIGNED.search(asked) and not loss[0].rstrip().endswith(" by")
        return replace(mention, value=negative) if is_signed else either
    return either if lead.endswith(("-", "- ", "−")) and ":" in lead[-4:] else mention


def _doubted(mention: Mention, text: str) -> Mention:
    """Doubt a date whose day was not read, a far year, and `2011-12`, which may be two years."""
    has_stray_day = mention.traits and _STRAY_DAY.search(clause_before(text, mention.start, 12))
    if has_stray_day or not "1000" <= mention.value < "2200":
        return replace(mention, unclear=True)
    found = _YEARS.match(text, mention.start)
    if not found or int(found[3]) != int(found[2]) + 1:
        return mention
    other = mention.value if mention.value != found[1] else str(int(found[1]) + 1)
    return replace(mention, end=found.end(), value=found[1], other_reading=other, caveat=found[0])


def _offset(mention: Mention, text: str, asked: str) -> Mention:
    """Work out "30 days after" a date. "Three years from" it may ask for either day."""
    lead = clause_before(text, mention.start)
    if not re.search(r"(?:day|night|week|month|year|anniversary)s?\b", lead, re.IGNORECASE):
        return mention
    for length in reversed(durations.mentions(lead, lead)):
        if not (offset := _OFFSET.fullmatch(lead, length.end)):
            continue
        is_plain = (offset["later"] or offset["earlier"]) and not offset["between"]
        day = dates.first_day(mention.value)
        if not day or mention.traits or mention.other_reading:
            return replace(mention, unclear=True)
        try:
            value = moved(day, Quantity("duration", length.value), -1 if offset["earlier"] else 1)
        except (ValueError, OverflowError):  # business days, which depend on holidays
            return replace(mention, unclear=True)
        if not is_plain and not pairs.ASKS_LAST.search(asked):
            return replace(mention, other_reading=value.isoformat())
        start = mention.start - len(lead) + length.start
        caveat = " ".join(text[start : mention.end].split())
        return Mention(start, mention.end, value.isoformat(), caveat=caveat, unclear=not is_plain)
    return replace(mention, unclear=True) if _UNREAD_OFFSET.search(lead) else mention
