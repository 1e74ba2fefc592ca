"""What the screens show of swaps, baseline modes, guests, simulated shoppers and the hidden receipt."""

import re

import pytest

from tcnbr_tui import Open, open_cart, run_script, simulate
from tcnbr_tui.analysis.paired_comparison import PairedComparison
from tcnbr_tui.selection.objective import POINT
from tcnbr_tui.ui.registry import SCREENS
from tcnbr_tui.ui.screens.setting_comparison import SettingComparisonScreen
from testkit.app_driver import run_test_app
from testkit.stores import make_random_store, make_ranked_store

SCREEN_KEYS = [definition.keys.split(",")[0] for definition in SCREENS.values()]


@pytest.fixture(scope="module")
def ranked_store():
    prices = {"apple": 10, "bread": 20, "cream": 12, "dates": 15, "eggs": 20, "figs": 50}
    return make_ranked_store(prices, dict.fromkeys(prices, "food"))


def get_listed_names(driver):
    """Return the names in the numbered rows of the list, from top to bottom."""
    return re.findall(r"\d┃(\w+)", driver.screen_text)


@pytest.mark.parametrize("size", [(42, 36), (80, 24), (120, 40)])
async def test_swap_changes_one_row_and_shows_both_prices(ranked_store, size):
    async with run_test_app(ranked_store, "c", "next", size, scorer="personal", k=3, budget=50, mode="swap") as driver:
        assert get_listed_names(driver) == ["apple", "bread", "cream"]
        await driver.press_keys("down", "x")
        assert get_listed_names(driver) == ["apple", "eggs", "cream"]
        assert "⇄3┃eggs" in driver.screen_text
        assert "swapped at the same price" in driver.screen_text
        assert re.search(r"bread +20\b[^┃]*⇄ *┃?eggs +20\b", driver.screen_text)


async def test_row_keys_after_swap_act_on_displayed_row_even_in_burst(ranked_store):
    async with run_test_app(ranked_store, "c", "next", scorer="personal", k=3, budget=50, mode="swap") as driver:
        await driver.press_keys("down", "x", "enter")
        assert [ranked_store.catalogue.ids[line.product] for line in driver.state.cart] == ["eggs"]


async def test_list_footer_separates_three_causes_of_omission(ranked_store):
    def get_heading(name):
        text_above = driver.screen_text.partition(f"┃{name}")[0]
        return re.findall(r"┄ (\w[^┄]*) ┄", text_above)[-1]

    async with run_test_app(ranked_store, "c", "next", scorer="personal", k=6, budget=30) as driver:
        assert get_heading("figs").startswith("priced out")
        assert get_heading("eggs") == "lost to a better combination"
    async with run_test_app(ranked_store, "c", "next", scorer="personal", k=3, budget="none", mode="swap") as driver:
        await driver.press_keys("down", "x")
        assert get_heading("dates") == "not swapped in"
        assert "priced out" not in driver.screen_text


@pytest.mark.slow
async def test_compare_screen_shows_points_and_churn_of_independent_carts(ta_feng):
    async with run_test_app(ta_feng, trip="2", size=(80, 24), scorer="learned") as driver:
        await driver.press_keys("space", "space", "space", "2")
        screen_text = driver.screen_text
    for mode, label in (("reoptimise", "re-optimise"), ("swap", "swap")):
        cart = open_cart(ta_feng, 12345, 2, mode=mode)
        states = [cart.state]
        for _ in range(3):
            run_script(cart, "step")
            states.append(cart.state)
        churn = sum(len(state.event.inserted_products) for state in states[1:])
        assert churn > 0
        points_text = re.search(rf"{label} +mean points +([\d.]+) .* churn +{churn} ", screen_text)[1]
        assert float(points_text) == pytest.approx(sum(state.listing.value for state in states) / 4 / POINT, abs=0.06)


async def test_event_log_keeps_reason_of_each_earlier_miss(ta_feng):
    async with run_test_app(ta_feng, trip="2", size=(80, 40)) as driver:
        await driver.press_keys("space", "space", "space")
        _, *earlier_states = driver.app.live_screen.view.recent_states[:3]
        for state in earlier_states:
            assert f"iss: new, rank {state.event.outcome.rank:,}." in driver.screen_text


