"""Builds the `Problem` that a ranking and a request define."""

import numpy as np

from tcnbr_tui.arrays import Ints
from tcnbr_tui.errors import DataError
from tcnbr_tui.selection.constraints import Capability
from tcnbr_tui.selection.items import Items, Request
from tcnbr_tui.selection.objective import Bundle, find_bundles
from tcnbr_tui.selection.problem import (
    BUDGET_LIMIT,
    BUNDLE_LINK,
    QUANTITY_CAP,
    UNLIMITED,
    GroupCap,
    Problem,
    WeightLimit,
)
from tcnbr_tui.selection.ranking import Ranking

_MAX_ITEM_COST = 10**13


def build_problem(ranking: Ranking, request: Request, products: Ints | None = None) -> Problem:
    """Build the problem for `request`. Pins are not part of it: see `optimise.solve_with_pins`.

    Args:
        ranking: Gives the candidates, their values and the constraints.
        request: Gives k, the remaining budget and the excluded products.
        products: The candidates to use. By default, all of them.

    Raises:
        DataError: If an item's cost is too large for the solvers' integer arithmetic.
    """
    budget = UNLIMITED if request.remaining_budget is None else clamp_budget(request.remaining_budget)
    items, objective = ranking.build_items(request, budget, products)
    _validate_costs(ranking, items)

    limits = [] if request.remaining_budget is None else [WeightLimit(BUDGET_LIMIT, items.cost, budget)]
    for constraint in ranking.linear_constraints:
        weights = constraint.get_weight(items.product, items.quantity)
        limits.append(WeightLimit(constraint.name, weights, constraint.get_bound()))

    implicit_capabilities = {constraint.name: constraint.capability for constraint in ranking.filter_constraints}
    bundles: tuple[Bundle, ...] = ()
    if ranking.settings.objective.bundle_weight:
        bundles = _build_bundles(ranking, request, items)
        implicit_capabilities[BUNDLE_LINK] = Capability.BUNDLES

    caps = _build_caps(ranking, request, items)
    return Problem(items, request.k, tuple(limits), caps, bundles, implicit_capabilities, objective)


def clamp_budget(remaining_budget: int) -> int:
    """Return `remaining_budget` limited to the range from 0 to `UNLIMITED`."""
    return min(max(remaining_budget, 0), UNLIMITED)


def _build_caps(ranking: Ranking, request: Request, items: Items) -> tuple[GroupCap, ...]:
    caps = []
    if ranking.settings.quantities:
        # A list has each product in at most one quantity.
        caps.append(GroupCap(QUANTITY_CAP, items.product, np.ones_like(items.product)))
    for constraint in ranking.group_constraints:
        groups = constraint.get_group(items.product)
        cart_groups = constraint.get_group(np.array(request.cart, np.int64))
        cart_counts = np.bincount(cart_groups, minlength=groups.max(initial=0) + 1)
        caps.append(GroupCap(constraint.name, groups, constraint.value - cart_counts[groups]))
    return tuple(caps)


def _build_bundles(ranking: Ranking, request: Request, items: Items) -> tuple[Bundle, ...]:
    settings = ranking.settings
    pool_size = min(settings.objective.bundle_pool, settings.candidate_count or UNLIMITED)
    pool = ranking.get_top_products(pool_size, request.excluded)
    pool = pool[np.isin(pool, items.product)]
    # A product's first item is its largest quantity.
    product_values = {product: int(items.value[(items.product == product).argmax()]) for product in pool.tolist()}
    return find_bundles(ranking.history, product_values, float(settings.objective.bundle_weight))


def _validate_costs(ranking: Ranking, items: Items) -> None:
    if items.cost.max(initial=0) <= _MAX_ITEM_COST:
        return
    index = int(items.cost.argmax())
    product_id = ranking.history.catalogue.ids[int(items.product[index])]
    raise DataError(
        f"The cost of product {product_id} in quantity {int(items.quantity[index]):,} exceeds the solvers' maximum, "
        f"{ranking.money.format_amount(_MAX_ITEM_COST)}. Check the data's quantities and prices, or set max-price."
    )
