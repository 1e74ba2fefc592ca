"""The chrome around a screen's panes: header, timeline, footer and usage hint."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from tcnbr_tui.config.choices import Mode
from tcnbr_tui.dataset.prices import Money
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.reporting.formatting import format_customer, format_mode, format_percent, format_trip_number
from tcnbr_tui.scripting.screens import ScreenName
from tcnbr_tui.simulation.state import State
from tcnbr_tui.text import escape_control_characters, format_count
from tcnbr_tui.ui.keys.actions import ACTIONS_BY_ID, KeyLookup
from tcnbr_tui.ui.registry import SCREENS
from tcnbr_tui.ui.widgets.text import (
    KEY,
    MUTED,
    PLAIN,
    PRIMARY,
    STRONG,
    WARNING,
    ClickableLine,
    Line,
    Span,
    choose_fitting_line,
    fit_text,
    justify_line,
    measure_line,
)

# In decreasing lengths.
_MODE_DESCRIPTIONS = {
    Mode.REOPTIMISE: (
        "A shopping trip, replayed. The list guesses the next purchase, within the budget. ",
        "The list guesses what this shopper will buy; ",
    ),
    Mode.SWAP: (
        "In swap mode the list is not solved again: at most one product joins it at each event. ",
        "The list guesses what they buy, by swapping; ",
    ),
    Mode.NONE: ("A baseline: the same trip and budget, with no list at all. ", "A baseline with no list at all; "),
    Mode.TOP_K: (
        "A baseline: the list has the best-scored products, and ignores the budget. ",
        "A baseline: the list ignores the budget; ",
    ),
    Mode.AFFORDABLE: (
        "A baseline: each listed product fits the remaining budget, but their total need not. ",
        "A baseline: each product fits by itself; ",
    ),
}
_SWITCH_MODES = (Mode.REOPTIMISE, Mode.SWAP)
_MAX_STORE_TITLE_LENGTH = 24
# The full mode switch has priority over the parts that this many variants of the title omit.
_FULL_SWITCH_TITLE_COUNT = 4
_SEPARATOR: Span = (" · ", MUTED)

_MIN_TRIPS_WIDTH = 20
_MIN_VISIBLE_TRIPS = 3
_TRIPS_LABEL_WIDTH = len("trips …") + len("… ")
_FOOTER_GAP = "  "
_REQUIRED_FOOTER_ACTIONS = ("menu", "help", "quit")


def _get_handler(action_id: str) -> str:
    return ACTIONS_BY_ID[action_id].handler


def _justify_clickable_lines(left: ClickableLine, right: ClickableLine, width: int) -> ClickableLine:
    """Align `left` and `right` with the two ends of a line of `width` cells."""
    line = justify_line(left.line, right.line, width)
    right_start = len(line) - len(right.line)
    right_actions = {right_start + span_index: action for span_index, action in right.actions_by_span_index.items()}
    return ClickableLine(line, left.actions_by_span_index | right_actions)


def render_header(store: Store, state: State, width: int) -> ClickableLine:
    """Render the store, customer, trip and date on the left, and the mode switch on the right.

    As `width` shrinks, the customer's ID and the current mode are the last to remain.
    """
    current_mode = state.settings.mode
    full_switch = _render_mode_switch(dict.fromkeys((*_SWITCH_MODES, current_mode)), current_mode)
    compact_switch = _render_mode_switch([current_mode], current_mode)
    titles = _render_title_variants(store, state)
    for switch, candidate_titles in ((full_switch, titles[:_FULL_SWITCH_TITLE_COUNT]), (compact_switch, titles)):
        for title in candidate_titles:
            if measure_line(title.line) + measure_line(switch.line) < width:
                return _justify_clickable_lines(title, switch, width)
    [(customer_text, _)] = titles[-1].line
    truncated_text = fit_text(customer_text, width - measure_line(compact_switch.line) - 1)
    return _justify_clickable_lines(titles[-1]._replace(line=[(truncated_text, PLAIN)]), compact_switch, width)


def _render_mode_switch(modes: Iterable[Mode], current_mode: Mode) -> ClickableLine:
    """Render a button for each of `modes`. The current mode's button, like the arrow, opens the menu of all modes."""
    parts: list[tuple[Line, str | None]] = []
    for mode in modes:
        label = format_mode(mode)
        if mode == current_mode:
            parts.append(([(f" {label.upper()} ", f"bold reverse {PRIMARY}")], _get_handler("modes")))
        else:
            parts.append(([(f" {label} ", MUTED)], f"set_mode('{mode.value}')"))
    return ClickableLine.from_parts([*parts, ([("▾", KEY)], _get_handler("modes"))])


