"""Renders a `Chart` as rows of characters, for the app and for `evaluate`.

In a few lines of text, plotting libraries space ticks unevenly and hide one series under another. Here ticks are an
integer number of cells apart, a positive value is always visible, and values are printed beside the bars if they fit.
"""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import groupby, islice, pairwise
from math import ceil, floor, log10
from statistics import fmean

import numpy as np

from tcnbr_tui.reporting.charts import Chart, ChartKind
from tcnbr_tui.text import escape_control_characters, render_bar


class ChartRole(StrEnum):
    """The function of a span of text in a chart. Callers map roles to styles; a chart is readable without any."""

    TITLE = "title"
    NUMBER = "number"
    AXIS = "axis"
    SERIES = "series"
    SECONDARY_SERIES = "secondary-series"
    AREA = "area"
    MARKER = "marker"


ChartSpan = tuple[str, ChartRole]
ChartRow = list[ChartSpan]

_VERTICAL_EIGHTHS = " ▁▂▃▄▅▆▇█"
_MIN_WIDTH = 14
_MIN_HEIGHT = 3
_MAX_BAR_SLOT_WIDTH = 9
_MIN_CURVE_TICK_SPACING = 8
_MIN_BAR_TICK_SPACING = 5
_MIN_Y_LABEL_WIDTH = len("100%")
_Y_AXIS_WIDTH = len("100%▔")
# Scaled to its own maximum, 2% would look as large as 80%.
_MIN_PERCENT_SCALE = 20
_ROUNDING_TOLERANCE = 1e-9


def render_text_chart(chart: Chart, width: int, height: int) -> list[ChartRow]:
    """Render `chart` as rows of spans, from top to bottom.

    Args:
        chart: The chart to render.
        width: The available width, in cells.
        height: The maximum number of rows.

    Returns:
        The rows. If the chart has no data or the area is too small, only the title is returned.
    """
    title_rows: list[ChartRow] = []
    if chart.title:
        title_rows.append([(escape_control_characters(chart.title), ChartRole.TITLE)])
    body_height = height - len(title_rows)
    if not len(chart.x) or width < _MIN_WIDTH or body_height < _MIN_HEIGHT:
        return title_rows
    render_body = {
        ChartKind.BARS: _render_labelled_bars,
        ChartKind.CURVE: _render_curve,
        ChartKind.HISTOGRAM: _render_histogram,
        ChartKind.SERIES: _render_series,
    }[chart.kind]
    return title_rows + render_body(chart, width, body_height)


def _render_histogram(chart: Chart, width: int, height: int) -> list[ChartRow]:
    """Render one bin per row. With too few rows, merge the lowest bins; with far too few, merge adjacent bins too."""
    bin_count = len(chart.x)
    row_count = height - 1
    bins_per_row = 1 if bin_count <= 2 * row_count else ceil(bin_count / row_count)
    descending_starts = range(bin_count - bins_per_row, 0, -bins_per_row)[: row_count - 1]
    bin_ranges = list(pairwise([0, *reversed(descending_starts), bin_count]))
    labels = [_format_bin_range(chart, start, end) for start, end in bin_ranges]
    totals = [sum(chart.y[start:end]) for start, end in bin_ranges]
    return [[(chart.x_label, ChartRole.AXIS)], *_render_horizontal_bars(labels, [totals], chart.y_unit, width)]


def _format_bin_range(chart: Chart, start: int, end: int) -> str:
    lower_bound = chart.x[start] - chart.bin_width + 1
    upper_bound = chart.x[end - 1]
    if lower_bound == upper_bound:
        return f"{upper_bound:g}"
    if start == 0:
        return f"≤{upper_bound:g}"
    return f"{lower_bound:g}–{upper_bound:g}"


