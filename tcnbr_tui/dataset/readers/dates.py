"""Parses columns of dates and times. As for numbers in `cells`, the one date order that fits all cells is used."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tcnbr_tui.arrays import Floats
from tcnbr_tui.dataset.readers.cells import INVALID, MAX_CELL_LENGTH, MISSING, infer_format, normalize_cell
from tcnbr_tui.dataset.readers.columns import Column
from tcnbr_tui.errors import DataError

_SECONDS_PER_DAY = 86_400
MIN_SERIAL_DATE = 20_000
"""The smallest number that is read as a spreadsheet serial date. Smaller integers are day numbers."""
_MAX_SERIAL_DATE = 80_000
_SERIAL_DATE_OF_UNIX_EPOCH = 25_569
_DAY_NUMBER = re.compile(r"(1?\d{1,4}(\.0)?)?")
# This is for Arrow's regular expressions, which are several times as fast on a column of distinct timestamps.
_TIME = (
    r"(?:^|T|,?\s+(?:at\s+)?)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r"\s*(?:(?P<meridiem>[AaPp])\.?[Mm]\.?)?"
    r"\s*[A-Z]{0,4}(?:\s*[+-]\d\d(?::?\d\d)?$)?"  # The time zone, which is ignored.
)
_WEEKDAY = re.compile(
    r"""
    (?<![^\W\d])(
        (mon|tue|wed|thu|fri|sat|sun)[a-z]* | (mo|tu|we|th|fr|sa|su|di|mi|do|so)(?<!\dth)
        | (diens|donners|frei|sams|sonn)tag | mittwoch | (lun|mar|mercre|jeu|vendre|same)di | dimanche
        | lunes | martes | mi[eé]rcoles | jueves | viernes | s[aá]bado | domingo
        | (lune|marte|mercole|giove|vener)d[iì] | domenica | (segunda|terça|quarta|quinta|sexta)(-feira)?
        | (maan|dins|woens|donder|vrij|zater|zon)dag | lun | mer | mi[eé] | jeu | jue | ven | vie | s[aá][bm] | d[io]m
        | пн | вт | ср | чт | пт | сб | вс
    )(?![^\W\d])
    | (星期|[周週]|[礼禮]拜)[一二三四五六日天] | [月火水木金土日]曜日? | [월화수목금토일]요일
    | (?<=[(\s])[月火水木金土日一二三四五六월화수목금토일](?=[)\s]|$)
    | mar\.?,?(?=\ \d+[-/.]\d+[-/.]\d) | (?<=\d[-/.]\d\d\ )mar$ | (?<=[-/.]\d{4}\ )mar$  # Tuesday, and not March
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Chinese, Japanese and Korean put the half of the day before the time.
_LEADING_MERIDIEM = re.compile(r"(?:(?P<morning>上午|午前|오전)|下午|午後|오후)\s*(?P<time>\d[\d:]+)")
_PLAIN_DATE = re.compile(r"[0-9](?:[-+0-9/.:TZ ]{0,90}[0-9Z])?(?: [AP]M)?")
_COMPACT_DATE = re.compile(r"^(\d{4})(\d\d)(\d\d)(T?\d{6}Z?|\.0)?$")
_IGNORED_DATE_TEXT = re.compile(
    r"""
    (?<=\d)(st|nd|rd|th)\b                # an ordinal suffix
    | (?<=[a-z]{3})[a-z]+                 # a month name after its third letter
    | [\W年月日년월일]                         # separators
    """,
    re.VERBOSE,
)
# A leading four-digit year or a month name fixes the order. Spreadsheets write 01-Feb-26 with the day first.
_UNAMBIGUOUS_DATE_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y", "%Y %b %d")
_DATE_FORMATS_BY_ORDER = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}


class ParsedDates(NamedTuple):
    """The result of `parse_dates`.

    Attributes:
        days: For each row, the days since 1970-01-01 with the time as a fraction, or NaN.
        is_calendar: False if the cells are day numbers rather than calendar dates.
    """

    days: Floats
    is_calendar: bool


def parse_dates(column: Column, date_order: str) -> ParsedDates:
    """Parse a column of dates, timestamps or day numbers. Time zones are ignored, so a date is the local one.

    Args:
        column: The column to parse.
        date_order: "dmy", "mdy", "ymd", or "auto" to infer it.

    Raises:
        InvalidCellsError: If a cell is not a date from 1900 to 2199.
        DataError: If the date order is ambiguous, or a spreadsheet has swapped days and months.
    """
    values = column.values.to_timestamp() if isinstance(column.values, pd.PeriodIndex) else column.values
    if isinstance(values, pd.DatetimeIndex):
        days = _convert_timestamps(values.tz_localize(None))
        column.raise_for_values(np.isinf(days), "is not a date.")
        return ParsedDates(column.expand_to_rows(days, MISSING), is_calendar=True)

    cells = values.tolist()
    texts = list(map(normalize_date_cell, cells))
    is_day_number = np.array([_DAY_NUMBER.fullmatch(text) is not None for text in texts], bool)
    if is_day_number.all() or column.expand_to_rows(is_day_number & np.array(texts, bool), False).mean() > 0.5:
        column.raise_for_values(~is_day_number, "is not a day number, as the other dates are.")
        day_numbers = [float(text or MISSING) for text in texts]
        return ParsedDates(column.expand_to_rows(day_numbers, MISSING), is_calendar=False)

    # Many timestamps share a date, so the time is removed and each distinct date is parsed once.
    dates = pc.utf8_trim_whitespace(pc.replace_substring_regex(texts, _TIME, " ")).dictionary_encode()
    days_by_order = {
        order: days[dates.indices] for order, days in _parse_date_texts(dates.dictionary.to_pylist()).items()
    }
    _reject_partially_converted_dates(column, cells, days_by_order)
    order = infer_format({column: days_by_order}, list(_DATE_FORMATS_BY_ORDER), date_order, "date-order", "a date")
    return ParsedDates(column.expand_to_rows(days_by_order[order] + parse_times(texts), MISSING), is_calendar=True)


