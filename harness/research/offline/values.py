"""Choosing each source's answer to a typed question, by the words around each value.

Every mention of the type gets features, from how it is written and what stands around it. Their
weighted sum is the log odds that it is the answer. A person's corrections refit the weights.
The best value is sure only if `_doubt` has nothing against it.
"""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache

from harness.core.documents import Document
from harness.core.memo import Memo
from harness.core.questions import Question, ValueType
from harness.journal.research.evidence import Doubt
from harness.research.offline.apparatus import apparatus, is_within
from harness.research.offline.examples import Example
from harness.research.offline.terms import terms
from harness.research.values import dates, forms
from harness.research.values.text import HAN, Mention, passage_around, readable, stem

_REACH = 220  # characters to either side
_HEADING_REACH = 600
_LONGEST_ROW = 2000  # characters of a table's row to either side of a value
_HALF_AT = 8  # the distance in words at which closeness is halved
# What is left of a word's closeness beyond each kind of break.
_PAST_SENTENCE = 0.35
_PAST_VALUE = 0.5
_IN_ROW = 0.9  # the closeness of any word in the same row of a table
_PAST_PAUSE = {";": 0.6, "，": 0.6, ",": 0.95}

_TOKEN = re.compile(
    r"(?P<stop>(?<=[a-z)”\"\d])(?<!\b[A-Z][a-z])(?<!Inc|Ltd)[.?!](?=\s+[^a-z\s(]|\s*$)|[。；！？]"
    r"|\n\s*\n|\|\n|\n(?=[^a-z\n][^\n]{0,58}(?:\n|$)|[^\n:：]{1,30}[:：]))"
    rf"|(?=(?P<pair>[{HAN}]{{2}})).|[^\W_{HAN}]+|[{HAN}(“\":：,，;]"
)
_LABEL = re.compile(
    r"(?:^|[\n|;.。，；]|\s{3})\s*+([^\n|;.。，；:：]{2,40}?)\s*(?:[:：|][\s|]*|\n\s*| +)$"
)
_LINE_END = re.compile(r"[ .]*(?:\n|$)")
_NEXT_LABEL = re.compile(r"[^\n.。(]{0,30}(?:\w ?\([^\n)]{0,25}\) ?)?[:：]")
_HEADING = re.compile(
    r"(?:\n\n[# ]*|\d[.)]? +)((?:[A-Z][A-Za-z-]{2,}(?:[;,]? (?:of |and )?)?){1,4}) *(?:[.:]\s|\n)"
)
_CELL_HEADING = re.compile(r"^([^:]{1,60}): ")
# "Rent; $455" is a label and its value, as "Rent: $455" is.
_ROW_OF_TWO = re.compile(r"^([^\n;:]{2,40});(?= [^\n;:]{1,24}$)", re.MULTILINE)
_CELL_GAP = re.compile(";? +")
_TABLE_RULE = re.compile(r"^(\|.*)\n\|[-:| ]+$", re.MULTILINE)

Features = dict[str, float]

# Words that ask for a type of value, and say little about which one.
_GENERIC = frozenset(
    [*terms("date day time long period number amount name"), "日期", "时间", "金额", "数量", "名称"]
)
# Words in a label that say that its amount is not the whole.
_ONLY_A_PART = frozenset(terms("excluding exclusive excl sub subtotal"))
_ASKING = re.compile("什么时候|什么|多少|多久|多长|哪[一个些里]?|何时|[是的了吗谁几]")
_ASKS_FOR_SHARE = re.compile(r"%|percent|\b(?:rate|share|proportion)\b|率|比", re.IGNORECASE)
# A mention with one of these traits is seldom an answer, so it does not claim the words beside it.
_WEAK = frozenset(
    {"year only", "bare number", "code", "percentage", "unlisted", "one word", "ordinary words"}
)
_MOST_MENTIONS = 1000  # that are weighed in one source
_WEAK_REPEATS = 3  # how many weak mentions of one value are weighed
_END_OF_TEXT = 600  # characters from either end, at which being early or late counts half

