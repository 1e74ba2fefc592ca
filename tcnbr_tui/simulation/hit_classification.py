"""Classifies a product's first add as a hit or as a kind of miss."""

from math import inf

from tcnbr_tui.config.choices import Mode
from tcnbr_tui.dataset.catalogue import Catalogue
from tcnbr_tui.selection.exclusion_reasons import ProductExclusion, find_full_group_constraint, get_exclusion_reason
from tcnbr_tui.selection.ranking import Ranking
from tcnbr_tui.simulation.state import AddOutcome, MissKind, Omission, State

_MISS_KINDS = {
    Omission.EXCEEDS_REMAINING_BUDGET: MissKind.PRICED_OUT,
    Omission.LOST_TO_COMBINATION: MissKind.PRICED_OUT,
    Omission.EXCEEDS_UNUSED_BUDGET: MissKind.PRICED_OUT,
    Omission.NOT_SWAPPED_IN: MissKind.NOT_SWAPPED_IN,
}


def classify_add(ranking: Ranking, state: State, product: int) -> AddOutcome:
    """Evaluate the recommended list against the addition of `product`.

    Args:
        ranking: The ranking of `state`.
        state: The state just before the add.
        product: The added product.
    """
    listed_products = state.listing.products
    rank = ranking.get_rank(product, state.request.excluded)
    miss_kind, omission = None, None
    if product not in listed_products:
        miss_kind = _classify_unranked_miss(ranking, state, product, rank)
        if miss_kind is None:
            omission = explain_omission(ranking, state, product)
            miss_kind = _classify_omission(ranking, state, product, omission)
    return AddOutcome(
        miss_kind=miss_kind,
        rank=rank,
        is_repeat=product in state.trip.get_previous_products(ranking.store),
        same_category_product=_find_same_category_product(ranking.store.catalogue, product, listed_products),
        hit_probability=state.hit_probability,
        omission=omission,
    )


def explain_omission(ranking: Ranking, state: State, product: int) -> Omission:
    """Return why the list lacks a product that the classical top-k would have.

    Args:
        ranking: The ranking of `state`.
        state: The state whose list lacks the product.
        product: An unlisted product among the k best scores.
    """
    omission = _explain_omission_without_floor(ranking, state, product)
    is_decisive = omission in (Omission.NO_LIST, Omission.EXCEEDS_REMAINING_BUDGET)
    return Omission.BELOW_SCORE_FLOOR if ranking.is_below_floor(product) and not is_decisive else omission


def _explain_omission_without_floor(ranking: Ranking, state: State, product: int) -> Omission:
    mode, listing = state.settings.mode, state.listing
    if mode == Mode.NONE:
        return Omission.NO_LIST
    if _is_constrained(ranking, state, product):
        return Omission.CONSTRAINED
    price = state.get_price(product)
    remaining_budget = inf if state.remaining_budget is None or mode == Mode.TOP_K else state.remaining_budget
    if price > remaining_budget:
        return Omission.EXCEEDS_REMAINING_BUDGET
    fits_unused_budget = price <= remaining_budget - listing.cost
    if mode == Mode.SWAP and fits_unused_budget:
        return Omission.NOT_SWAPPED_IN
    if remaining_budget == inf or mode.is_baseline:
        return Omission.CONSTRAINED
    return Omission.LOST_TO_COMBINATION if listing.is_optimal or fits_unused_budget else Omission.EXCEEDS_UNUSED_BUDGET


def _is_constrained(ranking: Ranking, state: State, product: int) -> bool:
    """Return whether a filter, `candidates`, or a group that better products fill excludes `product`."""
    request = state.request
    if get_exclusion_reason(ranking, request, product) not in (None, ProductExclusion.BELOW_SCORE_FLOOR):
        return True
    score = ranking.forecast.get_score(product)
    better_products = (item.product for item in state.listing.items if item.score >= score)
    return find_full_group_constraint(ranking, product, (*request.cart, *better_products)) is not None


def _classify_unranked_miss(ranking: Ranking, state: State, product: int, rank: int | None) -> MissKind | None:
    """Return the kind of miss, or None if `product` is eligible and among the k best scores."""
    request = state.request
    if product in request.excluded:
        return MissKind.RULED_OUT
    if rank is None:
        return MissKind.UNSCORED
    if not ranking.passes_filters(product) or find_full_group_constraint(ranking, product, request.cart) is not None:
        return MissKind.RULED_OUT
    return MissKind.RANKED_LOW if rank > state.k else None


def _classify_omission(ranking: Ranking, state: State, product: int, omission: Omission) -> MissKind:
    """Return the kind of miss as it would be without the automatic floor, which never rules a product out."""
    if omission is Omission.BELOW_SCORE_FLOOR:
        omission = _explain_omission_without_floor(ranking, state, product)
        if omission is Omission.CONSTRAINED and not _is_constrained(ranking, state, product):
            return MissKind.RANKED_LOW
    return _MISS_KINDS.get(omission, MissKind.RULED_OUT)


def _find_same_category_product(catalogue: Catalogue, product: int, candidates: tuple[int, ...]) -> int | None:
    if not catalogue.get_category_name(product):
        return None
    get_group = catalogue.category_groups.item
    group = get_group(product)
    return next((candidate for candidate in candidates if get_group(candidate) == group), None)
