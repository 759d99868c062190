"""An agent works on a copy of its state, of which only its login and transcripts last.

Its settings can name hooks, servers and plugins, which would run when it is next used outside.
"""

import asyncio
import json
import os
import shutil
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harness.changes.view import binds
from harness.core.errors import CockpitError
from harness.gate import paths

_LOGINS = "auth.json .credentials.json credentials.json oauth_creds.json google_accounts.json"
_TRANSCRIPTS = ("projects/*/*.jsonl", "sessions/**/*.jsonl", "tmp/*/chats/*", "logs/session/**/*")
# Left out of the copy: they can be huge, and they tell of the user's other work.
_HISTORY = (
    "projects sessions archived_sessions history* tmp log logs logs_*.sqlite* debug todos"
    " file-history shell-snapshots worktree worktrees opencode/snapshot opencode/storage"
    " opencode/tool-output opencode.db*"
)
_MAX_LOGIN_BYTES = 1 << 20
_MAX_TRANSCRIPT_BYTES = 100 << 20
_SHARE_EVERY_S = 0.5


@dataclass(slots=True)
class _Login:
    """A file of tokens, and its copy. `shared` is what both last held."""

    real: Path
    copy: Path
    shared: bytes

    def share(self) -> None:
        """Pass a renewed login on, in either direction: renewing a token ends the old one."""
        for source, target in ((self.copy, self.real), (self.real, self.copy)):
            with suppress(OSError, CockpitError, ValueError, RecursionError):
                data = paths.read(source, _MAX_LOGIN_BYTES)
                json.loads(data)  # It may be half written.
                if data != self.shared:
                    paths.replace(target, data)
                    self.shared = data


class StateCopy:
    """A copy of the folders and files in `state`, less those `left_out`. Making it blocks.

    It lies in `scratch`, whose `home` is to be the agent's home folder.
    """

    def __init__(self, state: Sequence[Path], scratch: Path, left_out: Collection[Path]) -> None:
        self.mounts: dict[Path, list[str]] = {}  # Bubblewrap's arguments for each folder.
        self._copies: dict[Path, Path] = {}
        self._logins: list[_Login] = []
        self._left_out = {scratch.parent, *left_out}
        for number, path in enumerate(state):
            if path.is_dir():
                self._copy_folder(path, scratch.resolve() / f"state-{number}")
            elif path.is_file():
                shutil.copy(path, scratch / "home")

    @asynccontextmanager
    async def in_use(self) -> AsyncIterator[None]:
        """Keep the logins in step while the agent runs, and its transcripts afterwards."""
        sharing = asyncio.create_task(self._keep_sharing())
        try:
            yield
        finally:
            sharing.cancel()
            self._share_logins()
            await asyncio.to_thread(self._keep_transcripts)

    def _copy_folder(self, path: Path, copy: Path) -> None:
        real = path.resolve()
        mounts = ["--bind", str(copy), str(path)]

        def not_copied(folder: str, names: list[str]) -> list[str]:
            if "node_modules" in names:  # Too large to copy for each step.
                packages = path / os.path.relpath(folder, real) / "node_modules"
                mounts.extend(binds("--ro-bind-try", [packages]))
            return [name for name in names if not self._is_copied(Path(folder, name), real)]

        with suppress(shutil.Error):  # Raised at the end, for files that had gone or were locked.
            shutil.copytree(real, copy, symlinks=True, ignore=not_copied)
        self.mounts[path], self._copies[real] = mounts, copy
        for name in _LOGINS.split():
            if (copy / name).is_file() and not (copy / name).is_symlink():
                self._logins.append(_Login(real / name, copy / name, (copy / name).read_bytes()))

    def _is_copied(self, path: Path, top: Path) -> bool:
        is_history = path.parent == top and any(map(path.match, _HISTORY.split()))
        return not (is_history or path.name == "node_modules" or path in self._left_out)

    async def _keep_sharing(self) -> None:
        while self._logins:
            await asyncio.sleep(_SHARE_EVERY_S)
            self._share_logins()

    def _share_logins(self) -> None:
        for login in self._logins:
            login.share()

    def _keep_transcripts(self) -> None:
        """Add the new transcripts to the real state. No link is followed, and no file replaced."""
        for real, copy in self._copies.items():
            for path in (path for glob in _TRANSCRIPTS for path in copy.glob(glob)):
                kept = real / path.relative_to(copy)
                with suppress(OSError, CockpitError):
                    if path.suffix in (".json", ".jsonl") and not os.path.lexists(kept):
                        paths.replace(kept, paths.read(path, _MAX_TRANSCRIPT_BYTES), 0o600)
