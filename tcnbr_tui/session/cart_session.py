"""One cart with its recording, and the immutable view of it that screens render."""

from collections import deque
from dataclasses import dataclass

from tcnbr_tui.analysis.budget_effect import BudgetEffect, compute_budget_effect
from tcnbr_tui.analysis.customer_history import CustomerHistory, get_customer_history
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.reporting.records import build_report
from tcnbr_tui.scoring.protocol import Forecast
from tcnbr_tui.scripting.markers import Restart
from tcnbr_tui.scripting.recording import Recording
from tcnbr_tui.simulation.cart import LiveCart
from tcnbr_tui.simulation.commands import Command
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.state import State

_MAX_RECENT_STATES = 200


@dataclass(frozen=True)
class SessionView:
    """A consistent snapshot of everything that a screen renders.

    Attributes:
        engine: An engine for the analysis thread. It is separate from the cart's engine, so that a slow analysis
            never blocks a command.
        state: The cart's current state.
        forecast: The scores behind the current list.
        budget_effect: How the budget changes the current list.
        customer_history: The customer's earlier trips.
        trip_states: The states of the current trip, oldest first.
        recent_states: The states after the latest commands, across trips, newest first.
        can_undo: Whether `Undo` would succeed.
        can_redo: Whether `Redo` would succeed.
    """

    engine: Engine
    state: State
    forecast: Forecast
    budget_effect: BudgetEffect
    customer_history: CustomerHistory
    trip_states: tuple[State, ...]
    recent_states: tuple[State, ...]
    can_undo: bool
    can_redo: bool

    @property
    def store(self) -> Store:
        """The open dataset."""
        return self.engine.store

    def get_reason(self, product: int) -> str:
        """Return the scorer's explanation for `product`, with product names in the current label style."""
        return self.store.catalogue.relabel_text(self.forecast.reason(product), self.state.settings.labels)


class CartSession:
    """A cart and the recording of its commands. Only the command thread may modify it.

    Args:
        data: The dataset options, which the recording stores.
        settings: The cart's initial settings.
        engine: The engine that applies the commands.
    """

    def __init__(self, data: DataSettings, settings: Settings, engine: Engine) -> None:
        self.data = data
        self.settings = settings
        self.engine = engine
        self.cart = LiveCart(engine, settings)
        self.recording = Recording(data, settings)
        self._analysis_engine = engine.clone()
        self._recent_states: deque[State] = deque(maxlen=_MAX_RECENT_STATES)

    def apply(self, command: Command) -> State:
        """Apply `command` to the cart, record it, and return the new state."""
        state = self.cart.apply(command)
        self._recent_states.appendleft(state)
        self.recording.record_event(command, state, build_report(self.engine.store, state, timings=True))
        return state

    def restart(self) -> None:
        """Reset the cart to its initial settings, with no open trip. The recording continues."""
        self.cart.restart()
        self._recent_states.clear()
        self.recording.append_entry(Restart())

    def build_view(self) -> SessionView | None:
        """Return a snapshot of the session, or None if no trip is open."""
        if not self.cart.is_open:
            return None
        state = self.cart.state
        return SessionView(
            engine=self._analysis_engine,
            state=state,
            forecast=self.engine.get_ranking(state).forecast,
            budget_effect=compute_budget_effect(self.engine, state),
            customer_history=get_customer_history(self.engine.store, state.trip),
            trip_states=tuple(self.cart.get_trip_states()),
            recent_states=tuple(self._recent_states),
            can_undo=self.cart.can_undo,
            can_redo=self.cart.can_redo,
        )
