"""The `curve` screen: the optimal list's value and hits as functions of the budget."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial

from textual.app import ComposeResult

from tcnbr_tui.analysis.budget_effect import BudgetCurve, CurvePoint
from tcnbr_tui.config.choices import BudgetPolicy
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.reporting.charts import Chart, ChartKind
from tcnbr_tui.reporting.formatting import format_points
from tcnbr_tui.selection.objective import POINT
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.session.command_factories import create_budget_command, create_budget_step_command
from tcnbr_tui.simulation.commands import Command
from tcnbr_tui.simulation.state import State
from tcnbr_tui.text import format_count
from tcnbr_tui.ui.screens.analysis import AnalysisScreen, ScreenUpdate
from tcnbr_tui.ui.widgets.chart import ChartPane
from tcnbr_tui.ui.widgets.panes import WrappedText
from tcnbr_tui.ui.widgets.text import MUTED, PLAIN, STRONG, STRONG_WARNING, Line

_KEY_PRESSES_ACROSS_CHART = 30


class BudgetCurveScreen(AnalysisScreen):
    """Displays the budget curve of the current cart, with the current budget marked on it."""

    _cached_curve_key: Hashable | None = None
    _cached_points: tuple[CurvePoint, ...] = ()

    def compose_body(self) -> ComposeResult:
        self._summary = WrappedText(id="curve-summary")
        self._value_chart = ChartPane(id="value-curve")
        self._hits_chart = ChartPane(id="hits-curve")
        yield self._summary
        yield self._value_chart
        yield self._hits_chart

    def analyse_view(self, view: SessionView) -> Iterator[ScreenUpdate | None]:
        budget = view.state.budget
        curve = BudgetCurve(view.engine, view.state)
        current_point = None if budget is None else curve.compute_point(budget)
        display_points = partial(self._display_curve, view, curve, current_point)

        curve_key = _get_curve_key(view)
        if curve_key != self._cached_curve_key:
            points = []
            for point in curve.iter_points():
                points.append(point)
                yield self.throttle_update(partial(display_points, tuple(points)))
            self._cached_curve_key = curve_key
            self._cached_points = tuple(points)
        yield partial(display_points, self._cached_points)

    def _display_curve(
        self, view: SessionView, curve: BudgetCurve, current_point: CurvePoint | None, points: tuple[CurvePoint, ...]
    ) -> None:
        money = view.store.money
        self._summary.set_lines(_render_current_point(view, curve, current_point), _render_saturation(view, curve))

        if current_point is not None and current_point.budget <= points[-1].budget:
            plotted_points = sorted({*points, current_point})
        else:
            plotted_points = sorted(points)
        budgets = [money.to_number(point.budget) for point in plotted_points]
        marked_budget = None if current_point is None else money.to_number(current_point.budget)

        values = [point.value / POINT for point in plotted_points]
        x_label = f"budget {money.symbol}".strip()
        self._value_chart.set_chart(
            Chart("Points of the best list", budgets, {"": values}, ChartKind.CURVE, x_label, marked_x=marked_budget)
        )

        hit_counts = [point.hit_count for point in plotted_points]
        has_hits = any(hit_counts)
        title = "Listed products that are on the receipt"
        if not has_hits:
            title += ": none, at any of these budgets"
        self._hits_chart.display = not view.state.trip.is_next
        self._hits_chart.set_class(not has_hits, "-empty")
        self._hits_chart.set_chart(
            Chart(title, budgets if has_hits else (), {"": hit_counts}, ChartKind.CURVE, marked_x=marked_budget)
        )

    def action_move_along_curve(self, direction: int) -> None:
        if self._cached_points:
            max_budget = self._cached_points[-1].budget
            self.submit_command(partial(_create_curve_step_command, self.store, max_budget, direction))
        else:
            self.submit_command(partial(create_budget_step_command, self.store, direction))


def _get_curve_key(view: SessionView) -> Hashable:
    """Return all that the curve depends on, which excludes the budget."""
    state = view.state
    settings = replace(state.settings.reset_non_list_options(), budget=BudgetPolicy.NONE)
    return view.engine, state.trip, state.cart, state.rejected_products, state.pinned, settings


def _create_curve_step_command(store: Store, max_budget: int, direction: int, state: State) -> Command:
    """Create the command that moves the budget one step along a chart whose x axis ends at `max_budget`."""
    budget = max_budget if state.budget is None else state.budget
    if direction < 0:
        # From beyond the right edge, the first step left returns into the chart.
        budget = min(budget, max_budget)
    step_size = max(1, max_budget // _KEY_PRESSES_ACROSS_CHART)
    return create_budget_command(store, budget + direction * step_size)


def _render_current_point(view: SessionView, curve: BudgetCurve, point: CurvePoint | None) -> Line:
    if point is None:
        return [("No budget is set.", STRONG)]
    marker = "▲" if point.budget <= curve.max_budget else "→"
    hits_text = "" if view.state.trip.is_next else f", with {format_count(point.hit_count, 'product')} of the receipt"
    return [
        (f"{marker} {view.store.money.format_amount(point.budget)}", STRONG_WARNING),
        (" buys ", PLAIN),
        (f"{format_points(point.value)} points", STRONG),
        (f"{hits_text}.", PLAIN),
    ]


def _render_saturation(view: SessionView, curve: BudgetCurve) -> Line:
    max_value = format_points(curve.unlimited_value)
    saturation_budget = view.store.money.format_amount(curve.saturation_budget)
    return [(f"The most is {max_value} points, and more than {saturation_budget} changes nothing.", MUTED)]
