"""Features from one customer's earlier purchases."""

from functools import cached_property

import numpy as np

from tcnbr_tui.arrays import Floats, Ints, Mask
from tcnbr_tui.dataset.history import History
from tcnbr_tui.scoring.learned.columns import (
    Floats32,
    assign_slots,
    find_top_indices,
    stack_columns,
    sum_by_key,
    to_log_scale,
)
from tcnbr_tui.scoring.learned.groups import GROUPINGS, interleave_groupings
from tcnbr_tui.scoring.learned.store_features import StoreFeatures, compute_clipped_price_change
from tcnbr_tui.scoring.protocol import PurchaseSummary

_MAX_TRIPS = 150
_HALF_LIFE_DAYS = 30
_HALF_LIFE_TRIPS = 4
_PURCHASED_CANDIDATES = 250
_GROUP_CANDIDATES = 120
_TYPICAL_LOG_RATE = -6


class PurchaseTotals:
    """A customer's items, aggregated by product or by group.

    A customer has few distinct keys, so totals are indexed by slot, as `assign_slots` defines. Slot 0 holds zeros for
    all the keys that were never bought.

    Args:
        keys: The product or group of each item, oldest first.
        ages: The age of each item in days.
        weights: The recency weight of each item.
        key_count: The number of products or groups.

    Attributes:
        slots: The slot of each key.
        item_slots: The slot of each item.
        counts: The number of items in each slot.
        recency: The sum of `weights` in each slot.
        latest_ages: The age of the newest item in each slot.
    """

    def __init__(self, keys: Ints, ages: Ints, weights: Floats, key_count: int) -> None:
        self.slots, self.item_slots = assign_slots(keys, key_count)
        self.counts = self.sum_by_slot(None)
        self.recency = self.sum_by_slot(weights)
        self.latest_ages = np.zeros(len(keys) + 1, np.int64)
        self.latest_ages[self.item_slots] = ages

    def sum_by_slot(self, item_amounts: Floats | None) -> Floats:
        """Return the sum of `item_amounts` in each slot, or the item count if it is None."""
        return sum_by_key(self.item_slots, item_amounts, len(self.item_slots) + 1)

    def count_purchases(self, key: int) -> int:
        """Return the number of items with `key`."""
        return int(self.counts[self.slots[key]])


