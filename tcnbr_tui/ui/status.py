"""The app's transient message and its status text."""

from collections.abc import Callable
from functools import partial
from typing import Any

from textual.app import App
from textual.timer import Timer

from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.session.manager import SessionManager
from tcnbr_tui.text import render_bar

# Both in seconds.
_BUSY_INDICATOR_DELAY = 0.2
_MIN_MESSAGE_DURATION = 3
_MESSAGE_CHARACTERS_PER_SECOND = 25
_PROGRESS_BAR_WIDTH = 12


class StatusDisplay:
    """Holds the texts that report on background work. It replaces Textual's toasts, which are never garbage-collected.

    Args:
        app: Supplies the timers.
        manager: The source of the background work.
        on_change: Called after either text has changed.

    Attributes:
        status: The progress of slow work, or "".
        message: The transient message, or "".
    """

    def __init__(self, app: App[Any], manager: SessionManager, on_change: Callable[[], None]) -> None:
        self.status = "Opening the data…"
        self.message = ""
        self._app = app
        self._manager = manager
        self._on_change = on_change
        self._message_timer: Timer | None = None

    def show_message(self, text: str) -> None:
        """Display `text` for a time that depends on its length. An empty string clears the message."""
        self.message = text
        if self._message_timer is not None:
            self._message_timer.stop()
            self._message_timer = None
        if text:
            duration = _MIN_MESSAGE_DURATION + len(text) / _MESSAGE_CHARACTERS_PER_SECOND
            self._message_timer = self._app.set_timer(duration, partial(self.show_message, ""))
        self._on_change()

    def show_progress(self, task: str, fraction: float) -> None:
        """Display a progress bar for `task`, or remove it if `fraction` is 1."""
        self.status = ""
        if fraction < 1:
            self.status = f"{task} ▕{render_bar(fraction, _PROGRESS_BAR_WIDTH)}▏ {fraction:.0%}"
        self._on_change()

    def schedule_busy_indicator(self) -> None:
        """Display "Working…" after a short delay, unless a new view has been published by then."""
        self._app.set_timer(_BUSY_INDICATOR_DELAY, partial(self._show_busy_indicator, self._manager.view))

    def _show_busy_indicator(self, view_at_submission: SessionView | None) -> None:
        if self._manager.has_pending_jobs and self._manager.view is view_at_submission and not self.status:
            self.status = "Working…"
            self._on_change()
