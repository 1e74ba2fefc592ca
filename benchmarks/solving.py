"""Solve times: our CP-SAT against a knapsack solver and textbook CP-SAT, the swap, and the hard settings."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from statistics import mean, median
from time import perf_counter, process_time

import numpy as np
from ortools.algorithms.python import knapsack_solver
from ortools.sat.python import cp_model

from benchmarks.harness import Checkout, ResultRow, format_latencies, require_condition
from benchmarks.workloads import (
    ALL_CONSTRAINTS,
    CONSTRAINTS_WITHOUT_SCORE_FLOOR,
    SEED,
    ensure_tenfold_dataset,
    find_hard_trips,
    replay_trips,
    sample_trips,
)
from tcnbr_tui import State, Store, open_cart, open_store
from tcnbr_tui.selection.optimise import optimise_list
from tcnbr_tui.selection.problem import Problem
from tcnbr_tui.selection.ranking import Ranking
from tcnbr_tui.selection.reductions.dominance import remove_dominated_items
from tcnbr_tui.selection.reductions.shortlist import build_reduced_problem
from tcnbr_tui.selection.solvers.cp_sat import CpSatSolver, solve_unreduced
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.trips import Trip

_TEXTBOOK = "Textbook CP-SAT"
_KNAPSACK_ITEM_COUNT = 100
_NO_SCORE_FLOOR = {"min-score": "none"}
# The floor leaves about 80 products, and without it a solver must consider the whole catalogue.
_MIN_SCORES = {"with the score floor": "auto", "without the score floor": "none"}
_HARD_SETTINGS = {
    "every constraint": ALL_CONSTRAINTS,
    "every constraint, k = 10": ALL_CONSTRAINTS | {"k": 10},
    "every constraint but `min-score`, k = 10": CONSTRAINTS_WITHOUT_SCORE_FLOOR,
    "k = 100": {"k": 100},
}


def solve_textbook_model(problem: Problem) -> int | None:
    """Return the optimal value, from one Boolean per item and CP-SAT's default parameters. None means unproven."""
    model = cp_model.CpModel()
    variables = [model.new_bool_var("") for _ in range(len(problem))]
    model.add(cp_model.LinearExpr.sum(variables) <= problem.k)
    model.add(cp_model.LinearExpr.weighted_sum(variables, problem.items.cost.tolist()) <= problem.limits[0].bound)
    model.maximize(cp_model.LinearExpr.weighted_sum(variables, problem.items.value.tolist()))
    solver = cp_model.CpSolver()
    return round(solver.objective_value) if solver.solve(model) == cp_model.OPTIMAL else None


def solve_top_items_with_knapsack_solver(problem: Problem) -> int:
    """Return the best value among the most valuable affordable items, from OR-Tools' branch and bound."""
    budget = problem.limits[0].bound
    indices = problem.get_top_indices(_KNAPSACK_ITEM_COUNT, np.flatnonzero(problem.items.cost <= budget))
    solver_type = knapsack_solver.SolverType.KNAPSACK_MULTIDIMENSION_BRANCH_AND_BOUND_SOLVER
    solver = knapsack_solver.KnapsackSolver(solver_type, "")
    weights = [problem.items.cost[indices].tolist(), [1] * len(indices)]
    solver.init(problem.items.value[indices].tolist(), weights, [budget, problem.k])
    return int(solver.solve())


def _solve_reduced_textbook_model(problem: Problem) -> int | None:
    return solve_textbook_model(remove_dominated_items(problem))


def _solve_with_tuned_parameters(problem: Problem) -> int:
    return problem.compute_value(solve_unreduced(remove_dominated_items(problem)).items or ())


def _solve_core_first(problem: Problem) -> int:
    return problem.compute_value(CpSatSolver(fixes_variables=False).solve(problem).items or ())


def _solve_free_items_first(problem: Problem) -> int:
    return problem.compute_value(CpSatSolver().solve(problem).items or ())


# Each stage adds one optimisation to the previous stage.
ABLATION_STAGES: dict[str, Callable[[Problem], int | None]] = {
    _TEXTBOOK: solve_textbook_model,
    "Dominance, then textbook CP-SAT": _solve_reduced_textbook_model,
    "The same with our parameters": _solve_with_tuned_parameters,
    "The same with the core first": _solve_core_first,
    "The same with variable fixing": _solve_free_items_first,
}


def _build_catalogue_problem(engine: Engine, state: State) -> Problem:
    """Build the problem of `state` with an item for every scored product, including those below the score floor."""
    return engine.build_problem(replace(state, settings=state.settings.replace_values(_NO_SCORE_FLOOR)))


