"""Records a session as a replayable script, which can be autosaved, and as an event log."""

import json
import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.errors import OutputError
from tcnbr_tui.files import get_user_directory, write_atomically, write_text
from tcnbr_tui.reporting.records import Report, format_csv_line, format_json_line
from tcnbr_tui.scripting.formatter import CURRENT_FORMAT, format_script_lines, resolve_option_path
from tcnbr_tui.scripting.markers import LessonMarker
from tcnbr_tui.simulation.commands import Command, Open, Redo, Set, Step, Undo
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.state import State

logger = logging.getLogger(__name__)

RecordingEntry = Command | LessonMarker
"""An instruction that a recording can contain after its header."""

_MAX_IN_MEMORY_LOG_BYTES = 2**20


class Recording:
    """The script and the event log of one session. Call `close` to release the log.

    Args:
        data: The session's data set.
        settings: The session's initial settings.

    Attributes:
        header_values: The data options and the initial settings that the script states, as text by option name.
        last_state: The state after the last recorded event, or None before the first.
        entries: The recorded instructions, excluding the header.
        autosave_path: The file that `autosave` appends to. None before the first call, and after a failure.
    """

    def __init__(self, data: DataSettings, settings: Settings) -> None:
        self.entries: list[RecordingEntry] = []
        self.autosave_path: Path | None = None
        self.header_values = _get_header_values(data, settings)
        self.last_state: State | None = None
        self._lines = [f"format {CURRENT_FORMAT}"]
        for option, value in self.header_values.items():
            self._lines += _format_with_absolute_paths(Set(option, value))
        self._unlogged_entry_indices: set[int] = set()
        self._autosaved_line_count = 0
        self._has_autosave_failed = False
        # Spilling to an anonymous file bounds the memory of a long session.
        self._event_log = tempfile.SpooledTemporaryFile(_MAX_IN_MEMORY_LOG_BYTES, "w+", encoding="utf-8")  # noqa: SIM115
        self._event_log_error: OSError | None = None

    def record_event(self, command: Command, state: State, report: Report) -> None:
        """Append an applied command to the script, and its report to the event log.

        Args:
            command: The command as it was issued.
            state: The state after `command`.
            report: The report of `state`.
        """
        if isinstance(command, Open) and command.guest:
            command = Open(trip="next", guest=True)
        elif isinstance(command, Open) and command.user is not None:
            # Always state the trip, because the loader would merge a lone `user` with a following `trip` line.
            command = Open(report["customer"], "next" if state.trip.is_next else state.trip.number)
        elif not isinstance(command, Open | Step | Undo | Redo):
            # The canonical command has an ID instead of a position or alias, so any scorer replays the same cart.
            command = state.event.command
        self.entries.append(command)
        self.last_state = state
        self._lines += _format_with_absolute_paths(command)
        try:
            self._event_log.seek(0, os.SEEK_END)
            self._event_log.write(format_json_line(report))
        except OSError as error:
            self._event_log_error = error

    def append_entry(self, entry: RecordingEntry) -> None:
        """Append `entry` to the script unchanged, without logging an event."""
        self._unlogged_entry_indices.add(len(self.entries))
        self.entries.append(entry)
        self._lines += format_script_lines(entry)

    def autosave(self) -> None:
        """Append the unsaved lines to `autosave_path`, creating the file on the first call.

        Raises:
            OutputError: The write failed. Later calls do nothing, and the script remains complete in memory.
        """
        if self._has_autosave_failed:
            return
        path = self.autosave_path or _generate_autosave_path()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a", encoding="utf-8") as file:
                file.write(_join_lines(self._lines[self._autosaved_line_count :]))
        except OSError as error:
            self._has_autosave_failed = True
            self.autosave_path = None
            raise OutputError(
                f"Cannot autosave the recording in {path.parent}: {error.strerror}. Export it before you quit."
            ) from error
        if self.autosave_path is None:
            logger.info("Autosaving the recording to %s", path)
        self.autosave_path = path
        self._autosaved_line_count = len(self._lines)

    def format_script(self) -> str:
        """Return the source of the whole script."""
        return _join_lines(self._lines)

    def save_script(self, path: Path, *, overwrite: bool) -> None:
        """Write the script to `path`.

        Raises:
            OutputError: The write failed, or `path` exists and `overwrite` is false.
        """
        write_text(path, self.format_script(), overwrite=overwrite)

    def save_event_log(self, path: Path, *, as_csv: bool, overwrite: bool) -> None:
        """Write the event log to `path`, as CSV if `as_csv` is true and otherwise as JSON Lines.

        Raises:
            OutputError: An event could not be logged, the write failed, or `path` exists and `overwrite` is false.
        """
        with (
            write_atomically(path, overwrite=overwrite) as temporary_path,
            temporary_path.open("w", encoding="utf-8") as file,
        ):
            for index, json_line in enumerate(self._iter_logged_lines()):
                if not as_csv:
                    file.write(json_line)
                    continue
                report = json.loads(json_line)
                if index == 0:
                    file.write(format_csv_line(report.keys()))
                file.write(format_csv_line(report.values()))

    def iter_entries_with_reports(self) -> Iterator[tuple[RecordingEntry, Report | None]]:
        """Yield each entry with the report of its event, or with None if it came from `append_entry`.

        Raises:
            OutputError: An event could not be logged.
        """
        reports = map(json.loads, self._iter_logged_lines())
        for index, entry in enumerate(self.entries):
            yield entry, None if index in self._unlogged_entry_indices else next(reports)

    def close(self) -> None:
        """Discard the event log. The script remains available."""
        with suppress(OSError):
            self._event_log.close()

    def _iter_logged_lines(self) -> Iterator[str]:
        if self._event_log_error is not None:
            raise OutputError(f"Cannot read the event log: {self._event_log_error.strerror}.")
        self._event_log.seek(0)
        yield from iter(self._event_log.readline, "")


def _get_header_values(data: DataSettings, settings: Settings) -> dict[str, str]:
    data_values = {"data": data.data} | data.format_changed_values()
    # Every cart setting is written, so that a later change of a default cannot change the replay.
    return data_values | settings.format_values()


def _format_with_absolute_paths(command: Command) -> list[str]:
    return format_script_lines(resolve_option_path(command))


def _join_lines(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _generate_autosave_path() -> Path:
    file_name = f"{datetime.now():%Y-%m-%d-%H%M%S}-{os.urandom(2).hex()}.tcnbr"
    return get_user_directory("state") / "recordings" / file_name
