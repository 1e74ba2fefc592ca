"""Steps through a lesson on the command thread. The page, the carts and the grade all derive from the recording."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tcnbr_tui.errors import AccessError, CommandError, OutputError, UserError
from tcnbr_tui.lessons.grading import Grade, Grader, Outcome
from tcnbr_tui.lessons.loader import Lesson
from tcnbr_tui.lessons.navigation import PagePlan, PagePlanner
from tcnbr_tui.lessons.pages import (
    LessonPage,
    TaskFeedback,
    TaskStatus,
    describe_attempt,
    describe_result,
    describe_solution,
    format_summary,
)
from tcnbr_tui.lessons.progress import LessonProgress, ProgressStore
from tcnbr_tui.lessons.recordings import PageHistory, RecordingParser, build_page_history
from tcnbr_tui.lessons.tasks import find_task_failure, format_expected_answer
from tcnbr_tui.reporting.formatting import format_customer
from tcnbr_tui.scripting.instructions import Screenshot, Task
from tcnbr_tui.scripting.markers import Page, Pause, Restart, Reveal, Submit
from tcnbr_tui.scripting.recording import RecordingEntry
from tcnbr_tui.scripting.runner import execute_script
from tcnbr_tui.session.cart_session import CartSession
from tcnbr_tui.session.events import NotificationPosted, SessionEvent
from tcnbr_tui.session.manager import SessionManager
from tcnbr_tui.simulation.commands import Command
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.state import State

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LessonEvent(SessionEvent):
    """Base class of the events of a lesson. Subscribers use `runner` to discard those of a closed lesson."""

    runner: "LessonRunner"


@dataclass(frozen=True)
class PageOpened(LessonEvent):
    """The lesson has moved to `page`, whose script asks for screenshots at `screenshot_paths`."""

    page: LessonPage
    screenshot_paths: list[Path]


@dataclass(frozen=True)
class TaskStatusChanged(LessonEvent):
    """The current `page` has a new task status or feedback."""

    page: LessonPage


@dataclass(frozen=True)
class LessonFinished(LessonEvent):
    """The student has continued past the last page."""

    summary: str


class LessonRunner:
    """Runs one lesson in a session of its own, which continues the student's stored recording.

    Unless documented otherwise, the public methods queue a job and report its result as a `LessonEvent`.

    Args:
        lesson: The lesson to run.
        manager: The manager whose command thread and event callback are used.
        progress_store: Where the recording is loaded from and saved. With None, it is neither.

    Attributes:
        grade: The grade of the recording so far.
        page: The current page, or None until the lesson is open.
    """

    # These three are set by the job of `open_lesson`.
    _session: CartSession
    _grader: Grader
    _planner: PagePlanner

    def __init__(self, lesson: Lesson, manager: SessionManager, progress_store: ProgressStore | None) -> None:
        self.lesson = lesson
        self.grade = Grade.create_empty(lesson)
        self.page: LessonPage | None = None
        self._manager = manager
        self._progress_store = progress_store
        self._parser = RecordingParser(lesson)
        self._hint_count = 0
        self._save_error: OutputError | None = None
        self._unconfirmed_feedback = TaskFeedback()

    def open_lesson(self) -> None:
        """Restore the page, the cart and the grade from the stored recording, or else open the first page."""
        self._manager.submit_job(self._open_lesson)

    def turn_page(self, offset: int, *, skip_task: bool = False) -> None:
        """Move by `offset` pages.

        Args:
            offset: The number of pages; negative to go back.
            skip_task: Whether to continue past an unresolved task without a warning.
        """
        self._manager.submit_job(partial(self._turn_page, offset, skip_task))

    def submit_answer(self, answer: str = "") -> None:
        """Check the current cart against the task, or `answer` against the question."""
        self._manager.submit_job(partial(self._submit_answer, answer))

    def show_hint(self) -> None:
        """Show the task's next hint, wrapping around after the last."""
        self._manager.submit_job(self._show_hint)

    def reveal_solution(self) -> None:
        """Apply the task's solution to the cart and show it. Later attempts at the task earn no point."""
        self._manager.submit_job(self._reveal_solution)

    def forfeit_task(self) -> None:
        """Record that the student is about to see the task's solution on a screen."""
        self._manager.submit_job(self._forfeit_task)

    def save_progress(self) -> None:
        """Store the recording and its summary, and confirm an attempt that was unsaved. Command thread only."""
        if self._progress_store is None or self.page is None:
            return
        try:
            self._progress_store.save_progress(self.lesson.key, self._build_progress())
        except OutputError as error:
            if self._save_error is None:
                self._manager.publish_event(NotificationPosted(str(error)))
            self._save_error = error
            return
        self._save_error = None
        if self.page.task_status is TaskStatus.UNSAVED:
            self._set_task_status(*self._unconfirmed_feedback)

    # Opening

    def _open_lesson(self) -> None:
        store = self._progress_store
        progress = LessonProgress() if store is None else store.load_progress(self.lesson.key)
        recording = self._parser.parse_recording(progress.recording)
        entries = recording.entries
        if entries and progress.lesson_digest in ("", self.lesson.digest):
            self._start_session(recording.settings)
            page_state = self._restore_entries(entries)
            page_number = self._build_history().page_number
        else:
            self._start_session(self.lesson.script.settings)
            self._migrate_progress(progress)
            page_state = None
            page_number = min(progress.page_number, len(self.lesson.pages))
        if self._session.recording.entries:
            self._update_grade()

        if page_number > 0 and page_state is not None:
            self._display_page(page_number, page_state, [])
        else:
            page_number = max(page_number, 1)
            self._open_page(page_number, self._planner.plan_page(page_number, self._build_history(), self.grade))

    def _start_session(self, settings: Settings) -> None:
        self._session = self._manager.start_session(self.lesson.script.data, settings)
        self._grader = Grader(self.lesson, self._session.engine, self._parser)
        self._planner = PagePlanner(self.lesson, self._grader.engine, self._parser.components, settings)
        self._manager.after_persist = self._save_if_active

    def _restore_entries(self, entries: Sequence[RecordingEntry]) -> State | None:
        """Record `entries`, applying only those after the last restart. Return the last page's state, if successful."""
        session = self._session
        restart_numbers = [number for number, entry in enumerate(entries, 1) if isinstance(entry, Restart)]
        first_applied_index = max(restart_numbers, default=0)
        page_state = None
        has_failed = False
        for index, entry in enumerate(entries):
            if isinstance(entry, Command) and index >= first_applied_index and not has_failed:
                try:
                    session.apply(self._parser.components.resolve_command(entry))
                    continue
                except UserError as error:
                    logger.info("The cart of lesson %s cannot be restored: %s", self.lesson.key, error)
                    has_failed = True
            session.recording.append_entry(entry)
            if isinstance(entry, Page) and session.cart.is_open:
                page_state = session.cart.state
        if has_failed:
            session.restart()
            return None
        return page_state

    def _migrate_progress(self, progress: LessonProgress) -> None:
        """Record the lesson's own solution to each solved task of `progress`, which has no usable recording."""
        session = self._session
        if progress.solved_tasks:
            for line in self.lesson.script.lines:
                for _ in execute_script([line], session.cart, session.apply):
                    pass
                task = line.instruction
                if isinstance(task, Task) and task.name in progress.solved_tasks:
                    answer = format_expected_answer(task, session.engine, session.cart.state)
                    session.recording.append_entry(Submit(task.name, answer or ""))
            session.restart()
        if progress.is_finished:
            self._apply_commands(self._planner.plan_page(1, PageHistory(), self.grade).commands)
            session.recording.append_entry(Page(len(self.lesson.pages) + 1))

    # Navigation

    def _build_history(self) -> PageHistory:
        return build_page_history(self._session.recording.entries, len(self.lesson.pages))

    def _turn_page(self, offset: int, skip_task: bool) -> None:
        page = self.page
        if page is None or page.number + offset < 1 or self._build_history().page_number == 0:
            return
        task = page.task
        is_advancing = offset > 0
        if is_advancing and task is not None and not skip_task:
            self._submit_passing_cart(task)
        is_resolved = task is not None and self.grade.results[task.name].is_resolved

        number = page.number + offset
        plan = None
        if number <= len(self.lesson.pages):
            keeps_cart = task is not None and is_resolved and self._is_on_task_trip(task)
            plan = self._planner.plan_page(number, self._build_history(), self.grade, keeps_cart=keeps_cart)
        is_skip_confirmed = skip_task or page.task_status is TaskStatus.SKIP_WARNED
        if is_advancing and task is not None and not is_resolved and not is_skip_confirmed:
            is_forfeited = plan is not None and task.name in plan.revealed_tasks
            feedback = "The next page shows its solution, so it then earns no point." if is_forfeited else ""
            self._set_task_status(TaskStatus.SKIP_WARNED, feedback)
            return

        self._session.recording.append_entry(Pause())
        if plan is None:
            self._finish_lesson()
        else:
            self._open_page(number, plan)

    def _submit_passing_cart(self, task: Task) -> None:
        """Submit the current cart if it passes `task` and has not been submitted yet."""
        session = self._session
        is_new_cart = isinstance(session.recording.entries[-1], Command)
        if task.is_question or (self.grade.results[task.name].is_resolved and not is_new_cart):
            return
        if self._is_on_task_trip(task) and not find_task_failure(task, session.engine, session.cart.state):
            self._submit_answer("")

    def _open_page(self, number: int, plan: PagePlan) -> None:
        """Build the cart of `plan`, then record, save and display the page. A failed page is displayed too."""
        is_first_visit = number not in self._build_history().initial_carts
        self._record_reveals(plan.revealed_tasks)
        self._apply_commands(plan.commands)
        if self._session.cart.is_open:
            self._session.recording.append_entry(Page(number))
            instructions = [line.instruction for line in self.lesson.pages[number - 1]]
            paths = [Path(instruction.path) for instruction in instructions if isinstance(instruction, Screenshot)]
            self._display_page(number, self._session.cart.state, paths if is_first_visit else [])
        if plan.error is not None:
            raise plan.error

    def _apply_commands(self, commands: Sequence[Command]) -> None:
        """Make the cart the result of `commands`, restarting it unless they extend its own."""
        applied_commands = self._build_history().current_cart
        if tuple(commands[: len(applied_commands)]) != applied_commands:
            self._session.restart()
            applied_commands = ()
        for command in commands[len(applied_commands) :]:
            self._session.apply(self._parser.components.resolve_command(command))

    def _display_page(self, number: int, state: State, screenshot_paths: list[Path]) -> None:
        page = self.page = LessonPage.from_lesson(self.lesson, number, state, self.grade)
        self._hint_count = 0
        self.save_progress()
        self._manager.publish_view()
        self._manager.publish_event(PageOpened(self, page, screenshot_paths))
        if page.task_status is not TaskStatus.OPEN and self._save_error is not None:
            self._confirm_attempt(TaskFeedback(page.task_status, page.feedback))

    def _finish_lesson(self) -> None:
        self._session.recording.append_entry(Page(len(self.lesson.pages) + 1))
        try:
            if self.lesson.name:
                self.save_progress()
            else:
                # This also autosaves a reopened homework, so that the summary can name its submission.
                self._manager.persist_session()
        finally:
            summary = format_summary(self.grade)
            autosave_path = self._session.recording.autosave_path
            if autosave_path and self.lesson.tasks and not self.lesson.name:
                summary += f" Your submission is {autosave_path}"
            self._manager.publish_event(LessonFinished(self, summary))

    # Tasks

    def _require_task(self) -> tuple[LessonPage, Task]:
        if self.page is None or self.page.task is None:
            raise CommandError("This page has no task.")
        return self.page, self.page.task

    def _is_on_task_trip(self, task: Task) -> bool:
        return self._session.cart.state.trip == self._grader.get_task_trip(task.name)

    def _update_grade(self) -> None:
        self.grade = self._grader.grade_recording(self._session.recording.format_script())

    def _submit_answer(self, answer: str) -> None:
        page, task = self._require_task()
        session = self._session
        history = self._build_history()
        try:
            for command in history.current_cart:
                self._parser.components.resolve_command(command)
        except AccessError as error:
            self._open_page(page.number, PagePlan(history.initial_carts[page.number]))
            self._set_task_status(TaskStatus.FAILED, f"{error} The page has been reset.")
            return
        if not self._is_on_task_trip(task):
            trip = self._grader.get_task_trip(task.name)
            trip_text = "the next trip" if trip.is_next else f"trip {trip.number}"
            customer_text = format_customer(session.engine.store, trip.customer)
            self._set_task_status(TaskStatus.FAILED, f"This is for {customer_text}, {trip_text}.")
            return
        session.recording.append_entry(Submit(task.name, answer))
        self._update_grade()
        self._persist_attempt(describe_attempt(task, self.grade.results[task.name]))

    def _show_hint(self) -> None:
        page, task = self._require_task()
        hint = task.hints[self._hint_count % len(task.hints)] if task.hints else "This task has none."
        self._hint_count += 1
        status = page.task_status if page.task_status.is_resolved else TaskStatus.HINTED
        self._set_task_status(status, hint)

    def _reveal_solution(self) -> None:
        _, task = self._require_task()
        if not task.solution and task.answer is None:
            raise CommandError("This copy of the lesson has no solutions.")
        session = self._session
        meets_checks = self._is_on_task_trip(task) and not find_task_failure(
            replace(task, answer=None), session.engine, session.cart.state
        )
        if meets_checks and not task.solution:
            self._record_reveals([task.name])
        else:
            plan = self._planner.plan_solution(task, self._build_history())
            if plan.error is not None:
                raise plan.error
            self._record_reveals([*plan.revealed_tasks, task.name])
            self._apply_commands(plan.commands)

        try:
            self._persist_attempt(describe_solution(task, session.engine, session.cart.state))
        finally:
            self._manager.publish_view()

    def _forfeit_task(self) -> None:
        _, task = self._require_task()
        self._record_reveals([task.name])
        self._persist_attempt(describe_result(task, self.grade.results[task.name]))

    def _record_reveals(self, task_names: Sequence[str]) -> None:
        """Record that the solutions of `task_names` are seen, and report each point lost on another page."""
        current_name = self.page.task.name if self.page is not None and self.page.task is not None else None
        new_names = [name for name in task_names if not self.grade.results[name].is_revealed]
        for name in new_names:
            self._session.recording.append_entry(Reveal(name))
            if name != current_name and not self.grade.results[name].is_resolved:
                text = "This page needs the solution of a task that you skipped, which now earns no point."
                self._manager.publish_event(NotificationPosted(text))
        if new_names:
            self._update_grade()

    def _set_task_status(self, status: TaskStatus, feedback: str = "") -> None:
        assert self.page is not None
        self.page = replace(self.page, task_status=status, feedback=feedback)
        self._manager.publish_event(TaskStatusChanged(self, self.page))

    # Persistence

    def _persist_attempt(self, feedback: TaskFeedback) -> None:
        """Store the recording, and only then display `feedback`."""
        try:
            self._manager.persist_session()
        finally:
            self._confirm_attempt(feedback)

    def _confirm_attempt(self, feedback: TaskFeedback) -> None:
        if self._save_error is None:
            self._set_task_status(*feedback)
            return
        self._unconfirmed_feedback = feedback
        result_text = "It passes." if feedback.status is TaskStatus.PASSED else feedback.text
        self._set_task_status(TaskStatus.UNSAVED, f"The save is being retried. {result_text}")

    def _save_if_active(self) -> None:
        if self._manager.session is self._session:
            self.save_progress()

    def _build_progress(self) -> LessonProgress:
        history = self._build_history()
        return LessonProgress(
            page_number=history.page_number,
            is_finished=history.is_finished,
            solved_tasks=self.grade.get_task_names(Outcome.PASSED),
            task_count=self.grade.max_points,
            submitted_tasks=self.grade.get_task_names(Outcome.SUBMITTED),
            lesson_digest=self.lesson.digest,
            recording=self._session.recording.format_script(),
        )
