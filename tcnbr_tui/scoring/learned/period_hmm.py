"""Infers when each trip took place, for data that has only the order of each customer's trips.

Promotions change over time, so a basket's contents are evidence of its date. The model is a left-to-right hidden Markov
model whose states are periods of time, each with its own distribution over products. Baum–Welch fits it by alternating
between the trips' posteriors over periods and the periods' product distributions.
"""

from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import csr_array

from tcnbr_tui.arrays import reindex_densely
from tcnbr_tui.dataset.history import History
from tcnbr_tui.dataset.purchases import Purchases
from tcnbr_tui.scoring.learned.columns import Floats32

PERIOD_COUNT = 48

_ITERATION_COUNT = 12
# A trip's likelihood uses only the other folds' sales. Otherwise the trip would reinforce its initial period.
_FOLD_COUNT = 8
_PRIOR_SALES = 10 / PERIOD_COUNT
_SMOOTHING_KERNEL = gaussian_filter1d(np.eye(PERIOD_COUNT, dtype=np.float32), 0.7, mode="nearest")
# A product that one customer buys repeatedly is weak evidence of the date, so its weight is count ** this.
_REPEAT_EXPONENT = -0.7
_TRANSITIONS = (np.triu(np.ones((PERIOD_COUNT, PERIOD_COUNT)), 1) + np.eye(PERIOD_COUNT) / 2).astype(np.float32)
_EPSILON = 1e-12


class PeriodHMM:
    """The model fitted to one history.

    Attributes:
        posteriors: The probability of each `[trip, period]`.
        lifts: For each `[product, period]`, the ratio of the product's share in the period to its overall share.
        overall_shares: Each product's share of the sales in all periods.
    """

    def __init__(self, history: History) -> None:
        purchases = history.purchases
        baskets = _build_basket_matrix(purchases, len(history.catalogue))
        trip_folds = reindex_densely(purchases.trip_customer)[1] % _FOLD_COUNT
        trips_by_fold = [np.flatnonzero(trip_folds == fold) for fold in range(_FOLD_COUNT)]
        folds = [(trips, baskets[trips]) for trips in trips_by_fold]
        day_offsets = np.unique(purchases.trip_day, return_index=True)[1].tolist()
        day_slices = [slice(start, stop) for start, stop in pairwise([*day_offsets, purchases.trip_count])]

        likelihoods = np.ones((purchases.trip_count, PERIOD_COUNT), np.float32)
        for _ in range(_ITERATION_COUNT):
            posteriors = _run_forward_backward(purchases, day_slices, likelihoods)
            sales_by_fold = [fold_baskets.T @ posteriors[trips] for trips, fold_baskets in folds]
            sales = np.sum(sales_by_fold, axis=0)
            for (trips, fold_baskets), fold_sales in zip(folds, sales_by_fold, strict=True):
                log_likelihoods = fold_baskets @ np.log(_compute_lifts(np.maximum(sales - fold_sales, 0)))
                likelihoods[trips] = np.exp(log_likelihoods - log_likelihoods.max(axis=1, keepdims=True)) + _EPSILON

        self.posteriors = _run_forward_backward(purchases, day_slices, likelihoods)
        sales = baskets.T @ self.posteriors
        self.lifts = _compute_lifts(sales)
        self.overall_shares: Floats32 = sales.sum(axis=1) / sales.sum()


def _build_basket_matrix(purchases: Purchases, product_count: int) -> csr_array:
    """Return the `[trip, product]` matrix, with repeat purchases downweighted."""
    _, item_pairs, pair_counts = np.unique(purchases.get_item_pairs(), return_inverse=True, return_counts=True)
    weights = (pair_counts**_REPEAT_EXPONENT).astype(np.float32)[item_pairs]
    return csr_array((weights, purchases.item_product, purchases.trip_start), (purchases.trip_count, product_count))


def _compute_lifts(sales: Floats32) -> Floats32:
    """Convert `[product, period]` sales to smoothed lifts whose share-weighted mean is 1 in each period."""
    sales = sales @ _SMOOTHING_KERNEL
    overall_shares = sales.sum(axis=1) / (sales.sum() + _EPSILON)
    lifts = (sales + _PRIOR_SALES) / (np.outer(overall_shares, sales.sum(axis=0)) + _PRIOR_SALES)
    return lifts / (overall_shares @ lifts + _EPSILON)


def _run_forward_backward(purchases: Purchases, day_slices: list[slice], likelihoods: Floats32) -> Floats32:
    """Return the `[trip, period]` posteriors. A customer has at most one trip a day, so each day is one vector step."""
    posteriors = np.empty_like(likelihoods)
    forward = np.ones((purchases.trip_customer.max() + 1, PERIOD_COUNT), np.float32)
    # Every customer has one more trip, the one to predict, so the last observed trip needs an outgoing transition.
    backward = forward * _TRANSITIONS.sum(axis=1)
    for trips in day_slices:
        customers = purchases.trip_customer[trips]
        posteriors[trips] = _normalize_rows(forward[customers] * likelihoods[trips])
        forward[customers] = posteriors[trips] @ _TRANSITIONS + _EPSILON
    for trips in reversed(day_slices):
        customers = purchases.trip_customer[trips]
        posteriors[trips] = _normalize_rows(posteriors[trips] * backward[customers])
        backward[customers] = _normalize_rows((backward[customers] * likelihoods[trips]) @ _TRANSITIONS.T) + _EPSILON
    return posteriors


def _normalize_rows(weights: Floats32) -> Floats32:
    return weights / weights.sum(axis=1, keepdims=True)
