"""Opens the app's menus. The dialogs are imported on first use, so that they do not delay the first screen."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from tcnbr_tui.scripting.screens import ScreenName
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.ui.import_controller import ImportController
from tcnbr_tui.ui.keys.actions import ACTIONS_BY_ID
from tcnbr_tui.ui.lesson_controller import LessonController, LessonHost

if TYPE_CHECKING:
    from tcnbr_tui.analysis.example_search import ExampleTrip, TripSearch
    from tcnbr_tui.ui.dialogs.examples import ExampleCallbacks
    from tcnbr_tui.ui.dialogs.export import ExportFormat
    from tcnbr_tui.ui.dialogs.menu import Menu


class MenuController:
    """Builds each menu for the live screen, and connects its items to the app.

    Args:
        host: The app.
        lessons: Starts the lessons that the menus offer.
        imports: Reopens the import dialog.
    """

    def __init__(self, host: LessonHost, lessons: LessonController, imports: ImportController) -> None:
        self._imports = imports
        self._host = host
        self._lessons = lessons
        self._last_trip_search: TripSearch | None = None

    async def show_action_menu(self) -> None:
        """Open the menu of all actions of the live screen."""
        from tcnbr_tui.ui.dialogs.menu import create_action_menu

        screen = self._host.live_screen
        await self._show_menu(create_action_menu(screen.NAME, screen.get_key_label, screen.run_action))

    def show_action_search(self) -> None:
        """Open the search among all actions of the live screen."""
        from tcnbr_tui.ui.dialogs.search import create_action_search

        screen = self._host.live_screen
        run_action = partial(screen.app.call_later, screen.run_action)
        screen.app.push_screen(create_action_search(screen.NAME, screen.get_key_label, run_action))

    async def show_screen_menu(self) -> None:
        """Open the menu of screens."""
        from tcnbr_tui.ui.dialogs.menu import create_screen_menu

        await self._show_menu(create_screen_menu(self._host.live_screen.get_key_label, self._open_screen))

    async def show_mode_menu(self) -> None:
        """Open the menu of modes."""
        from tcnbr_tui.ui.dialogs.cart_menus import create_mode_menu

        screen = self._host.live_screen
        await self._show_menu(create_mode_menu(screen.current_view.state, screen.submit_command))

    async def show_trip_menu(self) -> None:
        """Open the menu of the current customer's trips."""
        from tcnbr_tui.ui.dialogs.cart_menus import create_trip_menu

        screen = self._host.live_screen
        await self._show_menu(create_trip_menu(screen.current_view, screen.submit_command))

    async def show_export_menu(self, export_file: Callable[["ExportFormat"], Awaitable[None]]) -> None:
        """Open the menu of export formats, which passes the selected one to `export_file`."""
        from tcnbr_tui.ui.dialogs.export import create_export_menu

        await self._show_menu(create_export_menu(self._host.live_screen.app.export_screenshot, export_file))

    async def show_example_menu(self) -> None:
        """Open the menu of example trips."""
        from tcnbr_tui.ui.dialogs.examples import create_example_menu

        store = self._host.live_screen.store
        await self._show_menu(create_example_menu(store, self._create_example_callbacks(), self._last_trip_search))

    async def show_start_menu(self, message: str) -> None:
        """Open the menu that is displayed while no cart is open, with `message` above its items."""
        from tcnbr_tui.ui.dialogs.examples import StartMenu
        from tcnbr_tui.ui.dialogs.menu import MenuItem

        store = self._host.live_screen.store
        leading_items = self._lessons.get_start_menu_items()
        trailing_items = []
        if self._imports.was_ambiguous:
            trailing_items.append(MenuItem("Import again…", self._imports.show_dialog, "change how the file is read"))
        await self._show_menu(
            StartMenu(store, self._create_example_callbacks(), leading_items, trailing_items, message)
        )

    def _create_example_callbacks(self) -> "ExampleCallbacks":
        from tcnbr_tui.ui.dialogs.examples import ExampleCallbacks

        screen = self._host.live_screen
        return ExampleCallbacks(
            start_tour=self._start_tour,
            open_example=self._open_example,
            submit_command=screen.submit_command,
            choose_customer=screen.action_choose_customer,
            show_lessons=self._lessons.show_menu,
            search_trips=self._search_trips,
        )

    async def _open_screen(self, name: ScreenName) -> None:
        await self._host.live_screen.run_action(ACTIONS_BY_ID[name].handler)

    async def _show_menu(self, menu: "Menu") -> None:
        await self._host.live_screen.app.push_screen(menu)

    def _start_tour(self) -> None:
        from tcnbr_tui.lessons.loader import load_lesson

        self._lessons.start_lesson(load_lesson("tour", Settings(), {}))

    def _open_example(self, example: "ExampleTrip") -> None:
        screen = self._host.live_screen
        settings = self._host.manager.active_session.settings if screen.view is None else screen.view.state.settings
        for command in example.create_commands(settings):
            screen.submit_command(command)

    async def _search_trips(self, search: "TripSearch") -> None:
        from tcnbr_tui.analysis.example_search import find_next_matching_trip

        self._last_trip_search = search
        screen = self._host.live_screen
        screen.submit_command(partial(find_next_matching_trip, search, screen.engine))
        await self._open_screen(search.screen)
