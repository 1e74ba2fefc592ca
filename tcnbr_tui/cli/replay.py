"""`tcnbr-tui replay`, which runs a script, a stream of script lines or a customer's trips without a terminal."""

import argparse
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tcnbr_tui.cli.arguments import CommandParser, CommandSpec, build_open_command, build_settings, get_explicit_values
from tcnbr_tui.cli.console import (
    configure_stdout,
    open_store_with_warnings,
    print_message,
    show_progress_bar,
    warn_if_customer_number,
)
from tcnbr_tui.config.choices import Mode
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.errors import OptionError, ScriptError, UserError
from tcnbr_tui.files import validate_output_paths
from tcnbr_tui.progress import ignore_progress
from tcnbr_tui.simulation.settings import Settings

if TYPE_CHECKING:
    from tcnbr_tui.dataset.store import Store
    from tcnbr_tui.reporting.records import Report
    from tcnbr_tui.reporting.tables import EventTable
    from tcnbr_tui.scripting.instructions import ScriptLine
    from tcnbr_tui.scripting.loader import Script, ScriptDefaults
    from tcnbr_tui.scripting.runner import ScriptEvent
    from tcnbr_tui.simulation.commands import Open


def _add_arguments(parser: CommandParser) -> None:
    parser.add_customer_flags()
    parser.add_path_flag("--script", "The script to run; - is standard input.", parse_path=str)
    parser.add_boolean_flag("--stream", "Answer each line of standard input at once, with one line of JSON.")
    parser.add_path_flag("--snapshot", "Compare the events with this JSON Lines file.")
    parser.add_boolean_flag("--update-snapshot", "Write the file of --snapshot instead.")
    parser.add_format_flag("table", "jsonl")
    parser.add_boolean_flag("--timings", "Add solve_ms and event_ms.")
    parser.add_boolean_flag("--ui", "Drive the real app, headless.")
    parser.add_overwrite_flag()
    parser.add_settings_flags()
    parser.add_option_groups(DataSettings)


def _run_command(arguments: argparse.Namespace) -> None:
    _validate_flags(arguments)
    from tcnbr_tui.scripting.loader import ScriptDefaults

    defaults = ScriptDefaults(
        settings=build_settings(arguments, Settings),
        data_overrides=get_explicit_values(arguments, DataSettings),
        open_command=build_open_command(arguments),
        explicit_options=tuple(get_explicit_values(arguments, Settings)),
    )
    if arguments.stream:
        with configure_stdout("jsonl"):
            _answer_input_lines(defaults, timings=arguments.timings)
    else:
        _replay_with_snapshot(defaults, arguments)


def _validate_flags(arguments: argparse.Namespace) -> None:
    if arguments.update_snapshot and arguments.snapshot is None:
        raise OptionError("--update-snapshot needs --snapshot FILE.")
    if arguments.stream and (arguments.ui or arguments.snapshot or arguments.script not in (None, "-")):
        raise OptionError("--stream reads standard input, and cannot be combined with --script, --snapshot or --ui.")
    if (arguments.stream or arguments.script == "-") and sys.stdin is None:
        raise ScriptError("Cannot read the script: standard input is closed.")


def _replay_with_snapshot(defaults: "ScriptDefaults", arguments: argparse.Namespace) -> None:
    from tcnbr_tui.scripting.loader import read_script
    from tcnbr_tui.scripting.snapshots import compare_with_snapshot, read_snapshot, write_snapshot

    lines = [] if arguments.script is None else read_script(arguments.script)
    script = defaults.prepare_script(lines)
    script.require_customer()
    _warn_if_swap_rule_is_implicit(lines, script, defaults)
    expected_events = None
    if arguments.update_snapshot:
        _validate_snapshot_path(arguments.snapshot, script, overwrite=arguments.overwrite)
    elif arguments.snapshot is not None:
        expected_events = read_snapshot(arguments.snapshot)
    reports: list[Report] = []
    replay_script(
        script,
        customer_trips=defaults.open_command if arguments.script is None else None,
        as_json=arguments.format == "jsonl",
        timings=arguments.timings,
        in_app=arguments.ui,
        overwrite=arguments.overwrite,
        reports=None if arguments.snapshot is None else reports,
    )
    if expected_events is not None:
        compare_with_snapshot(reports, expected_events, str(arguments.snapshot))
    elif arguments.update_snapshot:
        write_snapshot(arguments.snapshot, reports)


def _warn_if_swap_rule_is_implicit(lines: list["ScriptLine"], script: "Script", defaults: "ScriptDefaults") -> None:
    """Explain why a script in swap mode gets the paper's rule, if neither it nor a flag has asked for that."""
    from tcnbr_tui.scripting.formatter import CURRENT_FORMAT
    from tcnbr_tui.scripting.instructions import Format
    from tcnbr_tui.scripting.migrations import UNDECLARED_FORMAT
    from tcnbr_tui.simulation.commands import Set

    commands = [instruction for _, instruction in lines if isinstance(instruction, Set)]
    modes = {str(command.value).lower() for command in commands if command.option == "mode"} | {script.settings.mode}
    is_rule_stated = any(command.option in ("swap-rule", "preset") for command in commands)
    is_format_stated = any(isinstance(instruction, Format) for _, instruction in lines)
    is_rule_migrated = script.settings.swap_rule != defaults.settings.swap_rule
    if Mode.SWAP in modes and is_rule_migrated and not (is_rule_stated or is_format_stated):
        print_message(
            f"A script without a format line has format {UNDECLARED_FORMAT}, and so swap-rule paper. "
            f"For the current defaults, start it with: format {CURRENT_FORMAT}"
        )


