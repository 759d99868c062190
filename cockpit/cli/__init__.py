"""The `cockpit` command."""

import gc
import sys
from typing import NoReturn


def main() -> NoReturn:
    # Nothing that the imports make is garbage, and scanning it is a tenth of a short command.
    gc.disable()
    from cockpit.cli.root import invoke

    gc.freeze()
    gc.set_threshold(10_000)
    gc.enable()
    sys.exit(invoke())
