"""Keyboard and mouse input to the running app."""

import asyncio
import re
import threading

import pytest
from textual import events

from tcnbr_tui import open_cart, run_script
from tcnbr_tui.scripting.screens import ScreenName
from tcnbr_tui.selection.solvers.cp_sat import CpSatSolver
from tcnbr_tui.ui.keys.actions import ACTIONS_BY_ID, get_screen_actions
from testkit.app_driver import create_mouse_event, run_test_app
from testkit.stores import make_store

# Pairs of a key sequence and the script that must reach the same state.
KEYS_AND_EQUIVALENT_SCRIPTS = [
    ("space space", "step 2"),
    ("space " * 7, "play\ntrip 4"),
    ("space u", ""),
    ("space space backspace", "step"),
    ("space u r", "step"),
    ("right_square_bracket", "trip 4"),
    ("left_square_bracket", "trip 2"),
    ("right_square_bracket " * 4, "trip next"),
    ("down down enter", "accept 3"),
    ("end up x", "dismiss 9"),
    ("j j k enter home enter", "accept 2\naccept 1"),
    ("pagedown x pageup x", "dismiss 10\ndismiss 1"),
    ("space space d", "step 2\ndelete 4710661202540"),
    ("space space shift+tab home delete", "step 2\ndelete 4711109122253"),
    ("m", "mode swap"),
    ("m m", "mode swap\nmode reoptimise"),
    ("V down enter", "mode swap"),
    ("T down enter space", "trip 4\nstep"),
    ("space T enter", "step"),
    ("T end enter", "trip next"),
    ("M enter space", "accept 1\nstep"),
    ("b 1 comma 0 0 0 enter", "budget 1000"),
    ("left_square_bracket left_square_bracket space", "trip 1\nstep"),
    ("c up enter enter", "guest\naccept 1"),
    ("plus", "budget 500"),
    ("equals_sign equals_sign", "budget 550"),
    ("minus minus", "budget 460"),
    ("b 3 5 9 backspace 0 enter space", "budget 350\nstep"),
    ("b m e enter", "budget mean"),
    ("b 1 escape space", "step"),
    ("a 4 7 1 1 2 7 1 0 0 0 0 1 4 enter", "add 4711271000014"),
    ("a down enter", "add 4714981010038"),
    ("a 1 3 0 3 1 5 space equals_sign 1 8 enter", "add 4714981010038"),
    ("c 2 0 2 3 9 3 9 enter space", "user 02023939\nstep"),
    ("s down down enter escape space", "mode swap\nstep"),
    ("s 2 0 0 down escape", "budget 200"),
    ("s 9 9 escape", "budget 99"),
    ("s up enter escape", "set preset paper"),
    ("v o o", "set reveal on\nset labels alias"),
    ("9 enter 1", "choose 2250271000218"),
    ("z", "budget 280"),
    ("0 down enter space", "step"),
    ("2 space 4 space 5 space 1 enter", "step 3\naccept 1"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("keys", "script"), KEYS_AND_EQUIVALENT_SCRIPTS)
async def test_key_burst_reaches_same_state_as_script(ta_feng, keys, script):
    cart = open_cart(ta_feng, 12345, 3, scorer="blend")
    run_script(cart, script)
    async with run_test_app(ta_feng, size=(80, 24)) as driver:
        await driver.press_keys(*keys.split())
        assert driver.state == cart.state
        assert all(entry["alias"] in driver.screen_text for entry in cart.report()["list"])


@pytest.mark.slow
async def test_key_burst_behind_blocked_solver_stays_responsive_and_loses_no_key(ta_feng, monkeypatch):
    cart = open_cart(ta_feng, "02112589", "2001-01-20", scorer="blend")
    run_script(cart, "step\naccept 1\ndismiss 1\n" * 10)
    async with run_test_app(ta_feng, "02112589", "2001-01-20") as driver:
        solver_unblocked = threading.Event()
        original_solve = CpSatSolver.solve

        def solve_when_unblocked(*args, **kwargs):
            solver_unblocked.wait()
            return original_solve(*args, **kwargs)

        monkeypatch.setattr(CpSatSolver, "solve", solve_when_unblocked)
        driver.send_keys(*["space", "enter", "x"] * 10)
        while "Working…" not in driver.screen_text:
            await asyncio.sleep(0.05)
        driver.send_keys("question_mark")
        while "Help" not in driver.screen_text:
            await asyncio.sleep(0.02)
        solver_unblocked.set()
        await driver.press_keys("escape")
        assert driver.state == cart.state


@pytest.mark.slow
@pytest.mark.parametrize("keys", [["q"], ["ctrl+c"], ["a", "ctrl+c"], ["2", "q"]])
async def test_quit_key_exits_and_stops_threads(ta_feng, keys):
    async with run_test_app(ta_feng) as driver:
        await driver.press_keys(*keys)
    assert driver.app.return_code == 0
    assert driver.app.has_stopped_threads


@pytest.mark.slow
async def test_player_pause_and_speed_keys_control_playback(ta_feng):
    async with run_test_app(ta_feng, trip="5") as driver:
        await driver.press_keys("less_than_sign", "comma", "p")
        assert "playing, 0.25 a second" in driver.screen_text
        await driver.press_keys("p")
        assert (len(driver.state.cart), "playing" in driver.screen_text) == (1, False)
        await driver.press_keys(*["greater_than_sign", "full_stop"] * 4, "p")
        while driver.app.player.is_playing:
            await asyncio.sleep(0.05)
        assert (driver.state.trip.number, driver.state.remaining_step_count) == (6, 0)
        assert "Trip over" in driver.screen_text


async def test_player_lesson_key_stops_playback_and_clears_status(ta_feng):
    async with run_test_app(ta_feng) as driver:
        await driver.press_keys("comma", "comma", "p")
        await driver.press_keys("n")
        assert (driver.app.player.is_playing, "playing" in driver.screen_text) == (False, False)


async def test_list_markers_without_colour_remain_visible(ta_feng):
    async with run_test_app(ta_feng, budget=2000) as driver:
        first_alias = ta_feng.catalogue.get_alias(driver.state.listing.products[0])
        await driver.press_keys("enter")
        assert f"✓ ┃{first_alias}" in driver.screen_text
        assert "+10┃" in driver.screen_text
        await driver.press_keys("m", "x")
        assert re.search(r"⇄ ?\d+┃", driver.screen_text)
        await driver.press_keys("home", "i")
        assert re.search(r"◆ ?\d+┃", driver.screen_text)
        await driver.press_keys("end", "i")
        assert driver.state.pinned == ()


async def test_cart_screen_scorer_fallback_shows_notice(ta_feng):
    async with run_test_app(ta_feng, "02023939", "2", size=(80, 24), scorer="learned") as driver:
        assert "blend serves" in driver.screen_text


@pytest.mark.slow
async def test_mouse_clicks_trigger_actions(ta_feng):
    async with run_test_app(ta_feng) as driver:
        third_product = driver.state.listing.products[2]
        await driver.click_text(ta_feng.catalogue.get_alias(third_product), times=2)
        assert [line.product for line in driver.state.cart] == [third_product]
        await driver.click_text(f"✓ ┃{ta_feng.catalogue.get_alias(third_product)}", times=2)
        assert driver.state.cart == ()
        await driver.click_text("swap")
        assert driver.state.settings.mode == "swap"
        await driver.click_text("◇")
        assert driver.state.trip.is_next
        await driver.click_text("curve")
        assert "Points of the best list" in driver.screen_text
        await driver.click_text("#12345")
        await driver.click_text("00001113", times=2)
        assert "(00001113)" in driver.screen_text


@pytest.mark.parametrize("key", ["q", "escape"])
async def test_start_menu_quit_key_exits_app(ta_feng, key):
    async with run_test_app(ta_feng, None, None) as driver:
        assert "Where to start" in driver.screen_text and driver.app.return_code is None
        await driver.press_keys(key)
        assert driver.app.return_code == 0


@pytest.mark.slow
async def test_customer_search_from_start_menu_opens_customer(ta_feng):
    async with run_test_app(ta_feng, None, None) as driver:
        await driver.send_gesture((events.MouseDown, (0, 0)), (events.MouseUp, (0, 0)))
        await driver.press_keys("end", "enter", "escape")
        assert "Where to start" in driver.screen_text
        await driver.press_keys("end", "enter", "greater_than_sign", "8", "5")
        (row,) = (line for line in driver.screen_text.splitlines() if "NT$" in line)
        assert "02023939" in row
        assert " 86 " in row
        await driver.type_text("zz", "enter")
        assert "Nothing matches" in driver.screen_text
        await driver.press_keys("ctrl+u", *"12345", "enter", "space")
        assert "#12345 (01749755) · trip 2 of 6" in driver.screen_text
        assert len(driver.state.cart) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("d", "cart is empty"),
        ("u", "nothing to undo"),
        ("left_square_bracket " * 3, "first trip"),
        ("c g u enter right_square_bracket", "no other trips"),
        ("b 1 comma 5 enter", "budget must be"),
        ("n", "No lesson is open"),
        ("N", "No lesson is open"),
        ("y H S", "No lesson is open"),
        ("b minus 5 enter", "budget must be"),
        ("s x enter", "budget must be"),
    ],
)
async def test_invalid_command_shows_error_message(ta_feng, keys, message):
    async with run_test_app(ta_feng, size=(80, 24)) as driver:
        await driver.press_keys(*keys.split())
        assert message in driver.screen_text


