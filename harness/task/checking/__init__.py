"""How the host judges a task's work: by the user's checks, step by step and as a whole."""
