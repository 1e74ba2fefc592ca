"""Purchases as flat arrays in day order, so that everything before a day is a prefix of each array."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tcnbr_tui.arrays import Ints, Mask, concatenate_ranges

_Number = TypeVar("_Number", bound=np.number)

LOW_32_BITS = 0xFFFFFFFF
"""Extracts the second of two indices packed as `first << 32 | second`."""

_MIN_BROADCAST_LENGTH = 10**6


def is_weekend(days: Ints | int) -> Mask | bool:
    """Return whether each of `days`, counted from Thursday 1970-01-01, is a Saturday or a Sunday."""
    return (days + 3) % 7 >= 5


def cast_or_broadcast(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """Cast `array` to `dtype`. A long constant array, as `item_lines` often is, becomes a zero-stride view."""
    if len(array) > _MIN_BROADCAST_LENGTH and array.min() == array.max():
        return np.broadcast_to(array[:1].astype(dtype), array.shape)
    return array.astype(dtype, copy=False)


@dataclass(frozen=True, eq=False)
class Purchases:
    """Trips and their items, in compressed sparse row layout.

    A trip is an index into the `trip_` arrays. An item is one product on one trip's receipt, and is an index into the
    `item_` arrays.

    Attributes:
        trip_day: Days since 1970-01-01, ascending.
        trip_customer: The customer index of each trip.
        trip_start: Item offsets. Trip `t` has the items `trip_start[t]:trip_start[t + 1]`, in product order.
        item_product: The product index of each item.
        item_quantity: Whole units, at least 1. They have 16 bits unless one needs more.
        item_lines: The number of input lines that were merged into each item.
        item_paid: The unit price paid, in the smallest money unit.
    """

    trip_day: Ints
    trip_customer: Ints
    trip_start: Ints
    item_product: Ints
    item_quantity: NDArray[np.int16 | np.int32]
    item_lines: NDArray[np.int32]
    item_paid: NDArray[np.float32]

    @property
    def trip_count(self) -> int:
        """The number of trips."""
        return len(self.trip_day)

    def receipt(self, trip: int) -> Ints:
        """Return the product indices bought on `trip`, ascending."""
        return self.item_product[self.trip_start[trip] : self.trip_start[trip + 1]]

    def get_trip_sizes(self, trips: Ints) -> Ints:
        """Return the number of items on each of `trips`."""
        return self.trip_start[trips + 1] - self.trip_start[trips]

    def get_item_indices(self, trips: Ints) -> Ints:
        """Return the item indices of `trips`, concatenated."""
        return concatenate_ranges(self.trip_start[trips], self.trip_start[trips + 1])

    def get_item_trips(self) -> Ints:
        """Return the trip index of each item."""
        return self.expand_to_items(np.arange(self.trip_count))

    def get_item_customers(self) -> Ints:
        """Return the customer index of each item."""
        return self.expand_to_items(self.trip_customer)

    def get_item_pairs(self) -> Ints:
        """Return `customer << 32 | product` for each item."""
        return self.get_item_customers() << 32 | self.item_product

    def expand_to_items(self, trip_values: NDArray[_Number]) -> NDArray[_Number]:
        """Repeat each trip's element of `trip_values` once for each of its items."""
        return trip_values.repeat(np.diff(self.trip_start))

    def slice_before(self, day: int) -> "Purchases":
        """Return the trips dated before `day`, as views of the same arrays."""
        trip_count = int(np.searchsorted(self.trip_day, day))
        return self._build_subset(
            trip_day=self.trip_day[:trip_count],
            trip_customer=self.trip_customer[:trip_count],
            trip_start=self.trip_start[: trip_count + 1],
            items=slice(self.trip_start[trip_count]),
        )

    def select_items(self, item_mask: Mask) -> "Purchases":
        """Return the items where `item_mask` is true, without the trips that become empty."""
        trip_sizes = np.add.reduceat(item_mask, self.trip_start[:-1], dtype=np.int64)
        trips = np.flatnonzero(trip_sizes)
        return self._build_subset(
            trip_day=self.trip_day[trips],
            trip_customer=self.trip_customer[trips],
            trip_start=np.append(0, trip_sizes[trips].cumsum()),
            items=item_mask,
        )

    def _build_subset(self, trip_day: Ints, trip_customer: Ints, trip_start: Ints, items: slice | Mask) -> "Purchases":
        return Purchases(
            trip_day=trip_day,
            trip_customer=trip_customer,
            trip_start=trip_start,
            item_product=self.item_product[items],
            item_quantity=self.item_quantity[items],
            item_lines=self.item_lines[items],
            item_paid=self.item_paid[items],
        )
