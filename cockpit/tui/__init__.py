"""The screen."""

import gc
import os
import signal
import sys
from typing import TYPE_CHECKING

from harness import CockpitError, Run

if TYPE_CHECKING:
    from cockpit.tui.app import Cockpit

# Textual reads this as it is imported. The Kitty keyboard mode loses Chinese input in iTerm2.
os.environ.setdefault("TEXTUAL_DISABLE_KITTY_KEY", "1")
# At its usual 60, a key that comes just after a paint would wait up to 33 ms for the next.
os.environ.setdefault("TEXTUAL_FPS", "240")


def show_screen(run: Run | None) -> Run | None:
    """Show a run, or this folder's runs, until the person leaves. Return the run last shown."""
    from cockpit.tui.app import Cockpit

    app = Cockpit(run)
    _run_app(app)
    return app.shown


def show_screening(run: Run, turned_down: bool) -> None:
    """Show a review's records to be judged, until the person leaves."""
    from cockpit.tui.app import Cockpit
    from cockpit.tui.screening import ScreeningScreen

    _run_app(Cockpit(run, only=ScreeningScreen(run, turned_down)))


def _run_app(app: "Cockpit") -> None:
    # On a large run, a key would otherwise wait for the collector to sweep every step and cell.
    gc.freeze()
    gc.set_threshold(10_000, 5, 200)
    # At Python's usual 5 ms, a key waits that long each time a thread reading the run has the GIL.
    sys.setswitchinterval(0.0002)
    # Textual draws on `sys.__stderr__`, which may be a file. Errors go on to `sys.stderr`.
    sys.__stderr__ = sys.__stdout__  # type: ignore[misc]
    # If it were ignored, Textual would read the closed terminal for ever, at full speed.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    app.run()
    if app.return_code:
        raise CockpitError("the screen failed; the run is unharmed, and `cockpit attach` shows it")
