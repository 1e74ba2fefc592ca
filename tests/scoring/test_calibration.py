"""The conversion of learned scores to next-item probabilities."""

import random

import numpy as np
import pytest

from tcnbr_tui import evaluate, open_store
from tcnbr_tui.config.choices import PriceRule
from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.files import get_user_directory
from tcnbr_tui.scoring.factory import create_scorer
from tcnbr_tui.scoring.learned.bundled import load_bundled_index
from tcnbr_tui.scoring.learned.calibration import CalibrationTask, Calibrator
from tcnbr_tui.scoring.learned.calibration_curve import CalibrationCurve, ScoreSet, fit_curve
from tcnbr_tui.scoring.learned.checkpoints import PretrainedModelSource
from testkit.stores import make_store

LEARNED = ComponentSpec("learned")


def score_next_day(store, customer=0):
    return create_scorer(LEARNED, store).score(store.get_history(store.next_day), customer)


@pytest.mark.slow
def test_forecast_on_example_is_within_three_points_of_hit_rate():
    results = evaluate(
        open_store("example"), live=True, budget="mean", validation=True, jobs=1, metrics="adds,hits,forecast_hits"
    )
    [totals] = results["results"]
    assert abs(totals["forecast_hits"] - totals["hits"]) / totals["adds"] < 0.03


@pytest.mark.parametrize("day_count", [4, 8])
def test_shares_outside_cart_sum_to_at_most_one(day_count):
    """Every basket has the same two products, so the raw scores sum to more than 1."""
    rng = random.Random(0)
    lines = [
        (day, f"c{customer}", product_id)
        for day in range(day_count)
        for customer in range(9)
        for product_id in ("tea", "jam", rng.choice("abc"))
    ]
    forecast = score_next_day(make_store(lines, dict.fromkeys(["tea", "jam", *"abc"], 5)))
    raw_totals = []
    for cart in [], [0], [3], [0, 3, 4]:
        scores = np.delete(forecast.given(cart).scores, cart).tolist()
        shares = list(map(forecast.given(cart).share, scores))
        assert sum(shares) <= 1 + 1e-12
        assert forecast.given(cart).estimate_hit_probability(scores) == pytest.approx(sum(shares))
        raw_totals.append(sum(scores))
    assert max(raw_totals) > 1


@pytest.mark.slow
def test_calibration_cache_changes_shares_but_not_scores(store_factory):
    store = store_factory.build_store(store_factory.generate_lines(days=range(3)))
    expected = score_next_day(store)
    [path] = (get_user_directory("cache") / "calibrations").iterdir()
    path.write_text("[0, 0.001, 0.002, 0.01, 0.025, 0.1, 0.5]")
    forecast = score_next_day(store)
    assert forecast.share(0.1) == 0.025 != expected.share(0.1)
    np.testing.assert_array_equal(forecast.scores, expected.scores)
    for corrupt_content in b"\xff", b"[0, 0, 0, NaN, 1, 1, 1]", b"7":
        path.write_bytes(corrupt_content)
        assert score_next_day(store).share(0.1) == expected.share(0.1)


def test_ta_feng_is_never_calibrated_at_run_time(ta_feng, monkeypatch):
    monkeypatch.delattr(CalibrationTask, "fit_curve")
    for price_rule in PriceRule.MEAN, PriceRule.CURRENT:
        days = range(int(ta_feng.purchases.trip_day[0]), ta_feng.next_day + 1)
        create_scorer(LEARNED, ta_feng).prepare(days, price_rule)


@pytest.mark.slow
def test_bundled_calibration_equals_fitted_calibration(ta_feng):
    task = Calibrator(PretrainedModelSource(ta_feng)).create_task(8000, PriceRule.MEAN)
    expected = load_bundled_index().calibrations[task.key]
    np.testing.assert_allclose(task.fit_curve().probabilities, expected, rtol=0.02)


def test_fit_curve_recovers_true_probabilities():
    scores = np.array([0.004, 0.012, 0.035, 0.1, 0.3])
    true_probabilities = np.array([0.001, 0.006, 0.035, 0.12, 0.15])
    curve = fit_curve([ScoreSet(scores, 0.0)] * 2000, [true_probabilities] * 2000)
    np.testing.assert_allclose(curve.convert_scores(scores), true_probabilities, atol=0.001)


def test_convert_score_equals_convert_scores():
    curve = CalibrationCurve([0, 0.002, 0.02, 0.02, 0.15, 0.4, 0.9])
    scores = np.append([0, 0.004, 0.035, 0.3, 1], np.random.default_rng(0).random(50) ** 4)
    assert list(map(curve.convert_score, scores)) == pytest.approx(curve.convert_scores(scores), rel=1e-12)