def _render_title_variants(store: Store, state: State) -> list[ClickableLine]:
    """Return the left part of the header in decreasing lengths. The last one is the customer's ID alone."""
    long_date: Line = []
    short_date: Line = []
    if store.has_dates:
        date = state.trip.date
        date_text = f"{date.day} {date:%b %Y}"
        long_date = [_SEPARATOR, (f"{date:%a} {date_text}", PLAIN)]
        short_date = [_SEPARATOR, (date_text, PLAIN)]
    store_title = [(escape_control_characters(store.title)[:_MAX_STORE_TITLE_LENGTH], STRONG), _SEPARATOR]
    customer_text = format_customer(store, state.trip.customer)
    id_text = format_customer(store, state.trip.customer, is_short=True)
    trip = [] if state.trip.is_guest else [_SEPARATOR, (format_trip_number(state), PLAIN)]
    variants: list[tuple[Line, str, Line]] = [
        (store_title, customer_text, trip + long_date),
        (store_title, customer_text, trip + short_date),
        ([], customer_text, trip + short_date),
        ([], id_text, trip + short_date),
        ([], id_text, trip),
        ([], id_text, []),
    ]
    return [
        ClickableLine.from_parts([(prefix, None), ([(text, PLAIN)], _get_handler("customer")), (suffix, None)])
        for prefix, text, suffix in variants
    ]


def render_timeline(
    state: State, status: str, screen_name: ScreenName, get_key_label: KeyLookup, width: int
) -> ClickableLine:
    """Render the customer's trips on the left, and on the right `status`, or the screen tabs if it is empty."""
    if status:
        right = ClickableLine([(escape_control_characters(status), WARNING)], {})
    else:
        right = _render_tabs(screen_name, get_key_label, width - _MIN_TRIPS_WIDTH)
    return _justify_clickable_lines(_render_trips(state, width - measure_line(right.line)), right, width)


