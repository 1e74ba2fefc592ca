"""Parsing, formatting and executing script lines."""

from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tcnbr_tui import Add, Delete, ExpectationError, Open, Set, open_cart, run_script
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.config.evaluation import EvaluationSettings
from tcnbr_tui.errors import AccessError, OptionError, UserError
from tcnbr_tui.scripting.fields import get_field_readers
from tcnbr_tui.scripting.formatter import format_script_lines
from tcnbr_tui.scripting.instructions import Steps
from tcnbr_tui.scripting.loader import parse_script, prepare_script
from tcnbr_tui.scripting.parser import GRAMMAR, parse_line
from tcnbr_tui.scripting.recording import RecordingEntry
from tcnbr_tui.simulation.commands import Step
from tcnbr_tui.simulation.settings import COMPONENT_OPTIONS, Settings
from tcnbr_tui.simulation.trips import find_trip
from testkit.stores import make_random_store

STORE = make_random_store(0)
OPTION_SETS = [Settings, DataSettings, EvaluationSettings]
EDGE_TOKENS = ["1", "2", "0", "-1", "1e9", "nan", "null", "true", "==", "<", "~", "has", "#1", "20%", '"', "²", "٣"]
TOKENS = [*GRAMMAR, *get_field_readers(), *Settings.get_options(), *EDGE_TOKENS, "p01", "c1", "swap"]

# For each verb, a script that uses it and must succeed in `open_test_cart()`, and the actions of its events.
VALID_SCRIPTS = {
    "user": ("user c1", ["open"]),
    "guest": ("guest", ["open"]),
    "page": ("page 2", []),
    "reveal": ("reveal first", []),
    "trip": ("trip last", ["open"]),
    "budget": ("budget 60", ["budget"]),
    "mode": ("mode swap", ["mode"]),
    "set": ("set k 3", ["set"]),
    "add": ("add p01 2", ["add"]),
    "delete": ("add p01\ndelete p01", ["add", "delete"]),
    "accept": ("accept 1", ["add"]),
    "dismiss": ("dismiss 1", ["dismiss"]),
    "hide": ("hide p01", ["dismiss"]),
    "pin": ("pin p01", ["pin"]),
    "unpin": ("pin p01\nunpin p01", ["pin", "unpin"]),
    "choose": ("choose p01", ["choose"]),
    "unchoose": ("choose p01\nunchoose p01", ["choose", "unchoose"]),
    "step": ("step 1", ["add"]),
    "play": ("play", ["add"] * len(find_trip(STORE, STORE.find_customer("c0"), 2).receipt)),
    "undo": ("add p01\nundo", ["add", "undo"]),
    "redo": ("add p01\nundo\nredo", ["add", "undo", "redo"]),
    "expect": ("expect cart_length == 0", []),
    "note": ("note Any text.", []),
    "pause": ("pause", []),
    "show": ("show why p01", []),
    "screenshot": ("screenshot cart.svg", []),
    "task": ("task first Set k.\ncheck k == 3", []),
    "ask": ("ask first How many?", []),
    "check": ("task first Set k.\ncheck k == 3\nsolution set k 3", ["set"]),
    "hint": ("ask first How many?\nhint Count them.", []),
    "solution": ("task first Add it.\nsolution add p01\ncheck cart has p01", ["add"]),
    "answer": ("ask first How many?\nanswer 3", []),
    "submit": ("submit first three products", []),
    "restart": ("restart\nuser c0", ["open"]),
    "format": ("format 2", []),
}

# Non-default values that each option set must accept.
VALID_OPTION_VALUES = {
    Settings: {
        "budget": st.integers(0, 10**6) | st.decimals(0, 1000, places=2) | st.sampled_from(["mean", "none"]),
        "k": st.integers(1, 9) | st.just("auto"),
        "mode": st.just("swap"),
        "second-thoughts": st.floats(0.01, 1),
        "scorer": st.sampled_from(["blend", "package.module:Name", "scores.csv"]),
        "max-price": st.integers(1, 1000),
        "min-score": st.just("0.2 learned=1%"),
        "tifu-groups": st.integers(2, 50),
    },
    DataSettings: {"data": st.from_regex(r"[a-z]{1,8}\.csv", fullmatch=True)},
    EvaluationSettings: {"sample": st.integers(1, 1000), "protocol": st.just("taiw"), "live": st.just(True)},
}