def _validate_snapshot_path(path: Path, script: "Script", *, overwrite: bool) -> None:
    """Check that `path` can be written. An earlier snapshot may be replaced, and another file only with `overwrite`."""
    from tcnbr_tui.dataset.sources import SOURCE_DESCRIPTION, list_source_paths
    from tcnbr_tui.scripting.snapshots import read_snapshot

    try:
        is_snapshot = path.is_file() and read_snapshot(path) is not None
    except ScriptError:
        is_snapshot = False
    validate_output_paths(
        [path],
        overwrite=overwrite or is_snapshot,
        source_paths=list_source_paths(script.data),
        source_description=SOURCE_DESCRIPTION,
    )


def _answer_input_lines(defaults: "ScriptDefaults", *, timings: bool) -> None:
    from tcnbr_tui.reporting.records import build_report, format_json_line
    from tcnbr_tui.scripting.stream import ScriptStream, iter_input_lines
    from tcnbr_tui.simulation.engine import Engine
    from tcnbr_tui.simulation.state import State

    output = sys.stdout
    # A user's class may print, and standard output must have exactly one line for each input line.
    with redirect_stdout(sys.stderr):
        stream = ScriptStream(defaults, lambda data: Engine(open_store_with_warnings(data, ignore_progress)))
        for line in iter_input_lines(sys.stdin.buffer):
            reply: dict[str, object]
            try:
                events = stream.execute_line(line)
            except UserError as error:
                reply = {"ok": False, "error": str(error)}
            else:
                states = [event for event in events if isinstance(event, State)]
                reply = {"ok": True, "events": [build_report(stream.store, state, timings=timings) for state in states]}
                for event in events:
                    _warn_if_skipped(event)
            output.write(format_json_line(reply))
            output.flush()


def replay_script(
    script: "Script",
    *,
    customer_trips: "Open | None" = None,
    as_json: bool = False,
    timings: bool = False,
    in_app: bool = False,
    overwrite: bool = False,
    reports: "list[Report] | None" = None,
) -> None:
    """Run `script`, and print each event as it happens.

    Args:
        script: The data, the settings and the lines to run.
        customer_trips: If given, this customer's trips are replayed instead of the script's lines.
        as_json: Whether to print JSON lines instead of a table.
        timings: Whether to include solve times.
        in_app: Whether to run the lines in the headless app instead of directly on a cart.
        overwrite: Whether a `screenshot` line may replace an existing file.
        reports: If given, the report of each event is appended to it.

    Raises:
        ExpectationError: An `expect` line is false.
        UserError: The data cannot be read, or a line is invalid.
    """
    from tcnbr_tui.scripting.runner import build_replay_script, execute_script
    from tcnbr_tui.simulation.cart import LiveCart
    from tcnbr_tui.simulation.commands import Open
    from tcnbr_tui.simulation.engine import Engine

    with show_progress_bar() as progress:
        store = open_store_with_warnings(script.data, progress)
        if customer_trips is not None:
            script = replace(script, lines=tuple(build_replay_script(store, customer_trips)))
        commands_by_user = {command.user: command for _, command in script.lines if isinstance(command, Open)}
        for command in commands_by_user.values():
            warn_if_customer_number(store, command)

        writer = _EventWriter(store, reports, as_json=as_json, timings=timings)
        if in_app:
            from tcnbr_tui.ui.headless import run_script_in_app

            run_script_in_app(store, script, writer.write_events, overwrite=overwrite)
        else:
            writer.write_events(execute_script(script.lines, LiveCart(Engine(store, progress), script.settings)))


class _EventWriter:
    """Prints events as the rows of a table or as JSON lines, and appends their reports to `reports`, if any."""

    def __init__(self, store: "Store", reports: "list[Report] | None", *, as_json: bool, timings: bool) -> None:
        from tcnbr_tui.reporting.tables import EventTable

        self._store = store
        self._reports = reports
        self._timings = timings
        self._table = None if as_json else EventTable(store, timings=timings)
        # Textual replaces `sys.stdout` while the app runs.
        self._output = sys.stdout

    def write_events(self, events: "Iterable[ScriptEvent]") -> None:
        from tcnbr_tui.reporting.records import build_report, format_json_line
        from tcnbr_tui.simulation.state import State

        for event in events:
            _warn_if_skipped(event)
            if isinstance(event, State) and self._reports is not None:
                self._reports.append(build_report(self._store, event))
            if self._table is not None:
                self._output.write(_format_table_row(self._table, event))
            elif isinstance(event, State):
                self._output.write(format_json_line(build_report(self._store, event, timings=self._timings)))
        if self._table is not None:
            self._output.write(self._table.format_footer())


def _format_table_row(table: "EventTable", event: "ScriptEvent") -> str:
    from tcnbr_tui.scripting.instructions import Note, Task
    from tcnbr_tui.simulation.state import State

    if isinstance(event, State):
        return table.format_event(event)
    if isinstance(event, Note):
        return table.format_note(event.text)
    if isinstance(event, Task):
        return table.format_note(f"{'Question' if event.is_question else 'Task'}: {event.text}")
    return ""


def _warn_if_skipped(event: "ScriptEvent") -> None:
    from tcnbr_tui.scripting.instructions import Screenshot, SkippedAssertion

    if isinstance(event, Screenshot):
        print_message(f"Skipped the screenshot {event.path}: there is no screen without --ui.")
    elif isinstance(event, SkippedAssertion):
        prefix = f"{event.location}: " if event.location else ""
        print_message(f"{prefix}Skipped expect screen: there is no screen without --ui.")


COMMAND = CommandSpec(
    name="replay",
    description="Replay a customer's trips, or a script, without a terminal.",
    add_arguments=_add_arguments,
    run=_run_command,
)
