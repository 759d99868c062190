"""The commands that only read a run. They are safe on a live run, and on one from anywhere."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from cockpit import exporting, words
from cockpit.cli import output, summary
from cockpit.cli.command import command, folder_option, json_option, run_option, trust_option
from harness import CockpitError, Run, Status, StepState, UsageError
from harness.api.reports import BINARY_FORMATS, Format, format_for
from harness.core.folder import HOST_FILES
from harness.core.text import count, visible

_PAGE = 1000


@command("status", "", "--json | jq .counts")
@click.option("--steps", is_flag=True, help="List every step too.")
@json_option
@run_option
def status(run: Run, steps: bool, as_json: bool) -> None:
    """Say how a run stands, with its instructions and open requests."""
    snapshot = run.status()
    if as_json:
        output.say_json(snapshot.to_json())
        return
    lines = [words.line(snapshot.goal, 200), *summary.outcome(run, snapshot)]
    if snapshot.instructions:
        lines += ["", "Instructions:"]
    for row in snapshot.instructions:
        lines += [f"  {words.line(row.text, 200)}", f"    {summary.receipt(row)}"]
    if steps:
        lines += ["", "Steps:", *map(summary.step_line, snapshot.steps)]
    for text in lines:
        output.say(text)


@command("failures", "", "--json | jq '.[0].steps'")
@json_option
@run_option
def failures(run: Run, as_json: bool) -> None:
    """Group the failed steps by cause, the largest group first.

    `cockpit steer 'redo cause:2: GUIDANCE'` redoes a group, with guidance for it alone.
    """
    groups = run.failures()
    if as_json:
        output.say_json([asdict(group) for group in groups])
        return
    for text in summary.failure_lines(groups) or ["no step has failed"]:
        output.say(text)
    if groups:
        output.remark(f"next    {summary.triage(run, groups[0])}", err=True)
    elif (now := run.status(steps=False)).status == Status.BLOCKED:
        output.remark(f"the run is blocked: {words.line(now.reason)}", err=True)
        output.remark(f"next    cockpit report{output.run_flag(run)}", err=True)


@command("show", "S07", "src/cache.py", "S07 --json | jq -r '.checks[].output'")
@click.argument("step")
@json_option
@run_option
def show(run: Run, step: str, as_json: bool) -> None:
    """Print all of one step, with its checks' whole output.

    A task's step has its turns, diff and checks. A source has its attempts and cells.
    """
    from cockpit import step_text

    detail = run.show(step)
    if as_json:
        output.say_json(detail.to_json())
        return
    output.say(words.line(f"{detail.step.id} {detail.step.title}"))
    for name, value in step_text.facts(detail).items():
        output.say(f"{name:8}{value}")
    for section in step_text.sections(detail):
        output.say(output.Styled("\n" + click.style(visible(section.heading), bold=True)))
        if section.text:
            output.say(output.listing(section.text, section.syntax, margin="  "))


@command("log", "--follow", "--json | jq 'select(.event == \"approval\")'")
@click.option("--follow", "-f", is_flag=True, help="Go on printing until the run ends.")
@click.option("--step", metavar="ID", help="Only this step's events.")
@json_option
@run_option
def log(run: Run, follow: bool, step: str | None, as_json: bool) -> None:
    """Print a run's events, one a line."""
    if step and run.step(step := step.upper()) is None:
        raise UsageError(f"there is no step {step}; `cockpit status --steps` lists them")
    last = None if follow else run.status(steps=False).seq
    for event in run.follow() if last != 0 else ():
        if step in (None, event.step):
            if as_json:
                output.say_json(event.to_json())
            else:
                output.say(output.event_line(event))
        if event.seq == last:
            break


@command("audit", "", "--json | jq 'select(.verdict != \"allow\")'")
@json_option
@run_option
def audit(run: Run, as_json: bool) -> None:
    """Print every verdict of the gate, the allowed ones included."""
    after = 0
    while rows := run.audit(after, _PAGE):
        for row in rows:
            if as_json:
                output.say_json(asdict(row))
            else:
                output.say(output.entry(row.time, row.step, *words.describe_audit(row)))
        after = rows[-1].id
    if agent := run.status(steps=False).agent:
        output.remark(f"agent: {words.agent_work(agent)}; `cockpit log` has its reports", err=True)


