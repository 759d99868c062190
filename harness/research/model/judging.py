"""The host's judgement of one thing that a model says: its normal form, and whether it holds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from harness.core.questions import Question, ValueType
from harness.core.text import one_line
from harness.journal.research.evidence import Doubt, Finding, Item
from harness.research import values
from harness.research.values.quantities import quantities, tidied

_QUANTITIES = ("date", "duration", "number", "money")
_PROPER_NAMES = ("place", "name", "names")
_PUNCTUATION = " .。\"'“”‘’「」…"
_ABBREVIATION = re.compile(r"\b(?:[A-Z]|Inc|Ltd|Co|Corp|Jr|Sr|Bhd)\.$", re.IGNORECASE)
_DESCRIPTION = re.compile(r"^[a-z]+\b|\s[a-z]{4}")
_AFTER_CHOICE = re.compile(r"\s*[,;:.，；：。(（]\s*|\s+[-–—]\s+")
_ASIDE = re.compile(r"(.+?)\s*[(（]([^()（）]+)[)）]")
_SILENCE = re.compile(
    r"n/?a|none|null|nothing|unknown|no (?:answer|information|mention)|未提及|没有提到|未知"
    r"|(?:not (?:mentioned|stated|specified|found|addressed|applicable|available|provided)"
    r"|(?:the|this) \w+ (?:does not (?:say|state|mention|specify|address)|is silent))\b[^,;:(]*"
)
_NO = ("no", "false", "否", "不", "不是", "没有", "无")


@dataclass(frozen=True, slots=True)
class _Typed:
    """Words fitted to a type: a plain `value` if they have one, and the `rest` of them."""

    type: ValueType
    value: str = ""
    rest: str = ""
    is_misfit: bool = False


def judge(
    question: Question,
    value: str,
    caveat: str,
    working: str,
    fields: Mapping[str, str],
    findings: Sequence[Finding],
    source: str = "",
) -> Item | None:
    """Return what the model said as an item, with any doubt, or None if it is no answer.

    `findings` are the passages that it cites, and `source` the whole text, which settles how
    their dates and amounts read. Words that do not fit the type go to the caveat.
    """
    value, caveat, working = one_line(value), one_line(caveat), one_line(working)
    if _is_no_answer(question, value, caveat, fields, findings):
        return None
    passages = [finding.quote for finding in findings]
    source = source or "\n".join(passages)
    answer, row = _answer(question, value, source), _row(question, fields, source)
    rests = [f"{name}: {each.rest}" for name, each in row.items() if each.rest]
    caveat = "; ".join(dict.fromkeys(filter(None, [answer.rest, *rests, caveat])))
    typed = [*row.values()] if question.choices else [answer, *row.values()]

    is_computed = values.computes(working)
    said = "\n;\n".join([*(each.value for each in typed), caveat])
    results = values.worked_out(working, said, passages, source) if is_computed else []
    known = [*passages, *results]
    missing = [lack for each in typed for lack in _lacking(each, caveat, known, question, source)]
    lacks_name = question.type in _PROPER_NAMES and not answer.value
    check = partial(values.unsupported, passages=known, source=source, asked=question.text)
    missing += check(caveat, wants_name=lacks_name) + check("" if results else working)

    doubt = None
    if not findings:
        doubt, missing = Doubt.NO_PASSAGE, []
    elif any(each.is_misfit for each in (answer, *row.values())):
        doubt = Doubt.WRONG_TYPE
    elif is_computed and not _gives_value(results, answer):
        doubt = Doubt.WRONG_WORKING
    elif missing:
        doubt = Doubt.NOT_STATED
    return Item(
        value=answer.value,
        caveat=caveat,
        working=working,
        fields={name: each.value for name, each in row.items()},
        findings=tuple(findings),
        doubt=doubt,
        missing=tuple(dict.fromkeys(missing)),
    )


def _is_no_answer(
    question: Question,
    value: str,
    caveat: str,
    fields: Mapping[str, str],
    findings: Sequence[Finding],
) -> bool:
    """Whether it is only background, or says only that the source is silent."""
    if any(text.strip() for text in fields.values()):
        return False
    said = _plain(value or caveat)
    if not findings and _AFTER_CHOICE.split(said)[0] in _NO:
        return True
    if findings and (said in map(_plain, question.choices) or _plain(value) == "none"):
        return False
    return not said or bool(_SILENCE.fullmatch(said))


def _answer(question: Question, said: str, source: str) -> _Typed:
    """Fit the value to its question. Where the type was only inferred, other words may stand."""
    if not said:
        return _Typed("text")
    if question.choices:
        return _choice(question.choices, said)
    if question.type in (*_QUANTITIES, *_PROPER_NAMES):
        typed = _fitted(question.type, said, source)
        if typed.value or question.named_type:
            return typed
    elif _plain(said) in ("yes", "no"):
        return _Typed("text", _plain(said))
    return _Typed("text", _without_stop(said))


def _choice(choices: Sequence[str], said: str) -> _Typed:
    """Return the choice that the words begin with, as in "yes, after a year"."""
    for choice in sorted(choices, key=len, reverse=True):
        if _plain(said) == _plain(choice):
            return _Typed("text", choice)
        after = _AFTER_CHOICE.match(said, len(choice))
        if after and said.casefold().startswith(choice.casefold()):
            rest = said[after.end() :]
            return _Typed("text", choice, rest.rstrip(")）") if after[0].strip() in "(（" else rest)
    return _Typed("text", rest=said, is_misfit=True)


def _row(question: Question, fields: Mapping[str, str], source: str) -> dict[str, _Typed]:
    """Fit a row to the question's fields. A field that was not asked for is kept as it is."""
    given = {name.casefold(): one_line(said) for name, said in fields.items() if said.strip()}
    if not given:
        return {}
    row = {}
    for field in question.fields:
        said = given.pop(field.name.casefold(), "")
        is_blank = field.type != "text" and _SILENCE.fullmatch(_plain(said))
        row[field.name] = _fitted(field.type, "" if is_blank else said, source)
    return row | {name: _Typed("text", said) for name, said in given.items()}


