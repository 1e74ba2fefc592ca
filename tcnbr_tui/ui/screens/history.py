"""The `history` screen: a grid of products against the customer's earlier trips."""

from collections import Counter
from functools import partial

from tcnbr_tui.reporting.formatting import format_short_date
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.simulation.trips import Trip
from tcnbr_tui.text import format_count
from tcnbr_tui.ui.screens.grid import (
    ColumnWindow,
    GridColumn,
    GridScreen,
    ProductGrid,
    compute_available_width,
    create_cell_renderer,
)
from tcnbr_tui.ui.views.chrome import render_border_hints
from tcnbr_tui.ui.views.products import (
    BLANK,
    DOT_MARKER,
    PURCHASED_MARKER,
    ProductNames,
    get_outcome_marker,
    get_visible_receipt,
)
from tcnbr_tui.ui.widgets.text import MUTED, PLAIN, PRIMARY, STRONG, ClickableLine, Line, Span

_HEADING_LINE_COUNT = 3
_DATE_COLUMN_WIDTH = 7


class HistoryScreen(GridScreen):
    """Displays which products each earlier trip had. The trips scroll horizontally."""

    GRID_TITLE = "What this customer bought before"

    _displayed_trip: Trip | None = None

    def display_view(self, view: SessionView) -> None:
        purchase_counts = Counter(product for trip in view.customer_history.trips for product in trip.products)
        products = _sort_products(view, purchase_counts)
        if view.state.trip != self._displayed_trip:
            self._displayed_trip = view.state.trip
            self._trip_window = ColumnWindow(starts_at_right=True)
        build_grid = partial(self._build_grid, view, products, purchase_counts)
        self.display_grid(_render_summary(view, purchase_counts), products, build_grid, _HEADING_LINE_COUNT)

    def _build_grid(
        self, view: SessionView, products: list[int], purchase_counts: Counter[int], width: int
    ) -> ProductGrid:
        """Build the grid with as many trips as fit in `width`, and update the scroll state to match."""
        store = view.store
        names = ProductNames(store, view.state, products)
        summary_columns = _build_summary_columns(view, products, purchase_counts)
        trip_columns = _build_trip_columns(view, products)

        trip_column_width = max((column.width for column in trip_columns), default=1)
        available_width = compute_available_width(names, width) - sum(column.width for column in summary_columns)
        # The summary columns give way, from the left, until one trip fits.
        while summary_columns and available_width < trip_column_width:
            available_width += summary_columns.pop(0).width
        visible_trip_columns = self._trip_window.select_columns(trip_columns, available_width)
        self._grid_container.set_border_labels(self.GRID_TITLE, self._render_scroll_hints())

        heading_labels = ("trip", "date" if store.has_dates else "", f"paid {store.money.symbol}")
        return ProductGrid(names, products, heading_labels, [*visible_trip_columns, *summary_columns], width)

    def _render_scroll_hints(self) -> ClickableLine:
        earlier_trip_count = self._trip_window.hidden_left_count
        later_trip_count = self._trip_window.hidden_right_count
        hints = {}
        if earlier_trip_count:
            hints["history_left"] = f"{self.get_key_label('history_left')} {earlier_trip_count} earlier"
        if later_trip_count:
            hints["history_right"] = f"{later_trip_count} later {self.get_key_label('history_right')}"
        return render_border_hints(hints)

    def action_scroll_trips(self, direction: int) -> None:
        self._trip_window.scroll_by(direction)
        self.display_view(self.current_view)


def _sort_products(view: SessionView, purchase_counts: Counter[int]) -> list[int]:
    """Return the products of the list and the visible receipt, then the other purchased ones, by descending count."""
    state = view.state
    current_products = dict.fromkeys((*state.listing.products, *get_visible_receipt(state)))
    earlier_products = [product for product in sorted(purchase_counts) if product not in current_products]
    get_purchase_count = purchase_counts.__getitem__
    return [
        *sorted(current_products, key=get_purchase_count, reverse=True),
        *sorted(earlier_products, key=get_purchase_count, reverse=True),
    ]


def _build_trip_columns(view: SessionView, products: list[int]) -> list[GridColumn]:
    store = view.store
    min_width = _DATE_COLUMN_WIDTH if store.has_dates else 0
    columns = []
    for trip_number, trip in enumerate(view.customer_history.trips, 1):
        headings = (str(trip_number), format_short_date(store, trip.day), store.money.format_number(trip.amount_paid))
        render_cell = create_cell_renderer(products, partial(_render_purchase_cell, trip.products))
        columns.append(GridColumn(headings, render_cell, min_width=min_width))
    return columns


def _render_purchase_cell(purchased_products: frozenset[int], product: int) -> Span:
    return PURCHASED_MARKER if product in purchased_products else DOT_MARKER


def _build_summary_columns(view: SessionView, products: list[int], purchase_counts: Counter[int]) -> list[GridColumn]:
    state = view.state
    ranks = {product: rank for rank, product in enumerate(state.listing.products, 1)}
    receipt_products = get_visible_receipt(state)

    def render_count_cell(product: int) -> Span:
        return (str(purchase_counts[product]), PLAIN) if purchase_counts[product] else ("new", MUTED)

    def render_rank_cell(product: int) -> Span:
        return (f"no. {ranks[product]}", PRIMARY) if product in ranks else BLANK

    def render_outcome_cell(product: int) -> Span:
        return get_outcome_marker(state, product) if product in receipt_products else BLANK

    columns = [
        GridColumn(("times", "bought"), create_cell_renderer(products, render_count_cell)),
        GridColumn(("listed", "now"), create_cell_renderer(products, render_rank_cell)),
    ]
    if not state.trip.is_next:
        columns.append(GridColumn(("this", "receipt"), create_cell_renderer(products, render_outcome_cell)))
    return columns


def _render_summary(view: SessionView, purchase_counts: Counter[int]) -> Line:
    if not view.customer_history.trips:
        subject = "A guest has" if view.state.trip.is_guest else "This customer has"
        return [(f"{subject} no earlier trips. ", STRONG), ("The scores come from other customers' purchases.", PLAIN)]
    listed_products = view.state.listing.products
    listed_repeat_count = sum(product in purchase_counts for product in listed_products)
    repeat_count, receipt_size = view.customer_history.receipt_repeats
    return [
        (f"{format_count(len(view.customer_history.trips), 'earlier trip')}. ", STRONG),
        (f"Bought before: {listed_repeat_count} of {len(listed_products)} listed", PLAIN),
        (f", {repeat_count} of {receipt_size} on the receipt." if receipt_size else ".", PLAIN),
    ]
