"""ODT, ODS and ODP files."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

import anydoc

from harness.core.documents import Document, Unreadable
from harness.sources.formats import LOCKED, UNKNOWN
from harness.sources.layout.looks import Look, checkbox
from harness.sources.office.blocks import HEADER_ROW, OfficeText
from harness.sources.office.package import Element, Package, attribute, build, name_of, remove
from harness.sources.office.plain import paragraphs
from harness.sources.office.sheets import ANCHOR, SheetCells, add_sheet, formula_gap

Properties = dict[str, str]

_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_RISES = {"super": "1", "sub": "-1"}
_FORMULA_SYNTAX = re.compile(r"^\w+:|[\[\]]|(?<=[\[:])\.")  # as in of:=SUM([.B2:.B4])
_MANIFEST = "META-INF/manifest.xml"


def read_opendocument(package: Package) -> Document:
    if _MANIFEST in package and b"encryption-data" in package.read(_MANIFEST):
        raise Unreadable(LOCKED)
    body = package.xml("content.xml").findall("{*}body/*")[0]
    reading, styles = OfficeText(), _Styles(package)
    _rewrite_text(body, styles, {})
    _rewrite_controls(body)
    if name_of(body) == "spreadsheet":
        return _read_sheets(reading, package, body, styles)
    _rewrite_objects(reading, package, body)
    for row in body.iterfind(".//{*}table-header-rows/{*}table-row"):
        if len(cells := row.findall("{*}table-cell")) > 1:
            cells[-1].append(_paragraph(body, HEADER_ROW))
    if name_of(body) == "presentation":
        _rewrite_slides(reading, body, styles)
        reading.add_file(package.save(), "odp")
    elif name_of(body) == "text":
        for frame in body.findall("{*}frame"):  # The library reads only those in a paragraph.
            frame.addprevious(holder := _paragraph(body, ""))
            holder.append(frame)
        _append_margins(reading, package, body)
        reading.expect(paragraphs(body))
        reading.add_file(package.save(), "odt")
    else:
        raise Unreadable(UNKNOWN)
    return reading.draft.finish()


class _Styles:
    """The properties that each style sets or inherits."""

    def __init__(self, package: Package) -> None:
        self._own: dict[str, Properties] = {}
        for part in ("styles.xml", "content.xml"):
            for style in package.xml(part).iterfind("*/{*}style") if part in package else ():
                self._own[attribute(style, "name")] = {
                    str(key).rpartition("}")[2]: str(value)
                    for element in (style, *style)
                    for key, value in element.items()
                }

    def of(self, element: Element) -> Properties:
        properties: Properties = {}
        name, seen = attribute(element, "style-name"), set()
        while name in self._own and name not in seen:
            seen.add(name)
            properties = self._own[name] | properties
            name = self._own[name].get("parent-style-name", "")
        return properties


def _rewrite_text(element: Element, styles: _Styles, inherited: Properties) -> None:
    if name_of(element) == "note":  # It does not take the style of its mark.
        inherited = {}
    properties = inherited
    if name_of(element) in ("p", "h", "span", "table-cell"):
        properties = inherited | styles.of(element)
    look = _look(properties)
    if name_of(element) == "p" and next(element.iterancestors("{*}p"), None) is not None:
        element.text = " " + (element.text or "")  # A text box must not run on from its anchor.
    if element.text:
        element.text = look.show(element.text)
    if look.is_gone and name_of(element) == "table-cell":  # The value is also in its attributes.
        _drop_attributes(element, "value|formula")
    for child in list(element):
        if child.tail:
            child.tail = look.show(child.tail)
        if _is_hidden(child):
            remove(child)
        else:
            _rewrite_text(child, styles, properties)


def _is_hidden(element: Element) -> bool:
    if name_of(element) == "hidden-text":
        return attribute(element, "is-hidden") != "false"
    if name_of(element) == "section":
        return attribute(element, "display") == "none"
    return name_of(element) == "ruby-text"  # how to pronounce the text before it


def _look(properties: Properties) -> Look:
    position = properties.get("text-position", "0").split()[0].removesuffix("%")
    font = properties.get("font-name") or properties.get("font-family", "")
    return Look(
        properties.get("display") == "none"
        or properties.get("text-line-through-style", "none") != "none",
        float(_RISES.get(position, position)),
        re.sub(r"(?<=[a-z])\d+$", "", font.strip("'")),  # A second use is named "Symbol1".
    )


def _rewrite_controls(body: Element) -> None:
    """Put the state of each checkbox and the value of each form field in the text."""
    shown = {}
    for control in body.iterfind(".//{*}form/*"):
        text = attribute(control, "current-value")
        if name_of(control) in ("checkbox", "radio"):
            state = attribute(control, "current-state") or attribute(control, "current-selected")
            text = f"{checkbox(state in ('checked', 'true'))} {attribute(control, 'label')}"
        shown[attribute(control, "id")] = text
    for control in list(body.iter("{*}control", "{*}fieldmark")):
        text = shown.get(attribute(control, "control"), "")
        if attribute(control, "type").endswith("FORMCHECKBOX"):
            text = checkbox(any(attribute(setting, "value") == "true" for setting in control))
        if next(control.iterancestors("{*}p", "{*}h"), None) is None:
            control.addnext(_paragraph(body, text))
        else:
            control.tail = text + (control.tail or "")
        remove(control)


def _rewrite_objects(reading: OfficeText, package: Package, body: Element) -> None:
    """Have each chart read as the table of its data, and each embedded file as itself."""
    for embedded in body.findall(".//{*}frame/{*}object-ole"):
        if (part := attribute(embedded, "href").removeprefix("./")) in package:
            _replace_object(
                embedded, reading.cue(partial(reading.add_embedded, part, package.read(part)))
            )
    for embedded in body.findall(".//{*}frame/{*}object"):
        part = attribute(embedded, "href").removeprefix("./").rstrip("/") + "/content.xml"
        if part in package and (tables := package.xml(part).findall(".//{*}table")):
            rows = [
                [cell.findtext("{*}p", "") for cell in row]
                for table in tables
                for row in table.iter("{*}table-row")
            ]
            _replace_object(embedded, reading.cue(partial(reading.draft.add_table, rows)))


def _replace_object(embedded: Element, text: str) -> None:
    """Put a text box in place of an object and of the picture that previews it."""
    box = build(embedded, "text-box")
    box.append(_paragraph(embedded, text))
    next(embedded.iterancestors())[:] = [box]


def _append_margins(reading: OfficeText, package: Package, body: Element) -> None:
    """Move the comments, headers and footers to the end of the text."""
    found = {"comments": body.findall(".//{*}annotation")}
    if "styles.xml" in package:
        for kind in ("header", "footer"):
            found[kind] = package.xml("styles.xml").findall(f".//{{*}}master-page/{{*}}{kind}")
    for place, holders in found.items():
        body.append(_paragraph(body, reading.cue_place(place)))
        for holder in holders:
            body.extend([child for child in holder if name_of(child) in ("p", "list", "table")])
            remove(holder)


def _rewrite_slides(reading: OfficeText, body: Element, styles: _Styles) -> None:
    for number, page in enumerate(body.findall("{*}page"), 1):
        if styles.of(page).get("visibility") == "hidden":
            reading.draft.pass_over("hidden slide")
            remove(page)
            continue
        for frame in page.iterfind("{*}frame"):  # The library would move a title to the front.
            if attribute(frame, "class") == "title":
                _drop_attributes(frame, "class")
            elif attribute(frame, "class") in ("footer", "header", "date-time"):
                _drop_attributes(frame, "class")  # It would leave these out.
        for frame in page.findall(".//{*}frame"):
            if attribute(frame, "class") == "page-number":
                remove(frame)
        places = {page: f"slide {number}"}
        places |= dict.fromkeys(page.findall("{*}notes"), f"slide {number}, notes")
        for comment in page.findall("{*}annotation"):
            reading.add_later(paragraphs(comment), f"slide {number}, comments")
            remove(comment)
        for holder, place in places.items():
            reading.expect(paragraphs(each for each in holder if each not in places), place)
            frame = build(page, "frame/text-box")
            frame[0].append(_paragraph(body, reading.cue_place(place)))
            holder.insert(0, frame)


def _read_sheets(reading: OfficeText, package: Package, body: Element, styles: _Styles) -> Document:
    sheets, formulas = [], 0
    for table in body.findall("{*}table"):
        if styles.of(table).get("display") == "false":
            reading.draft.pass_over("hidden sheet")
            remove(table)
            continue
        for cell in table.iter("{*}table-cell"):
            formula = attribute(cell, "formula")
            if formula and not len(cell) and not attribute(cell, "value-type"):
                cell.append(_paragraph(body, _FORMULA_SYNTAX.sub("", formula)))
                formulas += 1
        drawn = list(table.iter("{*}annotation", "{*}frame", "{*}custom-shape"))
        for drawing in drawn:
            remove(drawing)
        sheets.append((_anchor(table), drawn))
    document = anydoc.to_document(package.save(), "ods")
    tables = [block.table for block in document.blocks if block.table]
    for (sheet, drawn), read in zip(sheets, tables, strict=True):
        add_sheet(reading, sheet, read)
        for drawing in drawn:
            is_comment = name_of(drawing) == "annotation"
            reading.move_to(f"{sheet.place}, comments" if is_comment else sheet.place)
            for paragraph in drawing.iter("{*}p"):
                reading.draft.add("".join(map(str, paragraph.itertext())))
            for image in drawing.iter("{*}image"):
                if (part := attribute(image, "href")) in package:
                    reading.add_embedded(part, package.read(part), "image/")
    return reading.draft.finish(formula_gap(formulas))


def _anchor(table: Element) -> SheetCells:
    """Note a sheet's hidden rows and columns, and put the anchor above its first row."""
    sheet = SheetCells(attribute(table, "name"), hidden_columns=_hidden(table, "column"))
    sheet.texts = [
        text
        for cell in table.iter("{*}table-cell")
        if attribute(cell, "value-type") == "string"
        for text in paragraphs(cell)
    ]
    sheet.figures = {
        (rows.start, columns.start): text
        for line, rows in _spans(table.iter("{*}table-row"), "row")
        for cell, columns in _spans(line, "column")
        if name_of(cell) == "table-cell" and attribute(cell, "value-type") not in ("", "string")
        if (text := " ".join(paragraphs(cell)).strip())
    }
    sheet.hidden_rows.update(*_hidden(table, "row"))
    anchor = build(table, "table-row/table-cell")
    anchor[0].append(_paragraph(table, ANCHOR))
    table.insert(0, anchor)
    return sheet


def _hidden(table: Element, kind: str) -> list[range]:
    spans = _spans(table.iter(f"{{*}}table-{kind}"), kind)
    return [span for line, span in spans if attribute(line, "visibility") in ("collapse", "filter")]


def _spans(elements: Iterable[Element], kind: str) -> Iterator[tuple[Element, range]]:
    """Each element with the numbers of the rows or the columns that it stands for."""
    start = 1
    for element in elements:
        end = start + int(attribute(element, f"number-{kind}s-repeated") or 1)
        yield element, range(start, end)
        start = end


def _drop_attributes(element: Element, pattern: str) -> None:
    for key, _ in element.items():
        if re.search(pattern, str(key).rpartition("}")[2]):
            del element.attrib[key]


def _paragraph(tree: Element, text: str) -> Element:
    paragraph = tree.makeelement(f"{_TEXT}p")
    paragraph.text = text
    return paragraph
