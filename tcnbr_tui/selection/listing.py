"""A recommended list, and the structured notes on how it was produced. `messages` formats the notes."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

from tcnbr_tui.dataset.prices import PriceList
from tcnbr_tui.selection.constraints import GroupConstraint, LinearConstraint
from tcnbr_tui.selection.exclusion_reasons import EmptyListReason
from tcnbr_tui.selection.items import Item
from tcnbr_tui.selection.objective import Bundle, Objective, sum_bundle_bonuses


class SwapAction(StrEnum):
    """A step of the swap that involves only prices and scores."""

    ADDED_SAME_PRICE = auto()
    ADDED_CHEAPER = auto()
    NO_SUBSTITUTE = auto()
    SUBSTITUTE_NOT_BETTER = auto()
    DROPPED_SAME_PRICE = auto()
    DROPPED_LOWEST_RATIO = auto()
    DROPPED_AFTER_RESCORING = auto()
    EXCHANGED_SAME_PRICE = auto()
    EXCHANGED_CHEAPER = auto()
    FILLED_FREE_SLOT = auto()


class SwapKind(StrEnum):
    """How the product that the swap listed relates to the one it replaced. The values are serialized as `kind`."""

    SAME_PRICE = "same-price"
    CHEAPER = "cheaper"
    FILL = "fill"


class Substitution(NamedTuple):
    """The one product that a swap listed. Prices are unit prices, in the smallest money unit.

    Attributes:
        inserted_product: The product that joined the list.
        inserted_price: Its price.
        replaced_product: The product whose price it matches or undercuts: the one accepted, dismissed, deleted or
            exchanged. None if it filled a free slot.
        replaced_price: The price of `replaced_product`, or None.
    """

    inserted_product: int
    inserted_price: int
    replaced_product: int | None = None
    replaced_price: int | None = None

    @property
    def kind(self) -> SwapKind:
        """The relation of the two prices."""
        if self.replaced_product is None:
            return SwapKind.FILL
        return SwapKind.SAME_PRICE if self.inserted_price == self.replaced_price else SwapKind.CHEAPER


@dataclass(frozen=True)
class GroupDrop:
    """The swap dropped an item because the cart and the list exceeded a group constraint."""

    constraint: type[GroupConstraint]


@dataclass(frozen=True)
class WeightDrop:
    """The swap dropped the heaviest item because the list exceeded a linear constraint."""

    constraint: type[LinearConstraint]


SwapStep = SwapAction | GroupDrop | WeightDrop


@dataclass(frozen=True)
class SwapNote:
    """The distinct steps of one swap, in order. There are none if the list was still feasible."""

    steps: tuple[SwapStep, ...]


@dataclass(frozen=True)
class SolverFailure:
    """The solver found no feasible list, and did not prove that none exists."""

    solver_name: str


ListingNote = SwapNote | SolverFailure | EmptyListReason


class Listing(NamedTuple):
    """A recommended list, from either a solver or the swap."""

    items: tuple[Item, ...] = ()
    """Sorted by descending score."""
    is_optimal: bool = False
    note: ListingNote | None = None
    is_swapped: bool = False
    """Whether the swap produced the list, without a solver."""
    objective: Objective = Objective(1.0)
    """The objective that valued `items`."""
    bundles: tuple[Bundle, ...] = ()
    """The bundles of that objective."""
    substitution: Substitution | None = None
    """The product that the swap listed, if it listed one."""

    @property
    def products(self) -> tuple[int, ...]:
        """The product index of each item."""
        return tuple([item.product for item in self.items])

    @property
    def cost(self) -> int:
        """The total cost, in the smallest money unit."""
        return sum(item.cost for item in self.items)

    @property
    def value(self) -> int:
        """The objective value, including bundle bonuses."""
        return sum(item.value for item in self.items) + sum_bundle_bonuses(self.bundles, set(self.products))

    def compute_margin(self, price_list: PriceList) -> int | None:
        """Return the list's total margin, or None if the data has no costs."""
        margins = price_list.margins
        if margins is None:
            return None
        return sum(margins.item(item.product) * item.quantity for item in self.items)
