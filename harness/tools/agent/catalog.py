"""What `--agent` names: a well-known agent, or any command that speaks the protocol."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.limits import checked_text
from harness.core.user_folders import xdg_folders
from harness.gate.secrets import looks_secret

INSTALL_EXTRA = "run pip install '.[agent]' in the cockpit's checkout"
CERTIFICATE_VARIABLES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
)
_COMMON_VARIABLES = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "LANG", "LC_*", "TZ", "XDG_*_HOME"),
    *("*_PROXY", "*_proxy", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_*", "npm_config_offline"),
    *CERTIFICATE_VARIABLES,
)
_ANY_PROVIDER = ("*_API_KEY", "*_BASE_URL")
# The user's own list of further variables to pass on, such as `AWS_* GH_TOKEN`.
_FURTHER_VARIABLES = "COCKPIT_AGENT_VARIABLES"


class Quirk(Enum):
    """A way in which one agent's use of the protocol differs from the others'."""

    ECHOES_EDITS = auto()  # It sends a copy of each edit that it makes as `fs/write_text_file`.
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
    typed, *arguments = _words(command)
    known = _well_known()
    program = os.path.basename(typed)
    agent = next((agent for agent in known if agent.argv[0] == program), None)
    short = next((agent for agent in known if agent.name == typed), None)
    if short and (short is not agent or not arguments):
        agent, typed, arguments = short, short.argv[0], [*short.argv[1:], *arguments]
    elif agent is None:
        agent = _unknown(program)
    found = shutil.which(root / typed if os.sep in typed else typed)
    if found is None:
        remedy = f"install it with `{agent.install}`"
        if not agent.install:
            remedy = f"give a command, or one of {', '.join(agent.name for agent in known)}"
        raise UsageError(f"--agent: there is no program {typed}; {remedy}")
    if not (find_spec("acp") and find_spec("psutil")):
        raise UsageError(f"--agent needs the extra: {INSTALL_EXTRA}")
    return replace(agent, argv=(os.path.abspath(found), *arguments))


def _words(command: str) -> list[str]:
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


def _unknown(program: str) -> Agent:
    """An agent whose state and variables are taken to be named after its program."""
    stem = program.removesuffix("-acp")
    places = [Path.home() / f".{stem}", *(folder / stem for folder in xdg_folders())]
    # The program may be `ssh` or `docker`, which lead to an agent elsewhere.
    state = [place for place in places if place.is_dir() and not looks_secret([place.name])]
    prefix = re.sub(r"\W", "_", stem).upper()
    return Agent(program, (program,), variables=(f"{prefix}_*", *_ANY_PROVIDER), state=tuple(state))


def _well_known() -> list[Agent]:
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
            quirks=(Quirk.ECHOES_EDITS,),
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