# A mention's features add up to the log of the odds that it is the answer.
_COMMON_WEIGHTS: Features = {
    "any": -2.0,
    "question near": 5.0,
    "question present": 2.0,
    "label asked for": 2.0,
    "label not asked for": -1.5,
    "part of the question": -4.0,
    "plain label": 0.5,
    "heading asked for": 1.0,
    "repeated": 0.3,
}
_NAME_WEIGHTS: Features = {
    "any": -4.0,
    "question near": 1.0,
    "question present": 0.5,
    "question beside": 2.0,
    "label asked for": 3.0,
    "heading asked for": 0.5,
    "at both ends": 1.0,
    "much spoken of": 1.0,
    "describes another": -1.0,
    "capitals": -0.5,
    "early": 2.5,
    "repeated": 0.6,
    "company": 2.0,
    "person": 1.5,
    "institution": 0.5,
    "initial or title": 1.0,
    "described": 1.0,
    "given a short name": 1.5,
    "in a list": 1.0,
    "place": -3.0,
    "one word": -1.0,
    "an ordinary word": -0.5,
    "ordinary words": -3.0,
    "after an article": -2.0,
    "address": -2.5,
    "label": -4.0,
}
_WEIGHTS_BY_TYPE: dict[ValueType, Features] = {
    "date": {
        "any": -2.5,
        "early": 2.0,
        "first": 1.0,
        "only one": 1.5,
        "late": 1.0,
        "alone near the top": 1.0,
        "no day": -1.5,
        "year only": -2.5,
    },
    "duration": {
        "any": -3.5,
        "question near": 3.0,
        "question before": 1.5,
        "lasting": 2.0,
        "deadline": -1.0,
        "age": -2.0,
        "seldom a quantity": -1.5,
    },
    "number": {
        "question beside": 1.0,
        "code": -4.0,
        "seldom a quantity": -2.5,
        "percentage": -2.5,
        "percentage asked for": 2.0,
    },
    "money": {
        "largest": 1.5,
        "late": 0.5,
        "no currency": -0.5,
        "bare number": -5.0,
        "zero": -3.0,
        "only a part": -3.0,
    },
    "place": {"unlisted": -1.5},
    # One name is told from the others by the question. Several are those that the source is about.
    "name": _NAME_WEIGHTS | {"question near": 4.0, "question beside": 3.0, "in a list": 0.0},
    "names": _NAME_WEIGHTS,
}
_MOST_EXAMPLES = 40
_LEARNING_ROUNDS = 40
_LEARNING_RATE = 0.3
_TRUSTED_AT = 8  # with this many examples, the pull back to the set weights is twice its least

_OTHERS = 3  # candidates that are kept besides the chosen ones
# A sure value has this share of the question around it, or a column with so many examples.
_ENOUGH_OF_QUESTION = 0.75
_NEAR_ENOUGH = 0.45  # the mean closeness of the question's words to a sure value
_ENOUGH_EXAMPLES = 5
_AS_NEAR = 0.8  # A rival has this share of the chosen value's nearness to the question's words.
# In log odds:
_WORTH_SHOWING = -3.0
_SURE = 1.8
_CLEAR_LEAD = 1.5
_SAME_LIST = 3.0  # how far a name may fall behind the best and still be chosen


@dataclass(frozen=True, slots=True)
class Candidate:
    """A value that may answer the question, with the passage to quote for it.

    `source` is the document's index, and `score` is between 0 and 1. The `chosen` candidates give
    the cell its values. One that is chosen and has a `doubt` is a guess for a person to check.
    """

    source: int
    start: int
    end: int
    value: str
    caveat: str
    score: float
    chosen: bool
    doubt: Doubt | None

    @property
    def sure(self) -> bool:
        return self.chosen and not self.doubt


@dataclass(frozen=True, slots=True)
class _Option:
    """A mention that may answer the question. Mentions of equal values have the same `key`."""

    mention: Mention
    key: str
    features: Features


_Scored = list[tuple[float, _Option]]  # each with its log odds

_BYTES_A_FEATURE = 80
_kept: Memo[tuple[Question, Document, bool, str], list[_Option]] = Memo(20_000_000)


