"""Reads and writes the settings file, which holds the theme and the user's key bindings."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from textual.binding import Binding
from textual.keys import Keys, key_to_character
from textual.theme import BUILTIN_THEMES

from tcnbr_tui.errors import DataError, OptionError, OutputError
from tcnbr_tui.files import get_user_directory, write_text
from tcnbr_tui.ui.keys.actions import ACTIONS_BY_ID, get_screen_actions
from tcnbr_tui.ui.registry import SCREENS, Action

FORMAT_VERSION = 1
DEFAULT_THEME = "textual-dark"

_NAMED_KEYS = {key.value for key in Keys}
_MODIFIERS = {"ctrl", "shift", "alt", "meta", "super"}
# The keys that cannot be rebound, each with its purpose for error messages.
_RESERVED_KEYS = {"ctrl+c": "quitting", "ctrl+p": "the palette"}


@dataclass(frozen=True)
class Preferences:
    """The contents of the settings file.

    Attributes:
        theme: The name of a built-in Textual theme.
        keys: Comma-separated keys by action ID, for the actions that do not have their default keys. An empty
            string unbinds the action.
    """

    theme: str = DEFAULT_THEME
    keys: dict[str, str] = field(default_factory=dict)

    def get_keys(self, action_id: str) -> list[str]:
        """Return the keys that are bound to `action_id`, which may be none."""
        keys = self.keys.get(action_id, ACTIONS_BY_ID[action_id].keys)
        return [key for key in keys.split(",") if key]


def get_settings_path() -> Path:
    """Return the path of the settings file, which need not exist."""
    return get_user_directory("config") / "settings.toml"


def load_preferences() -> Preferences:
    """Read the settings file, or return the defaults if there is none.

    Raises:
        DataError: If the file is unreadable or is not valid TOML.
        OptionError: If it has an invalid entry.
    """
    try:
        return _parse_preferences(tomllib.loads(_read_settings_file()))
    except OptionError as error:
        raise OptionError(f"{get_settings_path()}: {error}") from error
    except ValueError as error:
        raise DataError(f"{get_settings_path()}: {error}") from error
    except OSError as error:
        raise DataError(f"{get_settings_path()}: {error.strerror}.") from error


def save_theme(theme: str) -> None:
    """Store `theme` in the settings file, preserving its other entries and comments.

    Raises:
        OutputError: If the file cannot be parsed or written.
    """
    import tomlkit

    # Resolve symbolic links, so that the atomic write replaces the target and not the link.
    path = get_settings_path().resolve()
    try:
        document = tomlkit.parse(_read_settings_file() or f"format = {FORMAT_VERSION}\n")
        document["theme"] = theme
        path.parent.mkdir(parents=True, exist_ok=True)
    except (ValueError, OSError) as error:
        raise OutputError(f"Cannot save the theme in {path}: {getattr(error, 'strerror', error)}.") from error
    write_text(path, tomlkit.dumps(document), overwrite=True)


def _read_settings_file() -> str:
    try:
        return get_settings_path().read_text(encoding="utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        return ""


def _parse_preferences(document: dict[str, Any]) -> Preferences:
    version = document.get("format", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise OptionError(f"Unsupported format {version!r}: this release reads format {FORMAT_VERSION}.")
    for name in document:
        if name not in ("format", "theme", "keys"):
            raise OptionError(f"The valid entries are format, theme and [keys], not {name}.")
    key_table = document.get("keys", {})
    if not isinstance(key_table, dict):
        raise OptionError(f"keys must be a table, not {key_table!r}.")
    theme = document.get("theme", DEFAULT_THEME)
    if not isinstance(theme, str) or theme not in BUILTIN_THEMES:
        raise OptionError(f"There is no theme {theme!r}. The themes are {', '.join(BUILTIN_THEMES)}.")
    user_bindings = {action_id: _parse_binding(action_id, value) for action_id, value in key_table.items()}
    return Preferences(theme, _resolve_default_conflicts(user_bindings) | user_bindings)


def _parse_binding(action_id: str, value: object) -> str:
    """Validate an entry of `[keys]`, and return its keys as comma-separated Textual key names."""
    if action_id not in ACTIONS_BY_ID:
        raise OptionError(f"There is no action {action_id!r}. The actions are {', '.join(ACTIONS_BY_ID)}.")
    keys = [key.strip() for key in value.split(",")] if isinstance(value, str) else []
    if not keys or not all(_is_valid_key(key) for key in keys):
        raise OptionError(f'{action_id} = {value!r} is not a key. Write keys as "z", "ctrl+z" or "f5,comma".')
    bindings = Binding.make_bindings([Binding(",".join(keys), "")])
    return ",".join(binding.key for binding in bindings)


def _is_valid_key(key: str) -> bool:
    *modifiers, base_key = key.split("+") if key != "+" else [key]
    if not base_key or not _MODIFIERS.issuperset(modifiers):
        return False
    return base_key in _NAMED_KEYS or bool(key_to_character(base_key))


def _resolve_default_conflicts(user_bindings: dict[str, str]) -> dict[str, str]:
    """Return the remaining keys of each action that loses a default key to `user_bindings`.

    The user's binding takes precedence, because a later release may assign a default to any unused key.
    """
    remaining_bindings: dict[str, str] = {}
    for screen_name in SCREENS:
        actions = get_screen_actions(screen_name)
        assigned_keys = _collect_assigned_keys(actions, user_bindings)
        for action in actions:
            if action.id in user_bindings:
                continue
            default_keys = remaining_bindings.get(action.id, action.keys).split(",")
            remaining_keys = [key for key in default_keys if key not in assigned_keys]
            if remaining_keys != default_keys:
                remaining_bindings[action.id] = ",".join(remaining_keys)
    return remaining_bindings


def _collect_assigned_keys(actions: list[Action], user_bindings: dict[str, str]) -> set[str]:
    """Return the reserved keys and the user's keys for one screen's `actions`, rejecting duplicates."""
    owner_by_key = dict(_RESERVED_KEYS)
    for action in actions:
        if action.id not in user_bindings:
            continue
        for key in user_bindings[action.id].split(","):
            owner = owner_by_key.setdefault(key, action.id)
            if owner != action.id:
                raise OptionError(f"The key {key} is bound to both {owner} and {action.id}.")
    return set(owner_by_key)
