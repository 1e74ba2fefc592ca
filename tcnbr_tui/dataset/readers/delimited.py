"""Reader for delimited text such as CSV and TSV, with detection of the encoding, delimiter and header."""

import csv
import logging
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from io import BytesIO, StringIO, TextIOWrapper
from itertools import compress, count, islice
from typing import NamedTuple

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.ambiguity import make_bad_lines_error
from tcnbr_tui.dataset.readers.columns import Column, Table
from tcnbr_tui.dataset.readers.files import (
    MAX_COLUMNS,
    validate_column_count,
    validate_density,
    validate_size,
    wrap_decoding_errors,
    wrap_read_errors,
)
from tcnbr_tui.dataset.readers.headers import HEADER_SEARCH_ROWS, find_header
from tcnbr_tui.dataset.readers.identity import TOTAL_LABEL, TOTALS_REASON
from tcnbr_tui.errors import DataError
from tcnbr_tui.progress import ProgressCallback
from tcnbr_tui.text import format_count

logger = logging.getLogger(__name__)

# A log has too little prose to distinguish more encodings: with cp1250 enabled, chardet decodes Gruyère as Gruyčre.
_DETECTABLE_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le"),
    *("cp1251", "cp1252", "cp1253", "cp1254"),
    *("big5hkscs", "gb18030", "cp932", "cp949"),
)
_ENCODING_SAMPLE_LINES = 2000
_DELIMITERS = "\t;|,"
_BLOCK_BYTES = 2**22
_HEADER_SEARCH_BYTES = 2**20
_MAX_LINE_BYTES = 1_000_000
_MAX_UNNAMED_COLUMNS = 50
_MARKDOWN_FENCE = re.compile(r"```\w*")


class _Dialect(NamedTuple):
    """The structure of a file under one delimiter."""

    delimiter: str
    column_names: list[str]
    known_name_count: int
    skipped_line_count: int
    """The number of lines before the first data row, including the header."""


def read_delimited_text(name: str, content: bytes, settings: DataSettings, progress: ProgressCallback) -> Table:
    """Parse `content` as delimited text. All cells remain text.

    Args:
        name: The name of the file in messages.
        content: The decompressed content of the file.
        settings: Provides the encoding, and the column names that help to find the header.
        progress: Called once per block.

    Returns:
        The table, which has no columns if the file is blank.

    Raises:
        DataError: If the text cannot be decoded, a row has the wrong number of fields, or a quote is not closed.
    """
    encoding = _detect_encoding(content) if settings.encoding == "auto" else settings.encoding
    content = _convert_to_utf8(name, content, encoding)
    first_lines = content[:_HEADER_SEARCH_BYTES].splitlines(keepends=True)[:HEADER_SEARCH_ROWS]
    if max(map(len, first_lines), default=0) > _MAX_LINE_BYTES:
        raise _make_line_length_error(name)
    dialect = max(
        (_detect_dialect(first_lines, delimiter, settings) for delimiter in _DELIMITERS),
        key=lambda candidate: (candidate.known_name_count, len(candidate.column_names)),
    )
    logger.debug("Reading %s with encoding %s and delimiter %r", name, encoding, dialect.delimiter)
    if not dialect.column_names:
        return Table(name, [], encoding=encoding)
    body = _extract_body(content, first_lines, dialect)
    positions = list(range(1, len(dialect.column_names) + 1))
    if len(positions) > MAX_COLUMNS or dialect.column_names.count("") > _MAX_UNNAMED_COLUMNS:
        body, positions = _remove_empty_columns(name, bytes(body), dialect)
        names = [*dialect.column_names, *[""] * positions[-1]]
        dialect = dialect._replace(column_names=[names[position - 1] for position in positions])
    _validate_density(name, body, dialect)
    columns, skipped_counts = _parse_columns(name, body, dialect, settings, progress)
    columns = [replace(column, position=position) for column, position in zip(columns, positions, strict=True)]
    return Table(name, columns, encoding=encoding, skipped_counts=skipped_counts)


