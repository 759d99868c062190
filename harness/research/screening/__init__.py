"""Deciding which sources belong in a review, and counting what became of them all."""
