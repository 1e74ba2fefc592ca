"""Locations of bundled and per-user files, and atomic file output."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from tcnbr_tui.errors import OutputError

_PACKAGE_DIRECTORY = Path(__file__).parent
# A wheel holds `data/` inside the package; a checkout holds it beside the package.
BUNDLED_DATA = (_PACKAGE_DIRECTORY if (_PACKAGE_DIRECTORY / "data").is_dir() else _PACKAGE_DIRECTORY.parent) / "data"
COLUMN_NAMES_PATH = BUNDLED_DATA / "column-names.toml"


def expand_user_path(name: str | Path) -> Path:
    """Expand `~` to the home directory. `Path.expanduser` raises on a name such as Word's `~$notes.docx`."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def make_absolute_path(name: str, base_directory: Path = Path()) -> str:
    """Resolve `name` against `base_directory` without following symlinks, so that the file keeps its name."""
    return os.path.abspath(base_directory / expand_user_path(name))  # noqa: PTH100


def get_user_directory(kind: Literal["cache", "config", "state"]) -> Path:
    """Return the per-user directory of that kind, which may not exist yet.

    `TCNBR_CACHE`, `TCNBR_CONFIG` or `TCNBR_STATE` takes precedence, then `TCNBR_HOME`, then the platform's convention.
    """
    override = os.environ.get(f"TCNBR_{kind.upper()}")
    if override:
        return Path(override)
    home = os.environ.get("TCNBR_HOME")
    if home:
        return Path(home, kind)

    from platformdirs import PlatformDirs

    return getattr(PlatformDirs("tcnbr-tui", appauthor=False), f"user_{kind}_path")


def validate_output_paths(
    paths: Iterable[Path], *, overwrite: bool, source_paths: Iterable[Path] = (), source_description: str = ""
) -> None:
    """Check before a long run that its outputs can be written.

    Args:
        paths: The output files.
        overwrite: Whether an existing file may be replaced.
        source_paths: Input files, which are never replaced.
        source_description: What the error message calls an input file.

    Raises:
        OutputError: If a path has no parent directory, is an input, is repeated or may not be replaced.
    """
    existing_sources = [source for source in source_paths if source.exists()]
    seen_paths = set()
    for path in paths:
        if not path.parent.is_dir():
            raise OutputError(f"Cannot write {path}: there is no directory {path.parent}.")
        if path.exists() and any(path.samefile(source) for source in existing_sources):
            raise OutputError(f"{path} is {source_description}. Choose another name.")
        real_path = os.path.realpath(path)
        if real_path in seen_paths:
            raise OutputError(f"{path} is named for two outputs. Give each a file of its own.")
        seen_paths.add(real_path)
        _validate_replaceable(path, overwrite)


def _validate_replaceable(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise OutputError(f"Cannot write {path}: it is a directory.")
    if path.exists() and not path.is_file():
        raise OutputError(f"Cannot write {path}: it is not a regular file.")
    if not overwrite and os.path.lexists(path):
        raise OutputError(f"{path} already exists. Choose another name, or pass --overwrite.")


@contextmanager
def write_atomically(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block completes.

    As with a plain write, a symlink stays a symlink and an existing file keeps its permissions.

    Raises:
        OutputError: If `path` may not be replaced, or on any `OSError` in the block.
    """
    target_path = Path(os.path.realpath(path))
    temporary_path = target_path.parent / f".{os.urandom(6).hex()}{path.suffix}"
    try:
        _validate_replaceable(path, overwrite)
        yield temporary_path
        with suppress(OSError):
            shutil.copymode(target_path, temporary_path)
        temporary_path.replace(target_path)
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def write_user_file(path: Path, text: str) -> None:
    """Create or replace a file below one of the user directories, which may not exist yet.

    Raises:
        OutputError: If the directory or the file cannot be written.
    """
    with write_atomically(path, overwrite=True) as temporary_path:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path.write_text(text, encoding="utf-8", newline="")


def write_text(path: Path, text: str, *, overwrite: bool) -> None:
    """Write `text` atomically as UTF-8, without translating line endings."""
    with write_atomically(path, overwrite=overwrite) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="")
