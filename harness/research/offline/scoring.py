"""Noting where a question's terms stand in the sources, and scoring each passage by them."""

import math
import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache, reduce
from itertools import chain, compress, islice, pairwise
from operator import or_
from typing import NamedTuple

from harness.core.documents import Document
from harness.core.memo import Memo
from harness.research.offline.apparatus import apparatus, is_within
from harness.research.offline.passages import Passage, PassageKind, passages
from harness.research.offline.terms import (
    Related,
    Topic,
    are_related,
    has_relatives,
    is_character,
    is_everyday,
    terms,
    trigrams,
)

_PASSAGES = 5000  # in a stretch, so that the terms of a huge source are never all in memory
_LONGEST_KEPT = 200_000  # characters
_BYTES_A_TERM = 100  # at worst, as in Chinese, where each is a string of its own
_MOST_SEEN, _BYTES_IN_A_SET = 100_000, 50  # terms that a matcher remembers, and the size of each

Key = str | tuple[str, str] | Related  # a term, two side by side, or any form of one
Mask = int  # a set of keys, one bit each

RICH_VOCABULARY = 3000  # with this many words, a corpus holds most everyday ones by chance

# Each of these is a share of what a term is worth in the passage itself.
ABOVE = 0.6  # in the title or the heading
BESIDE = 0.4  # in the sentence before or after
PHRASE = 0.3  # extra, for two terms side by side as in the question
RELATED = 0.7  # for another form of the word, or a compound with it
EVERYDAY = 0.4  # towards covering a question, for a word such as "time" or "use"

LENGTH_PENALTY = 0.2  # how far a passage's score is divided by its length, from 0 to 1
FRAGMENT = 4  # a passage of fewer terms, such as a date on a letter, says too little
LEAD = 0.2  # what a passage gains by opening its source, where writers put what matters most
LEAD_CHARACTERS = 3000  # this far in, it gains half as much
ONLY_RELATED = 0.25  # the most that related words cover alone: "contact" is related to "contract"
STOP_WORD = 0.1  # a short word in this share of the passages carries no content
UNKNOWN_TERM = 3  # how much more a term is missed when no source has it


class Stretch(NamedTuple):
    """Passages in order, the terms of each, and all those terms as a set."""

    passages: list[Passage]
    terms: list[list[str]]
    vocabulary: frozenset[str]


_kept: Memo[Document, list[Stretch]] = Memo(30_000_000)


def stretches(document: Document) -> Iterable[Stretch]:
    """All the passages that may be quoted, which leaves out a paper's apparatus."""
    if len(document.text) > _LONGEST_KEPT:
        return _cut(document)
    if (whole := _kept.get(document)) is None:
        whole = list(_cut(document))
        held = sum(len(found) for stretch in whole for found in stretch.terms)
        _kept.keep(document, whole, len(document.text) + _BYTES_A_TERM * (held + 20))
    return whole


def _cut(document: Document) -> Iterator[Stretch]:
    wanted = passages(document)
    if left_out := apparatus(document):
        wanted = (each for each in wanted if not is_within(left_out, each.start, each.end))
    while some := list(islice(wanted, _PASSAGES)):
        found = [terms(document.text[start:end]) for start, end, _ in some]
        yield Stretch(some, found, frozenset(chain.from_iterable(found)))


class Match(NamedTuple):
    """A noted passage: its length in terms, and the keys in, beside and above it."""

    start: int
    end: int
    length: int
    own: Mask
    beside: Mask
    above: Mask


