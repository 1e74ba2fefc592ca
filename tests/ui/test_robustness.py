"""The app under random input and at extreme terminal sizes."""

import pytest

from tcnbr_tui.ui.registry import SCREENS
from testkit.app_driver import run_test_app
from testkit.stores import make_random_store
from testkit.ui_fuzzer import run_ui_fuzzer

pytestmark = pytest.mark.slow

SCREEN_KEYS = [definition.keys.split(",")[0] for definition in SCREENS.values()]
# One key for each class of dialog. The other menus differ from that of `l` only in their rows.
DIALOG_KEYS = ["a", "b", "s", "l", "f1", "ctrl+p"]


@pytest.mark.parametrize(("seed", "options"), [(0, {}), (1, {"size": (42, 36), "shopper": "reactive", "mode": "swap"})])
async def test_app_random_input_does_not_crash_and_recording_replays(ta_feng, tmp_path, monkeypatch, seed, options):
    monkeypatch.chdir(tmp_path)
    await run_ui_fuzzer(ta_feng, seed, 200, tmp_path, **options)


@pytest.mark.parametrize("key", SCREEN_KEYS + DIALOG_KEYS)
async def test_screen_extreme_sizes_render_without_changing_state(key):
    async with run_test_app(make_random_store(1), "c1", "3", (45, 14)) as driver:
        await driver.press_keys("space", key)
        initial_state = driver.state
        for width, height in [(17, 9), (1, 1), (5, 40), (300, 3), (170, 60)]:
            await driver.resize_terminal(width, height)
            assert len(driver.screen_text.split("\n")) == height
        assert driver.state is initial_state


@pytest.mark.parametrize("size", [(1, 1), (3, 30), (60, 2)])
async def test_menu_tiny_terminal_paging_does_not_crash(ta_feng, size):
    async with run_test_app(ta_feng, size=size) as driver:
        for step_count, keys in enumerate(["l", "e", "c", "ctrl+p", "s down"], 1):
            await driver.press_keys(*keys.split(), "pagedown", "pageup", "end", "escape", "escape", "space")
            assert len(driver.state.cart) == step_count
