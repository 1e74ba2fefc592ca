"""Tables of unparsed cells. Columns are dictionary-encoded, so each distinct value is parsed only once."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from tcnbr_tui.arrays import Ints, Mask
from tcnbr_tui.dataset.lines import SavedMetadata
from tcnbr_tui.errors import DataError
from tcnbr_tui.text import format_count

EMPTY_CODE = np.int32(-1)
"""The code of an empty cell. As an index it selects the last element, which is where fill values are appended."""
NESTED_VALUE = "[…]"
"""The placeholder value of a column of lists or records."""

UNCALCULATED_VALUE = "=…"
"""The placeholder value of a formula whose result the workbook does not store."""

RowLocator = Callable[[int], str]

_EXAMPLE_COUNT = 3
_MAX_EXAMPLE_ROWS = 10_000


class InvalidCellsError(DataError):
    """Some cells of a column cannot be parsed. The message describes the first.

    Attributes:
        row_mask: Selects the rows of those cells.
    """

    row_mask: Mask


@dataclass(frozen=True, eq=False)
class Column:
    """A dictionary-encoded column of cells.

    Attributes:
        name: The name in the header.
        values: The distinct values of the cells.
        codes: For each row, the index of its value in `values`, or `EMPTY_CODE`.
        locate_row: Maps a row index to its source location, such as "shop.csv, line 7", for error messages.
        position: The 1-based position in the file, or 0 if the file has no such column.
        parts: The columns that `--columns ROLE=A+B` joined into this one.
    """

    name: str
    values: pd.Index
    codes: NDArray[np.integer]
    locate_row: RowLocator
    position: int = 0
    parts: tuple["Column", ...] = ()

    @classmethod
    def from_series(cls, name: object, cells: pd.Series, locate_row: RowLocator, position: int = 0) -> Self:
        """Encode `cells`, treating whitespace-only text as empty."""
        if cells.dtype == "category":
            codes, values = cells.cat.codes, cells.cat.categories
        else:
            try:
                codes, values = cells.factorize()
            except (TypeError, NotImplementedError):
                # Lists and records are unhashable. They are an error only if the column is assigned a role.
                codes, values = np.zeros(len(cells)), pd.Index([NESTED_VALUE])
        codes = np.asarray(codes, np.int32)
        if pd.api.types.is_string_dtype(values.dtype):
            is_blank = np.asarray(values.astype(str).str.strip() == "")
            if is_blank.any():
                codes = np.where(is_blank[codes], EMPTY_CODE, codes)
        return cls(str(name), values, codes, locate_row, position)._drop_unused_values()

    @property
    def row_count(self) -> int:
        return len(self.codes)

    def expand_to_rows(self, results: ArrayLike, fill_value: Any) -> Any:
        """Expand one result per distinct value to one result per row.

        Args:
            results: An array that is aligned with `values`.
            fill_value: The result for empty cells. Its type determines the dtype of the returned array.
        """
        dtype = np.asarray(fill_value).dtype
        return np.append(np.asarray(results, dtype), fill_value).take(self.codes)

    def match_rows(self, pattern: str) -> Mask:
        """Return a mask of the rows whose whole cell matches the regular expression `pattern`, ignoring case."""
        return self.expand_to_rows(self.values.astype(str).str.fullmatch(pattern, case=False), False)

    def take_rows(self, row_indices: NDArray[np.integer]) -> Self:
        """Return a column of the rows at `row_indices`. An index of `EMPTY_CODE` yields an empty cell."""
        # Capturing the locator instead of `self` lets this column's arrays be freed.
        locate_source_row = self.locate_row
        codes = np.append(self.codes, EMPTY_CODE).take(row_indices)
        column = replace(self, codes=codes, locate_row=lambda row: locate_source_row(row_indices[row]))
        return column._drop_unused_values()

    def format_cell(self, row: int) -> str:
        """Return the cell at index `row` as text, or "" if it is empty."""
        if self.codes[row] == EMPTY_CODE:
            return ""
        cell = self.values[self.codes[row]]
        if isinstance(cell, pd.Timestamp):
            return str(cell).removesuffix(" 00:00:00")
        # Workbooks store integers as floats.
        return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)

    def has_same_cells(self, other: "Column") -> bool:
        """Return whether `other` is a copy of this column."""
        return self.values.equals(other.values) and np.array_equal(self.codes, other.codes)

    def describe_values(self) -> str:
        """Return the number of distinct values and the first few, as evidence for a role."""
        _, first_rows = np.unique(self.codes[:_MAX_EXAMPLE_ROWS], return_index=True)
        cells = filter(None, map(self.format_cell, sorted(first_rows)[: _EXAMPLE_COUNT + 1]))
        examples = ", ".join(repr(cell[:20]) for cell in islice(cells, _EXAMPLE_COUNT))
        return format_count(len(self.values), "distinct value") + (f", such as {examples}" if examples else "")

    def describe_cell(self, row_mask: Any) -> str:
        """Return the source location, value and column name of the first row that `row_mask` selects."""
        row = int(row_mask.argmax())
        return f"{self.locate_row(row)}: {self.format_cell(row)[:60]!r} in column {self.name!r}"

    def raise_for_rows(self, row_mask: Any, problem: str) -> None:
        """Raise an `InvalidCellsError` for the first row that `row_mask` selects, if there is one.

        Args:
            row_mask: A boolean array or Series with one element per row.
            problem: The rest of a sentence whose subject is the cell, such as "is not a number."
        """
        if row_mask.any():
            error = InvalidCellsError(f"{self.describe_cell(row_mask)} {problem}")
            error.row_mask = np.asarray(row_mask)
            raise error

    def raise_for_values(self, value_mask: ArrayLike, problem: str) -> None:
        """Like `raise_for_rows`, for a mask that is aligned with `values`."""
        if np.asarray(value_mask, bool).any():
            self.raise_for_rows(self.expand_to_rows(value_mask, False), problem)

    def _drop_unused_values(self) -> Self:
        """Remove the values that no row refers to, so that they are never parsed."""
        is_used = np.zeros(len(self.values) + 1, bool)  # The extra element absorbs EMPTY_CODE.
        is_used[self.codes] = True
        is_used = is_used[:-1]
        codes = self.codes
        if not is_used.all():
            new_codes = is_used.cumsum(dtype=np.int32) - 1
            codes = np.append(new_codes, EMPTY_CODE).take(codes)
        return replace(self, values=self.values[is_used], codes=codes)


@dataclass(frozen=True, eq=False)
class Table:
    """The columns of one file, sheet or DataFrame. Its length is its number of rows.

    Attributes:
        source: The name of the table in messages.
        columns: The columns in file order. Without a header, their names are their 1-based positions.
        sheet: The sheet name, if the table is in a workbook.
        encoding: The text encoding, if the table is delimited text.
        saved_metadata: The metadata of a Parquet file that `data --save` wrote.
        skipped_counts: The number of lines of the file that are not among the rows, by reason.
        is_basket_list: Whether the file maps customers to baskets, which implies that it has no prices.
    """

    source: str
    columns: list[Column]
    sheet: str = ""
    encoding: str = ""
    saved_metadata: SavedMetadata | None = None
    skipped_counts: Counter[str] = field(default_factory=Counter)
    is_basket_list: bool = False

    @property
    def header(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def __len__(self) -> int:
        return self.columns[0].row_count if self.columns else 0


def pack_keys(major_keys: ArrayLike, minor_keys: ArrayLike) -> Ints:
    """Return one integer for each (major, minor) pair, which sorts as the pair does. A minor key is in [0, 2**32)."""
    keys = np.array(major_keys, np.int64)
    keys <<= 32
    keys += np.asarray(minor_keys)
    return keys


def concatenate_columns(columns: Sequence[Column]) -> Column:
    """Concatenate the rows of `columns`, so that a format such as the date order is inferred from all of them."""
    if len(columns) == 1:
        return columns[0]
    all_values = columns[0].values.append([column.values for column in columns[1:]])
    merged_codes, values = all_values.factorize()
    code_maps = np.split(merged_codes, np.cumsum([len(column.values) for column in columns[:-1]]))
    codes = np.concatenate(
        [column.expand_to_rows(code_map, EMPTY_CODE) for column, code_map in zip(columns, code_maps, strict=True)]
    )
    row_offsets = np.cumsum([0, *(column.row_count for column in columns)])
    locators = [column.locate_row for column in columns]

    def locate_row(row: int) -> str:
        column_index = row_offsets.searchsorted(row, "right") - 1
        return locators[column_index](row - row_offsets[column_index])

    return replace(columns[0], values=values, codes=codes, locate_row=locate_row)


def fill_empty_cells(column: Column, fallback: Column) -> Column:
    """Return `column` with each empty cell replaced by the cell in the same row of `fallback`."""
    combined = concatenate_columns([replace(part, values=part.values.astype(object)) for part in (column, fallback)])
    row_indices = np.arange(column.row_count)
    row_indices[column.codes == EMPTY_CODE] += column.row_count
    return combined.take_rows(row_indices)
