"""Small evaluations that finish within seconds: over one customer's trips, or over a sample of the customers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tcnbr_tui.analysis.paired_comparison import PairedComparison
from tcnbr_tui.config.choices import BudgetPolicy
from tcnbr_tui.config.evaluation import EvaluationProtocol, EvaluationSettings
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.evaluation.figures import build_paper_figure
from tcnbr_tui.evaluation.runner import run_evaluation
from tcnbr_tui.evaluation.simulation import SIMULATION_MODES
from tcnbr_tui.progress import ProgressCallback
from tcnbr_tui.reporting.charts import Chart
from tcnbr_tui.simulation.commands import Step
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.state import State
from tcnbr_tui.simulation.trips import find_trip

MAX_REPLAY_EVENTS = 500
FIGURE_SAMPLE_SIZE = 200
CHANGE_SAMPLE_SIZE = 300
# Opening a trip aggregates the sales up to a new day, which takes about as long as this many steps.
_EVENTS_PER_OPENING = 3
_LIVE_SAMPLE_DIVISOR = 3
# These options do not affect a trip's opening list, so comparing them requires a live evaluation.
_LIVE_ONLY_OPTIONS = frozenset(
    {"mode", "scope", "second-thoughts", "swap-rule", "shopper", "forget-rate", "substitute-rate", "impulse-rate"}
)
_FIGURE_METRICS = "budget_usage,list_length"
_OPENING_METRIC_KEYS = ("recall", "precision", "list_length", "within_budget", "optimal", "budget_error")
_REPLAY_METRIC_KEYS = ("hit_rate", "optimum_share", "churn")
_SIMULATION_METRIC_KEYS = ("spend", "cart_margin", "over_budget", "checkout_deletes", "list_adds")

# One customer's trips.


def get_latest_trip_numbers(store: Store, customer: int) -> range:
    """Return the numbers of the customer's latest trips, up to a total of `MAX_REPLAY_EVENTS` events.

    The last trip is always included. A guest has none.
    """
    event_counts = store.purchases.get_trip_sizes(store.get_customer_trips(customer)) + _EVENTS_PER_OPENING
    trip_count = max(int((event_counts[::-1].cumsum() <= MAX_REPLAY_EVENTS).sum()), 1)
    return range(1, len(event_counts) + 1)[-trip_count:]


def replay_customer_trips(engine: Engine, state: State, first_trip_number: int = 1) -> Iterator[State]:
    """Replay each of the customer's trips from `first_trip_number` on, and yield its final state."""
    for number in range(first_trip_number, state.trip.trip_count + 1):
        trip = find_trip(engine.store, state.trip.customer, number)
        *_, final_state = iter_replay_states(engine, engine.open_trip(state.settings, trip))
        yield final_state


def iter_replay_states(engine: Engine, state: State) -> Iterator[State]:
    """Yield `state`, and then the state after each remaining step."""
    yield state
    engine.prefetch_replay(state)
    while not state.is_trip_finished:
        state = engine.apply(state, Step())
        yield state


# The paper's figure, on a sample.


class SampleFigure(NamedTuple):
    """The charts of the paper's Figure 1, and the size of the sample behind them."""

    customer_count: int
    charts: list[Chart]


def build_sample_figure(store: Store, settings: Settings, progress: ProgressCallback) -> SampleFigure:
    """Evaluate `settings` on up to `FIGURE_SAMPLE_SIZE` customers, and chart the result."""
    evaluation_settings = EvaluationSettings(
        protocol=EvaluationProtocol.ALL, sample=FIGURE_SAMPLE_SIZE, jobs=1, metrics=_FIGURE_METRICS
    )
    result = run_evaluation(store, [settings], evaluation_settings, progress).results[0]
    return SampleFigure(len(result.metric_values["list_length"]), build_paper_figure(result))


# The effect of the last change of settings, on a sample.


class SettingsChange(NamedTuple):
    """Two settings to evaluate on the same customers."""

    before: Settings
    after: Settings

    @property
    def differences(self) -> dict[str, tuple[str, str]]:
        """The formatted old and new value of each option that differs, by option name."""
        old_values, new_values = self.before.format_values(), self.after.format_values()
        return {name: (old_values[name], value) for name, value in new_values.items() if old_values[name] != value}


def find_last_change(settings_history: Iterable[Settings]) -> SettingsChange:
    """Return the last change in `settings_history`, which is ordered newest first. Display options are ignored.

    If there was no change, the result compares the current budget with none, or `auto` with a current `none`.
    """
    current_settings, *earlier_settings = map(reset_presentation_options, settings_history)
    for settings in earlier_settings:
        if settings != current_settings:
            return SettingsChange(settings, current_settings)
    baseline_budget = BudgetPolicy.AUTO if current_settings.budget == BudgetPolicy.NONE else BudgetPolicy.NONE
    return SettingsChange(replace(current_settings, budget=baseline_budget), current_settings)


def reset_presentation_options(settings: Settings) -> Settings:
    """Return `settings` with the default labels and `reveal`. The shopper's options, which affect a trip, remain."""
    return replace(settings, labels=Settings.labels, reveal=Settings.reveal)


def create_change_comparison(store: Store, change: SettingsChange) -> PairedComparison:
    """Return the comparison of the two settings of `change`: of opening lists, unless only a live trip can differ."""
    if not change.differences.keys() <= _LIVE_ONLY_OPTIONS:
        return PairedComparison(store, change, _OPENING_METRIC_KEYS, CHANGE_SAMPLE_SIZE, is_live=False)
    is_replay = change.before.is_replay and change.after.is_replay
    metric_keys = _REPLAY_METRIC_KEYS + (_OPENING_METRIC_KEYS if is_replay else _SIMULATION_METRIC_KEYS)
    return PairedComparison(store, change, metric_keys, _get_live_sample_size(), is_live=True)


# The simulated test of all modes, on a sample.


def build_mode_variants(settings: Settings) -> tuple[Settings, ...]:
    """Return `settings` in each mode of `simulate`. The reactive shopper replaces the replay, but not a user's."""
    settings = reset_presentation_options(settings)
    if settings.is_replay:
        settings = settings.replace_values({"shopper": "reactive"})
    return tuple(replace(settings, mode=mode) for mode in SIMULATION_MODES)


def create_mode_comparison(store: Store, variants: Sequence[Settings]) -> PairedComparison:
    """Return the comparison of the `variants` that `build_mode_variants` returned."""
    return PairedComparison(store, variants, _SIMULATION_METRIC_KEYS, _get_live_sample_size(), is_live=True)


def _get_live_sample_size() -> int:
    return CHANGE_SAMPLE_SIZE // _LIVE_SAMPLE_DIVISOR
