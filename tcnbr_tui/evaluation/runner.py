"""Evaluates several variants of the settings on the same held-out trips."""

import itertools
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from tcnbr_tui.arrays import Floats
from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.config.evaluation import HEADLINE_OPTIONS, EvaluationSettings
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import OptionError
from tcnbr_tui.evaluation.measurement import TripMeasurement, measure_trip
from tcnbr_tui.evaluation.metrics import COVERAGE_KEY, METRICS, list_metric_keys
from tcnbr_tui.evaluation.parallel import map_trips
from tcnbr_tui.evaluation.protocols import apply_protocol, get_held_out_trip_numbers
from tcnbr_tui.evaluation.simulation import SIMULATION_METRICS
from tcnbr_tui.progress import ProgressCallback, ignore_progress
from tcnbr_tui.scoring.factory import is_score_file
from tcnbr_tui.simulation.engine import COMPARISON_CACHE_SIZE, Engine
from tcnbr_tui.simulation.settings import COMPONENT_OPTIONS, Settings
from tcnbr_tui.simulation.trips import Trip, find_trip

logger = logging.getLogger(__name__)

_COMMA_BETWEEN_DIGITS = re.compile(r"\d,\d")


@dataclass(frozen=True)
class VariantResult:
    """The measurements of one variant on all the held-out trips.

    Attributes:
        settings: The variant.
        metric_values: For each metric key, one value for each trip, which is NaN where the metric is undefined.
        median_solve_ms: The median time to solve an opening list.
        distinct_product_count: The number of products that are in at least one opening list.
        recall_curve: The mean recall of the first 1, 2, ..., k products of the opening list.
        top_k_recall_curve: The mean recall of the 1, 2, ..., k highest-scored products, regardless of cost.
    """

    settings: Settings
    metric_values: dict[str, Floats]
    median_solve_ms: float
    distinct_product_count: int
    recall_curve: Floats
    top_k_recall_curve: Floats

    @classmethod
    def from_measurements(cls, settings: Settings, measurements: Sequence[TripMeasurement]) -> Self:
        """Combine the measurements of `settings`, one for each trip."""
        metric_values = {
            key: np.array([measurement.metric_values[key] for measurement in measurements])
            for key in measurements[0].metric_values
        }
        listed_products = {product for measurement in measurements for product in measurement.opening_products}
        return cls(
            settings=settings,
            metric_values=metric_values,
            median_solve_ms=float(np.median([measurement.solve_ms for measurement in measurements])),
            distinct_product_count=len(listed_products),
            recall_curve=np.mean([measurement.recall_curve for measurement in measurements], axis=0),
            top_k_recall_curve=np.mean([measurement.top_k_recall_curve for measurement in measurements], axis=0),
        )


@dataclass(frozen=True)
class Evaluation:
    """The result of `run_evaluation`.

    Attributes:
        store: The subset of the store that the protocol uses.
        settings: The options of the evaluation.
        results: One result for each variant.
        trips: The held-out trips, in the order of each result's `metric_values`.
        metric_keys: The metrics that were computed, in the order of the output.
    """

    store: Store
    settings: EvaluationSettings
    results: list[VariantResult]
    trips: list[Trip]
    metric_keys: list[str]


def run_evaluation(
    store: Store,
    variants: Sequence[Settings],
    evaluation_settings: EvaluationSettings,
    progress: ProgressCallback = ignore_progress,
) -> Evaluation:
    """Measure every variant on one held-out trip of each customer.

    Args:
        store: The unfiltered store.
        variants: The settings to compare. The seed of the first one draws the sample of customers.
        evaluation_settings: The protocol, the sample size and where the work runs.
        progress: Called during training and after each trip.

    Raises:
        DataError: The protocol leaves no customer to evaluate.
    """
    metric_keys = select_metric_keys(variants, evaluation_settings)
    store = apply_protocol(store, evaluation_settings.protocol)
    trips = select_held_out_trips(store, evaluation_settings, variants[0].seed)
    logger.info(
        "Evaluating %d variants on %d trips, with protocol %s", len(variants), len(trips), evaluation_settings.protocol
    )
    trip_metric_keys = [key for key in metric_keys if key != COVERAGE_KEY]
    needs_replay = not set(trip_metric_keys) <= set(list_metric_keys(live=False))
    task = partial(measure_trip, live=needs_replay, metric_keys=trip_metric_keys)
    engine = Engine(store, progress, cart_cache_size=COMPARISON_CACHE_SIZE)
    measurements_by_trip = list(map_trips(engine, task, trips, variants, evaluation_settings, progress, "Evaluating"))
    measurements_by_variant = zip(*measurements_by_trip, strict=True)
    results = [
        VariantResult.from_measurements(settings, measurements)
        for settings, measurements in zip(variants, measurements_by_variant, strict=True)
    ]
    return Evaluation(store, evaluation_settings, results, trips, metric_keys)


