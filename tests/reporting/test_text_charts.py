"""The size, ticks and values of charts that are rendered as text."""

import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tcnbr_tui.reporting.charts import Chart, ChartKind
from tcnbr_tui.reporting.text_charts import render_text_chart

MIN_WIDTH, MIN_HEIGHT = 14, 3
percentage_lists = st.lists(st.floats(0, 100).map(lambda value: round(value, 3)), min_size=1, max_size=300)


def render_lines(chart, width, height):
    return ["".join(text for text, _ in row) for row in render_text_chart(chart, width, height)]


def is_evenly_spaced(numbers):
    return len({round(after - before, 6) for before, after in pairwise(numbers)}) <= 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", ChartKind)
@given(values=percentage_lists, width=st.integers(0, 200), height=st.integers(0, 50))
def test_chart_fits_available_size(kind, values, width, height):
    series = {"one": values, "two": values} if kind == ChartKind.SERIES else {"": values}
    lines = render_lines(Chart("", range(len(values)), series, kind, "x", "%", 0), width, height)
    assert bool(lines) == (width >= MIN_WIDTH and height >= MIN_HEIGHT)
    assert len(lines) <= height
    assert width < 24 or all(len(line) <= width for line in lines)


@given(st.integers(10, 10**6), st.sampled_from([1, 100]), st.floats(1, 100), st.integers(30, 200), st.integers(6, 50))
def test_curve_ticks_are_evenly_spaced_in_position_and_value(max_units, units_per_x, max_y, width, height):
    chart = Chart("", [0, max_units / units_per_x], {"": [0, max_y]}, ChartKind.CURVE, "budget", "%")
    *plot_lines, x_axis, tick_labels, _ = render_lines(chart, width, height)
    y_label_matches = {row: re.match(r" *(\d+)%", line) for row, line in enumerate([*plot_lines, x_axis])}
    y_by_row = {row: float(match[1]) for row, match in y_label_matches.items() if match}
    assert is_evenly_spaced(y_by_row)
    assert is_evenly_spaced(y_by_row.values())
    assert max(y_by_row.values()) >= max_y - 1e-6
    assert is_evenly_spaced(match.start() for match in re.finditer("╵", x_axis))
    assert is_evenly_spaced(float(label.replace(",", "")) for label in tick_labels.split())


def test_curve_marker_is_at_its_value_or_reported_out_of_range():
    def render_curve(marked_x):
        chart = Chart("", [0, 100, 200], {"": [0, 50, 100]}, ChartKind.CURVE, "budget", "%", marked_x)
        return render_lines(chart, 80, 10)

    *_, x_axis, tick_labels, _ = render_curve(100)
    assert x_axis.index("▲") == tick_labels.index("100") + 1
    out_of_range_text = "".join(render_curve(2500))
    assert "▲" not in out_of_range_text
    assert "2,500 lies beyond" in out_of_range_text


@given(st.lists(st.integers(0, 50), min_size=2, max_size=101), st.integers(3, 20))
def test_histogram_merged_bins_preserve_totals(counts, height):
    _, *rows = render_lines(Chart("", range(len(counts)), {"": counts}, ChartKind.HISTOGRAM), 25, height)
    for row in rows:
        label, total, *bar = row.split()
        bounds = [int(bound) for bound in label.replace("≤", "0–").split("–")]
        assert float(total) == sum(counts[bounds[0] : bounds[-1] + 1])
        assert bool(bar) == (float(total) > 0)
    assert sum(float(row.split()[1]) for row in rows) == sum(counts)


def test_equal_series_in_small_area_are_both_visible():
    values = [float(k) for k in range(1, 11)]
    chart = Chart("", range(1, 11), {"one": values, "two": values}, ChartKind.SERIES, "k", "%")
    header, *_, last_row = render_lines(chart, 25, 8)
    assert header.split() == ["k", "one", "two"]
    assert re.fullmatch(r"10 10\.0% █+ 10\.0% █+", last_row)


def test_bars_with_few_values_are_separate_and_labelled():
    lines = render_lines(Chart("", range(3), {"": [0, 0.01, 40]}, ChartKind.BARS, "event", "%"), 40, 5)
    assert sorted(re.findall(r"\S+%", " ".join(lines))) == ["0%", "40%", "<1%"]
    assert re.fullmatch(r" +0% +▁+ █+", lines[-2])


@pytest.mark.slow
@settings(max_examples=300)
@given(st.sampled_from([ChartKind.BARS, ChartKind.CURVE]), st.integers(1, 700), st.integers(1, 120), st.integers(1, 30))
def test_chart_with_any_value_count_renders_at_any_size(kind, value_count, width, height):
    values = [index % 7 for index in range(value_count)]
    lines = render_lines(Chart("", range(2, value_count + 2), {"": values}, kind, "trip", "%"), width, height)
    assert bool(lines) == (width >= MIN_WIDTH and height >= MIN_HEIGHT)
    assert len(lines) <= height
