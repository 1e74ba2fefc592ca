"""`tcnbr-tui grade`, which replays students' submissions against the tasks of a lesson."""

import argparse
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from tcnbr_tui.cli.arguments import CommandParser, CommandSpec, build_settings, get_explicit_values
from tcnbr_tui.cli.console import open_store_with_warnings, print_renderable, show_progress_bar
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.text import escape_control_characters


def _add_arguments(parser: CommandParser) -> None:
    parser.add_argument("name", metavar="LESSON", help="A lesson's name, or your own file with its answers.")
    parser.add_argument("submissions", nargs="+", metavar="FILE|DIRECTORY|ZIP", help="The students' recordings.")
    parser.add_format_flag("table", "csv", "json")
    parser.add_option_flags(Settings, "scorer", "solver")
    parser.add_option_groups(DataSettings)


def _run_command(arguments: argparse.Namespace) -> None:
    from tcnbr_tui.lessons.grading import Grader
    from tcnbr_tui.lessons.loader import load_lesson
    from tcnbr_tui.lessons.submissions import find_submissions, grade_submission
    from tcnbr_tui.reporting.records import format_csv_table, format_json_line
    from tcnbr_tui.simulation.engine import Engine

    settings = build_settings(arguments, Settings)
    lesson = load_lesson(arguments.name, settings, get_explicit_values(arguments, DataSettings))
    rows = []
    with ExitStack() as exit_stack:
        submissions = find_submissions(arguments.submissions, lesson.source, exit_stack)
        progress = exit_stack.enter_context(show_progress_bar())
        grader = Grader(lesson, Engine(open_store_with_warnings(lesson.script.data, progress), progress))
        grader.validate_lesson()
        for submission in submissions:
            rows.append(grade_submission(submission, grader))
            progress("Grading", len(rows), len(submissions))
    if arguments.format == "json":
        sys.stdout.write(format_json_line(rows))
    elif arguments.format == "csv":
        sys.stdout.write(format_csv_table(rows))
    else:
        _print_grade_table(rows)


def _print_grade_table(rows: Sequence[Mapping[str, object]]) -> None:
    from rich import box
    from rich.table import Table
    from rich.text import Text

    from tcnbr_tui.lessons.submissions import FILE_COLUMN, NOTE_COLUMN, STUDENT_COLUMN

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for column_name in rows[0]:
        is_text = column_name in (STUDENT_COLUMN, FILE_COLUMN, NOTE_COLUMN)
        table.add_column(column_name, overflow="fold", justify="left" if is_text else "right")
    for row in rows:
        table.add_row(*(Text(escape_control_characters(str(cell))) for cell in row.values()))
    print_renderable(table)


COMMAND = CommandSpec(
    name="grade",
    description="Grade submissions by replaying them against a lesson's tasks.",
    add_arguments=_add_arguments,
    run=_run_command,
    usage="LESSON FILE|DIRECTORY|ZIP... [options]",
)
