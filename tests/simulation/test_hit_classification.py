"""Compares the classification of first adds with an independent reference implementation."""

import math
import random
from collections import Counter

import pytest

from tcnbr_tui import Step, open_cart, run_script
from tcnbr_tui.scoring.factory import create_scorer
from tcnbr_tui.scoring.registry import SCORERS
from testkit.stores import make_random_store

MODES = ["reoptimise", "swap"]


def compute_expected_outcome(store, scorer, state, product, dismissed_products):
    """Classify the add of `product` in `state` from raw scores and receipts. Only max-price is supported."""
    catalogue, purchases, trip, settings = store.catalogue, store.purchases, state.trip, state.settings
    cart_products = [line.product for line in state.cart]
    listed_products = state.listing.products
    history = store.get_history(trip.day)
    forecast = scorer.score(history, trip.customer)
    if settings.swap_rule == "exchange":
        forecast = forecast.given(cart_products)
    scores, popularity = forecast.scores.tolist(), history.popularity.tolist()
    excluded_products = {*cart_products, *dismissed_products}
    max_price = settings.get_value("max-price") or math.inf
    eligible_products = {
        candidate
        for candidate, score in enumerate(scores)
        if not math.isnan(score) and candidate not in excluded_products and state.get_price(candidate) <= max_price
    }
    ranked_products = sorted(
        eligible_products | {product}, key=lambda candidate: (-scores[candidate], -popularity[candidate], candidate)
    )
    rank = None if math.isnan(scores[product]) else ranked_products.index(product) + 1
    if product in listed_products:
        miss_kind = None
    elif product in excluded_products or (rank and product not in eligible_products):
        miss_kind = "ruled-out"
    elif rank is None:
        miss_kind = "unscored"
    elif rank > state.k:
        miss_kind = "ranked-low"
    elif settings.mode == "swap" and state.get_price(product) + state.listing.cost <= state.remaining_budget:
        miss_kind = "not-swapped-in"
    else:
        miss_kind = "priced-out"
    earlier_trips = [index for index in store.get_customer_trips(trip.customer) if purchases.trip_day[index] < trip.day]
    return {
        "rank": rank,
        "repeat": any(product in purchases.receipt(index) for index in earlier_trips),
        "near": catalogue.get_category_name(product) in map(catalogue.get_category_name, listed_products),
        "miss": miss_kind,
    }


def iter_verified_miss_kinds(cart, rng):
    """Replay up to six steps with random `hide` commands, verify each outcome, and yield its miss kind."""
    store = cart.engine.store
    scorer = create_scorer(cart.state.settings.scorer, store)
    dismissed_products = set()
    for line in cart.state.shopper.shopping_list[:6]:
        if rng.random() < 0.3:
            hidden_product = rng.choice([line.product, *cart.state.listing.products])
            dismissed_products.add(hidden_product)
            run_script(cart, f"hide {store.catalogue.ids[hidden_product]}")
        previous_state = cart.state
        cart.apply(Step())
        report = cart.report()
        expected = compute_expected_outcome(store, scorer, previous_state, line.product, dismissed_products)
        assert {key: report[key] for key in expected} == expected
        assert report["hit"] == (expected["miss"] is None)
        yield expected["miss"]


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_classify_add_on_ta_feng_matches_reference(ta_feng, mode):
    rng = random.Random(0)
    miss_counts = Counter()
    for customer in rng.sample(ta_feng.repeat_customers.tolist(), 10):
        scorer = rng.choice(["learned", "learned", "personal-popular"])
        max_price = rng.choice([None, 300])
        cart = open_cart(ta_feng, ta_feng.customers[customer], "last", mode=mode, scorer=scorer, max_price=max_price)
        miss_counts.update(iter_verified_miss_kinds(cart, rng))
    assert miss_counts.total() > 30


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_classify_add_on_random_stores_covers_every_miss_kind(mode):
    miss_counts = Counter()
    for seed in range(60):
        rng = random.Random(seed)
        options = {"scorer": rng.choice(["blend", "personal", "popular"]), "max_price": rng.choice([None, 40])}
        if mode == "swap":
            options["swap_rule"] = rng.choice(["exchange", "paper"])
        cart = open_cart(make_random_store(seed), "c0", "last", mode=mode, k=3, **options)
        miss_counts.update(iter_verified_miss_kinds(cart, rng))
    assert miss_counts.keys() - {"not-swapped-in"} == {None, "priced-out", "ranked-low", "ruled-out", "unscored"}
    assert ("not-swapped-in" in miss_counts) == (mode == "swap")


def test_classify_add_in_full_category_is_ruled_out_on_first_add_only():
    store = make_random_store(2)
    catalogue = store.catalogue
    first_id, second_id, *_ = (
        product_id for product, product_id in enumerate(catalogue.ids) if catalogue.get_category_name(product) == "a"
    )
    cart = open_cart(store, "c0", "next", scorer="popular", budget="none", max_per_category=1)
    events = run_script(cart, f"add {first_id}\nadd {second_id}\nadd {second_id}\ndelete {second_id}\nundo")
    assert events[1]["miss"] == "ruled-out"
    assert {event[key] for event in events[2:] for key in ("hit", "rank", "repeat", "near", "miss")} == {None}


@pytest.mark.parametrize("scorer", [name for name in SCORERS if name != "learned-local"])
@pytest.mark.parametrize("mode", MODES)
def test_hit_probability_equals_sum_of_listed_shares(ta_feng, scorer, mode):
    cart = open_cart(ta_feng, 12345, 3, scorer=scorer, mode=mode)
    for event in [cart.report(), *run_script(cart, "accept 1\nplay")]:
        share_sum = sum(entry.get("probability", 0) for entry in event["list"])
        assert event["forecast"] == (pytest.approx(share_sum) if scorer == "learned" else None)
