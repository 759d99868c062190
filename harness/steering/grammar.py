"""Reads an instruction in English or Chinese into operations. What it cannot read is guidance.

Where two readings are possible it takes the one that skips and stops less. In "skip tests/, and
keep X" the words alone do not say whether X is some steps to spare or a way to work. The plan does:
it is guidance if no step goes by that name.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from harness.core.plan import CONTROLS, Operation, Verb
from harness.core.text import as_typed, indentation, one_line
from harness.steering import phrases

NamesSteps = Callable[[str], bool]

_ARRANGING = ("skip", "unskip", "only", "prioritize", "postpone")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})[^`]*$")


def parse(
    instruction: str, names_steps: NamesSteps = lambda _: True, *, can_search: bool = False
) -> list[Operation]:
    """The operations of an instruction, in the order given.

    `names_steps` says whether a phrase selects any step, where that decides how it is read.
    Unless the run `can_search`, "find the cause" is guidance.
    Guidance that comes with `redo cause:2` is for those steps alone.
    """
    read = partial(_read, names_steps=names_steps, can_search=can_search)
    operations = read(instruction)
    before, *redos = phrases.REDO_CAUSE.split(instruction)
    if not redos or all(_is_command(op, names_steps) for op in operations):
        return operations
    operations = []
    for targets, but, after in zip(redos[::3], redos[1::3], redos[2::3], strict=True):
        redo = Operation("redo", _selectors(targets), f"redo {targets}", _selectors(but or ""))
        operations += [*_beside(redo, before, read, names_steps), redo]
        operations += _beside(redo, after, read, names_steps)
        before = ""
    return operations


def _selectors(listed: str) -> tuple[str, ...]:
    """The selectors in `cause:1,2 and S07`."""
    words = re.findall(r"[^\s,，、和]+", re.sub(r"(?i)cause ?[:：]?|\band\b", " ", listed))
    return tuple(f"cause:{word}" if word.isdigit() else word for word in words)


def _beside(
    redo: Operation, text: str, read: Callable[[str], list[Operation]], names_steps: NamesSteps
) -> list[Operation]:
    """Read the text beside the redo of a cause. All but its commands is that redo's guidance."""
    text = as_typed(text).strip().rstrip(",;，；")
    if not any(map(str.isalnum, text)):
        return []
    operations = read(text)
    if not any(_is_command(op, names_steps) for op in operations):
        return [replace(redo, verb="guide", text=text)]
    return [
        op if _is_command(op, names_steps) else replace(redo, verb="guide", text=op.text)
        for op in operations
        if op.text
    ]


def _is_command(op: Operation, names_steps: NamesSteps) -> bool:
    """Whether it controls the run or arranges steps that exist, and so cannot be guidance."""
    if op.verb in (*_ARRANGING, "redo", "unskim"):
        return all(map(names_steps, (*op.targets, *op.but)))
    return op.verb in CONTROLS


def _read(instruction: str, names_steps: NamesSteps, can_search: bool) -> list[Operation]:
    operations: list[Operation] = []
    passage: list[str] = []  # The lines of guidance since the last command.
    for line, is_example in _lines(instruction):
        read = [] if is_example else list(_line(one_line(line), names_steps, can_search))
        if all(operation.verb == "guide" for operation in read):
            passage.append(line)
            continue
        operations += _guidance(passage)
        operations += (_spaced_as_in(line, operation) for operation in read)
        passage = []
    operations += _guidance(passage)
    operations = [part for op in operations for part in _without_aside(op, names_steps)]
    operations = [_resolve_the_rest(op, operations, names_steps) for op in operations]
    operations = [part for op in operations for part in _as_cell_redo(op)]
    whole = as_typed(instruction)
    has_false_commands = any(operation.verb != "guide" for operation in operations)
    is_prose = "\n" in whole and all(_is_prose(op, names_steps) for op in operations)
    if not operations or (is_prose and has_false_commands):
        return [Operation("guide", text=whole)]
    return operations


def _is_prose(op: Operation, names_steps: NamesSteps) -> bool:
    """Whether it is guidance, or only worded like a command: "Add a test for each branch"."""
    if op.verb == "add":
        return not any(
            len(t.split()) <= 2 or phrases.PATH_OR_ID.fullmatch(t.split()[-1]) for t in op.targets
        )
    if op.verb in _ARRANGING:
        return not any(map(names_steps, op.targets))
    return op.verb == "guide"


