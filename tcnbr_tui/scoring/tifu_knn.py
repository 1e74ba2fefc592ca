"""TIFU-KNN (Hu et al., SIGIR 2020)."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tcnbr_tui.arrays import Floats
from tcnbr_tui.dataset.history import GUEST, History
from tcnbr_tui.scoring.hyperparameters import TifuKnnConfig
from tcnbr_tui.scoring.neighbours import NeighbourScorer, find_nearest_indices, get_positive_entries, sum_rows
from tcnbr_tui.scoring.protocol import Forecast


class _CustomerVectors(NamedTuple):
    by_customer: csr_array
    by_product: csr_array
    squared_norms: Floats


class TifuKnnScorer(NeighbourScorer[TifuKnnConfig]):
    """Mixes a customer's time-decayed basket vector with the mean vector of their nearest neighbours."""

    config_type = TifuKnnConfig

    def score(self, history: History, customer: int) -> Forecast:
        """Score the products that `customer` or their neighbours by Euclidean distance have bought."""
        vectors = history.derived(self._build_vectors)
        products, values = get_positive_entries(vectors.by_customer, customer)
        # The customer's own squared norm is a constant term of every squared distance, so it is omitted.
        distances = vectors.squared_norms - 2 * (values @ vectors.by_product[products])
        if customer != GUEST:
            distances[customer] = np.inf
        neighbours = find_nearest_indices(distances, self.config.neighbour_count)

        own_weight = float(self.config.own_weight)
        neighbour_weights = np.full(len(neighbours), (1 - own_weight) / max(len(neighbours), 1))
        scores = neighbour_weights @ vectors.by_customer[neighbours]
        scores[products] += own_weight * values
        return Forecast(history, customer, np.where(scores > 0, scores, np.nan))

    def _build_vectors(self, history: History) -> _CustomerVectors:
        matrix = self.layout.build_matrix(history, self._compute_trip_weights(history))
        squared_norms = sum_rows(matrix, matrix.data**2)
        # An infinite norm excludes the customers who have no earlier trip.
        squared_norms = np.where(squared_norms > 0, squared_norms, np.inf)
        return _CustomerVectors(matrix, self.layout.transpose_matrix(matrix), squared_norms)

    def _compute_trip_weights(self, history: History) -> Floats:
        """Return each trip's weight in its customer's vector: both decays over the group size and group count."""
        ranks, trip_counts = self.layout.get_trip_ranks(history)
        max_group_count = self.config.group_count
        group_counts = np.minimum(trip_counts, max_group_count)
        # When the trips do not divide evenly, the newest groups have one more trip each.
        small_group_sizes, large_group_counts = np.divmod(trip_counts, group_counts)
        small_group_counts = group_counts - large_group_counts
        ranks_in_large_groups = ranks - small_group_counts * small_group_sizes
        is_in_large_group = ranks_in_large_groups >= 0
        groups = np.where(
            is_in_large_group,
            small_group_counts + ranks_in_large_groups // (small_group_sizes + 1),
            ranks // small_group_sizes,
        )
        basket_decays = float(self.config.basket_decay) ** (trip_counts - 1 - ranks)
        group_decays = float(self.config.group_decay) ** (max_group_count - 1 - groups)
        return basket_decays * group_decays / (small_group_sizes + is_in_large_group) / group_counts
