"""What an instruction asks for, before it has met the plan."""

from dataclasses import dataclass
from typing import Literal

Control = Literal["stop", "pause", "resume", "review"]
Verb = (
    Literal["prioritize", "postpone", "skip", "unskip", "only", "redo", "add", "ask", "guide"]
    | Literal["reask", "drop", "reword", "step", "skim", "unskim", "records", "find"]
    # The rest come from the host, never from the grammar: plan.md, `unsteer`, flags.
    | Literal["move", "unguide", "unask", "goal", "reverse", "sample", "refresh", "order"]
    | Literal["found", "repair"]
    | Control
)
CONTROLS: tuple[Control, ...] = ("stop", "pause", "resume", "review")


@dataclass(frozen=True, slots=True)
class Operation:
    """One thing that an instruction asks for, in the person's words (`text`).

    `targets` are selectors, or sources for `add`. `but` holds the selectors that are excepted.
    Those of `reask`, `drop` and `reword` name questions too, by ids such as `Q2`. So do those of
    `skim`, and of `unskim`, which is a redo "in full".
    A `step` or a `repair` adds a step with its `text` as its words, and a `move` may name that
    step by the same text. A `review` holds the run until a person has seen the plan.
    A `find` has a query as its `text`, and a `found` adds the results that searches have stored.
    """

    verb: Verb
    targets: tuple[str, ...] = ()
    text: str = ""
    but: tuple[str, ...] = ()
