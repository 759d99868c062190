"""The bubblewrap sandbox: what a confined command can see, and the one folder it can change."""

import asyncio
import os
import re
import shlex
import shutil
import stat
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from harness.changes.view import View, binds
from harness.core import system
from harness.core.errors import CockpitError
from harness.core.folder import DATABASE, HOME, RunFolder
from harness.core.system import Completed, run_command
from harness.core.text import one_line
from harness.gate import paths
from harness.gate.rules import is_database, within
from harness.gate.scope import is_run_folder, own_folders
from harness.gate.secrets import SECRET_FOLDERS, looks_secret

_INSTALLATION_PARTS = ("bin", "include", "lib", "lib64", "libexec")
# An installation may be in `~/.local`, whose `share` is private. An environment has its own.
_ENVIRONMENT_PARTS = (*_INSTALLATION_PARTS, "pyvenv.cfg", "sbin", "share", "*-conda-linux-*")
_PYENV_PARTS = ("bin", "libexec", "plugins", "pyenv.d", "shims", "version")
_ACTIVE_ENVIRONMENTS = ("VIRTUAL_ENV", "CONDA_PREFIX")
_TOOLCHAIN_VARIABLES = (*_ACTIVE_ENVIRONMENTS, "PYENV_ROOT", "PYENV_VERSION")
CERTIFICATE_VARIABLES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
)
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_MAX_LINKS = 40  # As in Linux.
_MAX_SETTINGS_BYTES = 1 << 16

# The bytes of output to keep: more than is shown, and few enough to redact at once.
MAX_OUTPUT_BYTES = 1 << 16

# Programs, and what they need to start. Even read-only, the rest would expose sockets and secrets.
_SYSTEM = shlex.split(
    "/usr /bin /sbin /lib /lib32 /lib64 /nix/store"
    " /etc/alternatives /etc/ld.so.cache /etc/localtime /etc/passwd /etc/group"
)
BARE_SYSTEM = shlex.split(
    "--unshare-all --die-with-parent --cap-drop ALL "
    + " ".join(f"--ro-bind-try {path} {path}" for path in _SYSTEM)
    + " --proc /proc --dev /dev"
)
_ISOLATED = [*BARE_SYSTEM, "--remount-ro", "/proc"]
_VARIABLES = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ")
# No file may pass 1 GiB (in blocks of 512 bytes).
_SHELL = ("/bin/sh", "-c", 'ulimit -f 2097152 2>/dev/null; exec /bin/sh -c -- "$0"')
# A comment in most formats, so that git, for one, still starts with its settings masked.
MASK = b"# The sandbox hides this file.\n"


def problem() -> str | None:
    """Say why commands cannot be confined here and how to fix that, or None if they can."""
    if sys.platform != "linux":
        return "the sandbox needs Linux; here each shell command asks, or takes a shell: grant"
    if (program := shutil.which("bwrap")) is None:
        return "bubblewrap is not installed; install your system's `bubblewrap` package"
    return _try_bubblewrap(program)


def remedy() -> str:
    """What to do about a `problem`. From 24.04 on, Ubuntu has AppArmor stop bubblewrap."""
    program = shutil.which("bwrap")
    if not (program and _APPARMOR_SWITCH.exists() and _APPARMOR_SWITCH.read_text().strip() == "1"):
        return "on Linux, install bubblewrap and allow unprivileged user namespaces"
    profile = (
        f"abi <abi/4.0>, profile bwrap {_real(Path(program))} flags=(unconfined) {{ userns, }}"
    )
    return (
        f"AppArmor restricts user namespaces; to allow them to bubblewrap, run: echo '{profile}'"
        " | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap"
    )


def certificates() -> list[Path]:
    """The certificate files and folders that the user's variables name."""
    named = (os.environ.get(name, "") for name in CERTIFICATE_VARIABLES)
    return [Path(name) for name in named if os.path.isabs(name)]


@cache
def _try_bubblewrap(program: str) -> str | None:
    argv = [program, *_ISOLATED, *_SHELL, "true"]
    # On a thread, since the caller's own may be running an event loop.
    with ThreadPoolExecutor(1) as thread:
        trial = thread.submit(system.run, run_command(argv, cwd=Path("/"), timeout=30)).result()
    if trial.code == 0:
        return None
    if trial.code in (None, 126, 127):  # It hung, or the shell could not start it.
        return "bubblewrap does not run; install it again"
    cause = one_line(trial.output.decode(errors="replace"), 200)
    return f"bubblewrap cannot make a sandbox ({cause}); it needs user namespaces"


