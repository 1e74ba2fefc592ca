"""Dynamic programming for the cardinality-constrained knapsack.

A table with a cell for each amount of money would grow with the budget. Instead, each stage retains, for each list
length, only the states that are Pareto-optimal in cost and value.
"""

from typing import NamedTuple

import numpy as np

from tcnbr_tui.arrays import Ints
from tcnbr_tui.selection.problem import Problem, Solution
from tcnbr_tui.selection.reductions.dominance import remove_dominated_items
from tcnbr_tui.selection.solvers.protocol import BaseSolver, PartialSolution, SearchStep, StepCallback

_MAX_STATES = 4_000_000
"""The total over all stages. A stage that exceeds its quota is subsampled evenly, and the result is then unproven."""
_NO_ITEM = -1


class _BackPointers(NamedTuple):
    """For each state of a stage, its state in the previous stage and the item added, or `_NO_ITEM`."""

    parent_states: Ints
    added_items: Ints


class DynamicProgrammingSolver(BaseSolver):
    """An exact solver with one stage for each product, which adds at most one of the product's quantities."""

    name = "dp"
    removes_dominated_items = True

    def _solve_supported(self, problem: Problem, seed: int) -> Solution:
        return self.solve_with_callback(remove_dominated_items(problem), seed, None)

    def solve_with_callback(self, problem: Problem, seed: int, callback: StepCallback | None) -> Solution:
        """Run the search, with one step for each stage. See `TraceableSolver`."""
        budget = problem.budget or 0
        item_costs = np.zeros(len(problem), np.int64) if problem.budget is None else problem.limits[0].weights
        products = problem.items.product
        stages = [np.flatnonzero(products == product).tolist() for product in dict.fromkeys(products.tolist())]

        lengths = costs = values = np.zeros(1, np.int64)
        back_pointers: list[_BackPointers] = []
        remaining_quota, is_proven = _MAX_STATES, True
        for stage_index, stage_items in enumerate(stages):
            # Each state is copied unchanged, and is also extended by each item of this stage that is feasible.
            extendable_states = [
                np.flatnonzero((lengths < problem.k) & (costs + item_costs[item] <= budget)) for item in stage_items
            ]
            added_items = np.repeat([_NO_ITEM, *stage_items], [len(costs), *map(len, extendable_states)])
            parent_states = np.concatenate([np.arange(len(costs)), *extendable_states])
            is_extended = added_items != _NO_ITEM
            lengths = lengths[parent_states] + is_extended
            costs = costs[parent_states] + is_extended * item_costs[added_items]
            values = values[parent_states] + is_extended * problem.items.value[added_items]

            retained = _find_pareto_states(lengths, costs, values)
            stage_quota = remaining_quota // (len(stages) - stage_index)
            if len(retained) > stage_quota:
                retained = retained[:: len(retained) // stage_quota + 1]
                is_proven = False
            remaining_quota -= len(retained)
            lengths, costs, values = lengths[retained], costs[retained], values[retained]
            back_pointers.append(_BackPointers(parent_states[retained], added_items[retained]))

            if callback:
                state_lists = [_reconstruct_list(back_pointers, state) for state in range(len(retained))]
                partial_solutions = [PartialSolution(problem.get_items(indices)) for indices in state_lists]
                callback(SearchStep(partial_solutions, problem.get_items(stage_items)))

        best_indices = _reconstruct_list(back_pointers, int(values.argmax()))
        return Solution.from_search(problem.get_items(best_indices), problem, is_proven=is_proven)


def _reconstruct_list(back_pointers: list[_BackPointers], state: int) -> list[int]:
    """Return the item indices on the path to `state` of the last stage."""
    indices = []
    for parent_states, added_items in reversed(back_pointers):
        if added_items[state] != _NO_ITEM:
            indices.append(int(added_items[state]))
        state = parent_states[state]
    return indices


def _find_pareto_states(lengths: Ints, costs: Ints, values: Ints) -> Ints:
    order = np.lexsort((-values, costs, lengths))
    # Offsetting each length's values above those of the previous length lets one running maximum serve all lengths.
    offset_values = (values + lengths * (values.max() + 1))[order]
    is_new_maximum = offset_values[1:] > np.maximum.accumulate(offset_values)[:-1]
    return order[np.append(True, is_new_maximum)]
