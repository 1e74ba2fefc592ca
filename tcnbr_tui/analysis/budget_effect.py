"""How the budget affects the list: whether it is binding, and the optimal value at each budget."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tcnbr_tui.analysis.counterfactuals import CounterfactualSolver
from tcnbr_tui.config.choices import Mode
from tcnbr_tui.selection.items import Item
from tcnbr_tui.selection.optimise import optimise_list
from tcnbr_tui.selection.problem import UNLIMITED
from tcnbr_tui.selection.solvers.factory import create_solver
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.hit_classification import explain_omission
from tcnbr_tui.simulation.state import Omission, State

_BINDING_COST_FRACTION = 0.6
_SUGGESTION_SIGNIFICANT_DIGITS = 2
_CURVE_INTERVAL_COUNT = 60
_CURVE_RANGE_FACTOR = 1.15
_MIN_CURVE_RANGE = 10


class OmittedItem(NamedTuple):
    """An item that the optimal list without a budget has and the cart's list lacks, with the cause."""

    item: Item
    omission: Omission


class BudgetEffect(NamedTuple):
    """The difference between the cart's list and the optimal list without a budget."""

    unlimited_cost: int
    """The cost of the optimal list without a budget. Without constraints, that list is the top k."""
    is_binding: bool
    omitted_items: tuple[OmittedItem, ...]
    """The items of that list that are missing from the cart's list, if the budget binds or the list is swapped."""


def compute_budget_effect(engine: Engine, state: State) -> BudgetEffect:
    """Solve the cart's problem without its budget, and compare the result with the cart's list."""
    settings, listing = state.settings, state.listing
    is_unlimited_solve = state.remaining_budget is None and not listing.is_swapped and settings.mode != Mode.NONE
    if is_unlimited_solve:
        return BudgetEffect(listing.cost, is_binding=False, omitted_items=())
    # This runs after every key press. Without any extension, A* returns the top k immediately.
    has_extensions = settings.constraints.active or settings.objective.bundle_weight or settings.quantities
    solver = create_solver("cp-sat" if has_extensions else "astar")
    ranking = engine.get_ranking(state)
    unlimited_listing = optimise_list(ranking, state.request._replace(remaining_budget=None), solver)
    is_binding = state.remaining_budget is not None and unlimited_listing.cost > max(state.remaining_budget, 0)
    omitted_items: tuple[OmittedItem, ...] = ()
    if is_binding or listing.is_swapped:
        omitted_items = tuple(
            OmittedItem(item, explain_omission(ranking, state, item.product))
            for item in unlimited_listing.items
            if item.product not in listing.products
        )
    return BudgetEffect(unlimited_listing.cost, is_binding, omitted_items)


def suggest_binding_budget(engine: Engine, state: State) -> int:
    """Return a round budget that is binding for this cart. If the current one is binding, return a lower one."""
    effect = compute_budget_effect(engine, state)
    # A baseline's list can cost more than the remaining budget.
    list_cost = (
        min(state.listing.cost, max(state.remaining_budget or 0, 0)) if effect.is_binding else effect.unlimited_cost
    )
    remaining_budget = int(_BINDING_COST_FRACTION * list_cost)
    rounding_step = 10 ** max(len(str(remaining_budget)) - _SUGGESTION_SIGNIFICANT_DIGITS, 0)
    return (state.committed_budget + remaining_budget) // rounding_step * rounding_step


class CurvePoint(NamedTuple):
    """The optimal list at one budget."""

    budget: int
    value: int
    hit_count: int
    """The number of listed products that are on the receipt."""


class BudgetCurve:
    """The optimal list's value and hit count as functions of the budget.

    The range is independent of the cart's budget, so the curve does not move when that budget changes.

    Attributes:
        unlimited_value: The optimal value without a budget.
        saturation_budget: The budget above which the optimal list no longer changes.
        max_budget: The upper end of the range.
    """

    def __init__(self, engine: Engine, state: State) -> None:
        self._solver = CounterfactualSolver(engine, state)
        self._state = state
        unlimited_listing = self._solver.find_optimal_list(UNLIMITED)
        self.unlimited_value = self._solver.compute_value(unlimited_listing)
        self.saturation_budget = state.committed_budget + (unlimited_listing.cost if unlimited_listing else 0)
        # A receipt that costs far more than any list would compress the curve into a small part of the range.
        clamped_receipt_cost = min(state.true_cost, 2 * self.saturation_budget)
        max_budget = int(_CURVE_RANGE_FACTOR * max(self.saturation_budget, clamped_receipt_cost))
        self.max_budget = max(max_budget, _MIN_CURVE_RANGE)

    def compute_point(self, budget: int) -> CurvePoint:
        """Solve for the total budget `budget`. The value and hit count are 0 if no list is feasible."""
        listing = self._solver.find_optimal_list(budget - self._state.committed_budget)
        if listing is None:
            return CurvePoint(budget, 0, 0)
        hit_count = len(self._state.trip.receipt_products.intersection(listing.products))
        return CurvePoint(budget, self._solver.compute_value(listing), hit_count)

    def iter_points(self) -> Iterator[CurvePoint]:
        """Lazily compute the points at evenly spaced budgets from 0 to `max_budget`."""
        budgets = np.linspace(0, self.max_budget, _CURVE_INTERVAL_COUNT + 1).astype(np.int64)
        return map(self.compute_point, np.unique(budgets).tolist())
