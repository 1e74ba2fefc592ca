"""The cost of headless tests: many scripts under pytest, a streamed event's round trip, and the plugin's start-up."""

import json
import os
import subprocess
from collections.abc import Iterator
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.harness import Checkout, ResultRow, format_latencies, require_condition, run_interleaved

_EVENT_LINES = "user #{number}\ntrip last\nstep 3\nexpect cart_length >= 1\nexpect list_length <= k\n"
# The start-up includes discovering the plugin's distribution, which `-p no:tcnbr` would not skip.
# Other plugins are hidden, because their start-up only adds noise.
_START_UP_CODE = """
import importlib.metadata, sys, time
import pytest
names = ["pytest", "tcnbr-tui"] if sys.argv[1] == "with" else ["pytest"]
importlib.metadata.distributions = lambda: map(importlib.metadata.distribution, names)
start_time = time.process_time()
status = pytest.main(["-q", "-p", "no:cacheprovider"])
assert status == 0 and ("tcnbr_tui.pytest_plugin" in sys.modules) == (sys.argv[1] == "with")
print(time.process_time() - start_time)
"""


def measure_testing() -> Iterator[ResultRow]:
    """Time the pytest plugin and `replay --stream`."""
    require_condition(
        entry_points(group="pytest11", name="tcnbr"), "The plugin is not installed. Run: pip install -e ."
    )
    checkout = Checkout.from_working_tree()
    yield measure_many_scripts(checkout)
    yield from measure_stream(checkout)
    yield measure_plugin_start_up(checkout)


def measure_many_scripts(checkout: Checkout, script_count: int = 200, round_count: int = 3) -> ResultRow:
    """Compare `script_count` short scripts with one script of the same events, each less as many empty tests."""
    bodies = [_EVENT_LINES.format(number=1 + 50 * index) for index in range(script_count)]
    empty_test = "def test_nothing(): pass\n"
    files_by_workload = {
        "many": {f"test_{index}.tcnbr": f"format 3\n{body}" for index, body in enumerate(bodies)},
        "one": {"test_all.tcnbr": "format 3\n" + "".join(bodies)},
        "many-empty": {f"test_{index}.py": empty_test for index in range(script_count)},
        "one-empty": {"test_all.py": empty_test},
    }
    with TemporaryDirectory() as root:
        for workload, files in files_by_workload.items():
            Path(root, workload).mkdir()
            for name, text in files.items():
                Path(root, workload, name).write_text(text, encoding="utf-8")
        samplers = {
            workload: partial(_time_pytest, checkout, Path(root, workload), len(files))
            for workload, files in files_by_workload.items()
        }
        # The minimum excludes the first round's compilation and caching.
        seconds = {workload: min(samples) for workload, samples in run_interleaved(samplers, round_count).items()}
    many_seconds, one_seconds = (seconds[name] - seconds[f"{name}-empty"] for name in ("many", "one"))
    return ResultRow(
        f"{script_count} scripts under pytest, less its own overhead",
        f"{many_seconds:.2f} s",
        f"the same events in one script {one_seconds:.2f} s",
        f"{many_seconds / one_seconds:.2f}×",
    )


def _time_pytest(checkout: Checkout, directory: Path, test_count: int) -> list[float]:
    command = checkout.build_python_command("-m", "pytest", "-q", "-p", "tcnbr")
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    start_time = perf_counter()
    process = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True, check=False)
    seconds = perf_counter() - start_time
    has_passed = process.returncode == 0 and f"\n{test_count} passed" in process.stdout
    require_condition(has_passed, f"pytest did not pass {test_count} tests: {process.stdout[-2000:]}")
    return [seconds]


def measure_stream(checkout: Checkout, trip_count: int = 60) -> Iterator[ResultRow]:
    """Time each `step` from writing its line to reading its reply, in both modes."""
    for mode in ("reoptimise", "swap"):
        command = checkout.build_cli_command("replay", "--stream", "--timings", "--mode", mode)
        round_trips_ms, events_ms = [], []
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            for index in range(trip_count):
                for line in (f"user #{1 + 300 * index}", "trip last", *["step"] * 5):
                    milliseconds, events = _send_line(process, line)
                    if line == "step" and events:
                        round_trips_ms.append(milliseconds)
                        events_ms.append(events[0]["event_ms"])
        require_condition(round_trips_ms, "The stream reported no step.")
        yield ResultRow(
            f"A streamed event's round trip, {mode}",
            format_latencies(round_trips_ms),
            f"`event_ms` {format_latencies(events_ms)}",
            f"{median(round_trips_ms) / median(events_ms):.2f}×",
        )


def _send_line(process: subprocess.Popen[bytes], line: str) -> tuple[float, list[dict]]:
    """Return the round trip in milliseconds, and the reply's events."""
    start_time = perf_counter()
    process.stdin.write(f"{line}\n".encode())
    process.stdin.flush()
    reply_line = process.stdout.readline()
    milliseconds = 1000 * (perf_counter() - start_time)
    require_condition(reply_line.startswith(b'{"ok": true'), f"The stream answered {line!r} with {reply_line[:200]!r}.")
    return milliseconds, json.loads(reply_line)["events"]


def measure_plugin_start_up(checkout: Checkout, round_count: int = 10) -> ResultRow:
    """Compare the least CPU time of one empty Python test with the plugin's distribution and without it."""
    with TemporaryDirectory() as directory:
        Path(directory, "test_nothing.py").write_text("def test_nothing(): pass\n", encoding="utf-8")

        # The first round caches the bytecode, as any earlier run does for a user.
        environment = os.environ | {
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(Path(directory, ".cache")),
        }

        def time_start_up(variant: str) -> list[float]:
            command = checkout.build_python_command("-c", _START_UP_CODE, variant)
            process = subprocess.run(
                command, cwd=directory, env=environment, capture_output=True, text=True, check=False
            )
            require_condition(process.returncode == 0, f"pytest {variant} the plugin failed: {process.stderr[-2000:]}")
            return [1000 * float(process.stdout.splitlines()[-1])]

        samples = run_interleaved({name: partial(time_start_up, name) for name in ("with", "without")}, round_count)
    with_ms, without_ms = min(samples["with"]), min(samples["without"])
    return ResultRow(
        "An unrelated pytest run, with the plugin",
        f"{with_ms:.0f} ms",
        f"without it {without_ms:.0f} ms",
        f"{with_ms - without_ms:+.0f} ms",
    )
