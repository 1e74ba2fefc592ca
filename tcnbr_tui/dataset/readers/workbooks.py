"""Reader for xlsx, xls and ods workbooks.

calamine allocates a sheet's whole used range, omits formulas that have no stored result, and panics on a date that is
far out of range. The XML is therefore inspected, and if necessary patched, before calamine reads it.
"""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from itertools import compress
from typing import Any

import pandas as pd

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.readers.archives import ZIP_SIGNATURE
from tcnbr_tui.dataset.readers.columns import UNCALCULATED_VALUE, Column, Table
from tcnbr_tui.dataset.readers.dates import MIN_SERIAL_DATE
from tcnbr_tui.dataset.readers.files import (
    is_too_sparse,
    validate_column_count,
    validate_density,
    validate_size,
)
from tcnbr_tui.dataset.readers.headers import HEADER_SEARCH_ROWS, find_header
from tcnbr_tui.dataset.readers.roles import Role, assign_roles
from tcnbr_tui.errors import DependencyError

# The flag of the 1904 date system in xlsx, ods and xls.
_1904_EPOCH_FLAG = re.compile(rb"""date1904=["'][1t]|null-date [^>]*1904-|\x22\0\x02\0\x01\0\x0e\0\x02\0""")
_1904_EPOCH_OFFSET_DAYS = 1_462

_XLSX_SHEET_PATH = re.compile(r"xl/worksheets/[^/]+\.xml")
_XLSX_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]{1,7})(\d{1,10})["'][^>]*(?<!/)>(?!</)""")
_XLSX_ROW_NUMBER = re.compile(rb"""row [^>]*?\br=["'](\d{1,10})""")
_XLSX_WIDE_COLUMN = re.compile(rb""" r=["']([A-Z]{2,7})\d""")
_XLSX_UNCALCULATED_FORMULA = re.compile(rb"<f\b[^>]*(?:/>|>[^<]*</f>)(?:<v\s*/>|<v></v>)?</c>")
# A formula whose stored result is the empty string has t="str".
_XLSX_UNCALCULATED_CELL = re.compile(
    rb"""<c (?![^>]*t="str")[^>]*?(r="\w+")[^>]*>""" + _XLSX_UNCALCULATED_FORMULA.pattern
)
# Without its style, such a number is not converted to a date.
_XLSX_HUGE_NEGATIVE_VALUE = re.compile(rb"<v>-(?:\d{9}|[\d.]+[eE]\+?\d)[^<]*</v>")
_XLSX_HUGE_NEGATIVE_CELL = re.compile(rb"""<c [^>]*?(r="\w+")[^>]*>(%s)""" % _XLSX_HUGE_NEGATIVE_VALUE.pattern)
_ODS_ELEMENT = re.compile(rb"<table:(table-row|table-cell|covered-table-cell)(\s[^>]*)?/?>")
_ODS_REPEAT_COUNT = re.compile(rb"""-repeated=["'](\d{1,10})""")
_MAX_POSITIONAL_WIDTH = 100


def iter_sheets(name: str, content: bytes, settings: DataSettings) -> Iterator[Table]:
    """Yield a table for each sheet of the workbook in `content`. Call it within `wrap_read_errors`.

    Raises:
        DataError: If a sheet exceeds a size limit.
        DependencyError: If python-calamine cannot be loaded.
    """
    # Imported lazily, so that the other formats work on a system where this extension fails to load.
    try:
        from python_calamine import CalamineWorkbook
    except ImportError as error:
        raise DependencyError(f"Cannot read the workbook {name}: {str(error).rstrip('.')}. Save it as CSV.") from error
    if content.startswith(ZIP_SIGNATURE):
        content = _prepare_archive(name, content, settings)
    workbook = CalamineWorkbook.from_filelike(BytesIO(content))
    has_1904_epoch = _has_1904_epoch(content)
    for sheet_name in workbook.sheet_names:
        rows = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False).to_python(skip_empty_area=False)
        table = replace(_convert_rows(f"{name}, sheet {sheet_name!r}", rows, settings), sheet=sheet_name)
        yield _shift_1904_serial_dates(table, settings) if has_1904_epoch else table


def _convert_rows(source: str, rows: list[list[Any]], settings: DataSettings) -> Table:
    """Convert the non-empty rows below the header. A wide sheet also loses its empty columns."""
    header = find_header(rows[:HEADER_SEARCH_ROWS], settings)
    is_filled = [row.count("") < len(row) for row in rows[header.first_data_row :]]
    data_rows = list(compress(rows[header.first_data_row :], is_filled))
    row_numbers = pd.RangeIndex(header.first_data_row + 1, len(rows) + 1)[is_filled]
    validate_size(source, len(data_rows), "lines")
    frame = pd.DataFrame(data_rows if header.names else [], columns=range(len(header.names)), dtype=object)
    indices = list(frame.columns)
    if len(indices) > _MAX_POSITIONAL_WIDTH:
        has_cells = (frame.to_numpy() != "").any(axis=0)
        indices = [index for index in indices if has_cells[index] or header.names[index] not in ("", str(index + 1))]
    validate_column_count(source, len(indices))

    def locate_row(row: int) -> str:
        return f"{source}, row {row_numbers[row]}"

    columns = [Column.from_series(header.names[index], frame[index], locate_row, index + 1) for index in indices]
    return Table(source, columns)


