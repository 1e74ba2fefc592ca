"""Autosave, exports and the settings file."""

import json
import os
from pathlib import Path
from xml.etree import ElementTree

import pytest
from rich.cells import cell_len

from tcnbr_tui.errors import UserError
from tcnbr_tui.reporting.records import build_report
from tcnbr_tui.session import command_factories
from tcnbr_tui.ui.keys.preferences import get_settings_path, load_preferences
from testkit.app_driver import run_test_app
from testkit.stores import make_store


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_settings_file(text):
    get_settings_path().parent.mkdir(parents=True)
    get_settings_path().write_text(text, encoding="utf-8")


@pytest.mark.slow
async def test_export_script_log_and_autosave_match_replay(ta_feng, cli):
    async with run_test_app(ta_feng, k=5) as driver:
        await driver.press_keys("space", "enter", "m", "x", "plus", "u", "right_square_bracket", "space")
        for row in range(4):
            await driver.press_keys("e", *["down"] * row, "enter", "enter")
        last_report = build_report(ta_feng, driver.state)
    replay_output = cli("replay", "--script", "cart.tcnbr", "--format", "jsonl").stdout
    replayed = [json.loads(line) for line in replay_output.splitlines()]
    logged = [json.loads(line) for line in Path("cart.jsonl").read_text().splitlines()]
    assert replayed[-1] == last_report
    assert [{name: record[name] for name in last_report} for record in logged] == replayed
    assert len(Path("cart.csv").read_text().splitlines()) == len(replayed) + 1 == 10
    screenshot = Path("cart.svg").read_text(encoding="utf-8")
    assert "Recommended" in screenshot and "JSON" not in screenshot
    assert [path.read_text() for path in driver.autosave_paths] == [Path("cart.tcnbr").read_text()]


async def test_export_svg_wide_characters_take_two_cells():
    prices = {"牛奶巧克力餅乾": 2, "綠茶 <500 ml>": 3, "cafe\u0301": 4}
    store = make_store([(day, "c", product) for day in range(3) for product in prices], prices)
    async with run_test_app(store, "c", "3") as driver:
        await driver.press_keys("e", *["down"] * 3, "enter", "enter")
    elements = [
        element for element in ElementTree.parse("cart.svg").iterfind(".//{*}text") if element.get("textLength")
    ]
    assert {"牛奶巧克力餅乾", "綠茶"} <= {element.text for element in elements}
    visible_elements = [element for element in elements if element.text.strip()]
    cell_widths = {round(float(element.get("textLength")) / cell_len(element.text), 2) for element in visible_elements}
    assert len(cell_widths) == 1


async def test_export_existing_file_requires_confirmation(ta_feng):
    Path("existing").write_text("original")
    async with run_test_app(ta_feng) as driver:
        await driver.press_keys("e", "enter", *"existing", "enter")
        assert "existing exists" in driver.screen_text
        await driver.press_keys("enter")
        assert Path("existing").read_text() == "original"
        await driver.press_keys(*"existing", "enter", "down", "enter")
        assert Path("existing").read_text().startswith("format 3\n")


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot delete the working directory.")
async def test_export_deleted_working_directory_accepts_absolute_path(ta_feng, tmp_path, monkeypatch):
    working_directory = tmp_path / "deleted"
    working_directory.mkdir()
    async with run_test_app(ta_feng) as driver:
        monkeypatch.chdir(working_directory)
        working_directory.rmdir()
        await driver.press_keys("e", "enter")
        assert "The working directory no longer exists" in driver.screen_text
        await driver.type_text(str(tmp_path / "exported"), "enter")
    assert (tmp_path / "exported").read_text().startswith("format 3\n")


async def test_app_crash_preserves_recording_and_prints_no_customer_id(ta_feng, monkeypatch, capsys):
    with pytest.raises(ZeroDivisionError):
        async with run_test_app(ta_feng) as driver:
            await driver.press_keys("space", "m")
            monkeypatch.setattr(command_factories, "create_step_command", lambda state: 1 / 0)
            await driver.press_keys("space")
    assert driver.autosave_paths[0].read_text().endswith("trip 3\nstep\nmode swap\n")
    crash_report = capsys.readouterr().err
    assert "ZeroDivisionError" in crash_report
    assert "01749755" not in crash_report


