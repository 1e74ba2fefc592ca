"""Next-basket recommendation under a total-cost limit.

The public names are defined or collected in `tcnbr_tui.api`, and are described in `docs/python.md`.
"""

import logging
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tcnbr_tui.api import *  # noqa: F403

_API_FUNCTION_NAMES = (
    "open_store",
    "open_cart",
    "run_script",
    "replay_script",
    "recommend",
    "evaluate",
    "evaluate_trips",
    "simulate",
)

# Without any handler, `logging` would print warnings and errors to standard error.
logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    # `api` is imported on first use, so that `tcnbr-tui --help` does not wait for NumPy. Any other name must fail
    # without importing it, because `from tcnbr_tui import submodule` looks the submodule up here first.
    is_class_name = name[:1].isupper()
    if not (name == "__all__" or is_class_name or name in _API_FUNCTION_NAMES):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.api"), name)
