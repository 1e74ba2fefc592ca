"""The Textual app: routes session events to the screens, and global actions to its collaborators."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol

from textual import events
from textual.filter import LineFilter
from textual.message import Message
from textual.screen import Screen
from textual.theme import Theme
from typing_extensions import override

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import TcnbrError, UserError
from tcnbr_tui.files import write_text
from tcnbr_tui.lessons.progress import ProgressStore
from tcnbr_tui.scripting.screens import HOME_SCREEN, SCREEN_SECTIONS, ScreenName
from tcnbr_tui.session.command_factories import is_replay_finished
from tcnbr_tui.session.events import (
    CommandFailed,
    NotificationPosted,
    ProgressUpdated,
    SessionEvent,
    ViewChanged,
    WorkerCrashed,
)
from tcnbr_tui.session.manager import SessionManager
from tcnbr_tui.session.policy import SessionPolicy
from tcnbr_tui.session.runtime_tuning import freeze_gc, link_extension, tune_runtime
from tcnbr_tui.simulation.commands import Open, Undo
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.ui.base_app import BaseApp
from tcnbr_tui.ui.dialogs.base import STYLESHEET_PATH, Dialog
from tcnbr_tui.ui.import_controller import ImportController
from tcnbr_tui.ui.keys.preferences import Preferences, save_theme
from tcnbr_tui.ui.lesson_controller import LessonController
from tcnbr_tui.ui.menu_controller import MenuController
from tcnbr_tui.ui.player import ReplayPlayer
from tcnbr_tui.ui.registry import SCREENS
from tcnbr_tui.ui.screens.base import BaseScreen, ChromeState, ScreenArguments, SolutionRequested
from tcnbr_tui.ui.status import StatusDisplay

if TYPE_CHECKING:
    from tcnbr_tui.lessons.loader import Lesson
    from tcnbr_tui.ui.dialogs.export import ExportFormat
    from tcnbr_tui.ui.dialogs.prompt import Prompt

# In seconds.
_IDLE_POLL_INTERVAL = 0.003

_SOLVER_EXTENSION = "ortools.sat.python.cp_model_helper"
_DIALOG_MODULE_NAMES = ("cart_menus", "examples", "export", "help", "lessons", "search", "settings")
_PRELOADED_MODULES = (
    _SOLVER_EXTENSION,
    "tcnbr_tui.scripting.parser",
    *(f"tcnbr_tui.ui.dialogs.{name}" for name in _DIALOG_MODULE_NAMES),
    *(definition.class_path.partition(":")[0] for definition in SCREENS.values()),
)

_ACTIONS_REQUIRING_CART = frozenset(
    {
        "adjust_speed",
        "navigate_back",
        "navigate_to",
        "reveal_solution",
        "show_action_menu",
        "show_example_menu",
        "show_export_menu",
        "show_hint",
        "show_mode_menu",
        "show_screen_menu",
        "show_trip_menu",
        "submit_answer",
        "toggle_playback",
        "turn_page",
        "undo",
    }
)


@dataclass(frozen=True)
class LaunchOptions:
    """What the app opens at start-up.

    Attributes:
        data: The dataset options.
        settings: The cart's initial settings.
        user: The customer to open. Without a customer or a lesson, the start menu is shown.
        trip: The customer's trip to open, or None for the default trip.
        lesson: A lesson to start in place of the customer's trip.
        store: The dataset, if it is already open.
        is_scripted: Whether a script drives the app. If so, there is no start menu and no autosave, and the
            driver is responsible for `TcnbrApp.last_error`.
        overwrite: Whether a script's `screenshot` may replace an existing file.
        guest: Whether to open a cart with no history in place of a customer's.
    """

    data: DataSettings
    settings: Settings
    user: str | None = None
    trip: str | None = None
    lesson: "Lesson | None" = None
    store: Store | None = None
    is_scripted: bool = False
    overwrite: bool = False
    guest: bool = False


class AppPolicy(Protocol):
    """The app behaviour that differs between a terminal and a browser. The methods run on the UI thread."""

    @property
    def session_policy(self) -> SessionPolicy:
        """The policy for the app's `SessionManager`."""

    @property
    def assigned_lesson(self) -> "Lesson | None":
        """The lesson that a teacher has assigned, if any."""

    @property
    def progress_store(self) -> ProgressStore:
        """Where the user's recording of each lesson is kept."""

    @property
    def uses_line_filters(self) -> bool:
        """Whether Textual adapts colours and dim text to the terminal."""

    def handle_load(self, app: "TcnbrApp") -> None:
        """Run before the first screen is built."""

    async def handle_mount(self, app: "TcnbrApp") -> None:
        """Run before the app accepts keys and paints for the first time."""

    def handle_view_change(self, app: "TcnbrApp") -> None:
        """Run when the session manager has published a view, as after a command or the start or end of a lesson."""

    def handle_unmount(self, app: "TcnbrApp") -> None:
        """Run at exit, while the session manager still accepts jobs."""

    async def intercept_event(self, app: "TcnbrApp", event: events.Event) -> bool:
        """Inspect `event` before the app does, and return True to consume it."""

    def redact_text(self, text: str) -> str:
        """Return a message, error or task feedback without the details that this user may not see."""

    async def export_file(self, app: "TcnbrApp", export_format: "ExportFormat") -> None:
        """Deliver a file in `export_format` to the user."""


