"""Starts worker processes: through the fork server where the platform supports it, and otherwise by spawning."""

import asyncio
import logging
import os
import signal
import socket
import subprocess
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from tcnbr_tui.logs import is_verbose
from tcnbr_tui.web.fork_server import PID_BYTE_COUNT, READY_MESSAGE, is_fork_supported

logger = logging.getLogger(__name__)

VERBOSE_FLAG = "--verbose"

# The worker module is never imported here, which keeps Textual and the screens out of the server process.
# Garbage collection would take a tenth of the time of its imports, so a worker enables it when its session starts.
_WORKER_CODE = "import gc; gc.disable(); from tcnbr_tui.web.worker import main; main()"
_EXIT_TIMEOUT_SECONDS = 3
# Variables with these prefixes describe the server's own terminal, not the browser's.
_TERMINAL_VARIABLE_PREFIXES = ("TEXTUAL", "NO_COLOR", "COLUMNS", "LINES", "ROWS", "TERM")
_WORKER_ENVIRONMENT = {
    # One thread per library: dozens of workers share the cores, and a thread pool does not survive a fork.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    # With a single malloc arena, malloc_trim can release the memory that any thread has freed.
    "MALLOC_ARENA_MAX": "1",
    "TEXTUAL_COLOR_SYSTEM": "truecolor",
}


@dataclass(frozen=True)
class WorkerProcess:
    """A handle on a running worker, forked or spawned.

    Attributes:
        stdin: The worker's input. End-of-file makes it exit.
        stdout: The worker's output, in Textual's web driver protocol.
        kill: Kills the worker. It raises OSError if the worker has already exited.
    """

    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    kill: Callable[[], None]


class _ForkServer(NamedTuple):
    process: subprocess.Popen[bytes]
    request_socket: socket.socket

    def stop(self, timeout_seconds: float) -> None:
        """Ask the process to exit. After `timeout_seconds`, kill its process group, which includes its workers."""
        self.request_socket.close()
        try:
            self.process.wait(timeout_seconds)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class WorkerLauncher:
    """Starts workers for one server.

    As a context manager, it owns the fork server. Enter it early: that process imports while the server loads data.
    """

    def __init__(self) -> None:
        self._config_path = Path()
        self._fork_server: _ForkServer | None = None
        self._spawned_workers: list[Process] = []

    def __enter__(self) -> Self:
        if not is_fork_supported():
            logger.info("Forking is not supported, so each worker will be spawned")
            return self
        parent_socket, child_socket = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with child_socket:
            process = subprocess.Popen(
                _build_command(), stdin=child_socket.fileno(), stdout=subprocess.DEVNULL, **_build_process_options()
            )
        self._fork_server = _ForkServer(process, parent_socket)
        return self

    def __exit__(self, *_: object) -> None:
        if self._fork_server is not None:
            self._fork_server.stop(timeout_seconds=0)

    async def load_config(self, config_path: Path) -> None:
        """Have all workers use the pickled `ServerConfig` at `config_path`, and wait until the fork server is ready."""
        self._config_path = config_path
        if self._fork_server is None:
            return
        request_socket = self._fork_server.request_socket
        with suppress(ConnectionError):
            request_socket.send(os.fsencode(config_path))
            if await asyncio.to_thread(request_socket.recv, len(READY_MESSAGE)):
                logger.info("Fork server %d is ready", self._fork_server.process.pid)

    async def start_worker(self, session_directory: Path) -> WorkerProcess:
        """Start a worker for `session_directory`. If the fork server is absent or has died, spawn it instead."""
        if self._fork_server is not None:
            try:
                return await self._fork_worker(self._fork_server.request_socket, session_directory)
            except (OSError, asyncio.IncompleteReadError) as error:
                logger.info("The fork request failed, so the worker will be spawned: %r", error)
        return await self._spawn_worker(session_directory)

    async def close(self) -> None:
        """Stop the fork server, and wait for it and all workers to exit. Kill those that exceed the timeout."""
        await asyncio.gather(*map(_stop_spawned_worker, self._spawned_workers))
        if self._fork_server is not None:
            await asyncio.to_thread(self._fork_server.stop, _EXIT_TIMEOUT_SECONDS)

    async def _fork_worker(self, request_socket: socket.socket, session_directory: Path) -> WorkerProcess:
        parent_socket, child_socket = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=parent_socket)
        try:
            with child_socket:
                request = os.fsencode(session_directory)
                await asyncio.to_thread(socket.send_fds, request_socket, [request], [child_socket.fileno()])
            pid = int.from_bytes(await reader.readexactly(PID_BYTE_COUNT))
        except BaseException:
            writer.close()
            raise
        return WorkerProcess(stdin=writer, stdout=reader, kill=partial(os.kill, pid, signal.SIGKILL))

    async def _spawn_worker(self, session_directory: Path) -> WorkerProcess:
        command = _build_command(self._config_path, session_directory)
        process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, **_build_process_options())
        self._spawned_workers = [worker for worker in self._spawned_workers if worker.returncode is None]
        self._spawned_workers.append(process)
        assert process.stdin is not None and process.stdout is not None
        return WorkerProcess(stdin=process.stdin, stdout=process.stdout, kill=process.kill)


async def _stop_spawned_worker(process: Process) -> None:
    try:
        await asyncio.wait_for(process.wait(), _EXIT_TIMEOUT_SECONDS)
    except TimeoutError:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


def _build_command(*paths: Path) -> list[str]:
    flags = [VERBOSE_FLAG] if is_verbose() else []
    return [sys.executable, "-P", "-c", _WORKER_CODE, *flags, *map(str, paths)]


def _build_process_options() -> dict[str, Any]:
    """Use a new process group, so that Ctrl+C reaches only the server, which then stops its workers in order."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_TERMINAL_VARIABLE_PREFIXES)}
    return {
        "env": {**inherited, **_WORKER_ENVIRONMENT, "PYTHONPATH": os.pathsep.join(sys.path)},
        "start_new_session": True,
        "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    }
