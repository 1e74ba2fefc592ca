"""Removes the items that enough other items dominate.

Sort the items by descending value. An item is dominated when k earlier items, which the caps allow together, each weigh
no more than it in every limit. A list that contains it has at most k − 1 other items, so one of those k can replace it
with no loss of value. Repeating that exchange ends in an optimal list without any dominated item.

Under c caps whose groups overlap, each of the list's other items can block c replacements, so c·(k − 1) + 1 dominating
items are required. A product in a bundle is never removed, because the exchange could lose its bonus.
"""

from bisect import insort
from collections.abc import Iterable, Iterator
from functools import lru_cache
from math import inf
from operator import itemgetter

import numpy as np

from tcnbr_tui.arrays import Ints, Mask, argsort_top_k
from tcnbr_tui.selection.problem import QUANTITY_CAP, Problem, Solution, SolveStatus, filter_by_caps

_MAX_FULL_SORT_SIZE = 1000
_MIN_BLOCK_SIZE = 16


@lru_cache(maxsize=1)
def remove_dominated_items(problem: Problem) -> Problem:
    """Return a subproblem with the same optimum, with its items sorted by descending value.

    The last one is cached, since `core` repeats the call after `fixing` has found a tie.
    """
    is_pending = problem.get_feasible_item_mask()
    pending = is_pending.nonzero()[0]
    is_sorted = len(pending) <= _MAX_FULL_SORT_SIZE
    if is_sorted:
        pending = _select_next_block(problem, len(pending), pending)
    # One product's quantities are all in the same group of any other cap, so the quantity cap overlaps with none.
    overlapping_cap_count = sum(cap.name != QUANTITY_CAP for cap in problem.caps)
    required_count = max(1, overlapping_cap_count) * (problem.k - 1) + 1

    retained = pending[:0]
    while len(pending):
        # Testing a block at a time against the items before it retains a few dominated items, and is far faster.
        block_size = max(2 * problem.k, len(retained) * len(problem.limits) // 2, _MIN_BLOCK_SIZE)
        block = pending[:block_size] if is_sorted else _select_next_block(problem, block_size, pending)
        if not len(retained) and not problem.bundles and problem.is_feasible(block[: problem.k].tolist()):
            return problem.select_items(block[: problem.k])
        retained = np.concatenate((retained, block))
        is_pending[block] = False
        pending = pending[block_size:] if is_sorted else pending[is_pending.take(pending)]
        pending = pending[~_get_dominated_mask(problem, retained, pending, required_count)]

    if problem.bundles:
        removed_bundled = problem.bundled_indices[is_pending[problem.bundled_indices]]
        retained = np.concatenate((retained, removed_bundled))
        retained = retained[np.argsort(-problem.items.value[retained], kind="stable")]
    return problem.select_items(retained)


def filter_undominated(labels: list[int], costs: list[int], k: int, budget: int) -> tuple[list[int], list[int]]:
    """Return the labels and costs of the affordable, undominated items of an unextended problem.

    The items must be sorted by descending value. This tests one at a time, which is faster than
    `remove_dominated_items` for up to a few hundred items.
    """
    max_cost = budget if k else -1
    retained_labels, retained_costs = [], []
    sorted_costs: list[int] = []
    for label, cost in zip(labels, costs, strict=True):
        if cost <= max_cost:
            retained_labels.append(label)
            retained_costs.append(cost)
            insort(sorted_costs, cost)
            if len(sorted_costs) >= k:
                max_cost = sorted_costs[k - 1] - 1
    return retained_labels, retained_costs


def solve_trivial_problem(problem: Problem) -> Solution | None:
    """Return the list of all items if it is feasible, or else None. Values are positive, so that list is optimal.

    This is common after `remove_dominated_items`.
    """
    all_indices = list(range(len(problem)))
    if not problem.is_feasible(all_indices):
        return None
    return Solution(problem.get_items(all_indices), SolveStatus.OPTIMAL, problem)


def _select_next_block(problem: Problem, block_size: int, pending: Ints) -> Ints:
    if len(problem.limits) < 2:
        return problem.get_top_indices(block_size, pending)
    # Break ties by lowest weight per cost: those items dominate most of a long tail of equal values.
    weights, costs = problem.limits[-1].weights, problem.items.cost
    values = problem.items.value[pending]
    return pending[argsort_top_k(block_size, values, lambda tied: -weights[pending[tied]] / costs[pending[tied]])]


def _get_dominated_mask(problem: Problem, earlier: Ints, later: Ints, required_count: int) -> Mask:
    """For each item in `later`, return whether `required_count` items in `earlier` weigh no more in every limit."""
    weight_arrays = [limit.weights for limit in problem.limits]
    if weight_arrays:
        earlier = earlier[weight_arrays[0][earlier].argsort()]
    earlier = filter_by_caps(problem.caps, earlier)
    if len(earlier) < required_count or not weight_arrays:
        return np.full(len(later), len(earlier) >= required_count)
    first_weights = weight_arrays[0]
    if len(weight_arrays) == 1:
        return first_weights.take(later) >= first_weights[earlier[required_count - 1]]

    weight_vectors = zip(*(weights[earlier].tolist() for weights in weight_arrays), strict=True)
    corners = np.array(list(_iter_corners(weight_vectors, required_count)))
    # Compare each item with the last corner whose first weight it reaches, or with the first corner if there is none.
    corner_indices = corners[1:, 0].searchsorted(first_weights.take(later), "right")
    comparisons = [
        weights.take(later) >= corner_weights.take(corner_indices)
        for weights, corner_weights in zip(weight_arrays, corners.T, strict=True)
    ]
    return np.logical_and.reduce(comparisons)


def _iter_corners(weight_vectors: Iterable[tuple[int, ...]], required_count: int) -> Iterator[tuple[float, ...]]:
    """Yield vectors that are componentwise upper bounds of `required_count` of the `weight_vectors`.

    The input is sorted by its first component. The scan retains the vectors with the lowest last component, which
    finds every corner when there are two limits.
    """
    lightest: list[tuple[int, ...]] = []
    get_last_weight, max_last_weight = itemgetter(-1), inf
    for vector in weight_vectors:
        if vector[-1] < max_last_weight:
            insort(lightest, vector, key=get_last_weight)
            del lightest[required_count:]
            if len(lightest) == required_count:
                max_last_weight = lightest[-1][-1]
                yield (vector[0], max_last_weight) if len(vector) == 2 else tuple(map(max, vector, *lightest))
