"""The base class of the dialogs, and their clickable text."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.message import Message
from textual.style import Style
from textual.widgets import Static
from typing_extensions import override

from tcnbr_tui.ui.widgets.borders import BORDER_LABEL_MARGIN, LabelledContainer
from tcnbr_tui.ui.widgets.panes import WrappedText
from tcnbr_tui.ui.widgets.screens import ShadedModalScreen
from tcnbr_tui.ui.widgets.text import KEY, PLAIN, ClickableLine, Line, measure_line

STYLESHEET_PATH = Path(__file__).with_name("dialogs.tcss")
MAX_NARROW_WIDTH = 63
"""In a terminal of at most this width, a dialog has less padding."""

_KEY_SYMBOLS = {"up": "↑", "down": "↓", "left": "←", "right": "→", "escape": "esc"}


class KeyHint(NamedTuple):
    """A hint in a dialog's bottom border. A click on a key presses it, and a click on `label` presses the last key.

    Attributes:
        keys: Comma-separated Textual key names.
        label: What the keys do.
    """

    keys: str
    label: str

    def render_parts(self) -> list[tuple[Line, str | None]]:
        """Return the text of each key and of the label, with the action that a click on it runs."""
        keys = self.keys.split(",")
        parts = [*((_KEY_SYMBOLS.get(key, key), key) for key in keys), (f" {self.label}", keys[-1])]
        return [([(text, PLAIN)], f"app.simulate_key('{key}')") for text, key in parts]


class ChoiceBar(Static):
    """A wrapping row of values that can be clicked."""

    class Selected(Message):
        """Posted when `value` is clicked."""

        def __init__(self, value: str) -> None:
            super().__init__()
            self.value = value

    def set_choices(self, choices: Iterable[str], current_value: str | None = None) -> None:
        """Display `choices`, with `current_value` highlighted."""
        labels = [
            Content.styled(choice, "bold reverse" if choice == current_value else KEY).stylize(
                Style.from_meta({"choice": choice})
            )
            for choice in choices
        ]
        self.update(Content("  ").join(labels))

    def on_click(self, event: events.Click) -> None:
        if "choice" in event.style.meta:
            self.post_message(self.Selected(event.style.meta["choice"]))


class Dialog(ShadedModalScreen):
    """A titled box above the current screen, which Escape or a click outside it closes.

    Args:
        title: The text in the top border.
        key_hints: The hints in the bottom border. A narrow box omits the first ones.

    Attributes:
        reminder: A line to display above the body, such as a task that the dialog covers. Set it before mounting.
    """

    ALLOW_SELECT = False
    BINDINGS = [Binding("escape", "close", priority=True)]

    class Cancelled(Message):
        """Posted to the app when the user closes a dialog without a selection."""

    def __init__(self, title: str, key_hints: Sequence[KeyHint]) -> None:
        super().__init__()
        self.reminder: Line = []
        self._box = _DialogBox(title, key_hints)
        self._apply_width(self.app.size.width)

    @override
    def compose(self) -> ComposeResult:
        with self._box:
            if self.reminder:
                reminder = WrappedText(id="reminder")
                reminder.set_lines(self.reminder)
                yield reminder
            yield from self.compose_body()

    def compose_body(self) -> ComposeResult:
        """Yield the widgets inside the box. Every subclass must implement this."""
        raise NotImplementedError

    def sync_with_session(self) -> None:
        """Update the dialog after the session's view has changed. The default does nothing."""

    def show_error(self, text: str) -> bool:
        """Display the error message `text` of a failed command, if this dialog supports that.

        Returns:
            Whether it was displayed. If not, the app displays it on the screen underneath.
        """
        return False

    def close_if_active(self) -> bool:
        """Dismiss the dialog.

        Returns:
            False if it was already closed.
        """
        if not self.is_active:
            return False
        self.dismiss()
        return True

    def handle_outside_click(self) -> None:
        """Respond to a click outside the box. The default closes the dialog."""
        self.action_close()

    def action_close(self) -> None:
        if self.close_if_active():
            self.app.post_message(self.Cancelled())

    def on_click(self, event: events.Click) -> None:
        if not self._box.region.contains_point(event.screen_offset):
            self.handle_outside_click()

    def on_resize(self, event: events.Resize) -> None:
        self._apply_width(event.size.width)

    def _apply_width(self, terminal_width: int) -> None:
        self.set_class(terminal_width <= MAX_NARROW_WIDTH, "-narrow-dialog")


class _DialogBox(LabelledContainer):
    """Omits the first key hints until the others fit in the bottom border."""

    def __init__(self, title: str, key_hints: Sequence[KeyHint]) -> None:
        super().__init__(id="dialog")
        self._title_text = title
        self._key_hints = key_hints
        self._fit_key_hints(self.app.size.width)

    def on_resize(self) -> None:
        self._fit_key_hints(self.outer_size.width)

    def _fit_key_hints(self, box_width: int) -> None:
        key_hints = list(self._key_hints)
        while len(key_hints) > 1 and measure_line(_join_key_hints(key_hints).line) > box_width - BORDER_LABEL_MARGIN:
            del key_hints[0]
        self.set_border_labels(self._title_text, _join_key_hints(key_hints))


def _join_key_hints(key_hints: Sequence[KeyHint]) -> ClickableLine:
    parts: list[tuple[Line, str | None]] = []
    for key_hint in key_hints:
        if parts:
            parts.append(([(" · ", PLAIN)], None))
        parts.extend(key_hint.render_parts())
    return ClickableLine.from_parts(parts)
