"""The grammar of the script language: parses a line into an instruction.

To add a verb, declare its arguments in `GRAMMAR`. If recordings can contain it, also list it in `formatter`.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache, partial
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.config.options import normalize_option_name
from tcnbr_tui.config.value_types import format_alternatives
from tcnbr_tui.errors import ScriptError, suggest_name
from tcnbr_tui.files import make_absolute_path
from tcnbr_tui.scripting.assertions import EMPTY_LIST_KEYWORD, create_assertion
from tcnbr_tui.scripting.fields import FieldType, get_field_type
from tcnbr_tui.scripting.formatter import CURRENT_FORMAT, FILE_URL_PREFIX, PATH_OPTIONS, resolve_option_path
from tcnbr_tui.scripting.instructions import (
    ERROR_FIELD,
    SCREEN_FIELD,
    Answer,
    Check,
    Expect,
    Format,
    Hint,
    Instruction,
    Note,
    Operator,
    Screenshot,
    Show,
    Solution,
    Steps,
    Task,
)
from tcnbr_tui.scripting.markers import Page, Pause, Restart, Reveal, Submit
from tcnbr_tui.scripting.migrations import Migration
from tcnbr_tui.scripting.screens import SCREEN_SECTIONS, ScreenName
from tcnbr_tui.simulation import commands
from tcnbr_tui.simulation.commands import Command, Open, Set
from tcnbr_tui.simulation.settings import Settings

_InstructionT = TypeVar("_InstructionT", bound=Instruction)

_MAX_INTEGER_DIGITS = 9
_NO_MIGRATION = Migration()

_QUOTED_PATTERN = re.compile(r'"(?:[^"\\]|\\.)*"')
_TOKEN_PATTERN = re.compile(rf"{_QUOTED_PATTERN.pattern}(?!\S)|\S+")
_COMPARISON_PATTERN = re.compile(r"(?P<field>\w+)\s*(?P<operator><=|>=|==|!=|[<>=~]|(?<=\s)\w+(?=\s))\s*(?P<value>.*)")
_ERROR_ASSERTION_PATTERN = re.compile(rf"{ERROR_FIELD}(\s+(?P<text>.*))?", re.IGNORECASE)
_TASK_NAME_PATTERN = re.compile(r"[\w-]{1,40}")


class ArgumentType(Enum):
    """How a token is decoded."""

    TEXT = auto()
    """A bare word or a JSON string."""
    INTEGER = auto()
    """A positive integer."""
    PATH = auto()
    """A path, in which a backslash is literal."""
    OPTION_VALUE = auto()
    """`PATH` if the first argument names an option that takes a path, and otherwise `TEXT`."""
    RAW = auto()
    """The source text, including any quotes."""


@dataclass(frozen=True)
class Argument:
    """A positional argument of a verb.

    Attributes:
        metavar: The argument's name in usage messages.
        type: How its token is decoded.
        is_optional: Whether it may be omitted. Only trailing arguments may be optional.
        is_greedy: Whether it consumes the rest of the line. Only the last argument may be greedy.
    """

    metavar: str
    type: ArgumentType = ArgumentType.TEXT
    is_optional: bool = False
    is_greedy: bool = False


@dataclass(frozen=True)
class Syntax:
    """The syntax of one verb.

    Attributes:
        build: Creates the instruction from the decoded arguments that are present.
        arguments: The arguments, in order.
        has_nested_line: Whether an argument is itself a script line. `build` then takes the keyword `migration`.
    """

    build: Callable[..., Instruction]
    arguments: tuple[Argument, ...] = ()
    has_nested_line: bool = False

    def format_usage(self, verb: str) -> str:
        """Return a usage string such as `add PRODUCT [QUANTITY]`."""
        names = [f"[{argument.metavar}]" if argument.is_optional else argument.metavar for argument in self.arguments]
        return " ".join([verb, *names])


# Every recording of a class repeats the same header of 40 lines.
@lru_cache(maxsize=256)
def _build_set(option_name: str, value: str) -> Set:
    """Validate `value`, and return the command with the option's canonical name."""
    name = normalize_option_name(option_name)
    if name == "preset":
        Settings().replace_values({name: value})
        return Set(name, value)
    option = DataSettings.get_options().get(name) or Settings.find_option(option_name)
    option.parse(value)
    return Set(option.name, value)


