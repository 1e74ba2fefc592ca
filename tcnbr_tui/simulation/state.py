"""The immutable state of a cart, the event that produced it, and the interface of its shopper.

Money is an integer of the data's smallest unit, and a product is a catalogue index. A state holds no score arrays,
which keeps the undo history small; `Engine.get_ranking` looks them up.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import cached_property
from typing import NamedTuple, Protocol

from tcnbr_tui.config.choices import BudgetScope, Mode
from tcnbr_tui.dataset.prices import PriceList
from tcnbr_tui.selection.items import Request
from tcnbr_tui.selection.listing import Listing, Substitution
from tcnbr_tui.simulation.commands import Command
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.trips import CartLine, Trip


class Action(StrEnum):
    """The type of an event. The values are serialized under the `action` key of a report."""

    OPEN = "open"
    ADD = "add"
    DELETE = "delete"
    DISMISS = "dismiss"
    PIN = "pin"
    UNPIN = "unpin"
    CHOOSE = "choose"
    UNCHOOSE = "unchoose"
    BUDGET = "budget"
    MODE = "mode"
    SET = "set"
    UNDO = "undo"
    REDO = "redo"


class MissKind(StrEnum):
    """Why an added product was not on the list. The values are serialized under the `miss` key of a report."""

    PRICED_OUT = "priced-out"
    """It was among the k best scores, and the budget excluded it."""
    NOT_SWAPPED_IN = "not-swapped-in"
    """In swap mode, it was among the k best scores and fitted the unused budget."""
    RANKED_LOW = "ranked-low"
    """It was scored, but below the k best."""
    RULED_OUT = "ruled-out"
    """It was dismissed, or excluded by a constraint."""
    UNSCORED = "unscored"
    """It had never been sold, or was not a candidate of the scorer."""


class Omission(StrEnum):
    """Why a product among the k best scores is not on the list."""

    EXCEEDS_REMAINING_BUDGET = auto()
    """Its price alone exceeds the remaining budget."""
    LOST_TO_COMBINATION = auto()
    """It fits the remaining budget, but the optimal list does not contain it."""
    EXCEEDS_UNUSED_BUDGET = auto()
    """It fits the remaining budget, but not in addition to a list that may be suboptimal."""
    NOT_SWAPPED_IN = auto()
    """It fits the unused budget, but no move of the swap has listed it."""
    BELOW_SCORE_FLOOR = auto()
    """Its score is below the floor of `--min-score auto`."""
    CONSTRAINED = auto()
    """A constraint, the pins or the objective's weights exclude it, regardless of the budget."""
    NO_LIST = auto()
    """The mode is `none`."""


class Decision(StrEnum):
    """Why a simulated shopper took a step. The values are serialized under the `decision` key of a report."""

    PLANNED = "planned"
    """They added an intended product without noticing it on the list."""
    NOTICED = "noticed"
    """They took an intended product from the list."""
    REMINDED = "reminded"
    """They took a forgotten product from the list."""
    SUBSTITUTE = "substitute"
    """They took a listed product in place of an intended one."""
    IMPULSE = "impulse"
    """They added a product that is not on the receipt, or that they no longer intended to buy."""
    CHECKOUT_DELETE = "checkout-delete"
    """They deleted a product because the cart exceeded the budget."""
    DELETE = "delete"
    """They deleted a product from a cart within the budget."""


class ShopperAction(NamedTuple):
    """One step of a shopper.

    Attributes:
        action: `Action.ADD` or `Action.DELETE`.
        line: The product and quantity to add or delete.
        intended_product: For a substitute, the receipt product that it replaces. For either step of a simulated
            removal, the receipt product that replaces `line.product`.
        decision: The reason for the step. None for the steps of a replay.
        is_from_list: Whether the shopper took the product from the recommended list.
    """

    action: Action
    line: CartLine
    intended_product: int | None = None
    decision: Decision | None = None
    is_from_list: bool = False


