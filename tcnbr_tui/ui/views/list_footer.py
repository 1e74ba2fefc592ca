"""The lines below the recommended list: the latest swap, the omitted products, and the selected product's details."""

from collections import defaultdict
from collections.abc import Sequence

from tcnbr_tui.analysis.budget_effect import OmittedItem
from tcnbr_tui.config.choices import Mode
from tcnbr_tui.messages import format_listing_note
from tcnbr_tui.reporting.formatting import format_omission, format_product_label
from tcnbr_tui.reporting.sentences import describe_objective
from tcnbr_tui.selection.items import Item
from tcnbr_tui.selection.listing import Substitution, SwapKind
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.simulation.state import Omission, State
from tcnbr_tui.ui.keys.actions import KeyLookup
from tcnbr_tui.ui.views.products import REMOVED_MARKER, SWAPPED_MARKER
from tcnbr_tui.ui.views.recommendations import RecommendationTable
from tcnbr_tui.ui.widgets.text import (
    KEY,
    MUTED,
    PLAIN,
    STRONG_WARNING,
    WARNING,
    Line,
    choose_fitting_line,
    choose_fitting_text,
    fit_text,
    measure_line,
    render_divider,
    wrap_text,
)

_MIN_TALL_FOOTER_HEIGHT = 9
_MIN_TWO_ROW_SWAP_HEIGHT = 6
_MIN_OMITTED_ROWS = 2
_DIVIDER_MARGIN = len("┄  ")
_BARCODE_LENGTHS = (8, 12, 13)
_SWAP_HEADINGS = {
    SwapKind.SAME_PRICE: "swapped at the same price",
    SwapKind.CHEAPER: "swapped for a cheaper one",
    SwapKind.FILL: "a free slot was filled",
}


def render_list_footer(
    view: SessionView,
    table: RecommendationTable,
    selected_product: int | None,
    get_key_label: KeyLookup,
    width: int,
    height: int,
) -> list[Line]:
    """Render the lines below the list: the swap and the budget's effect at the top, details and notices at the bottom.

    As `height` shrinks, the notices are dropped first, then all but two omitted products, then the details, then the
    budget's effect.

    Returns:
        Exactly `height` lines, or more if the first section needs more.
    """
    state = view.state
    separator: list[Line] = [[]] if height >= _MIN_TALL_FOOTER_HEIGHT else []

    top_lines: list[Line] = []
    if not state.listing.items:
        cause = format_listing_note(state.listing.note, view.store.money)
        top_lines += wrap_text(f"Nothing to recommend: {cause}." if cause else "Nothing to recommend.", width, WARNING)
    swap = state.event.swap
    if swap is not None:
        top_lines += _render_swap(view, table, swap, width, height)

    def render_budget_effect(row_count: int) -> list[Line]:
        return separator + _render_budget_effect(view, table, get_key_label, width, row_count, is_tall=bool(separator))

    effect_lines = render_budget_effect(_MIN_OMITTED_ROWS)
    if swap is not None and len(top_lines) + len(effect_lines) > height:
        effect_lines = []
    bottom_lines: list[Line] = []
    if selected_product is not None:
        bottom_lines = _render_product_details(view, selected_product, width, height - len(top_lines + effect_lines))

    max_effect_height = height - len(top_lines) - len(bottom_lines) - len(separator)
    for row_count in range(min(len(view.budget_effect.omitted_items), max_effect_height), _MIN_OMITTED_ROWS, -1):
        longer_lines = render_budget_effect(row_count)
        if len(longer_lines) <= max_effect_height:
            effect_lines = longer_lines
            break
    top_lines += effect_lines
    free_height = height - len(top_lines)

    notices = [(view.forecast.notice, WARNING)]
    if state.settings.mode != Mode.NONE:
        notices.append((describe_objective(state, view.forecast), MUTED))
    for notice, style in notices:
        if not notice:
            continue
        notice_lines = wrap_text(notice, width, style)
        if len(bottom_lines) + len(notice_lines) + 1 < free_height:
            bottom_lines += notice_lines

    padding: list[Line] = [[]] * (free_height - len(bottom_lines))
    return top_lines + padding + bottom_lines[: max(free_height, 0)]


def _render_swap(
    view: SessionView, table: RecommendationTable, swap: Substitution, width: int, height: int
) -> list[Line]:
    """Render the pair of `swap` with both prices: on two aligned rows, or on one line if the footer is short."""
    rows = [table.render_swap_row(SWAPPED_MARKER, swap.inserted_product, swap.inserted_price, STRONG_WARNING)]
    if swap.replaced_product is not None and swap.replaced_price is not None:
        rows.insert(0, table.render_swap_row(REMOVED_MARKER, swap.replaced_product, swap.replaced_price, PLAIN))

        def format_product(product: int, price: int) -> str:
            return f"{format_product_label(view.store, view.state, product)} {view.store.money.format_number(price)}"

        one_line = [
            (format_product(swap.replaced_product, swap.replaced_price), PLAIN),
            (" ⇄ ", WARNING),
            (format_product(swap.inserted_product, swap.inserted_price), STRONG_WARNING),
        ]
        if height < _MIN_TWO_ROW_SWAP_HEIGHT and measure_line(one_line) <= width:
            rows = [one_line]
    heading = choose_fitting_text([_SWAP_HEADINGS[swap.kind], f"swap: {swap.kind}"], width - _DIVIDER_MARGIN)
    return [render_divider(heading, width), *rows] if height > len(rows) else rows


