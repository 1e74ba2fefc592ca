"""Applies a discount column to line totals."""

import re
from enum import StrEnum

import numpy as np
import pandas as pd

from tcnbr_tui.dataset.ambiguity import AmbiguousDataError, Choice
from tcnbr_tui.dataset.readers.columns import Column
from tcnbr_tui.dataset.readers.headers import get_name_concepts
from tcnbr_tui.dataset.readers.log import PurchaseLog
from tcnbr_tui.dataset.readers.roles import Role, merge_column_roles

_CURRENCY_SYMBOL = r"(?s).*[$€£¥₹元円].*"


class _DiscountKind(StrEnum):
    """The values of `--discount-is`."""

    AMOUNT = "amount"
    SHARE = "share"
    PERCENT = "percent"


_KIND_LABELS = {
    _DiscountKind.AMOUNT: "it is an amount of money",
    _DiscountKind.SHARE: "it is a share, so 0.2 is 20%",
    _DiscountKind.PERCENT: "it is a percentage, so 20 is 20%",
}
_MAX_DISCOUNTS = {_DiscountKind.SHARE: 1, _DiscountKind.PERCENT: 100}


def subtract_discounts(log: PurchaseLog, gross_totals: pd.Series) -> pd.Series:
    """Return `gross_totals` less the discounts, whatever their sign. A line's total does not fall below zero.

    Raises:
        DataError: If a share or a percentage is out of range, or the kind of discount is ambiguous.
    """
    column = log.get_column(Role.DISCOUNT)
    discounts = log.rows[Role.DISCOUNT].abs().fillna(0)
    if not discounts.any():
        return gross_totals
    is_per_unit = "unit" in get_name_concepts(column.name)
    amounts = discounts * log.rows["quantity"].abs() if is_per_unit else discounts
    magnitudes = gross_totals.abs()
    reductions = {kind: magnitudes * discounts / maximum for kind, maximum in _MAX_DISCOUNTS.items()}
    reductions = {_DiscountKind.AMOUNT: amounts} | reductions
    if log.settings.discount_is == "auto":
        kind = _infer_kind(log, column, discounts, magnitudes, reductions)
        log.notes.append(f"{column.name!r} lowers what was paid, and {_KIND_LABELS[kind]}.")
    else:
        kind = _DiscountKind(log.settings.discount_is)
    maximum = _MAX_DISCOUNTS.get(kind, np.inf)
    column.raise_for_rows(discounts > maximum, f"is over {maximum}, the limit under --discount-is {kind}.")
    return np.sign(gross_totals) * (magnitudes - reductions[kind]).clip(lower=0).round(6)


def _infer_kind(
    log: PurchaseLog,
    column: Column,
    discounts: pd.Series,
    gross_totals: pd.Series,
    reductions: dict[_DiscountKind, pd.Series],
) -> _DiscountKind:
    """Return the only kind that both the header and the values allow."""
    is_discounted = discounts > 0
    kinds = [kind for kind, maximum in _MAX_DISCOUNTS.items() if discounts.max() <= maximum]
    if not kinds or (reductions[_DiscountKind.AMOUNT] > gross_totals)[is_discounted].mean() <= 0.05:
        kinds.insert(0, _DiscountKind.AMOUNT)
    stated_kinds = _find_stated_kinds(column, discounts)
    kinds = [kind for kind in kinds if kind in stated_kinds] or list(dict.fromkeys([*kinds, *stated_kinds]))
    if len(kinds) == 1:
        return kinds[0]

    row = int(is_discounted.to_numpy().argmax())
    gross_total = gross_totals.iloc[row]
    choices = [
        Choice(
            _KIND_LABELS[kind],
            {"discount-is": kind.value},
            f"that line's {gross_total:,.2f} becomes {max(gross_total - reductions[kind].iloc[row], 0):,.2f}",
        )
        for kind in kinds
    ]
    ignoring_options = {"columns": merge_column_roles(log.settings, {Role.DISCOUNT: ""})}
    choices.append(Choice("the prices are what was paid", ignoring_options))
    raise AmbiguousDataError(f"{column.describe_cell(is_discounted)} is a discount of an unknown kind.", choices)


def _find_stated_kinds(column: Column, discounts: pd.Series) -> list[_DiscountKind]:
    """Return the kinds that the symbols in the cells or the words of the header allow."""
    concepts = get_name_concepts(column.name)
    is_discounted = (discounts > 0).to_numpy()
    has_percent_sign = column.match_rows(r".*[%％].*")
    if has_percent_sign.any():
        column.raise_for_rows(is_discounted & ~has_percent_sign, "has no percent sign, but other discounts have one.")
        return [_DiscountKind.PERCENT]
    if column.match_rows(_CURRENCY_SYMBOL).any():
        return [_DiscountKind.AMOUNT]
    # A spreadsheet stores 20% as 0.2, so "percent" in the header does not rule out a share.
    if "percent" in concepts or "%" in column.name:
        return [_DiscountKind.SHARE, _DiscountKind.PERCENT]
    if "share" in concepts or "rate" in column.name.lower():
        return [_DiscountKind.SHARE] if discounts.max() < 1 else [_DiscountKind.SHARE, _DiscountKind.PERCENT]
    if concepts & {"amount", "total"} or re.fullmatch(_CURRENCY_SYMBOL, column.name):
        return [_DiscountKind.AMOUNT]
    return list(_DiscountKind)
