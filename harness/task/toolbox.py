"""The tools of one run: the built-in ones, those of MCP servers, and a program's own."""

from collections.abc import Iterable
from typing import Any

from harness.core.errors import UsageError
from harness.journal.steps import Step
from harness.task.checks import Checker, CheckTool
from harness.task.offers import FindTools
from harness.task.proposer import ENDINGS, Offer
from harness.tools.base import Tool
from harness.tools.files import DeleteFile, EditFile, MoveFile, WriteFile
from harness.tools.http import Http
from harness.tools.reading import ListFolder, ReadFile, Search
from harness.tools.shell import Shell

_READING = (ReadFile, ListFolder, Search)
_ACTING = (WriteFile, EditFile, MoveFile, DeleteFile, Shell, Http)
_MOST_LISTED = 50


class Toolbox:
    """Finds tools by name. An added tool replaces a built-in one, but not `finish` or `stop`.

    If it is `read_only`, it has no built-in tool that changes or runs anything.
    """

    def __init__(
        self, checker: Checker, added: Iterable[Tool[Any]], *, read_only: bool = False
    ) -> None:
        self._checker = checker
        built_in = _READING if read_only else (*_READING, *_ACTING)
        tools: list[Tool[Any]] = [*(kind() for kind in built_in), *added]
        self._tools = {tool.name: tool for tool in tools}
        self._offers = {n: Offer(n, t.description, t.schema()) for n, t in self._tools.items()}
        if taken := [offer.name for offer in ENDINGS if offer.name in self._tools]:
            raise UsageError(f"a tool cannot be named {taken[0]}")

    def get(self, name: str, step: Step) -> Tool[Any] | None:
        if name == CheckTool.name and name not in self._tools:
            return CheckTool(self._checker, step)
        if name == FindTools.name and name not in self._tools:
            return FindTools(self.offers(step))
        return self._tools.get(name)

    def not_found(self, name: str, step: Step) -> str:
        """What to tell a proposer that asked for a tool that there is not."""
        names = [offer.name for offer in self.offers(step)]
        if len(names) > _MOST_LISTED:
            return f"no tool {name!r}; look for one with {FindTools.name}"
        return f"no tool {name!r}; there are {', '.join(names)}"

    def offers(self, step: Step) -> tuple[Offer, ...]:
        offers = dict(self._offers)
        if self._checker.of_step(step):
            no_arguments = {"type": "object", "properties": {}}
            check = Offer(CheckTool.name, CheckTool.description, no_arguments)
            offers.setdefault(check.name, check)
        return (*offers.values(), *ENDINGS)
