"""Giving a step to another coding agent, over the Agent Client Protocol."""
