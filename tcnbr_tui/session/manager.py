"""Applies commands to the active session in order, off the UI thread, and publishes the results."""

import asyncio
import logging
from collections import OrderedDict, deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any, TypeVar

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import InternalError, TcnbrError
from tcnbr_tui.session.cart_session import CartSession, SessionView
from tcnbr_tui.session.events import CommandFailed, EventCallback, ProgressUpdated, ViewChanged, WorkerCrashed
from tcnbr_tui.session.executor import Job, JobCancelled, SerialExecutor
from tcnbr_tui.session.policy import SessionPolicy
from tcnbr_tui.session.prefetcher import TripPrefetcher
from tcnbr_tui.simulation.commands import Command, Open
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.state import State

logger = logging.getLogger(__name__)

T = TypeVar("T")

CommandRequest = Command | Callable[[State], Command | None]
"""A command, or a factory that is called once all earlier commands have been applied.

With a factory, each key of a burst acts on the list that the preceding key produced.
"""

_ANALYSIS_CACHE_SIZE = 8
# All in seconds.
_PROGRESS_INTERVAL = 0.1
_COMMAND_SHUTDOWN_TIMEOUT = 0.4
_ANALYSIS_SHUTDOWN_TIMEOUT = 0.1


class AnalysisCache:
    """An LRU cache of at most `max_size` analysis results. It is not thread-safe."""

    def __init__(self, max_size: int) -> None:
        self._max_size = max_size
        self._results: OrderedDict[object, Any] = OrderedDict()

    def get_or_compute(self, key: object, compute: Callable[[], T]) -> T:
        """Return the result cached under the hashable `key`, calling `compute` on a miss."""
        if key in self._results:
            self._results.move_to_end(key)
            return self._results[key]
        result = compute()
        self._results[key] = result
        if len(self._results) > self._max_size:
            self._results.popitem(last=False)
        return result


