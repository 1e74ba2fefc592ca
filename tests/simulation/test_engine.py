"""The invariants of the state machine, and the effect of each command."""

import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

from tcnbr_tui import Accept, Add, Delete, Open, Redo, Set, Step, Undo, open_cart, run_script
from tcnbr_tui.errors import CommandError
from tcnbr_tui.scoring.factory import create_scorer
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.state import Action, ShopperAction
from tcnbr_tui.simulation.trips import CartLine, find_trip
from testkit.stores import make_random_store, make_store
from testkit.strategies import apply_random_commands, generate_settings, seeds

PRICES = {"a": 10, "b": 20, "c": 30}
PURCHASES = [(0, "c", "a"), (0, "c", "b"), (1, "c", "a", 4), (1, "c", "c"), (2, "c", "b")]


def open_small_cart(**options):
    return open_cart(make_store(PURCHASES, PRICES), "c", scorer="personal", **options)


def assert_state_invariants(cart):
    state, report = cart.state, cart.report()
    listed_ids = [entry["item"] for entry in report["list"]]
    scores = [entry["score"] for entry in report["list"]]
    assert report["list_total"] == sum(entry["price"] * entry["quantity"] for entry in report["list"])
    assert report["cart_total"] == sum(entry["price"] * entry["quantity"] for entry in report["cart"])
    if report["budget"] is not None:
        committed_budget = report["cart_total"] if state.settings.scope == "cart" else 0
        assert report["list_total"] <= max(report["budget"] - committed_budget, 0)
    assert len(set(listed_ids)) == len(listed_ids) <= state.k
    assert scores == sorted(scores, reverse=True)
    assert not set(listed_ids) & {entry["item"] for entry in report["cart"]}
    assert not set(state.listing.products) & state.rejected_products


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["reoptimise", "swap"])
@pytest.mark.parametrize("scope", ["cart", "list"])
@given(seed=seeds)
def test_apply_random_commands_preserves_invariants_and_is_undoable(mode, scope, seed):
    store = make_random_store(seed, product_count=16, customer_count=15)
    cart = open_cart(store, "c0", **generate_settings(random.Random(seed)) | {"mode": mode, "scope": scope})
    for command, previous_state in apply_random_commands(cart, seed, 30):
        state = cart.state
        assert_state_invariants(cart)
        if not isinstance(command, Undo | Redo):
            assert cart.apply(Undo()) == previous_state
            assert cart.apply(Redo()) == state
    # The random commands may all be rejected. These are valid in every state.
    for command in (Open(trip=2), Step(), Add("p00"), Set("budget", 100), Undo(), Redo()):
        cart.apply(command)
        assert_state_invariants(cart)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["reoptimise", "swap"])
def test_replay_of_ta_feng_sample_stays_within_budget(ta_feng, mode):
    hard_customers = [ta_feng.find_customer(user) for user in ("02023939", "02112589", "01622362")]
    sampled_customers = np.random.RandomState(0).choice(ta_feng.repeat_customers, 40).tolist()
    engine = Engine(ta_feng)
    settings = Settings().replace_values({"mode": mode})
    for customer in sampled_customers + hard_customers:
        last_trip_number = min(int(ta_feng.trip_counts[customer]), 6 if customer in hard_customers else 2)
        for trip_number in range(2, last_trip_number + 1):
            state = engine.open_trip(settings, find_trip(ta_feng, customer, trip_number))
            while state.remaining_step_count:
                assert state.listing.cost <= state.remaining_budget
                assert state.listing.is_optimal or mode == "swap"
                state = engine.apply(state, Step())
            assert (state.cart_total, state.listing.items) == (state.budget, ())


def test_open_reference_customer_gives_known_budgets(ta_feng):
    cart = open_cart(ta_feng, 12345, scorer="blend")
    assert cart.report()["customer"] == "01749755"
    assert [cart.apply(Open(trip=number)).budget for number in range(2, 7)] == [1549, 489, 221, 292, 342]
    assert cart.apply(Open(trip="2001-01-22")).trip.number == 3
    assert cart.apply(Open(trip="next")).budget == 555
    assert cart.apply(Set("prices", "mean")).budget == 516


@pytest.mark.parametrize(
    ("trip", "message"),
    [
        (7, "no trip 7"),
        (0, "no trip 0"),
        ("2001-01-23", "Nearest: .*2001-01-22"),
        ("soon", "number, a date"),
    ],
)
def test_open_invalid_trip_raises(ta_feng, trip, message):
    with pytest.raises(CommandError, match=message):
        open_cart(ta_feng, 12345, trip)


def test_hit_rate_counts_first_adds_and_accumulates_across_trips():
    cart = open_small_cart(budget=1000)
    assert cart.report()["hit_rate"] is None
    events = run_script(cart, "add a\nadd c\ndelete c\nadd c\nadd a")
    assert [(event["hit"], event["hit_rate"]) for event in events] == [(True, 1), (False, 0.5), *[(None, 0.5)] * 3]
    run_script(cart, "trip 3\nplay")
    trip_counts, overall_counts = cart.state.hit_counts, cart.state.overall_hit_counts
    assert (trip_counts.hit_count, trip_counts.add_count) == (1, 1)
    assert (overall_counts.hit_count, overall_counts.add_count) == (2, 3)


def test_add_over_budget_empties_list_and_reports_excess():
    cart = open_small_cart(budget=25)
    cart.apply(Add("c", 2))
    report = cart.report()
    assert (report["list"], report["budget_usage"], report["note"]) == ([], 2.4, "the cart is 35 over the budget")


def test_budget_usage_with_list_scope_ignores_cart_and_is_none_at_zero():
    cart = open_small_cart(budget=30, scope="list")
    cart.apply(Add("c"))
    assert (cart.report()["list_total"], cart.report()["budget_usage"]) == (30, 1)
    cart.apply(Set("budget", 0))
    assert cart.report()["budget_usage"] is None


def test_delete_excludes_product_from_list_and_replay():
    cart = open_small_cart(budget=1000)
    cart.apply(Accept(1))
    cart.apply(Delete("a"))
    assert [entry["item"] for entry in cart.report()["list"]] == ["b"]
    assert [event["item"] for event in run_script(cart, "play")] == ["c"]


def test_quantities_option_applies_to_cart_and_true_cost():
    assert open_small_cart().state.budget == 40
    cart = open_small_cart(quantities=True)
    run_script(cart, "play")
    assert (cart.state.budget, cart.state.cart_total) == (70, 70)


def test_step_with_custom_shopper_applies_its_action():
    class AcceptingShopper:
        shopping_list = ()

        def choose_action(self, state):
            products = state.listing.products
            return ShopperAction(Action.ADD, CartLine(products[0], 1)) if products else None

        def count_remaining_steps(self, state):
            return len(state.listing.products)

    cart = open_small_cart(budget=1000)
    state = replace(cart.state, shopper=AcceptingShopper())
    while state.remaining_step_count:
        state = cart.engine.apply(state, Step())
    assert state.request.cart == cart.state.listing.products
    assert state.hit_counts.hit_rate == 1


def test_clone_shares_scorer_factory_but_not_caches():
    created_specs = []

    def create_counted_scorer(spec, store, progress):
        created_specs.append(spec)
        return create_scorer(spec, store, progress)

    engine = Engine(make_store(PURCHASES, PRICES), create_scorer=create_counted_scorer)
    spec = Settings().replace_values({"scorer": "personal"}).scorer
    assert engine.get_scorer(spec) is engine.get_scorer(spec)
    assert engine.clone().get_scorer(spec) is not engine.get_scorer(spec)
    assert created_specs == [spec, spec]
