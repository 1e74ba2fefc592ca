"""The import dialog, from the question to the recording."""

import re
from pathlib import Path

import pytest

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.ambiguity import AmbiguousDataError
from testkit.app_driver import run_test_app
from testkit.ui_fuzzer import run_import_fuzzer

pytestmark = pytest.mark.slow


@pytest.fixture
def data(tmp_path, monkeypatch):
    """A log whose discount of 0.20 on a price of 5.50 may be an amount, a share or a percentage."""
    monkeypatch.chdir(tmp_path)
    rows = [f"2025-03-1{day},C1,{product},1,5.50,0.20,[b]" for day in range(3, 6) for product in ("tea", "jam")]
    header = "date,customer,product,quantity,unit_price,discount,remark"
    Path("shop.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
    return DataSettings().replace_values({"data": "shop.csv"})


@pytest.mark.parametrize("size", [(42, 36), (80, 24)])
async def test_import_dialog_highlighted_answer_changes_preview_and_command_line(data, size):
    async with run_test_app(None, None, None, size=size, data=data) as driver:
        assert re.search(r"unit_price +unit-price +5\.50", driver.screen_text)
        assert re.search(r"tea +5\.30", driver.screen_text)
        await driver.click_text("a share")
        assert re.search(r"tea +4\.40", driver.screen_text) and re.search(r"C1 +8\.80", driver.screen_text)
        assert "share" in driver.screen_text.partition("$ tcnbr-tui")[2]


async def test_import_choice_is_recorded_and_remembered_only_by_app(data, cli):
    async with run_test_app(None, "C1", "2", data=data) as driver:
        await driver.click_text("a share", times=2)
        await driver.press_keys("space")
        assert driver.state.cart_total == 440
        [recording_path] = driver.autosave_paths
    assert "discount-is share" in recording_path.read_text(encoding="utf-8")
    assert cli("replay", "--script", recording_path).returncode == 0
    assert cli("data", "--data", "shop.csv").returncode == 2

    async with run_test_app(None, None, None, data=data) as driver:
        assert "remembered" in driver.screen_text
        await driver.press_keys("end", "enter")
        await driver.press_keys("escape")
        await driver.click_text("Import again")
        await driver.press_keys("enter")
        assert driver.app.manager.active_session.data.discount_is == "amount"
        assert "Where to start" in driver.screen_text


async def test_import_dialog_assigned_role_applies_and_escape_goes_back_then_exits(data):
    async with run_test_app(None, None, None, data=data) as driver:
        await driver.click_text("remark", times=2)
        await driver.click_text("category")
        assert re.search(r"remark +category +\[b\]", driver.screen_text)
        assert "category=remark" in driver.screen_text
        await driver.press_keys("escape")
        assert re.search(r"remark +ignored", driver.screen_text)
        await driver.press_keys("escape")
    assert isinstance(driver.app.return_value, AmbiguousDataError)


async def test_import_dialog_random_input_does_not_crash(data, tmp_path):
    await run_import_fuzzer(data, seed=0, event_count=50, output_directory=tmp_path)
