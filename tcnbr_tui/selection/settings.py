"""The settings of the objective and the constraints."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Any, Literal, Self

from tcnbr_tui.config.choices import ValueBasis
from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.config.options import Option, OptionSet, declare_option
from tcnbr_tui.config.value_types import (
    POWER,
    allow_keywords,
    format_value,
    make_decimal_type,
    make_enum_type,
    make_integer_type,
    make_optional_type,
)
from tcnbr_tui.errors import OptionError
from tcnbr_tui.selection.constraints import CONSTRAINTS, Constraint, MinScore

_OBJECTIVE_GROUP = "objective"
_AUTOMATIC_FLOOR = "auto"


@dataclass(frozen=True)
class ObjectiveSettings(OptionSet):
    """How scores become the values that a solver maximises."""

    value_basis: ValueBasis = declare_option(
        "value",
        ValueBasis.SCORE,
        make_enum_type(ValueBasis),
        "A product's value in the objective: its score, or N + 1 - its rank.",
        _OBJECTIVE_GROUP,
    )
    power: Decimal | Literal["auto"] = declare_option(
        "power",
        "auto",
        POWER,
        "A value is the score to this power. auto is the scorer's own: 2 for learned, otherwise 1.",
        _OBJECTIVE_GROUP,
    )
    margin_weight: Decimal = declare_option(
        "margin-weight",
        Decimal(0),
        make_decimal_type(0, 1000, "WEIGHT"),
        "Trades relevance for margin. At 1, a typical margin doubles a product's value.",
        _OBJECTIVE_GROUP,
    )
    bundle_weight: Decimal = declare_option(
        "bundle-weight",
        Decimal(0),
        make_decimal_type(0, 10, "WEIGHT"),
        "A bonus for listing two products often bought together. At 1, up to the value of the lesser one.",
        _OBJECTIVE_GROUP,
    )
    bundle_pool: int = declare_option(
        "bundle-pool", 20, make_integer_type(2, 50), "Bundles are searched among the N best products.", _OBJECTIVE_GROUP
    )


@dataclass(frozen=True)
class ConstraintSettings(OptionSet):
    """One option for each entry of `CONSTRAINTS`, whose value is None while the constraint is off.

    Attributes:
        active: The name and value of each constraint that is on, in order of registration.
        has_automatic_floor: Whether `min-score` is `auto`. That floor is no constraint; see `Ranking.score_floor`.
    """

    active: tuple[tuple[str, Any], ...] = ()
    has_automatic_floor: bool = True

    def __post_init__(self) -> None:
        values = dict(self.active)
        min_price, max_price = values.get("min-price"), values.get("max-price")
        if min_price is not None and max_price is not None and min_price > max_price:
            raise OptionError(f"min-price {format_value(min_price)} is above max-price {format_value(max_price)}.")

    @classmethod
    def get_options(cls) -> dict[str, Option]:
        """Return the option of each registered constraint, by name."""
        return {name: _create_constraint_option(constraint) for name, constraint in CONSTRAINTS.items()}

    def get_values(self) -> dict[str, Any]:
        """Return the value of each registered constraint, by name."""
        automatic_values = {MinScore.name: _AUTOMATIC_FLOOR} if self.has_automatic_floor else {}
        return dict.fromkeys(CONSTRAINTS) | automatic_values | dict(self.active)

    def replace_parsed_values(self, values: Mapping[str, Any]) -> Self:
        """Return a copy with already validated values. Names that are no constraint's are ignored."""
        merged_values = {**self.get_values(), **values}
        has_automatic_floor = merged_values[MinScore.name] == _AUTOMATIC_FLOOR
        if has_automatic_floor:
            del merged_values[MinScore.name]
        active_names = (name for name in CONSTRAINTS if merged_values.get(name) is not None)
        return type(self)(tuple((name, merged_values[name]) for name in active_names), has_automatic_floor)


@cache
def _create_constraint_option(constraint: type[Constraint]) -> Option:
    default, value_type = None, constraint.value_type
    if constraint is MinScore:
        default, value_type = _AUTOMATIC_FLOOR, allow_keywords(value_type, _AUTOMATIC_FLOOR)
    return Option(constraint.name, default, make_optional_type(value_type), constraint.help, "constraints")


@dataclass(frozen=True)
class SelectionSettings:
    """All settings that a `Ranking` depends on. The budget and k are not among them, so one ranking serves any."""

    scorer_name: str
    quantities: bool
    candidate_count: int | None
    objective: ObjectiveSettings
    constraints: ConstraintSettings
    custom_constraint: ComponentSpec | None = None
