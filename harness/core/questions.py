"""A question, with the type or the choices that its answers must have."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, get_args

from harness.core.text import one_line

ValueType = Literal[
    "date", "duration", "number", "money", "place", "name", "names", "text", "list", "rows"
]
MAX_FIELDS, MAX_NAME = 20, 40
_LONGEST_HEADLINE = 200
TYPES: tuple[ValueType, ...] = get_args(ValueType)
FIELD_TYPES: tuple[ValueType, ...] = (
    "date",
    "duration",
    "number",
    "money",
    "place",
    "name",
    "text",
)

_BRACKET = re.compile(r"\[([^\[\]]+)\]\s*$")
_ROWS = re.compile(r"\s*rows\s*(?:[:：](?P<fields>.*))?", re.IGNORECASE)
_TAKEN_NAME = re.compile(r"q?\d+|-.*|.*[<>=].*", re.IGNORECASE)
_SLASHED_CHOICE = re.compile(r"\s*n/a\b|[^/]+", re.IGNORECASE)
_DATE_FORMAT = re.compile(r"(?:(?:d+|m+|y+|day|month|year|年|月|日)(?:/|$))+", re.IGNORECASE)
_RATE = re.compile(
    r"[^/]+/(?:s|h|hr|hour|min|day|week|month|year|yr|k?g|[md]?l|k?m[2²3³]?|k?wh)", re.IGNORECASE
)

# The forms of a question that make its type plain. The first that fits decides.
_FORMS: list[tuple[ValueType, str]] = [
    # A condition, a reason, a yes or no, or two questions in one.
    ("text", r"^(?:when|who|where) (?:may|can|could|must|should|would|might)\b"),
    ("text", r"^(?:when|where) .*, (?:what|which|how|who|why|is|are|do|does|can)\b"),
    ("text", r"\b(?:and|or) (?:what|which|how|who|why|when|where)\b|\?.*\?"),
    ("text", "为什么|为何|如何|怎[么样]|是否|吗|？.*？"),
    ("duration", r"^(?:for |within )?how (?:long|much (?:time|notice))\b|多久|多长时间"),
    ("duration", "(?:多少|几)(?:个月|小时|分钟)|期限是多"),
    ("date", r"^when (?:is|are|was|were|do|does|did|will|has|have)\b"),
    ("date", r"^(?:(?:on|by|in) )?(?:what|which) (?:date|year)\b"),
    ("date", r"^what (?:is|was) the (?:\w+ ){0,2}date(?: of [\w ]+)?\W*$"),
    ("date", "什么时候|何时|哪一?[年天]|日期是(?:什么|多少)"),
    ("money", r"^how much\b.*\b(?:money|costs?|pa(?:y|id)|owed?|due|charged?|spen[dt]|worth)\b"),
    ("money", r"^how much (?:is|are|was|were) the\b|多少钱|多少[万亿]?[美欧]?元"),
    ("money", "(?:金额|价格|费用|总价)[是为]?多少"),
    ("number", r"^how many\b|(?:多少|几)[个人名位次家件台辆本张条份例所座种项]"),
    ("names", r"^who (?:are|were|wrote|signed)\b|哪些人|有谁"),
    ("name", r"^who (?:is|was|\w+ed)\b|是谁|^谁"),
    ("place", r"^where (?:is|are|was|were|do|does|did|will)\b"),
    ("place", r"^(?:in )?(?:what|which) (?:country|city)\b|哪里|哪儿|何地|哪个(?:国家|城市|省)"),
]


@dataclass(frozen=True, slots=True)
class Field:
    """One part of each row that a `[rows: …]` question asks for."""

    name: str
    type: ValueType = "text"


@dataclass(frozen=True, slots=True)
class Question:
    """One column of the table. Its text may end in a type, `[date]`, or in choices, `[yes|no]`.

    `name` is a short heading, and `instructions` tell a model how to answer. Both may be empty.
    """

    number: int
    text: str
    name: str = ""
    instructions: str = ""

    @property
    def id(self) -> str:
        return f"Q{self.number}"

    @property
    def label(self) -> str:
        """What heads its column where there is little room: its name, or else its id."""
        return self.name or self.id

    @property
    def heading(self) -> str:
        """What heads its column in an export: its id, and its name or else its wording."""
        return f"{self.id}. {self.name or self.wording}"

    @property
    def fields(self) -> tuple[Field, ...]:
        """The parts of each row, where the question ends in `[rows: service, amount money]`."""
        rows = _ROWS.fullmatch(self._bracket)
        listed = re.split("[,;，、]", rows["fields"] or "") if rows else []
        return tuple(_field(entry) for entry in listed if entry.strip())

    @property
    def needs_model(self) -> bool:
        """Whether it asks for a list or for rows, which only a model can pick out."""
        return self.type in ("list", "rows")

    @property
    def choices(self) -> tuple[str, ...]:
        """The allowed answers, where the question ends in a list of them."""
        return () if self.named_type else _choices(self._bracket)

    @property
    def named_type(self) -> ValueType | None:
        """The type that the question ends in, if it does."""
        if _ROWS.fullmatch(self._bracket):
            return "rows"
        named = self._bracket.strip().lower()
        return next((type for type in TYPES if type == named), None)

    @property
    def type(self) -> ValueType:
        """The type of its values: the one that it names, or that its form makes plain, or text."""
        if self.choices:
            return "text"
        return self.named_type or _inferred_type(self.text)

    @property
    def wording(self) -> str:
        """The question without its type or its list of choices."""
        if not self.choices and not self.named_type:
            return self.text
        return _BRACKET.sub("", self.text).strip() or self.text

    def in_other_words(self, text: str) -> str:
        """A new wording, with this question's named type unless it has or implies its own."""
        new = Question(self.number, text)
        if not text or not self.named_type or new.named_type or new.choices:
            return text
        return f"{text} [{self._bracket}]" if new.type in ("text", self.type) else text

    @property
    def _bracket(self) -> str:
        found = _BRACKET.search(self.text)
        return found[1] if found else ""