def _build_expect(comparison: str) -> Expect:
    error_match = _ERROR_ASSERTION_PATTERN.fullmatch(comparison)
    if error_match is not None:
        return _build_error_assertion(error_match["text"] or "")
    match = _COMPARISON_PATTERN.fullmatch(comparison)
    if match is not None:
        field, value = match["field"].lower(), match["value"]
        operator = "==" if match["operator"] == "=" else match["operator"]
        if get_field_type(field) is FieldType.PRODUCT_LIST and operator in (Operator.EQUAL, Operator.NOT_EQUAL):
            tokens = [] if value == EMPTY_LIST_KEYWORD else _TOKEN_PATTERN.findall(value)
            return create_assertion(field, operator, value or EMPTY_LIST_KEYWORD, list(map(_unquote_text, tokens)))
        if value:
            return create_assertion(field, operator, _unquote_text(value))
    raise ScriptError("Expected syntax: expect FIELD OPERATOR VALUE")


def _build_error_assertion(token: str) -> Expect:
    if not _QUOTED_PATTERN.fullmatch(token):
        raise ScriptError('Expected syntax: expect error "TEXT"')
    return Expect(ERROR_FIELD, Operator.HAS, _unquote_text(token))


def _build_check(comparison: str) -> Check:
    assertion = _build_expect(comparison)
    if assertion.field in (ERROR_FIELD, SCREEN_FIELD):
        raise ScriptError(f"check cannot read {assertion.field}, because grading has only the cart. Use expect.")
    return Check(assertion)


def _build_show(screen_name: str, target: str | None = None) -> Show:
    try:
        screen = ScreenName(screen_name)
    except ValueError:
        raise ScriptError(f"show takes {format_alternatives(tuple(ScreenName))}, not {screen_name[:80]!r}.") from None
    sections = SCREEN_SECTIONS[screen]
    if target is not None and sections and target not in sections:
        raise ScriptError(f"show {screen} takes {format_alternatives(sections)}, not {target[:80]!r}.")
    return Show(screen, target)


def _build_task(name: str, text: str, *, is_question: bool = False) -> Task:
    if not _TASK_NAME_PATTERN.fullmatch(name):
        raise ScriptError(f"A task name must be 1 to 40 letters, digits, underscores or hyphens, not {name[:80]!r}.")
    return Task(name, text, is_question)


def _build_solution(text: str, *, migration: Migration) -> Solution:
    # A nested `solution` is rejected without parsing it, which bounds the recursion.
    instruction = None if text.lstrip().lower().startswith("solution") else parse_line(text, migration)
    if not isinstance(instruction, Command | Steps | Show):
        raise ScriptError("solution takes a line that acts on the cart, such as: solution budget 283")
    return Solution(text, instruction)


def _build_screenshot(path: str) -> Screenshot:
    if not path.lower().endswith(".svg") or "\0" in path:
        raise ScriptError(f"screenshot takes a file name that ends in .svg, not {path[:80]!r}.")
    return Screenshot(path)


def _build_format(version: int) -> Format:
    if version > CURRENT_FORMAT:
        raise ScriptError(
            f"This script has format {version}, and this release reads up to {CURRENT_FORMAT}. Upgrade tcnbr-tui."
        )
    return Format(version)


