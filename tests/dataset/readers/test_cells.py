"""Tests of cell parsing, the reading options, and the error messages for invalid cells."""

import csv
import io
from datetime import date

import pytest

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.prices import Money
from tcnbr_tui.dataset.readers.dates import parse_times
from tcnbr_tui.dataset.store import day_to_date
from tcnbr_tui.errors import OptionError


def make_csv(**columns):
    """Return CSV text with `columns`. The date, customer and product default to constants."""
    row_count = len(next(iter(columns.values())))
    defaults = {"date": "2025-04-03", "customer": "c", "product": "p"}
    columns = {name: [value] * row_count for name, value in defaults.items()} | columns
    buffer = io.StringIO()
    csv.writer(buffer).writerows([columns, *zip(*columns.values(), strict=True)])
    return buffer.getvalue()


def test_open_store_clean_csv_builds_catalogue_and_receipts(clean_csv, load_store):
    store = load_store(clean_csv + "2025-04-17,007,0041,Rye loaf,bakery,3,2.50\n")
    assert (store.title, store.customers, store.purchases.trip_count) == ("shop", ["007", "NA"], 4)
    assert store.catalogue.ids == ["0041", "0052", "0063"]
    assert store.catalogue.prices.tolist() == [258, 120_475, 400]
    assert store.catalogue.names == ["Rye bread", "Gruyère", "Pâté"]
    assert store.purchases.item_quantity[store.purchases.get_item_indices(store.get_customer_trips(0))].tolist() == [
        2,
        1,
        4,
    ]


def test_basket_column_splits_day_unless_disabled(load_store):
    content = make_csv(receipt_no=["1", "2", "1"], total=[1, 1, 1])
    assert [load_store(content, columns=columns).purchases.trip_count for columns in (None, "basket=")] == [2, 1]


def test_open_store_non_purchase_rows_are_counted_by_reason(load_store):
    store = load_store(
        make_csv(
            date=["2025-04-03"] * 8 + ["", "Total"],
            customer=["c"] * 9 + [""],
            product=[*"abcdefg", "", "p", ""],
            quantity=[1, -1, 1, 0, "", 1, 1, 1, 1, 5],
            total=[5, 5, "(5)", 0, 5, 0, "n/a", 5, 5, 30],
        )
    )
    reasons = ["row of totals", "no product", "no date", "no quantity", "quantity of zero", "no price", "price of zero"]
    assert (store.line_count, store.dropped_lines) == (1, dict.fromkeys(reasons, 1) | {"return or refund": 2})


@pytest.mark.slow
@pytest.mark.parametrize("name", ["[b]Tea[/b]", "=1+1", "烏龍茶", "Café ✅", "a\nb", "\x1b[31mred", '12" pie', "NA"])
def test_parse_labels_special_characters_are_preserved(load_store, name):
    store = load_store(make_csv(name=[name], customer=[name], total=[1]))
    assert store.catalogue.names == store.customers == [name]


@pytest.mark.slow
@pytest.mark.parametrize(
    "cell",
    [
        *("2025-04-23", "2025/4/23", "20250423", "2025年4月23日", "23.04.2025", "4/23/2025", "4/23/25 11:59 PM"),
        *("23 Apr 2025", "23-APR-25", "Wednesday, April 23rd, 2025", "Wed Apr 23 10:00:00 UTC 2025", "45770"),
        *("2025-04-23T23:30:00-08:00", "2025-04-23 00:00:00.000", "2025-04-23T01:00:00Z", "1745400000"),
        "٢٠٢٥-٠٤-٢٣ ١٠:٣٠",
    ],
)
def test_parse_dates_supported_format_gives_date(load_store, cell):
    assert day_to_date(int(load_store(make_csv(date=[cell], total=[1])).purchases.trip_day[0])) == date(2025, 4, 23)


def test_parse_times_gives_fraction_of_day():
    hours_by_text = {
        "": 0,
        "2025-04-23": 0,
        "9:30": 9.5,
        "4/23/25 12:30 AM": 0.5,
        "12:00 p.m.": 12,
        "1:00:36 PM": 13.01,
    }
    assert 24 * parse_times(list(hours_by_text)) == pytest.approx(list(hours_by_text.values()))


@pytest.mark.parametrize(
    ("order", "expected_date"), [("dmy", date(2003, 2, 1)), ("mdy", date(2003, 1, 2)), ("ymd", date(2001, 2, 3))]
)
def test_parse_dates_ambiguous_order_requires_option(load_store, get_load_error, order, expected_date):
    content = make_csv(date=["01/02/03"], total=[1])
    assert f"--date-order {order}" in get_load_error(content)
    assert day_to_date(load_store(content, date_order=order).next_day - 1) == expected_date


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cell", "expected_cents", "symbol"),
    [
        *((text, 123_450, "") for text in ("1234.5", "1,234.50", "1.234,50", "1\xa0234,5", "1'234.50", "1.2345E+03")),
        ("１２.５", 1250, ""),
        (".5", 50, ""),
        ("1,23,456.5", 12_345_650, ""),
        ("$1.50", 150, "$"),
        ("1,50 €", 150, "€"),
        ("CHF 1.50", 150, "CHF"),
    ],
)
def test_parse_numbers_supported_format_gives_price(load_store, cell, expected_cents, symbol):
    store = load_store(make_csv(total=[cell]))
    assert (store.catalogue.prices.tolist(), store.money) == ([expected_cents], Money(symbol, 2))


def test_decimal_mark_is_inferred_across_columns_or_required(load_store, get_load_error):
    assert "--decimal-mark point or --decimal-mark comma" in get_load_error(make_csv(total=["1.250"]))
    assert load_store(make_csv(total=["1.250"]), decimal_mark="point").catalogue.prices.tolist() == [125]
    assert load_store(make_csv(total=["1.250"], quantity=["2,0"])).catalogue.prices.tolist() == [625]
    assert load_store(make_csv(total=["0,125"])).money.decimals == 3


