"""The program that `--agent` names: finding it, and starting it in its sandbox.

This module tells the user when the agent extra is missing, so it must not import that extra.
"""

import asyncio
import os
import re
import shlex
import shutil
import sys
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.changes.view import View, binds
from harness.core.errors import UsageError, how_to_install
from harness.core.folder import xdg_folders
from harness.core.settings import checked_text
from harness.core.system import HeadAndTail
from harness.gate.secrets import looks_secret, redact
from harness.task.agent.state import StateCopy
from harness.tools import sandbox

_COMMON_VARIABLES = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "LANG", "LC_*", "TZ", "XDG_*_HOME"),
    *("*_PROXY", "*_proxy", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_*", "npm_config_offline"),
    *sandbox.CERTIFICATE_VARIABLES,
)
_ANY_PROVIDER = ("*_API_KEY", "*_BASE_URL")
# The user's own list of further variables to pass on, such as `AWS_* GH_TOKEN`.
_FURTHER_VARIABLES = "COCKPIT_AGENT_VARIABLES"

# Name resolution and certificates. `/etc/ssl` and `/etc/pki` also hold private keys.
_NETWORK_FILES = (
    "/etc/resolv.conf /etc/hosts /etc/host.conf /etc/nsswitch.conf /etc/gai.conf /etc/services"
    " /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates"
    " /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/ca-trust /etc/crypto-policies"
)

# One message is one line, and may hold a whole file before and after an edit.
MAX_LINE_BYTES = 32 << 20
_MAX_ERROR_CHARACTERS = 2_000
_KEEPER = Path(__file__).with_name("keeper.py")


class Quirk(Enum):
    """A way in which one agent's use of the protocol differs from the others'."""

    COMMAND_IN_TITLE = auto()  # It sends no input for a call, and a command's title is its text.
    RUNNING_TOKEN_TOTAL = auto()  # A prompt's usage includes that of the session's earlier ones.


@dataclass(frozen=True, slots=True)
class Agent:
    """An agent, and how to start it.

    `reports_usage` is set if it is known to report its cost. In the session mode `mode`, it asks
    before it acts. `variables` are globs for those of the user's that it needs, and `defaults` are
    set where the user has not. `state` is where it keeps its login and settings, unless
    `state_variable` moves that. `policy` is the folder in which an administrator restricts it.
    """

    name: str
    argv: tuple[str, ...]
    install: str = ""
    login: str = ""
    reports_usage: bool = False
    mode: str = ""
    variables: tuple[str, ...] = ()
    defaults: Mapping[str, str] = field(default_factory=dict)
    state: tuple[Path, ...] = ()
    state_variable: str = ""
    policy: str = ""
    quirks: tuple[Quirk, ...] = ()
    undercounts_tokens: bool = False  # It reports only those of a turn's last model call.

    def environment(self) -> dict[str, str]:
        """The variables that it is started with. The user's others are kept from it."""
        further = os.environ.get(_FURTHER_VARIABLES, "").replace(",", " ").split()
        globs = (*_COMMON_VARIABLES, *self.variables, *further)
        passed = [name for name in os.environ if any(fnmatchcase(name, glob) for glob in globs)]
        return {**self.defaults, **{name: os.environ[name] for name in passed}}

    def state_paths(self) -> list[Path]:
        if moved := os.environ.get(self.state_variable):
            return [Path(moved).absolute()]
        return list(self.state)


def agent_for(command: str, root: Path = Path()) -> Agent:
    """The agent that a short name or a command line stands for, with its program's full path.

    Raises `UsageError`, with the way to install it, if the program or the extra is missing.
    """
    typed, *arguments = _split_command(command)
    known = _known_agents()
    program = os.path.basename(typed)
    agent = next((agent for agent in known if agent.argv[0] == program), None)
    short = next((agent for agent in known if agent.name == typed), None)
    if short and (short is not agent or not arguments):
        agent, typed, arguments = short, short.argv[0], [*short.argv[1:], *arguments]
    elif agent is None:
        agent = _custom_agent(program)
    found = shutil.which(root / typed if os.sep in typed else typed)
    if found is None:
        remedy = f"install it with `{agent.install}`"
        if not agent.install:
            remedy = f"give a command, or one of {', '.join(agent.name for agent in known)}"
        raise UsageError(f"--agent: there is no program {typed}; {remedy}")
    if not (find_spec("acp") and find_spec("psutil")):
        raise UsageError(f"--agent needs the extra: {how_to_install('agent')}")
    return replace(agent, argv=(os.path.abspath(found), *arguments))


