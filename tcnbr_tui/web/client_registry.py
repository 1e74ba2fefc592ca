"""Identifies clients by their session keys, and creates them. Database calls run outside the event loop."""

import asyncio
import secrets

from tcnbr_tui.errors import AccessError, NotFoundError
from tcnbr_tui.web.database import ClientRecord, StateDatabase
from tcnbr_tui.web.resume_codes import AttemptLimiter, normalize_resume_code

_SESSION_KEY_BYTES = 18
# Bounds the memory used by anonymous clients that load the page and never open a WebSocket.
_MAX_PENDING_KEYS = 10_000


class ClientRegistry:
    """The clients of one server. Every coroutine raises `OutputError` if the database fails.

    A session key is a browser's credential. Only the server generates keys, which prevents session fixation.

    Args:
        database: Stores the clients.
        max_clients: The maximum number of stored clients.
    """

    def __init__(self, database: StateDatabase, max_clients: int) -> None:
        self._database = database
        self._max_clients = max_clients
        self._attempt_limiter = AttemptLimiter()
        # A dict is an ordered set.
        self._pending_keys: dict[str, None] = {}
        # Several tabs can present one pending key at once.
        self._admission_lock = asyncio.Lock()

    async def find_client(self, session_key: str) -> ClientRecord | None:
        """Return the stored client with `session_key`, if any."""
        if not session_key:
            return None
        return await asyncio.to_thread(self._database.find_client_by_key, session_key)

    def is_pending(self, session_key: str) -> bool:
        """Return whether `issue_pending_key` returned `session_key`, and its client is not stored yet."""
        return session_key in self._pending_keys

    def issue_pending_key(self) -> str:
        """Return a key for an anonymous client, which is stored only when it is admitted."""
        session_key = secrets.token_urlsafe(_SESSION_KEY_BYTES)
        self._pending_keys[session_key] = None
        if len(self._pending_keys) > _MAX_PENDING_KEYS:
            del self._pending_keys[next(iter(self._pending_keys))]
        return session_key

    async def admit_client(self, session_key: str) -> ClientRecord | None:
        """Return the client with `session_key`, storing it first if the key is pending, or None for an unknown key.

        Raises:
            AccessError: If the limit of clients has been reached.
        """
        if self.is_pending(session_key):
            async with self._admission_lock:
                if self.is_pending(session_key):
                    client = await asyncio.to_thread(self._database.create_client, "", session_key, self._max_clients)
                    self._pending_keys.pop(session_key, None)
                    return client
        return await self.find_client(session_key)

    async def register_student(self, student_name: str) -> str:
        """Store a new client, even if another has the same `student_name`, and return its session key.

        Raises:
            AccessError: If the limit of clients has been reached.
        """
        session_key = secrets.token_urlsafe(_SESSION_KEY_BYTES)
        await asyncio.to_thread(self._database.create_client, student_name, session_key, self._max_clients)
        return session_key

    async def resume_student(self, typed_code: str, address: str) -> str:
        """Return a new session key for the student whose resume code is `typed_code`.

        Raises:
            AccessError: If too many wrong codes were entered recently, from `address` or in total.
            NotFoundError: If no student has the code.
        """
        if not self._attempt_limiter.acquire_attempt(address):
            raise AccessError("There have been too many wrong codes. Try again in a minute.")
        session_key = secrets.token_urlsafe(_SESSION_KEY_BYTES)
        if not await asyncio.to_thread(self._database.resume_client, normalize_resume_code(typed_code), session_key):
            raise NotFoundError("No student has that resume code. It has eight letters and digits.")
        self._attempt_limiter.refund_attempt(address)
        return session_key
