"""The public interface of a simulated shopper: what they can see, and the actions that they can take."""

from hashlib import blake2b
from numbers import Integral

from tcnbr_tui.dataset.store import Store
from tcnbr_tui.selection.items import MAX_QUANTITY
from tcnbr_tui.simulation.state import Action, Decision, ShopperAction, State
from tcnbr_tui.simulation.trips import CartLine, Trip

_DRAW_BYTE_COUNT = 6


class ShopperView:
    """The argument of a shopper's `choose_action(view)`, which returns `view.add(…)`, `view.delete(…)` or None.

    A shopper must derive each action from the view alone, because undo presents earlier views again. Products are
    catalogue indices, and money is in its smallest unit. The view has no scores.

    Attributes:
        catalogue: The products' IDs, names and categories.
        receipt: The quantity of each product of the real receipt, in replay order.
        pending_products: The products of `receipt` that have not been added yet, in replay order.
        listed_products: The recommended list, best first.
        cart: The quantity of each product in the cart, oldest first.
        cart_total: The total cost of `cart`.
        budget: The budget, or None if there is no limit.
        step_count: The number of actions that the shopper has taken in this trip.
    """

    def __init__(self, store: Store, state: State) -> None:
        self._store = store
        self._state = state
        self.catalogue = store.catalogue
        self.receipt = dict(state.shopper.shopping_list)
        self.pending_products = tuple(line.product for line in state.pending_lines)
        self.listed_products = state.listing.products
        self.cart = dict(state.cart)
        self.cart_total = state.cart_total
        self.budget = state.budget
        self.step_count = len(state.shopper_actions)

    def get_price(self, product: int) -> int:
        """Return the unit price of `product`."""
        return self._state.get_price(product)

    def draw_uniform(self, product: int, kind: str) -> float:
        """Return a number in [0, 1) that depends only on the seed, the customer, the trip, `product` and `kind`."""
        return draw_uniform(self._store, self._state.trip, self._state.settings.seed, product, kind)

    def add(self, product: int, quantity: int | None = None) -> ShopperAction:
        """Return the action that adds `product` to the cart.

        Args:
            product: A catalogue index.
            quantity: The number of units. The default is the receipt's quantity, or else the list's, or else 1.

        Raises:
            ValueError: `product` or `quantity` is out of range.
        """
        _validate_range("product", product, 0, len(self.catalogue.ids) - 1)
        if quantity is None:
            listed_quantities = {item.product: item.quantity for item in self._state.listing.items}
            quantity = (listed_quantities | self.receipt).get(product, 1)
        else:
            _validate_range("quantity", quantity, 1, MAX_QUANTITY)
        is_listed = product in self.listed_products
        decision = Decision.IMPULSE
        if product in self.pending_products:
            decision = Decision.NOTICED if is_listed else Decision.PLANNED
        line = CartLine(int(product), int(quantity))
        return ShopperAction(Action.ADD, line, decision=decision, is_from_list=is_listed)

    def delete(self, product: int) -> ShopperAction:
        """Return the action that deletes `product`. While the cart exceeds the budget, it is a checkout delete.

        Raises:
            ValueError: `product` is not in the cart.
        """
        if product not in self.cart:
            raise ValueError(f"product {product!r} is not in view.cart")
        decision = Decision.CHECKOUT_DELETE if self._state.is_over_budget else Decision.DELETE
        return ShopperAction(Action.DELETE, CartLine(int(product), self.cart[product]), decision=decision)


def draw_uniform(store: Store, trip: Trip, seed: int, product: int, kind: str) -> float:
    """Hash the arguments to a number in [0, 1), so that every mode meets the same shopper."""
    key = f"{seed}|{store.get_customer_id(trip.customer)}|{trip.number}|{store.catalogue.ids[product]}|{kind}"
    return convert_to_unit_interval(blake2b(key.encode(), digest_size=_DRAW_BYTE_COUNT).digest())


def convert_to_unit_interval(random_bytes: bytes) -> float:
    """Read `random_bytes` as a base-256 fraction in [0, 1)."""
    return int.from_bytes(random_bytes) / (1 << 8 * len(random_bytes))


def _validate_range(name: str, value: object, minimum: int, maximum: int) -> None:
    if not isinstance(value, Integral) or not minimum <= int(value) <= maximum:
        raise ValueError(f"{name} must be an integer from {minimum} to {maximum:,}, not {value!r}")
