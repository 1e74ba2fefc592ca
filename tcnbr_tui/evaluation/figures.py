"""The charts of an evaluation: the paper's Figure 1 for one variant, and a parameter sweep for several."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tcnbr_tui.arrays import Floats
from tcnbr_tui.evaluation.runner import VariantResult
from tcnbr_tui.evaluation.summary import Summary
from tcnbr_tui.evaluation.tables import Row, format_estimate
from tcnbr_tui.reporting.charts import Chart, ChartKind
from tcnbr_tui.text import escape_control_characters

_OPENING_SWEEP_METRICS = ("recall", "hit_revenue", "list_length")
_LIVE_SWEEP_METRICS = ("hit_rate", "optimum_share", "churn")
_SIMULATION_SWEEP_METRICS = ("spend", "cart_margin", "over_budget")
_MAX_PANEL_COUNT = 3
_MIN_SCALE_WIDTH = 10
_MAX_SCALE_WIDTH = 60
# The separators and padding in one line of a text panel.
_LINE_PADDING_WIDTH = 6


class SweepPoint(NamedTuple):
    """A metric's mean and 95% confidence interval at one value of the swept option."""

    option_value: str
    mean: float
    lower_bound: float
    upper_bound: float


class SweepPanel(NamedTuple):
    """One metric as a function of the swept option.

    Attributes:
        metric_key: The metric on the y axis.
        option_name: The option on the x axis.
        series: The points for each combination of the other varied options, by the label of that combination.
        is_difference: Whether the points are paired differences from the baseline instead of means.
    """

    metric_key: str
    option_name: str
    series: dict[str, list[SweepPoint]]
    is_difference: bool = False

    @property
    def title(self) -> str:
        """What the y axis shows."""
        return f"difference in {self.metric_key}" if self.is_difference else self.metric_key


def build_paper_figure(result: VariantResult) -> list[Chart]:
    """Return the three charts of the paper's Figure 1: budget usage, list length and recall@k."""
    return [
        _build_budget_usage_chart(result.metric_values["budget_usage"]),
        _build_list_length_chart(result.metric_values["list_length"]),
        _build_recall_chart(result),
    ]


def _build_budget_usage_chart(budget_usage: Floats) -> Chart:
    defined_usage = budget_usage[~np.isnan(budget_usage)]
    if not len(defined_usage):
        return Chart("Budget usage: no budget", (), {"": ()}, ChartKind.HISTOGRAM)
    # Each bin includes its upper bound, because a list often uses exactly its budget.
    bin_numbers = np.ceil(defined_usage * 10 - 1e-9).astype(np.int64).clip(1, 10)
    percentages = np.bincount(bin_numbers, minlength=11)[1:] * 100 / len(budget_usage)
    series = {"": percentages.tolist()}
    return Chart("Budget usage, % of lists", range(10, 101, 10), series, ChartKind.HISTOGRAM, "% of budget", "%")


def _build_list_length_chart(list_lengths: Floats) -> Chart:
    percentages = np.bincount(list_lengths.astype(np.int64)) * 100 / len(list_lengths)
    series = {"": percentages.tolist()}
    return Chart("List length, % of lists", range(len(percentages)), series, ChartKind.HISTOGRAM, "products", "%")


def _build_recall_chart(result: VariantResult) -> Chart:
    series = {"in budget": (100 * result.recall_curve).tolist(), "top-k": (100 * result.top_k_recall_curve).tolist()}
    return Chart("Recall@k", range(1, len(result.recall_curve) + 1), series, ChartKind.SERIES, "k", "%")


def build_sweep_panels(summary: Summary) -> list[SweepPanel]:
    """Return a panel for each of up to three key metrics, against the varied option with the most distinct values.

    With simulated shoppers, the panels show paired differences, which are far smaller than the spread of the means,
    and each mode is a series if another option varies. A metric that is undefined for every variant has no panel. The
    result is empty if Figure 1 applies instead: for one variant, without a choice of metrics.
    """
    results = summary["results"]
    if not (summary["varied"] or summary["metrics"]):
        return []
    is_difference = bool(summary["assumptions"] and summary["varied"])
    varied_options = summary["varied"] or ["scorer"]
    axis_options = [name for name in varied_options if not (is_difference and name == "mode")] or varied_options
    swept_option = max(axis_options, key=lambda name: len({result["settings"][name] for result in results}))
    series_options = [name for name in varied_options if name != swept_option]

    panels = []
    for metric_key in _select_sweep_metrics(summary):
        series: dict[str, list[SweepPoint]] = {}
        for result in results:
            point = _build_sweep_point(result, metric_key, swept_option, is_difference)
            if point is not None:
                series_label = ", ".join(f"{name} {result['settings'][name]}" for name in series_options)
                series.setdefault(series_label, []).append(point)
        if series:
            panels.append(SweepPanel(metric_key, swept_option, series, is_difference))
    return panels


