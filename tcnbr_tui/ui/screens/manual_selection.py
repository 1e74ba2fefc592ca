"""The `hand` screen: the user selects a list manually and compares it with the solvers' lists."""

from collections.abc import Iterator, Sequence
from functools import partial

from tcnbr_tui.analysis.solver_comparison import ManualComparison, compare_manual_selection
from tcnbr_tui.dataset.prices import Money
from tcnbr_tui.messages import format_violations
from tcnbr_tui.reporting.formatting import format_points
from tcnbr_tui.selection.items import Item
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.simulation.commands import Choose, Command, Unchoose
from tcnbr_tui.simulation.state import State
from tcnbr_tui.ui.screens.analysis import AnalysisScreen, ScreenUpdate
from tcnbr_tui.ui.screens.base import SolutionRequested
from tcnbr_tui.ui.screens.grid import GridColumn, GridScreen, ProductGrid, compute_available_width
from tcnbr_tui.ui.views.products import DOT_MARKER, ProductNames
from tcnbr_tui.ui.widgets.text import (
    FAINT,
    KEY,
    PLAIN,
    PRIMARY,
    STRONG,
    STRONG_ERROR,
    STRONG_SUCCESS,
    STRONG_WARNING,
    Line,
    Span,
)

_COMPARISON_SECTION = "compared"
# Keys of ManualComparison.summaries, which are also the column headings.
_MANUAL_LIST_NAME = "you"
_OPTIMAL_LIST_NAME = "best"
_RECEIPT_LIST_NAME = "receipt"
_LIST_COLUMN_WIDTH = len("258.9")


class ManualSelectionScreen(GridScreen, AnalysisScreen):
    """Displays the candidate items with the user's selection and, on request, the other lists."""

    GRID_TITLE = "Fill the list yourself"

    _candidates: tuple[Item, ...] = ()

    @property
    def is_comparing(self) -> bool:
        """Whether the other lists are displayed."""
        return self.section is not None

    def is_ready_for_input(self) -> bool:
        # The keys act on rows, which the analysis supplies.
        return self.has_finished_analysis

    def is_action_available(self, action_id: str) -> bool:
        if action_id == "choose":
            return bool(self._candidates)
        return super().is_action_available(action_id)

    def analyse_view(self, view: SessionView) -> Iterator[ScreenUpdate | None]:
        yield partial(self._display_comparison, view, compare_manual_selection(view.engine, view.state))

    def _display_comparison(self, view: SessionView, comparison: ManualComparison) -> None:
        candidates = comparison.candidates
        self._candidates = candidates
        products = [item.product for item in candidates]

        item_columns = [
            _build_cost_column(view.store.money, candidates),
            GridColumn(("points",), lambda row_index: (format_points(candidates[row_index].value), PLAIN)),
        ]
        list_names = list(comparison.summaries) if self.is_comparing else [_MANUAL_LIST_NAME]
        list_columns = [_build_list_column(view, comparison, list_name) for list_name in list_names]
        heading_labels = ["product", "list cost", "list points"]
        if self.is_comparing and not view.state.trip.is_next:
            heading_labels.append("on receipt")

        names = ProductNames(view.store, view.state, products)

        def build_grid(width: int) -> ProductGrid:
            columns = [*item_columns, *list_columns]
            # The lists are what a comparison is about, so a narrow grid omits the items' columns.
            if self.is_comparing and sum(column.width for column in columns) > compute_available_width(names, width):
                columns = list_columns
            return ProductGrid(names, products, heading_labels, columns, width)

        self.refresh_footer()
        self.display_grid(self._render_summary(view, comparison), products, build_grid, len(heading_labels))

    def _render_summary(self, view: SessionView, comparison: ManualComparison) -> Line:
        state, money = view.state, view.store.money
        selection = comparison.manual_selection
        if selection.violations:
            return [(f"Your list {format_violations(selection.violations, money)}.", STRONG_ERROR)]

        if self.is_comparing:
            gap = comparison.summaries[_OPTIMAL_LIST_NAME].value - selection.value
            if gap <= 0:
                return [("You matched the solver: no list has more points.", STRONG_SUCCESS)]
            return [(f"The best list has {format_points(gap)} points more than yours.", STRONG_WARNING)]

        if state.remaining_budget is None:
            budget_text = "no budget"
        else:
            budget_text = f"{money.format_amount(max(state.remaining_budget, 0) - selection.cost)} unused"
        return [
            (f"{len(selection.items)} of {state.k} slots, {budget_text}. ", STRONG),
            (self.get_key_label("choose"), KEY),
            (" takes a product or drops it; ", PLAIN),
            (self.get_key_label("contest"), KEY),
            (" compares.", PLAIN),
        ]

    def on_row_pane_row_activated(self) -> None:
        self.action_toggle_product()

    def action_toggle_product(self) -> None:
        if self._candidates:
            item = self._candidates[self._row_pane.cursor]
            self.submit_command(partial(_create_selection_toggle, self.store.catalogue.ids[item.product], item))

    def action_toggle_comparison(self) -> None:
        if self.is_comparing:
            self._show_section(None)
        else:
            self.post_message(SolutionRequested(partial(self._show_section, _COMPARISON_SECTION)))

    def _show_section(self, section: str | None) -> None:
        self.section = section
        self.display_view(self.current_view)


def _create_selection_toggle(product_id: str, item: Item, state: State) -> Command:
    if (item.product, item.quantity) in state.manual_lines:
        return Unchoose(product_id)
    return Choose(product_id, item.quantity)


def _build_cost_column(money: Money, candidates: Sequence[Item]) -> GridColumn:
    cost_texts = []
    for item in candidates:
        quantity_text = f"×{item.quantity} " if item.quantity > 1 else ""
        cost_texts.append(quantity_text + money.format_number(item.cost))
    min_width = max(map(len, cost_texts), default=0)
    return GridColumn(("price",), lambda row_index: (cost_texts[row_index], PLAIN), min_width=min_width)


def _build_list_column(view: SessionView, comparison: ManualComparison, list_name: str) -> GridColumn:
    summary = comparison.summaries[list_name]

    def render_membership_cell(row_index: int) -> Span:
        if list_name == _RECEIPT_LIST_NAME and not view.state.settings.reveal:
            return "?", FAINT
        item = comparison.candidates[row_index]
        # A product can have a row for each quantity. The manual list marks only the selected one.
        if list_name == _MANUAL_LIST_NAME:
            is_member = item in comparison.manual_selection.items
        else:
            is_member = item.product in summary.products
        return ("●", PRIMARY) if is_member else DOT_MARKER

    hit_count = len(summary.products & view.state.trip.receipt_products)
    headings = (list_name, view.store.money.format_number(summary.cost), format_points(summary.value), str(hit_count))
    return GridColumn(headings, render_membership_cell, subheading_style=PLAIN, min_width=_LIST_COLUMN_WIDTH)
