"""Variable fixing: decides most items from bounds, and leaves a few to the solver.

Call a list closed if it contains, with each item, all the items that dominate it. By the exchange argument in
`dominance`, some optimal list is closed. The incumbent is the best list known so far: the previous list or a greedy
one. An item is fixed as unlisted if no closed list with it can reach the incumbent's value, and as listed if none
without it can. The upper bounds are Lagrangian, as in `relaxation`, and each is the lowest over a fixed grid of
multipliers. The items that remain free are a smaller problem with tighter bounds, so the step is repeated.

Caps and further limits only remove lists. They are ignored here, and the result is used if it satisfies them.

A smaller model may break a tie differently, and stored scripts depend on how `core` breaks them. The result is
therefore used only if the optimum is unique, and so never depends on the previous list.
"""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, chain
from math import inf
from typing import NamedTuple

import numpy as np

from tcnbr_tui.arrays import Floats, Mask
from tcnbr_tui.selection.items import Item
from tcnbr_tui.selection.problem import BUDGET_LIMIT, UNLIMITED, Problem, Solution, SolveStatus, WeightLimit
from tcnbr_tui.selection.reductions.dominance import filter_undominated, remove_dominated_items

# Multiples of the value per cost of the k most valuable items, ascending. Those below 1 / 40 suit nearly equal values.
_MULTIPLIER_SCALES = np.concatenate(([0], np.geomspace(1 / 2000, 1 / 80, 5), np.geomspace(1 / 40, 3, 15)))[:, None]
_MAX_ITEMS_FOR_SCAN = 1000
# The dominance matrix is quadratic in the number of items.
_MAX_ITEMS_FOR_IMPLICATIONS = 120
_UPPER_TRIANGLE = np.triu(np.ones((_MAX_ITEMS_FOR_IMPLICATIONS, _MAX_ITEMS_FOR_IMPLICATIONS)))
# Another step is tried only while each leaves at most this fraction of the items free.
_MAX_FREE_FRACTION = 0.8
# The test for ties is exponential in the number of free items.
_MAX_FREE_ITEMS = 30
_MAX_PARTIAL_LISTS = 300


class _ValuedList(NamedTuple):
    """A feasible list, as indices into the `Problem`. Lists compare by value."""

    value: int
    indices: list[int]


class _ItemBounds(NamedTuple):
    """Upper bounds on the value of the closed lists with each item and without it, and each multiplier's best list."""

    with_item: Floats
    without_item: Floats
    relaxed_lists: Mask


