"""The default swap rule, which follows the cart with at most one new product per event and calls no solver.

    1. The listed products are revalued at the scores for the new cart. Those that are no longer candidates leave.
    2. The event table of `swap` applies.
    3. If that listed no substitute, the best improving move is made. An exchange for a product of the same price has
       priority. Otherwise the larger gain is taken: an exchange for a cheaper product, or a fill of a free slot.

No replacement has a higher unit price or a higher cost than what it replaces, and no pinned product is exchanged.
"""

from typing import NamedTuple

import numpy as np

from tcnbr_tui.arrays import Ints
from tcnbr_tui.selection.items import Request
from tcnbr_tui.selection.listing import Listing, Substitution, SwapAction, SwapKind, SwapNote, SwapStep
from tcnbr_tui.selection.problem import Problem
from tcnbr_tui.selection.ranking import Ranking
from tcnbr_tui.selection.reductions.shortlist import build_exchange_problem
from tcnbr_tui.selection.swap import Swap

_ACTIONS_BY_KIND = {
    SwapKind.SAME_PRICE: SwapAction.EXCHANGED_SAME_PRICE,
    SwapKind.CHEAPER: SwapAction.EXCHANGED_CHEAPER,
    SwapKind.FILL: SwapAction.FILLED_FREE_SLOT,
}


class _Move(NamedTuple):
    """A change of one slot. The indices refer to `Problem.items`, and `removed_index` is None for a fill."""

    gain: int
    inserted_index: int
    removed_index: int | None


