"""Times this checkout and an earlier commit alternately, so that both run under the same machine load.

Both run as subprocesses, through documented interfaces only: the command line, the public Python API and a
pseudo-terminal. Their lists are not compared, because defaults may differ between commits. Each ratio is this
checkout's time divided by the baseline's.
"""

import json
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import app, serving
from benchmarks.harness import (
    REPOSITORY_ROOT,
    Checkout,
    ResultRow,
    Samples,
    format_latencies,
    require_condition,
    run_interleaved,
)
from benchmarks.workloads import (
    CONSTRAINTS_WITHOUT_SCORE_FLOOR,
    SEED,
    TA_FENG_ARGUMENTS,
    ensure_tenfold_dataset,
    sample_trips,
)
from tcnbr_tui import open_store
from tcnbr_tui.scripting.screens import ScreenName

CURRENT = "current"
BASELINE = "baseline"

# Keyed by CURRENT and BASELINE.
Checkouts = Mapping[str, Checkout]
# A job name of `api_worker`, followed by its arguments.
Job = Sequence[object]

_WORKER_PATH = Path(__file__).with_name("api_worker.py")
_EVENT_SETTINGS = (
    {"mode": "reoptimise"},
    {"mode": "swap"},
    {"value": "rank"},
    {"preset": "paper"},
    {"scorer": "blend"},
)
_SLOW_SCREEN_KEYS = {ScreenName.RESULTS: "6", ScreenName.AVERAGE: "A"}
_LONG_COMMANDS = (
    "evaluate",
    "evaluate --sample 300",
    "evaluate --live --sample 3000",
    "evaluate --live --sample 300",
    "evaluate --preset paper",
    "recommend --all --format csv",
)


def extract_commit(commit: str, output_directory: Path, repository: Path = REPOSITORY_ROOT) -> None:
    """Write the files of `commit` to the new `output_directory`, without changing `repository`.

    Raises:
        BenchmarkError: `commit` is unknown, or does not contain the package.
    """
    archive_command = ["git", "-C", str(repository), "archive", "--format=tar", "--end-of-options", commit]
    archive = subprocess.run(archive_command, capture_output=True, check=False)
    git_message = archive.stderr.decode(errors="replace").strip()
    require_condition(archive.returncode == 0, f"--baseline must be a commit, not {commit!r}: {git_message}")
    output_directory.mkdir()
    subprocess.run(["tar", "-xf", "-", "-C", str(output_directory)], input=archive.stdout, check=True)
    # Without `__init__.py`, an installed copy of the package would be imported instead.
    require_condition(
        (output_directory / "tcnbr_tui" / "__init__.py").is_file(), f"Commit {commit} has no package tcnbr_tui."
    )


@contextmanager
def prepare_checkouts(commit: str) -> Iterator[Checkouts]:
    """Yield this checkout and a temporary one of `commit`, each compiled and with an empty `TCNBR_HOME`."""
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        extract_commit(commit, directory / "source")
        checkouts = {
            CURRENT: Checkout(REPOSITORY_ROOT, directory / "current-home"),
            BASELINE: Checkout(directory / "source", directory / "baseline-home"),
        }
        for checkout in checkouts.values():
            checkout.compile_bytecode()
        yield checkouts


@contextmanager
def _start_worker(checkout: Checkout) -> Iterator[subprocess.Popen[str]]:
    command = checkout.build_python_command(str(_WORKER_PATH))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:
        imported_directory = worker.stdout.readline().strip()
        require_condition(
            imported_directory == str(checkout.source_directory),
            f"The worker imported tcnbr_tui from {imported_directory!r}, expected {checkout.source_directory}.",
        )
        yield worker


def _run_next_job(worker: subprocess.Popen[str], jobs: Iterator[Job]) -> Samples:
    job = next(jobs)
    print(json.dumps(job), file=worker.stdin, flush=True)
    response = worker.stdout.readline()
    require_condition(response, f"The worker exited during the job {job}.")
    return json.loads(response)