def _make_line_length_error(name: str) -> DataError:
    return DataError(
        f"{name} has a line over the limit of {_MAX_LINE_BYTES:,} bytes. Remove any empty columns (a table has at most "
        f"{MAX_COLUMNS:,} that are not empty), and check that every quotation mark is closed."
    )


def _remove_empty_columns(name: str, body: bytes, dialect: _Dialect) -> tuple[bytes, list[int]]:
    """Return the rows without the columns that have neither a name nor a cell, and the positions of the others."""

    def iter_rows() -> Iterator[list[str]]:
        if re.search(rb"(?<![^\r\n])[^\r\n]{%d}" % _MAX_LINE_BYTES, body):
            raise _make_line_length_error(name)
        with wrap_read_errors(name):
            yield from csv.reader(TextIOWrapper(BytesIO(body), "utf-8", newline=""), delimiter=dialect.delimiter)

    filled_indices = {index for index, text in enumerate(dialect.column_names) if text not in ("", str(index + 1))}
    for row in iter_rows():
        filled_indices.update(compress(count(), row))
        validate_column_count(name, len(filled_indices))
    validate_column_count(name, len(filled_indices))
    indices = sorted(filled_indices) or [0]
    output = StringIO()
    writer = csv.writer(output, delimiter=dialect.delimiter, lineterminator="\n")
    # A row that ends before the last of these columns stays short, and is reported.
    writer.writerows([row[index] for index in indices[: bisect_left(indices, len(row))]] for row in iter_rows())
    return output.getvalue().encode(), [index + 1 for index in indices]


def _validate_density(name: str, body: bytes | memoryview, dialect: _Dialect) -> None:
    """Reject a wide table with few non-empty cells, whose number is at most that of the bytes between delimiters."""
    if len(dialect.column_names) > _MAX_UNNAMED_COLUMNS:
        content = bytes(body)
        line_count = content.count(b"\n")
        content_byte_count = len(content) - content.count(dialect.delimiter.encode()) - line_count
        validate_density(name, line_count * len(dialect.column_names), content_byte_count)


def _detect_encoding(content: bytes) -> str:
    """Detect the encoding from the first line and the non-ASCII cells; dates and numbers would dilute the sample."""
    sample_lines = [BytesIO(content).readline(_BLOCK_BYTES).rstrip(b"\n")]
    if not content.isascii():
        # A byte order mark alone need not cause a slow scan of every line.
        lines = sample_lines[:1] if _is_ascii_from(content, len(sample_lines[0])) else BytesIO(content)
        non_ascii_lines = islice((line for line in lines if not line.isascii()), _ENCODING_SAMPLE_LINES)
        cells = re.split(rb"[,;\t\r\n]", b"".join(non_ascii_lines))
        sample_lines.extend(dict.fromkeys(cell for cell in cells if not cell.isascii()))
    result = chardet.detect(
        b"\n".join(sample_lines) + b"\n", include_encodings=_DETECTABLE_ENCODINGS, compat_names=False
    )
    return (result["encoding"] or "utf-8").lower()


def _is_ascii_from(content: bytes, offset: int) -> bool:
    """Return `content[offset:].isascii()` without the copy, which costs 0.06 s for Ta-Feng."""
    return bool(np.frombuffer(content, np.uint8)[offset:].max(initial=0) < 128)


def _convert_to_utf8(name: str, content: bytes, encoding: str) -> bytes:
    # UTF-16 without a byte order mark can pass `isascii`, but it contains NUL bytes.
    if content.isascii() and b"\0" not in content[:100]:
        return content
    # UTF-8 is only validated. The readers of the header and of the rows both skip its byte order mark.
    is_utf8 = encoding in ("utf-8", "utf-8-sig")
    reader = TextIOWrapper(BytesIO(content), encoding, newline="")
    output = BytesIO()
    with wrap_decoding_errors(name, encoding):
        while block := reader.read(_BLOCK_BYTES):
            if not is_utf8:
                output.write(block.encode())
    return content if is_utf8 else output.getvalue()


