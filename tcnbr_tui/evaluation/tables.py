"""An evaluation as CSV rows per variant or per trip, and the rows and cells that tables for readers share."""

from math import isnan
from typing import Any

from tcnbr_tui.evaluation.metrics import DEFAULT_DECIMAL_PLACES, METRICS
from tcnbr_tui.evaluation.runner import Evaluation
from tcnbr_tui.evaluation.simulation import SIMULATION_METRICS
from tcnbr_tui.evaluation.summary import Summary, get_assumptions, get_provenance

Row = dict[str, Any]

_PROVENANCE_KEYS = ("version", "fingerprint", "protocol", "trips")


def build_variant_rows(summary: Summary) -> list[Row]:
    """Flatten `summary` into one row for each variant, as `evaluate --format csv` prints it.

    A metric's interval is in the columns `KEY_low` and `KEY_high`, and its paired difference from the baseline
    is in `KEY_diff`, `KEY_diff_low` and `KEY_diff_high`.
    """
    # The first variant has no differences, but needs the same columns as the others.
    difference_keys = list(summary["results"][-1]["differences"])
    provenance = {key: summary[key] for key in _PROVENANCE_KEYS}
    if summary["assumptions"]:
        provenance["assumptions"] = summary["assumptions"]
    rows = []
    for result in summary["results"]:
        row = {key: value for key, value in result.items() if not isinstance(value, dict)}
        for key, interval in result["intervals"].items():
            row[f"{key}_low"], row[f"{key}_high"] = interval or (None, None)
        for key in difference_keys:
            difference = result["differences"].get(key, {})
            row[f"{key}_diff"] = difference.get("mean")
            row[f"{key}_diff_low"], row[f"{key}_diff_high"] = difference.get("interval") or (None, None)
        remaining_options = {name: value for name, value in result["settings"].items() if name not in row}
        rows.append(row | remaining_options | provenance)
    return rows


def build_trip_rows(evaluation: Evaluation) -> list[Row]:
    """Return one row for each variant and trip, as `evaluate --per-trip` writes it. An undefined metric is None."""
    provenance = get_provenance(evaluation)
    assumptions = get_assumptions(evaluation)
    if assumptions:
        provenance["assumptions"] = assumptions
    rows = []
    for variant_number, result in enumerate(evaluation.results, 1):
        option_values = result.settings.format_values()
        metric_columns = {key: values.tolist() for key, values in result.metric_values.items()}
        for trip_index, trip in enumerate(evaluation.trips):
            row: Row = {
                "customer": evaluation.store.customers[trip.customer],
                "trip": trip.number,
                "date": trip.date.isoformat(),
                "variant": variant_number,
            }
            for key, column in metric_columns.items():
                row[key] = None if isnan(column[trip_index]) else column[trip_index]
            rows.append(row | option_values | provenance)
    return rows


def format_estimate(metric_key: str, mean: float | None, interval: list[float] | None, *, signed: bool = False) -> str:
    """Format a mean and the half-width of its interval, as in `0.1234 ±0.0056`.

    Args:
        metric_key: The metric, which determines the number of decimal places.
        mean: The mean. None is formatted as `-`.
        interval: The lower and upper bounds, or None to omit the half-width.
        signed: Whether a non-negative mean gets a plus sign.
    """
    if mean is None:
        return "-"
    decimal_places = METRICS[metric_key].decimal_places if metric_key in METRICS else DEFAULT_DECIMAL_PLACES
    sign = "+" if signed else ""
    formatted_mean = f"{mean:{sign}.{decimal_places}f}"
    if not interval:
        return formatted_mean
    half_width = (interval[1] - interval[0]) / 2
    return f"{formatted_mean} ±{half_width:.{decimal_places}f}"


def format_difference(metric_key: str, result: Row) -> str:
    """Format the paired difference of one entry of a summary's `results`, or return "" if it is the baseline."""
    difference = result["differences"].get(metric_key)
    if difference is None:
        return ""
    return format_estimate(metric_key, difference["mean"], difference["interval"], signed=True)


def get_displayed_metric_keys(summary: Summary) -> list[str]:
    """Return the metrics that get a row in a table for readers. JSON and CSV have all that were computed."""
    constant_keys = _find_constant_metrics(summary)
    return [key for key in _get_relevant_metric_keys(summary) if key not in constant_keys]


def describe_constant_metrics(summary: Summary) -> str:
    """Return a sentence with the values of the metrics that `get_displayed_metric_keys` hides, or "" if none is."""
    values = [f"{key} {value:g}" for key, value in _find_constant_metrics(summary).items() if value is not None]
    return f"Constant on every trip: {', '.join(values)}." if values else ""


def _get_relevant_metric_keys(summary: Summary) -> list[str]:
    if summary["assumptions"] and not summary["metrics"]:
        return [*SIMULATION_METRICS, "hit_rate"]
    return list(summary["results"][0]["intervals"])


def _find_constant_metrics(summary: Summary) -> dict[str, float | None]:
    """Return the metrics that have one value, or none, on all trips of all variants. Requested metrics never count."""
    if summary["metrics"]:
        return {}
    results = summary["results"]
    constants = {}
    for key in _get_relevant_metric_keys(summary):
        value = results[0][key]
        zero_width_interval = None if value is None else [value, value]
        if all(result[key] == value and result["intervals"][key] == zero_width_interval for result in results):
            constants[key] = value
    return constants
