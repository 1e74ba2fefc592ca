"""Decides whether a cart state and a typed answer pass a task."""

import re
import unicodedata
from contextlib import suppress
from decimal import Decimal

from tcnbr_tui.config.choices import LabelStyle
from tcnbr_tui.dataset.catalogue import Catalogue
from tcnbr_tui.errors import CommandError
from tcnbr_tui.lessons.feedback import PERCENTAGE_FIELDS, describe_failed_check
from tcnbr_tui.scripting.fields import get_field_readers
from tcnbr_tui.scripting.instructions import Task
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.state import State

# A number with an optional currency prefix, percent sign and unit suffix.
_TYPED_NUMBER_PATTERN = re.compile(r"[^\d.-]{0,4}?(?P<digits>-?\d[\d,]*\.?\d*|-?\.\d+)\s*(?P<percent>%?)[^\d]*")
_LITERAL_NUMBER_PATTERN = re.compile(r"-?[\d.]+%?")
# A comma before exactly three digits, except in "0,857", where it is a decimal mark.
_THOUSANDS_SEPARATOR_PATTERN = re.compile(r"(?<!^0),(?=\d{3}(?!\d))")
_FILLER_PREFIX_PATTERN = re.compile(r"^((it is|it's|the) +)+")
_PERCENT_WORD_PATTERN = re.compile(r"(per ?cent|pct)\b")
_NUMERIC_TEXT_PATTERN = re.compile(r".*\d *%|[\d.,-]+")
_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_MANUAL_VALUE_FIELDS = ("hand_share", "hand_value")
_TRUE_WORDS = ("yes", "true", "y")
_FALSE_WORDS = ("no", "false", "n")
# A rounded answer is accepted only within this relative error, since a coarser one would match many other values.
_MAX_RELATIVE_ROUNDING_ERROR = Decimal.from_float(0.02)


def find_task_failure(task: Task, engine: Engine, state: State, answer: str = "") -> str | None:
    """Evaluate the checks of `task` on `state`, and compare `answer` with the expected answer.

    Args:
        task: The task or question. One without an expected answer accepts any `answer`.
        engine: The engine that produced `state`.
        state: The student's cart state.
        answer: The text that the student typed.

    Returns:
        Feedback on the first failure, which never reveals the expected answer, or None if the task passes.
    """
    for _, assertion in task.checks:
        failure = describe_failed_check(assertion, engine, state)
        if failure:
            return failure
    if task.answer is None or _is_correct_answer(answer, task.answer, engine, state):
        return None
    if not answer:
        return "There is no answer yet."
    return f"“{answer[:40]}” is not the answer."


def has_literal_answer(task: Task) -> bool:
    """Return whether the expected answer to `task` is a number or a word, and so independent of the cart."""
    return task.answer is not None and task.answer not in get_field_readers()


def is_manual_selection_task(task: Task) -> bool:
    """Return whether `task` asks the student to fill the list, so that the solver's list is a solution."""
    return not task.is_question and any(assertion.field in _MANUAL_VALUE_FIELDS for _, assertion in task.checks)


def format_expected_answer(task: Task, engine: Engine, state: State) -> str | None:
    """Return the expected answer to `task` in `state` as a student would type it, or None if it has none."""
    if task.answer is None:
        return None
    return _format_answer(task.answer, engine, state)


def _format_answer(expected: str, engine: Engine, state: State) -> str:
    """Format the value of the field that `expected` names, or else `expected` itself without quotes."""
    read_field = get_field_readers().get(expected)
    if read_field is None:
        return expected.strip('"')
    value = read_field(engine, state)
    match value:
        case None:
            return "none"
        case bool():
            return "yes" if value else "no"
        case float() if expected in PERCENTAGE_FIELDS:
            return f"{100 * value:.4g}%"
        case float():
            return f"{value:.6g}"
        case list():
            return " ".join(entry["item"] for entry in value)
        case _:
            return str(value)


