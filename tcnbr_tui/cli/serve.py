"""`tcnbr-tui serve`, which serves the app to web browsers."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stdout
from functools import partial
from typing import TYPE_CHECKING

from tcnbr_tui.cli.arguments import (
    CommandParser,
    CommandSpec,
    build_open_command,
    build_settings,
    get_explicit_values,
    require_user_for_trip,
)
from tcnbr_tui.cli.console import print_message, show_progress_bar
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.config.server import ServerSettings
from tcnbr_tui.errors import OptionError
from tcnbr_tui.files import expand_user_path
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.text import format_count

if TYPE_CHECKING:
    from tcnbr_tui.lessons.loader import Lesson
    from tcnbr_tui.web.config import ServerConfig
    from tcnbr_tui.web.launcher import WorkerLauncher
    from tcnbr_tui.web.server import RosterDisplay, StartReport

_LOOPBACK_NOTICE = "Only this computer can open the link. To accept other clients, add --host 0.0.0.0. Ctrl+C stops."
_NETWORK_NOTICE = "Anyone with the link can see the data, and the connection is not encrypted. Ctrl+C stops."


def _add_arguments(parser: CommandParser) -> None:
    parser.add_customer_flags()
    parser.add_option_groups(ServerSettings)
    parser.add_settings_flags()
    parser.add_option_groups(DataSettings)


def _run_command(arguments: argparse.Namespace) -> None:
    require_user_for_trip(arguments)
    server_settings = build_settings(arguments, ServerSettings)
    from tcnbr_tui.web.launcher import WorkerLauncher

    with WorkerLauncher() as launcher:
        _serve_clients(arguments, server_settings, launcher)


def _serve_clients(arguments: argparse.Namespace, server_settings: ServerSettings, launcher: "WorkerLauncher") -> None:
    import asyncio

    from tcnbr_tui.web.config import build_server_config
    from tcnbr_tui.web.server import create_listener, run_server
    from tcnbr_tui.web.submissions import prepare_submission_directory

    data_settings = build_settings(arguments, DataSettings)
    settings = build_settings(arguments, Settings)
    open_command = build_open_command(arguments)
    teacher_lesson, served_lesson = _load_lessons(server_settings, arguments)
    with create_listener(server_settings.host, server_settings.port) as listener:
        directory = None
        if server_settings.submission_directory is not None:
            directory = prepare_submission_directory(expand_user_path(server_settings.submission_directory))
        # The URL must be the first line of standard output, even if a user's scorer or solver prints.
        with show_progress_bar() as progress, redirect_stdout(sys.stderr):
            config = build_server_config(data_settings, settings, open_command, served_lesson, directory, progress)
        report_start = partial(_print_start_report, config, server_settings)
        with _open_roster_display(teacher_lesson, config) as roster_display:
            asyncio.run(run_server(config, server_settings, listener, launcher, report_start, roster_display))


def _print_start_report(config: "ServerConfig", settings: ServerSettings, report: "StartReport") -> None:
    print(report.url, flush=True)
    for store in config.stores.values():
        if store.dropped_lines:
            print_message(store.describe_dropped_lines())
    if report.restored_client_count:
        client_text = format_count(report.restored_client_count, "student" if config.lesson else "client")
        token_text = "The link is new." if settings.renews_token else "--new-token replaces the link."
        print_message(f"Restored the work of {client_text}. {token_text}")
    if report.unwritten_submission_count:
        submission_text = format_count(report.unwritten_submission_count, "submission")
        print_message(f"Cannot write {submission_text} in {config.submission_directory}. The server keeps trying.")
    if report.max_sessions < settings.max_users:
        print_message(f"The limit of open files (ulimit -n) allows only {report.max_sessions} sessions at once.")
    print_message(_LOOPBACK_NOTICE if report.is_loopback else _NETWORK_NOTICE)


@contextmanager
def _open_roster_display(teacher_lesson: "Lesson | None", config: "ServerConfig") -> Iterator["RosterDisplay | None"]:
    """Yield None if no lesson is served, or if standard output is not an interactive terminal."""
    from rich.console import Console

    from tcnbr_tui.cli.class_table import ClassTable
    from tcnbr_tui.lessons.grading import Grader
    from tcnbr_tui.simulation.engine import Engine
    from tcnbr_tui.web.server import RosterDisplay

    console = Console(highlight=False)
    # FORCE_COLOR makes Rich treat a pipe as a terminal.
    if teacher_lesson is None or not sys.stdout.isatty() or not console.is_interactive:
        yield None
        return
    grader = Grader(teacher_lesson, Engine(config.stores[teacher_lesson.script.data]))
    with closing(ClassTable(teacher_lesson, console)) as table:
        yield RosterDisplay(grader, table.show_rows)


def _load_lessons(
    server_settings: ServerSettings, arguments: argparse.Namespace
) -> "tuple[Lesson, Lesson] | tuple[None, None]":
    """Return the teacher's copy of the lesson, and the copy that clients get."""
    from tcnbr_tui.lessons.loader import build_student_copy, load_lesson

    collects_submissions = server_settings.submission_directory is not None
    if server_settings.lesson is None:
        if collects_submissions:
            raise OptionError("--collect needs --lesson, which defines the tasks to submit.")
        return None, None
    # As in the `lesson` and `grade` commands, only the scorer and the solver apply to a lesson.
    explicit_values = get_explicit_values(arguments, Settings)
    component_values = {name: value for name, value in explicit_values.items() if name in ("scorer", "solver")}
    settings = Settings().replace_values(component_values)
    data_values = get_explicit_values(arguments, DataSettings)
    lesson = load_lesson(server_settings.lesson, settings, data_values)
    if not collects_submissions:
        return lesson, lesson
    if not lesson.tasks:
        raise OptionError(f"The lesson {lesson.title!r} has no task or ask line, so there is nothing to collect.")
    is_built_in = bool(lesson.name)
    if is_built_in:
        return lesson, lesson
    # Clients must not receive the solutions of tasks that will be graded.
    return lesson, load_lesson(server_settings.lesson, settings, data_values, build_student_copy(lesson))


COMMAND = CommandSpec(
    name="serve",
    description="Serve the app to the browser of everyone who has the link.",
    add_arguments=_add_arguments,
    run=_run_command,
)
