"""Widgets that display styled lines.

`LinePane` exists for speed. `DataTable` and `OptionList` rebuild and measure every row on each change, and `ScrollView`
triggers a screen layout when its length changes. That is too slow for a key press, and for a catalogue of tens of
thousands of products. Textual also styles and borders every line on each repaint. `LinePane` renders only the visible
lines, renders its border once, and caches the strip of each line for as long as it is visible.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style as RichStyle
from textual import events
from textual.actions import SkipAction
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip
from textual.style import Style
from textual.widget import Widget
from textual.widgets import Static
from typing_extensions import override

from tcnbr_tui.text import escape_control_characters
from tcnbr_tui.ui.widgets.borders import LabelledWidget
from tcnbr_tui.ui.widgets.text import FAINT, PLAIN, ClickableLine, Line, Span, measure_line, truncate_line, wrap_line

LineRenderer = Callable[[int, int], Line]
"""Takes a line index and the available width, and returns that line."""
StyleFilter = Callable[[RichStyle | None], RichStyle | None]
"""Returns a style as Textual would send it to the terminal, such as in grey under `NO_COLOR`."""

SCROLLBAR_WIDTH = 1

_LINES_PER_WHEEL_NOTCH = 2
_CURSOR_STYLE = "on $primary 25%"
_MONOCHROME_CURSOR_STYLE = "reverse"
_MAX_ROW_OFFSET = 10**9


def create_style_filter(widget: Widget) -> StyleFilter:
    """Return the `StyleFilter` for `widget`. It is valid until the widget's styles change."""
    line_filters = widget.get_line_filters()
    _, background = widget.background_colors

    def apply_line_filters(style: RichStyle | None) -> RichStyle | None:
        segments = [Segment(" ", style)]
        for line_filter in line_filters:
            segments = line_filter.apply(segments, background)
        return segments[0].style

    return apply_line_filters


def _render_empty_line(line_index: int, width: int) -> Line:
    return []


class _LineCacheKey(NamedTuple):
    """Everything that determines the strip of a line, for a given pane size and theme."""

    spans: tuple[Span, ...]
    background_style: str
    scrollbar_character: str


