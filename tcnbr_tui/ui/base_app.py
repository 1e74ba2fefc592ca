"""The part of the app that knows no cart: input delivery, exit codes, the theme and screen capture."""

import asyncio
import logging
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import App
from textual.await_complete import AwaitComplete
from textual.binding import Binding
from textual.dom import DOMNode
from textual.driver import Driver
from textual.theme import BUILTIN_THEMES
from typing_extensions import override

from tcnbr_tui.errors import TcnbrError
from tcnbr_tui.session.runtime_tuning import collect_garbage_early
from tcnbr_tui.ui.keys.preferences import DEFAULT_THEME, Preferences
from tcnbr_tui.ui.keys.queue import InputQueue

logger = logging.getLogger(__name__)

CRASH_EXIT_CODE = 1

_PAINT_TIMEOUT_SECONDS = 0.1
# This is after a key's paint, and before a fast typist's next key.
_COLLECTION_DELAY_SECONDS = 0.07


class BaseApp(App[TcnbrError]):
    """Adapts Textual's `App`. It overrides private members, which is why Textual's version is pinned.

    Args:
        preferences: The theme and the key bindings.
    """

    BINDINGS = [Binding("ctrl+c", "quit", show=False, priority=True)]

    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self.preferences = preferences
        self.animation_level = "none"
        self._has_crashed = False
        self._collection_timer: asyncio.TimerHandle | None = None
        self._input_queue = InputQueue(self, self.is_ready_for_input)
        self.theme = self._select_initial_theme()

    @property
    @override
    def return_code(self) -> int | None:
        """The exit code, or None while the app runs. After a crash, a later `exit` cannot reset it to 0."""
        return CRASH_EXIT_CODE if self._has_crashed else super().return_code

    def is_ready_for_input(self) -> bool:
        """Return whether keys can be handled. Earlier keys stay queued. Every subclass must implement this."""
        raise NotImplementedError

    def start_input_handling(self) -> None:
        """Apply the user's key bindings, start delivering input, and exit on termination signals."""
        self.set_keymap(self.preferences.keys)
        self.run_worker(self._input_queue.dispatch_events())
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            # Signal handlers are unavailable on Windows and outside the main thread.
            with suppress(AttributeError, NotImplementedError, RuntimeError):
                number = getattr(signal, name)
                asyncio.get_running_loop().add_signal_handler(number, partial(self.exit, return_code=128 + number))

    async def wait_until_mounted(self) -> None:
        """Wait until the active screen is mounted, which is when it starts to process messages."""
        mounted = asyncio.Event()
        self.screen.call_later(mounted.set)
        await mounted.wait()

    async def wait_for_paint(self) -> bool:
        """Wait briefly for the next paint, and return whether it happened and left no resize, scroll or message."""
        painted = asyncio.Event()
        self.call_after_refresh(painted.set)
        with suppress(TimeoutError):
            await asyncio.wait_for(painted.wait(), _PAINT_TIMEOUT_SECONDS)
        await asyncio.sleep(0)
        if not (painted.is_set() and self.is_running and self.screen.is_mounted):
            return False
        has_messages = any(node.message_queue_size for node in (self, self.screen, *self.screen.walk_children()))
        # Textual applies a resize and a scroll on timers, even if animations are off.
        return not (has_messages or self._resize_event or self.animator._animations or self.animator._scheduled)

    async def pop_to_root_screen(self) -> None:
        """Close all dialogs and screens above the first screen, without painting the intermediate states."""
        while len(self.screen_stack) > 1:
            await self.pop_screen()

    def get_screen_text(self) -> str:
        """Return the rendered screen, without styles or trailing spaces."""
        # Textual has no public API that renders the screen as text.
        with self._context():
            update: Any = self.screen._compositor.render_update(full=True, screen_stack=self._background_screens)
        return "\n".join("".join(strip.text for strip in line).rstrip() for line in update.strips)

    @override
    def export_screenshot(self, *, title: str | None = None, simplify: bool = True) -> str:
        from tcnbr_tui.ui.views.svg import correct_text_widths, remove_external_resources

        svg = super().export_screenshot(title=title, simplify=simplify)
        return remove_external_resources(correct_text_widths(svg))

    @override
    def get_driver_class(self) -> type[Driver]:
        if sys.platform == "win32":
            return super().get_driver_class()
        from tcnbr_tui.ui.keys.terminal_driver import TerminalDriver

        default_class = super().get_driver_class()
        return TerminalDriver if default_class in TerminalDriver.__bases__ else default_class

    @override
    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.MouseUp) and not self.is_headless:
            self._schedule_garbage_collection()
        if self._is_immediate_quit(event) or not self._input_queue.enqueue_event(event):
            await super().on_event(event)

    @override
    def simulate_key(self, key: str) -> None:
        # A message stops bubbling at its sender, so a key from a dialog would never reach the bindings.
        self.post_message(events.Key(key, None).set_sender(self))

    @override
    def update_styles(self, node: DOMNode, animate: bool = True) -> None:
        # Mounting will style a new widget, and a screen that was popped is never painted again.
        if node is self or any(ancestor in self.screen_stack for ancestor in node.ancestors_with_self):
            super().update_styles(node, animate)

    @override
    def push_screen(self, *arguments: Any, **options: Any) -> Any:
        with self._batch_until_handled():
            return super().push_screen(*arguments, **options)

    @override
    def pop_screen(self) -> AwaitComplete:
        with self._batch_until_handled():
            return super().pop_screen()

    @contextmanager
    def _batch_until_handled(self) -> Iterator[None]:
        """Suspend painting until the callbacks that the block schedules have run. Each of them would repaint."""
        self._begin_batch()
        try:
            yield
        finally:
            self.call_next(self._end_batch)

    @override
    def _end_batch(self) -> None:
        super()._end_batch()
        # Start the paint that the batch has delayed.
        for screen in self.screen_stack:
            screen.check_idle()

    @override
    def panic(self, *renderables: RenderableType) -> None:
        # Textual sets no exit code here, so a crash of its input thread would exit with 0.
        self._has_crashed = True
        super().panic(*renderables)

    @override
    def _fatal_error(self) -> None:
        """Print a plain traceback. Textual's includes all local variables, and thus customer IDs."""
        logger.exception("The app crashed")
        self.panic(Text(traceback.format_exc()))

    def _schedule_garbage_collection(self) -> None:
        if self._collection_timer is not None:
            self._collection_timer.cancel()
        self._collection_timer = asyncio.get_running_loop().call_later(_COLLECTION_DELAY_SECONDS, collect_garbage_early)

    def _is_immediate_quit(self, event: events.Event) -> bool:
        """Return whether `event` is a quit key that must bypass the input queue."""
        if not isinstance(event, events.Key):
            return False
        if event.key == "ctrl+c":
            return True
        return event.key in self.preferences.get_keys("quit") and not self.is_ready_for_input()

    def _select_initial_theme(self) -> str:
        if self.no_color:
            # Without colour, the ANSI themes render black on black.
            for name, theme in BUILTIN_THEMES.items():
                if theme.ansi:
                    self.unregister_theme(name)
        return self.preferences.theme if self.get_theme(self.preferences.theme) else DEFAULT_THEME
