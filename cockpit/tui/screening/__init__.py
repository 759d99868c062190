"""Screening a review's records, one at a time."""
