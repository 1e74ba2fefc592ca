"""The metric registry, and every metric. `evaluate`, `expect` and the results screen all read `METRICS`.

The accuracy metrics compare the opening list L with the receipt B. To add a metric, write one function and decorate it
with `register_metric`.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from enum import StrEnum
from math import log2
from typing import NamedTuple

from tcnbr_tui.arrays import Ints
from tcnbr_tui.config.choices import Mode
from tcnbr_tui.selection.optimality_check import prove_optimal_value
from tcnbr_tui.selection.reductions.shortlist import build_reduced_problem
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.state import State

DEFAULT_DECIMAL_PLACES = 4
COVERAGE_KEY = "coverage"
"""The one metric that describes all the lists together, and so is not in `METRICS`."""

MetricFunction = Callable[[Engine, State], float | None]
"""Computes a metric for one state. It returns None if the metric is undefined for that state."""


class MetricTiming(StrEnum):
    """The states of a trip at which an evaluation computes a metric. Only `OPENING` works without `--live`."""

    OPENING = "opening"
    EVERY_STEP = "every step"
    END = "end"


class Metric(NamedTuple):
    """An entry of `METRICS`.

    Attributes:
        compute: The function that computes the metric.
        timing: The states at which an evaluation calls `compute`. The values of one trip are averaged.
        decimal_places: The precision with which tables print the mean.
    """

    compute: MetricFunction
    timing: MetricTiming
    decimal_places: int


METRICS: dict[str, Metric] = {}
"""Every metric by its key, in the order of the output."""


def register_metric(
    key: str, timing: MetricTiming = MetricTiming.OPENING, decimal_places: int = DEFAULT_DECIMAL_PLACES
) -> Callable[[MetricFunction], MetricFunction]:
    """Return a decorator that adds a function to `METRICS`.

    Args:
        key: The metric's name in JSON and CSV output, and in `expect` lines.
        timing: The states at which an evaluation computes the metric.
        decimal_places: The precision with which tables print the mean.
    """

    def register_function(compute: MetricFunction) -> MetricFunction:
        METRICS[key] = Metric(compute, timing, decimal_places)
        return compute

    return register_function


def list_metric_keys(*, live: bool) -> list[str]:
    """Return the keys of all the metrics or, unless `live`, of those that need only the opening list."""
    return [key for key, metric in METRICS.items() if live or metric.timing == MetricTiming.OPENING]


def find_opening_hit_ranks(state: State) -> list[int]:
    """Return the 1-based ranks in the opening list of the products that are on the receipt."""
    receipt_products = state.trip.receipt_products
    return [rank for rank, product in enumerate(state.opening_products, 1) if product in receipt_products]


@register_metric("recall")
def compute_recall(engine: Engine, state: State) -> float | None:
    """Return |L ∩ B| / |B|."""
    return _compute_accuracy_ratio(state, len(find_opening_hit_ranks(state)), len(state.trip.receipt))


@register_metric("ndcg")
def compute_ndcg(engine: Engine, state: State) -> float | None:
    """Return the DCG of the hits, divided by that of an ideal list of min(k, |B|) hits."""
    return _compute_normalized_dcg(state, ideal_hit_count=min(state.k, len(state.trip.receipt)))


@register_metric("ndcg_full")
def compute_ndcg_full(engine: Engine, state: State) -> float | None:
    """Return the NDCG against an ideal list of all |B| products, as the TIFU-KNN and TAIW papers define it."""
    return _compute_normalized_dcg(state, ideal_hit_count=len(state.trip.receipt))


@register_metric("phr")
def compute_phr(engine: Engine, state: State) -> float | None:
    """Return the personal hit ratio: 1 if L contains any product of B, and 0 otherwise."""
    has_hit = bool(find_opening_hit_ranks(state))
    return _compute_accuracy_ratio(state, has_hit, 1)


@register_metric("precision")
def compute_precision(engine: Engine, state: State) -> float | None:
    """Return |L ∩ B| / |L|."""
    return _compute_accuracy_ratio(state, len(find_opening_hit_ranks(state)), len(state.opening_products))


@register_metric("repeat_recall")
def compute_repeat_recall(engine: Engine, state: State) -> float | None:
    """Return the recall of the products in B that the customer has bought before, or None if there are none.

    The metric is from Li, Jullien, Ariannezhad and de Rijke (2023).
    """
    return _compute_subset_recall(state, state.trip.get_repeat_products(engine.store))


@register_metric("explore_recall")
def compute_explore_recall(engine: Engine, state: State) -> float | None:
    """Return the recall of the products in B that are new to the customer, or None if there are none."""
    return _compute_subset_recall(state, state.trip.receipt_products - state.trip.get_repeat_products(engine.store))


@register_metric("hit_revenue", decimal_places=2)
def compute_hit_revenue(engine: Engine, state: State) -> float | None:
    """Return the total cost of L ∩ B, with the same prices and quantities as the trip's true cost."""
    return _sum_hit_amounts(engine, state, state.price_list.prices)


