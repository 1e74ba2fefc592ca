"""The layout of the teacher's table."""

import pytest
from rich.console import Console

from tcnbr_tui.cli.class_table import render_class_table
from tcnbr_tui.lessons.loader import load_lesson
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.web.class_roster import RosterRow


@pytest.mark.parametrize(
    ("width", "height", "expected_count"), [(120, 40, 60), (100, 30, 60), (80, 24, 42), (40, 12, 2)]
)
def test_render_class_table_fits_terminal_and_counts_hidden_students(lesson_directory, width, height, expected_count):
    lesson = load_lesson(str(lesson_directory / "week1.tcnbr"), Settings(), {})
    rows = [RosterRow(f"[b]王 {index:02}", 2, False, 1, True, False) for index in range(60)]
    console = Console(width=width, color_system=None)
    with console.capture() as capture:
        console.print(render_class_table(rows, lesson, width, height))
    text = capture.get()
    assert text.count("* [b]王") == text.count("2/3     1/2") == expected_count
    assert len(text.splitlines()) <= height - 5
    assert (f"{60 - expected_count} more" in " ".join(text.split())) == (expected_count < 60)
