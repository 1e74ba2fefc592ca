"""Formats commands and lesson markers as script lines. It does not import `parser`, which a launch does not need."""

import json
import re
from dataclasses import fields, replace
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from tcnbr_tui.config.components import CLASS_PATH_PATTERN
from tcnbr_tui.config.value_types import format_value
from tcnbr_tui.dataset.sources import BUILT_IN_DATASETS
from tcnbr_tui.files import make_absolute_path
from tcnbr_tui.scoring.registry import SCORERS
from tcnbr_tui.scripting.markers import LessonMarker, Page, Pause, Restart, Reveal, Submit
from tcnbr_tui.simulation import commands
from tcnbr_tui.simulation.commands import Command, Open, Set

_InstructionT = TypeVar("_InstructionT")

CURRENT_FORMAT = 3
"""The version of the script language that this release writes."""
PATH_OPTIONS = ("data", "products", "scorer")
"""The options whose value may be a file path."""
FILE_URL_PREFIX = "file://"

_BARE_TOKEN_PATTERN = re.compile(r'[^\s"]+')
# The arguments of these verbs are the fields of their classes, in order.
_VERBS: dict[type, str] = {
    commands.Add: "add",
    commands.Delete: "delete",
    commands.Accept: "accept",
    commands.Dismiss: "dismiss",
    commands.Hide: "hide",
    commands.Pin: "pin",
    commands.Unpin: "unpin",
    commands.Choose: "choose",
    commands.Unchoose: "unchoose",
    commands.Step: "step",
    commands.Undo: "undo",
    commands.Redo: "redo",
    Submit: "submit",
    Restart: "restart",
    Pause: "pause",
    Page: "page",
    Reveal: "reveal",
}


def format_script_lines(command: Command | LessonMarker) -> list[str]:
    """Return the source lines of `command`. Only `Open` can need more than one."""
    if isinstance(command, Set):
        return [_format_set(command.option, command.value)]
    if isinstance(command, Open):
        arguments = {"user": command.user, "trip": command.trip}
        lines = [_format_line(verb, value) for verb, value in arguments.items() if value is not None]
        return ["guest", *lines] if command.guest else lines
    values = [
        getattr(command, field.name) for field in fields(command) if getattr(command, field.name) != field.default
    ]
    return [_format_line(_VERBS[type(command)], *values)]


def _format_set(option: str, value: object) -> str:
    if option == "data":
        return f"data {_quote_path(value)}"
    if option in PATH_OPTIONS:
        return f"set {option} {_quote_path(value)}"
    if option in ("budget", "mode"):
        return _format_line(option, value)
    return _format_line("set", option, value)


def _format_line(verb: str, *arguments: object) -> str:
    return " ".join([verb, *map(quote_text, arguments)])


def quote_text(value: object, *, always: bool = False) -> str:
    """Return `value` as one token. It is a JSON string if a bare word cannot represent it, or if `always` is true."""
    text = format_value(value)
    if not text.isprintable():
        return json.dumps(text)
    return text if _BARE_TOKEN_PATTERN.fullmatch(text) and not always else json.dumps(text, ensure_ascii=False)


def _quote_path(value: object) -> str:
    """Quote a path without escaping backslashes. A path with unprintable characters becomes a file URL."""
    path = format_value(value)
    if not path.isprintable():
        return FILE_URL_PREFIX + quote(path, errors="surrogateescape")
    if _BARE_TOKEN_PATTERN.fullmatch(path) and not path.startswith(FILE_URL_PREFIX):
        return path
    return f'"{path}"'


def resolve_option_path(instruction: _InstructionT, base_directory: Path = Path()) -> _InstructionT:
    """Return `instruction`, with an absolute path if it sets an option to a path relative to `base_directory`."""
    if isinstance(instruction, Set) and instruction.option in PATH_OPTIONS:
        text = format_value(instruction.value).strip()
        if _is_file_path(instruction.option, text):
            return replace(instruction, value=make_absolute_path(text, base_directory))
    return instruction


def _is_file_path(option: str, value: str) -> bool:
    """Return whether the value of one of `PATH_OPTIONS` is a path, rather than a keyword or a class."""
    if option == "data":
        return value.lower() not in BUILT_IN_DATASETS
    if option == "scorer":
        return value.lower() not in SCORERS and not CLASS_PATH_PATTERN.fullmatch(value)
    return value.lower() not in ("none", "off")
