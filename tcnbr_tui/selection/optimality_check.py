"""Proves the optimal value of a problem, independently of the solver whose list is being measured."""

import logging
from collections.abc import Sequence
from itertools import accumulate

from tcnbr_tui.selection.optimise import solve_with_pins
from tcnbr_tui.selection.problem import Problem
from tcnbr_tui.selection.reductions.fixing import get_knapsack
from tcnbr_tui.selection.solvers.factory import create_solver

logger = logging.getLogger(__name__)

_MAX_BACKTRACKING_STEPS = 20_000
_MAX_ASTAR_NODES = 300


def prove_optimal_value(problem: Problem, pinned: Sequence[int], known_value: int, solver_name: str) -> int | None:
    """Return the optimal value of `problem`, or None if no method proves one.

    Args:
        problem: The problem that was solved.
        pinned: The products that every list must contain.
        known_value: The value of the list being measured, which is a lower bound.
        solver_name: The solver that produced that list. It is used only if every other method fails.
    """
    if not pinned:
        optimal_value = _find_optimum_by_backtracking(problem, known_value)
        # With extensions it is only an upper bound, which is a proof if the known list reaches it.
        if optimal_value == known_value or (optimal_value is not None and not problem.has_extensions):
            return optimal_value

    reference_solvers = [create_solver("astar", max_nodes=_MAX_ASTAR_NODES), create_solver("cp-sat")]
    if solver_name == "astar":
        reference_solvers.reverse()
    for solver in reference_solvers:
        solution = solve_with_pins(problem, pinned, solver)
        value = problem.compute_value(solution.items or ())
        # A claimed optimum below the value of a known list is wrong, so it is ignored.
        if solution.is_proven and value >= known_value:
            return value
        known_value = max(known_value, value)
    logger.debug("No optimum was proven for a problem of %d items", len(problem))
    return None


def _find_optimum_by_backtracking(problem: Problem, known_value: int) -> int | None:
    """Enumerate the lists that could exceed `known_value`, under k and the budget alone, or return None."""
    knapsack = get_knapsack(problem)
    if knapsack is None:
        return None
    knapsack = knapsack.fix_items(known_value + 1)
    values, costs, k, budget = knapsack.values, knapsack.costs, knapsack.k, knapsack.budget
    # The values are in descending order, so the next `free_slots` of them bound any completion of a list.
    prefix_sums = list(accumulate([0, *values, *[0] * k]))

    best_value, step_count = known_value, 0
    # Plain tuples, since this loop dominates the time of the `optimal` metric.
    stack = [(0, k, knapsack.fixed.value, budget, budget)]
    while stack and step_count < _MAX_BACKTRACKING_STEPS:
        start_index, free_slots, value, remaining_budget, max_cost = stack.pop()
        best_value = max(best_value, value)
        children = []
        for index in range(start_index, len(values)):
            step_count += 1
            if value + prefix_sums[index + free_slots] - prefix_sums[index] <= best_value:
                break
            cost = costs[index]
            if cost <= max_cost:
                next_budget = remaining_budget - cost
                next_value = value + values[index]
                children.append((index + 1, free_slots - 1, next_value, next_budget, min(max_cost, next_budget)))
                # A list that skips this item gains nothing from a later item with at least the same cost.
                max_cost = cost - 1
        stack += reversed(children)
    return None if stack else best_value
