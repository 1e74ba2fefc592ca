"""Connects a `LessonRunner` to the app: forwards the lesson actions to it, and displays its events.

The lesson modules are imported on first use, so that they do not delay the first screen.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from tcnbr_tui.lessons.progress import ProgressStore
from tcnbr_tui.scripting.screens import HOME_SCREEN, ScreenName
from tcnbr_tui.session.events import SessionEvent
from tcnbr_tui.session.manager import SessionManager
from tcnbr_tui.session.progress_retry import RetryingProgressStore
from tcnbr_tui.ui.player import ReplayPlayer
from tcnbr_tui.ui.screens.base import BaseScreen

if TYPE_CHECKING:
    from tcnbr_tui.lessons.loader import Lesson
    from tcnbr_tui.lessons.pages import LessonPage
    from tcnbr_tui.session.lesson_runner import LessonRunner
    from tcnbr_tui.ui.dialogs.menu import MenuItem

# The maximum number of seconds for which an action waits for a pending page turn.
_PAGE_TURN_TIMEOUT = 2


class LessonHost(Protocol):
    """The members of the app that `LessonController` uses. They are documented on `TcnbrApp`."""

    manager: SessionManager
    player: ReplayPlayer

    @property
    def live_screen(self) -> BaseScreen: ...

    async def navigate_to(self, name: ScreenName, argument: str | None = None) -> None: ...

    def refresh_chrome(self) -> None: ...

    def show_message(self, text: str) -> None: ...

    def schedule_screenshot(self, path: Path) -> None: ...

    def start_initial_session(self) -> None: ...


class LessonController:
    """Holds the UI state of the open lesson.

    Args:
        host: The app.
        assigned_lesson: The lesson that a teacher has assigned, if any.
        progress_store: Where the student's recording of each lesson is kept.
        redact_text: Applied to task feedback before it is displayed.
        is_scripted: Whether a script drives the app. If so, no progress and no screenshots are saved.

    Attributes:
        runner: The open lesson's runner, or None if no lesson is open.
        page: The displayed page, or None until the runner has published one.
    """

    def __init__(
        self,
        host: LessonHost,
        *,
        assigned_lesson: "Lesson | None",
        progress_store: ProgressStore,
        redact_text: Callable[[str], str],
        is_scripted: bool,
    ) -> None:
        self.runner: LessonRunner | None = None
        self.page: LessonPage | None = None
        self._host = host
        self._assigned_lesson = assigned_lesson
        self._redact_text = redact_text
        self._is_scripted = is_scripted
        self._progress_store = RetryingProgressStore(progress_store, host.manager, self._confirm_save)
        self._latest_lesson = assigned_lesson
        self._own_lesson = assigned_lesson if assigned_lesson is not None and not assigned_lesson.name else None

    @property
    def is_hiding_best_list(self) -> bool:
        """Whether the page has an unresolved task whose solution is the list that the other screens display."""
        page = self.page
        if self.runner is None or page is None or page.task is None or page.show.screen != ScreenName.HAND:
            return False
        from tcnbr_tui.lessons.tasks import is_manual_selection_task

        return is_manual_selection_task(page.task) and not self.runner.grade.results[page.task.name].is_resolved

    def start_lesson(self, lesson: "Lesson") -> None:
        """Open `lesson` where the student left it, suspending the user's own session."""
        from tcnbr_tui.session.lesson_runner import LessonRunner

        assigned_lesson = self._assigned_lesson
        if assigned_lesson is not None and assigned_lesson.key == lesson.key:
            # An assigned built-in lesson has the teacher's settings even if it is opened from the menu.
            lesson = assigned_lesson
        self._latest_lesson = lesson
        if not lesson.name:
            self._own_lesson = lesson
        manager = self._host.manager
        self._host.player.stop()
        if self.runner is None:
            manager.submit_job(manager.suspend_session)
        self.runner = LessonRunner(lesson, manager, None if self._is_scripted else self._progress_store)
        self.page = None
        self.runner.open_lesson()

    def sync_page(self) -> None:
        """Set `page` from the runner without waiting for its event. The command thread must be idle."""
        if self.runner is not None and self.runner.page is not None:
            self._set_page(self.runner.page)

    async def confirm_exit(self) -> None:
        """Ask whether to leave the lesson, and leave it if the user confirms."""
        from tcnbr_tui.ui.dialogs.lessons import create_exit_confirmation

        screen = self._host.live_screen
        await screen.app.push_screen(create_exit_confirmation(self._leave_lesson, screen.get_key_label("lessons")))

    def guard_solution(self, show: Callable[[], object]) -> None:
        """Call `show`, which displays the solver's list. If that solves the task, ask first and forfeit its point."""
        if not self.is_hiding_best_list:
            show()
            return
        from tcnbr_tui.ui.dialogs.lessons import create_reveal_confirmation

        self._host.live_screen.app.push_screen(create_reveal_confirmation(partial(self._forfeit_and_show, show)))

    def close_lesson(self) -> None:
        """Leave the lesson and resume the user's session, or start one if the app was launched with the lesson."""
        self.detach_runner()
        self._host.player.stop()
        self._host.manager.submit_job(self._restore_user_session)

    def detach_runner(self) -> None:
        """Discard the runner and its page, without changing the active session."""
        self.runner = None
        self.page = None

    async def show_menu(self) -> None:
        """Open the menu of lessons."""
        from tcnbr_tui.ui.dialogs.lessons import create_lesson_menu

        own_lessons = [] if self._own_lesson is None else [self._own_lesson]
        menu = create_lesson_menu(self.start_lesson, self._progress_store, own_lessons)
        await self._host.live_screen.app.push_screen(menu)

    def get_start_menu_items(self) -> list["MenuItem"]:
        """Return the items that lead back to the homework and to the latest lesson, and on to the next lesson."""
        from tcnbr_tui.ui.dialogs.lessons import create_start_menu_items

        lessons = filter(None, (self._assigned_lesson, self._own_lesson, self._latest_lesson))
        distinct_lessons = {lesson.key: lesson for lesson in lessons}
        return create_start_menu_items(self.start_lesson, self._progress_store, list(distinct_lessons.values()))

    async def turn_page(self, offset: int) -> None:
        """Move by `offset` pages, and wait for the result, so that keys that are typed ahead act on the new page."""
        runner = self._prepare_lesson_action()
        if runner is not None:
            runner.turn_page(offset)
            await self._host.manager.wait_until_idle(_PAGE_TURN_TIMEOUT)

    async def submit_answer(self) -> None:
        """Prompt for the answer if the page has a question, and otherwise check the cart against its task."""
        from tcnbr_tui.ui.dialogs.prompt import Prompt

        runner = self._prepare_lesson_action()
        if runner is None:
            return
        # A pending page turn determines which task is current.
        await self._host.manager.wait_until_idle(_PAGE_TURN_TIMEOUT)
        task = None if runner.page is None else runner.page.task
        if task is not None and task.is_question:
            await self._host.live_screen.app.push_screen(Prompt("Your answer", task.text, runner.submit_answer))
        else:
            runner.submit_answer()

    def show_hint(self) -> None:
        """Show the current task's next hint."""
        runner = self._prepare_lesson_action()
        if runner is not None:
            runner.show_hint()

    def reveal_solution(self) -> None:
        """Apply and show the current task's solution."""
        runner = self._prepare_lesson_action()
        if runner is not None:
            runner.reveal_solution()

    async def handle_event(self, event: SessionEvent) -> None:
        """Update the display for `event`, if it belongs to the open lesson."""
        from tcnbr_tui.session.lesson_runner import LessonEvent, LessonFinished, PageOpened, TaskStatusChanged

        if not isinstance(event, LessonEvent) or event.runner is not self.runner:
            return
        match event:
            case PageOpened(page=page, screenshot_paths=screenshot_paths):
                self._set_page(page)
                await self._show_page_screen(page)
                self._host.refresh_chrome()
                if not self._is_scripted:
                    for path in screenshot_paths:
                        self._host.schedule_screenshot(path)
            case TaskStatusChanged(page=page):
                self._set_page(page)
                self._host.refresh_chrome()
            case LessonFinished(summary=summary):
                await self._leave_lesson(summary)

    async def _show_page_screen(self, page: "LessonPage") -> None:
        host = self._host
        if self.is_hiding_best_list and page.show.screen == host.live_screen.NAME:
            # Rebuild the screen, since the student may have turned its comparison on during an earlier page.
            with host.live_screen.app.batch_update():
                await host.navigate_to(HOME_SCREEN)
                await host.navigate_to(page.show.screen, page.show.target)
        else:
            await host.navigate_to(page.show.screen, page.show.target)

    async def _leave_lesson(self, summary: str = "") -> None:
        host = self._host
        self.close_lesson()
        # Until the lesson's cart is replaced, the cart screen could display a task's solution.
        await host.manager.wait_until_idle(_PAGE_TURN_TIMEOUT)
        has_own_cart = not host.manager.has_pending_jobs and host.manager.view is not None
        if has_own_cart:
            await host.navigate_to(HOME_SCREEN)
        # Without a cart, the start menu offers both lessons.
        hint = f"Press {host.live_screen.get_key_label('lessons')} to go back, or for the next lesson."
        host.show_message(f"{summary} {hint}".lstrip() if has_own_cart else summary)

    async def _forfeit_and_show(self, show: Callable[[], object]) -> None:
        if self.runner is not None:
            self.runner.forfeit_task()
            await self._host.manager.wait_until_idle()
        show()

    def _confirm_save(self) -> None:
        """Command thread only."""
        runner = self.runner
        if runner is not None:
            runner.save_progress()

    def _set_page(self, page: "LessonPage") -> None:
        # A solution is displayed as the teacher wrote it, so the feedback may contain a path.
        self.page = replace(page, feedback=self._redact_text(page.feedback))

    def _prepare_lesson_action(self) -> "LessonRunner | None":
        """Stop playback and return the runner. If no lesson is open, show a message and return None."""
        host = self._host
        if host.player.is_playing:
            host.player.stop()
            host.refresh_chrome()
        if self.runner is None:
            host.show_message(f"No lesson is open. Press {host.live_screen.get_key_label('lessons')} to take one.")
        return self.runner

    def _restore_user_session(self) -> None:
        """Command thread only."""
        if self._host.manager.resume_session():
            self._host.manager.publish_view()
        else:
            self._host.start_initial_session()
