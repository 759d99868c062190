"""The seventh promise: what the product says has passed, or has been counted, is so."""

import json
import re
import subprocess
from collections import Counter
from contextlib import closing

from harness import Run
from harness.journal.database import connect
from harness.research.table import findings

_APART = ("unsure", "unsupported", "not read", "excluded")


def a_candidate_passes_its_checks(life):
    """The test runs them itself, on the project's real files."""
    with Run.open(life.scene.folder) as run:
        status = run.status()
    if status.job != "task" or status.status not in ("candidate_ready", "accepted"):
        return
    settings = json.loads(life.after.run[0].settings)
    files = [step.source for step in life.after.steps if step.state == "done" and step.source]
    commands = [check.replace("{file}", file) for check in settings["checks"] for file in files]
    for command in filter(None, [*commands, *settings["final_checks"], settings.get("each_error")]):
        ran = subprocess.run(command, shell=True, cwd=life.scene.project, capture_output=True)
        if ran.returncode:
            yield f"the run is {status.status}, and `{command}` fails"


def counts_match_the_table(life):
    with Run.open(life.scene.folder) as run:
        table = _table(run) if run.status().job == "research" else None
        for name, report in reports(run).items():
            pairs = _counts_of_cells(report, table) if table else _counts_of_results(report)
            for claimed, true in pairs:
                if claimed != true:
                    yield f"{name} counts {dict(claimed)}, and the table has {dict(true)}"


def _table(run):
    """A killed run's offline cells are provisional. Its report ranks them, as an ending would."""
    if run.status().status != "interrupted":
        return run.table()
    with closing(connect(run.folder.database)) as db:
        return findings.collect(db).table(run.status().steps)


def reports(run):
    """The report as it would be made now, and the file too if it claims to be up to date."""
    found, file = {"the report": run.report()}, run.folder.report
    is_at_rest = run.status().status != "interrupted" and file.exists()
    if is_at_rest and not file.read_text().startswith("**Out of date:**"):
        found["report.md"] = file.read_text()
    return found


def _counts_of_cells(report, table):
    """For each column, what its line "Sources: yes in 2, not read 1." says, and the truth."""
    lines = re.findall(r"(?m)^Sources: ([^;\n]*\d)", report)
    for column, (_, line) in enumerate(zip(table.questions, lines, strict=True)):
        cells = [row.cells[column] for row in table.rows if not row.exclusion]
        true = Counter(_kind(cell.state) for cell in cells)
        true["excluded"] = len(table.rows) - len(cells)
        answers = Counter(_counted_as(cell) for cell in cells if cell.state == "found")
        claimed = Counter()
        for what, number in re.findall(r"(?:^|, )(.+?)(?: in)? (\d+)(?=,|$)", line):
            claimed[_kind(what)] += int(number)
            if what in answers:
                claimed[what], true[what] = int(number), answers[what]
        yield +claimed, +true


def _counted_as(cell):
    """Its bare values, or for one such as "perpetual" the caveat that stands in its place."""
    pairs = zip(cell.values, cell.caveats, strict=True)
    return "; ".join(value or caveat for value, caveat in pairs)


def _kind(words):
    if words in ("not mentioned", "no match"):
        return "blank"
    return str(words) if words in _APART else "answered"


def _counts_of_results(report):
    """What a task's line "By result: 2 done" says, and what its table of steps holds."""
    line = "".join(re.findall(r"(?m)^By result: (.*)", report))
    claimed = Counter({what: int(n) for n, what in re.findall(r"(\d+) ([^,]+)", line)})
    yield claimed, Counter(re.findall(r"(?m)^\| S\d+ \|[^|]*\| ([^|]+) \|", report))
