"""The directory of a server's durable state: its name, its lock, its expiry, and its scratch directory.

Each combination of data, lesson and submission directory has one, under `servers` in the user's state directory.
"""

import hashlib
import json
import logging
import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.errors import OutputError
from tcnbr_tui.files import get_user_directory
from tcnbr_tui.web.config import ServerConfig
from tcnbr_tui.web.database import StateDatabase

logger = logging.getLogger(__name__)

MAX_UNUSED_SECONDS = 14 * 24 * 3600
"""The age at which unused state is deleted."""
DATABASE_FILE_NAME = "state.sqlite3"

# The running server locks this file, and its modification time is the time of the state's last use.
_LOCK_FILE_NAME = "lock"
# Holds the path of the scratch directory, so that the next start can remove it if this server is killed.
_SCRATCH_RECORD_NAME = "scratch-directory.txt"
_SCRATCH_PREFIX = "tcnbr-serve-"
# Longer than a server takes to exit after it has released its port.
_LOCK_TIMEOUT_SECONDS = 5
_SERVER_ID_LENGTH = 20


@dataclass(frozen=True)
class ServerState:
    """The state of a running server, which holds its lock.

    Attributes:
        directory: The durable, owner-only directory.
        database: The server process's connection to the database in `directory`.
        scratch_directory: A temporary, owner-only directory, in which it is therefore safe to unpickle files.
    """

    directory: Path
    database: StateDatabase
    scratch_directory: Path

    def record_use(self) -> None:
        """Postpone the expiry of `directory`."""
        with suppress(OSError):
            os.utime(self.directory / _LOCK_FILE_NAME)


def compute_server_id(config: ServerConfig) -> str:
    """Hash the data, the lesson and the submission directory of `config`. The result must not vary by release."""
    sources = [config.data] if config.lesson is None else [config.data, config.lesson.script.data]
    identity = [
        [_compute_data_id(source, config) for source in sources],
        None if config.lesson is None else config.lesson.key,
        None if config.submission_directory is None else str(config.submission_directory),
    ]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:_SERVER_ID_LENGTH]


def _compute_data_id(source: DataSettings, config: ServerConfig) -> str:
    """Identify a user's file by its purchases, so that an old link does not open other data at the same path."""
    store = config.stores[source]
    if store.built_in_name is not None:
        return store.built_in_name
    digest = hashlib.sha256(json.dumps([list(store.customers), list(store.catalogue.ids)]).encode())
    purchases = store.purchases
    for column in (purchases.trip_day, purchases.trip_start, purchases.item_product, purchases.item_quantity):
        digest.update(np.asarray(column, dtype="<i8").tobytes())
    return digest.hexdigest()


@contextmanager
def open_server_state(server_id: str, port: int) -> Iterator[ServerState]:
    """Delete expired state and abandoned scratch files, then lock and open the state of `server_id`.

    Args:
        server_id: The result of `compute_server_id`.
        port: Selects a separate state if another running server has the same `server_id`.

    Raises:
        OutputError: If the state cannot be created or read.
    """
    root_directory = get_user_directory("state").absolute() / "servers"
    with ExitStack() as stack:
        try:
            root_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            _clean_unused_directories(root_directory)
            directory = _lock_state_directory(root_directory, server_id, port, stack)
            scratch_directory = _create_scratch_directory(directory)
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            message = f"Cannot keep the server's state in {root_directory}: {cause}. Set TCNBR_STATE to move it."
            raise OutputError(message) from error
        stack.callback(_remove_scratch_directory, directory)
        database = stack.enter_context(closing(StateDatabase(directory / DATABASE_FILE_NAME)))
        database.migrate_schema()
        state = ServerState(directory, database, scratch_directory)
        state.record_use()
        yield state


def _lock_state_directory(root_directory: Path, server_id: str, port: int, stack: ExitStack) -> Path:
    port_directory = root_directory / f"{server_id}-{port}"
    candidates = [port_directory] if port_directory.exists() else [root_directory / server_id, port_directory]
    for directory in candidates:
        directory.mkdir(mode=0o700, exist_ok=True)
        if stack.enter_context(_acquire_lock(directory, _LOCK_TIMEOUT_SECONDS)):
            return directory
    raise OutputError(f"Another server with the same data and lesson is using port {port}. Try another --port.")


@contextmanager
def _acquire_lock(directory: Path, timeout_seconds: float) -> Iterator[bool]:
    """Yield whether the lock was acquired. SQLite's file lock is portable, and ends with a killed process."""
    lock_path = directory / _LOCK_FILE_NAME
    if not lock_path.exists():
        lock_path.touch(mode=0o600)
    with closing(sqlite3.connect(lock_path, timeout=timeout_seconds, isolation_level=None)) as connection:
        is_acquired = True
        try:
            connection.execute("PRAGMA journal_mode = MEMORY")
            connection.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            is_acquired = False
        yield is_acquired


def _clean_unused_directories(root_directory: Path) -> None:
    for lock_path in list(root_directory.glob(f"*/{_LOCK_FILE_NAME}")):
        directory = lock_path.parent
        try:
            with _acquire_lock(directory, timeout_seconds=0) as is_unused:
                if not is_unused:
                    continue
                _remove_scratch_directory(directory)
                is_expired = time.time() - lock_path.stat().st_mtime > MAX_UNUSED_SECONDS
            if is_expired and not _has_unwritten_submissions(directory):
                logger.info("Deleting the expired state in %s", directory)
                shutil.rmtree(directory)
        except (OSError, sqlite3.Error) as error:
            logger.info("The state in %s was not cleaned: %s", directory, error)


def _has_unwritten_submissions(directory: Path) -> bool:
    with suppress(OutputError), closing(StateDatabase(directory / DATABASE_FILE_NAME)) as database:
        return bool(database.list_unwritten_submissions())
    return False


def _create_scratch_directory(state_directory: Path) -> Path:
    _remove_scratch_directory(state_directory)
    scratch_directory = tempfile.mkdtemp(prefix=_SCRATCH_PREFIX)
    record_path = state_directory / _SCRATCH_RECORD_NAME
    record_path.touch(mode=0o600)
    record_path.write_bytes(os.fsencode(scratch_directory))
    return Path(scratch_directory)


def _remove_scratch_directory(state_directory: Path) -> None:
    record_path = state_directory / _SCRATCH_RECORD_NAME
    with suppress(FileNotFoundError):
        scratch_directory = Path(os.fsdecode(record_path.read_bytes()))
        if scratch_directory.name.startswith(_SCRATCH_PREFIX):
            shutil.rmtree(scratch_directory, ignore_errors=True)
        record_path.unlink()
