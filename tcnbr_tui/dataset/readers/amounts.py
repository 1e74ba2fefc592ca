"""The pipeline steps that determine the quantity, total and cost of each row, and the currency."""

from collections.abc import Sequence
from enum import StrEnum
from functools import partial, reduce

import numpy as np
import pandas as pd

from tcnbr_tui.config.value_types import MAX_BUDGET
from tcnbr_tui.dataset.ambiguity import AmbiguousDataError, Choice
from tcnbr_tui.dataset.readers.cells import parse_labels, parse_numbers, strip_percent_signs
from tcnbr_tui.dataset.readers.discounts import subtract_discounts
from tcnbr_tui.dataset.readers.log import PurchaseLog
from tcnbr_tui.dataset.readers.roles import AMOUNT_ROLES, COST_ROLES, PRICE_ROLES, Role, format_columns_option
from tcnbr_tui.dataset.readers.sample import count_distinct_prices, is_more_stable, is_same_amount

_LISTED_ROLES = (Role.LISTED_PRICE, Role.LISTED_COST)
_MAX_QUANTITY = 10**9
_WRONG_COLUMN_HINT = "Check that it is the right column (--columns)."


class _Basis(StrEnum):
    """Whether an amount is per unit or per row. The values are those of `--price-is` and `--cost-is`."""

    UNIT = "unit"
    TOTAL = "total"


def parse_number_columns(log: PurchaseLog, added_role: Role | None = None) -> None:
    """Add the numbers of each numeric role to `log.rows`, and set `log.currency`.

    Args:
        log: The log.
        added_role: A role that was assigned after the others were parsed. Only its numbers are then added.

    Raises:
        DataError: If a cell is not a number, currencies are mixed, or the decimal mark is ambiguous.
    """
    # The log and the product table can have different decimal marks, so they are parsed separately.
    for roles in AMOUNT_ROLES, _LISTED_ROLES:
        log.parse_valid_rows(partial(_parse_numbers, log, log.get_present_roles(roles), added_role), "invalid number")
    if added_role is None and not log.is_known_format and log.get_present_roles(PRICE_ROLES):
        _convert_running_total(log)


def _parse_numbers(log: PurchaseLog, roles: Sequence[Role], added_role: Role | None) -> None:
    columns = {role: log.get_column(role) for role in roles}
    if Role.DISCOUNT in columns:
        columns[Role.DISCOUNT] = strip_percent_signs(columns[Role.DISCOUNT])
    parsed = parse_numbers(columns, log.settings.decimal_mark, log.currency)
    for role in columns:
        if added_role in (None, role):
            log.rows[role] = parsed.numbers.pop(role)  # pandas copies the array, so `pop` lowers the peak memory.
    log.currency = parsed.currency


def compute_amounts(log: PurchaseLog) -> None:
    """Add `quantity`, `total`, `stated_price` and, if there are costs, `cost` to `log.rows`.

    `total` and `cost` are amounts for the whole row. `stated_price` is the paid amount as the file has it.

    Raises:
        DataError: If an amount is out of range, currencies are mixed, or the meaning of a column is ambiguous.
    """
    if Role.QUANTITY not in log.rows:
        price_roles = log.get_present_roles(PRICE_ROLES)
        is_derivable = len(price_roles) > 1 and Role.QUANTITY not in log.settings.roles and not log.is_known_format
        quantities = derive_quantities(log.rows[price_roles[0]], log.rows[price_roles[1]]) if is_derivable else None
        log.rows["quantity"] = 1.0 if quantities is None else quantities
    log.parse_valid_rows(partial(_validate_quantities, log), "over the limit")
    log.parse_valid_rows(partial(_set_row_totals, log), "over the limit")
    currency_code = _parse_currency_code(log)
    log.currency = log.currency or currency_code


