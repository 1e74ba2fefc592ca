"""Explains why a product is or is not listed, by solving the cart's problem again with one change."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tcnbr_tui.selection.builder import build_problem, clamp_budget
from tcnbr_tui.selection.exclusion_reasons import ExclusionReason, get_exclusion_reason
from tcnbr_tui.selection.listing import Listing
from tcnbr_tui.selection.optimise import solve_with_pins
from tcnbr_tui.selection.problem import UNLIMITED
from tcnbr_tui.selection.solvers.factory import create_solver
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.state import State

_INFEASIBLE_VALUE = -1
_STEP_GROWTH_FACTOR = 8


class CounterfactualSolver:
    """Solves one cart's problem exactly with another budget, or with one product required or excluded.

    Every solve uses the same item values, so the results are comparable. The cart's pins still apply.
    """

    def __init__(self, engine: Engine, state: State) -> None:
        self.ranking = engine.get_ranking(state)
        self.remaining_budget = UNLIMITED if state.remaining_budget is None else min(state.remaining_budget, UNLIMITED)
        self._problem = build_problem(self.ranking, state.request._replace(remaining_budget=UNLIMITED))
        self._pinned = state.pinned

    def find_optimal_list(
        self, remaining_budget: int, *, required_product: int | None = None, excluded_product: int | None = None
    ) -> Listing | None:
        """Return the optimal list under these conditions, or None if no list is feasible."""
        budget_limit, *other_limits = self._problem.limits
        limits = (budget_limit._replace(bound=clamp_budget(remaining_budget)), *other_limits)
        problem = replace(self._problem, limits=limits)
        if excluded_product is not None:
            problem = problem.select_items(problem.items.product != excluded_product)
        pinned = [product for product in self._pinned if product not in (required_product, excluded_product)]
        if required_product is not None:
            pinned.insert(0, required_product)
        solution = solve_with_pins(problem, pinned, create_solver("cp-sat"))
        return None if solution.items is None else Listing(solution.items, solution.is_proven)

    def compute_value(self, listing: Listing | None) -> int:
        """Return the objective value of `listing`, or -1 for None, which is below that of any feasible list."""
        return _INFEASIBLE_VALUE if listing is None else self._problem.compute_value(listing.items)

    def revalue_listing(self, listing: Listing) -> Listing:
        """Return `listing` with this solver's item values."""
        return listing._replace(items=self._problem.revalue_items(listing.items))


@dataclass(frozen=True)
class CounterfactualDiff:
    """The change from the optimal list to the best list that makes the opposite decision on one product."""

    value_loss: int
    optimal_value: int
    removed_products: tuple[int, ...]
    """Neither this nor `added_products` includes the product being explained."""
    added_products: tuple[int, ...]


@dataclass(frozen=True)
class Explanation:
    """Why one product is or is not on the cart's list."""

    product: int
    is_listed: bool
    rank: int | None
    """The 1-based rank by score among the eligible products, or None without a score."""
    score_reason: str
    """The scorer's explanation of the score."""
    exclusion_reason: ExclusionReason | None = None
    """What excludes the product at any budget. If it is set, the fields below keep their defaults."""
    is_in_optimum: bool = False
    """Differs from `is_listed` only if the swap, a baseline mode or an inexact solver produced the list."""
    diff: CounterfactualDiff | None = None
    """None if the opposite decision makes the problem infeasible."""
    is_searching: bool = False
    """Whether the search for `min_budget` is still in progress."""
    min_budget: int | None = None
    """The lowest budget at which every optimal list contains the product, or None if there is none."""


def iter_explanations(engine: Engine, state: State, product: int) -> Iterator[Explanation]:
    """Yield intermediate explanations of `product` between solves, and finally the complete one."""
    solver = CounterfactualSolver(engine, state)
    ranking = solver.ranking
    explanation = Explanation(
        product=product,
        is_listed=product in state.listing.products,
        rank=ranking.get_rank(product, state.request.excluded),
        score_reason=engine.store.catalogue.relabel_text(ranking.forecast.reason(product), state.settings.labels),
    )
    if not explanation.is_listed:
        exclusion_reason = get_exclusion_reason(ranking, state.request, product)
        if exclusion_reason is not None:
            yield replace(explanation, exclusion_reason=exclusion_reason)
            return

    # `max` returns its first argument in a tie, so the displayed list is preferred among equal optima.
    displayed_listing = solver.revalue_listing(state.listing)
    solved_listing = solver.find_optimal_list(solver.remaining_budget)
    # A baseline's list may exceed the budget, so it is no candidate.
    candidates = [solved_listing] if state.settings.mode.is_baseline else [displayed_listing, solved_listing]
    optimum = max(candidates, key=solver.compute_value) or Listing()
    is_in_optimum = product in optimum.products
    if is_in_optimum:
        alternative = solver.find_optimal_list(solver.remaining_budget, excluded_product=product)
    else:
        alternative = solver.find_optimal_list(solver.remaining_budget, required_product=product)
    diff = None if alternative is None else _compute_diff(solver, optimum, alternative, product)
    explanation = replace(explanation, is_in_optimum=is_in_optimum, diff=diff)

    if not explanation.is_listed:
        for remaining_budget in _search_min_remaining_budget(solver, product):
            yield replace(explanation, is_searching=True)
            if remaining_budget is not None:
                explanation = replace(explanation, min_budget=remaining_budget + state.committed_budget)
    yield explanation


def _compute_diff(
    solver: CounterfactualSolver, optimum: Listing, alternative: Listing, explained_product: int
) -> CounterfactualDiff:
    optimal_value = solver.compute_value(optimum)
    omitted_products = {explained_product} | (set(optimum.products) & set(alternative.products))
    return CounterfactualDiff(
        value_loss=optimal_value - solver.compute_value(alternative),
        optimal_value=optimal_value,
        removed_products=tuple(product for product in optimum.products if product not in omitted_products),
        added_products=tuple(product for product in alternative.products if product not in omitted_products),
    )


def _search_min_remaining_budget(solver: CounterfactualSolver, product: int) -> Iterator[int | None]:
    """Yield None before each solve, so that the caller can cancel, and finally the result if there is one.

    Membership of the optimum is not monotonic in the budget, so one bisection would be wrong. The optimal values with
    and without the product are each monotonic, however. Each round finds the lowest budget at which a list with the
    product exceeds the current optimum without it, and the search ends when that budget no longer increases.
    """
    unlimited_listing = solver.find_optimal_list(UNLIMITED, required_product=product)
    budget = solver.ranking.prices.item(product)
    while True:
        yield None
        value_without_product = solver.compute_value(solver.find_optimal_list(budget, excluded_product=product))
        if unlimited_listing is None or solver.compute_value(unlimited_listing) <= value_without_product:
            return

        # Exponential search, then bisection. `low` is insufficient and `high` is sufficient.
        low, high, step = budget - 1, unlimited_listing.cost, 1
        while low + 1 < high:
            yield None
            trial_budget = min(low + step, (low + high) // 2)
            listing = solver.find_optimal_list(trial_budget, required_product=product)
            if listing is not None and solver.compute_value(listing) > value_without_product:
                high = listing.cost
            else:
                low = trial_budget
                step *= _STEP_GROWTH_FACTOR
        if high <= budget:
            yield budget
            return
        budget = high
