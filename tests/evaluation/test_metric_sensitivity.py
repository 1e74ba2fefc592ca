"""Fault injection: each published metric changes when the component that it measures is broken."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tcnbr_tui import InternalError, State, evaluate, open_store
from tcnbr_tui.config.choices import BudgetPolicy
from tcnbr_tui.evaluation.metrics import METRICS
from tcnbr_tui.scoring.learned.forecast import LearnedForecast
from tcnbr_tui.selection import optimality_check
from tcnbr_tui.selection.problem import Solution
from tcnbr_tui.selection.reductions.core import solve_core_first
from tcnbr_tui.selection.solvers.astar import AStarSolver
from tcnbr_tui.selection.solvers.cp_sat import CpSatSolver, solve_unreduced
from tcnbr_tui.simulation import budgets
from tcnbr_tui.simulation.trips import Trip

INCREASE, DECREASE = 1, -1

open_cached_store = cache(open_store)


def compute_metrics(**options):
    default_options = {"live": True, "sample": 8, "k": 5, "budget": "mean"}
    return evaluate(open_cached_store("example"), **(default_options | options))["results"][0]


@pytest.fixture(scope="module")
def baseline():
    return compute_metrics()


def select_worst_item(solver, problem, *_):
    """A faulty `solve` method that reports its solution as optimal."""
    feasible_indices = np.flatnonzero(problem.get_feasible_item_mask())
    worst_indices = feasible_indices[np.argsort(problem.items.value[feasible_indices])[:1]]
    return Solution.from_search(problem.get_items(worst_indices.tolist()), problem, is_proven=True)


def inject_suboptimal_solver(monkeypatch):
    monkeypatch.setattr(CpSatSolver, "solve", select_worst_item)


def inject_inflated_shares(monkeypatch):
    # The calibration would undo a fault in the network, so the fault comes after it.
    get_share = LearnedForecast.share
    monkeypatch.setattr(LearnedForecast, "share", lambda *arguments: 3 * get_share(*arguments))


def inject_inflated_budget(monkeypatch):
    monkeypatch.setitem(budgets._BUDGET_ESTIMATORS, BudgetPolicy.MEAN, lambda *_: 10**6)


def inject_single_step_replay(monkeypatch):
    monkeypatch.setattr(State, "is_trip_finished", property(lambda state: bool(state.cart)))


def inject_empty_repeat_set(monkeypatch):
    monkeypatch.setattr(Trip, "get_repeat_products", lambda *_: set())


SOLVER_METRIC_KEYS = (
    *("recall", "ndcg", "ndcg_full", "phr", "precision", "repeat_recall", "hit_revenue", "hit_margin", "coverage"),
    *("list_length", "budget_usage", "optimal", "optimum_share", "hit_rate", "hits", "churn"),
)
FAULTS = [
    (inject_suboptimal_solver, DECREASE, SOLVER_METRIC_KEYS),
    (inject_empty_repeat_set, INCREASE, ("explore_recall",)),
    (inject_inflated_budget, INCREASE, ("budget_error",)),
    (inject_inflated_shares, INCREASE, ("forecast_hit_rate", "forecast_hits")),
    (inject_single_step_replay, DECREASE, ("adds", "spend", "cart_margin")),
]
REACTIVE_METRIC_KEYS = ("over_budget", "checkout_deletes", "list_adds", "recovered")


@pytest.mark.slow
@pytest.mark.parametrize(("inject_fault", "direction", "keys"), FAULTS)
def test_metric_with_injected_fault_changes_by_a_third(monkeypatch, baseline, inject_fault, direction, keys):
    inject_fault(monkeypatch)
    metrics = compute_metrics()
    for key in keys:
        assert direction * (metrics[key] - baseline[key]) > baseline[key] / 3 >= 0, key


def test_every_metric_has_fault_injection_test():
    fault_keys = [key for _, _, keys in FAULTS for key in keys]
    assert {*fault_keys, *REACTIVE_METRIC_KEYS, "within_budget", "within_true_cost"} == {*METRICS, "coverage"}


@pytest.mark.slow
def test_shopper_metrics_drop_to_zero_when_list_is_empty(monkeypatch):
    options = {"shopper": "reactive", "budget": "true-cost", "impulse_rate": 0.5, "sample": 20, "scope": "list"}
    before = compute_metrics(**options)
    monkeypatch.setattr(
        CpSatSolver, "solve", lambda solver, problem, *_: Solution.from_search((), problem, is_proven=True)
    )
    after = compute_metrics(**options)
    for key in REACTIVE_METRIC_KEYS:
        assert before[key] > 0 == after[key], key


def test_list_over_budget_raises_or_lowers_within_budget(monkeypatch, baseline):
    assert baseline["within_budget"] == 1 > compute_metrics(budget="none", k=10)["within_budget"]
    assert compute_metrics(budget="true-cost")["within_true_cost"] == 1
    assert compute_metrics(budget=1000, k=10)["within_true_cost"] < 0.5
    solve = CpSatSolver.solve
    monkeypatch.setattr(CpSatSolver, "solve", lambda solver, problem, *_: solve(solver, replace(problem, limits=())))
    with pytest.raises(InternalError, match=r"infeasible list: .* exceeds the remaining budget"):
        compute_metrics()
    monkeypatch.setattr("tcnbr_tui.simulation.engine.find_violations", lambda *_: [])
    assert compute_metrics(k=10, live=False)["within_budget"] < 0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"mode": "swap", "swap_rule": "paper"}, {"solver": "greedy"}, {"solver": "dp"}, {"min_margin": "10%"}]
)
def test_optimal_metric_is_independent_of_faulty_cp_sat(monkeypatch, options):
    before = compute_metrics(**options)
    inject_suboptimal_solver(monkeypatch)
    after = compute_metrics(**options)
    if "solver" in options:
        assert after == before
    else:
        assert after["optimal"] == 0
        assert after["optimum_share"] < before["optimum_share"] / 2


def test_optimal_metric_detects_search_limited_to_core(monkeypatch, ta_feng):
    def solve_subproblem(subproblem, known_value):
        # An unreachable bound makes every search after the first find no improvement.
        return solve_unreduced(subproblem, None if known_value is None else 10**9)

    monkeypatch.setattr(CpSatSolver, "solve", lambda solver, problem, *_: solve_core_first(problem, solve_subproblem))
    assert 0.5 < evaluate(ta_feng, protocol="all", scorer="blend", sample=40)["results"][0]["optimal"] < 1


def test_optimal_metric_is_independent_of_faulty_astar(monkeypatch):
    monkeypatch.setattr(AStarSolver, "solve", select_worst_item)
    assert compute_metrics(solver="astar")["optimal"] == 0
    assert compute_metrics(max_per_category=2)["optimum_share"] == 1


def test_optimal_metric_without_proof_is_zero(monkeypatch):
    def drop_proof(solve):
        def solve_without_proof(solver, problem, *_):
            return Solution.from_search(solve(solver, problem).items, problem, is_proven=False)

        return solve_without_proof

    monkeypatch.setattr(optimality_check, "_MAX_BACKTRACKING_STEPS", 0)
    for solver_class in (AStarSolver, CpSatSolver):
        monkeypatch.setattr(solver_class, "solve", drop_proof(solver_class.solve))
    metrics = compute_metrics()
    assert (metrics["optimal"], metrics["optimum_share"]) == (0, None)
