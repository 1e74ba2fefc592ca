"""Session pool: enforces `max_sessions` and expires idle sessions."""

import asyncio
import logging
from pathlib import Path
from time import monotonic

from aiohttp import web

from tcnbr_tui.web.client_session import ClientSession, CloseReason
from tcnbr_tui.web.connection import ConnectionParams
from tcnbr_tui.web.launcher import WorkerLauncher

logger = logging.getLogger(__name__)

_RECONNECT_TIMEOUT_SECONDS = 120
_MAX_EXPIRY_INTERVAL_SECONDS = 5


class SessionPool:
    """The client sessions of one server. A session occupies one of `max_sessions` slots while its worker runs."""

    def __init__(
        self, root_directory: Path, launcher: WorkerLauncher, max_sessions: int, idle_timeout_seconds: float
    ) -> None:
        """Create an empty pool.

        Args:
            root_directory: The private directory under which each session gets a subdirectory.
            launcher: Starts the workers.
            max_sessions: The maximum number of running workers.
            idle_timeout_seconds: The time without input after which a worker is terminated.
        """
        self._root_directory = root_directory
        self._launcher = launcher
        self._max_sessions = max_sessions
        self._idle_timeout_seconds = idle_timeout_seconds
        self._sessions_by_client_id: dict[int, ClientSession] = {}
        # A list, since several tabs of one session can be connecting at once.
        self._connecting_sessions: list[ClientSession] = []
        self._is_closed = False

    @property
    def rejection_reason(self) -> CloseReason:
        """Why a client that gets no slot is rejected."""
        return CloseReason.SERVER_STOPPED if self._is_closed else CloseReason.POOL_FULL

    def find_session(self, client_id: int) -> ClientSession | None:
        """Return the session of `client_id`, if that client has recently had one."""
        return self._sessions_by_client_id.get(client_id)

    def list_connected_clients(self) -> list[int]:
        """Return the IDs of the clients that have a browser attached."""
        sessions = self._sessions_by_client_id
        return [client_id for client_id, session in sessions.items() if session.websocket is not None]

    def list_running_clients(self) -> list[int]:
        """Return the IDs of the clients that have a worker."""
        return [client_id for client_id, session in self._sessions_by_client_id.items() if session.worker is not None]

    def has_capacity(self, client_id: int | None) -> bool:
        """Return whether `client_id`, or a new client if it is None, can acquire a slot.

        The slot of a disconnected session counts as available, since its worker can be evicted.
        """
        sessions = self._sessions_by_client_id
        connected_sessions = {sessions[peer_id] for peer_id in self.list_connected_clients()}
        connected_sessions.update(self._connecting_sessions)
        has_slot = client_id is not None and sessions.get(client_id) in connected_sessions
        return not self._is_closed and (has_slot or len(connected_sessions) < self._max_sessions)

    async def acquire_slot(self, websocket: web.WebSocketResponse, params: ConnectionParams) -> ClientSession | None:
        """Attach `websocket` to the session of the client in `params`, evicting disconnected workers as needed.

        Returns:
            The session, or None if the pool is full or the system lacks the resources for another worker.
        """
        client_id = params.identity.client_id
        if not self.has_capacity(client_id):
            return None
        new_session = ClientSession(self._root_directory / f"client-{client_id}")
        session = self._sessions_by_client_id.setdefault(client_id, new_session)
        self._connecting_sessions.append(session)
        try:
            await self._evict_excess_workers()
            await session.attach_websocket(websocket, params, self._launcher)
        except OSError as error:
            logger.warning("The worker of client %d was not started: %s", client_id, error)
            session.detach_websocket(websocket)
            return None
        finally:
            self._connecting_sessions.remove(session)
        return session

    async def expire_idle_sessions(self) -> None:
        """Periodically terminate the workers of idle sessions, until cancelled."""
        interval_seconds = min(self._idle_timeout_seconds / 2, _MAX_EXPIRY_INTERVAL_SECONDS)
        while True:
            await asyncio.sleep(interval_seconds)
            idle_sessions = [session for session in self._get_running_sessions() if self._is_idle(session)]
            await asyncio.gather(*(session.terminate_worker(CloseReason.IDLE_TIMEOUT) for session in idle_sessions))
            self._sessions_by_client_id = {
                client_id: session
                for client_id, session in self._sessions_by_client_id.items()
                if session.worker is not None or session in self._connecting_sessions
            }

    async def close(self) -> None:
        """Stop granting slots, and terminate every worker."""
        self._is_closed = True
        sessions = self._sessions_by_client_id.values()
        await asyncio.gather(*(session.terminate_worker(CloseReason.SERVER_STOPPED) for session in sessions))

    async def _evict_excess_workers(self) -> None:
        """Terminate disconnected workers, least recently active first, until every connecting session has a slot."""
        while True:
            running_sessions = self._get_running_sessions()
            if len(running_sessions.union(self._connecting_sessions)) <= self._max_sessions:
                return
            evictable_sessions = [
                session
                for session in running_sessions
                if session.websocket is None and session not in self._connecting_sessions
            ]
            if not evictable_sessions:
                return
            evicted_session = min(evictable_sessions, key=lambda session: session.last_active_time)
            logger.info("Evicting the worker of disconnected session %s", evicted_session.directory.name)
            await evicted_session.terminate_worker(CloseReason.WORKER_EXITED)

    def _get_running_sessions(self) -> set[ClientSession]:
        return {session for session in self._sessions_by_client_id.values() if session.worker is not None}

    def _is_idle(self, session: ClientSession) -> bool:
        timeout_seconds = self._idle_timeout_seconds
        if session.websocket is None:
            timeout_seconds = min(timeout_seconds, _RECONNECT_TIMEOUT_SECONDS)
        return monotonic() - session.last_active_time > timeout_seconds
