"""Item values for scores of any scale, and their interaction with pins and quantities."""

import random
from functools import cache
from string import ascii_lowercase

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcnbr_tui import Forecast, Pin, open_cart
from tcnbr_tui.arrays import argsort_descending, argsort_top_k
from tcnbr_tui.errors import CommandError, DataError, OptionError
from tcnbr_tui.selection.items import Request
from tcnbr_tui.selection.optimise import optimise_list
from tcnbr_tui.selection.ranking import Ranking
from tcnbr_tui.selection.solvers.factory import create_solver
from tcnbr_tui.selection.solvers.registry import SOLVERS
from tcnbr_tui.simulation.settings import Settings
from testkit.stores import make_random_store, make_store
from testkit.strategies import compute_list_value, enumerate_feasible_lists, find_best_value, generate_settings, seeds

EXACT_SOLVERS = [name for name, entry in SOLVERS.items() if entry.is_exact]
# Scores that models assign to products that must not be recommended.
MASK_SCORES = [-1.0e4, -1.0e9, -3.4028235e38, -1.7e308]


@cache
def make_priced_store(*prices):
    prices_by_id = dict(zip(ascii_lowercase, prices, strict=False))
    return make_store([(0, "c", product_id) for product_id in prices_by_id], prices_by_id)


def select_items(scores, prices, budget, k=3, solver="cp-sat", **options):
    """Solve for products with these scores and prices, whose IDs are a, b, c and so on."""
    store = make_priced_store(*prices)
    forecast = Forecast(store.get_history(store.next_day), 0, np.array(scores, float))
    ranking = Ranking(store, forecast, Settings().replace_values(options).selection)
    return optimise_list(ranking, Request(k, budget), create_solver(solver)).items


def select_ids(scores, prices, budget, **options):
    return "".join(ascii_lowercase[item.product] for item in select_items(scores, prices, budget, **options))


def test_value_negative_scores_is_inversely_proportional():
    items = select_items([-4.0, -1.0, np.nan, -2.0, -10.0], [20, 10, 12, 14, 50], budget=None, k=5)
    assert [(item.product, item.value) for item in items] == [(1, 10**6), (3, 500_000), (0, 250_000), (4, 100_000)]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("mask_score", MASK_SCORES)
def test_value_mask_score_preserves_score_differences(tmp_path, solver, mask_score):
    prices = {"A": 10, "B": 5, "C": 5, "D": 5}
    score_path = tmp_path / "scores.csv"
    score_path.write_text(f"customer,product,score\nc,A,0.9\nc,B,0.01\nc,C,0.01\nc,D,{mask_score}\n")
    store = make_store([(day, "c", product_id) for day in range(3) for product_id in prices], prices)
    cart = open_cart(store, "c", "next", scorer=score_path, budget=10, solver=solver)
    assert [entry["item"] for entry in cart.report()["list"]] == ["A"]


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"power": 2}, {"value": "rank"}])
@given(seed=seeds, scale=st.sampled_from(["shares", "logits", "log-probabilities"]))
def test_list_is_independent_of_unlisted_lowest_score(options, seed, scale):
    rng = np.random.default_rng(seed)
    scores = {"shares": rng.random(9), "logits": rng.normal(0, 3, 9), "log-probabilities": np.log(rng.random(9))}[scale]
    prices, budget = rng.integers(1, 30, 10).tolist(), int(rng.integers(10, 60))
    low_scores = [*MASK_SCORES, scores.min() - 1]
    # Values by rank depend on the number of candidates, so there the product must remain scored.
    if "value" not in options:
        low_scores.append(np.nan)
    lists = {select_ids([*scores, low_score], prices, budget, **options) for low_score in low_scores}
    assert len({product_ids for product_ids in lists if "j" not in product_ids}) <= 1
    if min(prices[:9]) <= budget:
        assert "" not in lists


@pytest.mark.parametrize("huge_score", [1e7, 1e300])
def test_value_unaffordable_huge_score_preserves_score_differences(huge_score):
    assert select_ids([0.9, 0.01, 0.01, huge_score], [10, 5, 5, 11], budget=10) == "a"


