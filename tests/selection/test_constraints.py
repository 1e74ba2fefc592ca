"""Each constraint, pins, the empty-list notes and the checker, by example."""

import pytest

from tcnbr_tui import Add, Pin, Set, open_cart
from tcnbr_tui.errors import CommandError, DataError
from tcnbr_tui.selection.items import Item, Request
from tcnbr_tui.selection.ranking import Ranking
from tcnbr_tui.selection.validation import find_violations
from tcnbr_tui.simulation.settings import Settings
from testkit.stores import make_store

PRICES = {"milk1": 10, "milk2": 12, "milk3": 14, "bread": 20, "wine": 50}
CATEGORIES = {"milk1": "milk", "milk2": "milk", "milk3": "milk", "bread": "bakery", "wine": "drink"}
COSTS = {"milk1": 11, "milk2": 11, "milk3": 12, "bread": 16, "wine": 25}
# The products are bought on 5, 4, 3, 2 and 1 days. milk1 has quantity 3.
LINES = [
    (day, "c", product_id, 3 if product_id == "milk1" else 1)
    for index, product_id in enumerate(PRICES)
    for day in range(5 - index)
]
STORE = make_store(LINES, PRICES, CATEGORIES, COSTS)


def open_test_cart(**options):
    return open_cart(STORE, "c", "next", **{"scorer": "personal", "budget": 1000, "k": 3, **options})


def get_listed_ids(cart):
    return [entry["item"] for entry in cart.report()["list"]]


@pytest.mark.parametrize(
    ("options", "expected_ids"),
    [
        ({}, ["milk1", "milk2", "milk3"]),
        ({"budget": 22}, ["milk1", "milk2"]),
        ({"min_price": 12}, ["milk2", "milk3", "bread"]),
        ({"min_price": 12.5}, ["milk3", "bread", "wine"]),
        ({"max_price": 12}, ["milk1", "milk2"]),
        ({"min_score": 4}, ["milk1", "milk2"]),
        ({"max_per_category": 1}, ["milk1", "bread", "wine"]),
        ({"min_margin": "30%"}, ["milk1", "milk2", "wine"]),
        ({"min_margin": 0.3}, ["milk1", "milk2", "wine"]),
        ({"min_margin": 30}, ["milk2", "bread", "wine"]),
        ({"margin_weight": 1000}, ["milk3", "bread", "wine"]),
        ({"candidates": 2}, ["milk1", "milk2"]),
    ],
)
def test_constraint_option_gives_expected_list(options, expected_ids):
    assert get_listed_ids(open_test_cart(**options)) == expected_ids


def test_max_per_category_counts_cart_products():
    cart = open_test_cart(max_per_category=2)
    cart.apply(Add("milk3"))
    assert get_listed_ids(cart) == ["milk1", "bread", "wine"]


@pytest.mark.parametrize(("budget", "quantity"), [(42, 3), (32, 2), (22, 1)])
def test_quantities_tight_budget_lowers_usual_quantity(budget, quantity):
    entries = open_test_cart(quantities=True, budget=budget, k=2).report()["list"]
    assert [(entry["item"], entry["quantity"]) for entry in entries] == [("milk1", quantity), ("milk2", 1)]


def test_bundle_weight_lists_co_purchased_products():
    prices = dict.fromkeys(["beer", "crisps", "soap", "other"], 10)
    lines = [(0, f"o{number}", product_id) for number in range(5) for product_id in ("beer", "crisps")]
    lines += [(0, f"x{number}", "other") for number in range(30)]
    lines += [(day, "c", "beer") for day in range(1, 5)]
    lines += [(day, "c", "soap") for day in (5, 6, 7)]
    lines += [(day, "c", "crisps") for day in (8, 9)]
    cart = open_cart(make_store(lines, prices), "c", "next", scorer="personal", k=2, budget=20)
    assert get_listed_ids(cart) == ["beer", "soap"]
    cart.apply(Set("bundle-weight", 1))
    assert get_listed_ids(cart) == ["beer", "crisps"]


@pytest.mark.parametrize("mode", ["reoptimise", "swap"])
@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ({"min_price": 51}, "min-price"),
        ({"max_price": 9}, "max-price"),
        ({"min_score": 6}, "min-score"),
        ({"min_margin": "60%"}, "min-margin"),
        ({"min_margin": 500}, "min-margin"),
        ({"budget": 9}, "budget leaves 9; the cheapest candidate is 10"),
        ({"budget": 15, "min_price": 20}, "at min-price is 20"),
    ],
)
def test_empty_list_note_names_cause(mode, options, expected_text):
    report = open_test_cart(mode=mode, **options).report()
    assert report["list"] == []
    assert expected_text in report["note"]


def test_empty_list_all_categories_full_names_constraint():
    cart = open_test_cart(max_per_category=1)
    for product_id in ("milk1", "bread", "wine"):
        cart.apply(Add(product_id))
    assert "max-per-category" in cart.report()["note"]


@pytest.mark.parametrize(
    ("keyword", "column"), [("min_margin", "cost"), ("margin_weight", "cost"), ("max_per_category", "category")]
)
def test_constraint_missing_column_raises_data_error(keyword, column):
    with pytest.raises(DataError, match=f"no {column} column"):
        open_cart(make_store(LINES, PRICES), "c", scorer="personal", **{keyword: 1})


def test_pin_infeasible_is_rejected_or_dropped():
    cart = open_test_cart(budget=62)
    cart.apply(Pin("wine"))
    assert get_listed_ids(cart) == ["milk1", "wine"]
    with pytest.raises(CommandError, match="bread cannot be pinned"):
        cart.apply(Pin("bread"))
    cart.apply(Set("budget", 40))
    assert get_listed_ids(cart) == ["milk1", "milk2", "milk3"]
    assert cart.state.pinned == ()


@pytest.mark.parametrize(
    ("options", "list_request", "expected_rules"),
    [
        ({}, Request(2, 22), []),
        ({}, Request(1, 21), ["k", "budget"]),
        ({}, Request(2, None, excluded=frozenset({1})), ["excluded"]),
        ({"min_price": 11, "max_price": 11, "min_score": 5}, Request(2, None), ["min-price", "max-price", "min-score"]),
        ({"min_margin": 1}, Request(2, None), ["min-margin"]),
        ({"max_per_category": 2}, Request(2, None, cart=(3,)), ["max-per-category"]),
    ],
)
def test_find_violations_names_violated_rules(options, list_request, expected_rules):
    cart = open_test_cart()
    items = [Item(1, 1, 10, 1, 5.0), Item(2, 1, 12, 1, 4.0)]
    forecast = cart.engine.get_ranking(cart.state).forecast
    ranking = Ranking(STORE, forecast, Settings().replace_values(options).selection)
    assert [violation.rule for violation in find_violations(items, ranking, list_request)] == expected_rules
