"""The mutable wrapper around the immutable states: the current state, with undo and redo."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from tcnbr_tui.errors import CommandError
from tcnbr_tui.simulation.commands import Command, Open, Redo, Undo
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.state import Action, Event, State
from tcnbr_tui.simulation.trips import NO_CUSTOMER_MESSAGE

MAX_UNDO_DEPTH = 1000


class LiveCart:
    """Holds the current state and its undo history. It has no state until the first `Open` command.

    Args:
        engine: Computes each new state.
        settings: The settings of the first trip, and of the first trip after each `restart`.
    """

    def __init__(self, engine: Engine, settings: Settings) -> None:
        self.engine = engine
        self._initial_settings = settings
        self._history: deque[State] = deque(maxlen=MAX_UNDO_DEPTH + 1)
        self._redo_stack: list[State] = []
        # Equal to the last state of `_history`, except that its event may be an undo or a redo.
        self._current_state: State | None = None

    @property
    def is_open(self) -> bool:
        """Whether a trip has been opened."""
        return self._current_state is not None

    @property
    def can_undo(self) -> bool:
        """Whether `Undo` would succeed."""
        return len(self._history) > 1

    @property
    def can_redo(self) -> bool:
        """Whether `Redo` would succeed."""
        return bool(self._redo_stack)

    @property
    def state(self) -> State:
        """The current state. Raises `UserError` unless a trip is open."""
        if self._current_state is None:
            raise CommandError(NO_CUSTOMER_MESSAGE)
        return self._current_state

    def apply(self, command: Command) -> State:
        """Apply `command` and return the new state.

        Raises:
            TcnbrError: The command failed. The cart is unchanged.
        """
        if isinstance(command, Undo | Redo):
            self._current_state = self._apply_undo_or_redo(command)
            return self._current_state
        if isinstance(command, Open) and not self.is_open:
            self._current_state = self.engine.open_customer_trip(self._initial_settings, command)
        else:
            self._current_state = self.engine.apply(self.state, command)
        self._history.append(self._current_state)
        self._redo_stack.clear()
        return self._current_state

    @contextmanager
    def roll_back_on_error(self) -> Iterator[None]:
        """Restore the state and the undo history if the block raises."""
        checkpoint = (self._current_state, self._history.copy(), self._redo_stack.copy())
        try:
            yield
        except BaseException:
            self._current_state, self._history, self._redo_stack = checkpoint
            raise

    def restart(self, settings: Settings | None = None) -> None:
        """Close the trip, clear the undo history and return to the initial settings, which `settings` may replace."""
        self._initial_settings = settings or self._initial_settings
        self._history.clear()
        self._redo_stack.clear()
        self._current_state = None

    def get_trip_states(self) -> list[State]:
        """Return the open trip's states, oldest first, without undone states or any beyond `MAX_UNDO_DEPTH`."""
        trip_states = []
        for state in reversed(self._history):
            trip_states.append(state)
            if state.event.action is Action.OPEN:
                break
        return trip_states[::-1]

    def _apply_undo_or_redo(self, command: Undo | Redo) -> State:
        previous_listing = self.state.listing
        action = Action.UNDO if isinstance(command, Undo) else Action.REDO
        if action is Action.UNDO and self.can_undo:
            self._redo_stack.append(self._history.pop())
        elif action is Action.REDO and self.can_redo:
            self._history.append(self._redo_stack.pop())
        else:
            raise CommandError(f"There is nothing to {action}.")
        restored_state = self._history[-1]
        event = Event(action, command).attach_list_diff(previous_listing, restored_state.listing, None)
        return replace(restored_state, event=event)
