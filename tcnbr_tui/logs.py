"""The log handlers of `--verbose`. Without that flag, no handler prints the records of the `tcnbr_tui` loggers."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tcnbr_tui.text import escape_control_characters

_PACKAGE_LOGGER = logging.getLogger("tcnbr_tui")
_LOG_FORMAT = "%(asctime)s %(levelname)s %(name)s: %(message)s"


class _EscapingFormatter(logging.Formatter):
    """Escapes control characters other than newlines, because a record may contain a file name or an ID."""

    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(map(escape_control_characters, super().format(record).split("\n")))


def is_verbose() -> bool:
    """Return whether debug records are enabled. A worker process that is told so should call `log_to_stderr`."""
    return _PACKAGE_LOGGER.isEnabledFor(logging.DEBUG)


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Send the package's log records, from the debug level up, to standard error during the block."""
    with install_handler(logging.StreamHandler(sys.stderr)):
        yield


@contextmanager
def install_handler(handler: logging.Handler) -> Iterator[None]:
    """Make `handler` the only destination of the package's records, and restore the configuration afterwards."""
    previous_handlers = _PACKAGE_LOGGER.handlers
    previous_level = _PACKAGE_LOGGER.level
    previous_propagate = _PACKAGE_LOGGER.propagate
    handler.setFormatter(_EscapingFormatter(_LOG_FORMAT))
    _PACKAGE_LOGGER.handlers = [handler]
    _PACKAGE_LOGGER.setLevel(logging.DEBUG)
    # A plugin that calls `logging.basicConfig` would otherwise print each record again, even over the app.
    _PACKAGE_LOGGER.propagate = False
    try:
        yield
    finally:
        _PACKAGE_LOGGER.handlers = previous_handlers
        _PACKAGE_LOGGER.setLevel(previous_level)
        _PACKAGE_LOGGER.propagate = previous_propagate
