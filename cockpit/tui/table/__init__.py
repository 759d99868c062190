"""The table on the screen, its findings, and the review of its cells."""
