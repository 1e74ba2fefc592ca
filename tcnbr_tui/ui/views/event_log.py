"""The event log pane: the latest event in full, and each earlier event on one line."""

import itertools
import re

from rich.cells import cell_len, set_cell_size

from tcnbr_tui.dataset.store import Store
from tcnbr_tui.reporting.formatting import format_outcome, format_outcome_details, format_product_label
from tcnbr_tui.reporting.sentences import describe_list_change, explain_add_outcome
from tcnbr_tui.simulation.state import Action, State
from tcnbr_tui.text import escape_control_characters
from tcnbr_tui.ui.views.products import BLANK, get_outcome_marker
from tcnbr_tui.ui.widgets.text import MUTED, PLAIN, STRONG, Line, Span, truncate_line, wrap_line

_MAX_NAMED_PRODUCTS = 4
_INDENT_WIDTH = 2
_MIN_SENTENCE_WIDTH = 30
_MIN_LABEL_WIDTH = 8


def render_latest_event(store: Store, state: State, width: int, height: int) -> list[Line]:
    """Render the list change that produced `state` and, for an add, its outcome.

    To fit in `height` lines, fewer of the removed and inserted products are named, and the rest are counted. If
    that is not enough, the outcome is abbreviated.
    """
    event = state.event
    marker = _get_event_marker(state)
    text_width = width - _INDENT_WIDTH

    outcome_variants: list[list[Line]] = [[]]
    if event.outcome is not None and event.product is not None:
        _, marker_style = marker
        heading = (f"{format_outcome(event.outcome).capitalize()}: ", f"bold {marker_style}")
        explanation = _highlight_product_names(store, state, explain_add_outcome(store, state, event.product))
        summary = (f"{format_outcome_details(event.outcome)}.", PLAIN)
        outcome_variants = [wrap_line([heading, *explanation], text_width), wrap_line([heading, summary], text_width)]

    for outcome_lines, max_named_products in itertools.product(outcome_variants, range(_MAX_NAMED_PRODUCTS, -1, -1)):
        sentence = describe_list_change(store, state, max_named_products)
        lines = wrap_line(_highlight_product_names(store, state, sentence), text_width) + outcome_lines
        if len(lines) <= height:
            break
    return [[marker if line_index == 0 else BLANK, BLANK, *line] for line_index, line in enumerate(lines)]


def render_earlier_event(store: Store, state: State, width: int) -> Line:
    """Render the list change that produced `state` on one line. The reason for a miss outlasts the sentence."""
    event = state.event
    prefix = [_get_event_marker(state), BLANK]
    sentence = escape_control_characters(describe_list_change(store, state))
    if event.outcome is None or event.outcome.is_hit:
        return [*prefix, (_omit_last_words(sentence, width - _INDENT_WIDTH), MUTED)]
    reason = f" {format_outcome(event.outcome).capitalize()}: {format_outcome_details(event.outcome)}."
    sentence_width = width - _INDENT_WIDTH - len(reason)
    if sentence_width < _MIN_SENTENCE_WIDTH and event.product is not None:
        reason = f": {format_outcome_details(event.outcome)}"
        label = (format_product_label(store, state, event.product), MUTED)
        label_width = max(width - _INDENT_WIDTH - len(reason), _MIN_LABEL_WIDTH)
        return [*prefix, *truncate_line([label], label_width), (reason, MUTED)]
    return [*prefix, (_omit_last_words(sentence, sentence_width) + reason, MUTED)]


def _omit_last_words(sentence: str, width: int) -> str:
    """Truncate `sentence` to `width` between two words, since a truncated name could read as another product's."""
    if cell_len(sentence) <= width:
        return sentence
    whole_words, _, _ = set_cell_size(sentence, max(width - 1, 0)).rpartition(" ")
    return f"{whole_words} …"


def format_event_log_subtitle(state: State) -> str:
    """Format the marker legend and the time that the latest event took to solve."""
    legend = "✓ hit · ≈ near miss · ✗ miss"
    solve_ms = state.event.solve_ms
    if not solve_ms:
        return legend
    solver_name = "the swap" if state.listing.is_swapped else state.settings.solver.name
    decimal_places = 2 if solve_ms < 1 else 1
    return f"{legend} · {solver_name} took {solve_ms:.{decimal_places}f} ms"


def _get_event_marker(state: State) -> Span:
    event = state.event
    if event.action == Action.ADD and event.product is not None:
        return get_outcome_marker(state, event.product)
    return "·", MUTED


def _highlight_product_names(store: Store, state: State, sentence: str) -> Line:
    """Split `sentence` into spans, with the names of the event's products in bold."""
    event = state.event
    products = {event.product, *event.removed_products, *event.inserted_products}
    if event.outcome is not None:
        products.add(event.outcome.same_category_product)
    labels = [format_product_label(store, state, product) for product in products if product is not None]
    if not labels:
        return [(sentence, PLAIN)]
    # Longest first, so that a label is not matched by another label that is its prefix.
    labels.sort(key=len, reverse=True)
    alternatives = "|".join(map(re.escape, labels))
    # re.split puts the captured labels at the odd indices.
    fragments = re.split(rf"(?<!\S)({alternatives})(?!\w)", sentence)
    return [(fragment, STRONG if index % 2 else PLAIN) for index, fragment in enumerate(fragments)]
