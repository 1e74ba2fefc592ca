"""Array type aliases, and the sorting and indexing routines that several packages share."""

from collections.abc import Callable
from math import inf, isnan

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def concatenate_ranges(starts: Ints, stops: Ints) -> Ints:
    """Return the concatenation of `range(start, stop)` for each pair of `starts` and `stops`."""
    lengths = stops - starts
    offsets = (stops - lengths.cumsum()).repeat(lengths)
    return offsets + np.arange(len(offsets))


def sum_segments(values: Floats, lengths: Ints) -> Floats:
    """Return the sum of each consecutive segment of `values`. All `lengths` must be positive."""
    return np.add.reduceat(values, lengths.cumsum() - lengths)


def reindex_densely(indices: Ints) -> tuple[Ints, Ints]:
    """Return `np.unique(indices, return_inverse=True)` for small non-negative `indices`, without a sort."""
    is_used = np.zeros(indices.max(initial=-1) + 1, bool)
    is_used[indices] = True
    return np.flatnonzero(is_used), (is_used.cumsum() - 1).take(indices)


def _sort_packed_pairs(keys: Ints, labels: Ints | None = None) -> Ints:
    """Pack each key into the high 32 bits and its label, by default its index, into the low 32 bits, and sort."""
    # The operations are in place, because a large store has millions of keys.
    pairs = np.left_shift(keys, 32, dtype=np.int64)
    pairs |= np.arange(len(keys)) if labels is None else labels
    pairs.sort()
    return pairs


def argsort_by_key(keys: Ints) -> Ints:
    """Return a stable ascending argsort of 32-bit `keys`, several times as fast as NumPy's."""
    return _sort_packed_pairs(keys) & 0xFFFFFFFF


class InvertedIndex:
    """Maps each integer key to the sorted indices at which it occurs, in compressed sparse row layout.

    Args:
        keys: Values from 0 to `key_count` - 1.
        key_count: The number of possible keys.
        labels: If given, a lookup returns `labels[i]` instead of the index `i`.
    """

    def __init__(self, keys: Ints, key_count: int, labels: Ints | None = None) -> None:
        pairs = _sort_packed_pairs(keys, labels)
        max_entry = len(keys) if labels is None else labels.max(initial=0)
        self.entries: NDArray[np.integer] = pairs.astype(np.uint16 if max_entry < 2**16 else np.uint32)
        self.offsets = pairs.searchsorted(np.arange(key_count + 1) << 32)

    def __getitem__(self, key: int) -> Ints:
        return self.entries[self.offsets[key] : self.offsets[key + 1]].astype(np.int64)

    def lookup_many(self, keys: Ints) -> tuple[Ints, Ints]:
        """Return the concatenated entries of `keys`, and the number of entries of each key."""
        starts, stops = self.offsets[keys], self.offsets[keys + 1]
        return self.entries.take(concatenate_ranges(starts, stops)).astype(np.int64), stops - starts


def argsort_descending(keys: Floats) -> Ints:
    """Return the indices of `keys` in descending order, with ties broken by index."""
    # Reinterpret the negated floats as integers with the same order.
    bits = (0.0 - keys).view(np.int64)
    bits ^= bits >> 63 & np.iinfo(np.int64).max
    # One integer sort of the leading bits and the index gives a nearly sorted order, on which a stable sort is fast.
    index_mask = (1 << len(keys).bit_length()) - 1
    approximate_order = np.sort(bits & ~index_mask | np.arange(len(keys))) & index_mask
    return approximate_order[(-keys.take(approximate_order)).argsort(kind="stable")]


def argsort_top_k(count: int, keys: Ints | Floats, tie_break: Callable[[Ints], Floats] | None = None) -> Ints:
    """Return the indices of the `count` largest keys in descending order, without sorting the rest.

    Args:
        count: The maximum number of indices.
        keys: The sort keys. NaN keys are excluded.
        tie_break: Maps indices to descending secondary keys. Remaining ties are broken by index.
    """
    # The threshold of a short prefix is a lower bound, and cheaply excludes most keys.
    candidates = (keys >= get_top_k_threshold(count, keys[: 16 * count])).nonzero()[0]
    if len(candidates) > 8 * count:
        candidates = candidates[keys[candidates] >= get_top_k_threshold(count, keys[candidates])]
    sort_keys = (-keys[candidates],) if tie_break is None else (-tie_break(candidates), -keys[candidates])
    return candidates[np.lexsort(sort_keys)[:count]]


def get_top_k_threshold(count: int, keys: Ints | Floats) -> float:
    """Return the `count`-th largest key, or minus infinity if fewer than `count` keys are not NaN."""
    if not 0 < count <= len(keys):
        return -inf
    negated_keys = -keys
    negated_keys.partition(count - 1)
    threshold = -negated_keys.item(count - 1)
    return -inf if isnan(threshold) else threshold
