"""Array types and helpers that the feature modules share."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tcnbr_tui.arrays import Floats, Ints

Floats32 = NDArray[np.float32]

Columns = dict[str, NDArray[Any]]
"""Features by name, with the products on the last axis. Any other axes hold several related features.

A network identifies its inputs by order, so reordering these invalidates every saved model.
"""

MIN_SHARE = 3e-5
"""Added to a share before taking its logarithm."""

_SAMPLE_STRIDE = 8


def stack_columns(columns: Columns) -> Floats32:
    """Return a matrix with the shape `[feature, product]`."""
    arrays = list(columns.values())
    feature_count = sum([prod(array.shape[:-1]) for array in arrays])
    return np.concatenate(arrays, axis=None, dtype=np.float32).reshape(feature_count, arrays[0].shape[-1])


def sum_by_key(keys: Ints, amounts: ArrayLike | None, key_count: int) -> Floats:
    """Return the sum of `amounts` for each key below `key_count`, or the key's frequency if `amounts` is None."""
    return np.bincount(keys, amounts, key_count).astype(np.float64, copy=False)


def assign_slots(keys: Ints, key_count: int) -> tuple[NDArray[np.int32], Ints]:
    """Map sparse keys to dense slots, so that per-key totals fit an array of length `len(keys) + 1`.

    A key's slot is the 1-based index of one of its occurrences in `keys`. All absent keys share slot 0.

    Returns:
        The slot of every key below `key_count`, and the slot of each element of `keys`.
    """
    slot_by_key = np.zeros(key_count, np.int32)
    slot_by_key[keys] = np.arange(1, len(keys) + 1)
    return slot_by_key, slot_by_key[keys].astype(np.int64)


def to_log_scale(shares: NDArray[np.floating]) -> Floats32:
    """Return the logarithm of `shares`, smoothed so that it is finite at 0 and flat among negligible shares."""
    return np.log(np.add(shares, MIN_SHARE, dtype=np.float32))


def find_top_indices(values: Floats, max_count: int) -> Ints:
    """Return the indices of up to `max_count` of the largest positive values, excluding all ties at the cutoff."""
    is_selected = values > 0
    if np.count_nonzero(is_selected) > _SAMPLE_STRIDE * _SAMPLE_STRIDE * max_count:
        # The cutoff of a sample is a lower bound, and cheaply excludes most values.
        is_selected &= values >= _find_cutoff(values[::_SAMPLE_STRIDE], max_count)
    (indices,) = is_selected.nonzero()
    if len(indices) <= max_count:
        return indices
    selected_values = values[indices]
    return indices[selected_values > _find_cutoff(selected_values, max_count)]


def _find_cutoff(values: Floats, max_count: int) -> float:
    return float(np.partition(values, -max_count - 1)[-max_count - 1])
