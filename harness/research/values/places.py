"""Places: the countries and regions of ISO 3166, and other names that stand where a place would."""

import calendar
import gettext
import re
from functools import cache
from typing import NamedTuple

from harness.research.values.text import HAN, Mention, fold, has_chinese, without_overlaps

_ALIASES = {
    "US": ("USA", "U.S.", "U.S.A."),
    "GB": ("UK", "U.K.", "Great Britain"),
    "CN": ("PRC", "P.R.C."),
    "AE": ("UAE",),
    "KR": ("Republic of Korea",),
    "TR": ("Turkey",),
    "HK": ("Hong Kong",),
    "MO": ("Macao", "Macau"),
}
_ADJECTIVES = {
    "Australian": "Australia", "Austrian": "Austria", "Belgian": "Belgium", "Brazilian": "Brazil",
    "Canadian": "Canada", "Chinese": "China", "Danish": "Denmark", "Dutch": "Netherlands",
    "English": "England", "Finnish": "Finland", "French": "France", "German": "Germany",
    "Greek": "Greece", "Indian": "India", "Irish": "Ireland", "Israeli": "Israel",
    "Italian": "Italy", "Japanese": "Japan", "Korean": "South Korea", "Mexican": "Mexico",
    "Norwegian": "Norway", "Polish": "Poland", "Portuguese": "Portugal", "Russian": "Russia",
    "Scots": "Scotland", "Scottish": "Scotland", "Spanish": "Spain", "Swedish": "Sweden",
    "Swiss": "Switzerland",
}  # fmt: skip
# Only before "law": elsewhere such a word may as well name a language.
_LAW_OF = re.compile(rf"\b({'|'.join(_ADJECTIVES)})(?=\s+(?:substantive\s+)?[Ll]aws?\b)")
_LONGEST_NAME = 6  # words
_CAPITALISED = re.compile(r"(?<![\w.])(?:[A-Z]\.){2,}|(?<![A-Za-zÀ-ÿ])[A-ZÀ-Þ][a-zA-ZÀ-ÿ]+")
_NEXT_WORD = re.compile(r"[ \n’'-]{1,3}[A-Za-zÀ-ÿ]+")
_UNLISTED = re.compile(
    r"(?:\b(?:in|at|near)\s+|:[ \t]+|\|[ \t]+)"
    r"(?P<name>[A-ZÀ-Þ][a-zß-ÿ]+(?:[ -][A-ZÀ-Þ][a-zß-ÿ]+){0,3})\b(?![ ]?[\d:])"
)
_CHINESE_UNLISTED = re.compile(rf"[在于：](?P<name>(?:(?![在于])[{HAN}]){{2,6}}?[市县区镇州])")
_KIND_OF_PLACE = re.compile(r"^(?:the )?(?:(?:state|commonwealth|province|city) of )?")
_COMPASS = re.compile(r"(?:(?:north|south|east|west|centr|upper|lower|capital)\w*[- ]?)+")


class Place(NamedTuple):
    name: str  # in the script of the text that named it
    english: str


def mentions(text: str, source: str) -> list[Mention]:
    found = [Mention(*word.span(), _ADJECTIVES[word[0]]) for word in _LAW_OF.finditer(text)]
    for word in _CAPITALISED.finditer(text):
        if fold(word[0]) in _first_words() and (listed := _listed_at(text, word)):
            found.append(listed)
    if has_chinese(text):
        for name in _chinese_pattern().finditer(text):
            found.append(Mention(*name.span(), _chinese()[name[0]].name))
    taken = {mention.start for mention in found}
    for pattern in (_UNLISTED, _CHINESE_UNLISTED):
        for name in pattern.finditer(text):
            if name.start("name") not in taken and _is_proper(name["name"], source):
                found.append(Mention(*name.span("name"), name["name"], ("unlisted",)))
    return without_overlaps(found)


def look_up(name: str) -> Place | None:
    if re.match(f"[{HAN}]", name):
        return _chinese().get(name)
    folded = fold(name).replace("’", "'")
    return _english().get(folded) or _english().get(_KIND_OF_PLACE.sub("", folded))


def _listed_at(text: str, first: re.Match[str]) -> Mention | None:
    """The longest listed name that begins with this word."""
    ends = [first.end()]
    while len(ends) < _LONGEST_NAME and (word := _NEXT_WORD.match(text, ends[-1])):
        ends.append(word.end())
    for end in reversed(ends):
        if place := _english().get(fold(text[first.start() : end]).replace("’", "'")):
            return Mention(first.start(), end, place.name)
    return None


def _is_proper(name: str, source: str) -> bool:
    """Whether a capitalised phrase is no month, and no ordinary word of its source."""
    if name in calendar.month_name or name in calendar.day_name:
        return False
    last = name.split()[-1]
    return last == last.lower() or f" {last.lower()}" not in source


@cache
def _english() -> dict[str, Place]:
    """Every listed place, by each of its names, folded."""
    import pycountry
    from babel import Locale

    places = {}
    for region in pycountry.subdivisions:
        name = re.sub(r" (?:Sheng|Shi|Zizhiqu)$| ?[\[(,].*", "", region.name)
        is_large = region.parent_code is None
        if is_large and len(name) > 3 and not _COMPASS.fullmatch(name.lower()):
            places[fold(name)] = Place(name, name)
    usual_names = Locale("en").territories
    for country in pycountry.countries:
        name = re.sub(r" SAR China| \(.*", "", usual_names[country.alpha_2]).replace("&", "and")
        official = getattr(country, "official_name", name)
        for alias in (name, country.name, official, *_ALIASES.get(country.alpha_2, ())):
            places[fold(alias).replace("’", "'")] = Place(name, name)
    return places


@cache
def _first_words() -> frozenset[str]:
    return frozenset(re.split("[ '-]", name)[0] for name in _english())


@cache
def _chinese() -> dict[str, Place]:
    """The countries, and the regions of China and the United States, by their Chinese names."""
    import pycountry

    places = {}
    translate = gettext.translation("iso3166-2", pycountry.LOCALES_DIR, ["zh_CN"]).gettext
    for region in pycountry.subdivisions:
        name = translate(region.name)
        if region.country_code in ("CN", "US") and not name.isascii():
            short = re.sub("(?<=..)(?:省|市|州|(?:壮族|回族|维吾尔)?自治区|特别行政区)$", "", name)
            english = re.sub(r" (?:Sheng|Shi|Zizhiqu|SAR)$", "", region.name)
            places[name] = places[short] = Place(short, english)
    translate = gettext.translation("iso3166-1", pycountry.LOCALES_DIR, ["zh_CN"]).gettext
    for country in pycountry.countries:
        name = translate(getattr(country, "common_name", country.name))
        place = Place(name, _english()[fold(country.name).replace("’", "'")].english)
        for alias in (name, translate(getattr(country, "official_name", country.name))):
            if not alias.isascii():
                places[alias] = place
    return places


@cache
def _chinese_pattern() -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(_chinese(), key=len, reverse=True))))
