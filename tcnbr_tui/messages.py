"""Formats the structured reasons of `selection` as English, for error messages, reports and screens."""

from collections.abc import Sequence
from typing import assert_never

from tcnbr_tui.dataset.prices import Money
from tcnbr_tui.errors import InternalError, PluginError
from tcnbr_tui.selection.constraints import PLUGIN_CONSTRAINT_NAME
from tcnbr_tui.selection.exclusion_reasons import (
    AllCandidatesFiltered,
    AllGroupsFull,
    BelowCandidateCutoff,
    CartOverBudget,
    EmptyListCause,
    EmptyListReason,
    ExclusionReason,
    GroupFull,
    NoAffordableCandidate,
    ProductExclusion,
    RejectedByFilter,
    UnmetLinearConstraints,
)
from tcnbr_tui.selection.listing import (
    GroupDrop,
    ListingNote,
    SolverFailure,
    SwapAction,
    SwapNote,
    SwapStep,
    WeightDrop,
)
from tcnbr_tui.selection.solvers.registry import SOLVERS
from tcnbr_tui.selection.validation import ListRule, Violation
from tcnbr_tui.text import join_words

_PRODUCT_EXCLUSION_PHRASES = {
    ProductExclusion.IN_CART: "is in the cart",
    ProductExclusion.DISMISSED_OR_DELETED: "was dismissed or deleted in this trip",
    ProductExclusion.UNSCORED: "has no score from this scorer",
    ProductExclusion.BELOW_SCORE_FLOOR: "scores below the automatic min-score",
}
_EMPTY_LIST_PHRASES = {
    EmptyListCause.NO_SCORED_PRODUCT: "the scorer has no candidate yet",
    EmptyListCause.ALL_SCORED_PRODUCTS_EXCLUDED: "the scorer has no candidate left",
    EmptyListCause.BUDGET_EXHAUSTED: "no budget remains",
    EmptyListCause.ALL_BELOW_SCORE_FLOOR: "every remaining candidate scores below the automatic min-score",
    EmptyListCause.LIST_DISABLED: "the mode none lists nothing",
}
_SWAP_ACTION_PHRASES = {
    SwapAction.ADDED_SAME_PRICE: "same-price substitute",
    SwapAction.ADDED_CHEAPER: "cheaper substitute",
    SwapAction.NO_SUBSTITUTE: "no substitute fits",
    SwapAction.SUBSTITUTE_NOT_BETTER: "the substitute scores no higher than the list",
    SwapAction.DROPPED_SAME_PRICE: "displaced one of the same price",
    SwapAction.DROPPED_LOWEST_RATIO: "least value for money left",
    SwapAction.DROPPED_AFTER_RESCORING: "the new scores ruled out a listed product",
    SwapAction.EXCHANGED_SAME_PRICE: "same-price exchange",
    SwapAction.EXCHANGED_CHEAPER: "cheaper exchange",
    SwapAction.FILLED_FREE_SLOT: "filled a free slot",
}
_VIOLATION_CLAUSES: dict[str, str] = {
    ListRule.DISTINCT: "a product occurs more than once",
    ListRule.EXCLUDED: "a product is in the cart, dismissed or deleted",
    ListRule.SCORE: "an item's score differs from the forecast",
    ListRule.QUANTITY: "an item's quantity is invalid",
    ListRule.PRICE: "an item's cost differs from the price list",
    ListRule.ITEM_COST: "an item's cost exceeds the remaining budget",
}


def format_exclusion_reason(reason: ExclusionReason) -> str:
    """Return `reason` as a predicate whose subject is the product, such as "is in the cart"."""
    match reason:
        case ProductExclusion():
            return _PRODUCT_EXCLUSION_PHRASES[reason]
        case RejectedByFilter(constraint):
            return constraint.rejection_phrase
        case BelowCandidateCutoff(candidate_count):
            return f"is not among the {candidate_count} best candidates"
        case GroupFull(constraint):
            return f"is in a {constraint.group_noun} that the cart has filled ({constraint.name})"
        case _:
            assert_never(reason)


