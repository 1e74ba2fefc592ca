"""The value of a product: the r of the paper's equation (1).

    by score    (score / the best score) ^ power
    by rank     (N + 1 − rank) / N, among N candidates

With a margin weight w, either is then multiplied by (1 + w × margin / the store's typical margin) / (1 + w). The best
product's value is 100 points. No formula uses the lowest score, so a low-scored product changes no other's value.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tcnbr_tui.dataset.history import History

POINT = 10_000
"""Value units in one point. CP-SAT needs integer values, and is unreliable once they exceed 2³¹."""
BEST_VALUE = 100 * POINT

Bundle = tuple[int, int, int]
"""Two product indices, and the bonus for listing both."""

_MAX_RELATIVE_MARGIN = 20
# Below either threshold, the co-occurrence of two products is attributed to chance.
_MIN_SHARED_TRIPS = 3
_MIN_LIFT = 2


@dataclass(frozen=True)
class Objective:
    """The parameters of the value formula."""

    best_score: float
    power: float = 1.0
    """A power above 1 stops the knapsack from replacing one likely product with several cheap, unlikely ones."""
    rank_count: int | None = None
    """N, when products are valued by rank. None when they are valued by score."""
    margin_weight: float = 0.0
    typical_margin: float = 1.0

    def compute_values(self, scores: Any, ranks: Any, margins: Any) -> Any:
        """Return the integer value of one product, or of an array of products.

        Every value is at least 1, so that a solver uses any remaining budget.

        Args:
            scores: The products' scores.
            ranks: Their 1-based ranks. Read only if `rank_count` is set.
            margins: Their unit margins. Read only if `margin_weight` is not zero.
        """
        if self.rank_count:
            values = (self.rank_count + 1 - ranks) * max(1, BEST_VALUE // self.rank_count)
        else:
            relative_scores = self._normalize_scores(scores)
            values = (relative_scores if self.power == 1 else relative_scores**self.power) * BEST_VALUE
        if self.margin_weight:
            relative_margins = np.minimum(margins / self.typical_margin, _MAX_RELATIVE_MARGIN)
            values = values * (1 + self.margin_weight * relative_margins) / (1 + self.margin_weight)
        return np.maximum(values + 0.5, 1).astype(np.int64)

    def _normalize_scores(self, scores: Any) -> Any:
        best_score = self.best_score
        if best_score > 0:
            return np.minimum(np.maximum(scores, 0.0), best_score) / best_score
        if best_score == 0:
            return 1.0 * (scores >= 0)
        # With only negative scores, such as log-probabilities, twice the best score has half its value.
        return best_score / np.minimum(scores, best_score)


def scale_value_by_quantity(value: Any, quantity: Any, usual_quantity: Any) -> Any:
    """Return the value of `quantity` units: half of `value`, plus half in proportion to `usual_quantity`."""
    return np.maximum(value * (usual_quantity + quantity) // (2 * usual_quantity), 1)


def find_bundles(history: History, product_values: Mapping[int, int], weight: float) -> tuple[Bundle, ...]:
    """Find the pairs of products that are bought together more often than by chance.

    A pair's bonus is `weight` × the lower value × the fraction of the rarer product's trips that contain both.

    Args:
        history: The purchases to count in.
        product_values: The value of each product to consider. Each takes one bit of an int64.
        weight: The value of `bundle-weight`.
    """
    products, trip_count = list(product_values), history.purchases.trip_count
    trip_bitsets = np.zeros(trip_count, np.int64)
    trip_counts = np.zeros(len(products), np.int64)
    shared_counts = np.zeros((len(products), len(products)), np.int64)
    for bit, product in enumerate(products):
        trips = history.trips_with(product)
        earlier_bitsets = trip_bitsets[trips]
        trip_bitsets[trips] = earlier_bitsets | 1 << bit
        trip_counts[bit] = len(trips)
        shared_counts[:bit, bit] = (earlier_bitsets[earlier_bitsets != 0] >> np.arange(bit)[:, None] & 1).sum(axis=1)

    has_lift = shared_counts * trip_count >= _MIN_LIFT * np.outer(trip_counts, trip_counts)
    bundles = []
    for first, second in np.argwhere(has_lift & (shared_counts >= _MIN_SHARED_TRIPS)).tolist():
        lower_value = min(product_values[products[first]], product_values[products[second]])
        rarer_count = min(trip_counts.item(first), trip_counts.item(second))
        bonus = round(weight * lower_value * shared_counts.item(first, second) / rarer_count)
        bundles.append((products[first], products[second], bonus))
    return tuple(bundles)


def sum_bundle_bonuses(bundles: Iterable[Bundle], products: set[int]) -> int:
    """Return the total bonus of the bundles that have both of their products in `products`."""
    return sum(bonus for first, second, bonus in bundles if first in products and second in products)
