"""Features from the cart: which products are bought with its products, and which are substitutes for them."""

from math import log, log1p
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tcnbr_tui.arrays import Floats, Ints, Mask
from tcnbr_tui.dataset.history import History
from tcnbr_tui.scoring.learned.columns import (
    MIN_SHARE,
    Columns,
    Floats32,
    assign_slots,
    find_top_indices,
    stack_columns,
    sum_by_key,
)
from tcnbr_tui.scoring.learned.customer_features import CustomerFeatures
from tcnbr_tui.scoring.learned.groups import CATEGORY, RANGE
from tcnbr_tui.scoring.learned.store_features import StoreFeatures

_MAX_TRIPS = 250
_MAX_CO_PURCHASES = 60
_PRIOR_TRIPS = 5
# Subtracted from each co-occurrence count, since a single co-occurrence is mostly noise.
_COUNT_DISCOUNT = 0.9
_CANDIDATES_PER_SOURCE = 60
_TYPICAL_LOG_SHARE = -8
_MAX_VARIANT_LOG_PRICE_DIFFERENCE = 0.04
_FEATURE_COUNT = 8


class _CartProduct(NamedTuple):
    """What one product contributes to the features of any cart on one day.

    Attributes:
        co_products: The products most often bought with it.
        co_rates: The fraction of its latest trips that contain each of those.
        log_price: Its centred log price.
        popularity: Its centred log share.
        last_day_lift: The log ratio of its sales on the last day to those that its recent rate predicts.
    """

    co_products: Ints
    co_rates: Floats
    log_price: float
    popularity: float
    last_day_lift: float


class _CartContext(NamedTuple):
    """The scalar features of a cart. The defaults are those of the empty cart."""

    is_nonempty: float = 0
    log_size: float = 0
    repeat_fraction: float = 0
    log_price: float = 0
    popularity: float = 0
    last_day_lift: float = 0


class EmptyCartFeatures:
    """The counterpart of `CartFeatures` for the empty cart, whose features are all 0."""

    context = _CartContext()

    def get_max_co_purchase_rate(self, products: Ints | int) -> Floats:
        """Return 0 for each of `products`."""
        return np.zeros(np.shape(products))

    def build_matrix(self, products: Ints) -> Floats32:
        """Return zeros with the shape `[feature, product]`."""
        return np.zeros((_FEATURE_COUNT, len(products)), np.float32)


class CartFeatures:
    """The features of one cart that is not empty, for one customer and day.

    Attributes:
        products: The products in the cart, ascending and distinct.
        context: The scalar features.
    """

    def __init__(self, customer_features: CustomerFeatures, cart: Ints) -> None:
        history = customer_features.history
        store_features = customer_features.store_features
        self.products = cart
        self._store_features = store_features
        self._purchases = customer_features.by_product

        self._entries = [_get_cart_product(history, product) for product in cart.tolist()]
        self._co_products = np.concatenate([entry.co_products for entry in self._entries])
        co_rates = np.concatenate([entry.co_rates for entry in self._entries])
        self._slots, entry_slots = assign_slots(self._co_products, len(history.catalogue))
        self._total_rates = sum_by_key(entry_slots, co_rates, len(co_rates) + 1)
        self._max_rates = np.zeros(len(co_rates) + 1)
        np.maximum.at(self._max_rates, entry_slots, co_rates)

        self._cart_groups = store_features.groups.get_indices(cart)
        self._group_counts = np.zeros(store_features.groups.count, np.float32)
        np.add.at(self._group_counts, self._cart_groups.ravel(), np.float32(1))

        purchase_slots = self._purchases.slots[cart]
        self._personal_rates = _compute_personal_co_rates(customer_features, purchase_slots)

        smoothed_size = len(cart) + 1
        self.context = _CartContext(
            is_nonempty=1.0,
            log_size=log1p(len(cart)),
            repeat_fraction=np.count_nonzero(purchase_slots) / smoothed_size,
            log_price=sum(entry.log_price for entry in self._entries) / smoothed_size,
            popularity=sum(entry.popularity for entry in self._entries) / smoothed_size,
            # A cart that differs from the last day's baskets suggests that the promotions have changed.
            last_day_lift=sum(entry.last_day_lift for entry in self._entries) / smoothed_size,
        )

    def select_candidates(self) -> Ints:
        """Return the top co-purchases of the cart's products, and the best sellers of their ranges and categories."""
        store_features = self._store_features
        # For a few elements, a set is faster than `np.unique`.
        categories = np.array(list(set(self._cart_groups[CATEGORY].tolist())))
        members, _ = store_features.groups.get_members(categories)
        groups = store_features.groups.get_indices(members)
        shares_in_group = store_features.expected_share.take(members) / store_features.get_group_shares(groups)
        is_in_cart_range = self._group_counts.take(groups[RANGE]) > 0
        affinities = is_in_cart_range * shares_in_group[RANGE] + shares_in_group[CATEGORY]
        co_purchased = self._co_products[find_top_indices(self._total_rates, _CANDIDATES_PER_SOURCE) - 1]
        return np.concatenate([co_purchased, members[find_top_indices(affinities, _CANDIDATES_PER_SOURCE)]])

    def get_max_co_purchase_rate(self, products: Ints | int) -> Floats:
        """Return, for each of `products`, its highest co-purchase rate with any product in the cart."""
        return self._max_rates[self._slots[products]]

    def find_top_co_purchase(self, product: int) -> int:
        """Return the product in the cart that has the highest co-purchase rate with `product`."""
        rates = [entry.co_rates[entry.co_products == product].sum() for entry in self._entries]
        return int(self.products[np.argmax(rates)])

    def build_matrix(self, products: Ints) -> Floats32:
        """Return the features of `products`, with the shape `[feature, product]`."""
        store_features = self._store_features
        slots = self._slots.take(products)
        max_rates = self._max_rates.take(slots)
        base_rates = store_features.recent_sales.take(products) / store_features.recent_trip_count
        groups = store_features.groups.get_indices(products)
        columns: Columns = {
            "total_co_purchase_rate": np.sqrt(self._total_rates.take(slots)),
            "max_co_purchase_rate": np.sqrt(max_rates),
            "co_purchase_lift": np.log1p(max_rates / (base_rates + 0.002)),
            "personal_co_purchase_rate": np.sqrt(self._personal_rates.take(self._purchases.slots.take(products))),
            "cart_count_by_grouping": np.log1p(self._group_counts.take(groups)),
            "has_variant_in_cart": self._find_variants(products, groups[RANGE]),
        }
        return stack_columns(columns)

    def _find_variants(self, products: Ints, ranges: Ints) -> Mask:
        """Return whether each of `products` has the same range and nearly the same price as a product in the cart."""
        log_price = self._store_features.log_price
        price_differences = np.abs(log_price.take(products) - log_price[self.products, None])
        has_same_range = ranges == self._cart_groups[RANGE, :, None]
        return (has_same_range & (price_differences < _MAX_VARIANT_LOG_PRICE_DIFFERENCE)).any(axis=0)


