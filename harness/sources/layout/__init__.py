"""Putting what a page shows into plain text: its paragraphs, tables and formatting."""
