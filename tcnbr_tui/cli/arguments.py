"""How a command declares its arguments and reads their values. Most flags are generated from an `OptionSet`."""

import argparse
from collections.abc import Callable, Container
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeVar

from tcnbr_tui.config.options import Option, OptionSet
from tcnbr_tui.config.value_types import BOOLEAN, format_value
from tcnbr_tui.errors import OptionError
from tcnbr_tui.files import expand_user_path
from tcnbr_tui.scoring.hyperparameters import Hyperparameters
from tcnbr_tui.simulation.settings import PRESET, Settings

if TYPE_CHECKING:
    from tcnbr_tui.simulation.commands import Open

OptionSetT = TypeVar("OptionSetT", bound=OptionSet)

FILE_COMPLETERS = {"bash": "_shtab_compgen_files", "zsh": "_files", "tcsh": "f"}
"""shtab's file name completer for each supported shell."""

_PATH_OPTION_NAMES = ("data", "lesson", "collect")


class CommandParser(argparse.ArgumentParser):
    """An argument parser with methods that add the flags that several commands share.

    A flag that is generated from an `Option` is absent from the parsed namespace unless it was given, so that an
    explicit value can be distinguished from a default.

    Args:
        for_completion: Whether to declare each option's keywords as argparse `choices`. Shell completion needs them,
            but parsing must not have them, because they would reject amounts and comma-separated lists.
        **parser_options: The arguments of `argparse.ArgumentParser`.
    """

    def __init__(self, *, for_completion: bool, **parser_options: Any) -> None:
        super().__init__(argument_default=argparse.SUPPRESS, allow_abbrev=False, **parser_options)
        self._for_completion = for_completion

    def error(self, message: str) -> NoReturn:
        """Raise `OptionError` instead of printing the usage and exiting."""
        raise OptionError(f"{message[0].upper()}{message[1:]}. See: {self.prog} --help")

    def add_boolean_flag(self, flag: str, help_text: str) -> None:
        """Add a flag that takes no value and is False by default."""
        self.add_argument(flag, action="store_true", default=False, help=help_text)

    def add_path_flag(self, flag: str, help_text: str, parse_path: Callable[[str], object] = expand_user_path) -> None:
        """Add a flag that takes a file name and is None by default."""
        _enable_file_completion(self.add_argument(flag, metavar="FILE", type=parse_path, default=None, help=help_text))

    def add_format_flag(self, *formats: str) -> None:
        """Add `--format`, whose default is the first of `formats`."""
        self.add_argument("--format", choices=formats, default=formats[0], help=f"Default: {formats[0]}.")

    def add_overwrite_flag(self) -> None:
        """Add `--overwrite`."""
        self.add_boolean_flag("--overwrite", "Replace a file that already exists.")

    def add_customer_flags(self) -> None:
        """Add `--user`, `--guest` and `--trip`."""
        self.add_argument("--user", metavar="ID", help="A customer's ID, or #N for their number.")
        self.add_argument("--guest", action="store_true", help="A new customer, who has no history.")
        self.add_argument("--trip", metavar="N|DATE|last|next", help="Which of the customer's trips.")

    def add_settings_flags(self) -> None:
        """Add `--preset`, and a flag for every option of `Settings`."""
        self.add_argument(
            "--preset",
            metavar=PRESET.metavar,
            help="paper is --scorer personal --candidates 20 --value rank --budget true-cost --swap-rule paper. The "
            "others are those baselines with their authors' hyperparameters.",
        )
        self.add_argument(
            "--help-scorers", action=_ScorerHelpAction, nargs=0, help="Show the scorers' hyperparameters and exit."
        )
        # Shell completion omits a hidden flag.
        self.add_option_groups(Settings, hidden_names=() if self._for_completion else Hyperparameters.get_options())

    def add_option_groups(self, option_set: type[OptionSet], hidden_names: Container[str] = ()) -> None:
        """Add a flag for every option of `option_set`, under its group's heading. `--help` omits `hidden_names`."""
        options = option_set.get_options().values()
        group_titles = dict.fromkeys(option.group for option in options)
        groups = {title: self.add_argument_group(title) for title in group_titles}
        for option in options:
            action = self._add_option(groups[option.group].add_argument, option)
            if option.name in hidden_names:
                action.help = argparse.SUPPRESS

    def add_option_flags(self, option_set: type[OptionSet], *names: str) -> None:
        """Add flags for only the options of `option_set` that are in `names`."""
        for name in names:
            self._add_option(self.add_argument, option_set.find_option(name))

    def _add_option(self, add_argument: Callable[..., argparse.Action], option: Option) -> argparse.Action:
        help_text = option.help.replace("%", "%%")
        if option.value_type is BOOLEAN:
            if self._accepts_value_list(option):
                return add_argument(option.flag, nargs="?", const=True, metavar="off,on", help=help_text)
            return add_argument(option.flag, action="store_true", help=help_text)
        if option.default is not None:
            help_text += f" Default: {format_value(option.default)}."
        action = add_argument(option.flag, metavar=option.value_type.metavar, help=help_text)
        if not self._accepts_value_list(option):
            action.type = partial(_validate_option_text, option)
        if self._for_completion and option.value_type.choices:
            action.choices = option.value_type.choices
        if option.name in _PATH_OPTION_NAMES:
            _enable_file_completion(action)
        return action

    def _accepts_value_list(self, option: Option) -> bool:
        command = self.get_default("command")
        return command is not None and command.accepts_value_lists and option.name in Settings.get_options()


