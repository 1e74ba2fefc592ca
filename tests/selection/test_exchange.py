"""The swap rule `exchange`, by example and against an independent model."""

import math
import random
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import pytest

from tcnbr_tui import Accept, Add, Delete, Dismiss, Pin, Set, Undo, open_cart, run_script
from tcnbr_tui.errors import CommandError
from tcnbr_tui.reporting.records import format_csv_table
from tcnbr_tui.selection.listing import SwapAction
from tcnbr_tui.selection.solvers.cp_sat import CpSatSolver
from testkit.stores import make_random_store, make_ranked_store, make_store
from testkit.strategies import RandomShareScorer, apply_random_commands, generate_settings

STORE = make_ranked_store({"a": 10, "b": 20, "c": 10, "d": 15, "e": 20, "f": 10, "g": 5, "h": 33, "i": 2})


def open_exchange_cart(store=STORE, **options):
    return open_cart(store, "c", "next", **{"scorer": "personal", "mode": "swap", "k": 3, **options})


def get_listed_ids(cart):
    return "".join(entry["item"] for entry in cart.report()["list"])


@pytest.mark.parametrize(
    ("budget", "command", "expected_ids", "expected_swap"),
    [
        (60, Accept(2), "ace", ["e", 20, "b", 20, "same-price"]),
        (55, Accept(2), "acd", ["d", 15, "b", 20, "cheaper"]),
        (45, Add("f"), "abg", ["g", 5, None, None, "fill"]),
        (50, Add("f"), "abc", None),
        (41, Accept(2), "ac", None),
    ],
)
def test_exchange_event_reports_expected_swap(budget, command, expected_ids, expected_swap):
    cart = open_exchange_cart(budget=budget)
    assert cart.report()["swap"] is None
    cart.apply(command)
    keys = ["in", "in_price", "out", "out_price", "kind"]
    assert cart.report()["swap"] == (expected_swap and dict(zip(keys, expected_swap, strict=True)))
    assert get_listed_ids(cart) == expected_ids
    cart.apply(Undo())
    assert cart.report()["swap"] is None


def test_exchange_swap_is_one_json_cell_in_csv():
    events = run_script(open_exchange_cart(budget=60), "accept 2")
    assert '"{""in"": ""e"", ""in_price"": 20' in format_csv_table(events)


def test_exchange_cart_event_calls_no_solver(monkeypatch):
    cart = open_exchange_cart(budget=100)
    monkeypatch.setattr(CpSatSolver, "solve", lambda *_: pytest.fail("The solver was called."))
    for command in (Accept(1), Add("h"), Dismiss(1), Delete("h")):
        assert cart.apply(command).listing.is_swapped


def test_exchange_pin_that_no_longer_fits_stays_in_smaller_quantity():
    lines = [(day, "c", "a", 4) for day in range(3)] + [(0, "c", "b"), (0, "c", "x")]
    cart = open_exchange_cart(make_store(lines, {"a": 10, "b": 20, "x": 15}), budget=40, quantities=True)
    assert cart.apply(Pin("a")).listing.items[0].quantity > 1
    state = cart.apply(Add("x", 2))
    assert [item[:2] for item in state.listing.items] == [(0, 1)]
    assert (state.pinned, state.event.swap) == ((0,), None)


@pytest.mark.parametrize("mode", ["reoptimise", "swap"])
@pytest.mark.parametrize("command", [Add("g"), Dismiss(2), Set("min-price", 6)])
def test_pin_removal_of_older_pin_keeps_newer_pin(mode, command):
    cart = open_exchange_cart(budget=100, k=2, mode=mode)
    run_script(cart, "pin g\npin f")
    assert get_listed_ids(cart) == "fg"
    state = cart.apply(command)
    assert [STORE.catalogue.ids[product] for product in state.pinned] == ["f"]


def test_pin_over_budget_is_dropped_and_newer_pin_stays():
    cart = open_exchange_cart(budget=100, mode="reoptimise")
    run_script(cart, "pin h\npin i\nbudget 30")
    assert get_listed_ids(cart) == "aci"


