"""A cell reads the same wherever it is shown."""

import csv
import io


def test_the_command_the_report_and_the_csv_agree(research, cockpit):
    docs = {"a.md": "The lease starts on 20 May 2014.\n", "b.md": "Lunch is served.\n"}
    run = research("When does the lease start?", docs)
    run.start().wait()
    run.confirm("S01")
    _, *rows = csv.reader(io.StringIO(run.report("csv", table=True)))
    assert [row[3] for row in rows] == ["2014-05-20", "no matching passage"]
    printed, report = cockpit("table").stdout, run.report()
    assert "✓ 2014-05-20" in printed and "no matching passage" in printed
    assert "**2014-05-20** [F" in report and "*(confirmed)*" in report
    assert "| S02 | b.md | done | *no matching passage* |" in report
