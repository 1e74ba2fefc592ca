"""The tables of the `average` screen: one change of settings, and the simulated test of all modes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tcnbr_tui.analysis.paired_comparison import ComparisonSummary, MetricComparison
from tcnbr_tui.analysis.sample_evaluation import SettingsChange
from tcnbr_tui.dataset.prices import Money
from tcnbr_tui.evaluation.simulation import describe_assumptions
from tcnbr_tui.evaluation.summary import Estimate
from tcnbr_tui.reporting.formatting import format_mode
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.text import escape_control_characters
from tcnbr_tui.ui.widgets.text import (
    MUTED,
    PLAIN,
    STRONG,
    Line,
    Span,
    fit_text,
    justify_line,
    measure_line,
    wrap_line,
    wrap_text,
)


class _MetricFormat(NamedTuple):
    label: str
    format_spec: str | None
    """None for an amount of money."""


_METRIC_FORMATS = {
    "hit_rate": _MetricFormat("hit rate", ".1%"),
    "optimum_share": _MetricFormat("share of the best points", ".1%"),
    "churn": _MetricFormat("churn per event", ".2f"),
    "recall": _MetricFormat("recall", ".1%"),
    "precision": _MetricFormat("precision", ".1%"),
    "list_length": _MetricFormat("products listed", ".1f"),
    "within_budget": _MetricFormat("lists within the budget", ".0%"),
    "optimal": _MetricFormat("lists that are optimal", ".0%"),
    "budget_error": _MetricFormat("budget's distance from cost", ",.0f"),
    "spend": _MetricFormat("spend", None),
    "cart_margin": _MetricFormat("margin", None),
    "over_budget": _MetricFormat("over budget", ".0%"),
    "checkout_deletes": _MetricFormat("checkout deletes", ".2f"),
    "list_adds": _MetricFormat("list adds", ".2f"),
}
_LABEL_WIDTH = 28
_VALUE_WIDTH = 12
_DIFFERENCE_WIDTH = 15
_MIN_WIDE_CHANGE_WIDTH = _LABEL_WIDTH + 2 * _VALUE_WIDTH + _DIFFERENCE_WIDTH + len("  unclear")
_MAX_COLUMN_GAP = 4
# Amounts have no decimals if an interval is at least this wide.
_MIN_WHOLE_AMOUNT_INTERVAL = 20


class _MetricRow(NamedTuple):
    label: str
    format_spec: str
    results: MetricComparison

    def format_mean(self, variant_index: int) -> str:
        return format(self.results.means[variant_index], self.format_spec)

    def format_difference(self, variant_index: int) -> str:
        difference = self.results.differences[variant_index]
        # Adding 0.0 turns a negative zero positive.
        text = format((difference["mean"] or 0.0) + 0.0, f"+{self.format_spec}")
        if difference["interval"] is not None:
            lower_bound, upper_bound = difference["interval"]
            text += f" ±{(upper_bound - lower_bound) / 2:{self.format_spec}}"
        # The difference of two percentages is in percentage points, so it has no % sign.
        return text.replace("%", "")


def _iter_metric_rows(money: Money, summary: ComparisonSummary) -> Iterator[_MetricRow]:
    """Yield a row for each metric that is defined for every variant."""
    for key, results in summary.metrics.items():
        if any(difference["mean"] is None for difference in results.differences):
            continue
        label, format_spec = _METRIC_FORMATS[key]
        if format_spec is None:
            label = escape_control_characters(f"{label} {money.symbol}".strip())
            intervals = [difference["interval"] for difference in results.differences]
            is_imprecise = any(
                interval is None or interval[1] - interval[0] >= _MIN_WHOLE_AMOUNT_INTERVAL for interval in intervals
            )
            format_spec = f",.{0 if is_imprecise else max(money.decimals, 1)}f"
        yield _MetricRow(label, format_spec, results)


def _is_significant(difference: Estimate) -> bool:
    interval = difference["interval"]
    return interval is not None and (interval[0] > 0 or interval[1] < 0)


def _render_significance(difference: Estimate) -> Span:
    if not _is_significant(difference):
        return "unclear", MUTED
    return "higher " if (difference["mean"] or 0) > 0 else "lower  ", STRONG


def render_change_table(
    money: Money, change: SettingsChange, summary: ComparisonSummary | None, width: int
) -> list[Line]:
    """Render the options of `change`, then each metric of `summary` that differs between its two settings."""
    is_wide = width >= _MIN_WIDE_CHANGE_WIDTH
    lines: list[Line] = []
    if is_wide:
        lines.append([*_render_wide_row("", "first", "second", MUTED), ("difference".rjust(_DIFFERENCE_WIDTH), MUTED)])
    for option_name, (value_before, value_after) in change.differences.items():
        if is_wide:
            lines.append(_render_wide_row(option_name, value_before, value_after, STRONG))
        else:
            lines += wrap_line([(f"{option_name}: ", PLAIN), (f"{value_before} → {value_after}", STRONG)], width)
    if summary is None:
        return lines

    rows = [row for row in _iter_metric_rows(money, summary) if _has_any_difference(row.results.differences[1])]
    for row in rows:
        significance = [(" ", PLAIN), _render_significance(row.results.differences[1])]
        difference_text = row.format_difference(1)
        if is_wide:
            values = _render_wide_row(row.label, row.format_mean(0), row.format_mean(1), PLAIN)
            lines.append([*values, (f"{difference_text:>{_DIFFERENCE_WIDTH}} ", PLAIN), *significance])
        else:
            values = [(f" {row.format_mean(0)} → {row.format_mean(1)}", PLAIN)]
            lines += [[(row.label, MUTED)], justify_line(values, [(difference_text, PLAIN), *significance], width)]
    return lines if rows else lines + wrap_text("No metric differs.", width, MUTED)


def _has_any_difference(difference: Estimate) -> bool:
    return bool(difference["mean"]) or any(difference["interval"] or ())


def _render_wide_row(label: str, text_before: str, text_after: str, value_style: str) -> Line:
    line = [(fit_text(label, _LABEL_WIDTH), PLAIN)]
    for text in (text_before, text_after):
        # A long value, such as a path, keeps its end. A number is never shortened.
        if len(text) >= _VALUE_WIDTH and any(map(str.isalpha, text)):
            text = f"…{text[-(_VALUE_WIDTH - 2) :]}"
        line.append((f" {escape_control_characters(text):>{_VALUE_WIDTH - 1}}", value_style))
    return line


def render_mode_table(
    money: Money, variants: Sequence[Settings], summary: ComparisonSummary | None, width: int
) -> list[Line]:
    """Render the first of `variants` as means and the others as paired differences from it, with the assumptions.

    If a column for each mode does not fit in `width`, each metric gets a block with a row for each mode.
    """
    assumptions = wrap_text(describe_assumptions(*variants), width, MUTED)
    if summary is None:
        return assumptions
    mode_names = [format_mode(settings.mode) for settings in variants]
    rows = list(_iter_metric_rows(money, summary))
    table = _render_mode_columns(mode_names, rows, width)
    if measure_line(table[0]) <= width:
        return table + assumptions

    # The blocks need scrolling, so the assumptions precede them.
    lines = assumptions
    for row in rows:
        lines.append(
            justify_line(
                [(row.label, STRONG)], [(f"{mode_names[0]} ", MUTED), (f"{row.format_mean(0)} ", PLAIN)], width
            )
        )
        for index, mode_name in enumerate(mode_names[1:], 1):
            lines.append(justify_line([(f" {mode_name}", PLAIN)], [_render_difference_cell(row, index)], width))
    return lines


def _render_difference_cell(row: _MetricRow, variant_index: int) -> Span:
    text = row.format_difference(variant_index)
    return (f"{text}*", STRONG) if _is_significant(row.results.differences[variant_index]) else (f"{text} ", MUTED)


def _render_mode_columns(mode_names: Sequence[str], rows: Sequence[_MetricRow], width: int) -> list[Line]:
    """Render a column for each mode. All lines are equally wide, and exceed `width` if the cells need more."""
    table: list[Line] = [[("", PLAIN), (mode_names[0], STRONG), *((f"{name} ", STRONG) for name in mode_names[1:])]]
    for row in rows:
        differences = [_render_difference_cell(row, index) for index in range(1, len(mode_names))]
        table.append([(row.label, PLAIN), (row.format_mean(0), PLAIN), *differences])
    label_width, *column_widths = (max(measure_line([cell]) for cell in column) for column in zip(*table, strict=True))
    free_width = width - label_width - sum(column_widths)
    gap = min(max(free_width // len(column_widths), 1), _MAX_COLUMN_GAP)
    return [
        [
            (fit_text(label, label_width), PLAIN),
            *(
                (text.rjust(gap + column_width), style)
                for (text, style), column_width in zip(cells, column_widths, strict=True)
            ),
        ]
        for (label, _), *cells in table
    ]
