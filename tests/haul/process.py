"""A command in a process of its own, watched from within by the interpreter's audit hooks.

The product knows nothing of this. An *action* is anything that can change what outlives the
process: a statement that writes, a source opened, a file written, renamed or removed, a new
folder, a connection, a child process.
"""

import multiprocessing
import os
import re
import signal
import sqlite3
import sys
import tempfile
from functools import partial

from cockpit.cli import main
from tests.haul.evidence import count
from tests.haul.leftovers import TEMPORARY

RESUME = ("resume", "--no-ui")
OUTPUT = "output"  # of the latest command, beside the run's folder
CACHE = "cache"  # beside it too
_WRITES = re.compile(
    r"(\s|--.*\n)*(BEGIN IMMEDIATE|INSERT|UPDATE|DELETE|ALTER|CREATE|PRAGMA user_version=)"
)
_HOOKED = (
    "open",
    "os.rename",
    "os.link",
    "os.remove",
    "os.mkdir",
    "socket.connect",
    "subprocess.Popen",
)

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.haul.preloaded"])


def launch(folder, *watchers, command=RESUME, fault=None):
    """Start a command. Each watcher is called with (kind, detail) just before each action.

    `fault` is called first in the new process, to break the product there.
    """
    process = _FORKS.Process(target=_main, args=(folder, command, watchers, fault), daemon=True)
    process.start()
    return process


class At:
    """A watcher that does something just before action `number`, counted from 1.

    With `whole_commits`, a transaction is one action: no other process can act inside it.
    """

    def __init__(self, number, act, *, whole_commits=False):
        self._left, self._act, self._whole_commits = number, act, whole_commits

    def __call__(self, kind, detail):
        if self._whole_commits and kind == "sql" and not detail.startswith("BEGIN"):
            return
        self._left -= 1
        if self._left == 0:
            self._act()


class AfterEffect:
    """A watcher that acts on the heels of a rename or a connection, before any receipt."""

    def __init__(self, number, act):
        self._left, self._act = number, act

    def __call__(self, kind, detail):
        if self._left == 0:
            self._act()
        self._left -= kind in ("os.rename", "socket.connect")


class When:
    """A watcher that acts just before the first action at which `holds()`."""

    def __init__(self, holds, act):
        self._holds, self._act = holds, act

    def __call__(self, kind, detail):
        if self._holds():
            self._act()


class AfterNew:
    """A watcher that kills just before action `number`, counted from the commit of a new row."""

    def __init__(self, database, rows, number=1):
        self._count, self._then = partial(count, database, rows), At(number, die)
        self._at_first, self._is_seen = None, False

    def __call__(self, kind, detail):
        if not self._is_seen:
            now = self._count()
            self._at_first = now if self._at_first is None else min(now, self._at_first)
            self._is_seen = now > self._at_first
        if self._is_seen:
            self._then(kind, detail)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def _main(folder, command, watchers, fault):
    def tell(kind, detail):
        for watcher in watchers:
            watcher(kind, detail)

    with (folder.parent / OUTPUT).open("w") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    tempfile.tempdir = os.environ["TMPDIR"] = str(folder.parent / TEMPORARY)
    os.makedirs(tempfile.tempdir, exist_ok=True)
    os.environ["XDG_CACHE_HOME"] = str(folder.parent / CACHE)
    sys.argv = ["cockpit", *command, "--run", str(folder)]
    if fault:
        fault()
    sqlite3.connect = partial(_traced, tell, sqlite3.connect)
    sys.addaudithook(partial(_audited, tell))
    main()


def _traced(tell, connect, *args, **options):
    db = connect(*args, **options)
    db.set_trace_callback(lambda sql: _WRITES.match(sql) and tell("sql", sql))
    return db


def _audited(tell, event, args):
    if event not in _HOOKED:
        return
    path = str(args[1] if event == "os.rename" else args[0])
    if event == "os.rename" and _is_in_a_view(folder_handle=args[3]):
        tell("rename in a view", path)
    elif event == "open":
        is_hidden, is_written = os.path.basename(path).startswith("."), args[2] & os.O_ACCMODE
        if path.endswith((".md", ".png")) or (is_hidden and is_written):
            tell(event, path)
    elif not (event == "os.mkdir" and os.path.isabs(path) and os.path.isdir(path)):
        tell(event, path)


def _is_in_a_view(folder_handle):
    return "/cockpit-views-" in os.path.realpath(f"/proc/self/fd/{folder_handle}")
