"""Sparse customer-by-product matrices as of a day, and the base class of the nearest-neighbour scorers."""

from functools import lru_cache
from typing import Generic, Self, TypeVar

import numpy as np
from scipy.sparse import csr_array

from tcnbr_tui.arrays import Floats, Ints
from tcnbr_tui.config.options import OptionSet
from tcnbr_tui.dataset.history import GUEST, History
from tcnbr_tui.dataset.purchases import LOW_32_BITS
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import InternalError
from tcnbr_tui.progress import ProgressCallback
from tcnbr_tui.scoring.protocol import Scorer

_Config = TypeVar("_Config", bound=OptionSet)


class InteractionLayout:
    """The sparsity pattern of a store's customer-by-product matrix.

    The pattern is sorted once for the whole store, so that building a day's matrix only sums that day's earlier items.
    A pair that is first bought later is an explicit zero until then.
    """

    def __init__(self, store: Store) -> None:
        self._shape = len(store.customers), len(store.catalogue)
        pairs, item_entries = np.unique(store.purchases.get_item_pairs(), return_inverse=True)
        # With 32-bit indices, the layout takes half the memory.
        self._item_entries = item_entries.astype(np.int32)
        coordinates = (pairs >> 32).astype(np.int32), (pairs & LOW_32_BITS).astype(np.int32)
        # The value of each entry is its own index, so the transpose holds the permutation between the two layouts.
        self._pattern = csr_array((np.arange(len(pairs), dtype=np.int32), coordinates), self._shape)
        self._transposed_pattern = self._pattern.T.tocsr()

    def get_trip_ranks(self, history: History) -> tuple[Ints, Ints]:
        """Return each earlier trip's 0-based rank among its customer's trips, and that customer's trip count."""
        customers = history.purchases.trip_customer
        return history.trip_ranks.astype(np.int64), np.bincount(customers)[customers]

    def build_matrix(self, history: History, trip_weights: Floats) -> csr_array:
        """Return the matrix whose row for a customer is the weighted sum of their binary basket vectors."""
        item_weights = history.purchases.expand_to_items(trip_weights)
        values = np.bincount(self._item_entries[: len(item_weights)], item_weights, self._pattern.nnz)
        values = values.astype(np.float64, copy=False)
        return csr_array((values, self._pattern.indices, self._pattern.indptr), self._shape)

    def transpose_matrix(self, matrix: csr_array) -> csr_array:
        """Return the transpose of a result of `build_matrix` in CSR format, without sorting again."""
        pattern = self._transposed_pattern
        return csr_array((matrix.data[pattern.data], pattern.indices, pattern.indptr), pattern.shape)


_get_layout = lru_cache(maxsize=1)(InteractionLayout)


class NeighbourScorer(Scorer, Generic[_Config]):
    """Base class of the scorers that aggregate the purchases of similar customers.

    Attributes:
        config_type: The subclass's hyperparameter class.
        layout: The store's sparsity pattern, which all neighbour scorers share.
        config: The hyperparameters.
    """

    config_type: type[_Config]

    def __init__(self, layout: InteractionLayout, config: _Config) -> None:
        self.layout = layout
        self.config = config

    @classmethod
    def create(cls, store: Store, progress: ProgressCallback) -> Self:
        """Index `store`, and use the default hyperparameters."""
        return cls(_get_layout(store), cls.config_type())

    def replace_hyperparameters(self, config: OptionSet | None) -> Self:
        """Return a scorer with the same layout and `config`, or the defaults if it is None."""
        if config is None:
            config = self.config_type()
        if not isinstance(config, self.config_type):
            raise InternalError(f"config must be a {self.config_type.__name__}, not {type(config).__name__}.")
        return type(self)(self.layout, config)


def find_nearest_indices(distances: Floats, count: int) -> Ints:
    """Return the indices of the `count` smallest finite distances, unordered. Ties at the cutoff go to the lowest."""
    if count >= len(distances):
        return np.flatnonzero(distances < np.inf)
    cutoff = np.partition(distances, count - 1)[count - 1]
    below_cutoff = np.flatnonzero(distances < cutoff)
    at_cutoff = np.flatnonzero((distances == cutoff) & (cutoff < np.inf))
    return np.concatenate([below_cutoff, at_cutoff])[:count]


def sum_rows(matrix: csr_array, values: Floats) -> Floats:
    """Return the row sums of `matrix` with `values` in place of its stored values."""
    return csr_array((values, matrix.indices, matrix.indptr), matrix.shape) @ np.ones(matrix.shape[1])


def get_positive_entries(matrix: csr_array, row: int) -> tuple[Ints, Floats]:
    """Return the column indices and values of the positive entries in `row`. The row `GUEST` has none."""
    entries = slice(0) if row == GUEST else slice(matrix.indptr[row], matrix.indptr[row + 1])
    is_positive = matrix.data[entries] > 0
    return matrix.indices[entries][is_positive], matrix.data[entries][is_positive]