@pytest.mark.slow
async def test_autosave_unwritable_home_shows_error_and_continues(ta_feng, monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("TCNBR_HOME", os.fspath(Path("file").resolve()))
    async with run_test_app(ta_feng) as driver:
        await driver.press_keys("space", "space")
        assert "Cannot autosave the recording" in driver.message
        await driver.press_keys("t", "down", "enter")
        assert "Cannot save the theme" in driver.message
        await driver.press_keys("e", "enter", "enter")
    assert Path("cart.tcnbr").read_text().endswith("step\nstep\n")


async def test_settings_file_format_1_remaps_keys_and_preserves_comments(ta_feng):
    write_settings_file('\ufeff# user comment\nformat = 1\ntheme = "nord"\n\n[keys]\nstep = "z,!"\n')
    async with run_test_app(ta_feng) as driver:
        await driver.press_keys("z", "space", "exclamation_mark")
        assert (len(driver.state.cart), driver.app.theme) == (2, "nord")
        assert "z step" in driver.screen_text
        await driver.press_keys("t", "down", "enter")
    assert load_preferences().theme == driver.app.theme != "nord"
    assert load_preferences().keys == {"step": "z,exclamation_mark", "squeeze": ""}
    assert "# user comment" in get_settings_path().read_text(encoding="utf-8")


# Every action of release 0.1.0, and a key for each. The first nine keys were unbound then, and are defaults now.
FIRST_RELEASE_ACTIONS = """step play faster slower undo redo previous_trip next_trip customer add delete mode budget
raise_budget lower_budget settings cart compare why curve race results back lessons continue previous_page export theme
help quit accept dismiss pin find curve_left curve_right""".split()  # noqa: SIM905
FIRST_RELEASE_KEYS = [
    *"zgvohy790",
    *(f"f{number}" for number in range(1, 21)),
    *(f"ctrl+{letter}" for letter in "abdefgk"),
]


async def test_settings_file_first_release_loads_every_binding(ta_feng):
    keys = dict(zip(FIRST_RELEASE_ACTIONS, FIRST_RELEASE_KEYS, strict=True))
    write_settings_file(
        'format = 1\ntheme = "gruvbox"\n[keys]\n' + "".join(f'{name} = "{key}"\n' for name, key in keys.items())
    )
    async with run_test_app(ta_feng) as driver:
        preferences = driver.app.preferences
        assert {name: preferences.get_keys(name) for name in keys} == {name: [key] for name, key in keys.items()}
        await driver.press_keys(keys["step"], keys["step"], keys["undo"], keys["mode"], keys["curve"])
        assert (len(driver.state.cart), driver.state.settings.mode) == (1, "swap")
        assert (driver.app.live_screen.NAME, driver.app.theme) == ("curve", "gruvbox")


async def test_settings_file_binding_overrides_default_key(ta_feng):
    write_settings_file('format = 1\n[keys]\nstep = "3,m"\nfind = "x"\n')
    async with run_test_app(ta_feng) as driver:
        await driver.press_keys("3", "m", "x")
        assert len(driver.state.cart) == 2
        assert len(driver.state.rejected_products) == 1
        assert driver.state.settings.mode == "reoptimise"
        assert "w why" in driver.screen_text
        assert " mode " not in driver.screen_text.splitlines()[-1]
        await driver.press_keys("w", "x")
        assert "Ask about a product" in driver.screen_text


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("theme = ", "line 1|end of document"),
        ("theme = 'pink'", "no theme 'pink'"),
        ("colour = 1", "not colour"),
        ("format = 2", "format 2"),
        ("[keys]\njump = 'z'", "no action 'jump'"),
        ("[keys]\nstep = 'spcae'", "not a key"),
        ("[keys]\nstep = 'z'\nquit = 'z'", "both quit and step"),
        ("[keys]\nstep = 'ctrl+c'", "both quitting and step"),
    ],
)
def test_load_preferences_invalid_file_raises_and_leaves_file_unchanged(text, expected_message):
    write_settings_file(text)
    with pytest.raises(UserError, match=f"settings.toml: .*({expected_message})"):
        load_preferences()
    assert get_settings_path().read_text() == text


async def test_no_color_ansi_theme_keeps_text_and_cursor_visible(ta_feng, monkeypatch):
    write_settings_file('theme = "ansi-dark"')
    monkeypatch.setenv("NO_COLOR", "1")
    async with run_test_app(ta_feng) as driver:
        assert not driver.app.current_theme.ansi
        pane = driver.app.focused
        segments = [segment for line in pane.render_lines(pane.outer_size.region) for segment in line]
        assert any(segment.style.reverse for segment in segments)
        assert all(len(set(segment.style.color.triplet)) == 1 for segment in segments if segment.style.color)
    assert load_preferences().theme == "ansi-dark"
