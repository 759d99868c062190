"""plan.md: writing the plan for a person, and reading their edits back as operations."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from harness.core.plan import Assignment, Operation, Plan, Revision, fold
from harness.core.questions import Question
from harness.core.text import (
    LineMatcher,
    NotText,
    as_typed,
    count,
    decode,
    indentation,
    one_line,
    some,
    visible,
    visible_line,
)
from harness.journal import queue, steps
from harness.journal.database import Db
from harness.journal.queue import Instruction
from harness.journal.steps import Step
from harness.journal.task import turns

_HELP = """\
<!-- Edit and save this file to steer the run. Delete a step's line to skip it, move lines to
reorder, move a skipped one back to restore it, or add a line with a path, a question or guidance.
Leave the revision line and the headings as they are. -->"""
_HELP_WITH_WORDS = """\
<!-- Edit and save this file to steer the run. Change a step's words, delete its line to skip it,
move lines to reorder, or add a line for a new step: what to do, and maybe (file: `PATH`).
Leave the revision line and the headings as they are. -->"""
_SECTIONS = ("goal", "questions", "guidance", "steps", "skipped", "steering record")
_BULLET = re.compile(r"(?:[-*+•]|\d+[.)])\s+(?:\[[ xX]\]\s+)?")
_STEP = re.compile(r"S0*(\d+)(?:[\s:]|$)", re.IGNORECASE)
_PATH = re.compile(r"""[!-~]*[/.*][!-~]*|`[^`]+`|"[^"]+\"""")
_QUESTION = re.compile(r"(Q\d+)[:.]?\s+(.*)")
_DETAIL = re.compile(r"(name|instructions) (?:of|for) (Q\d+) ?:(.*)", re.IGNORECASE)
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
_FENCED = re.compile(
    r"^ *(?P<fence>`{3,}+|~{3,}+)[^`\n]*\n(?P<text>(?s:.*?))(?:^ *(?P=fence) *$|\Z)", re.MULTILINE
)
_FENCED_OR_COMMENT = re.compile(rf"{_FENCED.pattern}|(?<!\\)<!--(?s:.*?)-->", re.MULTILINE)
_FENCED_OR_LINE = re.compile(rf"{_FENCED.pattern}|^.*", re.MULTILINE)
_ZERO_WIDTH = "\u200b"
_SUMMARY_CHARACTERS = 200
_MAX_MOVES = 10


class BadEdit(Exception):
    """The file cannot be understood. The message names the line."""


def current(db: Db) -> str:
    """The file as the journal would have it now."""
    revisions = queue.revisions(db)
    merged = {revision.instruction for revision in revisions}
    record = [instruction for instruction in queue.everything(db) if instruction.id in merged]
    return render(fold(revisions), steps.in_plan_order(db), record, turns.summaries_of_done(db))


def is_current(db: Db, data: bytes) -> bool:
    """Whether a file is understood, and asks for no change."""
    try:
        return not edits(decode(data), queue.revisions(db))
    except (BadEdit, NotText):
        return False


def render(
    plan: Plan, known: Sequence[Step], record: Sequence[Instruction], summaries: Mapping[str, str]
) -> str:
    by_id = {step.id: step for step in known}

    def entry(id: str) -> str:
        if id in plan.assignments:
            return f"- {id} {escape(plan.assignments[id].line)}"
        step = by_id[id]
        source = f" `{step.source}`" if step.source else ""
        tags = f" ({', '.join(step.tags)})" if step.tags else ""
        line = f"- {id} {escape(step.title + source + tags)}"
        if id in summaries and id not in plan.skipped:
            # In a code span, so that a Markdown viewer shows a model's words as they are.
            summary = one_line(summaries[id].replace("`", "'"), _SUMMARY_CHARACTERS)
            line += f" → done: `{escape(summary)}`"
        if step.screened_out and id not in plan.skipped:
            line += " → screened out"
        return line

    sections = {
        "Goal": [_written(">", plan.goal)],
        "Questions": [line for question in plan.questions for line in _column(question)],
        "Guidance": [_written("-", text) for text in plan.guidance] + _own_guidance(plan),
        "Steps": [entry(id) for id in plan.order if id not in plan.skipped],
        "Skipped": [f"{entry(id)}, by #{by}" for id, by in plan.skipped.items()],
        "Steering record": [
            f"- #{i.id} {i.applied_at}, after {count(i.after or 0, 'step')}, from"
            f" {escape(i.submitted_by)}: “{escape(i.text)}” → {escape(i.merge_note or '')}"
            for i in record
        ],
    }
    if not plan.questions:
        del sections["Questions"]
    parts = [
        "# Plan",
        f"Revision: {plan.revision}",
        _HELP_WITH_WORDS if plan.assignments else _HELP,
    ]
    for heading, lines in sections.items():
        parts += [f"## {heading}", "\n".join(lines).strip("\n")]
    return "\n\n".join(filter(None, parts)) + "\n"


def _own_guidance(plan: Plan) -> list[str]:
    """The guidance that is for some steps alone. It is in comments, which no edit is read from."""
    whom: dict[tuple[int, str], list[str]] = {}
    for id, entries in plan.own_guidance.items():
        for text, by in entries.items():
            whom.setdefault((by, text), []).append(id)
    return [
        f"<!-- Only for {some(ids)}, until `cockpit unsteer {by}`: {escape(text)} -->"
        for (by, text), ids in sorted(whom.items())
    ]


def _column(question: Question) -> Iterator[str]:
    """A question's lines. Each has its id, so that none passes to another when lines are moved."""
    yield f"- {question.id} {escape(question.text)}"
    if question.name:
        yield f"  - Name of {question.id}: {escape(question.name)}"
    if question.instructions:
        yield f"  - Instructions for {question.id}: {escape(question.instructions)}"


def _written(marker: str, text: str) -> str:
    """A goal or guidance after its marker, or in a code block if its spacing would be lost."""
    if text == one_line(text):
        return f"{marker} {escape(text)}"
    fence = "`" + max(re.findall("`{2,}", text), key=len, default="``")
    return f"\n{fence}text\n{visible(text)}\n{fence}\n"


@dataclass
class _Edited:
    """The file by section. `typed` has the goal's and the guidance's lines with their spacing.

    A whole code block counts as one line.
    """

    revision: int | None = None
    sections: dict[str, list[tuple[int, str]]] = field(default_factory=dict)
    typed: dict[str, list[str]] = field(default_factory=lambda: {"goal": [], "guidance": []})


def edits(text: str, revisions: Sequence[Revision]) -> list[Operation]:
    """What a person changed, against the revision that their copy was written from."""
    edited = _parse(text)
    if edited.revision is None:
        raise BadEdit("line 1: the line `Revision: N` is missing")
    if not 1 <= edited.revision <= len(revisions):
        raise BadEdit(f"line 3: there is no revision {edited.revision}")
    # The record comes last, so a file that was cut short is never read as a list of deletions.
    for needed in ("steps", "steering record"):
        if needed not in edited.sections:
            last = text.count("\n") + 1
            raise BadEdit(f"line {last}: the file ends without `## {needed.capitalize()}`")
    base = fold(revisions[: edited.revision])
    return [*_wording(edited, base), *_steps(edited, base)]


def _parse(text: str) -> _Edited:
    edited, section, lines = _Edited(), "", None
    for number, raw in _numbered_lines(text):
        line = one_line(raw)
        heading = re.fullmatch(r"#+ ?([^\d#].*?)[ #:]*", line)
        name = heading[1].lower() if heading else ""
        if name in _SECTIONS:
            section, lines = name, edited.sections.setdefault(name, [])
        elif section in edited.typed and (not heading or indentation(raw)):
            edited.typed[section].append(raw)
        elif heading:
            if name != "plan":
                raise BadEdit(f"line {number}: `{line}` is not one of the plan's headings")
        elif "\n" in raw:
            raise BadEdit(f"line {number}: a code block belongs under Goal or Guidance")
        elif lines is None and (found := re.fullmatch(r"(?i)revision:? ?(\d{1,9})", line)):
            edited.revision = int(found[1])
        elif line and lines is None:
            raise BadEdit(f"line {number}: `{line}` stands outside the sections")
        elif line.strip("-*+ ") and lines is not None:
            bullet = _BULLET.match(line)
            lines.append((number, line[bullet.end() :] if bullet else line))
    for number, line in edited.sections.get("steering record", []):
        if not re.match(r"#\d", line):
            raise BadEdit(f"line {number}: the record is the host's; guidance goes under Guidance")
    return edited


def _numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines without comments. A code block comes whole, with whatever it holds."""
    bare = _FENCED_OR_COMMENT.sub(lambda c: c[0] if c["fence"] else "\n" * c[0].count("\n"), text)
    number = 1
    for found in _FENCED_OR_LINE.finditer(bare):
        yield number, found[0]
        number += found[0].count("\n") + 1


def _entries(lines: Sequence[str]) -> list[list[str]]:
    """Group the guidance. A line takes the indented ones below it, and a code block right below."""
    entries: list[list[str]] = []
    margin = 0
    for line in lines:
        adjoins = entries and "\n" in line and entries[-1][-1].strip()
        if entries and (adjoins or not line.strip() or indentation(line) > margin):
            under_bullet = min(indentation(line), margin + len("- "))
            entries[-1].append(re.sub(rf"(?m)^ {{0,{under_bullet}}}", "", line))
        elif line.strip("-*+ "):
            margin, bare = indentation(line), line.lstrip()
            bullet = _BULLET.match(bare)
            entries.append([bare[bullet.end() :] if bullet else bare])
    return entries


def _text_of(lines: Sequence[str], known: Iterable[str], read: Callable[[str], str]) -> str:
    """Undo `_written`. What an editor does by itself to one of the `known` texts is no edit."""
    filled = [line for line in lines if line.strip()]
    block = _FENCED.fullmatch(filled[0]) if len(filled) == 1 else None
    if block:
        text = as_typed(block["text"])
    else:
        text = as_typed("\n".join(line if "\n" in line else read(line) for line in lines))
    for old in known:
        is_wrapped = not block and old == one_line(old) and one_line(text) == visible(old)
        if is_wrapped or _trimmed(text) == _trimmed(visible(old)):
            return old
    return text


def _trimmed(text: str) -> list[str]:
    return [line.rstrip() for line in text.split("\n")]


def _wording(edited: _Edited, base: Plan) -> Iterator[Operation]:
    read = _reader([base.goal, *base.guidance, *(question.text for question in base.questions)])
    unquoted = [re.sub(r"^ *> ?", "", line) for line in edited.typed["goal"]]
    goal = _text_of(unquoted, [base.goal], read)
    if base.questions:
        goal = one_line(goal)  # It is a question or a title.
    new_goal = bool(goal) and goal != base.goal
    is_title = bool(base.title) or all(q.text != base.goal for q in base.questions)
    if new_goal:
        yield Operation("title" if base.questions and is_title else "goal", text=goal)

    asked = {question.id: visible_line(question.text) for question in base.questions}
    unedited = [(0, f"{id} {escape(text)}") for id, text in asked.items()]
    section = edited.sections.get("questions", unedited)
    lines = [(number, line) for number, line in section if not _DETAIL.fullmatch(line)]
    written = []
    for _, line in lines:
        found = _QUESTION.fullmatch(line)
        id, text = (found[1], read(found[2])) if found else ("", read(line))
        if new_goal and not is_title and text == visible_line(base.goal):
            text = goal  # The goal of a run that began with one question is that question.
        written.append((id, text))
    kept = set()
    for id, text in written:  # A line that was copied, id and all, is a new question.
        if asked.get(id) == text:
            kept.add(id)
        elif id in asked and id not in kept and (id, asked[id]) not in written:
            kept.add(id)
            yield Operation("rewrite", (id,), text)
        else:
            yield Operation("ask", text=text)
    if asked and not lines:
        raise BadEdit("line 1: a research run needs at least one question")
    yield from (Operation("unask", text=id) for id in asked if id not in kept)
    if "questions" in edited.sections:
        yield from _details(section, [q for q in base.questions if q.id in kept], base)

    was, entries = base.guidance, _entries(edited.typed["guidance"])
    now = dict.fromkeys(_text_of(entry, was, read) for entry in entries)
    yield from (Operation("unguide", text=text) for text in was if text not in now)
    yield from (Operation("guide", text=text) for text in now if text and text not in was)


def _details(
    lines: Sequence[tuple[int, str]], kept: Sequence[Question], base: Plan
) -> Iterator[Operation]:
    """The changes to the names and the instructions of the questions that stay."""
    read = _reader(text for question in kept for text in (question.name, question.instructions))
    written: dict[tuple[str, str], str] = {}
    for number, line in lines:
        if found := _DETAIL.fullmatch(line):
            what, id = found[1].lower(), found[2].upper()
            if id not in base.columns:
                raise BadEdit(f"line {number}: there is no question {id} yet")
            if (what, id) in written:
                raise BadEdit(f"line {number}: a second line gives the {what} of {id}")
            written[what, id] = read(found[3].strip())
    for question in kept:
        if (name := written.get(("name", question.id), "")) != visible_line(question.name):
            yield Operation("name", (question.id,), name)
        instructions = written.get(("instructions", question.id), "")
        if instructions != visible_line(question.instructions):
            yield Operation("instruct", (question.id,), instructions)


def _id_and_words(line: str, known: Mapping[int, str]) -> tuple[str, str]:
    """Split a step's line into its id, which may be unknown or missing, and the rest."""
    if not (found := _STEP.match(line)):
        return "", line
    return known.get(int(found[1]), found[0].strip()), line[found.end() :].strip()


def _steps(edited: _Edited, base: Plan) -> Iterator[Operation]:
    known = {int(id[1:]): id for id in base.order}
    ids = set(base.order)
    lines = [(number, *_id_and_words(line, known)) for number, line in edited.sections["steps"]]
    read = _reader(own.line for own in base.assignments.values())
    lines = [(number, id, read(words)) for number, id, words in lines]
    as_it_was = {(id, visible_line(own.line)) for id, own in base.assignments.items()}
    unchanged = {id for _, id, words in lines if (id, words) in as_it_was}
    order: dict[str, None] = {}  # By id, or a new step by its words.
    for number, id, words in lines:
        if id in base.assignments and words and (id, words) not in as_it_was:
            was, now = base.assignments[id], Assignment.from_line(words)
            # A line that was copied, id and all, is a new step. So is one for another file.
            if id in unchanged or id in order or now.file != visible_line(was.file):
                id = ""
            else:
                yield Operation("reword", (id,), now.words)
        if id in ids:
            order.setdefault(id)
        elif base.assignments and words and not _PATH.fullmatch(words):
            yield Operation("step", text=words)
            order.setdefault(words)
        elif id:
            raise BadEdit(f"line {number}: there is no step {id}")
        elif " " in words and not re.search(r"[/`]|\.\w+$", words):
            raise BadEdit(f"line {number}: `{one_line(words, 60)}` is not a step or a path")
        else:
            yield Operation("add", (words,))

    if gone := [id for id in base.order if id not in order and id not in base.skipped]:
        yield Operation("skip", tuple(gone))
    if back := [id for id in order if id in base.skipped]:
        yield Operation("unskip", tuple(back))
    yield from _moves([id for id in base.order if id in order], list(order))


def _moves(before: Sequence[str], after: Sequence[str]) -> Iterator[Operation]:
    """The moves that turn one order into another.

    Merging a move goes over the whole plan, so many are given as one that spans them all.
    """
    opcodes = LineMatcher(before, after).get_opcodes()
    spans = [(start, end) for tag, _, _, start, end in opcodes if tag in ("insert", "replace")]
    if len(spans) > _MAX_MOVES:
        spans = [(spans[0][0], spans[-1][1])]
    for start, end in spans:
        yield Operation("move", tuple(after[start:end]), after[start - 1] if start else "")


def escape(text: str) -> str:
    """Make text one line in which nothing is live in a viewer, and that reads back the same.

    People edit the file, so only what could be HTML, a link or a block of its own gets a backslash.
    Code spans are not spared, since a stray backtick before one would open it.
    """
    return _BEFORE_MARKUP.sub(_escaped, visible_line(text))


def _reader(texts: Iterable[str]) -> Callable[[str], str]:
    """Return a function that undoes `escape`.

    A line that is one of the plan's `texts`, but for escapes or zero-width spaces, is no edit.
    """
    lines = [visible_line(text) for text in texts]
    known = {line.replace(_ZERO_WIDTH, ""): line for line in lines}
    known |= {escape(line).replace(_ZERO_WIDTH, ""): line for line in lines}
    return lambda line: known.get(line.replace(_ZERO_WIDTH, "")) or _unescape(line)


def _unescape(line: str) -> str:
    return _BEFORE_MARKUP.sub(_unescaped, line)


def _escaped(found: re.Match[str]) -> str:
    return found[0] + "\\" * (found[0].count("\\") + 1)


def _unescaped(found: re.Match[str]) -> str:
    slashes = found[0].count("\\")
    if slashes % 2 == 0:  # `escape` leaves an odd number, so a person typed these.
        return found[0]
    return found[0].rstrip("\\") + "\\" * (slashes // 2)
