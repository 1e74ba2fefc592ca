"""Finders for `inference`: the quantity, the line total and the discount."""

import numpy as np
import pandas as pd

from tcnbr_tui.dataset.readers.amounts import derive_quantities, has_line_totals
from tcnbr_tui.dataset.readers.candidates import (
    Candidate,
    Question,
    Support,
    build_unused_column_question,
    propose_column,
)
from tcnbr_tui.dataset.readers.columns import Column
from tcnbr_tui.dataset.readers.headers import UNKNOWN_CONCEPT, get_name_concepts, tokenize_name
from tcnbr_tui.dataset.readers.roles import Role, format_columns_option
from tcnbr_tui.dataset.readers.sample import (
    GRAM_PRICE_RATIOS,
    TAX_OR_DISCOUNT_RATIOS,
    RoleSample,
    count_distinct_prices,
    is_more_stable,
    is_same_amount,
)

_MAX_MEDIAN_QUANTITY = 100
_NON_AMOUNT_CONCEPTS = (
    *("other", "context", "id", "sku", "customer", "card"),
    *("date", "timestamp", "time", "day", "month", "year"),
)
_NON_QUANTITY_CONCEPTS = (*_NON_AMOUNT_CONCEPTS, "discount", "percent", "price", "cost", "category", "department")
_NON_DISCOUNT_CONCEPTS = {"id", "name", "type", "date", "number", "status"}


def find_order_total_candidates(sample: RoleSample) -> Question | None:
    """Test whether an amount is repeated on the rows of different products in a trip, as the order's total is."""
    log, rows = sample.log, sample.rows
    if not sample.price_roles or sample.price_roles[0] is Role.UNIT_PRICE or log.settings.price_is == "total":
        return None
    role, *other_roles = sample.price_roles
    name = log.columns[role].name
    amounts = rows[role]
    trips = rows.groupby("trip")
    is_multi_product = trips["product"].transform("nunique") > 1
    is_repeated = (trips[role].transform("nunique") == 1)[is_multi_product]
    if is_repeated.empty or is_repeated.mean() < 0.6:
        return None

    if other_roles:
        if is_same_amount(rows[other_roles[0]] * sample.quantities, amounts)[is_multi_product].mean() >= 0.5:
            return None
        label = f"{name!r} is not the line total"
        return Question("", [Candidate(label, {Role.TOTAL: None}, "is the whole order's", Support.CONFIRMED)])

    # A store with one price for everything also repeats amounts, so more evidence is required.
    price_count = min(count_distinct_prices(rows, amounts), count_distinct_prices(rows, amounts / sample.quantities))
    has_unstable_prices = price_count > 1.3 * rows["product"].nunique()
    varies_only_by_trip = is_repeated.all() and amounts[is_multi_product].nunique() > 1
    is_named_after_order = "order" in get_name_concepts(name)
    if log.settings.price_is != "auto" or not (has_unstable_prices or varies_only_by_trip or is_named_after_order):
        return None
    candidates = [
        propose_column(Role.PRICE, column, column.describe_values())
        for column, numbers in _find_number_columns(sample, _NON_AMOUNT_CONCEPTS).items()
        if (numbers > 0).mean() > 0.8 and not sample.is_attribute_of(numbers, "trip")
    ]
    evidence = f"it is the same within {is_repeated.mean():.0%} of the orders"
    candidates.append(Candidate("the log has no prices", {Role.PRICE: None}, evidence))
    candidates.append(Candidate(f"{name!r} is the line total", {}, options={"price-is": "total"}))
    return Question(
        f"In {log.source}, {name!r} is the same on every line of an order, so it is the order total.",
        candidates,
        f"Specify a price column with {format_columns_option(log.settings, {Role.UNIT_PRICE: 'COLUMN'})}, or read the "
        f"log without prices with {format_columns_option(log.settings, {Role.PRICE: ''})} and optionally supply them "
        "with --products. If it is the line total, pass --price-is total.",
    )


