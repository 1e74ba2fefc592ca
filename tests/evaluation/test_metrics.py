"""The values of the metrics, against worked examples and independent computations."""

from collections import Counter
from itertools import pairwise
from math import log2

import numpy as np
import pytest

from tcnbr_tui import Forecast, evaluate, evaluate_trips, open_cart, run_script
from tcnbr_tui.scoring.learned.forecast import LearnedForecast
from tcnbr_tui.simulation.engine import Engine
from testkit.stores import make_random_store, make_store


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "expected_accuracy", "expected_list_statistics", "tolerance"),
    [
        ({"scorer": "personal", "budget": "none"}, (0.1233, 0.1186, 0.3986), (9.26, 0.29), 0.0005),
        ({"preset": "paper"}, (0.0846, 0.0992, 0.3415), (7.00, 1.0), 0.003),
    ],
)
def test_evaluate_ta_feng_matches_independent_reference(
    ta_feng, options, expected_accuracy, expected_list_statistics, tolerance
):
    (result,) = evaluate(ta_feng, jobs=1, metrics="recall,ndcg,phr,list_length,within_budget", **options)["results"]
    assert [result[key] for key in ("recall", "ndcg", "phr")] == pytest.approx(expected_accuracy, abs=tolerance)
    assert [result["list_length"], result["within_budget"]] == pytest.approx(expected_list_statistics, abs=0.006)


def test_accuracy_metrics_match_worked_example():
    # The list is x, a, y, and the receipt is a, b, c, d.
    baskets = ["xay", "xa", "x", "abcd"]
    lines = [(day, "c", product_id) for day, basket in enumerate(baskets) for product_id in basket]
    store = make_store(lines, dict.fromkeys("abcdxy", 1))

    def compute_accuracy(**options):
        (result,) = evaluate(store, protocol="all", scorer="personal", k=3, **options)["results"]
        return [result[key] for key in ("recall", "ndcg", "ndcg_full", "phr", "precision")]

    dcg = 1 / log2(3)
    ideal_dcg = 1 + 1 / log2(3) + 1 / 2
    expected = [1 / 4, dcg / ideal_dcg, dcg / (ideal_dcg + 1 / log2(5)), 1, 1 / 3]
    assert compute_accuracy() == pytest.approx(expected, abs=1e-6)
    assert compute_accuracy(budget=0) == [0, 0, 0, 0, 0]


def test_repeat_revenue_and_coverage_metrics_match_worked_example():
    prices, costs = {"a": 10, "b": 20, "c": 30, "d": 40}, {"a": 9, "b": 15, "c": 10, "d": 1}
    lines = [(0, "x", "a"), (0, "x", "b"), (0, "y", "a"), (0, "z", "c"), (0, "w", "c")]
    lines += [(1, "x", product_id) for product_id in "abcd"] + [(1, "y", "b")]
    options = {"protocol": "all", "scorer": "popular", "k": 2, "budget": "none"}
    (result,) = evaluate(make_store(lines, prices, costs=costs), **options)["results"]
    # Both lists are a, c. Customer x has the repeats a, b and the new products c, d. Customer y has the new product b.
    expected = {"repeat_recall": 0.5, "explore_recall": 0.25, "hit_revenue": 20, "hit_margin": 10.5, "coverage": 0.5}
    assert {key: result[key] for key in expected} == expected
    assert evaluate(make_store(lines, prices), **options)["results"][0]["hit_margin"] is None


def test_intervals_and_paired_differences_match_worked_example():
    lines = [(0, "a", "x"), (0, "b", "y"), (0, "c", "y"), (0, "d", "z"), (1, "a", "x"), (1, "b", "y"), (1, "c", "x")]
    store = make_store(lines, {"x": 1, "y": 1, "z": 1})
    popular, personal = evaluate(store, protocol="all", scorer="popular,personal", k=1)["results"]
    assert (popular["recall"], personal["recall"]) == pytest.approx((1 / 3, 2 / 3), abs=1e-6)
    assert popular["intervals"]["recall"] == pytest.approx([1 / 3 - 1.96 / 3, 1 / 3 + 1.96 / 3], abs=1e-4)
    assert personal["differences"]["recall"] == {"mean": popular["recall"], "interval": popular["intervals"]["recall"]}


def test_live_hit_rate_matches_cart_replay():
    store = make_random_store(3)
    results = evaluate(store, protocol="all", scorer="blend", mode="reoptimise,swap", live=True, k=3)["results"]
    for result in results:
        carts = [open_cart(store, user, "last", scorer="blend", mode=result["mode"], k=3) for user in store.customers]
        hit_rates = [run_script(cart, "play")[-1]["hit_rate"] for cart in carts]
        assert result["hit_rate"] == pytest.approx(sum(hit_rates) / len(hit_rates), abs=1e-6)
    assert results[0]["optimum_share"] == 1 > results[1]["optimum_share"] > 0


def test_churn_is_mean_count_of_inserted_products(example_store):
    (row,) = evaluate_trips(example_store, live=True, sample=1, protocol="all").itertuples()
    cart = open_cart(example_store, row.customer, row.trip)
    reports = [cart.report(), *run_script(cart, "play")]
    listed_ids = [{entry["item"] for entry in report["list"]} for report in reports]
    assert row.churn == pytest.approx(np.mean([len(after - before) for before, after in pairwise(listed_ids)]))


@pytest.mark.slow
@pytest.mark.parametrize("sweep", [{"k": [1, 2, 3, 4, 5, 6], "mode": "swap,reoptimise"}, {"power": "1,2"}])
def test_sweep_scores_each_cart_once_per_scorer(example_store, sweep):
    # The keys are (scorer ID, customer, cart). A forecast carries its scorer's ID in `notice`.
    call_counts = Counter()

    class CountingForecast(Forecast):
        def given(self, cart):
            call_counts[self.notice, self.customer, tuple(cart)] += 1
            return Forecast(self.history, self.customer, self.scores)

    class CountingScorer:
        def score(self, history, customer):
            call_counts[str(id(self)), customer, ()] += 1
            return CountingForecast(history, customer, history.popularity, str(id(self)))

    scorers = [CountingScorer() for _ in range(6)]
    summary = evaluate(example_store, live=True, sample=2, jobs=1, scorer=scorers, **sweep)
    assert set(call_counts.values()) == {1}
    assert len(call_counts) == len(scorers) * 2 * (1 + summary["results"][0]["adds"])


def test_batched_replay_gives_same_rows_as_scoring_each_cart(example_store, monkeypatch):
    options = {"live": True, "sample": 10, "mode": "reoptimise,swap"}
    with monkeypatch.context() as patch:
        patch.setattr(LearnedForecast, "given", None)
        batched_frame = evaluate_trips(example_store, **options)
    monkeypatch.setattr(Engine, "prefetch_replay", lambda *_: None)
    assert batched_frame.equals(evaluate_trips(example_store, **options))