_PRODUCT = Argument("PRODUCT", is_greedy=True)
_PRODUCT_AND_QUANTITY = (Argument("PRODUCT"), Argument("QUANTITY", ArgumentType.INTEGER, is_optional=True))
_POSITION = Argument("POSITION", ArgumentType.INTEGER)
_NAME = Argument("NAME")
_TEXT = Argument("TEXT", is_greedy=True)
_COMPARISON = Argument("CLAIM", is_greedy=True)

GRAMMAR: dict[str, Syntax] = {
    "user": Syntax(lambda user: Open(user=user), (Argument("ID", is_greedy=True),)),
    "guest": Syntax(partial(Open, guest=True)),
    "trip": Syntax(lambda trip: Open(trip=trip), (Argument("N|DATE|last|next"),)),
    "budget": Syntax(partial(_build_set, "budget"), (Argument("AMOUNT|POLICY|none"),)),
    "mode": Syntax(partial(_build_set, "mode"), (Argument("MODE"),)),
    "set": Syntax(_build_set, (Argument("OPTION"), Argument("VALUE", ArgumentType.OPTION_VALUE, is_greedy=True))),
    "data": Syntax(partial(_build_set, "data"), (Argument("NAME|PATH", ArgumentType.PATH, is_greedy=True),)),
    "add": Syntax(commands.Add, _PRODUCT_AND_QUANTITY),
    "delete": Syntax(commands.Delete, (_PRODUCT,)),
    "accept": Syntax(commands.Accept, (_POSITION,)),
    "dismiss": Syntax(commands.Dismiss, (_POSITION,)),
    "hide": Syntax(commands.Hide, (_PRODUCT,)),
    "pin": Syntax(commands.Pin, (_PRODUCT,)),
    "unpin": Syntax(commands.Unpin, (_PRODUCT,)),
    "choose": Syntax(commands.Choose, _PRODUCT_AND_QUANTITY),
    "unchoose": Syntax(commands.Unchoose, (_PRODUCT,)),
    "step": Syntax(lambda count=1: Steps(count), (Argument("COUNT", ArgumentType.INTEGER, is_optional=True),)),
    "play": Syntax(partial(Steps, None)),
    "undo": Syntax(commands.Undo),
    "redo": Syntax(commands.Redo),
    "expect": Syntax(_build_expect, (_COMPARISON,)),
    "note": Syntax(Note, (_TEXT,)),
    "pause": Syntax(Pause),
    "show": Syntax(_build_show, (Argument("SCREEN"), Argument("PRODUCT", is_optional=True))),
    "screenshot": Syntax(_build_screenshot, (Argument("FILE.svg", ArgumentType.PATH, is_greedy=True),)),
    "task": Syntax(_build_task, (_NAME, _TEXT)),
    "ask": Syntax(partial(_build_task, is_question=True), (_NAME, _TEXT)),
    "check": Syntax(_build_check, (_COMPARISON,)),
    "hint": Syntax(Hint, (_TEXT,)),
    "solution": Syntax(_build_solution, (Argument("LINE", is_greedy=True),), has_nested_line=True),
    # The quotes of an answer distinguish a literal word from the field of that name.
    "answer": Syntax(Answer, (Argument("VALUE", ArgumentType.RAW, is_greedy=True),)),
    "submit": Syntax(Submit, (_NAME, Argument("ANSWER", is_optional=True, is_greedy=True))),
    "restart": Syntax(Restart),
    "page": Syntax(Page, (Argument("N", ArgumentType.INTEGER),)),
    "reveal": Syntax(Reveal, (_NAME,)),
    "format": Syntax(_build_format, (Argument("N", ArgumentType.INTEGER),)),
}
"""The syntax of every verb."""


