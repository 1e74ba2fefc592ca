"""A worker's access to its client's durable state: lesson progress, the submission and the other documents."""

import re
import sys
from enum import StrEnum

from tcnbr_tui.errors import OutputError
from tcnbr_tui.lessons.progress import LessonProgress
from tcnbr_tui.text import escape_control_characters
from tcnbr_tui.web.config import ServerConfig
from tcnbr_tui.web.connection import ClientIdentity
from tcnbr_tui.web.database import StateDatabase
from tcnbr_tui.web.submissions import format_submission, write_submission

MAX_DOCUMENT_BYTES = 200_000
"""The maximum size of one recording, which is about 10,000 actions."""
MAX_OPTIONAL_BYTES = 400_000
"""The maximum total size of a client's documents, except for the served lesson, which they cannot crowd out."""

_ATTEMPT_LINE_PATTERN = re.compile(r"^(?:submit|reveal) ", re.MULTILINE)


class Document(StrEnum):
    """The stored names of a client's documents, besides those of `get_progress_name`."""

    CART = "cart"
    """The recording of the client's own cart."""
    OPEN_LESSON = "open-lesson"
    """The `Lesson.key` of the open lesson, or "" if the client has left it."""
    THEME = "theme"


def get_progress_name(lesson_key: str) -> str:
    """Return the name of the document that holds a `LessonProgress`."""
    return f"progress/{lesson_key}"


def count_attempts(recording: str) -> int:
    """Count the lines of `recording` that can change its grade."""
    return len(_ATTEMPT_LINE_PATTERN.findall(recording))


def load_lesson_progress(database: StateDatabase, client_id: int, lesson_key: str) -> LessonProgress:
    """Return a client's stored progress, which is empty if there is none."""
    content = database.load_document(client_id, get_progress_name(lesson_key))
    return LessonProgress() if content is None else LessonProgress.from_json(content)


class ClientStore:
    """A `ProgressStore` that also keeps the client's other documents. The errors that it raises are for the client.

    Args:
        config: What the server offers.
        identity: The client, and where its state is.
    """

    def __init__(self, config: ServerConfig, identity: ClientIdentity) -> None:
        self._config = config
        self._identity = identity
        self._database = StateDatabase(identity.database_path)
        self._served_name = None if config.lesson is None else get_progress_name(config.lesson.key)
        self._submitted_attempt_count = count_attempts(self._database.load_submission(identity.client_id) or "")
        self._reported_errors: set[str] = set()

    def close(self) -> None:
        """Close the database connection."""
        self._database.close()

    def load_document(self, name: Document) -> str | None:
        """Return the document `name`, or None if it has never been saved."""
        return self._database.load_document(self._identity.client_id, name)

    def save_document(self, name: Document, content: str) -> None:
        """Replace the document `name`.

        Raises:
            OutputError: If it exceeds a size limit, or cannot be stored.
        """
        self._save_content(name, content, submission=None)

    def load_progress(self, lesson_key: str) -> LessonProgress:
        """Return the stored progress, which is empty if there is none."""
        return load_lesson_progress(self._database, self._identity.client_id, lesson_key)

    def save_progress(self, lesson_key: str, progress: LessonProgress) -> None:
        """Store `progress`. A new attempt at the collected lesson is synced to disk, and written to its file.

        Raises:
            OutputError: If it exceeds a size limit, or the database or the file cannot be written.
        """
        name = get_progress_name(lesson_key)
        directory = self._config.submission_directory
        if directory is None or name != self._served_name:
            self._save_content(name, progress.to_json(), submission=None)
            return
        attempt_count = count_attempts(progress.recording)
        has_new_attempt = attempt_count != self._submitted_attempt_count
        submission = format_submission(self._identity.student_name, progress.recording) if has_new_attempt else None
        self._save_content(name, progress.to_json(), submission)
        self._submitted_attempt_count = attempt_count
        try:
            write_submission(self._database, self._identity.client_id, directory)
        except OutputError as error:
            self._report_error(error)
            raise OutputError("Your submission is not saved yet. If this lasts, notify your teacher.") from error

    def _save_content(self, name: str, content: str, submission: str | None) -> None:
        identity = self._identity
        try:
            # A restored session saves what it has just loaded, and a class that reconnects would queue for the lock.
            if submission is None and content == self._database.load_document(identity.client_id, name):
                return
            is_within_limits = self._is_within_limits(name, len(content.encode()))
            if is_within_limits:
                self._database.save_document(
                    identity.client_id, name, content, run_number=identity.run_number, submission=submission
                )
        except OutputError as error:
            self._report_error(error)
            raise OutputError("The server could not save your work. Export your script to keep it.") from error
        if not is_within_limits:
            raise OutputError("Your work exceeds this server's size limit. Export your script to keep the latest part.")

    def _is_within_limits(self, name: str, byte_count: int) -> bool:
        if byte_count > MAX_DOCUMENT_BYTES:
            return False
        if name in (self._served_name, Document.OPEN_LESSON):
            return True
        other_byte_count = self._database.measure_documents(self._identity.client_id, [name, self._served_name or ""])
        return other_byte_count + byte_count <= MAX_OPTIONAL_BYTES

    def _report_error(self, error: OutputError) -> None:
        """Print each distinct error once, with its path, for the server's user."""
        if str(error) in self._reported_errors:
            return
        self._reported_errors.add(str(error))
        message = f"tcnbr-tui: The work of {self._identity.student_name or 'a client'} was not saved: {error}"
        # Textual captures sys.stderr while the app runs.
        print(escape_control_characters(message), file=sys.__stderr__)