def open_test_cart(**options):
    return open_cart(STORE, "c0", scorer="blend", **options)


def parse_instructions(text):
    return [line.instruction for line in parse_script(text, "test")]


@given(text=st.text(min_size=1), quantity=st.integers(1, 99))
def test_format_script_lines_with_any_id_round_trips(text, quantity):
    for command in (Add(text, quantity), Delete(text), Open(text)):
        (line,) = format_script_lines(command)
        assert parse_instructions(line) == [command]


@given(name=st.text(st.characters(exclude_characters="\0", codec="utf-8")))
def test_format_script_lines_with_any_path_round_trips(name):
    command = Set("data", f"/{name}.csv")
    (line,) = format_script_lines(command)
    assert parse_instructions(line) == [command]


def test_format_script_lines_supports_every_recording_entry():
    lines = [
        *("user c1", "trip 3", "budget 60", "mode swap", "set k 3", "data shop.csv", "add p01", "add p01 2"),
        *("delete p01", "accept 1", "dismiss 2", "hide p01", "pin p01", "unpin p01", "choose p01", "choose p01 2"),
        *("unchoose p01", "undo", "redo", "submit first", 'submit first "two words"', "restart"),
        *("guest", "pause", "page 2", "reveal first"),
    ]
    entries = [parse_line(line) for line in lines]
    assert [format_script_lines(entry) for entry in entries] == [[line] for line in lines]
    assert format_script_lines(Step()) == ["step"]
    assert parse_line("step") == Steps(1)
    assert {Step, *map(type, entries)} == set(get_args(RecordingEntry))


@pytest.mark.parametrize("verb", [verb for verb in GRAMMAR if verb != "data"])
def test_run_script_with_valid_verb_produces_expected_events(verb):
    script, expected_actions = VALID_SCRIPTS[verb]
    events = run_script(open_test_cart(budget=1000), script)
    assert [event["action"] for event in events] == expected_actions


def test_prepare_script_moves_header_into_initial_settings():
    script = prepare_script(parse_script("data example\nset k 3\nuser c1\ntrip 2\nset k 4", "test"), Settings())
    assert (script.data.data, script.settings.k) == ("example", 3)
    assert [line.instruction for line in script.lines] == [Open("c1", "2"), Set("k", "4")]


@pytest.mark.slow
@settings(max_examples=400)
@given(
    argument_lists=st.lists(st.lists(st.sampled_from(TOKENS) | st.text(max_size=4), max_size=4), max_size=3),
    verb=st.sampled_from(list(GRAMMAR)),
)
def test_run_script_with_random_lines_succeeds_or_reports_line(argument_lists, verb):
    """`test_run_script_with_valid_verb_produces_expected_events` has the inputs that must succeed."""
    random_script = "\n".join(" ".join([verb, *arguments]) for arguments in argument_lists)
    try:
        events = run_script(open_test_cart(), random_script)
    except UserError as error:
        assert str(error).startswith("script, line ")
    else:
        assert all(event["list_total"] >= 0 for event in events)


