"""A* search. A node is a partial list, and its bound never underestimates the best list that extends it."""

import heapq
from dataclasses import replace

import numpy as np

from tcnbr_tui.selection.items import Item
from tcnbr_tui.selection.problem import Problem, Solution
from tcnbr_tui.selection.reductions.dominance import remove_dominated_items, solve_trivial_problem
from tcnbr_tui.selection.reductions.relaxation import Relaxation, compute_suffix_bounds
from tcnbr_tui.selection.solvers.protocol import (
    BaseSolver,
    PartialSolution,
    SearchStep,
    StepCallback,
    solve_empty_problem,
)

MAX_NODES = 20_000
_MAX_ITEMS = 2_000
_MAX_FRONTIER_SIZE = 50 * MAX_NODES
# The minimum of the relaxation's bounds at several scales of its multipliers is tighter, and still admissible.
_MULTIPLIER_SCALES = np.array([0, 0.5, 1, 1.5, 3, 10])

_Node = tuple[float, list[int]]
"""The negated bound, which is the heap key, and the ascending indices of the selected items."""


class AStarSolver(BaseSolver):
    """An exact best-first search. Its result is unproven if it reaches a limit on nodes or items.

    Args:
        max_nodes: The maximum number of nodes to expand. The default is `MAX_NODES`.
    """

    name = "astar"
    removes_dominated_items = True

    def __init__(self, max_nodes: int | None = None) -> None:
        self._max_nodes = max_nodes

    def _solve_supported(self, problem: Problem, seed: int) -> Solution:
        problem = remove_dominated_items(problem)
        return solve_trivial_problem(problem) or self.solve_with_callback(problem, seed, None)

    def solve_with_callback(self, problem: Problem, seed: int, callback: StepCallback | None) -> Solution:
        """Run the search, with one step for each expanded node. See `TraceableSolver`."""
        is_exhaustive = len(problem) <= _MAX_ITEMS
        problem = problem.select_items(np.arange(min(len(problem), _MAX_ITEMS)))
        if not len(problem):
            return solve_empty_problem(problem, is_proven=True)

        expander = _NodeExpander(problem)
        best_items: tuple[Item, ...] | None = () if problem.is_feasible([]) else None
        best_value = 0
        frontier: list[_Node] = [(-np.inf, [])]
        for _ in range(self._max_nodes or MAX_NODES):
            if not frontier or -frontier[0][0] < best_value + 0.5:
                return Solution.from_search(best_items, problem, is_proven=is_exhaustive)
            _, selected = heapq.heappop(frontier)
            if problem.is_feasible(selected):
                items = problem.get_items(selected)
                value = problem.compute_value(items)
                if value > best_value:
                    best_items, best_value = items, value

            if len(selected) < problem.k:
                if len(frontier) > _MAX_FRONTIER_SIZE:
                    is_exhaustive = False
                else:
                    expander.push_children(frontier, selected, best_value)
            if callback:
                queued = [PartialSolution(problem.get_items(indices), -key) for key, indices in sorted(frontier)]
                callback(SearchStep(queued, problem.get_items(selected)))
        return Solution.from_search(best_items, problem, is_proven=False)


class _NodeExpander:
    """Generates and bounds the children of a node, from tables that are computed once for a problem."""

    def __init__(self, problem: Problem) -> None:
        relaxation = Relaxation(problem)
        multiplier_grid = relaxation.build_multiplier_grid(_MULTIPLIER_SCALES)
        self._constant_terms = multiplier_grid @ relaxation.bounds
        self._penalized_values = (relaxation.values - multiplier_grid @ relaxation.weights).T
        self._suffix_bounds = compute_suffix_bounds(self._penalized_values, problem.k)
        # A partial list may exceed a limit that has negative weights, since a later item can reduce the total.
        monotonic_limits = tuple(limit for limit in problem.limits if limit.weights.min() >= 0)
        self._problem = replace(problem, limits=monotonic_limits)

    def push_children(self, frontier: list[_Node], selected: list[int], best_value: int) -> None:
        """Push each extension of `selected` by one later item that could lead to a value above `best_value`."""
        start = selected[-1] + 1 if selected else 0
        free_slots = self._problem.k - len(selected) - 1
        node_values = self._constant_terms + self._penalized_values[selected].sum(axis=0)
        child_values = node_values + self._penalized_values[start:]
        bounds = (child_values + self._suffix_bounds[free_slots, start + 1 :]).min(axis=1)

        children = start + (bounds > best_value + 0.5).nonzero()[0]
        for child in children[self._problem.get_addable_mask(selected, children)].tolist():
            heapq.heappush(frontier, (-bounds.item(child - start), [*selected, child]))
