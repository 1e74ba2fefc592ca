"""Pipeline steps that identify the customer and the product of each row."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tcnbr_tui.arrays import Mask
from tcnbr_tui.dataset.ambiguity import AmbiguousDataError, Choice
from tcnbr_tui.dataset.lines import LABEL_COLUMNS
from tcnbr_tui.dataset.readers.cells import fold_labels, parse_labels
from tcnbr_tui.dataset.readers.columns import EMPTY_CODE, Column, fill_empty_cells
from tcnbr_tui.dataset.readers.log import PurchaseLog
from tcnbr_tui.dataset.readers.roles import Role
from tcnbr_tui.dataset.readers.sample import is_same_amount
from tcnbr_tui.errors import DataError

TOTALS_REASON = "row of totals"

_KEY_ROLES = (Role.DATE, Role.ORDER, Role.CUSTOMER, Role.PRODUCT)
_ANONYMOUS_REASON = "walk-in"
_ANONYMOUS_CUSTOMER_ID = r"(guest|walk.?in|anonymous|unknown|cash|non.?member)(.?(customer|sale))?|laufkund\w+|-1"
_PLACEHOLDER_CUSTOMER_ID = r"\D*0+|9{3,}"
TOTAL_LABEL = (
    r"[-*=:\s]*((grand|sub|order).?)?"
    r"(totals?|sum|summe|gesamt[a-z]*|totale|totaal|suma|razem|итого|合[计計]|[总總][计計]|小[计計]|합계)[-*=:\s]*"
)
PLACEHOLDER_PRODUCT_ID = r"n/?a|none|null|misc\w*|custom|-|0+|9{3,}"


def parse_identities(log: PurchaseLog) -> None:
    """Add the code of each label column to `log.rows`, and drop the rows without a customer or a product.

    This step precedes the parsing of dates and numbers, so that a footer of totals is dropped rather than rejected.
    """
    if Role.BASKET in log.columns:
        _fill_order_fields(log)
    for role in log.get_present_roles([Role(name) for name in LABEL_COLUMNS]):
        parse_label_column(log, role)
    if Role.NAME in log.columns and not log.is_known_format:
        _fill_product_ids_from_names(log)
    log.drop_rows(
        {
            TOTALS_REASON: _find_totals_rows(log),
            **log.excluded_rows,
            "no customer": log.rows["customer"] == EMPTY_CODE,
            "no product": log.rows["product"] == EMPTY_CODE,
        }
    )


def parse_label_column(log: PurchaseLog, role: Role) -> None:
    """Replace the column of `role` with its normalized labels, and add their codes to `log.rows`."""
    keeps_spellings = log.settings.is_legacy_reader or log.saved_metadata is not None
    column = parse_labels(log.columns[role], are_ids=role is not Role.NAME, merges_floats=not keeps_spellings)
    if not keeps_spellings and role is Role.CATEGORY:
        column = _merge_spellings(column)
    elif not keeps_spellings and role in (Role.CUSTOMER, Role.PRODUCT):
        _report_similar_ids(log, role, column)
    log.columns[role] = column
    log.rows[role] = column.codes if column.row_count == len(log.rows) else column.codes[log.rows.index]


def _merge_spellings(column: Column) -> Column:
    """Replace the labels that differ only in case, width or spacing with the most frequent of them."""
    folded_labels = fold_labels(column.values)
    if folded_labels.is_unique:
        return column
    row_counts = pd.Series(np.bincount(column.codes + 1, minlength=len(column.values) + 1)[1:])
    modal_codes = row_counts.groupby(folded_labels.to_numpy()).transform("idxmax")
    return parse_labels(replace(column, values=column.values[modal_codes]), are_ids=False)


def _report_similar_ids(log: PurchaseLog, role: Role, column: Column) -> None:
    """Add a note if IDs differ only in case, width or spacing. They stay apart, since an ID can be case-sensitive."""
    folded_ids = fold_labels(column.values)
    if not folded_ids.is_unique:
        first, second = column.values[folded_ids == folded_ids[folded_ids.duplicated()][0]][:2]
        log.notes.append(f"IDs that differ only in case or spacing are different {role}s: {first!r} and {second!r}.")


def _find_totals_rows(log: PurchaseLog) -> Mask:
    """Return a mask of the rows that are labelled as a total, and lack two of a day, a customer and a product."""
    key_columns = [log.columns[role] for role in log.get_present_roles(_KEY_ROLES)]
    is_totals_row: Mask = np.logical_or.reduce([column.codes == EMPTY_CODE for column in key_columns])
    row_indices = np.flatnonzero(is_totals_row)
    if len(row_indices) > 0:
        columns = dict.fromkeys([*log.columns.values(), *log.unused_columns])
        is_label = {column: _is_total_label(column.take_rows(row_indices)) for column in columns}
        is_blank = [(column.codes[row_indices] == EMPTY_CODE) | is_label[column] for column in key_columns]
        is_totals_row[row_indices] = (np.sum(is_blank, axis=0) >= 2) & np.any(list(is_label.values()), axis=0)
    return is_totals_row


def _is_total_label(column: Column) -> Mask:
    return column.match_rows(TOTAL_LABEL) if column.values.dtype.kind == "O" else np.zeros(column.row_count, bool)


def drop_subtotal_rows(log: PurchaseLog) -> None:
    """Drop each row whose product is labelled as a total, and whose amount is the sum of the others in its trip."""
    if log.is_known_format or log.settings.is_legacy_reader or Role.TOTAL not in log.rows:
        return
    label_columns = [log.columns[role] for role in log.get_present_roles((Role.PRODUCT, Role.NAME))]
    is_labelled = np.any([_is_total_label(column) for column in label_columns], axis=0)[log.rows.index]
    if is_labelled.any():
        totals = log.rows[Role.TOTAL]
        trip_sums = totals.mask(is_labelled, 0).groupby(log.rows["trip"]).transform("sum")
        # A day can have several receipts, so one subtotal that matches identifies them all.
        if (is_labelled & is_same_amount(totals, trip_sums)).sum() >= is_labelled.sum() / 2:
            log.drop_rows({TOTALS_REASON: is_labelled})


def _fill_order_fields(log: PurchaseLog) -> None:
    """Forward-fill the fields that an export writes only on the first row of each order."""
    baskets = log.columns[Role.BASKET].codes
    is_continuation = np.append(False, baskets[1:] == baskets[:-1]) & (baskets != EMPTY_CODE)
    for role_group in (Role.CUSTOMER, Role.DATE), (Role.STATUS,):
        roles = [role for role in role_group if role in log.columns]
        if not roles:
            continue
        has_value = np.any([log.columns[role].codes != EMPTY_CODE for role in roles], axis=0)
        if not has_value[is_continuation].any() and has_value[~is_continuation].mean() > 0.5:
            first_rows = np.maximum.accumulate(np.where(is_continuation, 0, log.rows.index))
            for role in roles:
                log.columns[role] = log.columns[role].take_rows(first_rows)


def _fill_product_ids_from_names(log: PurchaseLog) -> None:
    """Give a row without a product ID the only ID that its name has on other rows, or else use its name as the ID."""
    rows = log.rows
    id_column = log.columns[Role.PRODUCT]
    is_id_missing = rows["product"] == EMPTY_CODE
    # An ID such as "N/A" counts as missing only if it has several names.
    placeholder_rows = rows[id_column.match_rows(PLACEHOLDER_PRODUCT_ID)]
    is_id_missing[placeholder_rows.index] = placeholder_rows.groupby("product")["name"].transform("nunique") > 1
    if not is_id_missing.any():
        return
    name_id_pairs = rows.loc[~is_id_missing & (rows["name"] != EMPTY_CODE), ["name", "product"]].drop_duplicates()
    id_by_name = name_id_pairs.drop_duplicates("name", keep=False).set_index("name")["product"]
    inferred_codes = id_by_name.reindex(rows["name"], fill_value=EMPTY_CODE)
    id_column = replace(id_column, codes=np.where(is_id_missing, inferred_codes, id_column.codes))
    log.columns[Role.PRODUCT] = parse_labels(fill_empty_cells(id_column, log.columns[Role.NAME]), are_ids=False)
    rows["product"] = log.columns[Role.PRODUCT].codes


def drop_anonymous_customers(log: PurchaseLog) -> None:
    """Drop the rows of IDs that stand for all customers without a loyalty card, according to `--walk-ins`.

    Raises:
        DataError: If `--walk-ins` names an unknown ID, or if a dominant ID could be either anonymous or a person.
    """
    option_value = log.settings.anonymous_customers
    if option_value == "none":
        return
    if option_value != "auto":
        _drop_customers(log, [customer_id.strip() for customer_id in option_value.split(",")])
    elif not log.is_known_format:
        log.drop_rows({_ANONYMOUS_REASON: log.get_column(Role.CUSTOMER).match_rows(_ANONYMOUS_CUSTOMER_ID)})
        _drop_dominant_customer(log)


def _drop_customers(log: PurchaseLog, customer_ids: list[str]) -> None:
    column = log.get_column(Role.CUSTOMER)
    unknown_ids = set(customer_ids) - set(column.values.tolist())
    if unknown_ids:
        raise DataError(f"No customer of {log.source} has the ID {min(unknown_ids)!r} (--walk-ins).")
    log.drop_rows({_ANONYMOUS_REASON: column.expand_to_rows(column.values.isin(customer_ids), False)})


def _drop_dominant_customer(log: PurchaseLog) -> None:
    """Drop an ID with far more rows than any other, if it is a placeholder or makes several trips a day."""
    row_counts = log.rows["customer"].value_counts()
    if len(row_counts) < 4:
        return
    top_code = row_counts.index[0]
    top_count, second_count = row_counts.iloc[:2]
    if top_count < max(10, 2 * second_count):
        return
    is_top_customer = (log.rows["customer"] == top_code).to_numpy()
    trip_count, day_count = log.rows.loc[is_top_customer, ["trip", "day"]].nunique()
    is_placeholder = log.get_column(Role.CUSTOMER).match_rows(_PLACEHOLDER_CUSTOMER_ID)[is_top_customer].all()
    is_outlier = top_count >= max(50, 5 * second_count) and trip_count >= 20
    if is_placeholder or (is_outlier and trip_count >= 3 * day_count):
        log.drop_rows({_ANONYMOUS_REASON: is_top_customer})
    elif is_outlier:
        customer_id = log.columns[Role.CUSTOMER].values[top_code]
        choices = [
            Choice(
                "that ID represents all anonymous customers", {"walk-ins": customer_id}, f"it has {trip_count} trips"
            ),
            Choice("that ID is one customer", {"walk-ins": "none"}, f"the next has {second_count:,} lines"),
        ]
        raise AmbiguousDataError(
            f"In {log.source}, customer {customer_id!r} has {top_count:,} of {row_counts.sum():,} lines.",
            choices,
            f"Pass --walk-ins {customer_id!r} if that ID represents all anonymous customers, or else --walk-ins none.",
        )