class Survey:
    """The passages that hold a wanted key or open a section that does, and how common keys are."""

    def __init__(self, keys: Iterable[Key], documents: Iterable[Document]) -> None:
        self.bits = {key: 1 << i for i, key in enumerate(dict.fromkeys(keys))}
        self.passages = 0
        self.terms = 0
        self.vocabulary: set[str] = set()
        self.fingerprints: list[int] = []  # break ties between sources, whatever their order
        self._pairs = frozenset(key for key in self.bits if isinstance(key, tuple))
        self._matcher = _matchers.get(tuple(self.bits)) or _Matcher(tuple(self.bits))
        self._patterns: defaultdict[Mask, int] = defaultdict(int)
        self._firsts = [0]
        # Flat columns, since a source of 50 MB can hold a million matches.
        self._reasons: list[Mask] = []
        self._places = array("I")
        self._masks: list[Mask] = []
        self._shared: dict[Mask, Mask] = {}
        for document in documents:
            self._read(document)
            self._firsts.append(len(self._reasons))
            self.fingerprints.append(fingerprint(document))
        self.holders = dict.fromkeys(self.bits, 0)  # How many passages hold each key.
        for pattern, count in self._patterns.items():
            for key, bit in self.bits.items():
                if pattern & bit:
                    self.holders[key] += count
        # From 0 for a corpus that says one thing, to 1 for one with a full vocabulary.
        self.richness = min(len(self.vocabulary) / RICH_VOCABULARY, 1)

    def matches(self, source: int, wanted: Mask) -> Iterator[Match]:
        """The source's passages that were noted for one of the wanted keys."""
        first, last = self._firsts[source : source + 2]
        place = iter(self._places[3 * first : 3 * last])
        mask = iter(self._masks[3 * first : 3 * last])
        noted = map(Match, place, place, place, mask, mask, mask)
        return compress(noted, map(wanted.__and__, self._reasons[first:last]))

    @property
    def noted(self) -> int:
        """How many passages were noted, in all the sources."""
        return len(self._reasons)

    def mask(self, keys: Iterable[Key]) -> Mask:
        return sum(map(self.bits.__getitem__, set(keys)))

    def _read(self, document: Document) -> None:
        title = heading = before = reason = 0
        previous = None
        for (start, end, kind), own, length in self._matched(document):
            opens = previous is PassageKind.HEADING
            runs_on = kind is previous is PassageKind.SENTENCE
            if reason and runs_on:
                self._masks[-2] = self._share(self._masks[-2] | own)
            if kind is PassageKind.HEADING:
                heading = own | heading if opens else own
                reason = own if _is_statement(document.text[start:end]) else 0
                above = title
            else:
                reason = own | heading if opens else own
                above = title | heading
            if reason:
                self._note(reason, Match(start, end, length, own, before if runs_on else 0, above))
            if previous is None and (kind is PassageKind.HEADING or _is_bare(document.text, end)):
                title = own
            previous, before = kind, own
        # A last heading has nothing under it to be quoted in its place.
        if previous is PassageKind.HEADING and before and not reason:
            self._note(before, Match(start, end, length, before, 0, title))

    def _note(self, reason: Mask, match: Match) -> None:
        self._reasons.append(self._share(reason))
        self._places.extend(match[:3])
        self._masks += match.own, match.beside, self._share(match.above)

    def _matched(self, document: Document) -> Iterator[tuple[Passage, Mask, int]]:
        """Count the document's passages, and give each with its keys and its length in terms."""
        for stretch in stretches(document):
            self._count(stretch)
            masks = self._matcher.masks(stretch.vocabulary)
            matching = set(masks)
            for passage, found in zip(stretch.passages, stretch.terms, strict=True):
                own = 0
                if held := matching.intersection(found):
                    own = reduce(or_, map(masks.__getitem__, held))
                    own = self._share(own | self.mask(self._pairs.intersection(pairwise(found))))
                    self._patterns[own] += 1
                yield passage, own, len(found)

    def _count(self, stretch: Stretch) -> None:
        self.passages += len(stretch.terms)
        self.terms += sum(map(len, stretch.terms))
        found = stretch.vocabulary - self.vocabulary
        # Pairs of Chinese characters are too many to keep once they have shown the corpus rich.
        kept = found if len(self.vocabulary) < RICH_VOCABULARY else filter(str.islower, found)
        self.vocabulary.update(filter(str.isalpha, kept))

    def _share(self, mask: Mask) -> Mask:
        """Equal masks as one object, which halves the memory of a large survey."""
        return self._shared.setdefault(mask, mask)


def fingerprint(document: Document) -> int:
    return zlib.crc32(document.text.encode(errors="replace"))


class _Matcher:
    """Tells which of some keys each term matches. It looks at a term once, in any survey."""

    def __init__(self, keys: tuple[Key, ...]) -> None:
        self._keys = keys
        bits = {key: 1 << i for i, key in enumerate(keys)}
        self._masks = {key: bit for key, bit in bits.items() if isinstance(key, str)}
        self._related = [
            (trigrams(key.term), bit) for key, bit in bits.items() if isinstance(key, Related)
        ]
        self._any_trigram = frozenset[str]().union(*(wanted for wanted, _ in self._related))
        self._seen: set[str] = set()

    def masks(self, vocabulary: frozenset[str]) -> dict[str, Mask]:
        """The terms that match any key, each with the keys that it matches."""
        if self._related and (new := vocabulary - self._seen):
            self._look_at(new)
        return {term: self._masks[term] for term in vocabulary.intersection(self._masks)}

    def _look_at(self, new: frozenset[str]) -> None:
        for term in new:
            if self._any_trigram.isdisjoint(own := trigrams(term)) or not has_relatives(term):
                continue
            if mask := sum(bit for wanted, bit in self._related if are_related(wanted, own)):
                self._masks[term] = self._masks.get(term, 0) | mask
        if len(self._seen) > _MOST_SEEN:
            self._seen = set()
        self._seen |= new
        _matchers.keep(self._keys, self, _BYTES_IN_A_SET * len(new))


_matchers: Memo[tuple[Key, ...], _Matcher] = Memo(30_000_000)


