"""Calling a language model: its address, its price, its window, and what to do when it fails."""
