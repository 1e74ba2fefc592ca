"""Loads a lesson by name or path, splits its script into pages, and builds its student copy."""

import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tcnbr_tui.dataset.sources import BUILT_IN_DATASETS, open_store
from tcnbr_tui.errors import NotFoundError, OptionError, ScriptError, UserError
from tcnbr_tui.files import expand_user_path
from tcnbr_tui.lessons.catalog import list_built_in_lessons, parse_title
from tcnbr_tui.progress import ignore_progress
from tcnbr_tui.scripting.instructions import Instruction, Note, ScriptLine, Task
from tcnbr_tui.scripting.loader import Script, parse_script, prepare_script, read_script_text
from tcnbr_tui.scripting.markers import Pause
from tcnbr_tui.scripting.runner import execute_script
from tcnbr_tui.simulation.cart import LiveCart
from tcnbr_tui.simulation.commands import Open
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings

# An `expect` line can depend on a solution or reveal an answer, and so can a comment.
_TEACHER_ONLY_LINE_PATTERN = re.compile(r"\s*(#|(solution|answer|expect)(\s|$))", re.IGNORECASE)
_DIGEST_LENGTH = 16


@dataclass(frozen=True)
class Lesson:
    """A script with notes, pauses and tasks, split into pages.

    Attributes:
        title: The comment on the first line, or else the stem of `source`.
        script: The prepared script.
        pages: Consecutive runs of `script.lines`. The app waits for the student after each.
        source: The file that the lesson was loaded from.
        digest: A hash of the lesson's text.
        name: The name of a built-in lesson, or "" for a lesson loaded by path.
    """

    title: str
    script: Script
    pages: tuple[tuple[ScriptLine, ...], ...]
    source: Path
    digest: str
    name: str = ""

    @property
    def key(self) -> str:
        """The identifier of the student's progress. A lesson file keeps it when moved, and changes it when edited."""
        return self.name or f"file-{self.digest}"

    @property
    def tasks(self) -> list[Task]:
        """The tasks and questions, in script order."""
        return [line.instruction for line in self.script.lines if isinstance(line.instruction, Task)]

    def get_page_task(self, page_number: int) -> Task | None:
        """Return the task on the one-based page `page_number`, or None if it has none."""
        instructions = (line.instruction for line in self.pages[page_number - 1])
        return next((instruction for instruction in instructions if isinstance(instruction, Task)), None)


def load_lesson(name: str, settings: Settings, data_overrides: Mapping[str, object], text: str | None = None) -> Lesson:
    """Load a built-in lesson or a lesson file.

    Args:
        name: The name of a built-in lesson, or a path.
        settings: The base settings, which the lesson's leading `set` lines override.
        data_overrides: Data option values from the command line, which override the lesson's own.
        text: Source text to parse instead of the file's content.

    Raises:
        NotFoundError: If `name` is neither a built-in lesson nor an existing path.
        ScriptError: If the script is malformed, opens no customer, or has a task before the first customer.
        OptionError: If `data_overrides` selects a data set on which the lesson fails.
    """
    built_in_paths = list_built_in_lessons()
    source = built_in_paths.get(name) or expand_user_path(name)
    if not os.path.lexists(source):
        raise NotFoundError(f"There is no lesson or file {name[:200]!r}. The lessons are {', '.join(built_in_paths)}.")

    text = text or read_script_text(source)
    lines = parse_script(text, name, source.parent)
    script = prepare_script(lines, settings, data_overrides)
    if not any(isinstance(line.instruction, Open) for line in script.lines):
        raise ScriptError(f"The lesson {name} opens no customer. Start it with a line such as: user 12345")

    declared_data = prepare_script(lines, settings).data.data
    if script.data.data != declared_data:
        _validate_data_override(name, script, declared_data)

    return Lesson(
        title=parse_title(text) or source.stem,
        script=script,
        pages=_split_pages(script),
        source=source,
        digest=hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH],
        name=name if name in built_in_paths else "",
    )


def build_student_copy(lesson: Lesson) -> str:
    """Return the source text of `lesson` without its solutions, answers, `expect` lines and comments.

    The title is kept as the only comment.
    """
    source_lines = read_script_text(lesson.source).strip().split("\n")
    student_lines = [line for line in source_lines if not _TEACHER_ONLY_LINE_PATTERN.match(line)]
    return "".join(f"{line}\n" for line in [f"# {lesson.title}", *student_lines])


def _validate_data_override(name: str, script: Script, declared_data: str) -> None:
    """Execute the whole script, which is the only way to detect that another file holds equivalent data."""
    store = open_store(progress=ignore_progress, **script.data.format_values())
    try:
        for _ in execute_script(script.lines, LiveCart(Engine(store), script.settings)):
            pass
    except UserError as error:
        is_built_in = declared_data.lower() in BUILT_IN_DATASETS
        remedy = "Omit --data." if is_built_in else "Pass a copy of that file as --data."
        raise OptionError(
            f"The lesson {name} needs the data {declared_data}, not {script.data.data}. {remedy} ({error})"
        ) from error


def _split_pages(script: Script) -> tuple[tuple[ScriptLine, ...], ...]:
    """Split `script.lines` at each page end that follows the first `Open`."""
    instructions = [line.instruction for line in script.lines]
    next_instructions = [*instructions[1:], None]
    has_pauses = Pause() in instructions

    pages: list[list[ScriptLine]] = [[]]
    is_cart_open = False
    for line, next_instruction in zip(script.lines, next_instructions, strict=True):
        pages[-1].append(line)
        if isinstance(line.instruction, Open):
            is_cart_open = True
        if isinstance(line.instruction, Task) and not is_cart_open:
            raise ScriptError(f"{line.location}: A task needs a customer. Put a line such as user 12345 before it.")
        if is_cart_open and _is_page_end(line.instruction, next_instruction, has_pauses=has_pauses):
            pages.append([])
    return tuple(tuple(page) for page in pages if page)


def _is_page_end(instruction: Instruction, next_instruction: Instruction | None, *, has_pauses: bool) -> bool:
    """A pause or a task ends a page. In a script without pauses, so does a note that no task directly follows."""
    if isinstance(next_instruction, Pause):
        return False
    if isinstance(instruction, Note):
        return not has_pauses and not isinstance(next_instruction, Task)
    return isinstance(instruction, Pause | Task)
