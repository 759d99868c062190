"""What a pane tells the run's screen."""

from dataclasses import dataclass

from textual.message import Message


@dataclass
class InstructionEntered(Message):
    """An instruction, or a command that begins with a slash."""

    text: str
