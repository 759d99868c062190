"""Numbers in digits, in English words and in Chinese."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache

from text_to_num import text2num  # type: ignore[import-untyped]

from harness.research.values.text import WORD_END, WORD_START, Mention

CHINESE_DIGITS = "〇零一二两兩三四五六七八九十百千壹贰叁肆伍陆柒捌玖拾佰仟"

_SCALES = {
    "hundred": 2, "thousand": 3, "k": 3, "lakh": 5, "million": 6, "m": 6, "mm": 6, "mn": 6,
    "mio": 6, "millionen": 6, "millones": 6, "millions": 6, "млн": 6, "crore": 7, "billion": 9,
    "b": 9, "bn": 9, "mrd": 9, "milliarden": 9, "milliards": 9, "млрд": 9, "trillion": 12,
    "thousands": 3, "tsd": 3, "milliers": 3, "тыс": 3, "lakhs": 5, "milioni": 6, "miljoen": 6,
    "milhões": 6, "millón": 6, "crores": 7, "billions": 9, "milliarde": 9, "milliard": 9,
    "miliardi": 9, "miljard": 9, "tn": 12,
    "千": 3, "万": 4, "萬": 4, "百万": 6, "千万": 7, "亿": 8, "億": 8, "万亿": 12,
}  # fmt: skip
# "5 m" is a length, so these are a scale only after a currency: "$5m".
MONEY_SCALES = ("k", "m", "mm", "b")
# German accounts write a thousand euros as TEUR or T€.
THOUSAND_MARK = r"(?<![A-Za-z])(?-i:T(?=EUR|USD|CHF|€))"

_WORD = (
    "(?:zero|one|two|three|(?:four|six|seven|nine)(?:teen)?|five|eight(?:een|y)?|ten|eleven|twelve"
    "|(?:thir|fif)teen|(?:twen|thir|for|fif|six|seven|nine)ty|hundred|thousand|[mb]illion)"
    + WORD_END
)
_IN_WORDS = rf"{_WORD}(?:(?:[-\s]+|(?<=hundred)\s+and\s+|(?<=thousand)\s+and\s+){_WORD}){{0,15}}"
_IN_DIGITS = (
    r"(?:\d{1,3}(?:,\d\d){1,3},\d{3}(?:\.\d+)?"  # as grouped in India
    r"|[1-9]\d{0,2}(?:,\d{3}){1,6}(?!\d)(?:\.\d+)?|[1-9]\d{0,2}(?:\.\d{3}){1,6}(?!\d)(?:,\d+)?"
    r"|[1-9]\d{0,2}(?:[ '’]\d{3}){1,6}(?![\d]|,\d{3})(?:[.,]\d+)?|\d{1,24}(?:[.,]\d{1,24})?"
    r"|(?<![^\s=<>($€£-])\.\d{1,24})"
    r"(?![.,]?\d)"
)
# A raised digit after a price, or a raised 1, is a footnote's mark.
_POWER = (
    r"(?<![$€£¥])(?:(?P<factor>\d{1,9}(?:[.,]\d{1,9})?)\s?[×x·]\s?)?"
    r"10(?P<exponent>(?!¹(?![⁰¹²³⁴-⁹]))⁻?[⁰¹²³⁴-⁹]{1,2}|\^[-−]?\d\d?)"
)
_E_NOTATION = r"(?P<mantissa>\d\.\d{1,15}|\d(?=e[-+−]))e(?P<power>[-+−]?\d\d?)(?!\w)"
# With a plain slash, only the fractions that people write: 3/7 is more often a date.
_SLASHED = r"(?:1/2|[12]/3|[13]/4|[1357]/8|(?:[13579]|1[135])/16)(?![/.,-]?\d)"
_VULGAR = "¼-¾⅐-⅞"
_FRACTION = (
    rf"(?:(?P<whole>\d{{1,9}})(?:[ -]|(?!\d)))?(?P<fraction>[{_VULGAR}]|\d{{1,3}}⁄[1-9]\d{{0,2}}"
    rf"|(?<!/){_SLASHED}(?(whole)|(?= ?%| (?-i:[a-z]))))"
)
_SCALE = "|".join(sorted(_SCALES.keys() - MONEY_SCALES, key=len, reverse=True))
_NUMBER = re.compile(
    rf"(?=half|[-−.\dzotfsen{_VULGAR}{CHINESE_DIGITS}])(?:{WORD_START}(?:"
    rf"(?<!\d[.,])(?P<minus>(?<![^\s(:|])[-−])?"
    rf"(?:{_POWER}|{_E_NOTATION}|{_FRACTION}|(?P<digits>{_IN_DIGITS}))"
    rf"(?:\s?(?P<scale>{_SCALE})(?![a-z克米瓦]))?"
    rf"|half[-\s]a[-\s](?P<halved>[mb]illion){WORD_END}"
    rf"|(?P<words>{_IN_WORDS})"
    r"(?P<half>\s+and\s+(?:a|one)[-\s]half(?:\s+(?P<half_scale>thousand|[mb]illion))?)?"
    rf"(?:\s*\((?P<repeated>{_IN_DIGITS})\))?)"
    rf"|(?P<chinese>[{CHINESE_DIGITS}][{CHINESE_DIGITS}万萬亿億]{{0,24}}"
    rf"(?:点[{CHINESE_DIGITS}]{{1,9}}[万亿]?)?))",
    re.IGNORECASE,
)
_OWN_SCALE = re.compile(
    rf"(?:\d\s?|half.a.)({_SCALE}|{'|'.join(MONEY_SCALES)})(?![a-z])", re.IGNORECASE
)
_DECIMAL_COMMA = re.compile(r"\d,\d\d(?![\d,\]])")
_DECIMAL_POINT = re.compile(r"\d\.\d\d?(?![\d.])")
_PART_OF_CODE = re.compile(r"[A-Za-z]-$|\d[/:]$|[\[#]$")
_GOES_ON = re.compile(r"[/:]\d|\]|st\b|nd\b|rd\b|th\b")


def mentions(text: str, source: str) -> list[Mention]:
    """The numbers in `text`. Its `source` settles whether `1.250` has a decimal point."""
    found = []
    for start, end, number in scan(text, source):
        written = text[start:end]
        if _PART_OF_CODE.search(text, max(0, start - 2), start) or _GOES_ON.match(text, end):
            traits: tuple[str, ...] = ("code",)
        elif re.fullmatch(r"(?:19|20)\d\d|one|一", written):
            traits = ("seldom a quantity",)
        elif re.match(r"\s?(?:%|per ?cent)", text[end : end + 9]):
            traits = ("percentage",)
        else:
            traits = ()
        found.append(Mention(start, end, plain(number), traits))
    return found


def scan(text: str, source: str) -> Iterator[tuple[int, int, Decimal]]:
    """Each number's start, end and value."""
    for found in _NUMBER.finditer(text):
        number: Decimal | None
        if found["digits"] or found["exponent"] or found["power"] or found["fraction"]:
            number = _from_figures(found, source)
            if found["scale"]:
                number = scaled(number, found["scale"])
            if found["minus"]:
                number = -number
        elif found["halved"]:
            number = scaled(Decimal("0.5"), found["halved"])
        elif found["repeated"]:
            number = _from_digits(found["repeated"], source)
        elif found["words"]:
            number = from_words(found["words"], "en")
            if number is not None and found["half"]:
                number += Decimal("0.5")
                if found["half_scale"]:
                    number = scaled(number, found["half_scale"])
        else:
            number = from_chinese(found["chinese"])
        if number is not None:
            yield found.start(), found.end(), number


