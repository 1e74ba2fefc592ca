"""The rows, headings and subtitle of the recommendations pane. `list_footer` renders the lines below the list."""

import re
from collections.abc import Iterable
from enum import StrEnum, auto
from functools import lru_cache
from typing import NamedTuple

from tcnbr_tui.reporting.formatting import format_points, get_score_heading
from tcnbr_tui.selection.items import Item
from tcnbr_tui.selection.listing import Listing
from tcnbr_tui.selection.objective import POINT
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.ui.views.products import (
    BLANK,
    DOT_MARKER,
    SWAPPED_MARKER,
    ProductNames,
    format_score,
    get_list_marker,
    render_cost,
    render_receipt_column,
)
from tcnbr_tui.ui.widgets.text import (
    FAINT,
    MUTED,
    PLAIN,
    PRIMARY,
    STRONG,
    STRONG_WARNING,
    Line,
    Span,
    choose_fitting_text,
    fit_text,
    measure_line,
)

RECOMMENDATIONS_TITLE = "Recommended"

_MIN_NAME_WIDTH = 22
_MAX_NAME_WIDTH = 40
_MIN_REASON_WIDTH = 40
_PRICE_HEADING_WIDTH = len(" price")
_POINTS_WIDTH = len(" points")
_MIN_PANE_WIDTH_FOR_HISTORY = 32
_MIN_PANE_WIDTH_FOR_HEADINGS = 40
_MAX_NARROW_PANE_WIDTH = 70
_OPTIONS_OMITTED_FROM_SUBTITLE = ("seed", "budget", "mode", "prices", "labels", "reveal")
_SUBTITLE_SEPARATOR = " · "


class _Column(StrEnum):
    MARKERS = auto()
    NAME = auto()
    PRICE = auto()
    SCORE = auto()
    SCORE_BAR = auto()
    POINTS = auto()
    HISTORY = auto()
    REASON = auto()


class _WidthRequest(NamedTuple):
    """A request to widen `column` up to `preferred_width`, granted only if `min_free_width` cells are unallocated."""

    column: _Column
    min_free_width: int
    preferred_width: int


class _RowStyles(NamedTuple):
    name: str
    value: str
    score: str
    score_bar: str


_LISTED_STYLES = _RowStyles(name=PLAIN, value=PLAIN, score=PRIMARY, score_bar=PRIMARY)
_MARKED_STYLES = _LISTED_STYLES._replace(name=STRONG)
_STYLES_BY_MARKER = {
    BLANK: _LISTED_STYLES,
    SWAPPED_MARKER: _LISTED_STYLES._replace(name=STRONG_WARNING, value=STRONG_WARNING),
}
_OMITTED_STYLES = _RowStyles(name=MUTED, value=MUTED, score=MUTED, score_bar=FAINT)


def _allocate_widths(
    total_width: int, min_widths: dict[_Column, int], requests: Iterable[_WidthRequest]
) -> dict[_Column, int]:
    """Grant `requests` in order. The name column absorbs the remainder, which may be negative."""
    widths = dict(min_widths)
    for column, min_free_width, preferred_width in requests:
        free_width = total_width - sum(widths.values())
        if free_width >= min_free_width:
            widths[column] += min(max(preferred_width - widths[column], 0), free_width)
    widths[_Column.NAME] += total_width - sum(widths.values())
    return widths


