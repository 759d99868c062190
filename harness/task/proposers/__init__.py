"""What says what a step does next: a script, a model, or a program's own proposer."""
