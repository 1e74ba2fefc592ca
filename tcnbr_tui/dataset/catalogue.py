"""The products of a store: IDs, labels, categories and mean prices."""

import re
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tcnbr_tui.arrays import Ints
from tcnbr_tui.config.choices import LabelStyle, PriceRule
from tcnbr_tui.dataset.aliases import ALIAS_PATTERN, AliasTable
from tcnbr_tui.dataset.prices import PriceList
from tcnbr_tui.dataset.revision_logs import RevisionLog, apply_revisions, has_revisions_from, select_revisions
from tcnbr_tui.errors import NotFoundError

NO_CATEGORY = -1
_UNKNOWN_PRICE = np.iinfo(np.int64).min

# IDs with four or more digits are hard to distinguish when read aloud. IDs such as MILK or p12 need no alias.
_BARCODE_LIKE_PATTERN = re.compile(r"(\D*\d){4}")


def find_id_index(sorted_ids: list[str], requested_id: str) -> int | None:
    """Return the index of `requested_id` in `sorted_ids`, or None if it is absent."""
    index = bisect_left(sorted_ids, requested_id)
    return index if index < len(sorted_ids) and sorted_ids[index] == requested_id else None


def format_nearest_ids(sorted_ids: list[str], requested_id: str) -> str:
    """Format the IDs that sort next to `requested_id`, as suggestions for an error message."""
    index = bisect_left(sorted_ids, requested_id)
    return ", ".join(sorted_ids[max(0, index - 2) : index + 2])


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Per-product attributes. A product is an index into each of them, and indices follow ID order.

    Attributes:
        ids: The product IDs, sorted.
        prices: The mean price paid, in the smallest money unit, and at least 1. A cart uses `History.price_list`.
        margins: The price minus the store's mean unit cost, or None if the data has no costs.
        categories: Indices into `category_names`, or `NO_CATEGORY`.
        category_names: The category names, sorted.
        names: The product names, with an empty string for an unnamed product, or None if the data has none.
        listed_prices: The prices from `--products` in the smallest money unit, with 0 for an unlisted product, or
            None if no prices were listed.
        parent: The full catalogue, if this one is derived from it. Aliases are always those of the full catalogue.
        price_revisions: The revision log of `prices`, for `rewind_to_day`.
        cost_revisions: The revision log of the mean unit costs, or None if the data has no costs.
        category_revisions: The revision log of `categories`, or None if the data has no categories.
    """

    ids: list[str]
    prices: Ints
    margins: Ints | None
    categories: Ints
    category_names: list[str]
    names: list[str] | None
    listed_prices: Ints | None = None
    parent: "Catalogue | None" = None
    price_revisions: RevisionLog | None = None
    cost_revisions: RevisionLog | None = None
    category_revisions: RevisionLog | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def mean_prices(self) -> PriceList:
        """`prices` and `margins` as a price list."""
        return PriceList(PriceRule.MEAN, self.prices, self.margins)

    @cached_property
    def category_groups(self) -> Ints:
        """`categories`, with each uncategorised product in a singleton group."""
        singleton_groups = len(self.category_names) + np.arange(len(self))
        return np.where(self.categories == NO_CATEGORY, singleton_groups, self.categories)

    @property
    def display_names(self) -> list[str]:
        """The name, or else the alias, of every product. This is much faster than repeated `get_label` calls."""
        if self.parent is not None or not self._has_unnamed_products:
            return [self.get_label(product, LabelStyle.ALIAS) for product in range(len(self))]
        aliases = self._alias_table.list_aliases()
        if not self.names:
            return aliases
        return [name or alias for name, alias in zip(self.names, aliases, strict=True)]

    def find_product(self, id_or_alias: str) -> int:
        """Return the index of the product with this ID, or else with this alias, or else with this exact name.

        Raises:
            NotFoundError: No product matches, or several have the name. The message suggests IDs.
        """
        product = find_id_index(self.ids, id_or_alias)
        if product is None:
            product_id = self._resolve_alias(id_or_alias)
            product = find_id_index(self.ids, product_id) if product_id else None
        if product is None:
            product = self._find_named_product(id_or_alias)
        if product is None:
            nearest_ids = format_nearest_ids(self.ids, id_or_alias)
            raise NotFoundError(f"No product has the ID {id_or_alias!r}. Nearest IDs: {nearest_ids}.")
        return product

    def get_name(self, product: int) -> str:
        """Return the name of `product`, or an empty string if it has none."""
        return self.names[product] if self.names else ""

    def get_alias(self, product: int) -> str:
        """Return the alias of `product`, or an empty string if it has a name."""
        if self.parent is not None:
            return self.parent.get_alias(self.parent.find_product(self.ids[product]))
        return "" if self.get_name(product) else self._alias_table.get_alias(product)

    def get_category_name(self, product: int) -> str:
        """Return the category name of `product`, or an empty string if it has none."""
        category = self.categories[product]
        return "" if category == NO_CATEGORY else self.category_names[category]

    def get_label(self, product: int, style: LabelStyle = LabelStyle.AUTO) -> str:
        """Return the text to display for `product`: its name, alias or ID, as `style` allows."""
        if style == LabelStyle.ID:
            return self.ids[product]
        label = self.get_name(product)
        if not label and self.should_show_aliases(style):
            label = self.get_alias(product)
        return label or self.ids[product]

    def should_show_aliases(self, style: LabelStyle) -> bool:
        """Return whether any product is labelled by its alias under `style`."""
        if not self._has_unnamed_products:
            return False
        return self._has_barcode_like_ids if style == LabelStyle.AUTO else style == LabelStyle.ALIAS

    def relabel_text(self, text: str, style: LabelStyle) -> str:
        """Replace the aliases in `text` with IDs if `style` is `LabelStyle.ID`."""
        if style != LabelStyle.ID:
            return text
        return ALIAS_PATTERN.sub(lambda match: self._resolve_alias(match[0]) or match[0], text)

    def select_products(self, products: Ints) -> "Catalogue":
        """Return the catalogue restricted to `products`, which must be ascending. Prices and aliases are unchanged."""
        indices = products.tolist()
        return Catalogue(
            ids=[self.ids[product] for product in indices],
            prices=self.prices[products],
            margins=None if self.margins is None else self.margins[products],
            categories=self.categories[products],
            category_names=self.category_names,
            names=None if self.names is None else [self.names[product] for product in indices],
            listed_prices=None if self.listed_prices is None else self.listed_prices[products],
            parent=self._root,
            price_revisions=select_revisions(self.price_revisions, products),
            cost_revisions=select_revisions(self.cost_revisions, products),
            category_revisions=select_revisions(self.category_revisions, products),
        )

    def rewind_to_day(self, day: int) -> "Catalogue":
        """Return the catalogue with the prices, margins and categories of the lines dated before `day`.

        Indices are unchanged. A product with no such line has the median price, no margin and no category.
        """
        logs = (self.price_revisions, self.cost_revisions, self.category_revisions)
        if not any(has_revisions_from(revisions, day) for revisions in logs):
            return self
        known_prices = apply_revisions(self.price_revisions, day, np.full(len(self), _UNKNOWN_PRICE))
        is_known = known_prices != _UNKNOWN_PRICE
        median_price = int(np.median(known_prices[is_known])) if is_known.any() else 1
        prices = np.maximum(np.where(is_known, known_prices, median_price), 1)
        return replace(
            self,
            prices=prices,
            margins=None if self.margins is None else prices - apply_revisions(self.cost_revisions, day, prices),
            categories=apply_revisions(self.category_revisions, day, np.full(len(self), NO_CATEGORY)),
            parent=self._root,
            price_revisions=None,
            cost_revisions=None,
            category_revisions=None,
        )

    def _find_named_product(self, name: str) -> int | None:
        if not name or not self.names or name not in self.names:
            return None
        product = self.names.index(name)
        match_count = self.names.count(name)
        if match_count > 1:
            raise NotFoundError(
                f"{match_count} products have the name {name!r}. Use an ID, such as {self.ids[product]}."
            )
        return product

    def _resolve_alias(self, alias: str) -> str | None:
        """Return the ID of the unnamed product that has `alias` in the full catalogue."""
        root = self._root
        if not root._has_unnamed_products:
            return None
        product = root._alias_table.find_product(alias)
        if product is None or root.get_name(product):
            return None
        return root.ids[product]

    @property
    def _root(self) -> "Catalogue":
        return self.parent or self

    @cached_property
    def _alias_table(self) -> AliasTable:
        return AliasTable(self.ids, self.categories)

    @cached_property
    def _has_unnamed_products(self) -> bool:
        return not (self.names and all(self.names))

    @cached_property
    def _has_barcode_like_ids(self) -> bool:
        return any(map(_BARCODE_LIKE_PATTERN.match, self._root.ids))
