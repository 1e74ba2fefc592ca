"""The trust boundary: validates all input from a browser."""

import unicodedata
from collections.abc import Collection, Mapping

from tcnbr_tui.config.value_types import format_alternatives
from tcnbr_tui.errors import AccessError, NotFoundError, OptionError
from tcnbr_tui.lessons.catalog import list_built_in_lessons
from tcnbr_tui.scripting.component_allowlist import BUILT_IN_COMPONENTS, ComponentReference
from tcnbr_tui.simulation.commands import Command, Set
from tcnbr_tui.simulation.settings import COMPONENT_OPTIONS, Settings, is_external_component
from tcnbr_tui.simulation.trips import resolve_trip
from tcnbr_tui.text import escape_control_characters
from tcnbr_tui.web.config import ServerConfig
from tcnbr_tui.web.connection import UrlParams

# This built-in scorer trains for minutes, and writes its model to the server's cache.
_TRAINING_SCORER = "learned-local"
_DEFAULT_TERMINAL_SIZE = (80, 24)
# A worker's memory and render time grow with the terminal's area.
_MAX_TERMINAL_WIDTH = 400
_MAX_TERMINAL_HEIGHT = 150
_MAX_STUDENT_NAME_LENGTH = 50
_MAX_URL_PARAM_LENGTH = 200
_FALSE_URL_VALUES = ("0", "false", "no", "off")


def authorize_command(command: Command, allowed_components: Collection[ComponentReference]) -> None:
    """Reject a client's command if it could load code, read a file or start training.

    A component, such as a scorer or a budget, can be a class or a file, so it must be built in or among
    `allowed_components`.

    Raises:
        AccessError: If `command` selects any other component.
        OptionError: If `command` sets an option that is not in `Settings`, such as a data option.
    """
    if not isinstance(command, Set) or command.option == "preset":
        return
    # Canonicalize the name and the value first, so that an alternative spelling cannot bypass the check.
    option = Settings.find_option(command.option)
    if option.name not in COMPONENT_OPTIONS:
        return
    component = ComponentReference(option.name, str(option.parse(command.value)))
    is_restricted = is_external_component(option.name, command.value) or component.name == _TRAINING_SCORER
    if not is_restricted or component in allowed_components:
        return
    public_names = [name for name in BUILT_IN_COMPONENTS[option.name] if name != _TRAINING_SCORER]
    if option.name == "budget":
        public_names.insert(0, "an amount")
    configured_names = sorted(allowed.name for allowed in allowed_components if allowed.option == option.name)
    choices = tuple(dict.fromkeys([*public_names, *configured_names])) or ("none",)
    raise AccessError(f"On this server, {option.name} must be {format_alternatives(choices)}.")


def parse_url_params(query: Mapping[str, str], config: ServerConfig) -> UrlParams:
    """Read and validate the parameters `user`, `guest`, `trip` and `lesson` of `query`, ignoring all others.

    Raises:
        OptionError: If the parameters are an unsupported combination.
        CommandError: If the lesson, customer or trip does not exist.
    """
    params = UrlParams(
        user=_get_query_value(query, "user"),
        trip=_get_query_value(query, "trip"),
        lesson=_get_query_value(query, "lesson"),
        guest=query.get("guest", "no").strip().lower() not in _FALSE_URL_VALUES,
    )
    if params.lesson is not None:
        _validate_lesson_name(params.lesson, config)
    command = params.open_command
    if params.trip is not None and not command.selects_customer:
        raise OptionError("The URL parameter trip requires the parameter user.")
    if sum([params.lesson is not None, params.user is not None, params.guest]) > 1:
        raise OptionError("A URL can have only one of the parameters lesson, user and guest.")
    if command.selects_customer:
        resolve_trip(config.stores[config.data], command)
    return params


def parse_terminal_size(width: object, height: object) -> tuple[int, int]:
    """Return `width` and `height` clamped to the supported range, or 80×24 if either is not an integer."""
    try:
        column_count = int(str(width))
        row_count = int(str(height))
    except ValueError:
        return _DEFAULT_TERMINAL_SIZE
    return min(max(column_count, 1), _MAX_TERMINAL_WIDTH), min(max(row_count, 1), _MAX_TERMINAL_HEIGHT)


def parse_student_name(text: str) -> str:
    """Return `text` in Unicode NFC form, with each run of whitespace collapsed to one space.

    Raises:
        OptionError: If the name is too long, contains a control character, or has no letter or digit.
    """
    name = unicodedata.normalize("NFC", " ".join(text.split()))
    is_too_long = len(name) > _MAX_STUDENT_NAME_LENGTH
    has_control_characters = escape_control_characters(name) != name
    has_alphanumerics = any(character.isalnum() for character in name)
    if is_too_long or has_control_characters or not has_alphanumerics:
        raise OptionError(f"Enter your name, in at most {_MAX_STUDENT_NAME_LENGTH} characters.")
    return name


def _get_query_value(query: Mapping[str, str], key: str) -> str | None:
    return query.get(key, "").strip()[:_MAX_URL_PARAM_LENGTH] or None


def _validate_lesson_name(name: str, config: ServerConfig) -> None:
    served_names = [config.lesson_name] if config.lesson_name else []
    lesson_names = dict.fromkeys([*served_names, *list_built_in_lessons()])
    if name not in lesson_names:
        # The value is not echoed, since it comes from a URL that anyone can compose.
        raise NotFoundError(f"The URL parameter lesson names no lesson. The lessons are {', '.join(lesson_names)}.")
