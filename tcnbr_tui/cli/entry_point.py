"""Runs a command, and maps its errors and signals to messages and exit codes."""

import atexit
import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from types import FrameType

from tcnbr_tui.cli.console import configure_stdout, is_closed_pipe, print_message
from tcnbr_tui.errors import ExpectationError, InternalError, TcnbrError
from tcnbr_tui.logs import log_to_stderr

logger = logging.getLogger(__name__)

_EXIT_SUCCESS = 0
_EXIT_EXPECTATION_FAILED = 1
_EXIT_ERROR = 2
_EXIT_SIGNAL_BASE = 128
_GC_ALLOCATION_THRESHOLD = 10_000


class _TerminationRequested(KeyboardInterrupt):
    """Raised on SIGTERM. It unwinds the stack like Ctrl+C, so that temporary files and workers are cleaned up."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line.

    Args:
        argv: The arguments, without the program name. The default is `sys.argv[1:]`, and then the garbage collector
            is tuned for a process that only runs this command.

    Returns:
        The exit code: 0 on success or if the output pipe was closed, 1 if an `expect` line is false, 2 for any other
        error, and 128 plus the signal number after SIGINT or SIGTERM.
    """
    if argv is None:
        _reduce_garbage_collection()
    if sys.stdout is None:
        print_message("Cannot write the output: standard output is closed.")
        return _EXIT_ERROR
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    previous_handler = signal.signal(signal.SIGTERM, _raise_termination)
    try:
        try:
            _run_command(sys.argv[1:] if argv is None else argv)
        finally:
            sys.stdout.flush()
    except ExpectationError as error:
        for line in str(error).split("\n"):
            print_message(line)
        return _EXIT_EXPECTATION_FAILED
    except TcnbrError as error:
        print_message(str(error))
        return _EXIT_ERROR
    except _TerminationRequested:
        return _EXIT_SIGNAL_BASE + signal.SIGTERM
    except KeyboardInterrupt:
        return _EXIT_SIGNAL_BASE + signal.SIGINT
    except OSError as error:
        return _handle_os_error(error)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    return _EXIT_SUCCESS


def _reduce_garbage_collection() -> None:
    """Collect less often, because imports create few cycles, and skip the full collections of interpreter shutdown."""
    gc.set_threshold(_GC_ALLOCATION_THRESHOLD)
    atexit.register(gc.freeze)


def _run_command(argv: Sequence[str]) -> None:
    from tcnbr_tui.cli.parser import parse_arguments

    arguments = parse_arguments(argv)
    log_context = log_to_stderr() if arguments.verbose else nullcontext()
    with log_context, configure_stdout(getattr(arguments, "format", "table")):
        logger.debug("Running the command %s with Python %s", arguments.command.name, sys.version.split()[0])
        try:
            arguments.command.run(arguments)
        except InternalError:
            logger.debug("The command %s failed with an internal error", arguments.command.name, exc_info=True)
            raise


def _raise_termination(signal_number: int, frame: FrameType | None) -> None:
    raise _TerminationRequested


def _handle_os_error(error: OSError) -> int:
    # This inspects standard output, so it must precede the redirection.
    was_pipe_closed = is_closed_pipe(error)
    # Python flushes standard output again on exit, which would report the same error again.
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if was_pipe_closed:
        return _EXIT_SUCCESS
    print_message(f"{error.filename or 'Cannot write the output'}: {error.strerror or error}.")
    return _EXIT_ERROR
