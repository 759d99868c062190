"""The command reference, docs/commands.md, made from each command's own help."""

import click

from cockpit.cli.root import SECTIONS, cockpit

_OPENING = """\
# Commands

Made from `--help` by `make docs`. Exit codes, JSON and defaults are in [Headless use](headless.md).
"""


def page() -> str:
    root = click.Context(
        cockpit, info_name="cockpit", terminal_width=96, **cockpit.context_settings
    )
    parts = [_OPENING, _help(root)]
    for title, commands in SECTIONS.items():
        parts.append(f"## {title}\n")
        for command in commands:
            context = click.Context(command, root, command.name)
            parts += [f"### {command.name}\n", _help(context)]
    return "\n".join(parts)


def _help(context: click.Context) -> str:
    return f"```text\n{context.get_help()}\n```\n"


if __name__ == "__main__":
    print(page(), end="")
