"""Parsers for columns of labels (IDs and names) and of numbers.

Numbers are parsed under every candidate format, and the one format that fits all cells is used. If several
formats fit and give different values, the error names the option that selects one.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple, TypeVar
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tcnbr_tui.arrays import Floats, Ints
from tcnbr_tui.dataset.ambiguity import AmbiguousDataError, Choice, format_flags
from tcnbr_tui.dataset.readers.columns import EMPTY_CODE, NESTED_VALUE, Column, pack_keys

_Key = TypeVar("_Key", bound=str)

# Sentinels in arrays of parsed values.
MISSING = float("nan")
INVALID = float("inf")

MAX_CELL_LENGTH = 100
_NULL_MARKERS = {"-", "na", "n/a", "nan", "nat", "null", "none", "\\n"}

_SCIENTIFIC_NOTATION = r"\d(?:[.,]\d+)?[eE]\+\d+|\d[.,]\d+[eE]\d+"

_CURRENCY = r"[A-Z]{0,3}[$¢£¥฿\u20a0-\u20bf]|[A-Z]{3}|kr\.?|zł|Kč|Ft|Rs\.?|Fr\.?|Rp|RM|R|元|円"
_AMOUNT = re.compile(
    rf"(?P<parenthesis>\()?(?P<sign>[-+])?\s*(?P<currency_prefix>{_CURRENCY})?\s*(?P<inner_sign>-)?"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?)(?P<exponent>[eE][-+]?\d{1,3})?"
    rf"\s*(?:(?P<currency_suffix>{_CURRENCY})|kg|lbs?|pcs?)?(?(parenthesis)\)|(?P<trailing_sign>-)?)"
)
# Two-digit groups occur in the Indian numbering system.
_DIGITS_BY_DECIMAL_MARK = {
    name: re.compile(
        rf"(?P<integer>\d*|[1-9]\d{{0,2}}(?:[{group_mark}'’ ]\d{{2,3}})*[{group_mark}'’ ]\d{{3}})"
        rf"(?:[{decimal_mark}](?P<fraction>\d+))?"
    )
    for name, decimal_mark, group_mark in (("point", ".", ","), ("comma", ",", "."))
}

_PERCENT_SUFFIX = re.compile(r"[%％]( ?off)? *$", re.IGNORECASE)

_FORMAT_LABELS = {
    "point": "the decimal mark is a point",
    "comma": "the decimal mark is a comma",
    "dmy": "dates are day, month, year",
    "mdy": "dates are month, day, year",
    "ymd": "dates are year, month, day",
}


class ParsedNumbers(NamedTuple):
    """The result of `parse_numbers`.

    Attributes:
        numbers: For each column's key, one number per row, with NaN for missing values.
        currency: The currency symbol or code in the cells, or "" if there is none.
    """

    numbers: dict[str, Floats]
    currency: str


def normalize_cell(cell: object) -> str:
    """Return `cell` as stripped NFKC text, or "" if it is a null marker such as "n/a"."""
    text = cell.decode("latin-1") if isinstance(cell, bytes) else str(cell)
    text = unicodedata.normalize("NFKC", text).strip()
    return "" if text.lower() in _NULL_MARKERS else text.replace("−", "-")


def parse_labels(column: Column, *, are_ids: bool = True, merges_floats: bool = True) -> Column:
    """Return `column` with its values as normalized text.

    The values are distinct and sorted, so the codes do not depend on the order of the rows.

    Args:
        column: A column of IDs or names.
        are_ids: Whether to reject IDs in scientific notation and strip a ".0" suffix that all IDs share.
        merges_floats: Whether to strip that suffix even if only some IDs have it, so that "100.0" is "100".

    Raises:
        DataError: If the column contains lists, or IDs that a spreadsheet has rounded.
    """
    if column.values.dtype.kind in "iu":
        # Integers need no normalization, and pyarrow formats them much faster than pandas does.
        labels = pd.Index(pd.arrays.ArrowStringArray(pa.array(column.values).cast(pa.large_string())))
    else:
        labels = _normalize_labels(column, are_ids)
        if are_ids and merges_floats:
            labels = _convert_float_labels(labels)
    codes, values = labels.where(labels != "").factorize(sort=True)
    return replace(column, values=values, codes=column.expand_to_rows(codes, EMPTY_CODE))


def _normalize_labels(column: Column, are_ids: bool) -> pd.Index:
    is_text = column.values.dtype == "string"
    labels = column.values if is_text else column.values.map(_format_label)
    labels = labels.astype("string[pyarrow]").str.strip()
    column.raise_for_values(labels == NESTED_VALUE, "is a list or a record. Expected one value per row.")
    # Printable ASCII skips the slow per-value conversion.
    if is_text and labels.str.contains('[^ -~]|="').any():
        labels = labels.map(_format_label).astype("string[pyarrow]")
    if are_ids:
        column.raise_for_values(
            labels.str.fullmatch(_SCIENTIFIC_NOTATION),
            "is an ID that a spreadsheet rounded as a number, which merges different IDs. Export the data again "
            "without saving it in a spreadsheet, or import that column there as text.",
        )
        # pandas writes the integers of a column with missing values as floats.
        if labels.str.fullmatch(r"\d+\.0").all():
            labels = labels.str[:-2]
    return labels


def _convert_float_labels(labels: pd.Index) -> pd.Index:
    """Undo a dataframe's conversion of integer IDs to floats, unless an ID such as "1.5" shows that points matter."""
    is_float = labels.str.fullmatch(r"-?\d+\.0+")
    if not is_float.any() or labels.str.fullmatch(r"-?\d+\.\d*[1-9]\d*").any():
        return labels
    return labels.str.replace(r"^(-?\d+)\.0+$|^(?:nan|NaN)$", r"\1", regex=True)


