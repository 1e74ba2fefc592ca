"""Describes the objective, an event and its effect on the recommended list in English."""

from collections.abc import Sequence

from tcnbr_tui.config.choices import LabelStyle, Mode
from tcnbr_tui.config.value_types import format_value
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.messages import format_listing_note
from tcnbr_tui.reporting.formatting import format_product_label, format_trip_number, get_score_heading
from tcnbr_tui.scoring.protocol import Forecast
from tcnbr_tui.selection.listing import Substitution, SwapKind
from tcnbr_tui.simulation.commands import Choose, Set, Unchoose
from tcnbr_tui.simulation.state import Action, Decision, MissKind, Omission, ShopperAction, State
from tcnbr_tui.text import escape_control_characters, format_count, join_words

_PAST_PARTICIPLES = {
    Action.CHOOSE: "chosen for your own list",
    Action.UNCHOOSE: "taken off your own list",
    Action.ADD: "added",
    Action.DELETE: "deleted",
    Action.DISMISS: "dismissed",
    Action.PIN: "pinned",
    Action.UNPIN: "unpinned",
    Action.UNDO: "undone",
    Action.REDO: "redone",
}
_POWER_PHRASES = {1.0: "", 2.0: " squared"}
_OMISSION_CLAUSES = {
    Omission.EXCEEDS_REMAINING_BUDGET: "cost more than the remaining budget",
    Omission.LOST_TO_COMBINATION: "lost to a better combination",
    Omission.EXCEEDS_UNUSED_BUDGET: "cost more than the list left unused",
    Omission.NOT_SWAPPED_IN: "the swap had not brought it in",
    Omission.BELOW_SCORE_FLOOR: "scored below the automatic min-score",
    Omission.CONSTRAINED: "a constraint, a pin or a weight kept it off the list",
    Omission.NO_LIST: "the mode none lists nothing",
}
_DECISION_TEMPLATES = {
    Decision.PLANNED: "added {product} for {amount}, as planned",
    Decision.NOTICED: "saw {product} on the list and took it for {amount}, as planned",
    Decision.REMINDED: "had forgotten {product}, saw it on the list and took it for {amount}",
    Decision.SUBSTITUTE: "took {product} from the list for {amount} instead of {intended_product}",
    Decision.IMPULSE: "took {product} on impulse for {amount}",
    Decision.CHECKOUT_DELETE: "was over the budget at checkout and put {product} back, freeing {amount}",
    Decision.DELETE: "put {product} back, freeing {amount}",
}


def describe_objective(state: State, forecast: Forecast) -> str:
    """Return a sentence that defines the points that the solver maximises."""
    objective = state.listing.objective
    if objective.rank_count:
        scale = f"100 for the first of {objective.rank_count:,} ranks, and evenly less for each below"
    else:
        power = _POWER_PHRASES.get(objective.power, f" to the power {objective.power:g}")
        # A next-item probability is calibrated for display, but the points come from the raw score.
        basis = "score" if forecast.basket_shares else get_score_heading(forecast)
        scale = f"the {basis}{power}, scaled so that the best is 100"
    weighting = ", weighted by margin" if objective.margin_weight else ""
    return f"The solver maximises points: {scale}{weighting}."


def describe_event(store: Store, state: State) -> str:
    """Return a short phrase for `state.event`, such as `added Dremu-5` or `budget 500`."""
    event = state.event
    if event.product is not None:
        phrase = f"{_PAST_PARTICIPLES[event.action]} {format_product_label(store, state, event.product)}"
        return f"{phrase} (simulated)" if event.is_simulated else phrase
    if isinstance(event.command, Set):
        return escape_control_characters(f"{event.command.option} {format_value(event.command.value)}")
    if event.action is Action.OPEN:
        return f"opened {format_trip_number(state)}"
    return event.action.value


def describe_list_change(store: Store, state: State, max_named_products: int = 2) -> str:
    """Describe `state.event` and its effect on the recommended list.

    Args:
        store: The data set.
        state: The state after the event.
        max_named_products: The maximum length of each enumeration of products. Any excess is given as a count.
    """
    command = state.event.command
    if isinstance(command, Set) and command.option == "labels":
        label_style = "ID" if state.settings.labels == LabelStyle.ID else "name or alias"
        return f"Products are now shown by {label_style}."
    if isinstance(command, Set) and command.option == "reveal":
        return _describe_reveal(state)
    if isinstance(command, Choose | Unchoose):
        return f"{_describe_cause(store, state)}."
    if state.event.action is Action.OPEN:
        return _describe_opening(store, state)
    return f"{_describe_cause(store, state)}{_describe_effect(store, state, max_named_products)}."


