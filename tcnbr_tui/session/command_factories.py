"""Builds the commands whose arguments depend on the cart's state.

`state` is always the last parameter, so that `functools.partial` turns a factory into a `CommandRequest`.
"""

from tcnbr_tui.analysis.budget_effect import suggest_binding_budget
from tcnbr_tui.config.choices import LabelStyle, Mode
from tcnbr_tui.config.value_types import MAX_BUDGET
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import CommandError
from tcnbr_tui.simulation.commands import Accept, Command, Delete, Dismiss, Open, Pin, Set, Step, Unpin
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.state import State

# The 1-2-5 series, in the smallest money units.
_BUDGET_INCREMENTS = tuple(digit * 10**exponent for exponent in range(12) for digit in (1, 2, 5))
_MIN_BUDGET_INCREMENT = 5


def is_replay_finished(state: State) -> bool:
    """Return whether the customer's last recorded trip has no steps left."""
    return state.is_trip_finished and state.trip.number >= state.trip.trip_count


def create_step_command(state: State) -> Command:
    """Return a step, or the command that opens the following trip if the shopper has finished.

    Raises:
        CommandError: If the customer's last recorded trip is finished.
    """
    if not state.is_trip_finished or state.trip.is_next:
        return Step()
    if state.trip.number == state.trip.trip_count:
        raise CommandError("That was this customer's last trip in the data.")
    return create_adjacent_trip_command(1, state)


def create_adjacent_trip_command(direction: int, state: State) -> Command:
    """Return the command that opens the following trip (`direction` 1) or the preceding one (-1).

    Raises:
        CommandError: If `direction` leads before trip 1 or past the trip `next`, or the shopper is a guest.
    """
    if state.trip.is_guest:
        raise CommandError("A guest has no other trips.")
    number = state.trip.number + direction
    if number < 1:
        raise CommandError("This is the customer's first trip.")
    if number <= state.trip.trip_count:
        return Open(trip=number)
    if number == state.trip.trip_count + 1:
        return Open(trip="next")
    raise CommandError("There is nothing after the next trip.")


def create_mode_toggle(state: State) -> Command:
    """Return the command that switches from `reoptimise` to `swap`, and from any other mode to `reoptimise`."""
    mode = Mode.SWAP if state.settings.mode == Mode.REOPTIMISE else Mode.REOPTIMISE
    return Set("mode", mode.value)


def create_reveal_toggle(state: State) -> Command:
    """Return the command that shows or hides the receipt."""
    return Set("reveal", not state.settings.reveal)


def create_labels_toggle(store: Store, state: State) -> Command:
    """Return the command that switches product labels between IDs and names or aliases."""
    catalogue = store.catalogue
    current_style = state.settings.labels
    has_names = bool(catalogue.names) or catalogue.should_show_aliases(current_style)
    shows_names = current_style != LabelStyle.ID and has_names
    style = LabelStyle.ID if shows_names else LabelStyle.ALIAS
    return Set("labels", style.value)


def create_budget_command(store: Store, units: int) -> Command:
    """Return the command that sets the budget to `units` smallest money units, clamped to the valid range."""
    return Set("budget", min(store.money.to_decimal(max(units, 0)), MAX_BUDGET))


def create_budget_step_command(store: Store, direction: int, state: State) -> Command:
    """Return the command that moves the budget up (`direction` 1) or down (-1) to the next round amount.

    The increment is at most a tenth of the budget. Without a budget, the cost of the cart and the list is used.
    """
    budget = state.cart_total + state.listing.cost if state.budget is None else state.budget
    if direction < 0:
        # Subtracting one unit makes an amount that is already round move to the next lower multiple.
        budget -= 1
    budget = max(budget, 0)
    max_increment = max(_MIN_BUDGET_INCREMENT, budget // 10)
    increment = max(increment for increment in _BUDGET_INCREMENTS if increment <= max_increment)
    multiple = budget // increment
    if direction > 0:
        multiple += 1
    return create_budget_command(store, multiple * increment)


def create_binding_budget_command(engine: Engine, state: State) -> Command:
    """Return the command that lowers the budget until it changes the list.

    Raises:
        CommandError: If the list is empty.
    """
    if not state.listing.items:
        raise CommandError("The list is empty already.")
    return create_budget_command(engine.store, suggest_binding_budget(engine, state))


def create_accept_command(row: int, state: State) -> Command:
    """Return the command that accepts the product at the zero-based `row` of the list."""
    return Accept(_get_list_position(row, state))


def create_dismiss_command(row: int, state: State) -> Command:
    """Return the command that dismisses the product at the zero-based `row` of the list."""
    return Dismiss(_get_list_position(row, state))


def create_row_pin_toggle(store: Store, row: int, state: State) -> Command:
    """Return the command that pins or unpins the product at the zero-based `row` of the list."""
    product = state.listing.products[_get_list_position(row, state) - 1]
    return create_pin_toggle(store, product, state)


def create_pin_toggle(store: Store, product: int, state: State) -> Command:
    """Return the command that pins `product`, or unpins it if it is pinned."""
    product_id = store.catalogue.ids[product]
    return Unpin(product_id) if product in state.pinned else Pin(product_id)


def create_delete_command(store: Store, row: int | None, state: State) -> Command:
    """Return the command that deletes the cart line at the zero-based `row`, or the last line if `row` is None.

    Raises:
        CommandError: If the cart is empty.
    """
    if not state.cart:
        raise CommandError("The cart is empty.")
    last_row = len(state.cart) - 1
    line = state.cart[last_row if row is None else min(row, last_row)]
    return Delete(store.catalogue.ids[line.product])


def _get_list_position(row: int, state: State) -> int:
    """Convert `row` to a one-based position, clamped because the list may have shrunk since the key press."""
    if not state.listing.items:
        raise CommandError("The list is empty.")
    return min(row + 1, len(state.listing.items))
