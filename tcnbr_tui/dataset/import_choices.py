"""The answers that the user gave on the import screen, stored by file and column names.

Only the interactive app uses this module, so that the result of a headless command depends on its arguments alone.
"""

import hashlib
import json
import logging
from pathlib import Path
from typing import Any

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.readers.files import find_data_files
from tcnbr_tui.errors import DataError, OptionError
from tcnbr_tui.files import get_user_directory, make_absolute_path, write_user_file
from tcnbr_tui.progress import ignore_progress

logger = logging.getLogger(__name__)

_FORMAT_VERSION = 1


def save_choices(original: DataSettings, chosen: DataSettings) -> None:
    """Store the option values in which `chosen` differs from `original`, for the file that both name.

    Raises:
        OutputError: If the entry cannot be written.
        DataError: If the file is no longer readable.
    """
    original_values = original.format_values()
    entry = {
        "format": _FORMAT_VERSION,
        "path": make_absolute_path(chosen.data),
        "columns": _read_column_names(chosen),
        "options": {name: value for name, value in chosen.format_values().items() if value != original_values[name]},
    }
    write_user_file(_get_entry_path(chosen), json.dumps(entry, indent=2) + "\n")


def load_choices(settings: DataSettings) -> DataSettings | None:
    """Return `settings` with the stored choices for its file. Options and roles that it already sets take precedence.

    Returns:
        None if no stored choice applies: there is no valid entry, or the file's column names have changed.
    """
    try:
        entry = json.loads(_get_entry_path(settings).read_bytes())
        if entry["format"] != _FORMAT_VERSION:
            return None
        recalled = _merge_options(settings, entry["options"])
        return recalled if recalled != settings and entry["columns"] == _read_column_names(recalled) else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError, OptionError, DataError) as error:
        logger.debug("No saved choices for %s: %r", settings.data, error)
        return None


def _get_entry_path(settings: DataSettings) -> Path:
    digest = hashlib.sha256(make_absolute_path(settings.data).encode(errors="backslashreplace")).hexdigest()
    return get_user_directory("state") / "imports" / f"{digest[:32]}.json"


def _merge_options(settings: DataSettings, stored_values: dict[str, Any]) -> DataSettings:
    stored = DataSettings().replace_values(stored_values)
    merged = stored.replace_values(settings.format_changed_values())
    return merged.replace_values({"columns": stored.roles | settings.roles})


def _read_column_names(settings: DataSettings) -> list[list[str]]:
    """Return the distinct headers of the tables in the data, sorted."""
    from tcnbr_tui.dataset.readers.tables import read_tables

    tables = read_tables(find_data_files(settings.data), settings, ignore_progress)
    return sorted(map(list, {table.header for table in tables}))
