"""The stored format of lesson progress."""

from dataclasses import replace

import pytest

from tcnbr_tui.files import get_user_directory
from tcnbr_tui.lessons.progress import FileProgressStore, LessonProgress

FORMAT_1_TEXT = '{"format": 1, "page": 3, "finished": true, "solved": ["best"], "tasks": 2}'
FORMAT_2_TEXT = (
    '{"format": 2, "page": 3, "finished": true, "solved": ["best"], "tasks": 2, '
    '"submitted": ["left"], "lesson": "0a1b", "recording": "page 3\\n"}'
)
FORMAT_1_PROGRESS = LessonProgress(page_number=3, is_finished=True, solved_tasks=("best",), task_count=2)
PROGRESS = replace(FORMAT_1_PROGRESS, submitted_tasks=("left",), lesson_digest="0a1b", recording="page 3\n")


@pytest.fixture
def progress_path():
    return get_user_directory("state") / "progress" / "tour.json"


def test_save_progress_writes_format_2(progress_path):
    FileProgressStore().save_progress("tour", PROGRESS)
    assert progress_path.read_text() == FORMAT_2_TEXT
    assert FileProgressStore().load_progress("tour") == PROGRESS
    assert str(PROGRESS) == "at page 3, 1 of 2 solved, 1 submitted"


def test_progress_from_json_reads_format_1():
    assert LessonProgress.from_json(FORMAT_1_TEXT) == FORMAT_1_PROGRESS


@pytest.mark.parametrize("content", ["", "[]", '{"page": 3}', FORMAT_1_TEXT.replace("3", '"three"')])
def test_load_progress_from_corrupt_file_returns_empty_progress(progress_path, content):
    progress_path.parent.mkdir(parents=True)
    progress_path.write_text(content)
    assert FileProgressStore().load_progress("tour") == LessonProgress()
