"""Which steps a selector means."""

import fnmatch
import os
import re
import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

from harness.core.errors import UsageError
from harness.core.patterns import WILDCARD, expand_braces
from harness.core.states import StepState
from harness.journal.steps import Step

_ID = re.compile(r"s0*(\d{1,9})(?:\s*(?:-|–|\.\.|to|through|到|至)\s*s?0*(\d{1,9}))?")
COMPARISON = re.compile(r"(?P<question>q\d+)\s*(?P<sign>[<>!]?=|[<>])\s*(?P<value>.+)", re.I)
_TABLE_WORDS = (
    "sampled",
    *("matched", "unsure", "unsupported", "skimmed", "unreviewed", "excluded"),
    *("accepted", "rejected", "flagged"),
)
CAUSE = re.compile(r"cause\s*[:：]\s*(\d{1,9})", re.IGNORECASE)
_LOOKED_UP = re.compile(
    rf"{CAUSE.pattern}|text[:：].+|before\s*#?\d+|#\d+\s*之?前的?", re.IGNORECASE
)
_EVERYTHING = {"all", "everything", "everything else", "rest", "所有", "全部", "其余", "剩下"}
_STATES = {
    **dict.fromkeys(["failed", "failures", "失败"], StepState.FAILED),
    **dict.fromkeys(["done", "finished", "已完成"], StepState.DONE),
    **dict.fromkeys(["skipped", "已跳过"], StepState.SKIPPED),
    **dict.fromkeys(["pending", "remaining"], StepState.PENDING),
}
_FILLER = re.compile(
    r"(?<!\S)(?:the|a|an|all|any|anything|everything|of|in|on|under|about|with|from|tagged|tag|"
    r"related|to|it|them|this|that|these|those|ones?|stuff|things?|docs?|documents?|files?|"
    r"sources?|steps?|items?|folder|directory)(?!\S)|"
    r"所有|全部|那些|这些|有关|关于|相关|文件夹|文档|文件|资料|内容|部分|目录|标签|类?的"
)
_HAN = re.compile("[\u3400-\u9fff]")
_QUOTES = "\"'`“”‘’「」《》"


def needs_lookup(selector: str) -> bool:
    """Whether the steps alone cannot answer it: `text:WORD`, `Q1=yes`, `before #2`, `cause:2`."""
    return bool(_LOOKED_UP.fullmatch(selector)) or is_about_table(selector)


def is_about_table(selector: str) -> bool:
    """Whether it asks about a research run's cells: `Q2>=2020-01-01`, `unsure`."""
    return selector.lower() in _TABLE_WORDS or bool(COMPARISON.fullmatch(selector))


def unquoted(text: str) -> str:
    return text.strip().strip(_QUOTES)


class Selector:
    """Matches selectors against the steps. `looked_up` answers those that `needs_lookup`."""

    def __init__(
        self, names: "Names", steps: Mapping[str, Step], looked_up: Mapping[str, frozenset[str]]
    ) -> None:
        self._names, self._steps, self._looked_up = names, steps, looked_up

    @classmethod
    def over(cls, steps: Sequence[Step], looked_up: Mapping[str, frozenset[str]]) -> Self:
        return cls(Names(steps), {step.id: step for step in steps}, looked_up)

    def match(self, selector: str) -> set[str]:
        looked_up = self._looked_up.get(selector)
        # A word such as `excluded` may also be the name of a folder.
        if looked_up or (looked_up is not None and selector.lower() not in _TABLE_WORDS):
            return set(looked_up)
        named, titled = self._names.named, self._names.titled
        phrase = unquoted(selector).casefold()
        bare = " ".join(_FILLER.sub(" ", phrase).split())
        if bare != phrase and (whole := self._keyword(phrase) or named(phrase)):
            return whole
        if not bare:
            pointing = phrase.endswith((" that", " this", " it", " these", " those", " them"))
            everything = phrase.startswith(("all ", "所有", "全部")) and not pointing
            return self._names.numbered() if everything else set()
        if found := self._keyword(bare) or named(bare) | titled(bare):
            return found
        words = [unquoted(word) for word in bare.split()]
        each = [self._keyword(word) or named(word) for word in words]
        together = set.intersection(*(n | titled(w) for n, w in zip(each, words, strict=True)))
        return together or (set.union(*each) if all(each) else set())

    def _keyword(self, phrase: str) -> set[str]:
        if found := _ID.fullmatch(phrase):
            return self._names.numbered(int(found[1]), int(found[2] or found[1]))
        if phrase in _EVERYTHING:
            return self._names.numbered()
        if phrase == "unchanged":
            return {step.id for step in self._steps.values() if step.is_unchanged}
        state = _STATES.get(phrase)
        return {step.id for step in self._steps.values() if step.state == state} if state else set()


