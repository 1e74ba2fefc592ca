"""Tests on small files, each of which an earlier release misread, rejected for a false cause or stalled on."""

import re
from pathlib import Path

import pytest

from tcnbr_tui.dataset.sources import open_store
from tcnbr_tui.errors import DataError

CASES_DIRECTORY = Path(__file__).parents[1] / "files" / "cases"
PRICES = {"Tea": 3, "Rice": 5.5, "Soap": 2, "Oil": 9, "Jam": 4, "Nuts": 7}
WHOLE_SHOP = {"lines": 48, "customers": 4, "trips": 16, "distinct_prices": sorted(PRICES.values())}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("na-barcode.csv", {}, {"prices": PRICES}),
        ("counts.csv", {}, {"paid": 488.5}),
        ("discount-column.csv", {"discount_is": "share"}, {"prices": {"102": 4, "105": 4}}),
        ("bulk-cheap.csv", {}, {"prices": PRICES | {"Sticker": 0.2}}),
        ("shared-code.csv", {"columns": "product=product_id+product_name"}, {"prices": PRICES}),
        ("float-ids", {}, WHOLE_SHOP | {"dropped": {"no customer": 1}}),
        ("basket-cell.csv", {"columns": "price=,product=items", "item_separator": ","}, {"lines": 48, "products": 6}),
        ("baskets.json", {}, {"customers": 50, "trips": 200, "lines": 1000, "products": 622}),
        ("three-sheets.xlsx", {}, {"lines": 48, "prices": PRICES}),
        ("weekday-en.csv", {}, WHOLE_SHOP),
        ("weekday-zh.csv", {}, WHOLE_SHOP),
        ("one-bad-date.csv", {"bad_lines": "skip"}, {"lines": 47, "dropped": {"invalid date": 1}}),
        ("one-shopper.csv", {"columns": "customer="}, {"customers": 1, "trips": 4, "lines": 12}),
        ("abbrev.csv", {}, WHOLE_SHOP),
        ("orphans", {}, {"lines": 24, "dropped": {"order not in orders.csv": 24}}),
        ("cp950.csv", {}, {"lines": 2501}),
        ("nanoseconds.parquet", {}, {"lines": 60}),
        ("date-overflow.xlsx", {"bad_lines": "skip"}, {"lines": 59, "dropped": {"invalid date": 1}}),
        ("trailing-commas.csv", {}, {"lines": 2}),
    ],
)
def test_open_store_case_gives_expected_summary(summarize_store, name, options, expected):
    expected = {"dropped": {}} | expected
    assert summarize_store(open_store(CASES_DIRECTORY / name, **options), expected) == expected


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("formula.xlsx", {}, "column 'quantity' has formulas with no stored values"),
        ("discount-column.csv", {}, "--discount-is amount or --discount-is share or --discount-is percent"),
        ("shared-code.csv", {}, "'101' is both 'Oil' and 'Tea'. Pass --columns product=product_id+product_name if"),
        ("basket-cell.csv", {"columns": "price=,product=items"}, "--item-separator , if"),
        (
            "one-bad-date.csv",
            {},
            "line 22: '2025-02-29' in column 'date' is not a date. Correct the file, or pass --bad",
        ),
        ("one-shopper.csv", {}, "The values suggest --columns customer=."),
        ("date-overflow.xlsx", {}, "row 5: '-1000000000000000' in column 'date' is not a date"),
        ("stray-cell.xlsx", {}, "stray cells as far as column BZ and row 1048576"),
        ("five-million-columns.csv.gz", {}, "a line over the limit of 1,000,000 bytes"),
    ],
)
def test_open_store_case_is_rejected_with_cause(capfd, name, options, message):
    with pytest.raises(DataError, match=re.escape(message)):
        open_store(CASES_DIRECTORY / name, **options)
    assert capfd.readouterr().err == ""


# The release that wrote script format 2 gave these fingerprints.
LEGACY_FINGERPRINTS = {
    "na-barcode.csv": "dae8f819b94a",
    "counts.csv": "5999322de72c",
    "formula.xlsx": "64afa98fdefe",
    "discount-column.csv": "9c82a081f113",
    "bulk-cheap.csv": "c876f694f2ec",
    "shared-code.csv": "11dadcf92ecb",
    "float-ids": "9740783de21a",
}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "fingerprint"), LEGACY_FINGERPRINTS.items())
def test_open_store_reader_version_1_gives_store_of_earlier_release(name, fingerprint):
    assert open_store(CASES_DIRECTORY / name, reader_version=1).fingerprint == fingerprint


@pytest.mark.parametrize(("script_format", "expected_status"), [(2, 0), (3, 1)])
def test_replay_file_that_is_now_ambiguous_opens_only_in_earlier_format(cli, tmp_path, script_format, expected_status):
    script_path = tmp_path / "recording.tcnbr"
    data_path = CASES_DIRECTORY / "discount-column.csv"
    script_path.write_text(f'format {script_format}\nset data "{data_path}"\nset scorer blend\nuser C1\ntrip 2\nstep\n')
    result = cli("replay", "--script", script_path)
    assert (min(result.returncode, 1), "--discount-is" in result.stderr) == (expected_status, bool(expected_status))
