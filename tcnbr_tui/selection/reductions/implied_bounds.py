"""Tightens each item's bound, using the other items that its presence implies.

By the exchange argument in `dominance`, some optimal list contains, with each item, all the items that dominate it.
Under a cap, another member of a dominating item's group may block that item, so only its group is implied.
"""

import numpy as np

from tcnbr_tui.arrays import Floats, Ints, Mask
from tcnbr_tui.selection.problem import Problem
from tcnbr_tui.selection.reductions.relaxation import Relaxation

# The dominance matrix is quadratic in the number of items.
_MAX_ITEMS_FOR_ITEM_BOUNDS = 400
_MAX_ITEMS_FOR_GROUP_BOUNDS = 4000
# With fewer items, the search is faster than the comparison of their groups.
_MIN_ITEMS_FOR_GROUP_BOUNDS = 80


def compute_item_bounds(relaxation: Relaxation) -> Floats:
    """Return a bound for each item, such that some optimal list's value is within the bounds of all its items."""
    problem = relaxation.problem
    penalized_values = relaxation.compute_penalized_values()
    relaxed_list = relaxation.find_relaxed_list()
    last_slot_value = penalized_values[relaxed_list[-1]] if len(relaxed_list) == problem.k else 0.0
    overall_bound = relaxation.compute_constant_term() + penalized_values[relaxed_list].sum()
    if problem.caps or len(problem) > _MAX_ITEMS_FOR_ITEM_BOUNDS:
        return overall_bound + penalized_values - last_slot_value

    is_implied = _build_dominance_matrix(problem)
    np.fill_diagonal(is_implied, True)
    losses = np.minimum(penalized_values - last_slot_value, 0)
    item_table = np.array([losses, np.ones(len(problem)), problem.items.cost])
    implied_losses, implied_counts, implied_costs = item_table @ is_implied
    budget = np.inf if problem.budget is None else problem.budget
    is_feasible = (implied_counts <= problem.k) & (implied_costs <= budget)
    return np.where(is_feasible, overall_bound + implied_losses, -np.inf)


def filter_by_implied_groups(relaxation: Relaxation, mask: Mask, threshold: float) -> Mask:
    """Return `mask` without the items whose implied groups limit a list's value to at most `threshold`.

    This covers the problems for which `compute_item_bounds` ignores implications. Other masks are returned unchanged.
    """
    problem = relaxation.problem
    if not problem.caps and len(problem) <= _MAX_ITEMS_FOR_ITEM_BOUNDS:
        return mask
    if not relaxation.has_all_caps or not _MIN_ITEMS_FOR_GROUP_BOUNDS < mask.sum() <= _MAX_ITEMS_FOR_GROUP_BOUNDS:
        return mask

    groups = problem.caps[-1].groups if problem.caps else np.arange(len(problem))
    distinct_groups, group_rows = np.unique(groups[mask], return_inverse=True)
    is_implied = _merge_rows_by_group(_build_dominance_matrix(problem.select_items(mask)), group_rows)
    has_slots = np.add.reduce(is_implied, dtype=np.int16) < problem.k
    if problem.caps:
        implies_same_group = is_implied[group_rows, np.arange(len(group_rows))]
        has_slots &= ~implies_same_group | (problem.caps[-1].allowances[mask] > 1)

    # The item, and the best member of each implied group that the relaxed list lacks, replace the end of that list.
    penalized_values = relaxation.compute_penalized_values()
    relaxed_list = relaxation.find_relaxed_list()
    group_maxima = np.full(len(distinct_groups), -np.inf)
    np.maximum.at(group_maxima, group_rows, penalized_values[mask])
    is_missing = ~np.isin(distinct_groups, groups[relaxed_list])
    added_values, added_counts = np.array([group_maxima * is_missing, is_missing]) @ is_implied[:, has_slots]
    prefix_sums = np.append(0, penalized_values[relaxed_list].cumsum())
    retained_values = prefix_sums.take(problem.k - 1 - added_counts.astype(np.int64), mode="clip")

    indices = np.flatnonzero(mask)[has_slots]
    bounds = relaxation.compute_constant_term() + retained_values + added_values + penalized_values[indices]
    filtered_mask = np.zeros_like(mask)
    filtered_mask[indices] = bounds > threshold
    return filtered_mask


def _build_dominance_matrix(problem: Problem) -> Mask:
    """Return a matrix whose `[i, j]` says that item i dominates item j."""
    indices = np.arange(len(problem), dtype=np.int16)
    dominates = indices[:, None] < indices
    for limit in problem.limits:
        dominates &= limit.weights[:, None] <= limit.weights
    if problem.bundles:
        # An item in a bundle is never exchanged, since the list could lose its bonus.
        dominates[:, problem.bundled_indices] = False
    return dominates


def _merge_rows_by_group(matrix: Mask, row_groups: Ints) -> Mask:
    """Return the logical OR of each group's rows. Packing the rows into bits makes that many times faster."""
    order = row_groups.argsort()
    packed_rows = np.packbits(matrix, axis=1)[order]
    group_offsets = np.flatnonzero(np.diff(row_groups[order], prepend=-1))
    merged_rows = np.bitwise_or.reduceat(packed_rows, group_offsets)
    return np.unpackbits(merged_rows, axis=1, count=matrix.shape[1]).view(np.bool_)
