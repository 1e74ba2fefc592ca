"""Sends the store, the task and the variants to a worker process, and runs chunks of trips there."""

import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from tcnbr_tui.dataset.store import Store
from tcnbr_tui.logs import is_verbose, log_to_stderr
from tcnbr_tui.plugins import serialize_task
from tcnbr_tui.simulation.engine import COMPARISON_CACHE_SIZE, Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.trips import Trip

ResultT = TypeVar("ResultT")
TripTask = Callable[[list[Settings], Engine, Trip], ResultT]
"""A picklable function that computes one trip's result from the variants and an engine."""

_PREFETCH_TRIP_COUNT = 32

# An engine is not thread-safe, and a Dask worker may have several threads.
_thread_state = threading.local()


def run_task(
    task: TripTask[ResultT], variants: list[Settings], engine: Engine, trips: Sequence[Trip]
) -> Iterator[ResultT]:
    """Yield the result of `task` for each of `trips`, scoring several trips of one day at a time."""
    for _, day_group in groupby(trips, attrgetter("day")):
        day_trips = list(day_group)
        for start in range(0, len(day_trips), _PREFETCH_TRIP_COUNT):
            batch = day_trips[start : start + _PREFETCH_TRIP_COUNT]
            engine.prefetch_openings(variants, batch)
            for trip in batch:
                yield task(variants, engine, trip)


def serialize_payload(store: Store, task: TripTask[ResultT], variants: list[Settings]) -> bytes:
    """Pickle everything that `process_chunk` needs, including the code of users' components.

    Raises:
        PluginError: A user's component cannot be pickled.
    """
    object_specs = [
        spec for settings in variants for spec in settings.get_external_components().values() if spec.is_object
    ]
    return serialize_task((store, task, variants, is_verbose()), object_specs)


def process_chunk(run_id: str, payload: bytes | Path, trips: Sequence[Trip]) -> list[Any]:
    """Run the payload's task on each of `trips`, in a worker.

    Args:
        run_id: Identifies the payload. Each thread deserializes it once, and reuses it while `run_id` is the same.
        payload: The result of `serialize_payload`, or a file that contains it.
        trips: The trips of this chunk.
    """
    if getattr(_thread_state, "run_id", None) != run_id:
        payload_bytes = payload.read_bytes() if isinstance(payload, Path) else payload
        store, task, variants, _thread_state.is_verbose = pickle.loads(payload_bytes)
        _thread_state.run_task = partial(run_task, task, variants, Engine(store, cart_cache_size=COMPARISON_CACHE_SIZE))
        _thread_state.run_id = run_id
    with log_to_stderr() if _thread_state.is_verbose else nullcontext():
        return list(_thread_state.run_task(trips))
