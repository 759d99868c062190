"""Format 4: the run, its steps and its decisions."""

STEPS = ()
