"""A program that runs a command, and leaves none of its processes behind.

    python keeper.py LIFELINE COMMAND...

LIFELINE is the descriptor of a pipe that only the loop holds open, so it closes however the loop
ends. Killing a process group would not do: agents give each of their commands a session of its own.
"""

import ctypes
import os
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def keep(lifeline: int, argv: list[str]) -> int:
    """Run the command until it ends or the lifeline closes, and return its exit code."""
    if sys.platform == "linux":  # An orphan becomes this process's child, and so is still found.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        command = subprocess.Popen(argv)
    except OSError as error:
        print(f"{argv[0]} cannot be started: {error.strerror}", file=sys.stderr)
        return 126
    threading.Thread(target=_kill_when_closed, args=[lifeline], daemon=True).start()
    code = command.wait()
    _kill_descendants()
    return code if code >= 0 else 128 - code


def _kill_when_closed(lifeline: int) -> None:
    os.read(lifeline, 1)
    _kill_descendants()


def _kill_descendants() -> None:
    """Kill until no new one is found, since any may have started another meanwhile."""
    killed: set[psutil.Process] = set()
    while found := set(psutil.Process().children(recursive=True)) - killed:
        for process in found:
            with suppress(psutil.Error):
                process.kill()
        killed |= found


if __name__ == "__main__":
    sys.exit(keep(int(sys.argv[1]), sys.argv[2:]))
