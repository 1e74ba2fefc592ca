"""Events that the session layer publishes. The events of a lesson are in `lesson_runner`."""

from collections.abc import Callable
from dataclasses import dataclass

from tcnbr_tui.errors import TcnbrError


@dataclass(frozen=True)
class SessionEvent:
    """Base class of the events that are passed to an `EventCallback`."""


EventCallback = Callable[[SessionEvent], object]
"""Receives each event on the thread that published it, so it must be thread-safe."""


@dataclass(frozen=True)
class ViewChanged(SessionEvent):
    """`SessionManager.view` has been replaced."""


@dataclass(frozen=True)
class ProgressUpdated(SessionEvent):
    """The long-running `task` has completed `fraction` of its work, from 0 to 1."""

    task: str
    fraction: float


@dataclass(frozen=True)
class NotificationPosted(SessionEvent):
    """A job has a message for the user."""

    text: str


@dataclass(frozen=True)
class CommandFailed(SessionEvent):
    """A job raised `error`. The session remains usable, and later jobs still run."""

    error: TcnbrError


@dataclass(frozen=True)
class WorkerCrashed(SessionEvent):
    """A job raised an unexpected exception, which the subscriber should raise again on its own thread."""

    error: Exception
