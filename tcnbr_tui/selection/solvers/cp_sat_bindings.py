"""Passes the integer program that `problem` defines to OR-Tools CP-SAT.

This module calls the bindings in `cp_model_helper` directly. The public `cp_model` wrapper imports pandas, which takes
a third of the launch time. The bindings change between releases, so the version of OR-Tools is pinned.
"""

from functools import cache, lru_cache
from typing import Any

from ortools.sat.python import cp_model_helper as sat

from tcnbr_tui.selection.problem import Problem, Solution, SolveStatus

_MAX_DETERMINISTIC_SECONDS = 0.25
# Cutting planes save time only above these variable counts. Caps and bundles add many rows, which raises the count.
_MAX_VARIABLES_WITHOUT_CUTS = 80
_MAX_VARIABLES_WITHOUT_CUTS_MANY_ROWS = 600
_MANY_ROWS = 4

_STATUSES = {
    sat.CpSolverStatus.OPTIMAL: SolveStatus.OPTIMAL,
    sat.CpSolverStatus.FEASIBLE: SolveStatus.FEASIBLE,
    sat.CpSolverStatus.INFEASIBLE: SolveStatus.INFEASIBLE,
}


def run_cp_sat(problem: Problem, better_than: int | None) -> Solution:
    """Solve the non-empty `problem`. Unless `better_than` is None, only lists with a higher value are feasible."""
    model = _build_model(problem, better_than)
    has_many_rows = len(model.constraints) >= _MANY_ROWS
    max_variables = _MAX_VARIABLES_WITHOUT_CUTS_MANY_ROWS if has_many_rows else _MAX_VARIABLES_WITHOUT_CUTS
    variable_count = len(problem) + len(problem.bundles)

    solver: Any = sat.SolveWrapper()
    solver.set_parameters(_build_parameters(use_cuts=variable_count > max_variables))
    response = solver.solve(model)
    status = _STATUSES.get(response.status, SolveStatus.UNKNOWN)
    if status in (SolveStatus.INFEASIBLE, SolveStatus.UNKNOWN):
        return Solution(None, status, problem)
    assignment = response.solution
    return Solution(problem.get_items([index for index in range(len(problem)) if assignment[index]]), status, problem)


def _build_model(problem: Problem, better_than: int | None) -> Any:
    coefficients = problem.get_objective_coefficients()
    model: Any = sat.CpModelProto()
    model.copy_from(_build_model_template(len(coefficients)))
    for inequality in problem.iter_inequalities():
        min_total = sum([coefficient for coefficient in inequality.coefficients if coefficient < 0])
        row = model.constraints.add().linear
        row.vars.extend(inequality.variables)
        row.coeffs.extend(inequality.coefficients)
        row.domain.extend((min(inequality.bound, min_total), inequality.bound))
    # CP-SAT minimises, so the objective is negated.
    model.objective.coeffs.extend([-coefficient for coefficient in coefficients])
    if better_than is not None:
        max_objective = -better_than - 1
        model.objective.domain.extend((max_objective - sum(coefficients), max_objective))
    return model


@lru_cache(maxsize=64)
def _build_model_template(variable_count: int) -> Any:
    """Return a model of Boolean variables only. Copying it is far faster than adding the variables one by one."""
    model: Any = sat.CpModelProto()
    model.parse_text_format("variables { domain: [0, 1] }" * variable_count)
    model.objective.vars.extend(range(variable_count))
    return model


@cache
def _build_parameters(*, use_cuts: bool) -> Any:
    parameters: Any = sat.SatParameters()
    # Several workers break ties nondeterministically, and can deadlock beside pyarrow on macOS.
    parameters.num_workers = 1
    parameters.max_deterministic_time = _MAX_DETERMINISTIC_SECONDS
    # CP-SAT's SIGINT handler aborts the process if the solve runs in a thread.
    parameters.catch_sigint_signal = False
    # With a few dozen variables, these features take longer than the search.
    parameters.cp_model_presolve = False
    parameters.cp_model_probing_level = 0
    parameters.symmetry_level = 0
    parameters.use_sat_inprocessing = False
    parameters.add_lp_constraints_lazily = False
    parameters.alternative_pool_size = 0
    parameters.max_num_cuts = 0
    parameters.cut_level = int(use_cuts)
    return parameters
