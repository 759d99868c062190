"""What a dead command has left behind: views, and processes.

Each run has a temporary folder of its own, by which its processes are told from any other run's.
"""

import time
from contextlib import suppress

import psutil

TEMPORARY = "tmp"  # beside the run's folder
PATIENCE = 30  # seconds for a dead command's children to notice, clean up and end


def after_a_command(place, earlier_pids):
    """Wait until nothing is left, and name what stays. A process that stays is then ended."""
    deadline = time.monotonic() + PATIENCE
    while True:
        processes = [each for each in _new_processes(earlier_pids) if _belongs(each, place)]
        views = list((place / TEMPORARY).glob("cockpit-views-*"))
        if not (processes or views) or time.monotonic() > deadline:
            break
        time.sleep(0.01)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    commands = [f"the process {process.info['cmdline']}" for process in processes]
    return commands + [f"the views in {view}" for view in views]


def _new_processes(earlier_pids):
    for pid in set(psutil.pids()) - set(earlier_pids):
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            process.info = process.as_dict(["environ", "cmdline"])
            yield process


def _belongs(process, place):
    """A sandbox may change the variable, so an agent also has the folder among its arguments."""
    temporary = (process.info["environ"] or {}).get("TMPDIR", "")
    arguments = process.info["cmdline"] or ()
    return temporary.startswith(f"{place}/") or str(place / TEMPORARY) in arguments
