"""Serves another model's precomputed scores from a table of customer, product and score."""

from pathlib import Path

import numpy as np

from tcnbr_tui.arrays import Floats, Ints
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.ambiguity import AmbiguousDataError
from tcnbr_tui.dataset.history import GUEST, History
from tcnbr_tui.dataset.readers.cells import find_label_indices, parse_labels, parse_number_candidates
from tcnbr_tui.dataset.readers.columns import Column, Table, concatenate_columns
from tcnbr_tui.dataset.readers.files import find_data_files
from tcnbr_tui.dataset.readers.roles import assign_roles, describe_columns, find_columns
from tcnbr_tui.dataset.readers.tables import read_tables
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import DataError
from tcnbr_tui.progress import ProgressCallback
from tcnbr_tui.scoring.protocol import Forecast, Scorer, exclude_unsold_products

_REQUIRED_ROLES = ("customer", "product", "score")
_SCORE_FORMAT_ADVICE = "Write scores as in 1234.5."


class FileScorer(Scorer):
    """Looks up scores in a file. The file has no dates, so a customer's scores are the same on every day.

    Args:
        path: A table in any format that the readers support.
        store: The data set. IDs are validated against its root, and rows that a subset excludes are ignored.
        progress: Called while the file is read.

    Raises:
        DataError: The file lacks a required column, or has an unknown ID, an invalid score or conflicting rows.
    """

    def __init__(self, path: Path, store: Store, progress: ProgressCallback) -> None:
        self._file_name = path.name
        root = store.root
        try:
            columns = _read_columns(path, progress)
        except AmbiguousDataError as error:
            # The options that the error suggests apply only to purchase logs.
            raise DataError(error.question) from error
        customers = _resolve_ids(columns["customer"], root.customers, "customer")
        products = _resolve_ids(columns["product"], root.catalogue.ids, "product")
        scores = _parse_scores(columns["score"])
        if np.isnan(scores).all():
            raise DataError(f"The score column of {path.name} is empty.")
        _reject_conflicting_rows(customers << 32 | products, scores, columns["product"])

        customers = _map_to_subset(root.customers, store.customers)[customers]
        products = _map_to_subset(root.catalogue.ids, store.catalogue.ids)[products]
        rows = np.flatnonzero((customers >= 0) & (products >= 0))
        rows = rows[np.argsort(customers[rows])]
        self._customers = customers[rows]
        self._products = products[rows]
        self._scores = scores[rows]

    def score(self, history: History, customer: int) -> Forecast:
        """Return the file's scores for `customer`, with a notice if it has none."""
        start, stop = self._customers.searchsorted([customer, customer + 1])
        scores = np.full(len(history.catalogue), np.nan)
        scores[self._products[start:stop]] = self._scores[start:stop]
        shopper = "a guest" if customer == GUEST else "this customer"
        notice = "" if stop > start else f"{self._file_name} has no scores for {shopper}."
        return Forecast(history, customer, exclude_unsold_products(history, scores), notice)


def _read_columns(path: Path, progress: ProgressCallback) -> dict[str, Column]:
    """Return the column of each required role, concatenated over the tables that have all of them."""
    # The reading options describe the purchase log, so this file gets the defaults.
    settings = DataSettings()
    tables = read_tables(find_data_files(path), settings, progress)
    assignments = [_assign_score_roles(table, settings) for table in tables]
    complete_assignments = [columns for columns in assignments if columns.keys() >= set(_REQUIRED_ROLES)]
    if not complete_assignments:
        table = max(tables, key=len)
        raise DataError(
            f"{table.source} needs one column each named customer, product and score. {describe_columns(table)}"
        )
    columns = {
        role: concatenate_columns([assignment[role] for assignment in complete_assignments]) for role in _REQUIRED_ROLES
    }
    if not len(columns["score"].codes):
        raise DataError(f"{path.name} has no scores.")
    return columns


def _assign_score_roles(table: Table, settings: DataSettings) -> dict[str, Column]:
    """Return the columns by role. A role's exact name takes precedence over a synonym such as `user_id`."""
    columns = {str(role): column for role, column in assign_roles(table, settings).items()}
    for role in _REQUIRED_ROLES:
        for column in find_columns(table, role):
            columns[role] = column
    return columns


def _resolve_ids(column: Column, known_ids: list[str], noun: str) -> Ints:
    """Return each row's index in `known_ids`, or raise for the first row with an unknown ID."""
    indices = find_label_indices(parse_labels(column), known_ids)
    is_unknown = indices < 0
    column.raise_for_rows(
        is_unknown,
        f"is not the ID of a {noun} in the data (affected rows: {is_unknown.sum():,}). "
        "Check --data, or remove those rows.",
    )
    return indices


def _map_to_subset(all_ids: list[str], subset_ids: list[str]) -> Ints:
    """Return the index in `subset_ids` of each of `all_ids`, or -1."""
    index_by_id = {subset_id: index for index, subset_id in enumerate(subset_ids)}
    return np.array([index_by_id.get(known_id, -1) for known_id in all_ids])


def _parse_scores(column: Column) -> Floats:
    numbers_by_mark = parse_number_candidates(column)
    # In model output 1.125 is a decimal fraction, so a decimal comma is considered only if a comma occurs.
    has_commas = any("," in cell for cell in column.values.tolist() if isinstance(cell, str))
    readings = np.array(list(numbers_by_mark.values()) if has_commas else [numbers_by_mark["point"]])
    is_invalid = np.isinf(readings)
    column.raise_for_values(is_invalid.all(axis=0), f"is not a finite number. {_SCORE_FORMAT_ADVICE}")
    valid_readings = readings[~is_invalid.any(axis=1)]
    if not len(valid_readings):
        column.raise_for_values(
            np.isinf(numbers_by_mark["point"]), f"has another decimal mark than other scores. {_SCORE_FORMAT_ADVICE}"
        )
    is_ambiguous = np.ptp(np.nan_to_num(valid_readings), axis=0) > 0
    column.raise_for_values(is_ambiguous, f"can be read in more than one way. {_SCORE_FORMAT_ADVICE}")
    return column.expand_to_rows(valid_readings[0], np.nan)


def _reject_conflicting_rows(pairs: Ints, scores: Floats, product_column: Column) -> None:
    """Raise if two rows have the same packed customer and product but different scores."""
    _, first_rows, pair_indices = np.unique(pairs, return_index=True, return_inverse=True)
    matches_first_row = np.isclose(scores, scores[first_rows][pair_indices], rtol=0, atol=0, equal_nan=True)
    product_column.raise_for_rows(~matches_first_row, "already has another score for this customer.")