def _detect_dialect(first_lines: list[bytes], delimiter: str, settings: DataSettings) -> _Dialect:
    decoded_lines = (line.decode("utf-8-sig", "ignore") for line in first_lines)
    reader = csv.reader(decoded_lines, delimiter=delimiter, skipinitialspace=True)
    rows = []
    line_offsets = [0]  # A quoted field can span lines, so row i starts after line_offsets[i] lines.
    with suppress(csv.Error):
        for row in reader:
            rows.append(row)
            line_offsets.append(reader.line_num)
    header = find_header(rows, settings)
    first_row = next((row for row in rows[header.first_data_row :] if not _is_blank(row)), header.names)
    column_names = _align_header(header.names, first_row)
    return _Dialect(delimiter, column_names, header.known_name_count, line_offsets[header.first_data_row])


def _align_header(names: list[str], first_row: list[str]) -> list[str]:
    """Pad or truncate `names` to the width of `first_row` if the two differ only by trailing delimiters."""
    extra_names = names[len(first_row) :]
    extra_cells = first_row[len(names) :]
    if _is_blank(extra_names + extra_cells):
        return (names + extra_cells)[: len(first_row)]
    return names


def _is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def _extract_body(content: bytes, first_lines: list[bytes], dialect: _Dialect) -> bytes | memoryview:
    """Return the data rows, without a copy if possible."""
    body = memoryview(content)[sum(map(len, first_lines[: dialect.skipped_line_count])) :]
    # pyarrow recognises a quote only as the first character of a field.
    spaces_before_quote = re.compile(f'(?<=[{dialect.delimiter}]) +(?="[^{dialect.delimiter}\r\n])'.encode())
    if any(map(spaces_before_quote.search, first_lines)):
        return spaces_before_quote.sub(b"", body)
    return body


def _parse_columns(
    name: str, body: bytes | memoryview, dialect: _Dialect, settings: DataSettings, progress: ProgressCallback
) -> tuple[list[Column], Counter[str]]:
    """Return the columns, and the number of skipped lines by reason."""
    frame, invalid_rows = _parse_rows(name, body, dialect, progress)
    first_line_number = dialect.skipped_line_count + 1
    all_row_indices = np.arange(len(frame) + len(invalid_rows), dtype=np.int32)
    line_numbers = np.delete(all_row_indices, [row.number - 1 for row in invalid_rows]) + first_line_number

    def locate_row(row: int) -> str:
        return f"{name}, line {line_numbers[row]}"

    columns = [
        Column.from_series(column_name, frame.pop(str(index)), locate_row)
        for index, column_name in enumerate(dialect.column_names)
    ]
    line_break_counts = _count_line_breaks(columns, dialect)
    malformed_rows = []
    skipped_counts: Counter[str] = Counter()
    for row in invalid_rows:
        text = row.text.strip(f'{dialect.delimiter}" \t\x1a')
        if re.fullmatch(TOTAL_LABEL, text.partition(dialect.delimiter)[0], re.IGNORECASE):
            skipped_counts[TOTALS_REASON] += 1
        elif text and not _MARKDOWN_FENCE.fullmatch(text):
            _reject_merged_lines(name, row, first_line_number)
            skipped_counts["wrong number of fields"] += 1
            malformed_rows.append(row)
    if malformed_rows and settings.bad_lines == "reject":
        row = malformed_rows[0]
        line_number = first_line_number + row.number - 1 + line_break_counts[: row.number - 1].sum()
        problem = _describe_field_count(row, is_last=row.number == len(all_row_indices))
        evidence = f"{len(malformed_rows):,} of {len(all_row_indices):,} lines"
        raise make_bad_lines_error(f"{name}, line {line_number} {problem}", evidence)
    # Updated in place, because `locate_row` refers to this array.
    line_numbers[1:] += line_break_counts.cumsum()[:-1]
    return columns, skipped_counts


