"""Finders for `inference`: roles whose column is missing, or has no usable values."""

from collections.abc import Sequence

import numpy as np

from tcnbr_tui.config.data import COLUMN_ROLES
from tcnbr_tui.dataset.ambiguity import AmbiguousDataError
from tcnbr_tui.dataset.readers.candidates import Candidate, Question, convert_to_choice, propose_column
from tcnbr_tui.dataset.readers.cells import estimate_numbers
from tcnbr_tui.dataset.readers.columns import EMPTY_CODE, UNCALCULATED_VALUE, Column, InvalidCellsError
from tcnbr_tui.dataset.readers.dates import parse_dates
from tcnbr_tui.dataset.readers.headers import get_name_concepts
from tcnbr_tui.dataset.readers.identity import PLACEHOLDER_PRODUCT_ID
from tcnbr_tui.dataset.readers.log import PurchaseLog
from tcnbr_tui.dataset.readers.roles import (
    PRICE_ROLES,
    Role,
    describe_header,
    format_columns_option,
    list_roles_for_name,
)
from tcnbr_tui.dataset.readers.sample import RoleSample
from tcnbr_tui.errors import DataError

_MISSING_ROLE_HINTS = {
    Role.DATE: " Without dates, use order=COLUMN.",
    Role.CUSTOMER: " For one shopper's log, use customer=.",
    Role.UNIT_PRICE: " Or use total=COLUMN, or price= for none.",
}
_SINGLE_CUSTOMER = Candidate("the log is one shopper's", {Role.CUSTOMER: None})
_NO_PRICES = Candidate("the log has no prices", {Role.PRICE: None}, "each product then costs 1")
# A customer has fewer distinct values than an order, and a product has more than a category.
_RANK_SIGNS = {Role.CUSTOMER: 1, Role.PRODUCT: -1}
_MAX_CANDIDATE_COLUMNS = 12
_NON_PRICE_CONCEPTS = ("id", "number", "sku", "name", "order", "day", "context", "customer")
_MAX_INSPECTED_ROWS = 1_000
_MIN_PLACEHOLDER_ROWS = 10


def find_uncalculated_column(log: PurchaseLog) -> Question | None:
    """Report a column with a role that has formulas without stored results."""
    for role, column in log.columns.items():
        if column.values.dtype.kind == "O" and (column.values == UNCALCULATED_VALUE).any():
            row = int(column.expand_to_rows(column.values == UNCALCULATED_VALUE, False).argmax())
            text = (
                f"{column.locate_row(row)}: column {column.name!r} has formulas with no stored values. Open the "
                "workbook in a spreadsheet program and save it, which calculates them."
            )
            if role not in COLUMN_ROLES or role is Role.CUSTOMER:
                raise DataError(text)
            flags = format_columns_option(log.settings, {role: ""})
            candidate = Candidate(f"{column.name!r} is to be ignored", {role: None})
            return Question(text, [candidate], f"Or ignore the column with {flags}.")
    return None


def find_missing_role_candidates(log: PurchaseLog) -> Question | None:
    """Propose the columns whose values fit the first required role that no name has filled.

    Raises:
        DataError: If a role is missing and no column fits it.
    """
    alternatives_by_role = {
        Role.DATE: {Role.DATE, Role.ORDER},
        Role.CUSTOMER: {Role.CUSTOMER},
        Role.PRODUCT: {Role.PRODUCT},
    }
    if log.settings.has_prices:
        alternatives_by_role[Role.UNIT_PRICE] = {*PRICE_ROLES, Role.LISTED_PRICE}
    roles = [role for role, alternatives in alternatives_by_role.items() if alternatives.isdisjoint(log.columns)]
    if not roles:
        return None
    text = f"{log.source} has no non-empty column that is recognised as {' or '.join(roles)}."
    option = format_columns_option(log.settings, dict.fromkeys(roles, "COLUMN"))
    hints = "".join(_MISSING_ROLE_HINTS.get(role, "") for role in roles)
    advice = f"Assign the roles with {option}.{hints}"
    candidates = _propose_columns(log, roles[0])
    if not candidates:
        raise DataError(f"{text} {describe_header(log.header)} {advice}")
    likely_flags = " or ".join(convert_to_choice(log, candidate).flags for candidate in candidates[:3])
    return Question(text, candidates, f"{describe_header(log.header)} {advice} The values suggest {likely_flags}.")


def find_unfilled_id_candidates(log: PurchaseLog) -> Question | None:
    """Propose other columns for an ID that is one placeholder such as "NA", or for a mostly empty product ID."""
    for role in Role.CUSTOMER, Role.PRODUCT:
        column = log.columns[role]
        # The names replace a missing product ID.
        if role in log.settings.roles or (role is Role.PRODUCT and Role.NAME in log.columns):
            continue
        is_empty = column.codes == EMPTY_CODE
        has_few_values = len(column.values) == 1 or role is Role.PRODUCT
        if has_few_values and column.row_count >= _MIN_PLACEHOLDER_ROWS and not log.is_known_format:
            is_unfilled = is_empty | column.match_rows(PLACEHOLDER_PRODUCT_ID)
            is_joined = role is Role.CUSTOMER and bool(log.excluded_rows)
            candidates = _propose_columns(log, role) if is_unfilled.mean() > 0.5 and not is_joined else []
            if candidates or is_unfilled.all():
                evidence = f"{is_unfilled.mean():.0%} of its cells are empty or a placeholder"
                text = f"In {log.source}, {column.name!r} does not identify the {role}: {evidence}."
                return Question(text, [*candidates[:3], propose_column(role, column, evidence)])
    return None