class LinePane(LabelledWidget):
    """A scrollable pane that requests its visible lines from a callback, and truncates those that are too wide.

    Attributes:
        pane_title: The default border title, which is also the pane's heading in the help dialog.
        help_text: The pane's description in the help dialog.
    """

    ALLOW_SELECT = False

    @dataclass
    class Resized(Message):
        """Posted when the size of `pane` changes."""

        pane: "LinePane"

    def __init__(
        self, title: str = "", *, id: str | None = None, classes: str | None = None, help_text: str = ""
    ) -> None:
        super().__init__(id=id, classes=classes)
        self.pane_title = title
        self.help_text = help_text
        self._block_renderer: Callable[[int], Sequence[Line]] | None = None
        # While the scrollbar is dragged, the pointer's offset from the top of the thumb.
        self._drag_offset: int | None = None
        self._line_count: int | None = 0
        self._first_visible_line = 0
        self._line_renderer: LineRenderer = _render_empty_line
        self._visible_line_keys: list[_LineCacheKey] = []
        self._cached_size: Size | None = None
        self._strip_cache: dict[_LineCacheKey, Strip] = {}
        self._style_filter: StyleFilter | None = None
        self._span_style_cache: dict[tuple[str, str], RichStyle | None] = {}
        # A gutter is the border and the padding on one side of the content.
        self._top_bottom_gutters: tuple[list[Strip], list[Strip]] | None = None
        self._left_right_gutters: tuple[Strip, Strip] | None = None
        self.set_border_labels(title)

    @override
    def handle_border_change(self) -> None:
        self._top_bottom_gutters = None

    def set_lines(self, line_count: int | None, render_line: LineRenderer) -> None:
        """Replace the content.

        Args:
            line_count: The total number of lines, or None for as many as fit, with no scrolling.
            render_line: Called for the visible lines only.
        """
        self._line_count = line_count
        self._line_renderer = render_line
        self.refresh_lines()

    def set_block(self, render_block: Callable[[int], Sequence[Line]]) -> None:
        """Replace the content with lines that are rendered together and do not scroll.

        Args:
            render_block: Takes the available width and returns all lines. Those beyond the pane's height are cropped,
                unless its CSS height is `auto`.
        """
        render_cached_block = lru_cache(maxsize=1)(render_block)

        def render_line(line_index: int, width: int) -> Line:
            lines = render_cached_block(width)
            return lines[line_index] if line_index < len(lines) else []

        self._block_renderer = render_cached_block
        self.set_lines(None, render_line)
        width, height = self.size
        if self.styles.is_auto_height and (not width or len(render_cached_block(width)) != height):
            self.refresh(layout=True)

    @override
    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return 0 if self._block_renderer is None else len(self._block_renderer(width))

    def clear_lines(self) -> None:
        """Remove the content and restore the default border title."""
        self.set_border_labels(self.pane_title)
        self.set_lines(0, _render_empty_line)

    def refresh_lines(self) -> None:
        """Render the visible lines again, and repaint those that changed."""
        previous_keys = self._visible_line_keys
        size = self.size
        self._update_visible_lines(size)
        dirty_regions = [
            Region(0, y, size.width, 1)
            for y, line_key in enumerate(self._visible_line_keys)
            if y >= len(previous_keys) or line_key != previous_keys[y]
        ]
        if dirty_regions:
            self.refresh(*dirty_regions)

    def scroll_by(self, notches: int) -> None:
        """Scroll down by `notches` of the mouse wheel, or up if it is negative."""
        self.scroll_to_line(self._first_visible_line + _LINES_PER_WHEEL_NOTCH * notches)

    def scroll_to_line(self, line_index: int) -> None:
        """Make `line_index` the first visible line, or scroll as close to it as the content allows."""
        self._first_visible_line = line_index
        self.refresh_lines()

    def is_on_scrollbar(self, event: events.MouseEvent) -> bool:
        """Tell whether `event` is in the column of a visible scrollbar."""
        offset = event.get_content_offset(self)
        return self._is_scrollable and offset is not None and offset.x >= self.size.width - SCROLLBAR_WIDTH

    @property
    def _is_scrollable(self) -> bool:
        return (self._line_count or 0) > self.size.height > 0

    def get_line_background(self, line_index: int) -> str:
        """Return the style under the whole line at `line_index`. Subclasses override this to highlight a line."""
        return PLAIN

    def _update_visible_lines(self, size: Size) -> None:
        if size != self._cached_size:
            self._cached_size = size
            self._strip_cache = {}
            self._top_bottom_gutters = None
            self._left_right_gutters = None
        width, height = size
        line_count = height if self._line_count is None else self._line_count
        first_line = max(0, min(self._first_visible_line, line_count - height))
        self._first_visible_line = first_line

        scrollbar = [""] * height
        text_width = width
        if line_count > height > 0 and width > 0:
            thumb_rows = _get_thumb_rows(first_line, line_count, height)
            scrollbar = ["▐" if y in thumb_rows else " " for y in range(height)]
            text_width -= SCROLLBAR_WIDTH

        line_keys = []
        for line_index, scrollbar_character in enumerate(scrollbar, first_line):
            spans = tuple(self._line_renderer(line_index, text_width)) if line_index < line_count else ()
            line_keys.append(_LineCacheKey(spans, self.get_line_background(line_index), scrollbar_character))
        self._visible_line_keys = line_keys

    @override
    def render_lines(self, crop: Region) -> list[Strip]:
        region = self.region
        gutter = self.styles.gutter
        content_size = region.shrink(gutter).size
        if not content_size:
            return super().render_lines(crop)
        if content_size != self._cached_size:
            self._update_visible_lines(content_size)

        if self._left_right_gutters is None:
            [empty_strip] = super().render_lines(Region(0, gutter.top, region.width, 1))
            self._left_right_gutters = (
                empty_strip.crop(0, gutter.left),
                empty_strip.crop(region.width - gutter.right, region.width),
            )
        if self._top_bottom_gutters is None:
            self._top_bottom_gutters = (
                self._render_gutter(Region(0, 0, region.width, gutter.top)),
                self._render_gutter(Region(0, region.height - gutter.bottom, region.width, gutter.bottom)),
            )
        left_gutter, right_gutter = self._left_right_gutters
        top_gutter, bottom_gutter = self._top_bottom_gutters

        # Rebuilding the cache evicts the lines that are no longer visible.
        previous_strips = self._strip_cache
        self._strip_cache = {
            key: previous_strips.get(key) or self._build_strip(key, content_size.width, left_gutter, right_gutter)
            for key in self._visible_line_keys
        }
        content_strips = [self._strip_cache[key] for key in self._visible_line_keys]
        strips = [*top_gutter, *content_strips, *bottom_gutter][crop.y : crop.bottom]
        if crop.width == region.width:
            return strips
        return [strip.crop(crop.x, crop.right) for strip in strips]

    def _render_gutter(self, crop: Region) -> list[Strip]:
        return super().render_lines(crop) if crop.height else []

    @override
    def render_line(self, y: int) -> Strip:
        """Return an empty strip. Textual calls this only while `render_lines` renders the gutters."""
        return Strip([], 0)

    def _build_strip(self, line_key: _LineCacheKey, width: int, left_gutter: Strip, right_gutter: Strip) -> Strip:
        spans, background_style, scrollbar_character = line_key
        if background_style == _MONOCHROME_CURSOR_STYLE:
            # In reverse video, each text colour would become a different background colour.
            spans = tuple((text, PLAIN) for text, _ in spans)
        text_width = width - len(scrollbar_character)
        line = list(spans)
        spare_width = text_width - measure_line(line)
        if spare_width > 0:
            line.append((" " * spare_width, PLAIN))
        elif spare_width < 0:
            line = truncate_line(line, text_width)
        segments = [Segment(text, self._resolve_style(background_style, style)) for text, style in line]
        if spare_width < 0:
            segments = Segment.adjust_line_length(segments, text_width, self._resolve_style(background_style, PLAIN))
        if scrollbar_character:
            segments.append(Segment(scrollbar_character, self._resolve_style(PLAIN, FAINT)))
        outer_width = left_gutter.cell_length + width + right_gutter.cell_length
        return Strip([*left_gutter, *segments, *right_gutter], outer_width)

    def _resolve_style(self, background_style: str, text_style: str) -> RichStyle | None:
        cache_key = (background_style, text_style)
        if cache_key not in self._span_style_cache:
            variables = self.app.theme_variables
            style = self.visual_style + Style.parse(background_style, variables) + Style.parse(text_style, variables)
            self._style_filter = self._style_filter or create_style_filter(self)
            self._span_style_cache[cache_key] = self._style_filter(style.rich_style)
        return self._span_style_cache[cache_key]

    @override
    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._style_filter = None
        self._span_style_cache = {}
        self._cached_size = None

    def on_resize(self) -> None:
        self.post_message(self.Resized(self))

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._handle_wheel(event, 1)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._handle_wheel(event, -1)

    def _handle_wheel(self, event: events.MouseEvent, notches: int) -> None:
        """Scroll this pane. At the end of its content, `event` bubbles up and scrolls the enclosing container."""
        previous_first_line = self._first_visible_line
        self.scroll_by(notches)
        if self._first_visible_line != previous_first_line:
            event.stop()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if not self.is_on_scrollbar(event):
            return
        y = event.screen_y - self.content_region.y
        thumb_rows = _get_thumb_rows(self._first_visible_line, self._line_count or 0, self.size.height)
        self.capture_mouse()
        if y in thumb_rows:
            self._drag_offset = y - thumb_rows.start
        else:
            self._drag_offset = len(thumb_rows) // 2
            self._drag_thumb(event)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        self._drag_thumb(event)

    def on_mouse_up(self) -> None:
        if self._drag_offset is not None:
            self.release_mouse()

    def on_mouse_release(self) -> None:
        self._drag_offset = None

    def _drag_thumb(self, event: events.MouseEvent) -> None:
        if self._drag_offset is None or not self._is_scrollable:
            return
        line_count, height = self._line_count or 0, self.size.height
        travel = max(height - len(_get_thumb_rows(0, line_count, height)), 1)
        thumb_start = event.screen_y - self.content_region.y - self._drag_offset
        self.scroll_to_line(round(thumb_start * (line_count - height) / travel))


