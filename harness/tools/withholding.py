"""The secrets that a check does not get: finding them, and running a command without them.

A check needs the user's toolchains and caches, wherever those are. So unlike the `shell` tool it
sees the whole machine, less the places where secrets are known to be kept.
"""

import os
import stat
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from harness.changes.view import View, holds_packages
from harness.core import patterns
from harness.core.folder import HOME, xdg_folders
from harness.core.settings import Settings
from harness.core.system import KEPT_BYTES, Completed, run_command
from harness.gate.effects import Read
from harness.gate.grants import Grant
from harness.gate.secrets import holds_secret, is_secret_variable, looks_secret, sets_secret
from harness.sources.listing.checkout import Checkout, CheckoutError
from harness.tools import sandbox

# Logins and histories whose names do not give them away, in the home and the XDG folders.
_IN_HOME = (
    ".*_history .vault-token .password-store .mozilla .thunderbird .s3cfg .boto .my.cnf .oci"
    " .terraform.d/credentials.tfrc.json .huggingface/token .kaggle .claude.json .codex/auth.json"
    " .gemini/oauth_creds.json"
)
_IN_XDG_FOLDERS = (
    "gh/hosts.yml glab-cli hub gcloud doctl rclone op sops containers/auth.json github-copilot"
    " pypoetry/auth.toml composer/auth.json opencode/auth.json huggingface/*token* keyrings"
    " kwalletd google-chrome chromium BraveSoftware fish/fish_history"
)
_IN_RUNTIME_FOLDER = (
    "bus keyring gnupg containers/auth.json"  # The desktop's keyring is on the bus.
)
# A service that starts programs for its callers would read any secret for a check. Its socket is
# in the machine's runtime folder, or in the user's.
SYSTEM_RUNTIME_FOLDER = Path("/run")
_SERVICES = "docker.sock podman/podman.sock containerd/containerd.sock systemd/private"
_SERVICE_VARIABLES = ("DOCKER_HOST", "CONTAINER_HOST")
# Settings that tools need. They are shown without any line that sets a secret.
_SETTINGS_IN_HOME = (
    ".npmrc .yarnrc .yarnrc.yml .gitconfig .condarc .pip/pip.conf .config/pip/pip.conf"
    " .config/uv/uv.toml .config/git/config .m2/settings.xml .gradle/gradle.properties"
    " .bundle/config .bashrc .bash_profile .profile .zshrc .zshenv .zprofile"
    " .config/fish/config.fish .claude/settings.json"
)
# Other processes would show their variables, and with that capability root could lift a mask.
_APART = ("--unshare-pid", "--proc", "/proc", "--cap-drop", "CAP_SYS_ADMIN")


@dataclass(frozen=True, slots=True)
class Withheld:
    """What one command does not get. It sees each of `files` with these bytes in place of its own.

    Unless `confined`, there is no sandbox, and so only variables are withheld.
    """

    variables: Sequence[str]
    files: dict[Path, bytes]
    folders: Sequence[Path]
    confined: bool

    def names(self, root: Path) -> list[str]:
        """Each thing as a grant would name it."""
        return [*self.variables, *(_spelled(path, root) for path in (*self.files, *self.folders))]

    async def run(
        self,
        argv: Sequence[str],
        root: Path,
        view: View | None,
        timeout: float,
        keep: int = KEPT_BYTES,
    ) -> Completed:
        """Run a command without these secrets, in the view or else on the real files."""
        env = {name: value for name, value in os.environ.items() if name not in self.variables}
        among_views = view.folder.parent if view else None  # They are removed after a kill too.
        with tempfile.TemporaryDirectory(prefix="cockpit-masks-", dir=among_views) as masks:
            hiding = [*_APART, *self._mounts(Path(masks))]
            if view:
                # The views' own folder has further copies of the project's files.
                hiding += ["--tmpfs", str(view.folder.parent)]
                argv = view.command(argv, guarded=True, further=hiding)
            elif self.confined:
                argv = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", *hiding, "--", *argv]
            return await run_command(argv, cwd=root, timeout=timeout, env=env, keep=keep)

    def _mounts(self, masks: Path) -> Iterator[str]:
        for number, (path, shown) in enumerate(self.files.items()):
            mask = masks / str(number)
            mask.write_bytes(shown)
            yield from ("--ro-bind", str(mask), str(path))
        for folder in self.folders:
            yield from ("--tmpfs", str(folder))


