"""Choosing each source's answer to a typed question, by the words around each value.

Every mention of the type gets features, from how it is written and what stands around it. Their
weighted sum is the log odds that it is the answer. A person's corrections refit the weights.
"""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from harness.core.documents import Document
from harness.core.questions import Question, ValueType
from harness.research.offline.examples import Example
from harness.research.offline.terms import terms
from harness.research.values import forms
from harness.research.values.text import HAN, Mention, passage_around, readable, stem

_REACH = 220  # characters to either side
_HEADING_REACH = 600
_HALF_AT = 8  # the distance in words at which closeness is halved
# What is left of a word's closeness beyond each kind of break.
_PAST_SENTENCE = 0.35
_PAST_VALUE = 0.5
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
_NEXT_LABEL = re.compile(r"[^\n.。(]{0,30}[:：]")
_HEADING = re.compile(
    r"(?:\n\n[# ]*|\d[.)]? +)((?:[A-Z][A-Za-z-]{2,}(?:[;,]? (?:of |and )?)?){1,4}) *(?:[.:]\s|\n)"
)
_TABLE_RULE = re.compile(r"^(\|.*)\n\|[-:| ]+$", re.MULTILINE)

Features = dict[str, float]

# Words that ask for a type of value, and say little about which one.
_GENERIC = frozenset(
    [*terms("date day time long period number amount name"), "日期", "时间", "金额", "数量", "名称"]
)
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
    "money": {"largest": 1.5, "late": 0.5, "no currency": -0.5, "bare number": -5.0},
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
_ENOUGH_OF_QUESTION = 0.6
_ENOUGH_EXAMPLES = 5
# In log odds:
_WORTH_SHOWING = -3.0
_SURE = 1.5
_CLEAR_LEAD = 1.0
_SAME_LIST = 3.0  # how far a name may fall behind the best and still be chosen


@dataclass(frozen=True, slots=True)
class Candidate:
    """A value that may answer the question, with the passage to quote for it.

    `source` is the document's index, and `score` is between 0 and 1. The `chosen` candidates give
    the cell its values. One that is chosen and not `sure` is a guess for a person to check.
    """

    source: int
    start: int
    end: int
    value: str
    score: float
    chosen: bool
    sure: bool


@dataclass(frozen=True, slots=True)
class _Option:
    """A mention that may answer the question. Mentions of equal values have the same `key`."""

    mention: Mention
    key: str
    features: Features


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
    found = []
    for source, document in enumerate(documents):
        ranked = _ranked(_options(question, document, with_words=bool(examples)), weights)
        count = _count_chosen(question, [odds for odds, _ in ranked])
        runner_up = ranked[count][0] if count < len(ranked) else -math.inf
        for place, (odds, option) in enumerate(ranked[: count + _OTHERS]):
            mention = option.mention
            chosen = place < count
            is_asked_for = option.features["question present"] >= _ENOUGH_OF_QUESTION
            is_clear = odds >= _SURE and odds - runner_up >= _CLEAR_LEAD
            sure = chosen and is_clear and (is_asked_for or is_taught) and not mention.other_reading
            start, end = passage_around(document.text, mention.start, mention.end)
            score = 1 / (1 + math.exp(-odds / 2))
            found.append(Candidate(source, start, end, mention.value, score, chosen, sure))
            if chosen and mention.other_reading:
                other = mention.other_reading
                found.append(Candidate(source, start, end, other, score, False, False))
    return found


def _ranked(found: list[_Option], weights: Features) -> list[tuple[float, _Option]]:
    """The best mention of each value with its log odds, best first."""
    scored = [(_log_odds(option.features, weights), option) for option in found]
    best: dict[str, tuple[float, _Option]] = {}
    for odds, option in sorted(scored, key=lambda pair: -pair[0]):
        if odds > _WORTH_SHOWING:
            best.setdefault(option.key, (odds, option))
    return list(best.values())


def _count_chosen(question: Question, odds: list[float]) -> int:
    if not odds or odds[0] <= 0:
        return 0
    if question.type != "names":
        return 1
    return sum(each > max(0, odds[0] - _SAME_LIST) for each in odds)


