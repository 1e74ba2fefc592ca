"""The error for data that can be read in more than one way, with the option values that resolve it."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.errors import DataError
from tcnbr_tui.text import escape_control_characters


@dataclass(frozen=True)
class Choice:
    """One answer to the question of an `AmbiguousDataError`.

    Attributes:
        label: A clause that states the answer, such as "'counts' is the quantity".
        options: The option values that select it, by option name. `columns` includes the current assignments.
        evidence: What the values show for or against it, or "".
    """

    label: str
    options: Mapping[str, str]
    evidence: str = ""

    @property
    def flags(self) -> str:
        """The options as shell-quoted flags."""
        return format_flags(self.options)

    def apply_to(self, settings: DataSettings) -> DataSettings:
        """Return `settings` with the option values of this choice."""
        return settings.replace_values(self.options)


class AmbiguousDataError(DataError):
    """The data cannot be read until the user makes a choice. The next attempt can raise another question.

    Args:
        question: Sentences that state what is undecided.
        choices: The answers, most likely first. There is at least one.
        advice: The end of the one-line message. By default it lists the flags of `choices`.
    """

    def __init__(self, question: str, choices: Sequence[Choice], advice: str = "") -> None:
        super().__init__(question, choices, advice)
        self.question = question
        self.choices = tuple(choices)
        self._advice = advice or f"Pass {' or '.join(choice.flags for choice in choices)}."

    def __str__(self) -> str:
        return escape_control_characters(f"{self.question} {self._advice}")


def format_flags(options: Mapping[str, str]) -> str:
    """Format option values, given by option name, as shell-quoted flags."""
    # argparse would take a separate value that starts with a hyphen for a flag.
    return " ".join(
        f"--{name}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}" for name, value in options.items()
    )


def format_conditional_advice(choices: Sequence[Choice]) -> str:
    """Return a sentence that gives the flags of each choice with its label."""
    return f"Pass {', or '.join(f'{choice.flags} if {choice.label}' for choice in choices)}."


def make_bad_lines_error(problem: str, evidence: str) -> AmbiguousDataError:
    """Return the error for unreadable lines, which the sentences of `problem` describe and `evidence` counts."""
    choice = Choice("the unreadable lines are to be left out", {"bad-lines": "skip"}, evidence)
    return AmbiguousDataError(problem, [choice], f"Correct the file, or pass {choice.flags} ({evidence}).")