def _split_command(command: str) -> list[str]:
    try:
        words = shlex.split(checked_text(command, "agent's command", lines=True))
    except ValueError:
        raise UsageError(f"--agent: a quote is not closed in {command}") from None
    if re.match(r"\w+=", words[0]):
        raise UsageError(
            f"--agent takes no variables: export {words[0].partition('=')[0]},"
            f" and name it in {_FURTHER_VARIABLES}"
        )
    return [os.path.expanduser(word) for word in words]


def _custom_agent(program: str) -> Agent:
    """An agent whose state and variables are taken to be named after its program."""
    stem = program.removesuffix("-acp")
    places = [Path.home() / f".{stem}", *(folder / stem for folder in xdg_folders())]
    # The program may be `ssh` or `docker`, which lead to an agent elsewhere.
    state = [place for place in places if place.is_dir() and not looks_secret([place.name])]
    prefix = re.sub(r"\W", "_", stem).upper()
    return Agent(program, (program,), variables=(f"{prefix}_*", *_ANY_PROVIDER), state=tuple(state))


def _known_agents() -> list[Agent]:
    home = Path.home()
    return [
        Agent(
            "claude",
            ("claude-agent-acp",),
            install="npm install -g @agentclientprotocol/claude-agent-acp",
            login="claude-agent-acp --cli auth login",
            reports_usage=True,
            mode="default",
            variables=("ANTHROPIC_*", "CLAUDE_*", "DISABLE_*"),
            state=(home / ".claude", home / ".claude.json"),
            state_variable="CLAUDE_CONFIG_DIR",
            policy="/etc/claude-code",
        ),
        Agent(
            "codex",
            ("codex-acp",),
            install="npm install -g @agentclientprotocol/codex-acp",
            login="npx @openai/codex login",
            mode="read-only",
            variables=("OPENAI_*", "CODEX_*"),
            state=(home / ".codex",),
            state_variable="CODEX_HOME",
            policy="/etc/codex",
        ),
        Agent(
            "gemini",
            ("gemini", "--acp"),
            install="npm install -g @google/gemini-cli",
            login="gemini",
            mode="default",
            variables=("GEMINI_*", "GOOGLE_*"),
            state=(home / ".gemini",),
            policy="/etc/gemini-cli",
            quirks=(Quirk.COMMAND_IN_TITLE,),
        ),
        Agent(
            "opencode",
            ("opencode", "acp"),
            install="npm install -g opencode-ai",
            login="opencode auth login",
            reports_usage=True,
            undercounts_tokens=True,
            variables=("OPENCODE_*", *_ANY_PROVIDER),
            defaults={"OPENCODE_PERMISSION": '{"edit": "ask", "bash": "ask", "webfetch": "ask"}'},
            state=tuple(folder / "opencode" for folder in xdg_folders()),
            policy="/etc/opencode",
        ),
        Agent(
            "vibe",
            ("vibe-acp",),
            install="uv tool install mistral-vibe",
            login="vibe-acp --setup",
            reports_usage=True,
            mode="ask",
            variables=("MISTRAL_*", "VIBE_*"),
            state=(home / ".vibe",),
            state_variable="VIBE_HOME",
            quirks=(Quirk.RUNNING_TOKEN_TOTAL,),
        ),
    ]


@dataclass(frozen=True, slots=True)
class AgentProcess:
    """A running agent. `cwd` is the project's path as the agent sees it."""

    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    cwd: Path
    _keeper: asyncio.subprocess.Process
    _errors: HeadAndTail

    def errors(self) -> str:
        """The end of its error output so far, with keys hidden."""
        return redact(self._errors.kept.decode(errors="replace")).strip()[-_MAX_ERROR_CHARACTERS:]

    async def wait(self) -> int:
        """Wait until it has ended, and return its exit code."""
        return await self._keeper.wait()


