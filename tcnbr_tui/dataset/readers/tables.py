"""Reads the tables in files of any supported format: purchase logs, product tables and score files."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from urllib.parse import unquote
from zlib import crc32

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.lines import read_saved_metadata, release_memory
from tcnbr_tui.dataset.readers.archives import ZIP_SIGNATURE, iter_file_contents
from tcnbr_tui.dataset.readers.columns import NESTED_VALUE, Column, Table, concatenate_columns
from tcnbr_tui.dataset.readers.delimited import read_delimited_text
from tcnbr_tui.dataset.readers.files import (
    validate_column_count,
    validate_density,
    validate_size,
    wrap_read_errors,
)
from tcnbr_tui.dataset.readers.json_tables import is_json, read_json
from tcnbr_tui.dataset.readers.workbooks import iter_sheets
from tcnbr_tui.errors import DataError
from tcnbr_tui.progress import ProgressCallback

_PARQUET_SIGNATURE = b"PAR1"
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
# A Hive partition directory, such as date=2025-01-06/, which represents a constant column.
_PARTITION_DIRECTORY = re.compile(r"([^/=]+)=(?:__HIVE_DEFAULT_PARTITION__)?([^/]*)/")
# What pyarrow raises for a value that Python or pandas cannot represent.
_CONVERSION_ERRORS = (pa.ArrowException, ValueError, OverflowError, TypeError, KeyError)


def read_tables(files: Mapping[str, Path], settings: DataSettings, progress: ProgressCallback) -> list[Table]:
    """Read every table in `files`.

    Files with the same header are concatenated into one table. Sheets are concatenated only if their names match too.

    Args:
        files: The paths by display name, as `find_data_files` returns them.
        settings: The options for reading.
        progress: Called as files are opened and read.

    Raises:
        DataError: If a file is unreadable or a duplicate, a size limit is exceeded, or there is no table.
    """
    tables_by_schema: dict[tuple[str, tuple[str, ...]], list[Table]] = {}
    names_by_fingerprint: dict[object, str] = {}
    total_sizes: Counter[str] = Counter()
    for name, content in iter_file_contents(files, progress):
        progress(f"Reading {name}", 0, 1)
        tables = [
            _drop_padding_rows(table) for table in _iter_tables(name, content, settings, progress) if table.columns
        ]
        release_memory()
        row_count = sum(map(len, tables))
        total_sizes.update(files=1, bytes=len(content), lines=row_count)
        for unit, size in total_sizes.items():
            validate_size(name, size, unit)

        partitions = _PARTITION_DIRECTORY.findall(name)
        original_name = names_by_fingerprint.setdefault((len(content), crc32(content), *partitions), name)
        if original_name != name and row_count > 0:
            raise DataError(f"{name} is a copy of {original_name}, so its lines would be counted twice. Remove one.")

        for table in tables:
            table.columns.extend(_build_partition_columns(name, table, partitions))
            tables_by_schema.setdefault((table.sheet, table.header), []).append(table)
    if not tables_by_schema:
        problem = "is empty" if names_by_fingerprint else "contains no data files"
        raise DataError(f"{next(iter(files))} {problem}.")
    return [_concatenate_tables(tables) for tables in tables_by_schema.values()]


def convert_dataframe(source: str, frame: pd.DataFrame, row_noun: str = "position", first_row_number: int = 0) -> Table:
    """Convert `frame` to a table without modifying it. Named index levels become columns.

    Args:
        source: The name of the table in messages.
        frame: The cells.
        row_noun: The word for a row in source locations.
        first_row_number: The number of the first row in source locations.

    Raises:
        DataError: If `frame` exceeds a size limit.
    """
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    validate_size(source, len(frame), "lines")
    validate_column_count(source, len(frame.columns))

    def locate_row(row: int) -> str:
        return f"{source}, {row_noun} {row + first_row_number}"

    columns = [
        Column.from_series(name, cells, locate_row, position) for position, (name, cells) in enumerate(frame.items(), 1)
    ]
    return Table(source, columns)


def _iter_tables(name: str, content: bytes, settings: DataSettings, progress: ProgressCallback) -> Iterator[Table]:
    if content.startswith(_PARQUET_SIGNATURE):
        with wrap_read_errors(name):
            yield _read_parquet(name, content)
    elif content.startswith((ZIP_SIGNATURE, _XLS_SIGNATURE)):
        with wrap_read_errors(name):
            yield from iter_sheets(name, content, settings)
    elif is_json(content):
        yield from read_json(name, content, settings)
    else:
        yield read_delimited_text(name, content, settings, progress)


def _read_parquet(name: str, content: bytes) -> Table:
    parquet_file = pq.ParquetFile(BytesIO(content), page_checksum_verification=True)
    metadata = parquet_file.metadata
    validate_size(name, metadata.num_rows, "lines")
    validate_column_count(name, len(parquet_file.schema_arrow))
    cell_count = metadata.num_rows * metadata.num_columns
    validate_density(name, cell_count, cell_count - _count_null_cells(metadata))
    # Text is read as categories, which take a fraction of the memory.
    text_columns = [field.name for field in parquet_file.schema_arrow if field.type in (pa.string(), pa.large_string())]
    try:
        frame = (
            pq.ParquetFile(pa.BufferReader(content), read_dictionary=text_columns, page_checksum_verification=True)
            .read(use_threads=False)
            .to_pandas(integer_object_nulls=True, date_as_object=False, split_blocks=True, self_destruct=True)
        )
    except _CONVERSION_ERRORS:
        # If the file is corrupt, this read raises too.
        arrow_table = parquet_file.read()
        cells = [_convert_arrow_column(column) for column in arrow_table.columns]
        frame = pd.concat(cells, axis=1, keys=arrow_table.column_names)
    table = convert_dataframe(name, frame, "row", first_row_number=1)
    return replace(table, saved_metadata=read_saved_metadata(parquet_file))


def _count_null_cells(metadata: pq.FileMetaData) -> int:
    row_groups = map(metadata.row_group, range(metadata.num_row_groups))
    statistics = (group.column(index).statistics for group in row_groups for index in range(group.num_columns))
    return sum(entry.null_count or 0 for entry in statistics if entry is not None)


def _convert_arrow_column(column: pa.ChunkedArray) -> pd.Series:
    """Convert `column` with its own type, or else as text, so that it is an error only if it has a role."""
    for arrow_type in column.type, pa.string():
        with suppress(*_CONVERSION_ERRORS):
            return column.cast(arrow_type).to_pandas(integer_object_nulls=True)
    return pd.Series([NESTED_VALUE] * len(column))


def _drop_padding_rows(table: Table) -> Table:
    """Drop blank rows and repeated headers."""
    is_padding = np.ones(len(table), bool)
    for column in table.columns:
        # A positional name is not in the file, so a cell that equals it is data.
        header_text = "" if column.name == str(column.position) else column.name
        texts = column.values.astype(str).str.strip('\ufeff\x1a" ')
        is_padding &= column.expand_to_rows(texts.isin(["", header_text]), True)
        if not is_padding.any():
            return table
    data_rows = np.flatnonzero(~is_padding).astype(np.int32)
    return replace(table, columns=[column.take_rows(data_rows) for column in table.columns])


def _build_partition_columns(name: str, table: Table, partitions: Sequence[tuple[str, str]]) -> list[Column]:
    constants = {key: unquote(value) for key, value in partitions if key not in table.header}
    columns = convert_dataframe(name, pd.DataFrame(constants, range(len(table))), "row", first_row_number=1).columns
    return [replace(column, position=table.columns[-1].position + column.position) for column in columns]


def _concatenate_tables(tables: Sequence[Table]) -> Table:
    column_groups = zip(*(table.columns for table in tables), strict=True)
    if tables[0].is_basket_list and len(tables) > 1:
        _reject_shared_customers(tables)
    return replace(
        tables[0],
        columns=[concatenate_columns(columns) for columns in column_groups],
        skipped_counts=sum((table.skipped_counts for table in tables), Counter()),
    )


def _reject_shared_customers(tables: Sequence[Table]) -> None:
    """Reject files of baskets that divide a customer's history, since each numbers the baskets from 1."""
    sources_by_customer: dict[str, str] = {}
    for table in tables:
        for customer in table.columns[0].values:
            other_source = sources_by_customer.setdefault(customer, table.source)
            if other_source != table.source:
                raise DataError(
                    f"{other_source} and {table.source} both have baskets of customer {customer[:60]!r}, whose order "
                    "is unknown. Open one file, or merge them with each customer's oldest basket first."
                )