def _is_statement(heading: str) -> bool:
    """Whether a heading is long enough to say something itself, as the title of a slide may."""
    return len(heading.encode()) >= 36


def _is_bare(text: str, end: int) -> bool:
    """Whether a passage stands alone with no closing punctuation, as a title does."""
    return text[end - 1] not in ".。" and text.startswith("\n\n", end)


def weighted_keys(parts: tuple[Topic, ...]) -> dict[Key, float]:
    """What to look for, with weights: the terms, related words, and neighbours as phrases."""
    weights: dict[Key, float] = {}
    for part in parts:
        for term in part:
            weights |= _forms(term)
        for pair in pairwise(part):
            if not any(map(is_character, "".join(pair))):
                weights[pair] = PHRASE
    return weights


def _forms(term: str) -> dict[Key, float]:
    """The keys of one term. The term as written matches both, and so weighs 1."""
    if has_relatives(term):
        return {term: 1 - RELATED, Related(term): RELATED}
    return {term: 1}


class _Weights(dict[Mask, float]):
    """The weight of any set of keys, given that of each one."""

    def __init__(self, weights: dict[Mask, float]) -> None:
        self._each = weights

    def __missing__(self, mask: Mask) -> float:
        self[mask] = math.fsum([weight for bit, weight in self._each.items() if bit & mask])
        return self[mask]

    def around(self, match: Match) -> float:
        """What the context adds: only the keys that the passage itself lacks."""
        if not match.above | match.beside:
            return 0
        above = match.above & ~match.own
        return ABOVE * self[above] + BESIDE * self[match.beside & ~match.own & ~above]


class Scorer:
    """Scores passages by the rarity of the question's terms that they hold, each counted once."""

    def __init__(self, keys: Mapping[Key, float], survey: Survey) -> None:
        self._mean_length = survey.terms / survey.passages if survey.terms else 1
        self._weights = _Weights(
            {survey.bits[key]: weight * _rarity(key, survey) for key, weight in keys.items()}
        )

    def score(self, match: Match) -> float:
        worth = self._weights[match.own] * self.brevity(match.length) + self._weights.around(match)
        return worth * (1 + LEAD / (1 + match.start / LEAD_CHARACTERS))

    def brevity(self, length: int) -> float:
        relative = max(length / self._mean_length, 0.5)
        return min(length / FRAGMENT, 1) / (1 - LENGTH_PENALTY + LENGTH_PENALTY * relative)


class Coverage:
    """The share of a topic that a passage speaks to, from 0 to 1.

    The richer the corpus, the more its statistics are believed: a rare term counts for more than a
    common one, and a word that it never uses shows that the topic lies elsewhere. In one short
    source, or in many copies of one, neither shows anything, and all terms count alike.
    """

    def __init__(self, topic: Topic, survey: Survey) -> None:
        weights = {
            survey.bits[key]: share * _coverage_weight(term, survey)
            for term in topic
            for key, share in _forms(term).items()
        }
        total = math.fsum(weights.values())
        self._weights = _Weights({bit: weight / total for bit, weight in weights.items()})
        distinctive = _distinctive(topic)
        content = [term for term in distinctive if not _is_stop_word(term, survey)] or distinctive
        self._content = survey.mask(map(_any_form, content))
        self._as_written = survey.mask(content)

    def share(self, match: Match) -> float:
        if not (match.own | match.above) & self._content:
            return 0
        if not (match.own | match.above) & self._as_written:
            return min(self._weights[match.own | match.above], ONLY_RELATED)
        share = self._weights[match.own] + self._weights.around(match)
        # A term that the heading has too is the passage's subject, and no chance remark.
        if match.own & match.above & self._as_written:
            share += self._weights[match.own & match.above & (self._content | self._as_written)]
        return min(share, 1)


@lru_cache(maxsize=256)
def _distinctive(topic: Topic) -> Topic:
    return tuple(t for t in topic if not is_character(t) and not is_everyday(t)) or topic


def _is_stop_word(term: str, survey: Survey) -> bool:
    """Whether the term is short and all over a rich corpus, as "of" is in English."""
    is_common = survey.holders[term] > STOP_WORD * survey.passages
    return is_common and survey.richness == 1 and not has_relatives(term)


def _any_form(term: str) -> Key:
    return Related(term) if has_relatives(term) else term


def _rarity(key: Key, survey: Survey) -> float:
    return math.log((survey.passages + 2) / (survey.holders[key] + 1))


def _coverage_weight(term: str, survey: Survey) -> float:
    key = _any_form(term)
    rarity = _rarity(key, survey) / math.log(survey.passages + 2)
    # A pair of Chinese characters is often unknown only because it spans two words.
    if not survey.holders[key] and not is_character(term[0]):
        rarity *= UNKNOWN_TERM
    weight = 1 + survey.richness * (rarity - 1)
    return weight * EVERYDAY if is_everyday(term) else weight
