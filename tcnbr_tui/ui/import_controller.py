"""Opens an ambiguous data file, with the choice that is saved for it or else through the import dialog."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from textual.app import App

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.ambiguity import AmbiguousDataError
from tcnbr_tui.errors import DataError, OutputError, TcnbrError
from tcnbr_tui.session.events import NotificationPosted
from tcnbr_tui.session.manager import SessionManager
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.ui.dialogs.base import Dialog

if TYPE_CHECKING:
    from tcnbr_tui.ui.dialogs.data_import import ImportDialog


class ImportController:
    """Starts the session with the chosen dataset options, so that its recording states them.

    Args:
        app: Displays the dialog.
        manager: Opens the data.
        data: The dataset options that the user passed.
        settings: The cart's initial settings.
        open_initial_cart: Called on the command thread once the session has started.
    """

    def __init__(
        self,
        app: App[Any],
        manager: SessionManager,
        data: DataSettings,
        settings: Settings,
        open_initial_cart: Callable[[], None],
    ) -> None:
        self._app = app
        self._manager = manager
        self._original_data = data
        self._settings = settings
        self._open_initial_cart = open_initial_cart
        self._first_error: AmbiguousDataError | None = None
        self._dialog: ImportDialog | None = None

    @property
    def was_ambiguous(self) -> bool:
        """Whether the options that the user passed left a question open."""
        return self._first_error is not None

    def handle_error(self, error: TcnbrError) -> bool:
        """Take over from a first attempt to open the data that failed with `error`.

        Returns:
            False if `error` is no open question, in which case the caller must report it.
        """
        if self.was_ambiguous or not isinstance(error, AmbiguousDataError):
            return False
        self._first_error = error
        self._manager.submit_job(self._open_with_saved_choices)
        return True

    async def show_dialog(self) -> None:
        """Open the import dialog at the first question."""
        from tcnbr_tui.session.data_import import ImportStep
        from tcnbr_tui.ui.dialogs.data_import import ImportDialog

        def open_data(data: DataSettings) -> None:
            self._manager.submit_job(partial(self._open_chosen_data, data))

        first_step = ImportStep(self._original_data, self._first_error)
        self._dialog = ImportDialog(self._manager, first_step, open_data, self._cancel_import)
        await self._app.push_screen(self._dialog)

    def _cancel_import(self) -> None:
        if self._manager.session is None:
            self._app.exit(self._first_error)
        else:
            self._app.post_message(Dialog.Cancelled())

    def _open_with_saved_choices(self) -> None:
        """Command thread only."""
        from tcnbr_tui.dataset.import_choices import load_choices

        data = load_choices(self._original_data)
        if data is not None:
            # The file may have changed so that the choice no longer fits.
            with suppress(DataError):
                self._manager.start_session(data, self._settings)
        if data is None or self._manager.session is None:
            self._app.call_later(self.show_dialog)
        else:
            self._finish_import(data, "Read with the remembered choice, which the first menu can change")

    def _open_chosen_data(self, data: DataSettings) -> None:
        """Command thread only."""
        from tcnbr_tui.dataset.import_choices import save_choices

        assert self._dialog is not None
        try:
            self._manager.start_session(data, self._settings)
        except DataError as error:
            # The preview of a large file covers only a sample.
            self._dialog.call_later(self._dialog.add_step, data, error)
            return
        try:
            save_choices(self._original_data, data)
        except (DataError, OutputError) as error:
            self._finish_import(data, f"{error} The choice is not remembered")
        else:
            self._finish_import(data, "The choice is remembered")

    def _finish_import(self, data: DataSettings, notice: str) -> None:
        from tcnbr_tui.dataset.preview import format_command_line

        self._manager.publish_event(NotificationPosted(f"{notice}: {format_command_line(data)}"))
        self._open_initial_cart()
