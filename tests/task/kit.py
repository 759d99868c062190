"""What the tests of tasks share: a way to plan one, to write its proposals, and to kill it."""

import csv
import io
import json
import signal
import subprocess
import sys
from pathlib import Path

from harness import Extensions, Run, Settings

CONFIG = '{\n  "timeout": 30,\n  "retries": 3\n}\n'
FIXED = CONFIG.replace("30", "5")
CHECK = (
    "grep -q 'timeout.: 5,' {file} || { echo the timeout is not 5; exit 1; };"
    " grep -q 'retries.: 3' {file} || { echo the retry rule changed; exit 1; }"
)
CHECK_CONFIG = CHECK.replace("{file}", "config.json")
ANYWHERE = ("write:**",)

_opened = []


def call(tool, **args):
    return {"tool": tool, "args": args}


def task(*lines, each=(), split=False, isolate=False, **settings):
    """A task in the current folder, with these proposals as its script. It works in place."""
    script = None
    if lines:
        script = Path.cwd().parent / "script.jsonl"
        script.write_text("".join(json.dumps(line) + "\n" for line in lines))
    chosen = Settings(isolate=isolate, **settings)
    _opened.append(Run.task("Fix it", each=each, script=script, split=split, settings=chosen))
    return _opened[-1]


def close_all():
    while _opened:
        with _opened.pop() as run:
            if run.alive:
                run.stop()
                run.wait()


def finish(run, **extensions):
    return run.start(Extensions(**extensions)).wait()


def events(run, kind):
    return [event for event in run.events() if event.event == kind]


def results(run):
    """The CSV report's result for each file."""
    rows = csv.DictReader(io.StringIO(run.report("csv").removeprefix("\ufeff")))
    return {row["file"]: row["result"] for row in rows}


def tree(folder):
    """Every file's bytes and mode, and every folder, but for the runs."""
    return {
        str(path.relative_to(folder)): (path.is_file() and path.read_bytes(), path.stat().st_mode)
        for path in folder.rglob("*")
        if not {".cockpit", ".git"} & set(path.parts)
    }


_DYING = """
import itertools, os, sys
from harness import Run
from harness.changes import disk

moments, write = itertools.count(1), disk.write_file

def moment():
    if next(moments) == int(sys.argv[2]):
        os.kill(os.getpid(), 9)

disk.write_file = lambda change: (moment(), write(change), moment())
Run.open(sys.argv[1]).start().wait()
"""


def kill_at(run, moment):
    """Run the loop until a SIGKILL. Moment 1 is just before its first file change, 2 just after."""
    died = subprocess.run([sys.executable, "-c", _DYING, run.folder.path, str(moment)])
    assert died.returncode == -signal.SIGKILL
