"""From what a person asks for to a running loop: checking it, storing it, and launching it."""