def _lines(instruction: str) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is part of an example, in which `continue` is no command.

    An example is fenced or indented, and takes in the line that leads up to it with a colon.
    """
    lines, fence = as_typed(instruction).split("\n"), ""
    margin = min((indentation(line) for line in lines if line.strip()), default=0)
    for number, line in enumerate(lines, 1):
        mark = _FENCE.match(line)
        leads_up = line.endswith((":", "：")) and number < len(lines)
        yield line, bool(fence or mark) or indentation(line) > margin or leads_up
        if mark and not fence:
            fence = mark[1]
        elif mark and mark[1].startswith(fence):
            fence = ""


def _guidance(lines: Sequence[str]) -> list[Operation]:
    text = as_typed(phrases.GUIDE.sub("", as_typed("\n".join(lines))))
    return [Operation("guide", text=text)] if text else []


def _spaced_as_in(line: str, op: Operation) -> Operation:
    """Give back their spacing to words that are guidance, or will be if they select nothing."""
    if op.verb == "guide" or (op.targets and op.verb != "reword"):
        found = re.search(r"\s+".join(map(re.escape, op.text.split())), line)
        return replace(op, text=found[0]) if found else op
    return op


def _line(line: str, names_steps: NamesSteps, can_search: bool) -> Iterator[Operation]:
    for start, end in _pieces(line, phrases.SENTENCE_END):
        clauses = [(start + a, start + b) for a, b in _pieces(line[start:end], phrases.CLAUSE_END)]
        for index, (first, _) in enumerate(clauses):
            if operation := _rest_of_line(line, first, can_search):
                yield from _sentence(line, clauses[:index], names_steps)
                yield operation
                return
        yield from _sentence(line, clauses, names_steps)


def _rest_of_line(line: str, start: int, can_search: bool) -> Operation | None:
    """The operation that takes the rest of the line: a question keeps its commas and its "and"."""
    # Not after "and": "read the methods and find the dose" says how to work.
    may_find = can_search and not line.endswith((" and ", " or "), 0, start)
    if may_find and (found := phrases.FIND.fullmatch(line, start)):
        return Operation("find", text=_object(found))
    for form in phrases.REWORD:
        if found := form.fullmatch(line, start):
            return Operation("reword", (found[1].upper(),), found[2].strip())
    for verb, form in phrases.WHOLE:
        if (found := form.fullmatch(line, start)) and found[1].strip():
            return Operation(verb, text=found[1].strip())
    return None


def _as_cell_redo(op: Operation) -> list[Operation]:
    """Make a redo that names questions a `reask`, whose targets are selectors and their ids.

    One that says "in full" becomes an `unskim`, with the same kind of targets.
    """
    if op.verb != "redo":
        return [op]
    verb: Verb = "reask"
    if any(map(phrases.IN_FULL.search, (*op.targets, *op.but))):
        verb = "unskim"
        targets, but = _without_in_full(op.targets), _without_in_full(op.but)
        op = replace(op, verb=verb, targets=targets or ("all",), but=but)
    parts = [_rows_and_columns(target) for target in op.targets]
    if not any(columns for _, columns in parts):
        return [op]
    if all(rows and columns for rows, columns in parts):  # "S07 Q2 and S08 Q3" is two cells.
        return [replace(op, verb=verb, targets=(*rows, *columns)) for rows, columns in parts]
    targets = tuple(target for rows, columns in parts for target in (*rows, *columns))
    return [replace(op, verb=verb, targets=targets)]


def _without_in_full(targets: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(filter(None, (phrases.IN_FULL.sub("", target) for target in targets)))


def _rows_and_columns(target: str) -> tuple[list[str], list[str]]:
    for form in phrases.CELLS:
        if found := form.fullmatch(target):
            return [found["rows"]] if found["rows"] else [], found["columns"].upper().split()
    return [target], []


def _pieces(text: str, separator: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    cuts = [found.span(1) for found in separator.finditer(text) if found[1]]
    start = 0
    for end, following in [*cuts, (len(text), len(text))]:
        if piece := text[start:end].strip():
            first = text.index(piece, start)
            yield first, first + len(piece)
        start = following


def _sentence(
    line: str, clauses: list[tuple[int, int]], names_steps: NamesSteps
) -> list[Operation]:
    if not clauses:
        return []
    whole = line[clauses[0][0] : clauses[-1][1]]
    if _has_condition(whole):
        if cut := _end_of_condition(line, clauses, names_steps):
            halves = (clauses[:cut], clauses[cut:])
            return [op for half in halves for op in _sentence(line, half, names_steps)]
        return [Operation("guide", text=whole)]
    done: list[Operation] = []
    since = previous_end = 0
    for start, end in clauses:
        joint, previous_end = line[previous_end:start].strip(" ,").lower(), end
        said = line[start:end]
        clause = phrases.CLOSERS.sub("", phrases.OPENERS.sub("", said)).strip()
        if not clause:
            continue
        read = _clause(clause, said)
        if done and (read or not _ends_the_list(clause, done, names_steps)):
            read = _in_context(read, done[-1], joint, line[end : clauses[-1][1]])
            if joined := _continued(done[-1], joint, clause, said, read, names_steps):
                done[-1] = replace(joined, text=line[since:end])
                continue
        done += read or [Operation("guide", text=said)]
        since = start
    return done


def _clause(clause: str, said: str) -> list[Operation]:
    if found := phrases.FOCUS.fullmatch(clause):
        return [Operation("prioritize", (_object(found),)), Operation("guide", text=said)]
    for verb, form in phrases.FORMS:
        if found := re.fullmatch(form, clause):
            if not found.groups():
                return [Operation(verb, text=said)]
            target, *but = phrases.EXCEPT.split(_object(found))
            if (
                verb == "skip"
                and phrases.NEGATION.search(clause)
                and phrases.EVERYTHING.match(target)
            ):
                return []  # "Don't read everything" is not "read nothing".
            return [Operation(verb, (target.strip(),), said, tuple(filter(None, but)))]
    return []


def _in_context(read: list[Operation], last: Operation, joint: str, rest: str) -> list[Operation]:
    """A clause's reading, as the one before it changes it."""
    verb = read[0].verb if read else None
    if last.verb == "guide" and phrases.NEGATION.search(last.text):
        listed = phrases.PROHIBITION.match(last.text) and re.search(r"\bor\b", rest)
        if joint == "or" or listed:
            return []  # In "don't pause, redo or skip it", the negation reaches each verb.
    if last.verb == "unskip" and joint == "or" and verb == "skip":
        return [replace(read[0], verb="unskip")]
    # Neither "do safety, then stop" nor "why they cancel or stop" means to stop now.
    in_a_list = last.verb == "guide" and joint in phrases.LISTING
    return [] if verb in CONTROLS and (in_a_list or phrases.AFTERWARDS.search(joint)) else read


