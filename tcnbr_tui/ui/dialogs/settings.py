"""The settings dialog, which is generated from the option declarations and applies each change immediately.

The options are rendered as rows of one pane, with a single input positioned over the selected row. One widget per
option would be slow to mount. Only the group of the selected option is expanded.
"""

from typing import NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.message import Message
from textual.suggester import SuggestFromList
from textual.widgets import Input
from typing_extensions import override

from tcnbr_tui.config.options import Option
from tcnbr_tui.config.value_types import AMOUNT, make_choice_type
from tcnbr_tui.session.manager import SessionManager
from tcnbr_tui.simulation.commands import Set
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.ui.dialogs.base import ChoiceBar, Dialog, KeyHint
from tcnbr_tui.ui.dialogs.option_groups import group_applicable_options
from tcnbr_tui.ui.dialogs.prompt import remove_thousands_separators
from tcnbr_tui.ui.widgets.panes import RowPane, WrappedText
from tcnbr_tui.ui.widgets.text import ERROR, HEADING, KEY, MUTED, PLAIN, STRONG, Line, fit_text, truncate_line

_KEY_HINTS = (
    KeyHint("up,down", "move"),
    KeyHint("left,right", "choose"),
    KeyHint("enter", "apply"),
    KeyHint("escape", "close"),
)
_NAME_WIDTH = 20
_GROUP_WIDTH = 16
_PRESET = Option(
    "preset",
    None,
    make_choice_type("paper"),
    "Enter sets the scorer, the candidates, the value, the budget and the swap rule as in the paper.",
    "preset",
)


class _Row(NamedTuple):
    """An option's row, or the heading of `group` if `name` is None."""

    group: str
    name: str | None = None


class OptionPane(RowPane, can_focus=False):
    """The rows of the settings dialog."""

    class Scrolled(Message):
        """Posted when the viewport has moved."""

    @override
    def scroll_by(self, notches: int) -> None:
        """Move the selection and not the viewport, so that the wheel also reaches the collapsed groups."""
        self.app.simulate_key("down" if notches > 0 else "up")

    @override
    def scroll_to_line(self, line_index: int) -> None:
        super().scroll_to_line(line_index)
        self.post_message(self.Scrolled())


