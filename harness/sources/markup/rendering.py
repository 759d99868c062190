"""Rewriting an HTML tree so that its text is what a browser shows, and what is in force."""

import re

from lxml import etree

from harness.sources.layout.looks import Look, checkbox, roman, subscript, superscript
from harness.sources.markup.mathml import formula
from harness.sources.markup.styles import Style, Stylesheet

Element = etree._Element

_UNREAD = {"script", "style", "template", "nav", "rt", "rp", "datalist"}
_UNREAD_ROLES = {"navigation", "search", "menu", "menubar", "banner", "contentinfo"}
_UNREAD_INPUTS = {"hidden", "password", "submit", "reset", "button", "image", "file", "search"}
_STRUCK = {"del", "s", "strike"}
_SHIFTS = {"super": "sup", "sub": "sub"}
_NO_SIZE = re.compile(r"0+(?:\.0+)?[a-z%]*")
_LIST_TYPES = {
    **dict.fromkeys(("lower-alpha", "lower-latin"), "a"),
    **dict.fromkeys(("upper-alpha", "upper-latin"), "A"),
    **dict.fromkeys(("none", "disc", "circle", "square"), "none"),
    "lower-roman": "i",
    "upper-roman": "I",
    "decimal": "1",
}


def render(root: Element, css: str = "") -> None:
    """Remove what is hidden or struck, and spell out what a browser draws."""
    sheet = Stylesheet("\n".join([css, *(style.text or "" for style in root.iter("style"))]))
    for element in list(root.iterdescendants()):
        if element.tag != "body":  # Some pages hide all of it until their scripts have run.
            _apply(sheet.style_of(element), element)
    etree.strip_elements(root, *_UNREAD, with_tail=False)
    for element in list(root.iter("math", "mml:math", "m:math")):
        _replace(element, formula(element))
    for element in list(root.iter("svg")):
        _replace(element, "; ".join(map(_text, element.iter("text"))))
    for element in list(root.iter("input", "select")):
        _replace(element, f" {_field(element)} ")
    for element in root.iter("textarea"):
        element.text = f" {element.text or ''} "
    _spell_scripts(root)
    for element in root.iter("ol"):
        _number(element, sheet.nests_numbers)


def _apply(style: Style, element: Element) -> None:
    if element.text and (fonts := style.get("font-family") or element.get("face")):
        element.text = Look(font=fonts.partition(",")[0].strip(" '\"")).show(element.text)
    if element.get("role") in _UNREAD_ROLES or _takes_no_room(style, element):
        element.tag = "template"
    elif (
        element.tag in _STRUCK
        or "line-through" in style.get("text-decoration", "")
        or style.get("visibility") in ("hidden", "collapse")
        # Layouts set a size of 0 around content that has a size of its own.
        or (not len(element) and _NO_SIZE.fullmatch(style.get("font-size", "")))
    ):
        _replace(element, "")  # A cell keeps its column, and a list item its number.
    elif element.get("aria-checked") in ("true", "false") and element.tag != "input":
        element.text = f" {checkbox(element.get('aria-checked') == 'true')} {element.text or ''}"
    elif element.tag in ("span", "font", "a"):
        element.tag = _SHIFTS.get(style.get("vertical-align", ""), element.tag)
        if style.get("top", "").startswith("-") and "font-size" in style:
            element.tag = "sup"  # as Word and PDF converters write one
    elif element.tag == "ol":
        for word in style.get("list-style", "").split():
            element.set("type", _LIST_TYPES.get(word, element.get("type", "1")))


def _takes_no_room(style: Style, element: Element) -> bool:
    if len(element) == 1 and element[0].tag == "math":
        return False  # It is hidden in favour of a picture of itself.
    if element.get("class") == "katex-html":
        return True  # This is the drawing of a formula that is there as MathML too.
    if "display" in style:
        return style["display"] == "none"
    if element.tag == "dialog":
        return element.get("open") is None
    return element.get("hidden") not in (None, "until-found")


def _field(element: Element) -> str:
    if element.tag == "select":
        return ", ".join(map(_text, element.iterfind(".//option[@selected]")))
    kind = element.get("type", "").lower()
    if kind in ("checkbox", "radio"):
        return checkbox(element.get("checked") is not None)
    return "" if kind in _UNREAD_INPUTS else element.get("value", "")


def _spell_scripts(root: Element) -> None:
    """Superscripts, subscripts, the fractions that are made of both, and footnote marks."""
    for above in list(root.iter("sup")):
        below = above.getnext()
        if below is not None and below.tag == "sub" and (above.tail or "").strip() in ("/", "⁄"):
            above.tag, above.tail, below.tag = "span", "/", "span"
            _replace(above, f" {_text(above)}")
    for element in reversed(list(root.iter("sup", "sub", "a"))):
        if element.tag == "a":
            if _is_note_link(element) and (mark := _text(element)).isalnum():
                _replace(element, f"[{mark}]")
        elif (text := _text(element)).startswith("["):
            _replace(element, text)
        else:
            spell = superscript if element.tag == "sup" else subscript
            _replace(element, "".join(map(str, element.itertext())).replace(text, spell(text)))


def _is_note_link(link: Element) -> bool:
    """Whether a link is a footnote's mark: it says so, or is a bare number set against a word."""
    if any("noteref" in link.get(name, "") for name in ("role", "epub:type", "class")):
        return True
    parent, previous = link.getparent(), link.getprevious()
    if parent is None or "#" not in link.get("href", "") or not _text(link).isdecimal():
        return False
    before = (parent.text if previous is None else previous.tail) or ""
    return (parent.tag == "sup" and not before) or before[-1:].isalnum()


def _number(ordered: Element, nested: bool) -> None:
    items = ordered.findall("li")
    step = 1 if ordered.get("reversed") is None else -1
    number = _integer(ordered.get("start"), 1 if step == 1 else len(items))
    outer = next(ordered.iterancestors("li"), ordered).get("data-clause")
    for item in items:
        number = _integer(item.get("value"), number)
        kind = item.get("type") or ordered.get("type", "1")
        marker = f"{_numeral(number, kind)}. " if kind != "none" else ""
        if nested and kind in ("1", "none"):
            item.set("data-clause", f"{outer}.{number}" if outer else str(number))
            marker = f"{outer}.{number} " if outer else f"{number}. "
        _prefix(item, marker)
        number += step


def _prefix(item: Element, marker: str) -> None:
    """Put the marker before the item's first words, which may be in a paragraph of their own."""
    for event, element in etree.iterwalk(item, events=("start", "end")):
        if event == "start" and (element.text or "").strip():
            element.text = f"{marker}{element.text}"
            return
        if event == "end" and element is not item and (element.tail or "").strip():
            element.tail = f"{marker}{element.tail}"
            return


def _numeral(number: int, kind: str) -> str:
    if kind in ("a", "A") and 0 < number <= 26:
        return chr(ord(kind) + number - 1)
    if kind in ("i", "I") and 0 < number < 4000:
        return roman(number) if kind == "i" else roman(number).upper()
    return str(number)


def _integer(value: str | None, default: int) -> int:
    return int(value) if value and re.fullmatch(r"\s*-?\d{1,9}\s*", value) else default


def _text(element: Element) -> str:
    return "".join(map(str, element.itertext())).strip()


def _replace(element: Element, text: str) -> None:
    del element[:]
    element.text = text
