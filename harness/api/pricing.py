"""What a late question will cost, for an instruction's receipt."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from harness.core.plan import Operation
from harness.journal import runs
from harness.journal.database import Db

if TYPE_CHECKING:
    from harness.steering.situation import Price


def prices(db: Db, operations: Sequence[Operation]) -> "dict[str, Price]":
    """The price of each question that the operations ask, by its text. Offline there is none."""
    header = runs.header(db)
    asked = [operation.text for operation in operations if operation.verb == "ask"]
    if not asked or header.job != "research" or not header.settings.model:
        return {}
    from harness.research.model.estimate import late_prices

    return late_prices(db, header.settings, asked)
