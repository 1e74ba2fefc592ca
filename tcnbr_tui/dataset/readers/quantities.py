"""Pipeline steps on parsed quantities and totals: voids and returns, and price precision."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tcnbr_tui.arrays import Floats
from tcnbr_tui.dataset.readers.columns import pack_keys
from tcnbr_tui.dataset.readers.log import PurchaseLog
from tcnbr_tui.dataset.readers.roles import Role

CANCELLED_STATUS = r"\s*(wc-)?(cancell?ed|voided|refunded|returned|failed|declined|storniert|view|click|\w*cart)\s*"
REVERSAL_STATUS = r"\s*(void|refund|return)\s*"
_MAX_DECIMALS = 6


def drop_non_purchases(log: PurchaseLog) -> None:
    """Apply voids and coupons, and drop cancelled rows, returns, and rows without a positive quantity and total."""
    if Role.STATUS in log.columns:
        status = log.get_column(Role.STATUS)
        quantities = log.rows["quantity"]
        log.rows["quantity"] = quantities.mask(status.match_rows(REVERSAL_STATUS), -quantities.abs())
        log.drop_rows({"cancelled or not a sale": status.match_rows(CANCELLED_STATUS)})
    _apply_reversals(log)
    quantities = log.rows["quantity"]
    totals = log.rows["total"]
    log.drop_rows(
        {
            "return or refund": (quantities < 0) | (totals < 0),
            "no quantity": quantities.isna(),
            "quantity of zero": quantities == 0,
            "no price": totals.isna(),
            "price of zero": totals == 0,
        }
    )


def _apply_reversals(log: PurchaseLog) -> None:
    """Offset each negative row against the sales of the same product in its trip. An unmatched one is a return."""
    rows = log.rows
    is_reversal = (rows["quantity"] < 0) | ((rows["quantity"] > 0) & (rows["total"] < 0))
    if not is_reversal.any():
        return
    item_keys = pd.Series(pack_keys(rows["trip"], rows["product"]), rows.index)
    # Sorting makes the result independent of the order of the file.
    affected_rows = rows[item_keys.isin(item_keys[is_reversal])].sort_values(["quantity", "total"])
    affected_rows = affected_rows.assign(
        units=affected_rows["quantity"].abs(), unit_price=(affected_rows["total"] / affected_rows["quantity"]).abs()
    )
    sales = affected_rows[(affected_rows["quantity"] > 0) & (affected_rows["total"] > 0)]
    ledger = _SalesLedger(sales)
    reversals = affected_rows[is_reversal[affected_rows.index]]
    applied_rows = [reversal.Index for reversal in reversals.itertuples() if ledger.apply_reversal(reversal)]
    if not applied_rows:
        return
    scaled_columns = rows.columns.intersection(["quantity", "total", "cost"])
    rows.loc[sales.index, scaled_columns] = sales[scaled_columns].mul(ledger.remaining_units / sales["units"], axis=0)
    rows.loc[sales.index, "total"] += ledger.coupon_totals
    voided_rows = sales.index[ledger.remaining_units == 0]
    log.drop_rows({"void or coupon": rows.index.isin([*applied_rows, *voided_rows])})


class _SalesLedger:
    """The units that remain of each sale, and the sum of its coupons, as reversals are applied."""

    def __init__(self, sales: pd.DataFrame) -> None:
        self.remaining_units: Floats = sales["units"].to_numpy(copy=True)
        self.coupon_totals: Floats = np.zeros(len(sales))
        self._unit_prices: Floats = sales["unit_price"].to_numpy()
        self._indices_by_item = sales.groupby(["trip", "product"]).indices

    def apply_reversal(self, reversal: Any) -> bool:
        """Apply a negative row, given as a named tuple, as a coupon or a void. Return False if it is neither."""
        matches = self._find_matching_sales(reversal)
        if not matches:
            return False
        is_coupon = reversal.quantity > 0 and reversal.unit_price < 0.99 * self._unit_prices[matches[0]]
        if is_coupon:
            self.coupon_totals[matches[0]] += reversal.total
            return True
        units = self.remaining_units[matches]
        if units.sum().round(6) < reversal.units:
            return False
        self.remaining_units[matches] = np.clip(units.cumsum() - reversal.units, 0, units).round(6)
        return True

    def _find_matching_sales(self, reversal: Any) -> list[int]:
        """Return the open sales of the same trip and product, sorted by distance in unit price and then in units."""

        def compute_distance(index: int) -> tuple[float, float]:
            price_distance = round(abs(self._unit_prices[index] - reversal.unit_price), 6)
            return price_distance, abs(self.remaining_units[index] - reversal.units)

        indices = self._indices_by_item.get((reversal.trip, reversal.product), ())
        return sorted((index for index in indices if self.remaining_units[index] > 0), key=compute_distance)


def choose_price_decimals(log: PurchaseLog) -> int:
    """Return the number of decimals with which prices are stored.

    This is 0 or 2, unless rounding to that would distort a price or merge half of the distinct prices. It is then the
    smallest number, up to 6, at which every product's rounding error is under 0.1%.
    """
    products = log.rows["product"]
    unit_prices = log.rows["total"].to_numpy() / log.rows["quantity"].to_numpy()
    mean_prices = pd.Series(compute_product_means(products, unit_prices))
    stated_decimals = _count_stated_decimals(log.rows)

    def compute_rounding_errors(decimals: int) -> pd.Series:
        relative_errors = abs(unit_prices.round(decimals) / unit_prices - 1)
        return pd.Series(compute_product_means(products, relative_errors)).dropna()

    preferred_decimals = (0, 2) if stated_decimals == 0 else (2,)
    for decimals in preferred_decimals:
        merges_prices = (
            decimals < stated_decimals
            and 2 * mean_prices.round(decimals).nunique() <= mean_prices.round(stated_decimals).nunique()
        )
        if not merges_prices:
            errors = compute_rounding_errors(decimals)
            if errors.max() < 0.15 and errors.mean() < 0.02:
                return decimals
    for decimals in range(3, _MAX_DECIMALS):
        if compute_rounding_errors(decimals).max() < 0.001:
            return decimals
    return _MAX_DECIMALS


def _count_stated_decimals(rows: pd.DataFrame) -> int:
    """Return the fewest decimals that represent every price in the input exactly."""
    prices = pd.unique(np.append(rows["stated_price"].unique(), rows.get(Role.LISTED_PRICE, [])))
    for decimals in range(_MAX_DECIMALS):
        if np.allclose(prices, prices.round(decimals), rtol=1e-7, atol=0, equal_nan=True):
            return decimals
    return _MAX_DECIMALS


def compute_product_means(products: pd.Series, values: ArrayLike) -> Floats:
    """Return the mean of `values` by product code, with NaN for a code that has no rows."""
    return np.bincount(products, values) / np.bincount(products)
