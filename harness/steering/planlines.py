"""Text as a line of plan.md: nothing in it is live in a viewer, and it reads back the same.

People edit the file, so only what could be HTML, a link or a block of its own gets a backslash.
Code spans are not spared, since a stray backtick before one would open it.
"""

import re
from collections.abc import Callable, Iterable

from harness.core.text import visible_line

# Each match ends where a backslash belongs, and takes in those that are there already.
_BEFORE_MARKUP = re.compile(
    r"""
      (?<!\\) \\* (?= <[A-Za-z/!?] | <[^\s<]*@ | &\#?\w+; )     # a tag, an address, an entity
    | -- \\* (?= > )                                            # the end of a comment
    | \] \\* (?= \( )                                           # a link or an image
    | ^ \\* (?= [-+*_\#]+(?:\ |$) | > | ``` | ~~~ )             # a list, heading, quote or fence
    | ^ \\* (?= \[[\ xX]\] | \[.*\]: )                          # a checkbox, a link's definition
    | ^ \d+ \\* (?= [.)](?:\ |$) )                              # a numbered list
    """,
    re.VERBOSE,
)


def escape(text: str) -> str:
    return _BEFORE_MARKUP.sub(_escaped, visible_line(text))


def reader(texts: Iterable[str]) -> Callable[[str], str]:
    """Return a function that undoes `escape`. It also knows these `texts` as 0.1.0 wrote them."""
    lines = [visible_line(text) for text in texts]
    known = {_as_first_released(line): line for line in lines}
    known |= {escape(line): line for line in lines}
    return lambda line: known.get(line) or _BEFORE_MARKUP.sub(_unescaped, line)


def _as_first_released(line: str) -> str:
    return line.replace("<!--", "<!-\u200b-").replace("-->", "-\u200b->")


def _escaped(found: re.Match[str]) -> str:
    return found[0] + "\\" * (_slashes(found) + 1)


def _unescaped(found: re.Match[str]) -> str:
    slashes = _slashes(found)
    if slashes % 2 == 0:  # `escape` leaves an odd number, so a person typed these.
        return found[0]
    return found[0].rstrip("\\") + "\\" * (slashes // 2)


def _slashes(found: re.Match[str]) -> int:
    return found[0].count("\\")
