"""The parts of a product row that all screens share: name, markers, price and score."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from colorsys import hls_to_rgb
from functools import cache
from math import isnan
from os.path import commonprefix

from rich.cells import cell_len

from tcnbr_tui.dataset.catalogue import NO_CATEGORY
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.reporting.formatting import format_product_label
from tcnbr_tui.scoring.protocol import Forecast
from tcnbr_tui.simulation.state import Action, State
from tcnbr_tui.ui.widgets.text import (
    ERROR,
    FAINT,
    KEY,
    MUTED,
    PLAIN,
    SUCCESS,
    WARNING,
    Line,
    Span,
    fit_text,
    measure_line,
)

BLANK: Span = (" ", PLAIN)
DOT_MARKER: Span = ("·", FAINT)
HIT_MARKER: Span = ("✓", SUCCESS)
NEAR_MISS_MARKER: Span = ("≈", WARNING)
MISS_MARKER: Span = ("✗", ERROR)
SIMULATED_MARKER: Span = ("?", MUTED)
PENDING_MARKER: Span = ("○", MUTED)
INSERTED_MARKER: Span = ("+", SUCCESS)
SWAPPED_MARKER: Span = ("⇄", WARNING)
REMOVED_MARKER: Span = ("−", ERROR)
PINNED_MARKER: Span = ("◆", WARNING)
RECEIPT_MARKER: Span = ("★", WARNING)
PURCHASED_MARKER: Span = ("●", PLAIN)
_CATEGORY_SWATCH = "┃"

MARKER_LEGEND: dict[Span, str] = {
    HIT_MARKER: "A hit: it was on the list when it was added",
    NEAR_MISS_MARKER: "A near miss: the list had another product of its category",
    MISS_MARKER: "A miss",
    SIMULATED_MARKER: "A simulated second thought, which will be put back",
    PENDING_MARKER: "On the receipt, and not added yet",
    INSERTED_MARKER: "Joined the list at the last event",
    SWAPPED_MARKER: "Swapped in at the last event",
    REMOVED_MARKER: "Left the list at the last event",
    PINNED_MARKER: "Pinned to the list",
    RECEIPT_MARKER: "On the receipt, once that is revealed",
    PURCHASED_MARKER: "Bought on that earlier trip; the latest trip is on the right",
    (_CATEGORY_SWATCH, PLAIN): "Has one colour for each category",
}
"""The description of each marker in the help dialog."""

_MAX_ALIAS_WIDTH = 9
_MIN_ID_SUFFIX_LENGTH = 3
_HUE_COUNT = 24
# Coprime with _HUE_COUNT, so that consecutive categories are far apart on the colour wheel.
_HUE_STRIDE = 7


class ProductNames:
    """The names of the products on one screen, truncated so that they remain distinct.

    Attributes:
        max_width: The width that fits every name in full, including its category swatch.
        has_aliases: Whether any name is a generated alias.
    """

    def __init__(self, store: Store, state: State, products: Iterable[int]) -> None:
        catalogue = store.catalogue
        self._catalogue = catalogue
        self._labels = {product: format_product_label(store, state, product) for product in products}
        self._truncated_labels_by_width: dict[int, dict[int, str]] = {}
        self.max_width = 1 + max([_MAX_ALIAS_WIDTH, *map(cell_len, self._labels.values())])
        self.has_aliases = any(label == catalogue.get_alias(product) for product, label in self._labels.items())

    def render_name(self, product: int, width: int, style: str = PLAIN) -> Line:
        """Render the category swatch and the name of `product` in exactly `width` cells."""
        if width <= 0:
            return []
        if width not in self._truncated_labels_by_width:
            self._truncated_labels_by_width[width] = self._truncate_labels(width - 1)
        return [self._render_swatch(product), (self._truncated_labels_by_width[width][product], style)]

    def render_row(self, product: int, prefix: Line, suffix: Line, width: int, style: str = PLAIN) -> Line:
        """Render `prefix`, the name of `product` in `style`, and `suffix`, with the name filling `width`."""
        name_width = width - measure_line(prefix) - measure_line(suffix)
        return [*prefix, *self.render_name(product, name_width, style), *suffix]

    def _render_swatch(self, product: int) -> Span:
        category = self._catalogue.categories.item(product)
        if category == NO_CATEGORY:
            return BLANK
        return _CATEGORY_SWATCH, _get_hue_colour(category * _HUE_STRIDE % _HUE_COUNT)

    def _truncate_labels(self, width: int) -> dict[int, str]:
        """Fit each label to `width`. Labels that collide keep the words that differ, or else a suffix of their IDs."""
        labels = self._labels
        truncated_labels = {product: fit_text(label, width) for product, label in labels.items()}

        for products in _find_collisions(truncated_labels):
            common_prefix = commonprefix([labels[product] for product in products])  # noqa: RUF071 - not paths.
            split_index = common_prefix.rfind(" ") + 1
            if split_index == 0:
                split_index = max(len(common_prefix) - 1, 0)
            for product in products:
                label = labels[product]
                truncated_labels[product] = _fit_with_suffix(label[:split_index], label[split_index:], width)

        product_ids = self._catalogue.ids
        for products in _find_collisions(truncated_labels):
            reversed_ids = [product_ids[product][::-1] for product in products]
            common_suffix_length = len(commonprefix(reversed_ids))  # noqa: RUF071 - not paths.
            suffix_length = max(common_suffix_length + 1, _MIN_ID_SUFFIX_LENGTH)
            for product in products:
                id_suffix = f"#{product_ids[product][-suffix_length:]}"
                truncated_labels[product] = _fit_with_suffix(f"{labels[product]} ", id_suffix, width)
        return truncated_labels


def _find_collisions(labels: Mapping[int, str]) -> list[list[int]]:
    """Return each group of two or more products that have the same label."""
    products_by_label = defaultdict(list)
    for product, label in labels.items():
        products_by_label[label].append(product)
    return [products for products in products_by_label.values() if len(products) > 1]


def _fit_with_suffix(prefix: str, suffix: str, width: int) -> str:
    """Fit `prefix + suffix` to `width`, reserving up to two thirds of it for `suffix`."""
    if cell_len(prefix + suffix) > width:
        suffix = fit_text(suffix, 2 * width // 3).rstrip()
        prefix = fit_text(prefix, min(cell_len(prefix), width - cell_len(suffix)))
    return fit_text(prefix + suffix, width)


@cache
def _get_hue_colour(hue_index: int) -> str:
    """Return a hex colour of medium lightness, which is visible on both light and dark themes."""
    lightness = 0.42 + 0.14 * (hue_index % 2)
    channels = hls_to_rgb(hue_index / _HUE_COUNT, lightness, 0.75)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


def render_cost(
    store: Store, state: State, product: int, quantity: int = 1, min_width: int = 4, style: str = PLAIN
) -> Line:
    """Render the cost of `quantity` units of `product`, right-aligned in `min_width`, after any quantity above 1."""
    quantity_text = f" ×{quantity}" if quantity > 1 else ""
    cost_text = store.money.format_number(state.get_price(product) * quantity)
    return [(quantity_text, WARNING), (f" {cost_text:>{min_width}}", style)]


def get_outcome_marker(state: State, product: int) -> Span:
    """Return the marker for how `product` was added: a hit, a near miss, a miss, simulated, or not added yet."""
    outcome = state.add_outcomes.get(product)
    if outcome is None:
        return SIMULATED_MARKER if product in state.simulated_adds else PENDING_MARKER
    if outcome.is_hit:
        return HIT_MARKER
    return NEAR_MISS_MARKER if outcome.is_near_miss else MISS_MARKER


def get_list_marker(state: State, product: int) -> Span:
    """Return the marker for whether `product` is pinned, or was inserted or removed by the latest event."""
    event = state.event
    if product in state.pinned:
        return PINNED_MARKER
    if event.action == Action.OPEN:
        return BLANK
    if product in event.inserted_products:
        return SWAPPED_MARKER if state.listing.is_swapped else INSERTED_MARKER
    return REMOVED_MARKER if product in event.removed_products else BLANK


def get_visible_receipt(state: State) -> list[int]:
    """Return the receipt's products that a screen may name: all if `reveal` is on, and otherwise those added so far."""
    return [line.product for line in state.trip.receipt if state.settings.reveal or line.product in state.add_outcomes]


