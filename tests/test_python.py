"""The public Python interface: accepted argument types, errors and thread safety."""

import json
import random
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tcnbr_tui
from tcnbr_tui import (
    Accept,
    Add,
    Dismiss,
    InternalError,
    Open,
    Set,
    Step,
    TcnbrError,
    UserError,
    evaluate,
    open_cart,
    open_store,
    recommend,
    replay_script,
    run_script,
    simulate,
)
from tcnbr_tui.files import BUNDLED_DATA
from tcnbr_tui.selection.constraints import CONSTRAINTS
from testkit.stores import make_random_store, make_store

EXAMPLE_PATH = BUNDLED_DATA / "example-shop.csv"
RECORDING_PATH = Path(__file__).with_name("scripting") / "format-2" / "swap.tcnbr"


@pytest.mark.parametrize("name", tcnbr_tui.__all__)
def test_public_name_is_exported_with_docstring(name):
    assert getattr(tcnbr_tui, name).__doc__


def test_error_hierarchy_separates_internal_errors_from_user_errors():
    assert issubclass(InternalError, TcnbrError) and issubclass(UserError, TcnbrError)
    assert not issubclass(InternalError, UserError)


@pytest.mark.parametrize("numpy_type", [np.int64, np.int32, np.uint8])
def test_cart_numpy_integers_behave_like_int(ta_feng, numpy_type):
    def get_final_report(integer):
        cart = open_cart(ta_feng, integer(123), integer(2), scorer="blend", k=integer(5), budget=integer(250))
        commands = Accept(integer(1)), Dismiss(integer(2)), Add(4711271000014, integer(2)), Set("seed", integer(3))
        for command in commands:
            cart.apply(command)
        return cart.report()

    assert repr(get_final_report(numpy_type)) == repr(get_final_report(int))


@pytest.mark.parametrize("position", [0, -1, 1.5, "1", None, 10**9])
def test_accept_invalid_position_raises_user_error(position):
    with pytest.raises(UserError, match="must be an integer"):
        Accept(position)


@pytest.mark.slow
@pytest.mark.parametrize(
    "amount", [19.99 - 10, 3.33 * 3, np.float64(19.99) - 10, np.float32(9.99), Decimal("9.99"), 9.999]
)
def test_budget_inexact_float_is_rounded_to_amount(amount):
    assert open_cart("example", "#1", budget=amount).report()["budget"] == 9.99


def test_numeric_settings_inexact_floats_are_rounded():
    cart = open_cart("example", "#1", min_price=0.1 + 0.2, max_price=19.99 - 10, min_margin=0.7 + 0.1, k=2.0 + 1)
    values = cart.state.settings.format_values()
    assert [values[name] for name in ("min-price", "max-price", "min-margin", "k")] == ["0.3", "9.99", "80%", "3"]


@pytest.mark.parametrize("day", [date(2001, 1, 22), pd.Timestamp("2001-01-22"), np.datetime64("2001-01-22")])
def test_trip_selector_any_date_type_selects_same_trip(ta_feng, day):
    cart = open_cart(ta_feng, 12345, day, scorer="popular")
    assert cart.state.trip.number == cart.apply(Open(trip=day)).trip.number == 3


@pytest.mark.slow
@pytest.mark.parametrize("data", ["example", EXAMPLE_PATH, str(EXAMPLE_PATH), pd.read_csv(EXAMPLE_PATH)], ids=type)
def test_store_argument_accepts_any_open_store_input(data):
    store = open_store("example")
    assert open_cart(data, "#1").report() == open_cart(store, "#1").report()
    assert evaluate(data, sample=3) == evaluate(store, sample=3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "invalid_call",
    [
        lambda: open_cart(None, 1),
        lambda: evaluate(7),
        lambda: open_cart("example"),
        lambda: open_cart("example", 1),
        lambda: open_cart("example", "#1", guest=True),
        lambda: open_cart("example", guest="no"),
        lambda: recommend("example", "#1", guest=True),
        lambda: recommend("example", guest=True, trip=2),
        lambda: recommend("example", "#1", cart=7),
        lambda: recommend("example", "#1", cart=["nothing"]),
        lambda: recommend("example", "#1", cart={"P0301": 0}),
        lambda: replay_script(["step"]),
        lambda: replay_script("missing.tcnbr"),
        lambda: replay_script("step", data="example"),
        lambda: open_cart("missing.csv", 1),
        lambda: run_script("example", "step"),
        lambda: run_script(open_cart("example", "#1"), ["step"]),
        lambda: open_cart("example", "#1").apply("step"),
        lambda: open_cart("example", "#1").apply(Accept),
    ],
)
def test_api_invalid_argument_raises_user_error(invalid_call):
    with pytest.raises(UserError):
        invalid_call()


def test_cart_html_escapes_product_ids():
    prices = {"<script>": 1, "a & b": 2}
    store = make_store([(day, "c", product_id) for day in (0, 1) for product_id in prices], prices)
    cart = open_cart(store, "c", 2, scorer="personal")
    cart.apply(Step())
    assert sorted(re.findall(r"<tr><td>(.*?)</td>", cart._repr_html_())) == ["&lt;script&gt;", "a &amp; b"]


