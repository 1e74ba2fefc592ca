"""Derives a trip's price list, budget and list length from the settings.

Every budget policy except `true-cost` uses only the days before the trip.
"""

from collections.abc import Callable
from decimal import Decimal
from functools import cache
from numbers import Real

import numpy as np

from tcnbr_tui.arrays import Floats, Ints, sum_segments
from tcnbr_tui.config.choices import BudgetPolicy, PriceRule
from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.config.value_types import MAX_BUDGET
from tcnbr_tui.dataset.history import History
from tcnbr_tui.dataset.prices import Money, PriceList
from tcnbr_tui.dataset.purchases import is_weekend
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import OptionError, PluginError
from tcnbr_tui.plugins import load_plugin, wrap_plugin_errors
from tcnbr_tui.simulation.settings import MAX_K, Settings
from tcnbr_tui.simulation.trips import Trip

_TripMeasure = Callable[[History, Ints], Floats]
"""Maps trip indices to a positive quantity per trip, such as its cost or its product count."""

# The regression is refitted for each day. Sampling the recent trips bounds that time on any amount of data.
_REGRESSION_WINDOW = 24_000
_REGRESSION_STRIDE = 8
_MIN_REGRESSION_ROWS = 50


def resolve_budget_policy(settings: Settings, trip: Trip) -> BudgetPolicy:
    """Return the policy that applies to `trip`: `FIXED` for an amount, `PLUGIN` for a class, and never `AUTO`."""
    if isinstance(settings.budget, Decimal):
        return BudgetPolicy.FIXED
    if isinstance(settings.budget, ComponentSpec):
        return BudgetPolicy.PLUGIN
    if settings.budget == BudgetPolicy.AUTO:
        return BudgetPolicy.MEAN if trip.is_next else BudgetPolicy.TRUE_COST
    return settings.budget


def resolve_price_rule(settings: Settings, trip: Trip) -> PriceRule:
    """Return the rule that applies to `trip`. `auto` is `current` on the next trip, and otherwise `mean`."""
    if settings.prices == PriceRule.AUTO:
        return PriceRule.CURRENT if trip.is_next else PriceRule.MEAN
    return settings.prices


def get_price_list(store: Store, trip: Trip, settings: Settings) -> PriceList:
    """Return the prices for `trip`."""
    return store.get_history(trip.day).price_list(resolve_price_rule(settings, trip))


def compute_budget(store: Store, trip: Trip, settings: Settings) -> int | None:
    """Compute the budget for `trip`.

    Returns:
        The budget in the smallest money unit. None if the policy is `none`, or if it is an estimate and the data has
        no earlier trip. A customer without a history gets the mean cost of all earlier trips.

    Raises:
        OptionError: The policy is `true-cost` and the trip has no receipt.
        PluginError: A user's estimator fails, or returns no valid amount.
    """
    if isinstance(settings.budget, Decimal):
        return store.money.to_units(settings.budget)
    policy = resolve_budget_policy(settings, trip)
    price_list = get_price_list(store, trip, settings)
    if policy == BudgetPolicy.TRUE_COST:
        return _compute_true_cost(trip, price_list, use_quantities=settings.quantities)
    history = store.get_history(trip.day).apply_price_rule(price_list.rule)
    if isinstance(settings.budget, ComponentSpec):
        return _estimate_by_plugin(settings.budget, history, trip, store.money)
    if policy == BudgetPolicy.NONE or not history.purchases.trip_count:
        return None
    measure_costs = _make_cost_measure(price_list.rule, settings.quantities)
    estimate = _BUDGET_ESTIMATORS[policy](history, trip.customer, measure_costs)
    if estimate is None:
        estimate = measure_costs(history, np.arange(history.purchases.trip_count)).mean()
    return int(estimate + 0.5)


def compute_list_length(store: Store, trip: Trip, settings: Settings) -> int:
    """Return `settings.k`, or for `auto` the predicted product count of `trip`, clamped to 1..`MAX_K`."""
    if isinstance(settings.k, int):
        return settings.k
    predicted_size = _estimate_by_regression(store.get_history(trip.day), trip.customer, _measure_trip_sizes)
    if predicted_size is None:
        return int(Settings().k)
    return min(max(round(predicted_size), 1), MAX_K)


def _compute_true_cost(trip: Trip, price_list: PriceList, *, use_quantities: bool) -> int:
    if trip.is_next:
        raise OptionError(
            "The budget true-cost needs a receipt, and the next trip has none. "
            "Choose a real trip (--trip last) or another budget (--budget mean)."
        )
    get_price = price_list.prices.item
    return sum(get_price(product) * (quantity if use_quantities else 1) for product, quantity in trip.receipt)


def _estimate_by_plugin(spec: ComponentSpec, history: History, trip: Trip, money: Money) -> int:
    estimator = load_plugin("budget estimator", spec, "estimate_budget(history, customer)")
    with wrap_plugin_errors("budget estimator", spec.name, "failed for a guest" if trip.is_guest else "failed"):
        estimate = estimator.estimate_budget(history, trip.customer)
    max_estimate = money.to_units(Decimal(MAX_BUDGET))
    is_number = isinstance(estimate, Real | Decimal) and not isinstance(estimate, bool)
    if not is_number or not 0 <= float(estimate) <= max_estimate:
        raise PluginError(
            f"The budget estimator {spec} must return a number of the smallest money unit from 0 to "
            f"{max_estimate:,}, not {estimate!r:.80}."
        )
    return int(float(estimate) + 0.5)


# `History.derived` caches by function identity, so the `_make_*` factories are cached to return the same function.