def join_label_columns(parts: Sequence[Column]) -> Column:
    """Return the labels of `parts` joined with plus signs. A cell is empty only if it is empty in every part."""
    joined, *other_parts = (parse_labels(part) for part in parts)
    for part in other_parts:
        codes, pairs = pd.factorize(pack_keys(joined.codes + 1, part.codes + 1))
        prefixes = np.array(["", *joined.values], object)[pairs >> 32]
        suffixes = np.array(["", *part.values], object)[pairs & 0xFFFFFFFF]
        labels = pd.Series(np.where(pairs == 0, "", prefixes + "+" + suffixes)[codes])
        joined = Column.from_series(f"{joined.name}+{part.name}", labels, joined.locate_row)
    return replace(joined, parts=tuple(parts))


def fold_labels(labels: pd.Index) -> pd.Index:
    """Return `labels` without differences of case, character width, spacing and a final full stop."""
    folded = pc.utf8_lower(pc.utf8_normalize(pa.array(labels, pa.large_string()), "NFKC"))
    folded = pc.utf8_rtrim(pc.replace_substring_regex(folded, r"\s+", " "), ".。 ")
    return pd.Index(pd.arrays.ArrowStringArray(folded))


def _format_label(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        # Spreadsheets store 15 significant digits, so a longer ID has been rounded.
        return str(int(cell)) if abs(cell) < 1e15 else f"{cell:E}"
    text = _decode_binary_label(cell) if isinstance(cell, bytes) else str(cell)
    text = text.encode(errors="backslashreplace").decode()  # Arrow cannot store lone surrogates.
    text = unicodedata.normalize("NFC", text).replace("\xa0", " ").rstrip("\0").strip()
    # Exports write ="007" to preserve leading zeros in a spreadsheet.
    is_text_formula = text.startswith('="') and text.endswith('"')
    return text[2:-1] if is_text_formula else text


def _decode_binary_label(cell: bytes) -> str:
    text = cell.decode(errors="surrogateescape")
    if text.isprintable():
        return text
    return str(UUID(bytes=cell)) if len(cell) == 16 else cell.hex()


def find_label_indices(labels: Column, ids: Sequence[str]) -> Ints:
    """Return the index in `ids` of each row's label, or -1 if it is not there.

    A label without an exact match is compared without leading zeros, unless several IDs would then match.
    """
    known_ids = pa.array(ids, pa.large_string())
    requested_ids = pa.array(labels.values, pa.large_string())
    stripped_ids = _strip_leading_zeros(known_ids)
    is_ambiguous = stripped_ids.to_pandas().duplicated(keep=False).to_numpy()
    exact_indices = pc.index_in(requested_ids, known_ids)
    stripped_indices = pc.index_in(_strip_leading_zeros(requested_ids), pc.if_else(is_ambiguous, None, stripped_ids))
    return labels.expand_to_rows(pc.coalesce(exact_indices, stripped_indices, EMPTY_CODE).to_numpy(), -1)


def _strip_leading_zeros(ids: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(ids, r"^0+(\d+)$", r"\1")


def parse_numbers(columns: Mapping[_Key, Column], decimal_mark: str, currency: str = "") -> ParsedNumbers:
    """Parse columns of numbers that share one decimal mark and one currency.

    Args:
        columns: The columns by role. A "quantity" column is exempt from the currency check.
        decimal_mark: "point", "comma", or "auto" to infer it.
        currency: The currency that the cells must have, or "" to take the first one that occurs.

    Raises:
        InvalidCellsError: If a cell is not a number, or currencies are mixed.
        AmbiguousDataError: If the decimal mark is ambiguous.
    """
    candidates: dict[Column, dict[str, Floats]] = {}
    for role, column in columns.items():
        candidates[column], symbols = _parse_number_values(column)
        if role != "quantity":
            currency = currency or next(filter(None, symbols), "")
            is_other_currency = [symbol not in ("", currency) for symbol in symbols]
            column.raise_for_values(is_other_currency, f"is not in {currency}, the currency of the other amounts.")
    mark = infer_format(candidates, list(_DIGITS_BY_DECIMAL_MARK), decimal_mark, "decimal-mark", "a number")
    return ParsedNumbers(
        {role: column.expand_to_rows(candidates[column][mark], MISSING) for role, column in columns.items()}, currency
    )


def parse_number_candidates(column: Column) -> dict[str, Floats]:
    """Return the value of each of `column.values` under each decimal mark: NaN if it is empty, and inf if invalid."""
    return _parse_number_values(column)[0]


def _parse_number_values(column: Column) -> tuple[dict[str, Floats], list[str]]:
    """Return the result of `parse_number_candidates`, and the currency symbol of each value."""
    parsed_cells = [_parse_number(cell) for cell in _get_numeric_cells(column)]
    numbers_by_mark = {
        mark: np.array([numbers[mark_index] for numbers, _ in parsed_cells])
        for mark_index, mark in enumerate(_DIGITS_BY_DECIMAL_MARK)
    }
    return numbers_by_mark, [symbol for _, symbol in parsed_cells]


def estimate_numbers(column: Column) -> Floats | None:
    """Return the numbers in a column that has no role yet, or None if over a tenth of its cells are not numbers.

    Unlike `parse_numbers`, this never raises: it uses the decimal mark that fits most cells, and NaN for the others.
    """
    # The first few values reject most text columns cheaply.
    if np.isinf(_estimate_values(replace(column, values=column.values[:50]))).all():
        return None
    numbers = column.expand_to_rows(_estimate_values(column), MISSING)
    is_invalid = np.isinf(numbers)
    if is_invalid.sum() > 0.1 * (column.codes != EMPTY_CODE).sum():
        return None
    return np.where(is_invalid, MISSING, numbers)


def _estimate_values(column: Column) -> Floats:
    numbers_by_mark = parse_number_candidates(strip_percent_signs(column))
    return min(numbers_by_mark.values(), key=lambda numbers: np.isinf(numbers).sum())


def strip_percent_signs(column: Column) -> Column:
    """Return `column` without the "%" or "% off" at the end of its cells."""
    if not pd.api.types.is_string_dtype(column.values.dtype):
        return column
    cells = [_PERCENT_SUFFIX.sub("", cell) if isinstance(cell, str) else cell for cell in column.values.tolist()]
    return replace(column, values=pd.Index(cells, object))


def _get_numeric_cells(column: Column) -> list[object]:
    if str(column.values.dtype).lower() == "float32":
        # Widening through the shortest decimal text gives 1.2 rather than 1.2000000477.
        return column.values.to_numpy("float32").astype(str).astype(float).tolist()
    return column.values.tolist()


def _parse_number(cell: object) -> tuple[list[float], str]:
    """Return the value of `cell` under each decimal mark, and its currency symbol."""
    mark_count = len(_DIGITS_BY_DECIMAL_MARK)
    if isinstance(cell, float | Decimal) or (type(cell) is int and abs(cell) < 2**63):
        return [float(cell)] * mark_count, ""
    text = normalize_cell(cell)
    if text.isdecimal() and len(text) <= MAX_CELL_LENGTH:
        return [float(text)] * mark_count, ""
    amount = _AMOUNT.fullmatch(text) if len(text) <= MAX_CELL_LENGTH else None
    if amount is None:
        return [INVALID if text else MISSING] * mark_count, ""
    numbers = [_convert_amount(amount, pattern) for pattern in _DIGITS_BY_DECIMAL_MARK.values()]
    return numbers, amount["currency_prefix"] or amount["currency_suffix"] or ""


def _convert_amount(amount: re.Match[str], digits_pattern: re.Pattern[str]) -> float:
    digits = digits_pattern.fullmatch(amount["digits"])
    if digits is None:
        return INVALID
    integer_part = "".join(filter(str.isdecimal, digits["integer"]))
    magnitude = float(f"{integer_part}.{digits['fraction'] or 0}{amount['exponent'] or ''}")
    is_negative = amount["parenthesis"] or "-" in amount.group("sign", "inner_sign", "trailing_sign")
    return -magnitude if is_negative else magnitude


def infer_format(
    candidates: Mapping[Column, Mapping[str, Floats]],
    formats: list[str],
    option_value: str,
    option: str,
    type_name: str,
) -> str:
    """Return the format under which every cell is valid.

    Args:
        candidates: For each column, its distinct values as parsed under each format, with `INVALID` for failures.
        formats: The names of all formats.
        option_value: The format that the user selected, or "auto".
        option: The name of the option that selects a format.
        type_name: The expected type with its article, such as "a date", for error messages.

    Raises:
        InvalidCellsError: If a cell is invalid under every format.
        AmbiguousDataError: If no one format fits every cell, or if several fit and give different values.
    """
    problem = f"is not {type_name}."
    if option_value != "auto":
        formats = [option_value]
        problem = f"is not {type_name} under --{option} {option_value}."

    counterexamples: dict[str, str] = {}
    for column, values_by_format in candidates.items():
        invalid_masks = {name: np.isinf(values_by_format[name]) for name in formats}
        column.raise_for_values(np.all(list(invalid_masks.values()), axis=0), problem)
        for name, is_invalid in invalid_masks.items():
            if is_invalid.any():
                counterexamples[name] = column.describe_cell(column.expand_to_rows(is_invalid, False))

    valid_formats = [name for name in formats if name not in counterexamples]
    if not valid_formats:
        reasons = "; ".join(f"{cell} rules out {name}" for name, cell in counterexamples.items())
        choices = [
            Choice(
                f"{_FORMAT_LABELS[name]}, and other lines are to be left out",
                {option: name, "bad-lines": "skip"},
                f"{cell} does not fit",
            )
            for name, cell in counterexamples.items()
        ]
        advice = f"Use one format for all values, or pass {format_flags({option: 'FORMAT', 'bad-lines': 'skip'})}."
        raise AmbiguousDataError(f"No single --{option} fits the data. {reasons}.", choices, advice)

    for column, values_by_format in candidates.items():
        is_ambiguous = np.ptp(np.nan_to_num([values_by_format[name] for name in valid_formats]), axis=0) > 0
        if is_ambiguous.any():
            cell = column.describe_cell(column.expand_to_rows(is_ambiguous, False))
            choices = [Choice(_FORMAT_LABELS[name], {option: name}, "every cell fits") for name in valid_formats]
            raise AmbiguousDataError(f"{cell} can be read in more than one way.", choices)
    return valid_formats[0]