@pytest.mark.slow
@pytest.mark.parametrize("scorer", ["learned", "up-cf"])
def test_carts_in_threads_match_sequential_carts(scorer):
    def run_first_step(store, customer_number):
        return run_script(open_cart(store, f"#{customer_number}", "last", scorer=scorer), "step")

    customer_numbers = range(1, 25)
    with ThreadPoolExecutor(4) as executor:
        concurrent_reports = list(executor.map(partial(run_first_step, open_store("example")), customer_numbers))
    assert concurrent_reports == list(map(partial(run_first_step, open_store("example")), customer_numbers))


@pytest.mark.slow
@pytest.mark.parametrize("constraint_name", [None, *CONSTRAINTS])
@pytest.mark.parametrize("mode", ["reoptimise", "swap"])
def test_recommend_with_random_cart_equals_live_cart(mode, constraint_name):
    constraints = (
        [{}]
        if constraint_name is None
        else [{constraint_name: value} for value in CONSTRAINTS[constraint_name].examples]
    )
    listed_count = 0
    for seed in range(6):
        store, rng = make_random_store(seed), random.Random(seed)
        shopper = rng.choice([{"user": "c0", "trip": 2}, {"user": "c1", "trip": "next"}, {"guest": True}])
        options = {"scorer": "blend", "mode": mode, "k": 4, "budget": 150, "quantities": seed % 2 == 0} | rng.choice(
            constraints
        )
        quantities = {
            product_id: rng.randint(1, 2) for product_id in rng.sample(store.catalogue.ids, rng.randint(1, 3))
        }
        live_cart = open_cart(store, **shopper, **options)
        for product_id, quantity in quantities.items():
            live_cart.apply(Add(product_id, quantity))
        rows = recommend(store, cart=quantities, **shopper, **options).dropna(subset="item")
        columns = ["item", "price", "quantity", "score"]
        assert rows[columns].to_numpy().tolist() == [
            list(map(entry.get, columns)) for entry in live_cart.report()["list"]
        ]
        listed_count += len(rows)
    assert listed_count


def test_recommend_has_same_reasons_in_every_format(cli):
    rows = recommend("example", guest=True, cart=["P0301", "Eggs, box of 6"])
    arguments = ("recommend", "--data", "example", "--guest", "--cart", 'P0301,"Eggs, box of 6"', "--format")
    event = json.loads(cli(*arguments, "jsonl").stdout)
    assert (event["customer"], [entry["item"] for entry in event["cart"]]) == (None, ["P0301", "P0108"])
    assert [entry["reason"] for entry in event["list"]] == list(rows["reason"])
    assert len(set(rows["reason"])) > 1
    for output_format in ("csv", "table"):
        output = cli(*arguments, output_format).stdout
        assert all(reason in output for reason in rows["reason"])


def test_run_script_with_recording_of_same_data_equals_replay(ta_feng):
    cart = open_cart(ta_feng, 1, scorer="popular", k=2)
    assert (
        run_script(cart, RECORDING_PATH)
        == replay_script(str(RECORDING_PATH))
        == replay_script(RECORDING_PATH.read_text())
    )


@pytest.mark.parametrize(
    ("script", "message"), [(RECORDING_PATH, "replay_script"), ("data example\nuser nobody", "No customer")]
)
def test_run_script_with_unusable_recording_leaves_cart_unchanged(script, message):
    cart = open_cart(EXAMPLE_PATH, "#1", scorer="blend")
    state = cart.apply(Step())
    with pytest.raises(UserError, match=message):
        run_script(cart, script)
    assert cart.state is state


def test_replay_script_keywords_supply_data_customer_and_settings():
    events = replay_script("budget 9\nstep", data=pd.read_csv(EXAMPLE_PATH), user="#2", trip=3, scorer="blend", k=2)
    assert [(event["customer"], event["trip"], len(event["list"])) for event in events][:2] == [("C002", 3, 2)] * 2


@pytest.mark.slow
def test_simulate_equals_command(cli):
    result = cli(
        "simulate",
        "--data",
        "example",
        "--scorer",
        "blend",
        "--sample",
        3,
        "--quantities",
        "off,on",
        "--format",
        "json",
    )
    summary = simulate("example", scorer="blend", sample=3, quantities=[False, True])
    assert len(summary["results"]) == 10
    assert summary == json.loads(result.stdout)


def test_hyperparameters_are_only_in_scorer_help(cli, capsys):
    def get_help(flag):
        with pytest.raises(SystemExit):
            cli("replay", flag)
        return capsys.readouterr().out

    assert "--tifu-groups" in get_help("--help-scorers")
    main_help = get_help("--help")
    assert "--tifu-groups" not in main_help and "--help-scorers" in main_help
    assert "--tifu-groups" in cli("completion", "bash").stdout