class RecommendationTable:
    """The column layout of the recommendations pane at one width.

    Each row has a name, a price, a score and a purchase history. Points, a score bar and a reason are added as the
    width allows.

    Attributes:
        can_fit_headings: Whether the columns are wide enough for their headings.
    """

    def __init__(self, view: SessionView, names: ProductNames, width: int) -> None:
        self._view = view
        self._names = names
        self._items = (*view.state.listing.items, *(omitted.item for omitted in view.budget_effect.omitted_items))
        self._max_score = max((item.score for item in self._items), default=0)
        self._score_heading = get_score_heading(view.forecast, is_short=True)
        self._rank_width = len(str(view.state.k))
        self.can_fit_headings = width >= _MIN_PANE_WIDTH_FOR_HEADINGS
        self._widths = _allocate_widths(width, self._compute_min_widths(width), self._build_width_requests(width))

    def _compute_min_widths(self, width: int) -> dict[_Column, int]:
        view, state = self._view, self._view.state
        price_width = _PRICE_HEADING_WIDTH if self.can_fit_headings else 0
        score_width = 1 + len(self._score_heading) if self.can_fit_headings else 0
        for item in self._items:
            cost = render_cost(view.store, state, item.product, item.quantity, min_width=1)
            price_width = max(price_width, measure_line(cost))
            score_width = max(score_width, 1 + len(format_score(view.forecast, item.score)))
        receipt_marker_width = 1 if state.settings.reveal else 0
        return {
            # This includes the list marker and the space before the history.
            _Column.MARKERS: 2 + self._rank_width + receipt_marker_width,
            _Column.NAME: min(self._names.max_width, _MIN_NAME_WIDTH),
            _Column.PRICE: price_width,
            _Column.SCORE: score_width,
            _Column.SCORE_BAR: 0,
            _Column.POINTS: 0,
            _Column.HISTORY: 4 if width >= _MIN_PANE_WIDTH_FOR_HISTORY else 0,
            _Column.REASON: 0,
        }

    def _build_width_requests(self, width: int) -> list[_WidthRequest]:
        max_history_width = 12 if width > _MAX_NARROW_PANE_WIDTH else 8
        history_width = min(max(len(self._view.customer_history.trips), 8), max_history_width)
        requests = [
            _WidthRequest(_Column.PRICE, min_free_width=4, preferred_width=_PRICE_HEADING_WIDTH),
            _WidthRequest(_Column.SCORE, min_free_width=1, preferred_width=1 + len(self._score_heading)),
            _WidthRequest(_Column.HISTORY, min_free_width=3, preferred_width=history_width),
        ]
        if self.can_fit_headings:
            name_width = min(self._names.max_width, _MAX_NAME_WIDTH)
            requests += [
                _WidthRequest(_Column.POINTS, min_free_width=_POINTS_WIDTH, preferred_width=_POINTS_WIDTH),
                _WidthRequest(_Column.NAME, min_free_width=1, preferred_width=name_width),
                _WidthRequest(_Column.SCORE_BAR, min_free_width=5, preferred_width=12),
                _WidthRequest(_Column.REASON, min_free_width=_MIN_REASON_WIDTH, preferred_width=width),
            ]
        return requests

    def render_headings(self) -> Line:
        """Render the line of column headings."""
        history_width = self._widths[_Column.HISTORY]
        if history_width >= len("past trips"):
            history_heading = "past trips"
        elif history_width >= len("history"):
            history_heading = "history"
        else:
            history_heading = "past"
        return [(self._format_headings(history_heading), MUTED)]

    def format_border_headings(self, left_gutter_width: int, outer_width: int) -> str:
        """Format the column headings for the top border, for a pane that has no spare line for them.

        Args:
            left_gutter_width: The width of the pane's left border and padding.
            outer_width: The width of the pane, including its border.

        Returns:
            The text that follows the title, or "" if it does not fit. Unless `can_fit_headings` is true, the headings
            align with their columns only approximately.
        """
        title_end = len(f"╭─ {RECOMMENDATIONS_TITLE}")
        available_width = outer_width - title_end - len(" ─╮")
        if self.can_fit_headings:
            headings = self._format_headings("past  ").replace("product", " " * len("product"))
            headings = headings[title_end - left_gutter_width :].rstrip()
            if len(headings) > available_width:
                headings = headings.removesuffix("past").rstrip()
        else:
            variants = (f" price─{self._score_heading}─past", f" price─{self._score_heading}")
            headings = choose_fitting_text(variants, available_width).rjust(available_width)
        if len(headings) > available_width:
            return ""
        # Continue the border through each gap, leaving one space at both ends.
        return re.sub(r"(?<= ) +(?= )", lambda gap: "─" * len(gap[0]), headings)

    def _format_headings(self, history_heading: str) -> str:
        widths = self._widths
        points_heading = "points" if widths[_Column.POINTS] else ""
        cells = (
            " " * widths[_Column.MARKERS],
            fit_text("product", widths[_Column.NAME] - 1),
            "price".rjust(widths[_Column.PRICE]),
            self._score_heading.rjust(widths[_Column.SCORE]),
            points_heading.rjust(widths[_Column.SCORE_BAR] + widths[_Column.POINTS]),
            history_heading.rjust(1 + widths[_Column.HISTORY]),
            "  why" if widths[_Column.REASON] else "",
        )
        return "".join(cells)

    def render_row(self, item: Item, rank: int | None) -> Line:
        """Render `item` at its 1-based `rank` in the list, or as omitted if `rank` is None."""
        view, state, widths = self._view, self._view.state, self._widths
        product = item.product
        if rank is None:
            marker = BLANK
            rank_text = ""
            styles = _OMITTED_STYLES
        else:
            marker = get_list_marker(state, product)
            rank_text = str(rank)
            styles = _STYLES_BY_MARKER.get(marker, _MARKED_STYLES)
        cost = render_cost(view.store, state, product, item.quantity, min_width=1, style=styles.value)
        return [
            marker,
            (rank_text.rjust(self._rank_width), MUTED),
            *render_receipt_column(state, product),
            *self._names.render_name(product, widths[_Column.NAME], styles.name),
            (" " * (widths[_Column.PRICE] - measure_line(cost)), PLAIN),
            *cost,
            (format_score(view.forecast, item.score).rjust(widths[_Column.SCORE]), styles.score),
            (self._format_score_bar(item), styles.score_bar),
            (self._format_points_cell(item), styles.name),
            *self._render_history(product, styles.value),
            (self._format_reason_cell(product), MUTED),
        ]

    def render_swap_row(self, marker: Span, product: int, price: int, style: str) -> Line:
        """Render one product of a swap, with its unit `price` in the price column."""
        widths = self._widths
        price_text = f" {self._view.store.money.format_number(price)}".rjust(widths[_Column.PRICE])
        return [
            marker,
            # The markers' width includes this marker and the space before the history.
            (" " * (widths[_Column.MARKERS] - 2), PLAIN),
            *self._names.render_name(product, widths[_Column.NAME], style),
            (price_text, style),
        ]

    def _format_score_bar(self, item: Item) -> str:
        width = self._widths[_Column.SCORE_BAR]
        bar_length = round((width - 1) * item.score / self._max_score) if self._max_score > 0 else 0
        return fit_text(" " + "━" * max(bar_length, 0), width)

    def _format_points_cell(self, item: Item) -> str:
        width = self._widths[_Column.POINTS]
        if not width:
            return ""
        points_text = format_points(item.value) if item.value >= POINT / 10 else "<0.1"
        return points_text.rjust(width)

    def _render_history(self, product: int, purchased_style: str) -> Line:
        width = self._widths[_Column.HISTORY]
        purchase_pattern = self._view.customer_history.get_purchase_pattern(product)[-width:] if width else []
        padding = (" " * (1 + width - len(purchase_pattern)), PLAIN)
        return [padding, *(("●", purchased_style) if is_purchased else DOT_MARKER for is_purchased in purchase_pattern)]

    def _format_reason_cell(self, product: int) -> str:
        width = self._widths[_Column.REASON]
        return fit_text(f"  {self._view.get_reason(product)}", width) if width else ""


