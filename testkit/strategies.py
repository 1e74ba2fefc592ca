"""Random settings and commands for property tests, and a brute-force solver that relies only on the checker."""

import random
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st

from tcnbr_tui.dataset.history import History
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import UserError
from tcnbr_tui.scoring.protocol import Forecast
from tcnbr_tui.selection.builder import build_problem
from tcnbr_tui.selection.constraints import CONSTRAINTS
from tcnbr_tui.selection.items import Item
from tcnbr_tui.selection.problem import Problem
from tcnbr_tui.selection.validation import find_violations
from tcnbr_tui.simulation.cart import LiveCart
from tcnbr_tui.simulation.commands import Accept, Add, Command, Delete, Dismiss, Open, Pin, Redo, Set, Step, Undo, Unpin
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.state import State

OTHER_SETTINGS: dict[str, Sequence[Any]] = {
    "margin_weight": [0.5, 5],
    "bundle_weight": [1, 4],
    "quantities": [True],
    "candidates": [3, 7],
    "value": ["rank"],
    "scope": ["list"],
    "power": [0.5, 2],
    "prices": ["current"],
}
"""Example values of the options that are not constraints."""

seeds = st.integers(0, 10**6)


class _RandomShareForecast(Forecast):
    basket_shares = True

    def __init__(self, history: History, customer: int, cart: Sequence[int] = ()) -> None:
        weights = np.random.default_rng([customer, *sorted(cart)]).random(len(history.catalogue)) ** 3
        super().__init__(history, customer, weights / weights.sum())

    def given(self, cart: Sequence[int]) -> Forecast:
        return _RandomShareForecast(self.history, self.customer, cart)


class RandomShareScorer:
    """A scorer whose shares are redrawn for each cart, and of which some are below the automatic floor."""

    def score(self, history: History, customer: int) -> Forecast:
        """Return the forecast for the empty cart."""
        return _RandomShareForecast(history, customer)


def get_setting_examples() -> dict[str, Sequence[Any]]:
    """Return example values by option keyword. The result is not cached, since a test may register a constraint."""
    constraint_examples = {name.replace("-", "_"): constraint.examples for name, constraint in CONSTRAINTS.items()}
    return {**constraint_examples, **OTHER_SETTINGS}


def generate_settings(rng: random.Random, without: Collection[str] = ()) -> dict[str, Any]:
    """Return random keyword arguments for `open_cart`, omitting the keywords in `without`."""
    options = {name: rng.choice(values) for name, values in get_setting_examples().items() if rng.random() < 0.35}
    options = {name: value for name, value in options.items() if name not in without}
    options["budget"] = rng.choice(["none", "true-cost", "mean", 0, *(rng.randint(1, 200) for _ in range(8))])
    options["scorer"] = rng.choice(["blend", "blend", "personal", "personal-popular"])
    options["k"] = rng.randint(1, 4)
    return options


def generate_command(rng: random.Random, store: Store) -> Command:
    """Return a random command, which may be invalid in the cart's state."""
    product_id, position = rng.choice(store.catalogue.ids), rng.randint(1, 3)
    examples = get_setting_examples()
    option_name = rng.choice(list(examples))
    frequent_commands = [Step(), Add(product_id), Accept(position), Dismiss(position), Delete(product_id)]
    rare_commands = [
        Add(product_id, 3),
        Pin(product_id),
        Unpin(product_id),
        Undo(),
        Redo(),
        Open(trip=rng.choice([2, 3, "next"])),
        Set("budget", rng.randint(0, 300)),
        Set(option_name, rng.choice(examples[option_name])),
    ]
    return rng.choice(3 * frequent_commands + rare_commands)


def apply_random_commands(cart: LiveCart, seed: int, count: int) -> Iterator[tuple[Command, State]]:
    """Apply `count` random commands, and yield each accepted one with the state before it.

    A rejected command must leave the state unchanged. An `InternalError` propagates.
    """
    rng = random.Random(seed)
    for _ in range(count):
        previous_state, command = cart.state, generate_command(rng, cart.engine.store)
        try:
            cart.apply(command)
        except UserError:
            assert cart.state is previous_state
        else:
            yield command, previous_state


class FeasibleList(NamedTuple):
    """A list that the checker accepts."""

    products: set[int]
    cost: int
    value: int


def enumerate_feasible_lists(engine: Engine, state: State) -> list[FeasibleList]:
    """Return every list that the checker accepts for `state`, ignoring its budget."""
    ranking, request = engine.get_ranking(state), state.request._replace(remaining_budget=None)
    problem = build_problem(ranking, request)
    return [
        FeasibleList({item.product for item in items}, sum(item.cost for item in items), problem.compute_value(items))
        for items in _iter_item_subsets(problem)
        if not find_violations(items, ranking, request)
    ]


def find_optimal_value(engine: Engine, state: State) -> int:
    """Return the highest value of any list that the checker accepts for `state`, which has no pins."""
    ranking, problem = engine.get_ranking(state), engine.build_problem(state)
    max_cost = float("inf") if problem.budget is None else problem.budget
    subsets = [items for items in _iter_item_subsets(problem) if sum(item.cost for item in items) <= max_cost]
    subsets.sort(key=problem.compute_value, reverse=True)
    return problem.compute_value(next(items for items in subsets if not find_violations(items, ranking, state.request)))


def _iter_item_subsets(problem: Problem) -> Iterator[tuple[Item, ...]]:
    all_items = problem.get_items(list(range(len(problem))))
    for length in range(problem.k + 1):
        yield from combinations(all_items, length)


def find_best_value(
    lists: Iterable[FeasibleList],
    remaining_budget: int | None,
    predicate: Callable[[set[int]], bool] = lambda products: True,
) -> int:
    """Return the highest value among the affordable `lists` whose products satisfy `predicate`, or -1 if none do."""
    max_cost = float("inf") if remaining_budget is None else max(remaining_budget, 0)
    return max((value for products, cost, value in lists if cost <= max_cost and predicate(products)), default=-1)


def compute_list_value(engine: Engine, state: State) -> int:
    """Return the objective value of the list of `state`."""
    return engine.build_problem(state).compute_value(state.listing.items)
