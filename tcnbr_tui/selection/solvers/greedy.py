"""Greedy heuristics, which repeatedly add the feasible item with the highest priority."""

from abc import abstractmethod

import numpy as np

from tcnbr_tui.arrays import Floats, Ints, Mask
from tcnbr_tui.selection.items import Item, Items
from tcnbr_tui.selection.problem import Problem, Solution
from tcnbr_tui.selection.reductions.dominance import remove_dominated_items
from tcnbr_tui.selection.solvers.protocol import BaseSolver, PartialSolution, SearchStep, StepCallback


class _BaseGreedySolver(BaseSolver):
    @abstractmethod
    def _compute_priorities(self, items: Items) -> Ints | Floats:
        """Return a non-negative priority for each item."""

    def _solve_supported(self, problem: Problem, seed: int) -> Solution:
        if self.removes_dominated_items:
            problem = remove_dominated_items(problem)
        return self.solve_with_callback(problem, seed, None)

    def solve_with_callback(self, problem: Problem, seed: int, callback: StepCallback | None) -> Solution:
        """Run the search, with one step for each added item. See `TraceableSolver`."""
        subproblem = problem
        selected_items: list[Item] = []
        while True:
            is_addable = _get_addable_mask(subproblem)
            if not is_addable.any():
                break
            priorities = self._compute_priorities(subproblem.items)
            best_index = int(np.where(is_addable, priorities, -1).argmax())
            selected_items += subproblem.get_items([best_index])
            if callback:
                skipped_items = subproblem.get_items(np.flatnonzero(priorities > priorities[best_index]).tolist())
                callback(SearchStep([PartialSolution(tuple(selected_items))], (selected_items[-1],), skipped_items))
            subproblem = subproblem.fix_item(best_index)
        items = problem.revalue_items(selected_items) if subproblem.is_feasible([]) else None
        return Solution.from_search(items, problem, is_proven=False)


class GreedySolver(_BaseGreedySolver):
    """Adds items by descending value."""

    name = "greedy"
    removes_dominated_items = True

    def _compute_priorities(self, items: Items) -> Ints:
        return items.value


class GreedyRatioSolver(_BaseGreedySolver):
    """Adds items by descending value per cost.

    That is optimal for the fractional knapsack without a limit of k. Here, cheap products can take every slot and leave
    most of the budget unused.
    """

    name = "greedy-ratio"

    def _compute_priorities(self, items: Items) -> Floats:
        return items.value / items.cost


def _get_addable_mask(problem: Problem) -> Mask:
    mask = problem.get_feasible_item_mask()
    for limit in problem.limits:
        # A negative bound is a minimum that is not yet met. Each free slot must supply an equal part of it.
        max_weight = limit.bound if limit.bound >= 0 else limit.bound // max(problem.k, 1)
        mask &= limit.weights <= max_weight
    return mask
