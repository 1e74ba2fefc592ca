"""The page and the points of each student, for the table that `serve` shows the teacher."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from tcnbr_tui.lessons.grading import Grader
from tcnbr_tui.lessons.progress import LessonProgress
from tcnbr_tui.lessons.submissions import grade_isolated
from tcnbr_tui.web.client_store import count_attempts, load_lesson_progress
from tcnbr_tui.web.database import ClientRecord, StateDatabase

_GRADING_TIMEOUT_SECONDS = 10


class RosterRow(NamedTuple):
    """The status of one student in the served lesson.

    Attributes:
        label: The student's name, numbered if an earlier student has the same one.
        page_number: The 1-based page, or 0 if the student has not started or has finished.
        is_finished: Whether the student has ever reached the end.
        points: The number of passed tasks, as `tcnbr-tui grade` counts them.
        is_connected: Whether the student's browser is connected.
        is_unsaved: Whether the student's submission file is out of date.
    """

    label: str
    page_number: int
    is_finished: bool
    points: int
    is_connected: bool
    is_unsaved: bool


class ClassRoster:
    """Builds the rows from the database. It grades a recording again only after a new attempt.

    Args:
        database: The server's state.
        lesson_key: The key of the served lesson, which may be a student copy.
        grader: A grader for the teacher's copy, which has the expected answers.
    """

    def __init__(self, database: StateDatabase, lesson_key: str, grader: Grader) -> None:
        self._database = database
        self._lesson_key = lesson_key
        self._grader = grader
        # By client ID: the number of attempts that were graded, and their points.
        self._cached_points: dict[int, tuple[int, int]] = {}

    def build_rows(self, connected_ids: Collection[int]) -> list[RosterRow]:
        """Return a row for each client that has opened the lesson or is in `connected_ids`, sorted by name."""
        unsaved_ids = self._database.list_unwritten_submissions()
        name_counts: Counter[str] = Counter()
        rows = []
        for client in sorted(self._database.list_clients(), key=lambda client: client.student_name.casefold()):
            progress = load_lesson_progress(self._database, client.id, self._lesson_key)
            if not progress.recording and client.id not in connected_ids:
                continue
            name_counts[client.student_name] += 1
            row = RosterRow(
                label=_format_label(client, name_counts[client.student_name]),
                page_number=progress.page_number,
                is_finished=progress.is_finished,
                points=self._get_points(client.id, progress),
                is_connected=client.id in connected_ids,
                is_unsaved=client.id in unsaved_ids,
            )
            rows.append(row)
        return rows

    def _get_points(self, client_id: int, progress: LessonProgress) -> int:
        attempt_count = count_attempts(progress.recording)
        graded_count, points = self._cached_points.get(client_id, (0, 0))
        if attempt_count != graded_count:
            points = grade_isolated(lambda: progress.recording, self._grader, _GRADING_TIMEOUT_SECONDS).points
            self._cached_points[client_id] = (attempt_count, points)
        return points


def _format_label(client: ClientRecord, name_count: int) -> str:
    if not client.student_name:
        return f"Student {name_count}"
    return client.student_name if name_count == 1 else f"{client.student_name} ({name_count})"
