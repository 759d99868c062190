"""Telling a command from the guidance that stands beside it in one sentence.

In "skip tests/, and keep X" the words alone do not say whether X is some steps to spare or a way
to work. The plan does: it is guidance if no step goes by that name.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from harness.core.plan import Operation
from harness.steering import phrases

NamesSteps = Callable[[str], bool]


def is_guidance(clause: str, names_steps: NamesSteps) -> bool:
    """Whether a clause says how to work, and is not one more selector in a list."""
    if kept := phrases.KEEP.fullmatch(clause):
        what = kept[1] or kept[2]
        return not phrases.PATH_OR_ID.fullmatch(what) and not names_steps(what)
    return bool(phrases.IMPERATIVE.match(clause)) and not names_steps(clause)


def names_none(clause: str, names_steps: NamesSteps) -> bool:
    """Whether a clause is guidance in which not even one word selects a step."""
    return is_guidance(clause, names_steps) and not any(map(names_steps, clause.split()))


def ends_the_list(clause: str, done: Sequence[Operation], names_steps: NamesSteps) -> bool:
    """Whether a clause is guidance, and no part of the command that `done` ends with."""
    last = done[-1]
    if not last.targets or not is_guidance(clause, names_steps):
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


def without_aside(op: Operation, names_steps: NamesSteps) -> list[Operation]:
    """Take a reason or a remark off the last selector: "skip tests/ because they are generated"."""
    if op.verb == "add" or not op.targets or not (found := phrases.ASIDE.fullmatch(op.targets[-1])):
        return [op]
    selector, remark = found["selector"], found["remark"]
    if names_steps(op.targets[-1]) or not names_steps(selector):
        return [op]
    if remark and not is_guidance(remark, names_steps):
        return [op]
    return [replace(op, targets=(*op.targets[:-1], selector)), Operation("guide", text=op.text)]


def has_condition(text: str) -> bool:
    return bool(phrases.CONDITION.search(_bare(text)))


def end_of_condition(
    line: str, clauses: Sequence[tuple[int, int]], names_steps: NamesSteps
) -> int | None:
    """The clause at which to cut a sentence whose condition belongs to its guidance alone.

    "Skip tests/, and keep the comments where they help" skips whatever the comments do.
    """
    for index in range(1, len(clauses)):
        before = line[clauses[0][0] : clauses[index - 1][1]]
        joint = line[clauses[index - 1][1] : clauses[index][0]].strip().lower()
        after = line[clauses[index][0] : clauses[-1][1]]
        if has_condition(before) and has_condition(after):
            continue
        conditional = before if has_condition(before) else after
        main, condition, _ = phrases.CONDITION.split(_bare(conditional), maxsplit=1)
        is_plain_cut = joint == ", and"
        if conditional == after and is_plain_cut and not main:
            return index
        # A closing "if" may govern all that "and" has joined, where a "where" hardly does.
        binds_closely = conditional == after and condition.lower().startswith("whe")
        is_cut = is_plain_cut or (binds_closely and joint in ("and", ",", "but", ", but"))
        if is_cut and is_guidance(main.strip(), names_steps):
            return index
    return None


def _bare(text: str) -> str:
    """The text less quotations, and less the "until later" that is no condition."""
    return re.sub(phrases.QUOTED + "|(?:for|until) (?:last|later)", "", text)
