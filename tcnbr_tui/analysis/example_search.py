"""Finds customers and trips in the open data that demonstrate an effect."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from tcnbr_tui.analysis.budget_effect import compute_budget_effect
from tcnbr_tui.analysis.customer_history import compute_amounts_paid, compute_repeat_shares
from tcnbr_tui.analysis.sample_evaluation import iter_replay_states
from tcnbr_tui.analysis.strategy_comparison import compare_strategies
from tcnbr_tui.config.choices import BudgetPolicy, Mode
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import CommandError, NotFoundError
from tcnbr_tui.scripting.screens import ScreenName
from tcnbr_tui.simulation.commands import Command, Open, Set
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.state import State
from tcnbr_tui.simulation.trips import Trip, find_trip
from tcnbr_tui.text import format_count

MAX_SEARCHED_TRIPS = 300
_MIN_EARLIER_TRIPS = 5
_MIN_RECEIPT_SIZE = 5
_MAX_REPLAYED_STEPS = 5
_MIN_RELATIVE_LOSS = 0.1


class ExampleTrip(NamedTuple):
    """A trip that is extreme by one statistic."""

    title: str
    description: str
    """The statistic and its value."""
    open_command: Open
    requires_automatic_budget: bool = False
    """Whether the trip is an example only at the budget that its receipt sets."""

    def create_commands(self, settings: Settings) -> list[Command]:
        """Return the commands that open the example in a cart that has `settings`."""
        if self.requires_automatic_budget and settings.budget != BudgetPolicy.AUTO:
            return [self.open_command, Set("budget", BudgetPolicy.AUTO.value)]
        return [self.open_command]


def find_example_trips(store: Store) -> list[ExampleTrip]:
    """Return the trips with the highest and lowest repeat share, the lowest total and the most products.

    Only trips with enough products and enough history qualify or, if there are none, all but each customer's first.
    Ties go to the latest trip. The result is empty if no customer has a second trip.
    """
    purchases, trip_numbers = store.purchases, store.trip_numbers
    all_sizes = purchases.get_trip_sizes(np.arange(purchases.trip_count))
    is_candidate = (trip_numbers > _MIN_EARLIER_TRIPS) & (all_sizes >= _MIN_RECEIPT_SIZE)
    if not is_candidate.any():
        is_candidate = trip_numbers > 1
    trips = np.flatnonzero(is_candidate)[::-1]
    if not len(trips):
        return []

    customers = purchases.trip_customer[trips]
    sizes = all_sizes[trips]
    amounts = compute_amounts_paid(purchases, trips)
    shares = np.nan_to_num(compute_repeat_shares(store)[customers])
    min_amount = store.money.format_amount(round(amounts.min()))
    max_size = format_count(int(sizes.max()), "product")

    def create_open_command(index: np.intp) -> Open:
        return Open(store.customers[customers[index]], int(trip_numbers[trips[index]]))

    return [
        ExampleTrip(
            "A regular",
            f"repeats the most: {shares.max():.0%} of their purchases",
            create_open_command(shares.argmax()),
        ),
        ExampleTrip(
            "An explorer",
            f"repeats the least: {shares.min():.0%} of their purchases",
            create_open_command(shares.argmin()),
        ),
        ExampleTrip(
            "A tight budget",
            f"the cheapest full basket: {min_amount}",
            create_open_command(amounts.argmin()),
            requires_automatic_budget=True,
        ),
        ExampleTrip("A big shop", f"the longest receipt: {max_size}", create_open_command(sizes.argmax())),
    ]


class TripSearch(NamedTuple):
    """A condition to search the trips for."""

    title: str
    description: str
    screen: ScreenName
    """The screen that demonstrates the effect."""
    predicate: Callable[[Engine, State], bool]
    """Tests the opening state of a trip."""


def _is_budget_binding(engine: Engine, opening_state: State) -> bool:
    if opening_state.settings.mode.is_baseline:
        opening_state = engine.solve_with_settings(opening_state, mode=Mode.REOPTIMISE)
    return bool(opening_state.listing.items and compute_budget_effect(engine, opening_state).omitted_items)


def _is_swap_suboptimal(engine: Engine, opening_state: State) -> bool:
    # Late steps are ignored: the remaining budget is then so small that any difference is a large fraction.
    step_count = min(opening_state.remaining_step_count // 2, _MAX_REPLAYED_STEPS)
    trip_states = list(islice(iter_replay_states(engine, opening_state), 1 + step_count))
    for step in compare_strategies(engine, trip_states):
        optimal_result, swap_result, _ = step.results
        if _has_significant_loss(swap_result.value, optimal_result.value):
            return True
    return False


def _is_greedy_suboptimal(engine: Engine, opening_state: State) -> bool:
    greedy_value = engine.solve_with_settings(opening_state, mode=Mode.REOPTIMISE, solver="greedy").listing.value
    optimal_value = engine.solve_with_settings(opening_state, mode=Mode.REOPTIMISE, solver="cp-sat").listing.value
    return _has_significant_loss(greedy_value, optimal_value)


def _has_significant_loss(value: int, optimal_value: int) -> bool:
    return value < (1 - _MIN_RELATIVE_LOSS) * optimal_value


TRIP_SEARCHES = (
    TripSearch("the budget binds", "the best list does not fit from the start", ScreenName.CART, _is_budget_binding),
    TripSearch(
        "the swap falls behind",
        f"by {_MIN_RELATIVE_LOSS:.0%} within a few steps",
        ScreenName.COMPARE,
        _is_swap_suboptimal,
    ),
    TripSearch(
        "greedy loses", f"by {_MIN_RELATIVE_LOSS:.0%} of the points or more", ScreenName.RACE, _is_greedy_suboptimal
    ),
)


def find_next_matching_trip(search: TripSearch, engine: Engine, state: State) -> Open:
    """Return the command that opens the next trip that matches `search` under the settings of `state`.

    The search covers the current customer's later trips, and then the trips of the following customers.

    Raises:
        CommandError: If the settings have no budget.
        NotFoundError: If none of the next `MAX_SEARCHED_TRIPS` trips matches.
    """
    if state.settings.budget == BudgetPolicy.NONE:
        raise CommandError(f"There is no budget, so there is no trip where {search.title}. Set one first.")
    store = engine.store
    for searched_count, trip in enumerate(islice(_iter_following_trips(store, state.trip), MAX_SEARCHED_TRIPS)):
        engine.progress(f"Looking for a trip where {search.title}", searched_count, MAX_SEARCHED_TRIPS)
        if search.predicate(engine, engine.open_trip(state.settings, trip)):
            is_same_customer = trip.customer == state.trip.customer
            return Open(None if is_same_customer else store.customers[trip.customer], trip.number)
    raise NotFoundError(f"None of the following trips, up to {MAX_SEARCHED_TRIPS}, is one where {search.title}.")


def _iter_following_trips(store: Store, current_trip: Trip) -> Iterator[Trip]:
    """Yield the customer's later trips, then wrap once around all repeat customers, from trip 2 of each."""
    for number in range(current_trip.number + 1, current_trip.trip_count + 1):
        yield find_trip(store, current_trip.customer, number)
    next_index = store.repeat_customers.searchsorted(current_trip.customer, "right")
    for customer in np.roll(store.repeat_customers, -next_index).tolist():
        for number in range(2, store.trip_counts[customer] + 1):
            if (customer, number) != (current_trip.customer, current_trip.number):
                yield find_trip(store, customer, number)
