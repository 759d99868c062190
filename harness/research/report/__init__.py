"""A research run's report: gathering it, laying it out, writing it and verifying it."""
