"""Variable fixing, against the core algorithm and against brute force."""

from itertools import combinations

import numpy as np
import pytest

from tcnbr_tui.selection.items import ItemRecord
from tcnbr_tui.selection.optimality_check import prove_optimal_value
from tcnbr_tui.selection.problem import Problem, WeightLimit
from tcnbr_tui.selection.reductions.fixing import get_knapsack, solve_free_items
from tcnbr_tui.selection.solvers.cp_sat import CpSatSolver, solve_unreduced


def make_problem(values, costs, k, budget):
    values, costs = np.array(values, np.int64), np.array(costs, np.int64)
    items = ItemRecord(np.arange(len(values)), np.ones_like(values), costs, values, values.astype(float))
    return Problem(items, k, (WeightLimit("budget", costs, budget),))


def generate_problem(seed, item_count, max_k):
    """Return a problem whose values range from nearly all tied to all distinct."""
    rng = np.random.default_rng(seed)
    values = 1 + rng.choice([6, 40, 1000, 10**6]) * rng.random(item_count) ** rng.choice([1, 4])
    costs = rng.integers(1, rng.choice([8, 100, 10**12]), item_count)
    return make_problem(values, costs, int(rng.integers(1, max_k + 1)), int(costs.mean() * rng.uniform(0.1, max_k)))


def find_optimal_lists(problem):
    values, costs = problem.items.value.tolist(), problem.items.cost.tolist()
    list_values = {
        indices: sum(values[index] for index in indices)
        for length in range(problem.k + 1)
        for indices in combinations(range(len(problem)), length)
        if sum(costs[index] for index in indices) <= problem.budget
    }
    optimal_value = max(list_values.values())
    return optimal_value, [set(indices) for indices, value in list_values.items() if value == optimal_value]


@pytest.mark.slow
def test_fixing_and_proof_small_problems_match_brute_force():
    unique_count = 0
    for seed in range(1000):
        problem = generate_problem(seed, item_count=8, max_k=4)
        optimal_value, optimal_lists = find_optimal_lists(problem)
        for known_value in (0, max(optimal_value - 1, 0), optimal_value):
            assert prove_optimal_value(problem, (), known_value, "cp-sat") == optimal_value
        solution = solve_free_items(problem, solve_unreduced)
        if solution is not None and not get_knapsack(problem).is_trivial:
            unique_count += 1
            assert solution.is_proven
            assert optimal_lists == [{item.product for item in solution.items}]
    assert unique_count > 150


@pytest.mark.slow
def test_fixing_breaks_ties_as_core_algorithm_does_from_any_previous_list():
    for seed in range(500):
        problem = generate_problem(seed, item_count=60, max_k=10)
        expected_items = CpSatSolver(fixes_variables=False).solve(problem).items
        previous_products = [(), [item.product for item in expected_items], range(seed % 7, 60, 7)][seed % 3]
        assert set(CpSatSolver().solve(problem, 0, previous_products).items) == set(expected_items)


@pytest.mark.parametrize(
    ("values", "costs"),
    [([100, 60, 40], [10, 6, 4]), ([100, 70, 40, 40], [10, 6, 3, 4])],
    ids=["equal totals", "equal items"],
)
def test_fixing_tied_optimum_returns_none(values, costs):
    assert solve_free_items(make_problem(values, costs, 2, 10), solve_unreduced) is None


@pytest.mark.parametrize(("previous_products", "expected_calls"), [((), [([1, 2, 3], 100)]), ((0, 2, 3), [])])
def test_fixing_searches_only_items_that_incumbent_leaves_free(previous_products, expected_calls):
    problem = make_problem([1000, 100, 62, 41, 3], [1, 10, 6, 4, 9], 3, 11)
    calls = []

    def record_solve(subproblem, better_than):
        calls.append((subproblem.items.product.tolist(), better_than))
        return solve_unreduced(subproblem, better_than)

    assert {item.product for item in solve_free_items(problem, record_solve, previous_products).items} == {0, 2, 3}
    assert calls == expected_calls
