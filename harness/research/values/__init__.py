"""Finding, normalising and checking typed values, as pure functions over documents."""

from harness.research.values.forms import bears_out, comparable, currency, locate, normalise

__all__ = ["bears_out", "comparable", "currency", "locate", "normalise"]
