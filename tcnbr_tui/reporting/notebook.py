"""Renders a state as HTML for Jupyter notebooks."""

from collections.abc import Iterable
from html import escape

from tcnbr_tui.dataset.store import Store
from tcnbr_tui.reporting.formatting import (
    format_outcome,
    format_outcome_details,
    format_percent,
    format_points,
    format_product_label,
    format_trip_title,
)
from tcnbr_tui.reporting.sentences import describe_list_change
from tcnbr_tui.simulation.state import State


def render_cart_html(store: Store, state: State) -> str:
    """Return an HTML fragment with a title, the last event, and the cart beside the recommended list."""
    heading = f"<b>{escape(_format_title(store, state))}</b><p>{escape(describe_list_change(store, state))}</p>"
    tables = _render_cart_table(store, state) + _render_list_table(store, state)
    columns = f'<div style="display: flex; gap: 2em; align-items: start">{tables}</div>'
    # The classes stop MathJax from typesetting the text between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{heading}{columns}</div>'


def _format_title(store: Store, state: State) -> str:
    budget = "no budget"
    if state.budget is not None:
        budget = f"{format_percent(state.budget_usage)} of {store.money.format_amount(state.budget)} used"
    hit_rate = format_percent(state.hit_counts.hit_rate)
    return f"{store.title}, {format_trip_title(store, state)}: {budget}, hit rate {hit_rate}"


def _render_cart_table(store: Store, state: State) -> str:
    rows = []
    for line in state.cart:
        outcome = state.add_outcomes.get(line.product)
        remark = "simulated" if outcome is None else f"{format_outcome(outcome)}: {format_outcome_details(outcome)}"
        cost = store.money.format_number(state.compute_cost([line]))
        rows.append((format_product_label(store, state, line.product), cost, remark))
    return _render_table(("Cart", "cost", ""), rows)


def _render_list_table(store: Store, state: State) -> str:
    rows = []
    for item in state.listing.items:
        label = format_product_label(store, state, item.product)
        rows.append((label, store.money.format_number(item.cost), format_points(item.value)))
    return _render_table(("Recommended", "cost", "points"), rows)


def _render_table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    body = "".join(_render_row("td", row) for row in rows)
    return f"<table>{_render_row('th', headings)}{body}</table>"


def _render_row(cell_tag: str, cells: tuple[str, ...]) -> str:
    content = "".join(f"<{cell_tag}>{escape(cell)}</{cell_tag}>" for cell in cells)
    return f"<tr>{content}</tr>"
