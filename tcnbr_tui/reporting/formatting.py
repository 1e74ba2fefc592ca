"""Short labels and number formats that the app, the tables and the sentences share."""

from itertools import chain

from tcnbr_tui.config.choices import BudgetPolicy, Mode
from tcnbr_tui.dataset.history import GUEST
from tcnbr_tui.dataset.store import Store, day_to_date
from tcnbr_tui.scoring.protocol import Forecast
from tcnbr_tui.selection.objective import POINT
from tcnbr_tui.simulation.budgets import resolve_budget_policy
from tcnbr_tui.simulation.state import AddOutcome, MissKind, Omission, State
from tcnbr_tui.text import escape_control_characters

_BUDGET_SOURCE_DESCRIPTIONS = {
    BudgetPolicy.TRUE_COST: "set by the real receipt",
    BudgetPolicy.MEAN: "set by their mean trip",
    BudgetPolicy.PREDICTED: "set by a prediction",
    BudgetPolicy.SEGMENT: "set by similar spenders",
    BudgetPolicy.FIXED: "set by hand",
    BudgetPolicy.NONE: "the classical top-k",
    BudgetPolicy.PLUGIN: "set by your estimator",
}
_OMISSION_LABELS = {
    Omission.EXCEEDS_REMAINING_BUDGET: "over the remaining budget",
    Omission.LOST_TO_COMBINATION: "lost to a better combination",
    Omission.EXCEEDS_UNUSED_BUDGET: "over the unused budget",
    Omission.NOT_SWAPPED_IN: "not swapped in",
    Omission.BELOW_SCORE_FLOOR: "below the score floor",
    Omission.CONSTRAINED: "ruled out",
    Omission.NO_LIST: "no list",
}


def format_customer(store: Store, customer: int, *, is_short: bool = False) -> str:
    """Return a label such as `customer #12345 (01749755)`. It always has the ID, and with `is_short` nothing else."""
    if customer == GUEST:
        return "guest"
    number = store.get_customer_number(customer)
    customer_id = escape_control_characters(store.customers[customer])
    if is_short:
        return customer_id
    return f"customer {customer_id}" if number is None else f"customer #{number} ({customer_id})"


def format_mode(mode: Mode) -> str:
    """Return the display name of `mode`."""
    return "re-optimise" if mode == Mode.REOPTIMISE else mode.value


def format_omission(omission: Omission) -> str:
    """Return a short label for `omission`, such as `not swapped in`."""
    return _OMISSION_LABELS[omission]


def format_trip_number(state: State) -> str:
    """Return a label such as `trip 3 of 6`, or `next trip`."""
    trip = state.trip
    return "next trip" if trip.is_next else f"trip {trip.number} of {trip.trip_count}"


def format_trip_title(store: Store, state: State) -> str:
    """Return the customer, the trip number and, if the data has dates, the trip's date."""
    title = f"{format_customer(store, state.trip.customer)}, {format_trip_number(state)}"
    return f"{title}, {state.trip.date}" if store.has_dates else title


def describe_budget_source(state: State) -> str:
    """Return a phrase that names the budget policy, such as `set by the real receipt`."""
    policy = resolve_budget_policy(state.settings, state.trip)
    if state.budget is None and policy != BudgetPolicy.NONE:
        return "no history yet"
    has_no_history = state.trip.number == 1
    if has_no_history and policy in (BudgetPolicy.MEAN, BudgetPolicy.PREDICTED):
        return "set by the shop's mean trip"
    return _BUDGET_SOURCE_DESCRIPTIONS[policy]


def format_product_label(store: Store, state: State, product: int) -> str:
    """Return the printable label of `product`, with its ID appended if another product in view has the same name."""
    catalogue = store.catalogue
    label = catalogue.get_label(product, state.settings.labels)
    names = catalogue.names
    if names and label == names[product]:
        cart_products = (line.product for line in state.cart)
        visible_products = chain(state.listing.products, state.event.removed_products, cart_products)
        if any(names[visible] == label and visible != product for visible in visible_products):
            label = f"{label} #{catalogue.ids[product]}"
    return escape_control_characters(label)


def format_short_date(store: Store, day: int) -> str:
    """Return a date such as `22 Jan`, or an empty string if the data has no dates."""
    if not store.has_dates:
        return ""
    date = day_to_date(day)
    return f"{date.day} {date:%b}"


def format_percent(fraction: float | None, decimal_places: int = 0) -> str:
    """Return `fraction` as a percentage, or `-` for None."""
    return "-" if fraction is None else f"{fraction:.{decimal_places}%}"


def format_points(value: float) -> str:
    """Return an objective value in points, of which the best-scored product has 100.

    The result has one decimal, or up to four for a positive value below 0.1 points.
    """
    if 0 < value < POINT / 10:
        return f"{value / POINT:.4f}".rstrip("0")
    return f"{value / POINT:,.1f}"


def get_score_heading(forecast: Forecast, *, is_short: bool = False) -> str:
    """Return the name of the scores: the kind of probability, abbreviated with `is_short`, or else `score`."""
    if forecast.share(0) is None:
        return "score"
    if forecast.basket_shares:
        return "P(next)" if is_short else "next-item probability"
    return "P(buy)" if is_short else "purchase probability"


def format_outcome(outcome: AddOutcome) -> str:
    """Return `hit`, `near miss` or `miss`."""
    if outcome.is_hit:
        return "hit"
    return "near miss" if outcome.is_near_miss else "miss"


def format_outcome_details(outcome: AddOutcome) -> str:
    """Return the repeat status with the rank or the kind of miss, such as `new, rank 41` or `repeat, ruled out`."""
    repeat_status = "repeat" if outcome.is_repeat else "new"
    if outcome.omission is not None:
        return f"{repeat_status}, {format_omission(outcome.omission)}"
    if outcome.miss_kind is None or outcome.miss_kind is MissKind.RANKED_LOW:
        return f"{repeat_status}, rank {outcome.rank:,}"
    return f"{repeat_status}, {outcome.miss_kind.replace('-', ' ')}"
