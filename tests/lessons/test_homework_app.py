"""Leaving, reopening and revealing solutions in the app."""

import json
from pathlib import Path

import pytest

from tcnbr_tui.lessons.loader import load_lesson
from tcnbr_tui.scripting.screens import ScreenName
from tcnbr_tui.simulation.settings import Settings
from testkit.app_driver import run_test_app

pytestmark = pytest.mark.slow

HOMEWORK_PATH = Path(__file__).parents[2] / "docs" / "homework.tcnbr"
PASS_FIRST_TWO_PAGES = ("b", *"120", "enter", "n", "y", "7", "enter", "n")
CHOOSE_BEST_LIST = ("enter", "down", "enter")
CONFIRM = ("down", "enter")


def run_lesson_app(store, name=HOMEWORK_PATH, size=(80, 24)):
    return run_test_app(store, None, None, size, load_lesson(str(name), Settings(), {}))


async def test_escape_asks_before_leaving_and_start_menu_leads_back(ta_feng):
    async with run_lesson_app(ta_feng) as driver:
        await driver.press_keys("b", *"120", "enter", "n", "escape")
        assert "Leave the lesson?" in driver.screen_text
        await driver.press_keys("escape")
        assert "2 of 4" in driver.screen_text
        for return_keys in (["enter"], ["l", "enter"]):
            await driver.press_keys("escape", *CONFIRM)
            assert "Back to: Homework" in driver.screen_text
            assert "Next lesson: A one-minute tour" in driver.screen_text
            await driver.press_keys(*return_keys)
            assert (driver.app.lessons.page.number, driver.state.budget) == (2, 120)


async def test_lesson_panel_on_narrow_screen_keeps_page_number(ta_feng):
    async with run_lesson_app(ta_feng, size=(42, 36)) as driver:
        assert "… · 1 of 4" in driver.screen_text


async def test_finished_tour_offers_next_lesson(ta_feng):
    async with run_lesson_app(ta_feng, "tour") as driver:
        await driver.press_keys(*"nnnnnnn")
        assert "0 of 1 task passed" in driver.screen_text
        await driver.press_keys("enter")
        assert "The problem, by hand · 1 of" in driver.screen_text


async def test_finished_homework_reopened_in_new_app_keeps_grade_in_export(ta_feng, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with run_lesson_app(ta_feng) as driver:
        await driver.press_keys(*PASS_FIRST_TWO_PAGES, *CHOOSE_BEST_LIST, "n", "y", *"scorer", "enter", "n")
        assert "4 of 4 tasks passed" in driver.message
    async with run_lesson_app(ta_feng) as driver:
        assert "✓ Right." in driver.screen_text
        await driver.press_keys("e", "enter", "enter", *"nnnn")
        assert "4 of 4 tasks passed. Your submission is" in driver.message
        assert "✓ done, 4 of 4 solved" in driver.screen_text
    (row,) = json.loads(cli("grade", HOMEWORK_PATH, "cart.tcnbr", "--format", "json").stdout)
    assert row["points"] == 4


@pytest.mark.parametrize("key", ["f", "1"])
async def test_best_list_during_manual_task_needs_confirmation_and_forfeits_point(ta_feng, key):
    async with run_lesson_app(ta_feng) as driver:
        # The comparison that is turned on during page 2 must not carry over to page 3.
        await driver.press_keys(*PASS_FIRST_TWO_PAGES[:-1], "9", "f", "n", key)
        assert "Show the best list?" in driver.screen_text
        await driver.press_keys("enter", "escape", "escape")
        assert (driver.app.live_screen.NAME, driver.app.live_screen.section) == (ScreenName.HAND, None)

        await driver.press_keys(key, *CONFIRM)
        assert ("greedy" if key == "f" else "Recommended") in driver.screen_text
        await driver.press_keys("N", "n", "home", *CHOOSE_BEST_LIST, "y")
        assert "That is it, but" in driver.screen_text
        assert driver.app.lessons.runner.grade.points == 2
