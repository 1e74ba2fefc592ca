"""The value types of options. Every value is parsed from text and can be formatted back to it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum
from typing import Any

from tcnbr_tui.text import join_words

_DECIMAL_PATTERN = re.compile(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_NONE_KEYWORDS = ("none", "off")


@dataclass(frozen=True)
class ValueType:
    """The values that an option accepts.

    Attributes:
        description: The valid values, as they complete the error message "NAME must be …".
        parse: Converts text to a value, or raises `ValueError`.
        metavar: The placeholder in `--help`.
        choices: The values that a menu or shell completion offers.
        choices_only: Whether `choices` are the only valid values.
        convert_object: Converts a Python object that has no text form, or returns None to have it parsed as text.
    """

    description: str
    parse: Callable[[str], Any]
    metavar: str = ""
    choices: tuple[str, ...] = ()
    choices_only: bool = False
    convert_object: Callable[[object], Any] | None = None


def format_value(value: object) -> str:
    """Return the text form of an option value, which its `ValueType` parses."""
    if value is None:
        return "none"
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, float):
        return f"{value:.12g}"  # 19.99 - 10 means 9.99, not 9.989999999999998.
    return str(value)


def format_alternatives(alternatives: Sequence[str]) -> str:
    """Join `alternatives` as in "a, b or c"."""
    return join_words(alternatives, "or")


def make_choice_type(*choices: str, aliases: Mapping[str, Any] | None = None) -> ValueType:
    """Return a type that accepts `choices`, and maps the keys of `aliases` to their values, ignoring case."""
    names = tuple(map(str, choices))
    values = dict(zip(names, choices, strict=True)) | dict(aliases or {})

    def parse_choice(text: str) -> Any:
        if text.lower() not in values:
            raise ValueError(text)
        return values[text.lower()]

    return ValueType(format_alternatives(names), parse_choice, "|".join(names), names, choices_only=True)


def make_enum_type(enum_class: type[StrEnum], aliases: Mapping[str, StrEnum] | None = None) -> ValueType:
    """Return a type that parses text to a member of `enum_class`."""
    return make_choice_type(*enum_class, aliases=aliases)


def make_decimal_type(
    minimum: int | Decimal, maximum: int, metavar: str = "NUMBER", noun: str = "a number"
) -> ValueType:
    """Return a type that parses a `Decimal` from `minimum` to `maximum`, which its description calls `noun`."""

    def parse_decimal(text: str) -> Decimal:
        if not _DECIMAL_PATTERN.fullmatch(text) or not minimum <= Decimal(text) <= maximum:
            raise ValueError(text)
        return Decimal(text) + 0  # Adding zero normalises -0 to 0.

    return ValueType(f"{noun} from {minimum:,} to {maximum:,}", parse_decimal, metavar)


def make_integer_type(minimum: int, maximum: int) -> ValueType:
    """Return a type that parses an `int` from `minimum` to `maximum`."""

    def parse_integer(text: str) -> int:
        if not minimum <= int(text) <= maximum:
            raise ValueError(text)
        return int(text)

    return ValueType(f"a whole number from {minimum:,} to {maximum:,}", parse_integer, "N")


def make_text_type(metavar: str) -> ValueType:
    """Return a type that accepts any non-empty text without NUL."""

    def parse_text(text: str) -> str:
        if not text or "\0" in text:
            raise ValueError(text)
        return text

    return ValueType("some text", parse_text, metavar)


def allow_keywords(value_type: ValueType, *keywords: str) -> ValueType:
    """Extend `value_type` with `keywords`, which may be enum members."""
    keyword_type = make_choice_type(*keywords)
    names = keyword_type.choices

    def parse_value(text: str) -> Any:
        return keyword_type.parse(text) if text.lower() in names else value_type.parse(text)

    description = format_alternatives((*names, value_type.description))
    return ValueType(description, parse_value, "|".join((value_type.metavar, *names)), names)


def make_optional_type(value_type: ValueType, *none_aliases: str) -> ValueType:
    """Extend `value_type` so that "none", "off" and `none_aliases` parse to None."""

    def parse_optional(text: str) -> Any:
        return None if text.lower() in (*_NONE_KEYWORDS, *none_aliases) else value_type.parse(text)

    description = f"{value_type.description}, or none"
    return replace(value_type, description=description, parse=parse_optional, choices_only=False)


MAX_BUDGET = 10**9
AMOUNT = make_decimal_type(0, MAX_BUDGET, "AMOUNT", "an amount")
POWER = allow_keywords(make_decimal_type(Decimal("0.1"), 10, "P"), "auto")
BOOLEAN = make_choice_type(
    "off", "on", aliases={"on": True, "off": False, "true": True, "false": False, "yes": True, "no": False}
)
