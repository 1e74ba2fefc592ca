"""Compares a run's events with a stored JSON Lines file, ignoring what differs from machine to machine."""

import json
from collections.abc import Iterator, Sequence
from math import isclose
from pathlib import Path
from typing import Any

from tcnbr_tui.errors import ScriptError
from tcnbr_tui.files import write_text
from tcnbr_tui.reporting.records import Report, format_json_line
from tcnbr_tui.scripting.failures import FailedAssertionsError, Failure, format_diff
from tcnbr_tui.text import format_count

_TIMING_KEYS = ("solve_ms", "event_ms")
_IGNORED_KEYS = (*_TIMING_KEYS, "reason")
# Scores are sums of 32-bit floats, and a rank far down the catalogue depends on their last digits.
_RELATIVE_TOLERANCES = {"score": 1e-3, "probability": 1e-3, "forecast": 1e-3, "rank": 1e-2}
_ABSOLUTE_TOLERANCE = 1e-7
_PRODUCT_LIST_KEYS = ("cart", "list")
_MAX_DIFF_LINES = 10
_MISSING = "(missing)"


def read_snapshot(path: Path) -> list[Report]:
    """Read the events that `write_snapshot` or `replay --format jsonl` wrote.

    Raises:
        ScriptError: The file is unreadable, or a line is not an event.
    """
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        raise ScriptError(
            f"Cannot read the snapshot {path}: {error.strerror}. To write it, pass --update-snapshot."
        ) from error
    events = []
    for number, line in enumerate(lines, 1):
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            event = None
        if not _is_event(event):
            raise ScriptError(f"{path}, line {number}: This is not a JSON event, so the file is not a snapshot.")
        events.append(event)
    return events


def write_snapshot(path: Path, events: Sequence[Report]) -> None:
    """Create or replace the snapshot at `path`, without timings.

    Raises:
        OutputError: The file cannot be written.
    """
    stable_events = ({key: value for key, value in event.items() if key not in _TIMING_KEYS} for event in events)
    write_text(path, "".join(map(format_json_line, stable_events)), overwrite=True)


def compare_with_snapshot(events: Sequence[Report], expected_events: Sequence[Report], snapshot_name: str) -> None:
    """Check that `events` match `expected_events`. A key that a later release has added to events is ignored.

    Raises:
        FailedAssertionsError: They differ. The message describes the first event that does.
    """
    failure = next(_iter_failures(events, expected_events, snapshot_name), None)
    if failure is not None:
        raise FailedAssertionsError.from_failures([failure])


def _is_event(value: Any) -> bool:
    def is_product_list(entries: Any) -> bool:
        return isinstance(entries, list) and all(
            isinstance(entry, dict) and isinstance(entry.get("item"), str) for entry in entries
        )

    return isinstance(value, dict) and all(is_product_list(value.get(key)) for key in _PRODUCT_LIST_KEYS)


def _iter_failures(events: Sequence[Report], expected_events: Sequence[Report], name: str) -> Iterator[Failure]:
    for number, (event, expected_event) in enumerate(zip(events, expected_events, strict=False), 1):
        diff = list(_iter_record_differences(expected_event, event))
        if len(diff) > _MAX_DIFF_LINES:
            diff[_MAX_DIFF_LINES:] = [f"and {format_count(len(diff) - _MAX_DIFF_LINES, 'more difference')}"]
        if diff:
            message = f"Event {number} ({_describe_event(event)}) differs from the snapshot."
            yield Failure(message, tuple(diff), f"{name}, line {number}")
    if len(events) != len(expected_events):
        index = min(len(events), len(expected_events))
        kind, longer_events = ("extra", events) if len(events) > index else ("missing", expected_events)
        message = (
            f"Expected {format_count(len(expected_events), 'event')}, but the run has {len(events):,}. "
            f"The first {kind} event is: {_describe_event(longer_events[index])}."
        )
        yield Failure(message, location=f"{name}, line {index + 1}")


def _describe_event(event: Report) -> str:
    return " ".join(str(event[key]) for key in ("action", "item") if event.get(key) is not None)


def _iter_record_differences(expected: Report, actual: Report, prefix: str = "") -> Iterator[str]:
    for key, expected_value in expected.items():
        actual_value = actual.get(key, _MISSING)
        if key in _IGNORED_KEYS:
            continue
        if key in _PRODUCT_LIST_KEYS and not prefix:
            yield from _iter_entry_differences(key, expected_value, actual_value)
        elif isinstance(expected_value, dict) and isinstance(actual_value, dict):
            yield from _iter_record_differences(expected_value, actual_value, f"{prefix}{key} ")
        elif not _are_values_equal(key, expected_value, actual_value):
            expected_text, actual_text = (json.dumps(value) for value in (expected_value, actual_value))
            yield f"{prefix}{key}: expected {expected_text}, actual {actual_text}"


def _are_values_equal(key: str, expected: Any, actual: Any) -> bool:
    if key in _RELATIVE_TOLERANCES and isinstance(expected, int | float) and isinstance(actual, int | float):
        return isclose(expected, actual, rel_tol=_RELATIVE_TOLERANCES[key], abs_tol=_ABSOLUTE_TOLERANCE)
    return expected == actual


def _iter_entry_differences(key: str, expected: list[Report], actual: list[Report]) -> Iterator[str]:
    expected_ids, actual_ids = ([entry["item"] for entry in entries] for entries in (expected, actual))
    if expected_ids != actual_ids and not _is_reordering_of_ties(expected, actual):
        expected_labels, actual_labels = (list(map(_describe_entry, entries)) for entries in (expected, actual))
        yield f"{key}:"
        yield from (f"  {line}" for line in format_diff(expected_ids, actual_ids, expected_labels, actual_labels))
        return
    actual_by_id = dict(zip(actual_ids, actual, strict=True))
    for entry in expected:
        yield from _iter_record_differences(entry, actual_by_id[entry["item"]], f"{key}, {_get_label(entry)}, ")


def _is_reordering_of_ties(expected: list[Report], actual: list[Report]) -> bool:
    """Return whether the lists have the same products, and equal scores within the tolerance at each position."""
    if sorted(entry["item"] for entry in expected) != sorted(entry["item"] for entry in actual):
        return False
    return all(
        "score" in actual_entry and _are_values_equal("score", expected_entry.get("score"), actual_entry["score"])
        for expected_entry, actual_entry in zip(expected, actual, strict=True)
    )


def _get_label(entry: Report) -> str:
    return str(entry.get("name") or entry.get("alias") or entry["item"])


def _describe_entry(entry: Report) -> str:
    return f"{_get_label(entry)} at {entry.get('price')}"
