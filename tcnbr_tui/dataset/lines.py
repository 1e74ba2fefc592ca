"""Cleaned purchase lines, and the compact Parquet format that `data --save` writes."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from tcnbr_tui.dataset.prices import Money
from tcnbr_tui.dataset.store import EPOCH, ReadingReport
from tcnbr_tui.heap import trim_heap

LABEL_COLUMNS = ("customer", "basket", "product", "category", "name")
"""The columns that hold dictionary-encoded text."""
PREVIEW_ROW_COUNT = 5
"""The length of `ReadingReport.first_lines`."""

_MONEY_KEY = b"tcnbr-tui money"
_HAS_DATES_KEY = b"tcnbr-tui dated"


@dataclass(frozen=True)
class PurchaseLines:
    """The output of a reader, and the input of `build_store`.

    Attributes:
        table: One row for each line, with the columns that `build_store` documents.
        money: The currency symbol and precision.
        dropped_lines: The number of input lines that were not used, by reason.
        has_dates: False if the `date` column holds day numbers instead of calendar dates.
        reading_report: How the input was parsed.
    """

    table: pa.Table
    money: Money
    dropped_lines: dict[str, int] = field(default_factory=dict)
    has_dates: bool = True
    reading_report: ReadingReport = field(default_factory=ReadingReport)


class SavedMetadata(NamedTuple):
    """The key-value metadata of a compact Parquet file."""

    money: Money
    has_dates: bool


def release_memory() -> None:
    """Return the memory that Arrow and NumPy have freed, so that it does not add to the next step's."""
    pa.default_memory_pool().release_unused()
    trim_heap()


def preview_lines(table: pa.Table, has_dates: bool) -> list[dict[str, str | float]]:
    """Convert every row of `table` to the format of `ReadingReport.first_lines`."""
    previews = []
    for row in table.to_pylist():
        preview: dict[str, str | float] = {}
        if has_dates:
            preview["date"] = str(row["date"])
        else:
            preview["day"] = (row["date"] - EPOCH).days
        preview |= {name: row[name] for name in LABEL_COLUMNS if name in row}
        preview["quantity"] = round(row["quantity"], 6)
        preview["unit_price"] = round(row["total"] / row["quantity"], 6)
        preview["total"] = round(row["total"], 6)
        previews.append(preview)
    return previews


def write_compact_parquet(lines: PurchaseLines, file: BinaryIO) -> None:
    """Write `lines` to `file` as compressed Parquet, with page checksums and `SavedMetadata`."""
    metadata = {
        _MONEY_KEY: json.dumps({"symbol": lines.money.symbol, "decimals": lines.money.decimals}),
        _HAS_DATES_KEY: json.dumps(lines.has_dates),
    }
    with pq.ParquetWriter(
        file,
        lines.table.schema,
        compression="zstd",
        compression_level=9,
        dictionary_pagesize_limit=2**28,
        store_schema=False,
        write_page_checksum=True,
    ) as writer:
        writer.write_table(lines.table)
        writer.add_key_value_metadata(metadata)


def read_saved_metadata(parquet_file: pq.ParquetFile) -> SavedMetadata | None:
    """Return the metadata from `write_compact_parquet`, or None if another program wrote `parquet_file`."""
    metadata = parquet_file.metadata.metadata or {}
    if _MONEY_KEY not in metadata:
        return None
    money = json.loads(metadata[_MONEY_KEY])
    return SavedMetadata(Money(money["symbol"], money["decimals"]), metadata.get(_HAS_DATES_KEY) != b"false")


def read_compact_parquet(path: Path) -> PurchaseLines:
    """Read a compact Parquet file without validating its rows. Use it only for bundled data."""
    label_columns = [name for name in pq.read_schema(path).names if name in LABEL_COLUMNS]
    with pq.ParquetFile(path, read_dictionary=label_columns, page_checksum_verification=True) as parquet_file:
        table = parquet_file.read(use_threads=False)
        metadata = read_saved_metadata(parquet_file) or SavedMetadata(Money(), has_dates=True)
    report = ReadingReport(
        columns={"total-cost" if name == "cost" else name: name for name in table.column_names},
        first_lines=preview_lines(table.slice(0, PREVIEW_ROW_COUNT), metadata.has_dates),
    )
    return PurchaseLines(table, metadata.money, has_dates=metadata.has_dates, reading_report=report)