class CheckoutStatistics(NamedTuple):
    """The outcome of a trip's simulated decisions so far.

    Attributes:
        was_over_budget: Whether the cart exceeded the budget before checkout.
        checkout_delete_count: The number of products deleted at checkout.
        list_add_count: The number of products that the shopper took from the list, including any deleted later.
        recovered_count: The number of forgotten products in the cart.
    """

    was_over_budget: bool
    checkout_delete_count: int
    list_add_count: int
    recovered_count: int


class AddOutcome(NamedTuple):
    """How the list performed on a product's first add. All fields describe the state just before that add.

    Attributes:
        miss_kind: Why the product was not listed, or None for a hit.
        rank: The product's 1-based rank among the eligible products, or None if it had no score.
        is_repeat: Whether the customer purchased the product on an earlier day.
        same_category_product: A listed product of the same category, if there was one.
        hit_probability: The predicted probability of a hit; see `State.hit_probability`.
        omission: Why the product was not listed, if it was eligible and among the k best scores.
    """

    miss_kind: MissKind | None
    rank: int | None
    is_repeat: bool
    same_category_product: int | None
    hit_probability: float | None
    omission: Omission | None = None

    @property
    def is_hit(self) -> bool:
        """Whether the product was listed."""
        return self.miss_kind is None

    @property
    def is_near_miss(self) -> bool:
        """Whether the product was not listed, but another product of its category was."""
        return not self.is_hit and self.same_category_product is not None


class HitCounts(NamedTuple):
    """The hits among a sequence of first adds.

    Attributes:
        hit_count: The number of adds whose product was listed.
        add_count: The number of adds.
        expected_hit_rate: The mean predicted hit probability, or None unless every add has a prediction.
    """

    hit_count: int = 0
    add_count: int = 0
    expected_hit_rate: float | None = None

    @classmethod
    def from_outcomes(cls, outcomes: Iterable[AddOutcome]) -> "HitCounts":
        """Aggregate `outcomes`."""
        outcomes = list(outcomes)
        probabilities = [outcome.hit_probability for outcome in outcomes if outcome.hit_probability is not None]
        expected_hit_rate = None
        if probabilities and len(probabilities) == len(outcomes):
            expected_hit_rate = sum(probabilities) / len(probabilities)
        return cls(sum(outcome.is_hit for outcome in outcomes), len(outcomes), expected_hit_rate)

    @property
    def hit_rate(self) -> float | None:
        """`hit_count / add_count`, or None before the first add."""
        return self.hit_count / self.add_count if self.add_count else None


class Event(NamedTuple):
    """The transition that produced a state.

    Attributes:
        action: The type of the event.
        command: The command in canonical form. It names a product by ID, so it is independent of the list.
        product: The product that the event applies to, if any.
        amount: The absolute change in the cart's total.
        outcome: The classification of a product's first add. None for any other event.
        is_simulated: Whether the event is part of a simulated removal, or the decision of a simulated shopper.
        removed_products: The products that left the recommended list.
        inserted_products: The products that joined the recommended list.
        previous_list_exceeds_budget: Whether the previous list without `product` exceeds the new remaining budget.
        solve_ms: The time spent in the solver or the swap.
        event_ms: The time spent on the whole event.
        swap: The product that the swap listed in this event, with the one that it replaced.
        requantified_products: The products that stayed on the list in another quantity.
        shopper_action: The step of a simulated shopper. None for a replay, and for the user's own commands.
    """

    action: Action
    command: Command
    product: int | None = None
    amount: int = 0
    outcome: AddOutcome | None = None
    is_simulated: bool = False
    removed_products: tuple[int, ...] = ()
    inserted_products: tuple[int, ...] = ()
    previous_list_exceeds_budget: bool = False
    solve_ms: float = 0.0
    event_ms: float = 0.0
    swap: Substitution | None = None
    requantified_products: tuple[int, ...] = ()
    shopper_action: ShopperAction | None = None

    @property
    def is_hit(self) -> bool | None:
        """Whether the added product was listed. None unless the event is a first add."""
        return None if self.outcome is None else self.outcome.is_hit

    def attach_list_diff(self, old_listing: Listing, new_listing: Listing, remaining_budget: int | None) -> "Event":
        """Return a copy that records the difference between `old_listing` and `new_listing`."""
        old_products, new_products = old_listing.products, new_listing.products
        retained_cost = sum(item.cost for item in old_listing.items if item.product != self.product)
        old_quantities = {item.product: item.quantity for item in old_listing.items}
        requantified_products = tuple(
            item.product for item in new_listing.items if old_quantities.get(item.product) not in (None, item.quantity)
        )
        return self._replace(
            requantified_products=requantified_products,
            removed_products=tuple(product for product in old_products if product not in new_products),
            inserted_products=tuple(product for product in new_products if product not in old_products),
            previous_list_exceeds_budget=remaining_budget is not None and retained_cost > remaining_budget,
        )


