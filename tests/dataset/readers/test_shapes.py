"""Tests of JSON, basket cells, joined IDs, sheets, weekdays, spellings and bad lines."""

import io
import json

import pandas as pd
import pytest

from tcnbr_tui.dataset.sources import open_store, save_lines
from tcnbr_tui.errors import DataError

BASKETS = {"a": [[1, 2], [2]], "b": [[3], [1, 3], [2]]}
BASKETS_CSV = "user,order number,product\na,1,1\na,1,2\na,2,2\nb,1,3\nb,2,1\nb,2,3\nb,3,2\n"


def format_json_lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def format_nested_orders(shop):
    orders = [
        {
            "id": order_id,
            "created_at": lines.date.iloc[0],
            "customer": {"id": lines.customer.iloc[0]},
            "tags": ["new"],
            "line_items": lines[["product_id", "name", "quantity", "unit_price"]]
            .reset_index(names="id")
            .to_dict("records"),
        }
        for order_id, lines in shop.groupby("order_id")
    ]
    return json.dumps({"page": 1, "orders": orders})


def make_workbook(**frames):
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        for name, frame in frames.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return content.getvalue()


@pytest.mark.slow
@pytest.mark.parametrize(
    "format_shop",
    [
        lambda shop: shop.to_json(orient="records"),
        lambda shop: shop.to_json(orient="records", lines=True).encode("utf-16"),
        lambda shop: f"```json\n{shop.to_json(orient='records', indent=2)}\n```\n",
        lambda shop: f"```csv\n{shop.to_csv(index=False)}```\n",
        lambda shop: shop.add_prefix("[").add_suffix("]").to_csv(index=False),
        format_nested_orders,
    ],
)
def test_open_store_text_shape_gives_true_shop(shop, load_store, list_receipts, format_shop):
    store = load_store(format_shop(shop))
    assert (list_receipts(store), store.dropped_lines) == (list_receipts(open_store(shop)), {})


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(BASKETS),
        json.dumps({customer: [[-1], *baskets, [-1]] for customer, baskets in BASKETS.items()}),
        json.dumps({"train": {"a": BASKETS["a"]}, "test": {"b": BASKETS["b"]}}),
        format_json_lines({customer: baskets} for customer, baskets in BASKETS.items()),
    ],
)
def test_json_baskets_give_same_store_as_csv(load_store, snapshot_store, content):
    assert snapshot_store(load_store(content)) == snapshot_store(load_store(BASKETS_CSV, columns="price="))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"date": 1},]', "is not valid JSON"),
        ('{"date": 1}\n{"date": 2},{"date": 3}\n', "line 2 is not valid JSON"),
        ('// export\n[{"date": 1}]', "is not valid JSON"),
        ('{"a": [1, 2]}', "unsupported shape"),
        ('{"a": [[1]], "a": [[2]]}', "the key 'a' twice"),
        ('{"a": [[1]]}\n{"a": [[2]]}', "several lists of baskets for customer 'a'"),
        ('{"a": [[[1]]]}', "customer 'a', basket 1: '[…]' in column 'product' is a list"),
        ("[" * 100_000, "too many levels"),
    ],
    ids=lambda value: value[:30],
)
def test_json_invalid_document_error_names_cause(get_load_error, content, message):
    assert message in get_load_error(content)


def test_json_baskets_of_one_customer_in_two_files_are_rejected(tmp_path):
    (tmp_path / "history.json").write_text(json.dumps(BASKETS))
    (tmp_path / "future.json").write_text('{"b": [[1]]}')
    with pytest.raises(DataError, match="both have baskets of customer 'b'"):
        open_store(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("format_cell", "flags"),
    [("|".join, "--item-separator '|'"), (str, "--item-separator ,"), (" ".join, "--item-separator space")],
)
def test_basket_cells_with_parallel_amounts_give_true_shop(
    shop, open_with_first_choices, list_receipts, format_cell, flags
):
    trips = shop.astype(str).groupby(["order_id", "date", "customer"])[["product_id", "quantity", "unit_price"]]
    store, chosen_flags = open_with_first_choices(trips.agg(lambda cells: format_cell(list(cells))).reset_index())
    assert (chosen_flags, list_receipts(store)) == ([flags], list_receipts(open_store(shop)))


def test_basket_cells_with_one_total_require_no_prices(shop, open_with_first_choices):
    trips = shop.groupby(["date", "customer"]).agg(items=("name", ", ".join), total=("unit_price", "sum"))
    store, flags = open_with_first_choices(trips)
    assert (flags, store.line_count) == (["--item-separator ,", "--columns price="], len(shop))


def test_product_names_with_commas_are_not_baskets(shop):
    lines = shop.drop_duplicates("order_id").drop(columns="product_id")
    assert "Tea, large" in open_store(lines.assign(name=lines.name + ", large")).catalogue.ids


