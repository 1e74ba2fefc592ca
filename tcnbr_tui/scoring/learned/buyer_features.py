"""Features that describe each product's buyers, from the store's latest items."""

import numpy as np
from numpy.typing import NDArray

from tcnbr_tui.arrays import Floats, Ints
from tcnbr_tui.dataset.history import History
from tcnbr_tui.dataset.sales_index import SalesMeasure
from tcnbr_tui.scoring.learned.columns import Columns, Floats32, sum_by_key

_PRIOR_REPEATS = 2
_MAX_LATER_TRIPS = 1023


class BuyerFeatures:
    """One day's per-product totals over the trips that `History.find_recent_repeats` covers.

    A *repeat* is a customer's further purchase of a product. An *opportunity* is a trip after their first purchase.

    Args:
        history: The day's history.
        categories: The category index of each product.
    """

    def __init__(self, history: History, categories: Ints) -> None:
        purchases = history.purchases
        product_count = len(history.catalogue)
        first_trip, repeat_items = history.find_recent_repeats()
        trips = range(first_trip, purchases.trip_count)
        self._sales, self._multi_unit_sales = np.zeros((2, product_count), np.float32)
        history.add_sales_totals(self._sales, SalesMeasure.COUNT, trips)
        history.add_sales_totals(self._multi_unit_sales, SalesMeasure.MULTI_UNIT_COUNT, trips)

        self._buyer_frequencies, self._opportunities = _sum_buyer_amounts(history, first_trip, repeat_items)
        products = purchases.item_product[purchases.trip_start[first_trip] :]
        self._repeats = sum_by_key(products.take(repeat_items), None, product_count)

        store_rate = (len(repeat_items) + 1) / (self._opportunities.sum() + 1)
        category_repeats = sum_by_key(categories, self._repeats, 0)
        category_opportunities = sum_by_key(categories, self._opportunities, 0)
        self._category_rates = _estimate_repeat_rate(category_repeats, category_opportunities, store_rate)
        self._categories = categories

    def build_columns(self, products: Ints) -> Columns:
        """Return the features of `products`."""
        category_rates = self._category_rates[self._categories[products]]
        repeat_rates = _estimate_repeat_rate(self._repeats[products], self._opportunities[products], category_rates)
        sales = self._sales[products]
        return {
            "repeat_rate": np.log(repeat_rates),
            "category_repeat_rate": np.log(category_rates),
            "multi_unit_rate": self._multi_unit_sales[products] / (sales + 2),
            "buyer_frequency": self._buyer_frequencies[products] / (sales + 5),
        }


def _sum_buyer_amounts(history: History, first_trip: int, repeat_items: Ints) -> tuple[Floats32, Floats]:
    """Return each product's total of its buyers' centred log trip counts, and its total of opportunities.

    Both amounts change with every day, so they have no subtotals. As the parts of a complex number, they are summed in
    one pass over the items, which takes half the time of two.
    """
    purchases = history.purchases
    customers = purchases.trip_customer[first_trip:]
    trip_counts = np.bincount(customers).take(customers)
    log_trip_counts = np.log(np.arange(1, trip_counts.max() + 1)).take(trip_counts - 1)
    trip_amounts = np.empty(len(customers), np.complex64)
    trip_amounts.real = log_trip_counts - log_trip_counts.mean()
    trip_amounts.imag = np.minimum(_count_later_trips(customers, history.trip_ranks[first_trip:]), _MAX_LATER_TRIPS)

    item_amounts = trip_amounts.repeat(np.diff(purchases.trip_start[first_trip:]))
    item_amounts.imag[repeat_items] = 0
    totals = np.zeros(len(history.catalogue), np.complex64)
    np.add.at(totals, purchases.item_product[purchases.trip_start[first_trip] :], item_amounts)
    return totals.real, totals.imag.astype(np.float64)


def _count_later_trips(customers: Ints, trip_ranks: NDArray[np.int32]) -> NDArray[np.int32]:
    """Return, for each trip, the number of its customer's trips that follow it."""
    last_ranks = np.empty(customers.max() + 1, np.int32)
    # Of several assignments to one index, the last takes effect.
    last_ranks[customers] = trip_ranks
    return last_ranks.take(customers) - trip_ranks


def _estimate_repeat_rate(repeats: Floats, opportunities: Floats, prior_rate: Floats | float) -> Floats:
    return (repeats + _PRIOR_REPEATS) / (opportunities + _PRIOR_REPEATS / prior_rate)
