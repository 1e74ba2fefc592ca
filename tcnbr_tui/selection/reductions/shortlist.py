"""Omits most of the catalogue before any value is computed.

In the paper's unextended problem, value is monotonic in score and the price is the only weight. `dominance` would
therefore remove any product that k others exceed in score at no higher price. In a scan by ascending price, the best
scores so far set a threshold that few of the more expensive products reach.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tcnbr_tui.arrays import Ints, get_top_k_threshold
from tcnbr_tui.dataset.prices import PriceList
from tcnbr_tui.selection.builder import build_problem
from tcnbr_tui.selection.items import Request
from tcnbr_tui.selection.problem import UNLIMITED, Problem
from tcnbr_tui.selection.ranking import Ranking

_BLOCK_GROWTH_FACTOR = 4


@lru_cache(maxsize=1)
def build_reduced_problem(ranking: Ranking, request: Request) -> Problem:
    """Build a problem that has the same optimum as that of `build_problem`, and usually far fewer items.

    The last one is cached for the metric that checks optimality.
    """
    products = _select_shortlist(ranking, request) if _is_reducible(ranking, request) else None
    return build_problem(ranking, request, products)


def build_exchange_problem(ranking: Ranking, request: Request, listed_products: Sequence[int]) -> Problem:
    """Build a problem that has `listed_products` and, for each kind of move of the swap, the best product.

    The best product within any price is on the shortlist. The best one of an exact price need not be, so the products
    of each listed price are added.
    """
    if not _is_reducible(ranking, request):
        return build_reduced_problem(ranking, request)
    parts = [_select_shortlist(ranking, request)]
    for product in listed_products:
        same_price_products = ranking.price_list.products_by_price[ranking.prices.item(product)]
        parts.append(same_price_products[ranking.eligible_scores[same_price_products] >= ranking.scores[product]])
    return build_problem(ranking, request, ranking.sort_products(np.unique(np.concatenate(parts))))


def _is_reducible(ranking: Ranking, request: Request) -> bool:
    if ranking.score_floor is not None:
        # A floor leaves so few products that a shortlist would cost more than it saves.
        return False
    settings = ranking.settings
    has_extensions = (
        ranking.linear_constraints
        or ranking.group_constraints
        or settings.quantities
        or settings.objective.bundle_weight
        or settings.objective.margin_weight
    )
    return not (has_extensions or settings.candidate_count or request.pinned)


def _select_shortlist(ranking: Ranking, request: Request) -> Ints:
    sorted_products, product_positions, sorted_prices = _sort_by_price(ranking.price_list)
    affordable_count = len(sorted_prices)
    if request.remaining_budget is not None:
        affordable_count = int(sorted_prices.searchsorted(min(request.remaining_budget, UNLIMITED), "right"))
    scores = ranking.eligible_scores.take(sorted_products[:affordable_count])
    for position in map(product_positions.item, request.excluded):
        if position < affordable_count:
            scores[position] = np.nan

    # More than k, so that `dominance` receives every item that it would retain, and breaks ties as in the full problem.
    top_count = max(3 * request.k, 20)
    retained_positions = product_positions[:0]
    start, stop = 0, 2 * top_count
    while start < affordable_count:
        reaches_threshold = scores[start:stop] >= get_top_k_threshold(top_count, scores[retained_positions])
        retained_positions = np.concatenate((retained_positions, start + reaches_threshold.nonzero()[0]))
        start, stop = stop, _BLOCK_GROWTH_FACTOR * stop
    return ranking.sort_products(sorted_products[retained_positions])


@lru_cache(maxsize=4)
def _sort_by_price(price_list: PriceList) -> tuple[Ints, Ints, Ints]:
    """Return the products by ascending price, each product's position in that order, and the sorted prices."""
    sorted_products = price_list.prices.argsort()
    product_positions = np.empty_like(sorted_products)
    product_positions[sorted_products] = np.arange(len(sorted_products))
    return sorted_products, product_positions, price_list.prices[sorted_products]
