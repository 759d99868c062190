"""Asking a search service for works: what to send each one, and how to read its reply."""
