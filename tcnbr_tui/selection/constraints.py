"""The constraints beyond the paper's budget, one class for each.

A class declares the constraint's option, its rule for the solvers and the swap, and its check. The rule accepts one
product index or a NumPy array of them. The check, `is_satisfied`, restates the rule in plain Python, so that a defect
in either one shows as a disagreement. Amounts are in the smallest money unit.

To add a constraint, subclass `FilterConstraint`, `LinearConstraint` or `GroupConstraint` and decorate the class with
`register_constraint`. The settings import this module, so it must not import NumPy.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, Decimal
from enum import StrEnum
from fractions import Fraction
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

from tcnbr_tui.config.value_types import AMOUNT, ValueType, format_value, make_decimal_type, make_integer_type

if TYPE_CHECKING:
    from tcnbr_tui.dataset.catalogue import Catalogue
    from tcnbr_tui.dataset.prices import Money

PLUGIN_CONSTRAINT_NAME = "constraint"
"""The option that selects a user's constraint, and that constraint's name in messages."""

_MAX_ABSOLUTE_SCORE = 10**12


class Capability(StrEnum):
    """A feature of a problem that a solver may support. The last three are the forms of constraint."""

    BUDGET = "budget"
    QUANTITIES = "quantities"
    BUNDLES = "bundle-weight"
    FILTER = "filter"
    LINEAR = "linear"
    GROUP = "group"


class ConstraintContext(NamedTuple):
    """The data that a constraint may read. Each array has one entry for every product."""

    prices: Any
    margins: Any
    categories: Any
    """Category indices. A product without a category has a unique index."""
    scores: Any
    scorer_name: str
    money: "Money"
    catalogue: "Catalogue"


class ListedProduct(NamedTuple):
    """One product of a list or a cart, as `Constraint.is_satisfied` receives it."""

    product: int
    quantity: int
    price: int
    margin: int
    category: str
    score: float


class Constraint(ABC):
    """A condition on the recommended list, enabled by the option `name`.

    Args:
        value: The option's value, as parsed by `value_type`.
        context: The product data of the current ranking.
    """

    capability: ClassVar[Capability]
    """What a solver must support to apply this constraint."""
    name: ClassVar[str]
    help: ClassVar[str]
    value_type: ClassVar[ValueType]
    examples: ClassVar[tuple[str, ...]]
    """Values that are binding in a small store. The contract tests apply them to every solver and to the swap."""
    required_column: ClassVar[str] = ""
    """`cost` or `category`, if the data must have that column."""

    value: Any = None
    context: ConstraintContext

    def __init__(self, value: Any = None, context: ConstraintContext | None = None) -> None:
        # A user's constraint may have `value` as a class attribute, and receives its context later.
        if value is not None:
            self.value = value
        if context is not None:
            self.context = context

    @abstractmethod
    def is_satisfied(self, listed: Sequence[ListedProduct], cart: Sequence[ListedProduct]) -> bool:
        """Return whether the non-empty list `listed` meets the constraint, given the products in `cart`."""


class FilterConstraint(Constraint):
    """A constraint that accepts or rejects each product independently of the others.

    In a class for `--constraint`, each method receives one product index, and may read `self.context`.
    """

    capability = Capability.FILTER
    rejection_phrase: ClassVar[str] = "is rejected by the constraint"
    """What is true of a rejected product. `messages` uses it as the predicate of a sentence."""

    @abstractmethod
    def accepts_product(self, product: Any) -> Any:
        """Return whether `product` may be listed: a Boolean for one index, or a mask for an array."""

    def is_satisfied(self, listed: Sequence[ListedProduct], cart: Sequence[ListedProduct]) -> bool:
        """Return whether every product of `listed` is accepted."""
        return all(self.accepts_product(entry.product) for entry in listed)


class LinearConstraint(Constraint):
    """An upper bound on the total weight of the listed products. For a lower bound, negate both sides."""

    capability = Capability.LINEAR
    heaviest_item_phrase: ClassVar[str] = "the product that counted most against it"
    """How `messages` names the item that the swap drops when the bound is exceeded."""

    @abstractmethod
    def get_weight(self, product: Any, quantity: Any) -> Any:
        """Return the integer weight of `quantity` units of `product`. Both are scalars, or both are arrays."""

    @abstractmethod
    def get_bound(self) -> int:
        """Return the maximum total weight of a list."""

    def is_satisfied(self, listed: Sequence[ListedProduct], cart: Sequence[ListedProduct]) -> bool:
        """Return whether the total weight of `listed` is within the bound."""
        return bool(sum(self.get_weight(entry.product, entry.quantity) for entry in listed) <= self.get_bound())


class GroupConstraint(Constraint):
    """A limit of `value` products from each group, counted over the list and the cart together."""

    capability = Capability.GROUP
    group_noun: ClassVar[str] = "group"
    """How `messages` names one group."""

    @abstractmethod
    def get_group(self, product: Any) -> Any:
        """Return the non-negative group index of `product`, which is one index or an array.

        A class for `--constraint` may return any hashable value, or None for a product that is not limited.
        """

    def is_satisfied(self, listed: Sequence[ListedProduct], cart: Sequence[ListedProduct]) -> bool:
        """Return whether no group of a listed product has more than `value` products in `listed` and `cart`."""
        groups = [self.get_group(entry.product) for entry in (*listed, *cart)]
        return all(group is None or groups.count(group) <= self.value for group in groups[: len(listed)])


CONSTRAINTS: dict[str, type[Constraint]] = {}
"""The constraint classes, by option name."""

_ConstraintClass = TypeVar("_ConstraintClass", bound=type[Constraint])


def register_constraint(constraint_class: _ConstraintClass) -> _ConstraintClass:
    """Add the decorated class to `CONSTRAINTS`, which also declares its option."""
    CONSTRAINTS[constraint_class.name] = constraint_class
    return constraint_class


@register_constraint
class MinPrice(FilterConstraint):
    """Rejects products whose unit price is below the value."""

    name = "min-price"
    help = "List nothing cheaper."
    value_type = AMOUNT
    examples = ("6", "10")
    rejection_phrase = "costs less than min-price"

    def accepts_product(self, product: Any) -> Any:
        return self.context.prices[product] >= self.context.money.to_units(self.value, ROUND_CEILING)

    def is_satisfied(self, listed: Sequence[ListedProduct], cart: Sequence[ListedProduct]) -> bool:
        return all(self.context.money.to_decimal(entry.price) >= self.value for entry in listed)


@register_constraint
class MaxPrice(FilterConstraint):
    """Rejects products whose unit price is above the value."""

    name = "max-price"
    help = "List nothing more expensive."
    value_type = AMOUNT
    examples = ("20", "50")
    rejection_phrase = "costs more than max-price"

    def accepts_product(self, product: Any) -> Any:
        return self.context.prices[product] <= self.context.money.to_units(self.value)

    def is_satisfied(self, listed: Sequence[ListedProduct], cart: Sequence[ListedProduct]) -> bool:
        return all(self.context.money.to_decimal(entry.price) <= self.value for entry in listed)


@dataclass(frozen=True)
class ScoreFloor:
    """The value of `min-score`: a default floor, and overrides for scorers whose scores have another scale."""

    default: Decimal
    by_scorer: tuple[tuple[str, Decimal], ...] = ()

    @classmethod
    def parse(cls, text: str) -> "ScoreFloor":
        """Parse a floor and optional overrides, such as `0.2 learned=1%`.

        Raises:
            ValueError: If a floor is not a number, or an override has no `=`.
        """
        default_text, *override_texts = text.split() or [""]
        default = _parse_score(default_text)
        overrides = []
        for override_text in override_texts:
            scorer_name, floor_text = override_text.rsplit("=", 1)
            overrides.append((scorer_name, _parse_score(floor_text)))
        return cls(default, tuple(overrides))

    def get_floor(self, scorer_name: str) -> float:
        """Return the minimum score that applies to the scorer."""
        return float(dict(self.by_scorer).get(scorer_name, self.default))

    def __str__(self) -> str:
        overrides = [f"{scorer_name}={format_value(floor)}" for scorer_name, floor in self.by_scorer]
        return " ".join([format_value(self.default), *overrides])


def _parse_score(text: str) -> Decimal:
    score: Decimal = make_decimal_type(-_MAX_ABSOLUTE_SCORE, _MAX_ABSOLUTE_SCORE).parse(text.removesuffix("%"))
    return score.scaleb(-2) if text.endswith("%") else score


@register_constraint
class MinScore(FilterConstraint):
    """Rejects products whose score is below the floor of the current scorer."""

    name = "min-score"
    help = (
        "List nothing with a lower score. auto is at most 0.1%, for probabilities only. Per scorer: '0.2 learned=1%'."
    )
    value_type = ValueType("a score such as 0.02 or 2%", ScoreFloor.parse, "NUMBER")
    examples = ("0.05", "0.2", "0.4")
    rejection_phrase = "scores below min-score"

    def accepts_product(self, product: Any) -> Any:
        return self.context.scores[product] >= self.value.get_floor(self.context.scorer_name)

    def is_satisfied(self, listed: Sequence[ListedProduct], cart: Sequence[ListedProduct]) -> bool:
        return min(entry.score for entry in listed) >= self.value.get_floor(self.context.scorer_name)


@dataclass(frozen=True)
class MarginFloor:
    """The value of `min-margin`: either a percentage of the list's price or an amount."""

    percent: Decimal = Decimal(0)
    amount: Decimal = Decimal(0)

    @classmethod
    def parse(cls, text: str) -> "MarginFloor":
        """Parse a percentage (`20%`), a fraction below 1 (`0.2`) or an amount of at least 1.

        Raises:
            ValueError: If `text` is none of these.
        """
        if text.endswith("%"):
            percent = make_decimal_type(0, 100).parse(text[:-1].strip())
            return cls(percent=round(percent, 1))
        amount = AMOUNT.parse(text)
        if amount < 1:
            return cls(percent=round(amount * 100, 1))
        return cls(amount=amount)

    def __str__(self) -> str:
        return format_value(self.amount) if self.amount else f"{self.percent.normalize():f}%"


