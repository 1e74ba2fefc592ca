"""The menu of example trips, and the start menu. Unlike `menu`, they import the evaluation package."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

from textual.binding import Binding

from tcnbr_tui.analysis.example_search import TRIP_SEARCHES, ExampleTrip, TripSearch, find_example_trips
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.heap import trim_heap
from tcnbr_tui.simulation.commands import Open
from tcnbr_tui.ui.dialogs.base import KeyHint
from tcnbr_tui.ui.dialogs.menu import Menu, MenuItem
from tcnbr_tui.ui.keys.actions import ACTIONS_BY_ID


@dataclass(frozen=True)
class ExampleCallbacks:
    """What the items of both menus call. Each may be a coroutine function."""

    start_tour: Callable[[], object]
    open_example: Callable[[ExampleTrip], object]
    submit_command: Callable[[Open], object]
    choose_customer: Callable[[], object]
    show_lessons: Callable[[], object]
    search_trips: Callable[[TripSearch], object]


class StartMenu(Menu):
    """A menu with no cart underneath it, so closing it exits the app.

    Args:
        store: The open dataset.
        callbacks: What the items call.
        leading_items: The items before the tour, such as a lesson to resume.
        trailing_items: The items after the customer search.
        message: The app's current message, which the menu may cover.
    """

    KEY_HINTS = (KeyHint("enter", "choose"), KeyHint("escape", "quit"))
    BINDINGS = [
        Binding(ACTIONS_BY_ID[action_id].keys, handler, id=action_id)
        for action_id, handler in (("quit", "close"), ("lessons", "show_lessons"), ("customer", "choose_customer"))
    ]

    def __init__(
        self,
        store: Store,
        callbacks: ExampleCallbacks,
        leading_items: Sequence[MenuItem],
        trailing_items: Sequence[MenuItem],
        message: str,
    ) -> None:
        tour_item, *other_items = _create_example_items(store, callbacks)
        lessons_item = MenuItem("Lessons…", callbacks.show_lessons, "short courses with tasks")
        items = [*leading_items, tour_item, lessons_item, *other_items, *trailing_items]
        super().__init__(f"Where to start in {store.title}", items, text=message)
        self._example_callbacks = callbacks

    def handle_outside_click(self) -> None:
        """Ignore the click, so that it cannot exit the app by accident."""

    def action_close(self) -> None:
        self.app.exit()

    def action_show_lessons(self) -> None:
        self.close_and_call(self._example_callbacks.show_lessons)

    def action_choose_customer(self) -> None:
        self.close_and_call(self._example_callbacks.choose_customer)


def create_example_menu(store: Store, callbacks: ExampleCallbacks, last_search: TripSearch | None) -> Menu:
    """Return a menu of the trip searches and the examples of `store`, with the cursor on `last_search`."""
    search_items = [
        MenuItem(f"Find trip: {search.title}", partial(callbacks.search_trips, search), search.description)
        for search in TRIP_SEARCHES
    ]
    highlighted_index = 0 if last_search is None else TRIP_SEARCHES.index(last_search)
    return Menu("Find a good case", search_items + _create_example_items(store, callbacks), highlighted_index)


def _create_example_items(store: Store, callbacks: ExampleCallbacks) -> list[MenuItem]:
    items = [MenuItem("A one-minute tour", callbacks.start_tour, "on a made-up shop with named products")]
    for example in _get_example_trips(store):
        items.append(MenuItem(example.title, partial(callbacks.open_example, example), example.description))
    items.append(MenuItem("A guest", partial(callbacks.submit_command, Open(guest=True)), "shop with no history"))
    items.append(MenuItem("Any customer…", callbacks.choose_customer, "by ID, trips or repeat share"))
    return items


@lru_cache(maxsize=1)
def _get_example_trips(store: Store) -> list[ExampleTrip]:
    example_trips = find_example_trips(store)
    trim_heap()
    return example_trips