def format_list_subtitle(view: SessionView, width: int) -> str:
    """Format the list's value and optimality, preceded by as many non-default settings as fit in `width`."""
    state = view.state
    listing, settings = state.listing, state.settings

    def can_fit_fields(candidate_fields: list[str]) -> bool:
        return len(_SUBTITLE_SEPARATOR.join(candidate_fields)) <= width

    fields = []
    if view.forecast.notice and settings.scorer.name.startswith("learned"):
        fields.append("blend serves")
    if settings.get_value("min-margin") is not None or settings.objective.margin_weight:
        fields.append(f"margin {view.store.money.format_number(listing.compute_margin(state.price_list) or 0)}")
    points_text = f"{format_points(listing.value)} points"
    optimality = "baseline" if settings.mode.is_baseline else _describe_optimality(listing)
    if can_fit_fields([*fields, points_text, optimality]):
        fields.append(points_text)
    fields.append(optimality)

    for setting_text in _format_non_default_settings(settings):
        if can_fit_fields([setting_text, *fields]):
            fields.insert(0, setting_text)
    return _SUBTITLE_SEPARATOR.join(fields)


def _describe_optimality(listing: Listing) -> str:
    if listing.is_optimal:
        return "optimal"
    return "swapped" if listing.is_swapped else "not proven"


@lru_cache(maxsize=1)
def _format_non_default_settings(settings: Settings) -> tuple[str, ...]:
    default_values = Settings().format_values()
    return tuple(
        value if name in ("scorer", "solver") else f"{name} {value}"
        for name, value in settings.format_values().items()
        if value != default_values[name] and name not in _OPTIONS_OMITTED_FROM_SUBTITLE
    )
