"""The menus of a cart's modes and of its customer's trips."""

from collections.abc import Callable
from functools import partial

from tcnbr_tui.config.choices import Mode
from tcnbr_tui.dataset.store import day_to_date
from tcnbr_tui.reporting.formatting import format_mode
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.simulation.commands import Command, Open, Set
from tcnbr_tui.simulation.state import State
from tcnbr_tui.ui.dialogs.menu import Menu, MenuItem

_MODE_DESCRIPTIONS = {
    Mode.REOPTIMISE: "solve again after each event",
    Mode.SWAP: "change one product, at no higher price",
    Mode.NONE: "baseline: no list",
    Mode.TOP_K: "baseline: the best scores, ignoring the budget",
    Mode.AFFORDABLE: "baseline: the best scores that each fit alone",
}


def create_mode_menu(state: State, submit_command: Callable[[Command], object]) -> Menu:
    """Return a menu of all modes, with the cursor on that of `state`."""
    items = [
        MenuItem(format_mode(mode), partial(submit_command, Set("mode", mode.value)), _MODE_DESCRIPTIONS[mode])
        for mode in Mode
    ]
    return Menu("Mode", items, list(Mode).index(state.settings.mode))


def create_trip_menu(view: SessionView, submit_command: Callable[[Command], object]) -> Menu:
    """Return a menu of the customer's trips. Selecting the current trip, which has the cursor, keeps the cart."""
    store = view.store
    current_trip = view.state.trip

    def open_trip(number: int) -> None:
        if number != current_trip.number:
            submit_command(Open(trip=number if number <= current_trip.trip_count else "next"))

    days = store.purchases.trip_day[store.get_customer_trips(current_trip.customer)].tolist()
    items = [
        MenuItem(f"Trip {number}", partial(open_trip, number), str(day_to_date(day)) if store.has_dates else "")
        for number, day in enumerate(days, 1)
    ]
    items.append(MenuItem("Next trip", partial(open_trip, len(days) + 1), "after the data's end"))
    return Menu("Trips", items, current_trip.number - 1)
