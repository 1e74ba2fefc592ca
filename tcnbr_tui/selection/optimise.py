"""A full solve: the best list for a request, including its pins."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from tcnbr_tui.selection.builder import build_problem
from tcnbr_tui.selection.items import Item, Request
from tcnbr_tui.selection.listing import Listing, SolverFailure
from tcnbr_tui.selection.problem import Problem, Solution, SolveStatus
from tcnbr_tui.selection.ranking import Ranking
from tcnbr_tui.selection.reductions.shortlist import build_reduced_problem
from tcnbr_tui.selection.solvers.protocol import Solver

_REPLACEMENTS_TRIED_PER_SLOT = 4


def optimise_list(
    ranking: Ranking, request: Request, solver: Solver, seed: int = 0, previous_products: Collection[int] = ()
) -> Listing:
    """Return the best list that `solver` finds for `request`. Pins that make it infeasible are dropped.

    `previous_products` are those of the list before the event. They change only the speed of the solve.

    Raises:
        OptionError: If the solver does not support an active constraint.
    """
    if solver.removes_dominated_items:
        problem = build_reduced_problem(ranking, request)
    else:
        problem = build_problem(ranking, request)

    pinned: Sequence[int] = ()
    if request.pinned:
        solution, pinned = _solve_with_feasible_pins(problem, request.pinned, solver, seed)
    else:
        solution = solver.solve(problem, seed, previous_products)
    items = _break_ties_by_score(problem, solution.items or (), pinned)
    return Listing(
        items=ranking.sort_items(items),
        is_optimal=solution.is_proven,
        note=SolverFailure(solver.name) if solution.status is SolveStatus.UNKNOWN else None,
        objective=problem.objective,
        bundles=problem.bundles,
    )


def _solve_with_feasible_pins(
    problem: Problem, pinned: Sequence[int], solver: Solver, seed: int
) -> tuple[Solution, Sequence[int]]:
    """Return the solution and the retained pins. A pin is dropped only if it is infeasible with the older ones."""
    solution = solve_with_pins(problem, pinned, solver, seed)
    if solution.items is not None:
        return solution, pinned
    solution = solver.solve(problem, seed)
    retained_pins: list[int] = []
    for product in pinned:
        pinned_solution = solve_with_pins(problem, [*retained_pins, product], solver, seed)
        if pinned_solution.items is not None:
            solution = pinned_solution
            retained_pins.append(product)
    return solution, retained_pins


def solve_with_pins(problem: Problem, pinned: Sequence[int], solver: Solver, seed: int = 0) -> Solution:
    """Return the best list that contains every product in `pinned`, each in the quantity that is best for the list."""
    if not pinned:
        return solver.solve(problem, seed)
    pin_indices = np.flatnonzero((problem.items.product == pinned[0]) & problem.get_feasible_item_mask())
    if not len(pin_indices):
        return Solution(None, SolveStatus.INFEASIBLE, problem)
    if len(pin_indices) > 1:
        solution = solver.solve(_boost_pinned_values(problem, pinned), seed)
        if solution.items and {item.product for item in solution.items} >= set(pinned):
            return solution.replace_items(problem.revalue_items(solution.items))
        if solution.is_proven:
            return Solution(None, SolveStatus.INFEASIBLE, problem)

    # Either the pin has one quantity, or an inexact solver omitted a pin. Fix the smallest quantity and recurse.
    fixed_index = int(pin_indices[-1])
    solution = solve_with_pins(problem.fix_item(fixed_index), pinned[1:], solver, seed)
    items = None
    if solution.items is not None:
        items = problem.get_items([fixed_index]) + problem.revalue_items(solution.items)
    return solution.replace_items(items, keep_proof=len(pin_indices) == 1)


def _boost_pinned_values(problem: Problem, pinned: Sequence[int]) -> Problem:
    """Raise each pin's value above that of any list, so that an optimum contains all the pins if any list can."""
    values = problem.items.value
    max_list_value = int(np.sort(values)[-problem.k :].sum()) + sum(bonus for _, _, bonus in problem.bundles)
    boosted_values = values + (max_list_value + 1) * np.isin(problem.items.product, pinned)
    return replace(problem, items=problem.items._replace(value=boosted_values))


def _break_ties_by_score(problem: Problem, items: tuple[Item, ...], pinned: Sequence[int]) -> tuple[Item, ...]:
    """Replace items with higher-scored ones where feasible. Non-positive scores can all have the same value."""
    if all(item.score > 0 for item in items):
        return items
    costs, values, scores = problem.items.cost, problem.items.value, problem.items.score
    budget = costs.sum() if problem.budget is None else problem.budget
    selected = problem.find_indices(items)
    for index in sorted(selected, key=scores.__getitem__):
        if scores[index] > 0 or problem.items.product[index] in pinned or index in problem.bundled_indices:
            continue
        retained = [selected_index for selected_index in selected if selected_index != index]
        is_better = (values >= values[index]) & (scores > scores[index]) & (costs <= budget - costs[retained].sum())
        is_better[retained] = False
        replacements = problem.get_top_indices(_REPLACEMENTS_TRIED_PER_SLOT * problem.k, np.flatnonzero(is_better))
        for replacement in replacements.tolist():
            if problem.is_feasible([*retained, replacement]):
                selected = [*retained, replacement]
                break
    return problem.get_items(selected)