@dataclass
class SessionMessage(Message):
    """Carries a session event from a background thread to the UI thread."""

    event: SessionEvent


class TcnbrApp(BaseApp):
    """The application. Its return value is the error that prevented a cart from opening, if there was one.

    Args:
        options: What to open at start-up.
        preferences: The theme and the key bindings.
        policy: The behaviour for a terminal or for a browser.

    Attributes:
        manager: Runs the cart on background threads.
        player: Steps through the replay on a timer.
        lessons: Handles the open lesson.
        menus: Opens the menus.
        last_error: The error of the most recent command that failed.
        has_stopped_threads: False if a background thread was still running at exit.
    """

    TITLE = "tcnbr-tui"
    CSS_PATH = ["app.tcss", STYLESHEET_PATH]

    def __init__(self, options: LaunchOptions, preferences: Preferences, policy: AppPolicy) -> None:
        self.policy = policy
        super().__init__(preferences)
        self.options = options
        self.manager = SessionManager(self._post_session_event, policy.session_policy)
        self.player = ReplayPlayer(self, self.manager)
        self.lessons = LessonController(
            self,
            assigned_lesson=policy.assigned_lesson,
            progress_store=policy.progress_store,
            redact_text=policy.redact_text,
            is_scripted=options.is_scripted,
        )
        self._imports = ImportController(self, self.manager, options.data, options.settings, self._open_initial_cart)
        self.menus = MenuController(self, self.lessons, self._imports)
        self.last_error: TcnbrError | None = None
        self.has_stopped_threads = True
        self._status_display = StatusDisplay(self, self.manager, self.refresh_chrome)
        self._is_data_loaded = False
        self._saved_theme = self.theme

    @property
    def message(self) -> str:
        """The transient message that is on display, or ""."""
        return self._status_display.message

    @property
    def live_screen(self) -> BaseScreen:
        """The topmost screen that is not a dialog."""
        return next(screen for screen in reversed(self.screen_stack) if isinstance(screen, BaseScreen))

    # Lifecycle

    def on_load(self) -> None:
        self.policy.handle_load(self)

    async def on_mount(self) -> None:
        await self.policy.handle_mount(self)
        self.theme_changed_signal.subscribe(self, self._save_theme)
        self.start_input_handling()
        await self.wait_until_mounted()

    def on_unmount(self) -> None:
        self.policy.handle_unmount(self)
        self.has_stopped_threads = self.manager.close()

    def start_initial_session(self) -> None:
        """Start the session that `options` describes, and publish its view. Command thread only."""
        self.manager.start_session(self.options.data, self.options.settings, self.options.store)
        self._open_initial_cart()

    def _open_initial_cart(self) -> None:
        options = self.options
        if options.user is not None or options.guest:
            self.manager.active_session.apply(Open(options.user, options.trip, options.guest))
        self.manager.publish_view()

    async def wait_until_idle(self, *, include_analyses: bool = True) -> None:
        """Wait until all keys are processed, the background threads are idle and the screen is painted.

        Args:
            include_analyses: Whether to wait for the analysis thread as well as the command thread.
        """
        executors = [self.manager.command_executor, *([self.manager.analysis_executor] if include_analyses else [])]

        def is_working() -> bool:
            has_content = self._is_data_loaded or self.screen.is_modal
            return not has_content or self._input_queue.is_busy or any(executor.is_busy for executor in executors)

        # The app must be idle twice in a row, because the messages of one round can start more work.
        idle_round_count = 0
        while idle_round_count < 2 and self.is_running and self.return_code is None:
            if is_working():
                idle_round_count = 0
                await asyncio.sleep(_IDLE_POLL_INTERVAL)
            elif await self.wait_for_paint() and not is_working():
                idle_round_count += 1
            else:
                idle_round_count = 0

    # Input

    @override
    async def on_event(self, event: events.Event) -> None:
        if not await self.policy.intercept_event(self, event):
            await super().on_event(event)

    @override
    def is_ready_for_input(self) -> bool:
        return self.screen.is_modal or self.live_screen.is_ready_for_input()

    # Session events

    def _post_session_event(self, event: SessionEvent) -> None:
        self.post_message(SessionMessage(event))

    async def on_session_message(self, message: SessionMessage) -> None:
        match message.event:
            case ViewChanged():
                await self._handle_view_change()
            case ProgressUpdated(task=task, fraction=fraction):
                self._status_display.show_progress(task, fraction)
            case NotificationPosted(text=text):
                self.show_message(text)
            case CommandFailed(error=error):
                await self._handle_command_failure(error)
            case WorkerCrashed(error=error):
                raise error
            case lesson_event:
                await self.lessons.handle_event(lesson_event)

    async def _handle_view_change(self) -> None:
        self.policy.handle_view_change(self)
        view = self.manager.view
        session = self.manager.session
        self._status_display.status = ""
        if view is not None and is_replay_finished(view.state):
            self.player.stop()
        if not self.live_screen.can_display(view):
            await self.navigate_to(HOME_SCREEN)
        self.refresh_screen()
        if isinstance(self.screen, Dialog):
            self.screen.call_later(self.screen.sync_with_session)
        if not self._is_data_loaded and session is not None:
            self._handle_data_loaded(session.engine.store)
        if self._needs_start_menu():
            await self.navigate_to(HOME_SCREEN)
            await self.menus.show_start_menu(self.message)

    async def on_dialog_cancelled(self) -> None:
        if self._needs_start_menu() and not self.screen.is_modal:
            await self.menus.show_start_menu(self.message)

    def on_prompt_rejected(self, message: "Prompt.Rejected") -> None:
        message.prompt.show_rejection(self.policy.redact_text(str(message.error)))

    def _needs_start_menu(self) -> bool:
        return self.manager.view is None and not self.options.is_scripted and self.lessons.runner is None

    def _handle_data_loaded(self, store: Store) -> None:
        self._is_data_loaded = True
        if not self.is_headless:
            # Until now, frequent thread switches and garbage collections would only have delayed the first list.
            tune_runtime()
            freeze_gc()
            self.call_after_refresh(self._preload_modules)
        if store.is_freshly_parsed:
            self.show_message(" ".join([*store.how_read, self.message]).strip())

    def _preload_modules(self) -> None:
        """Import on the analysis thread what the first list does not need, so that no later key waits for it."""
        executor = self.manager.analysis_executor
        executor.submit(partial(link_extension, _SOLVER_EXTENSION))
        for module_name in _PRELOADED_MODULES:
            executor.submit(partial(import_module, module_name))
        executor.submit(freeze_gc)

    async def _handle_command_failure(self, error: TcnbrError) -> None:
        self.last_error = error
        self._status_display.status = ""
        self.player.stop()
        if self.manager.view is None and not self.options.is_scripted:
            await self._handle_failure_without_cart(error)
        elif not (isinstance(self.screen, Dialog) and self.screen.show_error(self.policy.redact_text(str(error)))):
            self.show_message(str(error))
        self.refresh_chrome()

    async def _handle_failure_without_cart(self, error: TcnbrError) -> None:
        """Return to the start menu or ask how to read the data if possible, and otherwise exit with `error`."""
        if self._is_data_loaded and self._needs_start_menu():
            await self.pop_to_root_screen()
            await self.menus.show_start_menu(self.policy.redact_text(str(error)))
        elif self.is_web or not self._needs_start_menu() or not self._imports.handle_error(error):
            self.exit(error)

    # Status and messages

    def show_message(self, text: str) -> None:
        """Display `text` for a time that depends on its length. An empty string clears the message."""
        self._status_display.show_message(self.policy.redact_text(text))

    def refresh_screen(self) -> None:
        """Render the manager's latest view on the live screen."""
        self.live_screen.sync_with_session(self._build_chrome_state())

    def refresh_chrome(self) -> None:
        """Render the status, the message and the lesson page on the live screen."""
        self.live_screen.update_chrome(self._build_chrome_state())

    def _build_chrome_state(self) -> ChromeState:
        status = self._status_display.status
        if not status and self.player.is_playing:
            status = f"▶ playing, {self.player.steps_per_second:g} a second"
        lesson_page = None if self.options.is_scripted else self.lessons.page
        return ChromeState(status, self.message, lesson_page)

    def on_command_submitted(self) -> None:
        self._status_display.schedule_busy_indicator()

    # Navigation

    @override
    def get_default_screen(self) -> Screen[Any]:
        return self._build_screen(HOME_SCREEN, ScreenArguments())

    async def navigate_to(self, name: ScreenName, argument: str | None = None) -> None:
        """Display the screen `name`. At most one screen lies on top of the cart screen.

        Args:
            name: The screen to display.
            argument: A section, if the screen has sections, and otherwise the ID or alias of a product to select.
                By default, the product that was selected on the previous screen stays selected.
        """
        previous_screen = self.live_screen
        if self.manager.view is not None and name == previous_screen.NAME and argument is None:
            return
        product = previous_screen.get_selected_product()
        previous_view = previous_screen.view
        await self.pop_to_root_screen()

        view = self.manager.view
        if view is None:
            self.refresh_screen()
            return
        section = argument if SCREEN_SECTIONS[name] else None
        if argument is not None and section is None:
            product = view.store.catalogue.find_product(argument)
        elif previous_view is None or previous_view.store is not view.store:
            # A product index is valid only in the store that it came from.
            product = None
        if name != HOME_SCREEN:
            await self.push_screen(self._build_screen(name, ScreenArguments(view.store, product, section)))
        self.refresh_screen()
        if argument is not None and product is not None:
            self.live_screen.select_product(product)

    def _build_screen(self, name: ScreenName, arguments: ScreenArguments) -> BaseScreen:
        screen_class = resolve_name(SCREENS[name].class_path)
        return screen_class(self.manager, self.preferences, self._build_chrome_state(), arguments)

    # Actions

    @override
    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in _ACTIONS_REQUIRING_CART or self.live_screen.view is not None

    @override
    def action_command_palette(self) -> None:
        if not self.screen.is_modal:
            self.menus.show_action_search()

    def action_navigate_to(self, name: str) -> None:
        navigate = partial(self.call_later, self.navigate_to, ScreenName(name))
        if name == ScreenName.HAND:
            navigate()
        else:
            self.lessons.guard_solution(navigate)

    async def action_navigate_back(self) -> None:
        is_in_lesson = self.lessons.runner is not None
        if is_in_lesson and (self.live_screen.NAME == HOME_SCREEN or self.lessons.is_hiding_best_list):
            await self.lessons.confirm_exit()
        else:
            self.action_navigate_to(HOME_SCREEN)

    def action_toggle_playback(self) -> None:
        if self.player.is_playing:
            self.player.stop()
        else:
            self.player.start()
            self.live_screen.action_step()
        self.refresh_chrome()

    def action_adjust_speed(self, offset: int) -> None:
        self.player.adjust_speed(offset)
        if not self.player.is_playing:
            self.show_message(f"Play speed: {self.player.steps_per_second:g} a second")
        self.refresh_chrome()

    def action_undo(self) -> None:
        self.player.stop()
        self.live_screen.submit_command(Undo())

    async def action_show_action_menu(self) -> None:
        await self.menus.show_action_menu()

    async def action_show_screen_menu(self) -> None:
        await self.menus.show_screen_menu()

    async def action_show_mode_menu(self) -> None:
        await self.menus.show_mode_menu()

    async def action_show_trip_menu(self) -> None:
        await self.menus.show_trip_menu()

    async def action_show_export_menu(self) -> None:
        await self.menus.show_export_menu(partial(self.policy.export_file, self))

    async def action_show_example_menu(self) -> None:
        await self.menus.show_example_menu()

    async def action_show_lesson_menu(self) -> None:
        await self.lessons.show_menu()

    async def action_turn_page(self, offset: int) -> None:
        await self.lessons.turn_page(offset)

    async def action_submit_answer(self) -> None:
        await self.lessons.submit_answer()

    def action_show_hint(self) -> None:
        self.lessons.show_hint()

    def on_solution_requested(self, message: SolutionRequested) -> None:
        self.lessons.guard_solution(message.show)

    def action_reveal_solution(self) -> None:
        self.lessons.reveal_solution()

    # Appearance and screenshots

    def _save_theme(self, theme: Theme) -> None:
        if theme.name != self._saved_theme:
            self._saved_theme = theme.name
            self.manager.submit_job(partial(save_theme, theme.name))

    @override
    def get_line_filters(self) -> Sequence[LineFilter]:
        return super().get_line_filters() if self.policy.uses_line_filters else []

    async def write_screenshot(self, path: Path) -> None:
        """Wait until the app is idle, then write the screen to `path` as SVG.

        Raises:
            OutputError: If `path` cannot be written, or exists and `options.overwrite` is false.
        """
        await self.wait_until_idle()
        write_text(path, self.export_screenshot(), overwrite=self.options.overwrite)

    def schedule_screenshot(self, path: Path) -> None:
        """Run `write_screenshot` in a worker, and report a failure like that of a command."""

        async def write_or_report() -> None:
            try:
                await self.write_screenshot(path)
            except UserError as error:
                self._post_session_event(CommandFailed(error))

        self.run_worker(write_or_report())
