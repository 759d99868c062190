"""The models that a run has been given, which share its budget."""

from harness.core.current import Current
from harness.core.folder import RunFolder
from harness.core.settings import Settings
from harness.gate.gate import Gate
from harness.journal.writer import Journal
from harness.models.answers import Answers
from harness.models.caller import Caller
from harness.models.ledger import Ledger


class ModelPool:
    """Keeps a `Caller` for each model, since `resume` can change or drop a live run's model."""

    def __init__(
        self, journal: Journal, current: Current, gate: Gate, ledger: Ledger, folder: RunFolder
    ) -> None:
        self._journal, self._current, self._gate, self._ledger = journal, current, gate, ledger
        self._answers = Answers(journal, folder)
        self._callers: dict[object, Caller] = {}

    def caller(self, settings: Settings) -> Caller | None:
        """The caller for the model that these settings name, or None if they name none."""
        if settings.model is None:
            return None
        key = settings.model, settings.base_url, settings.context
        if key not in self._callers:
            self._callers[key] = Caller(
                settings, self._journal, self._current, self._gate, self._ledger, self._answers
            )
        return self._callers[key]

    async def aclose(self) -> None:
        for caller in self._callers.values():
            await caller.aclose()