@register_constraint
class MinMargin(LinearConstraint):
    """Requires a minimum total margin. A product's weight is its shortfall from the required share of its price."""

    name = "min-margin"
    value_type = ValueType(
        "a share of the list's price (20% or 0.2) or an amount from 1 up", MarginFloor.parse, "SHARE|AMOUNT"
    )
    help = f"The least margin of the whole list: {value_type.description}."
    examples = ("10%", "25%", "35%", "5", "25")
    required_column = "cost"
    heaviest_item_phrase = "the worst margin"

    def __init__(self, value: MarginFloor, context: ConstraintContext) -> None:
        super().__init__(value, context)
        # The solvers need integers, so both sides of the inequality are multiplied by the denominator.
        self._numerator, self._denominator = (Fraction(value.percent) / 100).as_integer_ratio()

    def get_weight(self, product: Any, quantity: Any) -> Any:
        required_margin = self._numerator * self.context.prices[product]
        actual_margin = self._denominator * self.context.margins[product]
        return (required_margin - actual_margin) * quantity

    def get_bound(self) -> int:
        return -self._denominator * self.context.money.to_units(self.value.amount, ROUND_CEILING)

    def is_satisfied(self, listed: Sequence[ListedProduct], cart: Sequence[ListedProduct]) -> bool:
        total_margin = self.context.money.to_decimal(sum(entry.margin * entry.quantity for entry in listed))
        total_price = self.context.money.to_decimal(sum(entry.price * entry.quantity for entry in listed))
        return total_margin >= total_price * self.value.percent / 100 + self.value.amount


@register_constraint
class MaxPerCategory(GroupConstraint):
    """Limits the number of products from one category."""

    name = "max-per-category"
    help = "The most products of one category, counting the cart."
    value_type = make_integer_type(1, 1000)
    examples = ("1", "2")
    required_column = "category"
    group_noun = "category"

    def get_group(self, product: Any) -> Any:
        return self.context.categories[product]

    def is_satisfied(self, listed: Sequence[ListedProduct], cart: Sequence[ListedProduct]) -> bool:
        category_counts = Counter(entry.category for entry in (*listed, *cart))
        return all(category_counts[entry.category] <= self.value for entry in listed if entry.category)
