"""Textual's POSIX terminal driver, made to survive invalid input and to exit when the terminal is lost."""

import os
import select
import signal
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any, TextIO, cast

from textual import constants
from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver
from typing_extensions import override

from tcnbr_tui.ui.keys.decoder import DEFAULT_ESCAPE_TIMEOUT, InputDecoder

_POLL_INTERVAL_SECONDS = 0.1
_READ_SIZE = 4096
_OUTPUT_DESCRIPTORS = (1, 2)


class TerminalDriver(LinuxDriver):
    """Reads input through an `InputDecoder`, and treats the end of input like SIGHUP."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._file = cast(Any, _ErrorSuppressingWriter(cast(TextIO, self._file)))

    @override
    def run_input_thread(self) -> None:
        parser = XTermParser(self._debug)
        decoder = InputDecoder(constants.ESCAPE_DELAY if "ESCDELAY" in os.environ else DEFAULT_ESCAPE_TIMEOUT)
        while not self.exit_event.is_set():
            try:
                text = self._read_text(decoder)
            except (EOFError, OSError):
                self._app.call_later(self._app.exit, return_code=128 + signal.SIGHUP)
                return
            # The parser takes an empty string for the end of input.
            for message in parser.feed(text) if text else parser.tick():
                self.process_message(message)

    @override
    def close(self) -> None:
        super().close()
        if self.input_tty and not os.isatty(self.fileno):
            # The terminal is lost, so any later write would raise and replace the exit code.
            with Path(os.devnull).open("wb") as null_device:
                for descriptor in _OUTPUT_DESCRIPTORS:
                    os.dup2(null_device.fileno(), descriptor)

    def _read_text(self, decoder: InputDecoder) -> str:
        """Return the next input, or "" after a timeout. Raise `EOFError` or `OSError` if the terminal is lost."""
        timeout = _POLL_INTERVAL_SECONDS if decoder.deadline is None else max(decoder.deadline - monotonic(), 0)
        readable, _, _ = select.select([self.fileno], [], [], timeout)
        if not readable:
            return decoder.flush_expired(monotonic())
        data = os.read(self.fileno, _READ_SIZE)
        if not data:
            raise EOFError
        return decoder.decode_bytes(data, monotonic())


class _ErrorSuppressingWriter:
    """Ignores write errors, which would end Textual's writer thread and then block the app on its full queue."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def write(self, text: str) -> None:
        with suppress(OSError):
            self._file.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._file.flush()
