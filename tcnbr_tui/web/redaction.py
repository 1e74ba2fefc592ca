"""Removes from output to a browser what concerns only the server's user: directories and command-line flags."""

import re
from pathlib import PureWindowsPath

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.config.evaluation import EvaluationSettings
from tcnbr_tui.scripting.formatter import format_script_lines
from tcnbr_tui.scripting.parser import parse_line
from tcnbr_tui.simulation.commands import Set
from tcnbr_tui.simulation.settings import Settings

# From a root, `~` or a drive letter to the last path separator. A directory name may contain spaces.
_DIRECTORY_PREFIX_PATTERN = re.compile(r"""(?<![^\s'"(=])(?:~|[A-Za-z]:)?[/\\]+(?:[^\s/\\'"][^/\\'"\n]*[/\\]+)+""")
_PATH_LINE_PREFIXES = ("data ", "set products ", "set scorer ")

_FLAG_NAMES = (
    *Settings.get_options(),
    *DataSettings.get_options(),
    *EvaluationSettings.get_options(),
    *("user", "guest", "trip", "preset", "overwrite", "verbose"),
)
# A flag after a quotation mark is the client's own text.
_FLAG_PATTERN = re.compile(rf"(?<![^\s(])--(?=(?:{'|'.join(_FLAG_NAMES)})(?![\w-]))")
_FLAG_PARENTHESIS_PATTERN = re.compile(rf" \({_FLAG_PATTERN.pattern}[^()]*\)")
_FLAG_CLAUSE_PATTERN = re.compile(rf"(?:;|, or)[^,;]*{_FLAG_PATTERN.pattern}.*?(?=\.?$)")
_SENTENCE_BOUNDARY_PATTERN = re.compile(r"(?<=[.?!]) ")


def redact_message(message: str) -> str:
    """Return `message` without directories, and without advice that needs a command line."""
    return remove_flag_advice(redact_paths(message))


def redact_paths(message: str) -> str:
    """Reduce each absolute path in `message` to its file name."""
    return _DIRECTORY_PREFIX_PATTERN.sub("", message)


def remove_flag_advice(message: str) -> str:
    """Remove each parenthesis, final clause or later sentence that has a flag.

    The first sentence states the cause, so it is kept, and names the option in place of its flag.
    """
    sentences = _SENTENCE_BOUNDARY_PATTERN.split(_FLAG_PARENTHESIS_PATTERN.sub("", message))
    cause, *advice = (_FLAG_CLAUSE_PATTERN.sub("", sentence) for sentence in sentences)
    usable_advice = [sentence for sentence in advice if not _FLAG_PATTERN.search(sentence)]
    return " ".join([_FLAG_PATTERN.sub("", cause), *usable_advice])


def strip_script_directories(script_text: str) -> str:
    """Reduce each path in a recorded script to its file name. The result replays beside a copy of those files."""
    return "\n".join(_strip_line_directory(line) for line in script_text.split("\n"))


def _strip_line_directory(line: str) -> str:
    if not line.startswith(_PATH_LINE_PREFIXES):
        return line
    instruction = parse_line(line)
    if not isinstance(instruction, Set):
        return line
    # PureWindowsPath splits at both kinds of separator.
    file_name = PureWindowsPath(str(instruction.value)).name
    (stripped_line,) = format_script_lines(Set(instruction.option, file_name))
    return stripped_line
