"""Tests that every supported file format yields the same store, and that corrupt files are rejected."""

import bz2
import csv
import gzip
import io
import lzma
import tarfile
import uuid
import zipfile
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tcnbr_tui.dataset.prices import Money
from tcnbr_tui.dataset.readers.files import SIZE_LIMITS
from tcnbr_tui.dataset.sources import open_store, save_lines
from tcnbr_tui.dataset.store import day_to_date
from tcnbr_tui.errors import DataError, OptionError, OutputError

FILES_DIRECTORY = Path(__file__).parents[1] / "files"


def make_zip(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def make_tar_gz(data):
    content, member = io.BytesIO(), tarfile.TarInfo("./shop.csv")
    member.size = len(data)
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


def make_workbook(**sheets):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(content)
    return content.getvalue()


COMPRESSORS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "zip": lambda data: make_zip({"a/shop.csv": data, "__MACOSX/a/._shop.csv": b"\0\5", "README.txt": "Sales"}),
    "tar": make_tar_gz,
}


@pytest.fixture
def frame(clean_csv):
    text_dtypes = {"customer": str, "product": str}
    return pd.read_csv(io.StringIO(clean_csv), dtype=text_dtypes, keep_default_na=False, parse_dates=["date"])


@pytest.fixture
def rows(frame):
    return [list(frame.columns), *(list(row) for row in frame.itertuples(index=False))]


@pytest.mark.slow
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize(("quoting", "line_terminator"), [(csv.QUOTE_ALL, "\r\n"), (csv.QUOTE_MINIMAL, "\r")])
def test_csv_any_dialect_gives_same_store(
    frame, load_store, snapshot_store, clean_snapshot, delimiter, quoting, line_terminator
):
    assert (
        snapshot_store(
            load_store(frame.to_csv(sep=delimiter, quoting=quoting, lineterminator=line_terminator, index=False))
        )
        == clean_snapshot
    )


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_csv_common_encoding_is_detected(clean_csv, load_store, snapshot_store, clean_snapshot, encoding):
    assert snapshot_store(load_store(clean_csv.encode(encoding))) == clean_snapshot


@pytest.mark.slow
@pytest.mark.parametrize("ascii_line_count", [0, 2_000])
@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1251", "Сметана домашняя"),
        ("gbk", "乌龙茶和牛奶"),
        ("big5", "台灣烏龍茶"),
        ("cp932", "食パン"),
        ("cp1252", "Pâté"),
    ],
)
def test_csv_code_page_is_detected_at_any_offset(load_store, get_load_error, encoding, name, ascii_line_count):
    text = (
        "date,customer,product,name,total\n"
        + "2025-04-03,c,a,Tea,1\n" * ascii_line_count
        + f"2025-04-03,c,p,{name},5\n"
    )
    store = load_store(text.encode(encoding))
    assert store.catalogue.names[-1] == name
    assert "pass --encoding" in " ".join(store.how_read)
    assert "--encoding" in get_load_error(text.encode(encoding), encoding="utf-8")


def test_encoding_option_overrides_detection(load_store):
    content = "date,customer,product,total\n2025-04-03,c,Masło,5\n".encode("cp1250")
    assert load_store(content, encoding="cp1250").catalogue.ids == ["Masło"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "transform",
    [
        lambda text: "sep=,\nSales by date, customer\n,,,\n\n" + text,
        lambda text: text.replace("\n", "\n\n  \n,,,,,,\n") + "\x1a",
        lambda text: text.replace("\n", ",\n"),
        lambda text: text.replace("\n", ",\n", 1),
        lambda text: text.replace(",", " , "),
        lambda text: text.rstrip(),
        lambda text: text.replace("2025-05", text.splitlines()[0] + "\n2025-05"),
        lambda text: text.replace("è", "e\u0300"),
        lambda text: text.replace("0041", '="0041"'),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.replace("Rye bread", ' "Rye bread"'),
        lambda text: text.replace("unit_price", "Unit Price (EUR)").replace("customer", "CUSTOMER-ID"),
        lambda text: "\n".join(",".join(line.split(",")[::-1]) for line in text.splitlines()),
    ],
)
def test_csv_layout_variant_gives_same_store(clean_csv, load_store, snapshot_store, clean_snapshot, transform):
    store = load_store(transform(clean_csv))
    assert (snapshot_store(store), store.dropped_lines) == (clean_snapshot, {})


