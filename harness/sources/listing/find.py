"""Turning the names that a person gives into a list of sources."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.patterns import WILDCARD, expand_braces, has_braces
from harness.core.text import NotText, decode
from harness.sources.limits import MAX_LIST_ENTRIES, MAX_LIST_MEGABYTES
from harness.sources.listing.ignore import Ignore
from harness.sources.listing.walk import Walk, is_unicode

_URL = re.compile(r"https?://", re.IGNORECASE)
_QUOTES = ('""', "''", "“”", "‘’")


@dataclass(frozen=True, slots=True)
class Found:
    """The sources, and how many entries were left out for each reason. A folder counts once."""

    sources: tuple[str, ...]
    left_out: dict[str, int]


def is_url(name: str) -> bool:
    return _URL.match(name) is not None


def expand(arguments: Iterable[str], root: Path) -> list[str]:
    """Replace each `@FILE` by its lines. A path that really starts with `@` stays as it is."""
    expanded = []
    for argument in arguments:
        if argument.startswith("@") and not os.path.lexists(root / argument):
            expanded += _read_list(argument, root)
        else:
            expanded.append(argument)
    return expanded


def _read_list(argument: str, root: Path) -> list[str]:
    try:
        with open(root / os.path.expanduser(argument[1:]), "rb") as file:
            data = file.read((MAX_LIST_MEGABYTES << 20) + 1)
        if len(data) > MAX_LIST_MEGABYTES << 20:
            raise UsageError(f"the list {argument} is larger than {MAX_LIST_MEGABYTES} MB")
        text = decode(data)
    except OSError as error:
        raise UsageError(f"cannot read the list {argument}: {error.strerror}") from None
    except NotText as error:
        raise UsageError(f"cannot read the list {argument}: {error}") from None
    if not (lines := [line.strip() for line in text.split("\n") if line.strip()]):
        raise UsageError(f"the list {argument} is empty")
    if len(lines) > MAX_LIST_ENTRIES:
        raise UsageError(f"the list {argument} has more than {MAX_LIST_ENTRIES:,} entries")
    return lines


def find(names: Sequence[str], root: Path) -> Found:
    """The sources in the order named.

    A file that is reached twice is taken once: by its own name, if that and a link both reach it.
    """
    base = os.path.abspath(root)
    prefixes = (os.path.join(base, ""), os.path.join(os.path.realpath(base), ""))
    sources: dict[str, str] = {}
    left_out: dict[str, str] = {}
    resolve, rules_of = cache(os.path.realpath), cache(Ignore.of_repository)
    for name in names:
        if is_url(url := _unquoted(name.strip())):
            if not is_unicode(url):
                raise UsageError(f"{url!r} is not valid UTF-8")
            sources.setdefault(url, url)
            continue
        walk = Walk(resolve, rules_of)
        _search(name, base, walk)
        for real, path in walk.files.items():
            if real not in sources or path == real:
                sources[real] = _relative(path, prefixes)
        left_out |= walk.left_out
    reasons = Counter(reason for real, reason in left_out.items() if real not in sources)
    return Found(tuple(sources.values()), dict(reasons))


def _search(name: str, base: str, walk: Walk) -> None:
    """Give `walk` the path or the glob that a name means. Raise if that finds no file."""
    if not name.strip():
        raise UsageError("a source's name is empty")
    for spelling in _spellings(name):
        if os.path.lexists(path := os.path.join(base, spelling)):
            walk.take(_normal(path))
            problem = f"no sources in {name}"
            break
    else:
        pattern = os.path.expanduser(_unquoted(name.strip()))
        if not WILDCARD.search(pattern) and not has_braces(pattern):
            raise UsageError(f"no such file or folder: {name}")
        for choice in expand_braces(pattern):
            fixed, rest = _split(choice, base)
            if os.path.isdir(fixed) or (not rest and os.path.lexists(fixed)):
                walk.take(_normal(fixed), rest)
        problem = f"no file matches {name}"
    if not walk.files:
        reasons = Counter(walk.left_out.values())
        why = ", ".join(f"{number:,} {reason}" for reason, number in reasons.items())
        raise UsageError(f"{problem} (left out: {why})" if why else problem)


def _spellings(name: str) -> Iterator[str]:
    """The name as it stands, then as a file manager, a terminal or Windows would have put it."""
    yield name
    yield (bare := os.path.expanduser(_unquoted(name.strip())))
    yield re.sub(r"\\(.)", r"\1", bare)
    yield bare.replace("\\", "/")


def _unquoted(name: str) -> str:
    return name[1:-1] if len(name) > 2 and name[0] + name[-1] in _QUOTES else name


def _split(pattern: str, base: str) -> tuple[str, list[str]]:
    """Split a glob into a fixed path and the rest. An existing `data [2024]` counts as fixed."""
    fixed = "/" if pattern.startswith("/") else base
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    while parts and (not WILDCARD.search(parts[0]) or os.path.lexists(f"{fixed}/{parts[0]}")):
        fixed = os.path.join(fixed, parts.pop(0))
    return fixed, parts


def _normal(path: str) -> str:
    # `link/..` is the parent of the link's target, which only the file system knows.
    before, up, after = f"{path}/".rpartition("/../")
    return os.path.normpath(f"{os.path.realpath(before + up).rstrip('/')}/{after}" if up else path)


def _relative(path: str, prefixes: tuple[str, ...]) -> str:
    for prefix in prefixes:
        if path.startswith(prefix):
            return path[len(prefix) :]
    return path
