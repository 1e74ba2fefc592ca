"""A new constraint, metric, scorer or solver needs one definition, and then works in every interface."""

import json
import random
import sys
from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import given, settings

from tcnbr_tui import Add, Forecast, evaluate, open_cart, run_script
from tcnbr_tui.config.value_types import make_integer_type
from tcnbr_tui.errors import OptionError
from tcnbr_tui.evaluation.metrics import METRICS, MetricTiming, register_metric
from tcnbr_tui.scoring.protocol import Scorer
from tcnbr_tui.scoring.registry import SCORERS, ScorerEntry
from tcnbr_tui.selection.constraints import (
    CONSTRAINTS,
    FilterConstraint,
    GroupConstraint,
    LinearConstraint,
    register_constraint,
)
from tcnbr_tui.selection.problem import Problem, Solution, SolveStatus
from tcnbr_tui.selection.solvers.factory import create_solver
from tcnbr_tui.selection.solvers.protocol import BaseSolver
from tcnbr_tui.selection.solvers.registry import SOLVERS, SolverEntry
from tcnbr_tui.simulation.settings import Settings
from testkit.stores import make_random_store
from testkit.strategies import (
    apply_random_commands,
    compute_list_value,
    find_optimal_value,
    generate_settings,
    seeds,
)


class SkipEvery(FilterConstraint):
    name = "skip-every"
    help = "Skip every Nth product of the catalogue."
    value_type = make_integer_type(2, 9)
    examples = ("2", "3")
    rejection_phrase = "is skipped"

    def accepts_product(self, product):
        return product % self.value > 0

    def is_satisfied(self, listed, cart):
        return all(entry.product % self.value for entry in listed)


class MaxGrams(LinearConstraint):
    name = "max-grams"
    help = "The maximum total weight of the list."
    value_type = make_integer_type(0, 10**6)
    examples = ("700", "1200")

    def get_weight(self, product, quantity):
        return 100 * (1 + product * 5 % 7) * quantity

    def get_bound(self):
        return self.value

    def is_satisfied(self, listed, cart):
        return sum(100 * (1 + entry.product * 5 % 7) * entry.quantity for entry in listed) <= self.value


class MaxPerPrice(GroupConstraint):
    """Its groups overlap with the categories."""

    name = "max-per-price"
    help = "The maximum number of products with one price, counting the cart."
    value_type = make_integer_type(1, 9)
    examples = ("1", "2")

    def get_group(self, product):
        return self.context.prices[product]

    def is_satisfied(self, listed, cart):
        price_counts = Counter(entry.price for entry in (*listed, *cart))
        return all(price_counts[entry.price] <= self.value for entry in listed)


CUSTOM_CONSTRAINTS = [SkipEvery, MaxGrams, MaxPerPrice]
ALL_CONSTRAINTS = {constraint.name: constraint for constraint in (*CONSTRAINTS.values(), *CUSTOM_CONSTRAINTS)}
SUPPORTED_PAIRS = [
    (name, solver)
    for name, constraint in ALL_CONSTRAINTS.items()
    for solver, entry in SOLVERS.items()
    if constraint.capability in entry.capabilities
]
UNSUPPORTED_PAIRS = [
    (name, solver) for name in ALL_CONSTRAINTS for solver in SOLVERS if (name, solver) not in SUPPORTED_PAIRS
]
STORE = make_random_store(4, product_count=14, customer_count=25)


@pytest.fixture(autouse=True)
def register_custom_constraints():
    for constraint in CUSTOM_CONSTRAINTS:
        register_constraint(constraint)
    yield
    for constraint in CUSTOM_CONSTRAINTS:
        del CONSTRAINTS[constraint.name]


