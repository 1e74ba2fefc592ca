"""Measures how often a list that was built at mean or current prices exceeds its budget at the prices paid.

`python -m benchmarks.prices [DATA]` prints the table in `docs/results.md`.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks.harness import require_condition
from tcnbr_tui import State, Store, open_store
from tcnbr_tui.arrays import Floats
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.trips import find_trip

_CUSTOMER_COUNT = 1000

# Returns the price paid, given a product index and a day.
PriceFunction = Callable[[int, int], float]


class _Scenario(NamedTuple):
    title: str
    trip_selector: str
    get_paid_price: PriceFunction


class PriceErrors(NamedTuple):
    """The shares of lists that exceed the budget, at all and by over 5%, and the mean relative error of a total."""

    over_budget_share: float
    far_over_budget_share: float
    mean_total_error: float


def _build_scenarios(store: Store) -> list[_Scenario]:
    purchases = store.purchases
    rng = np.random.default_rng(0)
    item_days = purchases.trip_day[purchases.get_item_trips()]
    item_order = np.argsort(purchases.item_product, kind="stable")
    items_by_product = np.split(item_order, np.bincount(purchases.item_product).cumsum())

    def get_sale_prices(product: int, day: int) -> Floats:
        """Return the prices of `product` on its first day of sale from `day` on, or else on its last day of sale."""
        item_indices = items_by_product[product]
        sale_days = item_days[item_indices]
        nearest_day = sale_days[min(sale_days.searchsorted(day), len(sale_days) - 1)]
        return purchases.item_paid[item_indices[sale_days == nearest_day]].round().clip(1)

    def get_median_price(product: int, day: int) -> float:
        return float(np.median(get_sale_prices(product, day)))

    def sample_price(product: int, day: int) -> float:
        return rng.choice(get_sale_prices(product, day))

    def get_last_price(product: int, day: int) -> float:
        return get_sale_prices(product, day)[-1]

    return [
        _Scenario("Last trip, at that day's median", "last", get_median_price),
        _Scenario("Next trip, at a random sale of the latest day", "next", sample_price),
        _Scenario("Next trip, at that day's last row", "next", get_last_price),
    ]


def compute_price_errors(states: list[State], get_paid_price: PriceFunction) -> PriceErrors:
    """Reprice the non-empty lists of `states` with `get_paid_price`.

    Raises:
        BenchmarkError: At least half of the lists are empty, and so would fit any budget.
    """
    listed_states = [state for state in states if state.listing.items and state.budget]
    empty_count = len(states) - len(listed_states)
    require_condition(empty_count < len(states) / 2, f"{empty_count} of {len(states)} lists are empty.")
    paid_totals = np.array(
        [sum(get_paid_price(product, state.trip.day) for product in state.listing.products) for state in listed_states]
    )
    budgets = np.array([state.budget for state in listed_states])
    listed_totals = np.array([state.listing.cost for state in listed_states])
    return PriceErrors(
        over_budget_share=(paid_totals > budgets).mean(),
        far_over_budget_share=(paid_totals > 1.05 * budgets).mean(),
        mean_total_error=np.abs(listed_totals / paid_totals - 1).mean(),
    )


def main(data: str = "ta-feng") -> None:
    """Print one table row for each scenario and price rule."""
    store = open_store(data)
    engine = Engine(store)
    customers = np.random.RandomState(0).permutation(store.repeat_customers)[:_CUSTOMER_COUNT].tolist()

    @cache
    def open_trips(trip_selector: str, price_rule: str) -> list[State]:
        settings = Settings().replace_values({"budget": "mean", "prices": price_rule})
        trips = sorted((find_trip(store, customer, trip_selector) for customer in customers), key=lambda trip: trip.day)
        return [engine.open_trip(settings, trip) for trip in trips]

    print("| Paid | `--prices` | Over budget | By over 5% | Error of the total |\n|---|---|---|---|---|")
    for scenario in _build_scenarios(store):
        for price_rule in ("mean", "current"):
            errors = compute_price_errors(open_trips(scenario.trip_selector, price_rule), scenario.get_paid_price)
            cells = " | ".join(f"{share:.1%}" for share in errors)
            print(f"| {scenario.title} | `{price_rule}` | {cells} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
