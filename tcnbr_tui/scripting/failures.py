"""The failed assertions of a script, and their formatting as a report."""

from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import ExpectationError
from tcnbr_tui.simulation.state import State
from tcnbr_tui.text import escape_control_characters


class Failure(NamedTuple):
    """One failed assertion.

    Attributes:
        message: One sentence with the expected and the actual value.
        diff: Lines that detail the difference.
        location: The file and the line of the assertion, or an empty string.
        screen_text: The rendered screen, if the assertion read it.
    """

    message: str
    diff: tuple[str, ...] = ()
    location: str = ""
    screen_text: str = ""

    def format_lines(self) -> list[str]:
        """Return the message with its location, and then the indented diff. Control characters are escaped."""
        summary = f"{self.location}: {self.message}" if self.location else self.message
        return [escape_control_characters(line) for line in (summary, *(f"  {line}" for line in self.diff))]


class FailedAssertionsError(ExpectationError):
    """Reports every failed assertion of one run of a script.

    Attributes:
        failures: The failures, in order of execution.
    """

    failures: tuple[Failure, ...] = ()

    @classmethod
    def from_failures(cls, failures: Sequence[Failure]) -> "FailedAssertionsError":
        """Return an error whose message has the lines of all `failures`."""
        error = cls("\n".join(line for failure in failures for line in failure.format_lines()))
        error.failures = tuple(failures)
        return error


def format_product_diff(store: Store, state: State, expected: Sequence[int], actual: Sequence[int]) -> tuple[str, ...]:
    """Return `format_diff` for two lists of products, each labelled with its name or alias and its price in `state`."""

    def describe_product(product: int) -> str:
        return f"{store.catalogue.get_label(product)} at {store.money.format_amount(state.get_price(product))}"

    return format_diff(expected, actual, list(map(describe_product, expected)), list(map(describe_product, actual)))


def format_diff(
    expected: Sequence[Hashable], actual: Sequence[Hashable], expected_labels: list[str], actual_labels: list[str]
) -> tuple[str, ...]:
    """Return a `-` line with the position and label of each element that only `expected` has, and a `+` line likewise.

    A moved element is on both lines. An empty line is omitted.
    """
    removed_entries, inserted_entries = [], []
    opcodes = SequenceMatcher(None, expected, actual, autojunk=False).get_opcodes()
    for tag, expected_start, expected_end, actual_start, actual_end in opcodes:
        if tag != "equal":
            removed_entries += [
                f"#{index + 1} {expected_labels[index]}" for index in range(expected_start, expected_end)
            ]
            inserted_entries += [f"#{index + 1} {actual_labels[index]}" for index in range(actual_start, actual_end)]
    sides = (("- expected", removed_entries), ("+ actual", inserted_entries))
    return tuple(f"{prefix}: {'; '.join(entries)}" for prefix, entries in sides if entries)
