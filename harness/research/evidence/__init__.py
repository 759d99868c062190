"""Finding, ranking, showing and checking evidence, as pure functions over documents."""

from harness.research.evidence.duplicates import fold
from harness.research.evidence.language import foreign
from harness.research.evidence.quotes import find_quote, quote
from harness.research.evidence.ranking import Hit, promise, rank, skim

__all__ = ["Hit", "find_quote", "fold", "foreign", "promise", "quote", "rank", "skim"]
