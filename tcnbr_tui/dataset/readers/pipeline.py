"""Runs the steps that turn tables into validated, sorted purchase lines."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tcnbr_tui.arrays import Ints
from tcnbr_tui.config.data import COLUMN_ROLES, DataSettings
from tcnbr_tui.dataset.lines import LABEL_COLUMNS, PREVIEW_ROW_COUNT, PurchaseLines, preview_lines, release_memory
from tcnbr_tui.dataset.prices import Money
from tcnbr_tui.dataset.readers.amounts import compute_amounts, parse_number_columns
from tcnbr_tui.dataset.readers.columns import EMPTY_CODE, Table, pack_keys
from tcnbr_tui.dataset.readers.identity import drop_anonymous_customers, drop_subtotal_rows, parse_identities
from tcnbr_tui.dataset.readers.inference import infer_roles, validate_required_roles
from tcnbr_tui.dataset.readers.joins import build_log
from tcnbr_tui.dataset.readers.log import PurchaseLog
from tcnbr_tui.dataset.readers.quantities import choose_price_decimals, drop_non_purchases
from tcnbr_tui.dataset.readers.roles import Role
from tcnbr_tui.dataset.readers.trips import assign_trips, convert_order_numbers_to_days, parse_days
from tcnbr_tui.dataset.readers.weights import convert_weights_to_portions
from tcnbr_tui.dataset.store import ReadingReport
from tcnbr_tui.progress import ProgressCallback

logger = logging.getLogger(__name__)

_AMOUNT_COLUMNS = ("quantity", "total", "cost", "listed")
# From the least to the most significant, as `np.lexsort` takes them.
_SORT_KEYS = ["cost", "total", "quantity", "name", "category", "product", "trip"]


def parse_purchase_log(
    tables: Sequence[Table], product_tables: Sequence[Table], settings: DataSettings, progress: ProgressCallback
) -> PurchaseLines:
    """Parse and validate a purchase log.

    Args:
        tables: The tables of `--data`. If the caller keeps no reference to them, their cells are freed once parsed.
        product_tables: The tables of `--products`.
        settings: The options for reading.
        progress: Called before each phase.

    Returns:
        The purchases, sorted by trip and product. Every input row is either among them or counted as dropped.

    Raises:
        DataError: If the data is invalid, or can be interpreted in more than one way.
    """
    log = build_log(tables, product_tables, settings)
    del tables
    return parse_log(log, progress)


@np.errstate(all="ignore")  # Quantities can be zero, and empty cells are NaN.
def parse_log(log: PurchaseLog, progress: ProgressCallback, *, is_sample: bool = False) -> PurchaseLines:
    """Run the steps of `parse_purchase_log` on an assembled log, which they modify.

    Args:
        log: The result of `build_log`.
        progress: Called before each phase.
        is_sample: Whether to keep only `PurchaseLog.sample_rows` once the roles are settled, for a quick preview.
    """
    progress("Checking customers and dates", 0, 3)
    validate_required_roles(log)
    parse_identities(log)
    has_dates = parse_days(log)
    if log.saved_metadata and not log.saved_metadata.has_dates:
        has_dates = False
    assign_trips(log)
    drop_anonymous_customers(log)

    progress("Checking products and prices", 1, 3)
    parse_number_columns(log)
    drop_subtotal_rows(log)
    infer_roles(log)
    compute_amounts(log)
    if is_sample:
        log.rows = log.sample_rows().copy()
    drop_non_purchases(log)
    if Role.DATE not in log.columns:
        convert_order_numbers_to_days(log)
    convert_weights_to_portions(log)
    money = log.known_money or Money(log.currency)
    if log.has_product_table or not log.is_known_format:
        money = replace(money, decimals=max(money.decimals, choose_price_decimals(log)))
    # A product table inside the data set has an unknown date, so only `--products` provides current prices.
    if log.has_product_table or log.saved_metadata:
        log.rows = log.rows.rename(columns={Role.LISTED_PRICE: "listed"})

    progress("Sorting", 2, 3)
    report = _build_report(log, has_dates)
    dropped_counts = dict(log.dropped_counts)
    logger.info("Parsed %d lines of %s; dropped %s", len(log.rows), log.source, dropped_counts)
    log.rows = log.rows.filter(["day", *LABEL_COLUMNS, *_AMOUNT_COLUMNS, "trip"])
    release_memory()
    table = _build_arrow_table(log, log.rows, _argsort_rows(log.rows))
    return PurchaseLines(table, money, dropped_counts, has_dates, report)


def _build_report(log: PurchaseLog, has_dates: bool) -> ReadingReport:
    ordered_roles = [*map(Role, COLUMN_ROLES), *sorted(log.columns)]
    # The customer of one shopper's log has no column.
    names_by_role = {
        role.value: log.columns[role].name
        for role in log.get_present_roles(ordered_roles)
        if log.columns[role].name or log.columns[role].position
    }
    unused_names = [*(column.name for column in log.unused_columns), *log.ignored_names]
    ignored_names = [name for name in unused_names if name not in ("", *names_by_role.values())]
    preview_table = _build_arrow_table(log, log.rows.copy(deep=False), np.arange(min(PREVIEW_ROW_COUNT, len(log.rows))))
    return ReadingReport(names_by_role, ignored_names, log.encoding, preview_lines(preview_table, has_dates), log.notes)


def _argsort_rows(rows: pd.DataFrame) -> Ints:
    """Sort by every column, so that not even floating-point sums depend on the order of the file.

    A full `np.lexsort` is slow, so it is applied only to the rows that tie on the packed (trip, product) key.
    """
    keys = pack_keys(rows["trip"], rows["product"])
    order = keys.argsort()
    equals_next = np.diff(keys[order]) == 0
    is_tied = np.append(equals_next, False) | np.append(False, equals_next)
    tied_rows = order[is_tied]
    tie_keys = rows.iloc[tied_rows].filter(_SORT_KEYS).to_numpy(np.float64)
    order[is_tied] = tied_rows[np.lexsort(tie_keys.T)]
    return order


def _build_arrow_table(log: PurchaseLog, rows: pd.DataFrame, row_indices: Ints) -> pa.Table:
    """Return the `rows` at `row_indices` in the schema of `build_store`, omitting columns without values.

    Each column is removed from `rows` as it is copied, which lowers the peak memory.
    """

    def pop_column(name: str) -> NDArray[Any]:
        return rows.pop(name).to_numpy().take(row_indices)

    arrays = {"date": pa.array(pop_column("day")).view(pa.date32())}
    for name in LABEL_COLUMNS:
        if name in rows and (rows[name] != EMPTY_CODE).any():
            # Shifting the codes by one maps EMPTY_CODE to "".
            dictionary = pa.array(["", *log.columns[Role(name)].values.tolist()], pa.string())
            arrays[name] = pa.DictionaryArray.from_arrays(pop_column(name).astype(np.int32) + 1, dictionary)
    for name in _AMOUNT_COLUMNS:
        if name in rows and rows[name].notna().any():
            arrays[name] = pop_column(name)
    if "basket" in arrays:
        arrays["trip"] = pop_column("trip")
    return pa.table(arrays)
