"""The solvers. Each stops at a limit on work, never on time, so that runs are reproducible.

registry  the names, class paths and capabilities of the built-in solvers
protocol  `Solver`, `TraceableSolver`, and the base class that checks capabilities
factory   imports and instantiates a solver by name
cp_sat    OR-Tools CP-SAT after the reductions; `cp_sat_bindings` builds its model
dp        dynamic programming
astar     best-first search
greedy    greedy by value, and by value per cost
genetic   the paper's genetic algorithm
plugin    the adapter for a user's class
"""