class Names:
    """An index of the steps' numbers, names and titles, which a loop keeps between merges."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps

    def __len__(self) -> int:
        return len(self._steps)

    def numbered(self, first: int = 1, last: int = sys.maxsize) -> set[str]:
        """Find steps by number. They are numbered from 1, without gaps."""
        return {self._numbers[n] for n in range(max(first, 1), min(last, len(self)) + 1)}

    def named(self, phrase: str) -> set[str]:
        """Find steps by tag, folder, file name or glob. Braces in a step's name are plain text."""
        if found := self._named(phrase):
            return found
        try:
            alternatives = set(expand_braces(phrase)) - {phrase}
        except UsageError:
            return set()  # The receipt says that no step matches.
        return {id for alternative in alternatives for id in self._named(alternative)}

    def _named(self, phrase: str) -> set[str]:
        name = phrase.removeprefix("./").strip("/")
        if not name:
            return set()
        word = _singular(name.removeprefix("#"))
        found = {step.id for step in self._mentioning(word) if word in self._names_of(step)}
        if "/" in phrase.rstrip("/"):
            found |= {id for id, path in self._paths.items() if f"/{name}/" in f"/{path}/"}
        if WILDCARD.search(name):
            # A glob may start at any folder of the path, and its `*` spans folders.
            glob = re.compile(fnmatch.translate("*/" + name.replace("**/", "*")))
            found |= {id for id, path in self._paths.items() if glob.match(f"/{path}")}
        return found

    def titled(self, phrase: str) -> set[str]:
        words = _words(phrase)
        if not words.strip() or re.search(r"[*?/]", phrase):
            return set()
        wanted = words.strip() if _HAN.search(phrase) else words
        likely = self._mentioning(max(words.split(), key=len))
        return {step.id for step in likely if wanted in _words(step.title.casefold())}

    def _mentioning(self, word: str) -> list[Step]:
        """Return the steps whose path, title or tags contain the word: a cheap first filter."""
        return [step for step, label in self._labels if word in label]

    @cached_property
    def _numbers(self) -> dict[int, str]:
        return {int(step.id[1:]): step.id for step in self._steps}

    @cached_property
    def _labels(self) -> list[tuple[Step, str]]:
        return [(s, " ".join((s.source, s.title, *s.tags)).casefold()) for s in self._steps]

    @cached_property
    def _paths(self) -> dict[str, str]:
        return {step.id: step.source.casefold() for step in self._steps}

    def _names_of(self, step: Step) -> set[str]:
        path = os.path.normpath(f"/{self._paths[step.id].lstrip('/')}")
        parts = path.removeprefix(self._common_folder).split("/")
        names = (*parts, os.path.splitext(parts[-1])[0], *map(str.casefold, step.tags))
        return set(map(_singular, names))

    @cached_property
    def _common_folder(self) -> str:
        """The folders above all the sources (/home/ada/work/…) are not what a person means."""
        folders = {f"/{path}".rpartition("/")[0] or "/" for path in self._paths.values()}
        return os.path.dirname(os.path.commonpath(list(folders)))


def _words(text: str) -> str:
    words = re.findall(r"[\u3400-\u9fff]+|[^\W_\u3400-\u9fff]+", text)
    return f" {' '.join(map(_singular, words))} "


def _singular(word: str) -> str:
    return word.removesuffix("s") if len(word) > 3 else word