@dataclass(frozen=True, slots=True)
class _Surroundings:
    """Words are stems. `before` and `after` hold the nearest first, with their closeness."""

    before: list[tuple[str, float]]
    after: list[tuple[str, float]]
    label: frozenset[str]
    heading: frozenset[str]
    is_alone: bool  # on a line of its own


def find(
    question: Question, documents: Sequence[Document], examples: Sequence[Example] = ()
) -> list[Candidate]:
    """Each source's best few distinct values, source by source and best first."""
    weights = _fitted_weights(question, tuple(examples))
    is_taught = len(examples) >= _ENOUGH_EXAMPLES
    texts = (readable(document.text) for document in documents)
    order = dates.shared_order(texts) if question.type == "date" else ""
    found = []
    for source, document in enumerate(documents):
        scored = _scored(_kept_options(question, document, bool(examples), order), weights)
        ranked = _best_of_each_value(scored)
        count = _count_chosen(question, [odds for odds, _ in ranked])
        taken = {option.key for _, option in ranked[:count]}
        others = [(odds, option) for odds, option in scored if option.key not in taken]
        for odds, option in ranked[: count + _OTHERS]:
            mention = option.mention
            chosen = option.key in taken
            doubt = _doubt(odds, option, others, document, is_taught) if chosen else None
            if chosen and question.type == "names" and count == 1 and others:
                doubt = doubt or Doubt.RIVALS  # Several were asked for, and one may be among those.
            start, end = passage_around(document.text, mention.start, mention.end)
            score = 1 / (1 + math.exp(-odds / 2))
            own = Candidate(source, start, end, mention.value, mention.caveat, score, chosen, doubt)
            found.append(own)
            if chosen and mention.other_reading:
                found.append(replace(own, value=mention.other_reading, chosen=False, doubt=None))
    return found


def _doubt(
    odds: float, option: _Option, others: _Scored, document: Document, is_taught: bool
) -> Doubt | None:
    """Why a chosen value is not safe, if it is not. `others` are the values that were not chosen.

    In a column that is taught, the examples stand in for the question's words.
    """
    if odds < _SURE or not (is_taught or _is_asked_for(option.features)):
        return Doubt.NEAR_MATCH
    if option.mention.unclear or option.mention.other_reading:
        return Doubt.NOT_UNDERSTOOD
    if "first of a row" in option.features:
        return Doubt.RIVALS  # Nothing says which of "Sales: 20.00 1.20" is meant.
    for other_odds, other in others:
        if odds - other_odds < _CLEAR_LEAD or (not is_taught and _stands_as_near(other, option)):
            return Doubt.RIVALS
    if _is_scanned_figure(option.mention, document) and not option.features["repeated"]:
        return Doubt.SCANNED_ONCE
    return None


def _is_asked_for(features: Features) -> bool:
    """Whether most of the question stands close to a value, with all of its names and numbers."""
    return (
        features["question present"] >= _ENOUGH_OF_QUESTION
        and features["question near"] >= _NEAR_ENOUGH
        and "name or number missing" not in features
    )


def _stands_as_near(other: _Option, chosen: _Option) -> bool:
    """Whether the question's words fit both, so that only place or form could tell them apart."""
    if "part of the question" in other.features:
        return False
    if _is_weak(other.mention) and not _is_weak(chosen.mention):
        return False
    return other.features["question near"] >= _AS_NEAR * chosen.features["question near"]


def _is_scanned_figure(mention: Mention, document: Document) -> bool:
    """Whether OCR read its digits. A misread word is no longer a value, but a misread digit is."""
    has_digits = any(map(str.isdigit, document.text[mention.start : mention.end]))
    return has_digits and any(scan.start <= mention.start < scan.end for scan in document.scanned)


def _is_weak(mention: Mention) -> bool:
    return not _WEAK.isdisjoint(mention.traits)


def _scored(options: list[_Option], weights: Features) -> _Scored:
    """The options that are worth showing, best first."""
    scored = [(_log_odds(option.features, weights), option) for option in options]
    return sorted((pair for pair in scored if pair[0] > _WORTH_SHOWING), key=lambda pair: -pair[0])