async def run(
    command: str,
    root: Path,
    run_folder: Path,
    timeout: float,
    view: View | None = None,
    programs: Iterable[Path] = (),
) -> Completed:
    """Run a shell command in `root`. It can write only the run's scratch, and the `view`."""
    scratch = RunFolder(run_folder).scratch
    variables = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    variables |= dict.fromkeys(("HOME", "TMPDIR", "SCRATCH"), str(scratch))
    with tempfile.NamedTemporaryFile(prefix="cockpit-mask-", buffering=0) as mask:
        mask.write(MASK)
        mounts = await asyncio.to_thread(_mounts, root, view, run_folder, scratch, mask.name)
        tools = await asyncio.to_thread(toolchain_mounts, root, programs)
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


def project_mounts(
    root: Path, view: View | None, run_folder: Path, mask: str
) -> tuple[list[str], list[str]]:
    """The arguments that show the project without its secrets, and the folders that they empty.

    The caller makes those folders read-only, once it has mounted what belongs in them.
    """
    private = {run_folder, Path(os.path.realpath(Path.home())), *own_folders()}
    if view:
        mounts = [*binds("--ro-bind", view.around), "--bind", str(view.path), str(root)]
        hidden = list(_hidden_at(view.path, root, private))
        for folder in view.around:  # The walk stops at the project, which its view covers.
            found = _hidden_at(folder, folder, {*private, root})
            hidden += (entry for entry in found if entry[0] != str(root))
        for folder in view.shared:
            mounts += ["--ro-bind-try", str(folder), str(folder)]
            hidden += _hidden_at(folder, folder, private) if folder.is_dir() else ()
        mounts += view.git_arguments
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


def _hidden(root: Path, private: set[str]) -> Iterator[os.DirEntry[str]]:
    """What the project holds that a command must not see: secrets, runs, sockets and pipes."""
    # A project that is the home folder itself is shown without its hidden entries.
    hide_dotfiles = str(root) in private
    folders = [str(root)]
    while folders:
        folder = folders.pop()
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.is_symlink()]
        # A submodule's `.git` and a bare clone's go by other names.
        is_git = {"HEAD", "objects"} <= {entry.name for entry in entries}
        parent = ".git" if is_git else os.path.basename(folder)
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


@dataclass(slots=True)
class _Toolchains:
    """What a sandbox needs: real paths to show, links that lead to them, and files to hide."""

    shown: set[Path] = field(default_factory=set)
    links: dict[Path, str] = field(default_factory=dict)
    hidden: set[Path] = field(default_factory=set)


def toolchain_mounts(project: Path, programs: Iterable[Path] = ()) -> list[str]:
    """The arguments that show the tools, read-only. They go before the project's own mounts.

    `programs` are further files to show, each with the installation that it is part of.
    What lies in the project, or in the system folders that the sandbox has already, is left out.
    """
    found = _find_toolchains(project)
    for program in programs:
        _add_program(found, program)
    present = [project, Path("/proc"), Path("/dev"), *map(Path, _SYSTEM)]
    arguments = []
    for path in _outside(found.shown, present):
        arguments += ["--ro-bind-try", str(path), str(path)]
    for link in _outside(found.links, [*present, *found.shown]):
        arguments += ["--symlink", found.links[link], str(link)]
    for path in _outside(found.hidden, [project]):
        arguments += ["--ro-bind", os.devnull, str(path)]
    for name in _TOOLCHAIN_VARIABLES:
        if name in os.environ:
            arguments += ["--setenv", name, os.environ[name]]
    return arguments


def _find_toolchains(project: Path) -> _Toolchains:
    """Find the tools on `PATH`, the active environments, and those at the top of the project.

    A project may hold hostile links and settings, so a folder counts only if its own contents show
    it to be an installation. Even then only its programs and libraries are taken: its top and its
    `etc/` are where pip, conda and npm keep their tokens.
    """
    found = _Toolchains()
    on_path = [Path(entry) for entry in os.get_exec_path() if os.path.isabs(entry)]
    active = [project / os.environ[name] for name in _ACTIVE_ENVIRONMENTS if name in os.environ]
    own = [settings.parent for settings in project.glob("*/pyvenv.cfg")]
    for prefix in {*(folder.parent for folder in on_path if folder.name == "bin"), *active, *own}:
        with suppress(OSError):  # One folder that cannot be read must not cost the others.
            _add_prefix(found, prefix)
    for folder in on_path:
        with suppress(OSError):
            if folder.name == "shims" and (folder.parent / "versions").is_dir():
                _add_pyenv(found, folder.parent, project)
    return found


