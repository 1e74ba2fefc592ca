"""The reactive shopper, by example and against an independent implementation, and the baseline modes."""

import math
import random
from collections import Counter
from hashlib import blake2b

import pytest

from tcnbr_tui import Add, Delete, Redo, Step, Undo, open_cart, run_script
from tcnbr_tui.config.choices import Mode
from tcnbr_tui.errors import CommandError, InternalError
from tcnbr_tui.reporting.sentences import describe_list_change
from tcnbr_tui.selection.ranking import Ranking
from tcnbr_tui.simulation.state import Decision
from testkit.stores import make_random_store, make_ranked_store
from testkit.strategies import RandomShareScorer, apply_random_commands, generate_settings

ZERO_RATES = {"forget_rate": 0, "substitute_rate": 0, "impulse_rate": 0}
RANKED_STORE = make_ranked_store({"a": 40, "b": 20, "c": 25, "d": 15, "e": 20, "f": 5})


def open_reactive_cart(seed, **options):
    store = make_random_store(seed, product_count=14)
    return open_cart(store, "c0", "last", **{"shopper": "reactive", "scorer": "blend", "seed": seed, **options})


def iter_steps(cart):
    while not cart.state.is_trip_finished:
        assert cart.state.remaining_step_count > 0
        yield cart.apply(Step())
    assert cart.state.remaining_step_count == 0


class ShopperModel:
    """The documented shopper with explicit memory. It reads only JSON reports, and the replay's order."""

    def __init__(self, cart, options):
        report, catalogue = cart.report(), cart.engine.store.catalogue
        self.options, self.budget = options, report["budget"]
        self.key_prefix = f"{options['seed']}|{report['customer']}|{report['trip']}"
        self.categories = dict(zip(catalogue.ids, map(catalogue.get_category_name, range(len(catalogue))), strict=True))
        self.receipt = {catalogue.ids[product]: quantity for product, quantity in cart.state.shopper.shopping_list}
        self.forgotten = {item for item in self.receipt if self.draw(item, "forget") < options["forget_rate"]}
        self.intended = [item for item in self.receipt if item not in self.forgotten]
        self.considered, self.impulse_buys, self.cart = set(), [], {}
        self.list_add_count = self.delete_count = 0

    def draw(self, item, kind):
        digest = blake2b(f"{self.key_prefix}|{item}|{kind}".encode(), digest_size=6).hexdigest()
        return int(digest, 16) / 2**48

    def consider_item(self, item):
        similar_items = [other for other in self.intended if self.categories[other] == self.categories[item]]
        if item in self.intended:
            self.intended.remove(item)
            return "noticed", None
        if item in self.forgotten:
            return "reminded", None
        if similar_items and self.draw(item, "substitute") < self.options["substitute_rate"]:
            self.intended.remove(similar_items[0])
            return "substitute", similar_items[0]
        if self.draw(item, "impulse") < self.options["impulse_rate"]:
            self.impulse_buys.append(item)
            return "impulse", None
        return None, None

    def take_step(self, report):
        """Return the decision, its item and the replaced item, or None after checkout."""
        for position, entry in enumerate([] if self.delete_count else report["list"], 1):
            item = entry["item"]
            if item in self.considered or self.draw(item, "notice") >= 1 / math.log2(position + 1):
                continue
            self.considered.add(item)
            decision, replaced_item = self.consider_item(item)
            if decision:
                self.list_add_count += 1
                self.cart[item] = self.receipt.get(item, entry["quantity"])
                return decision, item, replaced_item
        if self.intended:
            item = self.intended.pop(0)
            self.cart[item] = self.receipt[item]
            return "planned", item, None
        if self.budget is None or report["cart_total"] <= self.budget:
            return None
        item = self.impulse_buys.pop() if self.impulse_buys else list(self.cart)[-1]
        del self.cart[item]
        self.delete_count += 1
        return "checkout-delete", item, None


