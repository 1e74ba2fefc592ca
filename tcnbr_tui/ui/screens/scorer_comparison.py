"""The `scorers` screen: every scorer's list for the same cart."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial

from textual.app import ComposeResult

from tcnbr_tui.config.choices import Mode
from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.dataset.prices import Money
from tcnbr_tui.scoring.registry import SCORERS
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.simulation.state import State
from tcnbr_tui.text import escape_control_characters
from tcnbr_tui.ui.keys.actions import KeyLookup
from tcnbr_tui.ui.screens.analysis import AnalysisScreen, ScreenUpdate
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
    DOT_MARKER,
    RECEIPT_MARKER,
    ProductNames,
    get_receipt_marker,
    get_visible_receipt,
    render_reveal_hint,
)
from tcnbr_tui.ui.widgets.text import KEY, MUTED, PLAIN, PRIMARY, STRONG, STRONG_WARNING, ClickableLine, Line, Span

# This scorer trains a model first, so it is compared only when it is the active scorer.
_TRAINING_SCORER_NAME = "learned-local"
_MAX_SINGLE_LINE_HEADING_LENGTH = 8
_MAX_SUMMARY_NAME_LENGTH = 30


class ScorerComparisonScreen(GridScreen, AnalysisScreen):
    """Displays each product's rank in each scorer's list, with the most often listed products first."""

    GRID_TITLE = "Each scorer's list, by position"

    def compose_body(self) -> ComposeResult:
        self._scorer_window = ColumnWindow()
        self._redraw_lists: ScreenUpdate | None = None
        yield from super().compose_body()

    def analyse_view(self, view: SessionView) -> Iterator[ScreenUpdate | None]:
        built_in_scorers = [ComponentSpec(name) for name in SCORERS if name != _TRAINING_SCORER_NAME]
        states_by_scorer: dict[ComponentSpec, State] = {}
        for scorer in dict.fromkeys((view.state.settings.scorer, *built_in_scorers)):
            states_by_scorer[scorer] = view.engine.solve_with_settings(view.state, scorer=scorer)
            yield self.throttle_update(partial(self._display_lists, view, dict(states_by_scorer)))
        yield partial(self._display_lists, view, states_by_scorer)

    def _display_lists(self, view: SessionView, states_by_scorer: Mapping[ComponentSpec, State]) -> None:
        self._redraw_lists = partial(self._display_lists, view, states_by_scorer)
        state = view.state
        list_counts: Counter[int] = Counter()
        for solved_state in states_by_scorer.values():
            list_counts.update(solved_state.listing.products)
        products = [product for product, _ in list_counts.most_common()]

        marker_column = GridColumn(
            ("",), create_cell_renderer(products, partial(get_receipt_marker, state)), min_width=1
        )
        scorer_columns = [
            _build_scorer_column(view.store.money, products, scorer, solved_state)
            for scorer, solved_state in states_by_scorer.items()
        ]
        heading_labels = ["scorer", "", "list costs"]
        if not state.trip.is_next:
            heading_labels.append("on receipt")

        names = ProductNames(view.store, state, products)

        def build_grid(width: int) -> ProductGrid:
            available_width = compute_available_width(names, width) - marker_column.width
            visible_columns = self._scorer_window.select_columns(scorer_columns, available_width)
            self._grid_container.set_border_labels(self.GRID_TITLE, self._render_scroll_hints())
            return ProductGrid(names, products, heading_labels, [marker_column, *visible_columns], width)

        self.display_grid(_render_summary(state, self.get_key_label), products, build_grid, len(heading_labels))

    def _render_scroll_hints(self) -> ClickableLine:
        window = self._scorer_window
        hints = {}
        if window.hidden_left_count:
            hints["scorers_left"] = f"{self.get_key_label('scorers_left')} {window.hidden_left_count} more"
        if window.hidden_right_count:
            hints["scorers_right"] = f"{window.hidden_right_count} more {self.get_key_label('scorers_right')}"
        return render_border_hints(hints)

    def action_scroll_scorers(self, direction: int) -> None:
        if self._redraw_lists is not None:
            self._scorer_window.scroll_by(direction)
            self._redraw_lists()


def _build_scorer_column(money: Money, products: list[int], scorer: ComponentSpec, solved_state: State) -> GridColumn:
    ranks = {product: rank for rank, product in enumerate(solved_state.listing.products, 1)}
    receipt_products = solved_state.trip.receipt_products
    visible_receipt = get_visible_receipt(solved_state)

    def render_rank_cell(product: int) -> Span:
        if product not in ranks:
            return DOT_MARKER
        return str(ranks[product]), STRONG_WARNING if product in visible_receipt else PRIMARY

    hit_count = len(receipt_products.intersection(ranks))
    headings = (*_split_scorer_heading(scorer), money.format_number(solved_state.listing.cost), str(hit_count))
    return GridColumn(headings, create_cell_renderer(products, render_rank_cell), subheading_style=PLAIN)


def _split_scorer_heading(scorer: ComponentSpec) -> tuple[str, str]:
    """Return the scorer's name as two heading lines. Only a long name is split, at its first hyphen."""
    if scorer.is_object or scorer.name not in SCORERS:
        return "yours", ""
    if len(scorer.name) <= _MAX_SINGLE_LINE_HEADING_LENGTH:
        return scorer.name, ""
    first_line, _, second_line = scorer.name.partition("-")
    return first_line, second_line


def _render_summary(state: State, get_key_label: KeyLookup) -> Line:
    if state.settings.mode == Mode.NONE:
        return [
            ("The mode none lists nothing, with any scorer. ", STRONG),
            (get_key_label("mode"), KEY),
            (" changes it.", PLAIN),
        ]
    scorer_name = escape_control_characters(state.settings.scorer.name)[-_MAX_SUMMARY_NAME_LENGTH:]
    line = [
        ("Same cart, same budget. ", STRONG),
        (f"In use: {scorer_name} (", PLAIN),
        (get_key_label("settings"), KEY),
        ("). ", PLAIN),
    ]
    reveal_hint = render_reveal_hint(state, get_key_label("reveal"))
    if not reveal_hint and not state.trip.is_next:
        return [*line, RECEIPT_MARKER, (" is on the receipt.", MUTED)]
    return line + reveal_hint
