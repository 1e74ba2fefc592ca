"""One client's session: a directory, a worker while one is running, and a WebSocket while a browser is connected."""

import asyncio
import logging
import shutil
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from time import monotonic

from aiohttp import WSCloseCode, web

from tcnbr_tui.web.connection import ConnectionParams, prepare_session_directory
from tcnbr_tui.web.launcher import WorkerLauncher
from tcnbr_tui.web.textual_serve_adapter import WorkerChannel

logger = logging.getLogger(__name__)

# For this close code, page.js shows the close reason and does not reconnect automatically.
_FINAL_CLOSE_CODE = 4000
_CLOSE_HANDSHAKE_TIMEOUT_SECONDS = 1
_WORKER_EXIT_TIMEOUT_SECONDS = 3


class CloseReason(StrEnum):
    """Why the server closes a WebSocket. The page shows the value, which the protocol limits to 123 bytes."""

    WORKER_EXITED = "You have left. Your work is kept."
    IDLE_TIMEOUT = "Your session was suspended because it was idle. Your work is kept."
    REPLACED = "Your cart is now open in another tab."
    POOL_FULL = "The server has reached its session limit. Try again in a few minutes."
    MISSING_COOKIE = "This page needs its cookie to identify your session."
    CLIENT_LIMIT = "The server cannot store another session. Notify whoever sent you the link."
    SERVER_STOPPED = "The server has stopped. Your work is kept, and this page reconnects when it is back."


class ClientSession:
    """The server's state for one client. It outlives both browser connections and worker processes.

    Attributes:
        directory: Holds the worker's temporary files and downloads, and is removed when the worker exits.
        websocket: The connected browser, if any.
        worker: The channel to the running worker, if any.
        last_active_time: The `time.monotonic` value of the last input, connection or disconnection.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.websocket: web.WebSocketResponse | None = None
        self.worker: WorkerChannel | None = None
        self.last_active_time = monotonic()
        self._relay_task: asyncio.Task[None] | None = None
        self._close_reason = CloseReason.WORKER_EXITED
        # Attaching and terminating both await, and must not interleave.
        self._lifecycle_lock = asyncio.Lock()

    def record_activity(self) -> None:
        """Restart the idle timeout."""
        self.last_active_time = monotonic()

    async def attach_websocket(
        self, websocket: web.WebSocketResponse, params: ConnectionParams, launcher: WorkerLauncher
    ) -> None:
        """Make `websocket` this session's browser, closing any previous one, and start a worker if none is running."""
        async with self._lifecycle_lock:
            previous_websocket = self.websocket
            self.websocket = websocket
            self.record_activity()
            if self.worker is None:
                await self._start_worker(params, launcher)
            else:
                await self.worker.send_connection_params(params)
        if previous_websocket is not None:
            await close_websocket(previous_websocket, CloseReason.REPLACED)

    def detach_websocket(self, websocket: web.WebSocketResponse) -> None:
        """Mark this session as disconnected, unless a newer connection has replaced `websocket`."""
        if self.websocket is websocket:
            self.websocket = None
            self.record_activity()

    async def terminate_worker(self, reason: CloseReason) -> None:
        """Ask the worker, if any, to exit, and kill it after a timeout.

        Args:
            reason: Shown in the browser, if one is connected.
        """
        async with self._lifecycle_lock:
            worker = self.worker
            relay_task = self._relay_task
            if worker is None or relay_task is None:
                return
            self._close_reason = reason
            with suppress(OSError):
                worker.process.stdin.write_eof()
            await asyncio.wait([relay_task], timeout=_WORKER_EXIT_TIMEOUT_SECONDS)
            if self.worker is worker:
                logger.info("Killing the unresponsive worker of session %s", self.directory.name)
                with suppress(OSError):
                    worker.process.kill()
                relay_task.cancel()
                await asyncio.wait([relay_task])

    async def _start_worker(self, params: ConnectionParams, launcher: WorkerLauncher) -> None:
        prepare_session_directory(self.directory, params)
        process = await launcher.start_worker(self.directory)
        self.worker = WorkerChannel(process, self._send_output)
        self._close_reason = CloseReason.WORKER_EXITED
        self._relay_task = asyncio.create_task(self._relay_until_exit(self.worker))
        logger.info("Started the worker of session %s", self.directory.name)

    async def _relay_until_exit(self, worker: WorkerChannel) -> None:
        try:
            await worker.relay_output()
        finally:
            worker.process.stdin.close()
            shutil.rmtree(self.directory, ignore_errors=True)
            websocket = self.websocket
            self.websocket = None
            self.worker = None
            logger.info("The worker of session %s has ended: %s", self.directory.name, self._close_reason.name)
            if websocket is not None:
                await close_websocket(websocket, self._close_reason)

    async def _send_output(self, data: bytes | str) -> None:
        """Drop output while no browser is connected. The worker redraws the screen on the next connection."""
        if self.websocket is None:
            return
        with suppress(ConnectionError):
            if isinstance(data, bytes):
                await self.websocket.send_bytes(data)
            else:
                await self.websocket.send_str(data)


async def close_websocket(websocket: web.WebSocketResponse, reason: CloseReason) -> None:
    """Close `websocket` so that the page shows `reason`. It reconnects only after `CloseReason.SERVER_STOPPED`."""
    code = WSCloseCode.SERVICE_RESTART if reason == CloseReason.SERVER_STOPPED else _FINAL_CLOSE_CODE
    # An unreachable browser never completes the closing handshake.
    with suppress(TimeoutError):
        handshake = websocket.close(code=code, message=reason.encode())
        await asyncio.wait_for(handshake, _CLOSE_HANDSHAKE_TIMEOUT_SECONDS)
