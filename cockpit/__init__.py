"""The front ends: commands and the screen."""
