"""Restricts BLAS to one thread. On small matrices a second gains nothing, and on a busy machine it is far slower."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

# The thread limit is process-wide, and restoring it during another thread's product changes that product's rounding.
_LOCK = Lock()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Run the block with one BLAS thread. It is not reentrant."""
    controller = _get_controller()
    with _LOCK:
        # Setting the limit adds a sixth to a forward pass, and the app and the workers already use one thread.
        is_limited = all(library.get_num_threads() == 1 for library in controller.lib_controllers)
        with nullcontext() if is_limited else controller.limit(limits=1):
            yield


@cache
def _get_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