def _get_thumb_rows(first_visible_line: int, line_count: int, height: int) -> range:
    """Return the rows that the thumb of a vertical scrollbar covers. `line_count` must exceed `height`."""
    thumb_height = max(height * height // line_count, 1)
    thumb_start = round((height - thumb_height) * first_visible_line / (line_count - height))
    return range(thumb_start, thumb_start + thumb_height)


class TextPane(LinePane, can_focus=True):
    """A `LinePane` of word-wrapped paragraphs, which the keyboard scrolls.

    Attributes:
        wrapped_lines: All lines, at the current width.
    """

    BINDINGS = [
        Binding("up", "scroll_lines(-1)", show=False),
        Binding("down", "scroll_lines(1)", show=False),
        Binding("pageup", "scroll_pages(-1)", show=False),
        Binding("pagedown", "scroll_pages(1)", show=False),
        Binding("home", f"scroll_lines({-_MAX_ROW_OFFSET})", show=False),
        Binding("end", f"scroll_lines({_MAX_ROW_OFFSET})", show=False),
    ]

    wrapped_lines: Sequence[Line] = ()
    _paragraph_renderer: Callable[[int], Iterable[Line]] | None = None
    _wrapped_size: Size | None = None

    def set_paragraphs(self, paragraphs: Iterable[Line]) -> None:
        """Replace the content with `paragraphs`."""
        paragraph_list = list(paragraphs)
        self.set_paragraph_renderer(lambda _: paragraph_list)

    def set_paragraph_renderer(self, render_paragraphs: Callable[[int], Iterable[Line]]) -> None:
        """Replace the content with the result of `render_paragraphs`, which takes the available width."""
        self._paragraph_renderer = render_paragraphs
        self._wrapped_size = None
        self.refresh_lines()

    @override
    def _update_visible_lines(self, size: Size) -> None:
        if size and size != self._wrapped_size:
            self._wrapped_size = size
            lines = self._wrap_paragraphs(size.width - SCROLLBAR_WIDTH)
            self.wrapped_lines = lines if len(lines) > size.height else self._wrap_paragraphs(size.width)
            self._line_count = len(self.wrapped_lines)
            self._line_renderer = lambda line_index, _: self.wrapped_lines[line_index]
        super()._update_visible_lines(size)

    def _wrap_paragraphs(self, width: int) -> list[Line]:
        paragraphs = () if self._paragraph_renderer is None else self._paragraph_renderer(width)
        return [line for paragraph in paragraphs for line in wrap_line(paragraph, width)]

    def action_scroll_lines(self, line_offset: int) -> None:
        """Scroll down by `line_offset` lines, or up if it is negative."""
        if not self._is_scrollable:
            # The key then scrolls the enclosing container.
            raise SkipAction
        self.scroll_to_line(self._first_visible_line + line_offset)

    def action_scroll_pages(self, page_offset: int) -> None:
        """Scroll down by `page_offset` pane heights, or up if it is negative."""
        self.action_scroll_lines(page_offset * self.size.height)


class RowPane(LinePane, can_focus=True):
    """A `LinePane` with a cursor on one of its rows. Header and footer lines scroll with the rows but take no cursor.

    Attributes:
        cursor: The index of the highlighted row.
        row_count: The number of rows, excluding header and footer lines.
    """

    BINDINGS = [
        Binding("up,k", "move_cursor(-1)", show=False),
        Binding("down,j", "move_cursor(1)", show=False),
        Binding("pageup", "move_page(-1)", show=False),
        Binding("pagedown", "move_page(1)", show=False),
        Binding("home", f"move_cursor({-_MAX_ROW_OFFSET})", show=False),
        Binding("end", f"move_cursor({_MAX_ROW_OFFSET})", show=False),
    ]
    ALWAYS_SHOW_CURSOR = False
    """Whether the cursor stays visible while another widget has the focus."""
    ACTIVATION_CLICK_COUNT = 2
    """The number of consecutive clicks that activate a row."""

    @dataclass
    class CursorMoved(Message):
        """Posted when a key or a click moves the cursor of `pane`."""

        pane: "RowPane"

    @dataclass
    class RowActivated(Message):
        """Posted when a row of `pane` is activated by a click."""

        pane: "RowPane"

    cursor = 0
    row_count = 0
    _header_line_count = 0

    @property
    def cursor_line(self) -> int:
        """The cursor's offset from the first visible line."""
        return self.get_row_lines(self.cursor).start - self._first_visible_line

    @property
    def is_cursor_visible(self) -> bool:
        """Whether a row is highlighted."""
        return self.row_count > 0 and (self.has_focus or self.ALWAYS_SHOW_CURSOR)

    def set_rows(
        self,
        row_count: int,
        render_line: LineRenderer,
        *,
        cursor: int | None = None,
        header_line_count: int = 0,
        footer_line_count: int = 0,
    ) -> None:
        """Replace the content.

        Args:
            row_count: The number of rows that the cursor can be on.
            render_line: Renders header lines, rows and footer lines, indexed from the first header line.
            cursor: The row to highlight, or None to keep the current one. It is clamped to the rows.
            header_line_count: The number of lines before the first row.
            footer_line_count: The number of lines after the last row.
        """
        self.row_count = row_count
        self._header_line_count = header_line_count
        self._set_cursor(self.cursor if cursor is None else cursor)
        self.set_lines(header_line_count + row_count + footer_line_count, render_line)

    def get_row_lines(self, row_index: int) -> range:
        """Return the line indices of the row at `row_index`. A subclass may give a row several lines."""
        line_index = self._header_line_count + row_index
        return range(line_index, line_index + 1)

    def find_row(self, line_index: int) -> int | None:
        """Return the index of the row that covers `line_index`, or None if no row does."""
        row_index = bisect_right(range(self.row_count), line_index, key=lambda row: self.get_row_lines(row).stop)
        return row_index if row_index < self.row_count and line_index in self.get_row_lines(row_index) else None

    def _set_cursor(self, row_index: int) -> None:
        """Move the cursor and scroll it into view. The first row also scrolls the header into view."""
        self.cursor = max(0, min(row_index, self.row_count - 1))
        lines = self.get_row_lines(self.cursor)
        height = self.size.height
        min_first_line = lines.stop - height if height else 0
        max_first_line = lines.start if self.cursor else 0
        self._first_visible_line = min(max(self._first_visible_line, min_first_line), max_first_line)

    @override
    def get_line_background(self, line_index: int) -> str:
        if line_index not in self.get_row_lines(self.cursor) or not self.is_cursor_visible:
            return PLAIN
        if self.app.no_color or self.app.current_theme.ansi:
            return _MONOCHROME_CURSOR_STYLE
        return _CURSOR_STYLE

    @override
    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self.refresh_lines()

    def action_move_cursor(self, row_offset: int) -> None:
        """Move the cursor down by `row_offset` rows, or up if it is negative."""
        self._set_cursor(self.cursor + row_offset)
        self.refresh_lines()
        self.post_message(self.CursorMoved(self))

    def action_move_page(self, page_offset: int) -> None:
        """Move the cursor down by `page_offset` pane heights, or up if it is negative."""
        self.action_move_cursor(page_offset * max(1, self.size.height))

    def on_resize(self) -> None:
        self._set_cursor(self.cursor)
        self.refresh_lines()

    async def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is None or self.is_on_scrollbar(event):
            return
        row_index = self.find_row(offset.y + self._first_visible_line)
        if row_index is not None:
            self.action_move_cursor(row_index - self.cursor)
            if event.chain == self.ACTIVATION_CLICK_COUNT:
                self.post_message(self.RowActivated(self))


class ClickableBar(LinePane):
    """A one-line pane that displays a `ClickableLine`."""

    _bar_renderer: Callable[[int], ClickableLine] | None = None

    def set_bar(self, render_bar: Callable[[int], ClickableLine]) -> None:
        """Replace the content with the result of `render_bar`, which takes the available width."""
        self._bar_renderer = render_bar
        self.set_lines(1, lambda _, width: render_bar(width).line)

    async def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if self._bar_renderer is None or offset is None:
            return
        action = self._bar_renderer(self.size.width).find_action(offset.x)
        if action is not None:
            await self.screen.run_action(action)


class WrappedText(Static, LabelledWidget):
    """Styled lines that Textual wraps, for text whose height should follow its content."""

    def __init__(self, *, id: str, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes, markup=False)
        self._styled_lines: Sequence[Line] = ()

    def set_lines(self, *lines: Line) -> None:
        """Replace the content, with one paragraph for each of `lines`. Unchanged content is not repainted."""
        if lines == self._styled_lines:
            return
        self._styled_lines = lines
        paragraphs = []
        for line in lines:
            spans = [(escape_control_characters(text), style) for text, style in line]
            paragraphs.append(Content.assemble(*spans))
        self.update(Content("\n").join(paragraphs), layout=self.styles.auto_dimensions)
