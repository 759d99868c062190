"""XLSX files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from mimetypes import guess_type

import anydoc
from xlsxwriter.utility import xl_cell_to_rowcol

from harness.core.documents import Document
from harness.sources.layout.looks import Look, checkbox
from harness.sources.markup.html import html_text
from harness.sources.office.blocks import OfficeText
from harness.sources.office.package import Element, Package, attribute, build, name_of, remove
from harness.sources.office.plain import own_text
from harness.sources.office.sheets import ANCHOR, SheetCells, add_sheet, formula_gap
from harness.sources.office.slides import rewrite_runs

_ON = ("1", "true")
_RISES = {"superscript": 1, "subscript": -1}
_HIDES_TEXT = re.compile(
    "(?:[^;]*;){3}[^@]*"
)  # A format's fourth part shows text where it has "@".
# A part of a format that shows even a zero: a digit, a date or a dash, outside any brackets.
_SHOWS_FIGURE = re.compile(r"(?:[0dmyhs-]|general)(?![^\[]*\])", re.IGNORECASE)
_LAST_ROW = 1_048_576


def read_workbook(package: Package) -> Document:
    reading, part = OfficeText(), package.main_part
    cells, targets = _Cells(package), package.targets(part)
    sheets: list[tuple[SheetCells, str]] = []
    for entry in package.xml(part).findall("{*}sheets/{*}sheet"):
        if entry.get("state", "visible") != "visible":
            reading.draft.pass_over("hidden sheet")
        elif name := targets.get(attribute(entry, "id")):
            sheets.append((_rewrite(package.xml(name), entry.get("name", ""), cells), name))
    document = anydoc.to_document(package.save(), "xlsx")
    tables = (block.table for block in document.blocks if block.table)
    for sheet, name in sheets:
        if sheet.anchor_row:
            add_sheet(reading, sheet, next(tables))
        reading.move_to(sheet.place)
        _add_drawings(reading, package, name)
    return reading.draft.finish(formula_gap(cells.formulas))


class _Cells:
    """Rewrites a workbook's cells, and counts the `formulas` that have no stored value."""

    def __init__(self, package: Package) -> None:
        self.formulas = 0
        self._struck_styles: set[str] = set()
        self._blank_styles: set[str] = set()
        self._sparing_styles: set[str] = set()
        self._symbol_styles: dict[str, Look] = {}
        self._strings: list[Element] = []
        for styles in map(package.xml, package.related(package.main_part, "styles")):
            fonts = dict(enumerate(map(_look, styles.iterfind("{*}fonts/{*}font"))))
            formats = {
                each.get("numFmtId"): each.get("formatCode", "")
                for each in styles.iterfind("{*}numFmts/{*}numFmt")
            }
            for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
                look = fonts.get(int(style.get("fontId", "0")), Look())
                code = formats.get(style.get("numFmtId"), "General")
                if _HIDES_TEXT.fullmatch(code):
                    self._blank_styles.add(str(index))
                if not all(map(_SHOWS_FIGURE.search, code.split(";")[:3])):
                    self._sparing_styles.add(str(index))
                if look.is_gone:
                    self._struck_styles.add(str(index))
                elif look.font.lower().startswith(("symbol", "wingdings")):
                    self._symbol_styles[str(index)] = look
        for strings in map(package.xml, package.related(package.main_part, "sharedStrings")):
            self._strings = strings.findall("{*}si")
            _rewrite_rich_text(strings)

    def rewrite(self, sheet: Element) -> None:
        _rewrite_rich_text(sheet)
        for formula in sheet.findall("{*}sheetData/{*}row/{*}c/{*}f"):
            cell = next(formula.iterancestors())
            value = cell.findtext("{*}v")
            if value is None or (not value and cell.get("t") != "str"):
                _set_text(cell, f"={formula.text or '(a shared formula)'}")
                self.formulas += 1
        if self._struck_styles or self._symbol_styles:
            for cell in sheet.findall("{*}sheetData/{*}row/{*}c[@s]"):
                self._apply_font(cell, cell.get("s", ""))

    def text(self, cell: Element) -> str:
        """A cell's own text. A figure has none, since its format decides how it reads."""
        if cell.get("s") in self._blank_styles:
            return ""
        if cell.get("t") == "s" and (index := cell.findtext("{*}v")):
            return own_text(self._strings[int(index)])
        return cell.findtext("{*}v", "") if cell.get("t") == "str" else own_text(cell)

    def figure(self, cell: Element) -> str:
        """A cell's stored number, unless its format may show nothing for it."""
        if cell.get("t", "n") != "n" or cell.get("s") in self._sparing_styles:
            return ""
        return cell.findtext("{*}v", "")

    def _apply_font(self, cell: Element, style: str) -> None:
        if style not in self._struck_styles and style not in self._symbol_styles:
            return
        string = cell
        if cell.get("t") == "s" and (index := cell.findtext("{*}v")):
            string = self._strings[int(index)]
        # A run that has its own properties does not take the cell's.
        look = self._symbol_styles.get(style, Look(is_gone=True))
        texts = [
            look.show(text.text or "") if text.getprevious() is None else text.text or ""
            for text in string.iter("{*}t")
        ]
        if texts or look.is_gone:
            _set_text(cell, "".join(texts))


