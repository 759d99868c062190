"""The screen of one run, and its panes."""
