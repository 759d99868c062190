"""The style of an HTML element, from its own attribute and the page's simple rules.

Scripts are not run and linked stylesheets are not fetched, so text that only they hide is read.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from lxml import etree

Style = dict[str, str]

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->|@(?:import|charset)[^;]*;", re.DOTALL)
_DECLARATION = re.compile(
    r"(?<![\w-])(display|visibility|font-size|font-family|vertical-align|top|text-decoration|list-style)"
    r"(?:-line|-type)?\s*:\s*([^;!]*)"
)
_SIMPLE_SELECTOR = re.compile(r"[.#]?[\w-]+(?:[.#][\w-]+)*")
_NAME = re.compile(r"[.#]?[\w-]+")
_SCREEN = re.compile(r"@media\s+(?:screen|all)", re.IGNORECASE)


class _Rule(NamedTuple):
    """It applies to an element that has all the `names`, such as "p" and ".old"."""

    priority: tuple[int, ...]
    names: frozenset[str]
    style: Style


class Stylesheet:
    """Rules that select by tag, class and id.

    Of a rule that also depends on the element's surroundings or on the screen, only what reveals
    the element is taken, so that text in doubt is kept.
    """

    def __init__(self, css: str) -> None:
        self.nests_numbers = "counters(" in css  # as in clause 2.1
        self._rules = defaultdict[str, list[_Rule]](list)
        opened: list[str] = []
        pieces = re.split("([{}])", _COMMENT.sub("", css))
        for order, (text, brace) in enumerate(zip(pieces[::2], pieces[1::2], strict=False)):
            if brace == "{":
                opened.append(text.strip())
            elif opened:
                selectors = opened.pop()
                if style := _declared(text):
                    always = all(map(_SCREEN.fullmatch, opened))
                    for selector in selectors.split(","):
                        self._add(selector.strip(), style, order, always)

    def _add(self, selector: str, style: Style, order: int, always: bool) -> None:
        subject = re.split(r"[\s>+~]", selector)[-1]
        if not _SIMPLE_SELECTOR.fullmatch(subject):
            return
        if subject != selector or not always:
            if subject[0] not in ".#":
                return
            style = {name: value for name, value in style.items() if _reveals(name, value)}
        names = _NAME.findall(subject)
        priority = (selector.count("#"), selector.count("."), order)
        self._rules[names[-1]].append(_Rule(priority, frozenset(names), style))

    def style_of(self, element: etree._Element) -> Style:
        style: Style = {}
        if self._rules:
            names = {f".{name}" for name in element.get("class", "").split()}
            names |= {element.tag, f"#{element.get('id')}"}
            rules = [rule for name in names for rule in self._rules.get(name, ())]
            for rule in sorted(rules, key=lambda rule: rule.priority):
                if rule.names <= names:
                    style |= rule.style
        if own := element.get("style"):
            style |= _declared(own)
        return style


def _declared(text: str) -> Style:
    return {name: value.strip() for name, value in _DECLARATION.findall(text.lower())}


def _reveals(name: str, value: str) -> bool:
    return (name == "display" and value != "none") or (name, value) == ("visibility", "visible")
