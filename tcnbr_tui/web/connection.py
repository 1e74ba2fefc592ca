"""The contract between the server and a worker: connection parameters, packet types and the session directory."""

import json
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Self

from tcnbr_tui.simulation.commands import Open

DOWNLOAD_DIRECTORY_NAME = "downloads"
"""The subdirectory of a session directory to which the worker writes exports, and from which the server sends them."""

_PARAMS_FILE_NAME = "connection.json"


class MetaPacketType(StrEnum):
    """The packet types that this project adds to the metadata channel of Textual's web driver protocol."""

    ATTACH = "attach"
    """To a running worker: a browser has connected. The key `params` holds `ConnectionParams.to_json()`."""
    INPUT_REJECTED = "input-rejected"
    """To a running worker: the server has dropped the client's input. The key `reason` holds a message for it."""
    DOWNLOAD = "download"
    """To the server: an export is ready. The key `name` holds its file name."""


@dataclass(frozen=True)
class UrlParams:
    """What a URL can request. It can change no setting, and `lesson` is a lesson's name, never a path."""

    user: str | None = None
    trip: str | None = None
    lesson: str | None = None
    guest: bool = False

    @property
    def is_empty(self) -> bool:
        """Whether the URL requests nothing."""
        return self == UrlParams()

    @property
    def open_command(self) -> Open:
        """The command that opens the requested trip."""
        return Open(self.user, self.trip, self.guest)


@dataclass(frozen=True)
class ClientIdentity:
    """Tells a worker whose state it has, and where.

    Attributes:
        database_path: The server's `StateDatabase`.
        run_number: The `ServerRun.number` of the server that started the worker.
        client_id: The client's key in the database.
        student_name: The name under which submissions are saved, or "" if they are not collected.
    """

    database_path: Path
    run_number: int
    client_id: int
    student_name: str


@dataclass(frozen=True)
class ConnectionParams:
    """What the server passes to a worker each time that the client's browser connects.

    Attributes:
        identity: The client.
        url_params: The validated query parameters.
        terminal_size: The width and height of the browser's terminal, in cells.
    """

    identity: ClientIdentity
    url_params: UrlParams
    terminal_size: tuple[int, int]

    def to_json(self) -> str:
        """Serialize these parameters for a worker of the same server."""
        return json.dumps(asdict(self), default=str)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Deserialize the result of `to_json`."""
        record = json.loads(text)
        identity = ClientIdentity(**record["identity"] | {"database_path": Path(record["identity"]["database_path"])})
        width, height = record["terminal_size"]
        return cls(identity, UrlParams(**record["url_params"]), (width, height))


def prepare_session_directory(session_directory: Path, params: ConnectionParams) -> None:
    """Create `session_directory` if necessary, and write the `params` that the next worker starts with."""
    (session_directory / DOWNLOAD_DIRECTORY_NAME).mkdir(parents=True, exist_ok=True)
    (session_directory / _PARAMS_FILE_NAME).write_text(params.to_json(), encoding="utf-8")


def load_connection_params(session_directory: Path) -> ConnectionParams:
    """Read the parameters that `prepare_session_directory` wrote."""
    return ConnectionParams.from_json((session_directory / _PARAMS_FILE_NAME).read_text(encoding="utf-8"))