class SessionManager:
    """Owns the active session, and serialises all access to it on the command thread.

    The UI thread queues work with `submit_command` and `submit_job`, and reads `view`. A method that is documented
    as "Command thread only" must be called from a job.

    Args:
        publish_event: Receives every event, on a background thread.
        policy: Supplies engines, authorisation and persistence.

    Attributes:
        view: The latest published snapshot, or None if no trip is open.
        session: The active session, or None until the dataset is open.
        suspended_session: The user's session while a lesson runs in another one.
        command_executor: Runs every job that uses a session.
        analysis_executor: Runs the slow computations of the analysis screens.
        analysis_cache: Results for screens that are reopened. Only the analysis thread may use it.
        is_closing: Whether `close` has been called.
        after_persist: Called on the command thread after each attempt to store the recording.
    """

    def __init__(self, publish_event: EventCallback, policy: SessionPolicy) -> None:
        self.publish_event = publish_event
        self.view: SessionView | None = None
        self.session: CartSession | None = None
        self.suspended_session: CartSession | None = None
        self.command_executor = SerialExecutor(self._report_crash, "commands")
        self.analysis_executor = SerialExecutor(self._report_crash, "analyses")
        self.analysis_cache = AnalysisCache(_ANALYSIS_CACHE_SIZE)
        self.is_closing = False
        self.after_persist: Callable[[], None] | None = None
        self._policy = policy
        self._prefetcher = TripPrefetcher(self.command_executor, lambda: self.session)
        # A deque, unlike an integer counter, can be updated atomically from two threads.
        self._pending_jobs: deque[Job] = deque()
        self._last_progress_time = 0.0

    @property
    def has_pending_jobs(self) -> bool:
        """Whether a submitted job or command is unfinished. Prefetches do not count."""
        return bool(self._pending_jobs)

    @property
    def active_session(self) -> CartSession:
        """The active session, for callers that run only after the dataset is open."""
        assert self.session is not None
        return self.session

    def submit_job(self, job: Job) -> None:
        """Queue `job` on the command thread. A `TcnbrError` from it is published as `CommandFailed`."""
        self._pending_jobs.append(job)
        self._prefetcher.cancel_pending()
        self.command_executor.submit(partial(self._run_job, job))

    def submit_command(self, request: CommandRequest) -> None:
        """Queue a user's command, to be authorised, applied, published and persisted."""
        self.submit_job(partial(self._execute_request, request))

    def prefetch_trip(self, open_command: Open) -> None:
        """Score the trip of `open_command` in idle time. A job that is submitted before it starts cancels it."""
        if self._policy.allows_prefetch:
            self._prefetcher.schedule_trip(open_command)

    async def wait_until_idle(self, timeout: float | None = None) -> None:
        """Wait until the jobs queued so far have finished, or until `timeout` seconds have passed."""
        loop = asyncio.get_running_loop()
        finished = asyncio.Event()

        def notify_loop() -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(finished.set)

        self.command_executor.submit(notify_loop)
        with suppress(TimeoutError):
            await asyncio.wait_for(finished.wait(), timeout)

    def close(self) -> bool:
        """Let queued commands reach the recording, then stop both threads.

        Returns:
            Whether both threads exited in time. A thread that did not may still be inside a native solver.
        """
        self.is_closing = True
        self._prefetcher.cancel_pending()
        commands_stopped = self.command_executor.shut_down(_COMMAND_SHUTDOWN_TIMEOUT)
        if commands_stopped:
            for session in self._list_sessions():
                session.recording.close()
        analyses_stopped = self.analysis_executor.shut_down(_ANALYSIS_SHUTDOWN_TIMEOUT)
        logger.debug("Closed: commands_stopped=%s, analyses_stopped=%s", commands_stopped, analyses_stopped)
        return commands_stopped and analyses_stopped

    def start_session(self, data: DataSettings, settings: Settings, store: Store | None = None) -> CartSession:
        """Replace the active session with one that has a new cart and recording. Command thread only.

        Args:
            data: The dataset options. An existing session's engine is reused if its options are equal.
            settings: The cart's initial settings.
            store: The dataset, if it is already open.
        """
        session = CartSession(data, settings, self._get_or_create_engine(data, store))
        self._activate_session(session)
        logger.info("Started a session on %s", session.engine.store.title)
        return session

    def suspend_session(self) -> None:
        """Retain the active session for `resume_session`. Command thread only."""
        self.suspended_session = self.session

    def resume_session(self) -> bool:
        """Reactivate the suspended session. Command thread only.

        Returns:
            False if no session was suspended.
        """
        if self.suspended_session is None:
            return False
        self._activate_session(self.suspended_session)
        self.suspended_session = None
        return True

    def publish_view(self) -> None:
        """Update `view` from the active session and publish `ViewChanged`. Command thread only."""
        if self.session is not None:
            self.view = self.session.build_view()
        self.publish_event(ViewChanged())

    def persist_session(self) -> None:
        """Pass the active session's recording to the policy for storage. Command thread only."""
        try:
            if self.session is not None:
                self._policy.persist_session(self.session, self.publish_event)
        finally:
            if self.after_persist is not None:
                self.after_persist()

    def _run_job(self, job: Job) -> None:
        try:
            job()
        except TcnbrError as error:
            if isinstance(error, InternalError):
                logger.exception("A job failed with an internal error")
            self.publish_event(CommandFailed(error))
        finally:
            self._pending_jobs.popleft()

    def _execute_request(self, request: CommandRequest) -> None:
        session = self.session
        if session is None:
            return
        # A key that was typed just before a lesson ended may arrive when no trip is open.
        if not session.cart.is_open and not isinstance(request, Open):
            return
        command = request(session.cart.state) if callable(request) else request
        if command is None:
            return
        self._policy.authorize_command(command)
        session.apply(command)
        self.publish_view()
        self.persist_session()

    def _list_sessions(self) -> list[CartSession]:
        return [session for session in (self.session, self.suspended_session) if session is not None]

    def _get_or_create_engine(self, data: DataSettings, store: Store | None) -> Engine:
        for session in self._list_sessions():
            if session.data == data:
                return session.engine
        return self._policy.create_engine(data, store, self._report_progress)

    def _activate_session(self, session: CartSession) -> None:
        if self.session is not None and self.session is not self.suspended_session:
            self.session.recording.close()
        self.session = session

    def _report_progress(self, task: str, done: int, total: int) -> None:
        """Publish throttled progress, or cancel the calling job if the manager is closing."""
        if self.is_closing:
            raise JobCancelled
        if done >= total or monotonic() - self._last_progress_time > _PROGRESS_INTERVAL:
            self._last_progress_time = monotonic()
            self.publish_event(ProgressUpdated(task, done / max(total, 1)))

    def _report_crash(self, error: Exception) -> None:
        self.publish_event(WorkerCrashed(error))
