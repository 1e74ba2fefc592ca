"""`tcnbr-tui` without a command, which opens the terminal app."""

import argparse
import gc
import sys
from typing import TYPE_CHECKING

from tcnbr_tui.cli.arguments import (
    CommandParser,
    CommandSpec,
    build_open_command,
    build_settings,
    require_user_for_trip,
)
from tcnbr_tui.cli.verbose import log_to_file
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.errors import OutputError
from tcnbr_tui.simulation.settings import Settings

if TYPE_CHECKING:
    from tcnbr_tui.ui.app import LaunchOptions


def _add_arguments(parser: CommandParser) -> None:
    parser.add_customer_flags()
    parser.add_settings_flags()
    parser.add_option_groups(DataSettings)


def _run_command(arguments: argparse.Namespace) -> None:
    # This sets environment variables that NumPy reads, and `build_open_command` imports NumPy.
    import tcnbr_tui.ui  # noqa: F401

    require_user_for_trip(arguments)
    open_command = build_open_command(arguments)
    require_terminal(headless_command="tcnbr-tui replay")
    # Start-up creates almost no cyclic garbage. The app enables the collector again once the store is open.
    gc.disable()
    from tcnbr_tui.ui.app import LaunchOptions

    data_settings = build_settings(arguments, DataSettings)
    settings = build_settings(arguments, Settings)
    options = LaunchOptions(data_settings, settings, arguments.user, arguments.trip, guest=open_command.guest)
    launch_app(options, verbose=arguments.verbose)


def require_terminal(headless_command: str) -> None:
    """Check that all three standard streams are terminals. Otherwise Textual would busy-loop on a closed input.

    Args:
        headless_command: The alternative that the error message suggests.

    Raises:
        OutputError: A standard stream is closed or redirected.
    """
    if not all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)):
        raise OutputError(f"The app needs a terminal. Without one, use: {headless_command}")


def launch_app(options: "LaunchOptions", *, verbose: bool) -> None:
    """Run the terminal app until it exits. With `verbose`, log to a file, because the app draws on standard error."""
    from tcnbr_tui.ui.launch import run_terminal_app

    if not verbose:
        run_terminal_app(options)
        return
    with log_to_file() as print_log_path:
        run_terminal_app(options, before_hard_exit=print_log_path)


COMMAND = CommandSpec(
    name="app",
    description="A live shopping cart with next-basket recommendations that fit a budget. Try: tcnbr-tui --user 12345",
    add_arguments=_add_arguments,
    run=_run_command,
    usage="[COMMAND] [options]",
)
