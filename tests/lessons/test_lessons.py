"""The built-in lessons, and navigation through a lesson in the app."""

import re
import time
from pkgutil import resolve_name

import pytest

from tcnbr_tui import open_store
from tcnbr_tui.analysis import sample_evaluation
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.files import BUNDLED_DATA
from tcnbr_tui.lessons.catalog import list_built_in_lessons
from tcnbr_tui.lessons.loader import load_lesson
from tcnbr_tui.scripting.instructions import Note
from tcnbr_tui.scripting.screens import HOME_SCREEN, ScreenName
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.ui.registry import SCREENS
from testkit.app_driver import run_test_app

LESSON_NAMES = list(list_built_in_lessons())
OPEN_SWAP_LESSON_KEYS = ("l", "home", *["down"] * LESSON_NAMES.index("swap"), "enter")
SECONDARY_SCREEN_NAMES = [name for name in SCREENS if name != HOME_SCREEN]
# A product alias, a number of two or more digits, or a marker symbol.
CITATION_PATTERN = re.compile(r"[A-Z][a-z]+-\d+|\d[\d,.]*\d%?|[✓≈⇄★●]")
# By lesson and question: what the screen must show for the question's literal answer to be true.
ANSWER_EVIDENCE_PATTERNS = {
    ("top-k", "fitting"): r"within the budget +28%",
    ("greedy", "ratio"): r"greedy-ratio +[\d.]+ +23\.0",
    ("ab-test", "margin"): r"(?m)margin NT\$[^*\n]+$",
    ("ab-test", "reversed"): r"(?m)spend NT\$.* -[\d.]+ ±[\d.]+\* *│$",
}
# These lessons cite measurements of a sample of customers. The others cite at most its size.
LESSONS_CITING_SAMPLE = {"top-k", "greedy", "swap", "ab-test"}


def load_with_defaults(name):
    return load_lesson(str(name), Settings(), {})


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(sample_evaluation, "FIGURE_SAMPLE_SIZE", 3)
    monkeypatch.setattr(sample_evaluation, "CHANGE_SAMPLE_SIZE", 3)


def test_lesson_command_lists_names_in_order(cli):
    assert [line.split()[0] for line in cli("lesson").stdout.splitlines()] == LESSON_NAMES
    assert {"top-k", "greedy", "swap", "budget", "margin", "metrics"} < set(LESSON_NAMES)


@pytest.mark.slow
@pytest.mark.parametrize("name", LESSON_NAMES)
def test_built_in_lesson_passes_its_assertions(cli, name):
    result = cli("lesson", name, "--headless")
    lesson = load_with_defaults(name)
    assert (result.returncode, result.stderr) == (0, "")
    assert lesson.title in result.stdout
    assert lesson.tasks


@pytest.mark.slow
@pytest.mark.parametrize("name", LESSON_NAMES)
async def test_built_in_lesson_at_80x24_shows_full_text_and_cited_values(name, request):
    sample_size_citation = None
    if name not in LESSONS_CITING_SAMPLE:
        sample_size_citation = str(sample_evaluation.CHANGE_SAMPLE_SIZE)
        request.getfixturevalue("small_samples")
    lesson = load_with_defaults(name)
    previous_main_text = None
    async with run_test_app(None, None, None, (80, 24), lesson) as driver:
        for page in lesson.pages:
            main_text, _, panel_text = driver.screen_text.partition(f"╭─ {lesson.title}")
            compact_panel_text = re.sub(r"[\s│]", "", panel_text)
            for _, instruction in page:
                if hasattr(instruction, "text"):
                    assert "".join(instruction.text.split()) in compact_panel_text
                if isinstance(instruction, Note):
                    citations = set(CITATION_PATTERN.findall(instruction.text)) - {sample_size_citation}
                    assert [citation for citation in citations if citation not in main_text] == [], instruction.text
                    assert main_text != previous_main_text, instruction.text
            previous_main_text = main_text
            task = driver.app.lessons.page.task
            if task is not None:
                assert re.search(ANSWER_EVIDENCE_PATTERNS.get((name, task.name), ""), main_text), main_text
                await driver.press_keys("S")
            assert driver.message == ""
            await driver.press_keys("n")
        assert driver.app.lessons.runner is None


@pytest.mark.parametrize("data", ["example", "missing-customers.csv"])
def test_lesson_with_incompatible_data_names_required_data(cli, tmp_path, monkeypatch, data):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "missing-customers.csv").write_text("date,customer,product,price\n2026-01-15,c,p,1\n")
    result = cli("lesson", "top-k", "--headless", "--data", data)
    assert result.returncode == 2
    assert "needs the data ta-feng" in result.stderr


def test_lesson_with_copy_of_its_data_succeeds(cli):
    assert cli("lesson", "by-hand", "--headless", "--data", BUNDLED_DATA / "example-shop.csv").returncode == 0


