"""The `results` screen: metrics for this trip, for this customer, and for a sample of customers."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial

from textual.app import ComposeResult
from textual.containers import Container

from tcnbr_tui.analysis.sample_evaluation import (
    SampleFigure,
    build_sample_figure,
    get_latest_trip_numbers,
    replay_customer_trips,
    reset_presentation_options,
)
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.evaluation.metrics import compute_ndcg, compute_precision, compute_recall
from tcnbr_tui.reporting.charts import Chart, ChartKind
from tcnbr_tui.reporting.formatting import format_percent, format_product_label
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.state import HitCounts, State
from tcnbr_tui.text import format_count
from tcnbr_tui.ui.screens.analysis import AnalysisScreen, ScreenUpdate
from tcnbr_tui.ui.views.products import HIT_MARKER, MISS_MARKER, PENDING_MARKER, get_visible_receipt, render_reveal_hint
from tcnbr_tui.ui.widgets.borders import LabelledContainer
from tcnbr_tui.ui.widgets.chart import ChartPane
from tcnbr_tui.ui.widgets.panes import TextPane
from tcnbr_tui.ui.widgets.text import MUTED, PLAIN, STRONG, Line

_FIGURE_TITLE = "The paper's Figure 1"
_FIGURE_CHART_COUNT = 3
_ALL_TRIPS_TITLE = "All trips, replayed"


class ResultsScreen(AnalysisScreen):
    """Displays this trip's metrics, the hit rate on each of the customer's trips, and the paper's Figure 1."""

    AUTO_FOCUS = "#trip-metrics"

    def compose_body(self) -> ComposeResult:
        self._metrics_pane = TextPane("Opening list and receipt", id="trip-metrics", classes="pane")
        self._hit_rate_chart = ChartPane(_ALL_TRIPS_TITLE, id="trip-hit-rates", classes="pane")
        self._figure_charts = [ChartPane() for _ in range(_FIGURE_CHART_COUNT)]
        self._figure_pane = LabelledContainer(*self._figure_charts, id="figure", classes="pane")
        self._figure_pane.set_border_labels(_FIGURE_TITLE)
        yield Container(self._metrics_pane, self._hit_rate_chart, self._figure_pane, id="results")

    def display_view(self, view: SessionView) -> None:
        self._metrics_pane.set_paragraphs(_render_trip_metrics(view, self.get_key_label("reveal")))
        super().display_view(view)

    def get_analysis_key(self, view: SessionView) -> Hashable:
        return view.store, view.state.trip.customer, reset_presentation_options(view.state.settings)

    def analyse_view(self, view: SessionView) -> Iterator[ScreenUpdate | None]:
        final_states = self.get_or_compute(self.get_analysis_key(view), partial(self._replay_trips, view))
        yield partial(self._display_hit_rates, final_states)

        store = view.store
        if len(store.repeat_customers) > 0:
            settings = view.state.settings.reset_non_list_options()
            figure = self.get_or_compute((store, settings), partial(self._compute_figure, store, settings))
            yield partial(self._display_figure, figure)

    def _replay_trips(self, view: SessionView) -> list[State]:
        first_trip_number = get_latest_trip_numbers(view.store, view.state.trip.customer).start
        final_states = []
        for final_state in replay_customer_trips(view.engine, view.state, first_trip_number):
            final_states.append(final_state)
            update = partial(self._display_hit_rates, tuple(final_states))
            self.publish_update(update if len(final_states) == 1 else self.throttle_update(update))
        return final_states

    def _compute_figure(self, store: Store, settings: Settings) -> SampleFigure:
        self.publish_update(self._clear_figure)
        return build_sample_figure(store, settings, self.create_progress_callback(self._set_figure_caption))

    def _display_hit_rates(self, final_states: Sequence[State]) -> None:
        if final_states and final_states[0].trip.number > 1:
            title = f"From trip {final_states[0].trip.number}, replayed"
        else:
            title = _ALL_TRIPS_TITLE
        if final_states and not final_states[0].settings.is_replay:
            title = title.replace("replayed", "simulated")
        self._hit_rate_chart.set_border_labels(title)
        self._hit_rate_chart.set_chart(_build_hit_rate_chart(final_states))

    def _set_figure_caption(self, caption: str) -> None:
        self._figure_pane.set_border_labels(f"{_FIGURE_TITLE} · {caption}")

    def _clear_figure(self) -> None:
        self._set_figure_caption("sampling…")
        for pane in self._figure_charts:
            pane.set_chart(None)

    def _display_figure(self, figure: SampleFigure) -> None:
        self._set_figure_caption(format_count(figure.customer_count, "customer"))
        for pane, chart in zip(self._figure_charts, figure.charts, strict=True):
            pane.set_chart(chart)


def _build_hit_rate_chart(final_states: Sequence[State]) -> Chart:
    if not final_states:
        return Chart("A guest has no trips.", (), {"": ()}, ChartKind.BARS)
    total = HitCounts.from_outcomes(outcome for state in final_states for outcome in state.add_outcomes.values())
    title = f"Hit rate {format_percent(total.hit_rate)}, {_format_hit_counts(total)}"
    trip_numbers = [state.trip.number for state in final_states]
    hit_percentages = [100 * (state.hit_counts.hit_rate or 0) for state in final_states]
    return Chart(title, trip_numbers, {"": hit_percentages}, ChartKind.BARS, x_label="trip", y_unit="%")


def _format_hit_counts(hit_counts: HitCounts) -> str:
    return f"{hit_counts.hit_count} of {format_count(hit_counts.add_count, 'add')}"


def _render_trip_metrics(view: SessionView, reveal_key_label: str) -> Iterator[Line]:
    """Yield the metrics of the opening list, then each product of that list or of the visible receipt."""
    engine, state = view.engine, view.state
    if state.trip.is_next:
        subject = "A guest" if state.trip.is_guest else "The next trip"
        yield [(f"{subject} has no receipt to compare with.", MUTED)]
        return
    receipt_products = state.trip.receipt_products
    hit_count = len(receipt_products.intersection(state.opening_products))
    metrics = (
        ("recall", compute_recall(engine, state), f"{hit_count} of {len(receipt_products)} bought"),
        ("precision", compute_precision(engine, state), f"{hit_count} of {len(state.opening_products)} listed"),
        ("NDCG", compute_ndcg(engine, state), "hits near the top"),
        ("hit rate", state.hit_counts.hit_rate, _format_hit_counts(state.hit_counts)),
    )
    for name, value, description in metrics:
        yield [(f"{name:<10}", PLAIN), (f"{format_percent(value):>4}", STRONG), (f"  {description}", MUTED)]

    reveal_hint = render_reveal_hint(state, reveal_key_label)
    if reveal_hint:
        yield reveal_hint
    visible_receipt = get_visible_receipt(state)
    true_positives = [product for product in state.opening_products if product in visible_receipt]
    other_listed_products = [product for product in state.opening_products if product not in visible_receipt]
    false_negatives = [product for product in visible_receipt if product not in true_positives]
    product_groups = (
        (HIT_MARKER, "listed, bought", true_positives),
        (MISS_MARKER, "bought only", false_negatives),
        (PENDING_MARKER, "listed" if reveal_hint else "listed only", other_listed_products),
    )
    for marker, description, products in product_groups:
        for product in products:
            yield [marker, (f" {description:<15}", MUTED), (format_product_label(view.store, state, product), PLAIN)]