def _best_of_each_value(scored: _Scored) -> _Scored:
    best: dict[str, tuple[float, _Option]] = {}
    for odds, option in scored:
        best.setdefault(option.key, (odds, option))
    return list(best.values())


def _count_chosen(question: Question, odds: list[float]) -> int:
    if not odds or odds[0] <= 0:
        return 0
    if question.type != "names":
        return 1
    return sum(each > max(0, odds[0] - _SAME_LIST) for each in odds)


def _kept_options(
    question: Question, document: Document, with_words: bool, order: str
) -> list[_Option]:
    """The options, which are wanted when a source is read and again when all are ranked."""
    asked = (question, document, with_words, order)
    if (found := _kept.get(asked)) is None:
        found = _options(*asked)
        features = sum(len(option.features) for option in found)
        _kept.keep(asked, found, len(document.text) + _BYTES_A_FEATURE * (features + 5))
    return found


def _options(
    question: Question, document: Document, with_words: bool, order: str = ""
) -> list[_Option]:
    """The mentions of the question's type. Only examples can weigh the words around one.

    `order` says whether the day or the month comes first in the other sources' dates.
    """
    text = _ROW_OF_TWO.sub(r"\1:", readable(document.text))
    if document.scanned:
        text = _as_asked(text, question.wording)
    found = forms.read(question.type, text, question.wording, order)
    left_out = apparatus(document) if found else ()
    found = [mention for mention in found if not is_within(left_out, mention.start, mention.end)]
    if not found:
        return []
    asked = _asked_words(question, text)
    named = _names_and_numbers(question.wording)
    if len(found) > _MOST_MENTIONS:
        found = _shortlist(found, text, asked)
    by_key: dict[str, list[Mention]] = defaultdict(list)
    for mention in found:
        by_key[forms.key(question.type, mention.value)].append(mention)
    solid = [mention for mention in found if not _is_weak(mention)]
    starts = [mention.start for mention in solid]
    solid_values = {mention.value for mention in solid}
    largest = _largest(solid) if question.type == "money" else None

    result = []
    rank = 0
    for key, alike in by_key.items():
        of_value = _value_features(alike, len(text))
        for count, mention in enumerate(alike):
            is_weak = _is_weak(mention)
            if is_weak and count >= _WEAK_REPEATS and not _is_labelled(text, mention):
                continue
            index = bisect_left(starts, mention.start)
            previous_end = solid[index - 1].end if index else 0
            index = bisect_left(starts, mention.end)
            next_start = starts[index] if index < len(starts) else len(text)
            context = _surroundings(text, mention, previous_end, next_start)

            features = dict.fromkeys(mention.traits, 1.0) | of_value
            features |= _question_features(asked, named, context)
            features["early"] = 1 / (1 + mention.start / _END_OF_TEXT)
            features["late"] = 1 / (1 + (len(text) - mention.end) / _END_OF_TEXT)
            if context.is_alone:
                features["alone near the top"] = features["early"]
            if count == 0 and not is_weak:
                rank += 1
                features["first"] = 1 / rank
            if text[mention.start : mention.end] in question.wording:
                features["part of the question"] = 1.0
            is_followed = _CELL_GAP.fullmatch(text, mention.end, next_start) and index < len(starts)
            if is_followed and question.type == "money":
                features["first of a row"] = 1.0
            if solid_values == {mention.value}:
                features["only one"] = 1.0
            if mention.value.partition(" ")[0] == "0":
                features["zero"] = 1.0
            if mention.value == largest:
                features["largest"] = 1.0
            if "percentage" in features and _ASKS_FOR_SHARE.search(question.wording):
                features["percentage asked for"] = features.pop("percentage")
            if with_words:
                features |= _word_features(context)
            result.append(_Option(mention, key, features))
    return result


def _as_asked(text: str, wording: str) -> str:
    """Mend the question's longer words where OCR misread one letter. Offsets do not change."""
    for word in re.findall(r"[^\W\d_]{5,}", wording):
        misread = "|".join(rf"{word[:at]}\S{word[at + 1 :]}" for at in range(len(word)))
        text = re.sub(rf"(?<!\w)(?!{word})(?:{misread})(?!\w)", word, text, flags=re.IGNORECASE)
    return text


