"""The parts of the run's screen, one a file."""
