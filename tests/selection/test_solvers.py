"""The built-in solvers and the reductions, against brute force and against each other."""

import random
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tcnbr_tui import Step, open_cart
from tcnbr_tui.errors import InternalError, OptionError
from tcnbr_tui.selection.constraints import CONSTRAINTS, Capability
from tcnbr_tui.selection.items import ItemRecord
from tcnbr_tui.selection.optimality_check import prove_optimal_value
from tcnbr_tui.selection.problem import GroupCap, Problem, SolveStatus, WeightLimit
from tcnbr_tui.selection.reductions import implied_bounds
from tcnbr_tui.selection.reductions.core import BoundedProblem
from tcnbr_tui.selection.reductions.shortlist import build_reduced_problem
from tcnbr_tui.selection.solvers import astar, dp
from tcnbr_tui.selection.solvers.cp_sat import CpSatSolver, solve_unreduced
from tcnbr_tui.selection.solvers.factory import create_solver
from tcnbr_tui.selection.solvers.registry import SOLVERS
from testkit.stores import make_random_store, make_store
from testkit.strategies import compute_list_value, find_optimal_value, generate_settings, seeds

EXACT_SOLVERS = [name for name, entry in SOLVERS.items() if entry.is_exact]
HEURISTIC_SOLVERS = [name for name, entry in SOLVERS.items() if not entry.is_exact]


def open_random_cart(seed, solver):
    """Open a cart with random settings that `solver` supports."""
    rng = random.Random(seed)
    capabilities = {name: constraint.capability for name, constraint in CONSTRAINTS.items()}
    capabilities["bundle-weight"] = Capability.BUNDLES
    unsupported_keywords = [
        name.replace("-", "_")
        for name, capability in capabilities.items()
        if capability not in SOLVERS[solver].capabilities
    ]
    options = generate_settings(rng, without=unsupported_keywords)
    cart = open_cart(make_random_store(seed, customer_count=25), "c0", "last", solver=solver, **options)
    if rng.random() < 0.5:
        cart.apply(Step())
    return cart


def generate_problem(seed, item_count=150):
    """Return a problem that is large enough for every reduction, with many ties and long-tailed values."""
    rng = np.random.default_rng(seed)
    products = np.sort(rng.integers(0, item_count, item_count)) if rng.random() < 0.4 else np.arange(item_count)
    values = (10**6 / (1 + rng.permutation(item_count)) ** rng.choice([0.1, 0.7, 2])).astype(np.int64) + 1
    if rng.random() < 0.3:
        values = values // 50_000 + 1
    costs = rng.integers(1, rng.choice([8, 100, 10**7]), item_count)
    limits = generate_limits(rng, costs)
    caps = generate_caps(rng, products)

    pool = np.unique(products[np.argsort(-values)[:20]])
    pairs = {tuple(sorted(rng.choice(pool, 2, replace=False).tolist())) for _ in range(rng.choice([0, 12]))}
    bundles = tuple((*pair, int(np.median(values) * rng.uniform(0, 3))) for pair in sorted(pairs))
    items = ItemRecord(products, np.arange(item_count) + 1, costs, values, values.astype(float))
    k = int(rng.integers(1, 9))
    has_budget = rng.random() >= 0.1
    return Problem(items, k, tuple(limits if has_budget else limits[1:]), tuple(caps), bundles)


def generate_limits(rng, costs):
    limits = [WeightLimit("budget", costs, int(costs.mean() * rng.uniform(0.2, 5)))]
    if rng.random() < 0.6:
        shortfalls = (costs * rng.uniform(-0.6, 1, len(costs))).astype(np.int64)
        limits.append(WeightLimit("min-margin", shortfalls, -int(costs.mean() * rng.choice([0, 0, 0.5]))))
    if rng.random() < 0.3:
        grams = rng.integers(0, 50, len(costs))
        limits.append(WeightLimit("max-grams", grams, int(rng.integers(20, 150))))
    return limits


