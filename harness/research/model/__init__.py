"""Research with a model: it reads and writes, and the host checks every quote and citation."""
