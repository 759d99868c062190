"""A list of any length, one line a row, with a cursor and a search. It draws only what is seen."""

import re
from collections.abc import Hashable, Sequence
from itertools import zip_longest
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.binding import Binding, BindingType
from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Region
from textual.reactive import var
from textual.strip import Strip
from textual.widget import Widget

from cockpit.tui.widgets import styled
from cockpit.tui.widgets.small import Captioned

T = TypeVar("T")


class Rows(Widget, Generic[T], can_focus=True):
    """A list with a cursor, which stays on the row at `follow_index` until the user moves it.

    It scrolls by itself, since a ScrollView lays out the whole screen whenever a row is added.
    """

    COMPONENT_CLASSES: ClassVar[set[str]] = {"rows--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home,g", "first", show=False),
        Binding("end,G", "last", show=False),
        Binding("enter", "open", "open", key_display="enter"),
        Binding("slash", "search", "search"),
        Binding("escape", "clear_search", "show all"),
    ]
    ALLOW_SELECT = False
    EMPTY = ""
    HEADING_LINES = FOOTER_LINES = 0

    id_width = var(3)

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.rows: Sequence[T] = ()
        self.top = self.cursor = 0
        self.following = True
        self.search_text = ""
        self.typing = False
        self._unsearched: Sequence[T] = ()
        self._lines: list[tuple[T, bool, bool]] = []
        self._heading: list[Strip] = []
        self._strips: LRUCache[tuple[Hashable, bool, bool], tuple[T, Strip]] = LRUCache(300)

    def draw(self, row: T, width: int) -> Content:
        raise NotImplementedError

    def draw_heading(self, y: int, width: int) -> Content:
        raise NotImplementedError

    def draw_footer(self, row: T, width: int) -> list[Content]:
        """`FOOTER_LINES` lines about the row under the cursor."""
        raise NotImplementedError

    def open(self, row: T) -> None:
        raise NotImplementedError

    def words(self, row: T) -> str:
        """What a search looks through."""
        raise NotImplementedError

    def identity(self, row: T) -> Hashable:
        return row

    def follow_index(self) -> int:
        return len(self.rows) - 1

    @property
    def current(self) -> T | None:
        return self.rows[self.cursor] if self.rows else None

    @property
    def page(self) -> int:
        return max(1, self.size.height - self.HEADING_LINES - self.FOOTER_LINES)

    @property
    def caption(self) -> Content:
        caret = "▏" if self.typing else ""
        search = styled.text(f"/{self.search_text}{caret}", styled.WARNING)
        place = f"{self.cursor + 1:,} of {len(self.rows):,}" if self.rows else ""
        searching = self.typing or self.search_text
        return styled.joined([search if searching else Content(), styled.text(place, styled.FAINT)])

    def show(self, rows: Sequence[T]) -> None:
        """Show those of the rows that the search lets through."""
        self._unsearched, search_text = rows, self.search_text.casefold()
        self.place(
            [row for row in rows if search_text in self.words(row).casefold()]
            if search_text
            else rows
        )

    def search_changed(self) -> None:
        self.show(self._unsearched)

    def place(self, rows: Sequence[T]) -> None:
        """Replace the rows. The cursor keeps its row, and that row its line on the screen."""
        held, was = self.current, self.cursor
        self.rows = rows
        self.cursor = max(0, min(self.follow_index() if self.following else was, len(rows) - 1))
        if self.following:
            self._centre()
        elif rows and held is not None:
            wanted = self.identity(held)
            if self.identity(rows[self.cursor]) != wanted:
                found = (n for n, row in enumerate(rows) if self.identity(row) == wanted)
                self.cursor = next(found, self.cursor)
                self._scroll(max(self.top + self.cursor - was, self.cursor - self.page + 1))
        self._scroll(self.top)
        self._changed()

    def go(self, index: int) -> None:
        self.cursor = max(0, min(index, len(self.rows) - 1))
        self.following = self.cursor == self.follow_index()
        self._scroll(min(max(self.top, self.cursor - self.page + 1), self.cursor))
        self._changed()

    def _centre(self) -> None:
        self._scroll(self.cursor - self.page // 2)

    def _scroll(self, top: int) -> None:
        self.top = max(0, min(top, len(self.rows) - self.page))

    def redraw(self) -> None:
        """Drop the cached lines and paint again."""
        self._strips.clear()
        self._heading = []
        self.refresh()

    def watch_id_width(self) -> None:
        self.redraw()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self.redraw()

    def _changed(self) -> None:
        was, self._lines = self._lines, self._in_view()
        width, pairs = self.size.width, enumerate(zip_longest(was, self._lines), self.HEADING_LINES)
        if stale := [Region(0, y, width, 1) for y, (old, new) in pairs if old != new]:
            self.refresh(*stale)
        if self.FOOTER_LINES:
            self.refresh(Region(0, self.HEADING_LINES + self.page, width, self.FOOTER_LINES))
        self.post_message(Captioned(self, self.caption))

    def _in_view(self) -> list[tuple[T, bool, bool]]:
        """For each line: its row, whether that is chosen, and whether the scrollbar covers it."""
        cursor, thumb = self.cursor - self.top if self.has_focus else None, self._thumb()
        seen = self.rows[self.top : self.top + self.page]
        return [(row, y == cursor, y in thumb) for y, row in enumerate(seen)]

    def render_lines(self, crop: Region) -> list[Strip]:
        """Return the cached strips. Textual's own method would copy and render them again."""
        width = self.size.width - 2
        if not self._heading:
            drawn = (self.draw_heading(y, width) for y in range(self.HEADING_LINES))
            self._heading = [self._strip(content, width) for content in drawn]
        strips = [*self._heading, *(self._row_strip(width, *line) for line in self._lines)]
        if not self._lines:
            empty = "Nothing matches." if self.search_text else self.EMPTY
            strips.append(self._strip(styled.text(empty, styled.FAINT), width))
        blank = [self._strip(Content(), width)]
        if self.FOOTER_LINES and (row := self.current) is not None:
            strips += blank * (self.page - len(self._lines))
            strips += [self._strip(line, width) for line in self.draw_footer(row, width)]
        strips += blank * (crop.bottom - len(strips))
        return [strip.crop(*crop.column_span) for strip in strips[crop.y : crop.bottom]]

    def _row_strip(self, width: int, row: T, chosen: bool, thumb: bool) -> Strip:
        key = self.identity(row), chosen, thumb
        if (drawn := self._strips.get(key)) and drawn[0] == row:
            return drawn[1]
        content = self.draw(row, width)
        content = _marked(content, self.search_text) if self.search_text else content
        strip = self._strip(content, width, chosen, thumb)
        self._strips.discard(key)  # The cache would keep the value that it has.
        self._strips[key] = row, strip
        return strip

    def _strip(self, text: Content, width: int, chosen: bool = False, thumb: bool = False) -> Strip:
        style = self.get_visual_style("rows--cursor") if chosen else self.visual_style
        line = Content.assemble(
            " ", styled.fit(text, width), styled.text("▐", "$rule") if thumb else " "
        )
        if chosen and self.app.no_color:  # `get_visual_style` drops a stylesheet's `reverse`.
            line = line.stylize("reverse")
        segments = line.render_segments(style)
        for filter in self.get_line_filters():
            segments = filter.apply(segments, self.styles.background)
        return Strip(segments, width + 2)

    def _thumb(self) -> range:
        """The lines that the scrollbar covers."""
        if (hidden := len(self.rows) - self.page) <= 0:
            return range(0)
        length = max(1, self.page**2 // len(self.rows))
        start = round((self.page - length) * self.top / hidden)
        return range(start, start + length)

    def on_resize(self) -> None:
        self._scroll(self.cursor - self.page // 2 if self.following else self.top)
        self.redraw()
        self._changed()

    def on_mouse_scroll_up(self) -> None:
        self._scroll_with_cursor(-3)

    def on_mouse_scroll_down(self) -> None:
        self._scroll_with_cursor(3)

    def _scroll_with_cursor(self, lines: int) -> None:
        self._scroll(self.top + lines)
        self.go(self.cursor + lines)

    def on_click(self, event: events.Click) -> None:
        if (
            spot := event.get_content_offset(self)
        ) and 0 <= spot.y - self.HEADING_LINES < self.page:
            self.go(self.top + spot.y - self.HEADING_LINES)
            if event.chain == 2:
                self.action_open()

    def type_into_search(self, event: events.Key | events.Paste) -> bool:
        """Take a key or a paste if a search is being typed, and say whether it was taken."""
        if not self.typing:
            return False
        if isinstance(event, events.Paste):
            self._set_search(self.search_text + " ".join(event.text.split()))
        elif event.is_printable:
            self._set_search(self.search_text + (event.character or ""))
        elif event.key == "backspace":
            self._set_search(self.search_text[:-1])
        elif event.key in ("enter", "escape"):
            self._set_search(self.search_text if event.key == "enter" else "", typing=False)
        else:
            return False
        return True

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        if not has_focus:
            self.typing = False
        self._changed()

    def _set_search(self, search_text: str, *, typing: bool = True) -> None:
        changed = search_text != self.search_text
        self.search_text, self.typing = search_text, typing
        if changed:
            self.redraw()
            self.search_changed()
        self._changed()
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "clear_search" or bool(self.search_text)

    def action_search(self) -> None:
        self._set_search(self.search_text)

    def action_clear_search(self) -> None:
        self._set_search("", typing=False)

    def action_move(self, by: int) -> None:
        self.go(self.cursor + by)

    def action_page(self, by: int) -> None:
        self._scroll_with_cursor(by * self.page)

    def action_first(self) -> None:
        self.go(0)

    def action_last(self) -> None:
        self.go(len(self.rows) - 1)

    def action_open(self) -> None:
        if (row := self.current) is not None:
            self.open(row)


def _marked(content: Content, search_text: str) -> Content:
    return content.highlight_regex(
        re.compile(re.escape(search_text), re.IGNORECASE), style="reverse"
    )
