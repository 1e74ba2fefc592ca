"""A forecast under the settings: which products are eligible, in what order, and as which items.

A product is eligible if it has a score and passes every filter. The order is by descending score, then by descending
popularity, then by index. Most lists need only the top of that order, and then the remainder is never sorted. Under the
automatic score floor and without constraints, a list reads only the products that reach it, never the dense `scores`.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property
from math import isnan
from typing import Any

import numpy as np

from tcnbr_tui.arrays import Floats, Ints, Mask, argsort_descending, argsort_top_k, concatenate_ranges
from tcnbr_tui.config.choices import PriceRule, ValueBasis
from tcnbr_tui.dataset.prices import PriceList
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import DataError
from tcnbr_tui.scoring.protocol import Forecast
from tcnbr_tui.selection.constraints import (
    CONSTRAINTS,
    Constraint,
    ConstraintContext,
    FilterConstraint,
    GroupConstraint,
    LinearConstraint,
)
from tcnbr_tui.selection.items import MAX_QUANTITY, Item, ItemRecord, Items, Request, unpack_items
from tcnbr_tui.selection.objective import Objective, scale_value_by_quantity
from tcnbr_tui.selection.plugin_constraint import create_plugin_constraint
from tcnbr_tui.selection.settings import SelectionSettings

_MAX_QUANTITY_CHOICES = 8
_LEADING_PRODUCT_COUNT = 256
# Up to this count, a direct partial sort is faster than computing `leading_products`.
_MAX_UNCACHED_COUNT = 16
# If the best affordable product's value is below this, rounding to integers erases the differences between products.
_MIN_TOP_VALUE = 1000
_MAX_AUTOMATIC_FLOOR = 0.001
_BEST_SCORE_TO_FLOOR_RATIO = 20


class Ranking:
    """Orders and values the products of one forecast. Results are cached, since one ranking serves many requests.

    Args:
        store: The store that the forecast is for.
        forecast: A score for each product, or NaN.
        settings: The objective and the constraints.
        price_rule: Which price list of the forecast's history gives the costs.

    Raises:
        DataError: If a constraint or `margin-weight` requires a column that the store does not have.
        PluginError: If the user's constraint cannot be loaded.
    """

    def __init__(
        self,
        store: Store,
        forecast: Forecast,
        settings: SelectionSettings,
        price_rule: PriceRule | str = PriceRule.MEAN,
    ) -> None:
        self.store = store
        self.forecast = forecast
        self.settings = settings
        self.money = store.money
        self.history = forecast.history
        self.price_list = self.history.price_list(price_rule)
        self.prices = self.price_list.prices

        self.constraints = self._create_constraints()
        _validate_required_columns(store, self.price_list, settings)
        self.filter_constraints = [rule for rule in self.constraints if isinstance(rule, FilterConstraint)]
        self.linear_constraints = [rule for rule in self.constraints if isinstance(rule, LinearConstraint)]
        self.group_constraints = [rule for rule in self.constraints if isinstance(rule, GroupConstraint)]

    def _create_constraints(self) -> list[Constraint]:
        settings = self.settings
        if not settings.constraints.active and settings.custom_constraint is None:
            return []
        context = ConstraintContext(
            prices=self.prices,
            margins=self.price_list.margins,
            categories=self.history.catalogue.category_groups,
            scores=self.scores,
            scorer_name=self.forecast.source or settings.scorer_name,
            money=self.money,
            catalogue=self.history.catalogue,
        )
        constraints = [CONSTRAINTS[name](value, context) for name, value in settings.constraints.active]
        if settings.custom_constraint is not None:
            constraints.append(create_plugin_constraint(settings.custom_constraint, context))
        return constraints

    # Eligibility.

    @property
    def scores(self) -> Floats:
        """The score of every product. A sparse forecast builds this array on first use."""
        return self.forecast.scores

    def _get_scores(self, products: Ints) -> Floats:
        # Without a floor the dense scores are built anyway, and they are faster to index.
        return self.scores.take(products) if self.score_floor is None else self.forecast.get_scores(products)

    def passes_filters(self, product: int) -> bool:
        """Return whether every filter accepts `product`."""
        return all(constraint.accepts_product(product) for constraint in self.filter_constraints)

    @cached_property
    def eligible_scores(self) -> Floats:
        """The score of each product, or NaN if it fails a filter."""
        scores = self.scores
        for constraint in self.filter_constraints:
            scores = np.where(constraint.accepts_product(np.arange(len(scores))), scores, np.nan)
        return scores

    @cached_property
    def eligible_mask(self) -> Mask:
        """For each product, whether it has a score and passes every filter."""
        return ~np.isnan(self.eligible_scores)

    @cached_property
    def score_floor(self) -> float | None:
        """The floor of `--min-score auto`, or None. It keeps unpinned products off the list, and changes no rank."""
        if not (self.settings.constraints.has_automatic_floor and self.forecast.basket_shares):
            return None
        return min(_MAX_AUTOMATIC_FLOOR, self.forecast.best_score / _BEST_SCORE_TO_FLOOR_RATIO)

    def is_below_floor(self, product: int) -> bool:
        """Return whether the score of `product` is below `score_floor`."""
        return self.score_floor is not None and self.forecast.get_score(product) < self.score_floor

    def _apply_floor(self, products: Ints, pinned: Collection[int]) -> Ints:
        """Return the members of `products` that reach `score_floor` or are in `pinned`."""
        if self.score_floor is None:
            return products
        is_pinned = ~self.get_included_mask(products, pinned)
        return products[is_pinned | (self.forecast.get_scores(products) >= self.score_floor)]

    def has_eligible_product(self, excluded: Collection[int]) -> bool:
        """Return whether any product outside `excluded` is eligible."""
        return len(self.get_top_products(1, excluded)) > 0

    @cached_property
    def _eligible_by_popularity(self) -> Ints:
        popularity_order = self.history.popularity_order
        return popularity_order[self.eligible_mask.take(popularity_order)]

    @cached_property
    def _listable_by_popularity(self) -> Ints:
        """The eligible products that reach `score_floor`."""
        if self.score_floor is None:
            return self._eligible_by_popularity
        products = self.forecast.find_products_at_least(self.score_floor)
        for constraint in self.filter_constraints:
            products = products[constraint.accepts_product(products)]
        return products[(-self.history.popularity.take(products)).argsort(kind="stable")]

    def get_included_mask(self, products: Ints, excluded: Collection[int]) -> Mask:
        """For each of `products`, return whether it is outside `excluded`."""
        is_excluded = np.zeros(len(self.prices), np.bool_)
        is_excluded[list(excluded)] = True
        return ~is_excluded.take(products)

    def _remove_excluded(self, products: Ints, excluded: Collection[int]) -> Ints:
        return products[self.get_included_mask(products, excluded)] if excluded else products

    # Order.

    @cached_property
    def leading_products(self) -> Ints:
        """The top of the ranking: all that reach `score_floor`, or else enough for nearly every query."""
        if self.score_floor is None:
            return self._select_top_products(_LEADING_PRODUCT_COUNT)
        products = self._listable_by_popularity
        return products[(-self.forecast.get_scores(products)).argsort(kind="stable")]

    def get_top_products(self, count: int, excluded: Collection[int] = ()) -> Ints:
        """Return the first `count` eligible products outside `excluded`, in ranking order."""
        required_count = count + len(excluded)
        if self.score_floor is None and required_count <= _MAX_UNCACHED_COUNT:
            products = self._select_top_products(required_count)
        elif required_count <= _LEADING_PRODUCT_COUNT:
            products = self.leading_products[:required_count]
            if len(products) < required_count:
                products = self._select_top_products(required_count)
        else:
            products = self._ranked_products[:required_count]
        return self._remove_excluded(products, excluded)[:count]

    def get_candidates(self, excluded: Collection[int]) -> Ints:
        """Return the products that a list may contain, in ranking order, up to the `candidates` limit."""
        return self.get_top_products(self.settings.candidate_count or len(self.prices), excluded)

    def get_listable_candidates(self, excluded: Collection[int]) -> Ints:
        """Return the members of `get_candidates` that reach `score_floor`, which are a prefix of them."""
        if self.score_floor is None:
            return self.get_candidates(excluded)
        return self._remove_excluded(self.leading_products, excluded)[: self.settings.candidate_count]

    def sort_products(self, products: Ints) -> Ints:
        """Return `products` sorted by descending score, with ties broken by popularity."""
        return products[np.lexsort((products, -self.history.popularity[products], -self._get_scores(products)))]

    def sort_items(self, items: Iterable[Item]) -> tuple[Item, ...]:
        """Return `items` sorted by descending score, with ties broken by popularity."""
        return tuple(sorted(items, key=lambda item: self._get_sort_key(item.product, item.score)))

    def get_rank(self, product: int, excluded: Collection[int] = ()) -> int | None:
        """Return the 1-based rank of `product` among the eligible products outside `excluded`.

        The product itself need not be eligible. The result is None if it has no score.
        """
        score, *excluded_scores = self.forecast.get_scores(np.array([product, *excluded])).tolist()
        if isnan(score):
            return None
        if self.filter_constraints:
            ahead_count = int(np.count_nonzero(self.eligible_scores > score))
            tied_products = np.flatnonzero(self.eligible_scores == score)
        else:
            ahead_count, tied_products = self.forecast.locate_score(score)
        popularity = self.history.popularity
        if tied_products.size > 1 or self.filter_constraints:
            leads = popularity[tied_products] - popularity[product]
            ahead_count += int(np.count_nonzero(np.where(tied_products < product, leads >= 0, leads > 0)))

        sort_key = self._get_sort_key(product, score)
        for other_product, other_score in zip(excluded, excluded_scores, strict=True):
            if other_score >= score and self._get_sort_key(other_product, other_score) < sort_key:
                ahead_count -= self.passes_filters(other_product)
        return 1 + ahead_count

    def _get_ranks(self, products: Ints, excluded: Collection[int]) -> Ints:
        """Vectorized `get_rank`, for eligible products only."""
        positions = self._ranking_positions[products]
        excluded_ahead_counts = np.sort(self._ranking_positions[list(excluded)]).searchsorted(positions)
        return 1 + positions - excluded_ahead_counts

    def _select_top_products(self, count: int) -> Ints:
        return argsort_top_k(count, self.eligible_scores, self.history.popularity.take)

    def _get_sort_key(self, product: int, score: float) -> tuple[float, float, int]:
        return -score, -self.history.popularity.item(product), product

    @cached_property
    def _ranked_products(self) -> Ints:
        products = self._eligible_by_popularity
        return products[argsort_descending(self.scores.take(products))]

    @cached_property
    def _ranking_positions(self) -> Ints:
        """Each product's index in `_ranked_products`, or the product count if it is not eligible."""
        positions = np.full(len(self.scores), len(self.scores))
        positions[self._ranked_products] = np.arange(len(self._ranked_products))
        return positions

    # Items.

    @cached_property
    def objective(self) -> Objective:
        """The value formula that the settings select for this forecast."""
        objective_settings = self.settings.objective
        rank_count = None
        if objective_settings.value_basis == ValueBasis.RANK:
            rank_count = self.settings.candidate_count or max(int(np.count_nonzero(self.eligible_mask)), 1)
        return Objective(
            best_score=self.forecast.best_score,
            power=self.forecast.power if objective_settings.power == "auto" else float(objective_settings.power),
            rank_count=rank_count,
            margin_weight=float(objective_settings.margin_weight),
            typical_margin=self.price_list.typical_margin if objective_settings.margin_weight else 1.0,
        )

    def build_items(self, request: Request, max_cost: int, products: Ints | None = None) -> tuple[Items, Objective]:
        """Build an item for each candidate in each quantity that it may be listed in.

        Args:
            request: Gives the excluded products, the pins and the limit on an item's cost.
            max_cost: The highest affordable cost. It affects only the scale of the values.
            products: The candidates to use. By default, all of them.

        Returns:
            The items, and the objective that gave their values.
        """
        objective = self.objective
        items = self._build_candidate_items(request, products)
        if request.max_item_cost is not None:
            max_cost = request.max_item_cost

        is_affordable = items.cost <= max_cost
        top_affordable_value = items.value[is_affordable].max(initial=0)
        if not objective.rank_count and 0 < top_affordable_value < _MIN_TOP_VALUE:
            # The best score belongs to a product that cannot be listed, so normalize by the best affordable score.
            objective = replace(objective, best_score=float(items.score[is_affordable].max()))
            items = self._build_unit_items(items.product, None, objective)
        if self.settings.quantities:
            items = self._expand_quantities(items)
        if request.max_item_cost is not None:
            items = items.select_rows(items.cost <= request.max_item_cost)
        return items, objective

    def build_product_items(self, product: int, excluded: Collection[int], objective: Objective) -> list[Item]:
        """Build the items of one product, largest quantity first, with the values that `objective` gives."""
        rank = self.get_rank(product, excluded) if objective.rank_count else None
        unit_item = self._build_unit_items(product, rank, objective)
        if not self.settings.quantities:
            return [ItemRecord(product, 1, int(unit_item.cost), int(unit_item.value), float(unit_item.score))]
        return unpack_items(self._expand_quantities(ItemRecord._make(map(np.atleast_1d, unit_item))))

    def _build_candidate_items(self, request: Request, products: Ints | None) -> Items:
        """Build an item of quantity 1 for each of `products` that `request` allows, or else for each candidate."""
        objective, excluded = self.objective, request.excluded
        depends_on_ranks = objective.rank_count or self.settings.candidate_count
        if products is None and any(map(self.is_below_floor, request.pinned)):
            products = self.get_candidates(excluded) if depends_on_ranks else self._eligible_by_popularity
        if products is not None:
            products = self._remove_excluded(self._apply_floor(products, request.pinned), excluded)
            ranks = self._get_ranks(products, excluded) if objective.rank_count else None
            return self._build_unit_items(products, ranks, objective)
        if depends_on_ranks:
            products = self.get_listable_candidates(excluded)
            return self._build_unit_items(products, np.arange(1, len(products) + 1), objective)
        items = self._listable_items
        return items.select_rows(self.get_included_mask(items.product, excluded)) if excluded else items

    @cached_property
    def _listable_items(self) -> Items:
        """Computed once for the whole trip, unless the scorer depends on the cart."""
        return self._build_unit_items(self._listable_by_popularity, None, self.objective)

    def _build_unit_items(self, products: Any, ranks: Any, objective: Objective) -> ItemRecord[Any, Any]:
        """Build items of quantity 1 for one product index or an array of them."""
        scores = self._get_scores(products)
        all_margins = self.price_list.margins
        margins = all_margins[products] if objective.margin_weight and all_margins is not None else None
        values = objective.compute_values(scores, ranks, margins)
        return ItemRecord(products, np.ones_like(products), self.prices.take(products), values, scores)

    def _expand_quantities(self, unit_items: Items) -> Items:
        """Repeat each item in evenly spaced quantities, from the customer's usual quantity down to 1."""
        choice_counts = np.minimum(self._usual_quantities[unit_items.product], _MAX_QUANTITY_CHOICES)
        repeated = unit_items.select_rows(np.repeat(np.arange(len(choice_counts)), choice_counts))
        usual_quantities = self._usual_quantities[repeated.product]
        step_indices = concatenate_ranges(np.zeros_like(choice_counts), choice_counts)
        step_counts = np.maximum(np.repeat(choice_counts, choice_counts) - 1, 1)
        quantities = usual_quantities - step_indices * (usual_quantities - 1) // step_counts
        # The clamp prevents int64 overflow. `build_problem` rejects far smaller costs than a clamped one.
        costs = np.minimum(repeated.cost, 2**62 // quantities) * quantities
        values = scale_value_by_quantity(repeated.value, quantities, usual_quantities)
        return ItemRecord(repeated.product, quantities, costs, values, repeated.score)

    @cached_property
    def _usual_quantities(self) -> Ints:
        """The customer's lower median quantity of each product, or 1 if they have never bought it."""
        purchases = self.history.purchases
        item_indices = purchases.get_item_indices(self.history.trips_of(self.forecast.customer))
        products, quantities = purchases.item_product[item_indices], purchases.item_quantity[item_indices]
        order = np.lexsort((quantities, products))
        bought_products, offsets, counts = np.unique(products[order], return_index=True, return_counts=True)
        median_quantities = quantities[order][offsets + (counts - 1) // 2]
        usual_quantities = np.ones(len(self.prices), np.int64)
        usual_quantities[bought_products] = np.minimum(median_quantities, MAX_QUANTITY, dtype=np.int64)
        return usual_quantities


def _validate_required_columns(store: Store, price_list: PriceList, settings: SelectionSettings) -> None:
    required_columns = {name: CONSTRAINTS[name].required_column for name, _ in settings.constraints.active}
    if settings.objective.margin_weight:
        required_columns["margin-weight"] = "cost"
    for option_name, column in required_columns.items():
        if column == "cost" and price_list.margins is None:
            raise DataError(f"{option_name} needs product costs, and {store.title} has no cost column.")
        if column == "category" and not any(store.catalogue.category_names):
            raise DataError(f"{option_name} needs categories, and {store.title} has no category column.")
