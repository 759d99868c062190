"""What is sent to a model and what comes back, as plain data, and the ways a call can fail."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from enum import Enum, auto
from typing import Any, Literal, Self

from harness.core.errors import CockpitError
from harness.core.settings import Effort
from harness.core.text import storable
from harness.journal.spending import Usage
from harness.journal.steps import Step

Schema = Mapping[str, Any]
TEXT: Schema = {"type": "string"}

_FRAMING = 12  # tokens that a chat template puts around a message
_THINKING = re.compile(r"\A(?:[^{]*?<(think|thinking|reasoning)>.*?(?:</\1>|\Z)|.*?</think>)", re.S)
_OBJECT = re.compile(r'\{\s*"')
_REPEATED_SYMBOL = re.compile(r"(\W)\1+")
_dumps = json.JSONEncoder(ensure_ascii=False).encode
_ABOUT_PICTURES = re.compile(r"image|\bvision|multi-?modal", re.I)


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    parameters: Schema


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A model's call of a tool. `args` is None where they were no JSON object."""

    tool: str
    args: dict[str, Any] | None
    id: str = ""


@dataclass(frozen=True, slots=True)
class Exchange:
    """An earlier message of the assistant, with one result for each of its calls."""

    reply: "Reply"
    results: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        calls = (f"{call.tool} {_dumps(call.args)}" for call in self.reply.calls)
        return "\n".join((self.reply.text, *calls, *self.results))


@dataclass(frozen=True, slots=True)
class Picture:
    """A picture, the words that introduce it, and the most `tokens` that the two can cost."""

    caption: str
    jpeg: bytes = field(repr=False)
    tokens: int


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """What is sent. A `str` among the messages is the user's. Give `schema` or `tools`.

    The user's text after tool results costs a filler message of the assistant, which a small model
    may imitate. So what is said on every turn belongs in a result.

    `max_tokens` is for the answer alone. `effort` holds unless the user chose one. What many
    requests share belongs in `instructions`, which are cached. `pictures` go before the user's
    first words. A server may refuse them, so only their captions speak of them.
    """

    instructions: str
    messages: tuple[str | Exchange, ...]
    max_tokens: int
    schema: Schema | None = None
    tools: tuple[ToolSpec, ...] = ()
    effort: Effort | None = None
    pictures: tuple[Picture, ...] = ()

    @property
    def exchanges(self) -> list[Exchange]:
        return [message for message in self.messages if isinstance(message, Exchange)]

    @property
    def text(self) -> str:
        texts = (m if isinstance(m, str) else m.text for m in self.messages)
        return "\n".join((self.instructions, *texts))

    @property
    def input_tokens(self) -> int:
        """An estimate of the prompt's tokens, with the schema, the tools and earlier reasoning."""
        offered = _dumps([self.schema, *map(asdict, self.tools)])
        framing = _FRAMING * (len(self.messages) + 1)
        # Reasoning that goes back to the model is billed again as input.
        reasoning = sum(e.reply.reasoning_tokens for e in self.exchanges if e.reply.state)
        pictures = sum(picture.tokens for picture in self.pictures)
        return tokens(self.text) + tokens(offered) + framing + reasoning + pictures

    @property
    def size(self) -> int:
        """What the cost threshold judges: the prompt and the longest answer, less new reasoning."""
        return self.input_tokens + self.max_tokens


@dataclass(frozen=True, slots=True)
class Reply:
    """What the model sent back. `cut_off` says that the model ran into `max_tokens`.

    `state` is what must go back to the model with this message, such as signed thinking. It is
    JSON that only the provider reads, and no other model is sent it. `refusal` says why there is
    no answer, if the model or a filter declined to give one. It `saw_pictures` if the request
    was sent with its pictures.
    """

    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    cut_off: bool = False
    state: dict[str, Any] | None = None
    reasoning_tokens: int = 0
    refusal: str = ""
    saw_pictures: bool = False

    def object(self, having: str) -> dict[str, Any] | None:
        """The first JSON object with the key `having`, past any thinking, fences and chatter."""
        if self.cut_off:
            return None  # Whatever is whole in it may be only a draft, made while thinking.
        text = self.text if _OBJECT.match(self.text) else _THINKING.sub("", self.text)
        for found, _, _ in _objects(text):
            if having in found:
                return dict(json.loads(storable(_dumps(found))))
        return None

    @property
    def estimated_tokens(self) -> int:
        return tokens(Exchange(self).text) + self.reasoning_tokens

    def to_json(self) -> str:
        return storable(_dumps(asdict(self)))

    @classmethod
    def from_json(cls, stored: str) -> Self:
        fields = json.loads(stored)
        calls = tuple(ToolCall(**call) for call in fields["calls"])
        return cls(**fields | {"calls": calls})


@dataclass(frozen=True, slots=True)
class Answered:
    """A reply, the server's count of its tokens if it gave one, and any readable reasoning."""

    reply: Reply
    usage: Usage | None = None
    reasoning: str = ""

    @property
    def readable(self) -> str:
        """What would be stored of it, less signatures, which may look like anything."""
        words = replace(self.reply, state=None).to_json()
        return f"{words}\n{self.reasoning}" if self.reply.state else words


