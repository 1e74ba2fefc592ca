"""The generic menu, and the menus of actions, screens and themes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from rich.cells import cell_len
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.geometry import Size
from typing_extensions import override

from tcnbr_tui.scripting.screens import ScreenName
from tcnbr_tui.text import escape_control_characters
from tcnbr_tui.ui.dialogs.base import MAX_NARROW_WIDTH, Dialog, KeyHint
from tcnbr_tui.ui.keys.actions import KeyLookup, get_action_groups
from tcnbr_tui.ui.registry import SCREENS
from tcnbr_tui.ui.widgets.panes import RowPane
from tcnbr_tui.ui.widgets.text import HEADING, MUTED, PLAIN, STRONG, Line, fit_text, wrap_text

_COLUMN_GAP = 2
_DESCRIPTION_INDENT = 2
# The border and the padding on both sides of the list, and its scroll bar.
_FRAME_WIDTH = 5
# The border above and below the list, with and without padding.
_FRAME_HEIGHT = 4
_NARROW_FRAME_HEIGHT = 2
_MIN_BOX_WIDTH = 44
_MIN_BOX_WIDTH_WITH_TEXT = 60
_MAX_BOX_WIDTH = 84


@dataclass(frozen=True)
class MenuItem:
    """A row of a menu.

    Attributes:
        label: The row's text.
        on_select: Called after the menu has closed. It may be a coroutine function. None makes the row a heading.
        description: Dimmed text in a second column, or below `label` if the menu is too narrow.
        key: The key that has the same effect outside the menu, for a first column.
    """

    label: str
    on_select: Callable[[], object] | None
    description: str = ""
    key: str = ""


class MenuPane(RowPane):
    """The lines of a menu. Each selectable item is a row, and the arrow keys wrap around."""

    BINDINGS = [Binding("up,k", "cycle_cursor(-1)"), Binding("down,j", "cycle_cursor(1)"), Binding("enter", "activate")]
    ALWAYS_SHOW_CURSOR = True
    ACTIVATION_CLICK_COUNT = 1

    _lines_by_row: Sequence[range] = (range(0),)

    def set_menu_lines(self, lines: Sequence[Line], lines_by_row: Sequence[range]) -> None:
        """Display `lines`. `lines_by_row` has the line indices of each row, and any other line takes no cursor."""
        self._lines_by_row = lines_by_row
        row_count = len(lines_by_row)
        self.set_rows(row_count, lambda line_index, _: lines[line_index], footer_line_count=len(lines) - row_count)

    @override
    def get_row_lines(self, row_index: int) -> range:
        return self._lines_by_row[row_index]

    def action_cycle_cursor(self, row_offset: int) -> None:
        self.action_move_cursor((self.cursor + row_offset) % self.row_count - self.cursor)

    def action_activate(self) -> None:
        self.post_message(self.RowActivated(self))


class Menu(Dialog):
    """A dialog for selecting one item.

    Args:
        title: The dialog's title.
        items: The headings and the selectable items, of which there must be at least one.
        highlighted_index: The initial position of the cursor among the selectable items.
        text: A paragraph above the items.
    """

    KEY_HINTS = (KeyHint("enter", "choose"), KeyHint("escape", "cancel"))

    def __init__(self, title: str, items: Sequence[MenuItem], highlighted_index: int = 0, *, text: str = "") -> None:
        super().__init__(title, self.KEY_HINTS)
        self._items = items
        self._item_callbacks = [item.on_select for item in items if item.on_select is not None]
        self._text = text
        self._layout = _MenuLayout(items)
        min_width = _MIN_BOX_WIDTH_WITH_TEXT if text else _MIN_BOX_WIDTH
        self._preferred_width = min(max(self._layout.single_line_width + _FRAME_WIDTH, min_width), _MAX_BOX_WIDTH)
        self._box.styles.width = self._preferred_width
        self._pane = MenuPane()
        self._pane.cursor = highlighted_index
        self._terminal_size: Size | None = None

    def compose_body(self) -> ComposeResult:
        """Yield the pane with the paragraph and the items."""
        yield self._pane

    def close_and_call(self, callback: Callable[[], object]) -> None:
        """Close the menu and then call `callback`, unless the menu is already closed."""
        if self.close_if_active():
            self.app.call_later(callback)

    def on_row_pane_row_activated(self) -> None:
        self.close_and_call(self._item_callbacks[self._pane.cursor])

    def on_mount(self) -> None:
        self._fit_lines(self.app.size)

    def on_resize(self, event: events.Resize) -> None:
        self._fit_lines(event.size)

    def _fit_lines(self, terminal_size: Size) -> None:
        if terminal_size == self._terminal_size:
            return
        self._terminal_size = terminal_size
        width = min(terminal_size.width, self._preferred_width) - _FRAME_WIDTH
        lines = [*wrap_text(self._text, width, PLAIN)[: terminal_size.height // 2], []] if self._text else []
        lines_by_row = []
        for item in self._items:
            start = len(lines)
            lines += self._layout.render_item(item, width)
            if item.on_select is not None:
                lines_by_row.append(range(start, len(lines)))
        frame_height = _NARROW_FRAME_HEIGHT if terminal_size.width <= MAX_NARROW_WIDTH else _FRAME_HEIGHT
        self._pane.styles.height = max(min(len(lines), terminal_size.height - frame_height), 1)
        self._pane.set_menu_lines(lines, lines_by_row)


class _MenuLayout:
    """Aligns the keys, labels and descriptions of `items` in columns, and wraps them between words."""

    def __init__(self, items: Sequence[MenuItem]) -> None:
        self._key_width = max((cell_len(item.key) + 1 for item in items if item.key), default=0)
        self._label_width = max(cell_len(escape_control_characters(item.label)) for item in items)
        description_width = max(
            (cell_len(item.description) + _COLUMN_GAP for item in items if item.description), default=0
        )
        self.single_line_width = self._key_width + self._label_width + description_width

    def render_item(self, item: MenuItem, width: int) -> list[Line]:
        if item.on_select is None:
            return [[(item.label, HEADING)]]
        text_width = width - self._key_width
        if width >= self.single_line_width:
            label = fit_text(item.label, self._label_width)
            description = " " * _COLUMN_GAP + escape_control_characters(item.description) if item.description else ""
            lines: list[Line] = [[(label, PLAIN), (description, MUTED)]]
        else:
            lines = wrap_text(item.label, text_width, PLAIN)
            if item.description:
                description_lines = wrap_text(item.description, text_width - _DESCRIPTION_INDENT, MUTED)
                lines.extend([(" " * _DESCRIPTION_INDENT, PLAIN), *line] for line in description_lines)
        return [
            [(fit_text("" if index else item.key, self._key_width), STRONG), *line] for index, line in enumerate(lines)
        ]


def create_action_menu(screen_name: ScreenName, key_lookup: KeyLookup, run_action: Callable[[str], object]) -> Menu:
    """Return a menu of all actions of the screen `screen_name`, which passes the selected handler to `run_action`."""
    items = []
    for heading, actions in get_action_groups(screen_name).items():
        items.append(MenuItem(heading, None))
        items.extend(
            MenuItem(action.title, partial(run_action, action.handler), key=key_lookup(action.id))
            for action in actions
            if action.id != "menu"
        )
    return Menu("All actions", items)


def create_screen_menu(key_lookup: KeyLookup, navigate_to: Callable[[ScreenName], object]) -> Menu:
    """Return a menu of all screens with their keys, which passes the selected name to `navigate_to`."""
    items = [
        MenuItem(definition.title, partial(navigate_to, name), key=key_lookup(name))
        for name, definition in SCREENS.items()
    ]
    return Menu("Screens", items)


def create_theme_menu(app: App[Any]) -> Menu:
    """Return a menu that sets the theme of `app`, with the cursor on the current theme."""

    def set_theme(name: str) -> None:
        app.theme = name

    themes = [theme for _, theme in sorted(app.available_themes.items())]
    items = []
    for theme in themes:
        brightness = "dark" if theme.dark else "light"
        items.append(MenuItem(theme.name, partial(set_theme, theme.name), brightness))
    return Menu("Theme", items, themes.index(app.current_theme))
