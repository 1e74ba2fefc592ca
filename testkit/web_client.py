"""Runs a real `tcnbr-tui serve` on loopback, with clients that use the same protocol as its page."""

import asyncio
import json
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from tempfile import TemporaryFile
from typing import Any, Self

import aiohttp
import psutil
import pyte

from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.ui.dialogs.option_groups import group_applicable_options

ESCAPE = "\x1b"
ENTER = "\r"
UP = "\x1b[A"
DOWN = "\x1b[B"
PAGE_DOWN = "\x1b[6~"
CTRL_U = "\x15"
LEAVE_LESSON_KEYS = (ESCAPE, DOWN, ENTER)
F12 = "\x1b[24~"

_EXIT_TIMEOUT_SECONDS = 30
_STYLE_SEQUENCE_PATTERN = re.compile(rb"\x1b\[[0-9;]*m")
_RESUME_CODE_PATTERN = re.compile(r'id="resume-code">([\w-]+)<')


class WebTestError(AssertionError):
    """The server did not behave as a test or a benchmark requires."""


class ServerProcess:
    """A running server on a free port. As a context manager, it stops the server and its descendants on exit.

    Attributes:
        process: The server process.
        url: The URL that the server printed, including the access token.
    """

    def __init__(self, *options: object, command: tuple[str, ...] = ("-m", "tcnbr_tui"), **popen_options: Any) -> None:
        """Start the server, and wait until it prints its URL.

        Args:
            *options: The arguments of `tcnbr-tui serve`.
            command: The interpreter arguments that run `tcnbr-tui`.
            **popen_options: Passed to `psutil.Popen`.
        """
        self._stderr_file = TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115 - readable after the server exits.
        arguments = [sys.executable, *command, "serve", "--port", "0", *map(str, options)]
        self.process = psutil.Popen(
            arguments, stdout=subprocess.PIPE, stderr=self._stderr_file, text=True, **popen_options
        )
        self.url: str = self.process.stdout.readline().strip()
        if not self.url.startswith("http://"):
            raise WebTestError(f"The server did not start: {self.url or self.stderr_text}")

    @property
    def stderr_text(self) -> str:
        """All that the server and its workers have written to standard error."""
        self._stderr_file.seek(0)
        return self._stderr_file.read()

    def list_processes(self) -> list[psutil.Process]:
        """Return the server process, followed by all of its descendants."""
        return [self.process, *self.process.children(recursive=True)]

    def kill(self, *, includes_workers: bool) -> None:
        """Send SIGKILL to the server, and optionally to its descendants, and wait until the server has exited."""
        for process in self.list_processes() if includes_workers else [self.process]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait(_EXIT_TIMEOUT_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(psutil.NoSuchProcess):
            processes = self.list_processes()
            self.process.send_signal(signal.SIGTERM)
            _, surviving_processes = psutil.wait_procs(processes, _EXIT_TIMEOUT_SECONDS)
            for process in surviving_processes:
                process.kill()
        self.process.stdout.close()


def build_setting_keys(option_name: str) -> list[str]:
    """Return the keys that open the settings dialog on `option_name`, in the default mode and shopper."""
    groups = group_applicable_options(Settings().format_values())
    option_names = [name for names in groups.values() for name in names]
    return ["s", *["\t"] * option_names.index(option_name)]


def build_limited_command(soft_limit: int, hard_limit: int) -> tuple[str, ...]:
    """Return a `command` for `ServerProcess` that first sets the limits of file descriptors."""
    set_limits = f"import resource; resource.setrlimit(resource.RLIMIT_NOFILE, ({soft_limit}, {hard_limit}))"
    return "-c", f"{set_limits}; from tcnbr_tui.cli import main; raise SystemExit(main())"


class ScreenEmulator:
    """Converts a growing stream of terminal output to the lines of text on the screen."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self._consumed_byte_count = 0
        self._lines = [""] * self._screen.lines

    def render_lines(self, output: bytes) -> list[str]:
        """Return the screen after `output`, which must extend the `output` of the previous call."""
        screen = self._screen
        # Styles are three quarters of the output, and pyte parses it one character at a time.
        self._stream.feed(_STYLE_SEQUENCE_PATTERN.sub(b"", output[self._consumed_byte_count :]))
        self._consumed_byte_count = len(output)
        while screen.dirty:
            row = screen.dirty.pop()
            cells = screen.buffer[row]
            self._lines[row] = "".join([cells[column].data for column in range(screen.columns)])
        return list(self._lines)


class WebTestClient:
    """A browser substitute with its own cookie jar.

    Attributes:
        url: The server's URL, including the access token.
        size: The width and height of the terminal.
        http: The HTTP session that holds the cookies.
        websocket: The most recent connection.
        output: The terminal output received on that connection.
        close_reason: The reason with which that connection closed, or None while it is open.
        downloads: The file name of each download that the server has announced.
    """

    websocket: aiohttp.ClientWebSocketResponse

    def __init__(self, url: str, size: tuple[int, int] = (120, 40)) -> None:
        self.url = url
        self.size = size
        # By default, a cookie jar ignores cookies from an IP address.
        self.http = aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True))
        self.output = b""
        self.close_reason: str | None = None
        self.downloads: list[str] = []
        self._emulator: ScreenEmulator | None = None
        self._message_received = asyncio.Event()
        self._receiver_task: asyncio.Task[None] | None = None

    @property
    def screen_text(self) -> str:
        """The text on the screen. Emulation runs only on access, so it does not slow a benchmark's clients."""
        if self._emulator is None:
            self._emulator = ScreenEmulator(self.size)
        return "\n".join(self._emulator.render_lines(self.output))

    async def fetch_path(self, path: str) -> tuple[int, str]:
        """Send a GET request for `path`, relative to `url`, and return the status and body."""
        async with self.http.get(self.url + path) as response:
            return response.status, await response.text()

    async def submit_name(self, name: str) -> int:
        """Post the name form, and return the final status."""
        async with self.http.post(self.url, data={"name": name}) as response:
            return response.status

    async def submit_resume_code(self, code: str) -> int:
        """Post the resume form, and return the final status."""
        async with self.http.post(f"{self.url}resume", data={"code": code}) as response:
            return response.status

    async def fetch_resume_code(self) -> str:
        """Return the resume code that the page shows."""
        _, html = await self.fetch_path("")
        match = _RESUME_CODE_PATTERN.search(html)
        if match is None:
            raise WebTestError(f"The page shows no resume code:\n{html}")
        return match[1]

    async def load_page(self, query: str = "") -> None:
        """Request the page and open its WebSocket, as a browser does."""
        async with self.http.get(f"{self.url}?{query}") as response:
            if not response.ok:
                raise WebTestError(f"The page returned status {response.status}: {await response.text()}")
        await self.connect(query)

    async def connect(self, query: str = "") -> None:
        """Open a new WebSocket, closing the previous one and discarding its output."""
        await self.disconnect()
        self.output = b""
        self.close_reason = None
        self._emulator = None
        width, height = self.size
        websocket_url = f"{self.url}socket?width={width}&height={height}&{query}"
        self.websocket = await self.http.ws_connect(websocket_url, compress=15)
        self._receiver_task = asyncio.create_task(self._receive_messages())

    async def disconnect(self) -> None:
        """Close the WebSocket, if any, and keep the cookies."""
        if self._receiver_task is not None:
            await self.websocket.close()
            await self._receiver_task

    async def close(self) -> None:
        """Close the WebSocket and the HTTP session."""
        await self.disconnect()
        await self.http.close()

    async def send_keys(self, *keys: str) -> None:
        """Send each key sequence as a message of its own."""
        for key in keys:
            await self.websocket.send_json(["stdin", key])

    async def send_resize(self, width: int, height: int) -> None:
        """Report a new terminal size to the server."""
        await self.websocket.send_json(["resize", {"width": width, "height": height}])

    async def wait_until(self, predicate: Callable[[], object], timeout: float = 60) -> bool:
        """Wait until `predicate` is true, the WebSocket closes or `timeout` seconds pass. Return its final value."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while not predicate() and self.close_reason is None:
                    self._message_received.clear()
                    await self._message_received.wait()
        return bool(predicate())

    async def wait_for_text(self, *texts: str, excluded_text: str | None = None) -> None:
        """Wait until the screen shows all of `texts` at once and not `excluded_text`, and fail otherwise."""

        def is_displayed() -> bool:
            screen_text = self.screen_text
            is_excluded = excluded_text is not None and excluded_text in screen_text
            return all(text in screen_text for text in texts) and not is_excluded

        if not await self.wait_until(is_displayed):
            raise WebTestError(
                f"Expected {texts} on this screen (close reason {self.close_reason!r}):\n{self.screen_text}"
            )

    async def press_and_wait(self, keys: Iterable[str], *texts: str) -> None:
        """Send `keys`, and wait until the screen shows `texts`."""
        await self.send_keys(*keys)
        await self.wait_for_text(*texts)

    async def open_and_wait(self, query: str, *texts: str) -> None:
        """Load the page with `query`, and wait until the screen shows `texts`."""
        await self.load_page(query)
        await self.wait_for_text(*texts)

    async def assert_close_reason(self, expected_text: str) -> None:
        """Wait until the WebSocket closes, and fail unless the reason contains `expected_text`."""
        await self.wait_until(lambda: self.close_reason is not None)
        if self.close_reason is None or expected_text not in self.close_reason:
            raise WebTestError(f"Expected a close reason with {expected_text!r}, got {self.close_reason!r}.")

    async def download_export(self, menu_index: int) -> str:
        """Select the entry at `menu_index` of the export menu, and return the text of the downloaded file."""
        previous_count = len(self.downloads)
        await self.send_keys("e", *[DOWN] * menu_index, ENTER)
        if not await self.wait_until(lambda: len(self.downloads) > previous_count):
            raise WebTestError(f"The server announced no download on this screen:\n{self.screen_text}")
        status, text = await self.fetch_path(f"download/{self.downloads[-1]}")
        if status != 200:
            raise WebTestError(f"The download {self.downloads[-1]} returned status {status}.")
        return text

    async def _receive_messages(self) -> None:
        while self.close_reason is None:
            message = await self.websocket.receive()
            if message.type is aiohttp.WSMsgType.BINARY:
                self.output += message.data
            elif message.type is aiohttp.WSMsgType.TEXT:
                _, file_name = json.loads(message.data)
                self.downloads.append(file_name)
            else:
                self.close_reason = message.extra or ""
            self._message_received.set()