def _set_row_totals(log: PurchaseLog) -> None:
    amount_roles = log.get_present_roles((*PRICE_ROLES, *COST_ROLES, *_LISTED_ROLES))
    totals_by_role = {role: _compute_row_totals(log, role) for role in amount_roles}
    if Role.DISCOUNT in log.columns:
        _apply_discount(log, totals_by_role)
    _set_paid_totals(log, totals_by_role)
    cost_roles = log.get_present_roles((Role.LISTED_COST, *COST_ROLES))
    if cost_roles:
        log.rows["cost"] = _combine_first_values([totals_by_role[role] for role in cost_roles])


def _apply_discount(log: PurchaseLog, totals_by_role: dict[Role, pd.Series]) -> None:
    """Lower the totals that are computed from unit prices."""
    price_roles = log.get_present_roles((Role.UNIT_PRICE, Role.PRICE, Role.LISTED_PRICE))
    if has_line_totals(log) or not price_roles:
        log.ignore_column(Role.DISCOUNT, "applies only to unit prices without a line total")
    else:
        totals_by_role[price_roles[0]] = subtract_discounts(log, totals_by_role[price_roles[0]])


def has_line_totals(log: PurchaseLog) -> bool:
    """Return whether a column states what was paid for each whole line."""
    if Role.TOTAL in log.columns:
        return True
    if Role.PRICE not in log.columns or Role.QUANTITY not in log.rows:
        return False
    return _resolve_basis(log, Role.PRICE) is _Basis.TOTAL


def _convert_running_total(log: PurchaseLog) -> None:
    """Replace a cumulative sum within each trip with its increments."""
    role = log.get_present_roles(PRICE_ROLES)[0]
    if role is Role.UNIT_PRICE:
        return
    sample = log.sample_rows()
    amounts = sample[role]
    quantities = sample.get("quantity", 1)
    increments = sample.groupby("trip")[role].diff()
    is_increasing = (increments.dropna() > 0).mean() >= 0.95
    if is_increasing and is_more_stable(sample, increments.fillna(amounts) / quantities, amounts / quantities):
        log.rows[role] = log.rows.groupby("trip")[role].diff().fillna(log.rows[role]).round(6)
        log.notes.append(f"{log.columns[role].name!r} is a running total, so each line's is its rise.")


def derive_quantities(totals: pd.Series, unit_prices: pd.Series) -> pd.Series | None:
    """Return total / unit price as the quantities if it is an integer on at least 90% of the rows, and else None."""
    ratios = (totals / unit_prices).abs().fillna(1).round(2)
    return ratios.round().clip(1, _MAX_QUANTITY) if (ratios % 1 == 0).mean() >= 0.9 else None


def _validate_quantities(log: PurchaseLog) -> None:
    is_too_large = log.rows["quantity"] > _MAX_QUANTITY
    if is_too_large.any():
        problem = f"is over the limit of {_MAX_QUANTITY:,} units. {_WRONG_COLUMN_HINT}"
        log.get_column(Role.QUANTITY).raise_for_rows(is_too_large, problem)


def _compute_row_totals(log: PurchaseLog, role: Role) -> pd.Series:
    """Return the amounts of `role` for whole rows."""
    amounts = log.rows[role]
    quantities = log.rows["quantity"]
    is_per_unit = _resolve_basis(log, role) is _Basis.UNIT
    limits = MAX_BUDGET if is_per_unit else MAX_BUDGET * quantities
    is_too_large = (amounts.abs() > limits) & (quantities > 0)
    if is_too_large.any():
        problem = f"is over the limit of {MAX_BUDGET:,} per unit. {_WRONG_COLUMN_HINT}"
        log.get_column(role).raise_for_rows(is_too_large, problem)
    return amounts * quantities if is_per_unit else amounts