@command("report", "", "--output table.xlsx", "--format csv --table", "--format patch | git apply")
@click.option(
    "--format",
    type=click.Choice(["md", "html", "csv", "xlsx", "docx", "bib", "ris", "patch"]),
    help="Default: by the name of --output, or md. bib and ris are the cited works;"
    " a patch is a task's whole change.",
)
@click.option("--table", is_flag=True, help="As CSV, the table of sources by questions.")
@click.option(
    "--output",
    "-o",
    "file",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write it to this file.",
)
@json_option
@run_option
def report(run: Run, format: Format | None, table: bool, file: Path | None, as_json: bool) -> None:
    """Print the report, as the run stands now."""
    format = format or format_for(file or "", default="csv" if table else "md")
    is_binary = format in BINARY_FORMATS
    if is_binary and not file and (as_json or os.isatty(1)):
        raise UsageError(f"{format} is not text; name a file, as in --output report.{format}")
    content = run.export(format, table=table, saved_as=file)
    if file:
        _refuse_own_files(run, file)
        exporting.save(file, content)
    if as_json:
        text = run.report() if is_binary else content.decode(errors="surrogateescape")
        snapshot = run.status(steps=False)
        state = {"status": snapshot.status, "reason": snapshot.reason, "format": format}
        output.say_json(state | {"path": str(file or run.folder.report), "report": text})
    elif file:
        output.say(f"wrote {file}", err=True)
    elif not output.is_terminal():
        click.echo(content, nl=False)
    elif format == "md":
        _page(content.decode())
    else:
        text = content.decode("utf-8-sig", errors="surrogateescape")
        output.say(text.replace("\r\n", "\n").rstrip("\n"))


def _page(markdown: str) -> None:
    """Show Markdown in a pager, so that the answer at the top does not scroll away."""
    from rich.console import Console
    from rich.markdown import Markdown

    with (console := Console()).capture() as drawn:
        console.print(Markdown(visible(markdown), hyperlinks=False))
    os.environ.setdefault("LESS", "FRX")  # As git does: keep colours, and skip a short text.
    click.echo_via_pager(drawn.get(), color=True)


def _refuse_own_files(run: Run, file: Path) -> None:
    folder, target = run.folder, file.resolve()
    if target in (folder.database, *(folder.workspace / name for name in HOST_FILES)):
        raise UsageError(f"{file} is one of the run's own files; name another")
    if target in run.records_files():
        raise UsageError(f"{file} has the records that the run was given; name another")


@command("verify", "")
@trust_option
@json_option
@run_option
def verify(run: Run, trust: bool, as_json: bool) -> int:
    """Check the written report against the record and the real files.

    The exit code is 3 on a mismatch.
    """
    problems = run.verify(trust=trust)
    success = "verified: the report agrees with the record and the files"
    if urls := run.unchecked_urls():
        success += f"; {count(len(urls), 'URL')} not checked for change (`resume --refresh` does)"
    text = "\n".join(map(words.line, problems)) or success
    output.result(text, {"ok": not problems, "problems": problems, "unchecked_urls": urls}, as_json)
    return Status.BLOCKED.exit_code if problems else 0


@command("list", "")
@json_option
@folder_option("List this run alone.")
def list_runs(folder: Path | None, as_json: bool) -> None:
    """List the runs of this folder, the latest first."""
    if folder:
        with Run.open(folder) as run:
            folder = run.folder.path
    rows = [_listed(path) for path in ([folder] if folder else Run.folders())]
    if as_json:
        output.say_json(rows)
        return
    if not rows:
        output.say("no run was started in this folder; `cockpit demo` starts one")
    width = max((len(row["status"]) for row in rows), default=0)
    for row in rows:
        counts = row.get("counts", {})
        progress = f"{counts[StepState.DONE]:,}/{sum(counts.values()):,}" if counts else ""
        about = f"{row['name']}  {words.line(row.get('goal') or row['reason'], 70)}"
        output.say(output.marked("", f"{row['status']:{width}}", f" {progress:>9}  {about}"))


def _listed(path: Path) -> dict[str, Any]:
    """Return a run's row for `list`. A damaged run gets a row that says why."""
    place = {"name": path.name, "run": str(path)}
    try:
        with Run.open(path) as run:
            state = run.status(steps=False).to_json()
    except (CockpitError, OSError) as error:
        return place | {"status": "unreadable", "reason": str(error)}
    lists = ("steps", "instructions", "approvals")
    return place | {key: value for key, value in state.items() if key not in lists}


COMMANDS = [status, failures, show, log, audit, report, verify, list_runs]