def _fitted(type: ValueType, said: str, source: str) -> _Typed:
    """Split words into a value and the rest. A plain value of another type is a misfit."""
    if type == "text" or not said:
        return _Typed("text", said)
    if type in _QUANTITIES:
        value, rest = values.parted(type, said, source)
        return _Typed(type, value, rest, is_misfit=not value and _is_a_quantity(said))
    if _is_a_quantity(said):
        return _Typed(type, rest=said, is_misfit=True)
    name, aside = found.groups() if (found := _ASIDE.fullmatch(said)) else (said, "")
    name = values.normalise(type, _without_stop(name)) or ""
    if _DESCRIPTION.search(name) and not values.is_named(name, source):
        return _Typed(type, rest=said)
    return _Typed(type, name, aside)


def _is_a_quantity(said: str) -> bool:
    """Whether the words are one date, length of time or amount, and nothing else."""
    text = tidied(said).strip(_PUNCTUATION)
    whole = [each for each in quantities(text, text) if (each.start, each.end) == (0, len(text))]
    return any(each.kind != "percentage" and not each.value.startswith("--") for each in whole)


def _gives_value(results: Sequence[str], answer: _Typed) -> bool:
    """Whether a working's results are the answer's value, or else something in its words."""
    if answer.type in _QUANTITIES and answer.value:
        return answer.value in results
    return bool(results)


def _lacking(
    typed: _Typed, caveat: str, passages: Sequence[str], question: Question, source: str
) -> list[str]:
    """List what the passages lack of a value. Its sign may be in the `caveat`: "a loss"."""
    if typed.type in _PROPER_NAMES:
        between = "[;；,]" if typed.type == "place" else "[;；]"  # "Ontario, Canada" is two places.
        cited = "\n".join(passages)
        return [
            name
            for name in filter(None, map(str.strip, re.split(between, typed.value)))
            if not (
                values.is_named(name, cited) or values.bears_out(typed.type, name, cited, source)
            )
        ]
    return values.unsupported(
        typed.value,
        passages,
        source=source,
        asked=question.text,
        beside=caveat,
        is_money=typed.type == "money",
        wants_name=question.type in _PROPER_NAMES,
    )


def _without_stop(said: str) -> str:
    return said if _ABBREVIATION.search(said) else said.rstrip(".。")


def _plain(said: str) -> str:
    return said.strip(_PUNCTUATION).casefold()
