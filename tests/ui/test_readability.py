"""The information that a user can read from the screens."""

import re
from itertools import pairwise

import pytest

from tcnbr_tui import open_cart, open_store, run_script
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.reporting.sentences import describe_list_change
from testkit.app_driver import run_test_app
from testkit.stores import make_ranked_store, make_store

TERMINAL_SIZES = [(80, 24), (120, 40), (200, 55)]


def get_unwrapped_text(driver):
    """Return the screen's text on one line, without side borders and scrollbars."""
    return " ".join(re.sub(r"[│▐]", " ", driver.screen_text).split())


@pytest.mark.slow
@pytest.mark.parametrize("size", TERMINAL_SIZES)
async def test_cart_screen_for_customer_with_few_repeats_explains_misses(ta_feng, size):
    async with run_test_app(ta_feng, trip="2", size=size, scorer="learned") as driver:
        for expected_text in ("names are aliases", "does not bind yet", "rarely", "forecast"):
            assert expected_text in driver.screen_text
        await driver.press_keys(*["space"] * 20)
        event = driver.state.event
        alias = ta_feng.catalogue.get_alias(event.product)
        assert f"had never bought {alias}, and it ranked only no. {event.outcome.rank:,}." in get_unwrapped_text(driver)
        assert "the list had to get cheaper" in get_unwrapped_text(driver)
        assert "lost to a better combination" in driver.screen_text
        visible_barcodes = set(re.findall(r"\d{13}", driver.screen_text))
        assert len(visible_barcodes) == 1


async def test_receipt_and_barcodes_are_hidden_until_toggled(ta_feng):
    catalogue = ta_feng.catalogue
    async with run_test_app(ta_feng, "01397208", "7") as driver:
        listed_products = driver.state.listing.products
        receipt_products = driver.state.trip.receipt_products
        priced_out_products = {item.product for item, _ in driver.app.live_screen.view.budget_effect.omitted_items}
        hidden_product = (receipt_products - set(listed_products) - priced_out_products).pop()
        assert "★" not in driver.screen_text
        assert catalogue.get_alias(hidden_product) not in driver.screen_text

        await driver.press_keys("v")
        expected_aliases = [catalogue.get_alias(product) for product in listed_products if product in receipt_products]
        assert expected_aliases
        assert re.findall(r"\d★┃(\S+)", driver.screen_text) == expected_aliases
        assert catalogue.get_alias(hidden_product) in driver.screen_text

        await driver.press_keys("o")
        assert all(catalogue.ids[product] in driver.screen_text for product in listed_products)
        assert not re.search(r"[A-Z][a-z]+-\d", driver.screen_text)


async def test_category_swatch_has_one_colour_per_category():
    categories = {"milk": "dairy", "cream": "dairy", "bread": "bakery"}
    prices = dict.fromkeys(categories, 5)
    store = make_store([(0, "c", product_id) for product_id in prices], prices, categories)
    async with run_test_app(store, "c", "next", budget=100) as driver:
        pane = driver.app.focused
        strips = pane.render_lines(pane.outer_size.region)
    colours_by_name = {
        name_segment.text.strip(): swatch_segment.style.color
        for strip in strips
        for swatch_segment, name_segment in pairwise(strip)
        if swatch_segment.text == "┃"
    }
    assert colours_by_name["milk"] == colours_by_name["cream"] != colours_by_name["bread"]


@pytest.mark.slow
@pytest.mark.parametrize("screen_key", ["1", "2", "3", "7", "8"])
async def test_product_names_with_common_prefix_stay_distinct_when_truncated(screen_key):
    prefix = "FLUID MILK WHITE ONLY PASTEURISED AND HOMOGENISED "
    prices = {prefix + suffix: 2 for suffix in ("1 GA", "2 GA", "WHOLE, FROM THE NORTH", "WHOLE, FROM THE SOUTH")}
    purchases = [(day, "c", product_id) for day in range(2) for product_id in prices]
    store = make_store(purchases, prices, dict.fromkeys(prices, "milk"))
    async with run_test_app(store, "c", "2", size=(80, 24), budget=100) as driver:
        await driver.press_keys(screen_key)
        truncated_names = re.findall(r"^[^┃]*┃(F.*?)  ?[\d●★]+ *[ │]", driver.screen_text, flags=re.MULTILINE)
        assert len(set(truncated_names)) == 4


async def test_history_screen_marks_trips_that_contain_product(ta_feng):
    async with run_test_app(ta_feng, "01397208", "next", size=(120, 40)) as driver:
        await driver.press_keys("h")
        assert re.search(r"paid NT\$.* 1,039", driver.screen_text)
        top_product = driver.state.listing.products[0]
        alias = ta_feng.catalogue.get_alias(top_product)
        [row] = [line for line in driver.screen_text.splitlines() if f"┃{alias} " in line]
        trips = ta_feng.get_customer_trips(driver.state.trip.customer)
        expected_markers = ["●" if top_product in ta_feng.purchases.receipt(trip) else "·" for trip in trips]
        assert re.findall("[●·]", row) == expected_markers
        assert "no. 1" in row


