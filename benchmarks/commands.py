"""Work that is timed in a new process: the non-interactive commands, and the loading of data."""

import random
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.harness import REPOSITORY_ROOT, Checkout, ResultRow, require_condition
from benchmarks.workloads import ensure_tenfold_dataset, write_tenfold_dataset
from tcnbr_tui.files import BUNDLED_DATA

_HOMEWORK_PATH = REPOSITORY_ROOT / "docs" / "homework.tcnbr"
_BUDGET_ATTEMPT_COUNT = 20
_MAX_GRADING_SECONDS = 10
_CACHED_RUN_COUNT = 3

_OPEN_STORE_CODE = "from tcnbr_tui import open_store; open_store(sys.argv[1])"
_PANDAS_TEXT_CODE = "import pandas; pandas.read_csv(sys.argv[1], dtype=str)"
_PANDAS_INFERRED_CODE = "import pandas; pandas.read_csv(sys.argv[1])"

# Each entry has a workload name, the arguments, the expected exit status and the expected text.
_SHORT_COMMANDS = (
    ("`--help`", "--help", 0, "usage"),
    ("A usage error", "replay --budget -5", 2, "budget must be"),
    ("`lesson`", "lesson", 0, "tour"),
    ("`lesson top-k --headless`", "lesson top-k --headless", 0, ""),
    ("`data`, from the cache", "data", 0, "Ta-Feng"),
)


def measure_commands() -> Iterator[ResultRow]:
    """Time evaluations, short commands, grading and a replay, each including start-up."""
    checkout = Checkout.from_working_tree()
    for flags in ("--preset paper", "--scorer learned"):
        result = checkout.time_command("evaluate", *flags.split(), expected_text="trip of 13,947 customers")
        yield ResultRow(f"`evaluate {flags}`, 13,947 customers", f"{result.seconds:.1f} s")
    yield measure_simulation(checkout)
    yield from measure_short_commands(checkout)
    yield measure_grading(checkout)
    ta_feng_seconds = _time_replay(checkout, "--user", "02023939")
    tenfold_seconds = _time_replay(checkout, "--data", ensure_tenfold_dataset(), "--user", "902023939")
    yield ResultRow(
        "`replay` of 85 trips, tenfold",
        f"{tenfold_seconds:.1f} s",
        f"Ta-Feng {ta_feng_seconds:.1f} s",
        f"{tenfold_seconds / ta_feng_seconds:.1f}×",
    )


def measure_simulation(checkout: Checkout, customer_count: int = 1000) -> ResultRow:
    """Time `simulate` in its five modes, beside one live evaluation of the same customers."""
    flags, expected_text = ("--sample", str(customer_count)), f"{customer_count:,}"
    live_seconds = checkout.time_command("evaluate", "--live", *flags, expected_text=expected_text).seconds
    seconds = checkout.time_command("simulate", *flags, expected_text=expected_text).seconds
    return ResultRow(
        f"`simulate`, {customer_count:,} customers",
        f"{seconds:.1f} s",
        f"`evaluate --live` {live_seconds:.1f} s",
        f"{seconds / live_seconds:.1f}×",
    )


def measure_short_commands(checkout: Checkout, run_count: int = 5) -> Iterator[ResultRow]:
    """Report the median of `run_count` runs of each command whose time is mostly start-up."""
    for workload, command, status, text in _SHORT_COMMANDS:
        results = [
            checkout.time_command(*command.split(), expected_status=status, expected_text=text)
            for _ in range(run_count)
        ]
        yield ResultRow(workload, f"{median(result.seconds for result in results):.2f} s")


def _time_replay(checkout: Checkout, *flags: str) -> float:
    """Take the faster of two runs, because the first may populate the cache."""
    arguments = ("replay", "--scorer", "blend", *flags)
    return min(checkout.time_command(*arguments, expected_text="trip 86 of 86").seconds for _ in range(2))


def _generate_submission(rng: random.Random) -> str:
    """Return a script that tries random budgets, opens another customer with `learned`, and solves every task."""
    open_trip_lines = ["user 01805840", "trip 10"]
    lines = ["set scorer blend", *open_trip_lines]
    for _ in range(_BUDGET_ATTEMPT_COUNT):
        lines += [f"budget {rng.randint(20, 500)}", "submit tight"]
    lines += ["budget auto", f"user #{rng.randint(1, 19_000)}", "set scorer learned", "step 5", "restart"]
    lines += [*open_trip_lines, "budget 120", "submit tight", "submit count 7"]
    lines += ["budget 60", "choose Slozo-22", "choose Belpi-13", "submit beat", "submit blame scorer"]
    return "\n".join(lines) + "\n"


