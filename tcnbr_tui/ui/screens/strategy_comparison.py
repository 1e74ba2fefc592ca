"""The `compare` screen: re-optimise, swap and a baseline, on the same events."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import fmean

from textual.app import ComposeResult
from textual.containers import Container

from tcnbr_tui.analysis.strategy_comparison import ComparisonStep, StrategyResult, compare_strategies
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.reporting.charts import Chart, ChartKind
from tcnbr_tui.reporting.formatting import format_mode, format_percent, format_points
from tcnbr_tui.reporting.sentences import describe_event
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.text import render_bar
from tcnbr_tui.ui.screens.analysis import AnalysisScreen, ScreenUpdate
from tcnbr_tui.ui.views.products import ProductNames, get_list_marker, render_cost, render_receipt_column
from tcnbr_tui.ui.widgets.chart import ChartPane
from tcnbr_tui.ui.widgets.panes import LinePane
from tcnbr_tui.ui.widgets.text import (
    ERROR,
    MUTED,
    PLAIN,
    PRIMARY,
    STRONG,
    STRONG_SUCCESS,
    STRONG_WARNING,
    SUCCESS,
    WARNING,
    Line,
    choose_fitting_line,
    justify_line,
    measure_line,
    wrap_line,
)

# Indices into ComparisonStep.results.
_OPTIMUM_INDEX = 0
_SWAP_INDEX = 1
_STRATEGY_COUNT = 3
_MAX_BAR_WIDTH = 30


class StrategyComparisonScreen(AnalysisScreen):
    """Displays points against churn, the list of each strategy, and the swap's gap to the optimum after each event."""

    AUTO_FOCUS = "#body"

    _cached_steps: tuple[ComparisonStep, ...] = ()

    def compose_body(self) -> ComposeResult:
        self._strategy_panes = [LinePane(classes="pane strategy") for _ in range(_STRATEGY_COUNT)]
        self._trade_off = LinePane(id="trade-off")
        self._gap_summary = LinePane(id="gap-summary")
        self._gap_chart = ChartPane(id="gap-chart")
        yield self._trade_off
        yield Container(*self._strategy_panes, id="strategies")
        yield self._gap_summary
        yield self._gap_chart

    def analyse_view(self, view: SessionView) -> Iterator[ScreenUpdate | None]:
        steps = []
        for step in compare_strategies(view.engine, view.trip_states, self._cached_steps):
            steps.append(step)
            yield None
        self._cached_steps = tuple(steps)
        yield partial(self._display_comparison, view.store, steps)

    def _display_comparison(self, store: Store, steps: Sequence[ComparisonStep]) -> None:
        latest_step = steps[-1]
        products = (product for result in latest_step.results for product in result.state.listing.products)
        names = ProductNames(store, latest_step.source_state, products)
        for pane, result in zip(self._strategy_panes, latest_step.results, strict=True):
            solve_ms = result.state.event.solve_ms
            title = format_mode(result.state.settings.mode).capitalize()
            pane.set_border_labels(title, f"{solve_ms:.2f} ms" if solve_ms else "")
            table = _StrategyTable(store, names, latest_step, result)
            pane.set_lines(table.line_count, table.render_line)

        self._trade_off.set_block(partial(_render_trade_off, steps))
        gaps = [step.swap_gap for step in steps]
        first_gap_index = next((index for index, gap in enumerate(gaps) if gap > 0), None)
        next_key_label = self.get_key_label("step") if self.is_action_available("step") else ""
        self._gap_summary.set_block(partial(_render_gap_summary, store, steps, first_gap_index, next_key_label))
        # A short terminal needs the title's line for the bars.
        title = "Points that the swap is behind, by event" if self.is_tall else ""
        chart = Chart(title, range(len(gaps)), {"gap": gaps}, ChartKind.BARS, x_label="event", marked_x=first_gap_index)
        self._gap_chart.set_chart(chart)


