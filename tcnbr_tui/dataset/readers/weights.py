"""The pipeline step that counts goods sold by weight or volume in portions."""

import re

import numpy as np
import pandas as pd

from tcnbr_tui.arrays import Mask
from tcnbr_tui.dataset.readers.columns import EMPTY_CODE
from tcnbr_tui.dataset.readers.headers import get_name_concepts
from tcnbr_tui.dataset.readers.log import PurchaseLog
from tcnbr_tui.dataset.readers.quantities import compute_product_means
from tcnbr_tui.dataset.readers.roles import Role
from tcnbr_tui.dataset.readers.sample import GRAM_PRICE_RATIOS, TAX_OR_DISCOUNT_RATIOS
from tcnbr_tui.errors import DataError
from tcnbr_tui.text import format_count

_MIN_BULK_QUANTITY = 50
_MAX_NAMED_PRODUCTS = 20
_LARGE_UNIT = r"kgs?|kilo(gram)?s?|lbs?|l|lit(re|er)s?|gal(lon)?s?|公斤|千克|斤"
_SMALL_UNIT = r"g|gr|gram(me)?s?|ml|克"


def convert_weights_to_portions(log: PurchaseLog) -> None:
    """Rescale the quantities of each product that is sold by weight or volume, so that its median quantity is 1.

    Raises:
        DataError: If `--weighed` names an unknown product.
    """
    option_value = log.settings.weighed_products
    if option_value == "none" or (option_value == "auto" and log.is_known_format):
        return
    is_weighed = _detect_weighed_products(log) if option_value == "auto" else _select_products(log, option_value)
    if not is_weighed.any():
        return
    rows = log.rows
    products = rows["product"]
    quantities = rows["quantity"]
    medians = quantities[is_weighed[products]].groupby(products).transform("median")
    portion_sizes = medians.reindex(rows.index, fill_value=1)
    rows["quantity"] = quantities / portion_sizes
    if Role.LISTED_PRICE in rows:
        rows[Role.LISTED_PRICE] *= portion_sizes
    log.notes.append(f"Sold by weight or volume, so counted in portions: {_describe_products(log, is_weighed)}.")


def _select_products(log: PurchaseLog, option_value: str) -> Mask:
    known_ids = log.columns[Role.PRODUCT].values
    product_ids = [option_value] if option_value in known_ids else [part.strip() for part in option_value.split(",")]
    unknown_ids = [product_id for product_id in product_ids if product_id not in known_ids]
    if unknown_ids:
        raise DataError(f"No product of {log.source} has the ID {unknown_ids[0]!r} (--weighed).")
    return np.asarray(known_ids.isin(product_ids))


def _describe_products(log: PurchaseLog, is_selected: Mask) -> str:
    rows = log.rows[is_selected[log.rows["product"]]].drop_duplicates("product").sort_values("product")
    labels = []
    for _, row in rows.head(_MAX_NAMED_PRODUCTS).iterrows():
        label = log.columns[Role.PRODUCT].values[int(row["product"])]
        name_code = int(row.get("name", EMPTY_CODE))
        labels.append(label if name_code == EMPTY_CODE else f"{label} ({log.columns[Role.NAME].values[name_code]})")
    if len(rows) > len(labels):
        labels.append(f"and {len(rows) - len(labels):,} more")
    return f"{format_count(len(rows), 'product')}: {', '.join(labels)}"


def _detect_weighed_products(log: PurchaseLog) -> Mask:
    """Return a mask by product code of the products with fractional quantities, a stated unit, or prices per gram."""
    rows = log.rows
    products = rows["product"]
    quantities = rows["quantity"]
    is_fractional = compute_product_means(products, quantities != quantities.round()) >= 0.25

    # Grams show as large quantities at under a tenth of the median price of the other products.
    bulk_shares = compute_product_means(products, quantities >= _MIN_BULK_QUANTITY)
    mean_prices = compute_product_means(products, rows["total"] / quantities)
    non_bulk_prices = mean_prices[bulk_shares < 0.5]
    max_gram_price = np.median(non_bulk_prices) / 10 if len(non_bulk_prices) > 0 else 0.1
    is_cheap_in_bulk = (bulk_shares >= 0.5) & (mean_prices < max_gram_price)
    if log.settings.is_legacy_reader:
        return is_fractional | is_cheap_in_bulk

    is_in_grams = is_cheap_in_bulk
    if is_cheap_in_bulk.any():
        is_in_grams = is_cheap_in_bulk & (compute_product_means(products, _has_sub_coin_price(rows)) >= 0.5)
    has_large_unit = compute_product_means(products, _has_stated_unit(log, _LARGE_UNIT)) >= 0.5
    # A small unit beside a small quantity describes the package, as in 2 × 500 g.
    has_small_unit = (compute_product_means(products, _has_stated_unit(log, _SMALL_UNIT)) >= 0.5) & (bulk_shares >= 0.5)
    return is_fractional | is_in_grams | has_large_unit | has_small_unit


def _has_sub_coin_price(rows: pd.DataFrame) -> pd.Series:
    """Return whether each row's unit price is no whole number of the smallest coin, or is stated per kilogram."""
    unit_prices = rows["total"] / rows["quantity"]
    is_per_kilogram = False
    for role in Role.UNIT_PRICE, Role.PRICE:
        if role in rows:
            ratios = unit_prices / rows[role]
            is_per_kilogram = ratios.between(*GRAM_PRICE_RATIOS)
            # A discount or a tax on the total does not change the price of the unit.
            unit_prices = unit_prices.mask(ratios.between(*TAX_OR_DISCOUNT_RATIOS), rows[role])
    coins_per_unit = 1 if (rows["stated_price"] % 1 == 0).all() else 100
    coin_counts = unit_prices * coins_per_unit
    return is_per_kilogram | ((coin_counts - coin_counts.round()).abs() > 1e-6)


def _has_stated_unit(log: PurchaseLog, unit_pattern: str) -> Mask:
    """Return whether each row's quantity cell, the quantity's header or a column of units matches `unit_pattern`."""
    has_unit = np.zeros(len(log.rows), bool)
    if Role.QUANTITY not in log.columns:
        return has_unit
    quantity_column = log.columns[Role.QUANTITY]
    header = quantity_column.name
    if re.search(rf"[\W_]({unit_pattern})\W*$", header, re.IGNORECASE) and "/" not in header:
        return ~has_unit
    has_unit |= quantity_column.match_rows(rf".*\d\s*({unit_pattern})\s*")[log.rows.index]
    for column in log.unused_columns:
        if get_name_concepts(column.name) & {"unit", "measure"}:
            has_unit |= column.match_rows(rf"\s*({unit_pattern})\.?\s*")[log.rows.index]
    return has_unit
