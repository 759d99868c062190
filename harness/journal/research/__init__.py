"""What research stores: its sources, cells, works and follow-ups."""
