"""The lesson panel: a page's notes, task and feedback, and the key hints in its border."""

from collections.abc import Iterator

from tcnbr_tui.lessons.pages import LessonPage, TaskStatus
from tcnbr_tui.scripting.instructions import Task
from tcnbr_tui.ui.keys.actions import KeyLookup
from tcnbr_tui.ui.widgets.text import (
    KEY,
    PLAIN,
    STRONG,
    STRONG_ERROR,
    STRONG_SUCCESS,
    STRONG_WARNING,
    WARNING,
    Line,
    Span,
)

_FEEDBACK_PREFIXES: dict[TaskStatus, Span] = {
    TaskStatus.FAILED: ("✗ Not yet. ", STRONG_ERROR),
    TaskStatus.HINTED: ("Hint: ", STRONG_WARNING),
    TaskStatus.PASSED: ("✓ Right. ", STRONG_SUCCESS),
    TaskStatus.RECORDED: ("Submitted, not yet graded: ", STRONG_SUCCESS),
    TaskStatus.UNSAVED: ("Not saved yet. ", STRONG_ERROR),
    TaskStatus.REVEALED: ("Solution: ", STRONG_WARNING),
}


def render_task(task: Task) -> Line:
    """Render the prompt of a lesson's task or question."""
    return [("Question: " if task.is_question else "Task: ", KEY), (task.text, STRONG)]


def render_lesson_page(page: LessonPage, get_key_label: KeyLookup) -> Iterator[Line]:
    """Yield the paragraphs of the lesson panel: the notes, the task, and the feedback on the latest attempt."""
    for note in page.notes:
        yield [(note, PLAIN)]
    if page.task is not None:
        yield render_task(page.task)
    if page.task_status == TaskStatus.SKIP_WARNED:
        yield [(f"Do this first, or press {get_key_label('continue')} again to skip it. {page.feedback}", WARNING)]
    elif page.task_status != TaskStatus.OPEN:
        yield [_FEEDBACK_PREFIXES[page.task_status], (page.feedback, PLAIN)]


def get_lesson_key_labels(page: LessonPage, *, is_cart_modified: bool, is_home_screen: bool) -> dict[str, str]:
    """Return the labels of the key hints in the border of the lesson panel, by action ID.

    Args:
        page: The current lesson page.
        is_cart_modified: Whether the user has changed the cart since the page was displayed.
        is_home_screen: Whether the cart screen is displayed, where the `back` action exits the lesson.
    """
    task = page.task
    is_last_page = page.number == len(page.lesson.pages)
    labels_by_action = {}
    if task is not None and not page.task_status.is_resolved:
        labels_by_action["submit"] = "answer" if task.is_question else "check"
        if task.hints:
            labels_by_action["hint"] = "hint"
        if task.solution or task.answer is not None:
            labels_by_action["solution"] = "solution"
        labels_by_action["continue"] = "skip"
    elif is_last_page:
        labels_by_action["continue"] = "finish"
        is_built_in = bool(page.lesson.name)
        if page.lesson.tasks and not is_built_in:
            labels_by_action["export"] = "save submission"
    elif is_cart_modified and task is None:
        labels_by_action["continue"] = "return to the lesson"
    else:
        labels_by_action["continue"] = "continue"
    if page.number > 1:
        labels_by_action["previous_page"] = "previous"
    if is_home_screen:
        labels_by_action["back"] = "leave"
    return labels_by_action
