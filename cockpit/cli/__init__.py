"""The `cockpit` command."""

import gc
import sys
from typing import NoReturn


def main() -> NoReturn:
    # By default the collector sweeps the modules as they load, and then all that a large run has
    # loaded, again and again.
    gc.set_threshold(50_000, 10, 50)
    from cockpit.cli.root import invoke

    gc.freeze()  # Or it sweeps the modules at the exit, which is a tenth of a short command.
    sys.exit(invoke())
