"""Assembles a `PurchaseLog` from tables.

A data set has one or more tables of purchase lines, and optionally lookup tables of orders, customers, products and
categories, which are joined to the lines.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tcnbr_tui.arrays import Ints
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.prices import Money
from tcnbr_tui.dataset.readers.basket_cells import split_basket_cells
from tcnbr_tui.dataset.readers.cells import find_label_indices, parse_labels
from tcnbr_tui.dataset.readers.columns import EMPTY_CODE, Column, Table, concatenate_columns, fill_empty_cells
from tcnbr_tui.dataset.readers.headers import get_name_concepts
from tcnbr_tui.dataset.readers.log import PurchaseLog
from tcnbr_tui.dataset.readers.roles import (
    PRICE_ROLES,
    ColumnsByRole,
    Role,
    assign_roles,
    describe_columns,
    detect_layout,
    find_column_parts,
    find_columns,
)
from tcnbr_tui.dataset.readers.sheets import combine_sheets, find_requested_sheets
from tcnbr_tui.errors import DataError
from tcnbr_tui.text import format_count

logger = logging.getLogger(__name__)

_RolesByTable = dict[Table, ColumnsByRole]

_SINGLE_CUSTOMER_ID = "shopper"
_ORDER_ROLES = (Role.CUSTOMER, Role.DATE, Role.ORDER, Role.TIME, Role.CURRENCY, Role.STATUS)
# Each role in a lookup table, and the role that its column has in the log after the join.
_PRODUCT_ATTRIBUTES = {
    Role.NAME: Role.NAME,
    Role.CATEGORY: Role.CATEGORY,
    Role.COST: Role.LISTED_COST,
    Role.UNIT_COST: Role.LISTED_COST,
}
_PRODUCT_PRICES = {
    Role.PRICE: Role.LISTED_PRICE,
    Role.UNIT_PRICE: Role.LISTED_PRICE,
    Role.CURRENCY: Role.LISTED_CURRENCY,
}
_CATEGORY_NAMES = {Role.NAME: Role.CATEGORY, Role.CATEGORY: Role.CATEGORY}
# For each join key, the roles that disqualify a table as its lookup table.
_DISQUALIFYING_ROLES = {
    Role.BASKET: {Role.PRODUCT},
    Role.CUSTOMER: {Role.PRODUCT, Role.BASKET},
    Role.PRODUCT: {Role.CUSTOMER, Role.BASKET},
    Role.CATEGORY: {Role.PRODUCT, Role.BASKET},
}


class _Join(NamedTuple):
    """A possible join of a lookup table to the log."""

    table: Table
    key_column: Column
    """The parsed labels of the table's key."""
    key_indices: Ints
    """For each row of the log, the index of its key in `key_column.values`, or -1."""
    joined_columns: ColumnsByRole
    """The table's columns, by the role that they will have in the log."""

    @property
    def filled_cell_count(self) -> int:
        return int((self.key_indices != EMPTY_CODE).sum()) * len(self.joined_columns)


def build_log(tables: Sequence[Table], product_tables: Sequence[Table], settings: DataSettings) -> PurchaseLog:
    """Concatenate the tables of purchase lines and join the lookup tables to them.

    Args:
        tables: The tables of `--data`.
        product_tables: The tables of `--products`.
        settings: The options for reading.

    Raises:
        DataError: If a requested column is missing, or the tables are inconsistent.
    """
    lookup_tables = {table: assign_roles(table, settings, _infer_subject(table)) for table in tables}
    line_tables = _select_line_tables(lookup_tables, settings.sheet)
    main_table = line_tables[0]
    _validate_requested_columns(settings, main_table, [*tables, *product_tables])
    if main_table.is_basket_list:
        settings = settings.replace_values({"columns": {"price": ""} | settings.roles})
    log = _concatenate_line_tables({table: lookup_tables.pop(table) for table in line_tables}, settings)
    combine_sheets(log, line_tables)
    split_basket_cells(log)
    if settings.roles.get(Role.CUSTOMER) == "":
        _add_single_customer(log)

    _join_orders(log, lookup_tables)
    # Some stores issue a new customer ID per order, and map it to a permanent ID in the customer table.
    _join_table(log, lookup_tables, Role.CUSTOMER, {Role.CUSTOMER: Role.CUSTOMER})
    has_paid_prices = bool(log.columns.keys() & PRICE_ROLES)
    product_roles = _PRODUCT_ATTRIBUTES if has_paid_prices else _PRODUCT_ATTRIBUTES | _PRODUCT_PRICES
    _join_table(log, lookup_tables, Role.PRODUCT, product_roles)
    if product_tables:
        _join_products_option(log, product_tables)
    _join_table(log, lookup_tables, Role.CATEGORY, _CATEGORY_NAMES)

    for table in lookup_tables:
        if len(table) > 0:
            log.notes.append(f"{table.source}, with {format_count(len(table), 'line')}, is not used.")
    for table in [*tables, *product_tables]:
        if table not in line_tables:
            log.notes += [
                f"Left out of {table.source}: {reason}: {count:,}." for reason, count in table.skipped_counts.items()
            ]
    return log


