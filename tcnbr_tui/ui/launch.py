"""Creates the app for a local user, and runs it in the terminal."""

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from textual import events

from tcnbr_tui.errors import TcnbrError
from tcnbr_tui.lessons.progress import FileProgressStore
from tcnbr_tui.session.policy import LocalSessionPolicy
from tcnbr_tui.ui.app import LaunchOptions, TcnbrApp
from tcnbr_tui.ui.keys.preferences import Preferences, load_preferences

if TYPE_CHECKING:
    from tcnbr_tui.ui.dialogs.export import ExportFormat

# Painting "Opening the data…" would delay a first list that is ready within this many seconds.
_FIRST_VIEW_TIMEOUT = 0.3


class LocalAppPolicy:
    """The `AppPolicy` for a user at their own terminal, who has access to the file system.

    Args:
        autosave: Whether to write each recording to the user's state directory.
    """

    assigned_lesson = None
    progress_store = FileProgressStore()
    uses_line_filters = True

    def __init__(self, *, autosave: bool) -> None:
        self.session_policy = LocalSessionPolicy(autosave=autosave)

    def handle_load(self, app: TcnbrApp) -> None:
        """Start opening the dataset, concurrently with the construction of the first screen."""
        if app.options.lesson is None:
            app.manager.submit_job(app.start_initial_session)
        else:
            app.lessons.start_lesson(app.options.lesson)

    async def handle_mount(self, app: TcnbrApp) -> None:
        """Wait briefly for the first view, so that the first paint can include it."""
        await app.manager.wait_until_idle(_FIRST_VIEW_TIMEOUT)
        app.refresh_screen()

    def handle_view_change(self, app: TcnbrApp) -> None:
        """Do nothing: a local app does not reopen its last view."""

    def handle_unmount(self, app: TcnbrApp) -> None:
        """Do nothing: the recording is saved after each command."""

    async def intercept_event(self, app: TcnbrApp, event: events.Event) -> bool:
        """Consume no events."""
        return False

    def redact_text(self, text: str) -> str:
        """Return `text` unchanged."""
        return text

    async def export_file(self, app: TcnbrApp, export_format: "ExportFormat") -> None:
        """Prompt for a path and write the file there."""
        from tcnbr_tui.ui.dialogs.export import FileExporter

        await FileExporter(app, app.manager, export_format).prompt_for_path()


def create_local_app(options: LaunchOptions, preferences: Preferences) -> TcnbrApp:
    """Return an app with a `LocalAppPolicy`, which autosaves unless `options.is_scripted` is true."""
    return TcnbrApp(options, preferences, LocalAppPolicy(autosave=not options.is_scripted))


def run_terminal_app(options: LaunchOptions, before_hard_exit: Callable[[], None] | None = None) -> None:
    """Run the app until the user quits, then print the paths of its recordings.

    Args:
        options: What to open at start-up.
        before_hard_exit: Called if the process must end with `os._exit`, which skips the caller's clean-up.

    Raises:
        TcnbrError: If the settings file is invalid, or no cart could be opened.
        SystemExit: If the app crashed or received a signal.
    """
    policy = LocalAppPolicy(autosave=not options.is_scripted)
    app = TcnbrApp(options, load_preferences(), policy)
    # Textual writes to stderr, and the terminals that it supports decode UTF-8 regardless of the locale.
    getattr(sys.__stderr__, "reconfigure")(encoding="utf-8", errors="replace")  # noqa: B009
    app.run()
    for path in policy.session_policy.autosave_paths:
        print(f"Recorded in {path}")
    if isinstance(app.return_value, TcnbrError):
        raise app.return_value
    exit_code = app.return_code or 0
    if not app.has_stopped_threads:
        # A thread is still inside a native solver, which would abort the process during interpreter shutdown.
        if before_hard_exit is not None:
            before_hard_exit()
        sys.stdout.flush()
        os._exit(exit_code)
    if exit_code != 0:
        raise SystemExit(exit_code)
