"""Aggregates cleaned purchase lines into a store: a catalogue, trips and items."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tcnbr_tui.arrays import Floats, Ints, Mask
from tcnbr_tui.dataset.catalogue import NO_CATEGORY, Catalogue
from tcnbr_tui.dataset.prices import Money
from tcnbr_tui.dataset.purchases import LOW_32_BITS, Purchases, cast_or_broadcast
from tcnbr_tui.dataset.revision_logs import log_mean_revisions, log_mode_revisions, round_half_up
from tcnbr_tui.dataset.store import Store

_MAX_QUANTITY = 2**31 - 1


class _LineKeys(NamedTuple):
    """The sort keys of the purchase lines, from the most significant."""

    day: NDArray[np.integer]
    customer: NDArray[np.integer]
    basket: NDArray[np.integer]
    product: NDArray[np.integer]


def build_store(table: pa.Table, title: str, money: Money, dropped_lines: dict[str, int]) -> Store:
    """Build a store from a table of purchase lines.

    Args:
        table: One row for each line, with no nulls and these columns:

            - `date`: date32.
            - `customer`, `product`, and optionally `basket`, `category` and `name`: dictionary-encoded text, with an
              empty string for a missing value.
            - `quantity`, `total`, and optionally `cost`: numbers. The last two are line totals in currency units,
              and an unknown cost is NaN.
            - optionally `trip`: an integer that orders a customer's baskets within one day.
            - optionally `listed`: the unit price in a product table, or NaN.
        title: The display name of the data set.
        money: The currency symbol and precision.
        dropped_lines: The number of input lines that were not used, by reason.
    """
    table = table.combine_chunks()
    product_ids, products = _encode_labels(table["product"])
    units_per_amount = 10**money.decimals
    quantities = _to_numpy(table["quantity"])
    unit_prices = _to_numpy(table["total"]) / quantities * units_per_amount
    days = _to_numpy(table["date"].chunk(0).view(pa.int32()))
    catalogue = _build_catalogue(table, product_ids, products, days, unit_prices, units_per_amount)

    customer_ids, customers = _encode_labels(table["customer"])
    baskets = _to_numpy(table["trip"]) if "trip" in table.column_names else np.zeros_like(days)
    purchases = _build_purchases(_LineKeys(days, customers, baskets, products), quantities, unit_prices)
    return Store(title, money, catalogue, customer_ids, purchases, dropped_lines)


def _to_numpy(column: pa.ChunkedArray | pa.Array) -> NDArray[Any]:
    # Arrow's own `to_numpy` imports pandas, which takes longer than the rest of the load.
    return np.from_dlpack(column.chunk(0) if isinstance(column, pa.ChunkedArray) else column)


def _encode_labels(column: pa.ChunkedArray) -> tuple[list[str], Ints]:
    """Return the labels that occur in `column`, sorted, and each row's index among them."""
    dictionary = column.chunk(0).dictionary.to_pylist()
    codes = _to_numpy(column.chunk(0).indices)
    used_codes = sorted(np.flatnonzero(np.bincount(codes)).tolist(), key=dictionary.__getitem__)
    index_by_code = np.zeros(len(dictionary), np.int64)
    index_by_code[used_codes] = np.arange(len(used_codes))
    return [dictionary[code] for code in used_codes], index_by_code[codes]


def _build_catalogue(
    table: pa.Table, product_ids: list[str], products: Ints, days: Ints, unit_prices: Floats, units_per_amount: int
) -> Catalogue:
    prices = np.maximum(_compute_rounded_means(products, unit_prices), 1)

    margins = cost_revisions = None
    if "cost" in table.column_names:
        unit_costs = _to_numpy(table["cost"]) / (_to_numpy(table["quantity"]) / units_per_amount)
        margins = _compute_margins(prices, products, unit_costs)
        cost_revisions = log_mean_revisions(days, products, unit_costs)

    category_revisions = None
    category_names: list[str] = []
    categories = np.full(len(product_ids), NO_CATEGORY)
    if "category" in table.column_names:
        labels, label_indices = _encode_labels(table["category"])
        lines = _select_deciding_lines(days, products, label_indices)
        category_names, categories = _find_modal_labels(labels, label_indices[lines], products[lines], len(product_ids))
        category_revisions = log_mode_revisions(days[lines], products[lines], label_indices[lines] - (labels[0] == ""))

    names = None
    if "name" in table.column_names:
        distinct_names, name_indices = _find_modal_labels(*_encode_labels(table["name"]), products, len(product_ids))
        names = ["" if index == NO_CATEGORY else distinct_names[index] for index in name_indices.tolist()]

    listed_prices = None
    if "listed" in table.column_names:
        listed = _to_numpy(table["listed"]) * units_per_amount
        listed_prices = _compute_rounded_means(products, np.where(listed > 0, np.maximum(listed, 1), 0))

    return Catalogue(
        product_ids,
        prices,
        margins,
        categories,
        category_names,
        names,
        listed_prices,
        price_revisions=log_mean_revisions(days, products, unit_prices),
        cost_revisions=cost_revisions,
        category_revisions=category_revisions,
    )


