"""The adapter for a user's solver: a class whose `solve(values, costs, k, budget)` returns the indices to list."""

from numbers import Integral

import numpy as np

from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.errors import PluginError
from tcnbr_tui.plugins import load_plugin, wrap_plugin_errors
from tcnbr_tui.selection.constraints import Capability
from tcnbr_tui.selection.problem import Problem, Solution, SolveStatus
from tcnbr_tui.selection.solvers.protocol import BaseSolver
from tcnbr_tui.selection.solvers.registry import PLUGIN_SOLVER

_MAX_DETAIL_LENGTH = 80


class PluginSolver(BaseSolver):
    """Passes every candidate to a user's solver, sorted by descending value and without any reduction.

    It validates the returned indices. The feasibility of the list is left to `validation.find_violations`.

    Raises:
        PluginError: If the class cannot be loaded, or has no `solve` method.
    """

    def __init__(self, spec: ComponentSpec) -> None:
        self.name = spec.name
        self._plugin = load_plugin("solver", spec, "solve(values, costs, k, budget)")

    @property
    def capabilities(self) -> frozenset[Capability]:
        return PLUGIN_SOLVER.capabilities

    def _solve_supported(self, problem: Problem, seed: int) -> Solution:
        problem = problem.select_items(problem.get_top_indices(len(problem), np.arange(len(problem))))
        if not len(problem):
            return Solution((), SolveStatus.FEASIBLE, problem)
        values, costs = problem.items.value.copy(), problem.items.cost.copy()
        budget = problem.budget
        if budget is None:
            # Pass the smallest budget that admits every list, since the plugin may allocate a table of that size.
            budget = int(np.sort(costs)[-problem.k :].sum())

        with wrap_plugin_errors("solver", self.name):
            result = self._plugin.solve(values, costs, problem.k, budget)
            indices = list(result) if np.iterable(result) else None
        if indices is None:
            raise self._create_index_error(len(problem), f"it returned {repr(result)[:_MAX_DETAIL_LENGTH]}")
        for index in indices:
            is_integer = isinstance(index, Integral) and not isinstance(index, bool)
            if not is_integer or not 0 <= int(index) < len(problem):
                raise self._create_index_error(len(problem), f"one was {index!r}"[:_MAX_DETAIL_LENGTH])
        return Solution(problem.get_items([int(index) for index in indices]), SolveStatus.FEASIBLE, problem)

    def _create_index_error(self, item_count: int, detail: str) -> PluginError:
        return PluginError(f"Solver {self.name} must return indices from 0 to {item_count - 1:,}, but {detail}.")
