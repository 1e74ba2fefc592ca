"""Solver traces, the solver comparison, the manual selection and the exported model."""

import random
import re
import runpy
from pathlib import Path

import pytest
from hypothesis import given, settings

from tcnbr_tui import open_cart, open_store
from tcnbr_tui.analysis.model_export import format_solved_model, generate_program
from tcnbr_tui.analysis.solver_comparison import SolverComparison, compare_manual_selection
from tcnbr_tui.analysis.solver_trace import SolverTrace
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.selection.objective import POINT
from tcnbr_tui.selection.reductions.dominance import remove_dominated_items
from tcnbr_tui.selection.solvers.factory import create_solver
from tcnbr_tui.selection.solvers.greedy import GreedySolver
from tcnbr_tui.selection.solvers.registry import TRACEABLE_SOLVERS
from testkit.app_driver import run_test_app
from testkit.stores import make_random_store, make_store
from testkit.strategies import (
    apply_random_commands,
    enumerate_feasible_lists,
    find_best_value,
    generate_settings,
    seeds,
)


def open_random_cart(seed):
    options = generate_settings(random.Random(seed))
    return open_cart(make_random_store(seed, customer_count=25), "c0", "last", **options)


@pytest.mark.slow
@pytest.mark.parametrize("solver_name", TRACEABLE_SOLVERS)
@settings(max_examples=25)
@given(seed=seeds)
def test_trace_result_matches_untraced_solve(solver_name, seed):
    cart, solver = open_random_cart(seed), create_solver(solver_name)
    trace = SolverTrace(cart.engine, cart.state)
    frames, problem = trace.build_frames(solver_name), trace.problem
    unsupported_names = solver.find_unsupported_constraints(problem)
    if unsupported_names:
        assert solver_name == "dp"
        assert set(unsupported_names) <= {"bundle-weight", "max-per-category", "min-margin"}
        assert len(frames) == 1
        assert frames[0].description.startswith("It does not support")
        return

    final_lists = [partial.items for partial in frames[-1].partial_solutions]
    assert all(problem.is_feasible(problem.find_indices(items)) for items in final_lists)
    if solver_name in ("dp", "astar", "greedy-ratio"):
        untraced_items = solver.solve(problem).items
        expected_values = [] if untraced_items is None else [problem.compute_value(untraced_items)]
        assert [problem.compute_value(items) for items in final_lists] == expected_values


def test_trace_reports_steps_of_real_solver(monkeypatch):
    cart = open_cart("example", "C031", 14, scorer="blend", candidates=6, k=3, budget=5)
    trace = SolverTrace(cart.engine, cart.state)
    first_steps = trace.build_frames("greedy")[1:3]
    assert [frame.description.split(",")[0] for frame in first_steps] == ["It takes x1", "It takes x2"]
    monkeypatch.setattr(GreedySolver, "_compute_priorities", lambda self, items: 1 / items.cost)
    assert trace.build_frames("greedy")[1].description.startswith("It takes x6")


@pytest.mark.slow
async def test_trace_screen_navigates_steps(ta_feng):
    async with run_test_app(ta_feng, size=(80, 24)) as driver:
        await driver.press_keys("W")
        assert "(2) Σ pᵢ·xᵢ ≤ TC" in driver.screen_text
        assert "cut down from this cart" in driver.screen_text
        await driver.press_keys("up", "up", "right")
        first_step_text = driver.screen_text
        assert "bound" in first_step_text
        await driver.press_keys("right")
        assert driver.screen_text != first_step_text
        await driver.press_keys("left")
        assert driver.screen_text == first_step_text
        await driver.click_text("dp")
        assert "Dynamic programming" in driver.screen_text


def test_greedy_solvers_match_lesson_percentages(ta_feng):
    values = [
        open_cart(ta_feng, "01774054", 7, scorer="blend", solver=solver_name).state.listing.value
        for solver_name in ("greedy", "greedy-ratio", "cp-sat")
    ]
    assert [round(100 * value / values[-1]) for value in values] == [65, 93, 100]


