"""The order of a receipt's replay, and its simulated removals."""

import json
import random

import pytest
from hypothesis import given

from tcnbr_tui import Add, Delete, Set, Step, Undo, evaluate, open_cart, run_script
from testkit.stores import make_random_store
from testkit.strategies import apply_random_commands, generate_settings, seeds

MODES = ["reoptimise", "swap"]


def test_replay_order_depends_only_on_seed(ta_feng):
    def get_replay_order(seed):
        cart = open_cart(ta_feng, 12345, 3, seed=seed, scorer="popular")
        return [event["item"] for event in run_script(cart, "play")]

    order = get_replay_order(0)
    assert order == get_replay_order(0) != get_replay_order(1)
    assert sorted(order) == sorted(get_replay_order(1)) != order
    # Recorded scripts depend on this order.
    assert order[:2] == ["4711109122253", "4710661202540"]


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
@given(seed=seeds)
def test_simulated_adds_are_deleted_and_excluded_from_hit_rate(mode, seed):
    store = make_random_store(seed, product_count=16)
    catalogue = store.catalogue
    options = generate_settings(random.Random(seed)) | {"mode": mode}
    baseline_events = run_script(open_cart(store, "c0", "last", second_thoughts=0, **options), "play")
    cart = open_cart(store, "c0", "last", second_thoughts=0.7, **options)
    events = run_script(cart, "play")
    real_events = [event for event in events if not event["simulated"]]
    assert [event["item"] for event in real_events] == [event["item"] for event in baseline_events]
    assert events[-1]["cart"] == baseline_events[-1]["cart"]
    assert events[-1]["hit_rate"] == sum(event["hit"] for event in real_events) / len(real_events)
    for index, event in enumerate(events):
        if event["simulated"] and event["action"] == "add":
            alternative = catalogue.find_product(event["item"])
            intended_product = catalogue.find_product(events[index + 1]["item"])
            assert catalogue.get_category_name(alternative) == catalogue.get_category_name(intended_product)
            assert alternative not in cart.state.trip.receipt_products
            assert (event["hit"], event["miss"]) == (None, None)
            assert ("delete", event["item"]) in [(later["action"], later["item"]) for later in events[index:]]


@pytest.mark.slow
@given(seed=seeds)
def test_replay_after_random_commands_leaves_no_simulated_add(seed):
    cart = open_cart(make_random_store(seed, product_count=16), "c0", "last", scorer="blend", second_thoughts=1)
    list(apply_random_commands(cart, seed, 12))
    # The random commands may all be rejected. This one is valid in every state.
    cart.apply(Add("p00"))
    for _ in range(cart.state.remaining_step_count):
        cart.apply(Step())
    state = cart.state
    assert state.remaining_step_count == 0
    assert {line.product for line in state.cart} <= state.add_outcomes.keys()
    assert state.trip.receipt_products <= state.add_outcomes.keys()


def test_replay_skips_simulated_add_that_user_deleted_or_added(ta_feng):
    cart = open_cart(ta_feng, 12345, 3, scorer="popular", second_thoughts=1)
    item = run_script(cart, "step")[0]["item"]
    for command, should_remain in ((Delete(item), False), (Add(item), True)):
        cart.apply(command)
        events = run_script(cart, "play")
        assert item not in [event["item"] for event in events]
        assert (item in [entry["item"] for entry in events[-1]["cart"]]) == should_remain
        for _ in range(len(events) + 1):
            cart.apply(Undo())
    cart.apply(Set("second-thoughts", 0))
    assert [event["action"] for event in run_script(cart, "play") if event["simulated"]] == ["delete"]


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_simulated_removals_follow_seed_and_rate(cli, mode):
    def get_deleted_items(*flags):
        arguments = "replay", "--user", 12345, "--scorer", "personal", "--mode", mode, "--format", "jsonl"
        events = map(json.loads, cli(*arguments, *flags).stdout.splitlines())
        return [event["item"] for event in events if event["action"] == "delete"]

    assert get_deleted_items() == []
    deleted_items = get_deleted_items("--second-thoughts", 0.5)
    assert deleted_items == get_deleted_items("--second-thoughts", 0.5)
    assert deleted_items != get_deleted_items("--second-thoughts", 0.5, "--seed", 1)
    assert 15 <= len(deleted_items) <= 31 < len(get_deleted_items("--second-thoughts", 1)) <= 46


@pytest.mark.parametrize("mode", MODES)
def test_live_evaluation_replays_same_simulated_removals_as_cart(mode):
    store = make_random_store(3, product_count=16, customer_count=12)
    options = {"scorer": "blend", "mode": mode, "k": 3}
    baseline_result, result = (
        evaluate(store, protocol="all", live=True, second_thoughts=rate, **options)["results"][0] for rate in (0, 1)
    )
    carts = [open_cart(store, user, "last", second_thoughts=1, **options) for user in store.customers]
    hit_rates = [run_script(cart, "play")[-1]["hit_rate"] for cart in carts]
    assert result["hit_rate"] == pytest.approx(sum(hit_rates) / len(hit_rates), abs=1e-6) != baseline_result["hit_rate"]
    assert result["recall"] == baseline_result["recall"]