def _time_stage(stage: str, engine: Engine, state: State, clock: Callable[[], float] = perf_counter) -> float:
    """Return the milliseconds that `stage` takes, including model building, and verify its optimum."""
    problem = engine.build_problem(state)
    start_time = clock()
    optimal_value = ABLATION_STAGES[stage](problem)
    elapsed_ms = 1000 * (clock() - start_time)
    list_value = problem.compute_value(state.listing.items)
    require_condition(
        optimal_value == list_value, f"{stage}: the optimum {optimal_value} differs from the list's value {list_value}."
    )
    return elapsed_ms


def _drop_exhausted_states(states: Iterable[State]) -> list[State]:
    """Drop states with no remaining budget, whose trivial solves would lower every solver's median."""
    return [state for state in states if state.remaining_budget]


def _collect_optimal_states(engine: Engine, settings: Settings, trips: list[Trip]) -> list[State]:
    states = _drop_exhausted_states(replay_trips(engine, settings, trips))
    require_condition(all(state.listing.is_optimal for state in states), "A re-optimisation was not proven optimal.")
    return states


def measure_solving() -> Iterator[ResultRow]:
    """Measure opening solves, list updates on each data set, the ablation and the hard settings."""
    ta_feng = open_store()
    for name, min_score in _MIN_SCORES.items():
        yield measure_opening_solves(name, ta_feng, min_score)
        yield measure_knapsack_solver(name, ta_feng, sample_trips(ta_feng, 300), min_score)
        yield measure_warm_start(name, ta_feng, sample_trips(ta_feng, 100), min_score)
    yield from measure_updates("Ta-Feng", ta_feng, sample_trips(ta_feng, 300), textbook_solve_count=60)
    yield from measure_ablation(ta_feng, sample_trips(ta_feng, 12))
    yield from measure_updates("hard cases", ta_feng, find_hard_trips(ta_feng), textbook_solve_count=10)
    for name, data in {"Complete Journey": "complete-journey", "tenfold": ensure_tenfold_dataset()}.items():
        store = open_store(data)
        # The latest trips have the longest histories.
        latest_trips = sorted(sample_trips(store, 400), key=lambda trip: trip.day)[-40:]
        yield from measure_updates(name, store, latest_trips, textbook_solve_count=10)
    yield from measure_hard_settings(ta_feng, sample_trips(ta_feng, 200))


def measure_opening_solves(name: str, ta_feng: Store, min_score: str, customer_count: int = 8) -> ResultRow:
    """Compare the opening solves that `replay --timings` reports, in a new process per customer, with the textbook."""
    checkout = Checkout.from_working_tree()
    solve_times_ms = []
    textbook_times_ms = []
    for customer in np.random.default_rng(SEED).choice(ta_feng.repeat_customers, customer_count):
        customer_id = ta_feng.customers[customer]
        arguments = ("--user", customer_id, "--min-score", min_score, "--timings", "--format", "jsonl")
        output = checkout.time_command("replay", *arguments).output
        for event in map(json.loads, output.splitlines()):
            if event["action"] == "open":
                require_condition(event["optimal"], f"An opening solve of {customer_id} was not proven optimal.")
                solve_times_ms.append(event["solve_ms"])
        for trip_number in range(2, ta_feng.trip_counts[customer] + 1):
            cart = open_cart(ta_feng, customer_id, trip_number, min_score=min_score)
            textbook_times_ms.append(_time_stage(_TEXTBOOK, cart.engine, cart.state))
    textbook_ms = median(textbook_times_ms)
    return ResultRow(
        f"Opening solve in `replay`, {name}",
        format_latencies(solve_times_ms),
        f"textbook {textbook_ms:.0f} ms",
        f"{textbook_ms / median(solve_times_ms):.0f}×",
    )


def measure_knapsack_solver(name: str, store: Store, trips: list[Trip], min_score: str) -> ResultRow:
    """Compare opening solves with `knapsack_solver`, in CPU time.

    Our time runs from the forecast to the list. That of `knapsack_solver` starts from the catalogue's computed values,
    and includes selecting its items.
    """
    engine, settings = Engine(store), Settings().replace_values({"min-score": min_score})
    our_times_ms, peer_times_ms, optimal_count = [], [], 0
    for trip in trips:
        state = engine.open_trip(settings, trip)
        require_condition(state.listing.is_optimal, "An opening solve was not proven optimal.")
        problem = _build_catalogue_problem(engine, state)
        uncached_ranking = Ranking(store, engine.get_ranking(state).forecast, settings.selection)
        start_time = process_time()
        optimise_list(uncached_ranking, state.request, CpSatSolver())
        peer_start_time = process_time()
        peer_value = solve_top_items_with_knapsack_solver(problem)
        peer_times_ms.append(1000 * (process_time() - peer_start_time))
        our_times_ms.append(1000 * (peer_start_time - start_time))
        optimal_count += peer_value >= state.listing.value
    peer_ms = median(peer_times_ms)
    return ResultRow(
        f"Opening solve, {name}",
        format_latencies(our_times_ms),
        f"`knapsack_solver` {peer_ms:.2f} ms, {optimal_count / len(trips):.0%} optimal",
        f"{median(our_times_ms) / peer_ms:.1f}× its time",
    )