def open_example_carts(constraint_name, **overrides):
    """For each of a few customers, return an unconstrained cart followed by a cart for each example value."""
    options = {"scorer": "blend", "budget": 150, "k": 4, **overrides}
    customer_count = 1 if options.get("solver") == "genetic" else 3
    values = (None, *ALL_CONSTRAINTS[constraint_name].examples)
    return [
        [open_cart(STORE, customer_id, "last", **options, **{constraint_name: value}) for value in values]
        for customer_id in STORE.customers[:customer_count]
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "solver"), SUPPORTED_PAIRS)
def test_solver_satisfies_supported_constraint(name, solver):
    """The engine raises `InternalError` if a list violates a constraint."""
    for _, *constrained_carts in open_example_carts(name, solver=solver):
        for cart in constrained_carts:
            state = cart.state
            if SOLVERS[solver].is_exact:
                assert state.listing.is_optimal
                assert compute_list_value(cart.engine, state) == find_optimal_value(cart.engine, state)


@pytest.mark.parametrize("name", ALL_CONSTRAINTS)
def test_constraint_examples_change_list(name):
    assert any(
        cart.state.listing.items != unconstrained_cart.state.listing.items
        for unconstrained_cart, *constrained_carts in open_example_carts(name)
        for cart in constrained_carts
    )


@pytest.mark.parametrize(("name", "solver"), UNSUPPORTED_PAIRS)
@pytest.mark.parametrize("budget", ["none", 150])
def test_solver_rejects_unsupported_constraint(name, solver, budget):
    with pytest.raises(OptionError, match=f"{solver} does not support {name}"):
        open_example_carts(name, solver=solver, budget=budget)


def test_dp_rejects_limit_in_directly_built_problem():
    cart = open_cart(STORE, "c0", scorer="blend", max_grams=700)
    problem = cart.engine.build_problem(cart.state)
    with pytest.raises(OptionError, match="dp does not support max-grams"):
        create_solver("dp").solve(Problem(problem.items, problem.k, problem.limits))


@pytest.mark.slow
@pytest.mark.parametrize("name", ALL_CONSTRAINTS)
def test_swap_satisfies_constraint(name):
    """The engine raises `InternalError` if the swap violates a constraint."""
    substitute_count = 0
    for _, *constrained_carts in open_example_carts(name, mode="swap", budget=400):
        for cart in constrained_carts:
            for _ in apply_random_commands(cart, 0, 40):
                if cart.state.listing.is_swapped and cart.state.event.inserted_products:
                    substitute_count += 1
    assert substitute_count > 0


def test_swap_note_names_custom_group_constraint():
    cart = open_cart(STORE, "c0", scorer="blend", budget="none", k=2, mode="swap", swap_rule="paper", max_per_price=1)
    state = cart.state
    top_product = state.listing.products[0]
    same_price_product = next(
        product
        for product in range(len(STORE.catalogue))
        if product != top_product and state.get_price(product) == state.get_price(top_product)
    )
    assert top_product not in cart.apply(Add(STORE.catalogue.ids[same_price_product])).listing.products
    assert cart.report()["note"] == "max-per-price displaced one"


@pytest.mark.slow
@settings(max_examples=80)
@given(seed=seeds)
def test_exact_solver_three_limits_and_overlapping_caps_matches_brute_force(seed):
    rng = random.Random(seed)
    options = generate_settings(rng, without=("min_score", "min_price", "max_price", "candidates"))
    limits = {"min_margin": rng.choice(["10%", "25%", 5]), "max_grams": rng.choice([500, 900, 1500])}
    caps = {"max_per_category": rng.randint(1, 2), "max_per_price": rng.randint(1, 2)}
    options |= rng.choice([limits, caps, limits | caps]) | {"scorer": "blend", "k": rng.randint(1, 3)}
    store = make_random_store(seed, product_count=30, customer_count=25)
    cart = open_cart(store, "c0", "last", **options)
    optimal_value = find_optimal_value(cart.engine, cart.state)
    for state in (cart.state, cart.engine.solve_with_settings(cart.state, solver="astar")):
        assert state.listing.is_optimal
        assert compute_list_value(cart.engine, state) == optimal_value


