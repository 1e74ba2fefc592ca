"""The script lines with which a recording tracks a lesson."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pause:
    """Suspend a lesson until the student continues. In a recording, marks where they continued."""


@dataclass(frozen=True)
class Submit:
    """In a recording, marks where the student submitted the task `name`, with an `answer` if it is a question."""

    name: str
    answer: str = ""


@dataclass(frozen=True)
class Restart:
    """In a recording, marks where the lesson restarted with the script's initial settings."""


@dataclass(frozen=True)
class Page:
    """In a recording, marks where the lesson displayed the page `number`."""

    number: int


@dataclass(frozen=True)
class Reveal:
    """In a recording, marks where the student saw the solution of the task `name`."""

    name: str


LessonMarker = Submit | Restart | Page | Reveal | Pause
"""A line with which a recording tracks a lesson."""
