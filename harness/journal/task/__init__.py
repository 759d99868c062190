"""What a task stores: its turns, changes, checks and reviews."""