@register_metric("hit_margin", decimal_places=2)
def compute_hit_margin(engine: Engine, state: State) -> float | None:
    """Return the total margin of L ∩ B, or None if the data has no costs."""
    return _sum_hit_amounts(engine, state, state.price_list.margins)


@register_metric("list_length", decimal_places=2)
def compute_list_length(engine: Engine, state: State) -> float:
    """Return the number of products in the list."""
    return len(state.listing.items)


@register_metric("budget_usage")
def compute_budget_usage(engine: Engine, state: State) -> float | None:
    """Return the fraction of the budget that is used, or None without a budget."""
    return state.budget_usage


@register_metric("within_budget")
def compute_within_budget(engine: Engine, state: State) -> float:
    """Return 1 if the list costs at most the budget or, without a budget, at most the trip's true cost."""
    cost_limit = state.true_cost if state.budget is None else state.budget
    return state.listing.cost <= cost_limit


@register_metric("within_true_cost")
def compute_within_true_cost(engine: Engine, state: State) -> float | None:
    """Return 1 if the list costs at most the trip's true cost, whatever the budget, or None without a receipt."""
    return None if state.trip.is_next else state.listing.cost <= state.true_cost


@register_metric("budget_error", decimal_places=2)
def compute_budget_error(engine: Engine, state: State) -> float | None:
    """Return the absolute difference between the budget and the trip's true cost, or None without a budget."""
    if state.budget is None:
        return None
    return engine.store.money.to_number(abs(state.budget - state.true_cost))


@register_metric("optimal")
def compute_optimal(engine: Engine, state: State) -> float | None:
    """Return 1 if the list's value equals an independently proven optimum. The solver's own status is ignored."""
    if state.settings.mode.is_baseline:
        return None
    list_value, optimal_value = _compute_value_and_optimum(engine, state)
    return optimal_value is not None and list_value >= optimal_value


@register_metric("hit_rate", MetricTiming.END)
def compute_hit_rate(engine: Engine, state: State) -> float | None:
    """Return the fraction of the distinct added products that were in the list just before their first add."""
    return state.hit_counts.hit_rate


@register_metric("forecast_hit_rate", MetricTiming.END)
def compute_forecast_hit_rate(engine: Engine, state: State) -> float | None:
    """Return the hit rate that the scorer predicted: the mean hit probability before each of those adds."""
    return state.hit_counts.expected_hit_rate


# A mean of per-customer rates gives more weight to the adds of short trips. Ratios of the next three metrics are
# micro-averages, which weight all adds equally.


@register_metric("adds", MetricTiming.END, decimal_places=3)
def compute_adds(engine: Engine, state: State) -> int:
    """Return the number of distinct added products."""
    return state.hit_counts.add_count


@register_metric("hits", MetricTiming.END, decimal_places=3)
def compute_hits(engine: Engine, state: State) -> int:
    """Return the number of distinct added products that were hits."""
    return state.hit_counts.hit_count


@register_metric("forecast_hits", MetricTiming.END, decimal_places=3)
def compute_forecast_hits(engine: Engine, state: State) -> float | None:
    """Return the number of hits that the scorer predicted, or None if it gives no probabilities."""
    hit_counts = state.hit_counts
    if hit_counts.expected_hit_rate is None:
        return None
    return hit_counts.expected_hit_rate * hit_counts.add_count