def _reject_merged_lines(name: str, row: pyarrow.csv.InvalidRow, first_line_number: int) -> None:
    """Reject an invalid row that spans lines, because skipping it would also lose valid lines without counting them."""
    if "\n" in row.text.strip():
        line_number = first_line_number + row.number - 1
        raise DataError(f"{name}, line {line_number} has a quotation mark that is not closed.")


def _describe_field_count(row: pyarrow.csv.InvalidRow, is_last: bool) -> str:
    problem = f"has {format_count(row.actual_columns, 'field')}, but the header has {row.expected_columns}."
    if row.actual_columns > row.expected_columns:
        return f"{problem} A field that contains the delimiter must be in quotation marks."
    return f"{problem} It is a footer, or the file is truncated." if is_last else problem


def _parse_rows(
    name: str, body: bytes | memoryview, dialect: _Dialect, progress: ProgressCallback
) -> tuple[pd.DataFrame, list[pyarrow.csv.InvalidRow]]:
    """Return the valid rows as categorical columns named by index, and the rows with the wrong number of fields."""
    invalid_rows: list[pyarrow.csv.InvalidRow] = []

    def record_invalid_row(row: pyarrow.csv.InvalidRow) -> str:
        invalid_rows.append(row)
        return "skip"

    keys = [str(index) for index in range(len(dialect.column_names))]
    read_options = pyarrow.csv.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES, column_names=keys)
    parse_options = pyarrow.csv.ParseOptions(
        delimiter=dialect.delimiter,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=record_invalid_row,
    )
    column_types = dict.fromkeys(keys, pa.dictionary(pa.int32(), pa.string()))
    convert_options = pyarrow.csv.ConvertOptions(column_types=column_types)
    with _wrap_parser_errors(name):
        reader = pyarrow.csv.open_csv(pa.BufferReader(body or b"\n"), read_options, parse_options, convert_options)

    batches: list[pa.RecordBatch] = []
    while True:
        # The callback can raise to cancel the read, so it is called outside `wrap_read_errors`.
        progress(f"Reading {name}", min(len(batches) * _BLOCK_BYTES, len(body)), len(body))
        with _wrap_parser_errors(name):
            batch = next(reader, None)
        if batch is None:
            return pa.Table.from_batches(batches, reader.schema).to_pandas(use_threads=False), invalid_rows
        batches.append(batch)
        validate_size(name, sum(map(len, batches)) + len(invalid_rows), "lines")


@contextmanager
def _wrap_parser_errors(name: str) -> Iterator[None]:
    with wrap_read_errors(name):
        try:
            yield
        except pa.ArrowInvalid as error:
            if "straddl" in str(error):  # pyarrow's word for a row that is longer than a block.
                raise _make_line_length_error(name) from error
            raise


def _count_line_breaks(columns: list[Column], dialect: _Dialect) -> NDArray[np.int32]:
    """Return the number of line breaks inside the quoted fields of each row."""
    row_counts = np.zeros(columns[0].row_count, np.int32)
    for column in columns:
        value_counts = column.values.str.count("\n")
        if value_counts.any():
            _reject_unclosed_quote(column, dialect)
            row_counts += column.expand_to_rows(value_counts, np.int32(0))
    return row_counts


def _reject_unclosed_quote(column: Column, dialect: _Dialect) -> None:
    """Reject a field that contains a whole data row, which is the effect of a missing closing quote."""
    delimiter_count = len(dialect.column_names) - 1
    contains_row = column.match_rows(rf'(?s).*\n([^\n]*[{dialect.delimiter}]){{{delimiter_count}}}([^\n]*".*|.*\n)')
    if contains_row.any():
        raise DataError(f"{column.locate_row(int(contains_row.argmax()))} has a quotation mark that is not closed.")
