"""Features that all customers share on a day: each product's sales, prices and repurchase behaviour.

A product's *rate* is the fraction of trips that contain it. Its *share* is its mean fraction of a basket.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tcnbr_tui.arrays import Floats, Ints
from tcnbr_tui.dataset.history import History
from tcnbr_tui.dataset.purchases import is_weekend
from tcnbr_tui.dataset.sales_index import SalesMeasure
from tcnbr_tui.scoring.learned.blas import limit_blas_threads
from tcnbr_tui.scoring.learned.buyer_features import BuyerFeatures
from tcnbr_tui.scoring.learned.columns import (
    Columns,
    Floats32,
    find_top_indices,
    stack_columns,
    to_log_scale,
)
from tcnbr_tui.scoring.learned.groups import CATEGORY, get_product_groups, interleave_groupings

# Window boundaries in trading days, counted back: the last day, the one before, the two before those, and so on.
_WINDOW_BOUNDARIES = (0, 1, 2, 4, 7, 14, 28, 56)
_WINDOW_WEIGHTS = (0.4, 0.15, 0.15, 0.1, 0.1, 0.05, 0.05)
_WINDOW_COUNT = len(_WINDOW_WEIGHTS)
_RECENT_WINDOW_COUNT = 4
# Pseudo-count that shrinks each window's estimate towards that of the next older window.
_PRIOR_TRIPS = 40
_MAX_PRICE_CHANGE = 0.4
_MIN_MEAN_PAID = 1e-3
_BEST_SELLER_CANDIDATES = 130
_BEST_VALUE_CANDIDATES = 70
_FEATURE_COUNT = 35

# Computing a few products' features costs about as much as this many more products in the same call.
_CALL_COST_IN_PRODUCTS = 500


class _SalesWindows:
    """Per-product totals over each window of trips, with the shape `[window, product]` and the newest window first.

    `sales` and `basket_fractions` have one more row, which is the prior: the overall rate and the overall share.

    Attributes:
        smoothing: The `[window, row]` weights that turn those rows into each window's estimate per trip.
    """

    def __init__(self, history: History) -> None:
        purchases = history.purchases
        offsets = [history.find_latest_trips(day_count).start for day_count in _WINDOW_BOUNDARIES]
        windows = [range(first_trip, stop_trip) for stop_trip, first_trip in pairwise(offsets)]
        self.trip_counts = list(map(len, windows))
        self.smoothing = _compute_smoothing_weights(self.trip_counts)
        product_count = len(history.catalogue)
        self.sales, self.basket_fractions = np.zeros((2, _WINDOW_COUNT + 1, product_count), np.float32)
        self.paid = np.zeros((_WINDOW_COUNT, product_count), np.float32)
        for window, trips in enumerate(windows):
            history.add_sales_totals(self.sales[window], SalesMeasure.COUNT, trips)
            history.add_sales_totals(self.basket_fractions[window], SalesMeasure.BASKET_FRACTION, trips)
            history.add_sales_totals(self.paid[window], SalesMeasure.PAID, trips)
        self.basket_fractions[-1] = history.popularity / history.popularity.sum()
        self.sales[-1] = self.basket_fractions[-1] * (len(purchases.item_product) / purchases.trip_count)


class _RowCache(NamedTuple):
    """The feature rows computed so far. It is replaced rather than mutated, since threads share a day's features."""

    row_indices: NDArray[np.int32]
    """Each product's index into `rows`, or -1."""
    rows: Floats32
    call_count: int = 0


