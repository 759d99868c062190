"""What the workbook and the Word document share: their colours, and text that XML can hold."""

from harness.core.text import one_line, visible

INK, FAINT, RULE = "1D2129", "626A78", "DFE3EA"
ACCENT, LINK, GOOD, WARNING = "1F3A5F", "1A5BC4", "1B7A43", "B25E00"


def escape(text: str) -> str:
    """Spell out control characters, and the two others that XML forbids."""
    return visible(text).replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")


def label(text: str) -> str:
    """Text on one line, as long as Office lets a title or a tooltip be."""
    return shortened(escape(one_line(text)), 255)


def shortened(text: str, limit: int) -> str:
    """Cut escaped text to `limit` UTF-16 units, and end it in "…" if anything was lost."""
    encoded = text.encode("utf-16-le")
    if len(encoded) <= 2 * limit:
        return text
    return encoded[: 2 * (limit - 1)].decode("utf-16-le", errors="ignore") + "…"
