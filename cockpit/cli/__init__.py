"""The `cockpit` command."""

import gc
import sys
from typing import NoReturn

from cockpit.cli.root import invoke


def main() -> NoReturn:
    # By default the collector sweeps all that a large run has loaded, again and again.
    gc.set_threshold(50_000, 10, 50)
    gc.freeze()  # Or it sweeps the modules at the exit, which is a tenth of a short command.
    sys.exit(invoke())
