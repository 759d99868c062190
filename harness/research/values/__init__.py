"""Finding, normalising and checking typed values, as pure functions over documents."""

from harness.research.offline.values import Candidate, find
from harness.research.values.forms import bears_out, comparable, currency, locate, normalise

__all__ = ["Candidate", "bears_out", "comparable", "currency", "find", "locate", "normalise"]
