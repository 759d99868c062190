"""The task job: a proposer suggests, the gate permits, tools act, and the checks decide."""
