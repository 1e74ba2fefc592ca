"""Assigns the columns of a table to roles, by `--columns`, by known export layouts and by the rules for names.

The layouts and rules are data, in `column-names.toml`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from tcnbr_tui.config.data import COLUMN_ROLES, DataSettings, format_column_roles
from tcnbr_tui.dataset.ambiguity import AmbiguousDataError, Choice, format_flags
from tcnbr_tui.dataset.readers.cells import join_label_columns
from tcnbr_tui.dataset.readers.columns import Column, Table
from tcnbr_tui.dataset.readers.headers import (
    UNKNOWN_CONCEPT,
    VOCABULARY,
    contains_date,
    get_name_concepts,
    get_name_rank,
    tokenize_name,
)
from tcnbr_tui.errors import DataError


class Role(StrEnum):
    """What a column contains. The values are the names in `--columns`, `column-names.toml` and reports."""

    DATE = "date"
    CUSTOMER = "customer"
    PRODUCT = "product"
    QUANTITY = "quantity"
    UNIT_PRICE = "unit-price"
    TOTAL = "total"
    PRICE = "price"  # Either a unit price or a line total.
    UNIT_COST = "unit-cost"
    TOTAL_COST = "total-cost"
    COST = "cost"  # Either a unit cost or a total cost.
    DISCOUNT = "discount"
    NAME = "name"
    CATEGORY = "category"
    BASKET = "basket"
    ORDER = "order"  # The sequence number of a customer's trip, in a log without dates.
    TIME = "time"
    CURRENCY = "currency"
    STATUS = "status"

    # `--columns` does not accept the remaining roles.
    YEAR = "year"
    MONTH = "month"
    SCORE = "score"
    LISTED_PRICE = "listed-price"  # The listed roles are joined from a product table.
    LISTED_COST = "listed-cost"
    LISTED_CURRENCY = "listed-currency"


ColumnsByRole = dict[Role, Column]

PRICE_ROLES = (Role.TOTAL, Role.UNIT_PRICE, Role.PRICE)
"""The roles that state what was paid, in order of precedence."""
COST_ROLES = (Role.UNIT_COST, Role.TOTAL_COST, Role.COST)
"""The roles that state what the store paid, in order of precedence."""
AMOUNT_ROLES = (Role.QUANTITY, *PRICE_ROLES, *COST_ROLES, Role.DISCOUNT)
"""The numeric roles of a purchase line."""

# The roles in a group are alternative sources of one value.
_ROLE_GROUPS = (PRICE_ROLES, COST_ROLES, (Role.DATE, Role.ORDER))
_LABEL_ROLES = (Role.CUSTOMER, Role.PRODUCT, Role.BASKET, Role.CATEGORY, Role.NAME)
_MAX_DESCRIBED_COLUMNS = 30


@dataclass(frozen=True)
class ExportLayout:
    """An export format whose column names the rules would misinterpret.

    Attributes:
        column_names: The name of the column for each role that the layout fixes.
        signatures: A table has this layout if it has all the columns in any one of these lists.
        currency: The currency symbol, if the format implies one.
    """

    column_names: Mapping[str, str]
    signatures: Collection[Collection[str]] = ()
    currency: str = ""


@dataclass(frozen=True)
class _NameRule:
    """Gives `role` to a column whose name has all the required concepts, and otherwise only optional ones."""

    role: Role
    required_concepts: frozenset[str]
    optional_concepts: frozenset[str]

    @property
    def is_fallback(self) -> bool:
        return UNKNOWN_CONCEPT in self.optional_concepts

    def accepts_concepts(self, concepts: set[str]) -> bool:
        return self.required_concepts <= concepts <= self.required_concepts | self.optional_concepts


_NAME_RULES = [
    _NameRule(Role(role), frozenset(required.split()), frozenset(optional.split()))
    for role, alternatives, optional in VOCABULARY["roles"]["rules"]
    for required in alternatives.split(", ")
]
_EXPORT_LAYOUTS = [
    ExportLayout(layout["roles"], layout["signatures"], layout.get("currency", "")) for layout in VOCABULARY["layouts"]
]
_SAVED_LAYOUT = ExportLayout({Role.TOTAL_COST: "cost", Role.BASKET: "trip", Role.LISTED_PRICE: "listed"})


def find_columns(table: Table, name: str) -> list[Column]:
    """Return the columns that `name` refers to.

    An exact match takes precedence over one that ignores case and punctuation, and that over a 1-based position.
    """
    words = name.split()
    exact_matches = [column for column in table.columns if column.name.split() == words]
    if words and exact_matches:
        return exact_matches
    normalized_name = "".join(tokenize_name(name))
    normalized_matches = [column for column in table.columns if "".join(tokenize_name(column.name)) == normalized_name]
    if normalized_name and normalized_matches:
        return normalized_matches
    return [column for column in table.columns if column.position and str(column.position) == name]


def find_column_parts(table: Table, name: str) -> list[Column]:
    """Return the columns that `name` joins with plus signs, or none if it is not such a name in `table`."""
    is_exact_name = any(column.name.split() == name.split() for column in table.columns)
    if "+" not in name or is_exact_name:
        return []
    matches = [find_columns(table, part.strip()) for part in name.split("+")]
    return [columns[0] for columns in matches] if all(len(columns) == 1 for columns in matches) else []


def get_column_reference(column: Column, header: Sequence[str]) -> str:
    """Return the text that identifies `column` in `--columns`: its name or, if that is unusable, its position."""
    is_usable = column.name.strip() and column.name.isprintable() and "=" not in column.name
    is_unique = header.count(column.name) <= 1
    return column.name if (is_usable and is_unique) or not column.position else str(column.position)


def detect_layout(table: Table) -> ExportLayout:
    """Return the known export layout of `table`, or an empty layout if it has none."""
    if table.saved_metadata:
        return _SAVED_LAYOUT
    for layout in _EXPORT_LAYOUTS:
        for signature in layout.signatures:
            if all(find_columns(table, name) for name in signature):
                return layout
    return ExportLayout({})


def assign_roles(table: Table, settings: DataSettings, subject: str = "") -> ColumnsByRole:
    """Return the column of `table` for each role that it fills.

    Args:
        table: The table whose columns are assigned.
        settings: Its `columns` option takes precedence. A role whose named column is not in `table` is inferred.
        subject: The concept that a column named only "id" identifies, such as "order" in `orders.csv`.

    Raises:
        AmbiguousDataError: If two columns fit one role equally well.
        DataError: If `--columns` joins columns for a role that is not an ID.
    """
    assignment = _RoleAssignment(table, settings, subject)
    assignment.assign_named_columns(settings.roles)
    layout_names = dict(detect_layout(table).column_names)
    if settings.is_legacy_reader:
        layout_names.pop(Role.DISCOUNT, None)
    assignment.assign_named_columns(layout_names)
    for rule in _NAME_RULES:
        assignment.apply_rule(rule)
    assignment.assign_amount_column()
    assignment.resolve_price_conflict()
    assignment.discard_numeric_name()
    assignment.fix_products_in_quantity_column()
    assignment.fix_date_in_time_column()
    assignment.assign_order_number()
    return assignment.columns


def list_roles_for_name(name: str) -> list[Role]:
    """Return the roles that a column with this name could get, whatever its values, in order of precedence."""
    concepts = get_name_concepts(name)
    return list(
        dict.fromkeys(rule.role for rule in _NAME_RULES if not rule.is_fallback and rule.accepts_concepts(concepts))
    )


class _RoleAssignment:
    """The state and the steps of `assign_roles`."""

    def __init__(self, table: Table, settings: DataSettings, subject: str) -> None:
        self.columns: ColumnsByRole = {}
        self._table = table
        self._settings = settings
        # The roles that `--columns` or the layout has decided, including those that are to stay empty.
        self._fixed_roles = {Role(role) for role, name in settings.roles.items() if not name}
        if not settings.has_prices:
            self._fixed_roles.update(PRICE_ROLES)
        # Empty columns are never inferred, unless the table has no rows at all.
        self._concepts: dict[Column, set[str]] = {}
        for column in table.columns:
            if len(column.values) > 0 or len(table) == 0:
                concepts = get_name_concepts(column.name, is_legacy=settings.is_legacy_reader)
                self._concepts[column] = {subject, "id"} if concepts == {"id"} else concepts

    def assign_named_columns(self, column_names: Mapping[str, str]) -> None:
        """Assign columns by explicit name, and exclude their roles and the alternatives to them from inference."""
        for role in sorted(map(Role, column_names)):
            if role not in self._fixed_roles:
                self._assign_column(role, self._find_named_columns(role, column_names[role]))
        self._fixed_roles |= _expand_role_groups(self.columns)

    def apply_rule(self, rule: _NameRule) -> None:
        """Assign the role of `rule` to the best-ranked unassigned column that the rule accepts."""
        if not self._is_open(rule.role):
            return
        # A name with unknown words is weak evidence, so it cannot add a price to a table that has a total.
        if rule.is_fallback and rule.role in _expand_role_groups(self.columns):
            return
        ranks = {
            column: get_name_rank(column.name)
            for column, concepts in self._concepts.items()
            if self._accepts_column(rule, column, concepts) and column not in self.columns.values()
        }
        best_rank = min(ranks.values(), default=None)
        self._assign_column(rule.role, [column for column, rank in ranks.items() if rank == best_rank])

    def assign_amount_column(self) -> None:
        """Treat a column named only "amount" as the line total, unless it could be the quantity."""
        candidates = [
            column
            for column, concepts in self._concepts.items()
            if concepts == {"amount"} and column not in self.columns.values()
        ]
        could_be_quantity = bool(self.columns.keys() & PRICE_ROLES) and self._is_open(Role.QUANTITY)
        if self._is_open(Role.TOTAL) and not could_be_quantity:
            self._assign_column(Role.TOTAL, candidates)

    def resolve_price_conflict(self) -> None:
        """Prefer a unit price to a plain price, unless the name of the latter says that it was paid."""
        if Role.PRICE in self.columns and Role.UNIT_PRICE in self.columns:
            is_price_paid = "paid" in get_name_concepts(self.columns[Role.PRICE].name)
            del self.columns[Role.UNIT_PRICE if is_price_paid else Role.PRICE]

    def discard_numeric_name(self) -> None:
        """Unassign an inferred name column that contains only integers, such as an "Item" that is a line number."""
        has_inferred_name = Role.NAME in self.columns and Role.NAME not in self._fixed_roles
        if has_inferred_name and Role.PRODUCT in self.columns and self.columns[Role.NAME].match_rows(r"\d+").all():
            del self.columns[Role.NAME]

    def fix_products_in_quantity_column(self) -> None:
        """Treat a column named "items" as the product, and not as a count, if no other column has products."""
        if Role.QUANTITY not in self.columns or Role.QUANTITY in self._fixed_roles or Role.NAME in self.columns:
            return
        column = self.columns[Role.QUANTITY]
        if self._is_open(Role.PRODUCT) and tokenize_name(column.name) == ["items"]:
            is_count = column.match_rows(r"\d{1,2}(\.0)?").all()
            if not is_count:
                self.columns[Role.PRODUCT] = self.columns.pop(Role.QUANTITY)

    def fix_date_in_time_column(self) -> None:
        """Use the time column as the date if only it has dates. The other is then a weekday or a day of the month."""
        if Role.TIME not in self.columns or Role.DATE in self._fixed_roles:
            return
        if _has_dates(self.columns[Role.TIME]) and not _has_dates(self.columns[Role.DATE]):
            self.columns[Role.DATE] = self.columns.pop(Role.TIME)

    def assign_order_number(self) -> None:
        """Treat "order number" as the customer's trip counter, provided that no column contains dates."""
        if self._is_open(Role.CUSTOMER) or not self._is_open(Role.DATE):
            return
        if any(map(_has_dates, self._table.columns)):
            return
        for column in self._table.columns:
            if get_name_concepts(column.name) - {"number"} == {"order"}:
                self.columns[Role.ORDER] = column

    @staticmethod
    def _accepts_column(rule: _NameRule, column: Column, concepts: set[str]) -> bool:
        # A rule that allows unknown words still accepts "Store Price" now that "store" is in the vocabulary.
        is_legacy_match = rule.is_fallback and rule.accepts_concepts(get_name_concepts(column.name, is_legacy=True))
        return is_legacy_match or rule.accepts_concepts(concepts)

    def _is_open(self, role: Role) -> bool:
        return role not in self._fixed_roles and role not in self.columns

    def _find_named_columns(self, role: Role, name: str) -> list[Column]:
        parts = find_column_parts(self._table, name)
        if not parts:
            return find_columns(self._table, name)
        if role not in _LABEL_ROLES:
            raise DataError(f"--columns {role}={name} joins columns, but only an ID or a name can have several.")
        if role is not Role.PRODUCT:  # A part of a product's ID can also be its name or its category.
            for part in parts:
                self._concepts.pop(part, None)
        return [join_label_columns(parts)]

    def _assign_column(self, role: Role, candidates: list[Column]) -> None:
        """Assign the only candidate to `role`, if there is one. Candidates with different cells are an error."""
        if not all(column.has_same_cells(candidates[0]) for column in candidates[1:]):
            names = " and ".join(repr(column.name) for column in candidates)
            choices = [
                Choice(
                    f"column {column.position}, {column.name!r}, is the {role}",
                    {"columns": merge_column_roles(self._settings, {role: str(column.position)})},
                    column.describe_values(),
                )
                for column in candidates
                if role in COLUMN_ROLES
            ]
            if choices:
                raise AmbiguousDataError(f"In {self._table.source}, {names} could each be the {role}.", choices)
        elif candidates:
            self.columns[role] = candidates[0]


