"""Console output that the commands share: standard output, messages on standard error, and the progress bar."""

import errno
import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from time import monotonic
from typing import TYPE_CHECKING, TextIO

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.errors import CommandError
from tcnbr_tui.logs import is_verbose
from tcnbr_tui.progress import ProgressCallback, ignore_progress
from tcnbr_tui.text import escape_control_characters

if TYPE_CHECKING:
    from rich.console import RenderableType

    from tcnbr_tui.dataset.store import Store
    from tcnbr_tui.simulation.commands import Open

_PROGRESS_DELAY_SECONDS = 0.3
_PIPE_WIDTH = 200


class _EscapingStream(io.TextIOBase):
    """Wraps a terminal and escapes control characters, so that one in an ID cannot rewrite the screen."""

    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal

    def write(self, text: str) -> int:
        self._terminal.write("\n".join(map(escape_control_characters, text.split("\n"))))
        return len(text)

    def flush(self) -> None:
        self._terminal.flush()

    def isatty(self) -> bool:
        return True


@contextmanager
def configure_stdout(output_format: str) -> Iterator[None]:
    """Configure standard output for `output_format`, so that a command writes the same bytes on every system.

    The `table` format keeps the locale's encoding. Every other format is machine-readable: a file or pipe gets UTF-8
    with LF line endings and every ID unchanged, and a terminal gets escaped control characters.
    """
    if output_format == "table":
        yield
    elif sys.stdout.isatty():
        with redirect_stdout(_EscapingStream(sys.stdout)):
            yield
    else:
        if hasattr(sys.stdout, "reconfigure"):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
        yield


def is_closed_pipe(error: OSError) -> bool:
    """Return whether `error` means that the reader of standard output has exited, as in `| head`."""
    # Windows reports a write to a closed pipe as EINVAL.
    if error.errno == errno.EINVAL and error.filename is None:
        with suppress(OSError):
            return stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    return isinstance(error, BrokenPipeError)


def can_encode_output(characters: str) -> bool:
    """Return whether the encoding of standard output can represent all of `characters`."""
    encoding = sys.stdout.encoding or "ascii"
    return characters.encode(encoding, "ignore").decode(encoding) == characters


def print_message(message: str) -> None:
    """Print an error, a warning or a status message as one line on standard error."""
    print(f"tcnbr-tui: {escape_control_characters(message)}", file=sys.stderr)


def print_renderable(renderable: "RenderableType") -> None:
    """Print with Rich, without markup or trailing spaces. Output to a pipe is not wrapped to the terminal's width."""
    from rich.console import Console

    # Rich styles a legacy Windows console through system calls, but captured text would contain escape codes.
    console = Console(
        markup=False,
        highlight=False,
        emoji=False,
        width=None if sys.stdout.isatty() else _PIPE_WIDTH,
        color_system=None if Console().legacy_windows else "auto",
    )
    with console.capture() as capture:
        console.print(renderable)
    sys.stdout.write("".join(f"{line.rstrip()}\n" for line in capture.get().splitlines()))


@contextmanager
def show_progress_bar() -> Iterator[ProgressCallback]:
    """Yield a callback that draws a transient progress bar on standard error, once a task has proved slow.

    There is no bar if standard error is not a terminal, or if `--verbose` writes log records to it.
    """
    if not sys.stderr.isatty() or is_verbose():
        yield ignore_progress
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    progress_bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task_id = progress_bar.add_task("")
    start_time = monotonic()

    def update_bar(description: str, completed: int, total: int) -> None:
        if description != progress_bar.tasks[0].description:
            progress_bar.reset(task_id, description=description, total=total)
        progress_bar.update(task_id, completed=completed, total=total)
        if completed >= total:
            hide_bar()
        elif monotonic() - start_time > _PROGRESS_DELAY_SECONDS:
            progress_bar.start()

    def hide_bar() -> None:
        if progress_bar.live.is_started:
            progress_bar.stop()

    try:
        yield update_bar
    finally:
        hide_bar()


def open_store_with_warnings(data_settings: DataSettings, progress: ProgressCallback) -> "Store":
    """Open the store of `data_settings`, and print any dropped lines and, on a first read, the reader's notes."""
    from tcnbr_tui.dataset.sources import open_store

    store = open_store(progress=progress, **data_settings.format_values())
    if store.dropped_lines:
        print_message(store.describe_dropped_lines())
    if store.is_freshly_parsed:
        for note in store.reading_report.notes:
            print_message(note)
    return store


def warn_if_customer_number(store: "Store", command: "Open") -> None:
    """Print the customer's ID if `command.user` has no `#`, but is not an ID and so is read as a customer number."""
    user = (command.user or "").strip()
    if not user or user.startswith("#"):
        return
    try:
        customer = store.find_customer(user, allow_bare_number=command.allow_bare_number)
    except CommandError:
        # Applying the command reports the error, with its location.
        return
    if store.lookup_customer_id(user) is None:
        print_message(f"Reading {user} as a customer number: customer {store.customers[customer]}.")
