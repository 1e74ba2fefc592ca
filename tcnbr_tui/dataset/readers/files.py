"""File discovery, size limits, and the conversion of read errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from tcnbr_tui.errors import DataError, TcnbrError
from tcnbr_tui.files import expand_user_path
from tcnbr_tui.text import escape_control_characters

SIZE_LIMITS = {"lines": 16_000_000, "bytes": 1_500_000_000, "files": 2_000}
MAX_COLUMNS = 1_000

_MAX_SPARSE_CELLS = 10_000_000
_MIN_FILLED_SHARE = 0.05
NON_DATA_PATH = re.compile(
    r"""
    (^|/)(\.(?!/)|~\$|__MACOSX/)            # hidden files, Office lock files and macOS resource forks
    | (^|/)(_SUCCESS|(_common)?_metadata)$  # marker files of Spark and Parquet
    | (^|/)(readme|licen[cs]e)[^/]*$
    | (thumbs\.db|desktop\.ini|\.md|\.pdf)$
    """,
    re.IGNORECASE | re.VERBOSE,
)


def validate_size(name: str, size: int, unit: str) -> None:
    """Raise a `DataError` that names the file `name` if `size` exceeds `SIZE_LIMITS[unit]`."""
    if size > SIZE_LIMITS[unit]:
        raise DataError(
            f"{name} takes the data over the limit of {SIZE_LIMITS[unit]:,} {unit}. Export a shorter date range."
        )


def validate_column_count(name: str, column_count: int) -> None:
    """Raise a `DataError` that names the table `name` if `column_count` exceeds `MAX_COLUMNS`."""
    if column_count > MAX_COLUMNS:
        raise DataError(
            f"{name} is over the limit of {MAX_COLUMNS:,} non-empty columns. Export one line for each product bought."
        )


def is_too_sparse(cell_count: int, filled_count: int) -> bool:
    """Return whether a table of `cell_count` cells would take memory out of proportion to its non-empty ones."""
    return cell_count > _MAX_SPARSE_CELLS and filled_count < _MIN_FILLED_SHARE * cell_count


def validate_density(name: str, cell_count: int, filled_count: int, advice: str = "Remove the unused columns.") -> None:
    """Raise a `DataError` that names the table `name` and ends with `advice` if the table `is_too_sparse`."""
    if is_too_sparse(cell_count, filled_count):
        raise DataError(
            f"{name} spans {cell_count:,} cells, and is over the limit of {_MAX_SPARSE_CELLS:,} for a table that is "
            f"less than {_MIN_FILLED_SHARE:.0%} filled. {advice}"
        )


@contextmanager
def wrap_read_errors(name: str) -> Iterator[None]:
    """Convert the exceptions of a library that reads the file `name` to `DataError`.

    Archive, Parquet and workbook libraries report corruption with many unrelated exception types, so everything except
    `TcnbrError` and `MemoryError` is converted.
    """
    try:
        yield
    except (TcnbrError, MemoryError):
        raise
    except BaseException as error:
        # A panic in a Rust extension derives from BaseException, and its class cannot be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        if isinstance(error, OSError) and error.filename:
            raise DataError(f"Cannot read {name}: {error.strerror}.") from error
        first_line = str(error).partition("\n")[0]
        cause = escape_control_characters(first_line[:200]).rstrip(". ")
        raise DataError(f"{name} is corrupt, truncated or encrypted: {cause}. Export or download it again.") from error


@contextmanager
def wrap_decoding_errors(name: str, encoding: str) -> Iterator[None]:
    """Convert a failure to decode the file `name` as `encoding` to `DataError`."""
    try:
        yield
    except UnicodeError as error:
        raise DataError(f"{name} is not {encoding} text. Specify its encoding, as in --encoding cp1250.") from error


def find_data_files(location: str | Path, hint: str = "") -> dict[str, Path]:
    """Return the file at `location`, or the data files under that directory.

    Args:
        location: The path of a file or a directory.
        hint: A sentence that is appended to the error message if `location` does not exist.

    Returns:
        The paths by display name, in sorted order. In a directory, the display name is the relative path.

    Raises:
        DataError: If `location` does not exist, contains no data files, or exceeds a size limit.
    """
    path = expand_user_path(location)
    display_name = escape_control_characters(str(location))
    with wrap_read_errors(display_name):
        if not path.exists():
            raise DataError(f"There is no file or directory {display_name}. {hint}".strip())
        files = _list_directory(path, display_name) if path.is_dir() else {path.name: path}
        validate_size(display_name, sum(file.stat().st_size for file in files.values()), "bytes")
    if not files:
        raise DataError(f"The directory {display_name} contains no data files.")
    return {escape_control_characters(name): files[name] for name in sorted(files)}


def _list_directory(directory: Path, display_name: str) -> dict[str, Path]:
    paths = list(islice(directory.rglob("*"), SIZE_LIMITS["files"] + 1))
    validate_size(display_name, len(paths), "files")
    paths_by_name = {path.relative_to(directory).as_posix(): path for path in paths}
    return {name: path for name, path in paths_by_name.items() if path.is_file() and not NON_DATA_PATH.search(name)}
