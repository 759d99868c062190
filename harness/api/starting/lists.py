"""Reading `@FILE`, a task or its `--each` list, as a command, editor or spreadsheet wrote it."""

import codecs
import csv
import os
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from harness.core import diagnostics
from harness.core.errors import UsageError
from harness.core.plan import Assignment
from harness.core.settings import MAX_CHARACTERS, STANDARD_INPUT, checked_text
from harness.core.text import NotText, count, decode, one_line
from harness.gate.secrets import redact
from harness.sources.limits import MAX_LIST_ENTRIES, MAX_LIST_MEGABYTES
from harness.sources.listing.find import find, is_url
from harness.steering import assigning

_MAX_TASK_BYTES = 8 * MAX_CHARACTERS  # A line end of Windows takes 8 in UTF-32.
_MAX_COMPLAINT_CHARACTERS = 20_000  # for one file

_HEADER = re.compile(r"(?i)(?:(?:file|path)s?|file ?(?:name|path)s?|names?|tasks?|steps?|items?):?")
_COMMENT = re.compile(r"#+(?:\s|$)")
_BULLET = re.compile(r"^(?:[-*+•]|\d+[.)])\s+(?:\[ \]\s+)?")
_QUOTED_BY_GIT = re.compile(r'"(?:[^"\\]|\\[abtnvfr"\\]|\\[0-3][0-7]{2})*"')
_SEVERAL_WORDS = re.compile(r"\s|[\u3400-\u9fff]")
_PLAIN_WORDS = re.compile(r"(?!.*  )\w\D*")
_EXTENSION = re.compile(r"\.\w{1,8}$")


@dataclass(slots=True)
class Listed:
    """What a list holds: files, folders and globs, and steps in words."""

    names: list[str] = field(default_factory=list)
    assignments: list[Assignment] = field(default_factory=list)
    left_out: int = 0  # Entries that exist and yet give no file, such as empty folders.

    def extend(self, other: "Listed") -> None:
        self.names += other.names
        self.assignments += other.assignments
        self.left_out += other.left_out


def place(argument: str, root: Path) -> Path:
    return root / os.path.expanduser(argument[1:])


def on_disk(arguments: Iterable[str], root: Path) -> list[str]:
    """The arguments that name a list which can be read again, as one from a pipe cannot."""
    return [
        argument
        for argument in arguments
        if argument.startswith("@")
        and not argument.startswith(("@/dev/stdin", "@/dev/fd/", "@/proc/"))
        and not _exists(argument, root)
        and os.path.isfile(place(argument, root))
    ]


def task_text(task: str, root: Path) -> str:
    """The task as it was typed, or the text of its `@FILE`. "@cache is slow" names no file."""
    name = task.removeprefix("@")
    if name == task or "\n" in name or _reads_as_words(os.path.expanduser(name), root):
        return checked_text(task, "task", lines=True)
    what = f"task in {name}"
    data = read_bytes(task, what, root, _MAX_TASK_BYTES)
    if len(data) > _MAX_TASK_BYTES:
        raise UsageError(f"the {what} is longer than {MAX_CHARACTERS:,} characters")
    try:
        return checked_text(decode(data), what, lines=True)
    except NotText as error:
        raise UsageError(f"cannot read the {what}: {error}") from None


def require_files(assignments: Iterable[Assignment]) -> None:
    """Refuse steps that have only words, which a script cannot follow."""
    if in_words := [each.words for each in assignments if not each.file]:
        raise UsageError(f"no such file: {in_words[0]}; a step in words needs --model")


def read(argument: str, root: Path, known: Container[str] = ()) -> Listed:
    """Read `@FILE`. An entry that names nothing is a mistake, unless most entries are words.

    The `known` names were taken before, and may have been moved or deleted since.
    """
    label = "on standard input" if argument == STANDARD_INPUT else argument
    data = read_bytes(argument, f"list {label}", root, MAX_LIST_MEGABYTES << 20)
    if len(data) > MAX_LIST_MEGABYTES << 20:
        raise UsageError(f"the list {label} is larger than {MAX_LIST_MEGABYTES} MB")
    entries = dict(islice(_entries(data, label, root), MAX_LIST_ENTRIES + 1))
    if len(entries) > MAX_LIST_ENTRIES:
        raise UsageError(f"the list {label} has more than {MAX_LIST_ENTRIES:,} entries")
    if complaints := _from_complaints(data, root):
        if not complaints.assignments:
            raise UsageError(f"the list {label} names no file that a step may work on")
        return complaints
    is_csv = argument.lower().endswith(".csv")
    rows = {number: _cells(entry, is_csv, root) for number, entry in entries.items()}
    rows = {number: cells for number, cells in rows.items() if cells}
    if rows and _is_header(rows[min(rows)][0], root):
        del rows[min(rows)]
    if not rows:
        raise UsageError(f"the list {label} is empty")

    in_words = sum(_reads_as_words(cells[0], root) for cells in rows.values())
    listed, problems = Listed(), []
    for number, cells in rows.items():
        if len(cells) == 1 and cells[0] in known:
            listed.names += cells
            continue
        try:
            # What comes through a pipe may be a tool's remark, such as "All checks passed!".
            if argument == STANDARD_INPUT and not _BULLET.match(entries[number]):
                _require_a_file(cells, root)
            _take(listed, cells, root, takes_words=2 * in_words > len(rows))
        except UsageError as error:
            problems.append(f"line {number}: {one_line(str(error), 300)}")
    if problems:
        more = f" (and {len(problems) - 1:,} more)" if problems[1:] else ""
        raise UsageError(f"the list {label}, {problems[0]}{more}")
    if not listed.names and not listed.assignments:
        raise UsageError(f"the list {label} names no file")
    return listed