def _render_series(chart: Chart, width: int, height: int) -> list[ChartRow]:
    """Render each series in a separate column on a common scale, so that no series hides another."""
    stride = ceil(len(chart.x) / (height - 1))
    visible_indices = range(len(chart.x) - 1, -1, -stride)[::-1]
    labels = [f"{chart.x[index]:g}" for index in visible_indices]
    label_width = max(map(len, labels))
    column_width = (width - label_width) // len(chart.series)
    series_names = "".join(f" {name:<{column_width - 1}}" for name in chart.series)
    header_row = [(f"{chart.x_label:>{label_width}}{series_names}", ChartRole.AXIS)]
    columns = [[values[index] for index in visible_indices] for values in chart.series.values()]
    return [header_row, *_render_horizontal_bars(labels, columns, chart.y_unit, width)]


def _render_horizontal_bars(labels: list[str], columns: list[list[float]], unit: str, width: int) -> Iterator[ChartRow]:
    max_value = max(map(max, columns))
    label_width = max(map(len, labels))
    value_width = max(len(_format_y_value(value, max_value, unit)) for values in columns for value in values)
    bar_width = max((width - label_width) // len(columns) - value_width - 2, 1)
    min_visible_fraction = 1 / (8 * bar_width)
    for row_index, label in enumerate(labels):
        row = [(label.rjust(label_width), ChartRole.AXIS)]
        for column_index, values in enumerate(columns):
            value = values[row_index]
            fraction = max(value / max_value, min_visible_fraction) if value > 0 else 0
            bar_role = ChartRole.SERIES if column_index == 0 else ChartRole.SECONDARY_SERIES
            row.append((f" {_format_y_value(value, max_value, unit):>{value_width}} ", _get_value_role(value)))
            row.append((render_bar(fraction, bar_width), bar_role))
        yield row


def _render_labelled_bars(chart: Chart, width: int, height: int) -> list[ChartRow]:
    """Render vertical bars, each under its value. If the values do not fit, fall back to bars with a y axis."""
    max_value = max(chart.y)
    value_labels = [_format_y_value(y, max_value, chart.y_unit) for y in chart.y]
    x_labels = [f"{x:g}" for x in chart.x]
    series_name = next(iter(chart.series))
    gutter_width = max(len(chart.x_label), len(series_name))
    slot_width = min((width - gutter_width) // len(x_labels), _MAX_BAR_SLOT_WIDTH)
    if slot_width <= max(map(len, value_labels + x_labels)):
        return _render_dense_bars(chart, width, height)

    bar_width = slot_width - 1
    max_bar_height = height - 2 if max_value > 0 else 0
    gutter_labels = [series_name] + [""] * max_bar_height
    rows_from_bottom = [[(label.ljust(gutter_width), ChartRole.AXIS)] for label in gutter_labels]
    for x, y, value_label in zip(chart.x, chart.y, value_labels, strict=True):
        blocks = _render_column(y / _get_y_scale(chart, max_value), max_bar_height).rstrip()
        bar_role = ChartRole.MARKER if x == chart.marked_x else ChartRole.SERIES
        spans = [(block * bar_width, bar_role) for block in blocks]
        spans.append((value_label, _get_value_role(y)))
        for level, row in enumerate(rows_from_bottom):
            text, role = spans[level] if level < len(spans) else ("", ChartRole.AXIS)
            row.append((f" {text:^{bar_width}}", role))
    x_axis = chart.x_label.ljust(gutter_width) + "".join(f" {label:^{bar_width}}" for label in x_labels)
    return [*reversed(rows_from_bottom), [(x_axis, ChartRole.AXIS)]]


def _render_dense_bars(chart: Chart, width: int, height: int) -> list[ChartRow]:
    """Render bars with a y axis. With more values than cells, each bar is the mean of adjacent values."""
    plot_width = width - _Y_AXIS_WIDTH - 1
    group_size = int(next(_iter_round_steps(ceil(len(chart.x) / plot_width))))
    means = [fmean(chart.y[start : start + group_size]) for start in range(0, len(chart.y), group_size)]
    slot_width = plot_width // len(means)
    gap_width = 1 if slot_width > 1 else 0
    cell_values: list[float] = []
    for mean in means:
        cell_values += [mean] * (slot_width - gap_width) + [0] * gap_width

    tick_step = next(
        step
        for step in _iter_round_steps(1)
        if step * slot_width >= _MIN_BAR_TICK_SPACING * group_size and step % group_size == 0
    )
    slot_centre = (slot_width - 1) // 2
    x_ticks = {
        index // group_size * slot_width + slot_centre: x for index, x in enumerate(chart.x) if x % tick_step == 0
    }
    x_label = f"{chart.x_label}, in means of {group_size}" if group_size > 1 else chart.x_label
    return _render_with_axes(chart, cell_values, x_ticks, x_label, None, height)


def _render_curve(chart: Chart, width: int, height: int) -> list[ChartRow]:
    """Render a filled step function. A marker beyond the last x value is named in the axis label, not clamped."""
    min_x, max_x = chart.x[0], chart.x[-1]
    x_range = (max_x - min_x) or 1
    plot_width = width - _Y_AXIS_WIDTH - 2
    min_tick_step = 1 if all(float(x).is_integer() for x in chart.x) else 0.01
    min_tick_spacing = min(_MIN_CURVE_TICK_SPACING, plot_width)
    tick_step = next(
        step for step in _iter_round_steps(min_tick_step) if step * plot_width >= min_tick_spacing * x_range
    )
    x_per_cell = tick_step / floor(tick_step * plot_width / x_range)

    cell_centres = min_x + x_per_cell * np.arange(round((max_x - min_x) / x_per_cell) + 1)
    # A cell shows the last value before its right edge, which is half a cell from its centre.
    end_indices = np.searchsorted(chart.x, cell_centres + x_per_cell / 2, side="right")
    cell_values = [chart.y[end_index - 1] for end_index in end_indices]
    tick_values = tick_step * np.arange(ceil(min_x / tick_step), floor(max_x / tick_step + _ROUNDING_TOLERANCE) + 1)
    x_ticks = {floor((x - min_x) / x_per_cell + _ROUNDING_TOLERANCE): x for x in tick_values.tolist()}

    x_label = chart.x_label
    marked_cell = None
    if chart.marked_x is not None:
        if chart.marked_x <= max_x:
            marked_cell = round((chart.marked_x - min_x) / x_per_cell)
        elif x_label:
            x_label += f" · {_format_x_value(chart.marked_x)} lies beyond →"
    return _render_with_axes(chart, cell_values, x_ticks, x_label, marked_cell, height)


def _render_with_axes(
    chart: Chart,
    cell_values: Sequence[float],
    x_ticks: dict[int, float],
    x_label: str,
    marked_cell: int | None,
    height: int,
) -> list[ChartRow]:
    """Render one column per cell value between axes. A y label is the value at the top edge of its row, at `▔`."""
    # A short x label is printed under the y axis, in the row of the tick labels.
    is_label_inline = len(x_label) <= _Y_AXIS_WIDTH
    axis_row_count = 2 if is_label_inline else 3
    available_height = max(height - axis_row_count, 1)
    y_step, interval_count = _choose_y_ticks(_get_y_scale(chart, max(cell_values)), available_height)
    rows_per_interval = available_height // interval_count
    plot_height = interval_count * rows_per_interval
    y_labels = {tick * rows_per_interval: f"{tick * y_step:g}{chart.y_unit}" for tick in range(interval_count + 1)}
    y_label_width = max(_MIN_Y_LABEL_WIDTH, *map(len, y_labels.values()))
    y_axis_width = y_label_width + 1
    columns = [_render_column(value / (y_step * interval_count), plot_height) for value in cell_values]
    fill_role = ChartRole.AREA if chart.kind == ChartKind.CURVE else ChartRole.SERIES

    rows: list[ChartRow] = []
    for level in range(plot_height, -1, -1):
        if level > 0:
            cells = [(column[level - 1], fill_role) for column in columns]
        else:
            cells = [("╵" if cell in x_ticks else "▔", ChartRole.AXIS) for cell in range(len(columns))]
        if marked_cell is not None:
            cells[marked_cell] = ("│" if level > 0 else "▲", ChartRole.MARKER)
        y_axis = f"{y_labels[level]:>{y_label_width}}▔" if level in y_labels else " " * y_axis_width
        rows.append([(y_axis, ChartRole.AXIS), *_merge_spans(cells)])

    total_width = y_axis_width + len(columns)
    inline_label = x_label if is_label_inline else ""
    centred_label = "" if is_label_inline else x_label.center(total_width)
    rows.append([(_render_tick_labels(x_ticks, inline_label, y_axis_width, total_width), ChartRole.AXIS)])
    rows.append([(centred_label, ChartRole.AXIS)])
    return rows[:height]


def _render_tick_labels(x_ticks: dict[int, float], prefix: str, y_axis_width: int, total_width: int) -> str:
    """Centre each label under its tick, omitting one that would touch the previous label or overflow the line."""
    line = prefix
    for cell, x in x_ticks.items():
        label = _format_x_value(x)
        start = y_axis_width + cell - len(label) // 2
        if len(line) < start <= total_width + 1 - len(label):
            line = line.ljust(start) + label
    return line


def _merge_spans(spans: ChartRow) -> ChartRow:
    """Concatenate adjacent spans that have the same role."""
    runs = groupby(spans, key=lambda span: span[1])
    return [("".join(text for text, _ in run), role) for role, run in runs]


def _get_y_scale(chart: Chart, max_value: float) -> float:
    return max(max_value, _MIN_PERCENT_SCALE if chart.y_unit == "%" else 1)


def _get_value_role(value: float) -> ChartRole:
    return ChartRole.NUMBER if value else ChartRole.AXIS


def _choose_y_ticks(max_value: float, row_count: int) -> tuple[float, int]:
    """Return the smallest round step, and its interval count, whose resolution is within 80% of the best one."""
    rows_per_unit: dict[tuple[float, int], float] = {}
    for step in islice(_iter_round_steps(max(max_value / 5, 1)), 4):
        interval_count = ceil(max_value / step - _ROUNDING_TOLERANCE)
        if interval_count == 1 or 2 * interval_count <= row_count:
            rows_per_unit[step, interval_count] = row_count // interval_count / step
    min_resolution = 0.8 * max(rows_per_unit.values())
    return next(ticks for ticks, resolution in rows_per_unit.items() if resolution >= min_resolution)


def _iter_round_steps(min_step: float) -> Iterator[float]:
    """Yield the sequence 1, 2, 5, 10, 20, ..., scaled to start at the first member that is at least `min_step`."""
    exponent = floor(log10(min_step))
    while True:
        for mantissa in (1, 2, 5):
            step = mantissa * 10**exponent
            if step >= min_step:
                yield step
        exponent += 1


def _render_column(fraction: float, height: int) -> str:
    """Return the characters of a vertical bar, from the bottom up. A positive `fraction` is always visible."""
    min_eighths = 1 if fraction > 0 else 0
    eighths = max(round(8 * height * fraction), min_eighths)
    return "".join(_VERTICAL_EIGHTHS[min(max(eighths - 8 * level, 0), 8)] for level in range(height))


def _format_y_value(value: float, max_value: float, unit: str) -> str:
    """Format `value` with a precision that suits `max_value`. A positive value is never rounded to zero."""
    decimal_places = 0 if max_value >= 20 or not value else 1
    resolution = 10**-decimal_places
    if 0 < value <= resolution / 2:
        return f"<{resolution:g}{unit}"
    return f"{value:.{decimal_places}f}{unit}"


def _format_x_value(value: float) -> str:
    return f"{value:,.2f}".removesuffix(".00")
