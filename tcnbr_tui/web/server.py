"""Runs the HTTP server until a stop signal arrives, then removes every worker and scratch file."""

import asyncio
import ipaddress
import logging
import signal
import socket
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from aiohttp import web

from tcnbr_tui.config.server import ServerSettings
from tcnbr_tui.errors import OutputError
from tcnbr_tui.lessons.grading import Grader
from tcnbr_tui.web.class_roster import ClassRoster, RosterRow
from tcnbr_tui.web.client_registry import ClientRegistry
from tcnbr_tui.web.config import ServerConfig
from tcnbr_tui.web.descriptors import accept_connections, compute_capacity, raise_descriptor_limit
from tcnbr_tui.web.launcher import WorkerLauncher
from tcnbr_tui.web.routes import RequestRouter
from tcnbr_tui.web.session_pool import SessionPool
from tcnbr_tui.web.state_directory import MAX_UNUSED_SECONDS, ServerState, compute_server_id, open_server_state
from tcnbr_tui.web.submissions import remove_temporary_files, write_submission

logger = logging.getLogger(__name__)

_STOP_SIGNAL_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
_LISTEN_BACKLOG = 1024
_SHUTDOWN_TIMEOUT_SECONDS = 1
# A browser opens six connections to load the page, and then needs only its WebSocket.
_KEEPALIVE_TIMEOUT_SECONDS = 2
_MAINTENANCE_INTERVAL_SECONDS = 5
_ROSTER_INTERVAL_SECONDS = 1
_MIN_CLIENT_LIMIT = 1000


class StartReport(NamedTuple):
    """What the server's user is told once the server is ready.

    Attributes:
        url: The link, which includes the access token.
        is_loopback: Whether the server accepts connections only from this computer.
        restored_client_count: The number of clients that an earlier run has stored.
        max_sessions: The session limit, which is below `max-users` if there are too few file descriptors.
        unwritten_submission_count: The number of submissions whose file could not be brought up to date.
    """

    url: str
    is_loopback: bool
    restored_client_count: int
    max_sessions: int
    unwritten_submission_count: int


@dataclass(frozen=True)
class RosterDisplay:
    """Shows the teacher the progress of a class.

    Attributes:
        grader: A grader for the teacher's copy of the served lesson.
        show_rows: Called with the current rows about once a second.
    """

    grader: Grader
    show_rows: Callable[[Sequence[RosterRow]], None]


