"""The price rules `mean` and `current`."""

import random
from statistics import median
from typing import NamedTuple

import pytest

from tcnbr_tui import Set, open_cart, open_store, run_script
from testkit.strategies import generate_settings


class Sale(NamedTuple):
    day: int
    customer_id: str
    product_id: str
    price: float


def open_sales_store(directory, sales):
    rows = (f"2025-01-{sale.day:02},{sale.customer_id},{sale.product_id},{sale.price:.2f},0.55,x\n" for sale in sales)
    path = directory / "log.csv"
    path.write_text("date,customer,product,unit price,unit cost,category\n" + "".join(rows))
    return open_store(path)


def compute_current_price(sales, product_id, trip_day):
    """Return the median price on the last day with a sale before `trip_day`, or else on the first such day."""
    product_sales = [sale for sale in sales if sale.product_id == product_id]
    sale_days = [sale.day for sale in product_sales]
    price_day = max((day for day in sale_days if day < trip_day), default=min(sale_days))
    return median(sale.price for sale in product_sales if sale.day == price_day)


@pytest.mark.parametrize(
    ("trip", "price_rule", "expected_rule", "expected_price"),
    [
        ("next", "auto", "current", 10),
        ("next", "mean", "mean", 4),
        (2, "auto", "mean", 4),
        (2, "current", "current", 1),
    ],
)
def test_price_rule_after_price_rise_selects_price(tmp_path, trip, price_rule, expected_rule, expected_price):
    store = open_sales_store(tmp_path, [Sale(1, "A", "EGG", 1), Sale(8, "A", "EGG", 1), Sale(20, "B", "EGG", 10)])
    report = open_cart(store, "A", trip, prices=price_rule).report()
    assert report["prices"] == expected_rule
    assert report["list"][0]["price"] == report["budget"] == expected_price


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("mode", ["reoptimise", "swap"])
def test_current_prices_equal_median_of_latest_earlier_day(tmp_path, seed, mode):
    rng = random.Random(seed)
    sales = [
        Sale(day, customer_id, product_id, rng.randint(1, 30) * 1.02)
        for day in range(1, 9)
        for customer_id in "ABCD"
        for product_id in rng.sample("pqrstuvwxyz", 2)
    ]
    store = open_sales_store(tmp_path, sales)
    # Every customer shops daily, so a trip's number equals its day.
    trip_day = rng.choice([2, 5, 9])
    expected_prices = {
        product_id: compute_current_price(sales, product_id, trip_day) for product_id in store.catalogue.ids
    }
    options = generate_settings(rng, without=["max_per_category"]) | {"mode": mode, "prices": "current", "budget": 80}
    cart = open_cart(store, "A", "next" if trip_day == 9 else trip_day, **options)
    script = "\n".join(f"add {product_id}" for product_id in store.catalogue.ids)
    for event in [cart.report(), *run_script(cart, script)]:
        for key in ("cart", "list"):
            assert all(entry["price"] == pytest.approx(expected_prices[entry["item"]]) for entry in event[key])
            expected_total = sum(expected_prices[entry["item"]] * entry["quantity"] for entry in event[key])
            assert event[f"{key}_total"] == pytest.approx(expected_total)


@pytest.mark.parametrize(
    ("constraint", "length_at_current_prices", "length_at_mean_prices"),
    [({"max_price": 1}, 0, 1), ({"min_margin": "70%"}, 1, 0)],
)
def test_constraints_use_active_price_list(tmp_path, constraint, length_at_current_prices, length_at_mean_prices):
    sales = [*(Sale(day, "A", "EGG", 0.5) for day in range(1, 10)), Sale(20, "B", "EGG", 2.5)]
    cart = open_cart(open_sales_store(tmp_path, sales), "A", "next", budget=5, **constraint)
    assert len(cart.state.listing.items) == length_at_current_prices
    assert len(cart.apply(Set("prices", "mean")).listing.items) == length_at_mean_prices
