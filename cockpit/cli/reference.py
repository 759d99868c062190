"""The command reference, docs/commands.md, made from each command's own help."""

import textwrap

import click

from cockpit.cli.root import SECTIONS

_WIDTH = 96
_OPENING = """\
# Commands

Made from `--help`, which also has examples, by `make docs`. A flag is described where it first
appears. Exit codes, JSON and defaults are in [Headless use](headless.md).
"""


def page() -> str:
    parts = [_OPENING]
    described: set[tuple[str, str]] = set()
    for title, commands in SECTIONS.items():
        parts.append(f"## {title}\n")
        parts += (_entry(command, described) for command in commands)
    return "\n".join(parts)


def _entry(command: click.Command, described: set[tuple[str, str]]) -> str:
    """A command's usage and purpose, and those of its flags that are not yet `described`."""
    context, formatter = click.Context(command), click.HelpFormatter(width=_WIDTH)
    options = (each for each in command.params if isinstance(each, click.Option))
    flags = [flag for each in options if (flag := each.get_help_record(context))]
    arguments = [piece for each in command.params for piece in each.get_usage_pieces(context)]
    repeated = [f"[{flag[0].split()[0]}]" for flag in flags if flag in described]
    usage = " ".join([f"cockpit {command.name}", *arguments, *repeated])
    formatter.write(textwrap.fill(usage, _WIDTH, subsequent_indent=" " * 8, break_on_hyphens=False))
    formatter.write("\n")
    command.format_help_text(context, formatter)
    if new := [flag for flag in flags if flag not in described]:
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_dl(new)
    described.update(flags)
    return f"```text\n{formatter.getvalue()}```\n"


if __name__ == "__main__":
    print(page(), end="")