def _add_single_customer(log: PurchaseLog) -> None:
    codes = np.zeros(len(log.rows), np.int32)
    log.columns[Role.CUSTOMER] = Column("", pd.Index([_SINGLE_CUSTOMER_ID]), codes, lambda _: log.source)
    log.notes.append(f"Every line belongs to one customer, whose ID is {_SINGLE_CUSTOMER_ID!r}.")


def _join_orders(log: PurchaseLog, lookup_tables: _RolesByTable) -> None:
    """Join the table of orders, and exclude the lines that have no customer or day because it lacks their order."""
    join = _join_table(
        log, lookup_tables, Role.BASKET, {role: role for role in _ORDER_ROLES if role not in log.columns}
    )
    if join and join.joined_columns.keys() & {Role.CUSTOMER, Role.DATE, Role.ORDER}:
        has_order = log.columns[Role.BASKET].codes != EMPTY_CODE
        log.excluded_rows[f"order not in {join.table.source}"] = has_order & (join.key_indices == EMPTY_CODE)


def _infer_subject(table: Table) -> str:
    """Return the concept in the name of the sheet or file, such as "order" for `shop/orders.csv`."""
    name = table.sheet or table.source.partition(" in ")[0]
    singular_stem = re.sub(r"^.*/|s?(\..*)?$", "", name)
    return "".join(sorted(get_name_concepts(singular_stem)))


def _select_line_tables(roles_by_table: _RolesByTable, sheet_name: str | None) -> list[Table]:
    """Return the main table of purchase lines, followed by every other table that contains purchase lines."""

    def rank_table(table: Table) -> tuple[bool, int]:
        roles = roles_by_table[table]
        return Role.PRODUCT in roles and (Role.CUSTOMER in roles or Role.BASKET in roles), len(table)

    candidates = list(roles_by_table)
    other_tables = candidates
    requested_sheets = find_requested_sheets(candidates, sheet_name)
    if requested_sheets:
        candidates = requested_sheets
        other_tables = [table for table in roles_by_table if not table.sheet]
    main_table = max(candidates, key=rank_table)

    line_tables = [main_table]
    for table in other_tables:
        if table is not main_table and len(table) > 0 and _has_purchase_lines(table, main_table, roles_by_table):
            _validate_concatenation(table, main_table, roles_by_table)
            line_tables.append(table)
    if sum(map(len, line_tables)) == 0:
        raise DataError(f"{main_table.source} has a header but no purchases.")
    return line_tables


def _has_purchase_lines(table: Table, main_table: Table, roles_by_table: _RolesByTable) -> bool:
    """Return whether `table` resembles `main_table` so much that ignoring it would silently lose purchases."""
    roles = roles_by_table[table].keys()
    if roles == roles_by_table[main_table].keys() or roles >= {Role.DATE, Role.CUSTOMER, Role.PRODUCT}:
        return True
    if table.sheet:
        return False
    main_width = len(main_table.columns)
    if not roles:
        return len(table.columns) == main_width
    shared_names = set(table.header) & set(main_table.header)
    return len(shared_names) > max(main_width / 2, 2)


def _validate_concatenation(table: Table, main_table: Table, roles_by_table: _RolesByTable) -> None:
    unshared_roles = sorted(roles_by_table[table].keys() ^ roles_by_table[main_table].keys())
    if unshared_roles:
        advice = " Choose a sheet with --sheet." if table.sheet else ""
        raise DataError(
            f"{table.source} and {main_table.source} cannot be read together: only one has "
            f"{', '.join(unshared_roles)}.{advice}"
        )


def _validate_requested_columns(settings: DataSettings, main_table: Table, tables: Sequence[Table]) -> None:
    for role, name in settings.roles.items():
        if name and not any(find_columns(table, name) or find_column_parts(table, name) for table in tables):
            raise DataError(
                f"{main_table.source} has no column {name!r} (--columns {role}). {describe_columns(main_table)}"
            )


def _concatenate_line_tables(roles_by_table: _RolesByTable, settings: DataSettings) -> PurchaseLog:
    """Create the log from tables with the same roles, of which the first is the main table."""
    main_table, main_columns = next(iter(roles_by_table.items()))
    columns = {
        role: concatenate_columns([table_columns[role] for table_columns in roles_by_table.values()])
        for role in main_columns
    }
    if Role.PRODUCT not in columns and Role.NAME in columns:
        columns[Role.PRODUCT] = columns.pop(Role.NAME)
    return PurchaseLog(
        source=main_table.source,
        header=main_table.header,
        settings=settings,
        columns=columns,
        unused_columns=_concatenate_unused_columns(roles_by_table),
        rows=pd.DataFrame(index=range(sum(map(len, roles_by_table)))),
        known_money=_get_known_money(main_table),
        encoding=main_table.encoding,
        saved_metadata=main_table.saved_metadata,
        dropped_counts=sum((table.skipped_counts for table in roles_by_table), Counter()),
    )