def _options(question: Question, document: Document, with_words: bool) -> list[_Option]:
    """The mentions of the question's type. Only examples can weigh the words around one."""
    text = readable(document.text)
    found = forms.mentions(question.type, text, text)
    if not found:
        return []
    asked = _asked_words(question, text)
    if len(found) > _MOST_MENTIONS:
        found = _shortlist(found, text, asked)
    by_key: dict[str, list[Mention]] = defaultdict(list)
    for mention in found:
        by_key[forms.key(question.type, mention.value)].append(mention)
    solid = [mention for mention in found if _WEAK.isdisjoint(mention.traits)]
    starts = [mention.start for mention in solid]
    largest = _largest(solid) if question.type == "money" else None

    result = []
    rank = 0
    for key, alike in by_key.items():
        of_value = _value_features(alike, len(text))
        for count, mention in enumerate(alike):
            is_weak = not _WEAK.isdisjoint(mention.traits)
            if is_weak and count >= _WEAK_REPEATS and not _is_labelled(text, mention):
                continue
            index = bisect_left(starts, mention.start)
            previous_end = solid[index - 1].end if index else 0
            index = bisect_left(starts, mention.end)
            next_start = starts[index] if index < len(starts) else len(text)
            context = _surroundings(text, mention, previous_end, next_start)

            features = dict.fromkeys(mention.traits, 1.0) | of_value
            features |= _question_features(asked, context)
            features["early"] = 1 / (1 + mention.start / _END_OF_TEXT)
            features["late"] = 1 / (1 + (len(text) - mention.end) / _END_OF_TEXT)
            if context.is_alone:
                features["alone near the top"] = features["early"]
            if count == 0 and not is_weak:
                rank += 1
                features["first"] = 1 / rank
            if text[mention.start : mention.end] in question.wording:
                features["part of the question"] = 1.0
            if mention.value == largest:
                features["largest"] = 1.0
            if "percentage" in features and _ASKS_FOR_SHARE.search(question.wording):
                features["percentage asked for"] = features.pop("percentage")
            if with_words:
                features |= _word_features(context)
            result.append(_Option(mention, key, features))
    return result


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
    for word in _content_words(_ASKING.sub(" ", question.wording)):
        count = lower.count(word)
        if not count:
            weights[word] = 0.1 if re.match(f"[{HAN}]", word) else 0.5
        else:
            weights[word] = 1 / (1 + math.log(count) / 4)
        if word in _GENERIC:
            weights[word] *= 0.4
    total = sum(weights.values())
    return {word: weight / total for word, weight in sorted(weights.items())}


def _question_features(asked: dict[str, float], context: _Surroundings) -> Features:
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
    beside = {word for word, closeness in context.before + context.after if closeness > 0.7}
    features["question beside"] = sum(asked[word] for word in asked if word in beside)
    leading = {word for word, closeness in context.before if closeness > 0.2}
    features["question before"] = sum(asked[word] for word in asked if word in leading)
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
        elif shared >= 4 and word[:shared] == other[:shared]:
            matches.append((other, 0.7))
    return tuple(matches)


def _word_features(context: _Surroundings) -> Features:
    features: Features = {}
    for side, words in (("before", context.before), ("after", context.after)):
        for word, closeness in reversed(words):
            if closeness > 0.15:
                features[f"{side}: {word}"] = closeness
        if words:
            features[f"just {side}: {words[0][0]}"] = 1.0
    return features


def _surroundings(text: str, mention: Mention, previous_end: int, next_start: int) -> _Surroundings:
    """The words around a mention, given where its neighbours of the same type end and start."""
    earliest = max(0, mention.start - _REACH)
    label = _label(text, mention.start, previous_end)
    tokens = list(_TOKEN.finditer(text, earliest, mention.start))
    starts_line = text[earliest : mention.start].rstrip(" ").endswith("\n")
    is_alone = (starts_line or (not earliest and not tokens)) and _LINE_END.match(text, mention.end)
    if (label or is_alone) and tokens and tokens[-1]["stop"]:
        tokens.pop()  # its label may stand on the line above
    before = _closeness(reversed(tokens), range(previous_end, mention.start))
    if heading := _column_heading(text, mention.start):
        label |= _content_words(heading)
        before = [(word, 1.0) for word in sorted(label)] + before
    after = []
    if not _NEXT_LABEL.match(text, mention.end):
        following = _TOKEN.finditer(text, mention.end, mention.end + _REACH // 2)
        after = _closeness(following, range(mention.end, next_start), past_sentence=0.1)
    return _Surroundings(before, after, label, _heading(text, mention.start), bool(is_alone))


def _content_words(text: str) -> frozenset[str]:
    """The stems and Chinese pairs of a text, without function words and numbers."""
    return frozenset(term for term in terms(text) if len(term) > 1 and not term.isdigit())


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


def _column_heading(text: str, start: int) -> str:
    """The heading over a cell of a Markdown table."""
    line = text.rfind("\n", 0, start) + 1
    if not text.startswith("|", line):
        return ""
    table = max(text.rfind("\n\n", 0, line), 0)
    header = _TABLE_RULE.search(text, table, line)
    headings = header[1].split("|") if header else []
    column = text.count("|", line, start)
    return headings[column] if column < len(headings) else ""


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    if word.isdigit():
        return "0"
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
