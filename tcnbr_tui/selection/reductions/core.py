"""The core algorithm: solve over a few promising items first, then over the items whose bounds exceed that result."""

from collections.abc import Callable

import numpy as np

from tcnbr_tui.arrays import Mask
from tcnbr_tui.selection.problem import Problem, Solution
from tcnbr_tui.selection.reductions.dominance import remove_dominated_items, solve_trivial_problem
from tcnbr_tui.selection.reductions.implied_bounds import compute_item_bounds, filter_by_implied_groups
from tcnbr_tui.selection.reductions.relaxation import Relaxation

_EXTRA_CORE_ITEMS_PER_CONSTRAINT = 6


class BoundedProblem:
    """A problem without its dominated items, and an upper bound for each remaining item.

    Attributes:
        problem: The reduced problem, with its items sorted by descending value.
        core_size: The number of items in the first solve.
        fits_in_core: Whether the problem has at most `core_size` items. If so, every bound is infinite.
        item_bounds: For each item, an upper bound on the value of the lists that contain it.
    """

    def __init__(self, full_problem: Problem) -> None:
        problem = remove_dominated_items(full_problem)
        constraint_count = max(1, len(problem.limits) + len(problem.caps))
        self.problem = problem
        self.core_size = problem.k + _EXTRA_CORE_ITEMS_PER_CONSTRAINT * constraint_count
        self.fits_in_core = len(problem) <= self.core_size
        self._relaxation = None if self.fits_in_core else Relaxation(problem)
        self.item_bounds = compute_item_bounds(self._relaxation) if self._relaxation else np.full(len(problem), np.inf)

    def get_improving_mask(self, known_value: int) -> Mask:
        """Return a mask of items that contains an optimal list, provided that the optimum exceeds `known_value`."""
        # Values are integers, so a better list is better by at least 1. The other 0.5 absorbs rounding error.
        threshold = known_value + 0.5
        mask = self.item_bounds > threshold
        return filter_by_implied_groups(self._relaxation, mask, threshold) if self._relaxation else mask


def solve_core_first(full_problem: Problem, solve: Callable[[Problem, int | None], Solution]) -> Solution:
    """Solve `full_problem` with at most two calls of `solve` on subproblems.

    Args:
        full_problem: The problem before any reduction.
        solve: An exact method. It takes a problem and, optionally, a value that its list must exceed.
    """
    bounded = BoundedProblem(full_problem)
    problem = bounded.problem
    if bounded.fits_in_core:
        return solve_trivial_problem(problem) or solve(problem, None)

    is_in_core = np.zeros(len(problem), np.bool_)
    is_in_core[(-bounded.item_bounds).argsort(kind="stable")[: bounded.core_size]] = True
    core_solution = solve(problem.select_items(is_in_core), None)
    core_value = problem.compute_value(core_solution.items or ())
    is_improving = bounded.get_improving_mask(core_value)
    if not (is_improving & ~is_in_core).any():
        return core_solution

    improved_solution = solve(problem.select_items(is_improving), core_value)
    if improved_solution.items is None:
        return improved_solution.replace_items(core_solution.items)
    return improved_solution