@pytest.mark.parametrize("solver", EXACT_SOLVERS)
@pytest.mark.parametrize(
    "scores",
    [
        1.7e12 + np.array([1, 5, 2, 4, 3]),
        1e-300 * np.array([1, 5, 2, 4, 3]),
        [-5, -1, -4, -2, -3],
        [-4, 0, -3, -1, -2],
        [-4, 2, -3, -1, -2],
        [1e-12, 1, 2e-12, 4e-12, 3e-12],
    ],
)
def test_list_without_budget_equals_top_k_at_any_scale(solver, scores):
    assert select_ids(scores, [1, 2, 3, 4, 5], budget=None, solver=solver) == "bde"


@given(keys=st.lists(st.sampled_from([-0.0, 0.0, 1.0, 1.7e12, 1.7e12 + 1]) | st.floats(-9, 9), max_size=80))
def test_argsort_functions_match_stable_sort(keys):
    expected_order = sorted(range(len(keys)), key=lambda index: -keys[index])
    assert argsort_descending(np.array(keys)).tolist() == expected_order
    assert argsort_top_k(2, np.array(keys)).tolist() == expected_order[:2]


@pytest.mark.parametrize(("power", "expected_ids"), [(1, "bc"), (2, "a")])
def test_power_above_one_prefers_single_high_score(power, expected_ids):
    assert select_ids([0.5, 0.3, 0.29], [10, 5, 5], budget=10, power=power) == expected_ids


def test_power_auto_equals_two_for_learned_scorer(ta_feng):
    def get_items(**options):
        return open_cart(ta_feng, 12345, 3, **options).state.listing.items

    items = get_items(power="auto")
    assert items == get_items(power=2) != get_items(power=1)
    assert 0 < items[-1].score < items[0].score < 1
    assert items[1].value / items[0].value == pytest.approx((items[1].score / items[0].score) ** 2, abs=1e-5)
    assert get_items(value="rank", power=1) == get_items(value="rank", power=3)


def test_pin_uses_quantity_optimal_for_list():
    lines = [(day, "A", product_id, quantity) for day in (0, 7) for product_id, quantity in (("MILK", 2), ("EGGS", 1))]
    store = make_store(lines, {"MILK": 15, "EGGS": 15})
    cart = open_cart(store, "A", "next", scorer="blend", quantities=True, budget=30)
    cart.apply(Pin("MILK"))
    assert {(entry["item"], entry["quantity"]) for entry in cart.report()["list"]} == {("EGGS", 1), ("MILK", 1)}


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["cp-sat", "astar"])
@given(seed=seeds)
def test_pin_result_matches_brute_force(solver, seed):
    rng = random.Random(seed)
    store = make_random_store(seed, product_count=9, customer_count=20)
    options = generate_settings(rng) | {"quantities": rng.random() < 0.7}
    cart = open_cart(store, "c0", "last", solver=solver, **options)
    lists = enumerate_feasible_lists(cart.engine, cart.state)
    for product in rng.sample(range(len(store.catalogue)), 3):
        command = Pin(store.catalogue.ids[product])
        optimal_value = find_best_value(lists, cart.state.remaining_budget, {*cart.state.pinned, product}.issubset)
        if optimal_value < 0:
            with pytest.raises(CommandError, match="cannot be pinned"):
                cart.apply(command)
        else:
            assert cart.apply(command).listing.is_optimal
            assert compute_list_value(cart.engine, cart.state) == optimal_value


@pytest.mark.slow
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("quantity", [1, 9_999, 10**9])
@pytest.mark.parametrize(
    "options",
    [{}, {"budget": "none"}, {"budget": "predicted"}, {"min_margin": "33.3%", "margin_weight": 1000}, {"mode": "swap"}],
)
def test_maximum_amounts_give_list_or_user_error(solver, quantity, options):
    prices = {"X": 999_999_999, "Y": 999_999_998}
    lines = [(day, "A", product_id, quantity) for day in (0, 1) for product_id in prices]
    store = make_store(lines, prices, costs={"X": 1, "Y": 10**9})

    def open_state():
        return open_cart(store, "A", 2, quantities=True, solver=solver, **options).state

    if quantity == 10**9:
        with pytest.raises(DataError, match="exceeds the solvers' maximum"):
            open_state()
    elif solver == "dp" and "min_margin" in options:
        with pytest.raises(OptionError, match="does not support min-margin"):
            open_state()
    else:
        state = open_state()
        assert state.listing.items
        assert state.listing.cost == sum(state.get_price(item.product) * item.quantity for item in state.listing.items)
