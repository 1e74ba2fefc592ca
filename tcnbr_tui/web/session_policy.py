"""The policy that adapts a session manager to a remote, untrusted client, and that keeps the client's own cart."""

from collections.abc import Mapping
from pathlib import PureWindowsPath

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import AccessError, OutputError
from tcnbr_tui.progress import ProgressCallback
from tcnbr_tui.scripting.instructions import ScriptLine, Steps
from tcnbr_tui.scripting.loader import is_data_option, parse_script, prepare_script
from tcnbr_tui.session.cart_session import CartSession
from tcnbr_tui.session.events import EventCallback, NotificationPosted
from tcnbr_tui.session.manager import SessionManager
from tcnbr_tui.simulation.commands import Command, Set, Step
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.web.client_store import ClientStore, Document
from tcnbr_tui.web.config import ServerConfig
from tcnbr_tui.web.validation import authorize_command

MAX_COMMANDS_PER_WORKER = 20_000
"""Bounds the event log, which a worker keeps in a temporary file."""


class WebSessionPolicy:
    """A `SessionPolicy` that uses preloaded engines, restricts commands and stores the client's own cart.

    Args:
        config: What the server offers.
        engines: An engine for each data set in `config.stores`.
        store: The client's durable state.
    """

    def __init__(self, config: ServerConfig, engines: Mapping[DataSettings, Engine], store: ClientStore) -> None:
        self._config = config
        self._engines = engines
        self._store = store
        self._own_cart_settings = config.settings
        self._command_count = 0
        self._has_save_failed = False

    @property
    def allows_prefetch(self) -> bool:
        """False: workers share the cores, so speculative work would delay other clients."""
        return False

    def create_engine(self, data: DataSettings, store: Store | None, progress: ProgressCallback) -> Engine:
        """Return the preloaded engine for `data`. A worker never reads a data file."""
        return self._engines[data]

    def authorize_command(self, command: Command) -> None:
        """Reject `command` if it selects a component that this server does not allow, or exceeds the command limit."""
        self._command_count += 1
        if self._command_count > MAX_COMMANDS_PER_WORKER:
            raise AccessError(f"This session has reached its limit of {MAX_COMMANDS_PER_WORKER:,} actions. Quit it.")
        authorize_command(command, self._config.allowed_components)

    def persist_session(self, session: CartSession, publish_event: EventCallback) -> None:
        """Store the recording if `session` is the client's own cart. Only the first of a run of failures is shown."""
        # Compared by identity, since a lesson, whose runner stores its recording, can have equal settings.
        if session.settings is not self._own_cart_settings:
            return
        try:
            self._store.save_document(Document.CART, session.recording.format_script())
        except OutputError as error:
            if not self._has_save_failed:
                publish_event(NotificationPosted(str(error)))
            self._has_save_failed = True
        else:
            self._has_save_failed = False

    def restore_own_cart(self, manager: SessionManager) -> None:
        """Replay the stored cart, if any, which also rebuilds its undo history. Command thread only.

        Raises:
            UserError: If a line fails, as when the restarted server no longer allows its scorer. The cart then has
                the lines before it.
        """
        script_text = self._store.load_document(Document.CART)
        if script_text is None:
            return
        config = self._config
        cart_lines = (line for line in parse_script(script_text, "") if not is_data_option(line.instruction))
        lines = list(map(self._resolve_score_file, cart_lines))
        trusted_names = [component.name for component in config.allowed_components]
        script = prepare_script(lines, config.settings, trusted_names=trusted_names)
        for option_name, value in script.settings.format_values().items():
            authorize_command(Set(option_name, value), config.allowed_components)

        self._own_cart_settings = script.settings
        session = manager.start_session(config.data, script.settings)
        for _, instruction in script.lines:
            command = Step() if instruction == Steps(1) else instruction
            if isinstance(command, Command):
                authorize_command(command, config.allowed_components)
                session.apply(command)

    def _resolve_score_file(self, line: ScriptLine) -> ScriptLine:
        """Undo the recording's conversion of a score file's short name to an absolute path."""
        instruction = line.instruction
        if not isinstance(instruction, Set) or instruction.option != "scorer":
            return line
        recorded_path = PureWindowsPath(str(instruction.value))
        for short_name in self._config.score_files:
            if recorded_path.root and recorded_path.name == PureWindowsPath(short_name).name:
                return ScriptLine(line.location, Set("scorer", short_name))
        return line
