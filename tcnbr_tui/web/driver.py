"""The worker's end of Textual's web driver protocol, for an app that outlives a browser connection."""

from contextlib import suppress

from textual.drivers.web_driver import WebDriver
from textual.events import Event
from typing_extensions import override

from tcnbr_tui.web.connection import ConnectionParams, MetaPacketType

# The modes that WebDriver enables at start-up: alternate screen, mouse reporting, hidden cursor and bracketed paste.
_TERMINAL_MODE_SEQUENCE = "\x1b[?1049h\x1b[?1000h\x1b[?1003h\x1b[?1015h\x1b[?1006h\x1b[?25l\x1b[?2004h"
_INPUT_POLL_TIMEOUT_SECONDS = 5


class BrowserAttached(Event):
    """A browser has connected to the running app. Its terminal is blank and in the default modes."""

    def __init__(self, params: ConnectionParams) -> None:
        super().__init__()
        self.params = params


class InputRejected(Event):
    """The server has dropped some of the client's input, for `reason`."""

    def __init__(self, reason: str) -> None:
        super().__init__()
        self.reason = reason


class InputClosed(Event):
    """The server has closed the worker's input, to terminate it or because the server itself has exited."""


class BrowserDriver(WebDriver):
    """A `WebDriver` that supports reconnection and downloads, and tolerates the loss of the server."""

    def restore_terminal_modes(self) -> None:
        """Enable the start-up terminal modes again, for a newly connected browser."""
        self.write(_TERMINAL_MODE_SEQUENCE)

    def request_download(self, file_name: str) -> None:
        """Ask the browser to fetch `file_name` from the session's download directory."""
        self.write_meta({"type": MetaPacketType.DOWNLOAD, "name": file_name})

    @override
    def on_meta(self, packet_type: str, payload: dict[str, object]) -> None:
        """Turn this project's packets into events, and delegate all other packets."""
        if packet_type == MetaPacketType.ATTACH:
            params = ConnectionParams.from_json(str(payload["params"]))
            width, height = params.terminal_size
            super().on_meta("resize", {"width": width, "height": height})
            self._app.post_message(BrowserAttached(params))
        elif packet_type == MetaPacketType.INPUT_REJECTED:
            self._app.post_message(InputRejected(str(payload["reason"])))
        else:
            super().on_meta(packet_type, payload)

    @override
    def run_input_thread(self) -> None:
        """Process input until end-of-file, then post `InputClosed`."""
        # The default timeout wakes this thread ten times a second to detect a lone ESC, which the server already does.
        self._input_reader.timeout = _INPUT_POLL_TIMEOUT_SECONDS
        super().run_input_thread()
        # The event loop is closed if the app has already exited.
        with suppress(RuntimeError):
            self._app.post_message(InputClosed())

    @override
    def write(self, data: str) -> None:
        """Write terminal output, or discard it if the server has exited."""
        with suppress(OSError):
            super().write(data)

    @override
    def write_meta(self, data: dict[str, object]) -> None:
        """Write a metadata packet, or discard it if the server has exited."""
        with suppress(OSError):
            super().write_meta(data)
