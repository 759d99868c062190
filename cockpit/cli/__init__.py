"""The `cockpit` command."""

import gc
import sys
from typing import NoReturn


def main() -> NoReturn:
    gc.disable()  # Loading the modules makes next to no garbage.
    from cockpit.cli.root import invoke

    gc.freeze()  # Or it sweeps the modules at the exit, which is a tenth of a short command.
    # By default the collector sweeps all that a large run has loaded, again and again.
    gc.set_threshold(50_000, 10, 50)
    gc.enable()
    sys.exit(invoke())
