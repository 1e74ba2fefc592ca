"""An engine that computes each transition once, since grading and page planning replay the same commands repeatedly."""

from dataclasses import dataclass
from functools import lru_cache

from typing_extensions import override

from tcnbr_tui.simulation.commands import Open, TripCommand
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.state import State
from tcnbr_tui.simulation.trips import Trip

# A cached state takes about 5 KB.
_MAX_TRANSITIONS = 4096
_MAX_OPENINGS = 16


@dataclass(frozen=True)
class _Transition:
    """A cache key. States compare by value, so two students who reach the same cart share its transitions."""

    state: State
    command: Open | TripCommand

    def __hash__(self) -> int:
        # A state is not hashable, because some of its fields are dictionaries.
        state = self.state
        return hash((self.command, state.settings, state.cart, state.manual_lines, state.listing.products))


class CachingEngine(Engine):
    """Shares the loaded scorers of `engine`, so both must be used on one thread."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine.store, engine.progress, create_scorer=lambda spec, *_: engine.get_scorer(spec))
        self._get_next_state = lru_cache(_MAX_TRANSITIONS)(self._apply_transition)
        self._get_opening_state = lru_cache(_MAX_OPENINGS)(super().open_trip)

    @override
    def open_trip(self, settings: Settings, trip: Trip) -> State:
        return self._get_opening_state(settings, trip)

    @override
    def apply(self, state: State, command: Open | TripCommand) -> State:
        return self._get_next_state(_Transition(state, command))

    def _apply_transition(self, transition: _Transition) -> State:
        return super().apply(transition.state, transition.command)
