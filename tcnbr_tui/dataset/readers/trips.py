"""Pipeline steps that determine the day of each row and group the rows into trips."""

import re

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from tcnbr_tui.arrays import Floats
from tcnbr_tui.dataset.readers.cells import parse_labels, parse_numbers
from tcnbr_tui.dataset.readers.columns import Column, pack_keys
from tcnbr_tui.dataset.readers.dates import ParsedDates, normalize_date_cell, parse_dates, parse_times
from tcnbr_tui.dataset.readers.headers import get_name_concepts
from tcnbr_tui.dataset.readers.log import PurchaseLog
from tcnbr_tui.dataset.readers.roles import Role

_MAX_ORDER_NUMBER = 2e9
# A time without separators, such as 930 or 093015.
_COMPACT_TIME = re.compile(r"^(\d\d?)(\d\d)(\d\d)?$")


def parse_days(log: PurchaseLog) -> bool:
    """Add `day` and `time`, a fraction of the day, to `log.rows`, and drop the rows without a day.

    Returns:
        True if the days are calendar dates, and False if they are day numbers or order numbers.

    Raises:
        DataError: If a date or an order number is invalid, or the date order is ambiguous.
    """
    has_date_column = Role.DATE in log.columns
    if has_date_column:
        date_order = log.settings.date_order
        dates = log.parse_valid_rows(lambda: parse_dates(log.get_column(Role.DATE), date_order), "invalid date")
    else:
        dates = log.parse_valid_rows(lambda: _parse_order_numbers(log.get_column(Role.ORDER)), "invalid order number")

    is_day_of_month = has_date_column and Role.MONTH in log.columns and np.nanmax(dates.days, initial=0) <= 31
    if is_day_of_month:
        dates = log.parse_valid_rows(lambda: parse_dates(_combine_date_parts(log), "ymd"), "invalid date")
    else:
        log.ignored_names += [log.columns.pop(role).name for role in log.get_present_roles((Role.YEAR, Role.MONTH))]

    whole_days = np.floor(dates.days)
    log.rows["day"] = whole_days.astype(np.int32)
    log.rows["time"] = dates.days - whole_days
    log.drop_rows({"no date" if has_date_column else "no order number": np.isnan(dates.days)})
    return dates.is_calendar


def _parse_order_numbers(column: Column) -> ParsedDates:
    numbers = parse_numbers({Role.ORDER: column}, "point").numbers[Role.ORDER]
    is_invalid = (numbers % 1 > 0) | (np.abs(numbers) > _MAX_ORDER_NUMBER)
    column.raise_for_rows(is_invalid, f"is not an order number. Expected an integer up to {_MAX_ORDER_NUMBER:,.0f}.")
    return ParsedDates(numbers, is_calendar=False)


def _combine_date_parts(log: PurchaseLog) -> Column:
    """Join the year, month and day columns into one column of "year-month-day" text."""
    parts = [parse_labels(log.get_column(role)) for role in (Role.YEAR, Role.MONTH, Role.DATE) if role in log.columns]
    part_texts = [np.append(part.values, "")[part.codes] for part in parts]
    texts = pd.Series(map("-".join, zip(*part_texts, strict=True)))
    day_column = parts[-1]
    return Column.from_series(day_column.name, texts, day_column.locate_row)


def assign_trips(log: PurchaseLog) -> None:
    """Add `trip` to `log.rows`, numbering the trips from 0 in order of day, customer, time and basket ID.

    Without basket IDs, all rows of one customer on one day are one trip.
    """
    times = log.rows.pop("time").to_numpy()
    if Role.TIME in log.columns:
        times = _parse_time_column(log.get_column(Role.TIME))
    customer_days = _rank_pairs(log.rows["day"], log.rows["customer"])
    if Role.BASKET in log.columns and _is_basket_id_per_row(log, customer_days, times):
        log.ignore_column(Role.BASKET, "is new on every line")
    if Role.BASKET in log.columns:
        log.rows["trip"] = _rank_baskets(log.get_column(Role.BASKET), customer_days, times)
    else:
        log.rows["trip"] = customer_days


def _parse_time_column(column: Column) -> Floats:
    texts = [_COMPACT_TIME.sub(r"\1:\2", normalize_date_cell(cell)) for cell in column.values]
    return column.expand_to_rows(parse_times(texts), 0.0)


def _is_basket_id_per_row(log: PurchaseLog, customer_days: NDArray[np.int32], times: Floats) -> bool:
    """Return whether the inferred basket column identifies rows rather than baskets."""
    if log.is_known_format or Role.BASKET in log.settings.roles or not log.rows["basket"].is_unique:
        return False
    # Single-row baskets are plausible if they are hours apart. A name such as "receipt" needs stronger evidence.
    rows_per_customer_hour = np.bincount(_rank_pairs(customer_days, (times * 24).astype(int)))
    threshold = 0.5 if "order" in get_name_concepts(log.columns[Role.BASKET].name) else 0.1
    return bool((rows_per_customer_hour > 1).mean() > threshold)


def _rank_baskets(basket_column: Column, customer_days: NDArray[np.int32], times: Floats) -> NDArray[np.int32]:
    """Return the rank of each row's basket by customer day, start time and ID."""
    # The IDs are sorted as text, so a stable sort by length puts "9" before "10".
    id_ranks = np.argsort(basket_column.values.str.len().to_numpy(int), kind="stable").argsort()
    baskets = _rank_pairs(customer_days, basket_column.expand_to_rows(id_ranks + 1, 0))
    starts = pd.DataFrame({"customer_day": customer_days, "time": times}).groupby(baskets).min()
    basket_ranks = np.lexsort((starts["time"], starts["customer_day"])).argsort()
    return basket_ranks.astype(np.int32)[baskets]


def convert_order_numbers_to_days(log: PurchaseLog) -> None:
    """Replace order numbers with consecutive days, aligned so that every customer's last trip is on the same day."""
    ranks_from_last = log.rows.groupby("customer")["day"].rank("dense", ascending=False).astype(np.int32)
    log.rows["day"] = ranks_from_last.max() + 1 - ranks_from_last
    log.rows["trip"] = _rank_pairs(log.rows["day"], log.rows["trip"])


def _rank_pairs(major_keys: ArrayLike, minor_keys: ArrayLike) -> NDArray[np.int32]:
    """Return the dense, 0-based rank of each (major, minor) pair."""
    ranks, _ = pd.factorize(pack_keys(major_keys, minor_keys), sort=True)
    return ranks.astype(np.int32)