@dataclass
class Knapsack:
    """The free items of a problem, by descending value, under k and the budget alone.

    At this size, lists are faster than arrays.

    Attributes:
        problem: The problem that all indices refer to.
        indices: The index of each free item. A position is an index into this list, `values` and `costs`.
        values: The value of each free item.
        costs: The cost of each free item.
        k: The number of slots for free items.
        budget: The budget for free items.
        fixed: The items that are fixed as listed.
    """

    problem: Problem
    indices: list[int]
    values: list[int]
    costs: list[int]
    k: int
    budget: int
    fixed: _ValuedList

    @property
    def is_trivial(self) -> bool:
        """Whether the k most valuable items fit the budget, which makes them optimal."""
        return sum(self.costs[: self.k]) <= self.budget

    def fill_greedily(self, first_positions: Iterable[int] = ()) -> _ValuedList:
        """Add each free item that still fits to the fixed ones, starting with those at `first_positions`."""
        value, indices = self.fixed.value, self.fixed.indices.copy()
        max_length, unused_budget = len(indices) + self.k, self.budget
        for position in chain(first_positions, range(len(self.costs))):
            if self.costs[position] <= unused_budget and self.indices[position] not in indices:
                if len(indices) == max_length:
                    break
                indices.append(self.indices[position])
                value += self.values[position]
                unused_budget -= self.costs[position]
        return _ValuedList(value, indices)

    def find_relaxed_positions(self) -> list[int]:
        """Return the first relaxed list that fits the budget, or an empty list if none does."""
        relaxed_lists = self._bounds.relaxed_lists
        feasible_rows = (relaxed_lists @ self.costs <= self.budget).nonzero()[0]
        return relaxed_lists[feasible_rows[0]].nonzero()[0].tolist() if len(feasible_rows) else []

    def fix_items(self, min_value: int) -> "Knapsack":
        """Return a subproblem that retains every closed list whose value is at least `min_value`."""
        if self.is_trivial:
            return self
        # Values are integers, so the margin of 0.5 absorbs rounding error.
        threshold = min_value - self.fixed.value - 0.5
        is_required, is_allowed = self._bounds.without_item < threshold, self._bounds.with_item > threshold
        required_positions = is_required.nonzero()[0].tolist()
        k = self.k - len(required_positions)
        budget = self.budget - sum([self.costs[position] for position in required_positions])
        if k < 0 or budget < 0:
            # No list reaches `min_value`.
            return Knapsack(self.problem, [], [], [], 0, 0, self.fixed)
        fixed = _ValuedList(
            self.fixed.value + sum([self.values[position] for position in required_positions]),
            self.fixed.indices + [self.indices[position] for position in required_positions],
        )

        positions = (is_allowed & ~is_required).nonzero()[0].tolist()
        free_costs = [self.costs[position] for position in positions]
        max_length = bisect_right(list(accumulate(sorted(free_costs))), budget)
        k = min(k, max_length)
        positions, costs = filter_undominated(positions, free_costs, k, budget)
        indices = [self.indices[position] for position in positions]
        values = [self.values[position] for position in positions]
        return Knapsack(self.problem, indices, values, costs, k, budget, fixed)

    def has_one_list_with_value(self, value: int) -> bool:
        """Return whether exactly one feasible list has `value`. The result is False if there are too many to count."""
        prefix_sums = list(accumulate([0, *self.values, *[0] * self.k]))
        # Each partial list is its missing value, its free slots and its unused budget.
        partial_lists = [(value - self.fixed.value, self.k, self.budget)]
        for next_position, (item_value, cost) in enumerate(zip(self.values, self.costs, strict=True), 1):
            partial_lists += [
                (missing_value - item_value, slot_count - 1, budget - cost)
                for missing_value, slot_count, budget in partial_lists
                if slot_count and item_value <= missing_value and cost <= budget
            ]
            partial_lists = [
                (missing_value, slot_count, budget)
                for missing_value, slot_count, budget in partial_lists
                if missing_value <= prefix_sums[next_position + slot_count] - prefix_sums[next_position]
            ]
            if len(partial_lists) > _MAX_PARTIAL_LISTS:
                return False
        return len(partial_lists) == 1

    def build_free_problem(self) -> Problem:
        """Return the free items as a problem for a solver."""
        items = self.problem.items.select_rows(np.array(self.indices))
        return Problem(items, self.k, (WeightLimit(BUDGET_LIMIT, items.cost, self.budget),))

    @cached_property
    def _bounds(self) -> _ItemBounds:
        k, item_count = self.k, len(self.costs)
        values, costs = np.array([self.values, self.costs], np.float64)

        # Each row is one multiplier. The relaxed list has the k highest penalized values, where an empty slot has 0.
        multipliers = _MULTIPLIER_SCALES * (sum(self.values[:k]) / sum(self.costs[:k]))
        penalized_values = values - multipliers * costs
        slot_values = np.concatenate((penalized_values, np.zeros((len(multipliers), k + 1))), axis=1)
        slot_values.sort()
        overall_bounds = multipliers * self.budget + slot_values[:, -k:].sum(axis=1, keepdims=True)
        # A forced item displaces at least the last slot. A forbidden one is replaced by at most the best unlisted one.
        inclusion_losses = np.maximum(slot_values[:, -k, None] - penalized_values, 0)
        exclusion_losses = np.maximum(penalized_values - slot_values[:, -k - 1, None], 0)
        relaxed_lists = exclusion_losses > 0

        if item_count <= _MAX_ITEMS_FOR_IMPLICATIONS:
            # Element [i, j] is 1 if a closed list with item j has item i.
            is_implied = _UPPER_TRIANGLE[:item_count, :item_count] * (costs[:, None] <= costs)
            inclusion_losses = inclusion_losses @ is_implied
            inclusion_losses[0, costs @ is_implied > self.budget] = np.inf
            exclusion_losses = exclusion_losses @ is_implied.T
        with_item = (overall_bounds - inclusion_losses).min(axis=0)
        without_item = (overall_bounds - exclusion_losses).min(axis=0)
        return _ItemBounds(with_item, without_item, relaxed_lists)


@lru_cache(maxsize=1)
def get_knapsack(problem: Problem) -> Knapsack | None:
    """Return the undominated items of `problem`, or None if it has bundles. The last is cached for the metrics."""
    if problem.bundles:
        return None
    if len(problem) > _MAX_ITEMS_FOR_SCAN:
        problem = remove_dominated_items(problem)
    items, budget = problem.items, UNLIMITED if problem.budget is None else problem.budget
    order = np.lexsort((-items.score, -items.value))
    if problem.has_extensions:
        order = order[problem.get_feasible_item_mask()[order]]
    indices, costs = filter_undominated(order.tolist(), items.cost.take(order).tolist(), problem.k, budget)
    return Knapsack(problem, indices, items.value.take(indices).tolist(), costs, problem.k, budget, _ValuedList(0, []))


