"""Upper bounds by Lagrangian relaxation.

Give each limit a multiplier λ ≥ 0, and subtract λ × weight from each item's value. For any multipliers, no feasible
list's value exceeds the constant term Σ λ × bound plus the k highest penalized values that the caps allow. Better
multipliers only make that bound tighter.
"""

import itertools

import numpy as np

from tcnbr_tui.arrays import Floats, Ints
from tcnbr_tui.selection.problem import QUANTITY_CAP, Problem, filter_by_caps

_MAX_TUNING_STEPS = 7


class Relaxation:
    """The Lagrangian relaxation of a problem whose items are sorted by descending value.

    Attributes:
        values: Each item's value, plus an upper bound on its bundle bonuses.
        weights: One row of item weights for each limit.
        bounds: The bound of each limit.
        multipliers: The tuned multiplier of each limit.
        has_all_caps: Whether the relaxation enforces every cap of the problem.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        # A greedy scan is optimal only under nested caps. Ignoring the other caps still gives an upper bound.
        has_quantity_cap = any(cap.name == QUANTITY_CAP for cap in problem.caps)
        self._caps = problem.caps[: 2 if has_quantity_cap else 1]
        self.has_all_caps = len(self._caps) == len(problem.caps)
        rows = [_compute_optimistic_values(problem), *(limit.weights for limit in problem.limits)]
        self._item_table = np.array(rows, np.float64)
        self.values = self._item_table[0]
        self.weights = self._item_table[1:]
        self.bounds = np.array([limit.bound for limit in problem.limits], np.float64)
        self.multipliers = np.zeros(len(problem.limits))
        self._tune_multipliers(len(problem.limits) - 1)

    def compute_penalized_values(self) -> Floats:
        """Return each item's value minus Σ λ × weight."""
        return self.values - self.multipliers @ self.weights

    def compute_constant_term(self) -> float:
        """Return Σ λ × bound."""
        return float(self.multipliers @ self.bounds)

    def find_relaxed_list(self) -> Ints:
        """Return the best list under k and the caps alone, sorted by descending penalized value."""
        k = self.problem.k
        penalized_values = self.compute_penalized_values()
        positive_indices = (penalized_values > 0).nonzero()[0]
        order = positive_indices[(-penalized_values[positive_indices]).argsort()]
        # A short prefix nearly always fills the list.
        prefix_length = 8 * k
        allowed_indices = filter_by_caps(self._caps, order[:prefix_length])
        if len(allowed_indices) < k and len(order) > prefix_length:
            allowed_indices = filter_by_caps(self._caps, order)
        return allowed_indices[:k]

    def build_multiplier_grid(self, scale_factors: Floats) -> Floats:
        """Return one row for each way to scale every multiplier by one of `scale_factors`.

        The tightest bound for a partial list usually has other multipliers than that for the whole problem.
        """
        k = self.problem.k
        # A limit that does not bind the whole problem can still bind a subproblem, so it needs a positive multiplier.
        weight_sums = np.abs(self.weights[:, :k]).sum(axis=1) + 1
        fallback_multipliers = self.values[:k].sum() / weight_sums / 8
        multipliers = np.where(self.multipliers > 0, self.multipliers, fallback_multipliers)
        return np.array(list(itertools.product(*np.outer(multipliers, scale_factors))))

    def _tune_multipliers(self, limit_index: int) -> Floats:
        """Tune the multipliers up to `limit_index`, and return the totals of the best convex combination of lists.

        The totals are a value followed by one weight for each limit. The bound is convex in a multiplier, and each list
        is a line below it, so each step moves to the intersection of the last two lines.
        """
        if limit_index < 0:
            return self._item_table[:, self.find_relaxed_list()].sum(axis=1)

        def compute_totals(multiplier: float) -> Floats:
            self.multipliers[limit_index] = multiplier
            return self._tune_multipliers(limit_index - 1)

        bound, column = self.bounds[limit_index], 1 + limit_index
        overweight = compute_totals(0)
        if overweight[column] <= bound:
            return overweight
        underweight = np.zeros(len(overweight)) if bound >= 0 else compute_totals(float(self.values.max()))
        if underweight[column] > bound:
            return underweight

        for _ in range(_MAX_TUNING_STEPS):
            difference = overweight - underweight
            outer_penalty = self.multipliers[limit_index + 1 :] @ difference[column + 1 :]
            totals = compute_totals(max(0.0, (difference[0] - outer_penalty) / difference[column]))
            if totals[column] in (overweight[column], underweight[column]):
                break
            if totals[column] > bound:
                overweight = totals
            else:
                underweight = totals
        difference = overweight - underweight
        return underweight + difference * (bound - underweight[column]) / difference[column]


def compute_suffix_bounds(penalized_values: Floats, k: int) -> Floats:
    """Return the highest total of up to `slot_count` items from `start_index` on, for each set of multipliers.

    Args:
        penalized_values: Indexed by `[item, multiplier_set]`.
        k: The maximum `slot_count`.

    Returns:
        An array indexed by `[slot_count, start_index, multiplier_set]`.
    """
    bounds = np.zeros((k + 1, len(penalized_values) + 1, penalized_values.shape[1]))
    for slot_count in range(1, k + 1):
        totals_by_first_item = np.maximum(penalized_values + bounds[slot_count - 1, 1:], 0)
        bounds[slot_count, :-1] = np.maximum.accumulate(totals_by_first_item[::-1])[::-1]
    return bounds


def _compute_optimistic_values(problem: Problem) -> Floats:
    """Add to each item's value its k - 1 highest bonuses with earlier items, which covers any list's bonuses."""
    values = problem.items.value.astype(np.float64)
    if problem.bundles:
        indices = problem.bundled_indices
        bonuses = _build_bonus_matrix(problem, indices)
        _, first_item_columns = np.unique(problem.items.product[indices], return_index=True)
        descending_bonuses = np.sort(np.tril(bonuses)[:, first_item_columns], axis=1)[:, ::-1]
        values[indices] += descending_bonuses[:, : problem.k - 1].sum(axis=1)
    return values


def _build_bonus_matrix(problem: Problem, indices: Ints) -> Floats:
    """Return the bundle bonus for each pair of the items at `indices`."""
    products, item_rows = np.unique(problem.items.product[indices], return_inverse=True)
    rows = {product: row for row, product in enumerate(products.tolist())}
    bonuses = np.zeros((len(products), len(products)))
    for first, second, bonus in problem.bundles:
        if first in rows and second in rows:
            bonuses[rows[first], rows[second]] = bonuses[rows[second], rows[first]] = bonus
    return bonuses[np.ix_(item_rows, item_rows)]