def _prepare_archive(name: str, content: bytes, settings: DataSettings) -> bytes:
    """Validate the extent of each sheet, and return the workbook without the cells that calamine would mishandle."""
    archive = zipfile.ZipFile(BytesIO(content))
    patched_members = {}
    for member in archive.namelist():
        if member == "content.xml":
            _validate_ods_extent(name, archive.read(member))
        elif _XLSX_SHEET_PATH.fullmatch(member):
            xml = archive.read(member)
            _validate_xlsx_extent(name, xml)
            patched_xml = _patch_xlsx_cells(xml, settings)
            if patched_xml != xml:
                patched_members[member] = patched_xml
    if not patched_members:
        return content
    output = BytesIO()
    with zipfile.ZipFile(output, "w") as patched_archive:
        for member in archive.namelist():
            patched_archive.writestr(member, patched_members.get(member) or archive.read(member))
    return output.getvalue()


def _patch_xlsx_cells(xml: bytes, settings: DataSettings) -> bytes:
    # Each condition spares an ordinary sheet a scan of every cell, which takes as long as reading it.
    if _XLSX_HUGE_NEGATIVE_VALUE.search(xml):
        xml = _XLSX_HUGE_NEGATIVE_CELL.sub(rb"<c \1>\2", xml)
    if _XLSX_UNCALCULATED_FORMULA.search(xml) and not settings.is_legacy_reader:
        placeholder_cell = rb'<c \1 t="inlineStr"><is><t>%s</t></is></c>' % UNCALCULATED_VALUE.encode()
        xml = _XLSX_UNCALCULATED_CELL.sub(placeholder_cell, xml)
    return xml


def _validate_xlsx_extent(name: str, xml: bytes) -> None:
    # An upper bound, which counts cells that have only a style, spares an ordinary sheet the slow scan.
    max_height = max(map(int, _XLSX_ROW_NUMBER.findall(xml)), default=2**20)
    max_width = max(map(_parse_column_letters, set(_XLSX_WIDE_COLUMN.findall(xml))), default=26)
    if not is_too_sparse(max_height * max_width, xml.count(b"</c>")):
        return
    filled_count = height = 0
    last_letters = b"A"
    for cell in _XLSX_FILLED_CELL.finditer(xml):
        filled_count += 1
        height = max(height, int(cell[2]))
        last_letters = max(last_letters, cell[1], key=lambda letters: (len(letters), letters))
    advice = f"Delete the stray cells as far as column {last_letters.decode()} and row {height}, or save it as CSV."
    validate_density(f"A sheet of {name}", height * _parse_column_letters(last_letters), filled_count, advice)


def _parse_column_letters(letters: bytes) -> int:
    """Return the 1-based position of a column such as b"BZ"."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def _validate_ods_extent(name: str, xml: bytes) -> None:
    """Measure each sheet from its repeat counts. A repeated cell counts as one filled cell, since it is stored once."""
    for sheet_xml in re.split(rb"<table:table[\s>]", xml)[1:]:
        row_number = column_number = height = width = filled_count = 0
        for tag, attributes in _ODS_ELEMENT.findall(sheet_xml):
            repeat_match = _ODS_REPEAT_COUNT.search(attributes)
            repeat_count = int(repeat_match[1]) if repeat_match else 1
            if tag == b"table-row":
                row_number += repeat_count
                column_number = 0
                continue
            column_number += repeat_count
            if b"value-type" in attributes:
                filled_count += 1
                height = row_number
                width = max(width, column_number)
        advice = f"Delete the stray cells as far as column {width} and row {height}, or save it as CSV."
        validate_density(f"A sheet of {name}", height * width, filled_count, advice)


def _has_1904_epoch(content: bytes) -> bool:
    if content.startswith(ZIP_SIGNATURE):
        archive = zipfile.ZipFile(BytesIO(content))
        settings_members = {"xl/workbook.xml", "content.xml"}.intersection(archive.namelist())
        content = b"".join(map(archive.read, settings_members))
    return _1904_EPOCH_FLAG.search(content) is not None


def _shift_1904_serial_dates(table: Table, settings: DataSettings) -> Table:
    """Convert the numbers in the date column to the 1900 epoch. calamine converts only cells formatted as dates."""
    date_column = assign_roles(table, settings).get(Role.DATE)
    if date_column is None:
        return table
    values = [
        cell + _1904_EPOCH_OFFSET_DAYS if isinstance(cell, int | float) and cell > MIN_SERIAL_DATE else cell
        for cell in date_column.values
    ]
    shifted_column = replace(date_column, values=pd.Index(values, object))
    return replace(table, columns=[shifted_column if column is date_column else column for column in table.columns])