@pytest.mark.slow
@pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
def test_compressed_file_loads_unless_truncated(
    clean_csv, load_store, get_load_error, snapshot_store, clean_snapshot, compress
):
    compressed = compress(clean_csv.encode())
    assert snapshot_store(load_store(compressed, "shop.bin")) == clean_snapshot
    assert "truncated" in get_load_error(compressed[:-12], "shop.bin")


def test_tar_truncated_between_members_is_rejected(clean_csv, get_load_error):
    assert "truncated" in get_load_error(gzip.decompress(make_tar_gz(clean_csv.encode()))[:1024])


def test_directory_date_order_is_inferred_across_files(tmp_path):
    for name, day in {"a.csv": "01/02/2025", "b.csv": "13/02/2025"}.items():
        (tmp_path / name).write_text(f"date,customer,product,total\n{day},c,p,5\n")
    (tmp_path / ".DS_Store").write_bytes(b"\0\1")
    assert open_store(tmp_path).next_day == (date(2025, 2, 14) - date(1970, 1, 1)).days


def test_archive_inconsistent_members_are_rejected(clean_csv, get_load_error):
    assert "b.csv in shop.csv is a copy of a.csv" in get_load_error(make_zip({"a.csv": clean_csv, "b.csv": clean_csv}))
    renamed_csv = clean_csv.replace("quantity", "x")
    assert "only one has quantity" in get_load_error(make_zip({"a.csv": clean_csv, "b.csv": renamed_csv}))
    assert "no data files" in get_load_error(make_zip({}))


def test_ta_feng_both_releases_give_same_store(load_store, snapshot_store):
    published = load_store(
        '\ufeff"TRANSACTION_DT","CUSTOMER_ID","AGE_GROUP","PIN_CODE","PRODUCT_SUBCLASS","PRODUCT_ID","AMOUNT","ASSET",'
        '"SALES_PRICE"\r\n"11/3/2000","00000042","<25","115","100101","0000000000017","2","60","90"\r\n'
        '"1/23/2001","00000042","<25","115","100101","0000000000017","1","30","46"\r\n'
    )
    header = "日期;會員卡號;年齡;區域;商品分類;商品編碼;數量;成本;銷售\r\n".encode("big5")
    files = {
        "D11": header + b"2000-11-03 00:00:00;00000042  ;A ;E ;100101;0000000000017;2;60;90\r\n",
        "D01": header + b"2001-01-23 00:00:00;00000042  ;A ;E ;100101;0000000000017;1;30;46\r\n",
    }
    original = load_store(make_zip(files))
    assert snapshot_store(original) == snapshot_store(published)
    assert original.money == published.money == Money("NT$")
    assert (published.catalogue.prices.tolist(), published.catalogue.margins.tolist()) == ([46], [16])


def test_ta_feng_amount_column_is_not_a_price(get_load_error):
    assert "as unit-price" in get_load_error("TRANSACTION_DT,CUSTOMER_ID,PRODUCT_ID,AMOUNT,ASSET\n1/23/2001,c,p,2,60\n")


def test_workbook_offset_table_gives_same_store(rows, load_store, snapshot_store, clean_snapshot):
    offset_rows = [[], [None, "Sales"], [], *([None, *row] for row in rows)]
    assert (
        snapshot_store(load_store(make_workbook(Notes=[["Date", "2025"]], Sales=offset_rows), "shop.xlsx"))
        == clean_snapshot
    )


def test_workbook_error_names_sheet_and_row(rows, get_load_error):
    rows[2][0] = "soon"
    assert "sheet 'Sales', row 5: 'soon'" in get_load_error(make_workbook(Sales=[[], [], *rows]))


def test_workbook_partially_converted_dates_are_rejected(rows, get_load_error):
    rows[3][0] = rows[4][0] = "17/04/2025"
    assert "swapped their day and month" in get_load_error(make_workbook(Sales=rows))


