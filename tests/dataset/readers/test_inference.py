"""Tests of role assignment by column name, and of the heuristics that validate roles against the values."""

import re

import pandas as pd
import pytest

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.readers.joins import build_log
from tcnbr_tui.dataset.readers.tables import convert_dataframe


def expand_csv(text):
    """Expand the compact notation of the test cases: " / " is a line break, and D1 is 2025-01-01."""
    return re.sub(r"\bD(\d)\b", r"2025-01-0\1", text).replace(" / ", "\n") + "\n"


def make_dominant_customer_csv(dominant_id, receipts_per_day):
    """Return a log of five customers with two receipts each, and `dominant_id` with 60 receipts."""
    lines = ["date,customer,receipt,product,total"]
    lines += [f"2025-01-0{day},c{customer},{customer}{day},p,1" for customer in range(1, 6) for day in (1, 2)]
    for receipt in range(60):
        day_index, month_index = divmod(receipt // receipts_per_day, 9)
        lines.append(f"2025-0{1 + month_index}-0{1 + day_index},{dominant_id},r{receipt},p,1")
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("date", "order date, invoice date, timestamp, t_dat, Belegdatum, Posting Date, created_at"),
        ("customer", "customer ID, user ID, household, member, card number, Kundennummer, Email (Billing)"),
        ("product", "product ID, SKU, barcode, stock code, item, name, itemDescription, article_id"),
        ("quantity", "qty, units, Units Purchased, No. of Units, Qty Shipped, Net Quantity, QUANTITYORDERED"),
        ("total", "line total, sales value, revenue, Net Sales, purchaseamount, amount, Gesamtpreis"),
        ("unit-price", "unit price, PRICEEACH, Price per unit (EUR), Prix unitaire"),
        ("unit-cost", "unit cost"),
        ("total-cost", "total cost, COGS"),
        ("name", "product name, description, name, Artikelbezeichnung"),
        ("category", "subclass, category, department, Sub-Category"),
        ("basket", "basket ID, receipt, order ID, invoice, transaction ID, Order #"),
    ],
)
def test_assign_roles_known_name_gets_role(role, names):
    for name in names.split(", "):
        header = {key: key for key in ("date", "customer", "product", "quantity", "total")} | {role: name}
        cells = [{"date": "2025-01-01", "name": "Tea"}.get(key, "1") for key in header]
        table = convert_dataframe("shop", pd.DataFrame([cells], columns=list(header.values())))
        assert build_log([table], [], DataSettings()).columns[role].name == name