def measure_warm_start(name: str, store: Store, trips: list[Trip], min_score: str) -> ResultRow:
    """Compare the solves of a replay with and without the previous list. It saves only slow solves, hence the mean."""
    engine, settings = Engine(store), Settings().replace_values({"min-score": min_score})
    times_ms: dict[bool, list[float]] = {True: [], False: []}
    for previous_state, state in pairwise(replay_trips(engine, settings, trips)):
        if not (state.cart and state.remaining_budget):
            continue
        problem = build_reduced_problem(engine.get_ranking(state), state.request)
        # The second solve of a problem is faster, so the order alternates.
        for is_warm in (True, False) if len(times_ms[True]) % 2 else (False, True):
            uncached_problem = replace(problem)
            start_time = process_time()
            CpSatSolver().solve(uncached_problem, 0, previous_state.listing.products if is_warm else ())
            times_ms[is_warm].append(1000 * (process_time() - start_time))
    warm_ms, cold_ms = mean(times_ms[True]), mean(times_ms[False])
    return ResultRow(
        f"Solve from the previous list, {name}",
        f"mean {warm_ms:.2f} ms",
        f"without it {cold_ms:.2f} ms",
        f"{warm_ms / cold_ms:.2f} of its time",
    )


def measure_ablation(store: Store, trips: list[Trip]) -> Iterator[ResultRow]:
    """Time each of `ABLATION_STAGES` on the whole catalogue, in CPU time, since the textbook uses every core."""
    engine = Engine(store)
    times_ms: dict[str, list[float]] = {stage: [] for stage in ABLATION_STAGES}
    for state in _collect_optimal_states(engine, Settings().replace_values(_NO_SCORE_FLOOR), trips):
        for stage in ABLATION_STAGES:
            times_ms[stage].append(_time_stage(stage, engine, state, process_time))
    textbook_ms = median(times_ms[_TEXTBOOK])
    for stage in ABLATION_STAGES:
        median_ms = median(times_ms[stage])
        yield ResultRow(stage, f"{median_ms:,.1f} ms of CPU", "textbook CP-SAT", f"{textbook_ms / median_ms:.0f}×")


def measure_updates(name: str, store: Store, trips: list[Trip], textbook_solve_count: int) -> Iterator[ResultRow]:
    """Time re-optimisations, swaps and whole events. The textbook solves at most `textbook_solve_count` states."""
    engine = Engine(store)
    states = _collect_optimal_states(engine, Settings(), trips)
    solve_times_ms = [state.event.solve_ms for state in states]
    sampled_states = states[:: len(states) // textbook_solve_count + 1]
    textbook_ms = median(_time_stage(_TEXTBOOK, engine, state) for state in sampled_states)
    speedup = textbook_ms / median(state.event.solve_ms for state in sampled_states)
    yield ResultRow(
        f"Re-optimisation, {name}",
        format_latencies(solve_times_ms),
        f"textbook {textbook_ms:.0f} ms",
        f"{speedup:.0f}×",
    )

    swap_states = _drop_exhausted_states(replay_trips(engine, Settings().replace_values({"mode": "swap"}), trips))
    swap_times_ms = [state.event.solve_ms for state in swap_states if state.listing.is_swapped]
    swap_speedup = median(solve_times_ms) / median(swap_times_ms)
    yield ResultRow(f"Swap, {name}", format_latencies(swap_times_ms), "our re-optimisation", f"{swap_speedup:.0f}×")

    event_times_ms = [state.event.event_ms for state in states if state.cart]
    yield ResultRow(f"Whole event with `learned`, {name}", format_latencies(event_times_ms))


def measure_hard_settings(store: Store, trips: list[Trip]) -> Iterator[ResultRow]:
    """Time re-optimisations under many constraints and with a large k, and report the share proven optimal."""
    engine = Engine(store)
    for name, option_values in _HARD_SETTINGS.items():
        states = _drop_exhausted_states(replay_trips(engine, Settings().replace_values(option_values), trips))
        proven_share = sum(state.listing.is_optimal for state in states) / len(states)
        solve_times_ms = [state.event.solve_ms for state in states]
        yield ResultRow(f"Re-optimisation, {name}", format_latencies(solve_times_ms), f"{proven_share:.1%} proven")