def explain_add_outcome(store: Store, state: State, product: int) -> str:
    """Explain why `product`, a key of `state.add_outcomes`, was a hit or a miss.

    Returns:
        Text that starts in lower case, to follow `format_outcome` and a colon.
    """
    outcome = state.add_outcomes[product]
    label = format_product_label(store, state, product)
    if outcome.is_repeat:
        purchase_history = f"this customer had bought {label} before"
    else:
        purchase_history = f"this customer had never bought {label}"
    if outcome.is_hit:
        conjunction = "and" if outcome.is_repeat else "yet"
        return f"{purchase_history}, {conjunction} it was on the list."
    conjunction = "but" if outcome.is_repeat else "and"
    explanation = f"{purchase_history}, {conjunction} {_describe_miss(store, state, product)}."
    if outcome.same_category_product is not None:
        similar_label = format_product_label(store, state, outcome.same_category_product)
        explanation += f" The list had {similar_label}, of the same category."
    return explanation


def _describe_miss(store: Store, state: State, product: int) -> str:
    outcome = state.add_outcomes[product]
    if outcome.omission is not None:
        return f"it ranked no. {outcome.rank:,} and {_OMISSION_CLAUSES[outcome.omission]}"
    match outcome.miss_kind:
        case MissKind.RANKED_LOW:
            return f"it ranked only no. {outcome.rank:,}"
        case MissKind.RULED_OUT:
            return "it had been dismissed, or barred by a constraint"
    has_sales = store.get_history(state.trip.day).popularity[product] > 0
    return "it had no score" if has_sales else "nobody else had"


def _describe_reveal(state: State) -> str:
    if not state.settings.reveal:
        return "The receipt is hidden again."
    hit_count = len(state.trip.receipt_products.intersection(state.listing.products))
    list_length = format_count(len(state.listing.items), "listed product")
    return f"The receipt is revealed: it has {hit_count} of the {list_length}."


def _describe_opening(store: Store, state: State) -> str:
    items = state.listing.items
    if not items:
        return f"The cart is empty, and so is the list{_format_note_suffix(store, state)}."
    source = "earlier trips" if state.trip.get_previous_products(store) else "other customers' trips"
    guess = f"{format_count(len(items), 'product')} {_describe_opening_limit(store, state)}"
    return f"The cart is empty. From {source}, the list guesses {guess}."


def _describe_opening_limit(store: Store, state: State) -> str:
    if state.budget is None:
        return "with no budget"
    prepositions = {Mode.TOP_K: "regardless of the budget of", Mode.AFFORDABLE: "at no more than"}
    limit = f"{prepositions.get(state.settings.mode, 'within')} {store.money.format_amount(state.budget)}"
    return f"{limit} each" if state.settings.mode == Mode.AFFORDABLE else limit


def _format_note_suffix(store: Store, state: State) -> str:
    note = format_listing_note(state.listing.note, store.money)
    return f": {note}" if note else ""


def _describe_cause(store: Store, state: State) -> str:
    """Return the main clause of an event's sentence."""
    event = state.event
    if event.shopper_action is not None:
        return _describe_decision(store, state, event.shopper_action)
    if event.product is not None:
        return _describe_product_event(store, state, event.product)
    if event.action is Action.BUDGET:
        budget = "off" if state.budget is None else store.money.format_amount(state.budget)
        return f"The budget is now {budget}"
    if isinstance(event.command, Set):
        value = format_value(event.command.value)
        return escape_control_characters(f"The setting {event.command.option} is now {value}")
    return f"One event was {_PAST_PARTICIPLES[event.action]}"


def _describe_decision(store: Store, state: State, step: ShopperAction) -> str:
    assert step.decision is not None
    intended_product = step.intended_product
    predicate = _DECISION_TEMPLATES[step.decision].format(
        product=format_product_label(store, state, step.line.product),
        amount=store.money.format_amount(state.event.amount),
        intended_product=None if intended_product is None else format_product_label(store, state, intended_product),
    )
    return f"The simulated shopper {predicate}"


