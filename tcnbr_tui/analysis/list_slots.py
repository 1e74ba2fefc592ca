"""The order in which a swapped list is displayed, so that a swap changes one row and the others do not move."""

from collections.abc import Sequence

from tcnbr_tui.simulation.state import State


def get_slot_order(trip_states: Sequence[State]) -> list[int]:
    """Return the listed products of the last of `trip_states` in display order.

    A solver's list is in its own order, by score. In each swap since then, every retained product keeps its slot, and
    the inserted product takes the slot of a removed one, or else a new slot at the end.

    Args:
        trip_states: The states of one trip, oldest first.
    """
    start_index = len(trip_states) - 1
    while start_index > 0 and trip_states[start_index].listing.is_swapped:
        start_index -= 1
    slots = list(trip_states[start_index].listing.products)
    for state in trip_states[start_index + 1 :]:
        slots = update_slots(slots, state)
    return slots


def update_slots(slots: Sequence[int], state: State) -> list[int]:
    """Return the display order of the list of `state`, given the order `slots` of the preceding state's list."""
    products = state.listing.products
    if not state.listing.is_swapped:
        return list(products)
    vacated_products = [product for product in slots if product not in products]
    inserted_products = [product for product in products if product not in slots]
    swap = state.event.swap
    if swap is not None:
        vacated_products.sort(key=lambda product: product != swap.replaced_product)
    replacements = dict(zip(vacated_products, inserted_products, strict=False))
    updated_slots = [replacements.get(product, product) for product in slots]
    return [product for product in updated_slots if product in products] + inserted_products[len(replacements) :]
