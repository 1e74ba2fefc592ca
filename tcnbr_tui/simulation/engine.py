"""Computes the next state from a state and a command. The app, scripts, evaluation and Python API all use this."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from time import perf_counter
from typing import NamedTuple, Self

from tcnbr_tui.config.choices import Mode, PriceRule, SwapRule
from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import CommandError
from tcnbr_tui.messages import create_infeasible_list_error, format_exclusion_reason
from tcnbr_tui.progress import ProgressCallback, ignore_progress
from tcnbr_tui.scoring.factory import ScorerFactory, create_scorer
from tcnbr_tui.scoring.protocol import Forecast, Scorer
from tcnbr_tui.scoring.registry import ScoringSettings
from tcnbr_tui.selection.builder import build_problem
from tcnbr_tui.selection.exchange import Exchange
from tcnbr_tui.selection.exclusion_reasons import explain_empty_list, get_exclusion_reason
from tcnbr_tui.selection.listing import Listing
from tcnbr_tui.selection.optimise import optimise_list
from tcnbr_tui.selection.problem import Problem
from tcnbr_tui.selection.ranking import Ranking
from tcnbr_tui.selection.solvers.factory import create_solver
from tcnbr_tui.selection.solvers.protocol import Solver
from tcnbr_tui.selection.swap import Swap, build_swap_indexes
from tcnbr_tui.selection.validation import find_violations
from tcnbr_tui.simulation.budgets import resolve_price_rule
from tcnbr_tui.simulation.commands import Choose, Open, Set, TripCommand, Unchoose
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.state import Action, State
from tcnbr_tui.simulation.transitions import apply_command, apply_settings, create_initial_state
from tcnbr_tui.simulation.trips import Trip, resolve_trip

_SWAPPABLE_ACTIONS = (Action.ADD, Action.DISMISS, Action.DELETE)
_TRIP_CACHE_SIZE = 4
COMPARISON_CACHE_SIZE = 12
"""A `cart_cache_size` that holds the previous and the current cart of five modes that advance in lockstep."""


class _OpeningKey(NamedTuple):
    """Everything that the scores of an empty cart depend on."""

    scoring: ScoringSettings
    customer: int
    day: int
    price_rule: PriceRule

    @classmethod
    def from_trip(cls, settings: Settings, trip: Trip) -> Self:
        return cls(settings.scoring, trip.customer, trip.day, resolve_price_rule(settings, trip))


class Engine:
    """Applies commands to states, and caches the scorers, solvers, forecasts and rankings that this requires.

    An engine is not thread-safe; give each thread a `clone`.

    Args:
        store: The data set.
        progress: Receives the progress of slow work, such as training a scorer.
        cart_cache_size: The number of recent carts whose forecast and ranking are cached.
        create_scorer: Instantiates a scorer. It is called once for each spec.
    """

    def __init__(
        self,
        store: Store,
        progress: ProgressCallback = ignore_progress,
        *,
        cart_cache_size: int = 4,
        create_scorer: ScorerFactory = create_scorer,
    ) -> None:
        self.store = store
        self.progress = progress
        self._create_scorer = create_scorer
        self._scorers: dict[ComponentSpec, Scorer] = {}
        self._get_configured_scorer = cache(self._configure_scorer)
        self._get_solver = cache(create_solver)
        self._get_opening_forecast = lru_cache(maxsize=_TRIP_CACHE_SIZE)(self._score_trip)
        self._get_cart_forecast = lru_cache(maxsize=cart_cache_size)(self._rescore_for_cart)
        self._prefetched_openings: dict[_OpeningKey, Forecast] = {}
        self._prefetched_forecasts: dict[tuple[Forecast, tuple[int, ...]], Forecast] = {}
        self._get_ranking = lru_cache(maxsize=cart_cache_size)(partial(Ranking, store))

    def clone(self) -> "Engine":
        """Return an engine for another thread's comparisons, with the same store, callback and scorer factory."""
        return Engine(
            self.store, self.progress, cart_cache_size=COMPARISON_CACHE_SIZE, create_scorer=self._create_scorer
        )

    def open_customer_trip(self, settings: Settings, command: Open, previous_state: State | None = None) -> State:
        """Look up the trip that `command` names, and return its first state.

        Args:
            settings: The settings of the new state.
            command: The customer and the trip.
            previous_state: If `command` selects no customer, supplies them and the outcomes of their other trips.

        Raises:
            CommandError: No customer is given, or the customer or the trip does not exist.
        """
        trip = resolve_trip(self.store, command, None if previous_state is None else previous_state.trip)
        state = self.open_trip(settings, trip)
        if previous_state is None or command.selects_customer:
            return state
        return replace(state, other_trip_outcomes=previous_state.outcomes_by_trip)

    def open_trip(self, settings: Settings, trip: Trip) -> State:
        """Return the first state of `trip`: an empty cart and the opening list."""
        start_time = perf_counter()
        state = self._update_recommendations(create_initial_state(self.store, settings, trip), start_time)
        return _prepare_shopper_action(state)

    def apply(self, state: State, command: Open | TripCommand) -> State:
        """Return the state after `command`, with its recommended list updated and validated.

        Equal states give equal results, which callers may cache.

        Raises:
            CommandError: `command` is invalid in `state`.
            OptionError: A setting is invalid, or the solver does not support it.
            PluginError: A user-defined class failed, or returned an invalid result.
        """
        if isinstance(command, Open):
            return self.open_customer_trip(state.settings, command, state)
        start_time = perf_counter()
        next_state = apply_command(self.store, state, command, self.get_ranking(state))
        if not _should_update_list(command):
            return _prepare_shopper_action(next_state)
        next_state = self._update_recommendations(next_state, start_time, allow_swap=True)
        event = next_state.event
        if event.action is Action.PIN and event.product is not None and event.product not in next_state.pinned:
            raise self._create_pin_error(state, event.product)
        return _prepare_shopper_action(next_state)

    def solve_with_settings(self, state: State, **option_values: object) -> State:
        """Return `state` with `option_values` applied and its list fully re-optimised, even in swap mode."""
        start_time = perf_counter()
        settings = state.settings.replace_values(option_values)
        return self._update_recommendations(apply_settings(self.store, state, settings), start_time)

    def get_scorer(self, spec: ComponentSpec) -> Scorer:
        """Return the scorer for `spec` with its default hyperparameters, creating it on first use."""
        if spec not in self._scorers:
            self._scorers[spec] = self._create_scorer(spec, self.store, self.progress)
        return self._scorers[spec]

    def get_ranking(self, state: State) -> Ranking:
        """Return the ranking for `state`. Scores are conditioned on the cart, except under the paper's swap."""
        settings, trip = state.settings, state.trip
        cart_products: tuple[int, ...] = ()
        if settings.is_rescored_for_cart:
            cart_products = tuple(sorted(line.product for line in state.cart))
        forecast = self._get_cart_forecast(_OpeningKey.from_trip(settings, trip), cart_products)
        return self._get_ranking(forecast, settings.selection, state.price_list.rule)

    def prefetch_openings(self, variants: Sequence[Settings], trips: Sequence[Trip]) -> None:
        """Score the empty carts of a few `trips` in a row, which is faster than alternating with the solver.

        This only saves time, and skips the variants whose scorer may not be called ahead.
        """
        keys = [
            _OpeningKey.from_trip(settings, trip)
            for settings in variants
            if settings.scoring.allows_prefetch
            for trip in trips
        ]
        self._prefetched_openings = {key: self._score_trip(key) for key in dict.fromkeys(keys)}

    def prefetch_replay(self, state: State) -> None:
        """Score the carts that replaying the rest of the receipt will reach, in one batch.

        This only saves time, and does nothing where the carts are not known in advance.
        """
        settings, trip = state.settings, state.trip
        if not (settings.is_replay and settings.is_rescored_for_cart) or settings.simulated_removal_rate:
            return
        products = [line.product for line in (*state.cart, *state.pending_lines)]
        carts = [tuple(sorted(products[:length])) for length in range(len(state.cart) + 1, len(products) + 1)]
        opening_forecast = self._get_opening_forecast(_OpeningKey.from_trip(settings, trip))
        if carts and (opening_forecast, carts[-1]) not in self._prefetched_forecasts:
            forecasts = zip(carts, opening_forecast.given_many(carts), strict=True)
            self._prefetched_forecasts = {(opening_forecast, cart): forecast for cart, forecast in forecasts}

    def build_problem(self, state: State) -> Problem:
        """Build the unreduced optimisation problem for `state`."""
        return build_problem(self.get_ranking(state), state.request)

    def _configure_scorer(self, scoring: ScoringSettings) -> Scorer:
        scorer = self.get_scorer(scoring.scorer)
        if scoring.hyperparameters is None:
            return scorer
        return scorer.replace_hyperparameters(scoring.hyperparameters)

    def _score_trip(self, key: _OpeningKey) -> Forecast:
        if key in self._prefetched_openings:
            return self._prefetched_openings[key]
        history = self.store.get_history(key.day).apply_price_rule(key.price_rule)
        return self._get_configured_scorer(key.scoring).score(history, key.customer)

    def _rescore_for_cart(self, key: _OpeningKey, cart_products: tuple[int, ...]) -> Forecast:
        opening_forecast = self._get_opening_forecast(key)
        if not cart_products:
            return opening_forecast
        prefetched_forecast = self._prefetched_forecasts.get((opening_forecast, cart_products))
        return opening_forecast.given(cart_products) if prefetched_forecast is None else prefetched_forecast

    def _update_recommendations(self, state: State, start_time: float, *, allow_swap: bool = False) -> State:
        """Select and validate a new list, and update the fields of `state` that depend on it."""
        ranking, request = self.get_ranking(state), state.list_request
        solver = self._get_solver(state.settings.solver)
        solve_start_time = perf_counter()
        listing = _select_list(state, ranking, solver, allow_swap=allow_swap)
        solve_ms = 1000 * (perf_counter() - solve_start_time)

        violations = find_violations(listing.items, ranking, request)
        if violations:
            solver_name = None if listing.is_swapped else solver.name
            raise create_infeasible_list_error(violations, self.store.money, solver_name)
        if not listing.items:
            empty_list_reason = explain_empty_list(ranking, request, is_proven=listing.is_optimal)
            if empty_list_reason is not None:
                listing = listing._replace(note=empty_list_reason)
        if state.settings.mode.is_baseline:
            listing = listing._replace(is_optimal=False)

        forecast, scores = ranking.forecast, [item.score for item in listing.items]
        listed_products = listing.products
        has_adds = bool(state.add_outcomes or state.simulated_adds)
        event = state.event.attach_list_diff(state.listing, listing, request.remaining_budget)
        event_ms = 1000 * (perf_counter() - start_time)
        return replace(
            state,
            listing=listing,
            hit_probability=forecast.estimate_hit_probability(scores),
            listed_probabilities=tuple(map(forecast.share, scores)) if forecast.basket_shares else (),
            pinned=tuple(product for product in state.pinned if product in listed_products),
            opening_products=state.opening_products if has_adds else listed_products,
            event=event._replace(swap=listing.substitution, solve_ms=solve_ms, event_ms=event_ms),
        )

    def _create_pin_error(self, state: State, product: int) -> CommandError:
        reason = get_exclusion_reason(self.get_ranking(state), state.request._replace(pinned=(product,)), product)
        if state.settings.mode == Mode.NONE:
            cause = "has no list to be on in the mode none"
        elif reason is None:
            cause = "is infeasible given the budget, the constraints and the other pins"
        else:
            cause = format_exclusion_reason(reason)
        label = self.store.catalogue.get_label(product, state.settings.labels)
        return CommandError(f"{label} cannot be pinned: it {cause}.")


