"""The list of commands, the top-level parser, and the `completion` command, which is generated from that parser."""

import argparse
import sys
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

from tcnbr_tui.cli import app
from tcnbr_tui.cli.arguments import FILE_COMPLETERS, CommandParser, CommandSpec, get_explicit_values
from tcnbr_tui.errors import OptionError
from tcnbr_tui.simulation.settings import Settings


class _VersionAction(argparse.Action):
    """Prints the version. Unlike argparse's own action, it reads the package metadata only when it is invoked."""

    def __call__(self, parser: argparse.ArgumentParser, *_args: Any, **_kwargs: Any) -> None:
        from importlib.metadata import version

        sys.stdout.write(f"tcnbr-tui {version('tcnbr-tui')}\n")
        parser.exit()


def _add_completion_arguments(parser: CommandParser) -> None:
    parser.add_argument("shell", choices=list(FILE_COMPLETERS))


def _print_completion_script(arguments: argparse.Namespace) -> None:
    import shtab

    print(shtab.complete(_build_parser(SUBCOMMAND_NAMES, SUBCOMMAND_NAMES, for_completion=True), arguments.shell))


_COMPLETION_COMMAND = CommandSpec(
    name="completion",
    description="Print the script for shell completion.",
    add_arguments=_add_completion_arguments,
    run=_print_completion_script,
    usage="SHELL",
)

SUBCOMMAND_NAMES = (
    "replay",
    "recommend",
    "evaluate",
    "simulate",
    "split",
    "data",
    "lesson",
    "grade",
    "serve",
    "completion",
)
"""Every command except the app, in the order of `--help`."""


def _load_command(name: str) -> CommandSpec:
    return _COMPLETION_COMMAND if name == "completion" else import_module(f"tcnbr_tui.cli.{name}").COMMAND


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    """Parse the command line, and validate the options, so that a mistake does not wait for the command's imports.

    Returns:
        The arguments. `command` is the `CommandSpec` to run. An option of an `OptionSet` is present only if given.

    Raises:
        OptionError: An argument is unknown, missing or invalid.
    """
    arguments = None
    # Only the list of commands in the help or in an error needs the commands that are not named.
    if not {"-h", "--help"}.intersection(argv):
        with suppress(OptionError):
            arguments = _build_parser([name for name in SUBCOMMAND_NAMES if name in argv], argv).parse_args(argv)
    arguments = arguments or _build_parser(SUBCOMMAND_NAMES, argv).parse_args(argv)
    setting_values = get_explicit_values(arguments, Settings)
    if arguments.command.accepts_value_lists:
        # The command validates the lists when it expands them.
        setting_values = {keyword: value for keyword, value in setting_values.items() if "," not in str(value)}
    Settings().replace_values(setting_values)
    return arguments


def _build_parser(
    names: Iterable[str], selected_names: Container[str], *, for_completion: bool = False
) -> CommandParser:
    """Build the parser of the app and of some subcommands.

    Args:
        names: The subcommands to import and list.
        selected_names: Only these get their arguments, whose creation takes most of the time.
        for_completion: Whether the parser is for generating a completion script instead of for parsing.
    """
    root_parser = CommandParser(
        for_completion=for_completion,
        prog="tcnbr-tui",
        usage=f"%(prog)s {app.COMMAND.usage}",
        description=app.COMMAND.description,
    )
    root_parser.add_argument("--version", action=_VersionAction, nargs=0, help="show the version and exit")
    subparsers = root_parser.add_subparsers(metavar="COMMAND", title="commands; without one, the app opens")
    _add_command_arguments(root_parser, app.COMMAND)
    # Only the root parser has these defaults: a subparser's defaults would override flags that precede its name.
    root_parser.set_defaults(user=None, trip=None, guest=False, verbose=False)
    for command in map(_load_command, names):
        command_parser = subparsers.add_parser(
            command.name,
            for_completion=for_completion,
            prog=f"tcnbr-tui {command.name}",
            usage=f"%(prog)s {command.usage}",
            help=command.description.partition(". ")[0].rstrip("."),
            description=command.description,
        )
        if command.name in selected_names:
            _add_command_arguments(command_parser, command)
    return root_parser


def _add_command_arguments(parser: CommandParser, command: CommandSpec) -> None:
    parser.set_defaults(command=command)
    command.add_arguments(parser)
    parser.add_argument(
        "--verbose",
        action="store_true",
        help="Log debug records and the traceback of an internal error to standard error, or to a file in the app.",
    )
