"""The table of sources by questions: its cells, queries and corrections."""
