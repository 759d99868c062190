"""Turning a question and a text into the terms that are matched, in any language.

In order: a text's terms, words related to a term, typing errors, a text's language, and the terms
that a question or guidance asks for.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from functools import lru_cache
from operator import add
from string import ascii_lowercase

from Stemmer import Stemmer  # type: ignore[import-not-found]

from harness.core.documents import Document

# Scripts written without spaces between words: Thai, kana and Han.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
LETTER = f"[^\\W_{UNSPACED}]"  # or a digit, of a script with spaces
# Accents and the vowel signs of Arabic and Indic scripts, which `\w` does not match.
_MARK = "[\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0966-\u0dff]"

_ENGLISH_FUNCTION_WORDS = """
a about after again all also am an and any are as at be because been before being between both but
by can could did do does doing during each for from had has have having he her here him his how i if
in into is it its many may me might much must my no nor not of on or other our s shall she should
so some such t than that the their them then there these they this those through to too us very was
we were what when where whether which while who whom whose why will with would you your
"""
FUNCTION_WORDS = frozenset(_ENGLISH_FUNCTION_WORDS.split())

_NUMBER_WORDS = """
two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety
"""
_NUMBERS_IN_DIGITS = dict(
    zip(_NUMBER_WORDS.split(), [*range(2, 20), *range(20, 100, 10)], strict=True)
)

# A word is parted from the number after it, since "ISO9001" is also written "ISO 9001".
_WORD = re.compile(f"[a-z]{{3,}}(?=[0-9])|{LETTER}+(?:{_MARK}+{LETTER}*)*")
_RUN = re.compile(f"[{UNSPACED}]+")
_TOKEN = re.compile(f"[{UNSPACED}]|{_WORD.pattern}")
# It starts at the hyphen and looks back for the letter, so that a search skips ahead to hyphens.
_BROKEN_WORD = re.compile(
    r"[-\u2010\u00ad\ufffe](?<=[^\W\d].)(?:(?<![-\u2010])|[ \t]*\n)\s*(?=[^\W\d])"
)
_ASCII_WORD = re.compile("[a-z]{3,}|[a-z0-9]+")


def words(text: str) -> list[str]:
    """Every word in order, in lower case. A Chinese character counts as a word."""
    return _TOKEN.findall(folded(text))


def terms(text: str) -> list[str]:
    """What the text can be found by, in order within each script."""
    text = folded(text)
    if text.isascii():
        return list(filter(None, map(_stem, _ASCII_WORD.findall(text))))
    found = list(filter(None, map(_stem, _WORD.findall(text))))
    for run in _RUN.findall(text):
        found += run
        found += map(add, run, run[1:])
    return found


def is_character(term: str) -> bool:
    """Whether the term is one character of an unspaced script: often only a piece of a word."""
    return len(term) == 1 and bool(_RUN.match(term))


def folded(text: str) -> str:
    """The text in lower case and in plain characters, with broken words made whole."""
    if "\n" in text or "\u00ad" in text or "\ufffe" in text:
        text = _BROKEN_WORD.sub("", text)
    return unicodedata.normalize("NFKC", text).casefold()


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    if word in _NUMBERS_IN_DIGITS:
        return str(_NUMBERS_IN_DIGITS[word])
    # A stemmer has state and may not be shared between threads; making one is cheap.
    return "" if word in FUNCTION_WORDS else str(Stemmer("english", 0).stemWord(word))


SHORTEST_RELATED = 4  # letters; a shorter word is part of too many others
LONGEST_RELATED = 60
RELATED_SHARE = 0.6  # the share of the shorter word's trigrams that the longer one must have
RELATED_SHARE_OF_LONGER = 0.3

_ACCENT = re.compile("[\u0300-\u036f]")
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True, slots=True)
class Related:
    """Stands for a term and every word related to it."""

    term: str


def has_relatives(term: str) -> bool:
    """Whether the term may be inflected. Numbers and codes match only as they are written."""
    return SHORTEST_RELATED <= len(term) <= LONGEST_RELATED and not _DIGIT.search(term)


def are_related(these: frozenset[str], those: frozenset[str]) -> bool:
    """Whether, by their trigrams, most of one word is in the other: "Pumpe" in "Wasserpumpen"."""
    if these.isdisjoint(those):
        return False
    shorter, longer = sorted([len(these), len(those)])
    return len(these & those) >= max(RELATED_SHARE * shorter, RELATED_SHARE_OF_LONGER * longer)


@lru_cache(maxsize=1 << 13)
def trigrams(word: str) -> frozenset[str]:
    """Each run of three letters, without accents. The start of the word counts as a letter."""
    letters = " " + _ACCENT.sub("", unicodedata.normalize("NFD", word))
    return frozenset([letters[at : at + 3] for at in range(len(letters) - 2)])


SHORTEST_RESPELLED = 6  # a shorter stem is one typo away from too many other words
LONGEST_RESPELLED = 30


def may_be_mistyped(term: str) -> bool:
    return term.isalpha() and SHORTEST_RESPELLED <= len(term) <= LONGEST_RESPELLED


def respellings(term: str, vocabulary: AbstractSet[str]) -> list[str]:
    """The known terms one typing error away, unless the term is known itself."""
    if term in vocabulary or not may_be_mistyped(term):
        return []
    return [typo for typo in dict.fromkeys(_typos(term)) if typo in vocabulary]


def _typos(term: str) -> Iterator[str]:
    """The term with one letter dropped, swapped, added or changed. The first is seldom wrong."""
    for at in range(1, len(term) + 1):
        head, tail = term[:at], term[at:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        for letter in ascii_lowercase:
            yield head + letter + tail
            yield head + letter + tail[1:]


_SAMPLED_SOURCES = 12
_SAMPLED_CHARACTERS = 2000

_COMMON_WORDS = {
    "English": " ".join(FUNCTION_WORDS),
    "French": "le la les des du de un une et est sont a dans pour que qui quel quelle quels quelles"
    " pourquoi comment au aux sur pas ce il elle en par avec été ont",
    "German": "der die das den dem des und ist sind ein eine nicht mit von zu im in für auf an was"
    " wer wie warum welche wann wurde wird hat es am",
    "Spanish": "el la los las de del un una y es son a en por para que qué cuál cómo cuándo quién"
    " se con no al fue su",
    "Portuguese": "o a os as de do da dos das um uma e é são em no na por para que qual como"
    " quando quem se com não foi",
    "Italian": "il lo la i gli le di del della un una e è sono a in per che quale come perché"
    " quando chi si con non nel ha",
    "Dutch": "de het een en is zijn van in op voor dat die niet met wat wie hoe waarom welke werd"
    " te er was",
}
_VOCABULARIES = {name: frozenset(common.split()) for name, common in _COMMON_WORDS.items()}


def is_foreign(question: str, documents: Sequence[Document]) -> bool:
    """Whether no sampled source can be in the question's language. In doubt, False."""
    asked = _languages(question)
    count = min(len(documents), _SAMPLED_SOURCES)
    sampled = (documents[i * len(documents) // count] for i in range(count))
    written = set[str]().union(*(_languages(_middle(document)) for document in sampled))
    return bool(asked and written and asked.isdisjoint(written))


def common_words(text: str) -> frozenset[str]:
    """The commonest words of the text's language, where that is clearly not English."""
    languages = _languages(text)
    if "English" in languages:
        return frozenset()
    return frozenset[str]().union(*(_VOCABULARIES.get(name, ()) for name in languages))


def _middle(document: Document) -> str:
    start = max(document.body, (len(document.text) - _SAMPLED_CHARACTERS) // 2)
    return document.text[start : start + _SAMPLED_CHARACTERS]


@lru_cache(maxsize=2 * _SAMPLED_SOURCES)
def _languages(text: str) -> AbstractSet[str]:
    """The languages that the text may be in. Beyond the Latin script, a script stands for one."""
    found = [word for word in words(text) if word.isalpha()]
    scripts = Counter(unicodedata.name(word[0], "").partition(" ")[0] for word in found)
    latin = scripts.pop("LATIN", 0)
    # Names and technical terms in Latin letters are usual in every other script.
    if scripts and 2 * scripts.total() > latin:
        is_japanese = 10 * (scripts["HIRAGANA"] + scripts["KATAKANA"]) > scripts.total()
        return {"Japanese" if is_japanese else scripts.most_common(1)[0][0]}
    if not latin:
        return set()
    votes = {name: sum(w in common for w in found) for name, common in _VOCABULARIES.items()}
    most = max(votes.values())
    return {name for name, count in votes.items() if most < 2 or 2 * count > most}


Topic = tuple[str, ...]  # terms, in the order they were written

# Words that turn up whatever the subject, so that sharing one with a question shows little.
_EVERYDAY_WORDS = """
another anyone around back bad become begin best better big bigger biggest call case cause change
come common current day different effect else end enough even ever example find first get give go
good great greatest happen help high important just keep key kind large largest last latest least
less let like likely little long look low major make mean more most need new next now number often
old one only out over own part people place point possible problem put really reason result right
role same see set show small someone start still take thing think time two type under up use usually
want way well went work worse worst wrong year
"""
_EVERYDAY = frozenset(terms(_EVERYDAY_WORDS))

# Words that frame a request and that its answer has no reason to repeat.
_ASKING = re.compile(
    r"\b(?:please|tell|explain|describe|summari[sz]e|anything|everything|something"
    r"|(?:the|these|those|this|our|my) (?:documents?|sources|files|texts|papers)"
    r"|says?|said|mention(?:s|ed)?|discuss(?:es|ed)?|happen(?:s|ed)?|main|know|known)\b"
    r"|为什么|為什麼|为何|什么|什麼|怎么样|怎么|怎麼|怎样|如何|是否|哪[些个里一种]?|多少|请问|关于"
    r"|[谁誰吗嗎呢的了是]",
    re.IGNORECASE,
)
_QUESTION_PART = re.compile(r"[?？;；]|\b(?:and|or) (?=wh|how\b)", re.IGNORECASE)

_WHAT_IS = re.compile(r"\s*wh(?:at|o) (?:is|are|was|were) (?:.*\W)?(\w+?)s?\W*", re.IGNORECASE)
_HOW_MANY = re.compile(
    r"\bhow (?:many|much|long|old|often|far)\b|^when\b|多少|哪一?年|什么时候|何时", re.IGNORECASE
)
_FIGURE = re.compile(r"(?<![A-Za-z\d\[(,-])\d")

_GUIDANCE_SENTENCE = re.compile(r"[;!?\n。；！？]|\.(?:\s|$)|\bbut\b(?<!thing but)|但是?|而是")
_GUIDANCE_CLAUSE = re.compile(
    r"[,，、]|\b(?:and|or)\b|以及|(?=\b(?:rather than|instead of|except|thing but)\b|而不是|而非)"
)
_DISMISSING = re.compile(
    r"\b(?:ignor(?:e|ing)|skip|forget|drop|exclud(?:e|ing)|omit|avoid|disregard|leave out|less"
    r"|irrelevant|unimportant|rather than|instead of|except|(?:any|every)thing but"
    r"|deprioriti[sz]e|out of scope)\b|忽略|忽视|跳过|排除|略过|无关|除了|而不是|而非|少看|忘"
)
_ATTENDING = re.compile(
    r"\b(?:focus(?:ing)?|concentrate|pay|attention|prioriti[sz]e|emphasi[sz]e|highlight|look(?:ing)?"
    r"|watch|care|worry|bother|interested|matters?|important|relevant|include|want|need|mind"
    r"|especially|only|instead)\b|关注|关心|注意|留意|重点|侧重|优先|着重|重要|考虑|只看|多看"
)
_NEGATION = re.compile(r"\b(?:not?|never|dont|stop|nothing)\b|n['’]t\b|不[要用必]?|别|无需|勿")
_FILLER = re.compile(
    r"\b(?:stuff|things?|problems?|issues?|related|details?|more|most|mostly|closely?|special"
    r"|particular(?:ly)?|really|just|out|now)\b|问题|相关|方面|内容|有关|一下|请|特别"
)


def is_everyday(term: str) -> bool:
    return term in _EVERYDAY


@lru_cache(maxsize=256)
def asked(question: str) -> tuple[Topic, ...]:
    """The terms of each part of a question: "Why did it fail, and who knew?" has two."""
    common = set(terms(" ".join(common_words(question))))
    parts = (terms(_ASKING.sub(" ", part)) for part in _QUESTION_PART.split(question))
    distinctive = (tuple(term for term in part if term not in common) for part in parts)
    return tuple(filter(None, distinctive))


@dataclass(frozen=True, slots=True)
class Form:
    """A pattern, and a word of it that is much quicker to look for first."""

    pattern: re.Pattern[str]
    word: str = ""

    def is_in(self, text: str, start: int, end: int) -> bool:
        has_word = self.word in text[start:end].casefold()
        return has_word and bool(self.pattern.search(text, start, end))


@lru_cache(maxsize=256)
def answer_form(question: str) -> Form | None:
    """What an answer is likely to hold: a figure for "How many …", "X is" for "What is X"."""
    if _HOW_MANY.search(question):
        return Form(_FIGURE)
    if found := _WHAT_IS.fullmatch(question):
        defined = r"s?(?:\)|(?: \([^()]*\))?,? (?:is|are|was|were|an?)\b)"
        return Form(re.compile(rf"\b{found[1]}{defined}", re.IGNORECASE), found[1].casefold())
    return None


@lru_cache(maxsize=256)
def topics(guidance: tuple[str, ...]) -> tuple[Topic, ...]:
    """The terms of each thing that the guidance asks to attend to. Later guidance wins."""
    wanted: list[Topic] = []
    for sentence in _GUIDANCE_SENTENCE.split("\n".join(guidance).casefold()):
        attend = True
        for clause in _GUIDANCE_CLAUSE.split(sentence):
            attend = _attends(clause, attend)
            named = tuple(terms(_without(clause, [_DISMISSING, _ATTENDING, _FILLER, _ASKING])))
            if attend:
                wanted.append(named)
            else:
                wanted = [topic for topic in wanted if not set(topic) <= set(named)]
    return tuple(topic for topic in wanted if topic)


def _attends(clause: str, otherwise: bool) -> bool:
    """Whether the clause asks for what it names. One with no cue goes on from the one before."""
    negation = _NEGATION.search(clause)
    cues = [cue for cue in (_DISMISSING.search(clause), _ATTENDING.search(clause)) if cue]
    if not cues:
        return otherwise and not _NEGATION.match(clause.strip())
    cue = cues[0]
    negated = negation is not None and negation.start() < cue.start()
    return (cue.re is _ATTENDING) != negated


def _without(text: str, patterns: Sequence[re.Pattern[str]]) -> str:
    for pattern in patterns:
        text = pattern.sub(" ", text)
    return text