def _select_sweep_metrics(summary: Summary) -> Sequence[str]:
    if summary["metrics"]:
        return summary["metrics"][:_MAX_PANEL_COUNT]
    if summary["assumptions"]:
        return _SIMULATION_SWEEP_METRICS
    return _LIVE_SWEEP_METRICS if "churn" in summary["results"][0] else _OPENING_SWEEP_METRICS


def _build_sweep_point(result: Row, metric_key: str, swept_option: str, is_difference: bool) -> SweepPoint | None:
    if is_difference:
        difference = result["differences"].get(metric_key, {})
        mean, interval = difference.get("mean"), difference.get("interval")
    else:
        mean, interval = result[metric_key], result["intervals"][metric_key]
    if mean is None:
        return None
    lower_bound, upper_bound = interval or (mean, mean)
    return SweepPoint(result["settings"][swept_option], mean, lower_bound, upper_bound)


def render_sweep_panel(panel: SweepPanel, width: int) -> list[str]:
    """Render `panel` as ASCII lines, with each mean as an `o` inside its interval, on a scale that includes zero."""
    labels, points, estimates = [], [], []
    for series_label, series_points in panel.series.items():
        for point in series_points:
            label = f"{point.option_value}, {series_label}" if series_label else point.option_value
            interval = [point.lower_bound, point.upper_bound] if point.lower_bound < point.upper_bound else None
            estimate = format_estimate(panel.metric_key, point.mean, interval, signed=panel.is_difference)
            labels.append(escape_control_characters(label))
            points.append(point)
            estimates.append(estimate.replace("±", "+-"))

    label_width = max(map(len, labels))
    available_width = width - label_width - max(map(len, estimates)) - _LINE_PADDING_WIDTH
    scale_width = max(min(available_width, _MAX_SCALE_WIDTH), _MIN_SCALE_WIDTH)
    min_value = min(0, *(point.lower_bound for point in points)) if panel.is_difference else 0
    max_value = max(0, *(point.upper_bound for point in points))

    def to_cell(value: float) -> int:
        return max(round(scale_width * (value - min_value) / (max_value - min_value or 1)), 0)

    lines = [f"{panel.title} against {panel.option_name}"]
    for label, point, estimate in zip(labels, points, estimates, strict=True):
        cells = [" "] * (scale_width + 1)
        for cell_index in range(to_cell(point.lower_bound), to_cell(point.upper_bound) + 1):
            cells[cell_index] = "-"
        if min_value < 0:
            cells[to_cell(0)] = "0"
        cells[to_cell(point.mean)] = "o"
        lines.append(f"{label:>{label_width}} |{''.join(cells)}  {estimate}")
    return lines


def draw_sweep_panel(panel: SweepPanel, axes: Any) -> None:
    """Draw `panel` on a matplotlib `Axes`, with error bars. Lines join the points only if the option is numeric."""
    for series_label, points in panel.series.items():
        is_numeric = all(point.option_value.replace(".", "", 1).isdecimal() for point in points)
        x_values: list[float] | list[str]
        if is_numeric:
            points = sorted(points, key=lambda point: (float(point.option_value), point.mean))
            x_values = [float(point.option_value) for point in points]
        else:
            x_values = [_escape_plot_label(point.option_value) for point in points]
        axes.errorbar(
            x_values,
            [point.mean for point in points],
            [point.upper_bound - point.mean for point in points],
            fmt="o-" if is_numeric else "o",
            capsize=3,
            label=_escape_plot_label(series_label),
        )
    axes.set(title=panel.title, xlabel=panel.option_name)
    if panel.is_difference:
        axes.axhline(0, color="grey", linewidth=0.8)
    if len(panel.series) > 1:
        axes.legend()


def _escape_plot_label(label: str) -> str:
    """Escape dollar signs too, which would start matplotlib's math mode."""
    return escape_control_characters(label).replace("$", r"\$")