def _has_dates(column: Column) -> bool:
    return any(contains_date(str(cell)) for cell in column.values[:3].tolist())


def _expand_role_groups(roles: Collection[Role]) -> set[Role]:
    """Return `roles` together with every role that is an alternative to one of them."""
    expanded_roles = set(roles)
    for group in _ROLE_GROUPS:
        if any(role in roles for role in group):
            expanded_roles.update(group)
    return expanded_roles


def merge_column_roles(settings: DataSettings, overrides: Mapping[Role, str]) -> str:
    """Return the value of `--columns` that applies `overrides` to the current one.

    Args:
        settings: The current settings. Their assignments are preserved unless they conflict with `overrides`.
        overrides: A column name for each role, or "" to leave the role empty.
    """
    # Only `price=` and a named column decide their whole group.
    replaced_roles = _expand_role_groups([role for role, name in overrides.items() if name or role is Role.PRICE])
    preserved = {role: name for role, name in settings.roles.items() if role not in replaced_roles}
    return format_column_roles(preserved | {role.value: name for role, name in overrides.items()})


def format_columns_option(settings: DataSettings, overrides: Mapping[Role, str]) -> str:
    """Return the result of `merge_column_roles` as a shell-quoted flag, for error messages."""
    return format_flags({"columns": merge_column_roles(settings, overrides)})


def describe_columns(table: Table) -> str:
    """Return a sentence that lists the column names of `table`, for error messages."""
    return describe_header(table.header)


def describe_header(header: Sequence[str]) -> str:
    """Return a sentence that lists the column names in `header`, for error messages."""
    names = [repr(name[:40]) for name in header[:_MAX_DESCRIBED_COLUMNS]]
    if len(header) > _MAX_DESCRIBED_COLUMNS:
        names.append("...")
    return f"Its columns are {', '.join(names)}."
