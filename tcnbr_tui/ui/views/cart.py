"""The cart pane: the cart's lines, followed by the receipt lines that are not added yet."""

from tcnbr_tui.reporting.formatting import format_outcome_details
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.simulation.state import Action, Decision, State
from tcnbr_tui.simulation.trips import CartLine
from tcnbr_tui.ui.views.products import BLANK, PENDING_MARKER, ProductNames, get_outcome_marker, render_cost
from tcnbr_tui.ui.widgets.text import (
    FAINT,
    MUTED,
    PLAIN,
    STRONG,
    Line,
    choose_fitting_text,
    fit_text,
    render_divider,
    wrap_text,
)

_MIN_OUTCOME_WIDTH = len(" repeat, rank 12,345")
_MAX_OUTCOME_WIDTH = len(" repeat, lost to a better combination")
_MIN_DECISION_WIDTH = len(" substitute")
_MARKER_AND_COST_WIDTH = 8
_MAX_NARROW_PANE_WIDTH = 30
_MAX_PLACEHOLDER_LINES = 3


def render_cart_row(view: SessionView, names: ProductNames, row_index: int, width: int) -> Line:
    """Render the cart line at `row_index`, with the simulated decision or the outcome of its add if `width` allows."""
    state = view.state
    product, quantity = state.cart[row_index]
    cost_width = 5 if width > _MAX_NARROW_PANE_WIDTH else 3
    suffix = render_cost(view.store, state, product, quantity, cost_width)
    note_width = min(width - _MARKER_AND_COST_WIDTH - names.max_width, _MAX_OUTCOME_WIDTH)
    decision = _find_add_decision(state, product)
    if decision is not None and note_width >= _MIN_DECISION_WIDTH:
        note = choose_fitting_text([f" {decision} (simulated)", f" {decision}"], note_width)
        suffix = [(fit_text(note, note_width), MUTED), *suffix]
    elif note_width >= _MIN_OUTCOME_WIDTH:
        outcome = state.add_outcomes.get(product)
        details = "simulated" if outcome is None else format_outcome_details(outcome)
        # The second variant omits the repeat status.
        note = choose_fitting_text([f" {details}", f" {details.split(', ', 1)[-1]}"], note_width)
        suffix = [(fit_text(note, note_width), MUTED), *suffix]
    style = STRONG if product == state.event.product else PLAIN
    return names.render_row(product, [get_outcome_marker(state, product), BLANK], suffix, width, style)


def _find_add_decision(state: State, product: int) -> Decision | None:
    """Return why a simulated shopper added `product`, or None if the replay or the user added it."""
    latest_step = next((step for step in reversed(state.shopper_actions) if step.line.product == product), None)
    return latest_step.decision if latest_step is not None and latest_step.action is Action.ADD else None


def render_cart_footer(view: SessionView, names: ProductNames, width: int) -> list[Line]:
    """Render the receipt lines that are not added yet, as placeholders unless the `reveal` setting is on."""
    state = view.state
    if state.trip.is_next:
        cause = "A guest has no receipt." if state.trip.is_guest else "This trip has no receipt yet."
        return [] if state.cart else wrap_text(f"Empty. {cause}", width, MUTED)

    lines: list[Line] = [] if state.cart else [[("empty", MUTED)]]
    pending_lines = state.pending_lines
    if pending_lines:
        lines.append(render_divider(f"{len(pending_lines)} still to come", width))
        lines += _render_receipt_lines(view, names, pending_lines, width)
    forgotten_products = state.shopper.forgotten_products - state.add_outcomes.keys()
    forgotten_lines = [line for line in state.shopper.shopping_list if line.product in forgotten_products]
    if forgotten_lines:
        lines.append(render_divider(f"{len(forgotten_lines)} forgotten", width))
        lines += _render_receipt_lines(view, names, forgotten_lines, width)
    return lines


def _render_receipt_lines(view: SessionView, names: ProductNames, lines: list[CartLine], width: int) -> list[Line]:
    if not view.state.settings.reveal:
        return wrap_text("○ " * len(lines), width, FAINT)[:_MAX_PLACEHOLDER_LINES]
    rows = []
    for product, quantity in lines:
        cost = render_cost(view.store, view.state, product, quantity, min_width=3, style=MUTED)
        rows.append(names.render_row(product, [PENDING_MARKER, BLANK], cost, width, MUTED))
    return rows
