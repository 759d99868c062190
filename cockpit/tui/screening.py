"""The screen on which a person includes or excludes one record after another, likeliest first."""

import math
import re
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence, Set
from functools import partial

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content, Span
from textual.screen import Screen
from textual.widgets import Static

from cockpit.tui.table.opener import open_original
from cockpit.tui.widgets import styled
from cockpit.tui.widgets.keyboard import act, is_acting
from cockpit.tui.widgets.pager import GAP, Block, Pager, PagerText, paragraph
from cockpit.tui.widgets.small import Bordered
from cockpit.tui.widgets.workers import Reloader, in_thread, read_run
from cockpit.words import CAN_STOP
from harness import CockpitError, Run
from harness.api import screening
from harness.api.research import as_reason
from harness.api.screen import prepare_to_correct
from harness.api.screening import OPENING, Progress, Record
from harness.core.documents import RETRACTED
from harness.core.text import count, some
from harness.research.offline.terms import LETTER, UNSPACED, common_words, is_character, terms

GLANCE_SECONDS = 0.2  # Nobody reacts sooner, so an earlier key was not meant for this record.
REPEAT_SECONDS = 0.12  # The same key again within this time is being held down.
_LOOK_SECONDS = 2  # between looks at what the loop or another terminal has changed
# An input method swallows letters, so the main keys have a twin that is not one.
_TWINS = {"right": "i", "left": "x", "tab": "n", "backspace": "u", "escape": "q"}

MOST_REASONS = 9  # one for each digit
# In a script without spaces, each two neighbouring characters are tried as a word.
_WORD = re.compile(f"({LETTER}+)|(?=([{UNSPACED}]{{2}}))")


