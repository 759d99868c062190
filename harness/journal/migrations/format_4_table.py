"""Format 4: the table and its report."""

STEPS = ()