def _render_budget_effect(
    view: SessionView,
    table: RecommendationTable,
    get_key_label: KeyLookup,
    width: int,
    row_count: int,
    *,
    is_tall: bool,
) -> list[Line]:
    """Render whether the budget binds, and the first `row_count` omitted products under the reason for each."""
    state, effect = view.state, view.budget_effect
    if state.settings.mode == Mode.NONE:
        return []
    if effect.omitted_items:
        lines = _render_omitted_items(view, table, effect.omitted_items[:row_count], width)
        if is_tall and effect.is_binding:
            lines.insert(0, [(_describe_shortfall(view, "The budget binds", width), MUTED)])
        return lines
    if effect.is_binding:
        heading = "budget ignored" if state.settings.mode.is_baseline else "fewer units"
        return [render_divider(_describe_shortfall(view, heading, width - _DIVIDER_MARGIN), width)]
    if not state.listing.items:
        return []

    key = (get_key_label("squeeze"), KEY)
    if state.budget is None:
        return [render_divider("no budget is set", width), [key, (" sets one that limits the list", MUTED)]]
    clause = f"The top {state.k} fit" if _is_best_list_top_k(state) else "The best list fits"
    prefixes = (f"{clause} with money to spare; ", f"{clause}; ", "")
    hint = choose_fitting_line([[(prefix, MUTED), key, (" cuts the budget", MUTED)] for prefix in prefixes], width)
    return [render_divider("the budget does not bind yet", width), hint]


def _render_omitted_items(
    view: SessionView, table: RecommendationTable, omitted_items: Sequence[OmittedItem], width: int
) -> list[Line]:
    items_by_omission: dict[Omission, list[Item]] = defaultdict(list)
    for item, omission in omitted_items:
        items_by_omission[omission].append(item)
    lines = []
    for omission, items in items_by_omission.items():
        lines.append(render_divider(_describe_omission(view, omission, width), width))
        lines += [table.render_row(item, rank=None) for item in items]
    return lines


def _describe_omission(view: SessionView, omission: Omission, width: int) -> str:
    """Return the heading of the products that `omission` keeps off the list, with the amount that explains it."""
    money, state = view.store.money, view.state
    remaining_budget = max(state.remaining_budget or 0, 0)
    label = format_omission(omission)
    if omission is Omission.EXCEEDS_REMAINING_BUDGET:
        variants = [
            f"priced out: {label} of {money.format_amount(remaining_budget)}",
            f"priced out: only {money.format_number(remaining_budget)} remains",
            "priced out",
        ]
    elif omission is Omission.EXCEEDS_UNUSED_BUDGET:
        variants = [f"{label} of {money.format_number(max(remaining_budget - state.listing.cost, 0))}", label]
    else:
        variants = [label]
    return choose_fitting_text(variants, width - _DIVIDER_MARGIN)


def _is_best_list_top_k(state: State) -> bool:
    """Tell whether the best list without a budget is simply the k best-scored products."""
    settings, objective = state.settings, state.settings.objective
    return not (settings.constraints.active or objective.margin_weight or objective.bundle_weight or state.pinned)


def _describe_shortfall(view: SessionView, heading: str, width: int) -> str:
    money, state = view.store.money, view.state
    list_name = f"top {state.k}" if _is_best_list_top_k(state) else "best list"
    cost = view.budget_effect.unlimited_cost
    remaining_budget = max(state.remaining_budget or 0, 0)
    variants = (
        f"{heading}: the {list_name} would cost {money.format_amount(cost)}, "
        f"and only {money.format_amount(remaining_budget)} remains",
        f"{heading}: {list_name} costs {money.format_number(cost)}, "
        f"but {money.format_number(remaining_budget)} remains",
        f"{heading}: {list_name} needs {money.format_number(cost)}",
        f"{heading}: {money.format_number(cost - remaining_budget)} short",
    )
    return choose_fitting_text(variants, width)


def _render_product_details(view: SessionView, product: int, width: int, height: int) -> list[Line]:
    """Render the identity of `product`, then the reason for its score, truncated at a clause boundary to fit."""
    # The list may have truncated the name, so it gets a second line if one is available.
    lines = _render_product_identity(view, product, width, max_line_count=2 if height > 3 else 1)
    reason = view.get_reason(product)
    truncated_reasons = [reason.split(delimiter)[0].rstrip(".") + "." for delimiter in ";,"]
    for variant in (reason, *truncated_reasons):
        reason_lines = wrap_text(variant, width, MUTED)
        if len(lines) + len(reason_lines) <= height:
            lines += reason_lines
            break
    return lines[: max(height, 0)]


def _render_product_identity(view: SessionView, product: int, width: int, max_line_count: int) -> list[Line]:
    """Render the name and ID of `product`, and its category if all three fit on one line."""
    catalogue = view.store.catalogue
    product_id = catalogue.ids[product]
    is_barcode = product_id.isdecimal() and len(product_id) in _BARCODE_LENGTHS
    id_text = f"barcode {product_id}" if is_barcode else f"ID {product_id}"
    name = format_product_label(view.store, view.state, product).removesuffix(f" #{product_id}")
    identity = id_text if name == product_id else f"{name}: {id_text}"

    category = catalogue.get_category_name(product)
    lines = wrap_text(f"{identity}, category {category}" if category else identity, width, PLAIN)
    if len(lines) > 1:
        lines = wrap_text(identity, width, PLAIN)
    if len(lines) > max_line_count:
        truncated_name = fit_text(name, width - len(f": {id_text}"))
        lines = [[(f"{truncated_name}: {id_text}", PLAIN)]]
    return lines