class CustomerFeatures:
    """The features of one customer on one day, from their latest 150 trips.

    Attributes:
        history: The day's history.
        customer: The customer's index.
        store_features: The day's store-wide features.
        trips: The trips used, oldest first.
        item_products: The product of each item on those trips.
        item_trips: The index into `trips` of each item.
        by_product: The items aggregated by product.
        by_group: The items aggregated by product group.
        context: The scalar features.
    """

    def __init__(self, history: History, customer: int) -> None:
        purchases = history.purchases
        store_features = history.derived(StoreFeatures)
        trips = history.trips_of(customer)[-_MAX_TRIPS:]
        items = purchases.get_item_indices(trips)
        trip_sizes = purchases.get_trip_sizes(trips)
        self.history = history
        self.customer = customer
        self.store_features = store_features
        self.trips = trips
        self.item_products = purchases.item_product[items]
        self.item_trips = np.arange(len(trips)).repeat(trip_sizes)

        trip_ages = history.day - purchases.trip_day[trips]
        day_decays = 0.5 ** ((trip_ages - trip_ages.min(initial=10**9)) / _HALF_LIFE_DAYS)
        item_weights = (day_decays / (day_decays.sum() + 1))[self.item_trips]
        item_ages = trip_ages[self.item_trips]
        self.by_product = PurchaseTotals(self.item_products, item_ages, item_weights, len(history.catalogue))
        self._item_groups = store_features.groups.get_indices(self.item_products).ravel()
        self.by_group = PurchaseTotals(
            keys=self._item_groups,
            ages=np.concatenate([item_ages] * len(GROUPINGS)),
            weights=np.concatenate([item_weights] * len(GROUPINGS)),
            key_count=store_features.groups.count,
        )

        self._basket_shares = self.by_product.sum_by_slot(item_weights / trip_sizes[self.item_trips])
        log_quantities = self.by_product.sum_by_slot(np.log(purchases.item_quantity[items], dtype=np.float64))
        mean_paid = store_features.compute_mean_paid(self.item_products)
        price_changes = compute_clipped_price_change(purchases.item_paid[items], mean_paid)
        last_trip_age = float(trip_ages[-1]) if len(trips) else 0.0
        self._slot_matrix = self._build_slot_matrix(item_ages, log_quantities, price_changes, last_trip_age)

        # The constants added to the denominators shrink each mean to a neutral value when there is little data.
        smoothed_item_count = len(items) + 1
        item_popularity = to_log_scale(store_features.overall_rate[self.item_products]) - _TYPICAL_LOG_RATE
        self._mean_log_price = store_features.log_price[self.item_products].sum() / smoothed_item_count
        self.context = {
            "trip_count": np.log1p(len(trips)),
            "mean_basket_size": np.log(smoothed_item_count / (len(trips) + 0.2)),
            "mean_inverse_basket_size": np.log(((1 / trip_sizes).sum() + 0.3) / (len(trips) + 1)),
            "last_basket_size": np.log1p(trip_sizes[-1:].sum()),
            "last_trip_age": np.log1p(last_trip_age),
            "mean_trip_interval": np.log1p(trip_ages[:1].sum() / max(len(trips), 1)),
            "repeat_fraction": 1 - (np.count_nonzero(self.by_product.counts) + 1) / smoothed_item_count,
            "mean_log_price": self._mean_log_price,
            "mean_popularity": (item_popularity / trip_sizes[self.item_trips]).sum() / (len(trips) + 1),
            "mean_price_change": price_changes.sum() / (smoothed_item_count + 3),
            "mean_log_quantity": log_quantities.sum() / smoothed_item_count,
        }

    @cached_property
    def is_candidate(self) -> Mask:
        """For each product, whether it is a store candidate, the customer's own, or a best seller of their groups."""
        store_features = self.store_features
        (group_slots,) = self.by_group.counts.nonzero()
        groups = self._item_groups[group_slots - 1]
        members, group_sizes = store_features.groups.get_members(groups)
        group_weights = self.by_group.recency[group_slots] / store_features.get_group_shares(groups)
        affinities = sum_by_key(members, group_weights.repeat(group_sizes), len(store_features.expected_share))
        affinities *= store_features.expected_share
        product_slots = find_top_indices(self._basket_shares + self.by_product.recency, _PURCHASED_CANDIDATES)

        is_candidate = np.zeros(len(affinities), bool)
        is_candidate[store_features.candidates] = True
        is_candidate[self.item_products[product_slots - 1]] = True
        is_candidate[find_top_indices(affinities, _GROUP_CANDIDATES)] = True
        return is_candidate

    @cached_property
    def candidates(self) -> Ints:
        """The products where `is_candidate` is true, ascending."""
        return np.flatnonzero(self.is_candidate)

    @cached_property
    def purchase_summary(self) -> PurchaseSummary:
        """The summary of all of the customer's earlier trips, including those before `trips`."""
        return PurchaseSummary(self.history, self.customer)

    def build_static_matrix(self, products: Ints) -> Floats32:
        """Return the store's and then the customer's features of `products`, which no cart changes."""
        return np.concatenate([self.store_features.build_matrix(products), self.build_matrix(products)])

    def build_matrix(self, products: Ints) -> Floats32:
        """Return the customer's features of `products`, with the shape `[feature, product]`."""
        store_features, by_group = self.store_features, self.by_group
        product_slots = self.by_product.slots.take(products)
        group_slots = by_group.slots.take(store_features.groups.get_indices(products))
        other_product_counts = by_group.counts.take(group_slots) - self.by_product.counts.take(product_slots)
        return stack_columns(
            {
                "own_purchases": self._slot_matrix.take(product_slots, axis=1),
                "price_distance": np.abs(store_features.log_price.take(products) - self._mean_log_price),
                "group_purchases": interleave_groupings(
                    np.log1p(other_product_counts),
                    np.sqrt(by_group.recency).take(group_slots),
                    np.log1p(by_group.latest_ages).take(group_slots),
                ),
            }
        )

    def _build_slot_matrix(
        self, item_ages: Ints, log_quantities: Floats, price_changes: Floats, last_trip_age: float
    ) -> Floats32:
        """Return the features of the purchased products, with the shape `[feature, slot]`."""
        totals = self.by_product
        counts, latest_ages = totals.counts, totals.latest_ages
        earliest_ages = latest_ages.copy()
        np.maximum.at(earliest_ages, totals.item_slots, item_ages)
        intervals = (earliest_ages - latest_ages) / np.maximum(counts - 1, 1)
        inverse_counts = 1 / np.maximum(counts, 1)
        trip_decays = 0.5 ** (np.arange(len(self.trips))[::-1] / _HALF_LIFE_TRIPS)
        trip_recency = totals.sum_by_slot((trip_decays / (trip_decays.sum() + 1))[self.item_trips])
        return stack_columns(
            {
                "was_bought": counts > 0,
                "purchase_count": np.log1p(counts),
                "day_recency": np.sqrt(totals.recency),
                "trip_recency": np.sqrt(trip_recency),
                "basket_share": np.sqrt(self._basket_shares),
                "latest_age": np.log1p(latest_ages),
                "was_on_last_trip": (latest_ages == last_trip_age) & (counts > 0),
                "repurchase_interval": np.log1p(intervals),
                "age_over_interval": np.where(counts > 1, np.log((latest_ages + 1) / (intervals + 1)), 0),
                "log_quantity": log_quantities * inverse_counts,
                "price_change": totals.sum_by_slot(price_changes) * inverse_counts,
            }
        )