class Exchange:
    """One update of a list under the rule `exchange`. Create an instance for each event, and call one `apply_` method.

    Args:
        ranking: The ranking for the cart after the event.
        request: The request after the event.
        listing: The list before the event.
    """

    def __init__(self, ranking: Ranking, request: Request, listing: Listing) -> None:
        self._ranking = ranking
        self._request = request
        self._previous_listing = listing
        self._problem = build_exchange_problem(ranking, request, listing.products)
        self._prices = ranking.prices.take(self._problem.items.product)
        self._revalued_listing = Listing(
            items=ranking.sort_items(self._problem.revalue_items(listing.items)),
            objective=self._problem.objective,
            bundles=self._problem.bundles,
        )

    def apply_add_or_dismiss(self, product: int) -> Listing:
        """Return the list after `product` was added to the cart or dismissed."""
        # The product is no longer a candidate, but the event table depends on whether it was listed.
        vacated_items = tuple(item for item in self._previous_listing.items if item.product == product)
        listing = self._revalued_listing._replace(items=self._revalued_listing.items + vacated_items)
        swap = Swap(self._ranking, self._request, listing, sum(item.cost for item in vacated_items))
        return self._complete_swap(swap.apply_add_or_dismiss(product))

    def apply_delete(self, product: int, cost: int) -> Listing:
        """Return the list after `product` was deleted from the cart, where its units cost `cost`."""
        swap = Swap(self._ranking, self._request, self._revalued_listing, cost)
        return self._complete_swap(swap.apply_delete(product))

    def _complete_swap(self, listing: Listing) -> Listing:
        """Apply step 3 to the result of the event table, and note all steps."""
        assert isinstance(listing.note, SwapNote)
        steps: list[SwapStep] = list(listing.note.steps)
        remaining_products = set(self._previous_listing.products) - self._request.excluded
        if len(self._revalued_listing.items) < len(remaining_products):
            steps.insert(0, SwapAction.DROPPED_AFTER_RESCORING)
        if listing.substitution is None:
            listing = self._improve_list(listing)
            if listing.substitution is not None:
                steps.append(_ACTIONS_BY_KIND[listing.substitution.kind])
        return listing._replace(note=SwapNote(tuple(steps)))

    def _improve_list(self, listing: Listing) -> Listing:
        """Make the best move. One that only restores a product that this event dropped does not count as the move."""
        indices = self._problem.find_indices(listing.items)
        while listing.substitution is None:
            move = self._find_best_move(indices)
            if move is None:
                break
            indices = [index for index in (*indices, move.inserted_index) if index != move.removed_index]
            is_restored = self._problem.items.product.item(move.inserted_index) in self._previous_listing.products
            listing = listing._replace(
                items=self._ranking.sort_items(self._problem.get_items(indices)),
                substitution=None if is_restored else self._create_substitution(move),
            )
        return listing

    def _create_substitution(self, move: _Move) -> Substitution:
        products = self._problem.items.product
        inserted = products.item(move.inserted_index), self._prices.item(move.inserted_index)
        if move.removed_index is None:
            return Substitution(*inserted)
        return Substitution(*inserted, products.item(move.removed_index), self._prices.item(move.removed_index))

    def _find_best_move(self, indices: list[int]) -> _Move | None:
        """Return the move of step 3 for the list `indices`. A dropped pin that fits in a smaller quantity is first."""
        products = self._problem.items.product
        candidates = self._ranking.get_included_mask(products, products[indices].tolist()).nonzero()[0]
        if self._request.pinned:
            pin_fill = self._find_best_fill(indices, candidates[np.isin(products[candidates], self._request.pinned)])
            if pin_fill is not None:
                return pin_fill
        exchange = self._find_best_exchange(indices, candidates)
        if exchange is not None and self._prices[exchange.inserted_index] == self._prices[exchange.removed_index]:
            return exchange
        moves = filter(None, (exchange, self._find_best_fill(indices, candidates)))
        return max(moves, key=lambda move: move.gain, default=None)

    def _find_best_fill(self, indices: list[int], candidates: Ints) -> _Move | None:
        """Return the feasible fill with the highest gain, and then the highest score."""
        problem = self._problem
        if len(indices) >= problem.k:
            return None
        candidates = candidates[problem.get_addable_mask(indices, candidates)]
        if not len(candidates):
            return None
        gains = problem.compute_marginal_values(indices, candidates)
        best_gain = int(gains.max())
        best_candidates = candidates[gains == best_gain]
        return _Move(best_gain, best_candidates.item(problem.items.score[best_candidates].argmax()), None)

    def _find_best_exchange(self, indices: list[int], candidates: Ints) -> _Move | None:
        """Return the feasible exchange with the highest positive gain, preferring any at the same price."""
        problem, prices, costs = self._problem, self._prices, self._problem.items.cost
        unpinned_indices = [index for index in indices if problem.items.product.item(index) not in self._request.pinned]
        if not unpinned_indices:
            return None
        # Each row is an item to remove, from the end of the list, and each column is a candidate to insert.
        removable = np.array(unpinned_indices[::-1])
        max_values = problem.compute_marginal_values(indices, candidates)
        candidates = candidates[max_values > problem.items.value[removable].min()]
        gains = _compute_exchange_gains(problem, indices, removable, candidates)
        is_no_more_expensive = prices[candidates] <= prices[removable, None]
        is_no_more_expensive &= costs[candidates] <= costs[removable, None]
        rows, columns = (is_no_more_expensive & (gains > 0)).nonzero()
        if not len(rows):
            return None

        inserted, removed, gains = candidates[columns], removable[rows], gains[rows, columns]
        order = np.lexsort((-problem.items.score[inserted], rows, -gains, prices[inserted] != prices[removed]))
        feasible_order = order[problem.get_addable_mask(indices, inserted[order], removed[order])]
        if not len(feasible_order):
            return None
        best = feasible_order[0]
        return _Move(gains.item(best), inserted.item(best), removed.item(best))


def _compute_exchange_gains(problem: Problem, indices: list[int], removable: Ints, candidates: Ints) -> Ints:
    """Return the change in the value of the list `indices`, for each of `removable` and each of `candidates`."""
    if not problem.bundles:
        return problem.items.value[candidates] - problem.items.value[removable, None]
    rows = []
    for removed_index in removable.tolist():
        retained_indices = [index for index in indices if index != removed_index]
        values = problem.compute_marginal_values(retained_indices, np.append(candidates, removed_index))
        rows.append(values[:-1] - values[-1])
    return np.array(rows)
