"""Executes script lines one at a time as another program sends them, for `replay --stream`."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import BinaryIO

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import ScriptError, UserError
from tcnbr_tui.scripting.component_allowlist import authorize_components
from tcnbr_tui.scripting.formatter import CURRENT_FORMAT
from tcnbr_tui.scripting.instructions import Format, Instruction, InvalidLine, ScriptLine, Task, TaskClause
from tcnbr_tui.scripting.loader import MAX_LINE_LENGTH, ScriptDefaults, is_data_option, parse_source_line
from tcnbr_tui.scripting.migrations import get_migration
from tcnbr_tui.scripting.runner import ScriptEvent, ScriptRunner
from tcnbr_tui.simulation.cart import LiveCart
from tcnbr_tui.simulation.commands import Open, Set
from tcnbr_tui.simulation.engine import Engine

# A UTF-8 character has at most four bytes, so a longer line certainly exceeds `MAX_LINE_LENGTH`.
_MAX_LINE_BYTES = 4 * MAX_LINE_LENGTH + 8


def iter_input_lines(file: BinaryIO) -> Iterator[bytes]:
    """Yield each line as soon as it is complete. An overlong line is truncated, which bounds the memory."""
    while line := file.readline(_MAX_LINE_BYTES):
        chunk = line
        while chunk and not chunk.endswith(b"\n"):
            chunk = file.readline(_MAX_LINE_BYTES)
        yield line


class ScriptStream:
    """A cart that is driven line by line. As in a script, the settings before the first `user` are its header.

    Args:
        defaults: The command line's options. If they select a customer, the cart is opened at once.
        create_engine: Opens a data set, and returns an engine for it.

    Raises:
        UserError: The data cannot be read, or the customer or the trip does not exist.
    """

    def __init__(self, defaults: ScriptDefaults, create_engine: Callable[[DataSettings], Engine]) -> None:
        self._defaults = defaults
        self._get_engine = lru_cache(maxsize=1)(create_engine)
        self._migration = get_migration(CURRENT_FORMAT)
        self._header = [ScriptLine("", Format(CURRENT_FORMAT))]
        self._has_started = False
        script = defaults.prepare_script([])
        self._runner = ScriptRunner(LiveCart(self._get_engine(script.data), script.settings))
        self._unreported_events = self._execute_atomically(script.lines)

    @property
    def store(self) -> Store:
        """The cart's data set."""
        return self._runner.cart.engine.store

    def execute_line(self, source: bytes) -> list[ScriptEvent]:
        """Execute one line of UTF-8 text, and return its events.

        The first result starts with the opening event of a cart that the command line opened.

        Raises:
            UserError: The line is invalid, or is a false assertion. The cart is unchanged.
        """
        try:
            text = source.decode("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise ScriptError("This is not UTF-8 text.") from None
        try:
            instruction = parse_source_line(text, self._migration)
            self._validate_instruction(instruction)
        except UserError as error:
            # The runner raises the error, unless an `expect error` precedes it.
            instruction = InvalidLine(str(error))
        events = [] if instruction is None else self._dispatch_line(ScriptLine("", instruction))
        events, self._unreported_events = [*self._unreported_events, *events], []
        return events

    def _validate_instruction(self, instruction: Instruction | None) -> None:
        if instruction is None:
            return
        if isinstance(instruction, Task | TaskClause):
            raise ScriptError("A stream cannot have tasks. Run a lesson with --script.")
        if self._has_started and is_data_option(instruction):
            raise ScriptError("data and its options belong before the first customer is opened.")
        authorize_components([ScriptLine("", instruction)], self._defaults.settings)

    def _dispatch_line(self, line: ScriptLine) -> list[ScriptEvent]:
        instruction = line.instruction
        if not (self._has_started or self._runner.is_expecting_error) and isinstance(instruction, Set | Format):
            self._append_to_header(line)
            return []
        if not self._has_started and isinstance(instruction, Open):
            return self._start_cart(line)
        if isinstance(instruction, Format):
            events = self._execute_atomically([line])
            self._migration = get_migration(instruction.version)
            return events
        return self._execute_atomically([line])

    def _append_to_header(self, line: ScriptLine) -> None:
        # Preparing a script that opens a cart validates the header's settings.
        self._defaults.prepare_script([*self._header, line, ScriptLine("", Open(guest=True))])
        self._header.append(line)
        if isinstance(line.instruction, Format):
            self._migration = get_migration(line.instruction.version)

    def _start_cart(self, open_line: ScriptLine) -> list[ScriptEvent]:
        script = self._defaults.prepare_script([*self._header, open_line])
        self._runner.cart = LiveCart(self._get_engine(script.data), script.settings)
        return self._execute_atomically(script.lines)

    def _execute_atomically(self, lines: Sequence[ScriptLine]) -> list[ScriptEvent]:
        cart = self._runner.cart
        with cart.roll_back_on_error():
            events = [event for line in lines for event in self._runner.execute_line(line)]
            self._runner.raise_failures()
        self._has_started |= cart.is_open
        return events
