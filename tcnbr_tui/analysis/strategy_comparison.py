"""Applies the same cart events to three modes: re-optimisation, the swap, and a baseline."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tcnbr_tui.analysis.list_slots import update_slots
from tcnbr_tui.config.choices import Mode
from tcnbr_tui.errors import CommandError
from tcnbr_tui.selection.objective import POINT
from tcnbr_tui.simulation.commands import Redo, Set, Undo
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.state import State


class StrategyResult(NamedTuple):
    """One strategy's list after one event."""

    state: State
    value: int
    """The list's value in the first strategy's problem, so that the values are comparable."""
    total_churn: int
    """The number of products inserted into the list since the trip was opened."""
    slots: list[int]
    """The listed products in display order."""


class ComparisonStep(NamedTuple):
    """The results of all strategies after one event."""

    source_state: State
    """The state of the user's cart after the event."""
    results: tuple[StrategyResult, ...]
    """Of re-optimisation, the swap and the baseline, in that order."""

    @property
    def swap_gap(self) -> float:
        """The points that the swap loses to re-optimisation, rounded to the one decimal place that is displayed."""
        optimal_result, swap_result, _ = self.results
        return round((optimal_result.value - swap_result.value) / POINT, 1)


def compare_strategies(
    engine: Engine, trip_states: Sequence[State], cached_steps: Sequence[ComparisonStep] = ()
) -> Iterator[ComparisonStep]:
    """Yield a step for each of `trip_states`. The baseline is the last state's mode if that is one, or else `top-k`.

    Args:
        engine: Solves the strategies' lists.
        trip_states: The states of the trip so far, without any that were undone.
        cached_steps: An earlier result. A step is reused if its source is the identical state at the same index.
    """
    current_mode = trip_states[-1].settings.mode
    modes = (Mode.REOPTIMISE, Mode.SWAP, current_mode if current_mode.is_baseline else Mode.TOP_K)
    if cached_steps and tuple(result.state.settings.mode for result in cached_steps[0].results) != modes:
        cached_steps = ()
    step = None
    for index, source_state in enumerate(trip_states):
        if index < len(cached_steps) and cached_steps[index].source_state is source_state:
            step = cached_steps[index]
        else:
            step = _compute_step(engine, modes, source_state, step)
        yield step


def _compute_step(
    engine: Engine, modes: Sequence[Mode], source_state: State, previous_step: ComparisonStep | None
) -> ComparisonStep:
    states, churn_totals, slot_orders = [], [], []
    for index, mode in enumerate(modes):
        overrides: dict[str, object] = {"mode": mode.value, "solver": "cp-sat"}
        if previous_step is None:
            state = engine.solve_with_settings(source_state, **overrides)
            total_churn, slots = 0, list(state.listing.products)
        else:
            previous_result = previous_step.results[index]
            state = _apply_source_event(engine, previous_result.state, source_state, overrides)
            total_churn = previous_result.total_churn + len(set(state.listing.products) - set(previous_result.slots))
            slots = update_slots(previous_result.slots, state)
        states.append(state)
        churn_totals.append(total_churn)
        slot_orders.append(slots)
    problem = engine.build_problem(states[0])
    values = [problem.compute_value(problem.revalue_items(state.listing.items)) for state in states]
    return ComparisonStep(source_state, tuple(map(StrategyResult, states, values, churn_totals, slot_orders)))


def _apply_source_event(engine: Engine, state: State, source_state: State, overrides: dict[str, object]) -> State:
    """Apply the command that produced `source_state` to one strategy's `state`."""
    command = source_state.event.command
    if isinstance(command, Set) and Settings.is_list_affected_by(command.option):
        settings = source_state.settings.replace_values(overrides)
        # A change to an overridden option, such as the mode, must not give the swap a full solve.
        if settings == state.settings:
            return state
        return engine.solve_with_settings(state, **settings.format_values())
    assert not isinstance(command, Undo | Redo), "trip_states must not contain undo or redo events."
    try:
        return engine.apply(state, command)
    except CommandError:
        # A pin that is feasible for the user's list may be infeasible for this strategy.
        return state
