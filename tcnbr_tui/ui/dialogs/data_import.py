"""The import dialog, which asks how to read an ambiguous data file and previews each answer."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding

from tcnbr_tui.config.data import COLUMN_ROLES, DataSettings
from tcnbr_tui.dataset.ambiguity import AmbiguousDataError
from tcnbr_tui.dataset.preview import assign_column_role, format_command_line
from tcnbr_tui.errors import DataError, UserError
from tcnbr_tui.session.data_import import AnswerPreview, AnswerPreviewer, ImportStep
from tcnbr_tui.session.manager import SessionManager
from tcnbr_tui.text import escape_control_characters
from tcnbr_tui.ui.dialogs.base import Dialog, KeyHint
from tcnbr_tui.ui.dialogs.import_tables import render_columns, render_result
from tcnbr_tui.ui.dialogs.menu import Menu, MenuItem
from tcnbr_tui.ui.widgets.panes import SCROLLBAR_WIDTH, LinePane, RowPane, WrappedText
from tcnbr_tui.ui.widgets.text import (
    ERROR,
    KEY,
    MUTED,
    PLAIN,
    STRONG,
    WARNING,
    Line,
    measure_line,
    truncate_line,
    wrap_text,
)

_KEY_HINTS = (
    KeyHint("up,down", "move"),
    KeyHint("tab", "roles"),
    KeyHint("enter", "choose"),
    KeyHint("escape", "back"),
)
_WHEEL_NOTCHES_PER_PAGE = 2


@dataclass(frozen=True)
class _Answer:
    label: str
    settings: DataSettings
    evidence: str = ""


class ImportDialog(Dialog):
    """Displays the open question, its answers, the file's columns, and what the highlighted answer gives.

    Args:
        manager: Builds the previews on its command thread.
        first_step: The dataset options, and the error that they caused.
        open_data: Called with options that leave no question open. The dialog stays until the data is open.
        on_cancel: Called after Escape has closed the dialog at its first step.
    """

    AUTO_FOCUS = "#answers"
    BINDINGS = [
        Binding("enter", "activate_row"),
        Binding("pageup", "scroll_preview(-1)", priority=True),
        Binding("pagedown", "scroll_preview(1)", priority=True),
    ]

    def __init__(
        self,
        manager: SessionManager,
        first_step: ImportStep,
        open_data: Callable[[DataSettings], object],
        on_cancel: Callable[[], object],
    ) -> None:
        super().__init__(f"Import {Path(str(first_step.settings.data)).name}", _KEY_HINTS)
        self._manager = manager
        self._open_data = open_data
        self._cancel_callback = on_cancel
        self._previewer = AnswerPreviewer()
        self._steps = [first_step]
        self._answers: list[_Answer] = []
        self._answer_preview: AnswerPreview | None = None
        self._is_busy = False
        self._question = WrappedText(id="question")
        self._answer_pane = RowPane(id="answers")
        self._column_pane = RowPane(id="file-columns")
        self._preview_pane = LinePane(id="preview")
        self._command_line = WrappedText(id="command-line")

    @property
    def _highlighted_answer(self) -> _Answer:
        return self._answers[self._answer_pane.cursor]

    def compose_body(self) -> ComposeResult:
        """Yield the question, the answers, the columns, the preview and the command line."""
        yield from (self._question, self._answer_pane, self._column_pane, self._preview_pane, self._command_line)

    def add_step(self, settings: DataSettings, error: DataError | None) -> None:
        """Display the question or the `error` that `settings` lead to. Escape returns to the current step."""
        if settings == self._steps[-1].settings:
            self._steps.pop()
        self._steps.append(ImportStep(settings, error))
        self._show_step()

    def sync_with_session(self) -> None:
        """Close the dialog, since a new view means that the data is open."""
        self.close_if_active()

    def handle_outside_click(self) -> None:
        """Ignore the click, so that it cannot exit the app by accident."""

    def on_mount(self) -> None:
        self._show_step()

    def on_line_pane_resized(self) -> None:
        self._show_preview()

    def on_row_pane_cursor_moved(self, message: RowPane.CursorMoved) -> None:
        if message.pane is self._answer_pane:
            self._load_highlighted_preview()

    async def on_row_pane_row_activated(self) -> None:
        await self.action_activate_row()

    async def action_activate_row(self) -> None:
        if self._is_busy:
            return
        if self._column_pane.has_focus:
            await self._show_role_menu()
        else:
            self._apply_settings(self._highlighted_answer.settings, should_open=True)

    def action_scroll_preview(self, direction: int) -> None:
        self._preview_pane.scroll_by(direction * _WHEEL_NOTCHES_PER_PAGE)

    def action_close(self) -> None:
        if len(self._steps) > 1 and not self._is_busy:
            self._steps.pop()
            self._show_step()
        elif self.close_if_active():
            self.app.call_later(self._cancel_callback)

    def _show_step(self) -> None:
        step = self._steps[-1]
        self._is_busy = False
        self._answers = [
            _Answer(choice.label, choice.apply_to(step.settings), choice.evidence) for choice in step.choices
        ]
        if isinstance(step.error, AmbiguousDataError):
            self._question.set_lines([(step.error.question, STRONG)])
        elif step.error is not None:
            self._question.set_lines([(str(step.error), ERROR)])
            self._answers = [_Answer("Try again", step.settings)]
        else:
            self._question.set_lines([("No question is open.", STRONG)])
            self._answers = [_Answer("Open the data as shown", step.settings)]
        self._answer_pane.styles.height = len(self._answers)
        self._answer_pane.set_rows(len(self._answers), self._render_answer, cursor=0)
        self.set_focus(self._answer_pane)
        self._load_highlighted_preview()

    def _render_answer(self, row: int, width: int) -> Line:
        marker = "◉ " if row == self._answer_pane.cursor else "○ "
        return truncate_line([(marker, KEY), (escape_control_characters(self._answers[row].label), PLAIN)], width)

    def _load_highlighted_preview(self) -> None:
        answer = self._highlighted_answer

        def receive_preview(answer_preview: AnswerPreview) -> None:
            if answer is self._highlighted_answer:
                self._answer_preview = answer_preview
                self._show_preview()

        self._answer_preview = None
        self._show_preview()
        self._command_line.set_lines([("$ ", MUTED), (format_command_line(answer.settings), PLAIN)])
        self._request_preview(answer.settings, receive_preview)

    def _request_preview(self, settings: DataSettings, callback: Callable[[AnswerPreview], None]) -> None:
        """Build the preview of `settings` on the command thread, and pass it to `callback` on the UI thread."""
        self._manager.submit_job(lambda: self.call_later(callback, self._previewer.preview_answer(settings)))

    def _apply_settings(self, settings: DataSettings, *, should_open: bool) -> None:
        """Go to the step that `settings` lead to, or open the data if `should_open` is true and no error is left."""

        def receive_preview(answer_preview: AnswerPreview) -> None:
            if should_open and answer_preview.error is None:
                self._question.set_lines([("Opening the data…", STRONG)])
                self._open_data(settings)
            else:
                self.add_step(settings, answer_preview.error)

        self._is_busy = True
        self._request_preview(settings, receive_preview)

    def _show_preview(self) -> None:
        answer_preview = self._answer_preview
        lines: list[Line] = [[("Reading…", MUTED)]]
        if answer_preview is not None:
            column_lines = render_columns(answer_preview.preview, self._column_pane.size.width - SCROLLBAR_WIDTH)
            self._column_pane.styles.height = len(column_lines) + self._column_pane.gutter.height
            self._column_pane.set_rows(len(column_lines) - 1, lambda row, _: column_lines[row], header_line_count=1)
            lines = self._render_preview(answer_preview, self._preview_pane.size.width - SCROLLBAR_WIDTH)
        self._preview_pane.set_lines(len(lines), lambda row, _: lines[row])

    def _render_preview(self, answer_preview: AnswerPreview, width: int) -> list[Line]:
        answer = self._highlighted_answer
        lines: list[Line] = []
        if measure_line([(answer.label, PLAIN)]) > width - len("◉ "):
            lines.extend(wrap_text(answer.label, width, PLAIN))
        if answer.evidence:
            lines.extend(wrap_text(answer.evidence, width, MUTED))
        if answer_preview.preview.result is None:
            return [*lines, *wrap_text(str(answer_preview.preview.error), width, ERROR)]
        if answer_preview.assumptions:
            labels = "; ".join(choice.label for choice in answer_preview.assumptions)
            lines.extend(wrap_text(f"Another question follows. This assumes: {labels}", width, WARNING))
        return [*lines, *render_result(answer_preview.preview.result, width)]

    async def _show_role_menu(self) -> None:
        if self._answer_preview is None or not self._answer_preview.preview.columns:
            return
        column = self._answer_preview.preview.columns[self._column_pane.cursor]

        def assign_role(role: str | None) -> None:
            try:
                settings = assign_column_role(self._highlighted_answer.settings, column, role)
            except UserError as error:
                self._question.set_lines([(str(error), ERROR)])
            else:
                self._apply_settings(settings, should_open=False)

        roles = [None, *COLUMN_ROLES]
        items = [MenuItem(role or "ignored", partial(assign_role, role)) for role in roles]
        current_role = column.roles[0] if column.roles else None
        await self.app.push_screen(Menu(f"The role of {column.name}", items, roles.index(current_role)))