class _ScorerHelpAction(argparse.Action):
    """Prints the help of the hyperparameters, which `--help` omits."""

    def __call__(self, parser: argparse.ArgumentParser, *_args: Any, **_kwargs: Any) -> None:
        usage = "%(prog)s --scorer NAME [options]"
        help_parser = CommandParser(for_completion=False, prog=parser.prog, usage=usage, add_help=False)
        help_parser.add_option_groups(Hyperparameters)
        help_parser.print_help()
        parser.exit()


class CommandSpec(NamedTuple):
    """The declaration of one command.

    Attributes:
        name: The word that selects the command.
        description: The text of the command's `--help`. Its first sentence is also in the list of commands.
        add_arguments: Adds the command's arguments to its parser.
        run: Runs the command with the parsed arguments.
        usage: What follows the command's name in the usage line.
        accepts_value_lists: Whether a setting may be a comma-separated list of values.
    """

    name: str
    description: str
    add_arguments: Callable[[CommandParser], None]
    run: Callable[[argparse.Namespace], None]
    usage: str = "[options]"
    accepts_value_lists: bool = False


def get_explicit_values(arguments: argparse.Namespace, option_set: type[OptionSet]) -> dict[str, object]:
    """Return the unparsed values of the options of `option_set` that were given, by keyword."""
    keywords = [option.keyword for option in option_set.get_options().values()]
    if option_set is Settings:
        keywords.append("preset")
    return {keyword: getattr(arguments, keyword) for keyword in keywords if hasattr(arguments, keyword)}


def build_settings(arguments: argparse.Namespace, option_set: type[OptionSetT]) -> OptionSetT:
    """Return an instance of `option_set` with the values that were given, and defaults for the other options.

    Raises:
        OptionError: A value is invalid.
    """
    return option_set().replace_values(get_explicit_values(arguments, option_set))


def require_user_for_trip(arguments: argparse.Namespace) -> None:
    """Raise `OptionError` if `--trip` was given without `--user` or `--guest`."""
    if arguments.trip is not None and not build_open_command(arguments).selects_customer:
        raise OptionError("--trip needs --user.")


def build_open_command(arguments: argparse.Namespace) -> "Open":
    """Return the command that `--user`, `--guest` and `--trip` specify.

    Raises:
        OptionError: Both `--user` and `--guest` were given.
    """
    from tcnbr_tui.simulation.commands import Open

    is_guest = getattr(arguments, "guest", False)
    if is_guest and arguments.user is not None:
        raise OptionError("Give either --user ID or --guest.")
    return Open(arguments.user, arguments.trip, is_guest)


def _validate_option_text(option: Option, text: str) -> str:
    """Return `text` unchanged, or raise `OptionError` if it is no value of `option`."""
    option.parse(text)
    return text


def _enable_file_completion(action: Any) -> None:
    action.complete = FILE_COMPLETERS