def create_listener(host: str, port: int) -> socket.socket:
    """Bind a listening TCP socket. If `port` is 0, the operating system selects a free port.

    Raises:
        OutputError: If the address is invalid, in use or not permitted.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_LISTEN_BACKLOG)
    except (OSError, TypeError) as error:
        # create_server appends " (while attempting to bind on address ...)" to the system's message.
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        message = f"Cannot listen on {host[:80]}, port {port}: {cause}. Try another --host or --port."
        raise OutputError(message) from None


async def run_server(
    config: ServerConfig,
    settings: ServerSettings,
    listener: socket.socket,
    launcher: WorkerLauncher,
    report_start: Callable[[StartReport], None],
    roster_display: RosterDisplay | None = None,
) -> None:
    """Serve clients until the process receives a stop signal.

    Args:
        config: What to serve.
        settings: The address and the limits.
        listener: The result of `create_listener` for `settings`.
        launcher: Starts the workers.
        report_start: Called once the server is ready.
        roster_display: Receives the progress of the class, if a lesson is served.

    Raises:
        OutputError: If the server's state cannot be created or read.
    """
    capacity = compute_capacity(raise_descriptor_limit(), settings.max_users)
    stop_event = asyncio.Event()
    async with AsyncExitStack() as stack:
        stack.enter_context(_handle_stop_signals(stop_event))
        state = stack.enter_context(open_server_state(compute_server_id(config), _get_port(listener)))
        database = state.database
        if settings.port == 0:
            listener = stack.enter_context(_reuse_port(listener, settings.host, database.get_last_port()))
        run = database.start_run(_get_port(listener), renews_token=settings.renews_token)
        if config.submission_directory is not None:
            remove_temporary_files(database, config.submission_directory)
        _maintain_state(state, config, running_client_ids=[])
        stack.callback(_maintain_state, state, config, running_client_ids=[])

        config_path = state.scratch_directory / "config.pickle"
        config.save_pickle(config_path)
        stack.push_async_callback(launcher.close)
        await launcher.load_config(config_path)

        idle_timeout_seconds = 60 * float(settings.idle_timeout_minutes)
        pool = SessionPool(state.scratch_directory, launcher, capacity.max_sessions, idle_timeout_seconds)
        registry = ClientRegistry(database, max(_MIN_CLIENT_LIMIT, 2 * settings.max_users))
        router = RequestRouter(pool, registry, config, run, database.path)
        http_server = await _start_http_server(router.create_application(), stack)
        stack.push_async_callback(pool.close)

        report = StartReport(
            url=_format_url(listener, settings.host, run.access_token),
            is_loopback=ipaddress.ip_address(listener.getsockname()[0]).is_loopback,
            restored_client_count=len(database.list_clients()),
            max_sessions=capacity.max_sessions,
            unwritten_submission_count=len(database.list_unwritten_submissions()),
        )
        report_start(report)
        loops = [
            accept_connections(listener, http_server, capacity.max_connections),
            pool.expire_idle_sessions(),
            _maintain_state_periodically(state, config, pool),
        ]
        if roster_display is not None and config.lesson is not None:
            roster = ClassRoster(database, config.lesson.key, roster_display.grader)
            loops.append(_show_roster_periodically(roster, pool, roster_display.show_rows))
        await _run_until_set(stop_event, loops)


async def _start_http_server(application: web.Application, stack: AsyncExitStack) -> web.Server:
    runner = web.AppRunner(
        application,
        access_log=None,  # It would record the access token.
        shutdown_timeout=_SHUTDOWN_TIMEOUT_SECONDS,
        keepalive_timeout=_KEEPALIVE_TIMEOUT_SECONDS,
    )
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    assert runner.server is not None
    return runner.server


async def _run_until_set(stop_event: asyncio.Event, loops: Sequence[Coroutine[None, None, None]]) -> None:
    """Run the endless `loops` until `stop_event` is set, or until one of them raises."""
    async with asyncio.TaskGroup() as task_group:
        tasks = [task_group.create_task(loop) for loop in loops]
        await stop_event.wait()
        for task in tasks:
            task.cancel()


def _maintain_state(state: ServerState, config: ServerConfig, running_client_ids: list[int]) -> None:
    """Retry the unwritten submissions, whose workers may have exited, and expire the unused clients."""
    database = state.database
    state.record_use()
    try:
        database.record_client_use(running_client_ids)
        database.delete_unused_clients(MAX_UNUSED_SECONDS)
        if config.submission_directory is None:
            return
        for client_id in database.list_unwritten_submissions():
            with suppress(OutputError):
                write_submission(database, client_id, config.submission_directory)
    except OutputError as error:
        logger.info("The state was not maintained: %s", error)


async def _maintain_state_periodically(state: ServerState, config: ServerConfig, pool: SessionPool) -> None:
    while True:
        await asyncio.sleep(_MAINTENANCE_INTERVAL_SECONDS)
        await asyncio.to_thread(_maintain_state, state, config, pool.list_running_clients())


async def _show_roster_periodically(
    roster: ClassRoster, pool: SessionPool, show_rows: Callable[[Sequence[RosterRow]], None]
) -> None:
    def update_display(connected_ids: list[int]) -> None:
        # Neither a failed query nor a lost terminal may stop the class.
        with suppress(OutputError, OSError):
            show_rows(roster.build_rows(connected_ids))

    while True:
        # A write to a terminal blocks while its user selects text or has pressed Ctrl+S.
        await asyncio.to_thread(update_display, pool.list_connected_clients())
        await asyncio.sleep(_ROSTER_INTERVAL_SECONDS)


def _get_port(listener: socket.socket) -> int:
    port: int = listener.getsockname()[1]
    return port


def _reuse_port(listener: socket.socket, host: str, last_port: int | None) -> socket.socket:
    """Replace `listener`, which has an arbitrary port, with one on `last_port` if that is free, to keep the link."""
    if last_port is None:
        return listener
    try:
        new_listener = create_listener(host, last_port)
    except OutputError:
        return listener
    listener.close()
    return new_listener


def _format_url(listener: socket.socket, host: str, access_token: str) -> str:
    bound_address, port = listener.getsockname()[:2]
    if ipaddress.ip_address(bound_address).is_unspecified:
        host = socket.gethostname()
    if ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{port}/{access_token}/"


@contextmanager
def _handle_stop_signals(stop_event: asyncio.Event) -> Iterator[None]:
    """Make each stop signal set `stop_event`, so that a second Ctrl+C cannot interrupt the cleanup."""
    loop = asyncio.get_running_loop()

    def request_stop(*_: object) -> None:
        loop.call_soon_threadsafe(stop_event.set)

    previous_handlers = {}
    for name in _STOP_SIGNAL_NAMES:
        signal_number = getattr(signal, name, None)
        if signal_number is None:
            continue
        # An ignored signal other than SIGINT stays ignored, as SIGHUP must under nohup.
        if signal_number == signal.SIGINT or signal.getsignal(signal_number) is not signal.SIG_IGN:
            previous_handlers[signal_number] = signal.signal(signal_number, request_stop)
    try:
        yield
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
