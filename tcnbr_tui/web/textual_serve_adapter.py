"""The only module that depends on textual-serve, including private attributes of its `AppService`."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from importlib.resources import files
from types import SimpleNamespace
from typing import Any

from textual_serve.app_service import AppService
from textual_serve.download_manager import DownloadManager
from typing_extensions import override

from tcnbr_tui.web.connection import ConnectionParams, MetaPacketType
from tcnbr_tui.web.launcher import WorkerProcess

OutputCallback = Callable[[bytes | str], Awaitable[None]]
"""Sends one WebSocket message to the browser: terminal output as bytes, or a JSON notification as text."""


def get_terminal_asset_directory() -> str:
    """Return the directory of textual-serve's browser terminal: its script, style sheet and font."""
    return str(files("textual_serve") / "static")


class WorkerChannel:
    """The server's end of Textual's web driver protocol, connected to a worker that is already running.

    Attributes:
        process: The worker at the other end.
    """

    def __init__(self, process: WorkerProcess, send_output: OutputCallback) -> None:
        self.process = process
        self._service = _AttachedAppService(process, send_output)

    async def relay_output(self) -> None:
        """Forward the worker's output to the browser until the worker exits."""
        await self._service.run()

    async def send_input(self, data: bytes) -> None:
        """Send terminal input, such as keys and mouse reports, to the worker."""
        await self._service.send_bytes(data)

    async def send_terminal_size(self, width: int, height: int) -> None:
        """Notify the worker of a new terminal size, in cells."""
        await self._service.set_terminal_size(width, height)

    async def send_connection_params(self, params: ConnectionParams) -> None:
        """Notify the worker that a browser has connected, so that it redraws and applies `params`."""
        await self._service.send_meta({"type": MetaPacketType.ATTACH, "params": params.to_json()})

    async def send_input_rejection(self, reason: str) -> None:
        """Have the worker show the client why its input was dropped."""
        await self._service.send_meta({"type": MetaPacketType.INPUT_REJECTED, "reason": reason})


class _AttachedAppService(AppService):
    """An `AppService` that uses the streams of an existing process instead of starting a shell command."""

    def __init__(self, process: WorkerProcess, send_output: OutputCallback) -> None:
        super().__init__(
            "",
            write_bytes=send_output,
            write_str=send_output,
            close=_ignore_close_request,
            download_manager=DownloadManager(),
        )
        # The worker inherits the server's standard error, so there is no such stream to read.
        empty_stream = asyncio.StreamReader()
        empty_stream.feed_eof()
        process_streams: Any = SimpleNamespace(stdout=process.stdout, stderr=empty_stream)
        self._process = process_streams
        self._stdin = process.stdin

    @override
    async def on_meta(self, data: bytes) -> None:
        """Forward only download notifications. The base class would also let an app open a URL in the browser."""
        packet = json.loads(data)
        if packet["type"] == MetaPacketType.DOWNLOAD:
            await self.remote_write_str(json.dumps(["download", packet["name"]]))


async def _ignore_close_request() -> None:
    """Leave the WebSocket open until the worker has exited, and has therefore finished its last save."""
