"""A person who also corrects the table and asks follow-ups, on a live run and between its lives."""

from dataclasses import dataclass

from harness import Run
from tests.haul.person import Person
from tests.haul.process import RESUME

REASON = "a draft"
_EVENTS = (
    "cell_corrected",
    "source_excluded",
    "source_included",
    "source_unjudged",
    "spot_check_drawn",
)


@dataclass(frozen=True)
class Word:
    """One thing that they say. `text` is a value, or a follow-up's question."""

    verb: str
    step: str = ""
    question: str = ""
    text: str = ""

    @property
    def command(self):
        given = filter(None, (self.verb, self.step, self.question, self.text))
        return (*given, "--reason", REASON) if self.verb == "exclude" else tuple(given)

    def give(self, run):
        if self.verb == "set":
            run.set(self.step, self.question, [self.text])
        elif self.verb == "exclude":
            run.exclude(self.step, REASON)
        else:
            getattr(run, self.verb.replace("-", "_"))(*self.command[1:])


class Reviewer(Person):
    """Once the run has ended they go through the scene's `errands`, each by its own command.

    What has been acknowledged is in `cells`, as (values, by) for each (step, question), in
    `excluded`, in `answers`, as each follow-up by its question, and in `sample`, as the steps of
    the latest spot check.
    """

    verbs = (
        *("set", "confirm") * 2,
        *("exclude", "followup", "redo", "unset", "include", "spot-check"),
    )

    def __init__(self, scene, rng, whims=14):
        super().__init__(scene, rng, whims)
        self.cells, self.excluded, self.answers, self.sample = {}, set(), {}, ()
        self._errands, self._word, self._has_ended = list(scene.errands), None, False

    def next_command(self, last):
        if last is None:
            return RESUME
        if self._word:  # Its command was killed, and they cannot tell how far it got.
            return RESUME if last.code < 0 and self._by_chance(0.2) else self._word.command
        self._has_ended |= last.is_settled
        with Run.open(self._scene.folder) as run:
            if self._by_chance(0.3):
                self._word = self._choose(run, self._rng.choice(self.verbs))
            while self._has_ended and self._errands and not self._word:
                verb = self._errands.pop(0)
                self._word = self._choose(run, verb)
                if verb == "redo":
                    return RESUME
        return self._word.command if self._word else super().next_command(last)

    def saw(self, life):
        if life.is_loop:
            if self._word and self._is_answered_by(life):
                self._word = None
            return
        is_acknowledged = life.code == 0 or bool(life.output)
        if is_acknowledged or any(life.new(event) for event in _EVENTS):
            with Run.open(self._scene.folder) as run:
                self._remember(run, self._word)
            self._word = None

    def _is_answered_by(self, life):
        """Whether they look at `followups` after a loop, and find their question there."""
        with Run.open(self._scene.folder) as run:
            if any(each.question == self._word.text for each in run.followups()):
                self._remember(run, self._word)
                return True
        return False

    def _by_chance(self, share):
        return self._whims and self._rng.random() < share

    def _steer(self, run, status):
        if self._word or self._rng.random() < 0.3:
            super()._steer(run, status)
        elif word := self._choose(run, self._rng.choice(self.verbs)):
            word.give(run)
            self._remember(run, word)

    def _choose(self, run, verb):
        """Something to say with this verb, if there is anything. A redo is asked for at once."""
        steps = [step for step in run.status().steps if step.id not in self.excluded]
        read = [step.id for step in steps if step.state == "done"]
        unchecked = [(id, "Q1") for id in read if (id, "Q1") not in self.cells]
        choice = self._rng.choice
        match verb:
            case "set" if steps:
                hours = f"{37 * self._rng.randint(1, len(steps))} hours"  # Now and then it is true.
                return Word(verb, choice(steps).id, "Q2", hours)
            case "confirm" if unchecked:
                return Word(verb, *choice(unchecked))
            case "spot-check" if unchecked:
                return Word(verb, question="Q1")
            case "unset" if self.cells:
                return Word(verb, *choice(sorted(self.cells)))
            case "exclude" if len(steps) > 1:
                return Word(verb, choice(steps).id)
            case "include" if self.excluded:
                return Word(verb, choice(sorted(self.excluded)))
            case "followup" if read:
                return Word(verb, text=f"Which valve stuck in round {len(self.answers)}?")
            case "redo":
                for step in sorted({step for step, _ in self.cells}.intersection(read)):
                    self.say(run, f"redo {step}{choice(['', ' Q1', ' Q2'])}")
                    self.reopened[step] += 1
        return None

    def _remember(self, run, word):
        cell = (word.step, word.question)
        match word.verb:
            case "set":
                self.cells[cell] = ((word.text,), "person")
            case "confirm":
                confirmed = run.row(word.step).cells[0]
                self.cells[cell] = (confirmed.values, confirmed.by)
            case "spot-check":
                self.sample = run.status().accuracy[0].steps
            case "unset":
                del self.cells[cell]
            case "exclude":
                self.excluded.add(word.step)
            case "include":
                self.excluded.remove(word.step)
            case "followup":
                answers = {each.question: each for each in run.followups()}
                self.answers[word.text] = answers.get(word.text)
