"""Validates and evaluates the comparisons of `expect` and `check`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from operator import eq, ge, gt, le, lt, ne
from typing import Any

from tcnbr_tui.errors import NotFoundError, ScriptError, suggest_name
from tcnbr_tui.reporting.records import Report
from tcnbr_tui.scripting.failures import Failure, format_product_diff
from tcnbr_tui.scripting.fields import FieldType, get_field_readers, get_field_type
from tcnbr_tui.scripting.instructions import SCREEN_FIELD, Expect, Operator
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.state import State

EMPTY_LIST_KEYWORD = "empty"

_KEYWORD_LITERALS = {"true": True, "false": False, "null": None, "none": None}
_MAX_LITERAL_EXPONENT = 29
_ROUNDING_EPSILON = 1e-12
_EQUALITY_OPERATORS = (Operator.EQUAL, Operator.NOT_EQUAL)
_MEMBERSHIP_OPERATORS = (Operator.HAS, Operator.LACKS)
_COMPARISONS: dict[Operator, Callable[[float, float], bool]] = {
    Operator.EQUAL: eq,
    Operator.NOT_EQUAL: ne,
    Operator.LESS: lt,
    Operator.LESS_OR_EQUAL: le,
    Operator.GREATER: gt,
    Operator.GREATER_OR_EQUAL: ge,
}


def create_assertion(field: str, operator: str, value: str, products: Sequence[str] = ()) -> Expect:
    """Validate the parts of a comparison, and return it as an instruction. The arguments are the fields of `Expect`.

    Raises:
        ScriptError: `field` is unknown, or `operator` or `value` does not suit its type.
    """
    valid_operators = _get_valid_operators(field, value)
    if operator not in valid_operators:
        raise ScriptError(f"Compare {field} and {value[:80]} with one of: {' '.join(valid_operators)}")
    return Expect(field, Operator(operator), value, tuple(products))


def find_assertion_failure(assertion: Expect, engine: Engine, state: State) -> Failure | None:
    """Evaluate an assertion on a field of `state`, and return its failure, or None if it holds.

    Raises:
        NotFoundError: The assertion on a product list names an unknown product.
    """
    actual = get_field_readers()[assertion.field](engine, state)
    field_type = get_field_type(assertion.field)
    if field_type is FieldType.PRODUCT_LIST:
        return _compare_product_list(assertion, actual, engine, state)
    if field_type is FieldType.NUMBER:
        return _compare_numeric_field(assertion, actual, engine, state)
    expected_text = assertion.value
    if field_type is FieldType.PRODUCT:
        # Resolve an alias or a name. Any other value, such as null, is compared as written.
        with suppress(NotFoundError):
            expected_text = engine.store.catalogue.ids[engine.store.catalogue.find_product(expected_text)]
    actual_text = _format_field_value(actual)
    if (expected_text == actual_text) == (assertion.operator is Operator.EQUAL):
        return None
    return _create_failure(assertion, f"it is {actual_text}")


def find_screen_failure(assertion: Expect, screen_text: str) -> Failure | None:
    """Evaluate `expect screen` on `screen_text`, and return its failure, or None if it holds."""
    matching_lines = [line.strip() for line in screen_text.splitlines() if assertion.value in line]
    if bool(matching_lines) == (assertion.operator is Operator.HAS):
        return None
    finding = f"a line is {matching_lines[0]!r}" if matching_lines else "no line has that text"
    return Failure(f'Expected screen {assertion.operator} "{assertion.value}", but {finding}.', screen_text=screen_text)


def _get_valid_operators(field: str, value: str) -> tuple[Operator, ...]:
    if field == SCREEN_FIELD:
        return _MEMBERSHIP_OPERATORS
    field_type = get_field_type(field)
    if field_type is None:
        suggestion = suggest_name(field, [*get_field_readers(), SCREEN_FIELD], "fields")
        raise ScriptError(f"expect has no field {field[:80]!r}. {suggestion}")
    if field_type is FieldType.PRODUCT_LIST:
        return (*_MEMBERSHIP_OPERATORS, *_EQUALITY_OPERATORS)
    if field_type is not FieldType.NUMBER:
        return _EQUALITY_OPERATORS
    if get_field_type(value) is FieldType.NUMBER:
        return tuple(_COMPARISONS)
    if isinstance(_parse_literal(value), Decimal):
        return (*_COMPARISONS, Operator.ROUNDS_TO)
    return _EQUALITY_OPERATORS


def _parse_literal(text: str) -> Decimal | bool | None:
    if text.lower() in _KEYWORD_LITERALS:
        return _KEYWORD_LITERALS[text.lower()]
    with suppress(InvalidOperation):
        number = Decimal(text)
        if number.is_finite() and abs(number.adjusted()) <= _MAX_LITERAL_EXPONENT:
            return number
    raise ScriptError(f"{text[:80]!r} is not a number, true, false, null or a numeric field.")


def _format_field_value(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "null" if value is None else str(value)


def _create_failure(assertion: Expect, finding: str, diff: tuple[str, ...] = ()) -> Failure:
    return Failure(f"Expected {assertion.field} {assertion.operator} {assertion.value}, but {finding}.", diff)


def _compare_product_list(assertion: Expect, entries: list[Report], engine: Engine, state: State) -> Failure | None:
    find_product = engine.store.catalogue.find_product
    actual_ids = [entry["item"] for entry in entries]
    actual_products = list(map(find_product, actual_ids))
    if assertion.operator in _MEMBERSHIP_OPERATORS:
        product = find_product(assertion.value)
        if (product in actual_products) == (assertion.operator is Operator.HAS):
            return None
        other_products = [other for other in actual_products if other != product]
        expected_products = [*other_products, product] if assertion.operator is Operator.HAS else other_products
    else:
        expected_products = list(map(find_product, assertion.products))
        if (expected_products == actual_products) == (assertion.operator is Operator.EQUAL):
            return None
    diff = format_product_diff(engine.store, state, expected_products, actual_products)
    return _create_failure(assertion, f"it is {' '.join(actual_ids) or EMPTY_LIST_KEYWORD}", diff)


def _compare_numeric_field(assertion: Expect, actual: Any, engine: Engine, state: State) -> Failure | None:
    read_other_field = get_field_readers().get(assertion.value)
    expected = _parse_literal(assertion.value) if read_other_field is None else read_other_field(engine, state)
    is_null_test = read_other_field is None and expected is None
    if is_null_test:
        holds = (actual is None) == (assertion.operator is Operator.EQUAL)
    else:
        holds = _compare_numbers(actual, assertion.operator, expected)
    if holds:
        return None
    actual_text = _format_field_value(actual)
    if read_other_field is None:
        return _create_failure(assertion, f"it is {actual_text}")
    finding = f"{assertion.field} is {actual_text} and {assertion.value} is {_format_field_value(expected)}"
    return _create_failure(assertion, finding)


def _compare_numbers(actual: Any, operator: Operator, expected: Any) -> bool:
    """Compare numbers or booleans. None equals None, and every comparison of None with a number is false."""
    if actual is None or expected is None:
        return actual is expected and operator is Operator.EQUAL
    if operator is Operator.ROUNDS_TO:
        tolerance: float = 0.5 * 10.0 ** expected.as_tuple().exponent + _ROUNDING_EPSILON
        return abs(float(actual) - float(expected)) <= tolerance
    return _COMPARISONS[operator](float(actual), float(expected))