def format_listing_note(note: ListingNote | None, money: Money) -> str:
    """Return `note` as a lower-case phrase, or an empty string for None. This is the `note` of a JSON event."""
    match note:
        case None:
            return ""
        case SwapNote(steps):
            return "; ".join(map(_format_swap_step, steps)) or "still fits"
        case SolverFailure(solver_name):
            return f"{solver_name} found no list that fits"
        case _:
            return _format_empty_list_reason(note, money)


def _format_swap_step(step: SwapStep) -> str:
    match step:
        case SwapAction():
            return _SWAP_ACTION_PHRASES[step]
        case GroupDrop(constraint):
            return f"{constraint.name} displaced one"
        case WeightDrop(constraint):
            return f"{constraint.name} displaced {constraint.heaviest_item_phrase}"
        case _:
            assert_never(step)


def _format_empty_list_reason(reason: EmptyListReason, money: Money) -> str:
    match reason:
        case EmptyListCause():
            return _EMPTY_LIST_PHRASES[reason]
        case CartOverBudget(excess):
            return f"the cart is {money.format_amount(excess)} over the budget"
        case AllCandidatesFiltered(constraint):
            return f"every remaining candidate {constraint.rejection_phrase}"
        case AllGroupsFull(constraint):
            return f"the cart has filled every {constraint.group_noun} ({constraint.name})"
        case NoAffordableCandidate(remaining_budget, min_cost, filter_name):
            qualifier = f" at {filter_name}" if filter_name else ""
            return (
                f"the budget leaves {money.format_amount(remaining_budget)}; "
                f"the cheapest candidate{qualifier} is {money.format_amount(min_cost)}"
            )
        case UnmetLinearConstraints(constraint_names, is_proven):
            verb_phrase = "meets" if is_proven else "was found that meets"
            return f"no list {verb_phrase} {' and '.join(constraint_names)}"
        case _:
            assert_never(reason)


def format_violations(violations: Sequence[Violation], money: Money) -> str:
    """Return `violations` as a predicate whose subject is the list, such as "has a product twice"."""
    return join_words([_format_violation_predicate(violation, money) for violation in violations])


def _format_violation_predicate(violation: Violation, money: Money) -> str:
    match violation:
        case Violation(ListRule.LENGTH, item_count, k):
            return f"has {item_count} products where k is {k}"
        case Violation(ListRule.BUDGET, int(total_cost), int(budget)):
            return f"costs {money.format_amount(total_cost)} with a budget of {money.format_amount(budget)}"
        case Violation(ListRule.DISTINCT):
            return "has a product twice"
        case _:
            return f"breaks {violation.rule}"


def create_infeasible_list_error(
    violations: Sequence[Violation], money: Money, solver_name: str | None
) -> InternalError | PluginError:
    """Create the error for a list that failed validation.

    Args:
        violations: The non-empty result of `find_violations`.
        money: Formats the amounts.
        solver_name: The solver that returned the list, or None for the swap.

    Returns:
        A `PluginError` for a user's solver or constraint, and an `InternalError` for a built-in solver or the swap.
    """
    if all(violation.rule == PLUGIN_CONSTRAINT_NAME for violation in violations):
        return PluginError("Your constraint is inconsistent: is_satisfied rejects a list that its other methods allow.")
    subject = "The swap" if solver_name is None else f"Solver {solver_name}"
    clauses = "; ".join(_format_violation_clause(violation, money) for violation in violations)
    message = f"{subject} returned an infeasible list: {clauses}."
    is_built_in = solver_name is None or solver_name in SOLVERS
    return InternalError(message) if is_built_in else PluginError(message)


def _format_violation_clause(violation: Violation, money: Money) -> str:
    match violation:
        case Violation(ListRule.LENGTH, item_count, k):
            return f"item count {item_count} exceeds k = {k}"
        case Violation(ListRule.BUDGET, int(total_cost), int(budget)):
            return (
                f"total cost {money.format_amount(total_cost)} "
                f"exceeds the remaining budget {money.format_amount(budget)}"
            )
        case _:
            return _VIOLATION_CLAUSES.get(violation.rule, f"{violation.rule} is not satisfied")
