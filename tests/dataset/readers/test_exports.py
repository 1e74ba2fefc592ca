"""Tests on fixture files that have the structure of real exports."""

import json
import shutil
from pathlib import Path

import pytest

from tcnbr_tui.dataset.prices import Money
from tcnbr_tui.dataset.sources import open_store
from tcnbr_tui.errors import DataError

FILES_DIRECTORY = Path(__file__).parents[1] / "files"
COLUMN_POSITIONS = "date=1,customer=2,product=3,quantity=4,unit-price=5"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "columns", "expected"),
    [
        ("positions.csv", COLUMN_POSITIONS, {"lines": 24}),
        ("no-header.txt", "customer=1,basket=2,product=3,date=4,unit-price=3", {"lines": 12}),
        ("recbole.inter", None, {"lines": 12, "prices": {"15": 15, "25": 25}}),
        ("shopify.csv", None, {"lines": 12, "trips": 6, "prices": {"Oat bar": 2.5, "Green tea": 4, "Plum jam": 6}}),
        ("blank-sku.csv", None, {"lines": 12, "prices": {"Oat bar": 2.5, "Green tea": 4, "Plum jam": 6}}),
        ("quantity-name.csv", None, {"prices": {"MILK": 1}}),
        ("return-name.csv", None, {"prices": {"MILK": 1}, "dropped": {"return or refund": 1}}),
        ("line-ids.csv", None, {"trips": 2}),
        ("line-numbers.csv", "product=Product", {"prices": {"Milk": 1, "TV": 500}}),
        ("not-ta-feng.csv", None, {"prices": {"X": 1.5}, "currency": ""}),
        ("total-disagrees.csv", None, {"prices": {"K0": 60, "K1": 150, "K2": 190}}),
        ("discount.csv", None, {"prices": {"MILK": 1}}),
        ("kilos.csv", None, {"trip_totals": [4, 4]}),
        ("grams.csv", None, {"trip_totals": [4.6, 4.6]}),
        ("five-for-two.csv", None, {"prices": {"X": 1.5, "Y": 0.4}}),
        ("small-prices.csv", None, {"distinct_prices": [0.0042, 0.0051, 0.0149, 0.0151, 0.0249, 0.0508]}),
        ("void.csv", None, {"trip_totals": [1, 1], "dropped": {"void or coupon": 2}}),
        ("walk-ins.csv", None, {"customers": 12, "dropped": {"walk-in": 280}}),
        ("receipt-order.csv", None, {"trip_totals": [1, 2, 3]}),
        ("shift-jis.csv", None, {"prices": {"牛乳": 150, "食パン": 250}}),
        ("price-rise.csv", None, {"lines": 3, "prices": {"EGG": 4}}),
        ("day-numbers.csv", None, {"lines": 12, "trips": 6, "prices": {"150": 1.5, "250": 2.5}, "has_dates": False}),
        ("no-prices.csv", "price=", {"lines": 12, "trips": 6, "distinct_prices": [1], "has_dates": True}),
        ("no-dates.csv", "price=", {"lines": 12, "trips": 6, "has_dates": False}),
        ("two-tables", None, {"lines": 12, "customers": 2, "trips": 6}),
    ],
)
def test_open_store_export_gives_expected_summary(summarize_store, name, columns, expected):
    expected = {"dropped": {}} | expected
    assert summarize_store(open_store(FILES_DIRECTORY / "exports" / name, columns=columns), expected) == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (
            "exports/order-total.csv",
            "'Total' is the same on every line of an order.*--columns price=.*--price-is total",
        ),
        ("exports/line-numbers.csv", "--columns product=Product if 'Item No' numbers the lines"),
        ("exports/two-currencies.csv", "'USD' .* a different currency from 'JPY'"),
        ("exports/no-prices.csv", "price= for none"),
        ("spreadsheet-damaged.csv", r"4.71059E\+12.* merges different IDs. Export the data again"),
        ("ambiguous-dates.csv", "--date-order dmy or --date-order mdy"),
    ],
)
def test_open_store_ambiguous_export_raises_data_error(name, message):
    with pytest.raises(DataError, match=message):
        open_store(FILES_DIRECTORY / name)


@pytest.mark.slow
def test_open_store_ta_feng_variants_give_same_store(snapshot_store, tmp_path):
    published = open_store(FILES_DIRECTORY / "kaggle.csv")
    assert (published.line_count, len(published.catalogue), published.purchases.trip_count) == (168, 150, 27)
    for path in (
        FILES_DIRECTORY / "european.csv",
        FILES_DIRECTORY / "original",
        shutil.make_archive(tmp_path / "a", "zip", FILES_DIRECTORY / "original"),
    ):
        store = open_store(path)
        assert (snapshot_store(store), store.money) == (snapshot_store(published), Money("NT$"))


def test_open_store_small_shop_gives_expected_summary(summarize_store):
    prices = {"Milk [organic]": 1.2, "Crème fraîche [/b]": 2.35, "台灣烏龍茶": 4, "=1+1 offer": 2.35}
    expected = {"customers": 2, "trips": 5, "prices": prices, "dropped": {"no customer": 1, "return or refund": 1}}
    assert summarize_store(open_store(FILES_DIRECTORY / "own-shop.csv"), expected) == expected


def test_data_command_reports_columns_and_first_lines(cli):
    path = FILES_DIRECTORY / "exports" / "line-ids.csv"
    report = json.loads(cli("data", "--data", path, "--format", "json").stdout)
    assert report["columns"] == {
        "date": "date",
        "customer": "customer",
        "product": "product",
        "unit-price": "unit price",
    }
    assert (report["ignored_columns"], report["encoding"]) == (["transaction_id"], "ascii")
    expected_first_line = {
        "date": "2025-01-01",
        "customer": "A",
        "product": "GUM",
        "quantity": 1,
        "unit_price": 1,
        "total": 1,
    }
    assert report["first_lines"][0] == expected_first_line
    lines = [" ".join(line.split()) for line in cli("data", "--data", path).stdout.splitlines()]
    assert {"unit-price unit price", "Ignored transaction_id", "2025-01-01 A MILK 1 2 2"} <= set(lines)


def test_how_read_summarises_roles_and_dropped_lines():
    store = open_store(FILES_DIRECTORY / "exports" / "return-name.csv")
    assert store.is_freshly_parsed
    assert store.how_read == [
        "Read date, customer from 'Customer ID', product from 'SKU', quantity from 'Sales Qty', "
        "unit-price from 'Unit Price'.",
        "Left out 1 line of return-name (return or refund: 1).",
    ]
    assert not open_store("example").is_freshly_parsed
