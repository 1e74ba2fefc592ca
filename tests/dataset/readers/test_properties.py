"""Property tests of the readers on generated files."""

import csv
import gzip
import io
from datetime import date
from fractions import Fraction
from math import floor
from typing import NamedTuple

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tcnbr_tui.errors import DataError


class Row(NamedTuple):
    date: date
    customer: str
    product: str
    name: str
    quantity: int
    total: int


ROWS = st.lists(
    st.builds(
        Row,
        date=st.dates(date(2025, 1, 1), date(2025, 1, 3)),
        customer=st.sampled_from(["1", "01", "NA"]),
        product=st.sampled_from(["p", "q", "007"]),
        name=st.text(max_size=6),
        quantity=st.integers(1, 7),
        total=st.integers(1, 9_999),
    ),
    min_size=1,
    max_size=25,
)
CELL = st.text("0123456789.,-/:eE+()$ ", max_size=12) | st.text(max_size=4)
# Random names and totals can trigger the checks for line numbers and order totals, which these options disable.
EXPLICIT_OPTIONS = {"columns": "product=product", "price_is": "total"}

POINT_OF_SALE_HEADER = ("date", "customer", "receipt", "product", "quantity", "unit price", "status")
POINT_OF_SALE_ROW = st.tuples(
    st.sampled_from(["2025-01-01", "2025-01-02 10:00", ""]),
    st.sampled_from(["1", "2", "0", "guest", ""]),
    st.sampled_from(["9", "10", ""]),
    st.sampled_from(["p", "q", ""]),
    st.sampled_from(["1", "1", "2", "-1", "0.25", "500", "0", ""]),
    st.sampled_from(["1", "2.5", "-1", "0", ""]),
    st.sampled_from(["", "", "paid", "void", "cancelled"]),
)

ENCODERS = {
    "text": str.encode,
    "gzip": lambda text: gzip.compress(text.encode(), mtime=0),
    "parquet": lambda text: pd.read_csv(io.StringIO(text), dtype=str).to_parquet(),
}


def format_csv(rows, delimiter=","):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([Row._fields, *rows])
    return buffer.getvalue()


def count_processed_rows(load_store, content):
    """Return the number of loaded rows plus dropped rows, or None if `content` is rejected."""
    try:
        store = load_store(content)
    except DataError as error:
        assert str(error).isprintable()
        return None
    assert store.catalogue.prices.min() >= 1
    return store.line_count + sum(store.dropped_lines.values())


@pytest.mark.slow
@settings(max_examples=25)
@given(ROWS, st.randoms(use_true_random=False), st.sampled_from(",;\t|"))
def test_open_store_any_row_order_gives_same_store_with_mean_prices(load_store, snapshot_store, rows, rng, delimiter):
    store = load_store(format_csv(rows), **EXPLICIT_OPTIONS)
    shuffled_store = load_store(format_csv(rng.sample(rows, len(rows)), delimiter), **EXPLICIT_OPTIONS)
    assert snapshot_store(shuffled_store) == snapshot_store(store)

    scale = 10**store.money.decimals
    for product_id, price in zip(store.catalogue.ids, store.catalogue.prices, strict=True):
        unit_prices = [Fraction(row.total * scale, row.quantity) for row in rows if row.product == product_id]
        assert price == floor(sum(unit_prices) / len(unit_prices) + Fraction(1, 2))


@pytest.mark.slow
@settings(max_examples=40)
@given(ROWS, st.sampled_from(Row._fields), CELL)
def test_open_store_arbitrary_cell_counts_every_row_or_raises(load_store, rows, field, cell):
    rows[0] = rows[0]._replace(**{field: cell})
    assert count_processed_rows(load_store, format_csv(rows)) in (None, len(rows))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("field", "cell"),
    [
        *((field, "") for field in Row._fields),
        ("date", "4 Jan 2025"),
        ("customer", "-1"),
        ("product", "(e)"),
        ("name", "$ 1,5"),
        ("quantity", "-2"),
        ("total", "($1.50)"),
    ],
)
def test_open_store_valid_cell_counts_every_row(load_store, field, cell):
    rows = [Row(date(2025, 1, day), "1", "p", "Tea", 1, 5) for day in (1, 2, 3)]
    rows[0] = rows[0]._replace(**{field: cell})
    assert count_processed_rows(load_store, format_csv(rows)) == len(rows)


@pytest.mark.slow
@settings(max_examples=30)
@given(st.lists(POINT_OF_SALE_ROW, max_size=40), st.booleans())
def test_open_store_loaded_plus_dropped_rows_equal_input_rows(load_store, generated_rows, has_header):
    rows = [("2025-01-03", "3", "11", "r", "1", "1", "paid"), *filter(any, generated_rows)]
    if has_header:
        file_rows, columns = [POINT_OF_SALE_HEADER, *rows], None
    else:
        file_rows, columns = rows, "date=1,customer=2,basket=3,product=4,quantity=5,unit-price=6,status=7"
    store = load_store("\n".join(map(",".join, file_rows)), columns=columns)
    assert store.line_count + sum(store.dropped_lines.values()) == len(rows)


@pytest.mark.slow
@given(st.sampled_from(list(ENCODERS)), st.floats(0, 1), st.binary(max_size=8), st.integers(0, 40))
def test_open_store_corrupt_bytes_loads_or_raises_data_error(
    clean_csv, load_store, file_format, relative_offset, inserted_bytes, removed_count
):
    content = ENCODERS[file_format](clean_csv)
    offset = int(relative_offset * len(content))
    corrupt_content = content[:offset] + inserted_bytes + content[offset + removed_count :]
    assert count_processed_rows(load_store, corrupt_content) in (None, *range(1, 9))


@pytest.mark.parametrize("file_format", ENCODERS)
def test_open_store_intact_bytes_counts_every_row(clean_csv, load_store, file_format):
    assert count_processed_rows(load_store, ENCODERS[file_format](clean_csv)) == 5
