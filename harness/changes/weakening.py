"""Finding where a change adds suppressions, skips tests or removes assertions."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.changes.change import Change, File
from harness.changes.text import TextFile
from harness.core.text import NotText
from harness.gate import paths
from harness.journal.task.flags import Flag, FlagKind

_SUPPRESSIONS = (
    r"#\s*(?:(?:ruff|flake8):\s*)?(?:noqa|NOQA|nosec)\b",  # Python
    r"#\s*(?:type|pyright|ty|mypy):\s*ignore|\bpragma:\s*no cover|\bignore_errors\s*=\s*[Tt]rue",
    r"@ts-(?:ignore|nocheck|expect-error)|\b(?:es|style|ox)lint-disable[\w-]*",  # JavaScript
    r"\b(?:biome|prettier|deno-lint)-ignore|\b(?:istanbul|[cv]8) ignore|\bas any\b",
    r'"(?:strict|noImplicit|noUnused)\w*"\s*:\s*false',
    r"//\s*(?:nolint|lint:ignore)|#!?\[(?:allow|expect)\(",  # Go, Rust
    r"@Suppress\w*|\bNOLINT\w*|\bNOSONAR|#pragma (?:warning ?\(?disable|\w+ diagnostic ignored)",
    r"\b(?:pylint|rubocop|swiftlint|shellcheck|phpcs)[: ]\s*disable|@phpstan-ignore",
)
_SKIPS = (
    r"\b(?:mark|pytest|unittest)\.(?:skip\w*|xfail|importorskip|expectedFailure)",  # Python
    r"@skip(?:If|Unless)?\b|\.skipTest\b|\bSkipTest\b",
    r"\b(?:it|test|describe|suite|context|t|this)\.(?:skip|only|todo|fixme|failing)\b",
    r"\b(?:xit|xtest|xdescribe|fdescribe)(?=[( ]\s*['\"`])|\bskip: true",  # JavaScript, Ruby
    r"\b[tb]\.Skip(?:f|Now)?\b|#\[ignore\b",  # Go, Rust
    r"@(?:Disabled|Ignore)\b|\[Ignore\b|\(Skip\s*=|\bGTEST_SKIP|\bmarkTestSkipped|\bXCTSkip",
)
_ASSERTIONS = (
    r"^assert\b(?!\s+(?:True|1)\s*(?:$|[,#]))(?= )",
    r"\b(?:assert\w*|Assert\w*|XCTAssert\w*)(?:\.\w+)*!?\((?!\s*[Tt]rue\s*\))",
    r"\bexpect(?<!\.expect)\s*[({](?!true\))|\.should\b|\bpytest\.(?:raises|warns)\b",
    r"\b(?:t|require)\.(?:Error|Fatal|NoError|Equal|True|equal|same|strictSame|deepEqual|ok)\w*\(",
    r"\b(?:ASSERT|EXPECT)_\w+\(|^(?:assert|refute)_\w+ ",
)
_PATTERNS = {
    FlagKind.SUPPRESSION: re.compile("|".join(_SUPPRESSIONS)),
    FlagKind.SKIPPED_TEST: re.compile("|".join(_SKIPS)),
    FlagKind.REMOVED_ASSERTION: re.compile("|".join(_ASSERTIONS)),
}
_LONGEST_LINE = 2000  # characters
_PROSE = (".md", ".mdx", ".rst", ".adoc")
_COMMENT_STARTS = ("#", "//", "/*", "* ")


def flags_of(change: Change, root: Path) -> list[Flag]:
    """What a change should be flagged for.

    Signs are counted in each file, so one that is only reworded is no flag. Nor is a line that
    moves, within its file or to another.
    """
    code = [part for part in change if part.path.suffix.lower() not in _PROSE]
    texts = [(_lines(part.before), _lines(part.after)) for part in code]
    added, removed = [new - old for old, new in texts], [old - new for old, new in texts]
    moved = _total(added) & _total(removed)
    flags: list[Flag] = []
    for part, new, old in zip(code, _without(moved, added), _without(moved, removed), strict=True):
        name = paths.shown(part.path, root)
        for kind in (FlagKind.SUPPRESSION, FlagKind.SKIPPED_TEST):
            gained = _markers(kind, new) - _markers(kind, old)
            flags += (Flag(kind, name, number, marker) for marker, number in gained.items())
        if (lost := _assertions(old) - _assertions(new)) > 0:
            flags.append(Flag(FlagKind.REMOVED_ASSERTION, name, lost))
    return flags


def warning(change: Change, root: Path) -> str:
    """The lines that stand above a diff that is to be approved. It is empty without flags."""
    return "".join(f"# flagged: {flag.line}\n" for flag in flags_of(change, root))


def _lines(file: File | None) -> Counter[str]:
    try:
        text = TextFile.parse(file.data).plain if file else ""
    except NotText:
        text = ""
    return Counter(piece.strip() for line in text.split("\n") for piece in _unminified(line))


def _unminified(line: str) -> list[str]:
    """A very long line in pieces, so that only those which change are searched."""
    return re.split("[;,]", line) if len(line) > _LONGEST_LINE else [line]


def _total(files: Iterable[Counter[str]]) -> Counter[str]:
    return Counter(line for lines in files for line in lines.elements())


def _without(moved: Counter[str], files: Iterable[Counter[str]]) -> Iterator[Counter[str]]:
    """Each file's lines less the moved ones, of which each is taken from only one file."""
    left = moved.copy()
    for lines in files:
        taken = lines & left
        left.subtract(taken)
        yield lines - taken


def _markers(kind: FlagKind, lines: Counter[str]) -> Counter[str]:
    markers: Counter[str] = Counter()
    for line, times in lines.items():
        for found in _PATTERNS[kind].findall(line):
            markers[found] += times
    return markers


def _assertions(lines: Counter[str]) -> int:
    """Count them, less those that are commented out or cannot fail, such as `assert True`."""
    live = Counter({line: n for line, n in lines.items() if not line.startswith(_COMMENT_STARTS)})
    return _markers(FlagKind.REMOVED_ASSERTION, live).total()
