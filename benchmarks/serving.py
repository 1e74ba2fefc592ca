"""Load tests of `tcnbr-tui serve` on loopback: a class that connects at once, and one whose server is killed."""

import asyncio
import os
import re
from collections.abc import Iterator
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import numpy as np

from benchmarks.app import LIST_MARKER
from benchmarks.harness import Checkout, ResultRow, Samples, require_condition
from benchmarks.lessons import HOMEWORK_PATH
from benchmarks.workloads import SEED, sample_trips
from tcnbr_tui import open_store
from testkit.web_client import ENTER, ESCAPE, ServerProcess, WebTestClient, build_limited_command, build_setting_keys

_MAX_FIRST_LIST_SECONDS = 10
_MAX_MEMORY_GB = 3
_MAX_REPAINT_MS = 150
_KEY_INTERVAL_SECONDS = 2
_CONTROL_SEQUENCE_PATTERN = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
# Select the slowest solver and the largest k, and open the screen that evaluates a sample of customers.
_HEAVY_LOAD_KEYS = (*build_setting_keys("solver"), "genetic\r\t100\r", ESCAPE, "A")
_MAX_RETURN_SECONDS = 10
_SOFT_DESCRIPTOR_LIMIT = 256
_HARD_DESCRIPTOR_LIMIT = 1024
# A browser loads the page's files over this many connections, and keeps them open.
_BROWSER_CONNECTION_COUNT = 6


class LoadTestResult(NamedTuple):
    """The measurements of one load test.

    Attributes:
        first_list_seconds: The time until each client had a list.
        memory_gb: The proportional set size of all server processes.
        repaint_ms: The latency of each step.
        loaded_repaint_ms: The same, while one more client runs a CPU-bound analysis.
    """

    first_list_seconds: Samples
    memory_gb: float
    repaint_ms: Samples
    loaded_repaint_ms: Samples


class _SimulatedUser(NamedTuple):
    client: WebTestClient
    query: str
    receipt_length: int


async def _wait_for_first_list(client: WebTestClient, query: str, start_time: float) -> float:
    await client.load_page(query)
    has_list = await client.wait_until(lambda: LIST_MARKER.encode() in client.output)
    require_condition(has_list, f"A client received no list. Its close reason is {client.close_reason!r}.")
    return perf_counter() - start_time


async def _time_step(client: WebTestClient, pending_count: int) -> float:
    """Wait for the count of pending receipt lines, so that an unrelated repaint does not end the measurement."""
    expected_text = f" {pending_count} still to come".encode()
    client.output = b""
    start_time = perf_counter()
    await client.send_keys(" ")
    is_shown = await client.wait_until(lambda: expected_text in _CONTROL_SEQUENCE_PATTERN.sub(b"", client.output), 30)
    require_condition(is_shown, f"A client's screen did not show {expected_text.decode()!r}.")
    return 1000 * (perf_counter() - start_time)


async def _time_user_steps(user: _SimulatedUser, step_count: int, delay_seconds: float) -> Samples:
    start_time = perf_counter() + delay_seconds
    latencies_ms = []
    for step_index in range(step_count):
        await asyncio.sleep(start_time + step_index * _KEY_INTERVAL_SECONDS - perf_counter())
        latencies_ms.append(await _time_step(user.client, user.receipt_length - step_index - 1))
    return latencies_ms


async def _time_concurrent_steps(users: list[_SimulatedUser], step_count: int) -> Samples:
    delays = np.random.default_rng(SEED).uniform(0, _KEY_INTERVAL_SECONDS, len(users))
    coroutines = [_time_user_steps(user, step_count, delay) for user, delay in zip(users, delays, strict=True)]
    return [latency for latencies in await asyncio.gather(*coroutines) for latency in latencies]


async def _run_load_test(
    server: ServerProcess, trips: list[tuple[str, int]], step_count: int, *, has_heavy_client: bool = True
) -> LoadTestResult:
    """Run one client for each pair of URL query and receipt length in `trips`."""
    users = [_SimulatedUser(WebTestClient(server.url), query, receipt_length) for query, receipt_length in trips]
    heavy_client = WebTestClient(server.url)
    try:
        start_time = perf_counter()
        first_list_seconds = await asyncio.gather(
            *(_wait_for_first_list(user.client, user.query, start_time) for user in users)
        )
        await asyncio.sleep(1)
        repaint_ms = await _time_concurrent_steps(users, step_count)
        # PSS divides each shared page among its processes. It is available only on Linux.
        memory_gb = sum(process.memory_full_info().pss for process in server.list_processes()) / 1e9
        if not has_heavy_client:
            return LoadTestResult(first_list_seconds, memory_gb, repaint_ms, [])

        for user in users:
            await user.client.send_keys(*"u" * step_count)
        existing_processes = set(server.list_processes())
        await _wait_for_first_list(heavy_client, users[0].query, start_time)
        (heavy_worker,) = set(server.list_processes()) - existing_processes
        await heavy_client.send_keys(*_HEAVY_LOAD_KEYS)
        await asyncio.sleep(5)
        heavy_worker.cpu_percent()  # Starts the interval that the next call reports.
        loaded_repaint_ms = await _time_concurrent_steps(users, step_count)
        cpu_percent = heavy_worker.cpu_percent()
        require_condition(cpu_percent > 10, f"The heavy client's worker used only {cpu_percent:.0f}% of a core.")
        return LoadTestResult(first_list_seconds, memory_gb, repaint_ms, loaded_repaint_ms)
    finally:
        await asyncio.gather(heavy_client.close(), *(user.client.close() for user in users))


