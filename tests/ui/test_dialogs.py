"""The dialogs, by keyboard and mouse, at ordinary and narrow widths."""

import asyncio
import re

import pytest

from tcnbr_tui.scoring.registry import SCORERS
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.text import escape_control_characters
from tcnbr_tui.ui.dialogs.option_groups import group_applicable_options
from tcnbr_tui.ui.dialogs.prompt import remove_thousands_separators
from testkit.app_driver import run_test_app
from testkit.stores import make_store

NARROW_SIZE = (42, 36)


def list_applicable_options(**values):
    groups = group_applicable_options(Settings().replace_values(values).format_values())
    return [name for names in groups.values() for name in names]


@pytest.mark.parametrize(
    ("parent", "value", "expected_names"),
    [
        ("mode", "swap", ["swap-rule"]),
        ("shopper", "reactive", ["forget-rate", "substitute-rate", "impulse-rate"]),
        ("scorer", "up-cf", ["up-neighbours", "up-recent-trips", "up-asymmetry", "up-locality"]),
    ],
)
def test_option_groups_dependent_options_follow_parent_only_when_selected(parent, value, expected_names):
    default_names = list_applicable_options()
    names = list_applicable_options(**{parent: value})
    assert [name for name in names if name not in default_names] == expected_names
    assert names[names.index(parent) + 1] == expected_names[0]


def test_option_groups_every_option_is_reachable():
    names = set(list_applicable_options(mode="swap", shopper="reactive"))
    for scorer in SCORERS:
        names.update(list_applicable_options(scorer=scorer))
    assert names == set(Settings.get_options())


@pytest.mark.parametrize(
    ("text", "expected"),
    [("1,000", "1000"), ("12,345,678.50", "12345678.50"), ("1,5", "1,5"), ("0,500", "0,500"), ("1,0000", "1,0000")],
)
def test_remove_thousands_separators_changes_only_grouped_numbers(text, expected):
    assert remove_thousands_separators(text) == expected


def test_escape_control_characters_noncharacters_are_escaped():
    assert escape_control_characters("\ufffe\uffff\ufdd0\U0010fffe") == r"\ufffe\uffff\ufdd0\U0010fffe"
    assert escape_control_characters("台\ufffd\U0001f600") == "台\ufffd\U0001f600"


@pytest.mark.slow
async def test_settings_dialog_applies_valid_values_and_reverts_invalid_value(ta_feng):
    async with run_test_app(ta_feng, size=(80, 24)) as driver:
        await driver.press_keys("s", *"1,250", "down", "down", "right", "down", "right", "pagedown", "down", "down")
        await driver.press_keys("0", "enter")
        settings = driver.state.settings
        assert (driver.state.budget, settings.mode, settings.swap_rule, settings.k) == (1250, "swap", "paper", 10)
        assert "k must be" in driver.screen_text and re.search(r"k +10", driver.screen_text)
        await driver.press_keys("escape", "s", "up", "enter", "down")
        assert driver.state.settings.scorer.name == "personal" and "scorer personal" in driver.screen_text


@pytest.mark.slow
async def test_settings_dialog_mouse_selects_mode_and_reactive_shopper(ta_feng):
    async with run_test_app(ta_feng, size=NARROW_SIZE) as driver:
        await driver.press_keys("s")
        await driver.click_text("  mode  ")
        await driver.click_text("affordable")
        assert driver.state.settings.mode == "affordable"
        await driver.click_text("▸ shopper")
        assert "forget-rate" not in driver.screen_text
        await driver.click_text("reactive")
        assert "forget-rate" in driver.screen_text
        await driver.click_text("close")
        assert not driver.app.screen.is_modal


async def test_settings_dialog_click_on_option_that_typed_value_hides_keeps_selection(ta_feng):
    async with run_test_app(ta_feng, size=(80, 24), shopper="reactive") as driver:
        await driver.press_keys("s")
        await driver.click_text("▸ shopper")
        await driver.type_text("replay")
        await driver.click_text("forget-rate")
        assert driver.state.settings.is_replay and "forget-rate" not in driver.screen_text


