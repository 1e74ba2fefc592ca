"""The SQLite database that holds a server's durable state. The server and each worker have their own connection.

This is a stored format. Every value is a number or versioned text, and `_MIGRATIONS` upgrades an earlier schema.
"""

import hashlib
import os
import secrets
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from tcnbr_tui.errors import AccessError, OutputError
from tcnbr_tui.web.resume_codes import generate_resume_code

# The statements at index N upgrade schema version N to N + 1. Append to this tuple, and never edit an entry.
_MIGRATIONS = (
    (
        "CREATE TABLE server (access_token TEXT NOT NULL, port INTEGER NOT NULL, run_number INTEGER NOT NULL)",
        """CREATE TABLE clients (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            student_name TEXT NOT NULL,
            resume_code TEXT UNIQUE,
            last_used_time REAL NOT NULL
        )""",
        """CREATE TABLE session_keys (
            digest TEXT NOT NULL UNIQUE,
            client_id INTEGER NOT NULL REFERENCES clients ON DELETE CASCADE
        )""",
        """CREATE TABLE documents (
            client_id INTEGER NOT NULL REFERENCES clients ON DELETE CASCADE,
            name TEXT NOT NULL,
            content TEXT NOT NULL,
            PRIMARY KEY (client_id, name)
        )""",
        """CREATE TABLE submissions (
            client_id INTEGER PRIMARY KEY REFERENCES clients ON DELETE CASCADE,
            file_name TEXT UNIQUE COLLATE NOCASE,
            is_written INTEGER NOT NULL,
            script TEXT NOT NULL
        )""",
    ),
)
SCHEMA_VERSION = len(_MIGRATIONS)

_BUSY_TIMEOUT_SECONDS = 10
_ACCESS_TOKEN_BYTES = 16
_MAX_SESSION_KEYS_PER_CLIENT = 8
# At the client limit, a client with work but no submission is replaced once it has been unused for this long.
_MIN_REPLACEABLE_AGE_SECONDS = 3600
_CLIENT_QUERY = "SELECT id, student_name, resume_code FROM clients"


class ServerRun(NamedTuple):
    """One start of the server.

    Attributes:
        access_token: The secret in the link.
        number: Increases with each start. A worker that has outlived its server can no longer save.
    """

    access_token: str
    number: int


class ClientRecord(NamedTuple):
    """A stored client.

    Attributes:
        id: The key of the client's documents, which is never reused.
        student_name: The name for submissions, or "" if they are not collected.
        resume_code: The code that opens the client's work in another browser, or None if it has no name.
    """

    id: int
    student_name: str
    resume_code: str | None


