"""Traces a real solver on a few items, and describes each step that it reports."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tcnbr_tui.reporting.formatting import format_points
from tcnbr_tui.selection.items import Item
from tcnbr_tui.selection.problem import BUDGET_LIMIT, Problem, Solution, WeightLimit
from tcnbr_tui.selection.solvers.factory import create_solver
from tcnbr_tui.selection.solvers.protocol import PartialSolution, SearchStep, TraceableSolver
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.state import State
from tcnbr_tui.text import join_words

MAX_TRACED_ITEMS = 7
_TRUNCATED_ITEM_COUNT = 6
_TRUNCATED_K = 3
_TRUNCATED_BUDGET_FRACTION = 0.7
# With the default population of 40, the first generation would already contain most of the possible lists.
_SOLVER_PARAMETERS = {"genetic": {"population_size": 8, "generation_count": 12}}

_INTRODUCTIONS = {
    "greedy": "Greedy by score: take the product with the most points that fits, and never undo it.",
    "greedy-ratio": "Greedy by ratio: take the product that fits with the most points for its price.",
    "dp": "Dynamic programming: go through the products once, keeping every list that could still win.",
    "astar": (
        "A*: always extend the list whose bound, an optimistic estimate, is highest. Stop when no bound beats "
        "the best list found."
    ),
    "genetic": "The paper's genetic algorithm: breed random lists, and never select one that breaks a rule.",
}


class TraceFrame(NamedTuple):
    """What the screen displays for one step."""

    description: str
    partial_solutions: tuple[PartialSolution, ...] = ()
    highlighted_lists: frozenset[tuple[Item, ...]] = frozenset()
    """The lists that the previous step did not have."""


class SolverTrace:
    """The cart's problem, truncated to a size that can be followed step by step.

    Attributes:
        problem: The traced problem, with its items sorted by descending value.
        items: The items of `problem`, which are named x1, x2 and so on.
        is_truncated: Whether the cart's problem had more than `MAX_TRACED_ITEMS` items. If so, `problem` also has a
            smaller k and its own budget.
    """

    def __init__(self, engine: Engine, state: State) -> None:
        full_problem = engine.build_problem(state)
        self.is_truncated = len(full_problem) > MAX_TRACED_ITEMS
        item_count = _TRUNCATED_ITEM_COUNT if self.is_truncated else len(full_problem)
        problem = full_problem.select_items(full_problem.get_top_indices(item_count, np.arange(len(full_problem))))
        self.problem = _tighten_limits(problem) if self.is_truncated else problem
        self.items = self.problem.get_items(list(range(item_count)))
        self._seed = state.settings.seed
        self._optimal_value = self.problem.compute_value(create_solver("cp-sat").solve(self.problem).items or ())

    def build_frames(self, solver_name: str) -> list[TraceFrame]:
        """Run one of `TRACEABLE_SOLVERS`, and return an introduction, a frame for each step, and the result.

        If the solver does not support the problem, the only frame says so.
        """
        solver = create_solver(solver_name, **_SOLVER_PARAMETERS.get(solver_name, {}))
        assert isinstance(solver, TraceableSolver)
        unsupported_names = solver.find_unsupported_constraints(self.problem)
        if unsupported_names:
            return [TraceFrame(f"It does not support {join_words(unsupported_names)}.")]
        steps: list[SearchStep] = []
        solution = solver.solve_with_callback(self.problem, self._seed, steps.append)

        frames = [TraceFrame(_INTRODUCTIONS[solver_name])]
        previous_lists: frozenset[tuple[Item, ...]] = frozenset()
        for step_number, step in enumerate(steps, 1):
            current_lists = frozenset(partial.items for partial in step.partial_solutions)
            description = self._describe_step(solver_name, step_number, step)
            frames.append(TraceFrame(description, tuple(step.partial_solutions), current_lists - previous_lists))
            previous_lists = current_lists
        frames.append(self._build_result_frame(solution))
        return frames

    def format_variables(self, items: tuple[Item, ...]) -> str:
        """Return the variable names of `items`, such as "x1 and x3"."""
        return join_words([f"x{index + 1}" for index in sorted(self.problem.find_indices(items))])

    def _describe_step(self, solver_name: str, step_number: int, step: SearchStep) -> str:
        match solver_name:
            case "dp":
                return self._describe_dp_step(step)
            case "astar":
                return self._describe_astar_step(step)
            case "genetic":
                return self._describe_genetic_step(step_number, step)
            case _:
                return self._describe_greedy_step(step_number, step)

    def _describe_greedy_step(self, step_number: int, step: SearchStep) -> str:
        subject = f"{self.format_variables(step.skipped_items)} would not fit, so it" if step.skipped_items else "It"
        adjective = "next best" if step_number > 1 else "best"
        return f"{subject} takes {self.format_variables(step.current_items)}, the {adjective} that fits."

    def _describe_dp_step(self, step: SearchStep) -> str:
        return (
            f"It tries adding {self.format_variables(step.current_items)} to each list so far, "
            "and drops any that another of its length beats on cost and points."
        )

    def _describe_astar_step(self, step: SearchStep) -> str:
        expanded_node = "the empty list"
        if step.current_items:
            expanded_node = f"the list with the highest bound, {self.format_variables(step.current_items)},"
        return (
            f"It takes {expanded_node} and queues each promising way to add a later product. "
            f"{len(step.partial_solutions)} now wait."
        )

    def _describe_genetic_step(self, step_number: int, step: SearchStep) -> str:
        population = [self.problem.find_indices(partial.items) for partial in step.partial_solutions]
        feasible_count = sum(map(self.problem.is_feasible, population))
        parents = "the better lists of the last" if step_number > 1 else "random lists"
        return f"Generation {step_number} is bred from {parents}. Of its {len(population)} lists, {feasible_count} fit."

    def _build_result_frame(self, solution: Solution) -> TraceFrame:
        if solution.items is None:
            return TraceFrame("It ends without a list that fits.")
        value = self.problem.compute_value(solution.items)
        variables = self.format_variables(solution.items) or "an empty list"
        description = f"It ends with {variables}, worth {format_points(value)} points"
        if value < self._optimal_value:
            description += f". The best list has {format_points(self._optimal_value)}."
        elif solution.is_proven:
            description += ", and has proved that no list is better."
        else:
            description += ": the best, unproven."
        return TraceFrame(description, (PartialSolution(solution.items),), frozenset({solution.items}))


def _tighten_limits(problem: Problem) -> Problem:
    """Lower k, and set a budget below the cost of the top k, so that the search is not trivial."""
    k = min(problem.k, _TRUNCATED_K)
    costs = problem.items.cost
    budget = max(int(_TRUNCATED_BUDGET_FRACTION * costs[:k].sum()), int(costs.min()))
    other_limits = [limit for limit in problem.limits if limit.name != BUDGET_LIMIT]
    return replace(problem, k=k, limits=(WeightLimit(BUDGET_LIMIT, costs, budget), *other_limits))
