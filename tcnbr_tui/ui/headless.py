"""Runs a script in the real app without a terminal, for `replay --ui`."""

import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from textual.pilot import Pilot

from tcnbr_tui.dataset.store import Store
from tcnbr_tui.scripting.instructions import Show
from tcnbr_tui.scripting.loader import Script
from tcnbr_tui.scripting.runner import ScriptEvent, execute_script
from tcnbr_tui.simulation.commands import Command
from tcnbr_tui.simulation.state import State
from tcnbr_tui.ui.app import LaunchOptions, TcnbrApp
from tcnbr_tui.ui.keys.preferences import Preferences
from tcnbr_tui.ui.launch import create_local_app

HEADLESS_SIZE = (120, 40)


def run_script_in_app(
    store: Store, script: Script, write_events: Callable[[Iterable[ScriptEvent]], None], *, overwrite: bool
) -> None:
    """Execute `script` through a headless app.

    Args:
        store: The open dataset.
        script: The script to execute.
        write_events: Called once, on a separate thread, with a lazy iterable of the directives and of the states
            that the screen displays.
        overwrite: Whether a `screenshot` line may replace an existing file.

    Raises:
        TcnbrError: If a line of the script fails.
        SystemExit: If the app crashed or received a signal.
    """
    options = LaunchOptions(script.data, script.settings, store=store, is_scripted=True, overwrite=overwrite)
    app = create_local_app(options, Preferences())
    errors: list[BaseException] = []

    def run_driver() -> None:
        try:
            write_events(_AppDriver(app).execute_script(script))
        except BaseException as error:  # noqa: BLE001 - raised again on the main thread.
            errors.append(error)
        finally:
            app.call_later(app.exit)

    async def start_driver(pilot: Pilot[object]) -> None:
        await app.wait_until_idle()
        threading.Thread(target=run_driver, name="script-driver", daemon=True).start()

    app.run(headless=True, size=HEADLESS_SIZE, auto_pilot=start_driver)
    if app.return_code:
        raise SystemExit(app.return_code)
    if errors:
        raise errors[0]


class _AppDriver:
    """The `ScreenDriver` of a running app. Its methods must be called from a thread other than the UI thread."""

    def __init__(self, app: TcnbrApp) -> None:
        self._app = app
        self._call_on_ui_thread: Callable[..., Any] = app.call_from_thread

    def execute_script(self, script: Script) -> Iterator[ScriptEvent]:
        return execute_script(script.lines, self._app.manager.active_session.cart, self._apply_command, screen=self)

    def show_screen(self, instruction: Show) -> None:
        self._call_on_ui_thread(self._app.navigate_to, instruction.screen, instruction.target)

    def write_screenshot(self, path: str) -> None:
        self._call_on_ui_thread(self._app.write_screenshot, Path(path))

    def get_text(self) -> str:
        self._call_on_ui_thread(self._app.wait_until_idle)
        return self._call_on_ui_thread(self._app.get_screen_text)

    def _apply_command(self, command: Command) -> State:
        app = self._app
        app.last_error = None
        app.manager.submit_command(command)
        self._call_on_ui_thread(app.wait_until_idle, include_analyses=False)
        if app.last_error is not None:
            raise app.last_error
        return app.live_screen.current_view.state