class SettingsDialog(Dialog):
    """Edits the cart's settings.

    Args:
        manager: Receives a `Set` command for each change.
        settings: The values to display initially.
    """

    BINDINGS = [
        Binding("up,shift+tab", "move_selection(-1)", priority=True),
        Binding("down,tab", "move_selection(1)", priority=True),
        Binding("pageup", "move_to_group(-1)", priority=True),
        Binding("pagedown", "move_to_group(1)", priority=True),
        Binding("left", "cycle_choice(-1)"),
        Binding("right,enter,space", "cycle_choice(1)"),
    ]

    def __init__(self, manager: SessionManager, settings: Settings) -> None:
        super().__init__("Settings", _KEY_HINTS)
        self._manager = manager
        self._options = Settings.get_options() | {_PRESET.name: _PRESET}
        self._values = _format_settings(settings)
        self._default_values = _format_settings(Settings())
        self._selected_option = next(iter(self._options.values()))
        self._groups: dict[str, list[str]] = {}
        self._rows: list[_Row] = []
        self._option_pane = OptionPane()
        self._input = Input(compact=True)
        self._choice_bar = ChoiceBar()
        self._hint = WrappedText(id="hint")

    @property
    def _accepts_text(self) -> bool:
        return not self._selected_option.value_type.choices_only

    @property
    def _option_names(self) -> list[str]:
        return [name for names in self._groups.values() for name in names]

    @property
    def _selected_group(self) -> str:
        return next(group for group, names in self._groups.items() if self._selected_option.name in names)

    def compose_body(self) -> ComposeResult:
        """Yield the option rows, the input, and the selected option's choices and help text."""
        yield Container(self._option_pane, self._input, id="fields")
        yield self._choice_bar
        yield self._hint

    def sync_with_session(self) -> None:
        """Display the cart's actual settings, preserving any input that has not been submitted."""
        view = self._manager.view
        if view is None:
            return
        name = self._selected_option.name
        is_input_unchanged = self._input.value == self._values[name]
        self._values = _format_settings(view.state.settings)
        if is_input_unchanged and self._input.value != self._values[name]:
            self._input.value = self._values[name]
            self._input.select_all()
        self._update_rows()

    def show_error(self, text: str) -> bool:
        """Revert the rejected value, and display `text` in place of the help text."""
        self.sync_with_session()
        self._hint.set_lines([(text, ERROR)])
        return True

    def on_mount(self) -> None:
        self._select_option(self._selected_option.name)

    def on_input_submitted(self) -> None:
        self._submit_input()

    def on_choice_bar_selected(self, message: ChoiceBar.Selected) -> None:
        self._input.value = message.value
        self._submit_value(message.value)

    def on_row_pane_cursor_moved(self) -> None:
        group, name = self._rows[self._option_pane.cursor]
        if name != self._selected_option.name:
            self._submit_input()
            clicked_name = name or self._groups[group][0]
            # The submitted value may have hidden the clicked option, as another scorer hides its predecessor's.
            self._select_option(clicked_name if clicked_name in self._option_names else self._selected_option.name)

    def on_line_pane_resized(self) -> None:
        self._align_input()

    def on_option_pane_scrolled(self) -> None:
        self._align_input()

    def action_move_selection(self, offset: int) -> None:
        self._submit_input()
        names = self._option_names
        self._select_option(names[(names.index(self._selected_option.name) + offset) % len(names)])

    def action_move_to_group(self, offset: int) -> None:
        self._submit_input()
        groups = list(self._groups)
        group = groups[(groups.index(self._selected_group) + offset) % len(groups)]
        self._select_option(self._groups[group][0])

    def action_cycle_choice(self, offset: int) -> None:
        if self._accepts_text:
            return
        choices = self._selected_option.value_type.choices
        value = self._values[self._selected_option.name]
        index = choices.index(value) + offset if value in choices else 0
        self._submit_value(choices[index % len(choices)])

    def action_close(self) -> None:
        self._submit_input()
        super().action_close()

    def _select_option(self, name: str) -> None:
        """Expand the group of option `name`, and show its help text, and the input if it accepts free text."""
        option = self._selected_option = self._options[name]
        self._hint.set_lines([(option.help, MUTED)])
        self._input.display = self._accepts_text
        self.set_focus(self._input if self._accepts_text else None)
        self._input.suggester = SuggestFromList(option.value_type.choices)
        self._input.value = self._values[name]
        self._input.select_all()
        self._update_rows()

    def _update_rows(self) -> None:
        option = self._selected_option
        groups = group_applicable_options(self._values) | {_PRESET.group: [_PRESET.name]}
        # A view from before a queued change may lack the selected option. The next view has it again.
        if any(option.name in names for names in groups.values()):
            self._groups = groups
        selected_group = self._selected_group
        self._rows = []
        for group, names in self._groups.items():
            self._rows.append(_Row(group))
            if group == selected_group:
                self._rows.extend(_Row(group, name) for name in names)
        cursor = self._rows.index(_Row(selected_group, option.name))
        self._option_pane.set_rows(len(self._rows), self._render_row, cursor=cursor)
        self._choice_bar.set_choices(option.value_type.choices, self._values[option.name])
        self._align_input()

    def _render_row(self, row_index: int, width: int) -> Line:
        group, name = self._rows[row_index]
        if name is None:
            return truncate_line(self._render_heading(group), width)
        is_selected = name == self._selected_option.name
        value = self._values[name]
        if is_selected and not self._accepts_text:
            value = f"‹ {value} ›"
        return [
            (fit_text(f"  {name}", _NAME_WIDTH), KEY if is_selected else MUTED),
            (fit_text(value, width - _NAME_WIDTH), STRONG if is_selected else PLAIN),
        ]

    def _render_heading(self, group: str) -> Line:
        """Render a group's name. A collapsed group also names its options, starting with the changed values."""
        if group == self._selected_group:
            return [(f"▾ {group}", HEADING)]
        names = [name for name in self._groups[group] if name != _PRESET.name]
        changed_names = [name for name in names if self._values[name] != self._default_values[name]]
        line: Line = [(f"▸ {group} ".ljust(_GROUP_WIDTH), HEADING)]
        line.extend((f"{name} {self._values[name]}  ", STRONG) for name in changed_names)
        line.append(("  ".join(name for name in names if name not in changed_names), MUTED))
        return line

    def _align_input(self) -> None:
        self._input.styles.offset = (_NAME_WIDTH, self._option_pane.cursor_line)
        self._input.styles.width = max(self._option_pane.size.width - _NAME_WIDTH - 1, 1)

    def _submit_input(self) -> None:
        if not self._accepts_text:
            return
        if self._selected_option.value_type.metavar.startswith(AMOUNT.metavar):
            self._input.value = remove_thousands_separators(self._input.value)
        self._submit_value(self._input.value)

    def _submit_value(self, text: str) -> None:
        """Set the selected option if `text` differs from its displayed value. Blank text selects the default."""
        option = self._selected_option
        if text != self._values[option.name]:
            self._values[option.name] = text
            self._manager.submit_command(Set(option.name, text.strip() or option.default))
            self._update_rows()


def _format_settings(settings: Settings) -> dict[str, str]:
    values = settings.format_values() | {_PRESET.name: "use the paper's"}
    if not settings.candidate_count:
        # "none" would read as zero candidates, whereas it means no limit.
        values["candidates"] = "all"
    return values
