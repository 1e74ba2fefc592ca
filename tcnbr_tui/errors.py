"""The error hierarchy. `UserError` means invalid input or environment, and `InternalError` a bug in this package."""

from collections.abc import Collection
from importlib.util import find_spec


class TcnbrError(Exception):
    """Base class of every error that this package raises on purpose."""


class InternalError(TcnbrError):
    """An invariant of this package is violated. Code that recovers from invalid input must not catch it."""

    def __str__(self) -> str:
        return f"{super().__str__()} This is a bug in tcnbr-tui; run with --verbose for its traceback."


class UserError(TcnbrError):
    """The input or the environment is invalid. The message names the cause and, where there is one, the fix."""


class OptionError(UserError):
    """An option has an unknown name or an invalid value, or conflicts with another option."""


class DataError(UserError):
    """A data file is unreadable or ambiguous, or lacks a required column."""


class CommandError(UserError):
    """A command is invalid in the cart's current state."""


class NotFoundError(CommandError):
    """The requested customer, trip, product or lesson does not exist."""


class ScriptError(UserError):
    """A script is unreadable, or has a syntax error or an unsupported format version."""


class ExpectationError(UserError, AssertionError):
    """One or more `expect` lines of a script are false."""


class PluginError(UserError):
    """A user's class cannot be loaded, raises an exception or returns an invalid result."""


class OutputError(UserError):
    """A file cannot be written, or a port cannot be opened."""


class DependencyError(UserError):
    """An optional package, a native library or a cluster is unavailable."""


class AccessError(UserError):
    """A script, a submission or a web client requests something that only the local user may do."""


def suggest_name(unknown_name: str, names: Collection[str], plural_noun: str) -> str:
    """Return a sentence that suggests the closest of `names`, or else lists them as `plural_noun`."""
    from difflib import get_close_matches

    close_names = get_close_matches(unknown_name[:80], names, n=1)
    return f"Did you mean {close_names[0]}?" if close_names else f"The {plural_noun} are {', '.join(names)}."


def require_extra(module: str, extra: str, purpose: str) -> None:
    """Check that an optional dependency is installed.

    Args:
        module: The import name of the dependency.
        extra: The extra of this project that installs it.
        purpose: The feature that needs it, as the subject of the error message.

    Raises:
        DependencyError: If `module` is missing. The message has the install command.
    """
    if find_spec(module) is None:
        raise DependencyError(
            f"{purpose} needs the extra '{extra}'. In the project's directory, run: pip install \".[{extra}]\""
        )
