"""Sends a seeded random sequence of keys, mouse events and resizes to the app."""

import asyncio
import random
from collections import Counter
from contextlib import suppress
from pathlib import Path
from unittest import mock

from textual import events

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.scripting.loader import parse_script, prepare_script
from tcnbr_tui.scripting.runner import execute_script
from tcnbr_tui.simulation.cart import LiveCart
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.state import State
from tcnbr_tui.ui.app import TcnbrApp
from tcnbr_tui.ui.keys.actions import ACTIONS_BY_ID
from tcnbr_tui.ui.registry import SCREENS
from testkit.app_driver import AppDriver, create_mouse_event, run_test_app

_ACTION_KEYS = [key for action in ACTIONS_BY_ID.values() if action.id != "quit" for key in action.keys.split(",")]
_FREQUENT_KEYS = ["space", "escape", "enter", "down"]
_NAVIGATION_KEYS = ["up", "tab", "shift+tab", "home", "end", "pagedown", "ctrl+p", "0", "g", "M", "s"]
_IMPORT_KEYS = ["up", "down", "down", "tab", "tab", "enter", "escape", "end", "pagedown", "pageup"]
_KEYS = _ACTION_KEYS + _FREQUENT_KEYS * 4 + _NAVIGATION_KEYS
_COMMON_SIZES = [(42, 36), (42, 18), (80, 24), (120, 40), (200, 55)]
_DIALOG_CLASS_NAMES = ["HelpDialog", "Menu", "Prompt", "SearchDialog", "SettingsDialog"]
_MIN_WIDE_WIDTH = 72
_IDLE_TIMEOUT_SECONDS = 120
_MAX_ANALYSIS_SECONDS = 10

Coverage = Counter[tuple[str, bool]]
"""Input counts by the class name of the top screen, and by whether the terminal was narrow."""


async def run_ui_fuzzer(
    store: Store, seed: int, event_count: int, output_directory: Path, **options: object
) -> Coverage:
    """Fuzz the app, then assert that replaying its recording gives the state that it displayed.

    Args:
        store: The Ta-Feng dataset.
        seed: The seed of the input sequence.
        event_count: The number of random inputs.
        output_directory: Where to write the recording, and any file that the app exports.
        **options: Arguments of `run_test_app`.

    Returns:
        The number of inputs that each class of screen or dialog received, in narrow and in wider terminals.
    """
    script_path = output_directory / "fuzzer.tcnbr"
    async with run_test_app(store, scorer="learned", **options) as driver:
        app = driver.app
        # Quitting from the footer or the command palette would end the run early.
        app.action_quit = lambda: None
        coverage = await _send_random_inputs(driver, random.Random(seed), _KEYS, event_count, output_directory)
        app.player.stop()
        await app.wait_until_idle(include_analyses=False)
        app.manager.active_session.recording.save_script(script_path, overwrite=True)
        displayed_state = driver.state
        # A lesson may have opened another dataset.
        final_store = app.live_screen.store
    assert _replay_script(final_store, script_path) == displayed_state
    return coverage


def find_unreached_screens(coverage: Coverage) -> list[str]:
    """Return each screen and dialog that received no input in a narrow terminal, or none in a wider one."""
    class_names = [*(definition.class_path.partition(":")[2] for definition in SCREENS.values()), *_DIALOG_CLASS_NAMES]
    return [
        f"{name} ({'narrow' if is_narrow else 'wide'})"
        for name in class_names
        for is_narrow in (True, False)
        if not coverage[name, is_narrow]
    ]


async def run_import_fuzzer(data: DataSettings, seed: int, event_count: int, output_directory: Path) -> None:
    """Fuzz the import dialog of the ambiguous `data`. The other arguments are those of `run_ui_fuzzer`."""
    async with run_test_app(None, None, None, size=_COMMON_SIZES[0], data=data) as driver:
        dialog = driver.app.screen
        # Opening the data or cancelling the import would end the run early.
        dialog._open_data = lambda settings: dialog.add_step(settings, None)
        dialog.close_if_active = lambda: False
        await _send_random_inputs(driver, random.Random(seed), _IMPORT_KEYS, event_count, output_directory)


async def _send_random_inputs(
    driver: AppDriver, rng: random.Random, keys: list[str], event_count: int, output_directory: Path
) -> Coverage:
    app = driver.app
    coverage: Coverage = Counter()

    def confine_path(name: str) -> Path:
        # Random keys can type an absolute path into the export prompt.
        return output_directory / Path(name).name

    with mock.patch("tcnbr_tui.ui.dialogs.export.expand_user_path", confine_path):
        for _ in range(event_count):
            coverage[type(app.screen).__name__, app.size.width < _MIN_WIDE_WIDTH] += 1
            _send_random_input(driver, rng, keys)
            if rng.random() < 0.3:
                await asyncio.wait_for(app.wait_until_idle(include_analyses=False), _IDLE_TIMEOUT_SECONDS)
                if rng.random() < 0.1:
                    # With a slow solver, an analysis can rightly take minutes.
                    with suppress(TimeoutError):
                        await asyncio.wait_for(app.wait_until_idle(), _MAX_ANALYSIS_SECONDS)
            assert app.is_running
        await app.wait_until_idle(include_analyses=False)
    return coverage


def _send_random_input(driver: AppDriver, rng: random.Random, keys: list[str]) -> None:
    sample = rng.random()
    if sample < 0.1 and driver.app.screen.is_modal:
        # Otherwise the dialogs, which ignore most keys, would receive most of the input.
        driver.send_keys("escape")
    elif sample < 0.75:
        driver.send_keys(rng.choice(keys))
    elif sample < 0.96:
        _send_random_mouse_events(driver.app, rng)
    else:
        random_size = (rng.randint(1, 90), rng.randint(1, 30))
        driver.send_resize(*rng.choice([*_COMMON_SIZES, random_size]))


def _send_random_mouse_events(app: TcnbrApp, rng: random.Random) -> None:
    """Send a click, a double click, a drag or a scroll at a random position."""
    x = rng.randrange(app.size.width)
    y, other_y = rng.choices(range(app.size.height), k=2)
    clicks = [(events.MouseDown, y), (events.MouseUp, y)] * rng.randint(1, 2)
    drag = [(events.MouseDown, y), (events.MouseMove, other_y), (events.MouseUp, other_y)]
    for event_type, row in rng.choice([clicks, clicks, drag, [(events.MouseScrollDown, y)]]):
        app.post_message(create_mouse_event(event_type, x, row))


def _replay_script(store: Store, script_path: Path) -> State:
    script = prepare_script(parse_script(script_path.read_text(encoding="utf-8"), script_path.name), Settings())
    script_events = execute_script(script.lines, LiveCart(Engine(store), script.settings))
    return [event for event in script_events if isinstance(event, State)][-1]
