"""Budget policies and the automatic list length."""

import numpy as np
import pytest

from tcnbr_tui import evaluate, open_cart
from tcnbr_tui.errors import OptionError
from testkit.stores import make_store


def test_segment_budget_equals_tercile_median():
    prices = {"low": 10, "medium": 50, "high": 200}
    lines = [(day, f"{tier}{number}", tier) for tier in prices for number in range(5) for day in (0, 1)]
    store = make_store(lines, prices)
    budgets = [open_cart(store, f"{tier}0", budget="segment", scorer="popular").state.budget for tier in prices]
    assert budgets == [10, 50, 200]


def make_store_with_future(future_seed):
    """Return a store whose purchases depend on `future_seed` only from day 12 on."""
    prices = {f"p{number}": 5 * (number + 1) for number in range(20)}
    lines = [(0, "base", product_id) for product_id in prices]
    for day in range(1, 16):
        is_future = day >= 12
        rng = np.random.RandomState(day + future_seed if is_future else day)
        customer_numbers = rng.choice(90 if is_future else 60, 25, replace=False)
        for customer_id in ["target", *(f"c{number}" for number in customer_numbers)]:
            basket = rng.choice(list(prices), rng.randint(1, 9))
            lines += [(day, customer_id, str(product_id)) for product_id in basket]
    return make_store(lines, prices)


@pytest.mark.parametrize(
    "options", [{"budget": "mean"}, {"budget": "predicted"}, {"budget": "segment"}, {"k": "auto", "budget": 99}]
)
@pytest.mark.parametrize("price_rule", ["mean", "current"])
def test_estimates_ignore_trip_day_and_later(options, price_rule):
    first, second = (
        open_cart(make_store_with_future(seed), "target", 12, scorer="blend", prices=price_rule, **options).state
        for seed in (100, 200)
    )
    assert first.listing.items
    assert (first.budget, first.k, first.listing.items) == (second.budget, second.k, second.listing.items)


@pytest.mark.slow
def test_predicted_budget_has_lower_error_than_mean(ta_feng):
    options = {"scorer": "popular", "mode": "none", "metrics": "budget_error", "sample": 600, "validation": True}
    summary = evaluate(ta_feng, budget="mean,predicted,true-cost", jobs=1, **options)
    mean_error, predicted_error, true_cost_error = (result["budget_error"] for result in summary["results"])
    assert true_cost_error == 0 < predicted_error < mean_error


def test_auto_k_matches_customer_basket_size():
    prices = {f"p{number}": 5 for number in range(8)}
    basket_sizes = {"small": 2, "large": 7}
    lines = [
        (day, customer_id, f"p{number}")
        for customer_id, basket_size in basket_sizes.items()
        for day in range(3)
        for number in range(basket_size)
    ]
    store = make_store(lines, prices)
    for customer_id, basket_size in basket_sizes.items():
        assert open_cart(store, customer_id, "next", k="auto", scorer="popular").state.k == basket_size


def test_true_cost_budget_on_next_trip_raises(ta_feng):
    with pytest.raises(OptionError, match="needs a receipt"):
        open_cart(ta_feng, 12345, "next", budget="true-cost")