class ModelError(CockpitError):
    """This call failed, though others may not. The message is the reason."""


class TooLong(ModelError):
    """The server refused the prompt as too long, or cut it. The caller's window has shrunk."""


class Unusable(ModelError):
    """The reply is not the JSON that was asked for. `how` says in what way."""

    def __init__(self, how: Literal["cut off", "empty", "malformed"] = "malformed") -> None:
        super().__init__(f"the model's reply was unusable ({how})")
        self.how = how


class NoAnswer(ModelError):
    """The model refused, was filtered or reasoned without end. To ask again would waste money."""


class CallDenied(ModelError):
    """The gate did not let the call be made."""


class NoTools(ModelError):
    """The server refuses requests that offer tools."""


class FaultKind(Enum):
    RATE_LIMIT = auto()
    TRANSIENT = auto()  # a server error, a time-out, a cut connection
    UNREACHABLE = auto()
    OVERFLOW = auto()
    REJECTED = auto()  # this request, as it stands
    PERMANENT = auto()  # a wrong key, an unknown model, a spent credit balance

    @property
    def may_pass(self) -> bool:
        """Whether the same request may be answered later."""
        return self in (FaultKind.RATE_LIMIT, FaultKind.TRANSIENT, FaultKind.UNREACHABLE)


@dataclass(eq=False)
class Fault(Exception):
    """A request that got no answer. `billable` says that the server may have done the work."""

    kind: FaultKind
    cause: str
    retry_after: float | None = None
    billable: bool = False
    timed_out: bool = False


def tokens(text: str) -> int:
    """A guess that errs high: 3.6 letters a token, and more tokens for digits and other scripts."""
    data = text.encode(errors="replace")
    digits = len(data) - len(data.translate(None, b"0123456789"))
    return int(len(text) / 3.6 + (len(data) - len(text)) * 0.4 + digits * 0.4) + 1


def fewest_tokens(text: str) -> int:
    """A guess that errs low: any tokenizer is expected to count at least this many."""
    text = _REPEATED_SYMBOL.sub(r"\1", text)
    wide = sum(character >= "\u2e80" for character in text)
    return len(text) // 6 + wide // 3


def fitting(text: str, room: int) -> int:
    """Where `text` must end to stay within `room` tokens."""
    end = min(len(text), max(room, 0) * 4)
    while end and (size := tokens(text[:end])) > room:
        end = end * max(room, 0) // size
    return end


def clipped(text: str, room: int) -> str:
    """The text, with a mark where it had to be cut."""
    end = fitting(text, room)
    return text if end == len(text) else f"{text[:end]} […]"


def answer_in(reasoning: str) -> str:
    """The answer of a model that gave only reasoning: its last JSON object, or else all of it."""
    start, end = 0, 0
    for _, opening, closing in _objects(reasoning):
        if opening >= end:
            start, end = opening, closing
    return reasoning[start:end] or reasoning


def _objects(text: str) -> Iterator[tuple[dict[str, Any], int, int]]:
    """Each JSON object in the text, nested ones too, with its start and end."""
    for opening in _OBJECT.finditer(text):
        try:
            found, end = json.JSONDecoder(strict=False).raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            continue
        yield found, opening.start(), end


def object_of(**properties: Schema) -> Schema:
    """The schema of an object with exactly these properties, in the form that strict modes take."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def one_of(*values: str) -> Schema:
    return {"type": "string", "enum": list(values)}


PING = ModelRequest("Reply with one word.", ("Say OK.",), max_tokens=16)


class Purpose(Enum):
    """What a call is for. Only `WORK` asks a person. It and `REPORT` wait out an outage."""

    WORK = auto()
    REPORT = auto()  # may use what the budget held back, and goes on after a stop
    STEERING = auto()  # made while everything else waits, so it is tried once
    FOLLOWUP = auto()  # has a fixed number of calls, so a try that may be billed is not repeated


@dataclass(frozen=True, slots=True)
class Call:
    """A request and its circumstances. Unless `native`, its schema goes into the prompt."""

    request: ModelRequest
    key: str
    step: Step | None
    summary: str
    purpose: Purpose
    may_be_large: bool
    native: bool
    with_effort: bool = True
    patient: bool = False  # It has timed out, perhaps at a server that holds a reply back whole.
    is_batched: bool = False
    is_admitted: bool = False  # The gate has let this very call through already.

    @property
    def step_id(self) -> str | None:
        return self.step.id if self.step else None

    def pictures_caused(self, fault: Fault) -> bool:
        """Whether the fault points to the pictures. llama.cpp refuses them as a server error."""
        may_be_refusal = fault.kind in (FaultKind.REJECTED, FaultKind.TRANSIENT)
        is_named = may_be_refusal and bool(_ABOUT_PICTURES.search(fault.cause))
        return bool(self.request.pictures) and (is_named or fault.kind is FaultKind.OVERFLOW)

    @property
    def ping(self) -> "Call":
        """A tiny call, which tells a server that is down from a request that it chokes on."""
        key, summary = f"ping/{self.key}", "see if the model is up"
        return replace(self, request=PING, key=key, summary=summary, patient=False)
