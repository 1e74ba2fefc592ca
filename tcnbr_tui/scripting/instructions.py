"""The parsed form of the script lines that are neither cart commands nor lesson markers."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from tcnbr_tui.scripting.markers import Page, Pause, Restart, Reveal, Submit
from tcnbr_tui.scripting.screens import ScreenName
from tcnbr_tui.simulation.commands import Command

SCREEN_FIELD = "screen"
"""The `Expect.field` of an assertion on the rendered screen."""
ERROR_FIELD = "error"
"""The `Expect.field` of an assertion that the next line fails."""


class Operator(StrEnum):
    """A comparison operator of `expect` and `check`."""

    EQUAL = "=="
    NOT_EQUAL = "!="
    LESS = "<"
    LESS_OR_EQUAL = "<="
    GREATER = ">"
    GREATER_OR_EQUAL = ">="
    ROUNDS_TO = "~"
    HAS = "has"
    LACKS = "lacks"


@dataclass(frozen=True)
class Format:
    """Declares the script's format version."""

    version: int


@dataclass(frozen=True)
class Steps:
    """Apply up to `count` `Step` commands, stopping at the end of the trip. None applies all remaining steps."""

    count: int | None


@dataclass(frozen=True)
class Expect:
    """Assert a comparison on the current state.

    Attributes:
        field: A key of `fields.get_field_readers()`, `SCREEN_FIELD` or `ERROR_FIELD`.
        operator: The comparison.
        value: The right-hand side as written: a literal, a product or another field.
        products: The decoded products in `value`, if a whole product list is compared.
    """

    field: str
    operator: Operator
    value: str
    products: tuple[str, ...] = ()


@dataclass(frozen=True)
class InvalidLine:
    """A line after `expect error` that does not parse. Executing it raises an error with `message`."""

    message: str


@dataclass(frozen=True)
class SkippedAssertion:
    """Reports that the `expect screen` at `location` was not evaluated, because there is no screen."""

    location: str


@dataclass(frozen=True)
class Note:
    """Display `text` to the user."""

    text: str


@dataclass(frozen=True)
class Show:
    """Navigate to a screen.

    Attributes:
        screen: The screen to show.
        target: One of the screen's `SCREEN_SECTIONS` or, if it has none, a product to select.
    """

    screen: ScreenName
    target: str | None = None


@dataclass(frozen=True)
class Screenshot:
    """Save the screen as an SVG file at `path`."""

    path: str


@dataclass(frozen=True)
class Task:
    """An exercise (`task`) or a question (`ask`), with the lines that `loader.group_task_lines` merges into it.

    Attributes:
        name: The identifier, which is unique within the script.
        text: The prompt.
        is_question: Whether the student must enter an answer.
        checks: The source location and assertion of each `check` line.
        hints: The hints, in the order in which they are revealed.
        solution: The instructions that solve the task.
        solution_source: The source text of each instruction in `solution`.
        answer: The expected answer: a field, a number or a word. None in a student's copy.
    """

    name: str
    text: str
    is_question: bool = False
    checks: tuple[tuple[str, Expect], ...] = ()
    hints: tuple[str, ...] = ()
    solution: tuple["ScriptLine", ...] = ()
    solution_source: tuple[str, ...] = ()
    answer: str | None = None


@dataclass(frozen=True)
class Check:
    """An assertion that must hold for the preceding task to pass."""

    assertion: Expect


@dataclass(frozen=True)
class Hint:
    """A hint for the preceding task."""

    text: str


@dataclass(frozen=True)
class Solution:
    """One line of the preceding task's solution, as source `text` and as a parsed `instruction`."""

    text: str
    instruction: "Instruction"


@dataclass(frozen=True)
class Answer:
    """The expected answer to the preceding question. `text` keeps its quotes."""

    text: str


Directive = Note | Pause | Show | Screenshot | Task | Submit | Page | Reveal | SkippedAssertion
"""An instruction that the runner yields to its caller. It does not change the cart."""
TaskClause = Check | Hint | Solution | Answer
"""A line that belongs to the preceding task."""
Instruction = Command | Steps | Expect | Directive | Format | Restart | TaskClause | InvalidLine


class ScriptLine(NamedTuple):
    """An instruction with its source location.

    Attributes:
        location: The prefix of error messages, such as `cart.tcnbr, line 3`. Empty for a generated instruction.
        instruction: The parsed line.
    """

    location: str
    instruction: Instruction