def _is_correct_answer(answer: str, expected: str, engine: Engine, state: State) -> bool:
    """Compare `answer` with `expected`, a field name or a literal, as a boolean, then as text, then as a number."""
    answer = _normalize_answer(answer, expected)
    read_field = get_field_readers().get(expected)
    expected_value = _parse_boolean(expected.casefold()) if read_field is None else read_field(engine, state)
    if isinstance(expected_value, bool):
        return _parse_boolean(answer) is expected_value

    if answer in _get_accepted_spellings(_format_answer(expected, engine, state), engine.store.catalogue):
        return True

    number = _parse_number(answer)
    if number is None:
        return False
    is_percentage = expected in PERCENTAGE_FIELDS or (read_field is None and expected.endswith("%"))
    # Without a percent sign, an answer to a percentage may be a fraction or a number of percent.
    readings = [number, number.scaleb(-2)] if is_percentage and "%" not in answer else [number]
    if read_field is None:
        return any(_is_equal_to_literal(reading, expected) for reading in readings)
    return any(_is_equal_to_field_value(reading, expected_value, is_percentage=is_percentage) for reading in readings)


def _normalize_answer(answer: str, expected: str) -> str:
    """Remove case, a final period and filler words. Convert number words, and a percent word after a number."""
    normalized = _FILLER_PREFIX_PATTERN.sub("", answer.strip().rstrip(".").casefold())
    if normalized == expected.strip('"').casefold():
        return normalized
    if normalized in _NUMBER_WORDS:
        return str(_NUMBER_WORDS.index(normalized))
    # NFKC converts the full-width digits and percent sign that East Asian input methods produce.
    numeric_text = _PERCENT_WORD_PATTERN.sub("%", unicodedata.normalize("NFKC", normalized))
    return numeric_text if _NUMERIC_TEXT_PATTERN.fullmatch(numeric_text) else normalized


def _get_accepted_spellings(expected_text: str, catalogue: Catalogue) -> set[str]:
    """Return `expected_text` and, if it names a product, that product's ID and alias, all normalized."""
    spellings = [expected_text]
    with suppress(CommandError):
        product = catalogue.find_product(expected_text)
        spellings += [catalogue.ids[product], catalogue.get_label(product, LabelStyle.ALIAS)]
    return {_FILLER_PREFIX_PATTERN.sub("", spelling.casefold()) for spelling in spellings}


def _parse_boolean(text: str) -> bool | None:
    if text in _TRUE_WORDS:
        return True
    if text in _FALSE_WORDS:
        return False
    return None


def _parse_number(text: str) -> Decimal | None:
    """Parse free-form input such as "NT$ 1,039", "57%", "5,36" or "7 products"."""
    match = _TYPED_NUMBER_PATTERN.fullmatch(text)
    if match is None:
        return None
    digits = _THOUSANDS_SEPARATOR_PATTERN.sub("", match["digits"]).replace(",", ".")
    if digits.count(".") > 1:
        return None
    return Decimal(digits).scaleb(-2 if match["percent"] else 0)


def _is_equal_to_field_value(number: Decimal, field_value: object, *, is_percentage: bool) -> bool:
    """An integer field must match exactly. For a float field, `number` may be rounded, as the screens round it."""
    if isinstance(field_value, int):
        return number == field_value
    if not isinstance(field_value, float):
        return False
    if is_percentage and number.scaleb(2) in (Decimal(f"{100 * field_value:.{digits}f}") for digits in (0, 1)):
        return True
    return _is_rounding_of(rounded=number, precise=Decimal(str(field_value)))


def _is_equal_to_literal(number: Decimal, literal: str) -> bool:
    """An integer literal must match exactly. Any other numeric literal may be a rounding of `number`."""
    if not _LITERAL_NUMBER_PATTERN.fullmatch(literal):
        return False
    literal_value = _parse_number(literal)
    if literal_value is None:
        return False
    if literal.lstrip("-").isdecimal():
        return number == literal_value
    return _is_rounding_of(rounded=literal_value, precise=number)


def _is_rounding_of(*, rounded: Decimal, precise: Decimal) -> bool:
    half_last_digit = Decimal(5).scaleb(int(rounded.as_tuple().exponent) - 1)
    tolerance = min(half_last_digit, abs(precise) * _MAX_RELATIVE_ROUNDING_ERROR)
    return abs(precise - rounded) <= tolerance
