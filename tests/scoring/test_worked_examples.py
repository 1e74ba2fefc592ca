"""Scores on stores that are small enough to compute the expected values in closed form."""

import numpy as np
import pytest

from tcnbr_tui import evaluate
from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.scoring.factory import create_scorer
from tcnbr_tui.simulation.settings import Settings
from testkit.stores import make_store

NAN = float("nan")


def parse_store(**baskets_by_customer):
    """Build a store from a string for each customer: each word is one day's basket, and each letter a product."""
    lines = [
        (day, customer_id, product_id)
        for customer_id, baskets in baskets_by_customer.items()
        for day, basket in enumerate(baskets.split())
        for product_id in basket
    ]
    return make_store(lines, {product_id: 1 for _, _, product_id in lines})


def score_next_day(scorer_name, store, **options):
    """Return the forecast for customer `u`, with the hyperparameters that `options` select."""
    scoring = Settings().replace_values({"scorer": scorer_name, **options}).scoring
    scorer = create_scorer(ComponentSpec(scorer_name), store).replace_hyperparameters(scoring.hyperparameters)
    return scorer.score(store.get_history(store.next_day), store.find_customer("u"))


def score_untuned(scorer_name, store, **options):
    """Return the scores for customer `u` under the authors' hyperparameters, overridden by `options`."""
    return score_next_day(scorer_name, store, preset=f"{scorer_name}-untuned", **options).scores


@pytest.mark.parametrize(
    ("scorer_name", "expected"),
    [("popular", [2, 1, 3]), ("personal", [2, 1, NAN]), ("personal-popular", [2, 1, 3 / 4])],
)
def test_frequency_scorers_return_counts(scorer_name, expected):
    store = parse_store(u="ab a", v="c c c")
    np.testing.assert_allclose(score_next_day(scorer_name, store).scores, expected)


def test_blend_prefers_recent_purchases_and_returns_probabilities():
    a, b, c, d = score_next_day("blend", parse_store(u="a b", v="d c")).scores
    assert 1 > b > a > d > 0
    assert b > c > d


def test_blend_single_recent_basket_is_shrunk():
    _, b, _, d = score_next_day("blend", parse_store(u="a ab a ab", v="c c c c cd")).scores
    assert b > d


def test_default_reason_states_purchases_and_popularity():
    forecast = score_next_day("personal", parse_store(u="ab a c", v="c c d"))
    assert forecast.reason(0) == "Bought on 2 of 3 trips, last 2 days ago; the shop's no. 2, sold 2 times."
    assert forecast.reason(3) == "New to this customer; the shop's no. 3, sold 1 time."


def test_tifu_knn_mixes_in_nearest_neighbours():
    store = parse_store(u="a ab", v="ac", w="d")
    u = np.array([0.9 * 0.7**6 + 0.7**5, 0.7**5, 0, 0]) / 2
    v = np.array([0.7**6, 0, 0.7**6, 0])
    w = np.array([0, 0, 0, 0.7**6])
    np.testing.assert_allclose(score_untuned("tifu-knn", store, tifu_neighbours=1), [*(0.7 * u + 0.3 * v)[:3], NAN])
    np.testing.assert_allclose(score_untuned("tifu-knn", store), 0.7 * u + 0.3 * (v + w) / 2)


def test_tifu_knn_applies_every_hyperparameter():
    store = parse_store(u="a b c", v="d")
    options = {"tifu_groups": 2, "tifu_basket_decay": 0.5, "tifu_group_decay": 0.1, "tifu_own_weight": 0.25}
    u = np.array([0.25 * 0.1, 0.5 / 2, 1 / 2, 0]) / 2
    v = np.array([0, 0, 0, 0.1])
    np.testing.assert_allclose(score_untuned("tifu-knn", store, **options), 0.25 * u + 0.75 * v)


def test_tifu_knn_uneven_split_enlarges_newest_groups():
    store = parse_store(u="a b c d e f g h i")
    groups = np.array([0, 1, 2, 3, 4, 5, 5, 6, 6])
    group_sizes = np.array([1, 1, 1, 1, 1, 2, 2, 2, 2])
    u = 0.9 ** np.arange(8, -1, -1) * 0.7 ** (6 - groups) / group_sizes / 7
    np.testing.assert_allclose(score_untuned("tifu-knn", store), 0.7 * u)


def test_up_cf_weights_recent_baskets_by_asymmetric_similarity():
    store = parse_store(u="a ab b", v="a c cd", w="e")
    # The oldest trip of v counts towards the similarity, but is not one of the two recent trips.
    weight = (1 / (2**0.75 * 3**0.25)) ** 5
    scores = score_untuned("up-cf", store, up_recent_trips=2)
    np.testing.assert_allclose(scores, [1 / 2, 1, weight, weight / 2, NAN])

    weight = (1 / 3) ** 2
    scores = score_untuned("up-cf", store, up_recent_trips=2, up_asymmetry=0, up_locality=2)
    np.testing.assert_allclose(scores, [1 / 2, 1, weight, weight / 2, NAN])


def test_up_cf_neighbour_limit_excludes_least_similar():
    scores = score_untuned("up-cf", parse_store(u="ab", v="abc", w="ade"), up_neighbours=2)
    assert np.isnan(scores).tolist() == [False, False, False, True, True]


def test_hyperparameter_sweep_matches_separate_runs():
    def measure_recalls(own_weights):
        results = evaluate("example", scorer="tifu-knn", tifu_own_weight=own_weights, sample=20)["results"]
        return [result["recall"] for result in results]

    assert measure_recalls("0,1") == measure_recalls("0") + measure_recalls("1")
    assert measure_recalls("0") < measure_recalls("1")
