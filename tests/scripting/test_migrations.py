"""Scripts of earlier formats keep their meaning.

Each script in `format-1/` was recorded by release 0.1.0, and has that run's event log beside it. Only the directory
was removed from its `data` line. Likewise, commit a4a2b74 recorded or replayed each script in `format-2/`.
"""

import json
import shutil
from pathlib import Path

import pytest

from tcnbr_tui import ExpectationError, Set, open_cart, run_script
from tcnbr_tui import replay_script as replay_in_python
from tcnbr_tui.errors import NotFoundError
from tcnbr_tui.scripting.loader import parse_script, prepare_script
from tcnbr_tui.scripting.snapshots import compare_with_snapshot, read_snapshot
from tcnbr_tui.simulation.settings import Settings

FORMAT_1_DIRECTORY = Path(__file__).with_name("format-1")
FORMAT_2_DIRECTORY = Path(__file__).with_name("format-2")


def read_event_log(name):
    lines = (FORMAT_1_DIRECTORY / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def select_comparable_keys(value, reference):
    """Restrict `value` recursively to the keys of `reference`, except `score` and `name`, which have changed."""
    if isinstance(value, list):
        return [select_comparable_keys(element, reference[0] if reference else {}) for element in value]
    if isinstance(value, dict):
        keys = reference.keys() - {"score", "name"}
        return {key: select_comparable_keys(value[key], reference[key]) for key in keys}
    return value


def assert_event_matches_log(event, logged_event):
    assert select_comparable_keys(event, logged_event) == select_comparable_keys(logged_event, logged_event)


@pytest.mark.slow
@pytest.mark.usefixtures("working_directory")
@pytest.mark.parametrize("name", ["min-score", "early-trip", "next-trip", "score-file", "baselines"])
def test_format_1_recording_reproduces_logged_events(replay_script, name):
    events = replay_script(FORMAT_1_DIRECTORY / f"{name}.tcnbr")
    for event, logged_event in zip(events, read_event_log(name), strict=True):
        assert_event_matches_log(event, logged_event)


@pytest.mark.slow
def test_format_1_commands_reproduce_cart_and_list_scores(replay_script):
    """The scores are counts, so many lists tie, and only their scores can be compared."""

    def summarize_event(event):
        cart = [(entry["item"], entry["quantity"]) for entry in event["cart"]]
        return event["action"], cart, [entry["score"] for entry in event["list"]]

    events = replay_script(FORMAT_1_DIRECTORY / "every-command.tcnbr")
    assert list(map(summarize_event, events)) == list(map(summarize_event, read_event_log("every-command")))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["min-score", "early-trip", "next-trip", "baselines"])
def test_format_1_recording_without_migration_differs_from_log(replay_script, working_directory, name):
    opening_lines = (FORMAT_1_DIRECTORY / f"{name}.tcnbr").read_text().partition("accept")[0]
    (working_directory / "new.tcnbr").write_text(opening_lines.replace("format 1", "format 2"))
    assert replay_script("new.tcnbr")[0]["list_total"] != read_event_log(name)[0]["list_total"]


@pytest.mark.slow
@pytest.mark.usefixtures("working_directory")
def test_format_1_learned_scorer_trains_locally(replay_script):
    """A trained network's weights depend on the processor, so the scores have a wide tolerance."""
    events = replay_script(FORMAT_1_DIRECTORY / "trained.tcnbr")
    for event, logged_event in zip(events, read_event_log("trained"), strict=True):
        assert [entry["item"] for entry in event["cart"]] == [entry["item"] for entry in logged_event["cart"]]
        assert (100 * event["list"][0]["score"]) ** 2 == pytest.approx(logged_event["list"][0]["score"], rel=0.3)
    local_cart = open_cart("example", "#1", "last", k=3, scorer="learned-local")
    pretrained_cart = open_cart("example", "#1", "last", k=3, scorer="learned")
    assert events[0]["list"] == local_cart.report()["list"] != pretrained_cart.report()["list"]


@pytest.mark.parametrize(("format_line", "expected_budget"), [("format 1", 516), ("format 2", 555), ("", 555)])
def test_run_script_on_open_cart_applies_migration(ta_feng, format_line, expected_budget):
    events = run_script(open_cart(ta_feng, 12345), f"{format_line}\ntrip next")
    assert [event["budget"] for event in events] == [expected_budget]


def test_format_2_relative_path_resolves_against_script_directory(replay_script, working_directory):
    (working_directory / "scripts").mkdir()
    script_path = working_directory / "scripts" / "cart.tcnbr"
    scorer_line = "set scorer ../models/new scores.csv\n"
    script_path.write_text(f'data "../example shop.csv"\n{scorer_line}budget 5\nuser #1\ntrip 3\n')
    (event,) = replay_script("scripts/cart.tcnbr")
    assert_event_matches_log(event, read_event_log("score-file")[0])
    script_path.write_text(scorer_line)
    assert run_script(open_cart("example", "#1", 3, budget=5), script_path)[0]["list"] == event["list"]


