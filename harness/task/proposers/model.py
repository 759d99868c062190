"""A language model as the proposer: asking it, and turning its replies into proposals."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from harness.core.text import count
from harness.events import Notice
from harness.journal import steps
from harness.journal.task import turns
from harness.journal.task.turns import StoredReply, Turn
from harness.journal.writer import Journal
from harness.models.caller import Caller
from harness.models.messages import (
    CallDenied,
    ModelError,
    NoTools,
    Reply,
    ToolCall,
    clipped,
)
from harness.task import calls
from harness.task.proposers import prompt
from harness.task.proposers.base import ASK_USER, ENDING_TOOLS, STOP, Observation, Offer, Propose
from harness.task.proposers.prompt import USE_TOOL, FindTools, Round, wire_name
from harness.tools.reading import ListFolder, ReadFile, Search

_TRIES = 3
_REPEATS = 3
_UNUSABLE_SHOWN = 200  # tokens
_BEGIN = "Begin by reading the file that the task is about, or by looking for it."
_REPEATED = "You had made that call before, with the same result. Do something else."
_NO_CALL = "Your last answer held no usable tool call."
_CUT_OFF = "Your last answer was too long and was cut off. Make a smaller change, with edit."
_SECRET_LOST = "a secret in the call was not kept; make the call again, with the real value"

_READ_ONLY_TOOLS = (ReadFile.name, ListFolder.name, Search.name, FindTools.name)


class ModelProposer:
    """Proposes a model's calls one by one, and asks it again when its reply has none left.

    It asks by native tool calls, or for JSON if the server has none.
    """

    def __init__(self, journal: Journal, model: Caller) -> None:
        self._journal, self._model = journal, model
        self._native: bool | None = None
        self._unredacted: dict[str, Reply] = {}  # By key: the replies whose secrets were blanked.

    async def propose(self, observation: Observation) -> Propose:
        try:
            return await self._waiting_call(observation) or await self._ask(observation)
        except ModelError as error:
            return Propose(STOP, {"reason": str(error)})

    async def _waiting_call(self, observation: Observation) -> Propose | None:
        """The next call of the latest reply, unless it has none or the rest are to be skipped."""
        rounds = await self._rounds(observation)
        if not rounds:
            return None
        latest, stored = rounds[-1], rounds[-1].stored
        if stored is None or stored.skipped or not latest.waiting:
            return None
        proposal = _proposal(latest.reply, latest.waiting[0], observation)
        reason = _reason_to_skip(latest, observation)
        if latest.waiting[0] in stored.blanked_calls and stored.key not in self._unredacted:
            if not latest.turns:  # Nothing came of the reply, so the same question is put again.
                await self._journal.write(turns.forget_replies, stored.key)
                return None
            reason = reason or _SECRET_LOST
        if not reason:
            return proposal
        skipped = count(len(latest.waiting), "call")
        self._journal.emit(Notice(f"skipped {skipped} of the model: {reason}", step=stored.step))
        await self._journal.write(turns.skip_rest, stored.key, reason)
        return None

    async def _ask(self, observation: Observation) -> Propose:
        unusable, cut_off = 0, False
        while unusable < _TRIES:
            rounds = await self._rounds(observation)
            if _repeats(rounds, observation.attempt) >= _REPEATS:
                raise ModelError(
                    f"the model repeats itself: its last {_REPEATS} answers brought nothing new"
                )
            native = self._native is not False
            try:
                stored, answer = await self._call(observation, rounds, native)
            except NoTools:
                self._fall_back_to_json(observation, "refuses")
                continue
            if native and answer.calls:
                self._native = True
            reply = _with_calls(answer)
            if native and not self._native and not reply.calls and not reply.cut_off:
                self._fall_back_to_json(observation, "made no use of")
                continue
            await self._store(stored, reply)
            if places := _runnable(reply):
                return _proposal(reply, places[0], observation)
            unusable += 1
            cut_off = reply.cut_off
        remedy = f"raise {self._model.window_option} or lower --effort"
        advice = f"; the last was cut off, so {remedy}" if cut_off else ""
        raise ModelError(f"the model made no usable call in {_TRIES} answers{advice}")

    async def _call(
        self, observation: Observation, rounds: Sequence[Round], native: bool
    ) -> tuple[StoredReply, Reply]:
        """Ask for the next turn. Return a record of the question, and the answer."""
        step_id, attempt, turn = observation.step, observation.attempt, len(observation.turns) + 1
        step = await self._journal.read(steps.get, step_id)
        asked_before = sum(each.number == turn for each in rounds)
        key = f"task/{step_id}/{attempt}/{turn}/{'tools' if native else 'json'}{asked_before}"
        remark = _remark(observation, rounds)

        async def ask(*, denied: bool = False) -> tuple[prompt.Prompt, Reply]:
            # The tools alone fill much of a small window, so reasoning gets only a quarter.
            limits = await self._model.limits(for_reasoning=1 / 4)
            if denied:
                limits = replace(limits, unasked=limits.usual, largest=limits.usual)
            built = await prompt.build(observation, rounds, remark, limits, native=native)
            if built.notice:
                self._journal.emit(Notice(built.notice, step=step_id))
            summary = f"propose turn {turn}"
            try:
                return built, await self._model.call(
                    built.request, key, step, summary, may_be_large=True
                )
            except CallDenied:
                if denied or built.request.size <= limits.usual:
                    raise
            return await ask(denied=True)

        built, answer = await self._model.until_it_fits(ask)
        stored = StoredReply(
            key=key,
            step=step_id,
            attempt=attempt,
            turn=turn,
            model=self._model.name,
            native=native,
            guidance=tuple(observation.guidance),
            remark=remark,
            compaction=built.compaction,
            reply="",
            briefing=built.briefing,
        )
        return stored, answer

    async def _store(self, stored: StoredReply, reply: Reply) -> None:
        redacted = calls.reply(reply)
        if redacted != reply:
            self._unredacted[stored.key] = reply
            places = tuple(n for n, call in enumerate(reply.calls) if call != redacted.calls[n])
            stored = replace(stored, blanked=True, blanked_calls=places)
        await self._journal.write(turns.add_reply, replace(stored, reply=redacted.to_json()))

    async def _rounds(self, observation: Observation) -> list[Round]:
        first = observation.turns[0].attempt if observation.turns else observation.attempt
        found = await self._journal.read(turns.replies_since, observation.step, first)
        if self._native is None and found and found[-1].model == self._model.name:
            self._native = found[-1].native
        for stored in found:
            if stored.blanked and stored.key not in self._unredacted:
                paid_for = await self._model.recall(stored.key)
                if stored.key in paid_for:
                    self._unredacted[stored.key] = _with_calls(paid_for[stored.key])
        whole = [(s, self._unredacted.get(s.key) or Reply.from_json(s.reply)) for s in found]
        return _rounds_of(whole, observation)

    def _fall_back_to_json(self, observation: Observation, why: str) -> None:
        if self._native is not False:
            detail = f"{self._model.name} {why} native tool calls; asking for JSON instead"
            self._journal.emit(Notice(detail, step=observation.step))
        self._native = False


def _with_calls(answer: Reply) -> Reply:
    """The answer with its calls made plain: one given as JSON counts, and one cut off does not."""
    if answer.calls and answer.cut_off:
        return replace(answer, calls=(*answer.calls[:-1], replace(answer.calls[-1], args=None)))
    if answer.calls:
        return answer
    match answer.object("tool"):
        case {"tool": str(tool), **rest} if isinstance(args := rest.get("args", {}), dict):
            return Reply(calls=(ToolCall(tool, args),))
    text = clipped(answer.text.strip(), _UNUSABLE_SHOWN) or "(no answer)"
    return Reply(text, cut_off=answer.cut_off)


def _proposal(reply: Reply, place: int, observation: Observation) -> Propose:
    proposal = _call_as_proposal(reply.calls[place], observation.tools)
    return replace(proposal, said=reply.text) if place == 0 else proposal


def _remark(observation: Observation, rounds: Sequence[Round]) -> str:
    """What the host says before the next reply."""
    request = f"Make your next call ({observation.turns_left:,} left)."
    if not rounds:
        return request if observation.file else f"{_BEGIN} {request}"
    if rounds[-1].reply.cut_off:
        return f"{_CUT_OFF} {request}"
    if not _runnable(rounds[-1].reply):
        return f"{_NO_CALL} {request}"
    if _repeats(rounds, observation.attempt):
        return f"{_REPEATED} {request}"
    return request


def _rounds_of(
    replies: Sequence[tuple[StoredReply, Reply]], observation: Observation
) -> list[Round]:
    """Pair each reply with its turns. Any other turn becomes a reply of one call."""
    rounds: list[Round] = []
    left = deque(observation.turns)
    for index, (stored, reply) in enumerate(replies):
        while left and left[0].number < stored.turn:
            rounds.append(_lone_round(left.popleft()))
        end = replies[index + 1][0].turn if index + 1 < len(replies) else len(observation.turns) + 1
        waiting, made = deque(_runnable(reply)), {}
        while waiting and left and left[0].number < end and left[0].attempt == stored.attempt:
            if not _is_made_from(left[0], reply.calls[waiting[0]], observation.tools):
                break
            made[waiting.popleft()] = left.popleft()
        rounds.append(Round(stored.turn, reply, made, tuple(waiting), stored))
    return rounds + [_lone_round(turn) for turn in left]


def _runnable(reply: Reply) -> list[int]:
    """The places of the calls to make: those before any broken one, and an ending only alone."""
    only_endings = all(call.tool in ENDING_TOOLS for call in reply.calls)
    places = []
    for place, call in enumerate(reply.calls):
        if call.args is None:
            break
        if call.tool not in ENDING_TOOLS or (only_endings and place == 0):
            places.append(place)
    return places


def _is_made_from(turn: Turn, call: ToolCall, tools: Sequence[Offer]) -> bool:
    return wire_name(turn.tool) == wire_name(_call_as_proposal(call, tools).tool)


def _lone_round(turn: Turn) -> Round:
    reply = Reply(turn.said, (ToolCall(wire_name(turn.tool), turn.args),))
    return Round(turn.number, reply, {0: turn})


def _call_as_proposal(call: ToolCall, tools: Sequence[Offer]) -> Propose:
    """What a call proposes, under the tool's real name."""
    names = {wire_name(tool.name): tool.name for tool in tools}
    name, args = call.tool, call.args or {}
    if name == USE_TOOL and name not in names and isinstance(args.get("args", {}), dict):
        name, args = str(args.get("name", name)), args.get("args", {})
    return Propose(names.get(name, name), args)


