"""Every screen at every terminal size, and every action by mouse."""

import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from textual import events

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.lessons.loader import load_lesson
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.ui.dialogs.menu import Menu, MenuPane
from tcnbr_tui.ui.keys.actions import ACTIONS_BY_ID
from tcnbr_tui.ui.registry import SCREENS
from tcnbr_tui.ui.screens.base import BaseScreen
from tcnbr_tui.ui.views.chrome import render_footer
from tcnbr_tui.ui.views.svg import correct_text_widths
from tcnbr_tui.ui.widgets.text import PLAIN, fit_text, measure_line, truncate_line
from testkit.app_driver import run_test_app
from testkit.stores import make_store

PRODUCT_NAMES = ["Apricots", "Baguette", "Cucumber", "Dumplings", "Espresso", "Focaccia", "Gherkins", "Hazelnuts"]
SIZES = [(12, 30), (20, 40), (29, 50), (42, 36), (57, 14), (72, 24), (80, 24)]
REFERENCE_SIZE = (200, 50)
NUMBER_PATTERN = re.compile(r"\d[\d,]*(?:\.\d+)?")


def get_screen_key(screen_name):
    return SCREENS[screen_name].keys.split(",")[0]


def create_clicks(*positions):
    return [(event_type, position) for position in positions for event_type in (events.MouseDown, events.MouseUp)]


