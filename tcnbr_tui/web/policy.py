"""The policy that adapts the app to a remote, untrusted client."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from textual import events
from textual.theme import BUILTIN_THEMES, Theme

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.errors import OutputError, UserError
from tcnbr_tui.heap import trim_heap
from tcnbr_tui.lessons.catalog import list_built_in_lessons
from tcnbr_tui.lessons.loader import Lesson, load_lesson
from tcnbr_tui.session.cart_session import CartSession
from tcnbr_tui.session.events import NotificationPosted
from tcnbr_tui.session.manager import SessionManager
from tcnbr_tui.simulation.commands import Open
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.trips import resolve_trip
from tcnbr_tui.ui.app import TcnbrApp
from tcnbr_tui.ui.dialogs.base import Dialog
from tcnbr_tui.ui.dialogs.export import ExportFormat
from tcnbr_tui.ui.keys.preferences import Preferences
from tcnbr_tui.web.client_store import ClientStore, Document
from tcnbr_tui.web.config import ServerConfig
from tcnbr_tui.web.connection import DOWNLOAD_DIRECTORY_NAME, ConnectionParams, UrlParams
from tcnbr_tui.web.driver import BrowserAttached, BrowserDriver, InputClosed, InputRejected
from tcnbr_tui.web.redaction import redact_message, strip_script_directories
from tcnbr_tui.web.session_policy import WebSessionPolicy

_HEAP_TRIM_INTERVAL_SECONDS = 10


class WebAppPolicy:
    """An `AppPolicy` that restores the client's work, applies URL parameters, and sends exports as downloads.

    Args:
        config: What the server offers.
        engines: An engine for each data set in `config.stores`.
        session_directory: The client's private, temporary directory.
        params: The parameters of the connection that started this worker.

    Attributes:
        progress_store: The client's durable state.
        session_policy: The policy for the app's session manager.
    """

    def __init__(
        self,
        config: ServerConfig,
        engines: Mapping[DataSettings, Engine],
        session_directory: Path,
        params: ConnectionParams,
    ) -> None:
        self.progress_store = ClientStore(config, params.identity)
        self.session_policy = WebSessionPolicy(config, engines, self.progress_store)
        self._config = config
        self._session_directory = session_directory
        self._initial_url_params = params.url_params
        self._stored_lesson_key = self.progress_store.load_document(Document.OPEN_LESSON)

    @property
    def assigned_lesson(self) -> Lesson | None:
        """The served lesson, if any."""
        return self._config.lesson

    @property
    def uses_line_filters(self) -> bool:
        """False: the browser's terminal supports true colour and dim text natively."""
        return False

    def load_preferences(self) -> Preferences:
        """Return the default keys, with the client's stored theme."""
        theme = self.progress_store.load_document(Document.THEME)
        return Preferences(theme) if theme in BUILTIN_THEMES else Preferences()

    def handle_load(self, app: TcnbrApp) -> None:
        """Restore or start the session, and block until it is ready, so that the first screen is rendered once."""
        manager = app.manager
        manager.submit_job(partial(self._restore_own_cart, manager))
        self._open_initial_view(app)
        is_ready = threading.Event()
        manager.command_executor.submit(is_ready.set)
        is_ready.wait()
        app.lessons.sync_page()

    async def handle_mount(self, app: TcnbrApp) -> None:
        """Store each change of theme, and trim the heap now and periodically."""
        manager = app.manager
        app.theme_changed_signal.subscribe(app, partial(self._store_theme, manager))
        app.set_interval(_HEAP_TRIM_INTERVAL_SECONDS, partial(manager.submit_job, trim_heap))
        manager.submit_job(trim_heap)

    def handle_view_change(self, app: TcnbrApp) -> None:
        """Store which lesson is open, if that has changed."""
        lesson_key = _get_open_lesson_key(app)
        if lesson_key != self._stored_lesson_key:
            self._stored_lesson_key = lesson_key
            app.manager.submit_job(partial(self._save_optional_document, Document.OPEN_LESSON, lesson_key))

    def handle_unmount(self, app: TcnbrApp) -> None:
        """Do nothing: every change is stored when it is made."""

    async def intercept_event(self, app: TcnbrApp, event: events.Event) -> bool:
        """Handle the driver's events and drop `AppBlur`. Return whether `event` was consumed."""
        match event:
            case BrowserAttached(params=params):
                _get_driver(app).restore_terminal_modes()
                app.screen.refresh(layout=True)
                if not params.url_params.is_empty:
                    await self._apply_url_params(app, params.url_params)
            case InputRejected(reason=reason):
                if not (isinstance(app.screen, Dialog) and app.screen.show_error(reason)):
                    app.show_message(reason)
            case InputClosed():
                app.exit()
            case _:
                # Each focus change restyles and redraws the whole screen, and the driver posts AppBlur at start-up.
                return isinstance(event, events.AppBlur)
        return True

    def redact_text(self, text: str) -> str:
        """Remove server directories and command-line flags from a message, an error or a lesson's feedback."""
        return redact_message(text)

    async def export_file(self, app: TcnbrApp, export_format: ExportFormat) -> None:
        """Write the export to the session's download directory, and have the browser fetch it."""
        app.manager.submit_job(partial(self._write_download, app, export_format))

    def _restore_own_cart(self, manager: SessionManager) -> None:
        try:
            self.session_policy.restore_own_cart(manager)
        except UserError as error:
            manager.publish_event(NotificationPosted(f"Your cart was not fully restored. {error}"))

    def _open_initial_view(self, app: TcnbrApp) -> None:
        """Open what the URL requests, or else the lesson or the cart that was open, or else a new cart."""
        url_params = self._initial_url_params
        lesson = self._find_initial_lesson() if url_params.is_empty else self._resolve_lesson(url_params.lesson)
        if lesson is not None:
            app.lessons.start_lesson(lesson)
        elif url_params.is_empty:
            app.manager.submit_job(partial(_show_own_cart, app))
        else:
            app.manager.submit_job(partial(self._open_trip, app.manager, url_params.open_command, was_in_lesson=False))

    def _find_initial_lesson(self) -> Lesson | None:
        served_lesson = self._config.lesson
        lesson_key = self._stored_lesson_key
        if lesson_key is None or (served_lesson is not None and lesson_key == served_lesson.key):
            return served_lesson
        return self._resolve_lesson(lesson_key) if lesson_key in list_built_in_lessons() else None

    async def _apply_url_params(self, app: TcnbrApp, url_params: UrlParams) -> None:
        lesson = self._resolve_lesson(url_params.lesson)
        if lesson is not None and lesson.key == _get_open_lesson_key(app):
            return
        await app.pop_to_root_screen()
        app.player.stop()
        if lesson is not None:
            app.lessons.start_lesson(lesson)
            return
        was_in_lesson = app.lessons.runner is not None
        app.lessons.detach_runner()
        app.manager.submit_job(partial(self._open_trip, app.manager, url_params.open_command, was_in_lesson))

    def _open_trip(self, manager: SessionManager, command: Open, was_in_lesson: bool) -> None:
        """On the command thread, apply `command` to the client's own cart, unless that is on the trip already."""
        session = manager.session
        if was_in_lesson:
            session = manager.session if manager.resume_session() else None
        try:
            if session is None:
                session = manager.start_session(self._config.data, self._config.settings)
            if not _is_trip_open(session, command):
                session.apply(command)
        except UserError as error:
            manager.publish_event(NotificationPosted(str(error)))
        manager.publish_view()
        manager.persist_session()

    def _resolve_lesson(self, name: str | None) -> Lesson | None:
        if name is None:
            return None
        if self._config.lesson is not None and name == self._config.lesson_name:
            return self._config.lesson
        return load_lesson(name, Settings(), {})

    def _store_theme(self, manager: SessionManager, theme: Theme) -> None:
        manager.submit_job(partial(self._save_optional_document, Document.THEME, theme.name))

    def _save_optional_document(self, name: Document, content: str) -> None:
        # The store has reported the cause to the server's user, and the client loses no work.
        with suppress(OutputError):
            self.progress_store.save_document(name, content)

    def _write_download(self, app: TcnbrApp, export_format: ExportFormat) -> None:
        """On the command thread, write the export, replacing any earlier one of the same format."""
        path = self._session_directory / DOWNLOAD_DIRECTORY_NAME / f"{export_format.stem}{export_format.suffix}"
        export_format.write(app.manager.active_session, path, True)
        if path.suffix == ".tcnbr":
            path.write_bytes(strip_script_directories(path.read_bytes().decode()).encode())
        app.call_later(_start_download, app, path.name)


def _show_own_cart(app: TcnbrApp) -> None:
    """On the command thread, publish the restored cart, or start a session if there is none."""
    if app.manager.session is None:
        app.start_initial_session()
    else:
        app.manager.publish_view()


def _get_open_lesson_key(app: TcnbrApp) -> str:
    runner = app.lessons.runner
    return "" if runner is None else runner.lesson.key


def _is_trip_open(session: CartSession, command: Open) -> bool:
    """A `command` without a trip matches any trip of its customer."""
    if not session.cart.is_open:
        return False
    open_trip = session.cart.state.trip
    requested_trip = resolve_trip(session.engine.store, command)
    return requested_trip.customer == open_trip.customer if command.trip is None else requested_trip == open_trip


def _start_download(app: TcnbrApp, file_name: str) -> None:
    _get_driver(app).request_download(file_name)
    app.show_message(f"Your browser is saving {file_name}")


def _get_driver(app: TcnbrApp) -> BrowserDriver:
    # Textual has no public accessor for the driver.
    driver = app._driver
    assert isinstance(driver, BrowserDriver)
    return driver
