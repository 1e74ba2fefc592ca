"""Computes the metrics of one held-out trip, for every variant."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import groupby
from math import fsum, nan
from typing import NamedTuple

from tcnbr_tui.evaluation.metrics import METRICS, MetricTiming, list_metric_keys
from tcnbr_tui.simulation.commands import Step
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.state import State
from tcnbr_tui.simulation.trips import Trip


class TripMeasurement(NamedTuple):
    """The measurements of one variant on one trip.

    Attributes:
        metric_values: The value of each metric, by key. It is NaN if the metric is undefined for the trip.
        solve_ms: The time to solve the opening list.
        opening_products: The products of the opening list.
        recall_curve: The recall of the first 1, 2, ..., k products of the opening list.
        top_k_recall_curve: The recall of the 1, 2, ..., k highest-scored products, regardless of cost.
    """

    metric_values: dict[str, float]
    solve_ms: float
    opening_products: tuple[int, ...]
    recall_curve: list[float]
    top_k_recall_curve: list[float]


def measure_trip(
    variants: Sequence[Settings], engine: Engine, trip: Trip, *, live: bool, metric_keys: Sequence[str] | None = None
) -> list[TripMeasurement]:
    """Measure every variant on `trip`.

    Variants that have the same scorer and the same receipt order are replayed in lockstep, so that the engine's cache
    scores a cart that they share only once.

    Args:
        variants: The settings to measure.
        engine: The engine that computes the lists.
        trip: The held-out trip.
        live: Whether to replay the trip to its end, instead of measuring only its opening list.
        metric_keys: The metrics to compute. By default, all that `live` allows.

    Returns:
        One measurement for each variant, in the order of `variants`.
    """
    distinct_scorings = list(dict.fromkeys(settings.scoring for settings in variants))

    def get_lockstep_key(settings: Settings) -> tuple[int, int, Decimal]:
        return distinct_scorings.index(settings.scoring), settings.seed, settings.simulated_removal_rate

    if metric_keys is None:
        metric_keys = list_metric_keys(live=live)
    measurements: dict[Settings, TripMeasurement] = {}
    for _, lockstep_variants in groupby(sorted(variants, key=get_lockstep_key), get_lockstep_key):
        replays = [
            _MeasuredReplay(engine, engine.open_trip(settings, trip), metric_keys) for settings in lockstep_variants
        ]
        running_replays = replays if live else []
        for replay in running_replays:
            engine.prefetch_replay(replay.state)
        while running_replays:
            running_replays = [replay for replay in running_replays if not replay.state.is_trip_finished]
            for replay in running_replays:
                replay.apply_step()
        for replay in replays:
            measurements[replay.state.settings] = replay.finish_measurement()
    return [measurements[settings] for settings in variants]


class _MeasuredReplay:
    """A replay that measures each state immediately, while its scores are still in the engine's cache."""

    def __init__(self, engine: Engine, opening_state: State, metric_keys: Sequence[str]) -> None:
        self.state = opening_state
        self._engine = engine
        self._opening_state = opening_state
        self._top_k_products = engine.get_ranking(opening_state).get_top_products(opening_state.k).tolist()
        self._samples: dict[str, list[float]] = {key: [] for key in metric_keys}
        self._record_metrics(MetricTiming.OPENING)

    def apply_step(self) -> None:
        self.state = self._engine.apply(self.state, Step())
        self._record_metrics(MetricTiming.EVERY_STEP)

    def finish_measurement(self) -> TripMeasurement:
        self._record_metrics(MetricTiming.END)
        opening_products = self._opening_state.listing.products
        return TripMeasurement(
            metric_values={key: fsum(values) / len(values) if values else nan for key, values in self._samples.items()},
            solve_ms=self._opening_state.event.solve_ms,
            opening_products=opening_products,
            recall_curve=self._compute_recall_curve(opening_products),
            top_k_recall_curve=self._compute_recall_curve(self._top_k_products),
        )

    def _record_metrics(self, timing: MetricTiming) -> None:
        for key, values in self._samples.items():
            metric = METRICS[key]
            if metric.timing != timing:
                continue
            value = metric.compute(self._engine, self.state)
            if value is not None:
                values.append(value)

    def _compute_recall_curve(self, products: Sequence[int]) -> list[float]:
        receipt_products = self._opening_state.trip.receipt_products
        # Curves are averaged over trips, so a k that depends on the trip is replaced by the default k.
        k = self._opening_state.settings.k
        curve_length = k if isinstance(k, int) else int(Settings.k)
        return [
            len(receipt_products.intersection(products[:length])) / len(receipt_products)
            for length in range(1, curve_length + 1)
        ]
