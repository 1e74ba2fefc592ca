"""Runs a program in a 120×40 pseudo-terminal and times its output. POSIX only."""

import os
import re
import select
import signal
import termios
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from time import perf_counter
from typing import Self

import psutil

_MAX_OUTPUT_SECONDS = 120
_RETAINED_OUTPUT_BYTES = 100_000
# A repaint starts with a cursor move. Other output, such as the pointer shape, may arrive much earlier.
_CURSOR_MOVE_PATTERN = re.compile(rb"\x1b\[\d+;\d+H")


class TerminalError(AssertionError):
    """The program crashed, exited, or did not produce the expected output in time."""


class PseudoTerminal:
    """A context manager that starts `command` in a pseudo-terminal, and kills it on exit.

    All timeouts and durations are in seconds, unless their name says otherwise. If `is_controlling` is false, the
    program gets no SIGHUP when the terminal is lost.

    Attributes:
        process: The running program.
        start_time: The `perf_counter` value at launch.
        first_paint_ms: The time from the last `send_keys`, or from the launch, to the start of the next repaint.
    """

    def __init__(self, *command: str, working_directory: str | None = None, is_controlling: bool = True) -> None:
        self._master_fd, self._slave_fd = os.openpty()
        termios.tcsetwinsize(self._slave_fd, (40, 120))
        self._initial_attributes = termios.tcgetattr(self._slave_fd)
        self._output = b""
        self._is_connected = True
        self.start_time = perf_counter()
        self._send_time = self.start_time
        self.first_paint_ms: float | None = None
        environment = os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        # These would override the window's size. `readline` exports them, so pytest's workers inherit them.
        for name in ("COLUMNS", "LINES"):
            environment.pop(name, None)
        # With this as its controlling terminal, the program gets SIGHUP if the calling process is killed.
        attach_terminal = partial(os.login_tty, self._slave_fd) if is_controlling else os.setsid
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self._slave_fd)
        self.process = psutil.Popen(
            command, cwd=working_directory, env=environment, preexec_fn=attach_terminal, **streams
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(psutil.NoSuchProcess):
            self.process.kill()
        self.process.wait()
        self.hang_up()
        os.close(self._slave_fd)

    @property
    def output(self) -> str:
        """The buffered output, including escape sequences."""
        return self._output.decode(errors="replace")

    @property
    def is_restored(self) -> bool:
        """Whether the terminal's attributes are those that it had before the launch."""
        return termios.tcgetattr(self._slave_fd) == self._initial_attributes

    def read_output(self, timeout: float) -> bool:
        """Append the next chunk of output to the buffer, and return whether one arrived within `timeout`."""
        readable, _, _ = select.select([self._master_fd], [], [], timeout)
        if not readable:
            return False
        self._output += os.read(self._master_fd, 1 << 20)
        if self.first_paint_ms is None and _CURSOR_MOVE_PATTERN.search(self._output):
            self.first_paint_ms = 1000 * (perf_counter() - self._send_time)
        return True

    def drain_output(self, duration: float) -> None:
        """Read output for `duration`."""
        deadline = perf_counter() + duration
        while self.read_output(max(deadline - perf_counter(), 0)) and perf_counter() < deadline:
            pass

    def assert_running(self) -> None:
        """Raise `TerminalError` if the program has exited or printed a traceback, which is not a repaint."""
        if self.process.poll() is not None or "Traceback" in self.output:
            raise TerminalError(f"The program ended or crashed. Its last output: {self.output[-2000:]!r}")

    def wait_for_text(self, text: str, timeout: float = 300) -> float:
        """Wait until the output contains `text`, and return the time since the launch."""
        deadline = perf_counter() + timeout
        while text.encode() not in self._output:
            if not self.read_output(0.1):
                self.assert_running()
            if perf_counter() >= deadline:
                raise TerminalError(f"{text!r} did not appear within {timeout} s.")
        elapsed_seconds = perf_counter() - self.start_time
        self.assert_running()
        return elapsed_seconds

    def time_patterns(self, patterns: Mapping[str, str], timeout: float = 300) -> dict[str, float]:
        """Return the milliseconds from the last `send_keys` until the output matches each of `patterns`, by name."""
        times_ms: dict[str, float] = {}
        while missing_names := patterns.keys() - times_ms.keys():
            if not self.read_output(0.1):
                self.assert_running()
            elapsed_seconds = perf_counter() - self._send_time
            if elapsed_seconds >= timeout:
                raise TerminalError(f"{sorted(missing_names)} did not appear within {timeout} s.")
            output = self.output
            times_ms |= {name: 1000 * elapsed_seconds for name in missing_names if re.search(patterns[name], output)}
        return times_ms

    def wait_for_silence(self, duration: float) -> float:
        """Read until there is no output for `duration`, and return the `perf_counter` value of the last output."""
        last_output_time = perf_counter()
        deadline = last_output_time + _MAX_OUTPUT_SECONDS
        while self.read_output(duration):
            last_output_time = perf_counter()
            if last_output_time >= deadline:
                raise TerminalError(f"The program was still writing output after {_MAX_OUTPUT_SECONDS} s.")
        return last_output_time

    def wait_for_exit(self, timeout: float) -> int | None:
        """Return the exit code, or None if the program is still running after `timeout`."""
        deadline = perf_counter() + timeout
        while self.process.poll() is None and perf_counter() < deadline:
            self.read_output(0.05)
        self.drain_output(0.1)
        return self.process.poll()

    def send_keys(self, keys: str, *, clear_output: bool = False) -> None:
        """Call `send_bytes` with `keys` in UTF-8."""
        self.send_bytes(keys.encode(), clear_output=clear_output)

    def send_bytes(self, data: bytes, *, clear_output: bool = False) -> None:
        """Write `data` to the terminal. Unless `clear_output` is true, enough output for a traceback is retained."""
        self._output = b"" if clear_output else self._output[-_RETAINED_OUTPUT_BYTES:]
        self._send_time = perf_counter()
        self.first_paint_ms = None
        os.write(self._master_fd, data)

    def hang_up(self) -> None:
        """Close the terminal, as when its window is closed or its connection is lost."""
        if self._is_connected:
            os.close(self._master_fd)
        self._is_connected = False

    def resize_window(self, width: int, height: int) -> None:
        """Set the terminal's size in cells, and notify the program."""
        termios.tcsetwinsize(self._slave_fd, (height, width))
        with suppress(psutil.NoSuchProcess):
            self.process.send_signal(signal.SIGWINCH)

    def measure_key_latency(
        self, keys: str, silence_seconds: float = 0.1, timeout: float = 30, is_done: Callable[[], object] = lambda: True
    ) -> float:
        """Send `keys`, and return the milliseconds until the last byte of the resulting repaint.

        Args:
            keys: The characters to send.
            silence_seconds: The gap in the output that ends a repaint.
            timeout: The maximum wait for a repaint, and for `is_done`.
            is_done: Returns whether the keys have taken effect. Earlier repaints are treated as placeholders.

        Raises:
            TerminalError: If the timeout expires, or the program exits or crashes.
        """
        press_time = perf_counter()
        self.send_keys(keys, clear_output=True)
        if not self.read_output(timeout):
            raise TerminalError(f"The keys {keys!r} produced no output within {timeout} s.")
        last_output_time = self.wait_for_silence(silence_seconds)
        while not is_done():
            self.assert_running()
            if perf_counter() >= press_time + timeout:
                raise TerminalError(f"The keys {keys!r} did not take effect within {timeout} s.")
            if self.read_output(silence_seconds):
                last_output_time = self.wait_for_silence(silence_seconds)
        self.assert_running()
        return 1000 * (last_output_time - press_time)
