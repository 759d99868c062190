"""A change to files: its diff, its merge, its view and its commit."""
