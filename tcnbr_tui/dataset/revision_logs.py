"""Logs of how each product's mean price, mean cost and category changed as the lines accumulated.

A revision log is an array with three rows: the day, the product, and the product's value over all lines up to and
including that day. It is in day order, and has a column only where the value changed.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tcnbr_tui.arrays import Floats, Ints, argsort_by_key

RevisionLog = NDArray[np.int32] | Ints
"""It has 32-bit elements unless an amount needs more."""

_DAY, _PRODUCT = 0, 1
_NO_VALUE = np.iinfo(np.int64).min
# Summation error can leave an exact half slightly low, and it must still round up.
_ROUNDING_TOLERANCE = 1e-7


def round_half_up(amounts: Floats) -> Ints:
    """Round `amounts` to integers, with halves rounded up."""
    return np.floor(amounts + 0.5 + _ROUNDING_TOLERANCE).astype(np.int64)


def log_mean_revisions(days: Ints, products: Ints, amounts: Floats) -> RevisionLog:
    """Return the revision log of each product's rounded mean amount.

    Args:
        days: The day of each line.
        products: The product of each line.
        amounts: The amount of each line, or NaN if it is unknown.
    """
    totals = np.zeros(products.max() + 1)
    counts = np.zeros(len(totals))

    def add_lines(lines: Ints, day_products: Ints) -> Ints:
        np.add.at(totals, products[lines], amounts[lines])
        np.add.at(counts, products[lines], 1.0)
        return round_half_up(totals[day_products] / counts[day_products])

    return _log_revisions(days, products, np.flatnonzero(~np.isnan(amounts)), add_lines)


def log_mode_revisions(days: Ints, products: Ints, labels: Ints) -> RevisionLog:
    """Return the revision log of each product's most frequent label. Ties go to the lowest label.

    Args:
        days: The day of each line.
        products: The product of each line.
        labels: The label index of each line, which is negative if it has none.
    """
    label_count = max(int(labels.max()), 0) + 1
    line_pairs = products * label_count + np.maximum(labels, 0)
    pairs, _ = np.unique(line_pairs, return_counts=True)
    counts = np.zeros(len(pairs), np.int64)
    best_keys = np.zeros(products.max() + 1, np.int64)

    def add_lines(lines: Ints, day_products: Ints) -> Ints:
        day_pairs, day_counts = np.unique(line_pairs[lines], return_counts=True)
        pair_indices = pairs.searchsorted(day_pairs)
        counts[pair_indices] += day_counts
        pair_products, pair_labels = np.divmod(day_pairs, label_count)
        # The largest key has the highest count, and among equal counts the lowest label.
        np.maximum.at(best_keys, pair_products, counts[pair_indices] * label_count - pair_labels)
        return -best_keys[day_products] % label_count

    return _log_revisions(days, products, np.flatnonzero(labels >= 0), add_lines)


def _log_revisions(days: Ints, products: Ints, lines: Ints, add_lines: Callable[[Ints, Ints], Ints]) -> RevisionLog:
    """Pass each day's `lines` and their distinct products to `add_lines`, which returns those products' values."""
    lines = lines[argsort_by_key(days[lines])]
    lines_by_day = np.split(lines, np.flatnonzero(np.diff(days[lines])) + 1) if len(lines) else []
    values = np.full(products.max() + 1, _NO_VALUE)
    revisions = [np.empty((3, 0), np.int64)]
    for day_lines in lines_by_day:
        day_products, _ = np.unique(products[day_lines], return_counts=True)  # Faster than without counts.
        new_values = add_lines(day_lines, day_products)
        day_revisions = np.array([np.full(len(day_products), days[day_lines[0]]), day_products, new_values])
        revisions.append(day_revisions[:, new_values != values[day_products]])
        values[day_products] = new_values
    log = np.concatenate(revisions, axis=1)
    return log.astype(np.int32) if np.abs(log).max(initial=0) < 2**31 else log


def has_revisions_from(revisions: RevisionLog | None, day: int) -> bool:
    """Return whether any of `revisions` is dated `day` or later."""
    return revisions is not None and bool((revisions[_DAY, -1:] >= day).any())


def apply_revisions(revisions: RevisionLog | None, day: int, defaults: Ints) -> Ints:
    """Return each product's latest value before `day`, or its element of `defaults` if it has none."""
    values = defaults.copy()
    if revisions is not None:
        _, products, new_values = revisions[:, : revisions[_DAY].searchsorted(day)]
        # Of several assignments to one index, the last takes effect.
        values[products] = new_values
    return values


def select_revisions(revisions: RevisionLog | None, products: Ints) -> RevisionLog | None:
    """Return the revisions of `products`, which must be ascending, with each product replaced by its index there."""
    if revisions is None:
        return None
    selected = revisions[:, np.isin(revisions[_PRODUCT], products)]
    selected[_PRODUCT] = products.searchsorted(selected[_PRODUCT])
    return selected
