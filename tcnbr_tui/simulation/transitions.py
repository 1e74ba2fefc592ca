"""The effect of each command on the cart, the budget and the settings.

These pure functions leave `State.listing` unchanged; `Engine` updates it afterwards.
"""

from dataclasses import replace

from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import CommandError
from tcnbr_tui.messages import format_exclusion_reason
from tcnbr_tui.selection.exclusion_reasons import get_exclusion_reason
from tcnbr_tui.selection.items import MAX_QUANTITY, Item
from tcnbr_tui.selection.ranking import Ranking
from tcnbr_tui.simulation.budgets import compute_budget, compute_list_length, get_price_list
from tcnbr_tui.simulation.commands import (
    Accept,
    Add,
    Choose,
    Delete,
    Dismiss,
    Hide,
    Pin,
    Set,
    Step,
    TripCommand,
    Unchoose,
    Unpin,
)
from tcnbr_tui.simulation.hit_classification import classify_add
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.shoppers import create_shopper
from tcnbr_tui.simulation.state import Action, Event, ShopperAction, State
from tcnbr_tui.simulation.trips import CartLine, Trip
from tcnbr_tui.text import format_count

_ACTIONS_BY_OPTION = {"budget": Action.BUDGET, "mode": Action.MODE}


def create_initial_state(store: Store, settings: Settings, trip: Trip) -> State:
    """Return the state at the start of `trip`, with an empty cart and an empty list."""
    return State(
        settings=settings,
        trip=trip,
        shopper=create_shopper(store, trip, settings),
        budget=compute_budget(store, trip, settings),
        k=compute_list_length(store, trip, settings),
        price_list=get_price_list(store, trip, settings),
        event=Event(Action.OPEN, trip.get_open_command(store)),
    )


def apply_settings(store: Store, state: State, settings: Settings) -> State:
    """Return `state` with `settings`, and with every field that derives from them recomputed."""
    initial_state = create_initial_state(store, settings, state.trip)
    return replace(
        state,
        settings=settings,
        shopper=initial_state.shopper,
        budget=initial_state.budget,
        k=initial_state.k,
        price_list=initial_state.price_list,
    )


def apply_command(store: Store, state: State, command: TripCommand, ranking: Ranking) -> State:
    """Return the state after `command`, with the previous recommended list.

    Args:
        store: The data set.
        state: The state before the command.
        command: The command to apply.
        ranking: The ranking of `state`, against which an add is classified.

    Raises:
        CommandError: `command` is invalid in `state`, or names an unknown product.
        OptionError: A `Set` command has an invalid option or value.
    """
    find_product = store.catalogue.find_product
    match command:
        case Step():
            return _apply_step(store, state, ranking)
        case Add(item, quantity):
            return _add_product(store, state, CartLine(find_product(str(item)), quantity), ranking)
        case Accept(position):
            listed_item = _get_listed_item(state, position)
            return _add_product(store, state, CartLine(listed_item.product, listed_item.quantity), ranking)
        case Dismiss(position):
            return _dismiss_product(store, state, _get_listed_item(state, position).product)
        case Hide(item):
            return _dismiss_product(store, state, find_product(str(item)))
        case Delete(item):
            return _delete_product(store, state, str(item))
        case Pin(item):
            return _pin_product(store, state, str(item))
        case Unpin(item):
            return _unpin_product(store, state, str(item))
        case Choose(item, quantity):
            return _choose_product(store, state, CartLine(find_product(str(item)), quantity), ranking)
        case Unchoose(item):
            return _unchoose_product(store, state, str(item))
        case Set(option, value):
            next_state = apply_settings(store, state, state.settings.replace_values({option: value}))
            return replace(next_state, event=Event(_ACTIONS_BY_OPTION.get(option, Action.SET), command))
    raise CommandError(f"{command!r} is not a command.")


def _apply_step(store: Store, state: State, ranking: Ranking) -> State:
    step = state.next_shopper_action
    if step is None:
        if state.trip.is_next:
            raise CommandError("The next trip has no receipt to replay.")
        if state.settings.is_replay:
            raise CommandError("The whole receipt has been added.")
        raise CommandError("The simulated shopper has checked out.")
    if step.decision is not None:
        return _apply_decision(store, state, step, ranking)
    line = step.line
    if step.intended_product is None:
        return _add_product(store, state, line, ranking)
    if step.action is Action.DELETE:
        return _remove_cart_line(state, Event(Action.DELETE, Step(), line.product, is_simulated=True))
    return replace(
        state,
        cart=_add_cart_line(state, line),
        simulated_adds={**state.simulated_adds, line.product: step.intended_product},
        event=Event(Action.ADD, Step(), line.product, state.compute_cost([line]), is_simulated=True),
    )


