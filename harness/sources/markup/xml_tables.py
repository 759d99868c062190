"""Rewriting the tables of XML vocabularies (CALS, TEI, DITA, spreadsheets) as those of HTML."""

from collections.abc import Iterator

from lxml import etree

Element = etree._Element

_TABLES = {"table", "informaltable", "simpletable", "gpotable", "tgroup", "array", "tbl"}
_ROWS = {"tr", "row", "strow", "sthead", "table-row", "boxhd"}
_CELLS = {"td", "th", "entry", "cell", "stentry", "table-cell", "tc", "ent", "ched"}
_HEADERS = {"thead", "sthead", "table-header-rows", "boxhd"}
_NAMING = {"name", "key", "value"}  # attributes that make a row a record, which keeps them
_WIDEST = 1000  # columns


def rewrite_tables(root: Element) -> None:
    """Make each table a `table-wrap` of its titles, a `table` of only rows, and its notes."""
    for element in reversed([each for each in root.iter() if each.tag.lower() in _TABLES]):
        parts = list(_parts(element))
        rows = list(filter(_is_row, parts))
        if rows and not any(map(_is_record, rows)):
            _rewrite(element, parts, rows)
        elif not rows and element.find("table-wrap") is not None:  # Its rows were in groups.
            element.tag = "table-wrap"


def _parts(element: Element) -> Iterator[Element]:
    """A table's rows, and whatever else in it has text, in order."""
    for child in element:
        if _is_row(child):
            yield child
        elif child.tag != "table-wrap" and any(map(_is_row, child.iterdescendants())):
            yield from _parts(child)
        elif any(str(text).strip() for text in child.itertext()):
            yield child


def _is_row(element: Element) -> bool:
    return element.tag.lower() in _ROWS and any(map(_is_cell, element))


def _is_cell(element: Element) -> bool:
    return element.tag.lower() in _CELLS


def _is_record(row: Element) -> bool:
    return row.tag != "tr" and any(_NAMING & set(each.keys()) for each in (row, *row))


def _rewrite(element: Element, parts: list[Element], rows: list[Element]) -> None:
    columns: dict[str, int] = {}
    number = 0
    for spec in element.iter("colspec"):
        number = _number(spec, "colnum") or number + 1
        columns[spec.get("colname", "")] = number
    headers = set(filter(_is_header, rows))
    table = etree.Element("table")
    held_until: dict[int, int] = {}
    for index, row in enumerate(rows):
        taken = {column for column, last in held_until.items() if last >= index}
        for column, height in _place_cells(row, columns, taken).items():
            held_until[column] = index + height - 1
        row.tag = "tr"
        (etree.SubElement(table, "thead") if row in headers else table).append(row)
    others = [part for part in parts if not _is_row(part)]
    for other in others:
        other.tag = other.tag if other.tag == "table-wrap" else "p"
    titles = parts.index(rows[0])
    element[:] = [*others[:titles], table, *others[titles:]]
    element.tag, element.text = "table-wrap", element.get("name") or element.text


def _is_header(row: Element) -> bool:
    is_marked = any(each.tag.lower() in _HEADERS for each in (row, *row.iterancestors()))
    return is_marked or row.get("role") == "label"


def _place_cells(row: Element, columns: dict[str, int], taken: set[int]) -> dict[int, int]:
    """Give the cells their spans, and fill the columns that they skip. Return each one's height.

    `columns` has the numbers of named columns, and `taken` those that cells above reach into.
    """
    heights: dict[int, int] = {}
    column = 1
    for cell in list(filter(_is_cell, row)):
        first = columns.get(cell.get("namest") or cell.get("colname", "?"), _number(cell, "Index"))
        while column < first or column in taken:
            if column not in taken:
                cell.addprevious(etree.Element("td"))
            column += 1
        last = columns.get(cell.get("nameend", "?"), column + _number(cell, "MergeAcross"))
        width = _number(cell, "colspan", "cols") or max(last - column + 1, 1)
        height = _number(cell, "rowspan", "rows") or _number(cell, "morerows", "MergeDown") + 1
        cell.tag = "th" if cell.tag.lower() == "th" else "td"
        cell.attrib.update({"colspan": str(width), "rowspan": str(height)})
        heights |= dict.fromkeys(range(column, column + width), height)
        column += width
    return heights


def _number(element: Element, *names: str) -> int:
    """The first of these attributes, in any namespace, that is a number. Otherwise 0."""
    for name, value in element.items():
        if str(name).rpartition("}")[2] in names and value.isdigit() and value.isascii():
            return min(int(value[:9]), _WIDEST)
    return 0
