"""The fields that `expect` and `check` can read, with their types."""

from collections import Counter
from collections.abc import Callable
from enum import Enum, auto
from typing import Any

from tcnbr_tui.evaluation.metrics import METRICS, compute_optimum_share, find_opening_hit_ranks
from tcnbr_tui.reporting.records import build_report
from tcnbr_tui.selection.objective import POINT
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.manual_selection import compute_manual_value_ratio, evaluate_manual_selection
from tcnbr_tui.simulation.state import State

FieldReader = Callable[[Engine, State], Any]
"""Returns the value of one field in a state."""


class FieldType(Enum):
    """The type of a field's value. Any value but a product list may also be None."""

    NUMBER = auto()
    """A number or a boolean."""
    TEXT = auto()
    PRODUCT = auto()
    """A product ID."""
    PRODUCT_LIST = auto()
    """The product entries of a report."""


def _make_report_readers(*keys: str, with_products: bool = False) -> dict[str, FieldReader]:
    def make_reader(key: str) -> FieldReader:
        return lambda engine, state: build_report(engine.store, state, with_products=with_products)[key]

    return {key: make_reader(key) for key in keys}


def _make_swap_reader(key: str) -> FieldReader:
    return lambda engine, state: (build_report(engine.store, state, with_products=False)["swap"] or {}).get(key)


def _make_setting_reader(option: str) -> FieldReader:
    return lambda engine, state: str(state.settings.get_value(option))


def _to_currency(engine: Engine, amount: int | None) -> float | None:
    return None if amount is None else engine.store.money.to_number(amount)


def _get_remaining_budget(engine: Engine, state: State) -> float | None:
    return _to_currency(engine, state.remaining_budget)


def _count_largest_category(engine: Engine, state: State) -> int:
    categories = map(engine.store.catalogue.get_category_name, state.listing.products)
    category_sizes = Counter(category for category in categories if category)
    return max(category_sizes.values(), default=0)


def _compute_greedy_share(engine: Engine, state: State) -> float | None:
    return compute_optimum_share(engine, engine.solve_with_settings(state, solver="greedy"))


_READERS_BY_TYPE: dict[FieldType, dict[str, FieldReader]] = {
    FieldType.TEXT: {
        **_make_report_readers("customer", "date", "action", "mode", "miss", "prices", "decision"),
        "scorer": _make_setting_reader("scorer"),
        "solver": _make_setting_reader("solver"),
        "shopper": _make_setting_reader("shopper"),
        "swap_rule": _make_setting_reader("swap-rule"),
        "swap_kind": _make_swap_reader("kind"),
    },
    FieldType.PRODUCT: {
        **_make_report_readers("item", "replaces"),
        "swap_in": _make_swap_reader("in"),
        "swap_out": _make_swap_reader("out"),
    },
    FieldType.PRODUCT_LIST: _make_report_readers("cart", "list", with_products=True),
    FieldType.NUMBER: {
        **_make_report_readers("trip", "budget", "cart_total", "list_total", "optimal", "forecast"),
        **_make_report_readers("hit", "rank", "repeat", "near", "simulated"),
        "guest": lambda engine, state: state.trip.is_guest,
        "forget_rate": lambda engine, state: float(state.settings.behaviour.forget_rate),
        "substitute_rate": lambda engine, state: float(state.settings.behaviour.substitute_rate),
        "impulse_rate": lambda engine, state: float(state.settings.behaviour.impulse_rate),
        "k": lambda engine, state: state.k,
        "remaining_budget": _get_remaining_budget,
        "room": _get_remaining_budget,
        "true_cost": lambda engine, state: _to_currency(engine, state.true_cost),
        "cart_length": lambda engine, state: len(state.cart),
        "receipt_length": lambda engine, state: len(state.trip.receipt),
        "opening_hits": lambda engine, state: len(find_opening_hit_ranks(state)),
        "left": lambda engine, state: len(state.event.removed_products),
        "joined": lambda engine, state: len(state.event.inserted_products),
        "swap_in_price": _make_swap_reader("in_price"),
        "swap_out_price": _make_swap_reader("out_price"),
        "list_margin": lambda engine, state: _to_currency(engine, state.listing.compute_margin(state.price_list)),
        "largest_category": _count_largest_category,
        "list_value": lambda engine, state: state.listing.value / POINT,
        "hand_length": lambda engine, state: len(evaluate_manual_selection(engine, state).items),
        "hand_total": lambda engine, state: _to_currency(engine, evaluate_manual_selection(engine, state).cost),
        "hand_value": lambda engine, state: evaluate_manual_selection(engine, state).value / POINT,
        "hand_share": compute_manual_value_ratio,
        "greedy_share": _compute_greedy_share,
        "put_back": lambda engine, state: len(state.simulated_adds.keys() & state.rejected_products),
        "repeats": lambda engine, state: len(state.trip.get_repeat_products(engine.store)),
    },
}
_STATE_FIELD_READERS = {name: reader for readers in _READERS_BY_TYPE.values() for name, reader in readers.items()}
_STATE_FIELD_TYPES = {name: field_type for field_type, readers in _READERS_BY_TYPE.items() for name in readers}


def get_field_readers() -> dict[str, FieldReader]:
    """Return the reader of every field, by name, including every registered metric.

    A state field shadows a metric of the same name. `optimal` is therefore the solver's own status, as in a report.
    """
    return {key: metric.compute for key, metric in METRICS.items()} | _STATE_FIELD_READERS


def get_field_type(name: str) -> FieldType | None:
    """Return the type of the field `name`, or None if there is no such field."""
    return _STATE_FIELD_TYPES.get(name, FieldType.NUMBER if name in METRICS else None)
