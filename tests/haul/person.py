"""A person at a second terminal, who steers and answers at random and remembers all of it."""

import re
from collections import Counter
from contextlib import suppress

from harness import CockpitError, Run
from tests.haul.evidence import PART
from tests.haul.process import RESUME

_WHIMS = (*("skip", "edit", "redo") * 2, "first", "guide", "ask", "stop", "pause")


class Person:
    """`said` has each acknowledged instruction by id, and `written` each line added to plan.md.

    `reopened` counts, by step, the times that they asked for more work on a finished one;
    `retried` counts their leave to try an effect again. With no `whims` they only answer.
    """

    def __init__(self, scene, rng, whims=14):
        self._scene, self._rng = scene, rng
        self._plan = scene.folder / "workspace" / "plan.md"
        self._in_editor = self._plan.read_text()
        self._whims = whims
        self.said, self.written, self.granted = {}, [], set()
        self.reopened, self.retried = Counter(), Counter()

    @property
    def pace(self):
        """Seconds between visits. One who only answers need not catch the loop at its work."""
        return 0.01 if self._whims else 0.04

    def next_command(self, last):
        """What to run after the life `last` (None at first), or None when all is over."""
        return None if last and last.is_settled else RESUME

    def saw(self, life):
        """Take note of how a command ended, before the promises are checked."""

    def act(self):
        """Visit a live loop. Like a command, each visit opens the run anew."""
        with Run.open(self._scene.folder) as run:
            status = run.status()
            for request in status.approvals:
                if self._rng.random() < 0.5:
                    with suppress(CockpitError):  # A skip may have withdrawn it just now.
                        self._answer(run, request)
            if status.status == "paused" and self._rng.random() < 0.3:
                self._control(run, "resume")
            elif self._whims and self._rng.random() < 0.1:
                self._whims -= 1
                self._steer(run, status)

    def _answer(self, run, request):
        if request.kind == "outcome":
            operation = request.detail.split()[-1]
            arrived = any(s.mark == operation for s in self._scene.witness.sightings())
            run.resolve(request.id, "happened" if arrived else "retry")
            self.retried[request.step] += not arrived
        elif self._whims and self._rng.random() < 0.05:
            run.deny(request.id, "not this one")
        else:
            run.approve(request.id)
            self.granted.add(request.id)

    def _steer(self, run, status):
        step = self._rng.choice(status.steps)
        finished = [s.id for s in status.steps if s.state in ("done", "failed")]
        match self._rng.choice(_WHIMS):
            case "skip" if step.source:
                self.say(run, f"skip {PART.search(step.source)[0]}")
            case "first":
                self.say(run, f"prioritize {step.id}")
            case "guide":
                self.say(run, f"guide: mind gauge {self._whims}")
            case "edit":
                self._edit(run, step.id)
            case "redo" if finished:
                again = self._rng.choice(finished)
                self.say(run, f"redo {again}")
                self.reopened[again] += 1
            case "stop" | "pause" as control:
                self._control(run, control)
            case "ask" if status.job == "research" and len(run.plan().questions) == 1:
                self.say(run, "ask Which valve stuck?")
                self.reopened.update(step.id for step in status.steps)

    def say(self, run, text):
        self.said[run.steer(text)] = text

    def _control(self, run, verb):
        with suppress(CockpitError):  # It is refused if the loop has just died.
            self.say(run, verb)

    def _edit(self, run, step):
        """Save a stale copy of plan.md, less a step and with a line of guidance."""
        if not set(self.written) <= set(run.plan().guidance):
            return  # Saving now would overwrite their own last edit.
        line = f"mind the dial {len(self.written)}"
        text = re.sub(rf"(?m)^- {step} .*\n", "", self._in_editor)
        text = text.replace("## Guidance\n", f"## Guidance\n\n- {line}\n")
        with suppress(FileNotFoundError):  # The host may be in the middle of replacing it.
            self._in_editor = self._plan.read_text()
        draft = self._plan.with_name("swap")
        draft.write_text(text)
        draft.replace(self._plan)
        self.written.append(line)