async def test_history_screen_with_many_trips_scrolls_horizontally(ta_feng):
    async with run_test_app(ta_feng, "02023939", "last", size=(80, 24)) as driver:
        await driver.press_keys("7")
        assert re.search(r"trip .* 85 ", driver.screen_text)
        await driver.press_keys("left", "left", "right")
        assert re.search(r"trip .* 84 +times", driver.screen_text)
        assert "1 later" in driver.screen_text


@pytest.mark.slow
async def test_scorer_comparison_columns_match_each_scorers_list(ta_feng):
    async with run_test_app(ta_feng, size=(120, 60)) as driver:
        await driver.press_keys("8")
        screen_lines = driver.screen_text.splitlines()
    heading_line = next(line for line in screen_lines if "tifu-knn" in line)
    for scorer_name in ("learned", "up-cf"):
        column_end = heading_line.index(scorer_name) + len(scorer_name)
        rows_by_rank = {line[column_end - 2 : column_end].strip(): line for line in screen_lines if "┃" in line}
        expected_list = open_cart(ta_feng, 12345, 3, scorer=scorer_name).report()["list"]
        for rank, entry in enumerate(expected_list, 1):
            assert f"┃{entry['alias']} " in rows_by_rank[str(rank)]


async def test_start_menu_offers_tour_and_reopens_after_it():
    async with run_test_app(open_store("example"), None, None, data=DataSettings(data="example")) as driver:
        await driver.press_keys("enter")
        assert "A one-minute tour · 1 of" in driver.screen_text
        await driver.press_keys("escape", "end", "enter")
        max_repeat_percent = re.search(r"repeats the most: (\d+)%", driver.screen_text)[1]
        await driver.click_text("A regular")
        customer_id = driver.app.live_screen.store.customers[driver.state.trip.customer]
        await driver.press_keys("c", "greater_than_sign", "equals_sign", *max_repeat_percent, "percent_sign")
        assert customer_id in driver.screen_text.partition("paid in all")[2]
        assert set(re.findall(r"(\d+)% +\$", driver.screen_text)) == {max_repeat_percent}


@pytest.mark.slow
async def test_example_search_when_repeated_finds_another_suboptimal_greedy_trip(ta_feng):
    async with run_test_app(ta_feng) as driver:
        await driver.press_keys("g", "down", "down", "enter")
        first_trip = driver.state.trip
        assert re.search(r"greedy .* short of the best", driver.screen_text)
        await driver.press_keys("g", "enter")
        assert driver.state.trip != first_trip
        assert re.search(r"greedy .* short of the best", driver.screen_text)


async def test_replay_with_simulated_removals_labels_add_and_delete(ta_feng):
    async with run_test_app(ta_feng, second_thoughts=1) as driver:
        await driver.press_keys("space")
        assert re.search(r"\? ┃\S+ +simulated", driver.screen_text)
        await driver.press_keys("space", "space")
        assert re.search(r"simulated second thought, \S+ was put back", driver.screen_text)
        assert driver.state.hit_counts.add_count == 1


@pytest.fixture(scope="module")
def ranked_store():
    """A store whose one customer bought "a" on 6 days, "b" on 5, and so on down to "f" on 1."""
    return make_ranked_store({"a": 10, "b": 20, "c": 10, "d": 15, "e": 20, "f": 50})


@pytest.mark.parametrize(
    ("script", "expected_sentence"),
    [
        ("add f", "f went into the cart for 50, so the list is empty: no budget remains."),
        ("add e", "e went into the cart for 20, so the list had to get cheaper: c dropped off."),
        ("add a", "a went into the cart for 10, and nothing fits in its place."),
        ("hide a", "a was dismissed, so d took its place on the list."),
        ("add e\ndelete e", "e was put back, freeing 20, so c joined the list."),
        ("budget 500", "The budget is now 500, and the list stays as it was."),
        ("mode swap\nhide b", "b was dismissed, so the swap listed e (20) for b (20), at the same price."),
        (
            "hide a\nset k 1\nbudget 35\nmode swap\nadd e",
            "e went into the cart for 20, so the swap listed c (10) in a free slot; b dropped off.",
        ),
    ],
)
def test_describe_list_change_states_cause_and_effect(ranked_store, script, expected_sentence):
    cart = open_cart(ranked_store, "c", "next", scorer="personal", k=3, budget=50)
    run_script(cart, script)
    assert describe_list_change(ranked_store, cart.state) == expected_sentence


async def test_undated_file_shows_reading_report_once_and_no_dates(tmp_path):
    data_path = tmp_path / "log.csv"
    rows = "".join(f"{day},ann,{product_id},2,x\n" for day in (1, 2, 3) for product_id in ("milk", "tea"))
    data_path.write_text(f"Day,Shopper,Item,Unit price,Weather\n{rows}3,,tea,2,x\n")
    messages = []
    for _ in range(2):
        async with run_test_app(None, "ann", "3", data=DataSettings(data=str(data_path))) as driver:
            await driver.press_keys("7")
            messages.append(driver.message)
            assert not re.search("1970|Jan", driver.screen_text)
    first_message, second_message = messages
    for expected_text in ("product from 'Item'", "Ignored 'Weather'", "Left out 1 line"):
        assert expected_text in first_message
    assert second_message == ""