def _shortlist(found: list[Mention], text: str, asked: dict[str, float]) -> list[Mention]:
    """The mentions with most of the question around them, and then the earliest, in order."""

    def share_missing(mention: Mention) -> float:
        around = text[max(0, mention.start - 100) : mention.end + 50].lower()
        return sum(share for word, share in asked.items() if word not in around)

    best = sorted(found, key=share_missing)[:_MOST_MENTIONS]
    return sorted(best, key=lambda mention: mention.start)


def _value_features(alike: list[Mention], length: int) -> Features:
    """What the mentions of one value share."""
    at_both_ends = alike[0].start < length * 0.15 and alike[-1].start > length * 0.85
    return {
        "any": 1.0,
        "repeated": min(math.log(len(alike)), 1.5),
        "at both ends": float(at_both_ends),
    }


def _largest(amounts: list[Mention]) -> str | None:
    values = (amount.value for amount in amounts)
    return max(values, key=lambda value: Decimal(value.split()[0]), default=None)


def _is_labelled(text: str, mention: Mention) -> bool:
    return text[max(0, mention.start - 4) : mention.start].rstrip().endswith((":", "："))


def _asked_words(question: Question, text: str) -> dict[str, float]:
    """The question's words, with shares that add up to 1. A word that is rare here has more."""
    lower = text.lower()
    weights = {}
    for word in _content_words(_ASKING.sub(" ", question.wording)) | _numbers(question.wording):
        count = lower.count(word)
        if not count:
            weights[word] = 0.1 if re.match(f"[{HAN}]", word) else 0.5
        else:
            weights[word] = 1 / (1 + math.log(count) / 4)
        if word in _GENERIC:
            weights[word] *= 0.4
    total = sum(weights.values())
    return {word: weight / total for word, weight in sorted(weights.items())}


def _names_and_numbers(wording: str) -> frozenset[str]:
    """The words that say of what a question asks, such as "Acme" and "2024"."""
    capitalised = [word for word in wording.split()[1:] if word[0].isupper()]
    return (_content_words(" ".join(capitalised)) - _GENERIC) | _numbers(wording)


def _question_features(
    asked: dict[str, float], named: frozenset[str], context: _Surroundings
) -> Features:
    near = dict.fromkeys(asked, 0.0)
    present = dict.fromkeys(asked, 0.0)
    for word, closeness in context.before + context.after:
        for match, likeness in _matches(word, tuple(asked)):
            near[match] = max(near[match], closeness * likeness)
            if closeness > 0.2:
                present[match] = max(present[match], likeness)
    features = {
        "question near": sum(asked[word] * near[word] for word in asked),
        "question present": sum(asked[word] * present[word] for word in asked),
    }
    if any(word in named and not present[word] for word in asked):
        features["name or number missing"] = 1.0
    beside = {word for word, closeness in context.before + context.after if closeness > 0.7}
    features["question beside"] = sum(asked[word] for word in asked if word in beside)
    leading = {word for word, closeness in context.before if closeness > 0.2}
    features["question before"] = sum(asked[word] for word in asked if word in leading)
    if not _ONLY_A_PART.isdisjoint(beside) and _ONLY_A_PART.isdisjoint(asked):
        features["only a part"] = 1.0
    if heading := context.heading:
        features["heading asked for"] = _share_asked(heading, asked)
    if label := context.label - _GENERIC:
        matched = _share_asked(label, asked)
        features["label asked for"] = matched
        features["label not asked for"] = 1 - matched
    elif context.label:
        features["plain label"] = 1.0  # such as "Date:"
    return features


def _share_asked(words: frozenset[str], asked: dict[str, float]) -> float:
    return sum(bool(_matches(word, tuple(asked))) for word in words) / len(words)


@lru_cache(maxsize=1 << 16)
def _matches(word: str, asked: tuple[str, ...]) -> tuple[tuple[str, float], ...]:
    """The asked words that a word is, or begins like: "publish" and "publication"."""
    matches = []
    for other in asked:
        shared = min(len(word), len(other), 5)
        if word == other:
            matches.append((other, 1.0))
        elif shared >= 4 and word[:shared] == other[:shared] and not word[0].isdigit():
            matches.append((other, 0.7))
    return tuple(matches)