def solve_free_items(
    full_problem: Problem, solve: Callable[[Problem, int], Solution], previous_products: Collection[int] = ()
) -> Solution | None:
    """Solve `full_problem` with at most one call of `solve`, on the items that the bounds leave free.

    Args:
        full_problem: The problem before any reduction.
        solve: An exact method. It takes a problem, and a value that its list must exceed.
        previous_products: The products of an earlier list, from which an incumbent is built.

    Returns:
        The proven solution. None if fixing does not apply, leaves too many items free or gives an infeasible list,
        or if another list may tie.
    """
    knapsack = get_knapsack(full_problem)
    if knapsack is None:
        return None
    problem = knapsack.problem
    if knapsack.is_trivial and not problem.has_extensions:
        # `core` selects the same items among any that tie.
        return Solution(problem.get_items(knapsack.indices[: knapsack.k]), SolveStatus.OPTIMAL, problem)
    if problem.has_extensions and not problem.is_feasible(knapsack.fill_greedily().indices):
        # The optimum then seldom satisfies the extensions either.
        return None

    items = _find_best_closed_list(knapsack, solve, previous_products)
    if items is None or (problem.has_extensions and not problem.is_feasible(problem.find_indices(items))):
        return None
    return None if _has_equal_replacement(knapsack, items) else Solution(items, SolveStatus.OPTIMAL, problem)


def _fix_repeatedly(knapsack: Knapsack, incumbent: _ValuedList) -> tuple[Knapsack, _ValuedList]:
    """Alternate between improving `incumbent` and fixing items, and return the last subproblem and incumbent."""
    max_free_count = inf
    while not knapsack.is_trivial and len(knapsack.indices) <= max_free_count:
        incumbent = max(incumbent, knapsack.fill_greedily(), knapsack.fill_greedily(knapsack.find_relaxed_positions()))
        max_free_count = _MAX_FREE_FRACTION * len(knapsack.indices)
        knapsack = knapsack.fix_items(incumbent.value)
    return knapsack, incumbent


def _find_best_closed_list(
    full_knapsack: Knapsack, solve: Callable[[Problem, int], Solution], previous_products: Collection[int]
) -> tuple[Item, ...] | None:
    """Return an optimal list, or None if the search would be too large or another closed list may have its value."""
    problem = full_knapsack.problem
    knapsack, incumbent = _fix_repeatedly(full_knapsack, full_knapsack.fixed)
    # Greedy lists decide most problems, so the previous list is tried only where it may save a search.
    if previous_products and not knapsack.is_trivial:
        previous_list = _build_incumbent(full_knapsack, previous_products)
        if previous_list.value > incumbent.value:
            knapsack, incumbent = _fix_repeatedly(knapsack, previous_list)
    if knapsack.is_trivial:
        return problem.get_items(knapsack.fixed.indices + knapsack.indices[: knapsack.k])
    if len(knapsack.indices) > _MAX_FREE_ITEMS:
        return None

    improvement = solve(knapsack.build_free_problem(), incumbent.value - knapsack.fixed.value)
    if improvement.items is None:
        items = problem.get_items(incumbent.indices)
    else:
        items = problem.get_items(knapsack.fixed.indices) + improvement.items
    is_unique = improvement.is_proven and knapsack.has_one_list_with_value(problem.compute_value(items))
    return items if is_unique else None


def _build_incumbent(knapsack: Knapsack, previous_products: Collection[int]) -> _ValuedList:
    """Keep the previous products that still fit, by descending value per cost, and fill the other slots greedily."""
    products = knapsack.problem.items.product.take(knapsack.indices).tolist()
    positions = [position for position, product in enumerate(products) if product in previous_products]
    positions.sort(key=lambda position: knapsack.costs[position] / knapsack.values[position])
    return knapsack.fill_greedily(positions)


def _has_equal_replacement(knapsack: Knapsack, items: tuple[Item, ...]) -> bool:
    """Return whether an unlisted item fits in place of one of `items` with the same value.

    That is the only way in which a list that is not closed can tie with the optimum.
    """
    problem = knapsack.problem
    unused_budget = knapsack.budget - sum([item.cost for item in items])
    max_costs = {value: cost + unused_budget for value, cost in sorted([(item.value, item.cost) for item in items])}
    values_and_costs = zip(problem.items.value.tolist(), problem.items.cost.tolist(), strict=True)
    return sum([cost <= max_costs[value] for value, cost in values_and_costs if value in max_costs]) > len(items)
