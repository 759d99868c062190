"""Finding, normalising and checking typed values, as pure functions over documents."""

from harness.research.values.forms import (
    bears_out,
    comparable,
    currency,
    normalise,
    parted,
)
from harness.research.values.naming import is_named
from harness.research.values.support import reach, unsupported
from harness.research.values.working import computes, worked_out

__all__ = [
    "bears_out",
    "comparable",
    "computes",
    "currency",
    "is_named",
    "normalise",
    "parted",
    "reach",
    "unsupported",
    "worked_out",
]
