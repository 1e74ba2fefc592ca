"""The callback through which slow operations report their progress."""

from collections.abc import Callable

ProgressCallback = Callable[[str, int, int], None]
"""Receives the task's description, its completed steps and its total steps. It may raise to cancel the task."""


def ignore_progress(task: str, completed: int, total: int) -> None:
    """Discard a progress report. This is the default `ProgressCallback`."""
