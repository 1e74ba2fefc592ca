"""The log file of `--verbose` in the app, whose terminal cannot display log records."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from tcnbr_tui.cli.console import print_message
from tcnbr_tui.errors import OutputError
from tcnbr_tui.files import get_user_directory
from tcnbr_tui.logs import install_handler


@contextmanager
def log_to_file() -> Iterator[Callable[[], None]]:
    """Send the package's log records only to a new file in the state directory, and print its path after the block.

    Yields:
        A function that prints the path, for a caller that ends the process without leaving the block.

    Raises:
        OutputError: The file cannot be created.
    """
    log_path = get_user_directory("state") / "logs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
    try:
        log_path.parent.mkdir(parents=True, exist_ok=True)
        handler = logging.FileHandler(log_path, encoding="utf-8")
    except OSError as error:
        raise OutputError(f"Cannot create the --verbose log {log_path}: {error.strerror or error}.") from error

    def print_log_path() -> None:
        # The app also exits when its terminal is closed.
        with suppress(OSError):
            print_message(f"Wrote the debug log to {log_path}")

    try:
        with closing(handler), install_handler(handler):
            yield print_log_path
    finally:
        print_log_path()
