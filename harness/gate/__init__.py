"""The gate: nothing acts except through it, and it records what it allows and what it stops."""
