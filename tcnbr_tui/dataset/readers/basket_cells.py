"""Cells that hold a whole basket, such as "Rice,Jam,Tea": their detection, and their splitting into lines."""

import re
from collections import Counter
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from tcnbr_tui.arrays import Ints
from tcnbr_tui.dataset.readers.candidates import Candidate, Question, select_candidate
from tcnbr_tui.dataset.readers.cells import parse_labels
from tcnbr_tui.dataset.readers.columns import Column
from tcnbr_tui.dataset.readers.files import validate_size
from tcnbr_tui.dataset.readers.log import PurchaseLog
from tcnbr_tui.dataset.readers.roles import AMOUNT_ROLES, PRICE_ROLES, Role
from tcnbr_tui.text import join_words

_DETECTED_SEPARATORS = (",", ";", "|", "、", "，", "+", "/", "newline", "space")
_SEPARATOR_KEYWORDS = {"space": None, "newline": "\n"}
_TRIP_ROLES = (Role.CUSTOMER, Role.DATE, Role.ORDER, Role.BASKET)
_LIST_LITERAL = re.compile(r"[\[{(](.*)[\]})]", re.DOTALL)
_QUOTED_ITEM = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_MAX_INSPECTED_CELLS = 2_000


def find_separator_candidates(log: PurchaseLog) -> Question | None:
    """Ask for `--item-separator` if each trip has one row, and parts of its product cell recur in other cells."""
    if log.settings.item_separator != "auto" or Role.PRODUCT not in log.columns or log.columns[Role.PRODUCT].parts:
        return None
    column = log.columns[Role.PRODUCT]
    stride = 1 + len(column.values) // _MAX_INSPECTED_CELLS
    cells = [cell for cell in column.values[::stride].tolist() if isinstance(cell, str)]
    separator = next((separator for separator in _DETECTED_SEPARATORS if _has_recurring_items(cells, separator)), None)
    if separator is None:
        return None
    trip_keys = pd.DataFrame({role: log.columns[role].codes for role in log.get_present_roles(_TRIP_ROLES)})
    if trip_keys.duplicated().mean() > 0.25:
        return None
    example = max(cells[:20], key=lambda cell: len(_split_cell(cell, separator)))
    evidence = f"{example[:60]!r} has {len(_split_cell(example, separator))} parts, and parts recur in other cells"
    candidates = [
        Candidate("each cell is a basket", {}, evidence, options={"item-separator": separator}),
        Candidate("each cell is one product", {}, column.describe_values(), options={"item-separator": "none"}),
    ]
    return Question(f"In {log.source}, {column.name!r} could hold whole baskets, as in {example[:60]!r}.", candidates)


def _has_recurring_items(cells: list[str], separator: str) -> bool:
    if (_SEPARATOR_KEYWORDS.get(separator, separator) or " ") not in "".join(cells):
        return False
    baskets = [_split_cell(cell, separator) for cell in cells]
    if sum(len(basket) > 1 for basket in baskets) < max(2, len(baskets) / 4):
        return False
    cell_counts = Counter(chain.from_iterable(map(set, baskets)))
    # Spaces separate the words of a name, so only IDs count.
    if separator == "space" and not all(re.search(r"\d", item) for item in cell_counts):
        return False
    # The parts of a name or a path, such as "Milk, whole", keep their position.
    first_items = {basket[0] for basket in baskets if basket}
    later_items = {item for basket in baskets for item in basket[1:]}
    return len(first_items & later_items) >= max(1, len(first_items) / 10)


def _split_cell(cell: str, separator: str) -> list[str]:
    """Split `cell`, which can be a list literal such as "['Rice', 'Jam']", into its non-empty items."""
    literal = _LIST_LITERAL.fullmatch(cell.strip())
    if literal and literal[1].lstrip().startswith(("'", '"')):
        items = ["".join(groups) for groups in _QUOTED_ITEM.findall(literal[1])]
    else:
        items = (literal[1] if literal else cell).split(_SEPARATOR_KEYWORDS.get(separator, separator))
    return [item.strip() for item in items if item.strip()]


def split_basket_cells(log: PurchaseLog) -> None:
    """Replace each row with one for each product in its cell, according to `--item-separator`.

    A name, category or amount is split too, if it has as many items as the product on every row.

    Raises:
        AmbiguousDataError: If an amount applies to the whole basket.
    """
    separator = log.settings.item_separator
    if separator in ("auto", "none") or Role.PRODUCT not in log.columns:
        return
    products, item_counts = _split_column(log.columns[Role.PRODUCT], separator)
    source_rows = np.repeat(np.arange(len(log.rows)), item_counts)
    split_columns = {Role.PRODUCT: products}
    basket_amounts = {}
    for role in log.get_present_roles((Role.NAME, Role.CATEGORY, *AMOUNT_ROLES)):
        column, counts = _split_column(log.columns[role], separator)
        if np.array_equal(counts, item_counts):
            split_columns[role] = column
        elif role in AMOUNT_ROLES:
            basket_amounts[Role.PRICE if role in PRICE_ROLES else role] = repr(column.name)
    if basket_amounts:
        names = join_words(list(basket_amounts.values()))
        text = f"In {log.source}, a whole basket has one value of {names}, which cannot be divided among its products."
        select_candidate(
            log, Question(text, [Candidate("such values are to be ignored", dict.fromkeys(basket_amounts))])
        )
    log.columns = {role: column.take_rows(source_rows) for role, column in log.columns.items()} | split_columns
    log.unused_columns = [column.take_rows(source_rows) for column in log.unused_columns]
    log.excluded_rows = {reason: mask[source_rows] for reason, mask in log.excluded_rows.items()}
    log.rows = pd.DataFrame(index=range(len(source_rows)))


def _split_column(column: Column, separator: str) -> tuple[Column, Ints]:
    """Return the items of all cells, and their number in each row. A cell without items gives one empty item."""
    labels = parse_labels(column, are_ids=False)
    items_by_code = [_split_cell(cell, separator) or [""] for cell in [*labels.values.tolist(), ""]]
    item_counts = np.array([len(items) for items in items_by_code])[labels.codes]
    validate_size(f"Column {column.name!r}", int(item_counts.sum()), "lines")
    items = pd.Series([item for code in labels.codes.tolist() for item in items_by_code[code]])
    row_ends = item_counts.cumsum()
    item_column = Column.from_series(
        column.name, items, lambda row: labels.locate_row(int(row_ends.searchsorted(row, "right")))
    )
    return replace(item_column, position=column.position), item_counts
