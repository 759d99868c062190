"""Research without a model: ranking the passages and values of a source."""