@asynccontextmanager
async def started(
    agent: Agent, view: View, root: Path, run_folder: Path
) -> AsyncIterator[AgentProcess]:
    """Run the agent in the view, confined if the view is mounted, until the block is left."""
    view.mark_in_use()
    async with AsyncExitStack() as exits:
        if view.mounted:
            # Beside the views, so that it too is removed after a kill.
            folder = TemporaryDirectory(dir=view.folder.parent, ignore_cleanup_errors=True)
            scratch = Path(exits.enter_context(folder))
            argv, state = await asyncio.to_thread(
                _sandboxed_command, agent, view, root, run_folder, scratch
            )
            await exits.enter_async_context(state.in_use())
        else:
            argv = view.command(agent.argv)
        cwd = root if view.mounted else view.path
        errors = HeadAndTail(1 << 16)
        # The output is not the subprocess's own pipe, or `wait` would hang until all was read.
        output, output_end = os.pipe()
        lifeline_end, held = os.pipe()
        lifeline = exits.enter_context(os.fdopen(held, "wb"))
        try:
            stdout = await _stream_reader(output, exits)
            keeper = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", str(_KEEPER), str(lifeline_end), *argv),
                stdin=asyncio.subprocess.PIPE,
                stdout=output_end,
                stderr=exits.enter_context(errors.pipe()),
                pass_fds=[lifeline_end],
                cwd=view.path,
                env=agent.environment() | {"PWD": str(cwd)},
                start_new_session=True,
            )
        finally:
            os.close(output_end)
            os.close(lifeline_end)
        assert keeper.stdin
        try:
            yield AgentProcess(keeper.stdin, stdout, cwd, keeper, errors)
        finally:
            lifeline.close()
            await keeper.wait()


async def _stream_reader(pipe: int, exits: AsyncExitStack) -> asyncio.StreamReader:
    reader = asyncio.StreamReader(MAX_LINE_BYTES)
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(pipe, "rb", buffering=0)
    )
    exits.callback(transport.close)
    return reader


def _sandboxed_command(
    agent: Agent, view: View, root: Path, run_folder: Path, scratch: Path
) -> tuple[list[str], StateCopy]:
    """The agent's command under bubblewrap, and its state. `scratch` is empty. This call blocks."""
    mask = scratch / "mask"
    mask.write_bytes(sandbox.MASK)
    project, emptied = sandbox.project_mounts(root, view, run_folder, str(mask))
    own_files = [Path(word) for word in agent.argv if os.path.isabs(word) and os.path.isfile(word)]
    mounts = [*_scratch_mounts(scratch), *sandbox.BARE_SYSTEM, "--share-net"]
    mounts += _nested_sandbox_arguments()
    mounts += binds("--ro-bind-try", _system_files(agent))
    mounts += sandbox.toolchain_mounts(root, own_files)
    state = StateCopy(agent.state_paths(), scratch, left_out=(root, run_folder))
    # A later mount covers an earlier one, and nothing may cover the view as a whole.
    for folder, arguments in state.mounts.items():
        if root in folder.parents:
            project += arguments
        else:
            mounts += arguments
    mounts += project
    for read_only in ("/", *emptied):
        mounts += ["--remount-ro", read_only]
    start = ["--setenv", "TMPDIR", "/tmp", "--chdir", str(root)]
    return ["bwrap", *mounts, *start, "--", *agent.argv], state


def _scratch_mounts(scratch: Path) -> list[str]:
    """An empty temporary folder and home, at their usual paths."""
    (scratch / "tmp").mkdir()
    (scratch / "home").mkdir()
    mounts = ["--bind", str(scratch / "tmp"), "/tmp"]
    return [*mounts, "--bind", str(scratch / "home"), str(Path.home())]


def _nested_sandbox_arguments() -> list[str]:
    """Codex confines each command itself. It writes a map of user ids in /proc to do so."""
    arguments = binds("--ro-bind-try", [Path("/proc/sys"), Path("/proc/sysrq-trigger")])
    if os.getuid() == 0:  # Linux lets nobody map root without it.
        arguments += ["--cap-add", "CAP_SETFCAP"]
    return arguments


def _system_files(agent: Agent) -> Iterable[Path]:
    names = (*_NETWORK_FILES.split(), agent.policy)
    return [*(Path(name) for name in names if name), *sandbox.certificates()]
