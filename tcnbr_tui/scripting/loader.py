"""Reads and parses a whole script, and separates its initial settings from the instructions to execute."""

import logging
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.errors import CommandError, ScriptError, TcnbrError, UserError
from tcnbr_tui.files import expand_user_path
from tcnbr_tui.scripting.component_allowlist import authorize_components
from tcnbr_tui.scripting.formatter import CURRENT_FORMAT
from tcnbr_tui.scripting.instructions import (
    ERROR_FIELD,
    Answer,
    Check,
    Expect,
    Format,
    Hint,
    Instruction,
    InvalidLine,
    Note,
    ScriptLine,
    Solution,
    Task,
    TaskClause,
)
from tcnbr_tui.scripting.markers import Page
from tcnbr_tui.scripting.migrations import (
    UNDECLARED_FORMAT,
    Migration,
    detect_format_version,
    get_migration,
)
from tcnbr_tui.scripting.parser import parse_line, resolve_relative_paths
from tcnbr_tui.simulation.commands import Open, Set
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.trips import NO_CUSTOMER_MESSAGE

logger = logging.getLogger(__name__)

MAX_BYTES = 10_000_000
MAX_LINES = 100_000
MAX_LINE_LENGTH = 10_000
RESERVED_TASK_NAMES = ("student", "file", "points", "of", "note")
"""The fixed columns of the grade table, which also has one column for each task."""

_STDIN_SOURCE = "-"
_LINE_END_PATTERN = re.compile(r"\r\n?|\n")
_TASK_CLAUSE_VERBS = {Check: "check", Hint: "hint", Solution: "solution", Answer: "answer"}


@dataclass(frozen=True)
class Script:
    """A script that is ready to execute.

    Attributes:
        data: The data set to open.
        settings: The initial settings of the cart.
        lines: The instructions. If a customer is known, the first command among them is an `Open`.
    """

    data: DataSettings
    settings: Settings
    lines: tuple[ScriptLine, ...]

    def require_customer(self) -> None:
        """Raise `CommandError` unless a line opens a trip."""
        if not any(isinstance(line.instruction, Open) for line in self.lines):
            raise CommandError(NO_CUSTOMER_MESSAGE)


@dataclass(frozen=True)
class ScriptDefaults:
    """The caller's options for a script. The attributes are the arguments of `prepare_script`."""

    settings: Settings
    data_overrides: Mapping[str, object]
    open_command: Open
    explicit_options: Collection[str]

    def prepare_script(self, lines: list[ScriptLine]) -> Script:
        """Call `prepare_script` for `lines` with these options."""
        return prepare_script(
            lines, self.settings, self.data_overrides, self.open_command, explicit_options=self.explicit_options
        )


class _NumberedLine(NamedTuple):
    number: int
    line: ScriptLine


@contextmanager
def add_error_location(location: str) -> Iterator[None]:
    """Prefix the message of any `TcnbrError` from the block with `location`, if not empty, and keep its class."""
    try:
        yield
    except TcnbrError as error:
        if not location:
            raise
        raise type(error)(f"{location}: {error.args[0]}") from error


def read_script_text(source: str | Path, errors: str = "strict") -> str:
    """Read a UTF-8 script, and normalise its line endings to line feeds.

    Args:
        source: A path, or the string `-` for standard input.
        errors: The error handler for decoding, as in `bytes.decode`.

    Raises:
        ScriptError: The file is unreadable, larger than `MAX_BYTES` or not UTF-8.
    """
    try:
        with sys.stdin.buffer if source == _STDIN_SOURCE else expand_user_path(source).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ScriptError(f"Cannot read the script {source}: {error.strerror}.") from error
    if len(content) > MAX_BYTES:
        raise ScriptError(f"{source} exceeds the maximum script size of {MAX_BYTES // 10**6} MB.")
    try:
        return _LINE_END_PATTERN.sub("\n", content.decode("utf-8-sig", errors))
    except UnicodeDecodeError as error:
        line_number = error.object.count(b"\n", 0, error.start) + 1
        raise ScriptError(f"{source}, line {line_number}: This is not UTF-8 text. Save the script as UTF-8.") from error


def read_script(source: str | Path) -> list[ScriptLine]:
    """Read and parse the script at `source`, resolving relative paths against its directory."""
    source_name = "script" if source == _STDIN_SOURCE else str(source)
    return parse_script(read_script_text(source), source_name, expand_user_path(source).parent)


def parse_script(text: str, source_name: str, base_directory: Path | None = None) -> list[ScriptLine]:
    """Parse a whole script, group its tasks, and move any `Format` instruction to the front.

    The arguments and the exceptions are those of `iter_script_lines`.
    """
    lines = group_task_lines(list(iter_script_lines(text, source_name, base_directory)))
    return sorted(lines, key=lambda line: not isinstance(line.instruction, Format))