@pytest.mark.parametrize(("currency", "symbol"), [("auto", "$"), ("none", ""), ("kr", "kr")])
def test_currency_option_sets_symbol(load_store, currency, symbol):
    assert load_store(make_csv(total=["$4.00"]), currency=currency).money == Money(symbol, 0)


def test_plain_price_requires_basis_only_when_ambiguous(load_store, get_load_error):
    content = make_csv(quantity=[1, 2], price=[10, 10])
    assert "line 3" in get_load_error(content)
    assert "--price-is unit or --price-is total" in get_load_error(content)
    assert [load_store(content, price_is=basis).catalogue.prices[0] for basis in ("unit", "total")] == [10, 8]
    assert load_store(make_csv(quantity=[1, -2], price=[10, 10])).catalogue.prices[0] == 10
    assert load_store(make_csv(quantity=[2], price=[10], total=[20])).catalogue.prices[0] == 10


def test_cost_basis_determines_margins(load_store, get_load_error):
    content = make_csv(product=["a", "a", "b"], quantity=[2, 1, 1], unit_price=[10, 10, 7], cost=[8, "", ""])
    assert "--cost-is" in get_load_error(content)
    assert [load_store(content, cost_is=basis).catalogue.margins.tolist() for basis in ("unit", "total")] == [
        [2, 0],
        [6, 0],
    ]
    assert load_store(make_csv(total=[1], cost=[""])).catalogue.margins is None


def test_weighed_product_costs_one_median_portion(load_store):
    store = load_store(make_csv(quantity=[10_000, 12_000], total=[25.5, 30.5]))
    assert (store.catalogue.prices.tolist(), store.purchases.item_quantity.tolist()) == ([2800], [2])


@pytest.mark.parametrize(
    "columns",
    [
        "date=When, customer=who,product=3,total=Paid, net",
        {"date": "When", "customer": "Who", "product": "What", "total": "Paid, net"},
    ],
)
def test_columns_option_assigns_unrecognised_names(load_store, get_load_error, columns):
    content = 'Report\nWhen,Who,What,price,"Paid, net"\n2025-04-03,c,p,9,7\n'
    assert "'When', 'Who', 'What'" in get_load_error(content)
    assert "--columns date=COLUMN,customer=COLUMN,product=COLUMN" in get_load_error(content)
    assert load_store(content, columns=columns).catalogue.prices.tolist() == [7]


def test_product_column_beside_sku_becomes_name(load_store):
    catalogue = load_store(make_csv(product=["Tea"], sku=["17"], amount=[3])).catalogue
    assert (catalogue.ids, catalogue.names) == (["17"], ["Tea"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("date,customer,product,total\n", "no purchases"),
        (make_csv(total=[0]), "price of zero: 1"),
        (
            make_csv(total=[1], product=["4.71009E+12"]),
            "line 2: '4.71009E+12' in column 'product' is an ID that a spread",
        ),
        (
            make_csv(total=[1, 1], date=["2025-04-03", "2025-02-30"]),
            "line 3: '2025-02-30' in column 'date' is not a date",
        ),
        (make_csv(total=[1], date=["April 2025"]), "is not a date"),
        (make_csv(total=[1, 1], date=["17", "2025-04-03"]), "line 2: '17' in column 'date' is not a date"),
        (
            make_csv(total=[1, 1], date=["13/01/2025", "01/13/2025"]),
            "line 3: '01/13/2025' in column 'date' rules out dmy",
        ),
        (make_csv(total=["1.5", "1,5"]), "No single --decimal-mark fits"),
        (make_csv(total=[1, "1.2k"], name=["two\nlines", "b"]), "line 4: '1.2k' in column 'total' is not a number"),
        (make_csv(total=["inf"]), "is not a number"),
        (make_csv(total=["$1", "€1"]), "line 3: '€1' in column 'total' is not in $"),
        (make_csv(total=[4710000000017]), "over the limit"),
        (make_csv(total=[1], quantity=["1e-320"]), "over the limit"),
        (make_csv(total=[1], quantity=[4710000000017]), "over the limit"),
        (make_csv(total=[1], amount=[1]), "--columns quantity=amount or --columns total=amount"),
        (make_csv(total=[1], Total=[2]), "--columns total=4"),
        (make_csv(total=[1]) + "2025-04-04,c", "line 3 has 2 fields, but the header has 4"),
        (make_csv(total=[1]) + "2025-04-04,c,p,1,20\n", "line 3 has 5 fields"),
        (make_csv(total=[1]) + '2025-04-04,c,p,"1\n2025-04-05,c,p,1\n', "line 3 has a quotation mark"),
    ],
)
def test_open_store_invalid_input_error_names_cause(get_load_error, content, message):
    assert message in get_load_error(content)


def test_data_settings_round_trip_through_text():
    options = {"columns": {"Unit_Price": "Paid,\nnet", "basket": None}, "currency": "€", "encoding": "Latin-1"}
    for settings in DataSettings(), DataSettings().replace_values(options | {"sheet": "May 2025", "date_order": "DMY"}):
        assert DataSettings().replace_values(settings.format_values()) == settings
        assert all(text.isprintable() and text for text in settings.format_values().values())


@pytest.mark.parametrize(
    "options", [{"columns": "colour=x"}, {"columns": "date"}, {"encoding": "hex"}, {"currency": "\x1b["}, {"sep": ";"}]
)
def test_data_settings_invalid_option_raises_option_error(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        DataSettings().replace_values(options)