async def test_help_and_palette_list_every_action(ta_feng):
    async with run_test_app(ta_feng, size=(120, 60)) as driver:
        await driver.press_keys("shift+tab", "f1")
        assert "What the shopper has taken" in driver.screen_text
        await driver.press_keys("g")
        assert "Glossary" in driver.screen_text
        await driver.press_keys("q", "ctrl+p")
        first_page = driver.screen_text
        await driver.press_keys("pagedown", "pagedown")
        assert all(action.title in first_page + driver.screen_text for action in get_screen_actions(ScreenName.CART))
        await driver.type_text("swit swap", "enter")
        assert driver.state.settings.mode == "swap"


async def test_palette_empty_paging_and_outside_double_click_do_not_crash(ta_feng):
    async with run_test_app(ta_feng) as driver:
        await driver.press_keys("ctrl+p", *"zzzz", "pagedown", "pageup")
        for event_type in [events.MouseDown, events.MouseUp] * 2:
            driver.app.post_message(create_mouse_event(event_type, 0, 0))
        await driver.press_keys()
        await driver.press_keys("space")
        assert len(driver.state.cart) == 1


@pytest.mark.slow
async def test_explanation_screen_find_and_pin_keys_pin_product(ta_feng):
    async with run_test_app(ta_feng) as driver:
        await driver.press_keys("w")
        assert "Why it is listed" in driver.screen_text
        await driver.press_keys("v")
        await driver.press_keys("end")
        assert "Forcing it in" in driver.screen_text
        await driver.press_keys("f", *"4719090900065", "enter", "i")
        assert driver.state.pinned == (ta_feng.catalogue.find_product("4719090900065"),)
        await driver.press_keys("slash", "escape", "escape")
        assert "Recommended" in driver.screen_text