def time_jobs(checkouts: Checkouts, jobs: Sequence[Job]) -> dict[str, Samples]:
    """Run `jobs` in one new worker per checkout, and return each checkout's CPU times in milliseconds.

    The first job loads the data and the model, so its samples are discarded.
    """
    with ExitStack() as stack:
        samplers = {}
        for name, checkout in checkouts.items():
            worker = stack.enter_context(_start_worker(checkout))
            samplers[name] = partial(_run_next_job, worker, iter(jobs))
        run_interleaved(samplers, 1)
        latencies_ms = run_interleaved(samplers, len(jobs) - 1)
    for name, samples in latencies_ms.items():
        require_condition(samples, f"The {name} checkout returned no samples for {len(jobs)} jobs.")
    return latencies_ms


def build_comparison_row(workload: str, latencies_ms: Mapping[str, Samples], percentile: int = 50) -> ResultRow:
    """Return a row with both checkouts' latencies, and their ratio at `percentile`."""
    current_ms = latencies_ms[CURRENT]
    baseline_ms = latencies_ms[BASELINE]
    ratio = np.percentile(current_ms, percentile) / np.percentile(baseline_ms, percentile)
    return ResultRow(workload, format_latencies(current_ms), format_latencies(baseline_ms), f"{ratio:.2f}")


def _time_events(
    checkouts: Checkouts, data: str, trip_count: int, settings: Mapping[str, object]
) -> dict[str, Samples]:
    store = open_store(data)
    jobs = [
        ("steps", data, store.customers[trip.customer], trip.number, len(trip.receipt), settings)
        for trip in sample_trips(store, trip_count + 1)
    ]
    return time_jobs(checkouts, jobs)


def compare_events(checkouts: Checkouts, trip_count: int = 80) -> Iterator[ResultRow]:
    """Time whole events on Ta-Feng, in both modes and under common settings."""
    for settings in _EVENT_SETTINGS:
        flags = " ".join(f"--{option} {value}" for option, value in settings.items())
        yield build_comparison_row(f"Whole event, `{flags}`", _time_events(checkouts, "ta-feng", trip_count, settings))


def compare_datasets(checkouts: Checkouts, trip_count: int = 30) -> Iterator[ResultRow]:
    """Time whole events on the other data sets, with `blend`, which needs no trained model."""
    datasets = {"example": "example", "Complete Journey": "complete-journey", "tenfold": ensure_tenfold_dataset()}
    for name, data in datasets.items():
        latencies_ms = _time_events(checkouts, data, trip_count, {"scorer": "blend"})
        yield build_comparison_row(f"Whole event, `--scorer blend`, {name}", latencies_ms)


def compare_constraints(checkouts: Checkouts, trip_count: int = 100) -> Iterator[ResultRow]:
    """Time the tail of whole events under the slowest combination of constraints."""
    latencies_ms = _time_events(checkouts, "ta-feng", trip_count, CONSTRAINTS_WITHOUT_SCORE_FLOOR)
    yield build_comparison_row("Whole event, every constraint but `min-score`, at p99", latencies_ms, percentile=99)


def compare_openings(checkouts: Checkouts, cart_count: int = 200) -> Iterator[ResultRow]:
    """Time `open_cart` on a day whose aggregates are not cached, and then on one whose aggregates are."""
    store = open_store()
    trips_by_day = {trip.day: trip for trip in sample_trips(store, cart_count)}
    jobs = [("opening", "ta-feng", store.customers[trip.customer], trip.number) for trip in trips_by_day.values()]
    yield build_comparison_row("First list of a new day", time_jobs(checkouts, jobs))
    customer_ids = np.random.default_rng(SEED).choice(store.customers, cart_count).tolist()
    jobs = [("opening", "ta-feng", customer_id, "next") for customer_id in customer_ids]
    yield build_comparison_row("`open_cart` in a loop", time_jobs(checkouts, jobs))


def _build_app_targets(checkouts: Checkouts) -> dict[str, app.AppTarget]:
    return {name: app.AppTarget(checkout, TA_FENG_ARGUMENTS) for name, checkout in checkouts.items()}


