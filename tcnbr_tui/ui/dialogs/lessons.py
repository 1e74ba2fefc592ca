"""The menu of lessons, the lesson items of the start menu, and the confirmations that a lesson asks for."""

from collections.abc import Callable, Sequence
from functools import partial

from tcnbr_tui.lessons.catalog import read_lesson_titles
from tcnbr_tui.lessons.loader import Lesson, load_lesson
from tcnbr_tui.lessons.progress import ProgressStore
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.ui.dialogs.menu import Menu, MenuItem

LessonCallback = Callable[[Lesson], object]
"""Starts or resumes a lesson."""


def create_lesson_menu(start_lesson: LessonCallback, store: ProgressStore, own_lessons: Sequence[Lesson]) -> Menu:
    """Return a menu of all lessons with their progress, and the cursor on the first unfinished one.

    Args:
        start_lesson: Called with the selected lesson.
        store: The student's progress.
        own_lessons: The lessons that are not built in. They are listed first, and the first has the cursor.
    """
    items = [
        MenuItem(lesson.title, partial(start_lesson, lesson), str(store.load_progress(lesson.key)))
        for lesson in own_lessons
    ]
    unfinished_indices = []
    for name, title in read_lesson_titles().items():
        progress = store.load_progress(name)
        if not progress.is_finished:
            unfinished_indices.append(len(items))
        items.append(MenuItem(title, partial(_start_built_in_lesson, start_lesson, name), str(progress)))
    return Menu("Lessons", items, 0 if own_lessons else min(unfinished_indices, default=0))


def create_start_menu_items(
    start_lesson: LessonCallback, store: ProgressStore, resumable_lessons: Sequence[Lesson]
) -> list[MenuItem]:
    """Return an item that resumes each of `resumable_lessons`, and one that starts the next built-in lesson.

    The next lesson comes first once all of `resumable_lessons` are built in and finished. The list is empty for a
    user who has opened no lesson.
    """
    if not resumable_lessons:
        return []
    items = []
    is_course_finished = True
    for lesson in resumable_lessons:
        progress = store.load_progress(lesson.key)
        items.append(MenuItem(f"Back to: {lesson.title}", partial(start_lesson, lesson), str(progress)))
        is_course_finished = is_course_finished and bool(lesson.name) and progress.page_number == 0

    titles = read_lesson_titles()
    next_name = _find_next_lesson(list(titles), resumable_lessons[-1].name, store)
    if next_name is not None:
        next_item = MenuItem(
            f"Next lesson: {titles[next_name]}", partial(_start_built_in_lesson, start_lesson, next_name)
        )
        items.insert(0 if is_course_finished else len(items), next_item)
    return items


def create_exit_confirmation(close_lesson: Callable[[], object], lessons_key: str) -> Menu:
    """Return a dialog that asks whether to leave the lesson. `lessons_key` is the key of the lesson menu."""
    items = [MenuItem("Stay in the lesson", _do_nothing), MenuItem("Leave the lesson", close_lesson)]
    return Menu(
        "Leave the lesson?", items, text=f"Your page, cart and answers are kept. {lessons_key} brings you back."
    )


def create_reveal_confirmation(reveal_solution: Callable[[], object]) -> Menu:
    """Return a dialog that asks whether to see the solver's list, which solves the current task."""
    items = [MenuItem("Keep trying", _do_nothing), MenuItem("Show it, and give up the point", reveal_solution)]
    return Menu("Show the best list?", items, text="That shows the solver's list, which is this task's solution.")


def _find_next_lesson(names: list[str], current_name: str, store: ProgressStore) -> str | None:
    """Return the first unfinished lesson after `current_name`, wrapping around."""
    if current_name in names:
        index = names.index(current_name)
        names = names[index + 1 :] + names[:index]
    return next((name for name in names if not store.load_progress(name).is_finished), None)


def _start_built_in_lesson(start_lesson: LessonCallback, name: str) -> None:
    start_lesson(load_lesson(name, Settings(), {}))


def _do_nothing() -> None:
    pass
