"""A step's history as a model knows it: its replies, and the turns that their calls became."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.journal.replies import StoredReply
from harness.journal.turns import Turn
from harness.models.messages import Reply, ToolCall
from harness.task.offers import FindTools, proposal_of, wire_name
from harness.task.proposer import ASK_USER, FINISH, STOP, Observation, Offer
from harness.task.repair import is_conflict
from harness.tools.reading import ListFolder, ReadFile, Search

_LOOKING = (ReadFile.name, ListFolder.name, Search.name, FindTools.name)
_ENDINGS = (FINISH, STOP)


@dataclass(frozen=True, slots=True)
class Round:
    """One reply and what came of it. `number` is that of the turn that was asked for.

    `turns` are keyed by the place of their call in the reply, and `waiting` has the places of the
    calls that could still be made. `stored` is None for a turn that no stored reply proposed.
    """

    number: int
    reply: Reply
    turns: Mapping[int, Turn]
    waiting: Sequence[int] = ()
    stored: StoredReply | None = None

    def result(self, place: int) -> str:
        """What the model is told of the call at this place, whether or not it was made."""
        if turn := self.turns.get(place):
            return turn.output if turn.ok else f"FAILED: {turn.output}"
        call = self.reply.calls[place]
        if call.args is None:
            return "SKIPPED: its arguments were cut off, or were no JSON object"
        if call.tool in _ENDINGS and len(self.reply.calls) > 1:
            return "SKIPPED: it must come alone, after you have seen the other calls' results"
        reason = self.stored.skipped if self.stored else ""
        return f"SKIPPED: {reason or 'an earlier call did not go through'}"


def rounds_of(
    replies: Sequence[tuple[StoredReply, Reply]], observation: Observation
) -> list[Round]:
    """Pair each reply with its turns. Any other turn becomes a reply of one call."""
    rounds: list[Round] = []
    left = deque(observation.turns)
    for index, (stored, reply) in enumerate(replies):
        while left and left[0].number < stored.turn:
            rounds.append(_lone_round(left.popleft()))
        end = replies[index + 1][0].turn if index + 1 < len(replies) else len(observation.turns) + 1
        waiting, turns = deque(runnable(reply)), {}
        while waiting and left and left[0].number < end and left[0].attempt == stored.attempt:
            if not _is_made_from(left[0], reply.calls[waiting[0]], observation.tools):
                break
            turns[waiting.popleft()] = left.popleft()
        rounds.append(Round(stored.turn, reply, turns, tuple(waiting), stored))
    return rounds + [_lone_round(turn) for turn in left]


def runnable(reply: Reply) -> list[int]:
    """The places of the calls to make: those before any broken one, and an ending only alone."""
    only_endings = all(call.tool in _ENDINGS for call in reply.calls)
    places = []
    for place, call in enumerate(reply.calls):
        if call.args is None:
            break
        if call.tool not in _ENDINGS or (only_endings and place == 0):
            places.append(place)
    return places


def reason_to_skip(latest: Round, observation: Observation) -> str:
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
        if not turn.ok and turn.tool not in _LOOKING:
            return "an earlier call failed"
    return ""


def repeats(rounds: Sequence[Round], attempt: int) -> int:
    """How many of the latest replies in a row made only calls that brought nothing new."""
    seen: list[object] = []
    in_a_row = 0
    for each in rounds:
        if any(map(is_conflict, each.turns.values())):
            seen, in_a_row = [], 0  # It has been asked to make its change again.
        elif calls := [_likeness(turn) for turn in each.turns.values() if turn.attempt == attempt]:
            in_a_row = in_a_row + 1 if all(call in seen for call in calls) else 0
            seen += calls
    return in_a_row


def _likeness(turn: Turn) -> object:
    """What a repeat has in common with this turn. A denied call counts however it is reworded."""
    call = turn.summary if turn.denied else (turn.tool, turn.args)
    return call, turn.output


def _is_made_from(turn: Turn, call: ToolCall, tools: Sequence[Offer]) -> bool:
    return wire_name(turn.tool) == wire_name(proposal_of(call, tools).tool)


def _lone_round(turn: Turn) -> Round:
    reply = Reply(turn.said, (ToolCall(wire_name(turn.tool), turn.args),))
    return Round(turn.number, reply, {0: turn})
