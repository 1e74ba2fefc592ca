"""Maps a function over trips: in this process, in a process pool if that is faster, or on a Dask cluster."""

import logging
import multiprocessing
import signal
import sys
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from itertools import groupby
from math import ceil
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FrameType

from tcnbr_tui.config.choices import PriceRule
from tcnbr_tui.config.components import CLASS_PATH_PATTERN, ComponentSpec
from tcnbr_tui.config.evaluation import EvaluationSettings
from tcnbr_tui.errors import DependencyError
from tcnbr_tui.evaluation.cluster import run_on_cluster
from tcnbr_tui.evaluation.worker_payload import ResultT, TripTask, process_chunk, run_task, serialize_payload
from tcnbr_tui.plugins import resolve_plugin
from tcnbr_tui.progress import ProgressCallback
from tcnbr_tui.scoring.factory import is_score_file
from tcnbr_tui.scoring.registry import WITHOUT_CART
from tcnbr_tui.simulation.budgets import resolve_price_rule
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.trips import Trip

logger = logging.getLogger(__name__)

_TARGET_CHUNK_SIZE = 200
_MAX_UNSPLIT_DAY_SIZE = 500
_MAX_DEFAULT_JOBS = 4
_MIN_CLUSTER_CHUNKS = 8
# Starting a process takes about as long as computing this many lists.
_MIN_LISTS_PER_JOB = 1000
_TYPICAL_LISTS_PER_LIVE_TRIP = 8


def map_trips(
    engine: Engine,
    task: TripTask[ResultT],
    trips: Sequence[Trip],
    variants: Sequence[Settings],
    evaluation_settings: EvaluationSettings,
    progress: ProgressCallback,
    description: str,
) -> Iterator[ResultT]:
    """Yield `task(variants, engine, trip)` for each trip, in the order of `trips`.

    Args:
        engine: The engine for work in this process. Each worker creates its own from `engine.store`.
        task: The function to apply. It must be picklable.
        trips: The trips. Sort them by day, so that the features of each day are computed once.
        variants: The settings that `task` receives.
        evaluation_settings: Its `jobs` and `cluster` select where `task` runs.
        progress: Called after each trip.
        description: The task name that `progress` receives.
    """
    variants = _resolve_plugins(variants)
    _prepare_scorers(engine, variants, trips)
    progress(description, 0, len(trips))
    if evaluation_settings.cluster is None:
        job_count = evaluation_settings.jobs or _choose_job_count(variants, len(trips), live=evaluation_settings.live)
        results = _run_locally(engine, task, variants, trips, job_count)
    else:
        payload = serialize_payload(engine.store, task, _embed_score_files(engine, variants))
        results = run_on_cluster(evaluation_settings.cluster, payload, _split_into_chunks(trips, _MIN_CLUSTER_CHUNKS))
    for completed_count, result in enumerate(results, 1):
        progress(description, completed_count, len(trips))
        yield result


def _prepare_scorers(engine: Engine, variants: Sequence[Settings], trips: Sequence[Trip]) -> None:
    """Do any training once, in this process. The workers then find the models in the cache."""
    trips_by_day = {trip.day: trip for trip in trips}
    days_by_model: dict[tuple[ComponentSpec, PriceRule], set[int]] = defaultdict(set)
    for settings in variants:
        for day, trip in trips_by_day.items():
            days_by_model[settings.scorer, resolve_price_rule(settings, trip)].add(day)
    for (scorer_spec, price_rule), days in days_by_model.items():
        engine.get_scorer(scorer_spec).prepare(sorted(days), price_rule)


def _resolve_plugins(variants: Sequence[Settings]) -> list[Settings]:
    """Replace each class path with the class that this process has loaded, so that workers run the same code."""
    resolve_once = cache(resolve_plugin)
    resolved_variants = []
    for settings in variants:
        specs = settings.get_external_components()
        resolved_specs = {name: resolve_once(name, spec) for name, spec in specs.items() if _is_plugin_path(spec)}
        resolved_variants.append(settings.replace_parsed_values(resolved_specs))
    return resolved_variants


def _is_plugin_path(spec: ComponentSpec) -> bool:
    return bool(CLASS_PATH_PATTERN.fullmatch(spec.name)) and spec.name != WITHOUT_CART and not is_score_file(spec)


def _embed_score_files(engine: Engine, variants: list[Settings]) -> list[Settings]:
    """Replace each score file with its loaded scorer, because cluster workers cannot open local files."""
    file_specs = {settings.scorer for settings in variants if is_score_file(settings.scorer)}
    loaded_specs = {spec: ComponentSpec.from_object(engine.get_scorer(spec), spec.name) for spec in file_specs}
    return [
        settings.replace_values({"scorer": loaded_specs.get(settings.scorer, settings.scorer)}) for settings in variants
    ]