class StoreFeatures:
    """The store-wide features of one day. Unless noted, an array has one element for each product.

    Only the totals are computed for the whole catalogue. A product's features are derived from them on first use.

    Attributes:
        groups: The catalogue's product groups.
        has_sold: Whether the product has any earlier sale.
        last_day: The latest earlier trading day.
        last_day_trip_count: The number of trips on `last_day`.
        last_day_sales: The number of those trips that contain the product.
        recent_trip_count: The number of trips in all windows.
        recent_sales: The number of those trips that contain the product.
        overall_rate: The rate over the whole history.
        expected_share: A weighted mean of the shares in all windows.
        log_price: The logarithm of the mean price, centred on the sales-weighted mean.
        candidates: The products that are candidates for every customer.
        context: The scalar features.
    """

    def __init__(self, history: History) -> None:
        purchases, mean_prices = history.purchases, history.catalogue.prices
        windows = self._windows = _SalesWindows(history)
        self.groups = get_product_groups(history.catalogue)
        self.has_sold = history.popularity > 0
        self.last_day = int(purchases.trip_day[-1])
        self.last_day_trip_count = windows.trip_counts[0]
        self.last_day_sales: Floats = windows.sales[0].astype(np.float64)
        self.recent_trip_count = sum(windows.trip_counts)
        self.recent_sales: Floats = windows.sales[:-1].sum(axis=0).astype(np.float64)
        self.overall_rate: Floats32 = windows.sales[-1]

        # Unlike BLAS, `einsum` rounds every product alike, so equal histories get exactly equal shares.
        row_weights = np.einsum("w,wr->r", _WINDOW_WEIGHTS, windows.smoothing)
        self.expected_share: Floats = np.einsum("r,rp->p", row_weights, windows.basket_fractions)
        self._group_shares = self.groups.sum_by_group(self.expected_share)
        self._group_sales = self.groups.sum_by_group(self.recent_sales)
        self._buyers = BuyerFeatures(history, self.groups.indices[CATEGORY])

        self._mean_prices = mean_prices
        self._recent_paid = windows.paid.sum(axis=0)
        log_prices = history.catalogue.mean_prices.log_prices
        self.log_price: Floats = log_prices - (log_prices * self.recent_sales).sum() / self.recent_sales.sum()

        best_sellers = find_top_indices(self.expected_share, _BEST_SELLER_CANDIDATES)
        # A small budget can afford only cheap products, so these get a separate quota.
        best_value = find_top_indices(self.expected_share / mean_prices, _BEST_VALUE_CANDIDATES)
        self.candidates = np.concatenate([best_sellers, best_value])
        self.context = self._build_context(history.day)
        self._row_cache = _RowCache(np.full(len(mean_prices), -1, np.int32), np.empty((0, _FEATURE_COUNT), np.float32))

    def build_matrix(self, products: Ints) -> Floats32:
        """Return the features of `products`, with the shape `[feature, product]`."""
        cache = self._row_cache
        missing_products = products[cache.row_indices.take(products) < 0]
        if len(missing_products):
            cache = self._row_cache = self._extend_cache(cache, missing_products)
        return cache.rows.take(cache.row_indices.take(products), axis=0).T

    def get_group_shares(self, groups: Ints) -> Floats:
        """Return the sum of `expected_share` in each of `groups`, plus an epsilon that makes it a safe divisor."""
        return self._group_shares.take(groups) + 1e-9

    def compute_mean_paid(self, products: Ints) -> Floats:
        """Return the mean price paid for `products` in all windows, or the catalogue's price if there was no sale."""
        # Discounts are relative to earlier prices paid, since the catalogue's mean price also includes later sales.
        sales = self.recent_sales.take(products)
        means = self._recent_paid.take(products) / np.maximum(sales, 1)
        return np.maximum(np.where(sales, means, self._mean_prices.take(products)), _MIN_MEAN_PAID)

    def compute_discount(self, product: int) -> float:
        """Return the fraction by which the latest price paid for `product` is below the mean in all windows."""
        for paid, sales in zip(self._windows.paid, self._windows.sales[:-1], strict=True):
            if sales[product]:
                mean_paid = max(self._recent_paid.item(product) / self.recent_sales.item(product), _MIN_MEAN_PAID)
                return float(1 - paid.item(product) / sales.item(product) / mean_paid)
        return 0.0

    def _build_context(self, day: int) -> dict[str, float]:
        context = {
            "last_day_weight": self.last_day_trip_count / (self.last_day_trip_count + 5 * _PRIOR_TRIPS),
            "weekend": float(is_weekend(day)),
            "after_weekend": float(is_weekend(self.last_day)),
        }
        with limit_blas_threads():
            rates = self._windows.smoothing[:_RECENT_WINDOW_COUNT] @ self._windows.sales
            norms = np.sqrt(np.vecdot(rates, rates))
            cosines = rates @ rates[0] / (norms * norms[0])
        for age in range(1, _RECENT_WINDOW_COUNT):
            context[f"turnover_{age}"] = 1 - cosines.item(age)
        return context

    def _extend_cache(self, cache: _RowCache, products: Ints) -> _RowCache:
        # Once the calls have cost as much as the whole catalogue would, the day is busy enough to compute it all.
        if (cache.call_count + 1) * _CALL_COST_IN_PRODUCTS > len(cache.row_indices):
            products = np.flatnonzero(cache.row_indices < 0)
        row_indices = cache.row_indices.copy()
        row_indices[products] = len(cache.rows) + np.arange(len(products))
        rows = np.concatenate([cache.rows, np.ascontiguousarray(self._compute_matrix(products).T)])
        return _RowCache(row_indices, rows, cache.call_count + 1)

    def _compute_matrix(self, products: Ints) -> Floats32:
        sales = self._windows.sales.take(products, axis=1).astype(np.float64)
        groups = self.groups.get_indices(products)
        columns = self._compute_sales_columns(products, sales) | self._compute_price_columns(products, sales[:-1])
        group_rates = self._group_sales.take(groups) / self.recent_trip_count
        columns["group_sales"] = to_log_scale(interleave_groupings(self._group_shares.take(groups), group_rates))
        return stack_columns(columns | self._buyers.build_columns(products))

    def _compute_sales_columns(self, products: Ints, sales: Floats) -> Columns:
        smoothing = self._windows.smoothing
        basket_fractions = self._windows.basket_fractions.take(products, axis=1)
        log_rates, log_shares = to_log_scale(np.einsum("wr,krp->kwp", smoothing, np.array([sales, basket_fractions])))
        return {
            "rate_by_window": log_rates,
            "share_by_window": log_shares,
            "overall_rate": to_log_scale(sales[-1]),
            "expected_share": to_log_scale(self.expected_share[products]),
            "max_share": log_shares.max(axis=0),
            "min_share": log_shares.min(axis=0),
            "basket_size": np.log((self.recent_sales[products] + 3) / (basket_fractions[:-1].sum(axis=0) + 0.4)),
        }

    def _compute_price_columns(self, products: Ints, sales: Floats) -> Columns:
        mean_paid = self.compute_mean_paid(products)
        latest_paid = self._windows.paid.take(products, axis=1) / np.maximum(sales, 1)
        # A window without sales keeps the price of the next older one.
        older_paid = mean_paid
        for window_paid, has_no_sales in zip(latest_paid[::-1], sales[::-1] == 0, strict=True):
            np.putmask(window_paid, has_no_sales, older_paid)
            older_paid = window_paid
        changes = compute_clipped_price_change(latest_paid[:_RECENT_WINDOW_COUNT], mean_paid)
        max_paid = np.maximum(latest_paid.max(axis=0), mean_paid)
        return {
            "price_change_by_window": changes[::-1],
            "price_change_from_max": compute_clipped_price_change(latest_paid[0], max_paid),
            "log_price": self.log_price[products],
        }


def compute_clipped_price_change(paid: Floats | Floats32, reference: Floats) -> Floats:
    """Return the relative difference of `paid` from `reference`, clipped to limit the effect of outliers."""
    return np.minimum(np.maximum(paid / reference - 1, -_MAX_PRICE_CHANGE), _MAX_PRICE_CHANGE)


def _compute_smoothing_weights(trip_counts: list[int]) -> Floats:
    """Return the weights that shrink each window's estimate towards the next older one's, or towards the prior."""
    weights = np.eye(_WINDOW_COUNT + 1)
    for window in reversed(range(_WINDOW_COUNT)):
        weights[window] = (weights[window] + _PRIOR_TRIPS * weights[window + 1]) / (trip_counts[window] + _PRIOR_TRIPS)
    return weights[:-1]