def _concatenate_unused_columns(roles_by_table: _RolesByTable) -> list[Column]:
    """Concatenate the columns without a role by name, with empty cells for a table that lacks one."""
    groups: dict[tuple[str, int], dict[Table, Column]] = {}
    for table, columns in roles_by_table.items():
        used_columns = {part for column in columns.values() for part in column.parts or [column]}
        name_counts: Counter[str] = Counter()
        for column in table.columns:
            if column not in used_columns:
                name_counts[column.name] += 1
                groups.setdefault((column.name, name_counts[column.name]), {})[table] = column

    def get_cells(group: Mapping[Table, Column], table: Table) -> Column:
        template = next(iter(group.values()))
        return group.get(table) or replace(template, values=template.values[:0], codes=np.full(len(table), EMPTY_CODE))

    return [concatenate_columns([get_cells(group, table) for table in roles_by_table]) for group in groups.values()]


def _get_known_money(table: Table) -> Money | None:
    if table.saved_metadata:
        return table.saved_metadata.money
    currency = detect_layout(table).currency
    return Money(currency) if currency else None


def _join_products_option(log: PurchaseLog, product_tables: Sequence[Table]) -> None:
    log.has_product_table = True
    # A name in --columns can refer to the product table, but a position always refers to the log.
    column_names = {role: name for role, name in log.settings.roles.items() if name and not name.isdecimal()}
    settings = log.settings.replace_values({"columns": column_names})
    lookup_tables = {table: assign_roles(table, settings, subject="product") for table in product_tables}
    if not _join_table(log, lookup_tables, Role.PRODUCT, _PRODUCT_ATTRIBUTES | _PRODUCT_PRICES):
        raise DataError(
            f"{product_tables[0].source} describes no product of {log.source}. It needs a column of product IDs, and a "
            f"name, category, price or cost. {describe_columns(product_tables[0])}"
        )


def _join_table(
    log: PurchaseLog, lookup_tables: _RolesByTable, key: Role, role_map: Mapping[Role, Role]
) -> _Join | None:
    """Join the lookup table that fills the most cells of `log`, and remove it from `lookup_tables`.

    Args:
        log: Receives the joined columns. Their cells override those that it already has.
        lookup_tables: The candidates.
        key: The role to join on.
        role_map: The roles to take from the lookup table, each with the role that it will have in the log.

    Returns:
        The join, or None if no table fits.
    """
    if key not in log.columns:
        return None
    joins = _iter_joins(log.columns[key], lookup_tables, key, role_map)
    join = max(joins, key=lambda candidate: candidate.filled_cell_count, default=None)
    if join is None or join.filled_cell_count == 0:
        return None
    logger.debug("Joining %s to %s on the %s", join.table.source, log.source, key)
    _apply_join(log, join)
    del lookup_tables[join.table]
    return join


def _iter_joins(
    log_column: Column, lookup_tables: _RolesByTable, key: Role, role_map: Mapping[Role, Role]
) -> Iterator[_Join]:
    """Yield a join for each column of a lookup table that could be the key for `log_column`."""
    for table, columns in lookup_tables.items():
        if columns.keys() & _DISQUALIFYING_ROLES[key]:
            continue
        log_labels = parse_labels(log_column)
        # A log can identify its products by name.
        name_column = columns.get(Role.NAME) if key is Role.PRODUCT else None
        key_candidates = [*find_columns(table, log_column.name), columns.get(key), name_column]
        for candidate in dict.fromkeys(filter(None, key_candidates)):
            joined_columns = {
                role_map[role]: column
                for role, column in columns.items()
                if role in role_map and column is not candidate
            }
            if joined_columns:
                key_column = parse_labels(candidate, are_ids=candidate is not name_column)
                yield _Join(table, key_column, find_label_indices(log_labels, key_column.values), joined_columns)


def _apply_join(log: PurchaseLog, join: _Join) -> None:
    key_codes = join.key_column.codes
    _, first_rows = np.unique(key_codes, return_index=True)
    # Skip the entry of EMPTY_CODE, which sorts first, and map that code to an empty cell instead.
    first_row_by_code: Ints = np.append(first_rows[-len(join.key_column.values) :], EMPTY_CODE)
    for role, column in join.joined_columns.items():
        is_conflict = (column.codes != column.codes[first_row_by_code[key_codes]]) & (key_codes != EMPTY_CODE)
        join.key_column.raise_for_rows(
            is_conflict, f"also occurs on an earlier line, with a different {column.name!r}. Remove one of the lines."
        )
        joined_column = column.take_rows(first_row_by_code[join.key_indices])
        if role in log.columns:
            joined_column = fill_empty_cells(joined_column, log.columns[role])
        log.columns[role] = joined_column
    for column in join.table.columns:
        if column.name != join.key_column.name and column not in join.joined_columns.values():
            log.ignored_names.append(column.name)