def iter_script_lines(text: str, source_name: str, base_directory: Path | None = None) -> Iterator[ScriptLine]:
    """Parse and migrate a script lazily, so that the lines before an error are still yielded.

    A `user` or `guest` line directly followed by a `trip` line yields a single `Open`.

    Args:
        text: The script's source.
        source_name: The name for error locations. May be empty.
        base_directory: The directory that relative paths are resolved against. None leaves them relative.

    Raises:
        ScriptError: A line has a syntax error, or the script exceeds `MAX_LINES` or `MAX_LINE_LENGTH`.
        OptionError: A line sets an unknown option or an invalid value.
    """
    return _merge_open_commands(_parse_numbered_lines(text, source_name, base_directory))


def _parse_numbered_lines(text: str, source_name: str, base_directory: Path | None) -> Iterator[_NumberedLine]:
    source_lines = _LINE_END_PATTERN.split(text.rstrip())
    if len(source_lines) > MAX_LINES:
        subject = source_name or "The script"
        raise ScriptError(f"{subject} has {len(source_lines):,} lines, which exceeds the maximum of {MAX_LINES:,}.")
    version = detect_format_version(text)
    migration = get_migration(version)
    if version < CURRENT_FORMAT:
        logger.info("Migrating a script from format %d to format %d", version, CURRENT_FORMAT)
    error_assertion_location = None
    for number, source_line in enumerate(source_lines, 1):
        location = f"{source_name}, line {number}" if source_name else f"Line {number}"
        with add_error_location(location):
            instruction = parse_source_line(source_line, migration, may_fail=error_assertion_location is not None)
        if instruction is None:
            continue
        error_assertion_location = location if is_error_assertion(instruction) else None
        if isinstance(instruction, Format):
            # If several lines declare a version, the detected one applies to the whole script.
            instruction = Format(version)
        elif base_directory is not None and migration.has_script_relative_paths:
            instruction = resolve_relative_paths(instruction, base_directory)
        yield _NumberedLine(number, ScriptLine(location, instruction))
    if error_assertion_location is not None:
        raise ScriptError(f"{error_assertion_location}: expect error must be followed by the line that should fail.")


def parse_source_line(source_line: str, migration: Migration, *, may_fail: bool = False) -> Instruction | None:
    """Call `parse_line`, and enforce `MAX_LINE_LENGTH`. If `may_fail`, return an error as an `InvalidLine`."""
    try:
        if len(source_line) > MAX_LINE_LENGTH:
            raise ScriptError(f"The line exceeds the maximum of {MAX_LINE_LENGTH:,} characters.")
        return parse_line(source_line, migration)
    except UserError as error:
        if not may_fail:
            raise
        return InvalidLine(str(error))


def is_data_option(instruction: Instruction) -> bool:
    """Return whether `instruction` selects the data set or sets one of its reading options."""
    return isinstance(instruction, Set) and instruction.option in DataSettings.get_options()


def is_error_assertion(instruction: Instruction) -> bool:
    """Return whether `instruction` is an `expect error`."""
    return isinstance(instruction, Expect) and instruction.field == ERROR_FIELD


def _merge_open_commands(numbered_lines: Iterable[_NumberedLine]) -> Iterator[ScriptLine]:
    """Buffer each `user` or `guest` line, and merge it with the next instruction if that is a `trip` line."""
    pending_user_line: ScriptLine | None = None
    for number, line in numbered_lines:
        match pending_user_line, line.instruction:
            case _, Format():
                yield line
                continue
            case ScriptLine(user_location, Open() as command), Open(trip=trip, selects_customer=False):
                line = ScriptLine(f"{user_location} and line {number}", replace(command, trip=trip))
            case ScriptLine() as user_line, _:
                yield user_line
        if isinstance(line.instruction, Open) and line.instruction.trip is None:
            pending_user_line = line
        else:
            pending_user_line = None
            yield line
    if pending_user_line is not None:
        yield pending_user_line


def group_task_lines(lines: list[ScriptLine]) -> list[ScriptLine]:
    """Merge each `check`, `hint`, `solution` and `answer` line into the task that precedes it.

    Raises:
        ScriptError: Such a line follows no task, a task's name is not unique, or an exercise has no `check`.
    """
    grouped_lines: list[ScriptLine] = []
    for line in lines:
        clause = line.instruction
        if not isinstance(clause, TaskClause):
            grouped_lines.append(line)
            continue
        task = grouped_lines[-1].instruction if grouped_lines else None
        is_answer = isinstance(clause, Answer)
        if not isinstance(task, Task) or (is_answer and not task.is_question):
            parent = "an ask" if is_answer else "a task or an ask"
            raise ScriptError(f"{line.location}: {_TASK_CLAUSE_VERBS[type(clause)]} belongs directly under {parent}.")
        grouped_lines[-1] = grouped_lines[-1]._replace(instruction=_add_task_clause(task, line.location, clause))
    _validate_tasks(grouped_lines)
    return grouped_lines