def test_workbook_monthly_sheets_are_one_log_unless_one_is_chosen(rows, load_store, get_load_error):
    content = make_workbook(April=rows[:-1], May=[rows[0], rows[-1]])
    assert load_store(content).line_count == 5
    assert "no sheet 'June'" in get_load_error(content, sheet="June")
    assert load_store(content, sheet="may").line_count == 1


def test_workbook_numeric_ids_have_no_decimal_point(load_store, get_load_error):
    header = ["date", "customer", "product", "total"]
    store = load_store(make_workbook(Sales=[header, [datetime(2025, 4, 3, 23, 59), 7, 4710000000017, 1.234]]))
    assert (store.customers, store.catalogue.ids) == (["7"], ["4710000000017"])
    assert store.catalogue.prices.tolist() == [123]
    assert "rounded" in get_load_error(make_workbook(Sales=[header, ["2025-04-03", 7, 4.71e17, 1]]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "transform",
    [
        lambda frame: frame,
        lambda frame: frame.set_index(["date", "customer"]),
        lambda frame: frame.astype({"product": "category", "unit_price": "float32", "quantity": "Int8"}),
        lambda frame: frame.assign(date=frame.date.dt.tz_localize("Asia/Tokyo")),
        lambda frame: frame.assign(date=frame.date.dt.date),
        lambda frame: frame.assign(date=frame.date.dt.to_period("D")),
        lambda frame: frame.assign(product=frame["product"].str.encode("ascii"), tags=[["a"]] * len(frame)),
        lambda frame: frame.assign(unit_price=frame.unit_price.map("{:.3f}".format).map(Decimal)),
        lambda frame: frame.astype(str),
    ],
)
def test_dataframe_and_parquet_any_dtype_gives_same_store(frame, load_store, snapshot_store, clean_snapshot, transform):
    transformed = transform(frame)
    original_copy = transformed.copy()
    assert (
        snapshot_store(open_store(transformed))
        == snapshot_store(load_store(transformed.to_parquet(), "shop.parquet"))
        == clean_snapshot
    )
    pd.testing.assert_frame_equal(transformed, original_copy)


def test_typed_columns_null_values_are_counted(frame, load_store):
    frame["customer"] = [1.0, None, 2.0, 2.0, 2.0]
    frame.loc[2, "date"], frame.loc[3, "unit_price"] = pd.NaT, None
    for store in open_store(frame), load_store(frame.to_parquet()):
        assert (store.customers, store.dropped_lines) == (["1", "2"], {"no customer": 1, "no date": 1, "no price": 1})


def test_list_column_is_rejected(frame, get_load_error):
    frame["product"] = [["a", "b"]] * len(frame)
    assert "one value per row" in get_load_error(frame.to_parquet())
    with pytest.raises(DataError, match="one value per row"):
        open_store(frame)


def test_truncated_parquet_and_workbook_are_rejected(frame, rows, get_load_error):
    for content in frame.to_parquet(), make_workbook(Sales=rows):
        assert "truncated" in get_load_error(content[:-40])


@pytest.mark.parametrize("compress", [bytes, *COMPRESSORS.values()], ids=["plain", *COMPRESSORS])
@pytest.mark.parametrize("unit", ["lines", "bytes"])
def test_size_limits_apply_after_decompression(clean_csv, get_load_error, monkeypatch, compress, unit):
    monkeypatch.setitem(SIZE_LIMITS, unit, 2_000)
    assert f"limit of 2,000 {unit}" in get_load_error(compress(clean_csv.encode() * 400))


@pytest.mark.parametrize(
    ("data", "error_type", "message"),
    [("no/such.csv", DataError, "no file or directory"), ("", OptionError, "must be"), (7, OptionError, "not int")],
)
def test_open_store_invalid_source_raises(data, error_type, message):
    with pytest.raises(error_type, match=message):
        open_store(data)


def test_save_lines_round_trip_gives_same_store(write_file, snapshot_store, tmp_path):
    source = write_file(
        "date,customer,product,basket,qty,price,cost\n2025-04-03,c,p,b,2,€1.50,1\n2025-04-03,,p,b,1,1,1\n"
    )
    assert save_lines(source, tmp_path / "out.parquet", price_is="unit").line_count == 1
    saved = open_store(tmp_path / "out.parquet")
    assert (snapshot_store(saved), saved.money) == (snapshot_store(open_store(source, price_is="unit")), Money("€", 2))


def test_save_lines_failure_leaves_files_unchanged(clean_csv, write_file):
    source = write_file(clean_csv)
    with pytest.raises(OutputError, match="already exists"):
        save_lines("ta-feng", source)
    with pytest.raises(OutputError, match="is the data being read"):
        save_lines(source, source, overwrite=True)
    with pytest.raises(DataError, match="no column"):
        save_lines(source, source.with_suffix(".parquet"), columns="date=When")
    assert list(source.parent.iterdir()) == [source]
    assert source.read_bytes() == clean_csv.encode()


@pytest.mark.parametrize("arrow_type", [pa.uuid(), pa.binary(16)])
def test_parquet_uuid_has_canonical_format(load_store, arrow_type):
    customer, content = uuid.UUID(int=2**100 + 7), io.BytesIO()
    columns = {
        "date": [date(2025, 4, 3)],
        "customer": pa.array([customer.bytes], arrow_type),
        "product": [1],
        "total": [1],
    }
    pq.write_table(pa.table(columns), content)
    assert load_store(content.getvalue()).customers == [str(customer)]


@pytest.mark.slow
@pytest.mark.parametrize("partitions", [["date"], ["customer", "category"], ["year", "month", "day"]])
def test_partitioned_parquet_gives_same_store(frame, snapshot_store, clean_snapshot, tmp_path, partitions):
    dates = frame.pop("date").dt
    partition_columns = (
        {"date": dates.date} if "day" not in partitions else {name: getattr(dates, name) for name in partitions}
    )
    frame.assign(**partition_columns).to_parquet(tmp_path / "sales", partition_cols=partitions)
    (tmp_path / "sales" / "_SUCCESS").touch()
    assert snapshot_store(open_store(tmp_path / "sales")) == clean_snapshot


@pytest.mark.parametrize("cell", [44_308, date(2025, 4, 23)])
def test_workbook_1904_epoch_shifts_only_dates(load_store, cell):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    workbook.epoch = datetime(1904, 1, 1)
    workbook.active.append(["date", "customer", "product", "total"])
    workbook.active.append([cell, "c", "p", 44_308])
    workbook.save(content)
    store = load_store(content.getvalue())
    assert (day_to_date(store.next_day - 1), store.catalogue.prices.tolist()) == (date(2025, 4, 23), [44_308])


@pytest.mark.slow
@pytest.mark.parametrize("extension", ["xls", "ods"])
def test_workbook_xls_and_ods_give_same_store(snapshot_store, clean_snapshot, extension):
    assert snapshot_store(open_store(FILES_DIRECTORY / f"clean.{extension}")) == clean_snapshot


def test_saved_parquet_from_first_release_loads_every_row():
    """The file would trigger the heuristics: it has a dominant customer 0, a weight, and one basket ID per row."""
    store = open_store(FILES_DIRECTORY / "saved-by-0.1.0.parquet")
    assert (store.line_count, store.purchases.trip_count, store.dropped_lines) == (64, 64, {})
    assert (store.customers, store.money) == (["0", "a", "b", "c", "guest"], Money("€", 2))
    catalogue = store.catalogue
    assert (catalogue.names, catalogue.category_names) == (["Ham", "Milk"], ["dairy", "deli"])
    assert (catalogue.prices.tolist(), catalogue.margins.tolist()) == ([3000, 120], [1000, 40])


def test_save_lines_preserves_order_numbers_trip_order_and_listed_prices(write_file, snapshot_store, tmp_path):
    source = write_file("customer,order number,receipt,time,product\nc,1,b,09:00,p\nc,1,a,18:00,q\nc,2,c,09:00,q\n")
    options = {"columns": "order=2", "products": write_file("product,price\np,1.50\nq,2\n")}
    save_lines(source, tmp_path / "out.parquet", **options)
    saved = open_store(tmp_path / "out.parquet")
    assert (snapshot_store(saved), saved.has_dates) == (snapshot_store(open_store(source, **options)), False)
    assert saved.purchases.item_product.tolist() == [0, 1, 1]
