"""Parses a student's recording of a lesson, and derives from it the cart of each page.

A recording is an untrusted script: no data file, score file or class that it names is loaded, and nothing is written.
Besides commands, it has these markers:

    page N       Page N is displayed. N exceeds the page count at the end of the lesson.
    pause        The student leaves that page. The commands up to the next `page` set up the next one.
    restart      The cart is rebuilt from the initial settings.
    submit TASK  An attempt at a task, with the answer if it is a question.
    reveal TASK  The student has seen the task's solution.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PureWindowsPath

from tcnbr_tui.errors import AccessError, UserError
from tcnbr_tui.lessons.loader import Lesson
from tcnbr_tui.scripting.component_allowlist import BUILT_IN_COMPONENTS, get_component_reference
from tcnbr_tui.scripting.instructions import Format, ScriptLine, Steps, Task
from tcnbr_tui.scripting.loader import Script, add_error_location, is_data_option, iter_script_lines, prepare_script
from tcnbr_tui.scripting.markers import Page, Pause, Restart
from tcnbr_tui.scripting.recording import RecordingEntry
from tcnbr_tui.simulation.commands import Command, Open, Set, Step
from tcnbr_tui.simulation.settings import Settings

CartCommands = tuple[Command, ...]
"""The commands that build a cart from the initial settings."""

_MAX_CACHED_HEADERS = 4


class TrustedComponents:
    """The classes and score files that `lesson` itself uses, which are the only ones that a recording may select."""

    def __init__(self, lesson: Lesson) -> None:
        self._names_by_option: dict[str, set[str]] = defaultdict(set)
        initial_values = lesson.script.settings.format_values()
        instructions: list[object] = [
            Set(option, value) for option, value in initial_values.items() if option in BUILT_IN_COMPONENTS
        ]
        for _, instruction in lesson.script.lines:
            instructions.append(instruction)
            if isinstance(instruction, Task):
                instructions.extend(line.instruction for line in instruction.solution)
        for component in filter(None, map(get_component_reference, instructions)):
            self._names_by_option[component.option].add(component.name)

    @property
    def names(self) -> set[str]:
        """The names of all trusted components."""
        return set().union(*self._names_by_option.values())

    def resolve_command(self, command: Command) -> Command:
        """Return `command` with any custom component replaced by the lesson's own.

        Only the file name must match, since a student's copy of the lesson's score file is in another directory.

        Raises:
            AccessError: If `command` selects a class or a file that the lesson does not use.
        """
        component = get_component_reference(command)
        if component is None or component.is_built_in:
            return command
        file_name = PureWindowsPath(component.name).name
        for trusted_name in self._names_by_option[component.option]:
            if PureWindowsPath(trusted_name).name == file_name:
                return Set(component.option, trusted_name)
        raise AccessError(
            f"The submission names the {component.option} {component.name[:80]}, and grading loads no code or file."
        )


@dataclass(frozen=True)
class ParsedRecording:
    """The readable part of a recording.

    Attributes:
        settings: The initial settings.
        lines: The commands and markers. Pass each command through `TrustedComponents.resolve_command` to apply it.
        error: The error that ended the parsing, if any.
    """

    settings: Settings
    lines: tuple[ScriptLine, ...]
    error: UserError | None = None

    @property
    def entries(self) -> list[RecordingEntry]:
        """The `lines` as a `Recording` stores them. The app records each step on a line of its own."""
        instructions = [Step() if line.instruction == Steps(1) else line.instruction for line in self.lines]
        return [instruction for instruction in instructions if isinstance(instruction, RecordingEntry)]


class RecordingParser:
    """Parses any number of recordings of `lesson`.

    Attributes:
        components: The components that those recordings may select.
    """

    def __init__(self, lesson: Lesson) -> None:
        self.components = TrustedComponents(lesson)
        self._lesson_settings = lesson.script.settings
        # A header states every setting, and the recordings of a class all have the same one.
        self._get_header_script = lru_cache(maxsize=_MAX_CACHED_HEADERS)(self._prepare_header)

    def parse_recording(self, text: str) -> ParsedRecording:
        """Parse `text` up to its first syntax error, which is returned rather than raised."""
        lines: list[ScriptLine] = []
        parse_error: UserError | None = None
        try:
            for line in iter_script_lines(text, ""):
                instruction = line.instruction
                if isinstance(instruction, RecordingEntry | Steps | Format) and not is_data_option(instruction):
                    lines.append(line)
        except UserError as error:
            parse_error = error

        open_line_numbers = (number for number, line in enumerate(lines, 1) if isinstance(line.instruction, Open))
        header_length = next(open_line_numbers, len(lines))
        try:
            script = self._get_header_script(tuple(lines[:header_length]))
        except UserError as header_error:
            return ParsedRecording(self._lesson_settings, (), header_error)
        return ParsedRecording(script.settings, (*script.lines, *lines[header_length:]), parse_error)

    def _prepare_header(self, lines: tuple[ScriptLine, ...]) -> Script:
        resolved_lines = [self._resolve_line(line) for line in lines]
        return prepare_script(resolved_lines, self._lesson_settings, trusted_names=self.components.names)

    def _resolve_line(self, line: ScriptLine) -> ScriptLine:
        if not isinstance(line.instruction, Set):
            return line
        with add_error_location(line.location):
            return ScriptLine(line.location, self.components.resolve_command(line.instruction))


@dataclass
class PageHistory:
    """The position and the carts that a recording describes.

    Attributes:
        page_number: The one-based number of the page displayed last, or 0 if there is none or the lesson has ended.
        is_finished: Whether the student has ever reached the end of the lesson.
        current_cart: The cart at the end of the recording.
        initial_carts: By page number, the cart that the lesson last set up for that page.
        saved_carts: By page number, the cart with which the student last entered or left that page.
    """

    page_number: int = 0
    is_finished: bool = False
    current_cart: CartCommands = ()
    initial_carts: dict[int, CartCommands] = field(default_factory=dict)
    saved_carts: dict[int, CartCommands] = field(default_factory=dict)


def build_page_history(entries: Iterable[RecordingEntry], page_count: int) -> PageHistory:
    """Return the history that `entries` describe, in a lesson of `page_count` pages."""
    history = PageHistory()
    commands: list[Command] = []
    for entry in entries:
        match entry:
            case Restart():
                commands = []
            case Pause():
                history.saved_carts[history.page_number] = tuple(commands)
            case Page(number) if number > page_count:
                history.page_number = 0
                history.is_finished = True
            case Page(number):
                history.page_number = number
                if history.saved_carts.get(number) != tuple(commands):
                    history.initial_carts[number] = history.saved_carts[number] = tuple(commands)
            case _ if isinstance(entry, Command):
                commands.append(entry)
    history.current_cart = tuple(commands)
    return history