def select_metric_keys(variants: Sequence[Settings], evaluation_settings: EvaluationSettings) -> list[str]:
    """Return the keys of the metrics to compute, in the order of the output.

    Raises:
        OptionError: `--metrics` names an unknown metric, or one that needs `--live`.
    """
    available_keys = [*list_metric_keys(live=evaluation_settings.live), COVERAGE_KEY]
    if evaluation_settings.metrics is None:
        is_simulation = evaluation_settings.live and not all(settings.is_replay for settings in variants)
        return list(dict.fromkeys([*SIMULATION_METRICS, *available_keys])) if is_simulation else available_keys
    requested_keys = [key.strip().lower().replace("-", "_") for key in evaluation_settings.metrics.split(",")]
    for key in requested_keys:
        if key in METRICS and key not in available_keys:
            raise OptionError(f"The metric {key} needs --live.")
        if key not in available_keys:
            raise OptionError(
                f"There is no metric {key[:80]!r}. The metrics are {', '.join([*METRICS, COVERAGE_KEY])}."
            )
    return list(dict.fromkeys(requested_keys))


def expand_variants(options: Mapping[str, object]) -> list[Settings]:
    """Return the settings for every combination of the values in `options`.

    Args:
        options: For each option name, one value, a list or tuple of values, or a string of comma-separated values.

    Returns:
        The Cartesian product. The options of `HEADLINE_OPTIONS` vary slowest, in that order.

    Raises:
        OptionError: A name or a value is invalid, or a comma could be a thousands separator.
    """
    names = [name for name in HEADLINE_OPTIONS if name in options]
    names += [name for name in options if name not in HEADLINE_OPTIONS]
    values_by_name = {name: _split_option_values(name, options[name]) for name in names}
    # Each component is parsed once, so that a user's object has the same `ComponentSpec` in all of its variants.
    for name in COMPONENT_OPTIONS:
        if name in values_by_name:
            values_by_name[name] = [
                Settings().replace_values({name: value}).get_value(name) for value in values_by_name[name]
            ]
    return [
        Settings().replace_values({**options, **dict(zip(names, values, strict=True))})
        for values in itertools.product(*values_by_name.values())
    ]


def _split_option_values(name: str, value: object) -> Sequence[object]:
    if isinstance(value, list | tuple) and value:
        return value
    if not isinstance(value, str):
        return [value]
    if name != "preset":
        option = Settings.find_option(name)
        if "AMOUNT" in option.value_type.metavar and _COMMA_BETWEEN_DIGITS.search(value):
            raise OptionError(
                f"The {option.name} {value!r} could be one amount or two. Remove the comma, or put a space after it."
            )
    # The path of a score file may contain a comma.
    if name == "scorer" and is_score_file(ComponentSpec(value)):
        return [value]
    return value.split(",")


def select_held_out_trips(store: Store, evaluation_settings: EvaluationSettings, seed: int) -> list[Trip]:
    """Return the held-out trips of all customers or of a random sample, sorted by day and then by customer."""
    trip_numbers = get_held_out_trip_numbers(store, validation=evaluation_settings.validation)
    customers = np.array(list(trip_numbers))
    if evaluation_settings.sample is not None:
        customers = np.sort(np.random.RandomState(seed).permutation(customers)[: evaluation_settings.sample])
    trips = (find_trip(store, customer, trip_numbers[customer]) for customer in customers.tolist())
    return sorted(trips, key=lambda trip: trip.day)