def _reason_to_skip(latest: Round, observation: Observation) -> str:
    """Why the reply's waiting calls should not be made after all, if there is a reason."""
    assert latest.stored is not None
    if latest.stored.attempt != observation.attempt:
        return "the step was interrupted"
    if latest.stored.guidance != tuple(observation.guidance):
        return "the user has given new guidance"
    for turn in latest.turns.values():
        if turn.denied:
            return "an earlier call was denied"
        if turn.tool == ASK_USER:
            return "it was chosen before the answer to your question"
        if not turn.ok and turn.tool not in _READ_ONLY_TOOLS:
            return "an earlier call failed"
    return ""


def _repeats(rounds: Sequence[Round], attempt: int) -> int:
    """How many of the latest replies in a row made only calls that brought nothing new."""
    seen: list[object] = []
    in_a_row = 0
    for each in rounds:
        if any(turn.conflict for turn in each.turns.values()):
            seen, in_a_row = [], 0  # It has been asked to make its change again.
        elif keys := [_repeat_key(turn) for turn in each.turns.values() if turn.attempt == attempt]:
            in_a_row = in_a_row + 1 if all(key in seen for key in keys) else 0
            seen += keys
    return in_a_row


def _repeat_key(turn: Turn) -> object:
    """Return a value that is equal for repeats. A denied call counts however it is reworded."""
    call = turn.summary if turn.denied else (turn.tool, turn.args)
    return call, turn.output
