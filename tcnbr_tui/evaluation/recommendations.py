"""The list for a given cart in one stateless call, for the `recommend` command and function."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce

from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import NotFoundError, OptionError
from tcnbr_tui.reporting.records import Report, build_report
from tcnbr_tui.simulation.commands import Add, Open
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.state import State
from tcnbr_tui.simulation.trips import Trip, find_trip, resolve_trip

_TRIP_COLUMNS = ("customer", "trip", "date", "budget")
_PRODUCT_COLUMNS = ("item", "name", "price", "quantity", "score", "alias", "reason")
RECOMMENDATION_COLUMNS = (*_TRIP_COLUMNS, "rank", *_PRODUCT_COLUMNS)


def select_trips(store: Store, command: Open) -> list[Trip]:
    """Return the trips to recommend for, sorted by day and then by customer.

    Args:
        store: The data set.
        command: The trip, by default `next`. Without a customer or guest, it selects everyone who has such a trip.

    Raises:
        NotFoundError: The customer is unknown, or no customer has such a trip.
        CommandError: `command.trip` is malformed, or `command.user` is ambiguous.
    """
    trip_selector = "next" if command.trip in (None, "") else command.trip
    if command.selects_customer:
        return [resolve_trip(store, replace(command, trip=trip_selector))]
    trips = []
    for customer in range(len(store.customers)):
        with suppress(NotFoundError):
            trips.append(find_trip(store, customer, trip_selector))
    if not trips:
        # Raise the error of the customer with the most trips, which is the most informative one.
        trips.append(find_trip(store, int(store.trip_counts.argmax()), trip_selector))
    return sorted(trips, key=lambda trip: trip.day)


def parse_cart(cart: object) -> tuple[Add, ...]:
    """Convert the `cart` argument of `recommend` to the commands that fill it.

    Args:
        cart: None, a CSV row of products, an iterable of products, or a mapping from product to quantity.

    Raises:
        UserError: `cart` has another type, or a quantity is invalid.
    """
    if cart is None:
        return ()
    if isinstance(cart, str):
        try:
            cells = next(csv.reader([cart], skipinitialspace=True), [])
        except csv.Error:
            raise OptionError(f"cart must be one line of comma-separated products, not {cart[:80]!r}.") from None
        return tuple(Add(cell.strip()) for cell in cells if cell.strip())
    if isinstance(cart, Mapping):
        return tuple(Add(str(product), quantity) for product, quantity in cart.items())
    if isinstance(cart, Iterable) and not isinstance(cart, bytes):
        return tuple(Add(str(product)) for product in cart)
    raise OptionError(f"cart must be a list of products, or a dict of their quantities, not {type(cart).__name__}.")


def fill_cart(engine: Engine, settings: Settings, trip: Trip, cart: Sequence[Add]) -> State:
    """Return the state after each add of `cart` in turn. In swap mode the list depends on their order."""
    return reduce(engine.apply, cart, engine.open_trip(settings, trip))


def build_report_with_reasons(engine: Engine, state: State) -> Report:
    """Return `build_report`, with a `reason` for each listed product that explains its score."""
    report = build_report(engine.store, state)
    forecast = engine.get_ranking(state).forecast
    for entry, product in zip(report["list"], state.listing.products, strict=True):
        entry["reason"] = engine.store.catalogue.relabel_text(forecast.reason(product), state.settings.labels)
    return report


def build_recommendation_rows(
    variants: list[Settings], engine: Engine, trip: Trip, *, cart: Sequence[Add] = ()
) -> list[list[object]]:
    """Return one row of `RECOMMENDATION_COLUMNS` for each product that the first variant lists for `cart`.

    An empty list gives one row, whose rank and product columns are None.
    """
    report = build_report_with_reasons(engine, fill_cart(engine, variants[0], trip, cart))
    trip_cells = [report[column] for column in _TRIP_COLUMNS]
    if not report["list"]:
        return [trip_cells + [None] * (len(RECOMMENDATION_COLUMNS) - len(trip_cells))]
    return [[*trip_cells, rank, *map(entry.get, _PRODUCT_COLUMNS)] for rank, entry in enumerate(report["list"], 1)]
