"""The built-in solvers by name. A solver's module is imported only when it is selected."""

from dataclasses import dataclass

from tcnbr_tui.config.components import CLASS_PATH_PATTERN, make_component_type
from tcnbr_tui.selection.constraints import Capability


@dataclass(frozen=True)
class SolverEntry:
    """A built-in solver.

    Attributes:
        class_path: Its class, as `package.module:Name`.
        description: A few words for menus.
        is_exact: Whether it finds an optimum.
        capabilities: What it supports. A problem that needs anything else is rejected, never solved without it.
    """

    class_path: str
    description: str
    is_exact: bool
    capabilities: frozenset[Capability] = frozenset(Capability)


_PACKAGE = "tcnbr_tui.selection.solvers"

SOLVERS = {
    "cp-sat": SolverEntry(f"{_PACKAGE}.cp_sat:CpSatSolver", "OR-Tools CP-SAT", is_exact=True),
    "dp": SolverEntry(
        f"{_PACKAGE}.dp:DynamicProgrammingSolver",
        "dynamic programming",
        is_exact=True,
        capabilities=frozenset({Capability.BUDGET, Capability.QUANTITIES, Capability.FILTER}),
    ),
    "astar": SolverEntry(f"{_PACKAGE}.astar:AStarSolver", "best-first search", is_exact=True),
    "greedy": SolverEntry(f"{_PACKAGE}.greedy:GreedySolver", "the best product that fits", is_exact=False),
    "greedy-ratio": SolverEntry(f"{_PACKAGE}.greedy:GreedyRatioSolver", "the best for its price", is_exact=False),
    "genetic": SolverEntry(f"{_PACKAGE}.genetic:GeneticSolver", "the paper's genetic algorithm", is_exact=False),
}

PLUGIN_SOLVER = SolverEntry(
    "", "a user's class", is_exact=False, capabilities=frozenset({Capability.BUDGET, Capability.FILTER})
)
"""The entry that applies to every user's solver."""

TRACEABLE_SOLVERS = ("greedy", "greedy-ratio", "dp", "astar", "genetic")
"""The solvers that can report each search step to a callback."""

SOLVER_TYPE = make_component_type(SOLVERS, CLASS_PATH_PATTERN.fullmatch, "package.module:Name")
