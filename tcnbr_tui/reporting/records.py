"""A state as plain data, and the JSON Lines and CSV serialization of such records."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tcnbr_tui.dataset.store import Store
from tcnbr_tui.messages import format_listing_note
from tcnbr_tui.selection.listing import Substitution
from tcnbr_tui.simulation.state import AddOutcome, ShopperAction, State
from tcnbr_tui.text import escape_spreadsheet_formula

Report = dict[str, Any]
"""A JSON-compatible record. Products and customers are IDs, and money is in currency units."""


def build_report(store: Store, state: State, *, timings: bool = False, with_products: bool = True) -> Report:
    """Convert `state` to the record that `replay` prints. `docs/scripts.md` specifies the keys.

    Args:
        store: The data set.
        state: The state to convert.
        timings: Whether to include `solve_ms` and `event_ms`, which vary from run to run.
        with_products: Whether to fill `cart` and `list`, which take most of the time.
    """
    to_number = store.money.to_number
    event, listing = state.event, state.listing
    cart_lines = state.cart if with_products else ()
    report = {
        "customer": store.get_customer_id(state.trip.customer),
        "trip": state.trip.number,
        "date": state.trip.date.isoformat(),
        "action": str(event.action),
        "item": _get_product_id(store, event.product),
        "hit": event.is_hit,
        "mode": str(state.settings.mode),
        "budget": None if state.budget is None else to_number(state.budget),
        "cart": [_build_product_entry(store, state, line.product, line.quantity) for line in cart_lines],
        "cart_total": to_number(state.cart_total),
        "list": _build_list_entries(store, state) if with_products else [],
        "list_total": to_number(listing.cost),
        "budget_usage": state.budget_usage,
        "hit_rate": state.hit_counts.hit_rate,
        "optimal": listing.is_optimal,
        "note": format_listing_note(listing.note, store.money) or None,
        **_build_outcome_fields(event.outcome),
        "forecast": None if state.hit_probability is None else _round_score(state.hit_probability),
        "simulated": event.is_simulated,
        "prices": str(state.price_list.rule),
        "swap": _build_swap_entry(store, event.swap),
        **_build_decision_fields(store, event.shopper_action),
    }
    if timings:
        report["solve_ms"] = round(event.solve_ms, 4)
        report["event_ms"] = round(event.event_ms, 4)
    return report


def _build_list_entries(store: Store, state: State) -> list[Report]:
    entries = [
        _build_product_entry(store, state, item.product, item.quantity) | {"score": _round_score(item.score)}
        for item in state.listing.items
    ]
    for entry, probability in zip(entries, state.listed_probabilities, strict=False):
        entry["probability"] = entry["score"] if probability is None else _round_score(probability)
    return entries


def _build_product_entry(store: Store, state: State, product: int, quantity: int) -> Report:
    catalogue = store.catalogue
    entry: Report = {"item": catalogue.ids[product]}
    if catalogue.names:
        entry["name"] = catalogue.get_name(product)
    alias = catalogue.get_alias(product)
    if alias:
        entry["alias"] = alias
    entry["price"] = store.money.to_number(state.get_price(product))
    entry["quantity"] = quantity
    return entry


def _build_outcome_fields(outcome: AddOutcome | None) -> Report:
    if outcome is None:
        return {"rank": None, "repeat": None, "near": None, "miss": None}
    return {
        "rank": outcome.rank,
        "repeat": outcome.is_repeat,
        "near": outcome.same_category_product is not None,
        "miss": None if outcome.miss_kind is None else str(outcome.miss_kind),
    }


def _build_swap_entry(store: Store, swap: Substitution | None) -> Report | None:
    if swap is None:
        return None
    to_number = store.money.to_number
    return {
        "in": _get_product_id(store, swap.inserted_product),
        "in_price": to_number(swap.inserted_price),
        "out": _get_product_id(store, swap.replaced_product),
        "out_price": None if swap.replaced_price is None else to_number(swap.replaced_price),
        "kind": str(swap.kind),
    }


def _build_decision_fields(store: Store, step: ShopperAction | None) -> Report:
    if step is None:
        return {"decision": None, "replaces": None}
    return {"decision": str(step.decision), "replaces": _get_product_id(store, step.intended_product)}


def _get_product_id(store: Store, product: int | None) -> str | None:
    return None if product is None else store.catalogue.ids[product]


def _round_score(score: float) -> float:
    return float(f"{score:.8g}")


def format_json_line(record: object) -> str:
    """Serialize `record` as one line of ASCII-only JSON, so that the bytes do not depend on the output encoding."""
    return json.dumps(record) + "\n"


def format_csv_line(cells: Iterable[Any]) -> str:
    """Serialize `cells` as one CSV row that ends in a line feed.

    A list of product entries becomes their space-separated IDs, and a nested record becomes JSON. Text that a
    spreadsheet would evaluate is escaped.
    """
    buffer = io.StringIO()
    csv.writer(buffer).writerow(map(_convert_csv_cell, cells))
    return buffer.getvalue().removesuffix("\r\n") + "\n"


def _convert_csv_cell(cell: Any) -> Any:
    if isinstance(cell, list):
        cell = " ".join(entry["item"] for entry in cell)
    elif isinstance(cell, dict):
        cell = json.dumps(cell)
    return escape_spreadsheet_formula(cell) if isinstance(cell, str) else cell


def format_csv_table(records: Sequence[Mapping[str, Any]]) -> str:
    """Serialize a non-empty sequence of `records` as CSV, with the first record's keys as the header."""
    header = format_csv_line(records[0])
    return header + "".join(format_csv_line(record.values()) for record in records)
