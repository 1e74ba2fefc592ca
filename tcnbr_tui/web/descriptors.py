"""Keeps the server within its limit of file descriptors, so that excess clients are rejected or queued cleanly."""

import asyncio
import logging
import socket
import sys
from contextlib import suppress
from typing import NamedTuple

from aiohttp import web

logger = logging.getLogger(__name__)

# OPEN_MAX on macOS, which rejects a higher soft limit even if the hard limit is infinite.
_MAX_SOFT_LIMIT = 10_240
# For the standard streams, the event loop, the database and the fork server.
_RESERVED_DESCRIPTORS = 32
# A WebSocket and the pipes of a spawned worker.
_DESCRIPTORS_PER_SESSION = 3
# A socket and the file that is being sent.
_DESCRIPTORS_PER_REQUEST = 2
_ACCEPT_RETRY_SECONDS = 0.05


class Capacity(NamedTuple):
    """What a descriptor limit allows.

    Attributes:
        max_sessions: The number of running workers.
        max_connections: The number of open connections, including WebSockets.
    """

    max_sessions: int
    max_connections: int


def raise_descriptor_limit() -> int:
    """Raise this process's soft limit of descriptors as far as the hard limit allows, and return it."""
    if sys.platform == "win32":
        return _MAX_SOFT_LIMIT
    import resource

    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft_limit == resource.RLIM_INFINITY:
        return sys.maxsize
    target_limit = _MAX_SOFT_LIMIT if hard_limit == resource.RLIM_INFINITY else min(hard_limit, _MAX_SOFT_LIMIT)
    if target_limit > soft_limit:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (target_limit, hard_limit))
            return target_limit
    return soft_limit


def compute_capacity(descriptor_limit: int, requested_sessions: int) -> Capacity:
    """Allow at most `requested_sessions`, leaving descriptors for at least one HTTP request per session."""
    available_count = descriptor_limit - _RESERVED_DESCRIPTORS
    affordable_sessions = available_count // (_DESCRIPTORS_PER_SESSION + _DESCRIPTORS_PER_REQUEST)
    max_sessions = max(min(requested_sessions, affordable_sessions), 1)
    max_requests = max((available_count - max_sessions * _DESCRIPTORS_PER_SESSION) // _DESCRIPTORS_PER_REQUEST, 1)
    return Capacity(max_sessions, max_sessions + max_requests)


async def accept_connections(listener: socket.socket, server: web.Server, max_connections: int) -> None:
    """Pass connections to `server` until cancelled. Beyond `max_connections`, they wait in the listener's backlog."""
    loop = asyncio.get_running_loop()
    listener.setblocking(False)
    while True:
        if len(server.connections) >= max_connections:
            await asyncio.sleep(_ACCEPT_RETRY_SECONDS)
            continue
        try:
            connection, _ = await loop.sock_accept(listener)
            await loop.connect_accepted_socket(server, connection)
        except OSError as error:
            logger.info("A connection was not accepted: %s", error)
            await asyncio.sleep(_ACCEPT_RETRY_SECONDS)