@pytest.mark.parametrize("format_line", ["", "format 2\n", "format 1\n"])
@pytest.mark.parametrize("command", ["data", "set data", "set scorer", "screenshot"])
@pytest.mark.parametrize("quote", ['"', ""])
@pytest.mark.parametrize("path", [r"C:\temp\new shop.svg", r"\\server\bin\r.svg", r"C:\Users\u0041.svg"])
def test_path_backslash_in_any_format_is_literal(format_line, command, quote, path):
    instruction = parse_script(f"{format_line}{command} {quote}{path}{quote}", "test")[-1].instruction
    assert (instruction.path if command == "screenshot" else instruction.value) == path


def test_format_1_json_encoded_path_is_decoded():
    line = parse_script('format 1\ndata "C:\\\\temp\\\\caf\\u00e9 1.csv"', "test")[-1]
    assert line.instruction == Set("data", r"C:\temp\café 1.csv")


def read_format_2_log(name):
    """Omit the forecast, which is now calibrated, and the wording of the note."""
    events = read_snapshot(FORMAT_2_DIRECTORY / f"{name}.jsonl")
    return [{key: value for key, value in event.items() if key not in ("forecast", "note")} for event in events]


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(FORMAT_2_DIRECTORY.glob("*.tcnbr")), ids=lambda path: path.stem)
def test_format_2_script_reproduces_logged_events(replay_script, working_directory, path):
    events = replay_script(shutil.copy(path, working_directory))
    compare_with_snapshot(events, read_format_2_log(path.stem), path.name)


@pytest.mark.slow
@pytest.mark.usefixtures("working_directory")
@pytest.mark.parametrize(
    ("name", "error_type"),
    [
        ("swap", ExpectationError),
        ("score-floor", ExpectationError),
        ("no-format-line", ExpectationError),
        ("customer-numbers", NotFoundError),
    ],
)
def test_format_2_script_without_migration_differs_from_log(name, error_type):
    text = (FORMAT_2_DIRECTORY / f"{name}.tcnbr").read_text().removeprefix("format 2\n")
    with pytest.raises(error_type):
        compare_with_snapshot(
            replay_in_python(f"format 3\n{text}".replace("set min-score none", "")), read_format_2_log(name), name
        )


@pytest.mark.parametrize(
    ("format_line", "flags", "expected_rule", "expected_floor"),
    [
        ("", [], "paper", "none"),
        ("format 1", [], "paper", "none"),
        ("format 2", ["--min-score", "0.02"], "paper", "0.02"),
        ("format 2", ["--swap-rule", "exchange", "--min-score", "auto"], "exchange", "auto"),
        ("format 3", [], "exchange", "auto"),
    ],
)
def test_replay_flags_override_migrated_defaults(
    cli, tmp_path, monkeypatch, format_line, flags, expected_rule, expected_floor
):
    scripts = []
    monkeypatch.setattr("tcnbr_tui.cli.replay.replay_script", lambda script, **options: scripts.append(script))
    (tmp_path / "cart.tcnbr").write_text(f"{format_line}\nmode swap\nuser #1")
    result = cli("replay", "--script", tmp_path / "cart.tcnbr", *flags)
    values = scripts[0].settings.format_values()
    assert (values["swap-rule"], values["min-score"]) == (expected_rule, expected_floor)
    assert ("start it with: format 3" in result.stderr) == (not format_line)


@pytest.mark.parametrize(("format_line", "expected_rule"), [("", "exchange"), ("format 2", "paper")])
def test_run_script_changes_swap_rule_only_for_declared_format(format_line, expected_rule):
    run_script(open_cart("example", "#1", scorer="blend"), f"{format_line}\nexpect swap_rule == {expected_rule}")


@pytest.mark.parametrize(
    ("header", "data_overrides", "expected_version"),
    [
        ("data shop.csv", {}, "1"),
        ("format 1", {"data": "shop.csv"}, "1"),
        ("format 2\ndata shop.csv", {"reader_version": 2}, "2"),
        ("format 2\ndata example", {}, "2"),
        ("format 3\ndata shop.csv", {}, "2"),
    ],
)
def test_earlier_format_reads_own_data_with_reader_version_1(header, data_overrides, expected_version):
    script = prepare_script(parse_script(f"{header}\nuser c", "test"), Settings(), data_overrides)
    assert script.data.format_values()["reader-version"] == expected_version


def test_format_1_solution_line_is_migrated():
    task = parse_script("format 1\nask first Which?\nsolution set scorer learned", "test")[-1].instruction
    assert [line.instruction for line in task.solution] == [Set("scorer", "learned-local")]