def _describe_product_event(store: Store, state: State, product: int) -> str:
    event = state.event
    if event.action is Action.ADD:
        predicate = f"went into the cart for {store.money.format_amount(event.amount)}"
    elif event.action is Action.DELETE:
        predicate = f"was put back, freeing {store.money.format_amount(event.amount)}"
    else:
        predicate = f"was {_PAST_PARTICIPLES[event.action]}"
    clause = f"{format_product_label(store, state, product)} {predicate}"
    return f"In a simulated second thought, {clause}" if event.is_simulated else clause


def _describe_effect(store: Store, state: State, max_named_products: int) -> str:
    """Return the clause that follows `_describe_cause`, starting with its comma."""
    event = state.event
    if event.swap is not None:
        return _describe_swap(store, state, event.swap, max_named_products)
    clause = _describe_membership_change(store, state, max_named_products)
    if event.requantified_products:
        products = _join_product_labels(store, state, event.requantified_products, max_named_products)
        connective = f"{clause};" if clause else ", so"
        return f"{connective} the listed quantity of {products} changed"
    if clause or state.settings.mode == Mode.NONE:
        return clause
    return ", and the list stays as it was" if state.listing.items else ", and the list stays empty"


def _describe_membership_change(store: Store, state: State, max_named_products: int) -> str:
    """Return the clause for the products that left or joined the list, or an empty string if there are none."""
    event, listing = state.event, state.listing
    is_undo_or_redo = event.action in (Action.UNDO, Action.REDO)
    is_swap = listing.is_swapped and not is_undo_or_redo

    # A swap can empty the list although budget remains. Its note then states a swap rule, which is not the cause.
    has_remaining_budget = state.remaining_budget is None or state.remaining_budget > 0
    if not listing.items and event.removed_products and not (is_swap and has_remaining_budget):
        note_suffix = "" if is_undo_or_redo else _format_note_suffix(store, state)
        return f", so the list is empty{note_suffix}"

    removed_products = [product for product in event.removed_products if product != event.product]
    inserted_products = [product for product in event.inserted_products if product != event.product]
    removed = _join_product_labels(store, state, removed_products, max_named_products, show_prices=is_swap)
    inserted = _join_product_labels(store, state, inserted_products, max_named_products)
    if removed_products and event.previous_list_exceeds_budget:
        consequence = f"made way for {inserted}" if inserted_products else "dropped off"
        return f", so the list had to get cheaper: {removed} {consequence}"
    if removed_products:
        is_cart_change = event.action in (Action.ADD, Action.DELETE)
        is_rescored = is_cart_change and not is_swap and state.hit_probability is not None
        connective = ", which changed the next-item probabilities, so" if is_rescored else ", so"
        consequence = f"made way for {inserted}" if inserted_products else "dropped off the list"
        return f"{connective} {removed} {consequence}"

    has_vacated_slot = event.product in event.removed_products
    if inserted_products:
        return f", so {inserted} took its place on the list" if has_vacated_slot else f", so {inserted} joined the list"
    if event.product in event.inserted_products:
        return ", so it joined the list"
    return ", and nothing fits in its place" if has_vacated_slot else ""


def _describe_swap(store: Store, state: State, swap: Substitution, max_named_products: int) -> str:
    """Return the clause for the swapped pair with both prices, and for any other product that left."""
    event = state.event
    inserted = _join_product_labels(store, state, [swap.inserted_product], 1, show_prices=True)
    if swap.replaced_product is None:
        clause = f", so the swap listed {inserted} in a free slot"
    else:
        replaced = _join_product_labels(store, state, [swap.replaced_product], 1, show_prices=True)
        relation = "at the same price" if swap.kind is SwapKind.SAME_PRICE else "at a lower price"
        clause = f", so the swap listed {inserted} for {replaced}, {relation}"
    named_products = (event.product, swap.replaced_product)
    dropped_products = [product for product in event.removed_products if product not in named_products]
    if dropped_products:
        clause += f"; {_join_product_labels(store, state, dropped_products, max_named_products)} dropped off"
    return clause


def _join_product_labels(
    store: Store, state: State, products: Sequence[int], max_length: int, *, show_prices: bool = False
) -> str:
    """Enumerate `products` in at most `max_length` terms, the last of which may be a count."""
    labels = []
    for product in products:
        label = format_product_label(store, state, product)
        if show_prices:
            label += f" ({store.money.format_amount(state.get_price(product))})"
        labels.append(label)
    if len(labels) <= max_length:
        return join_words(labels)
    if max_length <= 1:
        return format_count(len(labels), "product")
    named_count = max_length - 1
    return join_words([*labels[:named_count], f"{len(labels) - named_count} others"])
