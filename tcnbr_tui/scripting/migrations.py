"""Gives a script of an earlier format the meaning that it had when it was recorded.

The loader migrates each line once, as it parses it, so that no other module depends on a format version. To
introduce format N + 1, increment `formatter.CURRENT_FORMAT`, and add a `Migration` to `_MIGRATIONS` under the key N.
"""

import json
import re
from collections.abc import Collection
from dataclasses import replace
from typing import ClassVar

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.config.options import normalize_option_name
from tcnbr_tui.dataset.sources import BUILT_IN_DATASETS
from tcnbr_tui.scripting.formatter import CURRENT_FORMAT
from tcnbr_tui.scripting.instructions import Instruction
from tcnbr_tui.selection.constraints import ScoreFloor
from tcnbr_tui.simulation.commands import Open, Set
from tcnbr_tui.simulation.settings import Settings

UNDECLARED_FORMAT = 2
"""The format of a script without a `format` line. It is fixed, because such scripts were written for format 2."""

_CHANGED_DEFAULTS = {"swap-rule": "paper", "min-score": "none"}
"""The defaults of formats 1 and 2 that format 3 changed."""

_FORMAT_LINE_PATTERN = re.compile(
    r'^[^\S\n]*format[^\S\n]+"?0*(?P<version>[1-9][0-9]{0,8})"?[^\S\n]*$', re.IGNORECASE | re.MULTILINE
)


class Migration:
    """The differences between an earlier format and a later one. Every hook defaults to no difference.

    Attributes:
        has_script_relative_paths: Whether the earlier format resolves a relative path against the script's directory,
            rather than against the working directory.
    """

    has_script_relative_paths = True

    def migrate_path_token(self, token: str) -> str:
        """Return the path argument `token`, including any quotes, in the later format's syntax."""
        return token

    def migrate_instruction(self, instruction: Instruction) -> Instruction:
        """Return the instruction that has the meaning of `instruction` in the later format."""
        return instruction

    def get_setting_overrides(self, settings: Settings) -> dict[str, str]:
        """Return the option values that give the initial `settings` their meaning in the earlier format."""
        return {}

    def get_data_defaults(self, data: DataSettings) -> dict[str, str]:
        """Return the earlier format's values of the reading options, which apply to `data` unless they are given."""
        return {}

    def migrate_settings(self, settings: Settings, explicit_options: Collection[str] = ()) -> Settings:
        """Apply `get_setting_overrides`, except to those of `explicit_options` that only had another default."""
        kept_options = _CHANGED_DEFAULTS.keys() & set(map(normalize_option_name, explicit_options))
        overrides = self.get_setting_overrides(settings)
        overrides = {option: value for option, value in overrides.items() if option not in kept_options}
        return settings.replace_values(overrides) if overrides else settings


class _Format1Migration(Migration):
    """Format 1 had mean prices on every trip, a locally trained `learned` scorer and untuned baselines."""

    has_script_relative_paths = False
    _UNTUNED_PRESETS: ClassVar = {"tifu-knn": "tifu-knn-untuned", "up-cf": "up-cf-untuned"}

    def migrate_path_token(self, token: str) -> str:
        if not token.startswith('"'):
            return token
        try:
            path = json.loads(token)
        except ValueError:
            return token
        # A quoted path was JSON. If decoding yields a control character, the backslashes were literal separators.
        return f'"{path}"' if path.isprintable() else token

    def migrate_instruction(self, instruction: Instruction) -> Instruction:
        match instruction:
            case Set("scorer", str(name)) if name.lower() == "learned":
                return Set("scorer", "learned-local")
            case Set("scorer", str(name)) if name.lower() in self._UNTUNED_PRESETS:
                return Set("preset", self._UNTUNED_PRESETS[name.lower()])
            case Set("min-score", _):
                return self._migrate_score_floor(instruction)
        return instruction

    def get_setting_overrides(self, settings: Settings) -> dict[str, str]:
        overrides = {}
        scorer_name = "" if settings.scorer.is_object else settings.scorer.name
        if settings.prices == "auto":
            overrides["prices"] = "mean"
        if scorer_name == "learned":
            overrides["scorer"] = "learned-local"
        if scorer_name in self._UNTUNED_PRESETS and settings.scoring.hyperparameters is None:
            overrides["preset"] = self._UNTUNED_PRESETS[scorer_name]
        return overrides

    @staticmethod
    def _migrate_score_floor(command: Set) -> Set:
        """Convert the floor of `learned`, whose score was the square of its basket share in percent."""
        floor = Settings.find_option("min-score").parse(command.value)
        if not isinstance(floor, ScoreFloor) or floor.default <= 0:
            return command
        basket_share = round(floor.default.sqrt() / 100, 20).normalize()
        return Set("min-score", str(ScoreFloor(floor.default, (("learned", basket_share),))))


class _Format2Migration(Migration):
    """Format 2 had the paper's swap rule, no automatic score floor, reader version 1, and numbers without `#`."""

    def get_data_defaults(self, data: DataSettings) -> dict[str, str]:
        return {} if data.data.lower() in BUILT_IN_DATASETS else {"reader-version": "1"}

    def migrate_instruction(self, instruction: Instruction) -> Instruction:
        return replace(instruction, allow_bare_number=True) if isinstance(instruction, Open) else instruction

    def get_setting_overrides(self, settings: Settings) -> dict[str, str]:
        options = Settings.get_options()
        return {
            name: value
            for name, value in _CHANGED_DEFAULTS.items()
            if settings.get_value(name) == options[name].default
        }


_MIGRATIONS: dict[int, Migration] = {1: _Format1Migration(), 2: _Format2Migration()}
"""The migration from each earlier format to its successor."""


class _MigrationChain(Migration):
    """Applies consecutive migrations, oldest first."""

    def __init__(self, migrations: list[Migration]) -> None:
        self._migrations = migrations
        self.has_script_relative_paths = all(migration.has_script_relative_paths for migration in migrations)

    def migrate_path_token(self, token: str) -> str:
        for migration in self._migrations:
            token = migration.migrate_path_token(token)
        return token

    def migrate_instruction(self, instruction: Instruction) -> Instruction:
        for migration in self._migrations:
            instruction = migration.migrate_instruction(instruction)
        return instruction

    def get_setting_overrides(self, settings: Settings) -> dict[str, str]:
        overrides: dict[str, str] = {}
        for migration in self._migrations:
            overrides |= migration.get_setting_overrides(settings)
        return overrides

    def get_data_defaults(self, data: DataSettings) -> dict[str, str]:
        defaults: dict[str, str] = {}
        for migration in self._migrations:
            defaults = migration.get_data_defaults(data) | defaults
        return defaults


def detect_format_version(text: str) -> int:
    """Return the earliest version that a `format` line anywhere in `text` declares, or else `UNDECLARED_FORMAT`."""
    format_lines = _FORMAT_LINE_PATTERN.finditer(text.replace("\r", "\n"))
    return min((min(int(line["version"]), CURRENT_FORMAT) for line in format_lines), default=UNDECLARED_FORMAT)


def get_migration(version: int) -> Migration:
    """Return the migration from format `version` to `CURRENT_FORMAT`. It changes nothing if they are equal."""
    return _MigrationChain([_MIGRATIONS[source_version] for source_version in range(version, CURRENT_FORMAT)])
