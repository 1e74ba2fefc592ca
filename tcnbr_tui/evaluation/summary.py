"""Aggregates an evaluation into means over customers, 95% confidence intervals and paired differences."""

from dataclasses import replace
from statistics import NormalDist
from typing import Any, TypedDict

import numpy as np

from tcnbr_tui.arrays import Floats
from tcnbr_tui.config.evaluation import HEADLINE_OPTIONS
from tcnbr_tui.evaluation.metrics import COVERAGE_KEY
from tcnbr_tui.evaluation.runner import Evaluation, VariantResult
from tcnbr_tui.evaluation.simulation import describe_assumptions
from tcnbr_tui.scoring.factory import is_score_file

Summary = dict[str, Any]
"""The document that `evaluate --format json` prints."""

_Z_SCORE_95 = NormalDist().inv_cdf(0.975)
_DECIMAL_PLACES = 6
_LEAKAGE_WARNING = (
    "Nothing shows what the scores in {} were trained on. If that included the held-out trips, their results are too "
    "good. Train on the train.parquet of tcnbr-tui split, with the same --protocol and --validation."
)


class Estimate(TypedDict):
    """A mean and its 95% interval. Either is None if there are too few values."""

    mean: float | None
    interval: list[float] | None


def summarize_evaluation(evaluation: Evaluation) -> Summary:
    """Aggregate the per-trip metrics of `evaluation`.

    Returns:
        A JSON-serializable dict. `varied` names the options that differ between variants. `results` has one entry
        for each variant, with its metric means, their `intervals`, and their paired `differences` from the variant
        that `baseline` describes. `baseline_indices` has the index of that variant for each result. `assumptions`
        states the behaviour of simulated shoppers, if there are any.
    """
    store, results = evaluation.store, evaluation.results
    scorers = [result.settings.scorer for result in results]
    score_files = dict.fromkeys(scorer for scorer in scorers if is_score_file(scorer))
    varied_options = _find_varied_options(results)
    # In a sweep of an A/B test, each value has its own control.
    is_simulation = not all(result.settings.is_replay for result in results)
    has_control_arms = is_simulation and "mode" in varied_options and len(varied_options) > 1
    baseline_indices = _find_control_indices(results) if has_control_arms else [0] * len(results)
    return {
        "customers": len(store.repeat_customers),
        "products": len(store.catalogue),
        "lines": store.line_count,
        **get_provenance(evaluation),
        "evaluated": len(evaluation.trips),
        "varied": varied_options,
        "baseline": "the first mode with the same other settings" if has_control_arms else "the first variant",
        "baseline_indices": baseline_indices,
        "assumptions": get_assumptions(evaluation),
        "metrics": evaluation.settings.metrics and evaluation.metric_keys,
        "warnings": [_LEAKAGE_WARNING.format(score_file) for score_file in score_files],
        "results": [
            _summarize_variant(evaluation, result, results[index])
            for result, index in zip(results, baseline_indices, strict=True)
        ],
    }


def get_provenance(evaluation: Evaluation) -> dict[str, str]:
    """Return what identifies the source of the results: protocol, held-out trips, version and data fingerprint."""
    from importlib.metadata import version

    return {
        "protocol": str(evaluation.settings.protocol),
        "trips": "validation" if evaluation.settings.validation else "last",
        "version": version("tcnbr-tui"),
        "fingerprint": evaluation.store.root.fingerprint,
    }


def get_assumptions(evaluation: Evaluation) -> str:
    """Return the behavioural assumptions that the results depend on, or "" if no shopper was simulated."""
    return describe_assumptions(*(result.settings for result in evaluation.results)) if evaluation.settings.live else ""


def _find_control_indices(results: list[VariantResult]) -> list[int]:
    """Return, for each result, the index of the variant that has its settings and the first mode."""
    variants = [result.settings for result in results]
    return [variants.index(replace(settings, mode=variants[0].mode)) for settings in variants]


def _find_varied_options(results: list[VariantResult]) -> list[str]:
    baseline, *alternatives = (result.settings.format_values() for result in results)
    return [name for name in baseline if any(values[name] != baseline[name] for values in alternatives)]


def _summarize_variant(evaluation: Evaluation, result: VariantResult, baseline: VariantResult) -> dict[str, Any]:
    estimates = {key: estimate_mean(values) for key, values in result.metric_values.items()}
    # Coverage is a property of all the lists together, so it has no interval.
    coverage = result.distinct_product_count / len(evaluation.store.catalogue)
    estimates[COVERAGE_KEY] = {"mean": round(coverage, _DECIMAL_PLACES), "interval": None}
    estimates = {key: estimates[key] for key in evaluation.metric_keys}

    differences = {}
    if result is not baseline:
        for key, values in result.metric_values.items():
            differences[key] = estimate_mean(values - baseline.metric_values[key])

    option_values = result.settings.format_values()
    record: dict[str, Any] = {name: option_values[name] for name in HEADLINE_OPTIONS}
    record["k"] = result.settings.k
    record |= {key: estimate["mean"] for key, estimate in estimates.items()}
    if evaluation.settings.timings:
        record["solve_ms"] = round(result.median_solve_ms, 4)
    record["settings"] = option_values
    record["intervals"] = {key: estimate["interval"] for key, estimate in estimates.items()}
    record["differences"] = differences
    return record


def estimate_mean(values: Floats) -> Estimate:
    """Return the mean of the non-NaN values, with a normal-approximation interval if there are at least two."""
    values = values[~np.isnan(values)]
    if len(values) == 0:
        return {"mean": None, "interval": None}
    mean = float(values.mean())
    if len(values) == 1:
        return {"mean": round(mean, _DECIMAL_PLACES), "interval": None}
    half_width = _Z_SCORE_95 * float(values.std(ddof=1)) / len(values) ** 0.5
    interval = [round(mean - half_width, _DECIMAL_PLACES), round(mean + half_width, _DECIMAL_PLACES)]
    return {"mean": round(mean, _DECIMAL_PLACES), "interval": interval}