class Shopper(Protocol):
    """A choice model for one trip.

    A shopper is part of `State`, so it must be immutable and compare by value. It derives its progress from the
    state that it is given, which makes it consistent with undo and with commands that the user interleaves.
    """

    @property
    def shopping_list(self) -> tuple[CartLine, ...]:
        """The receipt, in the order in which the shopper intends to purchase it."""

    @property
    def forgotten_products(self) -> frozenset[int]:
        """The products of `shopping_list` that the shopper purchases only if the list reminds them."""

    def choose_action(self, state: "State") -> ShopperAction | None:
        """Return the next action in `state`, or None if the trip is finished."""

    def count_remaining_steps(self, state: "State") -> int | None:
        """Return the number of actions from `state` to the end of the trip, or None if later lists affect it."""


@dataclass(frozen=True)
class State:
    """An immutable snapshot of a cart. Equality ignores `price_list` and `event`.

    Attributes:
        settings: The current settings.
        trip: The open trip.
        shopper: Decides what each `Step` command does.
        budget: The budget, or None if there is no limit.
        k: The maximum length of the list.
        price_list: The prices in use.
        event: The transition that produced this state.
        cart: The cart's contents, in insertion order.
        add_outcomes: The outcome of each product's first add in this trip, excluding simulated adds.
        simulated_adds: Maps each product added for a simulated removal to the receipt product that replaces it.
        rejected_products: The products dismissed or deleted in this trip.
        pinned: The pinned products, oldest first.
        manual_lines: The manual selection, which `Choose` and `Unchoose` edit.
        listing: The recommended list.
        hit_probability: The probability that the next add is a hit. None unless the scores are basket shares.
        listed_probabilities: The next-item probability of each listed item. Empty unless `hit_probability` is set.
        opening_products: The listed products just before the first add.
        other_trip_outcomes: The outcomes of the customer's previously opened trips, by trip number.
        shopper_actions: The steps that a simulated shopper has taken in this trip, oldest first.
    """

    settings: Settings
    trip: Trip
    shopper: Shopper
    budget: int | None
    k: int
    price_list: PriceList = field(compare=False)
    event: Event = field(compare=False)
    cart: tuple[CartLine, ...] = ()
    add_outcomes: Mapping[int, AddOutcome] = field(default_factory=dict)
    simulated_adds: Mapping[int, int] = field(default_factory=dict)
    rejected_products: frozenset[int] = frozenset()
    pinned: tuple[int, ...] = ()
    manual_lines: tuple[CartLine, ...] = ()
    listing: Listing = field(default_factory=Listing)
    hit_probability: float | None = None
    listed_probabilities: tuple[float | None, ...] = ()
    opening_products: tuple[int, ...] = ()
    other_trip_outcomes: Mapping[int, tuple[AddOutcome, ...]] = field(default_factory=dict)
    shopper_actions: tuple[ShopperAction, ...] = ()

    def get_price(self, product: int) -> int:
        """Return the unit price of `product`."""
        return self.price_list.prices.item(product)

    def compute_cost(self, lines: Iterable[CartLine]) -> int:
        """Return the total cost of `lines`."""
        get_price = self.price_list.prices.item
        return sum([get_price(product) * quantity for product, quantity in lines])

    @property
    def cart_total(self) -> int:
        """The total cost of the cart."""
        return self.compute_cost(self.cart)

    @property
    def true_cost(self) -> int:
        """The cost of the receipt at the prices in use, with one unit per product unless `quantities` is on."""
        return self.compute_cost(self.shopper.shopping_list)

    @property
    def committed_budget(self) -> int:
        """The part of the budget that the cart consumes."""
        return self.cart_total if self.settings.scope == BudgetScope.CART else 0

    @property
    def remaining_budget(self) -> int | None:
        """The budget available to the list. Negative if the cart exceeds the budget, and None without a budget."""
        return None if self.budget is None else self.budget - self.committed_budget

    @property
    def budget_usage(self) -> float | None:
        """The fraction of the budget that the cart and the list consume. None if the budget is None or zero."""
        return (self.committed_budget + self.listing.cost) / self.budget if self.budget else None

    @cached_property
    def request(self) -> Request:
        """The inputs of list selection that depend on the cart."""
        cart_products = tuple(line.product for line in self.cart)
        excluded_products = self.rejected_products.union(cart_products)
        return Request(self.k, self.remaining_budget, cart_products, excluded_products, self.pinned)

    @property
    def list_request(self) -> Request:
        """The request that the mode's list satisfies. It differs from `request` only in a baseline mode."""
        match self.settings.mode:
            case Mode.NONE:
                return self.request._replace(k=0)
            case Mode.TOP_K:
                return self.request._replace(remaining_budget=None)
            case Mode.AFFORDABLE:
                return self.request._replace(remaining_budget=None, max_item_cost=self.remaining_budget)
        return self.request

    @property
    def hit_counts(self) -> HitCounts:
        """The hits of this trip."""
        return HitCounts.from_outcomes(self.add_outcomes.values())

    @property
    def outcomes_by_trip(self) -> dict[int, tuple[AddOutcome, ...]]:
        """The outcomes of every opened trip that has an add, including this one, by trip number."""
        outcomes_by_trip = dict(self.other_trip_outcomes)
        if self.add_outcomes:
            outcomes_by_trip[self.trip.number] = tuple(self.add_outcomes.values())
        return outcomes_by_trip

    @property
    def overall_hit_counts(self) -> HitCounts:
        """The hits of all trips in `outcomes_by_trip`."""
        return HitCounts.from_outcomes(outcome for outcomes in self.outcomes_by_trip.values() for outcome in outcomes)

    @property
    def pending_lines(self) -> list[CartLine]:
        """The receipt lines that the shopper still intends to add: not added, forgotten or replaced by a substitute."""
        replaced_products = [step.intended_product for step in self.shopper_actions]
        non_pending_products = {*self.add_outcomes, *self.shopper.forgotten_products, *replaced_products}
        return [line for line in self.shopper.shopping_list if line.product not in non_pending_products]

    @cached_property
    def next_shopper_action(self) -> ShopperAction | None:
        """What a `Step` command would do, or None if the trip is finished."""
        return self.shopper.choose_action(self)

    @property
    def is_trip_finished(self) -> bool:
        """Whether the shopper has no further action."""
        return self.next_shopper_action is None

    @property
    def remaining_step_count(self) -> int:
        """The number of `Step` commands that finish a replay. For other shoppers, an estimate that is 0 at the end."""
        step_count = self.shopper.count_remaining_steps(self)
        if step_count is None:
            return 0 if self.is_trip_finished else max(len(self.pending_lines), 1)
        return step_count

    @property
    def is_over_budget(self) -> bool:
        """Whether the cart alone exceeds the budget."""
        return self.budget is not None and self.cart_total > self.budget

    @property
    def checkout_statistics(self) -> CheckoutStatistics:
        """The outcome of the shopper's decisions. It is final once `is_trip_finished` is true."""
        checkout_delete_count = sum(step.decision is Decision.CHECKOUT_DELETE for step in self.shopper_actions)
        return CheckoutStatistics(
            was_over_budget=checkout_delete_count > 0 or self.is_over_budget,
            checkout_delete_count=checkout_delete_count,
            list_add_count=len({step.line.product for step in self.shopper_actions if step.is_from_list}),
            recovered_count=len(self.shopper.forgotten_products.intersection(self.request.cart)),
        )
