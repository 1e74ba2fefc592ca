"""The settings of `serve`."""

from dataclasses import dataclass
from decimal import Decimal

from tcnbr_tui.config.options import OptionSet, declare_option
from tcnbr_tui.config.value_types import BOOLEAN, make_decimal_type, make_integer_type, make_text_type

_GROUP = "serving"


@dataclass(frozen=True)
class ServerSettings(OptionSet):
    """The web server's address, its session limits and the lesson that it serves."""

    host: str = declare_option(
        "host", "127.0.0.1", make_text_type("ADDRESS"), "The address to listen on; 0.0.0.0 is every interface.", _GROUP
    )
    port: int = declare_option("port", 8000, make_integer_type(0, 65535), "The port; 0 takes any free one.", _GROUP)
    max_users: int = declare_option(
        "max-users", 100, make_integer_type(1, 10_000), "The maximum number of concurrent sessions.", _GROUP
    )
    idle_timeout_minutes: Decimal = declare_option(
        "idle",
        Decimal(30),
        make_decimal_type(Decimal("0.01"), 10_000, "MINUTES"),
        "A session that is idle for this long is suspended, and can be resumed.",
        _GROUP,
    )
    renews_token: bool = declare_option(
        "new-token", False, BOOLEAN, "Replace the link. Students return with their resume codes.", _GROUP
    )
    lesson: str | None = declare_option(
        "lesson", None, make_text_type("NAME|FILE"), "The lesson that each session starts in.", _GROUP
    )
    submission_directory: str | None = declare_option(
        "collect",
        None,
        make_text_type("DIRECTORY"),
        "Ask each student's name, and save their submission here for grade.",
        _GROUP,
    )