def find_empty_column_candidates(sample: RoleSample) -> Question | None:
    """Ask about an empty column whose name has a role that would change the trips or what was paid.

    An empty column for another role, such as the category, only gets a note.
    """
    log = sample.log
    empty_columns: dict[Role, Column] = {}
    for column in log.unused_columns:
        roles = list_roles_for_name(column.name) if len(column.values) == 0 else []
        if roles:
            empty_columns.setdefault(roles[0], column)
    for role, column in empty_columns.items():
        is_needed = role in (Role.QUANTITY, Role.BASKET) or (role is Role.TOTAL and log.settings.has_prices)
        is_derivable = role is Role.QUANTITY and len(sample.price_roles) > 1
        is_overridden = role is Role.TOTAL and not log.settings.roles.keys().isdisjoint(PRICE_ROLES)
        if is_needed and sample.is_open(role) and not is_derivable and not is_overridden:
            text = f"In {log.source}, {column.name!r} is named like the {role}, but has no values."
            candidate = Candidate(f"the log has no {role}", {role: None})
            flags = format_columns_option(log.settings, {role: ""})
            return Question(text, [candidate], f"Export it again with them, or pass {flags} to read it without.")
        if role in COLUMN_ROLES and sample.is_open(role):
            log.notes.append(f"{column.name!r} has no values, so it is not the {role.replace('-', ' ')}.")
    return None


def _propose_columns(log: PurchaseLog, role: Role) -> list[Candidate]:
    """Return a candidate for each unused column whose first cells fit `role`, most likely first."""
    row_indices = np.arange(min(len(log.rows), _MAX_INSPECTED_ROWS))
    # A column named "basket" can hold the products themselves.
    basket_columns = [log.columns[Role.BASKET]] if Role.BASKET in log.columns else []
    has_basket_cells = role is Role.PRODUCT and any(column.match_rows(r".*[,;|].*").any() for column in basket_columns)
    columns = [*basket_columns, *log.unused_columns] if has_basket_cells else log.unused_columns
    heads = {column: column.take_rows(row_indices) for column in columns}
    heads = {column: head for column, head in heads.items() if len(head.values) > 0}
    dates = [column for column, head in heads.items() if _has_calendar_dates(head)]
    numbers = {column: estimate_numbers(head) for column, head in heads.items()}
    numeric_columns = {column: values for column, values in numbers.items() if values is not None}
    fractional_columns = [column for column, values in numeric_columns.items() if (values % 1 > 0).any()]
    integer_columns = [column for column in numeric_columns if column not in fractional_columns]

    if role is Role.DATE:
        counters = _build_column_candidates(Role.ORDER, [*basket_columns, *integer_columns])
        return _build_column_candidates(Role.DATE, sorted(dates, key=numeric_columns.__contains__)) or counters
    if role is Role.UNIT_PRICE:
        amounts = [
            column
            for column in fractional_columns + integer_columns
            if get_name_concepts(column.name).isdisjoint(_NON_PRICE_CONCEPTS)
            and (numeric_columns[column] > 0).mean() > 0.8
        ]
        return [*_build_column_candidates(Role.PRICE, amounts), _NO_PRICES]

    def rank_column(column: Column) -> tuple[bool, bool, float]:
        # Consecutive lines usually have the same customer, and different products.
        codes = heads[column].codes
        change_share = float((codes[1:] != codes[:-1]).mean()) if len(codes) > 1 else 0
        is_degenerate = len(heads[column].values) in (1, len(codes))
        is_misplaced = (change_share > 0.6) == (role is Role.CUSTOMER)
        return is_degenerate or is_misplaced, not _is_named_as_id(column), len(column.values) * _RANK_SIGNS[role]

    labels = [column for column in heads if column not in fractional_columns or column in basket_columns]
    labels = [column for column in labels if column not in dates or column in integer_columns]
    labels.sort(key=rank_column)
    if role is Role.PRODUCT:
        return _build_column_candidates(role, labels)
    likely_labels = [column for column in labels if not rank_column(column)[0]]
    unlikely_labels = [column for column in labels[len(likely_labels) :] if len(column.values) > 1]
    return [
        *_build_column_candidates(role, likely_labels),
        _SINGLE_CUSTOMER,
        *_build_column_candidates(role, unlikely_labels),
    ]


def _build_column_candidates(role: Role, columns: Sequence[Column]) -> list[Candidate]:
    return [propose_column(role, column, column.describe_values()) for column in columns[:_MAX_CANDIDATE_COLUMNS]]


def _is_named_as_id(column: Column) -> bool:
    return not get_name_concepts(column.name).isdisjoint({"id", "number", "sku", "name"})


def _has_calendar_dates(column: Column) -> bool:
    try:
        return parse_dates(column, "auto").is_calendar
    except AmbiguousDataError:
        return True
    except InvalidCellsError as error:
        return bool(error.row_mask.mean() < 0.1)
    except DataError:
        return False
