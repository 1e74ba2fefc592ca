"""Finds each student's files in directories and zip archives, and builds the rows of the grade table.

An archive is untrusted. It is read in memory within the limits below, and never extracted.
"""

import logging
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from tcnbr_tui.errors import NotFoundError, ScriptError, UserError
from tcnbr_tui.files import expand_user_path
from tcnbr_tui.lessons.grading import Grade, Grader, Outcome
from tcnbr_tui.scripting.loader import MAX_BYTES, read_script_text

logger = logging.getLogger(__name__)

MAX_ARCHIVE_ENTRIES = 10_000
MAX_ARCHIVE_SCRIPT_BYTES = 500_000_000
"""The limit on the total uncompressed size of the files that are read from one archive."""
REPLAY_TIMEOUT_SECONDS = 120

# The fixed columns of the grade table, a stored format. `scripting.loader` rejects a task with one of these names.
STUDENT_COLUMN = "student"
FILE_COLUMN = "file"
POINTS_COLUMN = "points"
MAX_POINTS_COLUMN = "of"
NOTE_COLUMN = "note"

_SCRIPT_SUFFIX = ".tcnbr"
_ARCHIVE_SUFFIX = ".zip"
# Moodle names a directory for each student and kind of upload, as in Ann_Lee_11_assignsubmission_file.
_UPLOAD_KIND_PATTERN = re.compile(r"_assignsubmission_\w*$")
_MACOS_METADATA_DIRECTORY = "__MACOSX"
_BINARY_PROBE_LENGTH = 16
_ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


@dataclass(frozen=True)
class SubmittedFile:
    """A file that may be a recording.

    Attributes:
        location: The file's path. For an archive member, the archive's path followed by the member's.
        relative_path: The path below the directory or archive that was given.
        read_text: Returns the content. It raises `ScriptError` if the file is unreadable or too large.
        size: For an archive member, its uncompressed size in bytes.
    """

    location: str
    relative_path: PurePosixPath
    read_text: Callable[[], str]
    size: int = 0


@dataclass(frozen=True)
class Submission:
    """The `files` of one student. `student` is the name of their directory, or else of their file."""

    student: str
    files: tuple[SubmittedFile, ...]


def find_submissions(paths: Iterable[str], lesson_path: Path, exit_stack: ExitStack) -> list[Submission]:
    """Expand command-line paths to one submission for each student.

    Args:
        paths: Files, directories or zip archives. Hidden entries of the last two are skipped.
        lesson_path: The lesson's own file, which is skipped inside a directory.
        exit_stack: Closes the archives, which must stay open until the submissions are graded.

    Raises:
        NotFoundError: If a path does not exist, or no submission is found.
    """
    submissions: dict[tuple[str, ...], Submission] = {}
    expanded_paths = list(map(expand_user_path, paths))
    for path in expanded_paths:
        if not path.exists():
            raise NotFoundError(f"There is no file or directory {path}.")
        for submission in _find_path_submissions(path, lesson_path, exit_stack):
            submissions.setdefault(tuple(file.location for file in submission.files), submission)
    if not submissions:
        raise NotFoundError(f"There are no submissions in {', '.join(map(str, expanded_paths))}.")
    logger.info("Found %d submissions", len(submissions))
    return list(submissions.values())


def grade_submission(submission: Submission, grader: Grader) -> dict[str, object]:
    """Return the student's row of the grade table, for the best of their files. A bad file becomes a note."""
    logger.debug("Grading %s", submission.student)
    graded_files = [(file, grade_isolated(file.read_text, grader, REPLAY_TIMEOUT_SECONDS)) for file in submission.files]
    file, grade = max(graded_files, key=lambda graded_file: (graded_file[1].points, not graded_file[1].notes))
    if len(graded_files) > 1:
        grade.add_note(f"This is the best of {len(graded_files)} files.")
    revealed_names = [
        name for name, result in grade.results.items() if result.is_revealed and result.outcome is not Outcome.PASSED
    ]
    if revealed_names:
        grade.add_note(f"The student saw the solution of {', '.join(revealed_names)}.")
    return {
        STUDENT_COLUMN: submission.student,
        FILE_COLUMN: file.location,
        POINTS_COLUMN: grade.points,
        MAX_POINTS_COLUMN: grade.max_points,
        **{name: int(result.outcome is Outcome.PASSED) for name, result in grade.results.items()},
        NOTE_COLUMN: " ".join(grade.notes),
    }


def grade_isolated(read_text: Callable[[], str], grader: Grader, timeout: float) -> Grade:
    """Grade the result of `read_text`. Any error becomes a note, so that the rest of the class is graded."""
    grade = Grade.create_empty(grader.lesson)
    try:
        text = read_text()
        if "\0" in text[:_BINARY_PROBE_LENGTH]:
            raise ScriptError("This is not a recording: it is not UTF-8 text.")
        return grader.grade_recording(text, timeout)
    except UserError as error:
        grade.add_note(str(error))
    except Exception as error:
        logger.info("Grading failed", exc_info=True)
        grade.add_note(f"Not graded, because of a bug in tcnbr-tui ({type(error).__name__}); see --verbose.")
    return grade


