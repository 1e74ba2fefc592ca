"""Recordings replay to the same states, and export their event logs."""

import csv
import json
import random
from contextlib import chdir

import pytest
from hypothesis import given, settings

from tcnbr_tui import Accept, Add, Dismiss, Open, Pin, Set, State, Step, open_cart
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.errors import OutputError
from tcnbr_tui.scripting.loader import parse_script, prepare_script
from tcnbr_tui.scripting.recording import Recording
from tcnbr_tui.scripting.runner import execute_script
from tcnbr_tui.simulation.cart import LiveCart
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from testkit.stores import make_random_store, make_store
from testkit.strategies import apply_random_commands, generate_settings, seeds


def replay_states(text, store):
    script = prepare_script(parse_script(text, "test"), Settings())
    results = execute_script(script.lines, LiveCart(Engine(store), script.settings))
    return [result for result in results if isinstance(result, State)]


def record_commands(cart, data, *commands):
    """Apply and record `commands`, and return the path of the autosaved script."""
    recording = Recording(DataSettings(data=data), cart.state.settings)
    recording.record_event(Open("any"), cart.state, cart.report())
    for command in commands:
        recording.record_event(command, cart.apply(command), cart.report())
    recording.autosave()
    recording.close()
    return recording.autosave_path


@pytest.mark.slow
@settings(max_examples=30)
@given(seed=seeds)
def test_recording_of_random_commands_replays_to_same_states(seed):
    store, rng = make_random_store(seed), random.Random(seed)
    cart = open_cart(store, "c1", mode=rng.choice(["swap", "reoptimise"]), **generate_settings(rng))
    recording = Recording(DataSettings(), cart.state.settings)
    states = []

    def record_command(command):
        recording.record_event(command, cart.state, cart.report())
        states.append(cart.state)

    record_command(Open("c1"))
    for command, _ in apply_random_commands(cart, seed, 40):
        record_command(command)
    # The random commands may all be rejected. These are valid in every state.
    for command in (Open(trip=2), Step(), Add("p00", 2), Set("budget", 100)):
        cart.apply(command)
        record_command(command)
    recording.autosave()
    recording.close()
    assert replay_states(recording.autosave_path.read_text(encoding="utf-8"), store) == states


def test_recording_with_different_scorer_replays_same_cart(replay_script, ta_feng):
    cart = open_cart(ta_feng, 12345, 3, budget=5000, quantities=True, second_thoughts=1)
    alias = cart.report()["list"][4]["alias"]
    path = record_commands(cart, "ta-feng", Pin(alias), Accept(1), Dismiss(2), Add(alias), Step(), Accept(3))
    text = path.read_text(encoding="utf-8")
    assert not any(word in text for word in ("accept", "dismiss", alias))
    path.write_text(text.replace("set scorer learned", "set scorer popular"), encoding="utf-8")
    last_event = replay_script(path)[-1]
    assert last_event["cart"] == cart.report()["cart"]
    assert last_event["list"] != cart.report()["list"]


def test_recording_in_different_working_directory_replays_identically(replay_script, working_directory):
    cart = open_cart("example shop.csv", "#1", 3, scorer="blend", budget=5)
    path = record_commands(cart, "example shop.csv", Set("scorer", "models/new scores.csv"), Accept(1))
    decoy_directory = working_directory / "elsewhere" / "models"
    decoy_directory.mkdir(parents=True)
    (decoy_directory / "new scores.csv").write_text("customer,product,score\n")
    with chdir("elsewhere"):
        assert replay_script(path)[-1] == cart.report()


def test_recording_continues_after_partial_read_of_event_log():
    cart = open_cart(make_random_store(0), "c0", scorer="personal")
    recording = Recording(DataSettings(), Settings())
    for command in Open("c0"), Add("p00"), Add("p01"):
        recording.record_event(command, cart.apply(command), cart.report())
        next(recording.iter_entries_with_reports())
    assert [report["item"] for _, report in recording.iter_entries_with_reports()] == [None, "p00", "p01"]
    recording.close()


def test_export_escapes_formulas_and_rejects_existing_file(tmp_path):
    store = make_store([(0, "=cmd", "@p"), (1, "=cmd", "@p")], {"@p": 3})
    cart = open_cart(store, "=cmd", scorer="personal")
    csv_path, json_path = tmp_path / "log.csv", tmp_path / "log.jsonl"
    recording = Recording(DataSettings(), Settings())
    recording.record_event(Open("=cmd"), cart.state, cart.report())
    recording.save_event_log(csv_path, as_csv=True, overwrite=False)
    recording.record_event(Add("@p"), cart.apply(Add("@p")), cart.report())
    recording.save_event_log(json_path, as_csv=False, overwrite=False)
    with pytest.raises(OutputError, match="already exists"):
        recording.save_script(csv_path, overwrite=False)
    recording.close()
    (row,) = csv.DictReader(csv_path.read_text().splitlines())
    assert (row["customer"], row["list"], row["budget"]) == ("'=cmd", "'@p", "3")
    assert [json.loads(line)["item"] for line in json_path.read_text().splitlines()] == [None, "@p"]
