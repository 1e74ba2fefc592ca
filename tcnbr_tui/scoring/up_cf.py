"""UP-CF@r (Faggioli et al., UMAP 2020)."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tcnbr_tui.arrays import Floats
from tcnbr_tui.dataset.history import History
from tcnbr_tui.scoring.hyperparameters import UpCfConfig
from tcnbr_tui.scoring.neighbours import NeighbourScorer, find_nearest_indices, get_positive_entries, sum_rows
from tcnbr_tui.scoring.protocol import Forecast, describe_missing_history


class _Matrices(NamedTuple):
    has_bought: csr_array
    """Binary, with a row for each customer."""
    buyers: csr_array
    """The transpose of `has_bought`."""
    normalizers: Floats
    """Each customer's number of distinct products, to the power `1 - asymmetry`."""
    recent_rates: csr_array
    """The fraction of each customer's recent trips that contain each product."""


class UpCfScorer(NeighbourScorer[UpCfConfig]):
    """Sums the recent purchase rates of similar customers, weighted by asymmetric cosine similarity."""

    config_type = UpCfConfig

    def score(self, history: History, customer: int) -> Forecast:
        """Score the products recently bought by the most similar customers, who include `customer`."""
        config = self.config
        matrices = history.derived(self._build_matrices)
        products, ones = get_positive_entries(matrices.has_bought, customer)
        overlaps = ones @ matrices.buyers[products]
        candidates = np.flatnonzero(overlaps > 0)
        normalizers = len(products) ** float(config.asymmetry) * matrices.normalizers[candidates]
        similarities = overlaps[candidates] / normalizers

        neighbour_count = len(candidates) if config.neighbour_count == "all" else config.neighbour_count
        nearest = find_nearest_indices(-similarities, neighbour_count)
        scores = similarities[nearest] ** float(config.locality) @ matrices.recent_rates[candidates[nearest]]
        return Forecast(
            history, customer, np.where(scores > 0, scores, np.nan), describe_missing_history(history, customer)
        )

    def _build_matrices(self, history: History) -> _Matrices:
        ranks, trip_counts = self.layout.get_trip_ranks(history)
        recent_counts = np.minimum(trip_counts, self.config.recent_trip_count)
        is_recent = ranks >= trip_counts - recent_counts
        recent_rates = self.layout.build_matrix(history, is_recent / recent_counts)

        has_bought = self.layout.build_matrix(history, np.ones(len(ranks)))
        np.minimum(has_bought.data, 1, out=has_bought.data)
        product_counts = np.maximum(sum_rows(has_bought, has_bought.data), 1)
        normalizers = product_counts ** (1 - float(self.config.asymmetry))
        return _Matrices(has_bought, self.layout.transpose_matrix(has_bought), normalizers, recent_rates)
