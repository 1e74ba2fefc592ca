"""Steps through the replay on a timer."""

from typing import Any

from textual.app import App
from textual.timer import Timer

from tcnbr_tui.session.command_factories import create_step_command, is_replay_finished
from tcnbr_tui.session.manager import SessionManager
from tcnbr_tui.simulation.commands import Command
from tcnbr_tui.simulation.state import State

# In steps per second.
_SPEEDS = (0.25, 0.5, 1, 2, 4, 8, 16)


class ReplayPlayer:
    """Submits steps to `manager` at an adjustable rate, using a timer of `app`."""

    def __init__(self, app: App[Any], manager: SessionManager) -> None:
        self._app = app
        self._manager = manager
        self._timer: Timer | None = None
        self._speed_index = _SPEEDS.index(1)

    @property
    def is_playing(self) -> bool:
        """Whether the timer is running."""
        return self._timer is not None

    @property
    def steps_per_second(self) -> float:
        """The current speed."""
        return _SPEEDS[self._speed_index]

    def start(self) -> None:
        """Start the timer, or restart it if it is running."""
        self.stop()
        self._timer = self._app.set_interval(1 / self.steps_per_second, self._submit_step)

    def stop(self) -> None:
        """Stop the timer if it is running."""
        if self._timer is not None:
            self._timer.stop()
        self._timer = None

    def adjust_speed(self, offset: int) -> None:
        """Move `offset` entries along the list of speeds, stopping at either end."""
        self._speed_index = min(max(self._speed_index + offset, 0), len(_SPEEDS) - 1)
        if self.is_playing:
            self.start()

    def _submit_step(self) -> None:
        # Skip the tick behind a slow solve, so that steps do not accumulate, and while a dialog is open.
        if not self._manager.has_pending_jobs and not self._app.screen.is_modal:
            self._manager.submit_command(_create_step_unless_finished)


def _create_step_unless_finished(state: State) -> Command | None:
    return None if is_replay_finished(state) else create_step_command(state)
