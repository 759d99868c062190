"""Answering a further question from what a run has stored, without reading its sources again."""