def compare_keys(checkouts: Checkouts, round_count: int = 10) -> Iterator[ResultRow]:
    """Time key presses in the app, and compare the memory use after them."""
    with app.start_apps(_build_app_targets(checkouts)) as running_apps:
        for workload, latencies_ms in app.time_key_workloads(running_apps, round_count):
            yield build_comparison_row(workload, latencies_ms)
        current_mb = running_apps[CURRENT].resident_mb
        baseline_mb = running_apps[BASELINE].resident_mb
    ratio = current_mb / baseline_mb
    yield ResultRow("Memory after those keys", f"{current_mb:.0f} MB", f"{baseline_mb:.0f} MB", f"{ratio:.2f}")


def compare_launches(checkouts: Checkouts, round_count: int = 7) -> Iterator[ResultRow]:
    """Time the app from its launch to its first list, with the data already cached."""
    samplers = {name: target.time_launch for name, target in _build_app_targets(checkouts).items()}
    yield build_comparison_row("Launch to first list", app.time_warm_launches(samplers, round_count))


def _time_screen_until_idle(target: app.AppTarget, key: str) -> float:
    """Use a new process, because the app caches a screen's results."""
    with target.start_app() as running_app:
        # A long idle window keeps a process that is short of CPU from being counted as finished.
        return app.time_until_idle(running_app.terminal, key, idle_seconds=0.5).finished_ms


def compare_screens(checkouts: Checkouts, round_count: int = 3) -> Iterator[ResultRow]:
    """Time each stage of the screens that evaluate a sample, beside the baseline's time until its last repaint."""
    targets = _build_app_targets(checkouts)
    for screen_name, key in _SLOW_SCREEN_KEYS.items():
        baseline_ms, rounds = [], []
        for _ in range(round_count):
            baseline_ms.append(_time_screen_until_idle(targets[BASELINE], key))
            rounds.append(app.time_figures(targets[CURRENT], screen_name))
        for stage in rounds[0]:
            latencies_ms = {CURRENT: [times_ms[stage] for times_ms in rounds], BASELINE: baseline_ms}
            yield build_comparison_row(f"Screen `{screen_name}`, {stage}", latencies_ms)


def _time_command(checkout: Checkout, command: str) -> Samples:
    return [checkout.time_command(*command.split()).seconds]


def compare_commands(
    checkouts: Checkouts, commands: Sequence[str] = _LONG_COMMANDS, round_count: int = 3
) -> Iterator[ResultRow]:
    """Time the long commands. Load can change between two long runs, so each row is the round of median ratio."""
    for checkout in checkouts.values():
        checkout.time_command("data")  # Populates the cache.
    for command in commands:
        samplers = {name: partial(_time_command, checkout, command) for name, checkout in checkouts.items()}
        seconds = run_interleaved(samplers, round_count)
        ratios = np.divide(seconds[CURRENT], seconds[BASELINE])
        round_index = ratios.argsort()[round_count // 2]
        yield ResultRow(
            f"`{command}`",
            f"{seconds[CURRENT][round_index]:.1f} s",
            f"{seconds[BASELINE][round_index]:.1f} s",
            f"{ratios[round_index]:.2f}",
        )


def compare_classes(checkouts: Checkouts, client_count: int = 60, step_count: int = 10) -> Iterator[ResultRow]:
    """Serve a class from each checkout in turn."""
    yield serving.format_load_row()
    results = {name: serving.run_class(checkout, client_count, step_count) for name, checkout in checkouts.items()}
    first_list_ms = {
        name: [1000 * seconds for seconds in result.first_list_seconds] for name, result in results.items()
    }
    yield build_comparison_row(f"First list of {client_count} clients, the last", first_list_ms, percentile=100)
    repaint_ms = {name: result.repaint_ms for name, result in results.items()}
    yield build_comparison_row("Repaints of that class, at p95", repaint_ms, percentile=95)


PARTS: dict[str, Callable[[Checkouts], Iterator[ResultRow]]] = {
    "events": compare_events,
    "datasets": compare_datasets,
    "constraints": compare_constraints,
    "openings": compare_openings,
    "keys": compare_keys,
    "launch": compare_launches,
    "screens": compare_screens,
    "commands": compare_commands,
    "class": compare_classes,
}