def _find_path_submissions(path: Path, lesson_path: Path, exit_stack: ExitStack) -> list[Submission]:
    if path.is_dir():
        return _group_by_student(list(_iter_directory_files(path, lesson_path)), is_archive=False)
    if path.suffix.lower() != _ARCHIVE_SUFFIX:
        return [Submission(path.stem, (_create_disk_file(path, path.parent),))]
    try:
        return _read_archive(path, exit_stack)
    except ScriptError as error:
        unreadable_file = SubmittedFile(str(path), PurePosixPath(path.name), partial(_raise_error, error))
        return [Submission(path.stem, (unreadable_file,))]


def _raise_error(error: ScriptError) -> str:
    raise error


def _create_disk_file(path: Path, root_directory: Path) -> SubmittedFile:
    relative_path = PurePosixPath(*path.relative_to(root_directory).parts)
    return SubmittedFile(str(path), relative_path, partial(read_script_text, path, errors="replace"))


def _iter_directory_files(directory: Path, lesson_path: Path) -> Iterator[SubmittedFile]:
    for path in sorted(directory.rglob("*")):
        file = _create_disk_file(path, directory)
        if not _is_hidden(file.relative_path) and path.is_file() and not path.samefile(lesson_path):
            yield file


def _is_hidden(relative_path: PurePosixPath) -> bool:
    return any(part.startswith(".") or part == _MACOS_METADATA_DIRECTORY for part in relative_path.parts)


def _read_archive(path: Path, exit_stack: ExitStack) -> list[Submission]:
    try:
        archive = exit_stack.enter_context(ZipFile(path))
    except _ZIP_ERRORS as error:
        raise ScriptError(f"The archive is damaged or unreadable: {error}.") from error
    members = archive.infolist()
    if len(members) > MAX_ARCHIVE_ENTRIES:
        raise ScriptError(f"The archive has {len(members):,} entries, and the maximum is {MAX_ARCHIVE_ENTRIES:,}.")

    files = []
    for member in sorted(members, key=lambda member: member.filename):
        member_name = member.filename.replace("\\", "/").lstrip("/")
        relative_path = PurePosixPath(member_name)
        if relative_path.parts and not member_name.endswith("/") and not _is_hidden(relative_path):
            read_text = partial(_read_member_text, archive, member)
            files.append(SubmittedFile(f"{path}/{relative_path}", relative_path, read_text, member.file_size))
    submissions = _group_by_student(files, is_archive=True)

    sizes = (file.size for submission in submissions for file in submission.files)
    if sum(size for size in sizes if size <= MAX_BYTES) > MAX_ARCHIVE_SCRIPT_BYTES:
        raise ScriptError(f"The archive's scripts exceed the maximum of {MAX_ARCHIVE_SCRIPT_BYTES // 10**6} MB in all.")
    return submissions


def _read_member_text(archive: ZipFile, member: ZipInfo) -> str:
    if member.file_size > MAX_BYTES:
        raise ScriptError(f"The file exceeds the maximum script size of {MAX_BYTES // 10**6} MB.")
    # With any other method, `zipfile` does not bound the memory of a read.
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise ScriptError("The file's compression method is not deflate. Unzip the archive, and grade the directory.")
    try:
        with archive.open(member) as file:
            return file.read(MAX_BYTES).decode("utf-8-sig", "replace")
    except _ZIP_ERRORS as error:
        raise ScriptError("The file is damaged or encrypted in the archive.") from error


def _group_by_student(files: list[SubmittedFile], *, is_archive: bool) -> list[Submission]:
    """Make each top-level directory a student, and likewise each file outside one.

    Outside an archive, a directory with several scripts is a class rather than a student, unless Moodle named it.
    """
    depth = _count_wrapper_directories(files)
    files_by_entry: dict[str, list[SubmittedFile]] = defaultdict(list)
    for file in files:
        files_by_entry[_UPLOAD_KIND_PATTERN.sub("", file.relative_path.parts[depth])].append(file)

    submissions = []
    for entry_files in files_by_entry.values():
        scripts = _select_scripts(entry_files)
        entry_name, *inner_parts = scripts[0].relative_path.parts[depth:]
        if inner_parts and (is_archive or len(scripts) == 1 or _UPLOAD_KIND_PATTERN.search(entry_name)):
            submissions.append(Submission(entry_name, tuple(scripts)))
            continue
        for file in entry_files:
            student = PurePosixPath(*file.relative_path.parts[depth:-1], file.relative_path.stem)
            submissions.append(Submission(str(student), (file,)))
    return submissions


def _count_wrapper_directories(files: list[SubmittedFile]) -> int:
    """Return the number of leading directories that contain the whole class, as when a directory is zipped."""
    depth = 0
    while len(_select_scripts(files)) > 1 and all(len(file.relative_path.parts) > depth + 1 for file in files):
        names = {file.relative_path.parts[depth] for file in files}
        if len(names) > 1 or _UPLOAD_KIND_PATTERN.search(names.pop()):
            break
        depth += 1
    return depth


def _select_scripts(files: list[SubmittedFile]) -> list[SubmittedFile]:
    """Return the files whose name has the script suffix, as in a.tcnbr or a.tcnbr.txt, or else all `files`."""
    return [file for file in files if _SCRIPT_SUFFIX in file.relative_path.name.lower()] or files