@pytest.fixture(scope="module")
def expensive_store():
    """A store with long amounts, and with no digit in any name."""
    prices = {name: 13_579 + 7_346 * (index // 2) for index, name in enumerate(PRODUCT_NAMES)}
    lines = [
        (day, customer_id, name)
        for offset, customer_id in enumerate(("ann", "bob", "cat"))
        for day in range(30)
        for index, name in enumerate(PRODUCT_NAMES)
        if (day + offset + index) % (2 + index % 3) == 0
    ]
    return make_store(lines, prices, dict.fromkeys(prices, "food"), {name: price / 2 for name, price in prices.items()})


def find_truncated_numbers(screen_text, whole_numbers):
    """Return each number that touches an ellipsis, has an incomplete group of digits, or starts a longer amount."""
    truncated_numbers = re.findall(r"\d[\d,.]*…", screen_text)
    for match in NUMBER_PATTERN.findall(screen_text):
        number = match.rstrip(",")
        has_incomplete_group = not re.fullmatch(r"(\d+|\d{1,3}(,\d{3})+)(\.\d+)?", number)
        # A chart's round ticks depend on its size.
        is_unknown = number not in whole_numbers and not number.endswith(("0", "5"))
        if has_incomplete_group or (is_unknown and any(whole.startswith(number) for whole in whole_numbers)):
            truncated_numbers.append(number)
    return truncated_numbers


@pytest.mark.slow
@pytest.mark.parametrize("screen_name", SCREENS)
async def test_screen_at_any_size_shows_only_whole_numbers(expensive_store, screen_name):
    async with run_test_app(expensive_store, "ann", "25", REFERENCE_SIZE, mode="swap", k=3, budget=98_765) as driver:
        extra_keys = {"hand": ["f"], "watch": ["up", "up", "right"]}.get(screen_name, [])
        await driver.press_keys("space", "x", get_screen_key(screen_name))
        await driver.press_keys(*extra_keys)
        whole_numbers = {number.rstrip(",") for number in NUMBER_PATTERN.findall(driver.screen_text)}
        # Counts of hidden rows and columns depend on the size.
        whole_numbers |= set(map(str, range(10)))
        for size in SIZES:
            await driver.resize_terminal(*size)
            screen_text = re.sub(r"\d+ (earlier|more|short)", "", driver.screen_text)
            assert not find_truncated_numbers(screen_text, whole_numbers), f"{size}\n{driver.screen_text}"


@given(
    words=st.lists(st.sampled_from(["327", "1,549", "41%", "-2.25", "10/12", "top", "牛奶", "(68)."]), min_size=1),
    width=st.integers(1, 30),
)
def test_truncation_keeps_or_omits_each_number_whole(words, width):
    text = " ".join(words)
    line = truncate_line([(character, PLAIN) for character in text], width)
    assert measure_line(line) <= width
    assert cell_len(fit_text(text, width)) == width
    for truncated_text in (fit_text(text, width), "".join(span_text for span_text, _ in line)):
        numbers = re.findall(r"\d(?:[\d,./]*\d)?%?…?", truncated_text)
        assert set(numbers) <= {"327", "1,549", "41%", "2.25", "10/12", "68"}
        assert text.startswith(truncated_text.rstrip().removesuffix("…"))


@pytest.mark.slow
async def test_screens_at_42_columns_stack_panes_and_show_whole_names(expensive_store):
    async with run_test_app(expensive_store, "ann", "25", (42, 36), k=3) as driver:
        await driver.press_keys("space")
        top_name = expensive_store.catalogue.ids[driver.state.listing.products[0]]
        for screen_name in SCREENS:
            await driver.press_keys(get_screen_key(screen_name))
            for pane in driver.app.screen.query(".pane"):
                assert pane.outer_size.width >= 41, (screen_name, pane)
            if screen_name not in ("curve", "race", "average"):
                assert top_name in driver.screen_text, screen_name
            assert not re.search(r"┃\w*…", driver.screen_text), screen_name


@pytest.mark.parametrize("screen_name", SCREENS)
def test_footer_at_any_width_links_to_action_menu(screen_name):
    for width in range(len("M menu"), 200):
        footer = render_footer(SCREENS[screen_name].footer_labels, lambda _: "M", width)
        assert ACTIONS_BY_ID["menu"].handler in map(footer.find_action, range(width))


@pytest.mark.slow
async def test_every_action_at_42_columns_runs_with_mouse_only(expensive_store, monkeypatch):
    clicked_handlers = set()
    run_action = BaseScreen.run_action

    async def record_action(screen, handler, *arguments):
        clicked_handlers.add(handler)
        if handler == ACTIONS_BY_ID["menu"].handler:
            await run_action(screen, handler, *arguments)

    monkeypatch.setattr(BaseScreen, "run_action", record_action)
    # The menu stays open, so that one burst of clicks can select every row.
    monkeypatch.setattr(Menu, "close_and_call", lambda menu, callback: menu.app.call_later(callback))
    async with run_test_app(expensive_store, "ann", "25", (42, 100)) as driver:
        for screen_name, definition in SCREENS.items():
            if not definition.actions:
                continue
            await driver.press_keys(get_screen_key(screen_name))
            await driver.click_text("M menu")
            rows = driver.app.screen.query_one(MenuPane).content_region
            # A screen's own actions come first, and the global ones are the same on every screen.
            row_count = rows.height if screen_name == "cart" else 1 + 2 * len(definition.actions)
            positions = [(rows.x + 5 * (index % 2), rows.y + index) for index in range(row_count)]
            await driver.send_gesture(*create_clicks(*positions))
            assert {action.handler for action in definition.actions} <= clicked_handlers
            await driver.press_keys("escape")
    assert clicked_handlers == {action.handler for action in ACTIONS_BY_ID.values()}


async def test_header_at_80_and_42_columns_keeps_customer_id_and_selects_any_mode(ta_feng):
    async with run_test_app(ta_feng, size=(80, 24)) as driver:
        assert "#12345 (01749755)" in driver.screen_text.splitlines()[0]
        await driver.resize_terminal(42, 36)
        await driver.click_text("▾")
        await driver.click_text("affordable")
        assert re.search("01749755 .* AFFORDABLE", driver.screen_text.splitlines()[0])
        await driver.resize_terminal(80, 24)
        await driver.click_text(" swap ")
        assert driver.state.settings.mode == "swap"


async def test_timeline_click_keeps_current_cart_and_opens_other_trips(expensive_store):
    async with run_test_app(expensive_store, "ann", "15", (80, 24)) as driver:
        await driver.press_keys("space")
        await driver.click_text("◉")
        assert len(driver.state.cart) == 1
        for ellipsis_text, offset in (("trips …", len("trips ")), ("○… ", 1)):
            column, row = driver.find_text(ellipsis_text)
            await driver.send_gesture(*create_clicks((column + offset, row)))
            assert driver.app.screen.is_modal
            await driver.press_keys("escape")
        await driver.press_keys("T", "home", "enter", "right_square_bracket")
        await driver.click_text("○─◉")
        assert driver.state.trip.number == 1


async def test_scrollbar_drag_reaches_both_ends_without_moving_cursor(ta_feng):
    async with run_test_app(ta_feng, trip="2", size=(80, 24), reveal=True) as driver:
        await driver.press_keys("7")
        initial_text = driver.screen_text
        selected_product = driver.app.live_screen.get_selected_product()
        column, top_row = driver.find_text("▐")
        await driver.drag_mouse((column, top_row), (column - 9, 23))
        assert driver.screen_text.splitlines()[-4].endswith("▐│")
        assert "no. 1 " not in driver.screen_text
        await driver.drag_mouse(driver.find_text("▐"), (column, 0))
        assert driver.screen_text == initial_text
        assert driver.app.live_screen.get_selected_product() == selected_product


async def test_text_pane_longer_than_screen_scrolls_to_its_end(ta_feng):
    async with run_test_app(ta_feng, trip="2", size=(80, 24)) as driver:
        await driver.press_keys("6")
        last_alias = ta_feng.catalogue.get_alias(driver.state.opening_products[-1])
        assert last_alias not in driver.screen_text
        await driver.press_keys("end")
        assert last_alias in driver.screen_text


async def test_border_hint_click_runs_its_action(expensive_store):
    async with run_test_app(expensive_store, "ann", "25", (42, 36)) as driver:
        await driver.press_keys("7")
        await driver.click_text("earlier ─")
        assert "1 later" in driver.screen_text
        await driver.press_keys("8")
        assert "up-cf" not in driver.screen_text
        for _ in range(6):
            if "more →" in driver.screen_text:
                await driver.click_text("→")
        assert "up-cf" in driver.screen_text


@pytest.mark.slow
async def test_lesson_hint_click_at_42_columns_turns_page():
    lesson = load_lesson("tour", Settings(), {})
    async with run_test_app(None, None, None, (42, 36), lesson=lesson, data=DataSettings(data="example")) as driver:
        await driver.click_text("n continue")
        assert " · 2 of" in driver.screen_text
        await driver.click_text("N previous")
        assert " · 1 of" in driver.screen_text


async def test_footer_offers_only_keys_that_work(expensive_store):
    async with run_test_app(expensive_store, "ann", "next", (200, 40)) as driver:

        def get_footer_words():
            return set(driver.screen_text.splitlines()[-1].split())

        assert not get_footer_words() & {"step", "play", "undo", "reveal"}
        assert "accept" in get_footer_words()
        await driver.press_keys("left_square_bracket")
        assert get_footer_words() >= {"step", "play", "undo", "reveal"}
        await driver.press_keys(*["space"] * len(driver.state.trip.receipt))
        assert not get_footer_words() & {"step", "play"}
        await driver.press_keys(*["u"] * (1 + len(driver.state.trip.receipt)))
        assert "undo" not in get_footer_words()


def test_screenshot_with_any_non_xml_character_is_well_formed():
    code_points = [*range(0x20), *range(0xD7FF, 0xE001), *range(0xFDD0, 0xFDF0), 0xFFFE, 0xFFFF, 0x1FFFE, 0x10FFFF]
    text = "".join(map(chr, code_points))
    svg = f'<svg><text class="a" x="0" y="0" textLength="9">tea{text}</text></svg>'
    assert "".join(ElementTree.fromstring(correct_text_widths(svg).encode()).itertext()).startswith("tea")


async def test_screenshot_with_noncharacter_in_product_name_is_well_formed():
    name = "tea\ufffe\uffff<&"
    async with run_test_app(make_store([(0, "c", name), (1, "c", name)], {name: 5}), "c", "2", (80, 24)) as driver:
        assert "tea" in "".join(ElementTree.fromstring(driver.app.export_screenshot()).itertext())
