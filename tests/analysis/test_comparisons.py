"""Counterfactuals, the budget curve and the strategy comparison, against brute force."""

import random

import pytest
from hypothesis import assume, given, settings

from tcnbr_tui import Dismiss, Set, Step, open_cart, run_script
from tcnbr_tui.analysis.budget_effect import BudgetCurve, compute_budget_effect, suggest_binding_budget
from tcnbr_tui.analysis.counterfactuals import iter_explanations
from tcnbr_tui.analysis.list_slots import get_slot_order
from tcnbr_tui.analysis.strategy_comparison import compare_strategies
from testkit.stores import make_random_store
from testkit.strategies import (
    apply_random_commands,
    enumerate_feasible_lists,
    find_best_value,
    generate_settings,
    seeds,
)


def open_random_cart(seed):
    options = generate_settings(random.Random(seed)) | {"mode": "reoptimise" if seed % 2 else "swap"}
    cart = open_cart(make_random_store(seed, product_count=9, customer_count=20), "c0", "last", **options)
    if seed % 3:
        cart.apply(Step())
    return cart


def find_conditional_optimum(lists, remaining_budget, product, *, is_listed):
    return find_best_value(lists, remaining_budget, lambda products: (product in products) == is_listed)


def find_min_budget(lists, product, committed_budget):
    """Return the lowest budget at which the best list with `product` exceeds the best list without it."""
    for cost in sorted({feasible.cost for feasible in lists if product in feasible.products}):
        value_with_product = find_conditional_optimum(lists, cost, product, is_listed=True)
        if value_with_product > find_conditional_optimum(lists, cost, product, is_listed=False):
            return cost + committed_budget
    return None


@pytest.mark.slow
@settings(max_examples=80)
@given(seed=seeds)
def test_explanation_matches_brute_force(seed):
    cart = open_random_cart(seed)
    state, budget = cart.state, cart.state.remaining_budget
    lists = enumerate_feasible_lists(cart.engine, state)
    optimal_value = find_best_value(lists, budget)
    for product in range(len(cart.engine.store.catalogue)):
        *_, explanation = iter_explanations(cart.engine, state, product)
        if explanation.exclusion_reason is not None:
            assert find_conditional_optimum(lists, None, product, is_listed=True) == -1
            continue
        assert find_conditional_optimum(lists, budget, product, is_listed=explanation.is_in_optimum) == optimal_value
        alternative_value = find_conditional_optimum(lists, budget, product, is_listed=not explanation.is_in_optimum)
        if explanation.diff is None:
            assert alternative_value == -1 or (explanation.is_in_optimum and alternative_value == 0)
        else:
            assert explanation.diff.value_loss == optimal_value - alternative_value
            assert explanation.diff.optimal_value == optimal_value
        if not explanation.is_listed:
            assert explanation.min_budget == find_min_budget(lists, product, state.committed_budget)


@pytest.mark.slow
def test_explanation_min_budget_is_exact_threshold(ta_feng):
    cart = open_cart(ta_feng, 12345, 3, scorer="blend", budget="none")
    product = max(cart.state.listing.items, key=lambda item: item.cost).product
    cart.apply(Set("budget", 20))
    *_, explanation = iter_explanations(cart.engine, cart.state, product)
    assert product in cart.apply(Set("budget", explanation.min_budget)).listing.products
    assert product not in cart.apply(Set("budget", explanation.min_budget - 1)).listing.products


@pytest.mark.slow
@settings(max_examples=15)
@given(seed=seeds)
def test_budget_curve_matches_brute_force(seed):
    cart = open_random_cart(seed)
    lists = enumerate_feasible_lists(cart.engine, cart.state)
    points = list(BudgetCurve(cart.engine, cart.state).iter_points())
    assert len(points) > 10
    for point in points:
        assert point.value == find_best_value(lists, point.budget - cart.state.committed_budget)


@pytest.mark.slow
@given(seed=seeds)
def test_budget_effect_is_binding_iff_top_k_exceeds_budget(seed):
    cart = open_cart(make_random_store(seed), "c0", "last", scorer="blend", k=4, budget=seed % 200)
    state = cart.state
    top_products = cart.engine.get_ranking(state).get_top_products(4).tolist()
    top_cost = sum(map(state.get_price, top_products))
    effect = compute_budget_effect(cart.engine, state)
    assert effect.unlimited_cost == top_cost
    assert effect.is_binding == (top_cost > state.budget)
    unlisted_products = [product for product in top_products if product not in state.listing.products]
    assert [item.product for item, _ in effect.omitted_items] == unlisted_products
    cart.apply(Set("budget", suggest_binding_budget(cart.engine, state)))
    assert compute_budget_effect(cart.engine, cart.state).is_binding


@pytest.mark.slow
@settings(max_examples=30)
@given(seed=seeds)
def test_strategies_share_cart_and_swap_never_exceeds_optimum(seed):
    cart, steps = open_random_cart(seed), []
    for _ in apply_random_commands(cart, seed, 15):
        steps = list(compare_strategies(cart.engine, cart.get_trip_states(), steps))
        optimal_state, swap_state, top_k_state = (result.state for result in steps[-1].results)
        assert optimal_state.cart == swap_state.cart == top_k_state.cart == cart.state.cart
        assert optimal_state.rejected_products == swap_state.rejected_products == cart.state.rejected_products
        assert optimal_state.budget == cart.state.budget
        assert top_k_state.settings.mode.is_baseline
        assert optimal_state.listing.is_optimal
        assert steps[-1].swap_gap >= 0 or optimal_state.pinned != swap_state.pinned
    assert steps, "Every command was rejected."


def test_swap_strategy_ignores_source_mode_changes(ta_feng):
    source_cart = open_cart(ta_feng, 12345, 3, mode="reoptimise")
    swap_cart = open_cart(ta_feng, 12345, 3, mode="swap")
    for cart in (source_cart, swap_cart):
        cart.apply(Dismiss(1))
        run_script(cart, "step 2")
    run_script(source_cart, "mode swap\nmode reoptimise")
    *_, last_step = compare_strategies(source_cart.engine, source_cart.get_trip_states())
    optimal_result, swap_result, _ = last_step.results
    assert swap_result.state.listing == swap_cart.state.listing
    assert optimal_result.state.listing == source_cart.state.listing


@settings(max_examples=25)
@given(seed=seeds)
def test_slot_order_after_one_for_one_swap_changes_exactly_one_slot(seed):
    cart = open_cart(make_random_store(seed), "c0", "last", scorer="blend", k=4, budget=500, mode="swap")
    swap_count = 0
    for command in (Dismiss(2), Step(), Dismiss(1), Dismiss(1)):
        previous_slots = get_slot_order(cart.get_trip_states())
        if isinstance(command, Dismiss) and command.position > len(previous_slots):
            continue
        event = cart.apply(command).event
        slots = get_slot_order(cart.get_trip_states())
        assert sorted(slots) == sorted(cart.state.listing.products)
        if len(event.inserted_products) == len(event.removed_products) == 1:
            swap_count += 1
            changes = [pair for pair in zip(previous_slots, slots, strict=True) if pair[0] != pair[1]]
            assert changes == [(*event.removed_products, *event.inserted_products)]
    assume(swap_count)
