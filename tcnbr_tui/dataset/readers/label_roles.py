"""Finders for `inference`: the product, its name, the basket and the status."""

from difflib import SequenceMatcher
from typing import NamedTuple

from tcnbr_tui.dataset.readers.candidates import (
    Candidate,
    Question,
    Support,
    build_unused_column_question,
    propose_column,
)
from tcnbr_tui.dataset.readers.cells import fold_labels, join_label_columns
from tcnbr_tui.dataset.readers.columns import EMPTY_CODE, Column
from tcnbr_tui.dataset.readers.headers import get_name_concepts
from tcnbr_tui.dataset.readers.quantities import CANCELLED_STATUS, REVERSAL_STATUS
from tcnbr_tui.dataset.readers.roles import Role, format_columns_option
from tcnbr_tui.dataset.readers.sample import RoleSample, count_distinct_prices
from tcnbr_tui.text import format_count

_NON_LABEL_CONCEPTS = ("other", "context", "date", "timestamp", "time", "price", "total", "amount", "discount", "cost")
_MIN_SHARED_ID_ROW_SHARE = 0.01


class _SharedId(NamedTuple):
    """A product ID with two unrelated names."""

    description: str
    row_count: int
    has_distinct_prices: bool


def find_product_candidates(sample: RoleSample) -> Question | None:
    """Propose the unused columns that divide each product ID into several products, as names divide a category."""
    log = sample.log
    if Role.PRODUCT in log.settings.roles:
        return None
    id_column = log.columns[Role.PRODUCT]
    id_count = sample.rows["product"].nunique()
    named_columns = [column for column in log.unused_columns if "product" in get_name_concepts(column.name)]
    columns = dict.fromkeys([*named_columns, *sample.find_unrecognised_columns(_NON_LABEL_CONCEPTS)])
    candidates = [
        propose_column(Role.PRODUCT, column, column.describe_values())
        for column in columns
        if _is_product_refinement(sample, column, id_count)
    ]
    if not candidates:
        return None
    text = (
        f"In {log.source}, {id_column.name!r} has only {format_count(id_count, 'value')}, and may not be the product."
    )
    return Question(text, [*candidates, propose_column(Role.PRODUCT, id_column, id_column.describe_values())])


def _is_product_refinement(sample: RoleSample, column: Column, id_count: int) -> bool:
    """Return whether `column` has recurring labels, each within one product ID, that explain its various prices."""
    rows = sample.rows[["product"]].assign(label=sample.get_codes(column)).dropna()
    label_count = rows["label"].nunique()
    if not (2 if id_count == 1 else 1.5 * id_count) <= label_count <= len(rows) / 1.5:
        return False
    is_named_as_label = not get_name_concepts(column.name).isdisjoint({"id", "name", "sku", "product"})
    is_nested = len(rows.drop_duplicates()) <= 1.05 * label_count
    if not is_nested or sample.is_attribute_of(rows["label"].reindex(sample.rows.index), "trip"):
        return False
    if not is_named_as_label and sample.get_numbers(column) is not None:
        return False
    if not sample.price_roles:
        return is_named_as_label or id_count == 1
    prices_per_id = count_distinct_prices(rows, sample.unit_prices) / id_count
    return count_distinct_prices(rows, sample.unit_prices, ["label"]) / label_count <= 0.75 * prices_per_id


def find_line_number_candidates(sample: RoleSample) -> Question | None:
    """Test whether the product IDs and the names agree. The ID may number the lines, or the names be customers'."""
    log = sample.log
    is_user_assigned = Role.PRODUCT in log.settings.roles or Role.NAME in log.settings.roles
    if is_user_assigned or Role.NAME not in log.columns:
        return None
    id_column, name_column = log.columns[Role.PRODUCT], log.columns[Role.NAME]
    rows = sample.rows[sample.rows["name"] != EMPTY_CODE]
    pair_counts = rows.value_counts(["product", "name"])
    id_count = rows["product"].nunique()
    name_count = rows["name"].nunique()

    majority_name_row_count = pair_counts.groupby("product").max().sum()
    surplus_pair_count = (len(pair_counts) - id_count) + (len(pair_counts) - name_count)
    has_conflicts = majority_name_row_count <= 0.75 * len(rows) and surplus_pair_count > 1
    if has_conflicts and rows.groupby("customer")["name"].nunique().max() == 1:
        label = f"{name_column.name!r} is not the product's name"
        return Question("", [Candidate(label, {Role.NAME: None}, "names the customers", Support.CONFIRMED)])

    # Spelling variants also cause conflicts, but none of these three conditions.
    has_shared_names = len(pair_counts) > name_count
    has_many_names_per_id = 3 * id_count <= name_count <= len(rows) / 1.5
    # The lowest line number of every trip is also the lowest of another trip.
    is_restarting = id_count > 1 and rows.groupby("trip")["product"].min().duplicated(keep=False).all()
    is_line_number = has_conflicts and (has_shared_names or has_many_names_per_id or is_restarting)
    is_row_id = id_count == len(rows) and name_count > 1 and id_count >= 3 * name_count
    if not (is_line_number or is_row_id):
        return None
    label = f"{id_column.name!r} numbers the lines or groups the products"
    candidates = [
        Candidate(label, {Role.PRODUCT: name_column}, name_column.describe_values()),
        propose_column(Role.PRODUCT, id_column, id_column.describe_values()),
    ]
    text = f"In {log.source}, {id_column.name!r} and {name_column.name!r} disagree on which lines are the same product."
    return Question(text, candidates)


