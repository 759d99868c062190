"""What a model claims that a source says, and how its claims become one answer."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Self

from pydantic import BeforeValidator, model_validator

from harness.core.questions import Question
from harness.core.text import one_line
from harness.journal.research.evidence import Answer, Doubt, Item
from harness.models.shapes import Items, Shape, Texts, asking
from harness.research.model import judging
from harness.research.model.numbering import Numbered, Source
from harness.research.table.cells import SEPARATOR, takes_several

_MOST_CITES = 8  # that the schema allows one item, so that a weak model does not count on for ever
_FIRST_CITED, _ALSO_CITED = 3.0, 2.0  # the scores of an item's findings
_LONGEST_REJECTED = 300


def _spelled_out(given: object) -> object:
    """Take a boolean, a number, a list or null for the text that was asked for."""
    match given:
        case bool():
            return "yes" if given else "no"
        case None:
            return ""
        case str() | int() | float():
            return one_line(str(given))
        case list():
            return SEPARATOR.join(str(_spelled_out(each)) for each in given)
    return given


_Words = Annotated[str, BeforeValidator(_spelled_out)]


class Claim(Shape):
    """One item of a reply, as the model gave it.

    A `near` one may not be what was asked for, and a `pictured` one was read in a scan's picture.
    """

    cites: Annotated[Texts, asking(items={"type": "integer"}, maxItems=_MOST_CITES)] = ()
    working: _Words = ""
    value: _Words = ""
    fields: Annotated[Mapping[str, _Words], BeforeValidator(lambda given: given or {})] = {}
    caveat: _Words = ""
    near: Annotated[bool, BeforeValidator(lambda given: given or False)] = False
    pictured: Annotated[bool, BeforeValidator(lambda given: given or False)] = False

    @model_validator(mode="after")
    def _is_filled_in(self) -> Self:
        """A weak model copies the empty form. That does not say that the source is silent."""
        if not (self.cites or self.value or self.caveat or any(self.fields.values())):
            raise ValueError("the item is blank")
        return self


class Entry(Shape):
    """The items for one question. If one does not fit, the question is asked again."""

    question: str
    items: list[Claim]


class Entries(Shape):
    answers: Items[Entry]

    def by_question(self, questions: Sequence[Question]) -> dict[Question, list[Claim]]:
        """Return the claims for these questions. One that the model passed over is missing."""
        by_id = defaultdict[str, list[Claim]](list)
        for entry in self.answers:
            by_id[entry.question.partition(":")[0].strip().upper()] += entry.items
        return {question: by_id[question.id] for question in questions if question.id in by_id}


@dataclass(slots=True)
class Gathered:
    """What a model says of one source for one question, in one reply or in several.

    `cited` has the passages that it names, and `rejected` the citations that name none.
    `pictured` has the passages whose page the model saw as a picture.
    """

    source: Source
    question: Question
    items: list[Item] = field(default_factory=list)
    cited: set[Numbered] = field(default_factory=set)
    rejected: list[str] = field(default_factory=list)
    pictured: set[Numbered] = field(default_factory=set)

    def add(self, claims: Iterable[Claim], shown: Iterable[Numbered]) -> None:
        """Judge a reply's claims. Only a passage that its call was `shown` can be cited."""
        by_number = {str(passage.number): passage for passage in shown}
        in_picture = [each for each in by_number.values() if each in self.pictured]
        for claim in claims:
            cites = dict.fromkeys(cite.strip("[] ") for cite in claim.cites)
            passages = [by_number[cite] for cite in cites if cite in by_number]
            is_pictured = claim.pictured and bool(in_picture)
            if is_pictured and not passages:  # The page's first words lead a person to it.
                passages = in_picture[:1]
            self.cited.update(passages)
            self.rejected += (_as_rejected(cite) for cite in cites if cite not in by_number)
            findings = [
                self.source.finding(self.question.id, each, _ALSO_CITED if n else _FIRST_CITED)
                for n, each in enumerate(passages)
            ]
            fields = claim.fields if self.question.fields else {}
            doubt = Doubt.NEAR_MATCH if claim.near else None
            doubt = Doubt.PICTURE_ONLY if is_pictured else doubt
            for value in self._values(claim):
                self.items += self._judged(
                    Item(value, claim.caveat, claim.working, fields, tuple(findings), doubt)
                )

    def answer(self) -> Answer:
        """Make one answer of the items. Those that say the same become one."""
        alike = defaultdict[Hashable, list[Item]](list)
        for item in self.items:
            alike[self._identity(item)].append(item)
        items = [_credited(item) for group in alike.values() for item in self._as_one(group)]
        answer = Answer.of(self.question.id, items, list(dict.fromkeys(self.rejected)))
        return replace(answer, skimmed=self.source.is_skimmed)

    def _values(self, claim: Claim) -> list[str]:
        """The claim's value, or each name if it has put several into one."""
        names = re.split("[;；](?![^(]*\\))", claim.value) if self.question.type == "names" else []
        return [name.strip() for name in names if name.strip()] or [claim.value]

    def _judged(self, said: Item) -> list[Item]:
        """The item as the host judges it, or nothing if it is no answer."""
        parts = said.value, said.caveat, said.working, said.fields, said.findings
        item = judging.judge(self.question, *parts, source=self.source.document.text)
        if item is None:
            return []
        starts = {passage.start for passage in self.pictured}
        if item.doubt is Doubt.NOT_STATED and any(f.start in starts for f in item.findings):
            return [replace(item, doubt=Doubt.PICTURE_ONLY)]
        # The host can add to a model's doubt, but not lift it.
        if said.doubt in (Doubt.NEAR_MATCH, Doubt.PICTURE_ONLY):
            return [replace(item, doubt=item.doubt or said.doubt)]
        return [item]

    def _as_one(self, alike: Sequence[Item]) -> list[Item]:
        """Unite items of one value, keeping every passage and caveat, and judge them anew."""
        first = alike[0]
        if len(alike) == 1:
            return [first]
        findings = {finding.start: finding for item in alike for finding in item.findings}
        caveats = {item.caveat.casefold(): item.caveat for item in alike if item.caveat}
        united = replace(
            first,
            caveat=SEPARATOR.join(caveats.values()),
            working=next((item.working for item in alike if item.working), ""),
            findings=tuple(findings.values()),
        )
        # A misfit's words have moved to its caveat, where a second judging would let them pass.
        return [united] if first.doubt is Doubt.WRONG_TYPE else self._judged(united)

    def _identity(self, item: Item) -> Hashable:
        """What two items have in common if they say the same."""
        if self.question.type == "rows":  # An invoice may have the same line in two places.
            return item.text.casefold(), item.findings[:1]
        if self.question.type == "list":  # The same amount may be two different fees.
            return item.text.casefold()
        if self.question.type in ("name", "names"):
            return "".join(filter(str.isalnum, item.gist.casefold()))
        return item.gist.casefold()


def has_rivals(question: Question, answer: Answer) -> bool:
    """Whether there are rivals that their passages could settle, as they cannot a picture's."""
    is_pictured = any(item.doubt is Doubt.PICTURE_ONLY for item in answer.items)
    return len(answer.items) > 1 and not takes_several(question) and not is_pictured


def _credited(item: Item) -> Item:
    """Note on each of the item's findings what the model read in it."""
    return replace(item, findings=tuple(replace(each, claim=item.text) for each in item.findings))


def _as_rejected(cite: str) -> str:
    return one_line(f"passage {cite}" if cite.isdecimal() else cite, _LONGEST_REJECTED)
