"""Steps from errors: running the command of `--each-error`, judging by it, and its rounds."""
