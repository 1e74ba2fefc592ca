"""Extends `learned-local` for data that has only the order of each customer's trips.

Such a day mixes trips from many real dates, so `PeriodHMM` replaces the recent-sales signal. Such data usually has no
categories either, so `PureSVD` supplies product similarity.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array
from sklearn.utils.extmath import randomized_svd

from tcnbr_tui.arrays import Floats, Ints, reindex_densely
from tcnbr_tui.dataset.history import History
from tcnbr_tui.scoring.learned.checkpoints import LocalModelSource
from tcnbr_tui.scoring.learned.columns import Columns, Floats32, stack_columns, to_log_scale
from tcnbr_tui.scoring.learned.customer_features import CustomerFeatures
from tcnbr_tui.scoring.learned.period_hmm import PERIOD_COUNT, PeriodHMM

_SVD_RANKS = (16, 64)
_SVD_PRIOR_COUNT = 3

_PERIOD_TIMES = np.arange(PERIOD_COUNT) / PERIOD_COUNT
_DELAYS = _PERIOD_TIMES - _PERIOD_TIMES[:, None]
# The delay from the latest trip to the next is unknown, so the network gets the features under several priors.
_DELAY_PRIORS = {
    "same_period": _DELAYS == 0,
    "exponential": (_DELAYS >= 0) * np.exp(-8 * np.abs(_DELAYS)),
    "uniform": _DELAYS >= 0,
}
_DELAY_TRANSITIONS = np.array([prior / prior.sum(axis=1, keepdims=True) for prior in _DELAY_PRIORS.values()])

# The days of the validation trip, the last trip and the next trip each get a checkpoint.
_FINAL_DAY_COUNT = 3
_MAX_TRAINING_TRIPS = 16_000
_TRAINING_DAY_COUNT = 20


class PureSVD:
    """PureSVD (Cremonesi et al., RecSys 2010) of the customer-by-product matrix, with popular products damped."""

    def __init__(self, history: History) -> None:
        purchases = history.purchases
        product_count = len(history.catalogue)
        # The matrix has only the customers and products seen so far, so that later lines cannot affect it.
        rows = purchases.expand_to_items(reindex_densely(purchases.trip_customer)[1])
        sold_products, columns = reindex_densely(purchases.item_product)
        matrix = csr_array((np.ones(len(columns), np.float32), (rows, columns))).sqrt()
        self._damping = np.ones(product_count, np.float32)
        self._damping[sold_products] = (matrix.sum(axis=0) + _SVD_PRIOR_COUNT) ** -0.25
        row_scales = (matrix.sum(axis=1) + _SVD_PRIOR_COUNT) ** -0.5
        matrix = diags_array(row_scales) @ matrix @ diags_array(self._damping[sold_products])

        max_rank = _SVD_RANKS[-1]
        _, _, components = randomized_svd(matrix, min(max_rank, *matrix.shape), n_iter=4, random_state=0)
        self._factors = np.zeros((product_count, max_rank), np.float32)
        self._factors[sold_products, : len(components)] = components.T

    def compute_affinities(self, purchased_products: Ints, products: Ints) -> list[Floats]:
        """Return the reconstruction of `products` from a customer's other purchases, at each of two ranks.

        Args:
            purchased_products: The product of each of the customer's items.
            products: The products to score. Each one's own purchases are excluded from its affinity.
        """
        distinct_products, counts = np.unique(purchased_products, return_counts=True)
        root_counts = np.sqrt(counts)
        weights = np.zeros(len(self._damping))
        weights[distinct_products] = (
            root_counts * self._damping[distinct_products] / (root_counts.sum() + _SVD_PRIOR_COUNT)
        )
        factors = self._factors[products]
        embedding = weights[distinct_products] @ self._factors[distinct_products]
        leave_one_out_embeddings = embedding - weights[products, None] * factors
        terms = factors * leave_one_out_embeddings / self._damping[products, None]
        return [terms[:, :rank].sum(axis=1) for rank in _SVD_RANKS]


class UndatedFeatures(CustomerFeatures):
    """`CustomerFeatures`, followed by those from `PeriodHMM` and `PureSVD`."""

    def __init__(self, history: History, customer: int) -> None:
        super().__init__(history, customer)
        self._hmm = history.derived(PeriodHMM)
        posteriors = self._hmm.posteriors[self.trips]
        latest_posterior = posteriors[-1] if len(posteriors) else np.full(PERIOD_COUNT, 1 / PERIOD_COUNT)
        self._next_posteriors = latest_posterior @ _DELAY_TRANSITIONS

        totals = self.by_product
        item_lifts = (posteriors[self.item_trips] * self._hmm.lifts[self.item_products]).sum(axis=1)
        self._mean_log_lifts = totals.sum_by_slot(np.log(item_lifts)) / np.maximum(totals.counts, 1)
        trip_weights = np.exp(3 * (posteriors @ _PERIOD_TIMES - 1))
        self._period_recency = totals.sum_by_slot(trip_weights[self.item_trips])

        mean_time = latest_posterior @ _PERIOD_TIMES
        self.context["latest_time_mean"] = mean_time
        self.context["latest_time_deviation"] = np.sqrt(latest_posterior @ (_PERIOD_TIMES - mean_time) ** 2)

    def build_matrix(self, products: Ints) -> Floats32:
        """Return the features of `products`, with the shape `[feature, product]`."""
        period_shares = self._hmm.lifts[products] * self._hmm.overall_shares[products, None]
        slots = self.by_product.slots[products]
        columns: Columns = {}
        for prior_name, posterior in zip(_DELAY_PRIORS, self._next_posteriors, strict=True):
            columns[f"next_share_{prior_name}"] = to_log_scale(period_shares @ posterior)
        columns |= {
            "final_eighth_share": to_log_scale(period_shares[:, -PERIOD_COUNT // 8 :].mean(axis=1)),
            "final_period_share": to_log_scale(period_shares[:, -1]),
            "max_period_share": to_log_scale(period_shares.max(axis=1)),
            "lift_when_bought": self._mean_log_lifts[slots],
            "period_recency": np.sqrt(self._period_recency[slots]),
        }
        affinities_by_rank = self.history.derived(PureSVD).compute_affinities(self.item_products, products)
        for rank, affinities in zip(_SVD_RANKS, affinities_by_rank, strict=True):
            columns[f"svd_affinity_{rank}"] = np.arcsinh(300 * affinities)
        return np.concatenate([super().build_matrix(products), stack_columns(columns)])


class UndatedModelSource(LocalModelSource):
    """Local networks for an end-aligned store, in which the last few days hold most of the trips."""

    features_type = UndatedFeatures
    cache_subdirectory = "models/undated"
    min_calibration_day_count = 1

    def select_checkpoint(self, day: int) -> int:
        """Return all trips before each of the final days, and otherwise the usual checkpoint."""
        if day <= self._store.next_day - _FINAL_DAY_COUNT:
            return super().select_checkpoint(day)
        return self._count_trips_before(day)

    def _sample_trips(self, trips: Ints) -> Ints:
        """Return the latest trips, on few days, since each day needs its own `PeriodHMM`."""
        trip_days = self._store.purchases.trip_day[trips]
        return trips[trip_days > trip_days[-1] - _TRAINING_DAY_COUNT][-_MAX_TRAINING_TRIPS:]
