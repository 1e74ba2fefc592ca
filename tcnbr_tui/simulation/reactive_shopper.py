"""A shopper who intends to buy the real receipt, and reacts to the recommended list.

Each step is the first of these that applies:

    1. Take the first noticed product that is intended, forgotten, accepted as a substitute or accepted on impulse.
    2. Add the next intended product.
    3. At checkout, while the cart exceeds the budget, delete the newest impulse buy, or else the newest product.

Every random draw is a hash, and the intended products only become fewer. So a product that was noticed and declined
is always declined again, and the shopper considers each product once without having to remember it.
"""

from dataclasses import dataclass, field
from math import log2

from tcnbr_tui.dataset.store import Store
from tcnbr_tui.simulation.settings import BehaviourSettings, Settings
from tcnbr_tui.simulation.shopper_view import ShopperView, draw_uniform
from tcnbr_tui.simulation.state import Decision, ShopperAction, State
from tcnbr_tui.simulation.trips import CartLine, Trip


@dataclass(frozen=True)
class ReactiveShopper:
    """Forgets, is reminded, substitutes, buys on impulse, and deletes at checkout.

    Attributes:
        shopping_list: The receipt in replay order.
        forgotten_products: The products of `shopping_list` that are purchased only if noticed on the list.
        behaviour: The rates.
        store: The data set.
    """

    shopping_list: tuple[CartLine, ...]
    forgotten_products: frozenset[int]
    behaviour: BehaviourSettings
    store: Store = field(compare=False)

    @classmethod
    def from_trip(
        cls, store: Store, trip: Trip, settings: Settings, shopping_list: tuple[CartLine, ...]
    ) -> "ReactiveShopper":
        """Draw the forgotten products of `shopping_list`, seeded by `settings.seed`."""
        forgotten_products = frozenset(
            product
            for product, _ in shopping_list
            if draw_uniform(store, trip, settings.seed, product, "forget") < settings.behaviour.forget_rate
        )
        return cls(shopping_list, forgotten_products, settings.behaviour, store)

    def choose_action(self, state: State) -> ShopperAction | None:
        """Return the next action in `state`, or None after checkout. The next trip has no receipt, and no action."""
        if state.trip.is_next:
            return None
        view = ShopperView(self.store, state)
        is_at_checkout = any(step.decision is Decision.CHECKOUT_DELETE for step in state.shopper_actions)
        if not is_at_checkout:
            for position, product in enumerate(view.listed_products, 1):
                is_noticed = view.draw_uniform(product, "notice") < 1 / log2(position + 1)
                action = self._evaluate_product(view, product) if is_noticed else None
                if action is not None:
                    return action
            if view.pending_products:
                return view.add(view.pending_products[0])._replace(decision=Decision.PLANNED, is_from_list=False)
        if not state.is_over_budget:
            return None
        impulse_products = {step.line.product for step in state.shopper_actions if step.decision is Decision.IMPULSE}
        impulse_buys = [product for product in view.cart if product in impulse_products]
        return view.delete((impulse_buys or list(view.cart))[-1])

    def count_remaining_steps(self, state: State) -> None:
        """Return None, because the number of actions depends on later lists."""

    def _evaluate_product(self, view: ShopperView, product: int) -> ShopperAction | None:
        """Return the action that takes the noticed `product` from the list, or None if it is declined."""
        if product in view.pending_products:
            return view.add(product)
        if product in self.forgotten_products:
            return view.add(product)._replace(decision=Decision.REMINDED)
        if view.draw_uniform(product, "substitute") < self.behaviour.substitute_rate:
            categories = view.catalogue.category_groups
            for intended_product in view.pending_products:
                if categories[intended_product] == categories[product]:
                    return view.add(product)._replace(decision=Decision.SUBSTITUTE, intended_product=intended_product)
        if view.draw_uniform(product, "impulse") < self.behaviour.impulse_rate:
            return view.add(product)
        return None