def _sample_class_trips(client_count: int, step_count: int) -> list[tuple[str, int]]:
    """Give each client another customer and day, which minimises the sharing of caches."""
    store = open_store()
    trips = [
        (f"user={store.customers[trip.customer]}&trip={trip.number}", len(trip.receipt))
        for trip in sample_trips(store, 20 * client_count)
        if len(trip.receipt) > step_count
    ]
    require_condition(
        len(trips) >= client_count, f"Only {len(trips)} sampled trips are long enough for {client_count} clients."
    )
    return trips[:client_count]


def format_load_row() -> ResultRow:
    """Return a row with the machine's load, on which every timing of a class depends."""
    return ResultRow("Load average before the test", f"{os.getloadavg()[0]:.1f}", f"{os.cpu_count()} cores")


def measure_serving(client_count: int = 60, step_count: int = 10) -> Iterator[ResultRow]:
    """Connect all clients at once, and time their steps with and without a heavy client."""
    trips = _sample_class_trips(client_count, step_count)
    yield format_load_row()
    with ServerProcess() as server:
        result = asyncio.run(_run_load_test(server, trips, step_count))
    yield from check_targets(result)


def run_class(checkout: Checkout, client_count: int, step_count: int) -> LoadTestResult:
    """Run the load test on `checkout`, without the heavy client, whose keys depend on the release."""
    trips = _sample_class_trips(client_count, step_count)
    variables = {"PYTHONPATH": str(checkout.source_directory), "TCNBR_HOME": str(checkout.home_directory)}
    with ServerProcess(command=("-P", "-m", "tcnbr_tui"), env=os.environ | variables) as server:
        return asyncio.run(_run_load_test(server, trips, step_count, has_heavy_client=False))


async def _open_homework(client: WebTestClient, expected_text: str) -> None:
    await asyncio.gather(*(client.fetch_path("page/page.css") for _ in range(_BROWSER_CONNECTION_COUNT)))
    await client.load_page()
    await _wait_for_output(client, expected_text)


async def _wait_for_output(client: WebTestClient, expected_text: str) -> None:
    def has_text() -> bool:
        return expected_text.encode() in _CONTROL_SEQUENCE_PATTERN.sub(b"", client.output)

    is_shown = await client.wait_until(has_text, timeout=180)
    require_condition(is_shown, f"A client did not see {expected_text!r}. Its close reason is {client.close_reason!r}.")


async def _pass_first_task(client: WebTestClient, student_name: str) -> None:
    await client.submit_name(student_name)
    await _open_homework(client, "Find a budget")
    await client.send_keys(*"b120", ENTER, "y")
    await _wait_for_output(client, "Right.")


async def _time_restart(client_count: int, submission_directory: str) -> tuple[float, float]:
    """Return the seconds from the second launch until the link is printed, and until the last client is back."""
    options = ("--lesson", HOMEWORK_PATH, "--collect", submission_directory)
    command = build_limited_command(_SOFT_DESCRIPTOR_LIMIT, _HARD_DESCRIPTOR_LIMIT)
    clients: list[WebTestClient] = []
    try:
        with ServerProcess(*options, command=command) as server:
            clients = [WebTestClient(server.url) for _ in range(client_count)]
            await asyncio.gather(
                *(_pass_first_task(client, f"Student {index}") for index, client in enumerate(clients))
            )
            require_condition(all(client.close_reason is None for client in clients), "A client lost its session.")
            server.kill(includes_workers=True)
        await asyncio.gather(*(client.disconnect() for client in clients))
        start_time = perf_counter()
        with ServerProcess(*options, command=command):
            ready_seconds = perf_counter() - start_time
            await asyncio.gather(*(_open_homework(client, "Right.") for client in clients))
            return ready_seconds, perf_counter() - start_time
    finally:
        await asyncio.gather(*(client.close() for client in clients))


def measure_restart(client_count: int = 60) -> Iterator[ResultRow]:
    """Kill the server of a class that has passed a task, under macOS's soft limit of descriptors, and restart it."""
    Checkout.from_working_tree().compile_bytecode()
    yield format_load_row()
    with TemporaryDirectory() as submission_directory:
        ready_seconds, return_seconds = asyncio.run(_time_restart(client_count, submission_directory))
    yield ResultRow("From the restart to the link", f"{ready_seconds:.2f} s")
    yield ResultRow(
        f"From the restart until all {client_count} students are back",
        f"{return_seconds:.2f} s",
        f"at most {_MAX_RETURN_SECONDS} s",
        f"{return_seconds / _MAX_RETURN_SECONDS:.2f}",
    )
    require_condition(return_seconds <= _MAX_RETURN_SECONDS, "Target exceeded: the return after a restart.")


def check_targets(result: LoadTestResult) -> Iterator[ResultRow]:
    """Yield one row per target, and then raise `BenchmarkError` if `result` exceeds any of them."""
    client_count = len(result.first_list_seconds)
    targets = [
        (
            f"The last of {client_count} clients has a list",
            max(result.first_list_seconds),
            _MAX_FIRST_LIST_SECONDS,
            "s",
        ),
        ("Memory of all the processes", result.memory_gb, _MAX_MEMORY_GB, "GB"),
        ("95% of repaints", np.percentile(result.repaint_ms, 95), _MAX_REPAINT_MS, "ms"),
        ("The same, with a heavy client", np.percentile(result.loaded_repaint_ms, 95), _MAX_REPAINT_MS, "ms"),
    ]
    exceeded_targets = []
    for workload, value, limit, unit in targets:
        decimal_places = 0 if unit == "ms" else 2
        measurement = f"{value:,.{decimal_places}f} {unit}"
        yield ResultRow(workload, measurement, f"at most {limit} {unit}", f"{value / limit:.2f}")
        if value > limit:
            exceeded_targets.append(workload)
    require_condition(not exceeded_targets, f"Targets exceeded: {'; '.join(exceeded_targets)}.")
