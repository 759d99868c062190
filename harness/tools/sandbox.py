"""The bubblewrap sandbox: what a confined command can see, and the one folder it can change."""

import asyncio
import os
import shlex
import shutil
import stat
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from harness.core import clock
from harness.core.errors import CockpitError
from harness.core.folder import DATABASE, HOME, RunFolder
from harness.core.processes import Completed, run_command
from harness.core.text import one_line
from harness.gate import paths
from harness.gate.rules import is_database
from harness.gate.scope import own_folders
from harness.gate.secrets import SECRET_FOLDERS, looks_secret
from harness.tools import toolchains
from harness.tools.view import View

# The bytes of output to keep: more than is shown, and few enough to redact at once.
MAX_OUTPUT_BYTES = 1 << 16

# Programs, and what they need to start. Even read-only, the rest would expose sockets and secrets.
SYSTEM = shlex.split(
    "/usr /bin /sbin /lib /lib32 /lib64 /nix/store"
    " /etc/alternatives /etc/ld.so.cache /etc/localtime /etc/passwd /etc/group"
)
BARE_SYSTEM = shlex.split(
    "--unshare-all --die-with-parent --cap-drop ALL "
    + " ".join(f"--ro-bind-try {path} {path}" for path in SYSTEM)
    + " --proc /proc --dev /dev"
)
_ISOLATED = [*BARE_SYSTEM, "--remount-ro", "/proc"]
_VARIABLES = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ")
# No file may pass 1 GiB (in blocks of 512 bytes).
_SHELL = ("/bin/sh", "-c", 'ulimit -f 2097152 2>/dev/null; exec /bin/sh -c -- "$0"')
# A comment in most formats, so that git, for one, still starts with its settings masked.
MASK = b"# The sandbox hides this file.\n"


def problem() -> str | None:
    """Why commands cannot be confined here, and how to mend that. None if they can."""
    if sys.platform != "linux":
        return "the sandbox needs Linux; here each shell command asks, or takes a shell: grant"
    if (program := shutil.which("bwrap")) is None:
        return "bubblewrap is not installed; install your system's `bubblewrap` package"
    return _try_bubblewrap(program)


@cache
def _try_bubblewrap(program: str) -> str | None:
    argv = [program, *_ISOLATED, *_SHELL, "true"]
    # On a thread, since the caller's own may be running an event loop.
    with ThreadPoolExecutor(1) as thread:
        trial = thread.submit(clock.run, run_command(argv, cwd=Path("/"), timeout=30)).result()
    if trial.code == 0:
        return None
    if trial.code in (None, 126, 127):  # It hung, or the shell could not start it.
        return "bubblewrap does not run; install it again"
    cause = one_line(trial.output.decode(errors="replace"), 200)
    return f"bubblewrap cannot make a sandbox ({cause}); allow unprivileged user namespaces"


async def run(
    command: str, root: Path, run_folder: Path, timeout: float, view: View | None = None
) -> Completed:
    """Run a shell command in `root`. It can write only the run's scratch, and the `view`."""
    scratch = RunFolder(run_folder).scratch
    variables = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    variables |= dict.fromkeys(("HOME", "TMPDIR", "SCRATCH"), str(scratch))
    with tempfile.NamedTemporaryFile(prefix="cockpit-mask-", buffering=0) as mask:
        mask.write(MASK)
        mounts = await asyncio.to_thread(_mounts, root, view, run_folder, scratch, mask.name)
        tools = await asyncio.to_thread(toolchains.bwrap_arguments, root, SYSTEM)
        argv = ["bwrap", *_ISOLATED, *tools, *mounts, "--chdir", str(root), *_SHELL, command]
        return await run_command(
            argv, cwd=root, timeout=timeout, env=variables, keep=MAX_OUTPUT_BYTES
        )


def _mounts(root: Path, view: View | None, run_folder: Path, scratch: Path, mask: str) -> list[str]:
    _refuse_hard_links(scratch)
    mounts, emptied = project_mounts(root, view, run_folder, mask)
    mounts += ["--bind", str(scratch), str(scratch)]
    return mounts + [
        word for folder in ("/dev", "/", *emptied) for word in ("--remount-ro", folder)
    ]


def project_mounts(
    root: Path, view: View | None, run_folder: Path, mask: str
) -> tuple[list[str], list[str]]:
    """The arguments that show the project without its secrets, and the folders that they empty.

    The caller makes those folders read-only, once it has mounted what belongs in them.
    """
    private = {run_folder, Path(os.path.realpath(Path.home())), *own_folders()}
    if view:
        mounts = ["--bind", str(view.path), str(root)]
        hidden = list(_hidden_at(view.path, root, private))
        for folder in view.shared:
            mounts += ["--ro-bind-try", str(folder), str(folder)]
            hidden += _hidden_at(folder, folder, private) if folder.is_dir() else ()
    else:
        mounts = ["--ro-bind", str(root), str(root)]
        hidden = list(_hidden_at(root, root, private))
    emptied = []
    for path, is_folder in hidden:
        if is_folder:
            mounts += ["--tmpfs", path]
            emptied.append(path)
        else:
            mounts += ["--ro-bind", mask, path]
    return mounts, emptied


def _hidden_at(folder: Path, seen_at: Path, private: set[Path]) -> Iterator[tuple[str, bool]]:
    """The paths to hide, each with whether it is a folder, if `folder` is mounted at `seen_at`."""
    inside = {str(folder / p.relative_to(seen_at)) for p in private if p.is_relative_to(seen_at)}
    for entry in _hidden(folder, inside):
        yield str(seen_at / os.path.relpath(entry.path, folder)), entry.is_dir()


def _refuse_hard_links(scratch: Path) -> None:
    """Refuse a scratch folder through which a write would land somewhere else."""
    links: Counter[int] = Counter()
    files: dict[Path, os.stat_result] = {}
    folders = [scratch]
    while folders:
        folder = folders.pop()
        for name, found in paths.listing(folder).items():
            if stat.S_ISDIR(found.st_mode):
                folders.append(folder / name)
            elif found.st_nlink > 1:
                links[found.st_ino] += 1
                files[folder / name] = found
    for path, found in files.items():
        if links[found.st_ino] < found.st_nlink:
            raise CockpitError(f"{path} is a hard link to a file outside scratch; remove it first")


def _hidden(root: Path, private: set[str]) -> Iterator[os.DirEntry[str]]:
    """What the project holds that a command must not see: secrets, runs, sockets and pipes."""
    # A project that is the home folder itself is shown without its hidden entries.
    hide_dotfiles = str(root) in private
    folders = [str(root)]
    while folders:
        folder = folders.pop()
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.is_symlink()]
        parent = os.path.basename(folder)
        for entry in entries:
            if entry.path in private or (hide_dotfiles and entry.name.startswith(".")):
                yield entry
            elif not entry.is_dir():
                named = looks_secret((parent, entry.name) if parent == ".git" else (entry.name,))
                if named or not entry.is_file() or is_database(entry.name):
                    yield entry
            elif _is_hidden_folder(entry):
                yield entry
            elif (parent, entry.name) != (".git", "objects"):
                folders.append(entry.path)
        hide_dotfiles = False


def _is_hidden_folder(folder: os.DirEntry[str]) -> bool:
    return (
        folder.name == HOME
        or folder.name.casefold() in SECRET_FOLDERS
        or not os.access(folder, os.R_OK | os.X_OK)
        or os.path.lexists(os.path.join(folder, DATABASE))
    )
