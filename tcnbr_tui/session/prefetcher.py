"""Scores a trip in idle time, so that opening it only has to solve."""

import logging
from collections.abc import Callable
from functools import partial
from threading import Event

from tcnbr_tui.analysis.customer_history import get_customer_history
from tcnbr_tui.errors import UserError
from tcnbr_tui.heap import trim_heap
from tcnbr_tui.session.cart_session import CartSession, SessionView
from tcnbr_tui.session.executor import SerialExecutor
from tcnbr_tui.simulation.commands import Open
from tcnbr_tui.simulation.transitions import create_initial_state
from tcnbr_tui.simulation.trips import resolve_trip

logger = logging.getLogger(__name__)

# A prefetch competes for the GIL, so it first waits this many seconds for the UI thread to finish painting.
_START_DELAY = 0.01


class TripPrefetcher:
    """Schedules prefetches on the command thread, and cancels one that has not started.

    Args:
        executor: The command thread's executor.
        get_session: Returns the session that is active when a prefetch starts.
    """

    def __init__(self, executor: SerialExecutor, get_session: Callable[[], CartSession | None]) -> None:
        self._executor = executor
        self._get_session = get_session
        self._last_prefetched: Open | None = None
        self._cancelled = Event()

    def schedule_trip(self, open_command: Open) -> None:
        """Queue a prefetch of the trip that `open_command` would open, replacing any pending prefetch."""
        if open_command == self._last_prefetched:
            return
        self.cancel_pending()
        self._cancelled = Event()
        self._executor.submit(partial(self._prefetch_trip, open_command, self._cancelled))

    def cancel_pending(self) -> None:
        """Cancel the queued prefetch. One that has already started runs to completion."""
        self._cancelled.set()

    def _prefetch_trip(self, open_command: Open, cancelled: Event) -> None:
        session = self._get_session()
        if cancelled.wait(_START_DELAY) or session is None:
            return
        self._last_prefetched = open_command
        try:
            _populate_caches(session, open_command)
        except UserError as error:
            # The error is reported if the user does open the trip.
            logger.debug("Prefetch failed with %s", type(error).__name__)
        trim_heap()


def predict_next_trip(view: SessionView) -> Open:
    """Return the command for the trip that the user is likely to open next.

    That is the following trip, or the preceding one if the last command moved back by one trip. For a guest, and at
    either end of the history, it may be the current one, whose prefetch still prepares the first add.
    """
    trip = view.state.trip
    if trip.is_guest:
        return Open(guest=True)
    number = trip.number + 1
    if len(view.recent_states) > 1:
        last_trip = view.recent_states[1].trip
        if last_trip.customer == trip.customer and last_trip.number == trip.number + 1:
            number = max(trip.number - 1, 1)
    return Open(view.store.customers[trip.customer], number if number <= trip.trip_count else "next")


def _populate_caches(session: CartSession, open_command: Open) -> None:
    settings = session.cart.state.settings if session.cart.is_open else session.settings
    if not settings.scoring.allows_prefetch:
        return
    store = session.engine.store
    trip = resolve_trip(store, open_command)
    session.engine.get_ranking(create_initial_state(store, settings, trip))
    get_customer_history(store, trip)
    # Build the product-to-trips index now. Otherwise the first add to the cart would wait for it.
    store.get_history(trip.day).trips_with(0)
