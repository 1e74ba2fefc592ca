"""The solver `cp-sat`: the reductions, and then OR-Tools CP-SAT on the items that they leave undecided."""

from collections.abc import Collection

from tcnbr_tui.selection.problem import Problem, Solution
from tcnbr_tui.selection.reductions.core import solve_core_first
from tcnbr_tui.selection.reductions.fixing import solve_free_items
from tcnbr_tui.selection.solvers.factory import import_solver_module
from tcnbr_tui.selection.solvers.protocol import BaseSolver, solve_empty_problem

_BINDINGS_MODULE = "tcnbr_tui.selection.solvers.cp_sat_bindings"


class CpSatSolver(BaseSolver):
    """An exact solver that gives CP-SAT a subset of the items that provably contains an optimal list.

    Args:
        fixes_variables: Whether to try `reductions.fixing` first. The list is the same either way, but only without
            it is `Solution.searched_problem` the model that CP-SAT received.
    """

    name = "cp-sat"
    removes_dominated_items = True

    def __init__(self, *, fixes_variables: bool = True) -> None:
        self._fixes_variables = fixes_variables

    def solve(self, problem: Problem, seed: int = 0, previous_products: Collection[int] = ()) -> Solution:
        solution = solve_free_items(problem, solve_unreduced, previous_products) if self._fixes_variables else None
        return solution or super().solve(problem, seed)

    def _solve_supported(self, problem: Problem, seed: int) -> Solution:
        return solve_core_first(problem, solve_unreduced)


def solve_unreduced(problem: Problem, better_than: int | None = None) -> Solution:
    """Run CP-SAT on every item of `problem`.

    Args:
        problem: The problem to solve.
        better_than: If given, only lists with a higher value are feasible.

    Raises:
        DependencyError: If OR-Tools cannot be imported.
    """
    if not len(problem):
        return solve_empty_problem(problem, is_proven=True)
    # OR-Tools takes a tenth of a second to load, and the reductions prove most lists without it.
    return import_solver_module(CpSatSolver.name, _BINDINGS_MODULE).run_cp_sat(problem, better_than)
