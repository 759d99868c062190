"""Format 4: a task's outcomes and changes."""

STEPS = ()
