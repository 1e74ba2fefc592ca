"""A student's stored progress in a lesson: their recording, and a summary of it that menus read without an engine."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tcnbr_tui.files import get_user_directory, write_user_file

logger = logging.getLogger(__name__)

# The stored format. These keys are independent of the field names of LessonProgress. Format 1 lacks the last three.
_FORMAT_VERSION = 2
_FORMAT_KEY = "format"
_PAGE_NUMBER_KEY = "page"
_IS_FINISHED_KEY = "finished"
_SOLVED_TASKS_KEY = "solved"
_TASK_COUNT_KEY = "tasks"
_SUBMITTED_TASKS_KEY = "submitted"
_LESSON_DIGEST_KEY = "lesson"
_RECORDING_KEY = "recording"


@dataclass(frozen=True)
class LessonProgress:
    """A student's progress in one lesson. All fields but `lesson_digest` are derived from `recording`.

    Attributes:
        page_number: The 1-based page to resume at, or 0 if the lesson is not in progress.
        is_finished: Whether the student has ever reached the end of the lesson.
        solved_tasks: The names of the tasks that the student has passed, in lesson order.
        task_count: The number of tasks in the lesson.
        submitted_tasks: The names of the answered questions that this copy of the lesson cannot grade.
        lesson_digest: The `Lesson.digest` of the text that `recording` belongs to, or "" if it is unknown.
        recording: The script that the student submits. Empty in format 1.
    """

    page_number: int = 0
    is_finished: bool = False
    solved_tasks: tuple[str, ...] = ()
    task_count: int = 0
    submitted_tasks: tuple[str, ...] = ()
    lesson_digest: str = ""
    recording: str = ""

    def __str__(self) -> str:
        """Return the summary that lesson menus show, or "" if there is no progress to report."""
        if self.is_finished and self.page_number <= 1:
            status = "✓ done"
        elif self.page_number > 1 or self.solved_tasks or self.submitted_tasks:
            status = f"at page {self.page_number}"
        else:
            return ""
        summary = f"{status}, {len(self.solved_tasks)} of {self.task_count} solved"
        return f"{summary}, {len(self.submitted_tasks)} submitted" if self.submitted_tasks else summary

    def to_json(self) -> str:
        """Return the progress in the current stored format."""
        record = {
            _FORMAT_KEY: _FORMAT_VERSION,
            _PAGE_NUMBER_KEY: self.page_number,
            _IS_FINISHED_KEY: self.is_finished,
            _SOLVED_TASKS_KEY: self.solved_tasks,
            _TASK_COUNT_KEY: self.task_count,
            _SUBMITTED_TASKS_KEY: self.submitted_tasks,
            _LESSON_DIGEST_KEY: self.lesson_digest,
            _RECORDING_KEY: self.recording,
        }
        return json.dumps(record)

    @classmethod
    def from_json(cls, text: str) -> "LessonProgress":
        """Parse `text` in any stored format.

        Raises:
            ValueError: If `text` is not a progress record.
        """
        record = json.loads(text)
        try:
            return cls(
                page_number=int(record[_PAGE_NUMBER_KEY]),
                is_finished=bool(record[_IS_FINISHED_KEY]),
                solved_tasks=tuple(map(str, record[_SOLVED_TASKS_KEY])),
                task_count=int(record[_TASK_COUNT_KEY]),
                submitted_tasks=tuple(map(str, record.get(_SUBMITTED_TASKS_KEY, ()))),
                lesson_digest=str(record.get(_LESSON_DIGEST_KEY, "")),
                recording=str(record.get(_RECORDING_KEY, "")),
            )
        except (TypeError, KeyError, OverflowError) as error:
            raise ValueError(f"The progress record has a missing or invalid field: {error!r}") from error


class ProgressStore(Protocol):
    """Stores one student's progress by `Lesson.key`. Both the UI thread and the command thread use it."""

    def load_progress(self, lesson_key: str) -> LessonProgress:
        """Return the stored progress, which is empty if there is none."""

    def save_progress(self, lesson_key: str, progress: LessonProgress) -> None:
        """Atomically replace the stored progress.

        Raises:
            OutputError: If it cannot be stored.
        """


class FileProgressStore:
    """A `ProgressStore` in the user's state directory.

    Each lesson has its own file, so that concurrent processes in different lessons cannot overwrite each other.
    """

    def load_progress(self, lesson_key: str) -> LessonProgress:
        """Return the stored progress. A corrupt file yields empty progress, so that the lesson still opens."""
        try:
            return LessonProgress.from_json(_get_progress_path(lesson_key).read_text(encoding="utf-8"))
        except FileNotFoundError:
            return LessonProgress()
        except (OSError, ValueError) as error:
            logger.info("Ignoring the unreadable progress file of lesson %s: %r", lesson_key, error)
            return LessonProgress()

    def save_progress(self, lesson_key: str, progress: LessonProgress) -> None:
        """Atomically replace the lesson's file.

        Raises:
            OutputError: If the progress directory or file cannot be written.
        """
        write_user_file(_get_progress_path(lesson_key), progress.to_json())


def _get_progress_path(lesson_key: str) -> Path:
    return get_user_directory("state") / "progress" / f"{lesson_key}.json"