def generate_caps(rng, products):
    item_count, caps = len(products), []
    if len(set(products)) < item_count:
        caps.append(GroupCap("quantities", products, np.ones(item_count, np.int64)))
    if rng.random() < 0.5:
        categories = rng.integers(0, rng.choice([3, 30]), item_count)[products]
        caps.append(GroupCap("max-per-category", categories, rng.choice([0, 1, 1, 2], 30)[categories]))
    if rng.random() < 0.3:
        brands = rng.integers(0, rng.choice([4, 40]), item_count)[products]
        caps.append(GroupCap("max-per-brand", brands, rng.choice([1, 1, 2], 40)[brands]))
    return caps


def get_proven_value(problem, solution):
    """Assert that `solution` is proven and feasible, and return its value, or None if `problem` is infeasible."""
    assert solution.is_proven
    if solution.items is None:
        assert solution.status is SolveStatus.INFEASIBLE
        return None
    assert solution.status is SolveStatus.OPTIMAL
    assert problem.is_feasible(problem.find_indices(solution.items))
    return problem.compute_value(solution.items)


@pytest.mark.slow
@pytest.mark.parametrize("solver", EXACT_SOLVERS)
@settings(max_examples=150)
@given(seed=seeds)
def test_exact_solver_random_constraints_matches_brute_force(solver, seed):
    cart = open_random_cart(seed, solver)
    assert cart.state.listing.is_optimal
    assert compute_list_value(cart.engine, cart.state) == find_optimal_value(cart.engine, cart.state)


@pytest.mark.slow
@pytest.mark.parametrize("solver", HEURISTIC_SOLVERS)
@settings(max_examples=10)
@given(seed=seeds)
def test_heuristic_solver_list_is_feasible_reproducible_and_unproven(solver, seed):
    """The engine raises `InternalError` if the checker rejects a list."""
    state = open_random_cart(seed, solver).state
    assert state.remaining_budget is None or state.listing.cost <= max(state.remaining_budget, 0)
    assert not state.listing.is_optimal
    assert open_random_cart(seed, solver).state == state


@pytest.mark.parametrize("solver", HEURISTIC_SOLVERS)
def test_heuristic_solver_without_budget_fills_list(solver):
    cart = open_cart(make_random_store(0), "c0", scorer="blend", solver=solver, budget="none", k=4)
    assert len(cart.state.listing.items) == 4


@pytest.mark.slow
@settings(max_examples=200)
@given(seed=seeds)
def test_reductions_preserve_optimal_value_and_tie_breaking(seed):
    problem = generate_problem(seed)
    optimal_value = get_proven_value(problem, solve_unreduced(problem))
    solution = CpSatSolver().solve(problem)
    assert get_proven_value(problem, solution) == optimal_value
    assert set(solution.items or ()) == set(CpSatSolver(fixes_variables=False).solve(problem).items or ())
    # The tightest threshold retains an optimal list, even with group bounds applied to few items.
    with patch.object(implied_bounds, "_MIN_ITEMS_FOR_GROUP_BOUNDS", 0):
        bounded = BoundedProblem(problem)
        subproblem = bounded.problem.select_items(bounded.get_improving_mask((optimal_value or 0) - 1))
    assert get_proven_value(problem, solve_unreduced(subproblem)) == optimal_value


@pytest.mark.parametrize("customer_id", ["12345", "02023939", "02112589", "01622362"])
@pytest.mark.parametrize("scorer", ["blend", "personal-popular"])
def test_exact_solvers_full_catalogue_return_equal_values(ta_feng, customer_id, scorer):
    cart = open_cart(ta_feng, customer_id, "next", scorer=scorer, budget=250)
    problem = cart.engine.build_problem(cart.state)
    assert len(problem) == 23_812
    assert len({get_proven_value(problem, create_solver(name).solve(problem)) for name in EXACT_SOLVERS}) == 1
    assert len(CpSatSolver().solve(problem).searched_problem) < 200


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [{}, {"k": 1}, {"k": 25}, {"value": "rank"}, {"min_price": 30}, {"budget": "none"}, {"prices": "current"}],
)
@pytest.mark.parametrize("scorer", ["blend", "personal-popular"])
def test_shortlist_preserves_optimal_value(ta_feng, scorer, options):
    cart = open_cart(ta_feng, "12345", 3, scorer=scorer, **options)
    assert cart.state.remaining_step_count > 0
    while cart.state.remaining_step_count:
        state = cart.state
        full_problem = cart.engine.build_problem(state)
        assert len(build_reduced_problem(cart.engine.get_ranking(state), state.request)) < len(full_problem) / 10
        assert state.listing.value == get_proven_value(full_problem, create_solver("dp").solve(full_problem))
        cart.apply(Step())