class ScreeningScreen(Screen[None]):
    """With `turned_down`, it starts on the records that a model has rejected."""

    AUTO_FOCUS = "#record Pager"

    def __init__(self, run: Run, turned_down: bool = False) -> None:
        super().__init__()
        self.record: Record | None = None
        self.shown_at = math.inf  # when the record was painted
        self._run, self._turned_down = run, turned_down
        self._criteria: tuple[str, ...] = ()
        self._questions: list[str] = []  # They stand in for criteria, where the run has none.
        self._postponed: list[str] = []
        self._in_the_way: tuple[str, ...] = ()
        self._last_key = ("", -math.inf)
        self._receipt = Content()
        self._seq = -1  # the latest event that the counts know of
        self._text, self._side = Pager(), Pager()
        self._text_frame = Bordered(self._text, id="record")
        self._side_frame = Bordered(self._side, id="criteria")
        self._counts = Static(classes="line")
        self._message = Static(styled.text("Putting the records in order…"), classes="line")
        self._keys = Static(self._key_hints(), classes="line")
        self._can_stop = Static(id="can-stop")
        self._counting = Reloader(self, self._count, rest=1)

    def compose(self) -> ComposeResult:
        yield self._counts
        yield Horizontal(self._text_frame, self._side_frame)
        yield from (self._can_stop, self._message, self._keys)

    def on_mount(self) -> None:
        act(self, self._begin, self._say_error)
        self.watch(self._text, "scroll_y", self.on_pager_laid_out)
        self._looking = self.set_interval(_LOOK_SECONDS, self._counting.ask)

    def on_pager_laid_out(self) -> None:
        below = len(self._text.lines) - self._text.size.height - self._text.scroll_offset.y
        self._text_frame.caption(styled.key("space ↓", f"{below} more") if below > 0 else Content())
        is_cut = len(self._side.lines) > self._side.size.height
        self._side_frame.caption(styled.key("c", "more") if is_cut else Content())

    def on_key(self, event: events.Key) -> None:
        key = _TWINS.get(event.key, event.key.lower())
        (last, last_time), self._last_key = self._last_key, (key, event.time)
        reasons = [str(n) for n, _ in enumerate(self._criteria[:MOST_REASONS], 1)]
        actions: dict[str, Callable[..., Awaitable[None]]] = {
            "i": partial(self._judge, event.time, included=True),
            "x": partial(self._judge, event.time, included=False),
            "n": self._postpone,
            "u": self._take_back,
            "t": self._switch_records,
            "o": self._open_original,
        }
        actions |= {n: partial(actions["x"], reason=as_reason(n, self._criteria)) for n in reasons}
        if key == "q":
            self.dismiss()
        elif key == "question_mark":
            self.call_later(self.app.run_action, "help")
        elif key in ("space", "b"):
            self._text.action_page(1 if key == "space" else -1)
        elif key == "c":
            back_to_top = -len(self._side.lines)
            self._side.action_page(back_to_top if self._side.is_vertical_scroll_end else 1)
        elif key not in actions:
            return
        elif key != last or event.time - last_time > REPEAT_SECONDS:
            act(self, actions[key], self._say_error)
        event.stop()
        event.prevent_default()

    async def _begin(self) -> None:
        await in_thread(prepare_to_correct)
        plan = await in_thread(self._run.plan)
        self._questions = [question.wording for question in plan.questions]
        await self._next()

    async def _judge(self, pressed_at: float, included: bool, reason: str = "") -> None:
        if self.record is None:
            return
        step = self.record.step
        if pressed_at < self.shown_at + GLANCE_SECONDS:
            early = styled.text(f"Too soon: {step.id} is not judged.", styled.WARNING)
            self._say(styled.joined([early, self._receipt]))
            return
        judge = self._run.include if included else self._run.exclude
        await in_thread(lambda: judge(step.id, reason))
        receipt = f"{'✓ Included' if included else '✗ Excluded'} {step.id} {step.source}"
        await self._next(f"{receipt}: {reason}" if reason else receipt)

    async def _postpone(self) -> None:
        if self.record:
            step = self.record.step
            await in_thread(lambda: screening.postpone(self._run, step.id))
            self._postponed = [*(id for id in self._postponed if id != step.id), step.id]
            await self._next(f"Left {step.id} {step.source} for later")

    async def _take_back(self) -> None:
        """Take back this person's latest verdict, of any sitting, and show its record."""
        verdicts = await in_thread(self._run.verdicts)
        own = [id for id, verdict in verdicts.items() if verdict.decided_by == self._run.by]
        if not own:
            raise CockpitError("You have no verdict to take back.")
        await in_thread(lambda: self._run.unjudge(own[-1]))
        was = "included" if verdicts[own[-1]].included else "excluded"
        await self._show(own[-1], f"Taken back: {own[-1]} was {was}")

    async def _switch_records(self) -> None:
        self._turned_down, self._seq = not self._turned_down, -1
        await self._next()

    async def _open_original(self) -> None:
        if record := self.record:
            await in_thread(lambda: open_original(self._run.root, self._run.original(record.step)))

    async def _next(self, receipt: str = "") -> None:
        await self._show(await in_thread(self._likeliest), receipt)

    def _likeliest(self) -> str | None:
        """The step to show next. Those left for later come last, in the order they were left.

        They come back sooner when nothing else keeps the person from stopping.
        """
        turn = {id: number for number, id in enumerate(self._postponed, 1)}
        judged = self._run.verdicts() if self._in_the_way else {}
        ids = [id for id in self._in_the_way if id not in judged]
        if self._turned_down or not ids:
            steps = self._run.to_screen(len(turn) + 1, turned_down=self._turned_down)
            ids = [step.id for step in steps]
        return min(ids, key=lambda id: turn.get(id, 0), default=None)

    async def _show(self, id: str | None, receipt: str) -> None:
        self.shown_at = math.inf
        self.record, text, side = await in_thread(lambda: self._read(id))
        with self.app.batch_update():  # The record, its name and the receipt make one paint.
            self._text.show(text)
            self._side.show(side)
            await self._text.laid_out()
            self._text.scroll_home(animate=False, immediate=True)
            name = f"{id} {self.record.step.source}" if self.record else ""
            self._text_frame.retitle(styled.line(name))
            self._side_frame.retitle(styled.line("Criteria" if self._criteria else "Question"))
            self._receipt = styled.line(receipt, styled.HUMAN)
            self._say(self._receipt)
            self._keys.update(self._key_hints(), layout=False)
        self.call_after_refresh(self._painted, self.record)

    def _read(self, id: str | None) -> tuple[Record | None, list[Block], list[Block]]:
        """The step's record, and what the two panes show of it."""
        self._criteria = screening.criteria(self._run)
        wanted = self._criteria or self._questions
        record = screening.record(self._run, id) if id else None
        side = list(criteria_blocks(wanted, record, MOST_REASONS if self._criteria else 0))
        if record:
            return record, list(record_blocks(record, wanted)), side
        if self._turned_down:
            return None, [paragraph("None is left that a model turned down. t shows all.")], side
        return None, [paragraph("No record is left to screen.")], side

    def _painted(self, record: Record | None) -> None:
        if record is self.record:
            self.shown_at = time.monotonic()
        self._counting.ask()  # Only now, so that counting does not hold up the record.
        self._looking.reset()

    async def _count(self) -> None:
        was, self._seq = self._seq, await in_thread(lambda: screening.last_event(self._run))
        if self._seq == was:
            return
        progress = await read_run(self._run, screening.progress)
        self._in_the_way = progress.in_the_way
        self._can_stop.update(_stopping(progress))
        self._can_stop.display = progress.left > 0 and bool(progress.can_stop or self._in_the_way)
        self._counts.update(self._counts_line(progress), layout=False)
        has_more = progress.turned_down if self._turned_down else progress.left
        if has_more and self.record is None and not is_acting(self):
            act(self, self._next, self._say_error)

    def _counts_line(self, progress: Progress) -> Content:
        parts = [
            styled.text(f"{progress.included:,} included", f"bold {styled.GOOD}"),
            styled.text(f"{progress.excluded:,} excluded", "bold"),
            styled.text(f"{progress.left:,} left", "bold"),
        ]
        rejected = f"{progress.turned_down:,} turned down by the model"
        if self._turned_down:
            parts += [styled.text(rejected, styled.WARNING), styled.key("t", "all")]
        elif progress.turned_down:
            parts.append(styled.key("t", rejected))
        if progress.requests:
            waiting = f"{count(progress.requests, 'request')} waiting"
            parts.append(styled.text(waiting, f"bold {styled.WARNING}"))
        return styled.joined(parts)

    def _key_hints(self) -> Content:
        keys = {"i→": "include", "x←": "exclude"} if self.record else {}
        if self.record and (last := min(len(self._criteria), MOST_REASONS)):
            keys[f"1-{last}" if last > 1 else "1"] = "fails criterion"
        keys |= {"n": "later"} if self.record else {}
        keys |= {"u": "undo", "q": "leave", "?": "help"}
        return styled.joined(styled.key(*key) for key in keys.items())

    def _say(self, message: Content) -> None:
        self._message.update(message, layout=False)

    def _say_error(self, error: Exception) -> None:
        self._say(styled.line(str(error), styled.BAD))


