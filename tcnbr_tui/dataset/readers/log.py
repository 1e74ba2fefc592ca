"""The `PurchaseLog` that the pipeline steps work on."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tcnbr_tui.arrays import Mask
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.ambiguity import make_bad_lines_error
from tcnbr_tui.dataset.lines import SavedMetadata
from tcnbr_tui.dataset.prices import Money
from tcnbr_tui.dataset.readers.columns import Column, InvalidCellsError
from tcnbr_tui.dataset.readers.roles import ColumnsByRole, Role, get_column_reference
from tcnbr_tui.errors import DataError

_Result = TypeVar("_Result")

_SAMPLE_ROW_COUNT = 30_000
_MIN_SAMPLE_CUSTOMERS = 50


@dataclass
class PurchaseLog:
    """A purchase log while it is being parsed. Rows are removed only by `drop_rows`, which counts them.

    Attributes:
        source: The name of the main table in messages.
        header: The column names of the main table.
        settings: The options for reading.
        columns: The cells by role, for all rows, including dropped ones.
        unused_columns: The columns of the purchase lines that have no role, aligned with `columns`.
        rows: The parsed values of the remaining rows, to which each step adds its columns. The index is the row's
            position in `columns`. A label such as the customer is stored as its code.
        known_money: The currency and precision, if the format defines them.
        encoding: The text encoding of the main table, or "".
        saved_metadata: The metadata of the main table, if `data --save` wrote it.
        currency: The currency symbol in the amounts, once they are parsed.
        has_product_table: Whether `--products` was joined.
        ignored_names: The names of other columns without a role: those of joined tables, and those that were refuted.
        excluded_rows: Masks by reason of the rows that the assembly found unusable, which the first step drops.
        notes: Sentences for the reading report about what was inferred from the values.
        dropped_counts: The number of dropped rows by reason.
    """

    source: str
    header: tuple[str, ...]
    settings: DataSettings
    columns: ColumnsByRole
    unused_columns: list[Column]
    rows: pd.DataFrame
    known_money: Money | None
    encoding: str
    saved_metadata: SavedMetadata | None
    currency: str = ""
    has_product_table: bool = False
    ignored_names: list[str] = field(default_factory=list)
    excluded_rows: dict[str, Mask] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    dropped_counts: Counter[str] = field(default_factory=Counter)

    @property
    def is_known_format(self) -> bool:
        """Whether the format defines the meaning of its columns, so that heuristics on the values are skipped."""
        return self.known_money is not None

    def get_column(self, role: Role) -> Column:
        """Return the cells of `role` for the remaining rows."""
        column = self.columns[role]
        return column if column.row_count == len(self.rows) else column.take_rows(self.rows.index.to_numpy())

    def get_present_roles(self, roles: Sequence[Role]) -> list[Role]:
        """Return those of `roles` that have a column, in the same order."""
        return [role for role in roles if role in self.columns]

    def get_reference(self, column: Column) -> str:
        """Return the text that identifies `column` in `--columns`."""
        if column.parts:
            return "+".join(map(self.get_reference, column.parts))
        return get_column_reference(column, self.header)

    def sample_rows(self) -> pd.DataFrame:
        """Return all rows of customers who are evenly spaced among the sorted IDs, about 30,000 rows in total.

        The sample contains whole trips and does not depend on the order of the file.
        """
        customers = self.rows["customer"].to_numpy()
        row_counts = np.bincount(customers)
        if self.settings.is_legacy_reader:
            return self.rows[customers <= row_counts.cumsum().searchsorted(_SAMPLE_ROW_COUNT)]
        present_customers = np.flatnonzero(row_counts)
        stride = max(1, min(len(customers) // _SAMPLE_ROW_COUNT, len(present_customers) // _MIN_SAMPLE_CUSTOMERS))
        is_sampled = np.zeros(len(row_counts), bool)
        is_sampled[present_customers[::stride]] = True
        return self.rows[is_sampled[customers]]

    def parse_valid_rows(self, parse: Callable[[], _Result], reason: str) -> _Result:
        """Return the result of `parse`, after applying `--bad-lines` to the rows for which it raises.

        Args:
            parse: Parses columns from `get_column`. It is called again after rows are dropped.
            reason: The reason under which those rows are counted.

        Raises:
            DataError: If a cell is invalid under `--bad-lines reject`, or no row remains.
        """
        while True:
            try:
                return parse()
            except InvalidCellsError as error:
                is_minority = error.row_mask.mean() <= 0.5
                if self.settings.bad_lines == "skip" and not error.row_mask.all():
                    self.drop_rows({reason: error.row_mask})
                elif is_minority:
                    evidence = f"{error.row_mask.sum():,} of {len(self.rows):,} lines"
                    raise make_bad_lines_error(str(error), evidence) from error
                else:
                    raise

    def ignore_column(self, role: Role, reason: str) -> None:
        """Unassign `role`, and keep its parsed values as `ignored_ROLE`.

        Args:
            role: A role that has a column.
            reason: The rest of a sentence whose subject is the column, for the notes.
        """
        column = self.columns.pop(role)
        self.ignored_names.append(column.name)
        self.notes.append(f"{column.name!r} {reason}, so it is ignored.")
        self.rows = self.rows.rename(columns={role: f"ignored_{role}"})

    def drop_rows(self, masks_by_reason: Mapping[str, ArrayLike]) -> None:
        """Drop the rows that any mask selects, and count each row under the first reason that applies.

        Raises:
            DataError: If no row remains.
        """
        is_retained = np.ones(len(self.rows), bool)
        for reason, mask in masks_by_reason.items():
            is_dropped = is_retained & np.asarray(mask)
            if is_dropped.any():
                self.dropped_counts[reason] += int(is_dropped.sum())
                is_retained &= ~is_dropped
        if not is_retained.any():
            reasons = ", ".join(f"{reason}: {count:,}" for reason, count in self.dropped_counts.items())
            raise DataError(f"{self.source} has no usable purchase. Every line was dropped ({reasons}).")
        if not is_retained.all():
            self.rows = self.rows[is_retained].copy(deep=False)
