"""What opens over the run's screen, one a file."""
