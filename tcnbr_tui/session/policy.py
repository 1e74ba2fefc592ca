"""The session behaviour that differs between a local user and a web client."""

from pathlib import Path
from typing import Protocol

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.sources import open_store
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.progress import ProgressCallback
from tcnbr_tui.session.cart_session import CartSession
from tcnbr_tui.session.events import EventCallback
from tcnbr_tui.simulation.commands import Command
from tcnbr_tui.simulation.engine import Engine


class SessionPolicy(Protocol):
    """Hooks that `SessionManager` calls. The methods run on the command thread."""

    @property
    def allows_prefetch(self) -> bool:
        """Whether idle time may be used to score trips in advance."""

    def create_engine(self, data: DataSettings, store: Store | None, progress: ProgressCallback) -> Engine:
        """Return an engine for the dataset that `data` describes.

        Args:
            data: The dataset options.
            store: The dataset, if it is already open.
            progress: Receives the progress of loading and training.
        """

    def authorize_command(self, command: Command) -> None:
        """Check a user's `command` before it is applied.

        Raises:
            AccessError: If this user may not run the command.
        """

    def persist_session(self, session: CartSession, publish_event: EventCallback) -> None:
        """Store the recording of `session`, after a command or a submitted answer.

        Raises:
            OutputError: If the recording cannot be written.
        """


class LocalSessionPolicy:
    """The `SessionPolicy` for a user at their own terminal, who may run any command.

    Args:
        autosave: Whether to write each recording to the user's state directory.

    Attributes:
        autosave_paths: The recordings written so far, oldest first.
    """

    allows_prefetch = True

    def __init__(self, *, autosave: bool) -> None:
        self._autosave = autosave
        self.autosave_paths: list[Path] = []

    def create_engine(self, data: DataSettings, store: Store | None, progress: ProgressCallback) -> Engine:
        """Return a new engine, opening the dataset unless `store` is given."""
        if store is None:
            store = open_store(progress=progress, **data.format_values())
        return Engine(store, progress)

    def authorize_command(self, command: Command) -> None:
        """Allow every command."""

    def persist_session(self, session: CartSession, publish_event: EventCallback) -> None:
        """Update the autosave file of `session`, if autosave is enabled."""
        if not self._autosave:
            return
        session.recording.autosave()
        path = session.recording.autosave_path
        if path is not None and path not in self.autosave_paths:
            self.autosave_paths.append(path)
