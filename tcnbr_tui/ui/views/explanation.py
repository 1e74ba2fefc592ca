"""The text that explains why a product is or is not listed."""

from collections.abc import Iterator

from tcnbr_tui.analysis.counterfactuals import CounterfactualDiff, Explanation
from tcnbr_tui.config.choices import Mode
from tcnbr_tui.messages import format_exclusion_reason
from tcnbr_tui.reporting.formatting import format_mode, format_points, format_product_label, get_score_heading
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.ui.views.products import BLANK, INSERTED_MARKER, REMOVED_MARKER, format_score, get_visible_receipt
from tcnbr_tui.ui.widgets.text import KEY, MUTED, PLAIN, PRIMARY, STRONG, STRONG_WARNING, WARNING, Line, Span


def render_explanation(view: SessionView, explanation: Explanation, pin_key_label: str) -> Iterator[Line]:
    """Yield the paragraphs of `explanation`: the product, its score, and the result of the counterfactual solve."""
    yield _render_product_heading(view, explanation.product)
    yield _render_score(view, explanation)
    yield []
    if explanation.exclusion_reason is not None:
        reason = format_exclusion_reason(explanation.exclusion_reason)
        yield [("A rule keeps it out. ", STRONG_WARNING), (f"It {reason}.", PLAIN)]
        return

    if view.state.settings.mode.is_baseline:
        yield _render_baseline_warning(view.state.settings.mode, explanation)
    elif explanation.is_listed != explanation.is_in_optimum:
        yield _render_suboptimal_list_warning(view, explanation)
    diff = explanation.diff
    if diff is None:
        yield _render_infeasible_counterfactual(view, explanation)
    elif explanation.is_in_optimum:
        yield _render_exclusion_loss(diff)
    else:
        yield _render_inclusion_loss(diff)
    if not explanation.is_listed:
        yield _render_min_budget(view, explanation)

    if diff is not None:
        yield []
        if explanation.is_in_optimum:
            yield from _render_products(view, "It pushed out:", REMOVED_MARKER, diff.added_products)
            yield from _render_products(view, "It lets in:", INSERTED_MARKER, diff.removed_products)
        else:
            yield from _render_products(view, "Forced in, these would leave:", REMOVED_MARKER, diff.removed_products)
            yield from _render_products(view, "These would join:", INSERTED_MARKER, diff.added_products)
    if view.state.settings.mode == Mode.NONE:
        return
    yield []
    pin_hint = " unpins it." if explanation.product in view.state.pinned else " pins it, and the rest re-solves."
    yield [(pin_key_label, KEY), (pin_hint, MUTED)]


def _render_product_heading(view: SessionView, product: int) -> Line:
    store, state = view.store, view.state
    label = format_product_label(store, state, product)
    product_id = store.catalogue.ids[product]
    attributes = [] if label.endswith(product_id) else [product_id]
    attributes.append(store.catalogue.get_category_name(product))
    attributes.append(store.money.format_amount(state.get_price(product)))
    if product in get_visible_receipt(state):
        attributes.append("really bought")
    return [(label, STRONG), ("".join(f" · {attribute}" for attribute in attributes if attribute), MUTED)]


def _render_score(view: SessionView, explanation: Explanation) -> Line:
    forecast = view.forecast
    heading = get_score_heading(forecast).capitalize()
    score_text = format_score(forecast, forecast.scores.item(explanation.product))
    rank_text = f", no. {explanation.rank:,}" if explanation.rank else ""
    return [(f"{heading} {score_text}{rank_text}. ", PRIMARY), (explanation.score_reason, PLAIN)]


def _render_baseline_warning(mode: Mode, explanation: Explanation) -> Line:
    baseline_verb = "lists" if explanation.is_listed else "omits"
    optimum_verb = "lists" if explanation.is_in_optimum else "omits"
    return [
        (f"The baseline {format_mode(mode)} {baseline_verb} it. ", WARNING),
        (f"The rest is about the best list within the budget, which {optimum_verb} it.", WARNING),
    ]


def _render_suboptimal_list_warning(view: SessionView, explanation: Explanation) -> Line:
    state = view.state
    subject = "The swap" if state.listing.is_swapped else f"The solver {state.settings.solver.name}"
    if explanation.is_listed:
        return [(f"{subject} chose it; an exact solve would not.", WARNING)]
    return [(f"{subject} missed it; an exact solve lists it.", WARNING)]


def _render_infeasible_counterfactual(view: SessionView, explanation: Explanation) -> Line:
    if explanation.is_in_optimum:
        return [("No list meets the constraints without it.", STRONG)]
    remaining_budget = view.state.remaining_budget
    if remaining_budget is not None and view.state.get_price(explanation.product) > remaining_budget:
        amount = view.store.money.format_amount(max(remaining_budget, 0))
        return [("It costs more than the remaining budget, ", STRONG_WARNING), (f"{amount}.", PLAIN)]
    return [("No list with it meets the constraints and pins.", STRONG_WARNING)]


def _render_exclusion_loss(diff: CounterfactualDiff) -> Line:
    """Render the value lost by excluding a product of the optimal list. It is negative only for a pinned product."""
    if diff.value_loss < 0:
        gain_text = f"{format_points(-diff.value_loss)} points more."
        line = [("Without the pin the list would be worth ", PLAIN), (gain_text, STRONG)]
    else:
        loss_text = f"{format_points(diff.value_loss)} points less." if diff.value_loss else "the same."
        line = [("The best list without it is worth ", PLAIN), (loss_text, STRONG)]
    if not diff.added_products:
        line.append((" It pushed nothing out.", PLAIN))
    return line


def _render_inclusion_loss(diff: CounterfactualDiff) -> Line:
    if diff.value_loss > 0:
        loss_text = f"loses {format_points(diff.value_loss)} of the list's {format_points(diff.optimal_value)} points."
    else:
        loss_text = "loses nothing: it is a tie."
    return [("Forcing it in ", PLAIN), (loss_text, STRONG)]


def _render_min_budget(view: SessionView, explanation: Explanation) -> Line:
    min_budget = explanation.min_budget
    if explanation.is_searching:
        return [("Looking for the least budget at which it enters…", MUTED)]
    if min_budget is None:
        return [("No budget brings it in: ", STRONG), ("other products are always at least as good.", PLAIN)]
    line = [("It first enters at a budget of ", PLAIN), (f"{view.store.money.format_amount(min_budget)}.", STRONG)]
    budget = view.state.budget
    if not explanation.is_in_optimum and (budget is None or min_budget < budget):
        line.append((" With more money, better products crowd it out.", PLAIN))
    return line


def _render_products(view: SessionView, heading: str, marker: Span, products: tuple[int, ...]) -> Iterator[Line]:
    store, state = view.store, view.state
    if products:
        yield [(heading, MUTED)]
    for product in products:
        label = format_product_label(store, state, product)
        price = store.money.format_amount(state.get_price(product))
        yield [BLANK, marker, (f" {label}", PLAIN), (f"  {price}", MUTED)]
