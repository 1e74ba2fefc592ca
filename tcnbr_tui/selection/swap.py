"""The paper's second update method: repair the list with a product of the same price, without a solver or scorer.

    Event                                   Effect on the list
    a listed product is added or dismissed  It is dropped, and a substitute takes its slot.
    an unlisted product is added            None, if the list is still feasible. Otherwise the lowest-scored product of
                                            the same price is dropped or, if there is none, the product with the lowest
                                            value per cost. That repeats until the list is feasible.
    a product is deleted from the cart      Its substitute takes a free slot. In a full list the substitute replaces the
                                            lowest-scored product, if it scores higher.

A substitute is the highest-scored candidate of exactly the same price that satisfies every constraint or, if there is
none, the highest-scored cheaper one. Pinned products are dropped last.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from tcnbr_tui.arrays import Ints
from tcnbr_tui.selection.constraints import LinearConstraint
from tcnbr_tui.selection.items import Item, Request
from tcnbr_tui.selection.listing import GroupDrop, Listing, Substitution, SwapAction, SwapNote, SwapStep, WeightDrop
from tcnbr_tui.selection.objective import sum_bundle_bonuses
from tcnbr_tui.selection.ranking import Ranking


def build_swap_indexes(ranking: Ranking) -> None:
    """Compute the cached indexes that `Swap` reads, so that the first cart event does not wait for them."""
    if ranking.score_floor is None:
        _ = ranking.price_list.products_by_price, ranking.leading_products


class Swap:
    """One update of a list. Create an instance for each event, and call one `apply_` method on it.

    Args:
        ranking: The ranking to take substitutes from.
        request: The request after the event.
        listing: The list before the event.
        max_substitute_cost: The limit on the cost of a substitute in its listed quantity.
    """

    def __init__(
        self, ranking: Ranking, request: Request, listing: Listing, max_substitute_cost: float = np.inf
    ) -> None:
        self._ranking = ranking
        self._request = request
        self._previous_listing = listing
        self._get_price = ranking.prices.item
        self._items = list(listing.items)
        self._max_substitute_cost = max_substitute_cost
        self._steps: list[SwapStep] = []
        self._substitution: Substitution | None = None

    def apply_add_or_dismiss(self, product: int) -> Listing:
        """Return the list after `product` was added to the cart or dismissed."""
        price = self._get_price(product)
        retained_items = [item for item in self._items if item.product != product]
        was_listed = len(retained_items) < len(self._items)
        self._items = retained_items
        if not was_listed:
            self._restore_feasibility(price)
            return self._build_listing()

        substitute = self._find_substitute(price, retained_items)
        if substitute is None:
            self._steps.append(SwapAction.NO_SUBSTITUTE)
            self._restore_feasibility(None)
        else:
            self._insert_substitute(substitute, retained_items, product)
        return self._build_listing()

    def apply_delete(self, product: int) -> Listing:
        """Return the list after `product` was deleted from the cart."""
        price = self._get_price(product)
        retained_items, replaced_item = self._items, None
        if len(retained_items) >= self._request.k:
            replaced_item = self._find_lowest_scored(lambda item: True)
            retained_items = [item for item in retained_items if item is not replaced_item]

        has_free_slot = len(retained_items) < self._request.k
        substitute = self._find_substitute(price, retained_items) if has_free_slot else None
        if substitute is None:
            self._steps.append(SwapAction.NO_SUBSTITUTE)
        elif replaced_item is None or substitute.score > replaced_item.score:
            self._insert_substitute(substitute, retained_items, product)
        else:
            self._steps.append(SwapAction.SUBSTITUTE_NOT_BETTER)
        # A delete cannot make the list infeasible, but the rescoring of `exchange` can.
        self._restore_feasibility(None)
        return self._build_listing()

    def _build_listing(self) -> Listing:
        return Listing(
            items=tuple(self._items),
            note=SwapNote(tuple(self._steps)),
            is_swapped=True,
            objective=self._previous_listing.objective,
            bundles=self._previous_listing.bundles,
            substitution=self._substitution,
        )

    # Adding a substitute.

    def _insert_substitute(self, substitute: Item, retained_items: list[Item], replaced_product: int) -> None:
        self._items = list(self._ranking.sort_items([*retained_items, substitute]))
        price, replaced_price = self._get_price(substitute.product), self._get_price(replaced_product)
        self._substitution = Substitution(substitute.product, price, replaced_product, replaced_price)
        self._steps.append(SwapAction.ADDED_SAME_PRICE if price == replaced_price else SwapAction.ADDED_CHEAPER)

    def _find_substitute(self, price: int, retained_items: list[Item]) -> Item | None:
        """Return the first substitute for `price` that is feasible together with `retained_items`."""
        ranking, request = self._ranking, self._request
        listed_products = {item.product for item in self._items}
        counted_products = [*request.cart, *(item.product for item in retained_items)]
        unused_budget: float = np.inf
        if request.remaining_budget is not None:
            unused_budget = request.remaining_budget - sum(item.cost for item in retained_items)
        slacks = [
            (constraint, constraint.get_bound() - _sum_weights(constraint, retained_items))
            for constraint in ranking.linear_constraints
        ]
        group_counts = [
            (constraint, Counter(map(constraint.get_group, counted_products)))
            for constraint in ranking.group_constraints
        ]

        for product in self._iter_substitute_products(price, unused_budget):
            if product in listed_products or product in request.excluded:
                continue
            if any(counts[constraint.get_group(product)] >= constraint.value for constraint, counts in group_counts):
                continue
            for item in ranking.build_product_items(product, request.excluded, self._previous_listing.objective):
                if item.cost > min(unused_budget, self._max_substitute_cost):
                    continue
                if all(_get_item_weight(constraint, item) <= slack for constraint, slack in slacks):
                    return item
        return None

    def _iter_substitute_products(self, price: int, unused_budget: float) -> Iterator[int]:
        """Yield the affordable products with this price, then the cheaper ones, each in ranking order."""
        ranking, prices = self._ranking, self._ranking.prices
        if ranking.settings.candidate_count is None:
            top_products, has_all_products = ranking.leading_products, ranking.score_floor is not None
        else:
            top_products, has_all_products = ranking.get_listable_candidates(self._request.excluded), True
        # The substitute is nearly always in `top_products`, so the other products are sorted only if it is not.
        if price <= unused_budget:
            yield from top_products[prices[top_products] == price].tolist()
            if not has_all_products:
                yield from self._sort_eligible_products(ranking.price_list.products_by_price[price])
        max_price = min(price - 1, unused_budget)
        if max_price > 0:
            yield from top_products[prices[top_products] <= max_price].tolist()
            if not has_all_products:
                yield from self._sort_eligible_products(np.flatnonzero(prices <= max_price))

    def _sort_eligible_products(self, products: Ints) -> list[int]:
        ranking = self._ranking
        return ranking.sort_products(products[ranking.eligible_mask[products]]).tolist()

    # Dropping items.

    def _restore_feasibility(self, added_price: int | None) -> None:
        """Drop items until the list is feasible. For the budget, prefer an item whose price is `added_price`."""
        self._drop_excess_group_members()
        remaining_budget = self._request.remaining_budget
        while self._items:
            if remaining_budget is not None and sum(item.cost for item in self._items) > remaining_budget:
                self._drop_item_for_budget(added_price)
                continue
            constraint = self._find_exceeded_constraint()
            if constraint is None:
                return
            heaviest_item = max(self._get_droppable_items(), key=partial(_get_item_weight, constraint))
            self._drop_item(heaviest_item, WeightDrop(type(constraint)))

    def _drop_excess_group_members(self) -> None:
        for constraint in self._ranking.group_constraints:
            for group, cart_count in Counter(map(constraint.get_group, self._request.cart)).items():
                members = [item for item in self._items if constraint.get_group(item.product) == group]
                if members and len(members) + cart_count > constraint.value:
                    dropped_item = self._find_lowest_scored(members.__contains__) or members[-1]
                    self._drop_item(dropped_item, GroupDrop(type(constraint)))

    def _drop_item_for_budget(self, added_price: int | None) -> None:
        same_price_item = self._find_lowest_scored(lambda item: self._get_price(item.product) == added_price)
        if same_price_item is not None:
            self._drop_item(same_price_item, SwapAction.DROPPED_SAME_PRICE)
        else:
            lowest_ratio_item = min(self._get_droppable_items(), key=self._compute_value_per_cost)
            self._drop_item(lowest_ratio_item, SwapAction.DROPPED_LOWEST_RATIO)

    def _drop_item(self, item: Item, step: SwapStep) -> None:
        self._items.remove(item)
        if step not in self._steps:
            self._steps.append(step)

    def _find_exceeded_constraint(self) -> LinearConstraint | None:
        for constraint in self._ranking.linear_constraints:
            if _sum_weights(constraint, self._items) > constraint.get_bound():
                return constraint
        return None

    def _get_droppable_items(self) -> list[Item]:
        """Return the unpinned items, or all items if every one is pinned, by ascending score."""
        unpinned_items = [item for item in self._items if item.product not in self._request.pinned]
        return (unpinned_items or self._items)[::-1]

    def _find_lowest_scored(self, predicate: Callable[[Item], bool]) -> Item | None:
        """Return the lowest-scored unpinned item that satisfies `predicate`."""
        for item in reversed(self._items):
            if predicate(item) and item.product not in self._request.pinned:
                return item
        return None

    def _compute_value_per_cost(self, item: Item) -> float:
        """Include the bundle bonuses that the list would lose without `item`."""
        bundles = self._previous_listing.bundles
        if not bundles:
            return item.value / item.cost
        products = {listed_item.product for listed_item in self._items}
        lost_bonus = sum_bundle_bonuses(bundles, products) - sum_bundle_bonuses(bundles, products - {item.product})
        return (item.value + lost_bonus) / item.cost


def _get_item_weight(constraint: LinearConstraint, item: Item) -> int:
    return constraint.get_weight(item.product, item.quantity)


def _sum_weights(constraint: LinearConstraint, items: list[Item]) -> int:
    return sum(constraint.get_weight(item.product, item.quantity) for item in items)
