"""`tcnbr-tui lesson`, which lists the lessons, runs one, or exports one."""

import argparse
from typing import TYPE_CHECKING

from tcnbr_tui.cli.app import launch_app, require_terminal
from tcnbr_tui.cli.arguments import CommandParser, CommandSpec, build_settings, get_explicit_values
from tcnbr_tui.cli.replay import replay_script
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.errors import OptionError
from tcnbr_tui.files import validate_output_paths, write_text
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.text import escape_control_characters

if TYPE_CHECKING:
    from tcnbr_tui.lessons.loader import Lesson


def _add_arguments(parser: CommandParser) -> None:
    parser.add_argument("name", nargs="?", default=None, metavar="NAME|FILE", help="A lesson, or your own script.")
    parser.add_boolean_flag("--headless", "Print the lesson and check its assertions, without the app.")
    parser.add_boolean_flag("--start-over", "Discard your progress in the lesson, and open its first page.")
    parser.add_path_flag("--handout", "Write one self-contained HTML page with the notes, tasks and screenshots.")
    parser.add_path_flag("--student-copy", "Write the lesson without its solutions and answers.")
    parser.add_overwrite_flag()
    parser.add_option_flags(Settings, "scorer", "solver")
    parser.add_option_groups(DataSettings)


def _run_command(arguments: argparse.Namespace) -> None:
    is_export = bool(arguments.handout or arguments.student_copy)
    if arguments.name is None:
        if is_export:
            raise OptionError(
                "--handout and --student-copy need a lesson name, as in: tcnbr-tui lesson top-k --handout top-k.html"
            )
        _print_lesson_list()
        return
    from tcnbr_tui.lessons.loader import load_lesson

    settings = build_settings(arguments, Settings)
    lesson = load_lesson(arguments.name, settings, get_explicit_values(arguments, DataSettings))
    if is_export:
        _export_lesson(lesson, arguments)
    elif arguments.headless:
        print(escape_control_characters(lesson.title), end="\n\n")
        replay_script(lesson.script)
    else:
        _launch_lesson(lesson, arguments)


def _print_lesson_list() -> None:
    from tcnbr_tui.lessons.catalog import read_lesson_titles
    from tcnbr_tui.lessons.progress import FileProgressStore

    for name, title in read_lesson_titles().items():
        print(f"{name:<10}{title:<44}{FileProgressStore().load_progress(name)}".rstrip())


def _export_lesson(lesson: "Lesson", arguments: argparse.Namespace) -> None:
    from tcnbr_tui.lessons.loader import build_student_copy

    output_paths = [path for path in (arguments.handout, arguments.student_copy) if path]
    validate_output_paths(
        output_paths,
        overwrite=arguments.overwrite,
        source_paths=[lesson.source],
        source_description="the lesson itself",
    )
    if arguments.student_copy:
        write_text(arguments.student_copy, build_student_copy(lesson), overwrite=arguments.overwrite)
    if arguments.handout:
        from tcnbr_tui.ui.handout import render_handout

        write_text(arguments.handout, render_handout(lesson), overwrite=arguments.overwrite)


def _launch_lesson(lesson: "Lesson", arguments: argparse.Namespace) -> None:
    require_terminal(headless_command=f"tcnbr-tui lesson {arguments.name} --headless")
    from tcnbr_tui.lessons.progress import FileProgressStore, LessonProgress
    from tcnbr_tui.ui.app import LaunchOptions

    if arguments.start_over:
        FileProgressStore().save_progress(lesson.key, LessonProgress())
    # The app opens this data after the lesson. Without `--data`, the reading options apply only to the lesson's data.
    data_settings = build_settings(arguments, DataSettings) if hasattr(arguments, "data") else DataSettings()
    options = LaunchOptions(data_settings, Settings(), lesson=lesson, overwrite=arguments.overwrite)
    launch_app(options, verbose=arguments.verbose)


COMMAND = CommandSpec(
    name="lesson",
    description="List the guided lessons, or take one.",
    add_arguments=_add_arguments,
    run=_run_command,
    usage="[NAME|FILE] [options]",
)
