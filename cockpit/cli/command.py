"""What the commands share: help with examples, and the common options."""

import signal
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from cockpit.cli import output
from harness import Run


class CommandWithExamples(click.Command):
    """A command whose help ends with examples. What its function returns is the exit code."""

    def __init__(self, *, examples: Sequence[str], **attributes: Any) -> None:
        super().__init__(**attributes)
        self.examples = examples

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.allow_extra_args = True  # click would list all that an unquoted glob has matched.
        if (extra := super().parse_args(ctx, args)) and not ctx.resilient_parsing:
            ctx.fail(f"Unexpected argument {extra[0]!r}; a glob or a sentence needs quotes.")
        return extra

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for example in self.examples:
                formatter.write(f"  cockpit {self.name} {example}".rstrip() + "\n")


def command(
    name: str, *examples: str
) -> Callable[[Callable[..., int | None]], CommandWithExamples]:
    return click.command(name, cls=CommandWithExamples, examples=examples)


class SectionedGroup(click.Group):
    """A group that lists its commands under headings."""

    def __init__(
        self, *, sections: Mapping[str, Sequence[CommandWithExamples]], **attributes: Any
    ) -> None:
        super().__init__(commands=[c for listed in sections.values() for c in listed], **attributes)
        self.sections = sections

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # As in `cockpit log | head`: end as any filter does.
            output.discard(err=False)
            return 128 + signal.SIGPIPE

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, listed in self.sections.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{c.name:{width}}", c.get_short_help_str(80)) for c in listed]
                )


def folder_option(help: str, name: str = "folder", **attributes: Any) -> Callable[[Any], Any]:
    """Make a `--run DIR` option, which gives the command its argument `name`."""
    return click.option(
        "--run",
        name,
        metavar="DIR",
        envvar="COCKPIT_RUN",
        type=click.Path(file_okay=False, path_type=Path),
        help=help,
        **attributes,
    )


def _open(context: click.Context, _: click.Parameter, folder: Path | None) -> Run | None:
    return None if context.resilient_parsing else context.with_resource(Run.open(folder))


run_option = folder_option(
    "The run's folder, or its name in `cockpit list`. Default: the latest run here.",
    "run",
    callback=_open,
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
trust_option = click.option(
    "--trust", is_flag=True, help="Agree to what a run that came from elsewhere would use."
)
