"""The sparse, cached and batched computation of `learned` gives the scores of the plain one."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tcnbr_tui import open_store
from tcnbr_tui.config.choices import PriceRule
from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.dataset.history import GUEST
from tcnbr_tui.scoring.factory import create_scorer
from tcnbr_tui.scoring.learned.checkpoints import PretrainedModelSource
from tcnbr_tui.scoring.learned.columns import find_top_indices
from tcnbr_tui.scoring.learned.customer_features import CustomerFeatures
from tcnbr_tui.scoring.learned.features import Features
from testkit.stores import make_random_store

LEARNED = ComponentSpec("learned")
# Written by the release a4a2b74, which computed every feature for the whole catalogue.
DENSE_SCORES_PATH = Path(__file__).parent / "files" / "dense_scores.jsonl"


@pytest.fixture
def history(ta_feng):
    return ta_feng.get_history(ta_feng.next_day - 20)


def list_day_trips(store, day, count):
    """Return the customer and the receipt of the first `count` trips on `day`."""
    purchases = store.purchases
    trips = purchases.trip_day.searchsorted(day) + np.arange(count)
    return [(int(purchases.trip_customer[trip]), purchases.receipt(trip).tolist()) for trip in trips]


def run_plain_network(network, inputs):
    """Evaluate each member on `[product, feature]` inputs in float64."""
    inputs = inputs.astype(np.float64).clip(network.input_min, network.input_max)
    inputs = (inputs - network.input_mean) / network.input_scale
    hidden = np.maximum(inputs @ network.first_weights + network.first_bias, 0)
    hidden = np.maximum(hidden @ network.second_weights + network.second_bias, 0)
    return np.exp((hidden @ network.output_weights + network.output_bias).mean(axis=0)[:, 0])


def test_scores_equal_stored_dense_scores(ta_feng):
    stores = {"ta-feng": ta_feng, "example": open_store("example")}
    scorers = {name: create_scorer(LEARNED, store) for name, store in stores.items()}
    for case in map(json.loads, DENSE_SCORES_PATH.read_text().splitlines()):
        store, trip = stores[case["data"]], case["trip"]
        history = store.get_history(int(store.purchases.trip_day[trip]))
        forecast = scorers[case["data"]].score(history, int(store.purchases.trip_customer[trip]))
        scores = forecast.given(store.purchases.receipt(trip)[: case["cart_size"]].tolist()).scores
        np.testing.assert_allclose(scores[case["products"]], case["scores"], rtol=1e-5)
        assert np.nansum(scores) == pytest.approx(case["total"], rel=1e-5)


def test_scores_equal_plain_forward_pass(ta_feng, history):
    network = PretrainedModelSource(ta_feng).get_network(history.day, PriceRule.MEAN)
    scorer = create_scorer(LEARNED, ta_feng)
    for customer, receipt in list_day_trips(ta_feng, history.day, 10):
        cart = receipt[: len(receipt) // 2]
        features = Features(CustomerFeatures(history, customer), np.array(cart, np.int64))
        products = features.candidates
        contexts = np.tile(features.build_context(), (len(products), 1))
        expected = run_plain_network(network, np.hstack([features.build_matrix(products).T, contexts]))
        np.testing.assert_allclose(scorer.score(history, customer).given(cart).scores[products], expected, rtol=1e-5)


@pytest.mark.parametrize("scorer_name", ["learned", "blend"])
def test_sparse_accessors_equal_dense_scores(ta_feng, history, scorer_name):
    scorer = create_scorer(ComponentSpec(scorer_name), ta_feng)
    products = np.random.default_rng(0).permutation(len(ta_feng.catalogue))
    for customer, receipt in list_day_trips(ta_feng, history.day, 4):
        forecast = scorer.score(history, customer).given(receipt[1:])
        scores = forecast.scores
        np.testing.assert_array_equal(forecast.get_scores(products), scores[products])
        np.testing.assert_array_equal(list(map(forecast.get_score, products[:2000])), scores[products[:2000]])
        assert forecast.best_score == np.nanmax(scores) == forecast.get_score(int(np.nanargmax(scores)))
        for score in forecast.best_score, *-np.sort(-scores)[[40, 450, 600]], np.nanmin(scores):
            higher_count, tied_products = forecast.locate_score(score)
            assert higher_count == np.count_nonzero(scores > score)
            assert sorted(tied_products) == np.flatnonzero(scores == score).tolist()
        for min_score in -np.inf, 0, 1e-6, 1e-4, -np.sort(-scores)[300], 1e-3, forecast.best_score, 1:
            expected = np.flatnonzero(scores >= min_score)
            np.testing.assert_array_equal(forecast.find_products_at_least(min_score), expected)


def test_sparse_accessors_do_not_build_dense_scores(ta_feng, history):
    forecast = create_scorer(LEARNED, ta_feng).score(history, GUEST).given([7])
    forecast.estimate_hit_probability(forecast.get_scores(forecast.find_products_at_least(forecast.best_score / 2)))
    assert "scores" not in vars(forecast)


def test_batched_scores_are_bit_identical_to_single_scores_in_reverse_order(ta_feng, history):
    trips = list_day_trips(ta_feng, history.day, 14)
    carts_by_trip = [[receipt[:size] for size in (2, 0, 1, 5, 2, 3, 9)] for _, receipt in trips]
    forecasts = [create_scorer(LEARNED, ta_feng).score(history, customer) for customer, _ in trips]
    # A copy of the store has no cached features.
    store_copy = replace(ta_feng)
    scorer = create_scorer(LEARNED, store_copy)
    for forecast, carts in reversed(list(zip(forecasts, carts_by_trip, strict=True))):
        single_forecast = scorer.score(store_copy.get_history(history.day), forecast.customer)
        for cart, batched_forecast in zip(carts, forecast.given_many(carts), strict=True):
            np.testing.assert_array_equal(batched_forecast.scores, single_forecast.given(cart).scores)


@pytest.mark.parametrize("item_count", [7, 20, 1000])
def test_find_recent_repeats_equals_brute_force(item_count, monkeypatch):
    monkeypatch.setattr("tcnbr_tui.dataset.trip_index._RECENT_ITEM_COUNT", item_count)
    store = make_random_store(item_count, product_count=6, customer_count=4, day_count=12)
    for day in range(int(store.purchases.trip_day[0]) + 1, store.next_day + 1):
        history = store.get_history(day)
        purchases = history.purchases
        first_trip, repeat_items = history.find_recent_repeats()
        assert first_trip == purchases.get_item_trips()[-item_count:][0]
        pairs = purchases.get_item_pairs()[purchases.trip_start[first_trip] :].tolist()
        assert sorted(repeat_items) == [index for index, pair in enumerate(pairs) if pair in pairs[:index]]


@pytest.mark.parametrize("block_trip_count", [1, 5, 1000])
def test_trips_with_equals_scan_of_earlier_receipts(block_trip_count, monkeypatch):
    monkeypatch.setattr("tcnbr_tui.dataset.trip_index._PRODUCT_INDEX_TRIP_COUNT", block_trip_count)
    store = make_random_store(block_trip_count, product_count=6, customer_count=4, day_count=12)
    for day in range(int(store.purchases.trip_day[0]), store.next_day + 1):
        history = store.get_history(day)
        receipts = list(map(history.purchases.receipt, range(history.purchases.trip_count)))
        for product in range(len(store.catalogue)):
            expected = [trip for trip, receipt in enumerate(receipts) if product in receipt]
            assert history.trips_with(product).tolist() == expected


@pytest.mark.parametrize(("value_count", "max_value"), [(8, 3), (5000, 40), (5000, 10**4), (5000, 10**9)])
def test_find_top_indices_equals_full_sort(value_count, max_value):
    values = np.random.default_rng(0).integers(-1, max_value, value_count).astype(np.float64)
    cutoff = max(sorted(values, reverse=True)[6], 0)
    np.testing.assert_array_equal(find_top_indices(values, 6), np.flatnonzero(values > cutoff))