@pytest.mark.slow
async def test_action_menu_narrow_terminal_exports_with_mouse_only(ta_feng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with run_test_app(ta_feng, size=NARROW_SIZE) as driver:
        await driver.press_keys("space", "M")
        for text in ("Export", "as CSV", "confirm"):
            await driver.click_text(text)
        assert (tmp_path / "cart.csv").exists()


async def test_menu_wrapped_items_select_by_any_line_and_headings_are_skipped(ta_feng):
    async with run_test_app(ta_feng, size=(42, 18)) as driver:
        await driver.press_keys("M")
        await driver.click_text("General")
        await driver.press_keys("up")
        assert "solution" in driver.screen_text and "On this screen" not in driver.screen_text
        await driver.press_keys("down")
        assert "On this screen" in driver.screen_text
        await driver.press_keys("down", "down", "down", "enter")
        assert "─ Save ─" in driver.screen_text
        await driver.press_keys("escape", "V")
        await driver.click_text("change one product")
        assert driver.state.settings.mode == "swap"


@pytest.mark.slow
async def test_double_click_on_menu_item_does_not_reach_next_dialog(ta_feng):
    async with run_test_app(ta_feng, size=(80, 24)) as driver:
        initial_state = driver.state
        for label, expected_title in (("Choose a theme", "Theme"), ("Export", "Save")):
            await driver.press_keys("M")
            await driver.click_text(label, times=2)
            assert f"─ {expected_title} ─" in driver.screen_text
            await driver.press_keys("escape")
        await driver.click_text("help", times=2)
        assert "─ Help ─" in driver.screen_text and len(driver.app.screen_stack) == 2
        assert driver.state is initial_state


@pytest.mark.slow
@pytest.mark.parametrize("key", ["M", "f1", "a"])
async def test_dialog_scroll_bar_drag_scrolls_without_closing(ta_feng, key):
    async with run_test_app(ta_feng, size=(42, 20)) as driver:
        await driver.press_keys(key)
        initial_text = driver.screen_text
        region = driver.app.screen.query("MenuPane, TextPane, #matches").first().region
        await driver.drag_mouse((region.right - 1, region.y), (region.right - 1, region.bottom - 2))
        assert driver.app.screen.is_modal
        assert driver.screen_text.splitlines()[region.y][:36] != initial_text.splitlines()[region.y][:36]


@pytest.mark.slow
async def test_search_dialogs_narrow_terminal_show_whole_numbers():
    prices = {"4711271000014": 123_456_789, "4711271000015": 327}
    store = make_store([(day, "900000000001", product) for day in range(3) for product in prices], prices)
    async with run_test_app(store, "900000000001", "2", size=NARROW_SIZE) as driver:
        await driver.press_keys("a")
        assert re.search(r"123,456,789\b", driver.screen_text) and re.search(r" 327\b", driver.screen_text)
        assert not re.search(r"\d…", "".join(driver.screen_text.splitlines()[3:8]))
        await driver.press_keys("escape", "c")
        assert re.search(r"900000000001 +3 +100%", driver.screen_text)


@pytest.mark.slow
async def test_start_menu_opens_guest_and_returns_after_cancelled_lesson_menu(ta_feng):
    async with run_test_app(ta_feng, None, None, size=NARROW_SIZE) as driver:
        await driver.press_keys("l")
        assert "Where to start" not in driver.screen_text and "Lessons" in driver.screen_text
        await driver.press_keys("escape")
        await driver.click_text("A guest", times=2)
        assert driver.state.trip.is_guest and driver.state.cart == ()


@pytest.mark.slow
async def test_example_menu_tight_budget_replaces_typed_budget(ta_feng):
    async with run_test_app(ta_feng) as driver:
        await driver.press_keys("b", *"5000", "enter", "g")
        await driver.click_text("A tight budget")
        assert driver.state.budget == sum(map(driver.state.get_price, driver.state.trip.receipt_products))


@pytest.mark.slow
async def test_export_test_script_passes_on_replay_and_rejects_uncollected_name(ta_feng, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    async with run_test_app(ta_feng) as driver:
        await driver.press_keys("space", "m", "enter", "e")
        await driver.click_text("A test for pytest")
        await driver.type_text("mine.tcnbr", "enter")
        assert "pytest collects only" in driver.screen_text
        await driver.press_keys("escape", "e", "end", "enter", "enter")
        listed_ids = [ta_feng.catalogue.ids[product] for product in driver.state.listing.products]
    assert f"expect list == {' '.join(listed_ids)}" in (tmp_path / "test_cart.tcnbr").read_text(encoding="utf-8")
    assert cli("replay", "--script", "test_cart.tcnbr").returncode == 0


@pytest.mark.slow
async def test_step_and_play_reactive_shopper_run_through_checkout(ta_feng):
    options = {"shopper": "reactive", "mode": "top-k", "impulse-rate": "0.9", "budget": "300"}
    async with run_test_app(ta_feng, trip="6", **options) as driver:
        await driver.press_keys("space")
        assert "imulated" in driver.screen_text
        await driver.press_keys(*["greater_than_sign"] * 4, "p")
        while driver.app.player.is_playing:
            await asyncio.sleep(0.05)
        assert driver.state.is_trip_finished and driver.state.checkout_statistics.checkout_delete_count > 0
        assert driver.state.cart_total <= 300 and driver.app.last_error is None


@pytest.mark.slow
async def test_start_menu_failed_choice_shows_error_and_does_not_exit(ta_feng):
    async with run_test_app(ta_feng, None, None, budget="true-cost") as driver:
        await driver.click_text("A guest")
        assert "Where to start" in driver.screen_text and "true" in driver.screen_text


@pytest.mark.slow
async def test_help_narrow_terminal_pages_through_all_keys_and_terms(ta_feng):
    async with run_test_app(ta_feng, size=NARROW_SIZE) as driver:
        await driver.press_keys("f1")
        pages = [driver.screen_text]
        while len(pages) < 2 or pages[-1] != pages[-2]:
            await driver.press_keys("pagedown")
            pages.append(driver.screen_text)
    for expected in ("previous_page", "Remaining budget", "Next-item probability", "Dominance"):
        assert expected in "".join(pages)
