"""Exports the script, a test, the event log, the screen or the model. No file is overwritten without confirmation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from os.path import lexists
from pathlib import Path
from typing import Any

from textual.app import App

from tcnbr_tui.analysis.model_export import generate_program
from tcnbr_tui.errors import OutputError
from tcnbr_tui.files import expand_user_path, write_text
from tcnbr_tui.scripting.assertion_generator import is_test_file_name, save_test_script
from tcnbr_tui.session.cart_session import CartSession
from tcnbr_tui.session.events import NotificationPosted
from tcnbr_tui.session.manager import SessionManager
from tcnbr_tui.ui.dialogs.menu import Menu, MenuItem
from tcnbr_tui.ui.dialogs.prompt import Prompt

_TEST_STEM = "test_cart"
_SCREENSHOT_LABEL = "The screen as SVG"


@dataclass(frozen=True)
class ExportFormat:
    """A type of file that the user can export.

    Attributes:
        label: The text in the export menu.
        suffix: The file name extension, including the dot.
        write: Writes the file on the command thread. Its arguments are the session, the output path, and whether
            an existing file may be overwritten.
        stem: The default file name, without `suffix`.
    """

    label: str
    suffix: str
    write: Callable[[CartSession, Path, bool], None]
    stem: str = "cart"


def create_export_menu(take_screenshot: Callable[[], str], on_select: Callable[[ExportFormat], object]) -> Menu:
    """Return the menu of export formats.

    Args:
        take_screenshot: Returns the screen as SVG. It is called after the menu has closed, if SVG is selected.
        on_select: Called with the selected format.
    """

    def create_item(export_format: ExportFormat) -> MenuItem:
        return MenuItem(export_format.label, partial(on_select, export_format))

    def select_screenshot() -> object:
        return on_select(ExportFormat(_SCREENSHOT_LABEL, ".svg", partial(_write_screenshot, svg=take_screenshot())))

    items = [
        create_item(ExportFormat("A script of what was done, to replay or submit", ".tcnbr", _write_script)),
        create_item(ExportFormat("The event log as CSV", ".csv", partial(_write_event_log, as_csv=True))),
        create_item(ExportFormat("The event log as JSON Lines", ".jsonl", partial(_write_event_log, as_csv=False))),
        MenuItem(_SCREENSHOT_LABEL, select_screenshot),
        create_item(ExportFormat("The model as a CP-SAT program", ".py", _write_program)),
        create_item(
            ExportFormat("A test for pytest: the script with assertions", ".tcnbr", _write_test_script, _TEST_STEM)
        ),
    ]
    return Menu("Save", items)


class FileExporter:
    """Prompts for a local path, confirms any overwrite, and writes the session of `manager` in `export_format`."""

    def __init__(self, app: App[Any], manager: SessionManager, export_format: ExportFormat) -> None:
        self._app = app
        self._manager = manager
        self._export_format = export_format

    async def prompt_for_path(self) -> None:
        """Open the prompt, with an unused file name as its default."""
        default_name = _find_unused_name(self._export_format.stem, self._export_format.suffix)
        prompt = Prompt(self._export_format.label, _describe_working_directory(), self._submit_path, default_name)
        await self._app.push_screen(prompt)

    def _submit_path(self, name: str) -> None:
        try:
            path = expand_user_path(name)
            if path.is_dir():
                raise OutputError(f"{path} is a directory.")
            if not path.parent.is_dir():
                raise OutputError(f"The directory {path.parent} does not exist.")
            path_exists = path.exists()
        except (OSError, ValueError) as error:
            raise OutputError(f"Invalid file name: {getattr(error, 'strerror', error)}.") from error
        if self._export_format.stem == _TEST_STEM and not is_test_file_name(path.name):
            raise OutputError(f"pytest collects only files named test_*.tcnbr, not {path.name}.")
        if not path_exists:
            self._schedule_write(path, overwrite=False)
            return
        items = [
            MenuItem("Keep it, and choose another name", self.prompt_for_path),
            MenuItem("Replace it", partial(self._schedule_write, path, overwrite=True)),
        ]
        self._app.call_later(self._app.push_screen, Menu(f"{path.name} exists", items))

    def _schedule_write(self, path: Path, *, overwrite: bool) -> None:
        """Queue the write behind any pending commands, so that the file includes them."""
        manager = self._manager

        def write_file() -> None:
            self._export_format.write(manager.active_session, path, overwrite)
            manager.publish_event(NotificationPosted(f"Saved {path}"))

        manager.submit_job(write_file)


def _write_script(session: CartSession, path: Path, overwrite: bool) -> None:
    session.recording.save_script(path, overwrite=overwrite)


def _write_test_script(session: CartSession, path: Path, overwrite: bool) -> None:
    save_test_script(session.recording, session.engine.store, path, overwrite=overwrite)


def _write_event_log(session: CartSession, path: Path, overwrite: bool, *, as_csv: bool) -> None:
    session.recording.save_event_log(path, as_csv=as_csv, overwrite=overwrite)


def _write_screenshot(session: CartSession, path: Path, overwrite: bool, *, svg: str) -> None:
    write_text(path, svg, overwrite=overwrite)


def _write_program(session: CartSession, path: Path, overwrite: bool) -> None:
    write_text(path, generate_program(session.engine, session.cart.state), overwrite=overwrite)


def _describe_working_directory() -> str:
    try:
        return f"In {Path.cwd()}"
    except OSError:
        return "The working directory no longer exists, so enter an absolute path."


def _find_unused_name(stem: str, suffix: str) -> str:
    name = f"{stem}{suffix}"
    number = 1
    # Unlike `Path.exists`, `lexists` does not raise in an unreadable directory.
    while lexists(name):
        number += 1
        name = f"{stem}-{number}{suffix}"
    return name