def _rewrite(root: Element, name: str, cells: _Cells) -> SheetCells:
    """Reveal the hidden rows and columns, so that all keep their numbers, and add the anchor."""
    sheet = SheetCells(name)
    data = root.find("{*}sheetData")
    if data is None:  # a sheet that is only a chart
        return sheet
    cells.rewrite(root)
    for column in root.iterfind("{*}cols/{*}col"):
        if column.attrib.pop("hidden", "") in _ON:
            sheet.hidden_columns.append(
                range(int(column.attrib["min"]), int(column.attrib["max"]) + 1)
            )
    number = last = 0
    for row in list(data):
        number = int(row.get("r") or number + 1)
        row.set("r", str(number))
        if row.attrib.pop("hidden", "") in _ON:
            sheet.hidden_rows.add(number)
        if next(row.iter("{*}v", "{*}is"), None) is None:
            data.remove(row)
        else:
            last = max(last, number)
    for merged in root.findall("{*}mergeCells/{*}mergeCell"):
        bottom = int(re.findall(r"\d+", "0 " + merged.get("ref", ""))[-1])
        if bottom < _LAST_ROW:
            last = max(last, bottom)
        else:
            remove(merged)
    for cell, position in _uncovered(root):
        if figure := cells.figure(cell):
            sheet.figures[position] = figure
        elif text := cells.text(cell):
            sheet.texts.append(text)
    sheet.anchor_row = last + 1
    anchor = build(data, "row/c")
    anchor.set("r", str(sheet.anchor_row))
    _set_text(anchor[0], ANCHOR)
    data.append(anchor)
    return sheet


def _uncovered(root: Element) -> Iterator[tuple[Element, tuple[int, int]]]:
    """Each cell with its row and column, but for those that lie under a merged cell."""
    covered: defaultdict[int, list[range]] = defaultdict(list)
    for merged in root.iterfind("{*}mergeCells/{*}mergeCell"):
        corners = merged.get("ref", "").upper().split(":")
        (top, left), (bottom, right) = map(xl_cell_to_rowcol, (corners[0], corners[-1]))
        for row in range(top, bottom + 1):
            covered[row].append(range(left + (row == top), right + 1))
    for line in root.iterfind("{*}sheetData/{*}row"):
        row, column = int(line.attrib["r"]) - 1, -1
        for cell in line.iterfind("{*}c"):
            column = xl_cell_to_rowcol(name.upper())[1] if (name := cell.get("r")) else column + 1
            if not any(column in columns for columns in covered.get(row, ())):
                yield cell, (row + 1, column + 1)


def _set_text(cell: Element, text: str) -> None:
    cell[:] = [build(cell, "is/t", text)]
    cell.set("t", "inlineStr")
    cell.attrib.pop("s", "")


def _rewrite_rich_text(root: Element) -> None:
    for properties in root.iter("{*}rPr"):
        if (text := properties.getnext()) is not None:
            text.text = _look(properties).show(text.text or "")


def _look(font: Element) -> Look:
    settings = {name_of(setting): setting.get("val", "1") for setting in font}
    name = settings.get("name") or settings.get("rFont", "")
    return Look(settings.get("strike") in _ON, _RISES.get(settings.get("vertAlign", ""), 0), name)


def _add_drawings(reading: OfficeText, package: Package, sheet: str) -> None:
    """Add what lies over the cells: text boxes, checkboxes, pictures, objects and comments."""
    for drawing in package.related(sheet, "drawing"):
        rewrite_runs(package.xml(drawing))
        for paragraph in package.xml(drawing).iterfind(".//{*}txBody/{*}p"):
            reading.draft.add(own_text(paragraph))
        for picture in package.related(drawing, "image"):
            reading.add_embedded(picture, package.read(picture), guess_type(picture)[0] or "image/")
    for controls in package.related(sheet, "vmlDrawing"):
        for line in _checkboxes(package.read(controls).decode(errors="replace")):
            reading.draft.add(line)
    for embedded in package.related(sheet, "oleObject", "package"):
        reading.add_embedded(embedded, package.read(embedded))
    reading.draft.place += ", comments"
    for comments in map(package.xml, package.related(sheet, "comments")):
        for comment in comments.iter("{*}comment"):
            reading.draft.add(f"{comment.get('ref')}: {own_text(comment)}")


def _checkboxes(vml: str) -> Iterator[str]:
    """Each checkbox with its label. Excel's VML is often not well-formed XML."""
    for shape in vml.split("</v:shape>"):
        if re.search('ObjectType="(?:Checkbox|Radio)"', shape):
            label = shape.partition("<v:textbox")[2].partition("</v:textbox>")[0].partition(">")[2]
            yield f"{checkbox('<x:Checked>1' in shape)} {html_text(label)}"
