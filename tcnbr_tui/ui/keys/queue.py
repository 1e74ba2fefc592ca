"""Delivers key and mouse events to the app one at a time.

Textual routes a key to the widget that has the focus when the key arrives. In a burst such as `b 5 0 0 enter space`,
the dialog has not yet opened or closed at that time, so keys would reach the wrong widget. This queue holds each event
until the previous one has been fully processed.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from textual import events
from textual.app import App
from textual.errors import NoWidget
from textual.message_pump import MessagePump
from textual.widget import Widget

# Both in seconds.
_DRAIN_TIMEOUT = 0.5
_READY_POLL_INTERVAL = 0.01
# One pass for the event to bubble up, one for a message that it caused, and one for a screen that closed.
_DRAIN_PASS_COUNT = 3
# The number of cells by which the pointer may move between the clicks of a double click.
_MAX_CLICK_DISTANCE = 1

_BUTTON_EVENTS = (events.MouseDown, events.MouseUp)


class InputQueue:
    """Serialises the key, paste and mouse events of an app.

    Args:
        app: The app that receives the events.
        is_ready: Returns whether the app can handle input. Until it does, keys stay queued and clicks are discarded.
    """

    def __init__(self, app: App[Any], is_ready: Callable[[], bool]) -> None:
        self._app = app
        self._is_ready = is_ready
        self._pending_events: asyncio.Queue[events.Event] = asyncio.Queue()
        self._current_event: events.Event | None = None
        self._click_filter = _DoubleClickFilter(app)

    @property
    def is_busy(self) -> bool:
        """Whether an event is queued or is being processed."""
        return self._current_event is not None or not self._pending_events.empty()

    def enqueue_event(self, event: events.Event) -> bool:
        """Queue `event` if it is new input.

        Returns:
            Whether the caller must ignore it. `dispatch_events` posts a queued event again later.
        """
        if event is self._current_event or event.is_forwarded:
            return False
        if isinstance(event, events.MouseEvent):
            if not self._is_ready():
                return True
            # Motion and scrolling are queued only to preserve the order of events.
            if not isinstance(event, _BUTTON_EVENTS) and not self.is_busy:
                return False
        elif not isinstance(event, events.Key | events.Paste):
            return False
        self._pending_events.put_nowait(event)
        return True

    async def dispatch_events(self) -> None:
        """Post the queued events to the app until cancelled, waiting for the effects of each."""
        while True:
            event = await self._pending_events.get()
            self._current_event = event
            while not self._is_ready():
                await asyncio.sleep(_READY_POLL_INTERVAL)
            if self._click_filter.accept_event(event):
                await self._dispatch_event(event)
            self._current_event = None

    async def _dispatch_event(self, event: events.Event) -> None:
        clicked_widget = self._find_clicked_widget(event)
        self._app.post_message(event)
        await _drain_messages(self._app)
        if clicked_widget is not None:
            for node in clicked_widget.ancestors_with_self:
                await _drain_messages(node)
        elif isinstance(event, events.MouseEvent):
            return
        for _ in range(_DRAIN_PASS_COUNT):
            # A key that matches a priority binding is not forwarded to the focused widget.
            recipient = self._app.focused if event.is_forwarded else None
            for node in (recipient or self._app.screen).ancestors_with_self:
                await _drain_messages(node)

    def _find_clicked_widget(self, event: events.Event) -> Widget | None:
        if isinstance(event, _BUTTON_EVENTS):
            with suppress(NoWidget):
                return self._app.get_widget_at(*event.screen_offset)[0]
        return None


class _DoubleClickFilter:
    """Rejects the rest of a double click once its first click has opened or closed a screen or a dialog."""

    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._last_press: events.MouseDown | None = None
        self._first_screen: object = None
        self._is_press_accepted = True

    def accept_event(self, event: events.Event) -> bool:
        """Return whether to deliver `event`. Call this once for each event, in order."""
        if isinstance(event, events.MouseDown):
            if not self._is_repeated_press(event):
                self._first_screen = self._app.screen
            self._is_press_accepted = self._app.screen is self._first_screen
            if self._is_press_accepted:
                self._last_press = event
        elif isinstance(event, events.Key):
            self._last_press = None
        return self._is_press_accepted or not isinstance(event, _BUTTON_EVENTS)

    def _is_repeated_press(self, press: events.MouseDown) -> bool:
        if self._last_press is None or press.time - self._last_press.time > self._app.CLICK_CHAIN_TIME_THRESHOLD:
            return False
        return press.screen_offset.get_distance_to(self._last_press.screen_offset) <= _MAX_CLICK_DISTANCE


async def _drain_messages(node: MessagePump) -> None:
    """Wait until `node` has processed the messages that are now in its queue."""
    drained = asyncio.Event()
    if node.call_later(drained.set):
        # A widget that is removed in the meantime never runs the callback.
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_TIMEOUT):
                await drained.wait()