def test_solver_comparison_reports_runs_counts_and_model(ta_feng):
    cart = open_cart(ta_feng, 12345, 3, scorer="blend", max_per_category=1)
    comparison = SolverComparison(cart.engine, cart.state)
    runs = {run.solver_name: run for run in comparison.iter_runs()}
    assert runs["cp-sat"].value == runs["astar"].value >= max(runs["greedy"].value, runs["genetic"].value)
    assert "max-per-category" in runs["dp"].rejection_message
    assert runs["genetic"].solution.best_value_history[-1] == runs["genetic"].value
    counts = comparison.get_reduction_counts(runs["cp-sat"].solution)
    assert counts.eligible_count > 20_000
    assert 1000 > counts.undominated_count >= counts.searched_count >= 10
    formulas = dict(format_solved_model(ta_feng, cart.state, runs["cp-sat"].solution))
    assert formulas["(2) Σ pᵢ·xᵢ ≤ TC, the money"].endswith("≤ 489")
    assert formulas["Σ xᵢ ≤ K, the slots"].endswith("≤ 10")


def test_solver_comparison_shares_no_cached_reduction():
    cart = open_cart(make_random_store(0), "c0", scorer="blend", budget=60)
    remove_dominated_items.cache_clear()
    list(SolverComparison(cart.engine, cart.state).iter_runs())
    # CP-SAT, dp, A* and greedy each remove the dominated items.
    assert remove_dominated_items.cache_info().misses == 4


@pytest.mark.slow
@settings(max_examples=40)
@given(seed=seeds)
def test_exported_program_finds_same_optimum(seed):
    cart = open_random_cart(seed)
    list(apply_random_commands(cart, seed, 6))
    source = generate_program(cart.engine, cart.state)
    namespace = {"print": lambda *_: None}
    exec(source, namespace)
    is_optimal = namespace["status"] == namespace["cp_model"].OPTIMAL
    value = round(namespace["solver"].objective_value) if is_optimal else 0
    assert value == cart.state.listing.value
    assert re.findall(r"^(?:from|import) .*", source, re.MULTILINE) == ["from ortools.sat.python import cp_model"]


@pytest.mark.slow
async def test_exported_program_escapes_product_names(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    prices = {'"""); import os #': 2, "{k}\\": 3, "牛奶": 4}
    store = make_store([(0, "c", product_id) for product_id in prices], prices)
    async with run_test_app(store, "c", "next", budget=7) as driver:
        await driver.press_keys("e")
        await driver.click_text("CP-SAT program")
        await driver.press_keys("enter")
        expected_points = driver.state.listing.value / POINT
    runpy.run_path("cart.py")
    _, *listed_names, total_line = capsys.readouterr().out.splitlines()
    assert set(listed_names) < set(prices)
    assert float(total_line.split()[0]) == expected_points
    assert len(Path("cart.py").read_text(encoding="utf-8").splitlines()) < 35


@pytest.mark.slow
@given(seed=seeds)
def test_manual_comparison_candidates_contain_brute_force_optimum(seed):
    cart = open_random_cart(seed)
    comparison = compare_manual_selection(cart.engine, cart.state)
    optimal_summary = comparison.summaries["best"]
    lists = enumerate_feasible_lists(cart.engine, cart.state)
    assert optimal_summary.value == max(find_best_value(lists, cart.state.remaining_budget), 0)
    assert optimal_summary.products <= {item.product for item in comparison.candidates}
    assert comparison.summaries["greedy"].value <= optimal_summary.value


@pytest.mark.slow
async def test_manual_selection_screen_compares_lists():
    options = {"data": DataSettings(data="example"), "candidates": 5, "k": 3, "budget": 6}
    async with run_test_app(open_store("example"), "C015", "16", (80, 24), **options) as driver:
        await driver.press_keys("9")
        await driver.press_keys("enter", "down", "enter")
        assert "2 of 3 slots, $0.02 unused" in driver.screen_text
        assert "greedy" not in driver.screen_text
        await driver.press_keys("down", "enter")
        assert "Your list costs $7.97 with a budget of $6.00." in driver.screen_text
        await driver.press_keys("u", "f")
        assert re.search(r"points +186.1 +186.1 +266.7 +352.8", driver.screen_text)
        await driver.press_keys("enter", "down", "enter", "up", "up", "enter")
        assert "You matched the solver" in driver.screen_text
