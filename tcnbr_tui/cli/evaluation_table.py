"""The `table` format of `evaluate`: the metrics as a Rich table, followed by text charts."""

import textwrap
from collections.abc import Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from tcnbr_tui.cli.console import can_encode_output, print_renderable
from tcnbr_tui.config.evaluation import HEADLINE_OPTIONS
from tcnbr_tui.evaluation.figures import SweepPanel, render_sweep_panel
from tcnbr_tui.evaluation.summary import Summary
from tcnbr_tui.evaluation.tables import (
    Row,
    describe_constant_metrics,
    format_difference,
    format_estimate,
    get_displayed_metric_keys,
)
from tcnbr_tui.reporting.charts import Chart
from tcnbr_tui.reporting.text_charts import ChartRole, render_text_chart
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.text import escape_control_characters

_PAIRED_METRIC_KEYS = ("recall", "ndcg", "phr", "hit_rate")
_NOTE_WIDTH = 80
_CHART_HEIGHT = 13
_MIN_CHART_WIDTH = 20
_MAX_CHART_WIDTH = 48
_MIN_SIDE_BY_SIDE_WIDTH = 26
_CHART_CHARACTERS = "█▏≤–"
_CHART_STYLES = {
    ChartRole.TITLE: "bold",
    ChartRole.AXIS: "dim",
    ChartRole.SERIES: "cyan",
    ChartRole.SECONDARY_SERIES: "green",
}


def print_summary_table(store_title: str, summary: Summary) -> None:
    """Print the provenance of `summary`, and a table with one row for each metric and one column for each variant."""
    results = summary["results"]
    fixed_k = "" if "k" in summary["varied"] else f", k = {results[0]['k']}"
    print_renderable(
        f"{escape_control_characters(store_title)}, protocol {summary['protocol']}: "
        f"{summary['customers']:,} customers, {summary['products']:,} products, {summary['lines']:,} lines.\n"
        f"The {summary['trips']} trip of {summary['evaluated']:,} customers{fixed_k}. Means ± 95% interval.\n"
        f"Made by tcnbr-tui {summary['version']}, on data with the fingerprint {summary['fingerprint']}."
    )
    notes = [describe_constant_metrics(summary), summary["assumptions"]]
    for table_results in _split_by_baseline(summary):
        print_renderable(_build_metric_table(summary, table_results))
    for note in filter(None, notes):
        print_renderable(textwrap.fill(escape_control_characters(note), _NOTE_WIDTH) + "\n")


def _split_by_baseline(summary: Summary) -> list[list[Row]]:
    """Group the results so that each group starts with its baseline. Only a sweep of an A/B test has several."""
    groups: dict[int, list[Row]] = {}
    for result, baseline_index in zip(summary["results"], summary["baseline_indices"], strict=True):
        groups.setdefault(baseline_index, []).append(result)
    return list(groups.values())


def _build_metric_table(summary: Summary, results: list[Row]) -> Table:
    """Return a table with a row for each metric, and then one for each paired difference.

    An A/B test has many columns, so its table is compact: the title has the shared settings, the means have no
    intervals, and each difference has its interval on a second line.
    """
    is_compact = bool(summary["assumptions"]) and len(results) > 1
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=is_compact, title_justify="left")
    headings = [_list_heading_lines(result["settings"], summary["varied"]) for result in results]
    if is_compact:
        shared_lines = [line for line in headings[0] if all(line in heading for heading in headings)]
        headings = [[line for line in heading if line not in shared_lines] for heading in headings]
        table.title = Text(", ".join(shared_lines))
    for heading in headings:
        table.add_column(Text("\n".join(heading)), justify="right", overflow="fold")

    metric_keys = get_displayed_metric_keys(summary)
    for key in metric_keys:
        cells = [
            format_estimate(key, result[key], None if is_compact else result["intervals"][key]) for result in results
        ]
        table.add_row(key, *cells)
    if "solve_ms" in results[0]:
        table.add_row("solve_ms, median", *(f"{result['solve_ms']:.3f}" for result in results))

    if not (summary["metrics"] or summary["assumptions"]):
        metric_keys = [key for key in _PAIRED_METRIC_KEYS if key in metric_keys]
    paired_keys = [key for key in metric_keys if key in results[-1]["differences"]]
    if paired_keys:
        table.add_row()
        table.add_row("paired, less the first", style="bold")
    interval_separator = "\n" if is_compact else " "
    for key in paired_keys:
        table.add_row(key, *(format_difference(key, result).replace(" ", interval_separator) for result in results))
    return table


def print_sweep_panels(panels: Sequence[SweepPanel], width: int) -> None:
    """Print each panel, followed by an empty line."""
    for panel in panels:
        print(*render_sweep_panel(panel, width), "", sep="\n")


def print_paper_figure(charts: Sequence[Chart], caption: str, width: int) -> None:
    """Print `charts` side by side if `width` allows, or as ASCII tables if the encoding has no block characters."""
    print_renderable(f"The paper's Figure 1 for {escape_control_characters(caption)}")
    if not can_encode_output(_CHART_CHARACTERS):
        for chart in charts:
            print_renderable(_build_ascii_table(chart))
        return
    charts_per_row = len(charts) if width >= len(charts) * _MIN_SIDE_BY_SIDE_WIDTH else 1
    chart_width = max(min(width // charts_per_row, _MAX_CHART_WIDTH), _MIN_CHART_WIDTH)
    grid = Table.grid()
    for start in range(0, len(charts), charts_per_row):
        grid.add_row(*(_render_styled_chart(chart, chart_width) for chart in charts[start : start + charts_per_row]))
    print_renderable(grid)


def _list_heading_lines(option_values: dict[str, str], varied_options: list[str]) -> list[str]:
    """List the headline options, and any other option that varies or differs from its default."""
    # A fixed k is already printed above the table.
    implicit_values = Settings().format_values() | {"k": option_values["k"]}
    lines = [option_values[name] for name in HEADLINE_OPTIONS]
    for name, value in option_values.items():
        if name not in HEADLINE_OPTIONS and (name in varied_options or value != implicit_values[name]):
            lines.append(f"{name} {value}")
    return [escape_control_characters(line) for line in lines]


def _render_styled_chart(chart: Chart, width: int) -> Text:
    """Render `chart` with an empty line above it and a margin of one cell on its right."""
    lines = [Text()]
    for row in render_text_chart(chart, width - 1, _CHART_HEIGHT):
        styled_spans = [(text, _CHART_STYLES.get(role, "")) for text, role in row]
        lines.append(Text.assemble(*styled_spans, " "))
    return Text("\n", no_wrap=True).join(lines)


def _build_ascii_table(chart: Chart) -> Table:
    table = Table(
        chart.x_label, *chart.series, title=chart.title, box=box.SIMPLE_HEAD, min_width=_MIN_SIDE_BY_SIDE_WIDTH
    )
    for x, *y_values in zip(chart.x, *chart.series.values(), strict=True):
        table.add_row(f"{x:g}", *(f"{y:4.1f} {'#' * round(y / 2)}" for y in y_values))
    return table
