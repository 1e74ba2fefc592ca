"""Evaluates the list that the user builds with `Choose`, by the objective and constraints that the solvers use."""

from typing import NamedTuple

from tcnbr_tui.selection.items import Item
from tcnbr_tui.selection.problem import Problem
from tcnbr_tui.selection.solvers.factory import create_solver
from tcnbr_tui.selection.validation import Violation, find_violations
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.state import State


class ManualSelection(NamedTuple):
    """An evaluated manual selection.

    Attributes:
        items: The selected items that are still candidates. A product in the cart, for example, is not.
        value: The objective value of `items`.
        violations: The constraints that `items` violates.
    """

    items: tuple[Item, ...]
    value: int
    violations: list[Violation]

    @property
    def cost(self) -> int:
        """The total cost of `items`."""
        return sum(item.cost for item in self.items)


def evaluate_manual_selection(engine: Engine, state: State, problem: Problem | None = None) -> ManualSelection:
    """Value and validate `state.manual_lines`.

    Args:
        engine: Supplies the ranking.
        state: The state that holds the selection.
        problem: The result of `engine.build_problem(state)`, if the caller already has it.
    """
    if problem is None:
        problem = engine.build_problem(state)
    items = problem.revalue_items(state.manual_lines)
    violations = find_violations(items, engine.get_ranking(state), state.request)
    return ManualSelection(items, problem.compute_value(items), violations)


def compute_manual_value_ratio(engine: Engine, state: State) -> float | None:
    """Return the manual selection's value over the optimal value: 0 if it is infeasible, None if the optimum is 0."""
    problem = engine.build_problem(state)
    selection = evaluate_manual_selection(engine, state, problem)
    optimal_value = problem.compute_value(create_solver("cp-sat").solve(problem).items or ())
    if not optimal_value:
        return None
    return 0.0 if selection.violations else selection.value / optimal_value