def _apply_decision(store: Store, state: State, step: ShopperAction, ranking: Ranking) -> State:
    if step.action is Action.ADD:
        next_state = _add_product(store, state, step.line, ranking)
    else:
        next_state = _remove_cart_line(state, Event(Action.DELETE, Step(), step.line.product))
    event = next_state.event._replace(command=Step(), is_simulated=True, shopper_action=step)
    return replace(next_state, shopper_actions=(*state.shopper_actions, step), event=event)


def _get_listed_item(state: State, position: int) -> Item:
    items = state.listing.items
    if not 1 <= position <= len(items):
        raise CommandError(f"The list has no position {position}: it has {format_count(len(items), 'product')}.")
    return items[position - 1]


def _add_product(store: Store, state: State, line: CartLine, ranking: Ranking) -> State:
    outcome = None
    add_outcomes = state.add_outcomes
    if line.product not in add_outcomes:
        outcome = classify_add(ranking, state, line.product)
        add_outcomes = {**add_outcomes, line.product: outcome}
    command = Add(store.catalogue.ids[line.product], min(line.quantity, MAX_QUANTITY))
    event = Event(Action.ADD, command, line.product, state.compute_cost([line]), outcome)
    return replace(state, cart=_add_cart_line(state, line), add_outcomes=add_outcomes, event=event)


def _add_cart_line(state: State, new_line: CartLine) -> tuple[CartLine, ...]:
    """Return the cart with `new_line` appended, or merged into the existing line of its product."""
    if new_line.product not in state.request.cart:
        return (*state.cart, new_line)
    quantities = dict(state.cart)
    quantities[new_line.product] += new_line.quantity
    return tuple(map(CartLine._make, quantities.items()))


def _delete_product(store: Store, state: State, item: str) -> State:
    product = store.catalogue.find_product(item)
    if product not in state.request.cart:
        raise CommandError(f"{item} is not in the cart.")
    return _remove_cart_line(state, Event(Action.DELETE, Delete(store.catalogue.ids[product]), product))


def _remove_cart_line(state: State, event: Event) -> State:
    removed_line = next(line for line in state.cart if line.product == event.product)
    return replace(
        state,
        cart=tuple(line for line in state.cart if line is not removed_line),
        rejected_products=state.rejected_products | {removed_line.product},
        event=event._replace(amount=state.compute_cost([removed_line])),
    )


def _dismiss_product(store: Store, state: State, product: int) -> State:
    event = Event(Action.DISMISS, Hide(store.catalogue.ids[product]), product)
    return replace(state, rejected_products=state.rejected_products | {product}, event=event)


def _pin_product(store: Store, state: State, item: str) -> State:
    product = store.catalogue.find_product(item)
    pinned = state.pinned if product in state.pinned else (*state.pinned, product)
    return replace(state, pinned=pinned, event=Event(Action.PIN, Pin(store.catalogue.ids[product]), product))


def _unpin_product(store: Store, state: State, item: str) -> State:
    product = store.catalogue.find_product(item)
    if product not in state.pinned:
        raise CommandError(f"{item} is not pinned.")
    pinned = tuple(pinned_product for pinned_product in state.pinned if pinned_product != product)
    return replace(state, pinned=pinned, event=Event(Action.UNPIN, Unpin(store.catalogue.ids[product]), product))


def _choose_product(store: Store, state: State, line: CartLine, ranking: Ranking) -> State:
    reason = get_exclusion_reason(ranking, state.request, line.product)
    if reason is not None:
        label = store.catalogue.get_label(line.product, state.settings.labels)
        raise CommandError(f"{label} cannot be chosen: it {format_exclusion_reason(reason)}.")
    quantities = dict(state.manual_lines) | {line.product: line.quantity}
    event = Event(Action.CHOOSE, Choose(store.catalogue.ids[line.product], line.quantity), line.product)
    return replace(state, manual_lines=tuple(map(CartLine._make, quantities.items())), event=event)


def _unchoose_product(store: Store, state: State, item: str) -> State:
    product = store.catalogue.find_product(item)
    manual_lines = tuple(line for line in state.manual_lines if line.product != product)
    if len(manual_lines) == len(state.manual_lines):
        raise CommandError(f"{item} is not in the manual selection.")
    event = Event(Action.UNCHOOSE, Unchoose(store.catalogue.ids[product]), product)
    return replace(state, manual_lines=manual_lines, event=event)