async def test_curve_screen_arrow_keys_move_budget(ta_feng):
    async with run_test_app(ta_feng) as driver:
        await driver.press_keys("4")
        await driver.press_keys("left", "left", "right")
        assert 400 < driver.state.budget < 489
        assert f"NT$ {driver.state.budget} buys" in driver.screen_text


@pytest.mark.slow
async def test_screens_markup_in_data_is_rendered_literally():
    prices = {"[/b]": 5, "[bold]x": 7, "\x1b[31m=1": 9, "台灣": 3}
    store = make_store(
        [(day, "[/]", product) for day in range(3) for product in prices], prices, dict.fromkeys(prices, "[/i]")
    )
    async with run_test_app(store, "[/]", "2", size=(160, 40), budget=100) as driver:
        for keys in ("1", "a", "escape 2", "3", "5", "6", "7", "8", "1 space space space space"):
            await driver.press_keys(*keys.split())
            assert all(name in driver.screen_text for name in ("[/b]", "[bold]x", "\\x1b[31m=1", "台灣")), keys
            assert "\x1b" not in driver.screen_text


def test_default_keys_all_appear_in_ui_tests(request):
    sources = "".join(path.read_text(encoding="utf-8") for path in request.path.parent.glob("test_*.py"))
    words = set(sources.replace('"', " ").split())
    default_keys = {key for action in ACTIONS_BY_ID.values() for key in action.keys.split(",")}
    assert default_keys - words == set()


async def test_customer_search_highlighted_customer_is_prefetched(ta_feng, monkeypatch):
    async with run_test_app(ta_feng, scorer="learned") as driver:
        await driver.press_keys("c", *"#77")
        scorer = driver.app.live_screen.engine.get_scorer(driver.state.settings.scorer)
        with monkeypatch.context() as patch:
            patch.setattr(driver.app.manager, "prefetch_trip", lambda open_command: None)
            patch.setattr(scorer, "score", None)
            await driver.press_keys("enter")
            assert driver.state.trip.customer == ta_feng.find_customer("#77")
