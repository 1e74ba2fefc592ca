"""The side panes of the cart screen: budget usage and hit rate."""

from typing import NamedTuple

from tcnbr_tui.config.choices import BudgetScope
from tcnbr_tui.dataset.prices import Money
from tcnbr_tui.reporting.formatting import describe_budget_source, format_percent
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.simulation.state import State
from tcnbr_tui.text import format_count
from tcnbr_tui.ui.keys.actions import KeyLookup
from tcnbr_tui.ui.widgets.text import (
    ACCENT,
    ERROR,
    FAINT,
    KEY,
    MUTED,
    PLAIN,
    PRIMARY,
    STRONG,
    STRONG_ERROR,
    WARNING,
    Line,
    Span,
    choose_fitting_line,
    justify_line,
    measure_line,
    render_divider,
    wrap_line,
    wrap_text,
)

_HEADING_LINE_COUNT = 2
_USAGE_WIDTH = len(" 100%")
_MIN_TALL_PANE_HEIGHT = 10


class _LegendEntry(NamedTuple):
    symbol: Span
    label: str
    amount: int


def render_budget_usage(money: Money, state: State, is_compact: bool, width: int) -> list[Line]:
    """Render the budget, a stacked bar of its use, and a legend with the amounts.

    For a simulated shopper the bar is their spend alone, since that is what they keep within the budget.

    Args:
        money: Formats the amounts.
        state: The cart.
        is_compact: Whether to use as few lines as possible, instead of one line for each amount.
        width: The available width.
    """
    budget = state.budget
    budget_text = "No limit" if budget is None else money.format_amount(budget)
    lines = wrap_line([(budget_text, STRONG), (f", {describe_budget_source(state)}", MUTED)], width)
    if not is_compact:
        lines = [*lines, []][:_HEADING_LINE_COUNT]

    if state.settings.is_replay:
        cart_cost, list_cost = state.committed_budget, state.listing.cost
        is_cart_counted = state.settings.scope == BudgetScope.CART
        cart_symbol, cart_label = ("█", "in the cart") if is_cart_counted else (" ", "cart, apart")
        entries = [
            _LegendEntry((cart_symbol, ACCENT), cart_label, state.cart_total),
            _LegendEntry(("▒", PRIMARY), "on the list", list_cost),
        ]
    else:
        cart_cost, list_cost = state.cart_total, 0
        entries = [_LegendEntry(("█", ACCENT), "spent", cart_cost)]

    if budget is not None:
        balance = budget - cart_cost - list_cost
        usage = [(_format_usage(budget, balance), STRONG if balance >= 0 else STRONG_ERROR)]
        bar_width = width - max(_USAGE_WIDTH, 1 + measure_line(usage))
        lines.append(justify_line(_render_budget_bar(cart_cost, list_cost, budget, bar_width), usage, width))
        if balance < 0:
            entries.append(_LegendEntry(("!", ERROR), "over", -balance))
        else:
            entries.append(_LegendEntry(("·", FAINT), "unused" if state.settings.is_replay else "remaining", balance))
    elif not is_compact:
        lines.append([])
    if not (state.settings.is_replay or is_compact):
        entries.append(_LegendEntry((" ", PLAIN), "on the list", state.listing.cost))
    return lines + _render_legend(money, entries, is_compact, width)


def _render_legend(money: Money, entries: list[_LegendEntry], is_compact: bool, width: int) -> list[Line]:
    one_line: Line = []
    lines = []
    for symbol, label, amount in entries:
        amount_text = money.format_number(amount)
        last_word = label.rpartition(" ")[2]
        one_line += [symbol, (f" {last_word} {amount_text} ", PLAIN)]
        labels = (f" {label}", f" {last_word}", f" {last_word[:4]}", "")
        variants = [justify_line([symbol, (text, PLAIN)], [(amount_text, PLAIN)], width) for text in labels]
        lines.append(choose_fitting_line(variants, width))
    # The space after the last amount may overflow.
    return [one_line] if is_compact and measure_line(one_line) <= width + 1 else lines


def _format_usage(budget: int, balance: int) -> str:
    """Format the used share of `budget`, which is "100%" only if the unused `balance` is exactly 0."""
    usage = format_percent((budget - balance) / budget if budget else None)
    if usage != "100%" or balance == 0:
        return usage
    return "99%" if balance > 0 else "101%"