def find(settings: Settings, root: Path, source: str, view: View | None) -> Withheld:
    """What to withhold from a check of the step whose file is `source`. This call blocks."""
    grants = [g for text in settings.allow for g in Grant.parse(text).for_step(root, source)]
    variables = [
        name
        for name, value in sorted(os.environ.items())
        if is_secret_variable(name) or holds_secret(value) or name == settings.api_key_env
        if value and not any(g.kind == "env" and fnmatchcase(name, g.scope) for g in grants)
    ]
    if not (view.mounted if view else sandbox.problem() is None):
        return Withheld(variables, {}, [], confined=False)

    checkout = _checkout(root)
    top, git = (checkout.top, checkout.common_folder) if checkout else (root, root / ".git")
    # Such as the socket of SSH_AUTH_SOCK, or the file of GOOGLE_APPLICATION_CREDENTIALS.
    named = [Path(os.environ[name]) for name in variables if _is_file_or_socket(os.environ[name])]
    secrets = _real([*_in_project(top), *_of_user(), *_service_sockets(), *named])
    tool_settings = _real(_matching(git, "config modules/*/config"))
    tool_settings |= _real(_matching(Path.home(), _SETTINGS_IN_HOME))
    needed = {root / source, *_real(sandbox.certificates())}
    if checkout and any(path.is_relative_to(top) for path in secrets):
        # Such as a test's certificate. Git's history would give it anyway.
        needed.update(checkout.tracked())
    files: dict[Path, bytes] = {}
    folders: list[Path] = []
    for path in _ungranted(sorted((secrets | tool_settings) - needed), grants, root):
        seen = view.place(path) if view else path
        if not set(folders).isdisjoint(path.parents):
            continue
        with suppress(OSError):  # What the cockpit cannot read, the check cannot either.
            if seen.is_dir():
                folders.append(path)
            elif path in tool_settings or path.name == ".npmrc":
                files |= _without_secret_lines(path, seen.read_bytes())
            elif seen.exists():
                files[path] = sandbox.MASK
    return Withheld(variables, files, folders, confined=True)


def _checkout(root: Path) -> Checkout | None:
    """The project's checkout, unless git cannot read it or it is the whole home folder."""
    try:
        checkout = Checkout.around(root)
    except CheckoutError:
        return None
    return None if checkout and checkout.top == Path.home() else checkout


def _in_project(top: Path) -> Iterator[Path]:
    """The files named like secrets. Those of installed packages and caches are not the user's."""
    for folder, below, names in os.walk(top):
        here = Path(folder)
        if here != top and ("CACHEDIR.TAG" in names or holds_packages(here)):
            below.clear()
            continue
        below[:] = [name for name in below if name not in (".git", "__pycache__", HOME)]
        parts = here.relative_to(top).parts
        yield from (here / name for name in _named_like_secrets(parts, tuple(names)))


@lru_cache(20_000)  # Each check asks about every folder again.
def _named_like_secrets(folder: tuple[str, ...], names: tuple[str, ...]) -> list[str]:
    return [name for name in names if looks_secret((*folder, name))]


def _of_user() -> Iterator[Path]:
    """The secrets in the home folder, in each program's folder there, and in other known places."""
    home, xdg = Path.home(), xdg_folders()
    for folder in (home, *home.glob(".*/"), *xdg[0].glob("*/")):
        with suppress(OSError):
            yield from (folder / name for name in os.listdir(folder) if looks_secret([name]))
    yield from _matching(home, _IN_HOME)
    for folder in xdg:
        yield from _matching(folder, _IN_XDG_FOLDERS)
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        yield from _matching(Path(runtime), _IN_RUNTIME_FOLDER)


def _service_sockets() -> Iterator[Path]:
    """The sockets of container engines and of systemd."""
    folders = [SYSTEM_RUNTIME_FOLDER]
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        folders.append(Path(runtime))
    yield from (folder / name for folder in folders for name in _SERVICES.split())
    for name in _SERVICE_VARIABLES:
        if _is_file_or_socket(path := os.environ.get(name, "").removeprefix("unix://")):
            yield Path(path)


def _ungranted(paths: Iterable[Path], grants: Sequence[Grant], root: Path) -> Iterator[Path]:
    """The paths that no grant covers. A folder that is needed in part is taken entry by entry."""
    for path in paths:
        if any(grant.covers(Read(path)) for grant in grants):
            continue
        below = patterns.escape(f"{path}/")
        has_grant = any(g.kind == "read" and g.scope.startswith(below) for g in grants)
        if path.is_dir() and (has_grant or path in root.parents):
            entries = (entry for entry in sorted(path.iterdir()) if not entry.is_symlink())
            yield from _ungranted(entries, grants, root)
        elif path != root:
            yield path


def _without_secret_lines(path: Path, data: bytes) -> dict[Path, bytes]:
    """The file as it is to be seen, or nothing if it holds no secret."""
    lines = data.splitlines(keepends=True)
    kept = [line for line in lines if not sets_secret(line.decode(errors="replace"))]
    return {} if kept == lines else {path: b"".join(kept)}


def _is_file_or_socket(value: str) -> bool:
    try:
        mode = os.stat(value).st_mode
    except OSError:
        return False
    return os.path.isabs(value) and (stat.S_ISREG(mode) or stat.S_ISSOCK(mode))


def _matching(folder: Path, globs: str) -> Iterator[Path]:
    return (path for glob in globs.split() for path in folder.glob(glob))


def _real(paths: Iterable[Path]) -> set[Path]:
    """Where these paths lead. A history, for one, is often a link to /dev/null, which must stay."""
    found = {Path(os.path.realpath(path)) for path in paths if os.path.exists(path)}
    return {path for path in found if not path.is_char_device()}


def _spelled(path: Path, root: Path) -> str:
    home = Path.home().resolve()
    name = str(path)
    if path.is_relative_to(root):
        name = str(path.relative_to(root))
    elif path.is_relative_to(home):
        name = f"~/{path.relative_to(home)}"
    return f"{name}/" if path.is_dir() else name