class ExchangeModel:
    """The documented rule in plain Python. It takes only raw scores and item values from the engine."""

    def __init__(self, engine, previous_state, state):
        self.state, self.pins = state, previous_state.pinned
        self.options = state.settings.get_values()
        self.catalogue = engine.store.catalogue
        self.cart = [line.product for line in state.cart]
        ranking = engine.get_ranking(state)
        self.scores, self.popularity = ranking.scores.tolist(), ranking.history.popularity.tolist()
        self.candidates = self.find_candidates(ranking.forecast.basket_shares)
        # The pins are those before the event, which may drop one.
        problem = engine.build_problem(replace(state, pinned=self.pins))
        self.items = sorted(problem.get_items(list(range(len(problem)))), key=self.get_sort_key)
        self.bundles = problem.bundles
        assert {item.product for item in self.items} == set(self.candidates)

    def get_sort_key(self, item):
        return -self.scores[item[0]], -self.popularity[item[0]], item[0], -item[1]

    def find_candidates(self, has_shares):
        options, get_price = self.options, self.state.get_price
        explicit_floor = -math.inf if options["min-score"] in (None, "auto") else float(options["min-score"].default)
        products = [
            product
            for product, score in enumerate(self.scores)
            if score >= explicit_floor
            and product not in (*self.cart, *self.state.rejected_products)
            and (options["min-price"] or 0) <= get_price(product) <= (options["max-price"] or math.inf)
        ]
        products = sorted(products, key=lambda product: self.get_sort_key((product, 1)))[: options["candidates"]]
        if has_shares and options["min-score"] == "auto":
            floor = min(0.001, max(self.scores) / 20)
            return [product for product in products if self.scores[product] >= floor or product in self.pins]
        return products

    def compute_value(self, items):
        products = {item.product for item in items}
        bonus = sum(bonus for first, second, bonus in self.bundles if {first, second} <= products)
        return sum(item.value for item in items) + bonus

    def compute_shortfall(self, item):
        margin = int(self.state.price_list.margins[item.product]) * item.quantity
        return item.cost * self.options["min-margin"].percent / 100 - margin

    def is_over_budget(self, items):
        budget = self.state.remaining_budget
        return budget is not None and sum(item.cost for item in items) > budget

    def is_below_margin(self, items):
        floor = self.options["min-margin"]
        return floor is not None and sum(map(self.compute_shortfall, items)) + floor.amount > 0

    def find_excess_category_items(self, items):
        get_category = self.catalogue.get_category_name
        counts = Counter(map(get_category, [*self.cart, *(item.product for item in items)]))
        return [item for item in items if counts[get_category(item.product)] > (self.options["max-per-category"] or 99)]

    def is_feasible(self, items):
        is_distinct = len({item.product for item in items}) == len(items) <= self.state.k
        is_violated = self.is_over_budget(items) or self.is_below_margin(items)
        return not items or (is_distinct and not is_violated and not self.find_excess_category_items(items))

    def get_unpinned(self, items):
        """Return the unpinned items by ascending score."""
        return [item for item in sorted(items, key=self.get_sort_key, reverse=True) if item.product not in self.pins]

    def drop_until_feasible(self, items, added_price):
        while not self.is_feasible(items):
            droppable = self.get_unpinned(items) or sorted(items, key=self.get_sort_key, reverse=True)
            excess_items = self.find_excess_category_items(items)
            same_price = [item for item in self.get_unpinned(items) if item.cost / item.quantity == added_price]
            if excess_items:
                dropped = (self.get_unpinned(excess_items) or [max(excess_items, key=self.get_sort_key)])[0]
            elif not self.is_over_budget(items):
                dropped = max(droppable, key=self.compute_shortfall)
            elif same_price:
                dropped = same_price[0]
            else:
                value = self.compute_value(items)
                losses = {item: value - self.compute_value(set(items) - {item}) for item in droppable}
                dropped = min(droppable, key=lambda item: losses[item] / item.cost)
            items = [item for item in items if item != dropped]
        return items

    def find_substitute(self, listed, retained, price, max_cost):
        listed_products = {item.product for item in listed}
        substitutes = [
            item
            for item in self.items
            if item.product not in listed_products
            and item.cost <= min(max_cost, price * item.quantity)
            and self.is_feasible([*retained, item])
        ]
        return min(substitutes, key=lambda item: item.cost < price * item.quantity, default=None)

    def apply_event_table(self, previous_items):
        """Return the list after step 2, and its substitute or None."""
        event, price = self.state.event, self.state.get_price(self.state.event.product)
        listed = [item for item in self.items if item[:2] in [previous[:2] for previous in previous_items]]
        vacated = [item for item in previous_items if item.product == event.product]
        retained, substitute = listed, None
        if vacated:
            substitute = self.find_substitute(listed, retained, price, vacated[0].cost)
        elif event.action == "delete":
            displaced = self.get_unpinned(listed)[:1] if len(listed) == self.state.k else []
            retained = [item for item in listed if item not in displaced]
            substitute = self.find_substitute(listed, retained, price, event.amount)
            if substitute and displaced and substitute.score <= displaced[0].score:
                substitute = None
        if substitute:
            return [*retained, substitute], substitute
        return self.drop_until_feasible(listed, None if vacated or event.action == "delete" else price), None

    def find_best_moves(self, listed):
        """Return the resulting list, the new item and the replaced product of each equally good move of step 3."""
        moves = {"pin": [], "same-price": [], "other": []}
        for item in self.items:
            for replaced in [None, *self.get_unpinned(listed)]:
                result = [*(other for other in listed if other != replaced), item]
                gain = self.compute_value(result) - self.compute_value(listed)
                if gain <= 0 or item.product in [other.product for other in listed] or not self.is_feasible(result):
                    continue
                if replaced is None:
                    moves["pin" if item.product in self.pins else "other"].append((gain, result, item, None))
                    continue
                saving = self.state.get_price(replaced.product) - self.state.get_price(item.product)
                if saving >= 0 and item.cost <= replaced.cost:
                    moves["other" if saving else "same-price"].append((gain, result, item, replaced.product))
        preferred_moves = moves["pin"] or moves["same-price"] or moves["other"]
        best_gain = max((move[0] for move in preferred_moves), default=None)
        return [move[1:] for move in preferred_moves if move[0] == best_gain]

    def iter_outcomes(self, previous_items):
        """Yield each valid list with the swap's `in` and `out`. There are several only if gains are tied."""
        listed, substitute = self.apply_event_table(previous_items)
        if substitute:
            yield set(listed), substitute.product, self.state.event.product
            return
        pending_lists = [listed]
        while pending_lists:
            listed = pending_lists.pop()
            moves = self.find_best_moves(listed)
            if not moves:
                yield set(listed), None, None
            for result, item, replaced_product in moves:
                if item.product in [previous.product for previous in previous_items]:
                    pending_lists.append(result)
                else:
                    yield set(result), item.product, replaced_product