@pytest.mark.slow
@pytest.mark.parametrize("option_set", OPTION_SETS)
@settings(max_examples=150)
@given(
    data=st.data(), value=st.text(max_size=8) | st.integers() | st.floats() | st.decimals() | st.sampled_from(TOKENS)
)
def test_option_value_round_trips_as_text_unless_invalid(option_set, data, value):
    valid_values = data.draw(st.fixed_dictionaries(VALID_OPTION_VALUES[option_set]))
    valid_options = option_set().replace_values(valid_values)
    assert all(valid_options.get_value(name) != option_set().get_value(name) for name in valid_values)
    assert option_set().replace_values(valid_options.format_values()) == valid_options

    name = data.draw(st.sampled_from(list(option_set.get_options())))
    try:
        options = option_set().replace_values({name: value})
    except OptionError:
        return
    assert option_set().replace_values(options.format_values()) == options


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("acept 1", "Did you mean accept"),
        ("accept", "accept POSITION"),
        ("accept 0", "positive integer"),
        ("add nothing", "No product has the ID"),
        ("set solvr dp", "Did you mean solver"),
        ("expect weather == 1", "no field"),
        ("expect budget < soon", "not a number"),
        ("expect mode < swap", "== !="),
        ("expect list_totl > 1", "Did you mean list_total"),
        ("expect list < p01", "has lacks == !="),
        ("expect list == p01 nothing", "No product has the ID"),
        ("expect screen == p01", "has lacks"),
        ("expect budget ==", "FIELD OPERATOR VALUE"),
        ("expect error budget", 'error "TEXT"'),
        ('expect error "budget"', "must be followed"),
        ('check screen has "p01"', "check cannot read screen"),
        ("guest c1", "Expected syntax: guest"),
        ("screenshot notes.txt", ".svg"),
        ("format 4", "Upgrade"),
        pytest.param("note " + "x" * 10_000, "10,000 characters", id="long-line"),
    ],
)
def test_run_script_with_invalid_line_reports_line_and_cause(line, message):
    with pytest.raises(UserError, match=f"line 3: .*{message}") as exception_info:
        run_script(open_test_cart(), f"# comment\r\n\r\n{line}")
    assert not isinstance(exception_info.value, ExpectationError)


@pytest.mark.parametrize(
    ("comparison", "is_true"),
    [
        ("budget == 100", True),
        ("budget>100", False),
        ("list_total <= room", True),
        ("hit_rate == null", True),
        ("hit_rate >= 0", False),
        ("hit_rate != 0", False),
        ("hit_rate != null", False),
        ("hit != true", False),
        ("budget != hit_rate", False),
        ("budget != null", True),
        ("hit_rate == rank", True),
        ("remaining_budget == room", True),
        ("guest == false", True),
        ("swap_kind == null", True),
        ("cart == empty", True),
        ("cart ==", True),
        ("cart != p01", True),
        ("list == empty", False),
        ("optimal == true", True),
        ("mode != reoptimise", False),
        ("cart lacks p01", True),
        ("cart has p01", False),
        ("budget ~ 100.0", True),
        ("budget ~ 100.1", False),
        ("optimum_share == 1", True),
    ],
)
def test_expect_raises_only_for_false_comparison(comparison, is_true):
    cart = open_test_cart(budget=100)
    if is_true:
        assert run_script(cart, f"expect {comparison}") == []
    else:
        with pytest.raises(ExpectationError, match="line 1: Expected"):
            run_script(cart, f"expect {comparison}")


@pytest.mark.parametrize("option", COMPONENT_OPTIONS)
@pytest.mark.parametrize("template", ["set {} os:getcwd", "task t Text\ncheck k == 1\nsolution set --{} os:getcwd"])
def test_script_with_class_path_requires_trust(option, template):
    text = template.format(option.upper())
    lines = parse_script(f"user c0\n{text}", "test")
    other_option = "solver" if option == "scorer" else "scorer"
    for untrusting_values in ({}, {other_option: "os:getcwd"}):
        with pytest.raises(AccessError, match=f"line .: .*--{option} os:getcwd"):
            prepare_script(lines, Settings().replace_values(untrusting_values))
    with pytest.raises(AccessError):
        run_script(open_test_cart(), text)
    assert len(prepare_script(lines, Settings().replace_values({option: "os:getcwd"})).lines) == 2


@pytest.mark.parametrize("name", ["Budget", "--budget", "BUDGET"])
def test_set_with_any_spelling_reports_budget_action(name):
    cart = open_test_cart()
    assert cart.apply(Set(name, 50)).event.command == Set("budget", 50)
    assert cart.report()["action"] == "budget"


@pytest.mark.parametrize(("name", "value"), [("--date_order", "dmy"), ("--Preset", "paper"), ("--K", "3")])
def test_parse_line_set_accepts_flag_spelling_of_any_option(name, value):
    assert parse_line(f"set {name} {value}") == Set(name, value)


def test_play_with_reactive_shopper_finishes_trip():
    cart = open_test_cart(shopper="reactive", impulse_rate=1, forget_rate=0, substitute_rate=0)
    events = run_script(cart, "play")
    assert cart.state.is_trip_finished
    assert len(events) > len(cart.state.trip.receipt)
    assert run_script(cart, "undo\nundo\nstep 5")[2:] == events[-2:]
