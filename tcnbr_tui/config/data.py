"""The settings that select a purchase log and control how it is read."""

import codecs
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from tcnbr_tui.config.options import OptionSet, declare_option
from tcnbr_tui.config.value_types import (
    ValueType,
    allow_keywords,
    format_alternatives,
    make_choice_type,
    make_optional_type,
    make_text_type,
)

COLUMN_ROLES = (
    *("date", "customer", "product", "quantity"),
    *("unit-price", "total", "price", "unit-cost", "total-cost", "cost", "discount"),
    *("name", "category", "basket", "order", "time", "currency", "status"),
)
"""The roles of `--columns`. `price` and `cost` leave open whether the amount is for one unit or for the line."""


def parse_column_roles(text: str) -> dict[str, str]:
    """Parse `ROLE=COLUMN,…` into column names by role. A name may contain commas, and is empty to ignore the role.

    Raises:
        ValueError: If a pair is malformed, or its role is unknown or repeated.
    """
    columns_by_role = {}
    for pair in re.split(r",(?=\s*[\w-]+\s*=)", text):
        role, separator, column = pair.partition("=")
        role = role.strip().lower().replace("_", "-")
        if not separator or role not in COLUMN_ROLES or role in columns_by_role:
            raise ValueError(text)
        columns_by_role[role] = " ".join(column.split())
    return columns_by_role


def format_column_roles(columns_by_role: Mapping[str, str | None]) -> str:
    """Format column names by role as a value of `--columns`."""
    return ",".join(f"{role}={column or ''}" for role, column in columns_by_role.items())


def _normalise_columns(text: str) -> str:
    return format_column_roles(parse_column_roles(text))


def _parse_encoding(text: str) -> str:
    try:
        "a".encode(text)  # Unlike `codecs.lookup`, this rejects codecs that are not text encodings.
    except LookupError:
        raise ValueError(text) from None
    return codecs.lookup(text).name


def _parse_currency_symbol(text: str) -> str:
    if not (0 < len(text) <= 5 and text.isprintable()):
        raise ValueError(text)
    return text


_COLUMNS = ValueType(
    f"ROLE=COLUMN pairs with commas between, where ROLE is {format_alternatives(COLUMN_ROLES)}",
    _normalise_columns,
    "ROLE=COLUMN",
)
_ENCODING = ValueType("an encoding such as utf-8, cp1252 or big5", _parse_encoding, "NAME")
_CURRENCY_SYMBOL = ValueType("a symbol of up to 5 characters", _parse_currency_symbol, "SYMBOL")
_AMOUNT_BASIS = make_choice_type("auto", "unit", "total")
_GROUP = "data"


@dataclass(frozen=True)
class DataSettings(OptionSet):
    """The data set and its reading options. Where `auto` finds a file ambiguous, the error names the option."""

    data: str = declare_option(
        "data", "ta-feng", make_text_type("NAME|PATH"), "ta-feng, complete-journey, example, or a purchase log.", _GROUP
    )
    columns: str | None = declare_option(
        "columns",
        None,
        make_optional_type(_COLUMNS),
        "The roles of columns, as in product=A+B,total=7; price= for no prices, customer= for one shopper.",
        _GROUP,
    )
    products: str | None = declare_option(
        "products",
        None,
        make_optional_type(make_text_type("FILE")),
        "A table by product of any of name, category, price and cost.",
        _GROUP,
    )
    anonymous_customers: str = declare_option(
        "walk-ins", "auto", make_text_type("auto|none|ID,…"), "The IDs that anonymous customers share.", _GROUP
    )
    date_order: str = declare_option(
        "date-order",
        "auto",
        make_choice_type("auto", "dmy", "mdy", "ymd"),
        "The order of day, month and year in 01/02/03.",
        _GROUP,
    )
    price_is: str = declare_option(
        "price-is", "auto", _AMOUNT_BASIS, "Whether a column named price is for one unit or the whole line.", _GROUP
    )
    cost_is: str = declare_option(
        "cost-is", "auto", _AMOUNT_BASIS, "The same for a column named cost; auto follows --price-is.", _GROUP
    )
    decimal_mark: str = declare_option(
        "decimal-mark",
        "auto",
        make_choice_type("auto", "point", "comma"),
        "The decimal separator in 1.234 or 1,234.",
        _GROUP,
    )
    currency: str = declare_option(
        "currency",
        "auto",
        allow_keywords(_CURRENCY_SYMBOL, "auto", "none"),
        "The currency symbol; auto takes it from the data.",
        _GROUP,
    )
    encoding: str = declare_option(
        "encoding", "auto", allow_keywords(_ENCODING, "auto"), "The encoding of a text file.", _GROUP
    )
    sheet: str | None = declare_option(
        "sheet",
        None,
        make_optional_type(make_text_type("NAME")),
        "The sheet of a workbook to read purchases from, or all.",
        _GROUP,
    )
    bad_lines: str = declare_option(
        "bad-lines",
        "reject",
        make_choice_type("reject", "skip"),
        "Whether an unreadable line rejects the file, or is left out and counted.",
        _GROUP,
    )
    weighed_products: str = declare_option(
        "weighed", "auto", make_text_type("auto|none|ID,…"), "The products that are sold by weight.", _GROUP
    )
    discount_is: str = declare_option(
        "discount-is",
        "auto",
        make_choice_type("auto", "amount", "share", "percent"),
        "Whether a discount of 0.2 is an amount off the line, 20% or 0.2%.",
        _GROUP,
    )
    item_separator: str = declare_option(
        "item-separator",
        "auto",
        allow_keywords(make_text_type("TEXT"), "auto", "none", "space", "newline"),
        "The text between the products in a cell that holds a whole basket.",
        _GROUP,
    )
    reader_version: str = declare_option(
        "reader-version",
        "2",
        make_choice_type("1", "2"),
        "1 infers roles and weights as scripts of formats 1 and 2 expect.",
        _GROUP,
    )

    @property
    def is_legacy_reader(self) -> bool:
        """Whether the file is read as before script format 3, without the questions and inferences added since."""
        return self.reader_version == "1"

    @property
    def roles(self) -> dict[str, str]:
        """The column that `columns` assigns to each role."""
        return parse_column_roles(self.columns) if self.columns else {}

    @property
    def has_prices(self) -> bool:
        """False if `columns` has an empty `price=` and names no other price column."""
        roles = self.roles
        return roles.get("price") != "" or bool(roles.get("unit-price") or roles.get("total"))

    def format_changed_values(self) -> dict[str, str]:
        """Return the values that differ from the defaults, as text by option name."""
        default_values = DataSettings().format_values()
        return {name: value for name, value in self.format_values().items() if value != default_values[name]}

    def replace_values(self, values: Mapping[str, object]) -> Self:
        """Return a copy with other values. `columns` may also be a mapping from role to column."""
        columns = values.get("columns")
        if isinstance(columns, Mapping):
            values = {**values, "columns": format_column_roles(columns) or None}
        return super().replace_values(values)
