"""Format 4: what a task's proposers are told."""

STEPS = ()
