"""A fork server: a process that has imported the modules and loaded the data, and forks one worker per request.

Workers share its memory copy-on-write. The fork server of `multiprocessing` is no substitute, because it cannot be
given data to hold, and cannot be waited for.

The protocol, whose client is `launcher.WorkerLauncher`:

1. The first message on the fork server's standard input, a socket, is the path of the configuration. The fork server
   imports its modules in the meantime, and answers with `READY_MESSAGE` once it has loaded everything.
2. Each later message is the path of a session directory, with one attached descriptor.
3. The new worker uses that descriptor as its standard input and output, and first writes its process ID to it.
"""

import gc
import os
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

PID_BYTE_COUNT = 8
READY_MESSAGE = b"ready"

_STDIN_FD = 0
_STDOUT_FD = 1
_MAX_REQUEST_BYTES = 4096


def is_fork_supported() -> bool:
    """Return whether workers can be forked. On macOS, the system libraries that NumPy uses are not fork-safe."""
    return hasattr(os, "fork") and sys.platform != "darwin"


def run_fork_server(preload: Callable[[Path], Callable[[Path], object]]) -> None:
    """Serve fork requests until standard input is closed, then wait for all workers to exit.

    Args:
        preload: Called with the path of the configuration. Each child calls its result with the session directory.
    """
    request_socket = socket.socket(fileno=os.dup(_STDIN_FD))
    config_path = request_socket.recv(_MAX_REQUEST_BYTES)
    if not config_path:
        return
    run_worker = preload(Path(os.fsdecode(config_path)))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # A garbage collection writes to every object that it visits, which would copy the shared pages in each worker.
    gc.freeze()
    try:
        request_socket.send(READY_MESSAGE)
    except ConnectionError:
        return

    while True:
        request, descriptors, _flags, _address = socket.recv_fds(request_socket, _MAX_REQUEST_BYTES, maxfds=1)
        if not descriptors:
            break
        terminal_fd = descriptors[0]
        # If the fork fails, the launcher reads end-of-file instead of a process ID, and spawns a worker itself.
        with suppress(OSError):
            if os.fork() == 0:
                request_socket.close()
                _run_child(run_worker, Path(os.fsdecode(request)), terminal_fd)
        os.close(terminal_fd)

    # With SIGCHLD ignored, wait() blocks until every child has exited, and then raises ChildProcessError.
    with suppress(ChildProcessError):
        os.wait()


def _run_child(run_worker: Callable[[Path], object], session_directory: Path, terminal_fd: int) -> NoReturn:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.dup2(terminal_fd, _STDIN_FD)
        os.dup2(terminal_fd, _STDOUT_FD)
        os.close(terminal_fd)
        os.write(_STDOUT_FD, os.getpid().to_bytes(PID_BYTE_COUNT))
        run_worker(session_directory)
    except Exception:  # noqa: BLE001 - the traceback goes to the server's standard error.
        traceback.print_exc()
    finally:
        os._exit(0)
