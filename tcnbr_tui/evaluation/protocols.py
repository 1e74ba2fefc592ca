"""Evaluation protocols: which customers, products and trips are used, and the resulting train/test split."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tcnbr_tui.arrays import Mask
from tcnbr_tui.config.evaluation import EvaluationProtocol
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import DataError

_MIN_PRODUCT_LINES = 10
_PAPER_MIN_TRIPS = 3
_TAIW_MIN_TRIPS = 5
_TAIW_OUTLIER_DEVIATIONS = 2
# The first trip has no history to recommend from.
_MIN_HELD_OUT_TRIP_NUMBER = 2


def apply_protocol(store: Store, protocol: EvaluationProtocol | str) -> Store:
    """Return the subset of `store` that `protocol` uses. Its `repeat_customers` are the customers to evaluate.

    Raises:
        DataError: No customer in the subset has two trips.
    """
    filtered_store = _PROTOCOL_FILTERS[EvaluationProtocol(protocol)](store)
    if not len(filtered_store.repeat_customers):
        advice = "No customer has two trips." if protocol == EvaluationProtocol.ALL else "Try --protocol all."
        raise DataError(f"--protocol {protocol} leaves no customer of {store.title} to evaluate. {advice}")
    return filtered_store


def get_held_out_trip_numbers(store: Store, *, validation: bool) -> dict[int, int]:
    """Return the 1-based number of the held-out trip of each evaluated customer, by customer index.

    Args:
        store: A store that `apply_protocol` returned.
        validation: Whether to hold out each customer's second-to-last trip instead of the last.

    Raises:
        DataError: `validation` is set, and no customer has three trips.
    """
    trip_numbers = store.trip_counts - 1 if validation else store.trip_counts
    customers = np.flatnonzero(trip_numbers >= _MIN_HELD_OUT_TRIP_NUMBER)
    if not len(customers):
        raise DataError(f"--validation needs a customer with three trips, and {store.title} has none.")
    return dict(zip(customers.tolist(), trip_numbers[customers].tolist(), strict=True))


def build_split_tables(store: Store, protocol: EvaluationProtocol, *, validation: bool) -> dict[str, Any]:
    """Split `store` into the purchases that an external model may train on and the trips that it is evaluated on.

    Args:
        store: The unfiltered store.
        protocol: The protocol that selects the customers and products.
        validation: Whether to hold out the second-to-last trips. The last trips are then in neither table.

    Returns:
        The training table and the held-out table, as pyarrow tables by file name.
    """
    store = apply_protocol(store, protocol)
    is_held_out = np.zeros(store.purchases.trip_count, np.bool_)
    for customer, trip_number in get_held_out_trip_numbers(store, validation=validation).items():
        is_held_out[store.get_customer_trips(customer)[trip_number - 1]] = True
    is_training = ~is_held_out
    for customer in store.repeat_customers.tolist():
        is_training[store.get_customer_trips(customer)[-1]] = False
    return {
        "train.parquet": _build_purchase_table(store, is_training),
        "held-out.parquet": _build_purchase_table(store, is_held_out),
    }


def _build_purchase_table(store: Store, trip_mask: Mask) -> Any:
    """Return a pyarrow table with one row for each product of each selected trip."""
    import pyarrow as pa

    purchases, catalogue = store.purchases, store.catalogue
    trips = np.flatnonzero(trip_mask)
    items = purchases.get_item_indices(trips)
    item_trips = trips.repeat(purchases.get_trip_sizes(trips))
    item_products = purchases.item_product[items]
    item_days = pa.array(purchases.trip_day[item_trips].astype(np.int32))
    category_names = [catalogue.get_category_name(product) for product in range(len(catalogue))]
    return pa.table(
        {
            "date": item_days.view(pa.date32()) if store.has_dates else item_days,
            "customer": pa.array(store.customers).take(purchases.trip_customer[item_trips]),
            "trip": store.trip_numbers[item_trips],
            "product": pa.array(catalogue.ids).take(item_products),
            "category": pa.array(category_names).take(item_products),
            "quantity": purchases.item_quantity[items].astype(np.int32),
            "unit_price": purchases.item_paid[items].astype(np.float64) / 10**store.money.decimals,
        }
    )


def _get_frequent_item_mask(store: Store) -> Mask:
    """Return, for each purchased item, whether its product is on at least `_MIN_PRODUCT_LINES` lines."""
    purchases = store.purchases
    product_line_counts = np.bincount(purchases.item_product, purchases.item_lines)
    return (product_line_counts >= _MIN_PRODUCT_LINES)[purchases.item_product]


def _apply_paper_filter(store: Store) -> Store:
    """Keep the frequent products, and then the customers who still have enough trips."""
    purchases = store.purchases
    is_frequent_item = _get_frequent_item_mask(store)
    trip_has_frequent_item = np.logical_or.reduceat(is_frequent_item, purchases.trip_start[:-1])
    has_enough_trips = np.bincount(purchases.trip_customer, trip_has_frequent_item) >= _PAPER_MIN_TRIPS
    return store.select_items(is_frequent_item & has_enough_trips[purchases.get_item_customers()])


def _apply_taiw_filter(store: Store) -> Store:
    """Keep frequent products and customers, then drop customers active on one day or with outlying lines per day."""
    has_enough_trips = store.trip_counts >= _TAIW_MIN_TRIPS
    store = store.select_items(_get_frequent_item_mask(store) & has_enough_trips[store.purchases.get_item_customers()])

    purchases = store.purchases
    item_customers = purchases.get_item_customers()
    customer_days = [purchases.trip_day[store.get_customer_trips(customer)] for customer in range(len(store.customers))]
    active_day_counts = np.array([days[-1] - days[0] + 1 for days in customer_days])
    customer_mask = active_day_counts > 1
    if customer_mask.sum() > 1:
        lines_per_day = np.bincount(item_customers, purchases.item_lines) / active_day_counts
        sample = lines_per_day[customer_mask]
        customer_mask &= lines_per_day < sample.mean() + _TAIW_OUTLIER_DEVIATIONS * sample.std(ddof=1)
    return store.select_items(customer_mask[item_customers])


_PROTOCOL_FILTERS: dict[EvaluationProtocol, Callable[[Store], Store]] = {
    EvaluationProtocol.PAPER: _apply_paper_filter,
    EvaluationProtocol.TAIW: _apply_taiw_filter,
    EvaluationProtocol.ALL: lambda store: store,
}
