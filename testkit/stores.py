"""Small synthetic stores for tests and benchmarks."""

import random
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import NamedTuple

import pyarrow as pa

from tcnbr_tui.dataset.builder import build_store
from tcnbr_tui.dataset.prices import Money
from tcnbr_tui.dataset.store import Store

FIRST_DAY = date(2026, 1, 1)


class _Line(NamedTuple):
    day_offset: int
    customer_id: str
    product_id: str
    quantity: float = 1


def make_store(
    lines: Iterable[tuple[int, str, str] | tuple[int, str, str, float]],
    prices: Mapping[str, float],
    categories: Mapping[str, str] | None = None,
    costs: Mapping[str, float] | None = None,
) -> Store:
    """Build a store from literal purchase lines.

    Args:
        lines: Tuples of days since `FIRST_DAY`, customer ID, product ID and optionally quantity.
        prices: The unit price of each product ID.
        categories: The category name of each product ID.
        costs: The unit cost of each product ID.
    """
    rows = [_Line(*line) for line in lines]
    columns = {
        "date": pa.array([FIRST_DAY + timedelta(days=row.day_offset) for row in rows], pa.date32()),
        "customer": pa.array([row.customer_id for row in rows]).dictionary_encode(),
        "product": pa.array([row.product_id for row in rows]).dictionary_encode(),
        "quantity": pa.array([float(row.quantity) for row in rows]),
        "total": pa.array([float(prices[row.product_id] * row.quantity) for row in rows]),
    }
    if categories:
        columns["category"] = pa.array([categories[row.product_id] for row in rows]).dictionary_encode()
    if costs:
        columns["cost"] = pa.array([float(costs[row.product_id] * row.quantity) for row in rows])
    return build_store(pa.table(columns), "Test shop", Money(), {})


def make_random_store(seed: int, product_count: int = 12, customer_count: int = 6, day_count: int = 8) -> Store:
    """Build a seeded store with few distinct prices and categories, so that ties and same-price swaps are common."""
    rng = random.Random(seed)
    product_ids = [f"p{index:02}" for index in range(product_count)]
    prices = {product_id: rng.choice([5, 10, 10, 20, 35, 50, 80]) for product_id in product_ids}
    costs = {product_id: round(price * rng.uniform(0.5, 1.15)) for product_id, price in prices.items()}
    categories = {product_id: rng.choice("abcd") for product_id in product_ids}
    lines = [
        (day, f"c{customer}", product_id, rng.choice([1, 1, 2, 3]))
        for customer in range(customer_count)
        for day in sorted(rng.sample(range(day_count), rng.randint(3, min(day_count, 6))))
        for product_id in rng.sample(product_ids, rng.randint(1, min(product_count, 5)))
    ]
    return make_store(lines, prices, categories, costs)


def make_ranked_store(prices: Mapping[str, float], categories: Mapping[str, str] | None = None) -> Store:
    """Build a store whose one customer, `c`, has `personal` scores that descend in the order of `prices`."""
    lines = [(day, "c", product_id) for index, product_id in enumerate(prices) for day in range(len(prices) - index)]
    return make_store(lines, prices, categories)
