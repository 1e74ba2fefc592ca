"""Shows what a file becomes under given reading options, for the import screen."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tcnbr_tui.config.data import COLUMN_ROLES, DataSettings
from tcnbr_tui.dataset.ambiguity import format_flags
from tcnbr_tui.dataset.builder import build_store
from tcnbr_tui.dataset.lines import PurchaseLines
from tcnbr_tui.dataset.readers.columns import Table
from tcnbr_tui.dataset.readers.files import find_data_files
from tcnbr_tui.dataset.readers.joins import build_log
from tcnbr_tui.dataset.readers.pipeline import parse_log
from tcnbr_tui.dataset.readers.roles import (
    ColumnsByRole,
    Role,
    get_column_reference,
    list_roles_for_name,
    merge_column_roles,
)
from tcnbr_tui.dataset.readers.tables import read_tables
from tcnbr_tui.dataset.store import Store, day_to_date
from tcnbr_tui.errors import DataError
from tcnbr_tui.progress import ProgressCallback, ignore_progress

_PREVIEW_LENGTH = 8
_MAX_UNSAMPLED_ROWS = 100_000


class PreviewColumn(NamedTuple):
    """A column of the main table.

    Attributes:
        name: The name in the header.
        roles: Its roles, as `--columns` names them. There are none if it is ignored.
        reference: The name or position that identifies it in `--columns`.
    """

    name: str
    roles: tuple[str, ...]
    reference: str


class PreviewProduct(NamedTuple):
    """A product with its formatted mean price."""

    id: str
    name: str
    price: str


class PreviewTrip(NamedTuple):
    """A trip with the formatted amount that was paid."""

    customer: str
    day: str
    line_count: int
    total: str


@dataclass(frozen=True)
class PreviewResult:
    """The shop that the options give.

    Attributes:
        line_count: The number of lines that are used.
        customer_count: The number of customers.
        product_count: The number of products.
        trip_count: The number of trips.
        is_sample: Whether the log is so large that these values describe a sample of its customers.
        dropped_lines: The number of lines that are not used, by reason.
        notes: Sentences about what was inferred from the values.
        products: The first products that were bought.
        trips: The first trips.
    """

    line_count: int
    customer_count: int
    product_count: int
    trip_count: int
    is_sample: bool
    dropped_lines: dict[str, int]
    notes: list[str]
    products: tuple[PreviewProduct, ...]
    trips: tuple[PreviewTrip, ...]


@dataclass(frozen=True)
class ImportPreview:
    """A file under one set of options. Names and cells are the user's text, and are not escaped.

    Attributes:
        source: The name of the main table.
        columns: Its columns. There are none if the file is unreadable.
        rows: Its first rows, with one cell for each of `columns`.
        result: The resulting shop, or None if there is an `error`.
        error: Why the options do not suffice. An `AmbiguousDataError` is the open question.
    """

    source: str
    columns: tuple[PreviewColumn, ...]
    rows: tuple[tuple[str, ...], ...]
    result: PreviewResult | None
    error: DataError | None


class ImportPreviewer:
    """Builds previews, and keeps the tables that it reads so that other options are quick to try.

    Args:
        progress: Called while a file is read. It may raise to cancel.
    """

    def __init__(self, progress: ProgressCallback = ignore_progress) -> None:
        self._progress = progress
        self._tables_by_key: dict[tuple[str, ...], list[Table]] = {}

    def build_preview(self, settings: DataSettings) -> ImportPreview:
        """Return the preview of the file that `settings` names. A `DataError` is returned in it, and not raised."""
        log = result = error = None
        try:
            tables = self._read_tables(settings.data, settings)
            product_tables = self._read_tables(settings.products, settings) if settings.products else []
            log = build_log(tables, product_tables, settings)
            is_sample = len(log.rows) > _MAX_UNSAMPLED_ROWS
            result = _summarize_lines(parse_log(log, ignore_progress, is_sample=is_sample), is_sample)
        except DataError as data_error:
            error = data_error
        table = self._find_main_table(settings, log.source if log else "")
        columns = _describe_columns(table, log.columns if log else {})
        return ImportPreview(table.source, columns, _format_first_rows(table), result, error)

    def _read_tables(self, location: str, settings: DataSettings) -> list[Table]:
        key = (location, settings.encoding, settings.bad_lines, settings.reader_version)
        if key not in self._tables_by_key:
            self._tables_by_key[key] = read_tables(find_data_files(location), settings, self._progress)
        return self._tables_by_key[key]

    def _find_main_table(self, settings: DataSettings, source: str) -> Table:
        """Return the table named `source`, or else the longest one, even if some lines of the file are unreadable."""
        for bad_lines in settings.bad_lines, "skip":
            try:
                tables = self._read_tables(settings.data, settings.replace_values({"bad-lines": bad_lines}))
            except DataError:
                continue
            return max(tables, key=lambda table: (table.source == source, len(table)))
        return Table(settings.data, [])


def assign_column_role(settings: DataSettings, column: PreviewColumn, role: str | None) -> DataSettings:
    """Return `settings` with `role` as the only role of `column`, or with `column` ignored if `role` is None."""
    # An empty `customer=` or `price=` has a meaning of its own, so those roles become unassigned instead.
    special_roles = (Role.CUSTOMER, Role.PRICE) if role else ()
    roles = {name: reference for name, reference in settings.roles.items() if name not in column.roles}
    roles |= {name: "" for name in column.roles if name not in special_roles}
    if role is None and Role.NAME in list_roles_for_name(column.name) and Role.PRODUCT in column.roles:
        roles[Role.NAME] = ""  # Otherwise it would become the name, and so the product again.
    settings = settings.replace_values({"columns": roles})
    if role is None:
        return settings
    return settings.replace_values({"columns": merge_column_roles(settings, {Role(role): column.reference})})


def format_command_line(settings: DataSettings) -> str:
    """Return the shell command that opens the app with `settings`."""
    return f"tcnbr-tui {format_flags({'data': settings.data} | settings.format_changed_values())}"


def _describe_columns(table: Table, columns_by_role: ColumnsByRole) -> tuple[PreviewColumn, ...]:
    roles_by_column: dict[tuple[str, int], list[str]] = {}
    for role, assigned_column in columns_by_role.items():
        if role in COLUMN_ROLES:
            for part in assigned_column.parts or [assigned_column]:
                roles_by_column.setdefault((part.name, part.position), []).append(role.value)
    return tuple(
        PreviewColumn(
            column.name,
            tuple(roles_by_column.get((column.name, column.position), ())),
            get_column_reference(column, table.header),
        )
        for column in table.columns
    )


def _format_first_rows(table: Table) -> tuple[tuple[str, ...], ...]:
    row_indices = range(min(_PREVIEW_LENGTH, len(table)))
    return tuple(tuple(column.format_cell(row) for column in table.columns) for row in row_indices)


def _summarize_lines(lines: PurchaseLines, is_sample: bool) -> PreviewResult:
    store = build_store(lines.table, "", lines.money, lines.dropped_lines)
    catalogue = store.catalogue
    first_products = list(dict.fromkeys(store.purchases.item_product.tolist()))[:_PREVIEW_LENGTH]
    products = tuple(
        PreviewProduct(
            catalogue.ids[product],
            catalogue.get_name(product),
            store.money.format_amount(int(catalogue.prices[product])),
        )
        for product in first_products
    )
    return PreviewResult(
        line_count=store.line_count,
        customer_count=len(store.customers),
        product_count=len(catalogue),
        trip_count=store.purchases.trip_count,
        is_sample=is_sample,
        dropped_lines=lines.dropped_lines,
        notes=lines.reading_report.notes,
        products=products,
        trips=_summarize_first_trips(store, lines),
    )


def _summarize_first_trips(store: Store, lines: PurchaseLines) -> tuple[PreviewTrip, ...]:
    purchases = store.purchases
    # The lines are sorted by trip, so those of one trip are consecutive.
    line_offsets = np.append(0, purchases.item_lines.cumsum())[purchases.trip_start]
    totals = lines.table["total"].to_numpy()
    trips = []
    for trip in range(min(_PREVIEW_LENGTH, purchases.trip_count)):
        trip_totals = totals[line_offsets[trip] : line_offsets[trip + 1]]
        day = int(purchases.trip_day[trip])
        trips.append(
            PreviewTrip(
                customer=store.customers[purchases.trip_customer[trip]],
                day=str(day_to_date(day)) if lines.has_dates else f"day {day}",
                line_count=len(trip_totals),
                total=store.money.format_amount(round(trip_totals.sum() * 10**store.money.decimals)),
            )
        )
    return tuple(trips)
