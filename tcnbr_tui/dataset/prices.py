"""Integer money, and the price lists that every budget, recommendation and displayed price is read from."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal
from functools import cached_property
from itertools import pairwise

import numpy as np

from tcnbr_tui.arrays import Floats, Ints, Mask
from tcnbr_tui.config.choices import PriceRule
from tcnbr_tui.dataset.purchases import Purchases

# Adding this before truncation rounds half up, with a tolerance for float32 error.
_ROUNDING_OFFSET = 0.5001


@dataclass(frozen=True)
class Money:
    """Converts between currency amounts and integer counts of the data's smallest money unit.

    Attributes:
        symbol: The currency symbol, or an empty string.
        decimals: The number of decimal digits in an amount. With 2, the amount 1.50 is 150 units.
    """

    symbol: str = ""
    decimals: int = 0

    def to_units(self, amount: Decimal, rounding: str = ROUND_FLOOR) -> int:
        """Convert a currency amount to units, rounding down by default so that a budget is never exceeded."""
        return int(amount.scaleb(self.decimals).to_integral_value(rounding))

    def to_decimal(self, units: int) -> Decimal:
        """Convert `units` to an exact currency amount."""
        return Decimal(units).scaleb(-self.decimals)

    def to_number(self, units: int) -> int | float:
        """Convert `units` to a currency amount for JSON or CSV. It is an `int` if `decimals` is 0."""
        return units / 10**self.decimals if self.decimals else units

    def format_number(self, units: int) -> str:
        """Format `units` with thousands separators and no symbol, as in `1,204.75`."""
        return f"{units / 10**self.decimals:,.{self.decimals}f}"

    def format_amount(self, units: int) -> str:
        """Format `units` with the currency symbol, as in `$1,204.75` or `NT$ 480`."""
        separator = " " if len(self.symbol) > 1 else ""
        return f"{self.symbol}{separator}{self.format_number(units)}"


@dataclass(frozen=True, eq=False)
class PriceList:
    """The price and margin of every product under one price rule.

    Attributes:
        rule: `PriceRule.MEAN`, which is the paper's rule, or `PriceRule.CURRENT`.
        prices: In the smallest money unit, and at least 1.
        margins: The price minus the store's mean unit cost, or None if the data has no costs.
        has_sold: Under `current`, whether each product sold before the day. Otherwise None.
    """

    rule: PriceRule
    prices: Ints
    margins: Ints | None
    has_sold: Mask | None = None

    @cached_property
    def products_by_price(self) -> dict[int, Ints]:
        """The indices of the products that have each price."""
        order = np.argsort(self.prices, kind="stable")
        prices, offsets = np.unique(self.prices[order], return_index=True)
        return dict(zip(prices.tolist(), np.split(order, offsets[1:]), strict=True))

    @cached_property
    def log_prices(self) -> Floats:
        """The natural logarithm of `prices`."""
        return np.log(self.prices)

    @cached_property
    def typical_margin(self) -> float:
        """The median absolute margin, without products that have yet to sell, and at least 1."""
        if self.margins is None:
            return 1.0
        margins = self.margins if self.has_sold is None else self.margins[self.has_sold]
        return max(1.0, float(np.median(np.abs(margins)))) if len(margins) else 1.0


def compute_current_prices(
    earlier_means: PriceList, overall_means: PriceList, purchases: Purchases, day: int, listed_prices: Ints | None
) -> PriceList:
    """Compute the price list in effect on `day`.

    A product's price is its listed price if it has one, and otherwise the median paid on the latest earlier day on
    which it sold. A product that has not sold before `day` takes the median of its first day, so that a cart can pay
    for it. No list has such a product.

    Args:
        earlier_means: The mean prices of the lines before `day`, which supply the unit costs.
        overall_means: The mean prices of all lines, which supply the unit costs of the products that have yet to sell.
        purchases: All of the store's purchases, including those from `day` on.
        day: Days since 1970-01-01.
        listed_prices: The prices from `--products`, with 0 for an unlisted product.
    """
    product_count = len(overall_means.prices)
    first_trips = np.flatnonzero(purchases.trip_day[1:] != purchases.trip_day[:-1]) + 1
    day_offsets = purchases.trip_start[[0, *first_trips, -1]]
    day_slices = [slice(start, stop) for start, stop in pairwise(day_offsets.tolist())]
    earlier_day_count = int(day_offsets.searchsorted(purchases.trip_start[purchases.trip_day.searchsorted(day)]))
    is_priced = np.zeros(product_count, bool)
    earlier_items = _find_reference_items(purchases, reversed(day_slices[:earlier_day_count]), is_priced)
    has_sold = is_priced.copy()
    later_items = _find_reference_items(purchases, day_slices[earlier_day_count:], is_priced)

    items = np.concatenate([*earlier_items, *later_items])
    prices = overall_means.prices.copy()
    medians = _compute_medians(purchases.item_product[items], purchases.item_paid[items].astype(np.float64))
    prices[is_priced] = np.maximum(medians + _ROUNDING_OFFSET, 1)
    if listed_prices is not None:
        prices = np.where(listed_prices > 0, listed_prices, prices)

    margins = None
    if earlier_means.margins is not None and overall_means.margins is not None:
        earlier_costs = earlier_means.prices - earlier_means.margins
        margins = prices - np.where(has_sold, earlier_costs, overall_means.prices - overall_means.margins)
    return PriceList(PriceRule.CURRENT, prices, margins, has_sold)


def _find_reference_items(purchases: Purchases, day_slices: Iterable[slice], is_priced: Mask) -> list[Ints]:
    """Return each unpriced product's items in the first of `day_slices` that has any, and update `is_priced`."""
    reference_items = []
    for items in day_slices:
        indices = items.start + np.flatnonzero(~is_priced.take(purchases.item_product[items]))
        is_priced[purchases.item_product[indices]] = True
        reference_items.append(indices)
    return reference_items


def _compute_medians(products: Ints, amounts: Floats) -> Floats:
    """Return the median of `amounts` for each distinct element of `products`, in product order."""
    amounts = amounts[np.lexsort((amounts, products))]
    _, counts = np.unique(products, return_counts=True)
    offsets = counts.cumsum() - counts
    return (amounts[offsets + (counts - 1) // 2] + amounts[offsets + counts // 2]) / 2