def _continued(
    last: Operation,
    joint: str,
    clause: str,
    said: str,
    read: list[Operation],
    names_steps: NamesSteps,
) -> Operation | None:
    """The last operation with this clause as a part of it, if it is one."""
    spared = phrases.SPARED.fullmatch(clause)
    if last.targets and spared and not (read and read[0].targets):
        if last.verb == "only" and phrases.KEEP.fullmatch(clause):
            return replace(last, targets=(*last.targets, _object(spared)))
        return replace(last, but=(*last.but, _object(spared)))
    if last.verb == "guide" and not read:
        return last
    if last.verb == "guide" and joint in phrases.LISTING and clause.startswith(read[0].targets):
        nouns = [last.text[a:b] for a, b in _pieces(last.text, phrases.CLAUSE_END)]
        if all(_is_noun(noun, names_steps) for noun in nouns):
            return replace(read[0], targets=(*nouns, *read[0].targets))  # "a and b only"
    if read or not last.targets:
        return None
    if last.but or (
        joint == "but" and phrases.EVERYTHING.fullmatch(last.targets[0].split(" else")[0])
    ):
        return replace(last, but=(*last.but, clause))
    # "Skip ads, then safety" and "skip ads, safety please" ask for safety.
    turns = phrases.AFTERWARDS.search(joint) or (not joint and clause != said)
    if joint == "but" or (last.verb == "skip" and (turns or phrases.WANTED.fullmatch(clause))):
        return None
    if any(re.fullmatch(form, clause) for verb, form in phrases.FORMS if verb in CONTROLS):
        return None
    return replace(last, targets=(*last.targets, clause))


def _is_noun(words: str, names_steps: NamesSteps) -> bool:
    if len(words.split()) > 2 or phrases.NEGATION.search(words):
        return False
    return not _is_guidance(words, names_steps)