def _resolve_basis(log: PurchaseLog, role: Role) -> _Basis:
    """Return the basis of `role` from the role itself, from the options or from the values, in that order."""
    if role in (Role.TOTAL, Role.TOTAL_COST):
        return _Basis.TOTAL
    if role not in (Role.PRICE, Role.COST):
        return _Basis.UNIT
    quantities = log.rows["quantity"]
    is_affected = (quantities > 0) & (quantities != 1) & (log.rows[role] > 0)
    if not is_affected.any():
        return _Basis.UNIT

    if role is Role.COST and log.settings.cost_is != "auto":
        return _Basis(log.settings.cost_is)
    if log.settings.price_is != "auto":
        return _Basis(log.settings.price_is)
    basis = _infer_basis(log.sample_rows(), role)
    if basis is None:
        choices = [
            Choice(f"it is the {role} of one unit", {f"{role}-is": _Basis.UNIT.value}),
            Choice(f"it is the {role} of the whole line", {f"{role}-is": _Basis.TOTAL.value}),
        ]
        cell = log.get_column(role).describe_cell(is_affected)
        raise AmbiguousDataError(f"{cell} could be for one unit or for the whole line.", choices)
    return basis


def _infer_basis(sample: pd.DataFrame, role: Role) -> _Basis | None:
    """Return the basis that the values of a plain price or cost indicate, or None if they are inconclusive."""
    amounts = sample[role]
    quantities = sample["quantity"]
    if role is Role.PRICE and "total" in sample:
        return _Basis.TOTAL if amounts.equals(sample["total"]) else _Basis.UNIT
    if role is Role.PRICE and "ignored_total" in sample:
        trip_sums = (amounts * quantities).groupby(sample["trip"]).transform("sum")
        is_match = is_same_amount(trip_sums, sample["ignored_total"])
        if is_match[quantities != 1].mean() >= 0.5:
            return _Basis.UNIT
    unit_evidence = _count_quantity_invariant_prices(sample, amounts)
    total_evidence = _count_quantity_invariant_prices(sample, amounts / quantities)
    if unit_evidence >= max(3, 5 * total_evidence):
        return _Basis.UNIT
    if total_evidence >= max(3, 5 * unit_evidence):
        return _Basis.TOTAL
    return None


def _count_quantity_invariant_prices(sample: pd.DataFrame, prices: pd.Series) -> int:
    """Return how often a product has the same price at a different quantity, as it does if `prices` are per unit."""
    return count_distinct_prices(sample, prices, ("product", "quantity")) - count_distinct_prices(sample, prices)


def _set_paid_totals(log: PurchaseLog, totals_by_role: dict[Role, pd.Series]) -> None:
    """Set `stated_price` and `total` from the first price role that has a value in each row."""
    rows = log.rows
    roles = log.get_present_roles(PRICE_ROLES) or log.get_present_roles([Role.LISTED_PRICE])
    default_prices = pd.Series(np.nan if log.settings.has_prices else 1.0, rows.index)
    rows["stated_price"] = _combine_first_values([*(rows[role] for role in roles), default_prices])
    totals = _combine_first_values([*(totals_by_role[role] for role in roles), default_prices * rows["quantity"]])
    # A negative price with a negative quantity is still a refund.
    rows["total"] = totals.mask(rows["stated_price"] < 0, -totals.abs())
    if Role.DISCOUNT in log.columns:
        # A discount can leave cents in a shop whose prices are whole.
        rows["stated_price"] = rows["stated_price"].mask(rows[Role.DISCOUNT].abs() > 0, rows["total"].round(2))


def _combine_first_values(alternatives: Sequence[pd.Series]) -> pd.Series:
    """Return the first value that is not NaN in each row, like SQL's COALESCE."""
    return reduce(pd.Series.fillna, alternatives)


def _parse_currency_code(log: PurchaseLog) -> str:
    """Return the one code in the currency columns, or "" if there is none that can be displayed."""
    code = ""
    for role in log.get_present_roles((Role.CURRENCY, Role.LISTED_CURRENCY)):
        column = parse_labels(log.get_column(role))
        if not code and len(column.values) > 0:
            code = column.values[0].upper()
        column.raise_for_values(
            column.values.str.upper() != code,
            f"is a different currency from {code!r}. Filter the data to one currency or, if the amounts are already "
            f"converted, pass {format_columns_option(log.settings, {Role.CURRENCY: ''})}.",
        )
    return code if len(code) <= 5 and code.isalpha() else ""
