"""Compares settings on a sample of customers one trip at a time, so that a screen can display partial results."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from tcnbr_tui.config.evaluation import EvaluationProtocol, EvaluationSettings
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.evaluation.measurement import measure_trip
from tcnbr_tui.evaluation.runner import select_held_out_trips
from tcnbr_tui.evaluation.summary import Estimate, estimate_mean
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.trips import Trip

# The normal approximation is too narrow for fewer trips, so an earlier partial result has no intervals.
_MIN_PARTIAL_INTERVAL_COUNT = 10


class MetricComparison(NamedTuple):
    """One metric's results, for each variant in order."""

    means: list[float | None]
    differences: list[Estimate]
    """The mean paired difference from the first variant, with its 95% interval."""


class ComparisonSummary(NamedTuple):
    """The results of a `PairedComparison` over the trips that it has measured so far."""

    measured_count: int
    trip_count: int
    metrics: Mapping[str, MetricComparison]
    """By metric key."""


class PairedComparison:
    """A resumable evaluation. Once complete, it has the results of `evaluate --protocol all --sample N`.

    Args:
        store: The data set, which must have a customer with two trips.
        variants: The settings to compare. The first is the control, and its seed draws the sample.
        metric_keys: The metrics to compute.
        sample_size: The maximum number of customers.
        is_live: Whether each trip is played to its end.
    """

    def __init__(
        self, store: Store, variants: Sequence[Settings], metric_keys: Sequence[str], sample_size: int, *, is_live: bool
    ) -> None:
        self.variants = variants
        self._metric_keys = metric_keys
        self._is_live = is_live
        seed = variants[0].seed
        evaluation_settings = EvaluationSettings(protocol=EvaluationProtocol.ALL, sample=sample_size)
        self._trips = _order_trips(select_held_out_trips(store, evaluation_settings, seed), seed)
        self._values = np.empty((len(metric_keys), len(variants), len(self._trips)))
        self.measured_count = 0

    @property
    def is_complete(self) -> bool:
        """Whether every trip of the sample is measured."""
        return self.measured_count == len(self._trips)

    def measure_next_trip(self, engine: Engine) -> None:
        """Measure every variant on one more trip."""
        trip = self._trips[self.measured_count]
        measurements = measure_trip(self.variants, engine, trip, live=self._is_live, metric_keys=self._metric_keys)
        self._values[:, :, self.measured_count] = [
            [measurement.metric_values[key] for measurement in measurements] for key in self._metric_keys
        ]
        self.measured_count += 1

    def summarize_results(self) -> ComparisonSummary:
        """Return the means and the paired differences over the measured trips."""
        metrics = {}
        for key, values_by_variant in zip(self._metric_keys, self._values[:, :, : self.measured_count], strict=True):
            means = [estimate_mean(values)["mean"] for values in values_by_variant]
            differences = [estimate_mean(values - values_by_variant[0]) for values in values_by_variant]
            if self.measured_count < _MIN_PARTIAL_INTERVAL_COUNT and not self.is_complete:
                differences = [Estimate(mean=difference["mean"], interval=None) for difference in differences]
            metrics[key] = MetricComparison(means, differences)
        return ComparisonSummary(self.measured_count, len(self._trips), metrics)


def _order_trips(trips: Sequence[Trip], seed: int) -> list[Trip]:
    """Order `trips` by day, with the days in random order, except that the shortest receipt comes first.

    The first result then arrives quickly, a day's features are computed once, and a partial result is not biased
    towards the earliest days.
    """
    days = sorted({trip.day for trip in trips})
    Random(seed).shuffle(days)
    shortest_trip = min(trips, key=lambda trip: len(trip.receipt))
    return sorted(trips, key=lambda trip: (trip is not shortest_trip, days.index(trip.day)))