def test_columns_option_joins_customer_and_basket_ids(shop, list_receipts):
    lines = shop.assign(Name="C", customer=shop.customer.str[1], till=shop.order_id % 2, order_id=shop.order_id // 2)
    store = open_store(lines, columns="customer=Name+customer,basket=till+order_id")
    assert list_receipts(store) == list_receipts(open_store(shop.assign(customer="C+" + lines.customer)))
    with pytest.raises(DataError, match="only an ID or a name can have several"):
        open_store(lines, columns="total=till+order_id")


def test_workbook_overlapping_sheets_require_option(shop, load_store, get_load_error, list_receipts):
    content = make_workbook(Jan=shop[:50], Feb=shop[40:].iloc[:, ::-1])
    assert "share 10 lines. Pass --sheet Feb or --sheet Jan or --sheet all." in get_load_error(content)
    store = load_store(content, sheet="all")
    assert (list_receipts(store), store.dropped_lines) == (
        list_receipts(open_store(shop)),
        {"also on another sheet": 10},
    )


def test_workbook_sheet_of_returns_requires_option(shop, get_load_error):
    assert "may not all be sales" in get_load_error(make_workbook(Sales=shop[3:], Returns=shop[:3]))


def test_workbook_uncalculated_unused_column_is_ignored(shop, load_store):
    assert load_store(make_workbook(Sales=shop.assign(margin="=1+2"))).line_count == len(shop)


@pytest.mark.slow
@pytest.mark.parametrize(
    "cell",
    [
        *("2025/03/18 (Tue)", "18.03.2025 Tuesday", "2025-03-18 10:30 Tue", "Di., 18.03.2025", "mar. 18/03/2025"),
        *(
            "2025/03/18(火) 10:30",
            "2025年3月18日 星期二",
            "2025/3/18 週二 下午 03:15",
            "2025. 3. 18. (화)",
            "Tu 18th Mar 25",
        ),
    ],
)
def test_parse_dates_weekday_is_ignored(shop, cell):
    assert open_store(shop[:1].assign(date=cell)).reading_report.first_lines[0]["date"] == "2025-03-18"


@pytest.mark.parametrize(
    ("ids", "expected_ids"), [(["7", "7.0", "8.00", "nan"], ["7", "8"]), (["7", "7.0", "7.5"], ["7", "7.0", "7.5"])]
)
def test_parse_labels_float_ids_merge_unless_points_matter(shop, ids, expected_ids):
    assert open_store(shop[: len(ids)].assign(customer=ids)).customers == expected_ids


def test_category_spellings_merge_into_most_frequent(shop):
    lines = shop[:6].assign(
        product_id=range(6), name=None, category=["FOOD", "Food", "Food", "Ｆｏｏｄ", "food.", "Home"]
    )
    assert open_store(lines).catalogue.category_names == ["Food", "Home"]


def test_ids_that_differ_in_case_stay_apart_with_note(shop):
    store = open_store(shop[:2].assign(customer=["ab", "AB"]))
    assert "are different customers: 'AB' and 'ab'" in store.reading_report.notes[0]


def test_saved_parquet_keeps_spellings_of_earlier_reader(shop, snapshot_store, tmp_path):
    lines = shop[:2].assign(customer=["7", "7.0"], category=["Food", "FOOD"], product_id=[1, 2])
    saved_store = save_lines(lines, tmp_path / "shop.parquet", reader_version=1)
    assert saved_store.customers == ["7", "7.0"]
    assert snapshot_store(open_store(tmp_path / "shop.parquet")) == snapshot_store(saved_store)


@pytest.mark.parametrize("footer", ["Total,,,,,,,190\n", ",,,,Grand total:,,,190\n", "Total,190\n"])
def test_footer_of_totals_is_counted_as_such(shop, load_store, footer):
    assert load_store(shop.to_csv(index=False) + footer).dropped_lines == {"row of totals": 1}


def test_subtotal_rows_are_not_products(shop):
    lines = shop.assign(total=shop.quantity * shop.unit_price)
    subtotals = lines.groupby(["order_id", "date", "customer"], as_index=False).total.sum().assign(name="Subtotal")
    assert open_store(pd.concat([lines, subtotals])).dropped_lines == {"row of totals": 40}
    assert "Total" in open_store(lines.replace("Tea", "Total")).catalogue.names


def test_bad_lines_skip_counts_each_cause(shop, load_store, get_load_error):
    bad_lines = [
        "1,2025-03-01,C1,101",
        "1,2025-03-01,C1,101,Tea,Drinks,3,1,9",
        "1,soon,C1,101,Tea,Drinks,3,1",
        "1,2025-03-01,C1,101,Tea,Drinks,#REF!,1",
        "1,2025-03-01,C1,101,Tea,Drinks,3,4710000000017",
    ]
    content = shop.to_csv(index=False) + "\n".join(bad_lines)
    assert "has 4 fields, but the header has 8. Correct the file, or pass --bad-lines skip (2 of" in get_load_error(
        content
    )
    store = load_store(content, bad_lines="skip")
    expected = {"wrong number of fields": 2, "invalid date": 1, "invalid number": 1, "over the limit": 1}
    assert (store.line_count, store.dropped_lines) == (len(shop), expected)


def test_bad_lines_skip_applies_to_json_lines(shop, load_store, get_load_error):
    content = shop.to_json(orient="records", lines=True) + '{"order_id": 5'
    assert f"line {len(shop) + 1} is not valid JSON" in get_load_error(content)
    assert load_store(content, bad_lines="skip").dropped_lines == {"invalid JSON": 1}


def test_bad_lines_skip_does_not_hide_unclosed_quote(shop, get_load_error):
    content = shop.to_csv(index=False).replace("Tea", '"Tea', 1)
    assert "quotation mark that is not closed" in get_load_error(content, bad_lines="skip")
