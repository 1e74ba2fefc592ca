"""The indexes over a store's purchases that the histories of all days share."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tcnbr_tui.arrays import Floats, Ints, InvertedIndex
from tcnbr_tui.dataset.purchases import Purchases
from tcnbr_tui.dataset.sales_index import SalesIndex

_SUBTOTAL_COUNT = 16
_RECENT_ITEM_COUNT = 300_000
# Indexing a large store in blocks bounds the memory of the sort, and gives the entries 16 bits.
_PRODUCT_INDEX_TRIP_COUNT = 2**16


class _RepeatLinks(NamedTuple):
    """The items whose customer has bought the same product before, and the latest such earlier item of each."""

    items: NDArray[np.uint32]
    previous_items: NDArray[np.uint32]


class TripIndex:
    """Indexes over a store's purchases, shared by the histories of all days.

    Attributes:
        by_customer: The trips of each customer, in day order.
        sales: The totals of ranges of trips.
    """

    def __init__(self, purchases: Purchases, customer_count: int, product_count: int) -> None:
        self._purchases = purchases
        self._product_count = product_count
        self.by_customer = InvertedIndex(purchases.trip_customer, customer_count)
        self.sales = SalesIndex(purchases, product_count)
        self._product_indexes: dict[int, InvertedIndex] = {}
        self._repeat_links: dict[int, _RepeatLinks] = {}

    def find_product_trips(self, product: int, trip_count: int) -> Ints:
        """Return those of the first `trip_count` trips that contain `product`, ascending."""
        first_trips = range(0, max(trip_count, 1), _PRODUCT_INDEX_TRIP_COUNT)
        trips = np.concatenate(
            [first_trip + self._get_product_index(first_trip)[product] for first_trip in first_trips]
        )
        return trips[: trips.searchsorted(trip_count)]

    @cached_property
    def trip_ranks(self) -> NDArray[np.int32]:
        """The 0-based rank of each trip among its customer's trips."""
        trips, offsets = self.by_customer.entries, self.by_customer.offsets
        ranks = np.empty(len(trips), np.int32)
        ranks[trips] = np.arange(len(trips), dtype=np.int32) - offsets[:-1].astype(np.int32).repeat(np.diff(offsets))
        return ranks

    @cached_property
    def day_offsets(self) -> Ints:
        """The first trip of each trading day, followed by the number of trips."""
        trip_day = self._purchases.trip_day
        return np.concatenate([[0], np.flatnonzero(trip_day[1:] != trip_day[:-1]) + 1, [len(trip_day)]])

    def count_product_lines(self, item_count: int) -> Floats:
        """Return the number of input lines of each product among the first `item_count` items."""
        offsets, subtotals = self._subtotals
        nearest = offsets.searchsorted(item_count, "right") - 1
        return subtotals[nearest] + self._count_lines_in_range(offsets[nearest], item_count)

    def find_recent_repeats(self, item_count: int) -> tuple[int, Ints]:
        """Find the repeat purchases on the trips that hold the latest 300,000 of the first `item_count` items.

        Returns:
            The first of those trips, and the items whose customer bought the same product on an earlier one of them,
            counted from that trip's first item.
        """
        # Every such range lies within two adjacent blocks, so many days share one sort.
        block = item_count // _RECENT_ITEM_COUNT
        if block not in self._repeat_links:
            self._repeat_links[block] = self._link_repeats(block)
        items, previous_items = self._repeat_links[block]
        first_trip = self._find_trip(item_count - _RECENT_ITEM_COUNT)
        first_item = self._purchases.trip_start.item(first_trip)
        is_recent = (previous_items >= first_item) & (items < item_count)
        return first_trip, items.compress(is_recent).astype(np.int64) - first_item

    def _get_product_index(self, first_trip: int) -> InvertedIndex:
        """Return the trips of each product in the block that starts at `first_trip`, counted from that trip."""
        if first_trip not in self._product_indexes:
            trip_starts = self._purchases.trip_start[first_trip : first_trip + _PRODUCT_INDEX_TRIP_COUNT + 1]
            products = self._purchases.item_product[trip_starts[0] : trip_starts[-1]]
            item_trips = np.arange(len(trip_starts) - 1).repeat(np.diff(trip_starts))
            self._product_indexes[first_trip] = InvertedIndex(products, self._product_count, item_trips)
        return self._product_indexes[first_trip]

    def _find_trip(self, item: int) -> int:
        """Return the trip of `item`: the first for a negative index, and the last for one past the end."""
        return int(self._purchases.trip_start[1:-1].searchsorted(item, "right"))

    def _link_repeats(self, block: int) -> _RepeatLinks:
        """Link the repeat purchases within `block` and the block before it."""
        purchases = self._purchases
        first_trip = self._find_trip((block - 1) * _RECENT_ITEM_COUNT)
        stop_trip = self._find_trip((block + 1) * _RECENT_ITEM_COUNT) + 1
        trip_starts = purchases.trip_start[first_trip : stop_trip + 1]
        first_item, stop_item = trip_starts[[0, -1]].tolist()
        index_bits = (stop_item - first_item).bit_length()
        # One sort of the packed customer, product and item index puts each repeat right after its previous item.
        keys = (purchases.trip_customer[first_trip:stop_trip] * self._product_count).repeat(np.diff(trip_starts))
        keys += purchases.item_product[first_item:stop_item]
        keys <<= index_bits
        keys |= np.arange(len(keys))
        keys.sort()
        links = np.flatnonzero((keys[1:] ^ keys[:-1]) < 1 << index_bits)
        items, previous_items = (first_item + (keys.take([links + 1, links]) % (1 << index_bits))).astype(np.uint32)
        return _RepeatLinks(items, previous_items)

    @cached_property
    def _subtotals(self) -> tuple[Ints, Floats]:
        """Evenly spaced item offsets and the line counts before each, so that a query scans only one interval."""
        item_count = len(self._purchases.item_product)
        offsets = np.linspace(0, item_count, _SUBTOTAL_COUNT, endpoint=False, dtype=np.int64)
        interval_counts = [self._count_lines_in_range(start, stop) for start, stop in pairwise([0, *offsets])]
        return offsets, np.cumsum(interval_counts, axis=0, dtype=np.float64)

    def _count_lines_in_range(self, start: int, stop: int) -> Floats:
        products = self._purchases.item_product[start:stop]
        line_counts = np.bincount(products, self._purchases.item_lines[start:stop], self._product_count)
        return line_counts.astype(np.float64, copy=False)