def _add_program(found: _Toolchains, program: Path) -> None:
    """Add a file, with the Node.js packages or the Python environment that it lies in."""
    real = _real(program)
    found.links.update(_links_to(program))
    packages = [folder for folder in real.parents if folder.name == "node_modules"]
    found.shown.add(packages[-1] if packages else real)
    for folder in (program.parent, real.parent):
        if folder.name == "bin":
            _add_prefix(found, folder.parent)


def _add_prefix(found: _Toolchains, prefix: Path) -> None:
    if (prefix / "pyvenv.cfg").is_file():
        _add_parts(found, prefix, _ENVIRONMENT_PARTS)
        for interpreter in _interpreters(prefix):
            base = _real(interpreter).parent.parent
            if _has_python(base):
                found.links.update(_links_to(interpreter))
                _add_parts(found, base, _INSTALLATION_PARTS)
    elif (prefix / "conda-meta").is_dir():
        _add_parts(found, prefix, _ENVIRONMENT_PARTS)
    elif _has_python(prefix) or (prefix / "include/node/node.h").is_file():
        _add_parts(found, prefix, _INSTALLATION_PARTS)


def _add_pyenv(found: _Toolchains, pyenv: Path, project: Path) -> None:
    """Add pyenv with all its versions, since any folder of the project may choose another."""
    _add_parts(found, pyenv, _PYENV_PARTS)
    for version in (pyenv / "versions").iterdir():
        _add_prefix(found, version)
    for folder in project.parents:
        choice = folder / ".python-version"
        if choice.is_file() and not choice.is_symlink():
            found.shown.add(choice)


def _add_parts(found: _Toolchains, prefix: Path, patterns: Iterable[str]) -> None:
    real = _real(prefix)
    # A confined command can write in a run's folder, so nothing there vouches for itself.
    if within(_real(Path.home()), real) or any(map(is_run_folder, real.parents)):
        return
    found.links.update(_links_to(prefix))
    for part in (part for pattern in patterns for part in real.glob(pattern)):
        if part.is_symlink():
            found.links[part] = os.readlink(part)
            continue
        found.shown.add(part)
        if part.name == "bin":
            found.hidden.update(_secrets_in(part))


def _secrets_in(folder: Path) -> Iterator[Path]:
    """The files named like secrets, and the one in which virtualenvwrapper has users set them."""
    for path in folder.iterdir():
        named = path.name == "postactivate" or looks_secret((path.name,))
        if named and path.is_file() and not path.is_symlink():
            yield path


def _interpreters(environment: Path) -> list[Path]:
    """The paths by which a virtual environment reaches its base. Its own `python` may be a copy."""
    settings = os.fsdecode(paths.read(_real(environment / "pyvenv.cfg"), _MAX_SETTINGS_BYTES))
    folders = [environment / "bin"]
    folders += map(Path, re.findall(r"^home *= *(/[^\0\r\n]*)", settings, re.MULTILINE)[:1])
    return [path for folder in folders for path in folder.glob("python*") if path.is_file()]


def _has_python(prefix: Path) -> bool:
    """Whether the standard library is there, which Python itself tells by `os.py`."""
    return any(prefix.glob("lib*/py*/os.py"))


def _links_to(path: Path) -> dict[Path, str]:
    """Each link that is passed on the way to a path, by its real place, with its target."""
    links = {}
    for _ in range(_MAX_LINKS):
        link = next((p for p in (*reversed(path.parents), path) if p.is_symlink()), None)
        if link is None:
            break
        folder, target = _real(link.parent), os.readlink(link)
        links[folder / link.name] = target
        path = folder / target / path.relative_to(link)
    return links


def _outside(candidates: Iterable[Path], folders: Iterable[Path]) -> list[Path]:
    taken = set(folders)
    return sorted(path for path in candidates if taken.isdisjoint((path, *path.parents)))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
