"""Role inference: tests the roles that the column names suggest against the values.

Each finder returns a `Question` with every mapping that fits the values, or None if the current mapping is the only
one. `select_candidate` then accepts a mapping only if the values confirm it and no other fits. To check another
role, add a finder to one of the two lists.
"""

from collections.abc import Callable

from tcnbr_tui.dataset.readers import amount_roles, label_roles, required_roles
from tcnbr_tui.dataset.readers.amounts import parse_number_columns
from tcnbr_tui.dataset.readers.basket_cells import find_separator_candidates
from tcnbr_tui.dataset.readers.candidates import Candidate, Question, select_candidate
from tcnbr_tui.dataset.readers.identity import parse_label_column
from tcnbr_tui.dataset.readers.log import PurchaseLog
from tcnbr_tui.dataset.readers.roles import Role
from tcnbr_tui.dataset.readers.sample import RoleSample

# These need only the cells, and decide whether the log can be parsed at all.
_CELL_FINDERS: list[Callable[[PurchaseLog], Question | None]] = [
    required_roles.find_uncalculated_column,
    required_roles.find_missing_role_candidates,
    required_roles.find_unfilled_id_candidates,
    find_separator_candidates,
]
# These need parsed trips and numbers. Each can rely on the roles that the earlier ones have settled.
_SAMPLE_FINDERS: list[Callable[[RoleSample], Question | None]] = [
    label_roles.find_product_candidates,
    label_roles.find_line_number_candidates,
    label_roles.find_name_candidates,
    label_roles.find_basket_candidates,
    label_roles.find_status_candidates,
    amount_roles.find_order_total_candidates,
    amount_roles.find_quantity_candidates,
    amount_roles.find_total_candidates,
    amount_roles.find_price_conflict_candidates,
    amount_roles.find_discount_candidates,
    required_roles.find_empty_column_candidates,
    label_roles.find_shared_id_candidates,
]
# The checks of `--reader-version 1`, which the files of old recordings have passed.
_LEGACY_CELL_FINDERS = [required_roles.find_missing_role_candidates]
_LEGACY_SAMPLE_FINDERS = [
    label_roles.find_line_number_candidates,
    amount_roles.find_order_total_candidates,
    amount_roles.find_quantity_candidates,
    amount_roles.find_price_conflict_candidates,
]


def validate_required_roles(log: PurchaseLog) -> None:
    """Check that each required role has a column whose cells can be parsed.

    Raises:
        DataError: If one has none. It is an `AmbiguousDataError` if an option can provide one.
    """
    for find_question in _LEGACY_CELL_FINDERS if log.settings.is_legacy_reader or log.saved_metadata else _CELL_FINDERS:
        question = find_question(log)
        if question is not None:
            select_candidate(log, question)


def infer_roles(log: PurchaseLog) -> None:
    """Apply each mapping that the values confirm. The trips and numbers of `log` must already be parsed.

    Raises:
        AmbiguousDataError: If the values do not confirm a mapping, or several fit.
    """
    if log.is_known_format:
        return
    sample = RoleSample(log)
    for find_question in _LEGACY_SAMPLE_FINDERS if log.settings.is_legacy_reader else _SAMPLE_FINDERS:
        question = find_question(sample)
        if question is None:
            continue
        _apply_candidate(log, select_candidate(log, question))
        sample = RoleSample(log)


def _apply_candidate(log: PurchaseLog, candidate: Candidate) -> None:
    for role, column in candidate.columns.items():
        if column is None:
            log.ignore_column(role, candidate.evidence)
        elif column in log.unused_columns:
            log.unused_columns.remove(column)
            log.columns[role] = column
            log.notes.append(f"{candidate.label}: {candidate.evidence}.")
            if role is Role.NAME:
                parse_label_column(log, role)
            else:
                parse_number_columns(log, added_role=role)