INFERRED_CASES = {
    "quantity column inferred from price and total": (
        "date,customer,product,Kpl,unit price,total / D1,a,M,6,1,6 / D2,a,M,1,1,1",
        {"prices": {"M": 1}, "quantities": [6, 1]},
    ),
    "quantity derived from price and total": (
        "date,customer,product,unit price,total / D1,a,M,1,6 / D2,a,M,1,1",
        {"prices": {"M": 1}, "quantities": [6, 1]},
    ),
    "price independent of quantity": (
        "date,customer,product,qty,price / D1,a,M,1,2 / D2,a,M,2,2 / D3,a,M,3,2 / D4,a,M,4,2",
        {"prices": {"M": 2}},
    ),
    "price proportional to quantity": (
        "date,customer,product,qty,price / D1,a,M,1,2 / D2,a,M,2,4 / D3,a,M,3,6 / D4,a,M,4,8",
        {"prices": {"M": 2}},
    ),
    "paid price overrides unit price": (
        "date,customer,product,Unit Price,Price Paid / D1,a,M,2,1",
        {"prices": {"M": 1}},
    ),
    "order fields on first row only": (
        "order,date,customer,product,qty,price,total / 1,D1,a,G,2,1,502 / 1,,,TV,1,500, / 2,D2,a,G,3,1,3",
        {"prices": {"G": 1, "TV": 500}, "trips": 2},
    ),
    "running total": (
        "date,customer,product,total / D1,a,G,1 / D1,a,TV,501 / D2,a,TV,500 / D2,a,G,501 / D3,a,G,1 / D3,a,J,3",
        {"prices": {"G": 1, "TV": 500, "J": 2}},
    ),
    "receipts sorted by price": (
        "date,customer,product,total / D1,a,G,1 / D1,a,TV,500 / D2,a,J,2 / D2,a,TV,500 / D3,a,G,1 / D3,a,J,2",
        {"prices": {"G": 1, "TV": 500, "J": 2}},
    ),
    "uniform prices": (
        "date,customer,product,total / D1,a,G,1 / D1,a,H,1 / D2,a,G,1 / D2,a,J,1",
        {"distinct_prices": [1]},
    ),
    "grams priced per kilogram": (
        "date,customer,product,qty,unit price,total / D1,a,H,250,14.4,3.6 / D2,a,H,500,14.4,7.2 / D3,a,H,250,14.4,3.6",
        {"prices": {"H": 3.6}, "quantities": [1, 2, 1]},
    ),
    "bulk quantity of a low-priced product": (
        "date,customer,product,qty,total / D1,a,PEN,72,36 / D1,a,INK,1,2.5",
        {"prices": {"PEN": 0.5, "INK": 2.5}},
    ),
    "prices with three decimals": (
        "date,customer,product,unit price / D1,a,A,1.459 / D2,a,B,1.461 / D3,a,C,1.4620",
        {"distinct_prices": [1.459, 1.461, 1.462]},
    ),
    "partial void": (
        "date,customer,product,qty,total / D1,a,M,3,3 / D1,a,M,-1,-1",
        {"prices": {"M": 1}, "quantities": [2], "dropped": {"void or coupon": 1}},
    ),
    "void matched by price": (
        "date,customer,product,total / D1,a,TV,500 / D1,a,TV,-500 / D1,a,TV,50",
        {"prices": {"TV": 50}, "dropped": {"void or coupon": 2}},
    ),
    "coupon": (
        "date,customer,product,total / D1,a,J,4 / D1,a,J,-1",
        {"prices": {"J": 3}, "dropped": {"void or coupon": 1}},
    ),
    "return on a later trip": (
        "date,customer,product,total / D1,a,TV,500 / D2,a,TV,-500",
        {"prices": {"TV": 500}, "dropped": {"return or refund": 1}},
    ),
    "status column": (
        "date,customer,product,total,type / D1,a,M,1,Sale / D1,a,TV,9,Sale / D1,a,TV,9,Void / D2,a,R,5,cancelled",
        {"prices": {"M": 1}, "dropped": {"void or coupon": 2, "cancelled or not a sale": 1}},
    ),
    "placeholder product ID": (
        "date,customer,sku,name,total / D1,a,N/A,Tea,1 / D1,a,N/A,TV,500 / D1,a,7,Jam,2 / D2,a,,Jam,2",
        {"prices": {"Tea": 1, "TV": 500, "Jam": 2}, "trip_totals": [503, 2]},
    ),
    "name column of customer names": (
        "date,customer,name,product,total / D1,a,Al,Tea,1 / D1,a,Al,TV,9 / D2,b,Bo,Tea,1 / D2,b,Bo,TV,9",
        {"prices": {"Tea": 1, "TV": 9}},
    ),
    "anonymous customer IDs": (
        "date,customer,product,total / D1,Walk-in Customer,T,1 / D1,GUEST,T,1 / D1,a,T,1",
        {"customers": 1, "dropped": {"walk-in": 2}},
    ),
    "receipts ordered by time": (
        "date,time,customer,receipt,product,total / D1,1800,a,1,X,3 / D1,930,a,2,Y,2",
        {"trip_totals": [2, 3]},
    ),
    "receipts ordered by number": (
        "date,customer,receipt,product,total / D1,a,R10,X,3 / D1,a,R9,Y,1 / D1,a,R9,Z,0.5",
        {"trip_totals": [1.5, 3]},
    ),
    "weekday in date column": ("Day,Time,customer,product,total / Mon,D6 10:00,a,p,1", {"has_dates": True}),
    "currency column": ("date,customer,product,total,Currency / D1,a,T,1,usd / D2,a,T,1,USD", {"currency": "USD"}),
}


@pytest.mark.slow
@pytest.mark.parametrize(("text", "expected"), INFERRED_CASES.values(), ids=INFERRED_CASES)
def test_open_store_infers_meaning_from_values(load_store, summarize_store, text, expected):
    expected = {"dropped": {}} | expected
    assert summarize_store(load_store(expand_csv(text)), expected) == expected


