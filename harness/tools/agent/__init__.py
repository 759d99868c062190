"""Another coding agent as a program: finding it, confining it, and ending it."""
