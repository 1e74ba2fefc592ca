"""Copies each student's submission from the database to a file of its own, for `tcnbr-tui grade`.

A submission is a stored format: `<student name>.tcnbr` holds a comment with the student's name, and then the
recording of the lesson, in which paths are reduced to file names.
"""

import os
import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile

from tcnbr_tui.errors import OutputError
from tcnbr_tui.files import write_atomically
from tcnbr_tui.web.database import StateDatabase
from tcnbr_tui.web.redaction import strip_script_directories

_SUBMISSION_SUFFIX = ".tcnbr"
# The names that `write_atomically` gives its temporary files.
_TEMPORARY_FILE_PATTERN = f".{'[0-9a-f]' * 12}{_SUBMISSION_SUFFIX}"
# The major Unicode categories Letter, Mark and Number.
_FILE_STEM_CATEGORIES = ("L", "M", "N")
_WINDOWS_DEVICE_PATTERN = re.compile(r"con|prn|aux|nul|(com|lpt)\w", re.IGNORECASE)


def prepare_submission_directory(directory: Path) -> Path:
    """Create `directory` if necessary, verify that it is writable, and return its resolved path.

    Raises:
        OutputError: If the directory cannot be created or written to.
    """
    try:
        directory.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=directory).close()
    except OSError as error:
        raise OutputError(f"Cannot collect submissions in {directory}: {error.strerror}.") from error
    return directory.resolve()


def remove_temporary_files(database: StateDatabase, directory: Path) -> None:
    """Remove the partial files that a killed process has left in `directory`."""
    # Submissions are written under the write lock, so no worker of an earlier run is writing one now.
    with database.begin_transaction(), suppress(OSError):
        for path in directory.glob(_TEMPORARY_FILE_PATTERN):
            path.unlink()


def format_submission(student_name: str, recording: str) -> str:
    """Return the text of a submission file. `student_name` must have been validated, and so has no line break."""
    return f"# {student_name}\n{strip_script_directories(recording)}"


def write_submission(database: StateDatabase, client_id: int, directory: Path) -> None:
    """Bring a client's file in `directory` up to date with `database`, unless it already is.

    Any process may call this. It holds the database's write lock, so an older script never replaces a newer one.

    Raises:
        OutputError: If the file cannot be written. The submission then remains unwritten in `database`.
    """
    if client_id not in database.list_unwritten_submissions():
        return
    path = directory / _reserve_file_name(database, client_id, directory)
    with database.begin_transaction() as connection:
        with write_atomically(path, overwrite=True) as temporary_path, temporary_path.open("wb") as file:
            file.write((database.load_submission(client_id) or "").encode())
            file.flush()
            os.fsync(file.fileno())
        connection.execute("UPDATE submissions SET is_written = 1 WHERE client_id = ?", (client_id,))


def create_submission_file(directory: Path, student_name: str, reserved_names: Collection[str]) -> Path:
    """Create an empty file for `student_name` in `directory`, with a numeric suffix if the name is in use.

    Args:
        directory: The submission directory.
        student_name: A validated name.
        reserved_names: The case-folded file names of the other students. Any other empty file is reused, since a
            process was killed before it could reserve it.

    Raises:
        OutputError: If the file cannot be created.
    """
    stem = _build_file_stem(student_name)
    suffixes = ("" if number == 1 else f"-{number}" for number in count(1))
    paths = (directory / f"{stem}{suffix}{_SUBMISSION_SUFFIX}" for suffix in suffixes)
    try:
        path = next(path for path in paths if path.name.casefold() not in reserved_names and not _has_content(path))
        path.touch()
    except OSError as error:
        raise OutputError(f"Cannot write the submission of {student_name} in {directory}: {error.strerror}.") from error
    return path


def _reserve_file_name(database: StateDatabase, client_id: int, directory: Path) -> str:
    """Commit the name before the file has content, so that a crash cannot give a student a second file."""
    with database.begin_transaction() as connection:
        file_names: dict[int, str] = dict(
            connection.execute("SELECT client_id, file_name FROM submissions WHERE file_name IS NOT NULL").fetchall()
        )
        if client_id in file_names:
            return file_names[client_id]
        student_name = database.fetch_value("SELECT student_name FROM clients WHERE id = ?", client_id)
        path = create_submission_file(directory, student_name, {name.casefold() for name in file_names.values()})
        connection.execute("UPDATE submissions SET file_name = ? WHERE client_id = ?", (path.name, client_id))
    return path.name


def _has_content(path: Path) -> bool:
    return path.is_symlink() or (path.exists() and (not path.is_file() or path.stat().st_size > 0))


def _build_file_stem(student_name: str) -> str:
    """Join the runs of letters, marks and digits with hyphens, which is a plain file name on every platform."""
    characters = [
        character if unicodedata.category(character).startswith(_FILE_STEM_CATEGORIES) else " "
        for character in student_name
    ]
    stem = "-".join("".join(characters).split())
    return f"{stem}_" if _WINDOWS_DEVICE_PATTERN.fullmatch(stem) else stem