def _resolve_the_rest(
    op: Operation, everything: list[Operation], names_steps: NamesSteps
) -> Operation:
    """Make "the rest" leave out whatever else was named. If that is unclear, merging refuses it."""
    if not (rest := [target for target in op.targets if phrases.REST.fullmatch(target)]):
        return op
    if op.verb == "prioritize" and len(op.targets) > len(rest):
        return replace(op, targets=tuple(t for t in op.targets if t not in rest))
    named: list[str] = []
    has_selectors = any(other.targets and other.verb != op.verb for other in everything)
    for other in everything:
        if other.verb == "guide" and has_selectors and _names_none(other.text, names_steps):
            continue
        if other.verb == "guide" and not phrases.FOCUS.search(other.text):
            wanted = phrases.WANTED.fullmatch(other.text)
            named.append(_object(wanted) if wanted else other.text)
        elif other.verb != op.verb:
            named += other.targets
    return replace(op, targets=("all",), but=(*op.but, *named))


def _object(found: re.Match[str]) -> str:
    return next(group for group in found.groups() if group is not None).strip()


def _is_guidance(clause: str, names_steps: NamesSteps) -> bool:
    """Whether a clause says how to work, and is not one more selector in a list."""
    if kept := phrases.KEEP.fullmatch(clause):
        what = kept[1] or kept[2]
        return not phrases.PATH_OR_ID.fullmatch(what) and not names_steps(what)
    return bool(phrases.IMPERATIVE.match(clause)) and not names_steps(clause)


def _names_none(clause: str, names_steps: NamesSteps) -> bool:
    """Whether a clause is guidance in which not even one word selects a step."""
    return _is_guidance(clause, names_steps) and not any(map(names_steps, clause.split()))


def _ends_the_list(clause: str, done: Sequence[Operation], names_steps: NamesSteps) -> bool:
    """Whether a clause is guidance, and no part of the command that `done` ends with."""
    last = done[-1]
    if not last.targets or not _is_guidance(clause, names_steps):
        return False
    words = clause.split()
    if last.verb == "add" and (len(words) <= 2 or phrases.PATH_OR_ID.fullmatch(words[-1])):
        return False  # The plan cannot know a source that is still to be added: "use cases.md".
    is_rest = phrases.REST.match(last.targets[0])
    if last.verb != "add" and not is_rest and not any(map(names_steps, last.targets)):
        return False  # The command selects nothing, so its sentence stays whole, as guidance.
    is_sweeping = is_rest or phrases.EVERYTHING.match(last.targets[0])
    spares_nothing = not last.but and not any(op.targets for op in done[:-1])
    # "Skip everything but keep saftey" must not skip everything.
    return not (last.verb == "skip" and is_sweeping and spares_nothing)


def _without_aside(op: Operation, names_steps: NamesSteps) -> list[Operation]:
    """Take a reason or a remark off the last selector: "skip tests/ because they are generated"."""
    if op.verb == "add" or not op.targets or not (found := phrases.ASIDE.fullmatch(op.targets[-1])):
        return [op]
    selector, remark = found["selector"], found["remark"]
    if names_steps(op.targets[-1]) or not names_steps(selector):
        return [op]
    if remark and not _is_guidance(remark, names_steps):
        return [op]
    return [replace(op, targets=(*op.targets[:-1], selector)), Operation("guide", text=op.text)]


def _has_condition(text: str) -> bool:
    return bool(phrases.CONDITION.search(_bare(text)))


def _end_of_condition(
    line: str, clauses: Sequence[tuple[int, int]], names_steps: NamesSteps
) -> int | None:
    """The clause at which to cut a sentence whose condition belongs to its guidance alone.

    "Skip tests/, and keep the comments where they help" skips whatever the comments do.
    """
    for index in range(1, len(clauses)):
        before = line[clauses[0][0] : clauses[index - 1][1]]
        joint = line[clauses[index - 1][1] : clauses[index][0]].strip().lower()
        after = line[clauses[index][0] : clauses[-1][1]]
        if _has_condition(before) and _has_condition(after):
            continue
        conditional = before if _has_condition(before) else after
        main, condition, _ = phrases.CONDITION.split(_bare(conditional), maxsplit=1)
        is_plain_cut = joint == ", and"
        if conditional == after and is_plain_cut and not main:
            return index
        # A closing "if" may govern all that "and" has joined, where a "where" hardly does.
        binds_closely = conditional == after and condition.lower().startswith("whe")
        is_cut = is_plain_cut or (binds_closely and joint in ("and", ",", "but", ", but"))
        if is_cut and _is_guidance(main.strip(), names_steps):
            return index
    return None


def _bare(text: str) -> str:
    """The text less quotations, and less the "until later" that is no condition."""
    return re.sub(phrases.QUOTED + "|(?:for|until) (?:last|later)", "", text)