def _from_complaints(data: bytes, root: Path) -> Listed | None:
    """A step for each file in a compiler's, a linter's or grep's lines. None for any other list."""
    try:
        text = decode(data)
    except NotText:
        return None
    found = diagnostics.parse(text, root)
    files = diagnostics.by_file(found)
    read = {line for each in found for line in each.text.split("\n")}
    # A tool's other lines are paths, counts and excerpts. Plain words suggest a person's list.
    unread = (_BULLET.sub("", line.rstrip()) for line in text.split("\n") if line not in read)
    others = [line for line in unread if _PLAIN_WORDS.fullmatch(line) and line not in files]
    if not found or len(others) > len(found):
        return None
    listed = Listed(left_out=len(others) + len({each.file for each in found} - files.keys()))
    for file, own in files.items():
        try:
            listed.assignments.append(assigning.checked(_to_mend(file, own), root))
        except UsageError:  # It may hold secrets, or belongs to git.
            listed.left_out += 1
    return listed


def _to_mend(file: str, own: Sequence[diagnostics.Diagnostic]) -> Assignment:
    words = one_line(redact(own[0].message), 200)
    if own[1:]:
        words += f" (and {len(own) - 1:,} more)"
    details = redact("\n".join(each.text for each in own))
    if (cut := len(details) - _MAX_COMPLAINT_CHARACTERS) > 0:
        details = f"{details[:_MAX_COMPLAINT_CHARACTERS]}\n[{count(cut, 'more character')} cut]"
    return Assignment(words, file, details)


def read_bytes(argument: str, what: str, root: Path, limit: int) -> bytes:
    """The file's bytes, up to one more than the limit."""
    # A socket on standard input cannot be opened by its name.
    source = 0 if argument == STANDARD_INPUT else place(argument, root)
    try:
        with open(source, "rb", closefd=source != 0) as file:
            return file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"cannot read the {what}: {error.strerror}") from None


def _entries(data: bytes, label: str, root: Path) -> Iterator[tuple[int, str]]:
    """The entries with their line numbers, less blank lines and comments."""
    if data.endswith(b"\0") and not data.startswith(codecs.BOM_UTF16_LE):  # `find -print0`
        lines = os.fsdecode(data).split("\0")
    else:
        try:
            lines = decode(data).split("\n")
        except NotText as error:
            raise UsageError(f"cannot read the list {label}: {error}") from None
    for number, line in enumerate(lines, 1):
        entry = line.strip()
        if entry and _exists(line, root):
            yield number, line
        elif _QUOTED_BY_GIT.fullmatch(entry) and _exists(name := _unescaped(entry), root):
            yield number, name
        elif entry and (_exists(entry, root) or not _COMMENT.match(entry)):
            yield number, entry


def _unescaped(quoted: str) -> str:
    """Undo git's quoting, which writes each unusual byte of a name as C would."""
    return os.fsdecode(os.fsencode(quoted[1:-1]).decode("unicode_escape").encode("latin-1"))


def _cells(entry: str, is_csv: bool, root: Path) -> list[str]:
    """The filled cells of a spreadsheet's row. Any other entry is one cell."""
    if _exists(entry, root):
        return [entry]
    if "\t" not in entry and not is_csv:
        return [_BULLET.sub("", entry)]
    # Where the comma is the decimal sign, a spreadsheet writes its CSV with semicolons.
    separator = re.search("[,;]", re.sub('"[^"]*"', "", entry))
    delimiter = separator[0] if separator and "\t" not in entry else "\t"
    try:
        [cells] = csv.reader([entry], delimiter=delimiter)
    except csv.Error:
        return [entry]
    return [cell.strip() for cell in cells if cell.strip()]


def _is_header(cell: str, root: Path) -> bool:
    return bool(_HEADER.fullmatch(cell)) and not _exists(cell, root)


def _reads_as_words(cell: str, root: Path) -> bool:
    """Whether it is more like "Update README.md" than like a mistyped "My notes.md"."""
    if not _SEVERAL_WORDS.search(cell) or _exists(cell, root):
        return False
    if not _EXTENSION.search(cell):
        return not _names_files(cell, root)
    words = cell.split()
    return _exists(words[-1], root) or (len(words) > 3 and "/" not in "".join(words[:-1]))


def _require_a_file(cells: list[str], root: Path) -> None:
    first, *rest = cells
    if not rest and _reads_as_words(first, root) and not Assignment.from_line(first).file:
        advice = "begin it with “- ” if it is a step in words"
        raise UsageError(f"“{one_line(first, 150)}” names no file; {advice}")


def _take(listed: Listed, cells: list[str], root: Path, takes_words: bool) -> None:
    first, *rest = cells
    assignment = (
        Assignment(one_line(", ".join(rest)), first) if rest else Assignment.from_line(first)
    )
    if rest and _reads_as_words(first, root):
        assignment = Assignment(one_line(", ".join(cells)))
    if not rest and (os.path.isfile(root / first) or _names_files(first, root)):
        listed.names.append(first)
    elif not rest and _exists(first, root):
        listed.left_out += 1
    elif assignment.file or takes_words:
        listed.assignments.append(assigning.checked(assignment, root))
    else:
        advice = "a file to be made needs words, as in “Write it (file: NAME)”"
        raise UsageError(f"no such file or folder: {first}; {advice}")


def _names_files(name: str, root: Path) -> bool:
    try:
        return is_url(name) or bool(find([name], root).sources)
    except UsageError:
        return False


def _exists(name: str, root: Path) -> bool:
    return os.path.lexists(os.path.join(root, name))
