"""Runs the real app without a terminal."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from rich.cells import cell_len
from textual import events
from textual.css.model import RuleSet
from textual.geometry import Size
from textual.keys import key_to_character

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.lessons.loader import Lesson
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.state import State
from tcnbr_tui.ui.app import LaunchOptions, TcnbrApp
from tcnbr_tui.ui.keys.preferences import load_preferences
from tcnbr_tui.ui.launch import create_local_app

_PARSED_RULES: dict[tuple[object, ...], list[RuleSet]] = {}


class AppDriver:
    """Sends input to a running app and reads its screen."""

    def __init__(self, app: TcnbrApp) -> None:
        self.app = app
        self._gesture_count = 0

    @property
    def state(self) -> State:
        """The cart state that the screen displays."""
        return self.app.live_screen.current_view.state

    @property
    def screen_text(self) -> str:
        """The rendered screen, without styles or trailing spaces."""
        return self.app.get_screen_text()

    @property
    def message(self) -> str:
        """The transient message that the app displays, or ""."""
        return self.app.message

    @property
    def autosave_paths(self) -> list[Path]:
        """The recordings that the app has written, oldest first."""
        return self.app.policy.session_policy.autosave_paths

    def send_keys(self, *keys: str) -> None:
        """Post `keys` in one burst, as a terminal would, without waiting for their effects."""
        for key in keys:
            character = "-" if key == "minus" else key_to_character(key)
            self.app.post_message(events.Key(key, character))

    async def press_keys(self, *keys: str) -> None:
        """Send `keys` and wait until the app is idle."""
        self.send_keys(*keys)
        await self.app.wait_until_idle()

    async def type_text(self, text: str, *keys: str) -> None:
        """Send each character of `text`, followed by `keys`, and wait until the app is idle."""
        await self.press_keys(*text, *keys)

    def send_resize(self, width: int, height: int) -> None:
        """Resize the terminal without waiting. The pilot's method would wait until the process uses no CPU."""
        size = Size(width, height)
        self.app._driver._size = size
        self.app.post_message(events.Resize(size, size))

    async def resize_terminal(self, width: int, height: int) -> None:
        """Resize the terminal, and wait until the app is idle."""
        self.send_resize(width, height)
        await self.app.wait_until_idle()

    def find_text(self, text: str) -> tuple[int, int]:
        """Return the column and the row of the first occurrence of `text` on the screen."""
        for row, line in enumerate(self.screen_text.splitlines()):
            if text in line:
                return cell_len(line[: line.index(text)]), row
        raise AssertionError(f"{text!r} is not on the screen:\n{self.screen_text}")

    async def click_text(self, text: str, times: int = 1) -> None:
        """Click the first occurrence of `text` on the screen, and wait until the app is idle."""
        position = self.find_text(text)
        await self.send_gesture(*[(events.MouseDown, position), (events.MouseUp, position)] * times)

    async def drag_mouse(self, start: tuple[int, int], end: tuple[int, int]) -> None:
        """Drag from the screen position `start` to `end`, and wait until the app is idle."""
        for event_type, position in ((events.MouseDown, start), (events.MouseMove, end), (events.MouseUp, end)):
            await self.send_gesture((event_type, position))

    async def send_gesture(self, *steps: tuple[type[events.MouseEvent], tuple[int, int]]) -> None:
        """Post mouse events in one burst, and wait until the app is idle. Two gestures never form a double click."""
        self._gesture_count += 1
        for event_type, position in steps:
            event = create_mouse_event(event_type, *position)
            event.time += self._gesture_count
            self.app.post_message(event)
        await self.app.wait_until_idle()


def create_mouse_event(event_type: type[events.MouseEvent], x: int, y: int) -> events.MouseEvent:
    """Return a left-button event of `event_type` at the screen position (`x`, `y`)."""
    return event_type(None, x, y, 0, 0, button=1, shift=False, meta=False, ctrl=False, screen_x=x, screen_y=y)


@asynccontextmanager
async def run_test_app(
    store: Store | None,
    user: str | None = "12345",
    trip: str | None = "3",
    size: tuple[int, int] = (120, 40),
    lesson: Lesson | None = None,
    data: DataSettings | None = None,
    **settings: object,
) -> AsyncIterator[AppDriver]:
    """Run a local app, and yield a driver once the first screen is painted.

    `size` is the terminal's width and height, and `settings` are option values. The scorer defaults to `blend`,
    which is fast. The other arguments are those of `LaunchOptions`.
    """
    cart_settings = Settings().replace_values({"scorer": "blend", **settings})
    options = LaunchOptions(data or DataSettings(), cart_settings, user=user, trip=trip, lesson=lesson, store=store)
    app = create_local_app(options, load_preferences())
    _share_parsed_styles(app)
    async with app.run_test(size=size):
        await app.wait_until_idle()
        yield AppDriver(app)


def _share_parsed_styles(app: TcnbrApp) -> None:
    """Reuse the CSS rules that earlier apps parsed under the same theme. Parsing takes a sixth of a start."""
    stylesheet = app.stylesheet
    parse_rules = stylesheet._parse_rules

    def parse_rules_once(css: str, **options: Any) -> list[RuleSet]:
        cache_key = (css, *options.values(), *stylesheet._variables.values())
        if cache_key not in _PARSED_RULES:
            _PARSED_RULES[cache_key] = parse_rules(css, **options)
        return _PARSED_RULES[cache_key]

    stylesheet._parse_rules = parse_rules_once
