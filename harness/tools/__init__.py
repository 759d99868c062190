"""What a task can do. Each tool declares its effects, and runs once the gate has admitted them."""