def get_receipt_marker(state: State, product: int) -> Span:
    """Return the marker for whether `product` is on the visible part of the trip's receipt."""
    return RECEIPT_MARKER if product in get_visible_receipt(state) else BLANK


def render_reveal_hint(state: State, reveal_key_label: str) -> Line:
    """Render the key that reveals the receipt, or nothing if no product of it is hidden."""
    if len(get_visible_receipt(state)) == len(state.trip.receipt):
        return []
    return [(reveal_key_label, KEY), (" reveals the receipt.", MUTED)]


def render_receipt_column(state: State, product: int) -> Line:
    """Render the receipt marker of `product`, or no column at all unless the `reveal` setting is on."""
    return [get_receipt_marker(state, product)] if state.settings.reveal else []


def format_score(forecast: Forecast, score: float) -> str:
    """Format `score` compactly: as a percentage if `forecast` can convert it to a probability, else as a number."""
    if isnan(score):
        return "none"
    probability = forecast.share(score)
    if probability is not None:
        return _format_probability(probability)
    if 0 < score < 0.005:
        return "<0.01"
    if abs(score) < 100:
        return f"{score:.2f}"
    if abs(score) < 10**7:
        return f"{score:,.0f}"
    return f"{score:.2g}"


def _format_probability(probability: float) -> str:
    if probability >= 0.0995:
        return f"{probability:.0%}"
    if probability >= 0.0005:
        return f"{probability:.1%}"
    return "<0.1%"
