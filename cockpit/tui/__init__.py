"""The screen."""

import gc
import os
import sys

from harness import CockpitError, Run

# Textual reads this as it is imported. The Kitty keyboard mode loses Chinese input in iTerm2.
os.environ.setdefault("TEXTUAL_DISABLE_KITTY_KEY", "1")
# At its usual 60, a key that comes just after a paint would wait up to 33 ms for the next.
os.environ.setdefault("TEXTUAL_FPS", "240")


def show_screen(run: Run | None) -> Run | None:
    """Show a run, or this folder's runs, until the person leaves. Return the run last shown."""
    from cockpit.tui.app import Cockpit

    app = Cockpit(run)
    # On a large run, a key would otherwise wait for the collector to sweep every step and cell.
    gc.freeze()
    gc.set_threshold(10_000, 5, 200)
    # At Python's usual 5 ms, a key waits that long each time a thread reading the run has the GIL.
    sys.setswitchinterval(0.0002)
    # Textual draws on `sys.__stderr__`, which may be a file. Errors go on to `sys.stderr`.
    sys.__stderr__ = sys.__stdout__  # type: ignore[misc]
    app.run()
    if app.return_code:
        raise CockpitError("the screen failed; the run is unharmed, and `cockpit attach` shows it")
    return app.shown