def _word_features(context: _Surroundings) -> Features:
    features: Features = {}
    for side, around in (("before", context.before), ("after", context.after)):
        words = [("0" if word.isdigit() else word, closeness) for word, closeness in around]
        for word, closeness in reversed(words):
            if closeness > 0.15:
                features[f"{side}: {word}"] = closeness
        if words:
            features[f"just {side}: {words[0][0]}"] = 1.0
    return features


def _surroundings(text: str, mention: Mention, previous_end: int, next_start: int) -> _Surroundings:
    """The words around a mention, given where its neighbours of the same type end and start."""
    column, row = _column_and_row(text, mention)
    label = _label(text, mention.start, previous_end)
    if row:  # Other rows, and other columns' headings, say nothing of this cell.
        label |= _content_words(column)
        above = [(word, 1.0) for word in sorted(label | _numbers(column))]
        beside = [(word, _IN_ROW) for word in sorted(_content_words(row) | _numbers(row))]
        return _Surroundings(above, beside, label, _heading(text, mention.start), is_alone=False)
    earliest = max(0, mention.start - _REACH)
    tokens = list(_TOKEN.finditer(text, earliest, mention.start))
    starts_line = text[earliest : mention.start].rstrip(" ").endswith("\n")
    is_alone = (starts_line or (not earliest and not tokens)) and _LINE_END.match(text, mention.end)
    if (label or is_alone) and tokens and tokens[-1]["stop"]:
        tokens.pop()  # its label may stand on the line above
    before = _closeness(reversed(tokens), range(previous_end, mention.start))
    after = []
    if not _NEXT_LABEL.match(text, mention.end):
        following = _TOKEN.finditer(text, mention.end, mention.end + _REACH // 2)
        after = _closeness(following, range(mention.end, next_start), past_sentence=0.1)
    return _Surroundings(before, after, label, _heading(text, mention.start), bool(is_alone))


def _content_words(text: str) -> frozenset[str]:
    """The stems and Chinese pairs of a text, without function words and numbers."""
    return frozenset(term for term in terms(text) if len(term) > 1 and not term.isdigit())


def _numbers(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\b\d+\b", text))


def _closeness(
    tokens: Iterable[re.Match[str]], own: range, past_sentence: float = _PAST_SENTENCE
) -> list[tuple[str, float]]:
    words: list[tuple[str, float]] = []
    share = 1.0
    for token in tokens:
        if token["stop"]:
            share *= past_sentence
            if share < 0.1:
                break
            continue
        share *= _PAST_PAUSE.get(token[0], 1.0)
        closeness = share * _HALF_AT / (_HALF_AT + len(words))
        if token.start() not in own:
            closeness *= _PAST_VALUE
        words.append((token["pair"] or _stem(token[0]), closeness))
    return words


def _label(text: str, start: int, previous_end: int) -> frozenset[str]:
    """The few words that name a value in a form, as in "Due date: 3 May"."""
    lead = text[max(previous_end, start - 60) : start]
    if start - 60 > previous_end:
        lead = "x" * 41 + lead  # the cut is not the start of a label
    found = _LABEL.search(lead)
    if not found or len(found[1].split()) > 4:
        return frozenset()
    gap = lead[found.end(1) :]
    is_marked = re.search(r"[:：|]", gap)
    if "\n" in gap and not is_marked:
        return frozenset()
    ends_line = re.match(r"[^\n]{0,24}(?:\n|$)", text[start : start + 26])
    return _content_words(found[1]) if is_marked or ends_line else frozenset()


def _heading(text: str, start: int) -> frozenset[str]:
    """The words of the nearest heading above, on a line of its own or leading into a paragraph."""
    headings = _HEADING.findall(text, max(0, start - _HEADING_REACH), start)
    return _content_words(headings[-1]) if headings else frozenset()


def _column_and_row(text: str, mention: Mention) -> tuple[str, str]:
    """The heading over a cell of a table, and what else its row holds. Elsewhere, ''.

    The readers write a row as "Item: Rent; 2024: $455". A plain text may hold a Markdown table.
    """
    line = text.rfind("\n", 0, mention.start) + 1
    if mention.start - line > _LONGEST_ROW:
        return "", ""
    lead = text[line : mention.start]
    rest = text[mention.end : mention.end + _LONGEST_ROW].partition("\n")[0]
    if lead.startswith("|"):
        header = _TABLE_RULE.search(text, max(text.rfind("\n\n", 0, line), 0), line)
        headings = header[1].split("|") if header else []
        column = lead.count("|")
        return (headings[column], f"{lead} {rest}") if column < len(headings) else ("", "")
    heading = _CELL_HEADING.match(lead.rpartition("; ")[2])
    cells = f"{lead} {rest}".split("; ")
    if heading and len(cells) > 1 and all(map(_CELL_HEADING.match, cells[1:])):
        return heading[1], " ".join(_CELL_HEADING.sub("", cell) for cell in cells)
    return "", ""


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    return stem(word) or word.lower()


def _log_odds(features: Features, weights: Features) -> float:
    return sum(weights.get(name, 0.0) * amount for name, amount in features.items())


@lru_cache(maxsize=16)
def _fitted_weights(question: Question, examples: tuple[Example, ...]) -> Features:
    """Fit the weights to the examples, by gradient ascent on their likelihood.

    Each weight is pulled back to where it was set, and the harder the fewer the examples are.
    """
    prior = _COMMON_WEIGHTS | _WEIGHTS_BY_TYPE.get(question.type, {})
    contests = [
        contest
        for example in examples[-_MOST_EXAMPLES:]
        for contest in _contests(question, example)
    ]
    weights = defaultdict(float, prior)
    squares: Features = defaultdict(lambda: 1.0)
    for _ in range(_LEARNING_ROUNDS if contests else 0):
        slope: Features = defaultdict(float)
        for right, wrong in contests:
            _add_expected(slope, right, weights, 1)
            _add_expected(slope, right + wrong, weights, -1)
        for name, amount in slope.items():
            amount -= (1 + _TRUSTED_AT / len(examples)) * (weights[name] - prior.get(name, 0.0))
            squares[name] += amount**2
            weights[name] += _LEARNING_RATE * amount / math.sqrt(squares[name])
    return dict(weights)


def _contests(question: Question, example: Example) -> list[tuple[list[Features], list[Features]]]:
    """Pairs of right and wrong mentions: one of the right ones should beat all the wrong ones.

    "No answer" takes part as a mention without features, whose log odds are always 0.
    """
    prior = _COMMON_WEIGHTS | _WEIGHTS_BY_TYPE.get(question.type, {})
    found = _options(question, example.document, with_words=True)
    keys = {forms.key(question.type, value) for value in example.values}
    if not keys:
        keys = {option.key for option in found if _is_quoted(option, example)}
    wrong = [option.features for option in found if option.key not in keys]
    wrong = sorted(wrong, key=lambda features: -_log_odds(features, prior))[:30]
    contests = []
    for key in sorted(keys):
        holding = [option for option in found if option.key == key]
        quoted = [option for option in holding if _is_quoted(option, example)]
        if holding:
            contests.append(([option.features for option in quoted or holding], [*wrong, {}]))
    said_none = not example.values and not example.spans
    if said_none or (question.type == "names" and contests):
        contests.append(([{}], wrong))
    return contests


def _is_quoted(option: _Option, example: Example) -> bool:
    return any(start <= option.mention.start < end for start, end in example.spans)


def _add_expected(slope: Features, rivals: list[Features], weights: Features, sign: int) -> None:
    """Add each rival's features to the slope, in proportion to its chance of winning."""
    scores = [_log_odds(features, weights) for features in rivals]
    best = max(scores)
    odds = [math.exp(score - best) for score in scores]
    total = sum(odds)
    for features, share in zip(rivals, odds, strict=True):
        if share / total > 0.002:
            for name, amount in features.items():
                slope[name] += sign * amount * share / total
