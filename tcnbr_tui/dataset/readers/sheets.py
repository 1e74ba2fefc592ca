"""Decides which sheets of a workbook make up the log, when several hold purchases."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tcnbr_tui.dataset.ambiguity import AmbiguousDataError, Choice
from tcnbr_tui.dataset.readers.columns import Table
from tcnbr_tui.dataset.readers.log import PurchaseLog
from tcnbr_tui.errors import DataError
from tcnbr_tui.text import format_count

_ALL_SHEETS = "all"
_NON_SALES_SHEET = re.compile(
    r"return|refund|cancel|void|credit|draft|forecast|quote|retour|storn|退|返品", re.IGNORECASE
)


def find_requested_sheets(tables: Sequence[Table], sheet_name: str | None) -> list[Table]:
    """Return the tables that `--sheet` restricts the purchases to, or none if there is no restriction.

    Raises:
        DataError: If there are sheets, and none is named `sheet_name`.
    """
    sheets = [table for table in tables if table.sheet]
    if not sheet_name or not sheets:
        return []
    matches = [table for table in sheets if table.sheet.strip().lower() == sheet_name.lower()]
    if not matches and sheet_name.lower() != _ALL_SHEETS:
        available_names = ", ".join(repr(table.sheet) for table in sheets)
        raise DataError(f"There is no sheet {sheet_name!r} (--sheet), only {available_names}.")
    return matches


def combine_sheets(log: PurchaseLog, line_tables: Sequence[Table]) -> None:
    """Check that the sheets among `line_tables` are parts of one log, such as its months.

    Under `--sheet all`, a line that several sheets share is read from the first only.

    Raises:
        AmbiguousDataError: If the sheets share lines, or a name such as "Returns" suggests another kind of line.
    """
    sheets = [table for table in line_tables if table.sheet]
    if len({table.source.partition(", sheet ")[0] for table in sheets}) == len(sheets):
        return
    table_indices = pd.Series(np.repeat(np.arange(len(line_tables)), [len(table) for table in line_tables]))
    first_table_indices = table_indices.groupby([column.codes for column in log.columns.values()]).transform("min")
    is_repeated = (first_table_indices != table_indices).to_numpy()
    names = ", ".join(sorted({repr(table.sheet) for table in sheets}))
    has_other_lines = any(_NON_SALES_SHEET.search(table.sheet) for table in sheets)
    if log.settings.sheet is None and (is_repeated.any() or has_other_lines):
        repeated_lines = format_count(int(is_repeated.sum()), "line")
        choices = [
            Choice(f"only {table.sheet!r} has the purchases", {"sheet": table.sheet}, format_count(len(table), "line"))
            for table in sheets
        ]
        if all(table.sheet.strip().lower() != _ALL_SHEETS for table in sheets):
            evidence = f"{repeated_lines} that another sheet also has would be left out"
            choices.append(Choice("all these sheets have purchases", {"sheet": _ALL_SHEETS}, evidence))
        doubt = f"share {repeated_lines}" if is_repeated.any() else "may not all be sales"
        raise AmbiguousDataError(f"Purchases are on the sheets {names}, which {doubt}.", choices)
    log.excluded_rows["also on another sheet"] = is_repeated
    log.notes.append(f"The sheets {names} are read as one log.")