def _stopping(progress: Progress) -> Content:
    if progress.in_the_way:
        records = count(len(progress.in_the_way), "record")
        return styled.text(f"Before you stop, judge the {records} left for later.", "bold")
    return styled.text(f"✓ {CAN_STOP}", f"bold {styled.GOOD}")


def telling_terms(text: str) -> set[str]:
    """The text's terms, without those that any text in its language would have."""
    common = terms(" ".join(common_words(text)))
    return {term for term in terms(text) if not is_character(term)}.difference(common)


def marked(words: str, wanted: Set[str], style: str = "") -> Content:
    """The text, in which each form of the `wanted` terms stands out."""
    content = styled.text(words, style)
    places = (match.span(1 if match[1] else 2) for match in _WORD.finditer(content.plain))
    return content.add_spans(
        [
            Span(start, end, f"bold {styled.WARNING}")
            for start, end in places
            if not wanted.isdisjoint(terms(content.plain[start:end]))
        ]
    )


def record_blocks(record: Record, criteria: Sequence[str]) -> Iterator[Block]:
    work, wanted = record.work, telling_terms(" ".join(criteria))
    yield PagerText(marked(record.title, wanted, "bold"))
    facts = [
        some([name.partition(",")[0] for name in work.authors], 3),
        str(work.year or ""),
        work.venue,
        work.doi,
    ]
    if any(facts):
        yield paragraph(" · ".join(filter(None, facts)), styled.FAINT)
    if work.retracted:
        yield paragraph(f"! This work is {RETRACTED}.", f"bold {styled.BAD}")
    for other in record.lookalikes:
        yield paragraph(f"! Looks like {other.id} {other.source}: {other.title}", styled.WARNING)
    yield from _judgement(record)
    yield GAP
    if text := work.abstract or record.opening:
        yield PagerText(marked(text, wanted))
    else:
        yield paragraph("There is no abstract.", styled.FAINT)
    if len(record.opening) == OPENING:
        yield paragraph("… This is the source's opening. o opens the original.", styled.FAINT)


def _judgement(record: Record) -> Iterator[Block]:
    if (judgement := record.judgement) is None:
        return
    if judgement.verdict == "out":
        yield paragraph(f"Model: {judgement.reason}", styled.BAD)
    elif judgement.doubt:
        why = "it was unsure" if judgement.doubt == "unsure" else "it gave no usable judgement"
        yield paragraph(f"Model: kept in doubt, as {why}", styled.WARNING)
    else:
        yield paragraph("Model: kept, as meeting the criteria", styled.GOOD)


def criteria_blocks(
    criteria: Sequence[str], record: Record | None, keys: int = MOST_REASONS
) -> Iterator[Block]:
    """The criteria, marked where the record has their words. The first `keys` have a digit."""
    text = f"{record.title} {record.work.abstract or record.opening}" if record else ""
    shared = telling_terms(" ".join(criteria)).intersection(terms(text))
    for number, criterion in enumerate(criteria, 1):
        key = styled.text(f"{number} " if number <= keys else "• ", f"bold {styled.ACTIVE}")
        if number > 1:
            yield GAP
        yield PagerText(marked(criterion, shared), key)
