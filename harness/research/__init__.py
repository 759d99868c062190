"""The research job: a step reads one source."""
