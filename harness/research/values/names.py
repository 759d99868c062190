"""Names of people and organisations, told from other capitalised words by how they are written.

Chinese has no capitals, so there a person's name is found only after a label or in a list.
"""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

from harness.research.values import places
from harness.research.values.text import HAN, Mention, fold, has_chinese, stem, without_overlaps

LEGAL_FORM = (
    r"(?:(?i:inc|ltd|corp|co|pty|pte|pvt|bhd|sdn)\b\.?"
    r"|(?i:incorporated|limited|corporation|company|gmbh|plc|llc|llp|lp|sarl)\b"
    r"|(?:L\.L\.[CP]|L\.P|N\.[AV]|B\.V|S\.A|S\.L|P\.C|S\.p\.A|S\.r\.l)\b\.?"
    r"|(?:AG|SA|SAS|SE|NV|BV|AB|ASA|KG|Oy|A/S)\b)"
)
_INSTITUTION = re.compile(
    r"\b(?:universit\w+|institut\w*|college|school|hospital|bank|foundation|department|cent(?:er|re)"
    r"|laborator\w+|association|society|council|ministry|agency|group|partners|trust)\b",
    re.IGNORECASE,
)
_WORD = (
    r"(?:(?:[A-Z]\.)+(?!\w)|(?:St|Mrs?|Ms|Dr|Prof)\."
    r"|[A-ZÀ-ÞĀ-ŽА-Я][a-zA-ZÀ-žА-я]*(?:[.’'][A-Za-zÀ-ž]{2,}|[-&][A-Za-zÀ-ž]+|[’']s(?= [A-Z]))*"
    r"(?:(?<=[sS])[’'](?= [A-Z]))?)"
)
_SPACE = r"(?: {1,2}|(?<=\w) ?\n(?=.{40}))"  # a line break only within running text
_RUN = re.compile(
    rf"(?=[A-ZÀ-ÞĀ-ŽА-Я])(?<![-.A-Za-zÀ-ӿ]){_WORD}"
    rf"(?:{_SPACE}(?:(?:&|of|de|del|da|van|von|van der|bin|la) )?"
    rf"(?!{LEGAL_FORM}(?! [A-Z][a-z])){_WORD}){{0,7}}"
    rf"(?P<form>(?:(?:,| &| and(?= Co\b))?{_SPACE}(?![a-z]{{5}}|co\b){LEGAL_FORM})+)?"
    r"(?:,? (?:Jr|Sr)\b\.?)?"
)
_INNER_WORDS = ("a", "i", "of", "and")  # function words that a name may hold, but not begin with
_HONORIFIC = re.compile(r"\b(?:Mrs?|Ms|Dr|Prof)\b\.?\s*$")
_SHORT_NAME = re.compile(
    r"(?:(?!\n\n)[^()]){0,200}\((?:[^()“\"]{0,60}[“\"]\s*([^()”\"]{1,40}?)[,.]?\s*[”\"]|([A-Z]+)\))"
)
_PART_OF_DOCUMENT = re.compile(
    r"(?i:annex(?:ure)?|appendix|attachment|exhibit|schedule) [A-Z]{1,3}"
)
_POINTING_WORD = re.compile(r"(?:[wt]?here)(?:of|as|by|in|to|fore|after|inafter)", re.IGNORECASE)
_CODE = re.compile(r"[A-Z]-?\d")
_DESCRIBED = re.compile(r",?\s+\(?an?\s")
_ARTICLE = re.compile(r"(?:\b(?:the|this|an?|any|such|each|all|its|their|other)\s+|[“\"])$", re.I)
_HOUSE_NUMBER = re.compile(r"(?<![\w,])\d[\d-]*[A-Z]? $")
_POSTCODE = re.compile(r",? [A-Z]{2},? \d{5}|,? \d{3}")
_LIST_GAP = re.compile(r"[\d\s,;†‡§¹²³⁴、，]*(?:and\s+|&\s+|和)?")
LOWER_CASE_WORD = re.compile(r"(?<![\w@./])[a-z]{3,}\b(?![@.]\w)")
_CHINESE_ORGANISATION = re.compile(
    rf"(?:(?![与和及由向是为的在系])[{HAN}]|[（(][{HAN}]{{2,4}}[)）]){{2,20}}?"
    r"(?:(?:集团)?(?:股份)?有限(?:责任)?公司|(?:公司|集团|银行|大学|研究院|研究所|医院|事务所)(?!股份|有限))"
)
_CHINESE_PERSON = re.compile(rf"[：:、] ?([{HAN}]{{2,3}})(?=[、，。；（(\s]|$)")


def mentions(text: str, source: str) -> list[Mention]:
    ordinary = {stem(word) for word in set(LOWER_CASE_WORD.findall(source))}
    found = [_mention(text, run, ordinary) for run in _RUN.finditer(text)]
    if has_chinese(text):
        for name in _CHINESE_ORGANISATION.finditer(text):
            found.append(Mention(*name.span(), name[0], ("company",)))
        for name in _CHINESE_PERSON.finditer(text):
            found.append(Mention(*name.span(1), name[1], ("person",)))
    named = without_overlaps([mention for mention in found if mention])
    return _in_full(_mark_short_names(text, _mark_lists(text, named)))


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """What two spellings of one name share: "NIKE, Incorporated" and "Nike Inc." have one key."""
    short = {"incorporated": "inc", "limited": "ltd", "corporation": "corp", "company": "co"}
    words = re.findall(r"[^\W_]+", fold(name).replace("&", " and ").replace(".", ""))
    return "".join(short.get(word, word) for word in words)


