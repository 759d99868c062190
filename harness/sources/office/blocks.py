"""Turning the blocks that anydoc reads into a draft."""

import posixpath
import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import takewhile

import anydoc

from harness.sources.layout.draft import Draft
from harness.sources.layout.looks import Look, checkbox, roman
from harness.sources.layout.tables import Merged
from harness.sources.office.plain import restore

Blocks = Sequence[anydoc.Block]

_CUE = re.compile("\ufdd0(\\d+)\ufdd1")  # Unicode keeps these two for a program's own use.
HEADER_ROW = "\ufdd2"  # Put in a cell, it declares the cell's row a header.
_SMALLEST_PICTURE_BYTES = 3000
_SMALLEST_PICTURE_WIDTH = 200


class OfficeText:
    """One file on its way through anydoc.

    A cue is a bit of text, written into the file beforehand, that stands for something to do when
    the reading gets there. With `borrows_styles`, the file was rewritten so that bold means raised,
    italic means lowered, and both mean the Symbol font, since the library reports none of those.
    """

    def __init__(self, borrows_styles: bool = False) -> None:
        self.draft = Draft()
        self.shown_as: dict[str, str] = {}  # paragraphs that read otherwise than they are stored
        self._later: list[tuple[str, str]] = []
        self._plain: dict[str, list[str]] = {}
        self._struck: list[str] = []  # A style can strike text that a plain reading has.
        self._borrows_styles = borrows_styles
        self._cites_headings = True
        self._cues: list[Callable[[], None]] = []
        self._due: list[Callable[[], None]] = []
        self._assets: dict[int | None, anydoc.Asset] = {}
        self._note_numbers: dict[str | None, int] = {}

    def cue(self, action: Callable[[], None]) -> str:
        self._cues.append(action)
        return f"\ufdd0{len(self._cues) - 1}\ufdd1"

    def cue_place(self, place: str) -> str:
        """The cue to cite what follows by `place`, and no longer by its headings."""
        return self.cue(partial(self.move_to, place))

    def expect(self, paragraphs: Iterable[str], place: str = "") -> None:
        """Have these paragraphs restored if the library loses them from a place, or the file."""
        self._plain.setdefault(place, []).extend(paragraphs)

    def paragraphs_of(self, data: bytes, kind: anydoc.Format) -> list[str]:
        """The text of a file that has no cues, without adding it."""
        return [self._text(block) for block in anydoc.to_document(data, kind).blocks]

    def add_later(self, paragraphs: Iterable[str], place: str) -> None:
        """Have text that the library does not read added after the rest."""
        self._later += [(place, text) for text in paragraphs]

    def move_to(self, place: str) -> None:
        self.draft.place, self._cites_headings = place, False

    def add_file(self, data: bytes, kind: anydoc.Format) -> None:
        document = anydoc.to_document(data, kind)
        self._assets = {asset.id: asset for asset in document.assets}
        self._note_numbers = {note.id: number for number, note in enumerate(document.notes, 1)}
        self._add_blocks(document.blocks)
        for number, note in enumerate(document.notes, 1):
            self.move_to(f"{note.kind}s")
            self._add_blocks(note.blocks, f"[{number}] ")
        for place, text in self._later:
            self.move_to(place)
            self.draft.add(text)
        stored = self.draft.text_by_place()
        stored[""] = " ".join([*stored.values(), *self._struck])
        for place, plain in self._plain.items():
            restore(self.draft, place or "other text", "paragraph", plain, stored[place])
        self.move_to("")
        for asset in self._assets.values():  # those that no block refers to
            self.add_embedded(asset.origin_part, asset.data, asset.media_type)

    def add_embedded(self, path: str, data: bytes, media_type: str = "") -> None:
        """Have a picture or an embedded file read, unless it is too small to hold text."""
        if not media_type.startswith("image/"):
            self.draft.add_part("embedded object", posixpath.basename(path), data)
        elif data.startswith(b"\x89PNG") and len(data) > 24:
            if struct.unpack_from(">I", data, 16)[0] >= _SMALLEST_PICTURE_WIDTH:
                self.draft.add_part("picture", "", data)
        elif len(data) >= _SMALLEST_PICTURE_BYTES:
            self.draft.add_part("picture", "", data)

    def _add_blocks(self, blocks: Blocks, label: str = "") -> None:
        for block in blocks:
            if block.table:
                self._add_table(block.table)
            elif block.list:
                for marker, item in _items(block.list):
                    self._add_blocks(item.blocks, marker)
            elif block.blocks:
                self._add_blocks(block.blocks)
            elif (text := self._text(block)).strip():
                if block.kind == "heading" and self._cites_headings:
                    self.draft.add_heading(label + text)
                else:
                    self.draft.add(label + text)
                label = ""
            while self._due:
                self._due.pop(0)()

    def _add_table(self, table: anydoc.Table) -> None:
        rows = [[slot.cell.blocks for slot in row if slot.cell] for row in table.grid]
        cells = [cell for row in rows for cell in row]
        if all(len(row) < 2 for row in rows) or any(b.table for cell in cells for b in cell):
            for cell in cells:  # a frame around other content
                self._add_blocks(cell)
            return
        grid = self.grid(table)
        declared = sum(any(HEADER_ROW in cell for cell in row) for row in grid) or None
        if declared is None and not self._borrows_styles:
            declared = _header_by_weight(rows)
        grid = [[type(cell)(cell.replace(HEADER_ROW, "")) for cell in row] for row in grid]
        self.draft.add_table(grid, declared)

    def grid(self, table: anydoc.Table) -> list[list[str]]:
        """The text of each cell. That of a merged cell is in every position that it covers."""
        grid: list[list[str]] = []
        for row in table.grid:
            grid.append([])
            for column, slot in enumerate(row):
                if cell := slot.cell:
                    grid[-1].append(" ".join(map(self._text, cell.blocks)))
                else:
                    text = grid[slot.origin_row or 0][slot.origin_col or 0]
                    grid[-1].append(text if column == slot.origin_col else Merged(text))
        return grid

    def _text(self, block: anydoc.Block) -> str:
        if content := block.content:
            text = _CUE.sub(self._take_cue, "".join(map(self._inline, content)))
            return self.shown_as.get(text, text)
        if block.list:
            items = _items(block.list)
            return " ".join(mark + " ".join(map(self._text, item.blocks)) for mark, item in items)
        if block.table:
            return " ".join(cell for row in self.grid(block.table) for cell in row)
        return block.text or " ".join(map(self._text, block.blocks or ()))

    def _take_cue(self, cue: re.Match[str]) -> str:
        number = int(cue[1])
        self._due += self._cues[number : number + 1]
        return ""

    def _inline(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "text":
                look, text = self._look(inline.style), inline.text or ""
                if look.is_gone:
                    self._struck.append(text)
                return look.show(text)
            case "link":
                return "".join(map(self._inline, inline.content or ()))
            case "math":
                return f" {inline.text}"  # The space keeps 2 and a half from reading as a product.
            case "note_ref":
                return f" [{self._note_numbers.get(inline.note_id, '*')}]"
            case "checkbox":
                return checkbox(bool(inline.checked))
            case "line_break":
                return " "
            case "image" if inline.source and inline.source.asset_id in self._assets:
                asset = self._assets.pop(inline.source.asset_id)
                embed = partial(self.add_embedded, asset.origin_part, asset.data, asset.media_type)
                self._due.append(embed)
        return ""

    def _look(self, style: anydoc.Style | None) -> Look:
        if style is None or not self._borrows_styles:
            return Look(bool(style and style.strike))
        font = "Symbol" if style.bold and style.italic else ""
        return Look(style.strike, style.bold - style.italic, font)


def _header_by_weight(rows: Sequence[Sequence[Blocks]]) -> int | None:
    """How many rows bold type sets off as the header: 0 if it sets off keys, None if nothing."""
    bold = [[_is_bold(cell) for cell in row if cell] for row in rows]
    if all(row == [True, False] * (len(row) // 2) for row in bold):
        return 0
    count = len(list(takewhile(all, bold)))
    return count if 0 < count < min(len(rows), 3) and len(bold[count - 1]) > 1 else None


def _is_bold(cell: Blocks) -> bool:
    inlines = [inline for block in cell for inline in block.content or ()]
    return all(run.style.bold for run in inlines if run.style and (run.text or "").strip())


def _items(listing: anydoc.List) -> Iterator[tuple[str, anydoc.ListItem]]:
    """Each item of a list, with the number that is shown before it."""
    for number, item in enumerate(listing.items, listing.start):
        if listing.marker == "bullet":
            yield "", item
        else:
            yield f"{item.marker_label or _numeral(number, listing.marker) + '.'} ", item


def _numeral(number: int, marker: str) -> str:
    if marker == "decimal" or not 0 < number < 4000:
        return str(number)
    if marker.endswith("alpha"):
        rounds, letter = divmod(number - 1, 26)
        numeral = chr(ord("a") + letter) * (rounds + 1)
    else:
        numeral = roman(number)
    return numeral.upper() if marker.startswith("upper") else numeral
