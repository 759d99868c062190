"""Format 4: searching, screening and a model's answers."""

STEPS = ()