def find_quantity_candidates(sample: RoleSample) -> Question | None:
    """Propose the unused columns that could be the quantity, unless a total and a unit price settle it."""
    log = sample.log
    if not sample.is_open(Role.QUANTITY):
        return None
    numbers_by_column = _find_number_columns(sample, _NON_QUANTITY_CONCEPTS)
    if len(sample.price_roles) > 1:
        totals, unit_prices = (sample.rows[role] for role in sample.price_roles[:2])
        for column, numbers in numbers_by_column.items():
            match_share = is_same_amount(unit_prices * numbers, totals).mean()
            if match_share >= 0.9 and (numbers != 1).any():
                evidence = f"times the unit price, it gives the total on {match_share:.0%} of the lines"
                return Question("", [propose_column(Role.QUANTITY, column, evidence, Support.CONFIRMED)])
        if derive_quantities(totals, unit_prices) is not None:
            return None
    if log.settings.is_legacy_reader:
        return None

    candidates = []
    for column, numbers in numbers_by_column.items():
        if get_name_concepts(column.name) == {"amount"} and sample.price_roles:
            return _build_amount_question(sample, column)
        candidates += _propose_second_price(sample, column, numbers)
        evidence = _find_quantity_evidence(sample, numbers)
        is_sort_order = tokenize_name(column.name)[-1:] == ["order"]
        if evidence and not is_sort_order:
            candidates.append(propose_column(Role.QUANTITY, column, f"{evidence}; {column.describe_values()}"))
    return build_unused_column_question(log, Role.QUANTITY, candidates, "each line is one unit")


def _build_amount_question(sample: RoleSample, column: Column) -> Question:
    roles = (Role.QUANTITY, Role.TOTAL)
    log = sample.log
    flags = " or ".join(format_columns_option(log.settings, {role: log.get_reference(column)}) for role in roles)
    candidates = [propose_column(role, column, column.describe_values()) for role in roles]
    text = f"In {log.source}, {column.name!r} could be a quantity or a line total."
    return Question(text, candidates, f"Pass {flags}.")


def _propose_second_price(sample: RoleSample, column: Column, numbers: pd.Series) -> list[Candidate]:
    """Propose `column` as the total beside a unit price, or the reverse, if their ratio is a plausible quantity."""
    if len(sample.price_roles) != 1:
        return []
    role = sample.price_roles[0]
    amounts = sample.rows[role]
    is_total = role is not Role.TOTAL
    totals, unit_prices = (numbers, amounts) if is_total else (amounts, numbers)
    quantities = derive_quantities(totals, unit_prices)
    if quantities is None or (quantities == 1).all() or not is_more_stable(sample.rows, unit_prices, totals):
        return []
    other_role, new_role = (Role.UNIT_PRICE, Role.TOTAL) if is_total else (Role.TOTAL, Role.UNIT_PRICE)
    label = f"{column.name!r} is the {new_role.replace('-', ' ')}"
    columns = {new_role: column, other_role: sample.log.columns[role]}
    return [Candidate(label, columns, "the total is then a whole multiple of the unit price")]


def _find_quantity_evidence(sample: RoleSample, numbers: pd.Series) -> str:
    """Return why `numbers` could be the quantity, or "" if the values refute that."""
    rows = sample.rows
    if (numbers < 0).any() and (numbers == 1).mean() >= 0.5:
        return "it is mostly 1, with some returns"
    filled_numbers = numbers.dropna()
    is_mostly_positive = len(filled_numbers) >= len(numbers) / 2 and (filled_numbers > 0).mean() > 0.8
    if not is_mostly_positive or (filled_numbers == 1).all():
        return ""
    if sample.price_roles:
        amounts = rows[sample.price_roles[0]]
        if is_more_stable(rows, amounts / numbers, amounts) and not np.allclose(numbers, amounts):
            return "dividing by it gives each product fewer distinct prices"
        is_less_stable = count_distinct_prices(rows, amounts / numbers) > 1.05 * count_distinct_prices(rows, amounts)
        if sample.price_roles == [Role.TOTAL] and is_less_stable:
            return ""
    is_flag = filled_numbers.isin([0, 1]).all()
    is_product_attribute = numbers.min() != 1 and sample.is_attribute_of(numbers, "product")
    if is_flag or numbers.nunique() == 1 or numbers.median() > _MAX_MEDIAN_QUANTITY or is_product_attribute:
        return ""
    if sample.is_attribute_of(numbers, "trip") or sample.is_attribute_of(numbers, "customer"):
        return ""
    return "" if _is_line_number(sample, numbers) else "it has small numbers that vary from line to line"