def measure_grading(checkout: Checkout, submission_count: int = 60) -> ResultRow:
    """Time `grade` on generated submissions, and fail if it exceeds its time limit."""
    with TemporaryDirectory() as directory:
        for index in range(submission_count):
            Path(directory, f"{index}.tcnbr").write_text(_generate_submission(random.Random(index)), encoding="utf-8")
        arguments = ("grade", str(_HOMEWORK_PATH), directory, "--format", "csv")
        seconds = checkout.time_command(*arguments, expected_text=f"{submission_count - 1}.tcnbr,4,4").seconds
    require_condition(
        seconds < _MAX_GRADING_SECONDS, f"Grading took {seconds:.1f} s, and the limit is {_MAX_GRADING_SECONDS} s."
    )
    return ResultRow(f"`grade`, {submission_count} submissions of about 35 events", f"{seconds:.1f} s")


class _LoadProfile(NamedTuple):
    workload: str
    seconds: float
    peak_mb: float


def measure_reading() -> Iterator[ResultRow]:
    """Measure the time and peak memory of opening each data set, including the imports that it needs."""
    with TemporaryDirectory() as directory:
        checkout = Checkout(REPOSITORY_ROOT, Path(directory))
        csv_path = Path(directory, "ta-feng.csv")
        tenfold_path = Path(directory, "tenfold.csv")
        _write_published_csv(csv_path)
        write_tenfold_dataset(tenfold_path)
        pandas_text = _profile_code(checkout, "pandas.read_csv, with every field as text", _PANDAS_TEXT_CODE, csv_path)
        pandas_inferred = _profile_code(
            checkout, "pandas.read_csv, with IDs as numbers", _PANDAS_INFERRED_CODE, csv_path
        )
        csv_first, csv_cached = _profile_open_store(checkout, "Ta-Feng CSV", csv_path)
        tenfold_first, tenfold_cached = _profile_open_store(checkout, "Tenfold CSV", tenfold_path)
        yield from map(_build_load_row, _profile_open_store(checkout, "Built-in Ta-Feng", "ta-feng"))
        yield _build_load_row(csv_first, pandas_text)
        yield _build_load_row(csv_first, pandas_inferred)
        yield _build_load_row(csv_cached, pandas_text)
        yield from map(_build_load_row, _profile_open_store(checkout, "Complete Journey", "complete-journey"))
        yield _build_load_row(tenfold_first, csv_first)
        yield _build_load_row(tenfold_cached, csv_cached)


def _build_load_row(profile: _LoadProfile, reference: _LoadProfile | None = None) -> ResultRow:
    measurement = f"{profile.seconds:.2f} s, {profile.peak_mb:,.0f} MB"
    if reference is None:
        return ResultRow(profile.workload, measurement)
    return ResultRow(profile.workload, measurement, reference.workload, f"{profile.seconds / reference.seconds:.1f}×")


def _write_published_csv(path: Path) -> None:
    """Write Ta-Feng in its published layout, with constants in the two columns that the bundled copy omits."""
    table = pq.read_table(BUNDLED_DATA / "ta-feng.parquet")
    columns = {
        "TRANSACTION_DT": pc.strftime(table["date"], "%m/%d/%Y"),
        "CUSTOMER_ID": table["customer"],
        "AGE_GROUP": pa.repeat("35-39", len(table)),
        "PIN_CODE": pa.repeat("115", len(table)),
        "PRODUCT_SUBCLASS": table["category"],
        "PRODUCT_ID": table["product"],
        "AMOUNT": table["quantity"],
        "ASSET": table["cost"],
        "SALES_PRICE": table["total"],
    }
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="all_valid"))


def _profile_open_store(checkout: Checkout, name: str, data: str | Path) -> tuple[_LoadProfile, _LoadProfile]:
    """Return the profile of the first open, and that of the median open from the cache."""
    first_profile = _profile_code(checkout, f"{name}, first open", _OPEN_STORE_CODE, data)
    cached_profiles = [
        _profile_code(checkout, f"{name}, from the cache", _OPEN_STORE_CODE, data) for _ in range(_CACHED_RUN_COUNT)
    ]
    cached_profiles.sort(key=lambda profile: profile.seconds)
    return first_profile, cached_profiles[_CACHED_RUN_COUNT // 2]


def _profile_code(checkout: Checkout, workload: str, code: str, data: str | Path) -> _LoadProfile:
    """Run `code` in a new interpreter with `data` as `sys.argv[1]`, sampling its resident set size."""
    timed_code = f"import sys, time; start = time.perf_counter(); {code}; print(time.perf_counter() - start)"
    peak_bytes = 0
    with psutil.Popen(checkout.build_python_command("-c", timed_code, str(data)), stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak_bytes = max(peak_bytes, process.memory_info().rss)
            time.sleep(0.005)
        require_condition(process.returncode == 0, f"{workload}: the process exited with status {process.returncode}.")
        return _LoadProfile(workload, float(process.stdout.read()), peak_bytes / 1e6)
