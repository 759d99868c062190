"""What the panes and modals are built from. Nothing here knows about a run."""