def _is_line_number(sample: RoleSample, numbers: pd.Series) -> bool:
    """Return whether `numbers` counts the rows of the whole log, or of each of several trips of various sizes."""
    is_consecutive = (numbers % 1 == 0).all() and numbers.max() - numbers.min() < 1.5 * len(numbers)
    if len(numbers) > 10 and numbers.is_unique and is_consecutive:
        return True
    trips = numbers.groupby(sample.rows["trip"]).agg(["size", "nunique", "min", "max"])
    trips = trips[trips["size"] > 1]
    # Dropped rows leave gaps.
    is_numbered = (trips["nunique"] == trips["size"]) & (trips["max"] - trips["min"] < 1.5 * trips["size"])
    return bool(len(trips) >= 5 and trips["size"].nunique() > 1 and is_numbered.mean() >= 0.95)


def find_total_candidates(sample: RoleSample) -> Question | None:
    """Propose an unused column that is the unit price times the quantity, or on some lines less."""
    if not sample.is_open(Role.TOTAL) or len(sample.price_roles) != 1 or (sample.quantities == 1).all():
        return None
    price_column = sample.log.columns[sample.price_roles[0]]
    gross_totals = sample.rows[sample.price_roles[0]] * sample.quantities
    candidates = []
    for column, numbers in _find_number_columns(sample, (*_NON_AMOUNT_CONCEPTS, "discount", "cost")).items():
        is_match = is_same_amount(numbers, gross_totals)
        if is_match[sample.quantities != 1].mean() >= 0.3 and (is_match | (numbers < gross_totals)).mean() >= 0.95:
            evidence = f"it is the price times the quantity on {is_match.mean():.0%} of the lines"
            if is_match.all():
                return Question("", [propose_column(Role.TOTAL, column, evidence, Support.CONFIRMED)])
            columns = {Role.TOTAL: column, Role.UNIT_PRICE: price_column}
            candidates.append(Candidate(f"{column.name!r} is the total", columns, evidence))
    return build_unused_column_question(sample.log, Role.TOTAL, candidates, f"{price_column.name!r} is what was paid")


def find_price_conflict_candidates(sample: RoleSample) -> Question | None:
    """Ask which column to use if most totals are inconsistent with price × quantity."""
    log = sample.log
    if len(sample.price_roles) < 2 or Role.TOTAL not in log.columns:
        return None
    price_role = sample.price_roles[1]
    totals, prices = sample.rows[Role.TOTAL], sample.rows[price_role]
    derived_quantities = derive_quantities(totals, prices) if sample.is_open(Role.QUANTITY) else None
    ratios = (totals / (prices * (sample.quantities if derived_quantities is None else derived_quantities))).abs()
    is_consistent = ratios.between(*TAX_OR_DISCOUNT_RATIOS) | ratios.between(*GRAM_PRICE_RATIOS) | (totals == prices)
    is_comparable = ratios.between(0, np.inf, inclusive="neither")
    if not is_consistent[is_comparable].mean() < 0.5:
        return None
    total_column, price_column = log.columns[Role.TOTAL], log.columns[price_role]
    return Question(
        f"In {log.source}, {total_column.name!r} is inconsistent with {price_column.name!r} × quantity.",
        [
            propose_column(Role.TOTAL, total_column, total_column.describe_values()),
            propose_column(Role.UNIT_PRICE, price_column, price_column.describe_values()),
        ],
    )


def find_discount_candidates(sample: RoleSample) -> Question | None:
    """Propose the unused columns that could be a discount, unless the log states what was paid for each line."""
    log = sample.log
    if not sample.is_open(Role.DISCOUNT) or not log.settings.has_prices:
        return None
    named_columns = [column for column in log.unused_columns if _is_named_as_discount(column)]
    if has_line_totals(log):
        _report_gross_totals(sample, named_columns)
        return None
    if sample.price_roles and "paid" in get_name_concepts(log.columns[sample.price_roles[0]].name):
        return None
    candidates = []
    for column in named_columns:
        numbers = sample.get_numbers(column)
        if numbers is None and column.match_rows(r"\W*\d.*").any():
            candidates.append(propose_column(Role.DISCOUNT, column, f"not all are numbers; {column.describe_values()}"))
        elif numbers is not None and column.match_rows(r".*[1-9].*").any():
            candidates += _propose_named_discount(sample, column, numbers)
    if len(candidates) == 1 and candidates[0].support is Support.CONFIRMED:
        return Question("", candidates)
    if not candidates:
        candidates = [
            propose_column(Role.DISCOUNT, column, f"it is zero or small; {column.describe_values()}")
            for column, numbers in _find_number_columns(sample, (*_NON_AMOUNT_CONCEPTS, "cost")).items()
            if _is_shaped_like_discount(sample, numbers)
        ]
    return build_unused_column_question(log, Role.DISCOUNT, candidates, "the prices are what was paid")


