"""Totals from cached subtotals equal those from a scan of the items."""

import pickle

import numpy as np
import pytest

from tcnbr_tui.dataset.sales_index import SalesMeasure
from testkit.stores import make_random_store


def compute_expected_totals(purchases, measure, trips, product_count):
    totals = np.zeros(product_count)
    for trip in trips:
        items = range(purchases.trip_start[trip], purchases.trip_start[trip + 1])
        for item in items:
            totals[purchases.item_product[item]] += {
                SalesMeasure.COUNT: 1,
                SalesMeasure.MULTI_UNIT_COUNT: purchases.item_quantity[item] > 1,
                SalesMeasure.BASKET_FRACTION: 1 / len(items),
                SalesMeasure.PAID: purchases.item_paid[item],
            }[measure]
    return totals


@pytest.mark.parametrize("measure", SalesMeasure)
@pytest.mark.parametrize("max_cache_bytes", [0, 10**6])
def test_add_sales_totals_equals_scan_of_earlier_trips(measure, max_cache_bytes, monkeypatch):
    monkeypatch.setattr("tcnbr_tui.dataset.sales_index._BLOCK_TRIP_COUNT", 3)
    monkeypatch.setattr("tcnbr_tui.dataset.sales_index._MAX_CACHE_BYTES", max_cache_bytes)
    store = make_random_store(1, product_count=6, customer_count=4, day_count=12)
    history = store.get_history(store.next_day - 3)
    product_count, earlier_trip_count = len(store.catalogue), history.purchases.trip_count
    assert 6 < earlier_trip_count < store.purchases.trip_count
    for first_trip in range(earlier_trip_count + 1):
        for stop_trip in range(first_trip, store.purchases.trip_count + 1):
            totals = np.zeros(product_count, np.float32)
            history.add_sales_totals(totals, measure, range(first_trip, stop_trip))
            earlier_trips = range(first_trip, min(stop_trip, earlier_trip_count))
            expected = compute_expected_totals(store.purchases, measure, earlier_trips, product_count)
            np.testing.assert_allclose(totals, expected, rtol=1e-6)


def test_find_latest_trips_counts_only_earlier_days_with_trips():
    store = make_random_store(2, product_count=6, customer_count=2, day_count=12)
    for day in range(int(store.purchases.trip_day[0]), store.next_day + 2):
        history = store.get_history(day)
        trip_days = history.purchases.trip_day.tolist()
        for day_count in 0, 1, 3, 99:
            latest_days = sorted(set(trip_days), reverse=True)[:day_count]
            expected = [trip for trip, trip_day in enumerate(trip_days) if trip_day in latest_days]
            assert list(history.find_latest_trips(day_count)) == expected


def test_store_can_be_pickled_after_summing_sales():
    store = make_random_store(3)
    totals, restored_totals = np.zeros((2, len(store.catalogue)), np.float32)
    trips = range(store.purchases.trip_count)
    store.get_history(store.next_day).add_sales_totals(totals, SalesMeasure.COUNT, trips)
    restored_store = pickle.loads(pickle.dumps(store))
    restored_store.get_history(store.next_day).add_sales_totals(restored_totals, SalesMeasure.COUNT, trips)
    np.testing.assert_array_equal(restored_totals, totals)