class _StrategyTable:
    """The content of one strategy's pane: lines for cost, value and hits, then a row for each listed product."""

    def __init__(self, store: Store, names: ProductNames, step: ComparisonStep, result: StrategyResult) -> None:
        self._store = store
        self._names = names
        self._step = step
        self._result = result
        self._optimal_state = step.results[_OPTIMUM_INDEX].state
        self._header_renderers = (self._render_cost_line, self._render_value_line, self._render_hits_line)
        self.line_count = len(self._header_renderers) + len(result.state.listing.items)

    def render_line(self, line_index: int, width: int) -> Line:
        if line_index < len(self._header_renderers):
            return self._header_renderers[line_index](width)
        return self._render_row(line_index - len(self._header_renderers), width)

    def _render_cost_line(self, width: int) -> Line:
        money = self._store.money
        cost = self._result.state.listing.cost
        remaining_budget = self._optimal_state.remaining_budget
        excess_cost = 0 if remaining_budget is None else cost - max(remaining_budget, 0)
        budget_status = (f"{money.format_number(excess_cost)} over", ERROR) if excess_cost > 0 else ("fits", SUCCESS)
        return justify_line([("cost ", MUTED), (money.format_number(cost), STRONG)], [budget_status], width)

    def _render_value_line(self, width: int) -> Line:
        has_gap = self._result is self._step.results[_SWAP_INDEX] and self._step.swap_gap > 0
        value_text = f"{format_points(self._result.value)} points"
        return [("value ", MUTED), (value_text, STRONG_WARNING if has_gap else STRONG)]

    def _render_hits_line(self, width: int) -> Line:
        hit_counts = self._result.state.hit_counts
        hits = [("hits ", MUTED), (f"{hit_counts.hit_count}/{hit_counts.add_count}", STRONG)]
        return justify_line(hits, [("churn ", MUTED), (str(self._result.total_churn), STRONG)], width)

    def _render_row(self, row_index: int, width: int) -> Line:
        state = self._result.state
        item = state.listing.items[state.listing.products.index(self._result.slots[row_index])]
        is_in_optimum = item.product in self._optimal_state.listing.products
        markers = [
            get_list_marker(state, item.product),
            (" " if is_in_optimum else "≠", WARNING),
            *render_receipt_column(self._step.source_state, item.product),
        ]
        cost = render_cost(self._store, state, item.product, item.quantity)
        return self._names.render_row(item.product, markers, cost, width, PLAIN if is_in_optimum else WARNING)


def _render_trade_off(steps: Sequence[ComparisonStep], width: int) -> list[Line]:
    """Render the mean points and the total churn of both modes, also as shares of re-optimising's."""
    indices = (_OPTIMUM_INDEX, _SWAP_INDEX)
    mean_values = [fmean(step.results[index].value for step in steps) for index in indices]
    churn_totals = [steps[-1].results[index].total_churn for index in indices]
    mode_names = [format_mode(steps[-1].results[index].state.settings.mode) for index in indices]

    def render_lines(points_label: str, has_shares: bool, bar_width: int) -> list[Line]:
        points_cells = _render_bar_cells(points_label, mean_values, format_points, has_shares, bar_width)
        churn_cells = _render_bar_cells("churn", churn_totals, "{:,.0f}".format, has_shares, bar_width)
        name_width = max(map(len, mode_names))
        return [
            [(name.ljust(name_width), STRONG), *points, *churn]
            for name, points, churn in zip(mode_names, points_cells, churn_cells, strict=True)
        ]

    free_width = width - measure_line(render_lines("mean points", True, 0)[0])
    if free_width >= 0:
        return render_lines("mean points", True, min(free_width // 2, _MAX_BAR_WIDTH))
    return render_lines("points", False, 0)


def _render_bar_cells(
    label: str, values: Sequence[float], format_value: Callable[[float], str], has_shares: bool, bar_width: int
) -> list[Line]:
    """Render each of `values` after `label`, with a bar and its share of the first value, at equal widths."""
    value_width = max(len(format_value(value)) for value in values)
    cells = []
    for value in values:
        cell = [(f"  {label} ", MUTED), (format_value(value).rjust(value_width), STRONG)]
        if has_shares:
            share = format_percent(value / values[0] if values[0] else None)
            bar = render_bar(value / max(values) if max(values) else 0, bar_width)
            cell += [(f" {share:>4} ", PLAIN), (bar, PRIMARY)]
        cells.append(cell)
    return cells


def _render_gap_summary(
    store: Store, steps: Sequence[ComparisonStep], first_gap_index: int | None, step_key_label: str, width: int
) -> list[Line]:
    if first_gap_index is None:
        hint = f" Press {step_key_label} and watch the gap." if step_key_label else ""
        return wrap_line([("Swap is level with the optimum.", STRONG_SUCCESS), (hint, MUTED)], width)
    cause = describe_event(store, steps[first_gap_index].source_state)
    current_gap = steps[-1].swap_gap
    gap_text = f"Now {current_gap:,.1f} points behind." if current_gap > 0 else "Level again now."
    heading = (f"Swap fell behind at event {first_gap_index}", STRONG_WARNING)
    variants = [[heading, (f" ({cause}). {gap_text}", PLAIN)], [heading, (f". {gap_text}", PLAIN)]]
    return wrap_line(choose_fitting_line(variants, width), width)
