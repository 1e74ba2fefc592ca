"""The view of a store before a given day, which is all that a scorer or a budget policy may read."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tcnbr_tui.arrays import Floats, Ints, argsort_by_key
from tcnbr_tui.config.choices import PriceRule
from tcnbr_tui.dataset.catalogue import Catalogue
from tcnbr_tui.dataset.prices import PriceList, compute_current_prices
from tcnbr_tui.dataset.purchases import Purchases
from tcnbr_tui.dataset.sales_index import SalesMeasure
from tcnbr_tui.dataset.trip_index import TripIndex

_Result = TypeVar("_Result")

GUEST = 2**31 - 1
"""The customer index of a shopper with no trips. It is out of range, so that it cannot alias a real customer."""

# An older trip has a weight below 0.001, so `recent_share` skips it.
_MAX_HALF_LIVES = 10


class History:
    """The catalogue, and every purchase dated before `day`.

    Customers and products are indices into `customers` and `catalogue.ids`. Obtain one from `Store.get_history`.

    Attributes:
        day: The day being scored, counted from 1970-01-01.
        catalogue: The store's products.
        customers: The store's customer IDs, sorted.
        purchases: The purchases dated before `day`.
        price_rule: The rule that `apply_price_rule` set.
    """

    def __init__(
        self, day: int, catalogue: Catalogue, customers: list[str], all_purchases: Purchases, trip_index: TripIndex
    ) -> None:
        self.day = day
        self.price_rule = PriceRule.MEAN
        self.catalogue = catalogue
        self.customers = customers
        self.purchases = all_purchases.slice_before(day)
        self._full_catalogue = catalogue
        self._all_purchases = all_purchases
        self._trip_index = trip_index
        self._derived_values: dict[Callable[[History], Any], Any] = {}

    @cached_property
    def popularity(self) -> Floats:
        """The number of earlier purchase lines of each product."""
        return self._trip_index.count_product_lines(len(self.purchases.item_product))

    @cached_property
    def popularity_order(self) -> Ints:
        """The products by descending popularity, then by ID. This order breaks every tie in scores."""
        return argsort_by_key(-self.popularity.astype(np.int64))

    @property
    def trip_ranks(self) -> NDArray[np.int32]:
        """The 0-based rank of each earlier trip among its customer's trips."""
        return self._trip_index.trip_ranks[: self.purchases.trip_count]

    def derived(self, compute: Callable[["History"], _Result]) -> _Result:
        """Return `compute(self)`, memoized so that all of the day's customers share one evaluation."""
        if compute not in self._derived_values:
            self._derived_values[compute] = compute(self)
        return self._derived_values[compute]

    def apply_price_rule(self, rule: PriceRule | str) -> "History":
        """Return the history that a scorer may read under `rule`.

        Under `current`, the catalogue's prices, margins and categories also come only from lines before `day`.
        """
        return self._current_view if rule == PriceRule.CURRENT and self.price_rule != rule else self

    def rewind_to_day(self, day: int) -> "History":
        """Return the history before an earlier `day`, with the same catalogue."""
        return History(min(day, self.day), self.catalogue, self.customers, self._all_purchases, self._trip_index)

    def price_list(self, rule: PriceRule | str) -> PriceList:
        """Return the day's prices if `rule` is `current`, and the mean prices otherwise."""
        return self._current_prices if rule == PriceRule.CURRENT else self.catalogue.mean_prices

    def trips_of(self, customer: int) -> Ints:
        """Return the earlier trips of `customer`, oldest first. `GUEST` has none."""
        if customer == GUEST:
            return np.empty(0, np.int64)
        trips = self._trip_index.by_customer[customer]
        return trips[: trips.searchsorted(self.purchases.trip_count)]

    def trips_with(self, product: int) -> Ints:
        """Return the earlier trips that contain `product`, oldest first."""
        return self._trip_index.find_product_trips(product, self.purchases.trip_count)

    def get_purchased_products(self, customer: int) -> Ints:
        """Return the earlier receipts of `customer`, concatenated oldest first."""
        return self.purchases.item_product[self.purchases.get_item_indices(self.trips_of(customer))]

    def times_bought(self, customer: int) -> Ints:
        """Return, for each product, the number of earlier trips of `customer` that contain it."""
        return np.bincount(self.get_purchased_products(customer), minlength=len(self.catalogue))

    def find_latest_trips(self, day_count: int) -> range:
        """Return the trips of the latest `day_count` earlier days that have any."""
        day_offsets, trip_count = self._trip_index.day_offsets, self.purchases.trip_count
        earlier_day_count = int(day_offsets.searchsorted(trip_count))
        return range(day_offsets.item(max(earlier_day_count - day_count, 0)), trip_count)

    def add_sales_totals(self, totals: NDArray[np.float32], measure: SalesMeasure, trips: range) -> None:
        """Add each product's total of `measure` over the earlier ones of the consecutive `trips` to `totals`."""
        self._trip_index.sales.add_totals(totals, measure, range(self.purchases.trip_count)[trips.start : trips.stop])

    def find_recent_repeats(self) -> tuple[int, Ints]:
        """Return the first trip of the latest 300,000 items, and the offsets from its first item of the repeats.

        A repeat is an item whose customer bought the same product on an earlier one of those trips.
        """
        return self._trip_index.find_recent_repeats(len(self.purchases.item_product))

    def recent_share(self, half_life: float) -> Floats:
        """Return, for each product, the recency-weighted fraction of trips that contain it.

        Args:
            half_life: The number of days over which a trip's weight halves.
        """
        purchases = self.purchases
        if not purchases.trip_count:
            return np.zeros(len(self.catalogue))
        last_day = purchases.trip_day[-1]
        first_trip = purchases.trip_day.searchsorted(last_day - int(half_life * _MAX_HALF_LIVES))
        trip_weights = 0.5 ** ((last_day - purchases.trip_day[first_trip:]) / half_life)
        products = purchases.item_product[purchases.trip_start[first_trip] :]
        item_weights = np.repeat(trip_weights, np.diff(purchases.trip_start[first_trip:]))
        return np.bincount(products, item_weights, len(self.catalogue)) / trip_weights.sum()

    @cached_property
    def _current_prices(self) -> PriceList:
        if self.price_rule != PriceRule.CURRENT:
            return self._current_view._current_prices
        catalogue = self.catalogue
        return compute_current_prices(
            earlier_means=catalogue.mean_prices,
            overall_means=self._full_catalogue.mean_prices,
            purchases=self._all_purchases,
            day=self.day,
            listed_prices=catalogue.listed_prices,
        )

    @cached_property
    def _current_view(self) -> "History":
        view = History(self.day, self.catalogue, self.customers, self._all_purchases, self._trip_index)
        view.catalogue = self.catalogue.rewind_to_day(self.day)
        view.price_rule = PriceRule.CURRENT
        return view
