"""Whether the names in a model's words are in its passages, in whatever case or punctuation."""

import re
from functools import lru_cache

from harness.research.values import dates, money, names, places
from harness.research.values.text import HAN, fold, has_chinese, stem

_LETTER = "0-9A-Za-zÀ-ӿ"
_CAPITALISED = rf"\d*[A-ZÀ-ÞА-Я][{_LETTER}]*(?:(?:-(?=[A-Z0-9])|[&.’'])[{_LETTER}]+)*"
_RUN = re.compile(
    rf"(?<![{_LETTER}]){_CAPITALISED}"
    rf"(?:(?: & | |(?<=\b[A-Z])\. |, (?={names.LEGAL_FORM})){_CAPITALISED})*"
)
_OPENS_SENTENCE = re.compile(r"(?:^|[.!?:;。：；\n(\"“•|–—]|(?<!\w)-)[\s\"“‘'(]*$")
_LABELS = {"section", "clause", "article", "paragraph", "table", "figure"}
# A lone word that a verb or a possessive follows, which is no pronoun.
_SUBJECT = re.compile(
    r"(?!(?:No|Any|Every|Some)(?:thing|one|body)|None|N?[Ee]ither|Ones?\b|Others?\b|Most\b)\w+"
    r"(?:[’']s| (?:shall|must|may|will|can|is|was|has|had|does|did|\w+(?:s|ed) (?:the|an?|its)))\b"
)
_CHINESE_COMPANY = re.compile(rf"[{HAN}]{{2,4}}(?:股份)?有限(?:责任)?公司")


def lacking(words: str, passages: str, source: str, wants_name: bool = False) -> list[str]:
    """List the names in `words` that `passages` lack. Names are told by their capitals.

    A sentence's first word gets the benefit of the doubt, unless it is the sentence's subject or
    the question `wants_name`.
    """
    spelled, ordinary = _spelled(passages), _ordinary_words(source)
    found = [name for name in _CHINESE_COMPANY.findall(words) if name not in passages]
    for run in _RUN.finditer(words):
        parts = run[0].replace(" & ", " ").split()
        if _is_in(run[0], passages, spelled):
            continue
        opens = _OPENS_SENTENCE.search(words, max(0, run.start() - 8), run.start())
        may_be_name = wants_name or (_SUBJECT.match(words, run.start()) and _is_english(source))
        if opens and not may_be_name and not _opens_with_name(parts, passages, source):
            del parts[0]
        # Capitals on everyday words, as in "Monthly Service Fee", make no name.
        is_company = re.search(rf" {names.LEGAL_FORM}$", run[0])
        kept = [p if is_company or not _is_plain(p, ordinary) else "|" for p in parts]
        pieces = [piece.strip() for piece in " ".join(kept).split("|") if piece.strip()]
        if not all(_is_in(piece, passages, spelled) for piece in pieces):
            found.append(run[0])
    return found


def is_named(name: str, passages: str) -> bool:
    """Whether the passages have this name, in any of its spellings."""
    if has_chinese(name) or not _spelled(name):
        return fold(name) in fold(passages)
    return _is_in(name, passages, _spelled(passages))


def _opens_with_name(parts: list[str], passages: str, source: str) -> bool:
    """Whether a sentence's first word has its capital for being a name."""
    first, ordinary = parts[0].rstrip(","), _ordinary_words(source)
    if len(parts) > 1 and re.fullmatch(names.LEGAL_FORM, parts[1]) and parts[1] != "Company":
        return True
    if _is_plain(first, ordinary):
        return False
    if not first.split("-")[0][1:].islower() or places.look_up(first):
        return True
    if re.search(rf"\b[a-z]+,? {re.escape(first)}\b", source):  # The source has it as a name.
        return True
    if len(parts) == 1 or _is_plain(parts[1], ordinary):
        return False
    # "John Smith" is no sentence about the passages' Mary Smith.
    forenames = re.findall(rf"\b([A-Z][a-z]+) (?:[A-Z]\. )?{re.escape(parts[1])}\b", passages)
    return any(not _is_plain(forename, ordinary) for forename in forenames)


def _is_english(source: str) -> bool:
    """A source in another language has none of an English answer's everyday words."""
    return re.search(r"\b(?:the|shall|and|of)\b", source, re.IGNORECASE) is not None


def _is_plain(word: str, ordinary: frozenset[str]) -> bool:
    """Whether a word is an everyday one in its source, an initial, a month or a currency."""
    word = re.sub(r"[’']s$|[.,]$", "", word)
    if len(word) == 1 or word.lower() in _LABELS or word in money.codes() or dates.is_month(word):
        return True
    return all(part.isalpha() and stem(part.lower()) in ordinary for part in word.split("-"))


def _is_in(name: str, passages: str, spelled: str) -> bool:
    """Whether the passages have a name as it is, by its initials, or as another name of a place."""
    parts = [part for word in name.split() for part in _spellings(word)]
    if re.search(r"\b" + r"s? ?(?:[a-z] |and )?".join(parts) + r"s?\b", spelled):
        return True
    if place := places.look_up(name) or places.look_up(f"{name}."):
        named = (places.look_up(each.value) for each in places.mentions(passages, passages))
        return any(other and other.english == place.english for other in named)
    return False


def _spellings(word: str) -> list[str]:
    """A pattern for each part of a word. Capitals may also be initials: UN, United Nations."""
    parts = [" ?".join(part.removesuffix("s") or part) for part in _spelled(word).split()]
    letters = word.replace(".", "").removesuffix("s")
    if letters.isalpha() and letters.isupper() and len(letters) > 1:
        initials = r"\w+ (?:(?:of|and|for) )?".join(letters.lower())
        return [rf"(?:{' ?'.join(parts)}|{initials}\w+)"]
    return parts


def _spelled(text: str) -> str:
    """The words of a text, without case, accents, punctuation or possessives."""
    plain = re.sub(r"[’']s\b", "", fold(text))
    return " ".join(names.key(word) for word in re.findall(f"[{_LETTER}]+", plain))


@lru_cache(maxsize=4)
def _ordinary_words(source: str) -> frozenset[str]:
    """The stems of the words that a source writes in lower case. A function word's is ''."""
    return frozenset({"", *map(stem, set(names.LOWER_CASE_WORD.findall(source)))})
