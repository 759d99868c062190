"""What the reports of both jobs share. A report is a list of blocks, and each format renders it."""