def _add_task_clause(task: Task, location: str, clause: TaskClause) -> Task:
    match clause:
        case Check(assertion):
            return replace(task, checks=(*task.checks, (location, assertion)))
        case Hint(text):
            return replace(task, hints=(*task.hints, text))
        case Solution(text, instruction):
            solution = (*task.solution, ScriptLine(location, instruction))
            return replace(task, solution=solution, solution_source=(*task.solution_source, text))
        case Answer(text):
            return replace(task, answer=text)


def _validate_tasks(lines: list[ScriptLine]) -> None:
    used_names = set(RESERVED_TASK_NAMES)
    for location, task in lines:
        if not isinstance(task, Task):
            continue
        if task.name in used_names:
            raise ScriptError(f"{location}: The task name {task.name} is reserved or already in use.")
        if not (task.is_question or task.checks):
            raise ScriptError(f"{location}: The task {task.name} needs a check line; without one it always passes.")
        used_names.add(task.name)


def prepare_script(
    lines: list[ScriptLine],
    settings: Settings,
    data_overrides: Mapping[str, object] | None = None,
    default_open: Open | None = None,
    trusted_names: Collection[str] = (),
    explicit_options: Collection[str] = (),
) -> Script:
    """Combine parsed lines with the command line's options.

    The script's header is its leading `Set` and `Note` lines. Data options must be there. If an `Open` follows the
    header, its other settings become initial settings, and produce no events.

    Args:
        lines: The result of `parse_script`.
        settings: The initial settings, which the header overrides.
        data_overrides: Data options that override the header.
        default_open: The customer and the trip to use unless the script opens its own.
        trusted_names: The class paths that the script may load, in addition to those in `settings`.
        explicit_options: The options of `settings` that the user chose, and that keep their values where an earlier
            format had another default.

    Raises:
        AccessError: The script names a class that is not trusted.
        ScriptError: A data option appears after the header.
        OptionError: The header's settings are inconsistent.
    """
    default_open = default_open or Open()
    migration = get_migration(get_format_version(lines))
    settings = migration.migrate_settings(settings, explicit_options)
    lines = [line for line in lines if not isinstance(line.instruction, Format)]
    authorize_components(lines, settings, trusted_names)

    header_length = _count_header_lines(lines)
    starts_with_open = _starts_with_open(lines[header_length:])
    data_values: dict[str, object] = {}
    body = []
    if default_open.selects_customer and not starts_with_open:
        body.append(ScriptLine("", default_open))
    for index, line in enumerate(lines):
        is_in_header = index < header_length
        with add_error_location(line.location):
            match line.instruction:
                case Set(option, value) if is_data_option(line.instruction):
                    if not is_in_header:
                        raise ScriptError(f"{option} belongs at the top of the script, before user.")
                    data_values[option] = value
                case Set(option, value) if is_in_header and starts_with_open:
                    settings = settings.replace_values({option: value})
                case Open(trip=trip, selects_customer=False) if index == header_length:
                    body.append(ScriptLine(line.location, replace(default_open, trip=trip)))
                case _:
                    body.append(line)
    data_values |= data_overrides or {}
    data_defaults = migration.get_data_defaults(DataSettings().replace_values(data_values))
    return Script(DataSettings().replace_values(data_defaults).replace_values(data_values), settings, tuple(body))


def get_format_version(lines: list[ScriptLine]) -> int:
    """Return the format of a parsed script. An empty script has the current format."""
    versions = [line.instruction.version for line in lines if isinstance(line.instruction, Format)]
    return min(versions, default=UNDECLARED_FORMAT if lines else CURRENT_FORMAT)


def _count_header_lines(lines: list[ScriptLine]) -> int:
    for index, line in enumerate(lines):
        if not isinstance(line.instruction, Set | Note | Page):
            return index
    return len(lines)


def _starts_with_open(lines: list[ScriptLine]) -> bool:
    """Return whether the first instruction, apart from any `expect error` and its invalid line, is an `Open`."""
    for _, instruction in lines:
        if not (is_error_assertion(instruction) or isinstance(instruction, InvalidLine)):
            return isinstance(instruction, Open)
    return False
