"""What describes a published work: a reference manager's export, or the work's own file."""
