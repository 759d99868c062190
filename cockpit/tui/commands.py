"""The commands that the steering box takes after a slash, and follow-ups after a `?`."""

import re

COMMANDS = {
    "stop": "finish the steps in flight, then end with a partial report",
    "pause": "start no more steps until /resume",
    "resume": "go on with a paused or ended run",
    "unsteer": "take back instruction N, or the latest one",
    "budget": "set the budget: /budget 400k, or /budget 5usd",
    "review": "go through the table's cells, least sure first, or a task's changes",
    "accept": "accept the finished work",
    "reject": "reject the finished work: /reject REASON",
    "export": "write the report to a file, in the format of its name: /export table.xlsx",
    "help": "show the keys",
    "quit": "leave the screen",
}
FOLLOWUP = "a follow-up, answered from what is stored; a lone ? shows the earlier ones"

# A path such as /srv/docs may begin an instruction too.
_COMMAND = re.compile(r"/([a-z]*)(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)


def is_command(text: str) -> bool:
    return bool(_COMMAND.fullmatch(text))


def is_followup(text: str) -> bool:
    return text.startswith(("?", "？"))


def split(text: str) -> tuple[str, str]:
    """A command's name and its argument."""
    name, *argument = text.split(maxsplit=1)
    return name[1:].lower(), "".join(argument)


def explain(text: str) -> str:
    if is_followup(text):
        return FOLLOWUP
    name, _ = split(text)
    fitting = [command for command in COMMANDS if command.startswith(name)]
    if len(fitting) == 1:
        return f"/{fitting[0]}: {COMMANDS[fitting[0]]}"
    listed = " ".join(f"/{command}" for command in fitting or COMMANDS)
    return listed if fitting else f"there is no /{name}; there are {listed}"
