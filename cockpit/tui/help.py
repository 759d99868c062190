"""The keys and the instructions, on one page."""

from cockpit.tui.run.steering import COMMANDS, FOLLOWUP
from cockpit.tui.widgets import styled
from cockpit.tui.widgets.dialog import Dialog
from cockpit.tui.widgets.pager import GAP, Block, PagerText, heading

_SECTIONS = {
    "Anywhere": {
        "tab": "go between the steering box, the plan and the tabs",
        "ctrl+t": "next tab",
        "ctrl+o": "open the request that is waiting",
        "ctrl+p  ctrl+r": "pause, resume",
        "ctrl+y  ctrl+n": "accept, reject the finished work",
        "ctrl+c": "leave: stop softly, kill, or detach and let it run",
        "f2": "light or dark",
    },
    "In the steering box": {
        "enter": "send the instruction; the line below shows what it would do",
        "? QUESTION": FOLLOWUP,
        "↑ ↓": "earlier instructions",
        "→  tab": "complete a tag, folder, id or command",
        "ctrl+j  ctrl+u": "new line, clear",
        "pgup  pgdn": "scroll the tab",
    },
    "Instructions, in English or Chinese": {
        "prioritize X": "also skip, unskip, only, postpone and redo",
        "X": "S12, S3-S9, a tag, folder, glob, word of the title, text:WORD, Q1=yes, failed",
        "redo cause:2: TEXT": "redo a group of /failures, with guidance for it alone",
        "add PATH": "more sources",
        "ask QUESTION": "a further question, and a new column in the table",
        "anything else": "guidance for the work to come",
    },
    "Commands": {f"/{name}": meaning for name, meaning in COMMANDS.items()},
    "In the plan and the tabs": {
        "↑ ↓  j k": "move; home and end go to the ends, and end follows the log again",
        "enter": "open the step, event, finding, cell or verdict",
        "← →  1 to 5": "change the tab",
        "/  f": "search; filter the events or the audit log",
        "d": "show each call in a research run's events, or a line a step",
        "s  u  p  r": "skip, unskip, prioritize, redo the step under the cursor",
        "e": "edit plan.md in $EDITOR",
        "z": "zoom the pane",
        "esc": "back to the steering box",
    },
    "In a task's changes": {
        "a  r": "accept the step, or reject it with a reason; then go to the next unreviewed one",
        "m": "apply a failed step's diff to your files, to mend it by hand",
        "t": "recheck it, taking in what you have mended by hand",
        "c": "commit the accepted steps, on a new branch if you name one",
        "/": "search the steps and their diffs",
        "space  b": "scroll the diff, as pgdn and pgup do",
    },
    "In the table": {
        "enter  r": "review this cell; review the unreviewed cells, least sure first",
        "f  s  c": "filter the rows; sort by the column; count its values",
        "+": "add up a column, whole or by another",
        "a": "spot-check the column: review a random sample, to learn how right it is",
        "w": "export it to a file",
    },
    "In review": {
        "c  n": "confirm and go to the next cell; leave it for later",
        "1 to 9  ↑ ↓": "pick a candidate; look at each in its text, and pick it with enter",
        "e  m  p": "edit the value; say that it is not mentioned; quote another passage",
        "s": "read the whole source: / and n search it, enter picks a passage, space takes several",
        "o": "open the original",
        "u  x  i": "unset the cell; exclude the source; include it again",
        "← →  pgup pgdn": "the source's other cells; scroll",
    },
    "In screening": {
        "i  →": "include the record",
        "x  ←": "exclude it",
        "1 to 9": "exclude it, with that criterion as the reason",
        "n  tab": "leave it for later",
        "u  backspace": "take back your last verdict, and again for the one before",
        "t": "only the records that the model turned down, or all again",
        "↑ ↓  space  b": "scroll the record; c scrolls the criteria",
        "o  q": "open the original; leave, with every verdict saved",
    },
    "Marks": {
        "✓ ▶ · – ✗ ?": "a step is done, running, pending, skipped, failed, waits for you",
        "✓ ~ ? ! ×": "a cell is reviewed, matched by words, in doubt, out of date, excluded",
    },
}


class Help(Dialog):
    def __init__(self, first: str = "") -> None:
        """The section named `first` comes before the others."""
        blocks: list[Block] = []
        for name, keys in sorted(_SECTIONS.items(), key=lambda section: section[0] != first):
            blocks += [GAP, heading(name)]
            for key, meaning in keys.items():
                label = styled.fit(styled.text(key, "bold"), 16)
                blocks.append(PagerText(styled.text(meaning), label))
        super().__init__("Help", blocks[1:])
