"""Retries the saves of lesson progress that have failed."""

import logging
from collections.abc import Callable
from threading import Timer

from tcnbr_tui.errors import OutputError
from tcnbr_tui.lessons.progress import LessonProgress, ProgressStore
from tcnbr_tui.session.manager import SessionManager

logger = logging.getLogger(__name__)

RETRY_INTERVAL_SECONDS = 5.0


class RetryingProgressStore:
    """A `ProgressStore` that keeps unsaved progress in memory, even after its lesson is closed, until a save succeeds.

    Args:
        store: The store to write to.
        manager: The manager on whose command thread the retries run.
        on_recovery: Called on the command thread after a retry has saved everything.
    """

    def __init__(self, store: ProgressStore, manager: SessionManager, on_recovery: Callable[[], None]) -> None:
        self._store = store
        self._manager = manager
        self._on_recovery = on_recovery
        self._unsaved_progress: dict[str, LessonProgress] = {}
        self._is_retry_scheduled = False

    def load_progress(self, lesson_key: str) -> LessonProgress:
        """Return the latest progress, whether or not it has been saved."""
        return self._unsaved_progress.get(lesson_key) or self._store.load_progress(lesson_key)

    def save_progress(self, lesson_key: str, progress: LessonProgress) -> None:
        """Save `progress`, and schedule a retry if that fails. Command thread only.

        Raises:
            OutputError: If this attempt fails.
        """
        self._unsaved_progress[lesson_key] = progress
        try:
            self._store.save_progress(lesson_key, progress)
        except OutputError:
            self._schedule_retry()
            raise
        del self._unsaved_progress[lesson_key]

    def _schedule_retry(self) -> None:
        if self._is_retry_scheduled:
            return
        self._is_retry_scheduled = True
        timer = Timer(RETRY_INTERVAL_SECONDS, self._submit_retry)
        timer.daemon = True
        timer.start()

    def _submit_retry(self) -> None:
        if not self._manager.is_closing:
            self._manager.submit_job(self._retry_saves)

    def _retry_saves(self) -> None:
        self._is_retry_scheduled = False
        try:
            for lesson_key, progress in list(self._unsaved_progress.items()):
                self.save_progress(lesson_key, progress)
        except OutputError as error:
            logger.info("Lesson progress is still unsaved: %s", error)
        else:
            self._on_recovery()