def find_name_candidates(sample: RoleSample) -> Question | None:
    """Take the names from a column such as "dish name" that has exactly one value for each product."""
    product_count = sample.rows["product"].nunique()
    if not sample.is_open(Role.NAME) or not 3 <= product_count <= len(sample.rows) / 2:
        return None
    for column in sample.find_unrecognised_columns():
        if "name" in get_name_concepts(column.name):
            pairs = sample.rows[["product"]].assign(name=sample.get_codes(column)).drop_duplicates()
            if len(pairs) == pairs["name"].nunique() == product_count:
                return Question("", [propose_column(Role.NAME, column, "each product has its own", Support.CONFIRMED)])
    return None


def find_basket_candidates(sample: RoleSample) -> Question | None:
    """Propose the unused columns that would divide a customer's day into several trips."""
    if not sample.is_open(Role.BASKET):
        return None
    candidates = []
    for column in sample.find_unrecognised_columns(_NON_LABEL_CONCEPTS):
        rows = sample.rows[["trip"]].assign(basket=sample.get_codes(column))
        basket_count, day_count = rows["basket"].nunique(), rows["trip"].nunique()
        is_nested = rows["basket"].notna().all() and len(rows.drop_duplicates()) == basket_count
        if is_nested and day_count > 2 and day_count < basket_count <= len(rows) / 1.5:
            evidence = f"it divides {day_count:,} days of customers into {basket_count:,} trips"
            candidates.append(propose_column(Role.BASKET, column, evidence))
    return build_unused_column_question(sample.log, Role.BASKET, candidates, "a day is a trip")


def find_status_candidates(sample: RoleSample) -> Question | None:
    """Propose the unused columns that mark some lines as cancelled or refunded."""
    if not sample.is_open(Role.STATUS):
        return None
    candidates = []
    for column in sample.find_unrecognised_columns():
        if len(column.values) <= 20:
            is_marked = column.match_rows(f"{CANCELLED_STATUS}|{REVERSAL_STATUS}")
            if is_marked.any():
                evidence = f"{format_count(int(is_marked.sum()), 'line')} would not be sales"
                candidates.append(propose_column(Role.STATUS, column, evidence))
    return build_unused_column_question(sample.log, Role.STATUS, candidates, "every line is a sale")


def find_shared_id_candidates(sample: RoleSample) -> Question | None:
    """Ask about IDs that stand for products with different names and prices. If they are rare, only add a note."""
    log = sample.log
    if Role.PRODUCT in log.settings.roles or Role.NAME not in log.columns:
        return None
    shared_ids = sorted(
        _find_shared_ids(sample), key=lambda shared: (not shared.has_distinct_prices, -shared.row_count)
    )
    if not shared_ids:
        return None
    id_column, name_column = log.columns[Role.PRODUCT], log.columns[Role.NAME]
    others = f", and {format_count(len(shared_ids) - 1, 'other ID')} likewise" if len(shared_ids) > 1 else ""
    text = f"In {log.source}, {shared_ids[0].description}{others}."
    joined_column = join_label_columns([id_column, name_column])
    affected_row_count = sum(shared.row_count for shared in shared_ids if shared.has_distinct_prices)
    if affected_row_count < _MIN_SHARED_ID_ROW_SHARE * len(sample.rows):
        flags = format_columns_option(log.settings, {Role.PRODUCT: log.get_reference(joined_column)})
        log.notes.append(f"{text} Each ID is read as one product; {flags} separates them.")
        return None
    candidates = [
        Candidate("they are different products", {Role.PRODUCT: joined_column}, joined_column.describe_values()),
        Candidate("each ID is one product", {Role.PRODUCT: id_column}, id_column.describe_values()),
    ]
    return Question(text, candidates)


def _find_shared_ids(sample: RoleSample) -> list[_SharedId]:
    """Compare the two most frequent names of each ID, ignoring the lines that are not sales."""
    ids, names = (sample.log.columns[role].values for role in (Role.PRODUCT, Role.NAME))
    rows = sample.rows[["product", "name"]]
    if rows.drop_duplicates()["product"].is_unique:
        return []
    rows = rows.assign(price=sample.unit_prices)
    rows = rows[(rows["name"] != EMPTY_CODE) & (sample.quantities > 0) & ~(rows["price"] <= 0)]
    pairs = rows.groupby(["product", "name"])["price"].agg(["size", "min", "median", "max"]).reset_index()
    pairs = pairs[pairs.duplicated("product", keep=False)].sort_values(["product", "size"], ascending=[True, False])
    pairs["folded_name"] = fold_labels(names[pairs["name"]])
    pair_ranks = pairs.groupby("product").cumcount()

    shared_ids = []
    for first, second in zip(pairs[pair_ranks == 0].itertuples(), pairs[pair_ranks == 1].itertuples(), strict=True):
        similarity = SequenceMatcher(None, first.folded_name[:100], second.folded_name[:100]).ratio()
        is_unrelated = similarity < 0.6
        price_ratio = max(first.median, second.median) / min(first.median, second.median)
        is_disjoint = first.max < second.min or second.max < first.min
        has_distinct_prices = similarity < 1 and is_disjoint and price_ratio >= (1.1 if is_unrelated else 1.5)
        if has_distinct_prices or (is_unrelated and second.size > 1):
            description = f"the ID {ids[first.product]!r} is both {names[first.name]!r} and {names[second.name]!r}"
            shared_ids.append(_SharedId(description, second.size, bool(has_distinct_prices)))
    return shared_ids
