"""Tests of data sets with several tables, and of `--products`."""

import re
import shutil

import pandas as pd
import pytest

from tcnbr_tui.dataset.sources import open_store
from tcnbr_tui.errors import DataError

LOG_CSV = "date,customer,product,quantity,unit price\n2025-01-01,a,01,1,2\n2025-01-02,a,02,2,3\n"
WEB_SHOP_TABLES = {
    "orders": "id,user_id,created_at,total\n1,7,2025-01-01,9.5\n2,7,2025-01-02,3.5\n",
    "order_items": "id,order_id,product_id,quantity\n1,1,1,2\n2,1,2,1\n3,2,2,1\n4,99,2,1\n",
    "products": "id,name,price,category_id,created_at\n1,Tea,3.00,1,2020-01-01\n2,Jam,3.50,1,2020-01-01\n",
    "users": "id,name,email,created_at\n7,Al,al@example.invalid,2020-01-01\n",
    "categories": "id,name\n1,Food\n",
}


@pytest.fixture
def write_tables(tmp_path):
    def write_tables(tables):
        (tmp_path / "shop").mkdir()
        for name, text in tables.items():
            (tmp_path / "shop" / f"{name}.csv").write_text(text)
        return tmp_path / "shop"

    return write_tables


@pytest.mark.slow
def test_join_directory_zip_and_workbook_give_same_result(write_tables, summarize_store, tmp_path):
    path = write_tables(WEB_SHOP_TABLES)
    with pd.ExcelWriter(tmp_path / "shop.xlsx") as writer:
        for name in WEB_SHOP_TABLES:
            pd.read_csv(path / f"{name}.csv").to_excel(writer, sheet_name=name, index=False)
    expected = {"prices": {"Tea": 3, "Jam": 3.5}, "trips": 2, "categories": ["Food"]}
    for data in path, shutil.make_archive(tmp_path / "shop", "zip", path), tmp_path / "shop.xlsx":
        store = open_store(data)
        assert summarize_store(store, expected) == expected
        [(reason, line_count)] = store.dropped_lines.items()
        assert re.fullmatch("order not in .*orders.*", reason)
        assert line_count == 1
        assert [note for note in store.reading_report.notes if "users" in note and "is not used" in note]


def test_join_split_line_tables_with_orders_and_aisles(write_tables, summarize_store):
    tables = {
        "orders": "order_id,user_id,order_number,order_dow,days_since_prior_order\n11,1,1,2,\n12,1,2,3,15.0\n",
        "order_products__prior": "order_id,product_id,add_to_cart_order\n11,1,1\n11,2,2\n",
        "order_products__train": "order_id,product_id,add_to_cart_order\n12,1,1\n",
        "products": "product_id,product_name,aisle_id,department_id\n1,Tea,61,19\n2,Salt,104,13\n",
        "aisles": "aisle_id,aisle\n61,drinks\n104,spices\n",
    }
    expected = {"lines": 3, "trip_totals": [2, 1], "categories": ["drinks", "spices"], "has_dates": False}
    assert summarize_store(open_store(write_tables(tables), columns="price="), expected) == expected


def test_join_per_order_customer_ids_map_to_one_customer(write_tables):
    tables = {
        "orders": "order_id,customer_id,order_purchase_timestamp\no1,c1,2017-10-02 10:56\no2,c2,2017-11-02 10:56\n",
        "items": "order_id,order_item_id,product_id,ship_date,price\no1,1,p,2018-01-01,5\no2,1,q,2018-01-01,8\n",
        "customers": "customer_id,customer_unique_id\nc1,u\nc2,u\n",
    }
    store = open_store(write_tables(tables))
    assert (store.customers, store.catalogue.ids, store.purchases.trip_count) == (["u"], ["p", "q"], 2)


def test_line_tables_different_headers_are_concatenated_or_rejected(write_tables):
    path = write_tables({"jan": LOG_CSV, "feb": "Customer;Date;Product;Qty;Unit Price\na;2025-02-01;01;1;2\n"})
    assert open_store(path).line_count == 3
    (path / "mar.csv").write_text("Kuka,Pvm,Tuote,Kpl,Hinta\na,2025-03-01,01,1,2\n")
    with pytest.raises(DataError, match=r"mar\.csv and .* cannot be read together"):
        open_store(path)


def test_products_option_adds_attributes_and_keeps_paid_prices(load_store, write_file):
    products = write_file("Catalogue\n\nid;name;category;price;cost\n1;Tea;Drinks;2,50;1\n3;Unsold;Other;1;1\n")
    catalogue = load_store(LOG_CSV, products=products).catalogue
    assert (catalogue.ids, catalogue.names, catalogue.category_names) == (["01", "02"], ["Tea", ""], ["Drinks"])
    assert (catalogue.prices.tolist(), catalogue.listed_prices.tolist()) == ([200, 300], [250, 0])
    assert catalogue.margins.tolist() == [100, 0]
    assert (
        load_store(
            LOG_CSV, products=write_file("product,Wording\n01,Tea\n"), columns="name=Wording"
        ).catalogue.listed_prices
        is None
    )


def test_products_option_supplies_missing_prices(load_store, write_file):
    content, products = (
        "date,customer,item\n2025-01-01,a,Tea\n2025-01-01,a,Jam\n",
        write_file("sku,name,price\n1,Tea,2.5\n"),
    )
    assert load_store(content, products=products, columns="price=").catalogue.prices.tolist() == [100, 250]
    assert load_store(content, products=products).dropped_lines == {"no price": 1}


@pytest.mark.parametrize(
    ("products", "message"),
    [
        ("product,price\n01,2\n01,3\n", "line 3: '01' in column 'product' also occurs on an earlier line"),
        ("product,price\n9,2\n", "describes no product"),
        ("product,colour\n01,red\n", "a name, category, price or cost"),
        ("product,price\n01,ask\n", "line 2: 'ask' in column 'price' is not a number"),
        ("product,price\n01,4710000000017\n", "over the limit"),
    ],
)
def test_products_option_invalid_table_is_rejected(get_load_error, write_file, products, message):
    assert message in get_load_error(LOG_CSV, products=write_file(products, "products.csv"))
