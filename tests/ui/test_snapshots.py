"""The text of each screen and dialog, compared with stored snapshots."""

from itertools import count

import pytest

from testkit.app_driver import run_test_app

KEYS_BY_SCENARIO = {
    "opening": "",
    "cart": "space enter m x",
    "compare": "space space 2",
    "why": "3",
    "why-not": "v 3 end",
    "curve": "4",
    "race": "5",
    "results": "space space 6",
    "history": "space 7",
    "scorers": "8",
    "swap": "m space",
    "revealed": "space v",
    "cases": "g",
    "hand": "9 enter f",
    "watch": "W down down down right right",
    "average": "A",
    "catalogue": "a 1 3 0 3 1 5",
    "customers": "c",
    "budget": "b",
    "settings": "s",
    "help": "question_mark",
    "lessons": "l",
    "lesson": "l enter",
    "export": "e",
}


def make_fake_clock():
    """Return a replacement for `perf_counter` that advances by 0.5 ms on each call."""
    ticks = count()
    return lambda: next(ticks) / 2000


@pytest.mark.slow
@pytest.mark.parametrize("size", [(80, 24), (120, 40)], ids=["80x24", "120x40"])
@pytest.mark.parametrize("scenario", KEYS_BY_SCENARIO)
async def test_screen_text_matches_snapshot(ta_feng, snapshot, monkeypatch, scenario, size):
    for module_name in ("simulation.engine", "analysis.solver_comparison"):
        monkeypatch.setattr(f"tcnbr_tui.{module_name}.perf_counter", make_fake_clock())
    monkeypatch.setattr("tcnbr_tui.analysis.sample_evaluation.FIGURE_SAMPLE_SIZE", 30)
    monkeypatch.setattr("tcnbr_tui.analysis.sample_evaluation.CHANGE_SAMPLE_SIZE", 30)
    monkeypatch.setattr("tcnbr_tui.ui.dialogs.help.get_settings_path", lambda: "settings.toml")
    async with run_test_app(ta_feng, size=size) as driver:
        for key in KEYS_BY_SCENARIO[scenario].split():
            await driver.press_keys(key)
        assert driver.screen_text == snapshot


@pytest.mark.parametrize("size", [(42, 36), (80, 24), (200, 55)])
async def test_cart_screen_at_extreme_sizes_shows_cart_list_and_gauges(ta_feng, size):
    async with run_test_app(ta_feng, size=size, scorer="learned") as driver:
        await driver.press_keys("space")
        listed_aliases = [ta_feng.catalogue.get_alias(product) for product in driver.state.listing.products]
        added_alias = ta_feng.catalogue.get_alias(driver.state.cart[0].product)
        for expected_text in ("Cart", added_alias, "Budget usage", "Hit rate", *listed_aliases):
            assert expected_text in driver.screen_text
