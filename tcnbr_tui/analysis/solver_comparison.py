"""Compares lists for the cart's current problem: that of every solver, and the user's manual selection."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from time import perf_counter
from typing import NamedTuple

import numpy as np

from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.messages import format_violations
from tcnbr_tui.selection.items import Item, unpack_items
from tcnbr_tui.selection.optimise import solve_with_pins
from tcnbr_tui.selection.problem import Problem, Solution
from tcnbr_tui.selection.reductions.dominance import remove_dominated_items
from tcnbr_tui.selection.solvers.factory import create_solver
from tcnbr_tui.selection.solvers.protocol import Solver
from tcnbr_tui.selection.solvers.registry import SOLVERS
from tcnbr_tui.selection.validation import find_violations
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.manual_selection import ManualSelection, evaluate_manual_selection
from tcnbr_tui.simulation.state import State

_MIN_CANDIDATE_COUNT = 20


class SolverRun(NamedTuple):
    """The result of one solver."""

    solver_name: str
    solution: Solution | None = None
    """None if the solver does not support the problem, or returned an infeasible list."""
    value: int = 0
    elapsed_ms: float = 0.0
    rejection_message: str = ""
    """Why `solution` is None."""


class ReductionCounts(NamedTuple):
    """The number of distinct products at each stage of an exact solve."""

    eligible_count: int
    undominated_count: int
    searched_count: int


class SolverComparison:
    """Runs every solver on the problem of `state`."""

    def __init__(self, engine: Engine, state: State) -> None:
        self.problem = engine.build_problem(state)
        self._state = state
        self._ranking = engine.get_ranking(state)

    def iter_runs(self) -> Iterator[SolverRun]:
        """Run the built-in solvers, starting with CP-SAT, and then the user's solver if one is selected."""
        for spec in dict.fromkeys((*map(ComponentSpec, SOLVERS), self._state.settings.solver)):
            yield self._run_solver(create_solver(spec))

    def get_reduction_counts(self, solution: Solution) -> ReductionCounts:
        """Return how many products were eligible, survived dominance, and were in the model of `solution`."""
        searched_count = _count_products(solution.searched_problem)
        # Pins can add dominated products to the searched problem.
        undominated_count = max(_count_products(remove_dominated_items(self.problem)), searched_count)
        return ReductionCounts(_count_products(self.problem), undominated_count, searched_count)

    def _run_solver(self, solver: Solver) -> SolverRun:
        unsupported_names = solver.find_unsupported_constraints(self.problem)
        if unsupported_names:
            return SolverRun(solver.name, rejection_message=f"does not support {' or '.join(unsupported_names)}")

        pinned, model_solution = self._state.pinned, None
        if solver.name == "cp-sat":
            # The screen displays CP-SAT's model, of which variable fixing leaves almost nothing. The list is the same.
            # This solve is first, so that the time below excludes loading OR-Tools.
            model_solution = solve_with_pins(self.problem, pinned, create_solver("cp-sat", fixes_variables=False))
        # The reductions cache their last result by problem, so a copy makes each solver pay for its own.
        problem = replace(self.problem)
        start_time = perf_counter()
        solution = solve_with_pins(problem, pinned, solver, self._state.settings.seed)
        elapsed_ms = 1000 * (perf_counter() - start_time)
        items = solution.items or ()
        violations = find_violations(items, self._ranking, self._state.request)
        if violations:
            message = f"its list {format_violations(violations, self._ranking.money)}"
            return SolverRun(solver.name, rejection_message=message)
        return SolverRun(solver.name, model_solution or solution, self.problem.compute_value(items), elapsed_ms)


def _count_products(problem: Problem) -> int:
    return len(set(problem.items.product.tolist()))


class ListSummary(NamedTuple):
    """The products and totals of one list."""

    products: frozenset[int]
    cost: int
    value: int


class ManualComparison(NamedTuple):
    """The user's manual selection, beside the greedy list, the optimal list and the real receipt."""

    candidates: tuple[Item, ...]
    """The most valuable items, and every other that an optimal list could need, by descending value."""
    manual_selection: ManualSelection
    summaries: dict[str, ListSummary]
    """By column title: `you`, `greedy`, `best` and, if any of it is not yet added, `receipt`."""


def compare_manual_selection(engine: Engine, state: State) -> ManualComparison:
    """Evaluate the manual selection of `state` and the reference lists on the same problem."""
    problem = engine.build_problem(state)
    manual_selection = evaluate_manual_selection(engine, state, problem)
    lists = {
        "you": manual_selection.items,
        "greedy": create_solver("greedy").solve(problem).items or (),
        "best": create_solver("cp-sat").solve(problem).items or (),
    }
    summaries = {title: _summarize_list(problem, items) for title, items in lists.items()}
    pending_lines = state.pending_lines
    if pending_lines:
        # A receipt product that is not a candidate adds its cost and no value.
        summaries["receipt"] = ListSummary(
            products=frozenset(line.product for line in pending_lines),
            cost=state.compute_cost(pending_lines),
            value=problem.compute_value(problem.revalue_items(pending_lines)),
        )
    listed_items = [item for items in lists.values() for item in items]
    return ManualComparison(_select_candidates(problem, listed_items), manual_selection, summaries)


def _summarize_list(problem: Problem, items: Sequence[Item]) -> ListSummary:
    products = frozenset(item.product for item in items)
    return ListSummary(products, sum(item.cost for item in items), problem.compute_value(items))


def _select_candidates(problem: Problem, listed_items: Sequence[Item]) -> tuple[Item, ...]:
    undominated_items = unpack_items(remove_dominated_items(problem).items)
    indices = problem.get_top_indices(_MIN_CANDIDATE_COUNT, np.arange(len(problem))).tolist()
    indices += problem.find_indices((*undominated_items, *listed_items))
    candidates = problem.get_items(list(dict.fromkeys(indices)))
    return tuple(sorted(candidates, key=lambda item: -item.value))
