"""Invariants of every screen in the registry, and the scheduling of analyses."""

import asyncio
import re
import threading
from pathlib import Path

import pytest

from tcnbr_tui.evaluation.runner import run_evaluation
from tcnbr_tui.scoring.baselines import BlendScorer
from tcnbr_tui.scripting.instructions import Show
from tcnbr_tui.scripting.loader import parse_script
from tcnbr_tui.simulation.commands import Set
from tcnbr_tui.ui.keys.actions import ACTIONS_BY_ID, get_screen_actions
from tcnbr_tui.ui.registry import SCREENS
from testkit.app_driver import run_test_app

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"
SAMPLE_EVALUATION_MODULE = "tcnbr_tui.analysis.sample_evaluation"
TIMEOUT_SECONDS = 60


@pytest.mark.slow
@pytest.mark.parametrize("definition", SCREENS.values(), ids=SCREENS)
async def test_screen_opened_by_key_tracks_cart_and_has_handlers_and_help(ta_feng, definition):
    async with run_test_app(ta_feng, size=(80, 24)) as driver:
        await driver.press_keys(definition.keys.split(",")[0], "space")
        app = driver.app
        assert definition.name == app.live_screen.NAME
        assert len(driver.state.cart) == 1

        tabs_line, footer_line = driver.screen_text.splitlines()[-2:]
        assert definition.name in tabs_line
        assert next(iter(app.live_screen.get_footer_labels().values())) in footer_line

        for action in get_screen_actions(definition.name):
            namespace, _, method_name = action.handler.partition("(")[0].rpartition(".")
            assert hasattr(app if namespace else app.screen, f"action_{method_name}"), action.id

        await driver.press_keys("f1")
        help_characters = re.sub(r"[\s│▐]", "", driver.screen_text)
        assert "".join(definition.description.split()) in help_characters


@pytest.mark.parametrize("screen_name", SCREENS)
def test_screen_actions_have_unique_keys_and_include_footer_actions(screen_name):
    actions = get_screen_actions(screen_name)
    keys = [key for action in actions for key in action.keys.split(",")]
    assert len(keys) == len(set(keys))
    assert all(ACTIONS_BY_ID[action.id].keys == action.keys for action in actions)
    assert set(SCREENS[screen_name].footer_labels) <= {action.id for action in actions}


@pytest.mark.parametrize("screen_name", SCREENS)
def test_show_instruction_for_each_screen_parses_and_is_documented(screen_name):
    assert [line.instruction for line in parse_script(f"show {screen_name}", "script")] == [Show(screen_name)]
    manual = (DOCS_DIRECTORY / "teaching.md").read_text(encoding="utf-8")
    assert f"`{screen_name}`" in manual.partition("`show` takes")[2]


def test_keys_manual_lists_every_action_id():
    manual = (DOCS_DIRECTORY / "keys.md").read_text(encoding="utf-8")
    assert [action_id for action_id in ACTIONS_BY_ID if f"`{action_id}`" not in manual] == []


async def test_analysis_requested_behind_closing_dialog_still_runs(ta_feng):
    async with run_test_app(ta_feng, size=(80, 24)) as driver:
        app = driver.app
        await driver.press_keys("4", "f1")
        with app.batch_update():
            app.manager.submit_command(Set("budget", "321"))
            await app.manager.wait_until_idle()
            await asyncio.sleep(0.05)
            await app.pop_screen()
        await app.wait_until_idle()
        assert "321 buys" in driver.screen_text


async def test_tabs_in_narrow_terminal_collapse_into_screen_menu(ta_feng):
    async with run_test_app(ta_feng, size=(60, 24)) as driver:
        await driver.press_keys("5")
        tabs_line = driver.screen_text.splitlines()[-2]
        assert "5 race" in tabs_line
        assert "results" not in tabs_line
        assert "◉" in tabs_line
        await driver.click_text("0 more")
        assert all(definition.title in driver.screen_text for definition in SCREENS.values())


@pytest.mark.slow
async def test_step_during_blocked_analysis_completes(ta_feng, monkeypatch):
    analysis_started = threading.Event()
    analysis_released = threading.Event()
    original_score = BlendScorer.score

    def score_or_block_on_other_days(self, history, customer):
        if history.day != trip_day:
            analysis_started.set()
            analysis_released.wait(TIMEOUT_SECONDS)
        return original_score(self, history, customer)

    async with run_test_app(ta_feng) as driver:
        trip_day = driver.state.trip.day
        monkeypatch.setattr(BlendScorer, "score", score_or_block_on_other_days)
        driver.send_keys("6")
        await asyncio.to_thread(analysis_started.wait, TIMEOUT_SECONDS)
        driver.send_keys("space")
        await asyncio.wait_for(driver.app.wait_until_idle(include_analyses=False), TIMEOUT_SECONDS / 2)
        assert len(driver.state.cart) == 1
        assert driver.app.manager.analysis_executor.is_busy
        analysis_released.set()


async def test_step_during_sample_evaluation_does_not_restart_it(ta_feng, monkeypatch):
    evaluation_started = threading.Event()
    evaluation_released = threading.Event()
    evaluation_calls = []

    def run_blocked_evaluation(*arguments, **options):
        evaluation_calls.append(arguments)
        evaluation_started.set()
        evaluation_released.wait(TIMEOUT_SECONDS)
        return run_evaluation(*arguments, **options)

    monkeypatch.setattr(f"{SAMPLE_EVALUATION_MODULE}.run_evaluation", run_blocked_evaluation)
    async with run_test_app(ta_feng) as driver:
        driver.send_keys("6")
        await asyncio.to_thread(evaluation_started.wait, TIMEOUT_SECONDS)
        driver.send_keys("space")
        await driver.app.wait_until_idle(include_analyses=False)
        evaluation_released.set()
        await driver.app.wait_until_idle()
        assert len(evaluation_calls) == 1
        assert "3 customers" in driver.screen_text


async def test_results_screen_with_truncated_history_names_first_trip(ta_feng, monkeypatch):
    monkeypatch.setattr(f"{SAMPLE_EVALUATION_MODULE}.MAX_REPLAY_EVENTS", 1)
    async with run_test_app(ta_feng) as driver:
        await driver.press_keys("6")
        assert "From trip 6, replayed" in driver.screen_text
        assert "All trips" not in driver.screen_text
