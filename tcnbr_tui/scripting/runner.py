"""Executes a script's instructions against a cart."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.sources import open_store
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import ScriptError, UserError
from tcnbr_tui.progress import ignore_progress
from tcnbr_tui.scripting.assertions import find_assertion_failure, find_screen_failure
from tcnbr_tui.scripting.component_allowlist import authorize_components
from tcnbr_tui.scripting.failures import FailedAssertionsError, Failure
from tcnbr_tui.scripting.instructions import (
    ERROR_FIELD,
    SCREEN_FIELD,
    Directive,
    Expect,
    Format,
    Instruction,
    InvalidLine,
    Screenshot,
    ScriptLine,
    Show,
    SkippedAssertion,
    Steps,
    Task,
)
from tcnbr_tui.scripting.loader import add_error_location, is_data_option, prepare_script
from tcnbr_tui.scripting.markers import Restart
from tcnbr_tui.scripting.migrations import get_migration
from tcnbr_tui.scripting.screens import SCREEN_SECTIONS
from tcnbr_tui.simulation.cart import LiveCart
from tcnbr_tui.simulation.commands import Command, Open, Set, Step
from tcnbr_tui.simulation.state import State
from tcnbr_tui.simulation.trips import resolve_trip

ScriptEvent = State | Directive
"""What a script yields as it runs."""


class ScreenDriver(Protocol):
    """The screen of a running app, for the lines that need one."""

    def show_screen(self, instruction: Show) -> None:
        """Navigate to the screen that `instruction` names."""

    def write_screenshot(self, path: str) -> None:
        """Save the screen as SVG."""

    def get_text(self) -> str:
        """Return the rendered screen as plain text."""


def execute_script(
    lines: Iterable[ScriptLine],
    cart: LiveCart,
    apply_command: Callable[[Command], State] | None = None,
    *,
    run_solutions: bool = True,
    screen: ScreenDriver | None = None,
) -> Iterator[ScriptEvent]:
    """Execute `lines` lazily. A false assertion does not stop the script.

    Args:
        lines: The instructions.
        cart: The cart that they apply to.
        apply_command: Replaces `cart.apply`, for example to route the commands through the app. It must update `cart`.
        run_solutions: Whether to execute each task's solution and then its checks, rather than leave it to a student.
        screen: Handles `show`, `screenshot` and `expect screen`. Without it, a `Screenshot` or a `SkippedAssertion`
            is yielded instead.

    Yields:
        Each new state and each directive, in order.

    Raises:
        FailedAssertionsError: At the end, if any `expect` or `check` was false. If an invalid instruction ended the
            script after that, it is the last failure.
        TcnbrError: An instruction failed. The message starts with its location.
    """
    runner = ScriptRunner(cart, apply_command, run_solutions=run_solutions, screen=screen)
    try:
        for line in lines:
            yield from runner.execute_line(line)
    except UserError as error:
        if not runner.failures:
            raise
        runner.failures.append(Failure(f"{error} The script stopped there."))
    runner.raise_failures()


class ScriptRunner:
    """Executes one line at a time, and collects the failed assertions. The arguments are those of `execute_script`.

    Attributes:
        cart: The cart that the lines apply to.
        failures: The assertions that have failed since the last call of `raise_failures`.
    """

    def __init__(
        self,
        cart: LiveCart,
        apply_command: Callable[[Command], State] | None = None,
        *,
        run_solutions: bool = True,
        screen: ScreenDriver | None = None,
    ) -> None:
        self.cart = cart
        self.failures: list[Failure] = []
        self._apply_command = apply_command or self._apply_to_cart
        self._run_solutions = run_solutions
        self._screen = screen
        self._error_assertion: tuple[str, Expect] | None = None

    @property
    def is_expecting_error(self) -> bool:
        """Whether the previous line was an `expect error`."""
        return self._error_assertion is not None

    def execute_line(self, line: ScriptLine) -> Iterator[ScriptEvent]:
        """Execute `line` lazily, and yield its states and directives.

        Raises:
            TcnbrError: The instruction failed, and no `expect error` preceded it.
        """
        location, instruction = line
        if self._error_assertion is not None:
            error_assertion, self._error_assertion = self._error_assertion, None
            yield from self._execute_failing_line(line, *error_assertion)
            return
        with add_error_location(location):
            yield from self._execute_instruction(location, instruction)
        if self._run_solutions and isinstance(instruction, Task) and instruction.solution:
            for task_line in (*instruction.solution, *map(ScriptLine._make, instruction.checks)):
                yield from self.execute_line(task_line)

    def raise_failures(self) -> None:
        """Raise `FailedAssertionsError` if there are `failures`, and clear them."""
        failures, self.failures = self.failures, []
        if failures:
            raise FailedAssertionsError.from_failures(failures) from None

    def _apply_to_cart(self, command: Command) -> State:
        return self.cart.apply(command)

    def _execute_failing_line(self, line: ScriptLine, location: str, assertion: Expect) -> Iterator[ScriptEvent]:
        try:
            yield from self._execute_instruction(*line)
        except UserError as error:
            if assertion.value in str(error):
                return
            finding = f"the error is {str(error)!r}"
        else:
            finding = "the next line raised none"
        self.failures.append(Failure(f'Expected error "{assertion.value}", but {finding}.', location=location))

    def _execute_instruction(self, location: str, instruction: Instruction) -> Iterator[ScriptEvent]:
        if isinstance(instruction, Command):
            yield self._apply_command(instruction)
        elif isinstance(instruction, Steps):
            yield from self._execute_steps(instruction.count)
        elif isinstance(instruction, Expect):
            yield from self._evaluate_assertion(location, instruction)
        elif isinstance(instruction, Directive):
            yield from self._execute_directive(instruction)
        elif isinstance(instruction, Format):
            # `prepare_script` removes `Format`, so this is a script for a cart that is already open.
            overrides = get_migration(instruction.version).get_setting_overrides(self.cart.state.settings)
            for option, value in overrides.items():
                self._apply_command(Set(option, value))
        elif isinstance(instruction, Restart):
            self.cart.restart()
        elif isinstance(instruction, InvalidLine):
            raise ScriptError(instruction.message)

    def _execute_steps(self, max_count: int | None) -> Iterator[State]:
        if self.cart.state.trip.is_next and self.cart.state.is_trip_finished:
            # The next trip has no receipt. Attempt one step, so that the engine reports why.
            yield self._apply_command(Step())
        step_count = 0
        while step_count != max_count and not self.cart.state.is_trip_finished:
            yield self._apply_command(Step())
            step_count += 1

    def _evaluate_assertion(self, location: str, assertion: Expect) -> Iterator[SkippedAssertion]:
        failure = None
        if assertion.field == ERROR_FIELD:
            self._error_assertion = (location, assertion)
        elif assertion.field != SCREEN_FIELD:
            failure = find_assertion_failure(assertion, self.cart.engine, self.cart.state)
        elif self._screen is None:
            yield SkippedAssertion(location)
        else:
            failure = find_screen_failure(assertion, self._screen.get_text())
        if failure is not None:
            self.failures.append(failure._replace(location=location))

    def _execute_directive(self, directive: Directive) -> Iterator[Directive]:
        if isinstance(directive, Show):
            _validate_show_target(directive, self.cart.engine.store)
            if self._screen is not None:
                self._screen.show_screen(directive)
        if isinstance(directive, Screenshot) and self._screen is not None:
            self._screen.write_screenshot(directive.path)
        else:
            yield directive


def _validate_show_target(instruction: Show, store: Store) -> None:
    """Raise `NotFoundError` if the target must be a product and is not in the catalogue."""
    if instruction.target and not SCREEN_SECTIONS[instruction.screen]:
        store.catalogue.find_product(instruction.target)


def prepare_for_cart(lines: list[ScriptLine], cart: LiveCart) -> Sequence[ScriptLine]:
    """Return the lines to execute on a cart that is already open.

    A script that names its data and then opens a trip, as a recording does, restarts `cart` with its header's settings.

    Raises:
        AccessError: The script names a class that is not in the cart's settings.
        ScriptError: The script names other data than the cart's.
    """
    store, settings = cart.engine.store, cart.state.settings
    authorize_components(lines, settings)
    data_lines = [line for line in lines if is_data_option(line.instruction)]
    if not data_lines:
        return lines
    script = prepare_script(lines, settings)
    with add_error_location(data_lines[0].location):
        _validate_same_data(script.data, store)
    command_lines = (line for line in script.lines if isinstance(line.instruction, Command))
    location, first_command = next(command_lines, ("", None))
    if not (isinstance(first_command, Open) and first_command.selects_customer):
        return [line for line in lines if not is_data_option(line.instruction)]
    # An invalid first command must fail before the cart is closed.
    with add_error_location(location):
        cart.engine.open_customer_trip(script.settings, first_command)
    cart.restart(script.settings)
    return script.lines


def _validate_same_data(data: DataSettings, store: Store) -> None:
    if open_store(progress=ignore_progress, **data.format_values()).fingerprint != store.fingerprint:
        raise ScriptError(
            f"The script reads {data.data}, which differs from the cart's data, {store.title}. "
            "Use replay_script, which opens the script's own data."
        )


def build_replay_script(store: Store, command: Open) -> list[ScriptLine]:
    """Generate the instructions that replay a customer's trips to their end.

    Args:
        store: The data set.
        command: The customer or guest, and one trip. Without a trip, every trip from the second on is replayed.
    """
    first_trip = resolve_trip(store, command)
    if first_trip.is_next:
        return [ScriptLine("", command)]
    instructions: list[Instruction] = [command, Steps(None)]
    if command.trip is None:
        for trip_number in range(first_trip.number + 1, first_trip.trip_count + 1):
            instructions += [Open(trip=trip_number), Steps(None)]
    return [ScriptLine("", instruction) for instruction in instructions]