AMBIGUOUS_CASES = {
    "unknown column stabilises prices": (
        "date,customer,product,Kpl,total / D1,a,M,6,6 / D2,a,M,1,1 / D3,a,M,2,2",
        {"quantity=Kpl": {"M": 1}, "quantity=": {"M": 3}},
    ),
    "unknown column has returns": (
        "date,customer,product,Kpl,unit price / D1,a,M,1,1 / D2,a,TV,-1,500 / D3,a,M,1,1",
        {"quantity=Kpl": {"M": 1}, "quantity=": {"M": 1, "TV": 500}},
    ),
    "total in cents": (
        "date,customer,product,qty,each_price,total / D1,a,G,2,1.5,300",
        {"total=total": {"G": 150}, "unit-price=each_price": {"G": 1.5}},
    ),
    "order total identified by name": (
        "date,customer,product,order total / D1,a,G,502 / D1,a,TV,502",
        {"price=": {"G": 1, "TV": 1}},
    ),
    "line numbers in steps of ten": (
        "date,customer,Item,Title,total / D1,a,10,Tea,1 / D1,a,20,TV,500 / D2,a,10,Jam,2 / D2,a,20,Gum,3",
        {"product=Title": {"Tea": 1, "TV": 500, "Jam": 2, "Gum": 3}, "product=Item": {"Jam": 2, "Gum": 252}},
    ),
    "order IDs without dates": ("user,order_id,product,total / 1,10,a,1 / 1,12,b,2", {}),
}


@pytest.mark.slow
@pytest.mark.parametrize(("text", "prices_by_option"), AMBIGUOUS_CASES.values(), ids=AMBIGUOUS_CASES)
def test_ambiguous_log_error_suggests_working_options(
    load_store, get_load_error, summarize_store, text, prices_by_option
):
    assert "--columns" in get_load_error(expand_csv(text))
    for columns, prices in prices_by_option.items():
        assert f"--columns {columns}" in get_load_error(expand_csv(text))
        assert summarize_store(load_store(expand_csv(text), columns=columns), ["prices"]) == {"prices": prices}


def test_suggested_columns_option_preserves_existing_roles(get_load_error):
    assert "--columns customer=Who,unit-price=COLUMN" in get_load_error(
        expand_csv("date,Who,product / D1,a,p"), columns="customer=Who"
    )


@pytest.mark.slow
@pytest.mark.parametrize(("dominant_id", "receipts_per_day"), [("0", 1), ("999999", 1), ("C0000", 1), ("1", 10)])
def test_anonymous_customer_is_dropped_unless_disabled(load_store, dominant_id, receipts_per_day):
    assert load_store(make_dominant_customer_csv(dominant_id, receipts_per_day)).dropped_lines == {"walk-in": 60}
    assert (
        dominant_id in load_store(make_dominant_customer_csv(dominant_id, receipts_per_day), walk_ins="none").customers
    )


def test_ambiguous_dominant_customer_requires_option(load_store, get_load_error):
    assert re.search("--walk-ins 'cafe' if .* --walk-ins none", get_load_error(make_dominant_customer_csv("cafe", 1)))
    assert load_store(make_dominant_customer_csv("cafe", 1), walk_ins="cafe,c1").dropped_lines == {"walk-in": 62}
    assert "has the ID 'c9'" in get_load_error(make_dominant_customer_csv("cafe", 1), walk_ins="c9")


def test_order_numbers_align_on_last_trip(load_store):
    store = load_store(expand_csv("user,visit no,product / a,1,p / a,2,p / a,10,q / b,1,q"), columns="price=")
    assert [store.purchases.trip_day[store.get_customer_trips(customer)].tolist() for customer in (0, 1)] == [
        [1, 2, 3],
        [3],
    ]
    assert store.purchases.item_product.tolist() == [0, 0, 1, 1]


def test_order_number_with_unrecognised_date_column_is_rejected(get_load_error):
    assert "recognised as date" in get_load_error(expand_csv("Pvm,customer,order number,product,total / D1,a,1,p,1"))


def test_headerless_file_keeps_first_row(load_store):
    content = "3 Jan 2025;a;Sale\n4 Jan 2025;a;Card\n"
    assert load_store(content, columns="date=1,customer=2,product=3,price=").line_count == 2
