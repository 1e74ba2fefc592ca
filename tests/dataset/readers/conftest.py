"""A small known shop, which the tests rewrite in the shapes of other exports."""

import random

import pandas as pd
import pytest

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.ambiguity import AmbiguousDataError
from tcnbr_tui.dataset.sources import open_store

PRODUCTS = [
    (101, "Tea", "Drinks", 3.0),
    (102, "Rice", "Food", 5.5),
    (103, "Soap", "Home", 2.0),
    (104, "Oil", "Food", 9.0),
    (105, "Jam", "Food", 4.0),
    (106, "Nuts", "Food", 7.0),
    (107, "Cola", "Drinks", 1.25),
    (108, "Mop", "Home", 6.4),
]


@pytest.fixture
def shop():
    """Return the lines of 40 trips of 7 customers. The last two trips are one customer's, on one day."""
    rng = random.Random(3)
    rows = [
        (500 + trip, f"2025-03-{1 + trip // 2:02}", f"C{min(trip, 38) % 7}", *product, rng.choice([1, 1, 1, 2, 3]))
        for trip in range(40)
        for product in rng.sample(PRODUCTS, rng.randint(1, 5))
    ]
    names = ["order_id", "date", "customer", "product_id", "name", "category", "unit_price", "quantity"]
    return pd.DataFrame(rows, columns=names)


@pytest.fixture(scope="session")
def list_receipts():
    """Return a function that lists each trip's customer, day, and sorted (price, quantity) pairs, without any IDs."""

    def list_receipts(store):
        purchases = store.purchases
        prices = [store.money.to_number(int(price)) for price in store.catalogue.prices[purchases.item_product]]
        items = list(zip(prices, purchases.item_quantity.tolist(), strict=True))
        starts = purchases.trip_start
        return sorted(
            (store.customers[customer], int(day), sorted(items[starts[trip] : starts[trip + 1]]))
            for trip, (customer, day) in enumerate(zip(purchases.trip_customer, purchases.trip_day, strict=True))
        )

    return list_receipts


@pytest.fixture(scope="session")
def open_with_first_choices():
    """Return a function that answers each question with its first choice, and returns the store and those flags."""

    def open_with_first_choices(data):
        settings = DataSettings()
        flags = []
        while len(flags) < 5:
            try:
                return open_store(data, **settings.format_changed_values()), flags
            except AmbiguousDataError as error:
                assert error.choices[0].flags in str(error)
                flags.append(error.choices[0].flags)
                settings = error.choices[0].apply_to(settings)
        pytest.fail(f"The questions do not end: {flags}")

    return open_with_first_choices
