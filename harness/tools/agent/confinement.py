"""An agent's sandbox. Unlike a command's, it has the network, a home, and the agent's own state."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from harness.tools import sandbox, toolchains
from harness.tools.agent.catalog import CERTIFICATE_VARIABLES, Agent
from harness.tools.view import View, binds

# Name resolution and certificates. `/etc/ssl` and `/etc/pki` also hold private keys.
_NETWORK = (
    "/etc/resolv.conf /etc/hosts /etc/host.conf /etc/nsswitch.conf /etc/gai.conf /etc/services"
    " /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates"
    " /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/ca-trust /etc/crypto-policies"
)


def command(agent: Agent, view: View, root: Path, run_folder: Path, scratch: Path) -> list[str]:
    """The agent's command under bubblewrap. `scratch` is an empty folder. This call blocks."""
    mask = scratch / "mask"
    mask.write_bytes(sandbox.MASK)
    project, emptied = sandbox.project_mounts(root, view, run_folder, str(mask))
    own_files = [Path(word) for word in agent.argv if os.path.isabs(word) and os.path.isfile(word)]
    mounts = [*_scratch_mounts(scratch), *sandbox.BARE_SYSTEM, "--share-net"]
    mounts += _room_for_an_inner_sandbox()
    mounts += binds("--ro-bind-try", _system_files(agent))
    mounts += toolchains.bwrap_arguments(root, sandbox.SYSTEM, own_files)
    state = _state_folders(agent, scratch)
    # A later mount covers an earlier one, and the real project must never cover its view.
    in_project = [folder for folder in state if root in folder.parents]
    mounts += binds("--bind", (folder for folder in state if folder not in in_project))
    mounts += [*project, *binds("--bind", in_project)]
    for folder in state:
        if run_folder.is_relative_to(folder.resolve()):
            mounts += ["--tmpfs", str(folder / run_folder.relative_to(folder.resolve()))]
    for read_only in ("/", *emptied):
        mounts += ["--remount-ro", read_only]
    return ["bwrap", *mounts, "--setenv", "TMPDIR", "/tmp", "--chdir", str(root), "--", *agent.argv]


def _scratch_mounts(scratch: Path) -> list[str]:
    """An empty temporary folder and home, at their usual paths."""
    (scratch / "tmp").mkdir()
    (scratch / "home").mkdir()
    mounts = ["--bind", str(scratch / "tmp"), "/tmp"]
    return [*mounts, "--bind", str(scratch / "home"), str(Path.home())]


def _room_for_an_inner_sandbox() -> list[str]:
    """Codex confines each command itself. It writes a map of user ids in /proc to do so."""
    arguments = binds("--ro-bind-try", [Path("/proc/sys"), Path("/proc/sysrq-trigger")])
    if os.getuid() == 0:  # Linux lets nobody map root without it.
        arguments += ["--cap-add", "CAP_SETFCAP"]
    return arguments


def _system_files(agent: Agent) -> Iterable[Path]:
    certificates = (os.environ.get(name, "") for name in CERTIFICATE_VARIABLES)
    names = (*_NETWORK.split(), agent.policy, *certificates)
    return (Path(name) for name in names if os.path.isabs(name))


def _state_folders(agent: Agent, scratch: Path) -> list[Path]:
    """The folders of its state that exist. A lone file is copied into its home instead.

    Programs save a file by renaming another onto it, which a mounted file does not allow.
    """
    folders = []
    for path in agent.state_paths():
        if path.is_dir():
            folders.append(path)
        elif path.is_file():
            shutil.copy(path, scratch / "home")
    return folders
