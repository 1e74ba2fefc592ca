"""Converts a recording to a test script, with assertions on the cart and the list after each event."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from tcnbr_tui.config.choices import LabelStyle
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.files import write_text
from tcnbr_tui.reporting.records import Report
from tcnbr_tui.scripting.assertions import EMPTY_LIST_KEYWORD
from tcnbr_tui.scripting.formatter import (
    CURRENT_FORMAT,
    PATH_OPTIONS,
    format_script_lines,
    quote_text,
    resolve_option_path,
)
from tcnbr_tui.scripting.markers import Restart
from tcnbr_tui.scripting.recording import Recording
from tcnbr_tui.simulation.commands import Command, Open, Set
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.text import escape_control_characters

# The screen may truncate a label that is wider than this many cells.
_MAX_ASSERTED_LABEL_WIDTH = 16


def is_test_file_name(name: str) -> bool:
    """Return whether pytest collects a script with this file name."""
    return fnmatchcase(name, "test_*.tcnbr")


def save_test_script(recording: Recording, store: Store, path: Path, *, overwrite: bool) -> None:
    """Write `recording`, which was made on `store`, to `path` as a test.

    Raises:
        OutputError: An event could not be logged, the write failed, or `path` exists and `overwrite` is false.
    """
    lines = _generate_test_lines(recording, store, path.absolute().parent)
    write_text(path, "".join(f"{line}\n" for line in lines), overwrite=overwrite)


def _generate_test_lines(recording: Recording, store: Store, directory: Path) -> Iterator[str]:
    yield f"format {CURRENT_FORMAT}"
    # The format determines the defaults, so only the other values are written.
    default_values = Settings().format_values()
    for option, value in recording.header_values.items():
        if value != default_values.get(option):
            yield from _format_portable_command(Set(option, value), directory)

    last_report: Report | None = None
    for entry, report in recording.iter_entries_with_reports():
        if last_report is not None and isinstance(entry, Open | Restart):
            yield _format_list_assertion("cart", last_report)
            last_report = None
        if isinstance(entry, Restart):
            yield from format_script_lines(entry)
        elif isinstance(entry, Command):
            yield ""
            yield from _generate_product_comment(store, report)
            yield from _format_portable_command(entry, directory)
            if report is not None:
                yield from _generate_event_assertions(report, last_report)
                last_report = report
    if last_report is not None and recording.last_state is not None:
        yield _format_list_assertion("cart", last_report)
        yield from _generate_screen_assertions(store, last_report, recording.last_state.settings.labels)


def _format_portable_command(command: Command, directory: Path) -> list[str]:
    """Format `command`. A file in the test's project gets a relative path, so that the test runs in any checkout."""
    command = resolve_option_path(command)
    if isinstance(command, Set) and command.option in PATH_OPTIONS:
        path = Path(str(command.value))
        project_directory = Path.cwd() if directory.is_relative_to(Path.cwd()) else directory
        if path.is_relative_to(project_directory):
            relative_path = Path(os.path.relpath(path, directory)).as_posix()
            # Without the prefix, a file could have the name of a built-in data set or scorer.
            command = Set(command.option, relative_path if relative_path.startswith("../") else f"./{relative_path}")
    return format_script_lines(command)


def _generate_product_comment(store: Store, report: Report | None) -> Iterator[str]:
    if report is not None and report["item"] is not None:
        label = store.catalogue.get_label(store.catalogue.find_product(report["item"]))
        if label != report["item"]:
            yield f"# {escape_control_characters(label)}"


def _generate_event_assertions(report: Report, previous_report: Report | None) -> Iterator[str]:
    """Assert the list, and each total that differs from `previous_report`, which is None at the start of a trip."""
    if report["hit"] is not None:
        yield _format_assertion("hit", report["hit"])
    if report.get("swap") is not None:
        yield _format_assertion("swap_kind", report["swap"]["kind"])
    yield _format_list_assertion("list", report)
    previous_totals = previous_report or {"cart_total": 0}
    for field in ("list_total", "cart_total", "budget"):
        if field not in previous_totals or report[field] != previous_totals[field]:
            yield _format_assertion(field, report[field])


def _generate_screen_assertions(store: Store, report: Report, label_style: LabelStyle) -> Iterator[str]:
    """Assert that the screen names the customer and the first listed product."""
    from rich.cells import set_cell_size

    catalogue = store.catalogue
    labels = [catalogue.get_label(catalogue.find_product(entry["item"]), label_style) for entry in report["list"][:1]]
    for label in (report["customer"] or "guest", *labels):
        text = set_cell_size(label, _MAX_ASSERTED_LABEL_WIDTH).strip()
        if text and text.isprintable():
            yield f"expect screen has {quote_text(text, always=True)}"


def _format_list_assertion(field: str, report: Report) -> str:
    tokens = [quote_text(entry["item"], always=entry["item"] == EMPTY_LIST_KEYWORD) for entry in report[field]]
    return f"expect {field} == {' '.join(tokens) or EMPTY_LIST_KEYWORD}"


def _format_assertion(field: str, value: object) -> str:
    return f"expect {field} == {'null' if value is None else str(value).lower()}"