def _split_into_chunks(trips: Sequence[Trip], min_chunk_count: int) -> list[list[Trip]]:
    """Split `trips` at day boundaries where possible: each process that gets part of a day computes its features."""
    chunk_size = min(_TARGET_CHUNK_SIZE, ceil(len(trips) / min_chunk_count))
    max_unsplit_size = min(_MAX_UNSPLIT_DAY_SIZE, len(trips) // min_chunk_count)
    chunks: list[list[Trip]] = []
    for _, day_group in groupby(trips, attrgetter("day")):
        day_trips = list(day_group)
        slice_size = chunk_size if len(day_trips) > max_unsplit_size else len(day_trips)
        for start in range(0, len(day_trips), slice_size):
            if not chunks or len(chunks[-1]) + slice_size > chunk_size:
                chunks.append([])
            chunks[-1] += day_trips[start : start + slice_size]
    return chunks


def _run_locally(
    engine: Engine, task: TripTask[ResultT], variants: list[Settings], trips: Sequence[Trip], job_count: int
) -> Iterator[ResultT]:
    if job_count > 1:
        chunks = _split_into_chunks(trips, job_count)
        if len(chunks) > 1:
            payload = serialize_payload(engine.store, task, variants)
            return _run_in_process_pool(payload, chunks, min(job_count, len(chunks)))
    logger.debug("Running %d trips in this process", len(trips))
    return run_task(task, variants, engine, trips)


def _choose_job_count(variants: Sequence[Settings], trip_count: int, *, live: bool) -> int:
    list_count = trip_count
    # A user's component may be unpicklable, so it leaves this process only in a run with many trips.
    if not any(settings.get_external_components() for settings in variants):
        list_count *= len(variants) * (_TYPICAL_LISTS_PER_LIVE_TRIP if live else 1)
    max_useful_jobs = list_count // _MIN_LISTS_PER_JOB
    if max_useful_jobs < 2:
        # Importing joblib is a measurable part of a small run.
        return 1
    from joblib import cpu_count

    return min(cpu_count(), _MAX_DEFAULT_JOBS, max_useful_jobs)


def _run_in_process_pool(payload: bytes, chunks: list[list[Trip]], job_count: int) -> Iterator[ResultT]:
    from joblib import Parallel, delayed

    logger.debug("Running %d chunks in %d processes, with a payload of %d bytes", len(chunks), job_count, len(payload))
    # Ctrl+C and a closed pipe stop the iteration early, and joblib would warn about the unfinished tasks.
    warnings.filterwarnings("ignore", ".*tasks", UserWarning, "joblib")
    with TemporaryDirectory() as run_directory, ExitStack() as exit_stack:
        # Passing the payload in a file lets the workers start without waiting for it to be piped to each in turn.
        payload_path = Path(run_directory, "payload")
        payload_path.write_bytes(payload)
        del payload  # It is as large as the store, and this generator lives for the whole run.
        with _defer_signals():
            # joblib reuses workers whose initializer arguments are unchanged, with the modules and the working
            # directory of an earlier run. A no-op initializer with a unique argument forces new workers.
            pool = Parallel(job_count, return_as="generator", batch_size=1, initializer=str, initargs=(payload_path,))
            # Entering the pool starts its resource trackers, and submitting the first task starts its workers.
            submit_calls = exit_stack.enter_context(pool)
            with _block_sigint():
                calls = (delayed(process_chunk)(run_directory, payload_path, chunk) for chunk in chunks)
                chunk_results = exit_stack.enter_context(closing(submit_calls(calls)))
        try:
            for results in chunk_results:
                yield from results
        except BrokenProcessPool as error:
            raise DependencyError(
                f"One of the {job_count} worker processes was terminated, perhaps for lack of memory. "
                "Run again with fewer --jobs."
            ) from error


@contextmanager
def _defer_signals() -> Iterator[None]:
    """Defer SIGINT and SIGTERM until the block ends, because a pool that is interrupted during start-up hangs."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    deferred_signals: list[int] = []

    def record_signal(signal_number: int, frame: FrameType | None) -> None:
        deferred_signals.append(signal_number)

    previous_handlers = {number: signal.signal(number, record_signal) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
    if deferred_signals:
        signal.raise_signal(deferred_signals[0])


@contextmanager
def _block_sigint() -> Iterator[None]:
    """Block SIGINT. Workers that start in the block inherit the signal mask, so only the parent handles Ctrl+C."""
    if sys.platform == "win32":
        yield
        return
    # Starting multiprocessing's resource tracker unblocks SIGINT. Creating a lock starts it beforehand.
    multiprocessing.get_context("spawn").Lock()
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
