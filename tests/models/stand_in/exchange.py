"""What passes between a test and the stand-in: the request seen, and the answer to give."""

import hashlib
import json
import re
from dataclasses import dataclass, field

BYTES_PER_TOKEN = 4


@dataclass(frozen=True)
class Say:
    """What the model says. `calls` are (tool, arguments) pairs."""

    text: str = ""
    calls: tuple = ()
    cut_off: bool = False
    input_tokens: int | None = None  # Replaces the count that is reported; 0 reports none.
    reasoning: str = ""  # What the reasoning channel shows. With no `text`, it is all there is.
    reasoning_tokens: int | None = None  # Replaces the number that follows from the effort.
    refusal: str = ""  # The model declines, in these words.
    filtered: bool = False  # A content filter stops the reply.


@dataclass(frozen=True)
class Fail:
    status: int
    message: str = "it failed"
    code: str = "error"
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Raw:
    body: bytes
    headers: dict


class BadRequestError(Exception):
    """A request breaks a rule of the provider."""

    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Seen:
    """A request as it arrived."""

    path: str
    headers: dict
    body: dict
    batched: bool = False

    @property
    def model(self):
        return self.body.get("model") or re.search(r"models/([^:]+)", self.path)[1]

    @property
    def protocol(self):
        """One of chat, responses, messages and gemini."""
        if "contents" in self.body:
            return "gemini"
        last = self.path.partition("?")[0].rpartition("/")[2]
        return last if last in ("responses", "messages") else "chat"

    @property
    def text(self):
        """Everything that was said in it, tool results included."""
        fields = ("system", "instructions", "systemInstruction", "messages", "input", "contents")
        return "\n".join(strings([self.body.get(name) for name in fields]))

    @property
    def tokens(self):
        return count_tokens(self.text)

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]

    @property
    def source(self):
        """The passages that it asks to have read, one a line and without their numbers."""
        return "\n".join(self.passages.values()) or None

    @property
    def passages(self):
        """The passages that it asks to have read, by number."""
        found = re.search(r"<source[^\n]*>\n(.*)\n</source", self.text, re.S)
        lines = re.findall(r"^\[(\d+)\] (.*)", found[1], re.M) if found else ()
        return {int(number): words for number, words in lines}

    def citing(self, *texts):
        """The numbers of the passages that hold any of these texts."""
        return [n for n, words in self.passages.items() if any(text in words for text in texts)]

    @property
    def questions(self):
        return re.findall(r"^(Q\d+): ", self.text.partition("<source")[0], re.M)


def strings(value):
    """The texts in a message, a list of messages or a part of one."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from strings(item)
    elif isinstance(value, dict):
        yield from strings([value.get(name) for name in ("content", "text", "output", "parts")])


def count_tokens(text):
    return len(text.encode()) // BYTES_PER_TOKEN


def as_json(value):
    """JSON text. A string is taken to be that already, so a test can send broken arguments."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def digest(*values):
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]


def seal(tokens, *covered):
    """A signature, or encrypted content: it holds the reasoning's length, and covers values.

    It needs no state, so it is still good at another `Server`.
    """
    return f"{tokens}.{digest(tokens, *covered)}"


def unseal(sealed, *covered):
    """The length of the reasoning in tokens, or None if the seal or what it covers has changed."""
    tokens = sealed.partition(".")[0]
    if tokens.isdecimal() and sealed == seal(int(tokens), *covered):
        return int(tokens)
    return None