def _render_budget_bar(cart_cost: int, list_cost: int, budget: int, width: int) -> Line:
    """Render a stacked bar in which each positive amount takes at least one cell."""
    full_scale = max(budget, cart_cost + list_cost, 1)
    list_min_width = 1 if list_cost > 0 else 0
    cart_width = min(max(round(width * cart_cost / full_scale), 1 if cart_cost > 0 else 0), width - list_min_width)
    total_width = round(width * (cart_cost + list_cost) / full_scale)
    list_width = max(total_width - cart_width, list_min_width)
    return [
        ("█" * cart_width, ERROR if cart_cost > budget else ACCENT),
        ("▒" * list_width, PRIMARY),
        ("·" * (width - cart_width - list_width), FAINT),
    ]


def render_hit_rate(view: SessionView, get_key_label: KeyLookup, width: int, height: int | None) -> list[Line]:
    """Render the trip's actual and expected hit rate, then the customer's repeats or the simulated decisions.

    Args:
        view: The cart.
        get_key_label: Returns the key of an action ID.
        width: The available width.
        height: The available height, or None to render the two rates alone, on as few lines as possible.
    """
    state = view.state
    hit_counts = state.hit_counts
    if hit_counts.add_count:
        counts_text = f" {hit_counts.hit_count} of {hit_counts.add_count}"
        expected_hit_rate = hit_counts.expected_hit_rate
    else:
        counts_text = ""
        expected_hit_rate = state.hit_probability
    actual_label = [("actual", PLAIN), (counts_text, MUTED)]
    actual_rate = [(format_percent(hit_counts.hit_rate), STRONG)]
    if height is None:
        forecast_text = "" if expected_hit_rate is None else f" · forecast {format_percent(expected_hit_rate)}"
        return wrap_line([*actual_label, (": ", PLAIN), *actual_rate, (forecast_text, PLAIN)], width)

    actual_labels = (actual_label, [(counts_text.strip(), MUTED)])
    lines = [choose_fitting_line([justify_line(label, actual_rate, width) for label in actual_labels], width)]
    if expected_hit_rate is not None:
        lines.append(justify_line([("forecast", PLAIN)], [(format_percent(expected_hit_rate), PLAIN)], width))
    if not state.settings.is_replay:
        return lines + _render_shopper_statistics(state, width)

    repeat_count, receipt_size = view.customer_history.receipt_repeats
    separator: list[Line] = []
    if height >= _MIN_TALL_PANE_HEIGHT:
        separator.append([])
        repeats_text = f"{repeat_count} of the receipt's {receipt_size} products were bought before."
        warning_text = "This customer rarely repeats a purchase, so expect few hits."
    else:
        repeats_text = f"Repeats on this receipt: {repeat_count} of {receipt_size}"
        warning_text = "They rarely repeat."
    if not view.customer_history.trips:
        return lines + separator + wrap_text("No earlier trips.", width, PLAIN)
    if receipt_size:
        lines += separator + wrap_text(repeats_text, width, PLAIN)
    if view.customer_history.overall_repeats.is_rare:
        lines += separator + wrap_text(warning_text, width, WARNING)
        lines.append([(get_key_label("cases"), KEY), (" finds other cases", MUTED)])
    return lines


def _render_shopper_statistics(state: State, width: int) -> list[Line]:
    statistics = state.checkout_statistics
    counts_by_label = {
        "list adds": statistics.list_add_count,
        "recovered": statistics.recovered_count,
        "checkout deletes": statistics.checkout_delete_count,
    }
    rows = [justify_line([(label, PLAIN)], [(str(count), STRONG)], width) for label, count in counts_by_label.items()]
    return [render_divider("simulated", width), *rows]


def format_overall_hit_rate(state: State) -> str:
    """Format the hit rate over all replayed trips, or return "" if only the current trip has been replayed."""
    if not state.other_trip_outcomes.keys() - {state.trip.number}:
        return ""
    hit_rate = format_percent(state.overall_hit_counts.hit_rate)
    return f"{hit_rate} in {format_count(len(state.outcomes_by_trip), 'trip')}"
