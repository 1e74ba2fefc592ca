"""Determines why a product, or every product, cannot be listed. `messages` formats the reasons."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from operator import countOf

import numpy as np

from tcnbr_tui.selection.builder import build_problem
from tcnbr_tui.selection.constraints import FilterConstraint, GroupConstraint, MinScore
from tcnbr_tui.selection.items import Request
from tcnbr_tui.selection.ranking import Ranking

# Why one product cannot be listed.


class ProductExclusion(StrEnum):
    """An exclusion reason that has no parameters."""

    IN_CART = auto()
    DISMISSED_OR_DELETED = auto()
    UNSCORED = auto()
    BELOW_SCORE_FLOOR = auto()


@dataclass(frozen=True)
class RejectedByFilter:
    """The product fails a filter."""

    constraint: type[FilterConstraint]


@dataclass(frozen=True)
class BelowCandidateCutoff:
    """The product's rank exceeds the `candidates` limit."""

    candidate_count: int


@dataclass(frozen=True)
class GroupFull:
    """The cart already holds the maximum number of products from the product's group."""

    constraint: type[GroupConstraint]


ExclusionReason = ProductExclusion | RejectedByFilter | BelowCandidateCutoff | GroupFull


def get_exclusion_reason(ranking: Ranking, request: Request, product: int) -> ExclusionReason | None:
    """Return the first reason why `product` cannot be listed at any budget, or None if there is none."""
    if product in request.cart:
        return ProductExclusion.IN_CART
    if product in request.excluded:
        return ProductExclusion.DISMISSED_OR_DELETED
    if np.isnan(ranking.forecast.get_score(product)):
        return ProductExclusion.UNSCORED
    for constraint in ranking.filter_constraints:
        if not constraint.accepts_product(product):
            return RejectedByFilter(type(constraint))
    candidate_count = ranking.settings.candidate_count
    if candidate_count and (ranking.get_rank(product, request.excluded) or 0) > candidate_count:
        return BelowCandidateCutoff(candidate_count)
    group_constraint = find_full_group_constraint(ranking, product, request.cart)
    if group_constraint is not None:
        return GroupFull(type(group_constraint))
    if ranking.is_below_floor(product) and product not in request.pinned:
        return ProductExclusion.BELOW_SCORE_FLOOR
    return None


def find_full_group_constraint(ranking: Ranking, product: int, other_products: Sequence[int]) -> GroupConstraint | None:
    """Return the first constraint under which `other_products` already fill the group of `product`, or None."""
    for constraint in ranking.group_constraints:
        member_count = countOf(map(constraint.get_group, other_products), constraint.get_group(product))
        if member_count >= constraint.value:
            return constraint
    return None


# Why the list is empty.


class EmptyListCause(StrEnum):
    """An empty-list reason that has no parameters."""

    NO_SCORED_PRODUCT = auto()
    ALL_SCORED_PRODUCTS_EXCLUDED = auto()
    BUDGET_EXHAUSTED = auto()
    ALL_BELOW_SCORE_FLOOR = auto()
    LIST_DISABLED = auto()


@dataclass(frozen=True)
class CartOverBudget:
    """The cart total exceeds the budget by `excess`."""

    excess: int


@dataclass(frozen=True)
class AllCandidatesFiltered:
    """Every product that passed the earlier filters fails this one."""

    constraint: type[FilterConstraint]


@dataclass(frozen=True)
class AllGroupsFull:
    """The cart has filled the group of every candidate."""

    constraint: type[GroupConstraint]


@dataclass(frozen=True)
class NoAffordableCandidate:
    """The cheapest candidate costs more than the remaining budget."""

    remaining_budget: int
    min_cost: int
    filter_name: str | None
    """The first active filter or the automatic floor, which may have rejected cheaper products."""


@dataclass(frozen=True)
class UnmetLinearConstraints:
    """No non-empty list was found that satisfies these constraints."""

    constraint_names: tuple[str, ...]
    is_proven: bool


EmptyListReason = (
    EmptyListCause
    | CartOverBudget
    | AllCandidatesFiltered
    | AllGroupsFull
    | NoAffordableCandidate
    | UnmetLinearConstraints
)


def explain_empty_list(ranking: Ranking, request: Request, *, is_proven: bool) -> EmptyListReason | None:
    """Return why the list for `request` is empty.

    Args:
        ranking: The ranking that the list was selected from.
        request: The request that the list answers.
        is_proven: Whether the solver proved its result.

    Returns:
        The reason, or None if another solver or a full solve might produce a non-empty list.
    """
    if not request.k:
        return EmptyListCause.LIST_DISABLED
    remaining_budget = request.remaining_budget if request.max_item_cost is None else request.max_item_cost
    if remaining_budget is not None and remaining_budget < 0:
        return CartOverBudget(-remaining_budget)
    if not ranking.has_eligible_product(request.excluded):
        return _explain_no_eligible_product(ranking, request)
    if remaining_budget == 0:
        return EmptyListCause.BUDGET_EXHAUSTED

    problem = build_problem(ranking, request._replace(max_item_cost=None))
    if not len(problem):
        return EmptyListCause.ALL_BELOW_SCORE_FLOOR
    group_constraints = {constraint.name: type(constraint) for constraint in ranking.group_constraints}
    has_allowance = np.ones(len(problem), np.bool_)
    for cap in problem.caps:
        has_allowance &= cap.allowances > 0
        if not has_allowance.any():
            return AllGroupsFull(group_constraints[cap.name])
    if remaining_budget is not None:
        min_cost = int(problem.items.cost[has_allowance].min())
        if min_cost > remaining_budget:
            filter_names = [constraint.name for constraint in ranking.filter_constraints]
            if ranking.score_floor is not None:
                filter_names.append(MinScore.name)
            return NoAffordableCandidate(remaining_budget, min_cost, next(iter(filter_names), None))
    if ranking.linear_constraints:
        return UnmetLinearConstraints(tuple(constraint.name for constraint in ranking.linear_constraints), is_proven)
    return None


def _explain_no_eligible_product(ranking: Ranking, request: Request) -> EmptyListReason:
    scored_products = np.flatnonzero(~np.isnan(ranking.scores))
    if not len(scored_products):
        return EmptyListCause.NO_SCORED_PRODUCT
    products = scored_products[~np.isin(scored_products, list(request.excluded))]
    if len(products):
        for constraint in ranking.filter_constraints:
            products = products[constraint.accepts_product(products)]
            if not len(products):
                return AllCandidatesFiltered(type(constraint))
    return EmptyListCause.ALL_SCORED_PRODUCTS_EXCLUDED