def _render_trips(state: State, width: int) -> ClickableLine:
    """Render a window of trips around the current one. An ellipsis for the other trips opens the menu of all trips."""
    trip = state.trip
    if trip.is_guest:
        return ClickableLine.from_parts([([("guest ", MUTED), ("◉", KEY)], _get_handler("customer"))])
    next_trip_number = trip.trip_count + 1
    window_size = max(_MIN_VISIBLE_TRIPS, (width - _TRIPS_LABEL_WIDTH) // 2)
    first_number = max(1, min(trip.number - window_size // 2, next_trip_number + 1 - window_size))
    last_number = min(next_trip_number, first_number + window_size - 1)
    replayed_trips = state.outcomes_by_trip

    parts: list[tuple[Line, str | None]] = []
    parts.append(([("trips …" if first_number > 1 else "trips ", MUTED)], _get_handler("trips")))
    for number in range(first_number, last_number + 1):
        is_next = number == next_trip_number
        if number > first_number:
            parts.append(([("┄" if is_next else "─", MUTED)], None))
        if number == trip.number:
            # Opening the current trip again would empty the cart.
            parts.append(([("◉", KEY)], None))
            continue
        is_replayed = number in replayed_trips
        past_symbol = "●" if is_replayed else "○"
        symbol = ("◇" if is_next else past_symbol, PRIMARY if is_replayed else MUTED)
        trip_selector = "next" if is_next else number
        parts.append(([symbol], f"open_trip('{trip_selector}')"))
    if last_number < next_trip_number:
        parts.append(([("…", MUTED)], _get_handler("trips")))
    return ClickableLine.from_parts(parts)


@lru_cache(maxsize=1)
def _render_tabs(screen_name: ScreenName, get_key_label: KeyLookup, width: int) -> ClickableLine:
    """Render the screen tabs. The last tabs, except the current one, collapse into "more" until the line fits."""
    labels_by_action: dict[str, str] = {name: name for name in SCREENS}

    def render_line() -> ClickableLine:
        parts = []
        for action_id, label in labels_by_action.items():
            label_style = "bold underline" if action_id == screen_name else MUTED
            parts.append(([(f"  {get_key_label(action_id)} ", KEY), (label, label_style)], _get_handler(action_id)))
        return ClickableLine.from_parts(parts)

    for name in reversed(SCREENS):
        if name != screen_name and measure_line(render_line().line) > width:
            del labels_by_action[name]
            labels_by_action["screens"] = "more"
    return render_line()


def render_footer(labels_by_action: Mapping[str, str], get_key_label: KeyLookup, width: int) -> ClickableLine:
    """Render key hints, dropping the last of `labels_by_action` until the line fits, followed by menu, help and quit.

    The menu is the mouse route to every action, so it remains even if it has no key. Textual's `Footer` mounts a widget
    for each key on every change of focus or screen, which takes several frames.
    """

    def render_hint(action_id: str, label: str) -> tuple[Line, str]:
        return [(get_key_label(action_id), KEY), (f" {label}{_FOOTER_GAP}", PLAIN)], _get_handler(action_id)

    optional_hints = [render_hint(*entry) for entry in labels_by_action.items() if get_key_label(entry[0])]
    required_hints = [
        render_hint(action_id, action_id)
        for action_id in _REQUIRED_FOOTER_ACTIONS
        if action_id == "menu" or get_key_label(action_id)
    ]
    # The gap after the last label may overflow.
    max_width = width + len(_FOOTER_GAP)
    while optional_hints and sum(measure_line(spans) for spans, _ in optional_hints + required_hints) > max_width:
        optional_hints.pop()
    return ClickableLine.from_parts(optional_hints + required_hints)


def render_border_hints(hints_by_action: Mapping[str, str]) -> ClickableLine:
    """Render the clickable hints in a pane's bottom border, from the text of each by action ID."""
    parts: list[tuple[Line, str | None]] = []
    for action_id, hint in hints_by_action.items():
        parts += [([(" · ", PLAIN)], None), ([(hint, PLAIN)], _get_handler(action_id))]
    return ClickableLine.from_parts(parts[1:])


def render_usage_hint(money: Money, state: State, get_key_label: KeyLookup, width: int) -> Line:
    """Render the cart screen's hint: the longest description of the trip that fits, then the keys to press next."""

    def render_key_hint(action_id: str, description: str) -> Line:
        return [(get_key_label(action_id), KEY), (description, PLAIN)]

    trip = state.trip
    if trip.is_next:
        cause = "A guest has no history and no receipt" if trip.is_guest else "This trip lies after the data's end"
        descriptions: Sequence[str] = [f"{cause}, so you do the shopping: ", "You do the shopping: "]
        if state.listing.items:
            key_hints = render_key_hint("accept", " accepts a product, ") + render_key_hint("add", " adds any other.")
        else:
            key_hints = render_key_hint("add", " adds a product.")
    elif state.is_trip_finished:
        descriptions = _describe_finished_trip(money, state)
        if trip.number < trip.trip_count:
            key_hints = render_key_hint("step", " next trip, ")
        else:
            key_hints = render_key_hint("customer", " new customer, ")
        key_hints += render_key_hint("results", " results")
    else:
        descriptions = _describe_running_trip(state)
        key_hints = render_key_hint(
            "step", " adds their next product." if state.settings.is_replay else " lets them decide."
        )
    variants = [[(description, PLAIN), *key_hints] for description in (*descriptions, "")]
    return choose_fitting_line(variants, width)


def _describe_finished_trip(money: Money, state: State) -> list[str]:
    if not state.settings.is_replay:
        spend = money.format_amount(state.cart_total)
        limit = "" if state.budget is None else f" of {money.format_number(state.budget)}"
        return [f"Trip over. The simulated shopper spent {spend}{limit}. ", f"Simulated spend: {spend}{limit}. "]
    receipt_size = len(state.trip.receipt)
    hit_count = len(state.trip.receipt_products.intersection(state.opening_products))
    summary = f"opening list had {hit_count} of the {format_count(receipt_size, 'product')} bought"
    return [f"Trip over. The {summary}: a recall of {format_percent(hit_count / receipt_size)}. ", f"The {summary}. "]


def _describe_running_trip(state: State) -> Sequence[str]:
    if not state.settings.is_replay:
        return (
            "A simulated shopper, who starts from the real receipt and reacts to the list. ",
            "A simulated shopper reacts to the list; ",
        )
    return _MODE_DESCRIPTIONS[state.settings.mode]
