"""Plain-text tables for the headless commands: the events of a replay, and one recommendation list."""

import textwrap

from tcnbr_tui.config.choices import LabelStyle
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.messages import format_listing_note
from tcnbr_tui.reporting.alignment import align_columns
from tcnbr_tui.reporting.formatting import (
    describe_budget_source,
    format_outcome,
    format_outcome_details,
    format_percent,
    format_trip_title,
)
from tcnbr_tui.reporting.sentences import describe_list_change
from tcnbr_tui.scoring.protocol import Forecast
from tcnbr_tui.simulation.state import Action, State
from tcnbr_tui.text import escape_control_characters, format_count

_NOTE_WIDTH = 100
_NOTE_PREFIX = "  | "
_NUMBER_COLUMN_WIDTH = 8


class EventTable:
    """Formats the events of a replay as rows, one at a time, so that each can be printed as soon as it happens.

    Args:
        store: The data set of the replay.
        timings: Whether to add a column with the solve time.
    """

    def __init__(self, store: Store, *, timings: bool) -> None:
        self._store = store
        self._timings = timings
        self._last_state: State | None = None

    def format_event(self, state: State) -> str:
        """Return the row for the event that produced `state`, after a header if the event starts a trip."""
        if self._last_state is None:
            header = self._format_header(state)
        elif state.event.action == Action.OPEN:
            header = "\n" + self._format_header(state)
        else:
            header = ""
        self._last_state = state

        money = self._store.money
        numbers = [
            money.format_number(state.cart_total),
            money.format_number(state.listing.cost),
            format_percent(state.budget_usage),
            format_percent(state.hit_counts.hit_rate),
        ]
        description = describe_list_change(self._store, state)
        outcome = state.event.outcome
        if outcome is not None:
            description += f" A {format_outcome(outcome)}: {format_outcome_details(outcome)}."
        return header + self._format_row(numbers, f"{state.event.solve_ms:.2f}", description)

    @staticmethod
    def format_note(text: str) -> str:
        """Return `text` wrapped and indented, to print between rows."""
        escaped_text = escape_control_characters(text)
        wrapped_text = textwrap.fill(
            escaped_text, _NOTE_WIDTH, initial_indent=_NOTE_PREFIX, subsequent_indent=_NOTE_PREFIX
        )
        return f"{wrapped_text}\n"

    def format_footer(self) -> str:
        """Return the hit rate over all the trips so far, or an empty string if no product was added."""
        if self._last_state is None:
            return ""
        hit_counts = self._last_state.overall_hit_counts
        if not hit_counts.add_count:
            return ""
        trips = format_count(len(self._last_state.outcomes_by_trip), "trip")
        adds = format_count(hit_counts.add_count, "add")
        return f"\nHit rate over {trips}: {format_percent(hit_counts.hit_rate)} ({hit_counts.hit_count} of {adds})\n"

    def _format_header(self, state: State) -> str:
        store = self._store
        budget = "none" if state.budget is None else escape_control_characters(store.money.format_amount(state.budget))
        title = f"{escape_control_characters(store.title)}, {format_trip_title(store, state)}"
        subtitle = (
            f"Budget {budget} ({describe_budget_source(state)}), mode {state.settings.mode}, "
            f"{state.price_list.rule} prices"
        )
        return f"{title}\n{subtitle}\n" + self._format_row(["cart", "list", "usage", "hit rate"], "ms", "event")

    def _format_row(self, numbers: list[str], solve_ms: str, description: str) -> str:
        cells = [*numbers, solve_ms] if self._timings else numbers
        return " ".join(cell.rjust(_NUMBER_COLUMN_WIDTH) for cell in cells) + f"  {description}\n"


def format_recommendation_table(store: Store, state: State, forecast: Forecast, *, with_reasons: bool) -> str:
    """Format the list of `state` as a title, one row for each product, the total and any notes.

    Args:
        store: The data set of `state`.
        state: The state whose list is formatted.
        forecast: The scores of `state`, which also provide the reasons.
        with_reasons: Whether to add a column that explains each score.
    """
    money = store.money
    lines = [f"{store.title}, {format_trip_title(store, state)}"]
    if state.listing.items:
        rows = _build_product_rows(store, state, forecast, with_reasons)
        lines += align_columns(rows, right_aligned_columns=(0, 3, 4))
    if state.budget is None:
        budget = "no budget"
    else:
        budget = f"{money.format_amount(state.budget)}: {format_percent(state.budget_usage)}"
    lines.append(
        f"Total {money.format_amount(state.listing.cost)} of {budget} ({describe_budget_source(state)}), "
        f"at {state.price_list.rule} prices"
    )
    notes = (format_listing_note(state.listing.note, money).capitalize(), forecast.notice)
    lines += [note for note in notes if note]
    return "".join(f"{escape_control_characters(line)}\n" for line in lines)


def _build_product_rows(store: Store, state: State, forecast: Forecast, with_reasons: bool) -> list[list[str]]:
    catalogue, label_style = store.catalogue, state.settings.labels
    if catalogue.names:
        label_heading = "name"
    elif catalogue.should_show_aliases(label_style):
        label_heading = "alias"
    else:
        label_heading = "category"
    rows = [["", "product", label_heading, "cost", "score", "why" if with_reasons else ""]]
    for rank, item in enumerate(state.listing.items, 1):
        if label_heading == "category":
            label = catalogue.get_category_name(item.product)
        else:
            label = catalogue.get_label(item.product, LabelStyle.ALIAS)
        cost = store.money.format_number(item.cost)
        if item.quantity > 1:
            cost = f"{item.quantity} for {cost}"
        reason = catalogue.relabel_text(forecast.reason(item.product), label_style) if with_reasons else ""
        rows.append([str(rank), catalogue.ids[item.product], label, cost, f"{item.score:.4g}", reason])
    return rows
