"""What a lesson page displays: its notes, its task, and the wording of the student's results."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Self

from tcnbr_tui.errors import CommandError
from tcnbr_tui.lessons.grading import Grade, Outcome, TaskResult
from tcnbr_tui.lessons.loader import Lesson
from tcnbr_tui.lessons.tasks import format_expected_answer
from tcnbr_tui.scripting.instructions import Note, Show, Task
from tcnbr_tui.scripting.screens import HOME_SCREEN
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.state import State
from tcnbr_tui.text import format_count

# The last argument of these script verbs is never a product ID, even if a product has the same text as its ID.
_VERBS_WITHOUT_PRODUCT = frozenset({"budget", "set", "step", "accept", "dismiss", "trip"})


class TaskStatus(StrEnum):
    """The result of the student's latest action on the current page's task."""

    OPEN = "open"
    FAILED = "failed"
    HINTED = "hinted"
    SKIP_WARNED = "skip-warned"
    PASSED = "passed"
    RECORDED = "recorded"
    """The answer is stored for grading, because this copy of the lesson has no expected answer."""
    REVEALED = "revealed"
    """The student has seen the solution."""
    UNSAVED = "unsaved"
    """The latest attempt could not be stored, and the save is being retried."""

    @property
    def is_resolved(self) -> bool:
        """Whether the student can continue without a warning."""
        return self in (TaskStatus.PASSED, TaskStatus.RECORDED, TaskStatus.REVEALED)


class TaskFeedback(NamedTuple):
    """A task's `status`, and the hint, failure message, answer or solution that accompanies it as `text`."""

    status: TaskStatus = TaskStatus.OPEN
    text: str = ""


@dataclass(frozen=True)
class LessonPage:
    """A lesson page as it is displayed.

    Attributes:
        lesson: The lesson that contains the page.
        number: The one-based page number.
        notes: The paragraphs to display.
        show: The screen to display.
        state: The cart's state when the page was displayed.
        task: The page's task, if it has one.
        task_status: The status of `task`.
        feedback: The text that accompanies `task_status`.
    """

    lesson: Lesson
    number: int
    notes: list[str]
    show: Show
    state: State
    task: Task | None = None
    task_status: TaskStatus = TaskStatus.OPEN
    feedback: str = ""

    @classmethod
    def from_lesson(cls, lesson: Lesson, number: int, state: State, grade: Grade) -> Self:
        """Return page `number` of `lesson`, with what its task has earned in `grade`."""
        notes = [line.instruction.text for line in lesson.pages[number - 1] if isinstance(line.instruction, Note)]
        instructions = [line.instruction for lines in lesson.pages[:number] for line in lines]
        shows = [instruction for instruction in instructions if isinstance(instruction, Show)]
        task = lesson.get_page_task(number)
        feedback = TaskFeedback() if task is None else describe_result(task, grade.results[task.name])
        return cls(lesson, number, notes, shows[-1] if shows else Show(HOME_SCREEN), state, task, *feedback)


def describe_result(task: Task, result: TaskResult) -> TaskFeedback:
    """Return the feedback that shows what `task` has earned so far."""
    answer_text = f"You answered “{result.answer[:40]}”." if task.is_question else ""
    if result.outcome is Outcome.PASSED:
        return TaskFeedback(TaskStatus.PASSED, answer_text)
    if result.outcome is Outcome.SUBMITTED:
        return TaskFeedback(TaskStatus.RECORDED, result.answer)
    if result.is_revealed:
        return TaskFeedback(TaskStatus.REVEALED, "You have seen it, so this earns no point.")
    if result.outcome is Outcome.FAILED and task.is_question:
        return TaskFeedback(TaskStatus.FAILED, answer_text)
    return TaskFeedback()


def describe_attempt(task: Task, result: TaskResult) -> TaskFeedback:
    """Return the feedback on the latest attempt at `task`, which may not count towards its outcome."""
    if result.is_revealed and result.outcome is not Outcome.PASSED:
        text = result.failure or "That is it, but a solution that you saw earns no point."
        return TaskFeedback(TaskStatus.REVEALED, text)
    if result.failure is None:
        return describe_result(task, result)
    suffix = " Your earlier attempt still counts." if result.outcome is Outcome.PASSED else ""
    return TaskFeedback(TaskStatus.FAILED, result.failure + suffix)


def describe_solution(task: Task, engine: Engine, state: State) -> TaskFeedback:
    """Return the solution and the expected answer of `task` in `state`, with products as the screen labels them."""
    lines = list(task.solution_source)
    expected_answer = format_expected_answer(task, engine, state)
    if expected_answer is not None:
        lines.append(expected_answer)
    return TaskFeedback(TaskStatus.REVEALED, "; ".join(_replace_product_id(line, engine, state) for line in lines))


def format_summary(grade: Grade) -> str:
    """Return the sentence that ends a lesson."""
    if not grade.results:
        return "The lesson is over."
    summary = f"The lesson is over, with {grade.points} of {format_count(grade.max_points, 'task')} passed"
    submitted_count = len(grade.get_task_names(Outcome.SUBMITTED))
    if submitted_count:
        summary += f" and {format_count(submitted_count, 'answer')} submitted but not yet graded"
    return f"{summary}."


def _replace_product_id(line: str, engine: Engine, state: State) -> str:
    """Replace a product ID at the end of `line` with the label that the screen displays."""
    *leading_words, last_word = line.split(" ")
    if leading_words and leading_words[0] in _VERBS_WITHOUT_PRODUCT:
        return line
    catalogue = engine.store.catalogue
    try:
        product = catalogue.find_product(last_word)
    except CommandError:
        return line
    return " ".join([*leading_words, catalogue.get_label(product, state.settings.labels)])