def _measure_trip_sizes(history: History, trips: Ints) -> Floats:
    return history.purchases.get_trip_sizes(trips).astype(np.float64)


@cache
def _make_cost_measure(price_rule: PriceRule, use_quantities: bool) -> _TripMeasure:
    """Price earlier trips with the open trip's price list, so that the budget affords the same basket."""

    def measure_trip_costs(history: History, trips: Ints) -> Floats:
        purchases = history.purchases
        item_indices = purchases.get_item_indices(trips)
        # Floats, because the integer sums could overflow.
        item_costs = history.price_list(price_rule).prices[purchases.item_product[item_indices]].astype(np.float64)
        if use_quantities:
            item_costs = item_costs * purchases.item_quantity[item_indices]
        return sum_segments(item_costs, purchases.get_trip_sizes(trips))

    return measure_trip_costs


def _estimate_by_mean(history: History, customer: int, measure: _TripMeasure) -> float | None:
    trips = history.trips_of(customer)
    return float(measure(history, trips).mean()) if len(trips) else None


def _estimate_by_segment(history: History, customer: int, measure: _TripMeasure) -> float:
    """Return the median of the customer's tercile, or of the middle tercile if they have no history."""
    boundaries, medians = history.derived(_make_tercile_splitter(measure))
    customer_mean = _estimate_by_mean(history, customer, measure)
    tercile = 1 if customer_mean is None else boundaries.searchsorted(customer_mean)
    return float(medians[tercile])


@cache
def _make_tercile_splitter(measure: _TripMeasure) -> Callable[[History], tuple[Floats, Floats]]:
    def split_customers(history: History) -> tuple[Floats, Floats]:
        """Return the two tercile boundaries of the customers' mean trips, and the median of each tercile."""
        trip_customers = history.purchases.trip_customer
        trip_counts = np.bincount(trip_customers)
        totals = np.bincount(trip_customers, measure(history, np.arange(len(trip_customers))))
        has_trips = trip_counts > 0
        sextiles = np.quantile(totals[has_trips] / trip_counts[has_trips], np.arange(1, 6) / 6)
        return sextiles[1::2], sextiles[::2]

    return split_customers


def _estimate_by_regression(history: History, customer: int, measure: _TripMeasure) -> float | None:
    """Predict by least squares on logarithms, which targets the median and therefore a low absolute error."""
    trips = history.trips_of(customer)
    if not len(trips):
        return None
    log_values = np.log(measure(history, trips))
    coefficients = history.derived(_make_regression_fitter(measure))
    if coefficients is None:
        return float(np.exp(log_values.mean()))
    features = _build_regression_features(
        mean_log_value=log_values.mean(keepdims=True),
        last_log_value=log_values[-1:],
        trip_count=np.array([len(trips)]),
        last_day=history.purchases.trip_day[trips[-1:]],
        day=np.array([history.day]),
    )
    return float(np.exp(features @ coefficients)[0])


def _build_regression_features(
    *, mean_log_value: Floats, last_log_value: Floats, trip_count: Ints, last_day: Ints, day: Ints
) -> Floats:
    # With few trips, the customer's mean is shrunk towards the store's.
    shrinkage = 1 / (trip_count + 1)
    intercept = np.ones(len(day))
    log_gap = np.log1p(day - last_day)
    return np.column_stack(
        [intercept, mean_log_value, mean_log_value * shrinkage, shrinkage, last_log_value, log_gap, is_weekend(day)]
    )


@cache
def _make_regression_fitter(measure: _TripMeasure) -> Callable[[History], Floats | None]:
    def fit_coefficients(history: History) -> Floats | None:
        """Return the coefficients, or None if there are fewer than `_MIN_REGRESSION_ROWS` examples."""
        trip_customers, trip_days = history.purchases.trip_customer, history.purchases.trip_day
        recent_trips = np.arange(len(trip_days))[-_REGRESSION_WINDOW:]
        stride = max(1, len(recent_trips) * _REGRESSION_STRIDE // _REGRESSION_WINDOW)
        target_trips = recent_trips[::stride]

        # All trips of the sampled customers, grouped by customer and chronological within each group.
        trips = np.flatnonzero(np.isin(trip_customers, trip_customers[target_trips]))
        trips = trips[np.argsort(trip_customers[trips], kind="stable")]
        group_starts = trip_customers[trips].searchsorted(trip_customers[trips])
        has_earlier_trip = np.arange(len(trips)) > group_starts
        rows = np.flatnonzero(np.isin(trips, target_trips) & has_earlier_trip)
        if len(rows) < _MIN_REGRESSION_ROWS:
            return None

        log_values = np.log(measure(history, trips))
        prefix_sums = np.append(0, log_values.cumsum())
        earlier_trip_counts = rows - group_starts[rows]
        features = _build_regression_features(
            mean_log_value=(prefix_sums[rows] - prefix_sums[group_starts[rows]]) / earlier_trip_counts,
            last_log_value=log_values[rows - 1],
            trip_count=earlier_trip_counts,
            last_day=trip_days[trips[rows - 1]],
            day=trip_days[trips[rows]],
        )
        return np.linalg.lstsq(features, log_values[rows])[0].astype(np.float64)

    return fit_coefficients


_BUDGET_ESTIMATORS: dict[BudgetPolicy, Callable[[History, int, _TripMeasure], float | None]] = {
    BudgetPolicy.MEAN: _estimate_by_mean,
    BudgetPolicy.PREDICTED: _estimate_by_regression,
    BudgetPolicy.SEGMENT: _estimate_by_segment,
}