class StateDatabase:
    """A thread-safe connection. Every method raises `OutputError` if the database cannot be read or written.

    Args:
        path: The database file, which is created with owner-only permissions if it does not exist.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        with self._translate_errors():
            # Closing a descriptor of an existing file would release the POSIX locks of this process's connections.
            if not path.exists():
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
            self._connection = sqlite3.connect(
                path, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._connection.execute("PRAGMA foreign_keys = ON")

    def close(self) -> None:
        """Close the connection."""
        with self._lock:
            self._connection.close()

    def fetch_rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        """Return the rows of the SQL `query`."""
        with self._lock, self._translate_errors():
            return self._connection.execute(query, parameters).fetchall()

    def fetch_value(self, query: str, *parameters: object) -> Any:
        """Return the first column of the first row of the SQL `query`, or None if it has no rows."""
        rows = self.fetch_rows(query, *parameters)
        return rows[0][0] if rows else None

    @contextmanager
    def begin_transaction(self, *, syncs_to_disk: bool = False) -> Iterator[sqlite3.Connection]:
        """Hold the write lock for the block, and commit unless the block raises.

        Args:
            syncs_to_disk: Whether the commit must survive a power failure. Every commit survives a killed process.
        """
        connection = self._connection
        with self._lock, self._translate_errors():
            connection.execute(f"PRAGMA synchronous = {'FULL' if syncs_to_disk else 'NORMAL'}")
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield connection

    def migrate_schema(self) -> None:
        """Create the tables, or upgrade them to `SCHEMA_VERSION`. A later schema is an error, and is not changed."""
        version = self.fetch_value("PRAGMA user_version")
        if version > SCHEMA_VERSION:
            raise OutputError(
                f"{self.path} has schema version {version}, and this release reads up to {SCHEMA_VERSION}. "
                "Upgrade tcnbr-tui."
            )
        self.fetch_rows("PRAGMA journal_mode = WAL")
        with self.begin_transaction() as connection:
            for statements in _MIGRATIONS[version:]:
                for statement in statements:
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")

    def get_last_port(self) -> int | None:
        """Return the port of the previous run, if there was one."""
        port: int | None = self.fetch_value("SELECT port FROM server")
        return port

    def start_run(self, port: int, *, renews_token: bool) -> ServerRun:
        """Record a start of the server on `port`.

        Args:
            port: The port that the server listens on.
            renews_token: Whether to replace the access token. That revokes every session key, and deletes the
                clients without a submission. The others return with their resume codes.
        """
        with self.begin_transaction(syncs_to_disk=True) as connection:
            previous_run = connection.execute("SELECT access_token, run_number FROM server").fetchone()
            access_token, run_number = previous_run or (None, 0)
            if access_token is None or renews_token:
                access_token = secrets.token_urlsafe(_ACCESS_TOKEN_BYTES)
                connection.execute("DELETE FROM session_keys")
                connection.execute("DELETE FROM clients WHERE id NOT IN (SELECT client_id FROM submissions)")
            connection.execute("DELETE FROM server")
            connection.execute("INSERT INTO server VALUES (?, ?, ?)", (access_token, port, run_number + 1))
        return ServerRun(access_token, run_number + 1)

    def create_client(self, student_name: str, session_key: str, max_clients: int) -> ClientRecord:
        """Store a new client, which has a resume code if `student_name` is not empty.

        Raises:
            AccessError: If there are `max_clients` already, and none can be replaced.
        """
        with self.begin_transaction(syncs_to_disk=bool(student_name)) as connection:
            if self.fetch_value("SELECT count(*) FROM clients") >= max_clients:
                self._delete_replaceable_client(connection)
            resume_code = self._generate_unused_code() if student_name else None
            cursor = connection.execute(
                "INSERT INTO clients VALUES (NULL, ?, ?, ?)", (student_name, resume_code, time.time())
            )
            assert cursor.lastrowid is not None
            connection.execute("INSERT INTO session_keys VALUES (?, ?)", (_hash_key(session_key), cursor.lastrowid))
        return ClientRecord(cursor.lastrowid, student_name, resume_code)

    def list_clients(self) -> list[ClientRecord]:
        """Return all clients, oldest first."""
        return [ClientRecord(*row) for row in self.fetch_rows(f"{_CLIENT_QUERY} ORDER BY id")]

    def find_client_by_key(self, session_key: str) -> ClientRecord | None:
        """Return the client whose browser holds `session_key`, if any."""
        query = f"{_CLIENT_QUERY} JOIN session_keys ON client_id = id WHERE digest = ?"
        rows = self.fetch_rows(query, _hash_key(session_key))
        return ClientRecord(*rows[0]) if rows else None

    def resume_client(self, resume_code: str, session_key: str) -> bool:
        """Add `session_key` to the client with `resume_code`, revoking its oldest keys. Return whether it exists."""
        with self.begin_transaction() as connection:
            client_id = self.fetch_value("SELECT id FROM clients WHERE resume_code = ?", resume_code)
            if client_id is None:
                return False
            connection.execute("INSERT INTO session_keys VALUES (?, ?)", (_hash_key(session_key), client_id))
            connection.execute(
                "DELETE FROM session_keys WHERE rowid IN "
                "(SELECT rowid FROM session_keys WHERE client_id = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                (client_id, _MAX_SESSION_KEYS_PER_CLIENT),
            )
        return True

    def record_client_use(self, client_ids: list[int]) -> None:
        """Postpone the expiry of the clients with `client_ids`."""
        with self.begin_transaction() as connection:
            rows = [(time.time(), client_id) for client_id in client_ids]
            connection.executemany("UPDATE clients SET last_used_time = ? WHERE id = ?", rows)

    def delete_unused_clients(self, max_age_seconds: float) -> None:
        """Delete each client that has been unused for `max_age_seconds`, unless its submission is still unwritten."""
        with self.begin_transaction() as connection:
            connection.execute(
                "DELETE FROM clients WHERE last_used_time < ? "
                "AND id NOT IN (SELECT client_id FROM submissions WHERE NOT is_written)",
                (time.time() - max_age_seconds,),
            )

    def load_document(self, client_id: int, name: str) -> str | None:
        """Return the content of a client's document, or None if there is none."""
        content: str | None = self.fetch_value(
            "SELECT content FROM documents WHERE client_id = ? AND name = ?", client_id, name
        )
        return content

    def measure_documents(self, client_id: int, excluded_names: Collection[str]) -> int:
        """Return the total size in bytes of a client's documents, except those with `excluded_names`."""
        rows = self.fetch_rows(
            "SELECT name, length(CAST(content AS BLOB)) FROM documents WHERE client_id = ?", client_id
        )
        return sum(byte_count for name, byte_count in rows if name not in excluded_names)

    def load_submission(self, client_id: int) -> str | None:
        """Return the script that a client has submitted, or None if there is none."""
        script: str | None = self.fetch_value("SELECT script FROM submissions WHERE client_id = ?", client_id)
        return script

    def list_unwritten_submissions(self) -> list[int]:
        """Return the IDs of the clients whose submission file is missing or out of date."""
        return [row[0] for row in self.fetch_rows("SELECT client_id FROM submissions WHERE NOT is_written")]

    def save_document(
        self, client_id: int, name: str, content: str, *, run_number: int, submission: str | None = None
    ) -> None:
        """Replace a client's document.

        Args:
            client_id: The document's owner.
            name: The document's name.
            content: Its new text.
            run_number: The run that started the calling worker, which must be the current one.
            submission: The client's new submission, which is stored in the same transaction and synced to disk.
        """
        with self.begin_transaction(syncs_to_disk=submission is not None) as connection:
            if self.fetch_value("SELECT run_number FROM server") != run_number:
                raise OutputError(f"Run {run_number} of the server has ended.")
            connection.execute("REPLACE INTO documents VALUES (?, ?, ?)", (client_id, name, content))
            if submission is not None:
                connection.execute(
                    "INSERT INTO submissions VALUES (?, NULL, 0, ?) "
                    "ON CONFLICT (client_id) DO UPDATE SET is_written = 0, script = excluded.script",
                    (client_id, submission),
                )

    def _generate_unused_code(self) -> str:
        while True:
            resume_code = generate_resume_code()
            if self.fetch_value("SELECT id FROM clients WHERE resume_code = ?", resume_code) is None:
                return resume_code

    def _delete_replaceable_client(self, connection: sqlite3.Connection) -> None:
        """Prefer a client that has stored nothing, so that a flood of registrations cannot exclude a real student."""
        cursor = connection.execute(
            """DELETE FROM clients WHERE id = (
                SELECT id FROM (SELECT *, id IN (SELECT client_id FROM documents) AS has_work FROM clients)
                WHERE (NOT has_work OR last_used_time < ?) AND id NOT IN (SELECT client_id FROM submissions)
                ORDER BY has_work, last_used_time LIMIT 1
            )""",
            (time.time() - _MIN_REPLACEABLE_AGE_SECONDS,),
        )
        if cursor.rowcount == 0:
            raise AccessError("This server has reached its limit of students. Notify whoever sent you the link.")

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            raise OutputError(f"Cannot use the server's state in {self.path}: {cause}.") from error


def _hash_key(session_key: str) -> str:
    return hashlib.sha256(session_key.encode(errors="replace")).hexdigest()
