"""Instructions: the grammar, merging them into the plan, and plan.md."""