def plain(number: Decimal) -> str:
    """The normal form: no grouping, no exponent, and no zeros at the end of a fraction."""
    written = f"{number:f}"
    return written.rstrip("0").rstrip(".") if "." in written else written


def scaled(number: Decimal, scale: str) -> Decimal:
    return number.scaleb(_SCALES[scale.casefold()])


def scale_of(written: str) -> int:
    """The power of ten that follows a figure: 6 for "$5m", and 0 if there is none."""
    if re.search(THOUSAND_MARK, written):
        return _SCALES["thousand"]
    found = _OWN_SCALE.search(written)
    return _SCALES[found[1].casefold()] if found else 0


def from_words(words: str, language: str) -> Decimal | None:
    try:
        return Decimal(text2num(" ".join(words.lower().split()), language))
    except ValueError:
        return None


@lru_cache(maxsize=4096)
def from_chinese(numeral: str) -> Decimal | None:
    import cn2an  # type: ignore[import-untyped]

    simplified = numeral.translate(str.maketrans("〇○兩萬億", "零零两万亿"))
    try:
        return Decimal(str(cn2an.cn2an(simplified, "smart")))
    except (ValueError, KeyError):  # The second is for such a jumble as 十十两.
        return None


def _from_figures(found: re.Match[str], source: str) -> Decimal:
    """The value of `1,250`, `2.5 × 10⁶` or `1½`."""
    if found["exponent"]:
        exponent = unicodedata.normalize("NFKC", found["exponent"]).lstrip("^").replace("−", "-")
        return _from_digits(found["factor"] or "1", source).scaleb(int(exponent))
    if found["power"]:
        return Decimal(found["mantissa"]).scaleb(int(found["power"].replace("−", "-")))
    if found["fraction"]:
        above, below = re.split("[⁄/]", unicodedata.normalize("NFKC", found["fraction"]))
        return int(found["whole"] or 0) + round(Decimal(above) / Decimal(below), 4)
    return _from_digits(found["digits"], source)


def _from_digits(digits: str, source: str) -> Decimal:
    digits = re.sub("[ '’]", "", digits)
    marks = re.findall("[.,]", digits)
    if not marks:
        return Decimal(digits)
    whole, _, fraction = digits.rpartition(marks[-1])
    if len(marks) > 1:
        has_fraction = marks[-1] != marks[0]
    elif len(fraction) != 3 or len(whole) > 3 or whole[:1] in ("", "0"):
        has_fraction = True
    else:
        has_fraction = marks[0] == _decimal_mark(source)
    whole = re.sub("[.,]", "", whole)
    return Decimal(f"{whole}.{fraction}" if has_fraction else whole + fraction)


@lru_cache(maxsize=4)
def _decimal_mark(source: str) -> str:
    commas = len(_DECIMAL_COMMA.findall(source))
    return "," if commas > len(_DECIMAL_POINT.findall(source)) else "."