def verify_exchange(engine, previous_state, state):
    swap, model = state.event.swap, ExchangeModel(engine, previous_state, state)
    pair = (None, None) if swap is None else (swap.inserted_product, swap.replaced_product)
    assert (set(state.listing.items), *pair) in list(model.iter_outcomes(previous_state.listing.items))
    assert model.is_feasible(state.listing.items)
    assert state.event.inserted_products == (() if swap is None else (swap.inserted_product,))
    if swap is not None and swap.replaced_product is not None:
        assert state.get_price(swap.inserted_product) == swap.inserted_price <= swap.replaced_price
        assert state.get_price(swap.replaced_product) == swap.replaced_price
    pinned_items = [item for item in model.items if item.product in previous_state.pinned and item.quantity == 1]
    if len(pinned_items) == 1 and model.is_feasible(pinned_items) and not model.options["min-margin"]:
        assert pinned_items[0].product in state.pinned


@pytest.mark.slow
@pytest.mark.parametrize("value", ["score", "rank"])
def test_exchange_on_shortlist_matches_independent_model(value):
    for seed in range(4):
        store = make_random_store(seed, product_count=200, customer_count=40)
        options = {"scorer": RandomShareScorer(), "min_score": "none", "value": value}
        cart = open_cart(store, "c0", "last", mode="swap", budget=400, k=4, **options)
        for product_id in random.Random(seed).sample(store.catalogue.ids, 10):
            verify_exchange(cart.engine, cart.state, cart.apply(Add(product_id)))


@pytest.mark.slow
def test_exchange_random_commands_match_independent_model():
    step_counts = Counter()
    for seed in range(110):
        rng = random.Random(seed)
        store = make_random_store(seed, product_count=18, customer_count=15)
        options = generate_settings(rng, without=["prices"]) | {"mode": "swap", "budget": rng.randint(60, 500)}
        if seed % 3:
            options["scorer"] = RandomShareScorer()
        cart = open_cart(store, "c0", "last", **options)
        for product_id in rng.sample(store.catalogue.ids, seed % 4):
            with suppress(CommandError):
                cart.apply(Pin(product_id))
        for _, previous_state in apply_random_commands(cart, seed, 40):
            state = cart.state
            if state.event.action in ("add", "delete", "dismiss"):
                verify_exchange(cart.engine, previous_state, state)
                step_counts.update(getattr(state.listing.note, "steps", ()))
                step_counts.update(pinned=bool(state.pinned))
    assert min(step_counts[step] for step in (*SwapAction, "pinned")) >= 3
