"""`cockpit report` in the formats that are not text."""

import io

import docx
import openpyxl
import rispy


def test_the_extension_gives_the_format_unless_it_is_unknown(cockpit, data, planned, project):
    told = data("report", "--output", "Table.XLSX")
    assert (told["format"], told["path"]) == ("xlsx", "Table.XLSX")
    assert told["report"] == planned.report()
    assert openpyxl.load_workbook(project / "Table.XLSX").sheetnames[0] == "Table"
    cockpit("report", "--output", "report.xyz")
    assert (project / "report.xyz").read_text() == planned.report()


def test_a_binary_format_goes_down_a_pipe_and_never_to_a_terminal(cockpit, on_terminal, planned):
    piped = cockpit("report", "--format", "docx", text=False).stdout
    assert docx.Document(io.BytesIO(piped)).paragraphs[0].text == "Why did the pump fail?"
    code, drawn = on_terminal("report", "--format", "docx")
    assert code == 2 and "--output report.docx" in drawn
    assert cockpit("report", "--format", "xlsx", "--json").returncode == 2


def test_a_task_is_exported_too(cockpit, project, rewrite):
    cockpit(*rewrite, "--allow", "write:{file}")
    for name in ("task.xlsx", "task.docx"):
        assert cockpit("report", "--output", name).returncode == 0
    steps = openpyxl.load_workbook(project / "task.xlsx")["Steps"]
    assert [cell.value for cell in steps["B"]][-3:] == ["File", "a.txt", "b.txt"]
    assert any("-old\n+new" in p.text for p in docx.Document(project / "task.docx").paragraphs)


def test_the_cited_works_are_exported_but_never_over_the_records(cockpit, project):
    library = (
        "@article{a, author={Ng, Al}, title={Seals}, year=2020, abstract={The pump failed.}}\n"
        "@article{b, author={Wu, Bo}, title={Cats}, year=2021, abstract={Cats purr all day.}}\n"
    )
    (project / "refs.bib").write_text(library)
    cockpit("run", "Why did the pump fail?", "--records", "refs.bib")
    cockpit("report", "--output", "cited.ris")
    assert [r["authors"] for r in rispy.load(project / "cited.ris")] == [["Ng, Al"]]
    assert "Seals. *(S01, abstract only)*" in cockpit("report").stdout
    refused = cockpit("report", "--output", "./refs.bib")
    assert refused.returncode == 2 and "has the records" in refused.stderr
    assert (project / "refs.bib").read_text() == library
