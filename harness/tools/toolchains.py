"""Finding the project's own tools for a sandbox: virtual environments, pyenv, conda and nvm.

A project may hold hostile links and settings, so a folder counts only if its own contents show it
to be an installation. Even then only its programs and libraries are taken: its top and its `etc/`
are where pip, conda and npm keep their tokens.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness.gate import paths
from harness.gate.rules import within
from harness.gate.scope import is_run_folder
from harness.gate.secrets import looks_secret

_INSTALLATION_PARTS = ("bin", "include", "lib", "lib64", "libexec")
# An installation may be in `~/.local`, whose `share` is private. An environment has its own.
_ENVIRONMENT_PARTS = (*_INSTALLATION_PARTS, "pyvenv.cfg", "sbin", "share", "*-conda-linux-*")
_PYENV_PARTS = ("bin", "libexec", "plugins", "pyenv.d", "shims", "version")
_ACTIVE_ENVIRONMENTS = ("VIRTUAL_ENV", "CONDA_PREFIX")
_VARIABLES = (*_ACTIVE_ENVIRONMENTS, "PYENV_ROOT", "PYENV_VERSION")
_MAX_LINKS = 40  # As in Linux.
_MAX_SETTINGS_BYTES = 1 << 16


@dataclass(slots=True)
class Toolchains:
    """What a sandbox needs: real paths to show, links that lead to them, and files to hide."""

    shown: set[Path] = field(default_factory=set)
    links: dict[Path, str] = field(default_factory=dict)
    hidden: set[Path] = field(default_factory=set)


def bwrap_arguments(
    project: Path, system: Iterable[str], programs: Iterable[Path] = ()
) -> list[str]:
    """The arguments that show the tools, read-only. They go before the project's own mounts.

    `programs` are further files to show, each with the installation that it is part of.
    What lies in the project, or in the `system` folders that the sandbox has already, is left out.
    """
    found = find(project)
    for program in programs:
        _add_program(found, program)
    present = [project, Path("/proc"), Path("/dev"), *map(Path, system)]
    arguments = []
    for path in _outside(found.shown, present):
        arguments += ["--ro-bind-try", str(path), str(path)]
    for link in _outside(found.links, [*present, *found.shown]):
        arguments += ["--symlink", found.links[link], str(link)]
    for path in _outside(found.hidden, [project]):
        arguments += ["--ro-bind", os.devnull, str(path)]
    for name in _VARIABLES:
        if name in os.environ:
            arguments += ["--setenv", name, os.environ[name]]
    return arguments


def find(project: Path) -> Toolchains:
    """The tools on `PATH`, the active environments, and those at the top of the project."""
    found = Toolchains()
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


def _add_program(found: Toolchains, program: Path) -> None:
    """Add a file, with the Node.js packages or the Python environment that it lies in."""
    real = _real(program)
    found.links.update(_links_to(program))
    packages = [folder for folder in real.parents if folder.name == "node_modules"]
    found.shown.add(packages[-1] if packages else real)
    for folder in (program.parent, real.parent):
        if folder.name == "bin":
            _add_prefix(found, folder.parent)


def _add_prefix(found: Toolchains, prefix: Path) -> None:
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


def _add_pyenv(found: Toolchains, pyenv: Path, project: Path) -> None:
    """Add pyenv with all its versions, since any folder of the project may choose another."""
    _add_parts(found, pyenv, _PYENV_PARTS)
    for version in (pyenv / "versions").iterdir():
        _add_prefix(found, version)
    for folder in project.parents:
        choice = folder / ".python-version"
        if choice.is_file() and not choice.is_symlink():
            found.shown.add(choice)


def _add_parts(found: Toolchains, prefix: Path, patterns: Iterable[str]) -> None:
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
