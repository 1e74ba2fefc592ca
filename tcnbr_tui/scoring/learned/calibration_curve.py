"""The increasing, piecewise linear map from a learned score to a next-item probability, and its fit."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tcnbr_tui.arrays import Floats

# A product that is not a candidate is outside the 130 best sellers, so its score is within the first segment.
_KNOTS = np.array([0, 0.004, 0.012, 0.035, 0.1, 0.3, 1])
_INNER_KNOTS = _KNOTS[1:-1].tolist()
_ITERATION_COUNT = 12
# Pseudo-count of hits at each knot, which shrinks a knot with little data towards the others' mean slope.
_PRIOR_HITS = 3
_MIN_KNOT_WEIGHT = 0.1


class ScoreSet(NamedTuple):
    """The scores of all products that are not in a cart."""

    candidate_scores: Floats
    other_total: float
    """The sum of the scores of the products that are not candidates."""


class CalibrationCurve:
    """Converts scores to probabilities.

    Args:
        probabilities: The probability at each knot. By default the curve is the identity.

    Raises:
        ValueError: `probabilities` has the wrong length, or is not ascending from 0 to at most 1.
    """

    def __init__(self, probabilities: Sequence[float] | Floats = _KNOTS) -> None:
        values = np.array(probabilities, np.float64)
        if values.shape != _KNOTS.shape or values[0] != 0 or not (np.diff(values, append=1) >= 0).all():
            raise ValueError(f"probabilities must be {len(_KNOTS)} values ascending from 0, not {probabilities}.")
        self.probabilities = values
        slopes = np.diff(values) / np.diff(_KNOTS)
        self._segments: list[list[float]] = np.column_stack([_KNOTS[:-1], values[:-1], slopes]).tolist()

    def convert_score(self, score: float) -> float:
        """Return `convert_scores` for one `score` from 0 to 1, without NumPy's overhead."""
        start_score, start_probability, slope = self._segments[bisect_right(_INNER_KNOTS, score)]
        return start_probability + slope * (score - start_score)

    def convert_scores(self, scores: Floats) -> Floats:
        """Return the probability of each of `scores`, before normalization."""
        return np.interp(scores, _KNOTS, self.probabilities)

    def compute_normalizer(self, scores: ScoreSet) -> float:
        """Return the divisor, at least 1, that keeps the sum of the probabilities of `scores` at or below 1."""
        other_total = scores.other_total * self.probabilities[1] / _KNOTS[1]
        return max(float(self.convert_scores(scores.candidate_scores).sum() + other_total), 1.0)


def fit_curve(score_sets: Sequence[ScoreSet], outcomes: Sequence[Floats]) -> CalibrationCurve:
    """Fit a curve by iterative scaling, so that near each knot the normalized probabilities sum to the outcomes.

    Args:
        score_sets: The scores at each sampled point of a trip.
        outcomes: For each of their `candidate_scores`, the actual probability that the product was the next add.
    """
    scores = np.concatenate([score_set.candidate_scores for score_set in score_sets])
    set_sizes = list(map(len, outcomes))
    # Each score belongs to its two nearest knots, with the weights of linear interpolation.
    knot_weights = np.array([np.interp(scores, _KNOTS, indicator) for indicator in np.eye(len(_KNOTS))[1:]])
    actual_hits = (knot_weights * np.concatenate(outcomes)).sum(axis=1)
    curve = CalibrationCurve()
    for _ in range(_ITERATION_COUNT):
        normalizers = np.repeat(list(map(curve.compute_normalizer, score_sets)), set_sizes)
        probabilities = curve.probabilities[1:]
        slopes = probabilities / _KNOTS[1:]
        # The first knot has the long tail, whose slope says little about the listed products.
        mean_slope = np.average(slopes[1:], weights=actual_hits[1:] + _MIN_KNOT_WEIGHT)
        predicted_hits = (knot_weights * (curve.convert_scores(scores) / normalizers)).sum(axis=1)
        corrections = (actual_hits + _PRIOR_HITS) / (predicted_hits + _PRIOR_HITS * slopes / mean_slope)
        probabilities = np.maximum.accumulate(probabilities * corrections)
        curve = CalibrationCurve(np.append(0, probabilities.clip(max=1)))
    # Rounding hides the differences between BLAS libraries.
    return CalibrationCurve(curve.probabilities.round(5))