def parse_line(line: str, migration: Migration = _NO_MIGRATION) -> Instruction | None:
    """Parse one line of a script.

    Args:
        line: The source text.
        migration: Converts from the line's format, if that is not the current one.

    Returns:
        The instruction in the current format, or None for a blank line or a comment.

    Raises:
        ScriptError: The verb is unknown, or its arguments do not match its syntax.
        OptionError: The line sets an unknown option or an invalid value.
    """
    token_matches = list(_TOKEN_PATTERN.finditer(line))
    if not token_matches or token_matches[0].group().startswith("#"):
        return None
    verb = token_matches[0].group().lower()
    syntax = _get_syntax(verb)
    tokens = _collect_argument_tokens(syntax, token_matches[1:])
    required_count = sum(not argument.is_optional for argument in syntax.arguments)
    if not required_count <= len(tokens) <= len(syntax.arguments):
        raise ScriptError(f"Expected syntax: {syntax.format_usage(verb)}")
    values = [
        _decode_token(token, _resolve_argument_type(argument, tokens[0]), migration)
        for argument, token in zip(syntax.arguments, tokens, strict=False)
    ]
    keywords = {"migration": migration} if syntax.has_nested_line else {}
    return migration.migrate_instruction(syntax.build(*values, **keywords))


def _get_syntax(verb: str) -> Syntax:
    if verb in GRAMMAR:
        return GRAMMAR[verb]
    raise ScriptError(f"There is no command {verb[:80]!r}. {suggest_name(verb, GRAMMAR, 'commands')}")


def _collect_argument_tokens(syntax: Syntax, token_matches: list[re.Match[str]]) -> list[str]:
    """Return the tokens' text. A greedy argument takes the rest of the line, including its inner whitespace."""
    tokens = [match.group() for match in token_matches]
    arguments = syntax.arguments
    if arguments and arguments[-1].is_greedy and len(tokens) > len(arguments):
        last_index = len(arguments) - 1
        first_match = token_matches[last_index]
        tokens[last_index:] = [first_match.string[first_match.start() :].strip()]
    return tokens


def _resolve_argument_type(argument: Argument, first_token: str) -> ArgumentType:
    if argument.type is not ArgumentType.OPTION_VALUE:
        return argument.type
    option_name = normalize_option_name(_unquote_text(first_token))
    return ArgumentType.PATH if option_name in PATH_OPTIONS else ArgumentType.TEXT


def _decode_token(token: str, argument_type: ArgumentType, migration: Migration) -> str | int:
    match argument_type:
        case ArgumentType.RAW:
            return token
        case ArgumentType.PATH:
            return _unquote_path(migration.migrate_path_token(token))
        case ArgumentType.INTEGER:
            return _parse_positive_integer(_unquote_text(token))
    return _unquote_text(token)


def _parse_positive_integer(text: str) -> int:
    if not (text.isdecimal() and len(text) <= _MAX_INTEGER_DIGITS and int(text) >= 1):
        raise ScriptError(f"Expected a positive integer of at most {_MAX_INTEGER_DIGITS} digits, not {text[:80]!r}.")
    return int(text)


def _unquote_text(token: str) -> str:
    if not _QUOTED_PATTERN.fullmatch(token):
        return token
    try:
        text: str = json.loads(token)
    except ValueError:
        return token[1:-1]
    # A JSON escape can produce a lone surrogate, which cannot be printed or saved.
    return text.encode(errors="replace").decode()


def _unquote_path(token: str) -> str:
    if len(token) > 1 and token[0] == token[-1] == '"':
        return token[1:-1]
    if token.startswith(FILE_URL_PREFIX):
        return unquote(token.removeprefix(FILE_URL_PREFIX), errors="surrogateescape")
    return token


def resolve_relative_paths(instruction: _InstructionT, base_directory: Path) -> _InstructionT:
    """Return `instruction` with any relative path made absolute against `base_directory`."""
    match instruction:
        case Solution(_, solution_instruction):
            return replace(instruction, instruction=resolve_relative_paths(solution_instruction, base_directory))
        case Screenshot(path):
            return replace(instruction, path=make_absolute_path(path.strip(), base_directory))
    return resolve_option_path(instruction, base_directory)
