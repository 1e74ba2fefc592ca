"""Users' shoppers, budget estimators and constraints, including the examples of the manual."""

import random
import re
from pathlib import Path

import pytest

from tcnbr_tui import Add, Step, Undo, open_cart, run_script
from tcnbr_tui.errors import OptionError, PluginError
from tcnbr_tui.selection.constraints import FilterConstraint, GroupConstraint, LinearConstraint
from tcnbr_tui.simulation.settings import is_external_component
from testkit.stores import make_random_store, make_ranked_store, make_store
from testkit.strategies import apply_random_commands

STORE = make_random_store(4, product_count=14, customer_count=10)
METHOD_PAGE = Path(__file__).parents[2] / "docs" / "method.md"


@pytest.fixture
def example_module(tmp_path, monkeypatch):
    """Save the Python examples of the manual's page as one module, and return its name."""
    sources = re.findall(r"```python\n(.*?)```", METHOD_PAGE.read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "method_examples.py").write_text("\n".join(sources), encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    return "method_examples"


@pytest.mark.parametrize("mode", ["reoptimise", "swap"])
def test_example_constraint_lists_one_milk(example_module, tmp_path, mode):
    prices = {"Alpine milk": 3, "Budget MILK": 2, "Bread": 2, "Tea": 4}
    rows = [
        f"2026-01-0{day + 1},c,p{index},{name},{price}"
        for index, (name, price) in enumerate(prices.items())
        for day in range(4 - index)
    ]
    data_path = tmp_path / "sales.csv"
    data_path.write_text("\n".join(["date,customer,product_id,product_name,unit_price", *rows]))
    options = {"scorer": "personal", "budget": 20, "mode": mode}
    assert len(open_cart(data_path, "c", "next", **options).state.listing.items) == 4
    cart = open_cart(data_path, "c", "next", constraint=f"{example_module}:OneMilk", **options)
    assert [entry["name"] for entry in cart.report()["list"]] == ["Alpine milk", "Bread", "Tea"]
    cart.apply(Add("p1"))
    assert [entry["name"] for entry in cart.report()["list"]] == ["Bread", "Tea"]


def test_example_budget_is_largest_recent_trip(example_module):
    prices = {"a": 90, "b": 20, "c": 30, "d": 10, "e": 70}
    store = make_store([(day, "c", product_id) for day, product_id in enumerate(prices)], prices)
    options = {"scorer": "popular", "budget": f"{example_module}:RecentMaximum"}
    assert open_cart(store, "c", "last", **options).state.budget == 30
    assert open_cart(store, guest=True, **options).state.budget == 500


def test_example_shopper_takes_top_product_and_is_undoable(example_module):
    store = make_ranked_store({"a": 10, "b": 20, "c": 30})
    cart = open_cart(store, "c", "last", scorer="personal", budget=55, shopper=f"{example_module}:Trusting")
    events = run_script(cart, "play")
    assert [(event["item"], event["decision"]) for event in events] == [("a", "noticed"), ("b", "impulse")]
    assert cart.state.checkout_statistics == (False, 0, 2, 0)
    final_state = cart.state
    cart.apply(Undo())
    assert cart.apply(Step()) == final_state


class MaxPriceFilter(FilterConstraint):
    def accepts_product(self, product):
        return not self.context.prices[product] > self.value


class MarginFloor(LinearConstraint):
    def get_weight(self, product, quantity):
        return -int(self.context.margins[product]) * quantity

    def get_bound(self):
        return -self.value


class CategoryCap(GroupConstraint):
    def get_group(self, product):
        return self.context.catalogue.get_category_name(product)


@pytest.mark.parametrize("mode", ["reoptimise", "swap"])
@pytest.mark.parametrize(
    ("constraint", "option"),
    [(MaxPriceFilter(20), "max_price"), (MarginFloor(25), "min_margin"), (CategoryCap(1), "max_per_category")],
)
def test_plugin_constraint_equals_built_in_constraint(mode, constraint, option):
    options = {"scorer": "blend", "budget": 150, "k": 4, "mode": mode, "quantities": True}
    variants = [{"constraint": constraint}, {option: constraint.value}, {}]
    carts = [open_cart(STORE, "c0", "last", **options, **variant) for variant in variants]
    listings = [[], [], []]
    for cart, cart_listings in zip(carts, listings, strict=True):
        for product_id in random.Random(0).sample(STORE.catalogue.ids, 3):
            cart_listings += [
                event["list"] for event in run_script(cart, f"hide {product_id}\nadd {product_id}\ndelete {product_id}")
            ]
    assert listings[0] == listings[1] != listings[2]
    assert list(apply_random_commands(carts[0], 0, 30))


def make_plugin(*base_classes, **attributes):
    return type("Plugin", base_classes, attributes)


@pytest.mark.parametrize(
    ("option", "plugin", "expected_message"),
    [
        ("budget", "no_such_module:Name", "could not be loaded"),
        ("budget", make_plugin(), r"needs a method estimate_budget\(history, customer\)"),
        ("budget", make_plugin(estimate_budget=lambda *_: 1 / 0), "failed: ZeroDivisionError"),
        *[
            ("budget", make_plugin(estimate_budget=lambda *_, result=result: result), "must return a number")
            for result in (None, -1, float("nan"), 1e30, "12", True)
        ],
        ("shopper", make_plugin(choose_action=lambda *_: 3), "must return view.add"),
        ("shopper", make_plugin(choose_action=lambda _, view: view.add(-1)), "product must be an integer from 0 to 13"),
        ("shopper", make_plugin(choose_action=lambda _, view: view.add(0, 0)), "quantity must be an integer"),
        ("shopper", make_plugin(choose_action=lambda _, view: view.delete(0)), "not in view.cart"),
        ("constraint", make_plugin(), "must subclass FilterConstraint"),
        ("constraint", make_plugin(FilterConstraint), "could not be loaded.*accepts_product"),
        ("constraint", make_plugin(FilterConstraint, accepts_product=lambda *_: 1 / 0), "failed: ZeroDivisionError"),
        ("constraint", CategoryCap, "value must be an integer from 1"),
        ("constraint", MarginFloor(0.5), "get_bound must be an integer"),
        ("constraint", make_plugin(MaxPriceFilter, value=99, is_satisfied=lambda *_: False), "inconsistent"),
    ],
)
def test_invalid_plugin_raises_plugin_error(option, plugin, expected_message):
    with pytest.raises(PluginError, match=expected_message):
        open_cart(STORE, "c0", "last", **{"scorer": "blend", option: plugin})


def test_plugin_shopper_that_never_finishes_raises(monkeypatch):
    monkeypatch.setattr("tcnbr_tui.simulation.shoppers._MAX_EXTRA_PLUGIN_STEPS", 5)
    cart = open_cart(STORE, "c0", scorer="blend", shopper=make_plugin(choose_action=lambda _, view: view.add(0)))
    with pytest.raises(PluginError, match="did not return None"):
        run_script(cart, "play")


def test_dp_rejects_plugin_group_constraint():
    with pytest.raises(OptionError, match="dp does not support constraint"):
        open_cart(STORE, "c0", scorer="blend", solver="dp", constraint=CategoryCap(1))


@pytest.mark.parametrize("option", ["scorer", "solver", "shopper", "budget", "constraint", "--Budget"])
def test_is_external_component_detects_class_paths_and_classes(option):
    assert is_external_component(option, " mine:Name ")
    assert is_external_component(option, CategoryCap)
    assert not any(is_external_component(option, value) for value in ("none", "12", "greedy", "Reactive", "blend"))