def problem(question: Question, others: Sequence[Question], *, has_model: bool) -> str:
    """Why the question cannot be asked beside the others, or '' if it can."""
    fields = [field.name.casefold() for field in question.fields]
    if question.type == "rows" and not fields:
        return "rows need their fields, as in [rows: service, amount money]"
    if len(fields) > MAX_FIELDS:
        return f"rows have at most {MAX_FIELDS} fields"
    if len(set(fields)) < len(fields):
        return "two of its fields have the same name"
    if question.needs_model and not has_model:
        return f"[{question.type}] needs a model to pick out the items: give --model"
    return name_problem(question, others)


def name_problem(question: Question, others: Sequence[Question]) -> str:
    """Why its name could not be typed in place of its id, or '' if it could."""
    if len(question.name) > MAX_NAME:
        return f"a name has at most {MAX_NAME} characters"
    if _TAKEN_NAME.fullmatch(question.name):
        return "a name cannot be a number or an id, start with -, or hold <, > or ="
    for other in others:
        if other.id != question.id and other.label.casefold() == question.name.casefold():
            return f"{other.id} is named “{other.name}” already"
    return ""


def headline(questions: Sequence[Question]) -> str:
    """The goal of a run that has no title: its one question, or a line that names its columns."""
    if len(questions) == 1:
        return questions[0].text
    return one_line(" · ".join(each.name or each.wording for each in questions), _LONGEST_HEADLINE)


def answered_in_words(questions: Sequence[Question]) -> list[Question]:
    """The questions that take a written answer. The host counts a typed or choice column.

    A run's only question takes one unless it names its type or its choices.
    """
    if len(questions) == 1:
        return [q for q in questions if q.named_type in (None, "text") and not q.choices]
    return [q for q in questions if q.type == "text" and not q.choices]


def _field(entry: str) -> Field:
    """Read `amount money`. A type alone, such as `date`, is the field's name too."""
    *name, last = entry.split()
    for type in FIELD_TYPES:
        if last.lower() == type:
            return Field(" ".join(name) or last, type)
    return Field(" ".join([*name, last]))


@lru_cache(maxsize=256)
def _inferred_type(text: str) -> ValueType:
    plain = " ".join(text.lower().split())
    return next((type for type, form in _FORMS if re.search(form, plain)), "text")


def _choices(listed: str) -> tuple[str, ...]:
    """Split `yes|no|n/a` or `yes/no`. A format or a unit, such as `DD/MM` or `km/h`, is no list."""
    listed = listed.strip()
    if "|" in listed:
        parts = listed.split("|")
    elif _DATE_FORMAT.fullmatch(listed) or _RATE.fullmatch(listed):
        return ()
    else:
        parts = _SLASHED_CHOICE.findall(listed)
    choices = tuple(part.strip() for part in parts if part.strip())
    return choices if len(choices) > 1 else ()
