"""PPTX files."""

from collections.abc import Iterator

from harness.core.documents import Document
from harness.sources.layout.looks import Look
from harness.sources.office.blocks import HEADER_ROW, OfficeText
from harness.sources.office.package import Element, Package, attribute, build, remove
from harness.sources.office.plain import paragraphs

_DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"


def read_slides(package: Package) -> Document:
    reading, part = OfficeText(), package.main_part
    targets = package.targets(part)
    for number, entry in enumerate(package.xml(part).findall("{*}sldIdLst/{*}sldId"), 1):
        name = targets[attribute(entry, "id")]
        slide = package.xml(name)
        if slide.get("show") in ("0", "false"):
            reading.draft.pass_over("hidden slide")
            remove(entry)
            continue
        _rewrite(slide)
        _name(reading, slide, f"slide {number}")
        for diagram in package.related(name, "diagramData"):
            rewrite_runs(package.xml(diagram))
        for notes in map(package.xml, package.related(name, "notesSlide")):
            _rewrite(notes)
            _name(reading, notes, f"slide {number}, notes")
        for comments in map(package.xml, package.related(name, "comments")):
            reading.add_later(_comments(comments), f"slide {number}, comments")
    reading.add_file(package.save(), "pptx")
    return reading.draft.finish()


def rewrite_runs(root: Element) -> None:
    """Make the text of a drawing read as it is formatted."""
    for text in root.iterfind(".//{*}r/{*}t"):
        if (style := text.getprevious()) is not None:
            baseline = float(style.get("baseline", "0").removesuffix("%"))
            font = "".join(latin.get("typeface", "") for latin in style.iterfind("{*}latin"))
            look = Look(style.get("strike", "noStrike") != "noStrike", baseline, font)
            text.text = look.show(text.text or "")


def _comments(root: Element) -> Iterator[str]:
    """Each comment and reply. An old one is plain text, and a threaded one has paragraphs."""
    for body in root.iter("{*}text", "{*}p"):
        yield "".join(run.text or "" for run in body.iter("{*}text", "{*}t"))


def _rewrite(slide: Element) -> None:
    rewrite_runs(slide)
    for hidden in slide.findall(".//{*}cNvPr[@hidden='1']/../.."):
        remove(hidden)
    for placeholder in slide.findall(".//{*}ph"):
        if placeholder.get("type") in ("ftr", "dt", "hdr"):  # The library would leave these out.
            remove(placeholder)
    for slide_number in slide.findall(".//{*}ph[@type='sldNum']/../../.."):
        remove(slide_number)
    # A new table has `firstRow` set whatever it holds, so two columns may yet be keys and values.
    for table in slide.iterfind(".//{*}tblPr[@firstRow='1']/.."):
        cells = table.findall("{*}tr[1]/{*}tc")
        if len(cells) > 2 and not any(cell.get("hMerge") for cell in cells):
            for body in cells[0].iterfind("{*}txBody"):
                body.append(build(table, "p/r/t", HEADER_ROW))


def _name(reading: OfficeText, slide: Element, place: str) -> None:
    """Have a slide's text found under `place`, by a cue in a text box before its shapes."""
    reading.expect(paragraphs(slide), place)
    for shapes in slide.iterfind("{*}cSld/{*}spTree"):
        box = build(shapes, "sp/txBody")
        box[0].append(build(shapes.makeelement(f"{_DRAWING}p"), "p/r/t", reading.cue_place(place)))
        shapes.insert(0, box)