@pytest.mark.slow
@settings(max_examples=100)
@given(seed=seeds, known_fraction=st.sampled_from([0, 0.9, 0.999, 1]))
def test_prove_optimal_value_any_lower_bound_returns_optimum(seed, known_fraction):
    problem = generate_problem(seed)
    if seed % 3:
        budget_limits = tuple(limit for limit in problem.limits if limit.name == "budget")
        problem = replace(problem, limits=budget_limits, caps=(), bundles=())
    optimal_value = get_proven_value(problem, solve_unreduced(problem)) or 0
    assert prove_optimal_value(problem, (), int(known_fraction * optimal_value), "cp-sat") == optimal_value


def test_dp_huge_budget_returns_optimum():
    prices = {f"p{number:02}": 10**7 * (30 - number) + number for number in range(20)}
    store = make_store([(day, "c", product_id) for day, product_id in enumerate(prices)], prices)
    carts = [open_cart(store, "c", "next", solver=name, budget=10**9, scorer="blend") for name in ("dp", "cp-sat")]
    assert carts[0].state.listing.is_optimal
    assert len({compute_list_value(cart.engine, cart.state) for cart in carts}) == 1


@pytest.mark.parametrize(
    ("solver", "module", "limit_name", "limit"), [("dp", dp, "_MAX_STATES", 2000), ("astar", astar, "MAX_NODES", 4)]
)
def test_exact_solver_at_work_limit_returns_unproven_list(ta_feng, monkeypatch, solver, module, limit_name, limit):
    monkeypatch.setattr(module, limit_name, limit)
    listing = open_cart(ta_feng, "12345", 3, scorer="blend", solver=solver).state.listing
    assert listing.items
    assert not listing.is_optimal


def test_dp_rejects_bundle_weight():
    with pytest.raises(OptionError, match="dp does not support bundle-weight"):
        open_cart(make_random_store(1), "c0", solver="dp", scorer="blend", bundle_weight=1)


def test_genetic_without_feasible_list_reports_failure(ta_feng):
    cart = open_cart(ta_feng, "12345", 3, scorer="blend", solver="genetic", budget=12)
    assert cart.state.listing.items == ()
    assert cart.report()["note"] == "genetic found no list that fits"


def test_genetic_ignores_global_random_state(ta_feng, monkeypatch):
    def compute_value_history():
        cart = open_cart(ta_feng, "12345", 3, scorer="blend")
        return create_solver("genetic").solve(cart.engine.build_problem(cart.state), 0).best_value_history

    def check_feasibility_with_draw(problem, indices):
        random.random()
        return original_is_feasible(problem, indices)

    expected_history, original_is_feasible = compute_value_history(), Problem.is_feasible
    monkeypatch.setattr(Problem, "is_feasible", check_feasibility_with_draw)
    assert compute_value_history() == expected_history


@pytest.mark.parametrize(("solver", "expected_ids"), [("greedy", ["expensive"]), ("cp-sat", ["a", "b"])])
def test_greedy_expensive_top_product_misses_optimum(solver, expected_ids):
    prices = {"expensive": 10, "a": 5, "b": 5}
    lines = [(0, "c", "expensive"), *((day, "c", product_id) for day in (1, 2) for product_id in prices)]
    cart = open_cart(make_store(lines, prices), "c", "next", scorer="personal", budget=10, solver=solver)
    assert [entry["item"] for entry in cart.report()["list"]] == expected_ids


def test_built_in_solver_infeasible_list_raises_internal_error(monkeypatch):
    monkeypatch.setattr(CpSatSolver, "solve", lambda self, problem, *_: solve_unreduced(replace(problem, limits=())))
    store = make_store([(0, "c", "a"), (0, "c", "b")], {"a": 250, "b": 280})
    expected_message = "Solver cp-sat returned an infeasible list: total cost 530 exceeds the remaining budget 480."
    with pytest.raises(InternalError, match=expected_message):
        open_cart(store, "c", "next", scorer="personal", budget=480)