@register_metric("optimum_share", MetricTiming.EVERY_STEP)
def compute_optimum_share(engine: Engine, state: State) -> float | None:
    """Return the list's value divided by a proven optimum, or None if there is no proof or the optimum is 0."""
    if state.settings.mode.is_baseline:
        return None
    list_value, optimal_value = _compute_value_and_optimum(engine, state)
    return list_value / optimal_value if optimal_value else None


@register_metric("churn", MetricTiming.EVERY_STEP, decimal_places=3)
def compute_churn(engine: Engine, state: State) -> int:
    """Return the number of products that the last event inserted into the list."""
    return len(state.event.inserted_products)


@register_metric("spend", MetricTiming.END, decimal_places=2)
def compute_spend(engine: Engine, state: State) -> float:
    """Return the cart's total after checkout."""
    return engine.store.money.to_number(state.cart_total)


@register_metric("cart_margin", MetricTiming.END, decimal_places=2)
def compute_cart_margin(engine: Engine, state: State) -> float | None:
    """Return the cart's margin after checkout, or None if the data has no costs."""
    margins = state.price_list.margins
    if margins is None:
        return None
    return engine.store.money.to_number(sum(margins.item(line.product) * line.quantity for line in state.cart))


@register_metric("over_budget", MetricTiming.END)
def compute_over_budget(engine: Engine, state: State) -> float:
    """Return 1 if the cart exceeded the budget before checkout."""
    return state.checkout_statistics.was_over_budget


@register_metric("checkout_deletes", MetricTiming.END, decimal_places=3)
def compute_checkout_deletes(engine: Engine, state: State) -> int:
    """Return the number of products that the shopper deleted at checkout."""
    return state.checkout_statistics.checkout_delete_count


@register_metric("list_adds", MetricTiming.END, decimal_places=3)
def compute_list_adds(engine: Engine, state: State) -> int:
    """Return the number of products that the shopper took from the list."""
    return state.checkout_statistics.list_add_count


@register_metric("recovered", MetricTiming.END, decimal_places=3)
def compute_recovered(engine: Engine, state: State) -> int:
    """Return the number of forgotten products that the shopper bought."""
    return state.checkout_statistics.recovered_count


def _compute_accuracy_ratio(state: State, numerator: float, denominator: float) -> float | None:
    """Return None for a future trip, which has no receipt, and 0 for 0 / 0."""
    if state.trip.is_next:
        return None
    return numerator / denominator if numerator else 0.0


def _compute_dcg(hit_ranks: Iterable[int]) -> float:
    """Return Σ 1 / log₂(rank + 1), as defined by Järvelin and Kekäläinen (2002)."""
    return sum(1 / log2(rank + 1) for rank in hit_ranks)


def _compute_normalized_dcg(state: State, ideal_hit_count: int) -> float | None:
    ideal_dcg = _compute_dcg(range(1, ideal_hit_count + 1))
    return _compute_accuracy_ratio(state, _compute_dcg(find_opening_hit_ranks(state)), ideal_dcg)


def _compute_subset_recall(state: State, products: set[int]) -> float | None:
    return len(products.intersection(state.opening_products)) / len(products) if products else None


def _sum_hit_amounts(engine: Engine, state: State, unit_amounts: Ints | None) -> float | None:
    if unit_amounts is None or state.trip.is_next:
        return None
    hit_lines = (line for line in state.shopper.shopping_list if line.product in state.opening_products)
    return engine.store.money.to_number(sum(unit_amounts.item(line.product) * line.quantity for line in hit_lines))


def _compute_value_and_optimum(engine: Engine, state: State) -> tuple[int, int | None]:
    """Return the list's value and the proven optimum, both at the scores that re-optimising this cart would use."""
    if not state.settings.is_rescored_for_cart:
        state = replace(state, settings=replace(state.settings, mode=Mode.REOPTIMISE))
    problem = build_reduced_problem(engine.get_ranking(state), state.request)
    items = problem.revalue_items(state.listing.items)
    if len(items) < len(state.listing.items):
        # The reduction removed a listed product, so only the full problem has its value.
        items = engine.build_problem(state).revalue_items(state.listing.items)
    list_value = problem.compute_value(items)
    return list_value, prove_optimal_value(problem, state.pinned, list_value, state.settings.solver.name)
