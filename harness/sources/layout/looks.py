"""Text as its formatting makes it read: raised, lowered, ticked, in a symbol font, or hidden."""

import re
from dataclasses import dataclass

BLACKED_OUT = "[blacked out]"
_SIGNED_DIGITS = re.compile(r"[\d+\-−–()]+", re.ASCII)
_RAISED = str.maketrans("0123456789+-−–()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁽⁾")
_LOWERED = str.maketrans("0123456789+-−–()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₍₎")
# Ordinal endings and signs mean the same on the line, and some figures are raised already.
_SAME_ON_THE_LINE = re.compile(r"st|nd|rd|th|er|re|ème|[⁰¹²³⁴-⁹]+|\W*")
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


def superscript(text: str) -> str:
    """`⁶` where Unicode has the characters, and else `^n` or `^(n+1)`."""
    if _SIGNED_DIGITS.fullmatch(text):
        return text.translate(_RAISED)
    return text if _SAME_ON_THE_LINE.fullmatch(text) else f"^{_grouped(text)}"


def subscript(text: str) -> str:
    if _SIGNED_DIGITS.fullmatch(text):
        return text.translate(_LOWERED)
    return f"_{_grouped(text)}" if text else ""


def checkbox(is_checked: bool) -> str:
    return "☒" if is_checked else "☐"


def roman(number: int) -> str:
    """In small letters: `xiv`."""
    numeral = ""
    for letters, value in _ROMAN.items():
        times, number = divmod(number, value)
        numeral += letters * times
    return numeral


def _grouped(text: str) -> str:
    return text if len(text) == 1 else f"({text})"


# The characters of Adobe's Symbol encoding, from 0x20 and from 0xA0.
_SYMBOL = {
    **dict(enumerate(" !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_", 0x20)),
    **dict(enumerate("‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼", 0x60)),
    **dict(enumerate("€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓", 0xA0)),
    **dict(enumerate("◊⟨®©™∑", 0xE0)),
    **dict(enumerate("⟩∫", 0xF1)),
}
_TICKS = {0xA8: "☐", 0xFB: "✗", 0xFC: "✓", 0xFD: "☒", 0xFE: "☑"}
_FONTS = {
    "symbol": _SYMBOL,
    "wingdings": {**_TICKS, 0x6F: "☐", 0x71: "☐", 0x72: "☐", 0x78: "☒", 0xA7: "▪", 0xE0: "→"},
    "wingdings 2": {0x4F: "✗", 0x50: "✓", 0x51: "☒", 0x52: "☑", 0x53: "☒", 0x54: "☒", 0xA3: "☐"},
}
# Programs also store such a font's characters in the private use area, from U+F000.
_PRIVATE = 0xF000
_TABLES = {
    font: table | {_PRIVATE + code: sign for code, sign in table.items()}
    for font, table in _FONTS.items()
}
_OF_UNKNOWN_FONT = {_PRIVATE + code: sign for code, sign in (_SYMBOL | _TICKS).items()}

LEAST_RISE = 4  # half points. Text that is moved by less is only being aligned.


@dataclass(frozen=True, slots=True)
class Look:
    """`rise` is above 0 for a superscript and below for a subscript. Struck text `is_gone` too."""

    is_gone: bool = False
    rise: float = 0
    font: str = ""

    def show(self, text: str) -> str:
        if self.is_gone:
            return ""
        if table := _TABLES.get(self.font.lower()):
            text = text.translate(table)
        elif not self.font:
            text = text.translate(_OF_UNKNOWN_FONT)
        if self.rise and (word := text.strip()):
            return text.replace(word, superscript(word) if self.rise > 0 else subscript(word))
        return text