def _prepare_shopper_action(state: State) -> State:
    """Return `state` with its next action cached, so that a user's shopper fails in a command and not in a screen."""
    if not state.settings.is_replay:
        _ = state.next_shopper_action
    return state


def _should_update_list(command: TripCommand) -> bool:
    if isinstance(command, Set):
        return Settings.is_list_affected_by(command.option)
    return not isinstance(command, Choose | Unchoose)


def _select_list(state: State, ranking: Ranking, solver: Solver, *, allow_swap: bool) -> Listing:
    """Swap after a cart event in swap mode, and otherwise run `solver` for the mode's request."""
    event, settings = state.event, state.settings
    if settings.mode == Mode.NONE:
        return Listing(objective=ranking.objective)
    is_swap_mode = settings.mode == Mode.SWAP
    if allow_swap and is_swap_mode and event.action in _SWAPPABLE_ACTIONS and event.product is not None:
        swap_class = Exchange if settings.swap_rule == SwapRule.EXCHANGE else Swap
        swap = swap_class(ranking, state.request, state.listing)
        if event.action is not Action.DELETE:
            return swap.apply_add_or_dismiss(event.product)
        if isinstance(swap, Exchange):
            return swap.apply_delete(event.product, event.amount)
        return swap.apply_delete(event.product)
    listing = optimise_list(ranking, state.list_request, solver, settings.seed, state.listing.products)
    if is_swap_mode:
        # Build the indexes now, so that the first swap is as fast as the later ones.
        build_swap_indexes(ranking)
    return listing
