"""Fixtures that write input files, load them, and reduce a store to comparable values."""

from dataclasses import fields

import numpy as np
import pytest

from tcnbr_tui.dataset.sources import open_store
from tcnbr_tui.errors import DataError

CLEAN_CSV = """\
date,customer,product,name,category,quantity,unit_price
2025-04-03,007,0041,Rye bread,bakery,2,2.50
2025-04-03,007,0052,Gruyère,dairy,1,1204.75
2025-04-17,007,0041,Rye bread,bakery,1,2.75
2025-04-17,NA,0063,Pâté,deli,3,4.00
2025-05-01,NA,0052,Gruyère,dairy,1,1204.75
"""


@pytest.fixture(scope="session")
def clean_csv():
    return CLEAN_CSV


@pytest.fixture(scope="session")
def write_file(tmp_path_factory):
    """Return a function that writes text or bytes to a file in a new directory and returns its path."""

    def write_file(content, name="shop.csv"):
        path = tmp_path_factory.mktemp("data") / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture(scope="session")
def load_store(write_file):
    """Return a function that writes `content` to a file and opens it with the given reading options."""

    def load_store(content, name="shop.csv", **options):
        return open_store(write_file(content, name), **options)

    return load_store


@pytest.fixture(scope="session")
def get_load_error(load_store):
    """Return a function that asserts that loading `content` raises `DataError`, and returns the message."""

    def get_load_error(content, name="shop.csv", **options):
        with pytest.raises(DataError) as error_info:
            load_store(content, name, **options)
        return str(error_info.value)

    return get_load_error


@pytest.fixture(scope="session")
def snapshot_store():
    """Return a function that captures every value of a store that can affect a replay, for exact comparison."""

    def snapshot_store(store):
        snapshot = {"customers": store.customers, "decimals": store.money.decimals}
        for component in store.catalogue, store.purchases:
            for field in fields(component):
                value = getattr(component, field.name)
                snapshot[field.name] = (value.dtype.name, value.tobytes()) if isinstance(value, np.ndarray) else value
        return snapshot

    return snapshot_store


@pytest.fixture
def clean_snapshot(load_store, snapshot_store):
    return snapshot_store(load_store(CLEAN_CSV))


@pytest.fixture(scope="session")
def summarize_store():
    """Return a function that computes the requested `keys` of a store's summary. Amounts are in currency units."""

    def summarize_store(store, keys):
        catalogue, purchases = store.catalogue, store.purchases
        prices = [store.money.to_number(int(price)) for price in catalogue.prices]
        labels = [catalogue.get_name(product) or catalogue.ids[product] for product in range(len(catalogue))]
        trip_totals = [int(catalogue.prices[purchases.receipt(trip)].sum()) for trip in range(purchases.trip_count)]
        summary = {
            "lines": store.line_count,
            "customers": len(store.customers),
            "products": len(catalogue),
            "paid": store.money.to_number(round(float(purchases.item_paid @ purchases.item_quantity))),
            "trips": purchases.trip_count,
            "prices": dict(zip(labels, prices, strict=True)),
            "distinct_prices": sorted(set(prices)),
            "trip_totals": [store.money.to_number(total) for total in trip_totals],
            "quantities": purchases.item_quantity.tolist(),
            "categories": catalogue.category_names,
            "currency": store.money.symbol,
            "dropped": store.dropped_lines,
            "has_dates": store.has_dates,
        }
        return {key: summary[key] for key in keys}

    return summarize_store
