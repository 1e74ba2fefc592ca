"""Three groupings of similar products: by category, by maker and by range.

A maker is the first half of a product ID, which in a barcode identifies the company. A range is one maker's products in
one category, such as the flavours of a yoghurt. If the IDs have no such structure, training learns to ignore both.
"""

from functools import lru_cache

import numpy as np

from tcnbr_tui.arrays import Floats, Ints, InvertedIndex
from tcnbr_tui.dataset.catalogue import Catalogue
from tcnbr_tui.scoring.learned.columns import Floats32, sum_by_key

GROUPINGS = ("category", "maker", "range")
CATEGORY, MAKER, RANGE = range(len(GROUPINGS))
"""Row indices of the arrays that have the shape `[grouping, product]`."""


class ProductGroups:
    """The groups of all three groupings in one index space, so that one array operation covers them all.

    Attributes:
        indices: The group index of each `[grouping, product]`.
        count: The total number of groups.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        categories = _to_dense_ranks(catalogue.category_groups)
        makers = _assign_makers(tuple(catalogue.ids))
        ranges = _to_dense_ranks(makers << 32 | categories)
        local_indices = np.array([categories, makers, ranges])
        group_counts = local_indices.max(axis=1, keepdims=True) + 1
        self.indices: Ints = local_indices + group_counts.cumsum(axis=0) - group_counts
        self.count = int(group_counts.sum())
        # A range lies within one category and one maker.
        self._range_parents = np.empty((RANGE, group_counts[RANGE].item()), np.int64)
        self._range_parents[:, ranges] = local_indices[:RANGE]
        self._ranges = ranges
        products = np.tile(np.arange(len(catalogue)), len(GROUPINGS))
        self._members = InvertedIndex(self.indices.ravel(), self.count, products)

    def get_indices(self, products: Ints) -> Ints:
        """Return the group indices of `products`, with a row for each grouping."""
        return self.indices.take(products, axis=1)

    def sum_by_group(self, amounts: Floats) -> Floats:
        """Return the sum of the per-product `amounts` in each group."""
        range_totals = sum_by_key(self._ranges, amounts, 0)
        return np.concatenate(
            [*(sum_by_key(parents, range_totals, 0) for parents in self._range_parents), range_totals]
        )

    def get_members(self, groups: Ints) -> tuple[Ints, Ints]:
        """Return the products of `groups`, concatenated, and the size of each group."""
        return self._members.lookup_many(groups)


@lru_cache(maxsize=2)
def get_product_groups(catalogue: Catalogue) -> ProductGroups:
    """Return the groups of `catalogue`, cached because under mean prices they are the same on every day."""
    return ProductGroups(catalogue)


def interleave_groupings(*features: Floats | Floats32) -> Floats32:
    """Combine `[grouping, product]` arrays into one with the shape `[grouping, feature, product]`."""
    return np.array(features, np.float32).swapaxes(0, 1)


@lru_cache(maxsize=2)
def _assign_makers(product_ids: tuple[str, ...]) -> Ints:
    prefixes = [product_id[: (len(product_id) + 1) // 2] for product_id in product_ids]
    maker_by_prefix = {prefix: maker for maker, prefix in enumerate(dict.fromkeys(prefixes))}
    return np.fromiter(map(maker_by_prefix.__getitem__, prefixes), np.int64, len(prefixes))


def _to_dense_ranks(keys: Ints) -> Ints:
    return np.unique(keys, return_inverse=True)[1]