def normalize_date_cell(cell: object) -> str:
    """Return `cell` as text with ASCII digits, without a weekday, and with any half of the day after the time."""
    text = str(cell)
    if _PLAIN_DATE.fullmatch(text):
        return text
    text = normalize_cell(cell)[:MAX_CELL_LENGTH]
    if not text.isascii():
        text = re.sub(r"\d", lambda digit: str(int(digit[0])), text.encode(errors="replace").decode())
        text = _LEADING_MERIDIEM.sub(lambda match: f" {match['time']} {'AM' if match['morning'] else 'PM'}", text)
    # A cell with only a weekday stays invalid, instead of becoming empty.
    return _WEEKDAY.sub(" ", text).strip(" ,()") or text


def parse_times(texts: Sequence[str]) -> Floats:
    """Return the time in each of `texts` as a fraction of a day, or 0 if it contains none."""
    matches = pc.extract_regex(pa.array(texts, pa.string()), _TIME)
    hours, minutes, seconds = (
        pc.utf8_lpad(pc.struct_field(matches, group), 1, "0").cast(pa.int32()).fill_null(0).to_numpy()
        for group in ("hour", "minute", "second")
    )
    meridiems = pc.utf8_lower(pc.struct_field(matches, "meridiem")).to_numpy(zero_copy_only=False)
    hours = np.select([meridiems == "a", meridiems == "p"], [hours % 12, hours % 12 + 12], hours)
    return np.minimum(hours * 3600 + minutes * 60 + seconds, _SECONDS_PER_DAY - 1) / _SECONDS_PER_DAY


def _reject_partially_converted_dates(column: Column, cells: list[object], days_by_order: Mapping[str, Floats]) -> None:
    """Detect a spreadsheet that assumed the wrong date order: it converts days up to 12 and leaves the rest as text."""
    converted_days = [cell.day for cell in cells if isinstance(cell, date)]
    is_unconverted = np.isinf(days_by_order["dmy"]) != np.isinf(days_by_order["mdy"])
    if converted_days and max(converted_days) <= 12 and is_unconverted.any():
        # Skipping these lines would keep the swapped ones, so this is not an `InvalidCellsError`.
        raise DataError(
            f"{column.describe_cell(column.expand_to_rows(is_unconverted, False))} is text among cells that a "
            "spreadsheet converted to dates, so it probably swapped their day and month. Use the original export."
        )


def _parse_date_texts(texts: list[str]) -> dict[str, Floats]:
    """Return the day of each of `texts` under each date order."""
    normalized_texts = list(map(_normalize_date_text, texts))

    def apply_formats(days: Floats, formats: Sequence[str]) -> Floats:
        for date_format in formats:
            is_unparsed = np.isinf(days)
            if is_unparsed.any():
                timestamps = pd.to_datetime(normalized_texts, format=date_format, errors="coerce")
                days = np.where(is_unparsed, _convert_timestamps(timestamps), days)
        return days

    unambiguous_days = apply_formats(_parse_numeric_dates(texts), _UNAMBIGUOUS_DATE_FORMATS)
    return {order: apply_formats(unambiguous_days, formats) for order, formats in _DATE_FORMATS_BY_ORDER.items()}


def _parse_numeric_dates(texts: list[str]) -> Floats:
    """Parse spreadsheet serial dates, and Unix time in seconds or milliseconds."""
    numbers = np.array([float(text.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d+)?", text) else 0 for text in texts])
    seconds = np.where(numbers > 5e11, numbers / 1000, numbers)
    is_serial_date = (numbers >= MIN_SERIAL_DATE) & (numbers < _MAX_SERIAL_DATE)
    is_unix_time = (seconds >= 5e8) & (seconds < 2e9)
    return np.select(
        [~np.array(texts, bool), is_serial_date, is_unix_time],
        [MISSING, numbers - _SERIAL_DATE_OF_UNIX_EPOCH, seconds / _SECONDS_PER_DAY],
        INVALID,
    )


def _normalize_date_text(text: str) -> str:
    """Reduce a date to space-separated fields: "Wed, April 23rd, 2025" becomes "apr 23 2025"."""
    text = _COMPACT_DATE.sub(r"\1 \2 \3", text).lower()
    return " ".join(re.findall(r"\d+|[^\d ]+", _IGNORED_DATE_TEXT.sub(" ", text)))


def _convert_timestamps(timestamps: pd.DatetimeIndex) -> Floats:
    """Return the days since 1970-01-01, or `INVALID` for NaT and for years outside 1900 to 2199."""
    seconds = timestamps.to_numpy().astype("datetime64[s]").astype(np.int64)
    is_in_range = (timestamps.year >= 1900) & (timestamps.year < 2200)
    return np.where(is_in_range, seconds / _SECONDS_PER_DAY, INVALID)