@pytest.mark.slow
def test_reactive_shopper_random_stores_match_independent_model():
    decision_counts = Counter()
    for seed in range(120):
        rng = random.Random(seed)
        options = {name: rng.choice([0, 0.2, 0.5, 1]) for name in ZERO_RATES} | {
            "seed": seed,
            "mode": rng.choice(list(Mode)),
            "budget": rng.choice(["true-cost", "true-cost", "mean", "none", 60]),
            "quantities": rng.random() < 0.4,
            "scorer": rng.choice(["blend", RandomShareScorer()]),
            "k": rng.randint(2, 8),
        }
        cart = open_cart(make_random_store(seed, product_count=14), "c0", "last", shopper="reactive", **options)
        model = ShopperModel(cart, options)
        while (expected := model.take_step(cart.report())) is not None:
            state = cart.apply(Step())
            report = cart.report()
            assert (report["decision"], report["item"], report["replaces"]) == expected
            assert [(entry["item"], entry["quantity"]) for entry in report["cart"]] == list(model.cart.items())
            assert report["simulated"]
            assert describe_list_change(cart.engine.store, state).startswith("The simulated shopper ")
            decision_counts[report["decision"]] += 1
        assert cart.state.is_trip_finished
        recovered_count = len(model.forgotten & model.cart.keys())
        expected_statistics = model.delete_count > 0, model.delete_count, model.list_add_count, recovered_count
        assert cart.state.checkout_statistics == expected_statistics
    assert min(decision_counts[decision] for decision in set(Decision) - {Decision.DELETE}) >= 10


@pytest.mark.slow
@pytest.mark.parametrize("mode", Mode)
@pytest.mark.parametrize("quantities", [False, True])
def test_reactive_shopper_zero_rates_buys_exactly_the_receipt(mode, quantities):
    for seed in range(8):
        cart = open_reactive_cart(seed, mode=mode, quantities=quantities, budget="true-cost", **ZERO_RATES)
        *_, state = iter_steps(cart)
        assert dict(state.cart) == {product: count if quantities else 1 for product, count in state.trip.receipt}
        assert state.cart_total == state.budget
        assert not state.checkout_statistics.was_over_budget
        with pytest.raises(CommandError, match="checked out"):
            cart.apply(Step())


def test_reactive_shopper_undo_repeats_the_same_decisions():
    cart = open_reactive_cart(3, impulse_rate=1, mode="top-k")
    states = list(iter_steps(cart))
    assert states[-1].checkout_statistics.checkout_delete_count > 0
    for _ in states:
        cart.apply(Undo())
    assert cart.apply(Redo()) == states[0]
    assert list(iter_steps(cart)) == states[1:]


def test_reactive_shopper_skips_product_that_the_user_added_and_deleted():
    cart = open_reactive_cart(3, **ZERO_RATES)
    product = cart.state.pending_lines[-1].product
    product_id = cart.engine.store.catalogue.ids[product]
    assert not cart.apply(Add(product_id)).event.is_simulated
    cart.apply(Delete(product_id))
    *_, state = iter_steps(cart)
    assert set(state.request.cart) == state.trip.receipt_products - {product}


@pytest.mark.slow
@pytest.mark.parametrize("mode", Mode)
def test_reactive_shopper_after_random_commands_checks_out_within_budget(mode):
    for seed in range(15):
        cart = open_reactive_cart(seed, **generate_settings(random.Random(seed)), mode=mode, impulse_rate=0.3)
        for _ in apply_random_commands(cart, seed, 15):
            pass
        list(iter_steps(cart))
        assert cart.state.trip.is_next or not cart.state.is_over_budget


@pytest.mark.parametrize(
    ("mode", "expected_ids"),
    [("none", ["", "", ""]), ("top-k", ["abc", "abc", "bcd"]), ("affordable", ["bcd", "bde", ""])],
)
def test_baseline_mode_lists_expected_products(mode, expected_ids):
    cart = open_cart(RANKED_STORE, "c", "next", scorer="personal", k=3, budget=28, mode=mode)
    events = [cart.report(), *run_script(cart, "add f\nadd a")]
    assert ["".join(entry["item"] for entry in event["list"]) for event in events] == expected_ids
    assert {(event["budget"], event["optimal"]) for event in events} == {(28, False)}


def test_checker_affordable_mode_rejects_item_over_remaining_budget(monkeypatch):
    build_items = Ranking.build_items
    monkeypatch.setattr(
        Ranking,
        "build_items",
        lambda self, request, *rest: build_items(self, request._replace(max_item_cost=None), *rest),
    )
    with pytest.raises(InternalError, match="an item's cost exceeds the remaining budget"):
        open_cart(RANKED_STORE, "c", "next", scorer="personal", budget=28, mode="affordable")


def test_pin_in_mode_none_raises():
    with pytest.raises(CommandError, match="mode none"):
        run_script(open_cart(RANKED_STORE, "c", "next", scorer="personal", mode="none"), "pin a")