def _compute_margins(prices: Ints, products: Ints, unit_costs: Floats) -> Ints:
    """Return each product's price minus its mean known cost, or 0 if no cost is known."""
    is_unknown = np.isnan(unit_costs)
    if is_unknown.any():
        products_without_cost = np.flatnonzero(np.bincount(products, ~is_unknown) == 0)
        products = np.append(products[~is_unknown], products_without_cost)
        unit_costs = np.append(unit_costs[~is_unknown], prices[products_without_cost])
    return prices - _compute_rounded_means(products, unit_costs)


def _compute_rounded_means(products: Ints, amounts: Floats) -> Ints:
    """Return the mean of `amounts` for each product, rounded half up."""
    means = np.bincount(products, amounts) / np.bincount(products)
    return round_half_up(means)


def _select_deciding_lines(days: Ints, products: Ints, label_indices: Ints) -> Ints:
    """Return the lines that can change a product's modal label: those of its first day, or all if it has several.

    This saves 0.1 s on Ta-Feng, where nearly every product has one category.
    """
    first_days = np.full(products.max() + 1, days.max())
    np.minimum.at(first_days, products, days)
    last_labels = np.zeros_like(first_days)
    last_labels[products] = label_indices
    has_several_labels = np.zeros(len(first_days), bool)
    has_several_labels[products[last_labels[products] != label_indices]] = True
    return np.flatnonzero(has_several_labels[products] | (days == first_days[products]))


def _find_modal_labels(
    labels: list[str], label_indices: Ints, products: Ints, product_count: int
) -> tuple[list[str], Ints]:
    """Return the non-empty labels, and the index of each product's most frequent one. Ties go to the lowest."""
    pairs, counts = np.unique(products << 32 | label_indices, return_counts=True)
    if labels[0] == "":
        is_labelled = (pairs & LOW_32_BITS) != 0
        labels = labels[1:]
        pairs = pairs[is_labelled] - 1
        counts = counts[is_labelled]
    pairs = pairs[np.lexsort((-counts, pairs >> 32))]
    labelled_products, first_pairs = np.unique(pairs >> 32, return_index=True)
    modal_indices = np.full(product_count, NO_CATEGORY)
    modal_indices[labelled_products] = pairs[first_pairs] & LOW_32_BITS
    return labels, modal_indices


def _build_purchases(keys: _LineKeys, quantities: Floats, unit_prices: Floats) -> Purchases:
    """Merge the lines with equal `keys` into items, and the items into trips."""
    if not _is_sorted(keys):
        order = np.lexsort(keys[::-1])
        return _build_purchases(_LineKeys(*(key[order] for key in keys)), quantities[order], unit_prices[order])

    starts_trip = _find_changes(keys.day) | _find_changes(keys.customer) | _find_changes(keys.basket)
    item_offsets = np.flatnonzero(starts_trip | _find_changes(keys.product))
    line_counts = cast_or_broadcast(np.diff(item_offsets, append=len(quantities)), np.int32)
    return Purchases(
        trip_day=keys.day[starts_trip].astype(np.int64),
        trip_customer=keys.customer[starts_trip].astype(np.int64),
        trip_start=np.append(np.flatnonzero(starts_trip[item_offsets]), len(item_offsets)),
        item_quantity=_round_quantities(np.add.reduceat(quantities, item_offsets)),
        item_lines=line_counts,
        item_paid=(np.add.reduceat(unit_prices, item_offsets) / line_counts).astype(np.float32),
        item_product=keys.product[item_offsets].astype(np.int64, copy=False),
    )


def _is_sorted(keys: _LineKeys) -> bool:
    """Return whether the lines are in lexicographic order of `keys`."""
    is_ordered = np.ones(len(keys.day) - 1, bool)
    for key in reversed(keys):
        is_ordered = (key[1:] > key[:-1]) | ((key[1:] == key[:-1]) & is_ordered)
    return bool(is_ordered.all())


def _find_changes(values: NDArray[Any]) -> Mask:
    """Return a mask of the first element and of each one that differs from its predecessor."""
    return np.append(True, values[1:] != values[:-1])


def _round_quantities(quantities: Floats) -> NDArray[Any]:
    """Round `quantities` in place to at least 1, and return them with 16 bits unless one needs more."""
    np.rint(quantities, out=quantities).clip(1, _MAX_QUANTITY, out=quantities)
    return cast_or_broadcast(quantities, np.int16 if quantities.max() <= np.iinfo(np.int16).max else np.int32)
