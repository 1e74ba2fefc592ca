"""The base class of screens whose content is too slow to compute on the UI thread."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from time import monotonic
from typing import TypeVar

from tcnbr_tui.errors import TcnbrError
from tcnbr_tui.heap import trim_heap
from tcnbr_tui.progress import ProgressCallback
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.session.events import CommandFailed
from tcnbr_tui.session.executor import JobCancelled
from tcnbr_tui.ui.screens.base import BaseScreen

ResultT = TypeVar("ResultT")
ScreenUpdate = Callable[[], object]
"""A callback that displays a result. It runs on the UI thread."""

_MIN_SECONDS_BETWEEN_PARTIAL_UPDATES = 0.25


class AnalysisScreen(BaseScreen):
    """A screen that runs `analyse_view` on the analysis thread for each new view.

    Each request gets a generation number. An analysis is cancelled, and its pending updates are discarded, as soon as
    its generation is not the latest.

    Attributes:
        has_finished_analysis: Whether any analysis has ended, with its last update or with an error.
    """

    has_finished_analysis = False

    _latest_generation = 0
    _running_generation = 0
    _analysis_key: Hashable | None = None
    _last_update_time = 0.0

    def analyse_view(self, view: SessionView) -> Iterator[ScreenUpdate | None]:
        """Compute the screen's content for `view`. This runs on the analysis thread.

        Yields:
            Updates to run on the UI thread. Every yield is a cancellation point, and None is only that.
        """
        raise NotImplementedError

    def get_analysis_key(self, view: SessionView) -> Hashable | None:
        """Return all that the analysis depends on, so that a new view with an equal key does not restart it.

        The default, None, restarts the analysis for every view.
        """
        return None

    def display_view(self, view: SessionView) -> None:
        analysis_key = self.get_analysis_key(view)
        if analysis_key is not None and analysis_key == self._analysis_key:
            return
        self._analysis_key = analysis_key
        self._latest_generation += 1
        # The analysis competes for the GIL, so it starts after the key's own paint.
        job = partial(self._run_analysis, view, self._latest_generation)
        self.call_after_refresh(self.session_manager.analysis_executor.submit, job)

    def on_unmount(self) -> None:
        self._latest_generation += 1

    # The remaining public methods are for `analyse_view` to call on the analysis thread.

    def get_or_compute(self, cache_key: Hashable, compute_result: Callable[[], ResultT]) -> ResultT:
        """Return the result for `cache_key` from a cache that outlives the screen, computing it on a miss."""
        return self.session_manager.analysis_cache.get_or_compute((self.NAME, cache_key), compute_result)

    def publish_update(self, update: ScreenUpdate | None) -> None:
        """Schedule `update`, if it is not None, on the UI thread.

        Raises:
            JobCancelled: If the running analysis is superseded, or the session is closing.
        """
        generation = self._running_generation
        if generation != self._latest_generation or self.session_manager.is_closing:
            raise JobCancelled
        if update is not None:
            self.call_later(self._apply_update, generation, update)

    def claim_partial_update(self) -> bool:
        """Return whether a partial result is due. If so, the next is due only after the minimum interval."""
        is_due = monotonic() - self._last_update_time >= _MIN_SECONDS_BETWEEN_PARTIAL_UPDATES
        if is_due:
            self._last_update_time = monotonic()
        return is_due

    def throttle_update(self, update: ScreenUpdate) -> ScreenUpdate | None:
        """Return `update` if a partial result is due, and otherwise None."""
        return update if self.claim_partial_update() else None

    def create_progress_callback(self, set_caption: Callable[[str], object]) -> ProgressCallback:
        """Return a callback that is a cancellation point, and passes its progress to `set_caption` on the UI thread."""

        def report_progress(task: str, completed_count: int, total_count: int) -> None:
            caption = f"{task.lower()}… {completed_count / total_count:.0%}"
            self.publish_update(self.throttle_update(partial(set_caption, caption)))

        return report_progress

    def _run_analysis(self, view: SessionView, generation: int) -> None:
        self._running_generation = generation
        self._last_update_time = monotonic()
        try:
            # The request may have been superseded while it was queued.
            self.publish_update(None)
            for update in self.analyse_view(view):
                self.publish_update(update)
        except TcnbrError as error:
            # call_later drops the error if the screen has been closed.
            self.call_later(self.session_manager.publish_event, CommandFailed(error))
        finally:
            trim_heap()
        self.call_later(setattr, self, "has_finished_analysis", True)

    def _apply_update(self, generation: int, update: ScreenUpdate) -> None:
        if generation == self._latest_generation:
            update()
