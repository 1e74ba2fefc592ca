"""Per-product totals over any range of trips, from cached subtotals, so that a new day scans few items."""

from enum import IntEnum, auto
from functools import lru_cache, partial
from math import ceil

import numpy as np
from numpy.typing import NDArray

from tcnbr_tui.dataset.purchases import Purchases

# A constant, so that the rounding of a total depends only on its range, and not on later trips.
_BLOCK_TRIP_COUNT = 4096
_MAX_CACHE_BYTES = 12_000_000
# A store whose subtotals do not all fit caches only enough of them for consecutive days.
_PARTIAL_CACHE_SIZE = 64


class SalesMeasure(IntEnum):
    """The amount that each item adds to its product's total.

    Attributes:
        COUNT: 1.
        MULTI_UNIT_COUNT: 1 if the item's quantity exceeds 1.
        BASKET_FRACTION: 1 / the number of items on its trip.
        PAID: Its unit price.
    """

    COUNT = auto()
    MULTI_UNIT_COUNT = auto()
    BASKET_FRACTION = auto()
    PAID = auto()


class SalesIndex:
    """Divides a store's trips into blocks, and caches the subtotals of the most recently used ones."""

    def __init__(self, purchases: Purchases, product_count: int) -> None:
        self._purchases = purchases
        self._product_count = product_count
        max_subtotal_count = _MAX_CACHE_BYTES // (np.float32().nbytes * max(product_count, 1))
        if len(SalesMeasure) * (purchases.trip_count // _BLOCK_TRIP_COUNT) > max_subtotal_count:
            max_subtotal_count = min(max_subtotal_count, _PARTIAL_CACHE_SIZE)
        self._get_subtotals = lru_cache(max_subtotal_count)(partial(_sum_block, purchases, product_count))

    def __reduce__(self) -> tuple[type["SalesIndex"], tuple[Purchases, int]]:
        """Pickle without the cache."""
        return SalesIndex, (self._purchases, self._product_count)

    def add_totals(self, totals: NDArray[np.float32], measure: SalesMeasure, trips: range) -> None:
        """Add each product's total of `measure` over the consecutive `trips` to `totals`."""
        blocks = range(ceil(trips.start / _BLOCK_TRIP_COUNT), trips.stop // _BLOCK_TRIP_COUNT)
        if not blocks:
            _add_items(totals, self._purchases, measure, trips)
            return
        _add_items(totals, self._purchases, measure, range(trips.start, blocks.start * _BLOCK_TRIP_COUNT))
        _add_items(totals, self._purchases, measure, range(blocks.stop * _BLOCK_TRIP_COUNT, trips.stop))
        for block in blocks:
            totals += self._get_subtotals(measure, block)


def _sum_block(purchases: Purchases, product_count: int, measure: SalesMeasure, block: int) -> NDArray[np.float32]:
    totals = np.zeros(product_count, np.float32)
    _add_items(totals, purchases, measure, range(block * _BLOCK_TRIP_COUNT, (block + 1) * _BLOCK_TRIP_COUNT))
    return totals


def _add_items(totals: NDArray[np.float32], purchases: Purchases, measure: SalesMeasure, trips: range) -> None:
    trip_starts = purchases.trip_start[trips.start : trips.stop + 1]
    items = slice(trip_starts[0], trip_starts[-1])
    # `np.add.at` is fast only if the amounts have the dtype of `totals`.
    amounts: NDArray[np.float32] | np.float32
    match measure:
        case SalesMeasure.COUNT:
            amounts = np.float32(1)
        case SalesMeasure.MULTI_UNIT_COUNT:
            amounts = (purchases.item_quantity[items] > 1).astype(np.float32)
        case SalesMeasure.BASKET_FRACTION:
            trip_sizes = trip_starts[1:] - trip_starts[:-1]
            amounts = np.reciprocal(trip_sizes, dtype=np.float32).repeat(trip_sizes)
        case SalesMeasure.PAID:
            amounts = purchases.item_paid[items]
    np.add.at(totals, purchases.item_product[items], amounts)
