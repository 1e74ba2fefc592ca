"""The checker: verifies a list from the price list and the scores alone.

It shares no logic with the solvers, the swap or `Problem`, so that it can detect a defect in any of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from tcnbr_tui.selection.constraints import ListedProduct
from tcnbr_tui.selection.items import Item, Request
from tcnbr_tui.selection.ranking import Ranking


class ListRule(StrEnum):
    """The rules that every list must satisfy, whichever constraints are active."""

    LENGTH = "k"
    DISTINCT = "distinct"
    EXCLUDED = "excluded"
    SCORE = "scored"
    QUANTITY = "quantities"
    PRICE = "price"
    BUDGET = "budget"
    ITEM_COST = "affordable"
    SCORE_FLOOR = "min-score auto"


@dataclass(frozen=True)
class Violation:
    """A rule that a list does not satisfy. `messages` formats it."""

    rule: str
    """A `ListRule`, or the name of a constraint."""
    actual: int | None = None
    """The list's length or total cost, for the rules that limit them."""
    limit: int | None = None
    """The maximum for `actual`."""


def find_violations(items: Sequence[Item], ranking: Ranking, request: Request) -> list[Violation]:
    """Return the rules and constraints that the list `items` violates. An empty list violates none."""
    if not items:
        return []
    products = [item.product for item in items]
    quantities = [item.quantity for item in items]
    stated_costs = [item.cost for item in items]
    expected_costs = [ranking.prices.item(item.product) * item.quantity for item in items]

    violations = []
    if len(products) > request.k:
        violations.append(Violation(ListRule.LENGTH, len(products), request.k))
    if len(set(products)) < len(products):
        violations.append(Violation(ListRule.DISTINCT))
    if not request.excluded.isdisjoint(products):
        violations.append(Violation(ListRule.EXCLUDED))
    if ranking.forecast.get_scores(np.array(products)).tolist() != [item.score for item in items]:
        violations.append(Violation(ListRule.SCORE))
    if min(quantities) < 1 or (max(quantities) > 1 and not ranking.settings.quantities):
        violations.append(Violation(ListRule.QUANTITY))
    if stated_costs != expected_costs:
        violations.append(Violation(ListRule.PRICE))
    if request.remaining_budget is not None and sum(expected_costs) > request.remaining_budget:
        violations.append(Violation(ListRule.BUDGET, sum(expected_costs), max(request.remaining_budget, 0)))
    if request.max_item_cost is not None and max(expected_costs) > request.max_item_cost:
        violations.append(Violation(ListRule.ITEM_COST))
    score_floor = ranking.score_floor
    if score_floor and any(item.score < score_floor and item.product not in request.pinned for item in items):
        violations.append(Violation(ListRule.SCORE_FLOOR))

    if ranking.constraints:
        listed = [_build_listed_product(ranking, item.product, item.quantity) for item in items]
        cart = [_build_listed_product(ranking, product, 1) for product in request.cart]
        for constraint in ranking.constraints:
            if not constraint.is_satisfied(listed, cart):
                violations.append(Violation(constraint.name))
    return violations


def _build_listed_product(ranking: Ranking, product: int, quantity: int) -> ListedProduct:
    margins = ranking.price_list.margins
    return ListedProduct(
        product=product,
        quantity=quantity,
        price=ranking.prices.item(product),
        margin=0 if margins is None else margins.item(product),
        category=ranking.history.catalogue.get_category_name(product),
        score=ranking.scores.item(product),
    )
