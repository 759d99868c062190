"""The commands, grouped by what they are for. Each is a thin caller of `Run`."""