@pytest.mark.slow
@pytest.mark.parametrize("constraint", CUSTOM_CONSTRAINTS)
def test_custom_constraint_works_as_flag_and_script_line(cli, constraint):
    name, value = constraint.name, constraint.examples[0]
    arguments = ["evaluate", "--data", "example", "--scorer", "blend", "--sample", 5, "--live", "--format", "json"]
    arguments += ["--mode", "reoptimise,swap"]
    unconstrained_result, _ = json.loads(cli(*arguments).stdout)["results"]
    reoptimise_result, swap_result = json.loads(cli(*arguments, f"--{name}", value).stdout)["results"]
    assert reoptimise_result["optimal"] == reoptimise_result["optimum_share"] == 1 > swap_result["optimum_share"]
    assert reoptimise_result["budget_usage"] != unconstrained_result["budget_usage"]

    cart = open_cart(STORE, "c0", scorer="blend")
    run_script(cart, f"set {name} {value}")
    formatted_values = cart.state.settings.format_values()
    assert formatted_values[name] == value
    assert Settings().replace_values(formatted_values) == cart.state.settings


@pytest.mark.slow
@pytest.mark.parametrize(
    ("timing", "expected_value"), [(MetricTiming.OPENING, 0), (MetricTiming.EVERY_STEP, 1.5), (MetricTiming.END, 2)]
)
def test_custom_metric_works_in_evaluate_and_expect(cli, monkeypatch, tmp_path, timing, expected_value):
    # This makes monkeypatch delete the key after the test.
    monkeypatch.setitem(METRICS, "line_count", None)

    @register_metric("line_count", timing)
    def count_cart_lines(engine, state):
        return len(state.cart)

    data_path = tmp_path / "store.csv"
    rows = "".join(f"2026-01-0{day},c,{product_id},1\n" for day in "12" for product_id in "ab")
    data_path.write_text(f"date,customer,product,unit_price\n{rows}")
    options = {"protocol": "all", "scorer": "personal", "solver": ",".join(SOLVERS), "mode": "reoptimise,swap"}
    results = evaluate(data_path, live=True, **options)["results"]
    assert {result["line_count"] for result in results} == {expected_value}
    for output_format in ("table", "csv"):
        flags = "--data", data_path, "--protocol", "all", "--format", output_format
        assert "line_count" in cli("evaluate", *flags, "--live").stdout
        assert ("line_count" in cli("evaluate", *flags).stdout) == (timing is MetricTiming.OPENING)
    assert len(run_script(open_cart(STORE, "c0", scorer="blend"), "step\nexpect line_count == 1")) == 1


def test_custom_scorer_and_solver_require_only_registry_entry(monkeypatch):
    class PriceScorer(Scorer):
        def score(self, history, customer):
            return Forecast(history, customer, 1.0 * history.price_list("mean").prices)

    class TopItemSolver(BaseSolver):
        # The option's choices are fixed at import, so this solver replaces an existing entry.
        name = "greedy"

        def _solve_supported(self, problem, seed):
            return Solution(problem.get_items([int(problem.items.value.argmax())]), SolveStatus.FEASIBLE, problem)

    module = SimpleNamespace(PriceScorer=PriceScorer, TopItemSolver=TopItemSolver, __spec__=None)
    monkeypatch.setitem(sys.modules, "custom", module)
    monkeypatch.setitem(SCORERS, "price", ScorerEntry("custom:PriceScorer", "by price"))
    monkeypatch.setitem(SOLVERS, "greedy", SolverEntry("custom:TopItemSolver", "the top item", False, frozenset()))
    cart = open_cart(STORE, "c0", scorer="price", solver="greedy", budget="none")
    assert cart.report()["list_total"] == STORE.catalogue.prices.max()
    with pytest.raises(OptionError, match="greedy does not support budget"):
        run_script(cart, "budget 50")
