"""Purchase history: one customer's earlier trips, and every customer's rate of repeat purchases."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tcnbr_tui.arrays import Floats, Ints, sum_segments
from tcnbr_tui.dataset.purchases import Purchases
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.simulation.trips import Trip

_RARE_REPEAT_SHARE = 0.1
# With fewer purchases than this, a low repeat share may be due to chance.
_MIN_SAMPLE_SIZE = 10
# A large log is processed in chunks whose arrays fit in the CPU cache.
_TRIPS_PER_CHUNK = 20_000


class PastTrip(NamedTuple):
    """One earlier trip of a customer."""

    day: int
    amount_paid: int
    """The receipt's total, at the real quantities and prices."""
    products: frozenset[int]


class RepeatCounts(NamedTuple):
    """Counts of purchases after a customer's first day. A repeat is a product that they bought on an earlier day."""

    repeat_count: int
    total_count: int

    @property
    def share(self) -> float | None:
        """The fraction of purchases that are repeats, or None without any purchase."""
        return self.repeat_count / self.total_count if self.total_count else None

    @property
    def is_rare(self) -> bool:
        """Whether repeats are rare, in a sample large enough to tell."""
        return self.total_count >= _MIN_SAMPLE_SIZE and self.repeat_count < _RARE_REPEAT_SHARE * self.total_count


class CustomerHistory(NamedTuple):
    """A customer's history, as of one of their trips."""

    trips: tuple[PastTrip, ...]
    """The trips before that trip's day, oldest first."""
    receipt_repeats: RepeatCounts
    """Over that trip's receipt."""
    overall_repeats: RepeatCounts
    """Over all of the customer's trips in the data."""

    def get_purchase_pattern(self, product: int) -> list[bool]:
        """Return, for each of `trips`, whether it contained `product`."""
        return [product in trip.products for trip in self.trips]


@lru_cache(maxsize=2)
def get_customer_history(store: Store, trip: Trip) -> CustomerHistory:
    """Return the history of the trip's customer, as of `trip`."""
    purchases = store.purchases
    customer_trips = store.get_customer_trips(trip.customer)
    earlier_trips = customer_trips[purchases.trip_day[customer_trips] < trip.day]
    amounts_paid = compute_amounts_paid(purchases, earlier_trips)
    past_trips = tuple(
        PastTrip(purchases.trip_day.item(index), round(amount), frozenset(purchases.receipt(index).tolist()))
        for index, amount in zip(earlier_trips.tolist(), amounts_paid.tolist(), strict=True)
    )
    receipt_repeats = RepeatCounts(len(trip.get_repeat_products(store)), len(trip.receipt))
    return CustomerHistory(past_trips, receipt_repeats, count_repeats(store, trip.customer))


def count_repeats(store: Store, customer: int) -> RepeatCounts:
    """Return the repeat counts over all trips of `customer`."""
    trips = store.get_customer_trips(customer)
    if not len(trips):
        return RepeatCounts(0, 0)
    repeat_counts, total_counts = _count_repeats_by_customer(store, trips)
    return RepeatCounts(int(repeat_counts.sum()), int(total_counts.sum()))


@lru_cache(maxsize=1)
def compute_repeat_shares(store: Store) -> Floats:
    """Return `RepeatCounts.share` for every customer, with NaN for a customer who shopped on one day only."""
    customer_count = len(store.customers)
    chunk_count = 1 + store.purchases.trip_count // _TRIPS_PER_CHUNK
    trip_chunks = (store.purchases.trip_customer % chunk_count).astype(np.uint16)
    repeat_counts, total_counts = np.zeros(customer_count), np.zeros(customer_count)
    for chunk in range(min(chunk_count, customer_count)):
        customers = slice(chunk, None, chunk_count)
        trips = np.flatnonzero(trip_chunks == chunk)
        repeat_counts[customers], total_counts[customers] = _count_repeats_by_customer(store, trips)
    return repeat_counts / np.where(total_counts, total_counts, np.nan)


def compute_amounts_paid(purchases: Purchases, trips: Ints) -> Floats:
    """Return the receipt total of each of `trips`, at the real quantities and prices."""
    chunk_totals = []
    for chunk in np.array_split(trips, 1 + len(trips) // _TRIPS_PER_CHUNK):
        item_indices, trip_sizes = purchases.get_item_indices(chunk), purchases.get_trip_sizes(chunk)
        amounts = purchases.item_paid[item_indices].astype(np.float64) * purchases.item_quantity[item_indices]
        chunk_totals.append(sum_segments(amounts, trip_sizes))
    return np.concatenate(chunk_totals)


def _count_repeats_by_customer(store: Store, trips: Ints) -> tuple[Ints, Ints]:
    """Return the two fields of `RepeatCounts` as arrays, with an entry for each customer of `trips` in index order."""
    purchases, product_count = store.purchases, len(store.catalogue)
    trip_days = purchases.trip_day[trips] - purchases.trip_day[0]
    trip_sizes = purchases.get_trip_sizes(trips)
    _, first_trips, trip_customers = np.unique(purchases.trip_customer[trips], return_index=True, return_inverse=True)

    # Sorting one key that packs customer, product and day is far faster than sorting by three keys.
    day_count = int(trip_days[-1]) + 1
    item_products = purchases.item_product[purchases.get_item_indices(trips)]
    pair_keys = np.repeat(trip_customers, trip_sizes) * product_count + item_products
    sorted_keys = np.sort(pair_keys * day_count + np.repeat(trip_days, trip_sizes))
    pair_keys, item_days = np.divmod(sorted_keys, day_count)

    is_first_of_pair = np.append(True, pair_keys[1:] != pair_keys[:-1])
    first_purchase_days = item_days[is_first_of_pair][is_first_of_pair.cumsum() - 1]
    is_repeat = item_days > first_purchase_days
    repeat_counts = np.bincount(pair_keys[is_repeat] // product_count, minlength=len(first_trips))
    is_after_first_day = trip_days > trip_days[first_trips][trip_customers]
    return repeat_counts, np.bincount(trip_customers, trip_sizes * is_after_first_day)