@pytest.mark.slow
@pytest.mark.parametrize("screen_key", ["3", "6", "7", "8", "9"])
async def test_screen_names_or_marks_pending_receipt_only_when_revealed(ta_feng, screen_key):
    async with run_test_app(ta_feng, trip="2", size=(120, 100)) as driver:
        await driver.press_keys("space", screen_key, *(["f"] if screen_key == "9" else []))
        state, history = driver.state, driver.app.live_screen.view.customer_history
        known_products = {*state.listing.products, *state.opening_products, *history.trips[0].products}
        pending_products = {line.product for line in state.pending_lines}
        assert pending_products & set(state.listing.products)
        hidden_aliases = {ta_feng.catalogue.get_alias(product) for product in pending_products - known_products}
        marker_pattern = {"3": "○┃", "6": "listed, bought", "7": r"no\. \d+ +○", "8": r"┃\S+ +★"}
        hidden_text = driver.screen_text
        await driver.press_keys("v")
        if screen_key == "9":
            assert hidden_text.count(" ? ") > 10 > driver.screen_text.count(" ? ")
            return
        assert not re.search(marker_pattern[screen_key], hidden_text)
        assert re.search(marker_pattern[screen_key], driver.screen_text)
        if screen_key != "8":
            assert not hidden_aliases & set(re.findall(r"\w+-\d+", hidden_text))
            assert hidden_aliases <= set(re.findall(r"\w+-\d+", driver.screen_text))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "options", "header_pattern"),
    [
        (Open(guest=True), {}, "guest"),
        (Open("c0", 1), {"mode": "swap"}, "trip 1 of"),
        (Open("c0", 3), {"mode": "none"}, "NONE"),
        (Open("c0", 3), {"mode": "top-k", "shopper": "reactive"}, "TOP-K"),
        (Open(guest=True), {"mode": "affordable", "budget": 30}, "guest.*AFFORDABLE"),
    ],
)
async def test_every_screen_displays_guest_first_trip_and_baseline_modes(command, options, header_pattern):
    async with run_test_app(make_random_store(1), "c1", "2", (80, 24), **options) as driver:
        driver.app.live_screen.submit_command(command)
        await driver.app.wait_until_idle()
        await driver.press_keys("enter" if command.guest else "space")
        for key in SCREEN_KEYS:
            await driver.press_keys(key)
            assert re.search(header_pattern, driver.screen_text.splitlines()[0])
            assert "◉" in driver.screen_text.splitlines()[-2]
            assert driver.app.last_error is None
            assert not re.search(r"\b(chances?|room|places|hand-in|marking|nan)\b", driver.screen_text)


async def test_baseline_mode_replaces_top_k_in_comparison_and_is_not_explained_as_optimal(ranked_store):
    async with run_test_app(ranked_store, "c", "next", scorer="personal", k=3, budget=20, mode="affordable") as driver:
        assert re.search(r"over +22 ", driver.screen_text)
        await driver.press_keys("2")
        assert re.search("Re-optimise .* Swap .* Affordable", driver.screen_text)
        await driver.press_keys("3", "down")
        assert re.search(r"affordable lists it\..*omits\W+it\.", driver.screen_text, re.DOTALL)


async def test_reactive_shopper_decisions_are_marked_and_spend_is_shown_against_budget(ta_feng):
    async with run_test_app(ta_feng, trip="2", shopper="reactive") as driver:
        await driver.press_keys("space", "space", "space")
        state = driver.state
        for step in state.shopper_actions:
            assert re.search(rf"┃{ta_feng.catalogue.get_alias(step.line.product)} +{step.decision}", driver.screen_text)
        assert "The simulated shopper" in driver.screen_text
        assert "Simulated spend" in driver.screen_text
        assert re.search(rf"spent +{state.cart_total:,} ", driver.screen_text)
        assert re.search(rf"remaining +{state.budget - state.cart_total:,} ", driver.screen_text)


@pytest.mark.slow
async def test_average_screen_fills_in_and_ends_with_results_of_simulate(monkeypatch):
    monkeypatch.setattr("tcnbr_tui.analysis.sample_evaluation.CHANGE_SAMPLE_SIZE", 36)
    store = make_random_store(2, customer_count=20)
    options = {"scorer": "blend", "impulse_rate": "0.4"}
    results = simulate(store, protocol="all", sample=12, jobs=1, **options)["results"]
    displayed_counts = []
    display_section = SettingComparisonScreen._display_section

    def record_count(screen, section, summary):
        displayed_counts.append(summary and summary.measured_count)
        display_section(screen, section, summary)

    monkeypatch.setattr(SettingComparisonScreen, "_display_section", record_count)
    async with run_test_app(store, "c0", "2", (80, 24), **options) as driver:
        await driver.press_keys("A")
        expected_cells = []
        for result in results[1:]:
            difference = result["differences"]["list_adds"]
            lower_bound, upper_bound = difference["interval"]
            expected_cells.append(f"{difference['mean']:+.2f} ±{(upper_bound - lower_bound) / 2:.2f}")
        [row] = [line for line in driver.screen_text.splitlines() if "list adds" in line]
        assert re.findall(r"[+-][\d.]+ ±[\d.]+", row) == expected_cells
        assert "40%" in driver.screen_text
        assert "assumptions" in driver.screen_text
        assert re.search(r"budget +none +auto", driver.screen_text)
    assert displayed_counts[:4] == [None, None, 1, 1]


async def test_average_screen_after_step_or_mode_change_does_not_simulate_again(monkeypatch):
    measured_variant_counts = []
    measure_next_trip = PairedComparison.measure_next_trip

    def record_trip(comparison, engine):
        measured_variant_counts.append(len(comparison.variants))
        measure_next_trip(comparison, engine)

    monkeypatch.setattr(PairedComparison, "measure_next_trip", record_trip)
    async with run_test_app(make_random_store(2), "c0", "2", (80, 24)) as driver:
        for key in ("A", "space", "m"):
            await driver.press_keys(key)
        assert re.search(r"mode +reoptimise +swap", driver.screen_text)
    assert measured_variant_counts.count(5) == 3
