"""Words a failed `check` for a student, in the screen's terms rather than by the field's script name."""

from tcnbr_tui.scripting.assertions import find_assertion_failure
from tcnbr_tui.scripting.fields import get_field_readers
from tcnbr_tui.scripting.instructions import Expect, Operator
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.state import State

PERCENTAGE_FIELDS = {
    "hand_share": "share of the best points that your list has",
    "optimum_share": "share of the best points that the list has",
    "greedy_share": "share of the best points that greedy gets",
    "recall": "recall",
    "repeat_recall": "recall of repeats",
    "explore_recall": "recall of new products",
    "precision": "precision",
    "hit_rate": "hit rate",
    "forecast": "probability that the next add is a hit",
    "forecast_hit_rate": "hit rate that was forecast",
    "budget_usage": "share of the budget in use",
    "forget_rate": "forget rate",
    "substitute_rate": "substitute rate",
    "impulse_rate": "impulse rate",
}
"""The description of each field that the screens display as a percentage."""

_PRODUCT_FIELDS = {
    "item": "product of the last event",
    "replaces": "product that the shopper replaced",
    "swap_in": "product swapped in",
    "swap_out": "product swapped out",
}
_FIELD_DESCRIPTIONS = {
    **PERCENTAGE_FIELDS,
    **_PRODUCT_FIELDS,
    **{field: field for field in ("customer", "date", "trip", "budget", "mode", "scorer", "solver", "shopper")},
    "cart": "cart",
    "list": "list",
    "k": "setting k",
    "prices": "price rule",
    "swap_rule": "swap rule",
    "decision": "shopper's last decision",
    "action": "last action",
    "miss": "reason for the last miss",
    "rank": "rank of the last product added",
    "cart_total": "cost of the cart",
    "cart_margin": "margin on the cart",
    "cart_length": "number of products in the cart",
    "list_total": "cost of the list",
    "list_margin": "margin on the list",
    "list_value": "list's total of points",
    "list_length": "number of listed products",
    "largest_category": "largest number of listed products of one category",
    "hand_total": "cost of your list",
    "hand_value": "total of your list's points",
    "hand_length": "number of products on your list",
    "room": "remaining budget",
    "remaining_budget": "remaining budget",
    "true_cost": "true cost",
    "budget_error": "gap between the budget and the true cost",
    "receipt_length": "number of products on the receipt",
    "repeats": "number of repeats on the receipt",
    "opening_hits": "number of receipt products on the opening list",
    "ndcg": "NDCG",
    "ndcg_full": "NDCG against the whole receipt",
    "hit_revenue": "revenue from the opening list's hits",
    "hit_margin": "margin on the opening list's hits",
    "adds": "number of adds",
    "hits": "number of hits",
    "forecast_hits": "number of hits that was forecast",
    "left": "number of products that left the list",
    "joined": "number of products that joined the list",
    "churn": "number of products that joined the list",
    "put_back": "number of second thoughts put back",
    "swap_kind": "kind of the last swap",
    "swap_in_price": "price of the product swapped in",
    "swap_out_price": "price of the product swapped out",
    "spend": "amount spent",
    "checkout_deletes": "number of products deleted at checkout",
    "list_adds": "number of products taken from the list",
    "recovered": "number of forgotten products that were bought",
}
# By field, the sentences for its false and its true value.
_BOOLEAN_SENTENCES = {
    "optimal": ("The list is not a proven best one.", "The list is a proven best one."),
    "hit": ("The last add was not a hit.", "The last add was a hit."),
    "near": ("The last add was not a near miss.", "The last add was a near miss."),
    "repeat": ("The last add was not a repeat.", "The last add was a repeat."),
    "simulated": ("The last event was not simulated.", "The last event was simulated."),
    "guest": ("The shopper is not a guest.", "The shopper is a guest."),
    "phr": ("The opening list has no receipt product.", "The opening list has a receipt product."),
    "within_budget": ("The list exceeds the budget.", "The list fits the budget."),
    "within_true_cost": ("The opening list exceeds the true cost.", "The opening list fits the true cost."),
    "over_budget": ("The cart stayed within the budget.", "The cart exceeded the budget."),
}
_OPERATOR_PREFIXES = {
    Operator.LESS: "below ",
    Operator.LESS_OR_EQUAL: "at most ",
    Operator.GREATER: "above ",
    Operator.GREATER_OR_EQUAL: "at least ",
    Operator.EQUAL: "",
    Operator.NOT_EQUAL: "other than ",
    Operator.ROUNDS_TO: "about ",
}
_PRODUCT_LIST_FIELDS = ("cart", "list")
_IDENTIFIER_FIELDS = ("customer", "date")
GENERIC_FEEDBACK = "The cart does not meet the task."
"""The feedback on a field that has no description."""


def describe_failed_check(check: Expect, engine: Engine, state: State) -> str | None:
    """Return feedback for a student if `check` is false in `state`, and otherwise None.

    The feedback never names a missing product, because finding that product may be the task.
    """
    if find_assertion_failure(check, engine, state) is None:
        return None
    if check.field in _BOOLEAN_SENTENCES:
        return _BOOLEAN_SENTENCES[check.field][bool(get_field_readers()[check.field](engine, state))]
    if check.field in _PRODUCT_LIST_FIELDS:
        return _describe_product_list(check, engine, state)
    if check.field not in _FIELD_DESCRIPTIONS:
        return GENERIC_FEEDBACK

    subject = f"The {_FIELD_DESCRIPTIONS[check.field]}"
    if check.field in _PRODUCT_FIELDS:
        return f"{subject} is not the one that the task needs."
    actual = get_field_readers()[check.field](engine, state)
    requirement = _OPERATOR_PREFIXES[check.operator] + _format_requirement(check, actual)
    return f"{subject} is {_format_value(actual, check.field)}, and should be {requirement}."


def _describe_product_list(check: Expect, engine: Engine, state: State) -> str:
    if check.operator is Operator.HAS:
        return f"The {check.field} lacks a product that it needs."
    if check.operator is Operator.LACKS:
        catalogue = engine.store.catalogue
        label = catalogue.get_label(catalogue.find_product(check.value), state.settings.labels)
        return f"The {check.field} still has {label}."
    return f"The {check.field} does not have the products that it needs."


def _format_requirement(check: Expect, actual: object) -> str:
    if check.value in get_field_readers() and not isinstance(actual, str):
        return f"the {_FIELD_DESCRIPTIONS.get(check.value, 'value that the task names')}"
    return _format_value(None if check.value.lower() == "null" else check.value, check.field)


def _format_value(value: object, field: str) -> str:
    if value is None:
        return "none"
    if field in _IDENTIFIER_FIELDS:
        return str(value)
    try:
        number = float(str(value))
    except ValueError:
        return str(value)
    if field in PERCENTAGE_FIELDS:
        return f"{100 * number:.1f}".removesuffix(".0") + "%"
    return f"{number:,.3f}".rstrip("0").rstrip(".")
