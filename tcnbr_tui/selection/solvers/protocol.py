"""The solver interfaces, and the base class that the solvers share.

To add a solver, subclass `BaseSolver` and add an entry to `registry.SOLVERS`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from tcnbr_tui.errors import OptionError
from tcnbr_tui.selection.constraints import Capability
from tcnbr_tui.selection.items import Item
from tcnbr_tui.selection.problem import Problem, Solution
from tcnbr_tui.selection.solvers.registry import SOLVERS


class Solver(Protocol):
    """Finds a list for a `Problem`."""

    name: str
    removes_dominated_items: bool
    """If true, a shortlist gives the same result as the full problem."""

    def find_unsupported_constraints(self, problem: Problem) -> list[str]:
        """Return the sorted names of the options in `problem` that this solver does not support."""

    def solve(self, problem: Problem, seed: int = 0, previous_products: Collection[int] = ()) -> Solution:
        """Return the best list found. The same `problem` and `seed` always give the same solution.

        A solver may start from `previous_products`, those of an earlier list, which changes only its speed.

        Raises:
            OptionError: If `problem` has a constraint that this solver does not support.
        """


class PartialSolution(NamedTuple):
    """A list that a solver holds during its search."""

    items: tuple[Item, ...]
    bound: float | None = None
    """An upper bound on the value of any list that extends it."""


class SearchStep(NamedTuple):
    """The state of a solver after one step."""

    partial_solutions: Sequence[PartialSolution]
    current_items: tuple[Item, ...] = ()
    """The items that this step selected, considered or extended."""
    skipped_items: tuple[Item, ...] = ()
    """The items of higher priority that were infeasible."""


StepCallback = Callable[[SearchStep], object]


@runtime_checkable
class TraceableSolver(Solver, Protocol):
    """A solver that can report each step of its search."""

    def solve_with_callback(self, problem: Problem, seed: int, callback: StepCallback | None) -> Solution:
        """Search `problem` without any reduction, so that the steps cover every item.

        Args:
            problem: A supported problem whose items are sorted by descending value.
            seed: Seeds a randomized solver.
            callback: Called after each step, unless it is None.
        """


class BaseSolver(ABC):
    """Implements `Solver` by checking the problem against `capabilities` and then calling `_solve_supported`."""

    name: str
    removes_dominated_items = False

    @property
    def capabilities(self) -> frozenset[Capability]:
        """The kinds of constraint that this solver supports."""
        return SOLVERS[self.name].capabilities

    def find_unsupported_constraints(self, problem: Problem) -> list[str]:
        required_capabilities = problem.get_required_capabilities()
        return sorted(name for name, capability in required_capabilities.items() if capability not in self.capabilities)

    def solve(self, problem: Problem, seed: int = 0, previous_products: Collection[int] = ()) -> Solution:
        unsupported_names = self.find_unsupported_constraints(problem)
        if unsupported_names:
            raise OptionError(
                f"Solver {self.name} does not support {' or '.join(unsupported_names)}. "
                f"Use cp-sat, or disable {' and '.join(unsupported_names)}."
            )
        return self._solve_supported(problem, seed)

    @abstractmethod
    def _solve_supported(self, problem: Problem, seed: int) -> Solution:
        """Solve a problem that requires only this solver's capabilities."""


def solve_empty_problem(problem: Problem, *, is_proven: bool) -> Solution:
    """Return the solution of a problem without items: the empty list, unless a lower bound makes it infeasible."""
    return Solution.from_search(() if problem.is_feasible([]) else None, problem, is_proven=is_proven)