def _is_named_as_discount(column: Column) -> bool:
    concepts = get_name_concepts(column.name)
    return "discount" in concepts and concepts.isdisjoint(_NON_DISCOUNT_CONCEPTS)


def _report_gross_totals(sample: RoleSample, discount_columns: list[Column]) -> None:
    """Add a note if the line totals are not lowered by a discount column beside them."""
    if len(sample.price_roles) < 2:
        return
    log = sample.log
    total_role, price_role = sample.price_roles[:2]
    is_gross = is_same_amount(sample.rows[price_role] * sample.quantities, sample.rows[total_role])
    for column in discount_columns:
        numbers = sample.get_numbers(column)
        if numbers is not None and is_gross[numbers.abs() > 0].mean() >= 0.9:
            references = {
                Role.UNIT_PRICE: log.get_reference(log.columns[price_role]),
                Role.DISCOUNT: log.get_reference(column),
            }
            flags = format_columns_option(log.settings, references)
            log.notes.append(
                f"{log.columns[total_role].name!r} is read as what was paid, although {column.name!r} does not lower "
                f"it. To subtract the discount, pass {flags}."
            )


def _propose_named_discount(sample: RoleSample, column: Column, numbers: pd.Series) -> list[Candidate]:
    """Confirm a column that is named as a discount, unless it could be a reduced price, a flag or the order's."""
    concepts = get_name_concepts(column.name)
    magnitudes = numbers.abs().fillna(0)
    gross_totals = sample.unit_prices * sample.quantities
    is_reduced_price = "price" in concepts and "rate" not in column.name.lower()
    is_rate = not concepts.isdisjoint({"percent", "share"}) or "%" in column.name or magnitudes.max() < 1
    is_for_order = not is_rate and ("order" in concepts or sample.is_attribute_of(magnitudes, "trip"))
    is_doubtful = is_reduced_price or is_for_order or (magnitudes.isin([0, 1]).all() and magnitudes.any())
    is_doubtful |= UNKNOWN_CONCEPT in concepts
    is_doubtful |= (magnitudes >= gross_totals).mean() > 0.5 and magnitudes.max() > 100
    if not is_doubtful:
        return [propose_column(Role.DISCOUNT, column, "the log has no line total", Support.CONFIRMED)]
    evidence = "it is the same on all lines of an order" if is_for_order else column.describe_values()
    reduced_price = [propose_column(Role.UNIT_PRICE, column, evidence)] if is_reduced_price else []
    return [*reduced_price, propose_column(Role.DISCOUNT, column, evidence)]


def _is_shaped_like_discount(sample: RoleSample, numbers: pd.Series) -> bool:
    """Return whether `numbers` is often zero or empty, and otherwise a share, a round percentage or a small amount."""
    magnitudes = numbers.abs().fillna(0)
    discounts = magnitudes[magnitudes > 0]
    if discounts.empty or len(discounts) > 0.8 * len(magnitudes) or (discounts == 1).all():
        return False
    is_percentage = ((discounts % 5 == 0) & (discounts <= 100)).all()
    is_below_total = (discounts < (sample.unit_prices * sample.quantities)[discounts.index]).mean() >= 0.95
    return bool(is_percentage or (discounts < 1).all() or (is_below_total and (discounts % 1 > 0).any()))


def _find_number_columns(sample: RoleSample, excluded_concepts: tuple[str, ...]) -> dict[Column, pd.Series]:
    """Return the numbers of the unused columns whose names do not say what they are."""
    vague_concepts = ({"amount"}, {"number"}, {"unit"}, {"number", "product"}, {"number", "sales"}, {"item", "number"})
    vague_columns = [column for column in sample.log.unused_columns if get_name_concepts(column.name) in vague_concepts]
    columns = [*vague_columns, *sample.find_unrecognised_columns(excluded_concepts)]
    numbers_by_column = {column: sample.get_numbers(column) for column in columns}
    return {column: numbers for column, numbers in numbers_by_column.items() if numbers is not None}
