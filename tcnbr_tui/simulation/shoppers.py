"""Creates the `state.Shopper` of a trip, which decides what a `Step` command does: the replay or another model."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

import numpy as np

from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import PluginError
from tcnbr_tui.plugins import load_plugin, wrap_plugin_errors
from tcnbr_tui.simulation.reactive_shopper import ReactiveShopper
from tcnbr_tui.simulation.settings import REACTIVE_SHOPPER, Settings
from tcnbr_tui.simulation.shopper_view import ShopperView, convert_to_unit_interval
from tcnbr_tui.simulation.state import Action, Shopper, ShopperAction, State
from tcnbr_tui.simulation.trips import CartLine, Trip

# The bytes of a receipt line's digest that make each random draw. Recorded scripts depend on these offsets.
_REMOVAL_DRAW_BYTES = slice(32, 38)
_ALTERNATIVE_DRAW_BYTES = slice(48, 54)
_POPULARITY_SMOOTHING = 1e-3
_MAX_EXTRA_PLUGIN_STEPS = 1000


def create_shopper(store: Store, trip: Trip, settings: Settings) -> Shopper:
    """Return the shopper that `settings.shopper` selects, for `trip`.

    Raises:
        PluginError: A user's shopper cannot be loaded.
    """
    replay = ReplayShopper.from_trip(store, trip, settings)
    if settings.is_replay:
        return replay
    if settings.shopper == REACTIVE_SHOPPER:
        return ReactiveShopper.from_trip(store, trip, settings, replay.shopping_list)
    plugin = load_plugin("shopper", settings.shopper, "choose_action(view)")
    return PluginShopper(replay.shopping_list, settings.shopper, plugin, store)


@dataclass(frozen=True)
class ReplayShopper:
    """Adds the products of the real receipt, regardless of the recommendations.

    A simulated removal takes three steps: add an alternative product, add the receipt product, and delete the
    alternative.

    Attributes:
        shopping_list: The receipt in replay order.
        alternatives: For each line of `shopping_list`, the alternative product of its simulated removal, or None.
        forgotten_products: Always empty.
    """

    shopping_list: tuple[CartLine, ...]
    alternatives: tuple[int | None, ...]
    forgotten_products: frozenset[int] = frozenset()

    @classmethod
    def from_trip(cls, store: Store, trip: Trip, settings: Settings) -> "ReplayShopper":
        """Shuffle the receipt of `trip` and draw its simulated removals, both seeded by `settings.seed`."""
        removal_rate = float(settings.simulated_removal_rate)
        excluded_products = trip.receipt_products
        shopping_list = []
        alternatives = []
        for digest, line in _shuffle_receipt(store, trip, settings.seed):
            alternative = None
            if convert_to_unit_interval(digest[_REMOVAL_DRAW_BYTES]) < removal_rate:
                draw = convert_to_unit_interval(digest[_ALTERNATIVE_DRAW_BYTES])
                alternative = _sample_alternative(store, trip, line.product, excluded_products, draw)
            if alternative is not None:
                excluded_products.add(alternative)
            shopping_list.append(line if settings.quantities else CartLine(line.product, 1))
            alternatives.append(alternative)
        return cls(tuple(shopping_list), tuple(alternatives))

    def choose_action(self, state: State) -> ShopperAction | None:
        """Return the next action in `state`, or None once the whole receipt has been replayed."""
        return next(self._iter_remaining_actions(state), None)

    def count_remaining_steps(self, state: State) -> int:
        """Return the number of actions from `state` to the end of the replay."""
        return len(list(self._iter_remaining_actions(state)))

    def _iter_remaining_actions(self, state: State) -> Iterator[ShopperAction]:
        cart_products = {line.product for line in state.cart}
        # An alternative that the user has since added or deleted is no longer the replay's to delete.
        pending_removals = {
            intended_product: alternative
            for alternative, intended_product in state.simulated_adds.items()
            if alternative in cart_products and alternative not in state.add_outcomes
        }
        for intended_product, removable_product in pending_removals.items():
            if intended_product in state.add_outcomes:
                yield ShopperAction(Action.DELETE, CartLine(removable_product, 1), intended_product)
        for line, alternative in zip(self.shopping_list, self.alternatives, strict=True):
            if line.product in state.add_outcomes:
                continue
            if (
                alternative is not None
                and line.product not in pending_removals
                and alternative not in state.request.excluded
            ):
                yield ShopperAction(Action.ADD, CartLine(alternative, 1), line.product)
                pending_removals[line.product] = alternative
            yield ShopperAction(Action.ADD, line)
            if line.product in pending_removals:
                yield ShopperAction(Action.DELETE, CartLine(pending_removals[line.product], 1), line.product)


@dataclass(frozen=True)
class PluginShopper:
    """Adapts a user's class, whose `choose_action` receives a `ShopperView`.

    Attributes:
        shopping_list: The receipt in replay order.
        spec: Identifies the user's class.
        plugin: Its instance.
        store: The data set.
        forgotten_products: Always empty.
    """

    shopping_list: tuple[CartLine, ...]
    spec: ComponentSpec
    plugin: Any = field(compare=False)
    store: Store = field(compare=False)
    forgotten_products: frozenset[int] = frozenset()

    def choose_action(self, state: State) -> ShopperAction | None:
        """Return the user's action for `state`.

        Raises:
            PluginError: The user's code fails, returns something else, or does not finish the trip.
        """
        with wrap_plugin_errors("shopper", self.spec.name):
            action = self.plugin.choose_action(ShopperView(self.store, state))
        if action is None:
            return None
        if not isinstance(action, ShopperAction):
            raise PluginError(
                f"The shopper {self.spec} must return view.add(product), view.delete(product) or None, "
                f"not {action!r:.80}."
            )
        max_step_count = 2 * len(self.shopping_list) + _MAX_EXTRA_PLUGIN_STEPS
        if len(state.shopper_actions) >= max_step_count:
            raise PluginError(f"The shopper {self.spec} did not return None within {max_step_count:,} steps.")
        return action

    def count_remaining_steps(self, state: State) -> None:
        """Return None, because the number of actions may depend on later lists."""


def _shuffle_receipt(store: Store, trip: Trip, seed: int) -> list[tuple[bytes, CartLine]]:
    """Sort the lines by a seeded digest, which is independent of the Python version and of the data's row order."""
    salt = f"{store.get_customer_id(trip.customer)}|{trip.date}|{seed}|"
    product_ids = store.catalogue.ids
    return sorted((blake2b((salt + product_ids[line.product]).encode()).digest(), line) for line in trip.receipt)


def _sample_alternative(store: Store, trip: Trip, product: int, excluded_products: set[int], draw: float) -> int | None:
    """Sample from the category of `product` in proportion to popularity, given a uniform `draw` in [0, 1)."""
    category_groups = store.catalogue.category_groups
    category_products = np.flatnonzero(category_groups == category_groups[product]).tolist()
    candidates = [candidate for candidate in category_products if candidate not in excluded_products]
    if not candidates:
        return None
    cumulative_weights = np.cumsum(store.get_history(trip.day).popularity[candidates] + _POPULARITY_SMOOTHING)
    return candidates[cumulative_weights.searchsorted(draw * cumulative_weights[-1])]
