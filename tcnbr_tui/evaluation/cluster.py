"""Runs chunks of trips on a Dask cluster. Its nodes need this release of tcnbr-tui, but no shared file system."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

from tcnbr_tui.errors import DependencyError, require_extra
from tcnbr_tui.evaluation.worker_payload import process_chunk
from tcnbr_tui.simulation.trips import Trip

logger = logging.getLogger(__name__)

_CONNECT_TIMEOUT_SECONDS = 10
_WORKER_TIMEOUT_SECONDS = 10
_POLL_INTERVAL_SECONDS = 0.5


def run_on_cluster(address: str, payload: bytes, chunks: Sequence[Sequence[Trip]]) -> Iterator[Any]:
    """Submit one task for each chunk, and yield the result of each trip in order.

    Args:
        address: The address of the Dask scheduler.
        payload: The result of `serialize_payload`.
        chunks: The trips of each task.

    Raises:
        DependencyError: Dask is not installed, the scheduler is unreachable, a node has another release of this
            package or none, or the cluster cannot run a task.
    """
    require_extra("distributed", "cluster", "--cluster")
    from distributed import Client, KilledWorker

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise DependencyError(f"No Dask scheduler is reachable at --cluster {address}: {error}") from error
        logger.info("Submitting %d chunks and a payload of %d bytes to the Dask cluster", len(chunks), len(payload))
        with client:
            try:
                yield from _run_chunks(client, address, payload, chunks)
            except (KilledWorker, CancelledError, ImportError, OSError) as error:
                cause = " ".join(str(error).split())
                raise DependencyError(f"The Dask cluster at {address} could not run the tasks: {cause}") from error


def _run_chunks(client: Any, address: str, payload: bytes, chunks: Sequence[Sequence[Trip]]) -> Iterator[Any]:
    identify_release = _make_release_probe()
    local_release = identify_release()
    # The scheduler unpickles the task graph, so it needs the package too.
    _validate_release(f"scheduler at {address}", client.run_on_scheduler(identify_release), local_release)
    _wait_for_worker(client, address)
    for worker_address, release in client.run(identify_release).items():
        _validate_release(f"worker at {worker_address}", release, local_release)

    def process_chunk_on_same_release(*arguments: Any) -> tuple[str | None, list[Any]]:
        # A worker may join after the check above.
        release = identify_release()
        return release, process_chunk(*arguments) if release == local_release else []

    # Unlike scattered data, the result of a task is recomputed if the worker that holds it dies.
    payload_future = client.submit(bytes, payload, pure=False)
    run_id = os.urandom(8).hex()
    futures = [
        client.submit(process_chunk_on_same_release, run_id, payload_future, chunk, pure=False) for chunk in chunks
    ]
    for future in futures:
        release, results = _wait_for_result(client, address, future)
        _validate_release("worker that joined during the run", release, local_release)
        yield from results


def _make_release_probe() -> Callable[[], str | None]:
    """Return a function that identifies the installed release, or returns None if the package is missing.

    It is a closure, which Dask pickles by value, so it runs on a node that has any release or none. Development
    builds share a version number, so the result includes a digest of the source.
    """

    def identify_release() -> str | None:
        from hashlib import sha256
        from importlib.metadata import distributions
        from importlib.util import find_spec
        from pathlib import Path

        package = find_spec("tcnbr_tui")
        if package is None or package.origin is None:
            return None
        digest = sha256()
        for path in sorted(Path(package.origin).parent.rglob("*.py"), key=Path.as_posix):
            # Text mode makes the digest independent of the checkout's line endings.
            digest.update(path.read_text(encoding="utf-8").encode())
        version = next((distribution.version for distribution in distributions(name="tcnbr-tui")), "of unknown version")
        return f"{version} (source {digest.hexdigest()[:8]})"

    return identify_release


def _validate_release(node: str, release: str | None, local_release: str | None) -> None:
    if release != local_release:
        installed = "does not have tcnbr-tui" if release is None else f"has tcnbr-tui {release}"
        raise DependencyError(f"The Dask {node} {installed}. Install this release there: {local_release}.")


def _wait_for_worker(client: Any, address: str) -> None:
    """Return once the cluster has a worker. A worker that its nanny restarts is missing only briefly."""
    try:
        client.wait_for_workers(1, _WORKER_TIMEOUT_SECONDS)
    except TimeoutError:
        raise DependencyError(
            f"The Dask cluster at {address} has had no worker for {_WORKER_TIMEOUT_SECONDS} seconds. "
            f"Start one with: dask worker {address}"
        ) from None


def _wait_for_result(client: Any, address: str, future: Any) -> Any:
    """Return the result of `future`. Dask itself would wait forever on a cluster without workers."""
    while True:
        try:
            return future.result(_POLL_INTERVAL_SECONDS)
        except TimeoutError:
            if future.status == "error":
                raise
            _wait_for_worker(client, address)