def _mention(text: str, run: re.Match[str], ordinary: set[str]) -> Mention | None:
    """The name in a run of capitalised words, unless they are only ordinary words."""
    start, end = run.span()
    if _CODE.match(text, end - 1):
        return None
    words = text[start : run.start("form") if run["form"] else end].split()
    while any(map(_is_no_part_of_name, words)) or (words and words[0].lower() in _INNER_WORDS):
        start = text.index(words[1], start + len(words[0])) if len(words) > 1 else end
        del words[0]
    full_words = [word for word in words if len(word.rstrip(".")) > 1]
    common = sum(stem(word.rpartition("-")[2]) in ordinary for word in full_words)
    all_common = common == len(full_words)
    name = " ".join(text[start:end].split())
    if _PART_OF_DOCUMENT.fullmatch(name):
        return None
    before = text[max(0, start - 12) : start]
    stands_out = before.rstrip(" ").endswith(":") or _DESCRIBED.match(text, end)
    if not words or (all_common and not run["form"] and not (stands_out and len(words) > 1)):
        return None

    traits = [_kind(name, words, common, has_form=bool(run["form"]))]
    is_plain_phrase = not run["form"] or run["form"].strip().lower() == "company"
    if common and is_plain_phrase:
        traits.append("ordinary words" if all_common else "an ordinary word")
    if name.isupper() and not run["form"]:
        traits.append("capitals")
    if _HONORIFIC.search(before) or re.search(r"\w [A-Z]\. \w\w", name):
        traits.append("initial or title")
    if _ARTICLE.search(before) and is_plain_phrase and (common or traits[0] != "institution"):
        traits.append("after an article")
    if _HOUSE_NUMBER.search(before) or _POSTCODE.match(text, end):
        traits.append("address")
    if text.startswith(":", end):
        traits.append("label")
    if _DESCRIBED.match(text, end):
        traits.append("described")
    return Mention(start, end, name, tuple(traits))


def _is_no_part_of_name(word: str) -> bool:
    """Whether a word is a title, or a function word that is not also a name, as Will and He are."""
    if word.lower() in _INNER_WORDS or word in ("Will", "May", "He", "Do", "Can", "So"):
        return False
    is_function_word = (word.isalpha() and not stem(word)) or _POINTING_WORD.fullmatch(word)
    return bool(is_function_word or _HONORIFIC.match(word))


def _kind(name: str, words: list[str], common: int, has_form: bool) -> str:
    if has_form:
        return "company"
    if places.look_up(name):
        return "place"
    if _INSTITUTION.search(name):
        return "institution"
    if len(words) == 1:
        return "one word"
    if len(words) <= 4 and not common and len(words[-1]) > 1 and "of" not in words:
        return "person"
    return "phrase"


def _mark_lists(text: str, found: list[Mention]) -> list[Mention]:
    """Mark names of one kind that follow each other, as in "Ann Lee, Bo Chen and Cy Young"."""
    listed = set()
    for first, second in pairwise(found):
        gap = text[first.end : second.start]
        is_joined = gap.strip() and "\n\n" not in gap and _LIST_GAP.fullmatch(gap)
        if is_joined and first.traits[0] == second.traits[0]:
            listed |= {first, second}
    return [_marked(mention, "in a list") if mention in listed else mention for mention in found]


def _mark_short_names(text: str, found: list[Mention]) -> list[Mention]:
    """Mark names that the text goes on to use in short, as after `Acme Ltd (the "Seller")`."""
    marked = []
    described_until = 0
    for mention in found:
        is_doubtful = {"place", "one word", "after an article", "address"} & set(mention.traits)
        if mention.start < described_until:
            mention = _marked(mention, "describes another")
        elif not is_doubtful and (short := _SHORT_NAME.match(text, mention.end)):
            described_until = short.end()
            mention = _marked(mention, "given a short name")
            if text.count(short[1] or short[2]) >= 8:
                mention = _marked(mention, "much spoken of")
        marked.append(mention)
    return marked


def _in_full(found: list[Mention]) -> list[Mention]:
    """Give each mention its name's best spelling: "Nike, Inc." for "NIKE, INC." and for "Nike"."""
    spellings: dict[str, str] = {}
    for mention in sorted(found, key=lambda mention: mention.value.split()[0].isupper()):
        spellings.setdefault(key(mention.value), mention.value)
    full_names: dict[str, str] = {}
    result = []
    for mention in found:
        name, kind, words = key(mention.value), mention.traits[0], mention.value.split()
        if kind == "company":
            for count in range(1, len(words)):
                full_names.setdefault(key(" ".join(words[:count])), name)
        elif name in full_names and kind != "place":
            name = full_names[name]
        elif kind == "person":
            full_names.setdefault(key(words[-1]), name)
        result.append(replace(mention, value=spellings[name]))
    return result


def _marked(mention: Mention, trait: str) -> Mention:
    return replace(mention, traits=(*mention.traits, trait))