def _compute_personal_co_rates(customer_features: CustomerFeatures, cart_slots: NDArray[np.int32]) -> Floats:
    """Return each purchased product's rate on the customer's trips, weighted by their overlap with the cart."""
    purchases, item_trips = customer_features.by_product, customer_features.item_trips
    is_in_cart = np.zeros(len(purchases.counts))
    is_in_cart[cart_slots] = 1
    overlaps = sum_by_key(item_trips, is_in_cart[purchases.item_slots], len(customer_features.trips))
    return purchases.sum_by_slot((overlaps / (overlaps.sum() + 1))[item_trips])


def _create_cart_product_cache(history: History) -> dict[int, _CartProduct]:
    return {}


def _get_cart_product(history: History, product: int) -> _CartProduct:
    """Return the entry of `product`, memoized for all of the day's customers."""
    cache = history.derived(_create_cart_product_cache)
    if product not in cache:
        store_features = history.derived(StoreFeatures)
        recent_rate = store_features.recent_sales.item(product) / store_features.recent_trip_count
        expected_sales = recent_rate * store_features.last_day_trip_count
        cache[product] = _CartProduct(
            *_find_co_purchases(history, product),
            log_price=store_features.log_price.item(product),
            popularity=log(store_features.expected_share.item(product) + MIN_SHARE) - _TYPICAL_LOG_SHARE,
            last_day_lift=log((store_features.last_day_sales.item(product) + 0.5) / (expected_sales + 0.5)),
        )
    return cache[product]


def _find_co_purchases(history: History, product: int) -> tuple[Ints, Floats]:
    """Return the products most often bought with `product`, and the fraction of its latest trips that contain each."""
    purchases = history.purchases
    trips = history.trips_with(product)[-_MAX_TRIPS:]
    # Narrow counts make the scans of the catalogue several times as fast as with `np.bincount`.
    counts = np.zeros(len(history.catalogue), np.int16)
    np.add.at(counts, purchases.item_product.take(purchases.get_item_indices(trips)), np.int16(1))
    counts[product] = 0
    # Most products co-occur once, and all of those tie, so they are skipped if the others fill the quota.
    (products,) = (counts > 1).nonzero()
    if len(products) < _MAX_CO_PURCHASES:
        (products,) = (counts > 0).nonzero()
    rates = (counts.take(products) - _COUNT_DISCOUNT) / (len(trips) + _PRIOR_TRIPS)
    top_indices = find_top_indices(rates, _MAX_CO_PURCHASES)
    return products[top_indices], rates[top_indices]