@pytest.mark.slow
async def test_next_page_after_student_edits_restores_lesson_state(ta_feng):
    async with run_test_app(ta_feng) as driver:
        app = driver.app
        await driver.press_keys(*OPEN_SWAP_LESSON_KEYS, "n", "n")
        earlier_page_state = driver.state
        await driver.press_keys("n")
        later_page_state = driver.state

        await driver.press_keys("N", "m", "space", "c", "1", "enter")
        assert driver.state not in (earlier_page_state, later_page_state)
        assert "return to the lesson" in driver.screen_text

        await driver.press_keys("n")
        assert (driver.state, app.live_screen.NAME, driver.message) == (later_page_state, ScreenName.COMPARE, "")
        await driver.press_keys("escape")
        assert "4 of 7" in driver.screen_text
        await driver.press_keys("escape", "down", "enter")
        assert (app.live_screen.NAME, app.lessons.runner) == (ScreenName.CART, None)


@pytest.mark.slow
@pytest.mark.parametrize("exit_keys", ["escape down enter", "n n n n n n n n", "l home enter escape down enter"])
async def test_lesson_end_restores_previous_data_cart_and_settings(small_samples, tmp_path, monkeypatch, exit_keys):
    monkeypatch.chdir(tmp_path)
    data = DataSettings(data=str(BUNDLED_DATA / "example-shop.csv"))
    async with run_test_app(open_store(data.data), "#1", "3", data=data, scorer="personal", k=4) as driver:
        driver.app.show_message("")
        await driver.press_keys("space")
        initial_state = driver.state
        initial_screen_text = driver.screen_text

        await driver.press_keys(*OPEN_SWAP_LESSON_KEYS)
        assert "Ta-Feng" in driver.screen_text
        for key in exit_keys.split():
            await driver.press_keys(key)
        driver.app.show_message("")
        await driver.press_keys()
        assert (driver.state, driver.screen_text) == (initial_state, initial_screen_text)

        await driver.press_keys("u", "e", "enter", "enter")
        assert driver.state.cart == ()
    assert (tmp_path / "cart.tcnbr").read_text().endswith("step\nundo\n")


@pytest.mark.slow
@pytest.mark.parametrize("exit_keys", ["escape down enter", "n n n n n n n n"])
async def test_lesson_end_without_previous_session_shows_start_menu(ta_feng, small_samples, exit_keys):
    lesson = load_with_defaults("swap")
    async with run_test_app(ta_feng, None, None, lesson=lesson, scorer=Settings().scorer.name) as driver:
        await driver.press_keys(*exit_keys.split())
        assert "Where to start" in driver.screen_text
        assert "trip " not in driver.screen_text.splitlines()[0]
        await driver.press_keys("end", "enter", *"12345", "enter")
        assert driver.state.settings == Settings()


async def test_script_without_pauses_pages_at_notes_and_reports_failed_assertion(ta_feng, tmp_path):
    path = tmp_path / "custom"
    path.write_text("set scorer blend\nuser 12345\nnote [/b] one\nstep\nnote two\nexpect adds == 9\nnote three")
    async with run_test_app(ta_feng, None, None, lesson=load_with_defaults(path)) as driver:
        assert "[/b] one" in driver.screen_text
        assert "custom · 1 of 3" in driver.screen_text
        await driver.press_keys("n", "n")
        assert "line 6: Expected adds == 9" in driver.message


@pytest.mark.slow
async def test_lesson_with_different_data_starts_from_any_screen(ta_feng, small_samples):
    async with run_test_app(ta_feng) as driver:
        for screen_name in SECONDARY_SCREEN_NAMES:
            await driver.press_keys(SCREENS[screen_name].keys[0], "l", "home", "enter")
            assert "Example shop" in driver.screen_text, screen_name
            assert driver.app.live_screen.NAME == HOME_SCREEN, screen_name
            driver.app.lessons.close_lesson()
            await driver.press_keys()
            assert "Ta-Feng" in driver.screen_text


async def test_lesson_that_changes_data_during_screen_import_returns_to_home_screen(ta_feng, monkeypatch):
    async with run_test_app(ta_feng) as driver:
        app = driver.app

        def resolve_after_starting_lesson(class_path):
            app.lessons.start_lesson(load_with_defaults("tour"))
            while app.manager.command_executor.is_busy:
                time.sleep(0.01)
            return resolve_name(class_path)

        monkeypatch.setattr("tcnbr_tui.ui.app.resolve_name", resolve_after_starting_lesson)
        await driver.press_keys(SCREENS[ScreenName.WHY].keys[0])
        assert "Example shop" in driver.screen_text
        assert app.live_screen.NAME == HOME_SCREEN
