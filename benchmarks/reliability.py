"""The checks that are too long for the test suite: `python -m benchmarks.reliability [CHECK…]`."""

import argparse
import asyncio
import os
import random
import signal
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep
from typing import NamedTuple

import psutil
from textual.keys import key_to_character

from benchmarks.app import LIST_MARKER
from benchmarks.harness import Checkout, require_condition
from benchmarks.workloads import SEED, replay_trips, sample_trips, write_tenfold_dataset
from tcnbr_tui import Store, open_store
from tcnbr_tui.config.evaluation import EvaluationSettings
from tcnbr_tui.evaluation.parallel import map_trips
from tcnbr_tui.lessons.catalog import list_built_in_lessons
from tcnbr_tui.progress import ignore_progress
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.trips import Trip, find_trip
from tcnbr_tui.ui.keys.actions import ACTIONS_BY_ID
from testkit.terminal import PseudoTerminal
from testkit.ui_fuzzer import find_unreached_screens, run_ui_fuzzer
from testkit.web_client import DOWN, ENTER, PAGE_DOWN, UP, ServerProcess, WebTestClient

# The kitty keyboard protocol's encoding, which cannot be parsed as a prefix of the next key.
_ESCAPE = "\x1b[27u"
_HOME = "\x1b[H"
_CTRL_P = "\x10"
_BRACKETED_PASTE = "\x1b[200~[b]牛\n1\x1b[201~"
_SEQUENCES_BY_KEY_NAME = {
    "escape": _ESCAPE,
    "enter": ENTER,
    "backspace": "\x7f",
    "delete": "\x1b[3~",
    "f1": "\x1bOP",
    "slash": "/",
    "minus": "-",
    "plus": "+",
    "up": UP,
    "down": DOWN,
    "right": "\x1b[C",
    "left": "\x1b[D",
}
_DEFAULT_SIZE = (120, 40)
_COMMON_SIZES = [(42, 36), (42, 18), (80, 24), _DEFAULT_SIZE, (200, 55)]
_FUZZER_ARGUMENTS = ("--user", "12345")
_PAGE_RELOAD_INTERVAL = 200
_REACTIVE_TRIP_COUNT = 5000
# The liveness probe closes any dialogs and opens the help.
_PROBE_KEYS = _ESCAPE * 3 + "?"
_PROBE_RESPONSE = "esc close"


def _count_events(variants: Sequence[Settings], engine: Engine, trip: Trip) -> list[Counter[str]]:
    """Play `trip` under each variant. The engine validates every list, and raises if one is infeasible."""
    counts_by_variant: list[Counter[str]] = [Counter() for _ in variants]
    # In lockstep, the variants share the scores of each cart.
    for states in zip_longest(*(replay_trips(engine, settings, [trip]) for settings in variants)):
        for counts, state in zip(counts_by_variant, states, strict=True):
            if state is None:
                continue
            counts["events"] += 1
            counts["non_empty"] += bool(state.listing.items)
            counts["simulated"] += state.event.is_simulated
            # A simulated add can make the remaining budget negative, and the list must then be empty.
            counts["over_budget"] += state.listing.cost > max(state.remaining_budget, 0)
            counts["unproven"] += not (state.listing.is_optimal or state.listing.is_swapped)
    return counts_by_variant


def check_trips(store: Store, trips: list[Trip], **options: object) -> None:
    """Play `trips` in both modes, and fail if a list exceeds the remaining budget or a solve is unproven."""
    variants = [Settings().replace_values({"mode": mode, **options}) for mode in ("swap", "reoptimise")]
    trips = sorted(trips, key=lambda trip: trip.day)
    trip_counts = list(
        map_trips(Engine(store), _count_events, trips, variants, EvaluationSettings(), ignore_progress, "")
    )
    for variant_index, settings in enumerate(variants):
        totals = sum((counts[variant_index] for counts in trip_counts), Counter())
        summary = (
            f"{settings.mode}: {len(trips):,} trips, {totals['events']:,} events of which {totals['simulated']:,} "
            f"simulated, {totals['over_budget']} lists over the remaining budget, {totals['unproven']} solves unproven"
        )
        require_condition(not totals["over_budget"] and not totals["unproven"], summary)
        # Empty lists would pass the check above trivially.
        require_condition(
            totals["non_empty"] > totals["events"] / 2,
            f"{settings.mode}: only {totals['non_empty']:,} of {totals['events']:,} events had a non-empty list.",
        )
        print(summary)


def check_all_trips() -> None:
    """Replay every Ta-Feng trip that has a history, with simulated removals."""
    store = open_store()
    trips = [
        find_trip(store, customer, trip_number)
        for customer in store.repeat_customers.tolist()
        for trip_number in range(2, store.trip_counts[customer] + 1)
    ]
    check_trips(store, trips, second_thoughts=0.3)


def check_reactive_shopper(seed: int) -> None:
    """Play a sample of Ta-Feng's trips with the reactive shopper."""
    store = open_store()
    check_trips(store, sample_trips(store, _REACTIVE_TRIP_COUNT, seed), shopper="reactive")


def check_ui_fuzzer(event_count: int, seed: int) -> None:
    """Fuzz the app in this process, and verify that its recording replays to the final state."""
    coverage = asyncio.run(run_ui_fuzzer(open_store(), seed, event_count, Path.cwd()))
    print(f"ui-fuzzer: {event_count:,} keys, clicks and resizes; the recording replays to the final state")
    print(f"ui-fuzzer: screens and dialogs without input: {', '.join(find_unreached_screens(coverage)) or 'none'}")


class _FuzzerInput(NamedTuple):
    """Terminal input or a new window size, and the delay after sending it."""

    payload: str | tuple[int, int]
    delay_seconds: float


def _list_key_sequences() -> list[str]:
    """Return the input of every bound key except quit, with the common keys repeated to raise their weight."""
    key_names = [name for action in ACTIONS_BY_ID.values() if action.id != "quit" for name in action.keys.split(",")]
    sequences = [_SEQUENCES_BY_KEY_NAME.get(name) or str(key_to_character(name)) for name in key_names]
    return sequences + [" ", "n", ENTER, _ESCAPE, DOWN] * 4 + ["\t", _CTRL_P, PAGE_DOWN]


def _generate_inputs(event_count: int, seed: int) -> Iterator[_FuzzerInput]:
    rng = random.Random(seed)
    key_sequences = _list_key_sequences()
    lesson_macros = [f"{_ESCAPE}l{_HOME}{DOWN * index}{ENTER}" for index in range(len(list_built_in_lessons()))]
    width, height = _DEFAULT_SIZE
    for _ in range(event_count):
        sample = rng.random()
        delay_seconds = rng.choice([0, 0, 0.02, 0.1, 0.2])
        if sample < 0.02:
            yield _FuzzerInput(rng.choice([*lesson_macros, _BRACKETED_PASTE]), delay_seconds)
        elif sample < 0.87:
            yield _FuzzerInput(rng.choice(key_sequences), delay_seconds)
        elif sample < 0.97:
            position = f"{rng.randint(1, width)};{rng.randint(1, height)}"
            click = f"\x1b[<0;{position}M\x1b[<0;{position}m"
            scroll = f"\x1b[<65;{position}M"
            yield _FuzzerInput(rng.choice([click, click * 2, scroll]), delay_seconds)
        else:
            width, height = rng.choice([*_COMMON_SIZES, (rng.randint(1, 90), rng.randint(1, 30))])
            yield _FuzzerInput((width, height), delay_seconds)


def _send_inputs_and_probe(terminal: PseudoTerminal, inputs: Iterator[_FuzzerInput]) -> bool:
    """Send the remaining `inputs` and the liveness probe. Return False if the app exits before the probe."""
    for payload, delay_seconds in inputs:
        if isinstance(payload, str):
            terminal.send_keys(payload)
        else:
            terminal.resize_window(*payload)
        terminal.drain_output(delay_seconds)
        if terminal.process.poll() is not None:
            return False
    terminal.resize_window(*_DEFAULT_SIZE)
    terminal.drain_output(2)
    if terminal.process.poll() is not None:
        return False
    terminal.send_keys(_PROBE_KEYS, clear_output=True)
    terminal.wait_for_text(_PROBE_RESPONSE, timeout=60)
    return True


def check_terminal_fuzzer(event_count: int, seed: int) -> None:
    """Fuzz the real program in a pseudo-terminal. If a click or the command palette quits it, it is restarted."""
    inputs = _generate_inputs(event_count, seed)
    has_responded = False
    while not has_responded:
        with PseudoTerminal(*Checkout.from_working_tree().build_cli_command(*_FUZZER_ARGUMENTS)) as terminal:
            terminal.wait_for_text(LIST_MARKER)
            has_responded = _send_inputs_and_probe(terminal, inputs)
            if has_responded:
                terminal.process.send_signal(signal.SIGTERM)
            status = terminal.wait_for_exit(20)
            is_clean_exit = status in (0, 128 + signal.SIGTERM) and "Traceback" not in terminal.output
            require_condition(
                is_clean_exit and terminal.is_restored,
                f"The app did not exit cleanly (status {status}): {terminal.output[-4000:]}",
            )
    print(f"terminal-fuzzer: {event_count:,} keys, clicks and resizes; no crash or hang")


async def _fuzz_server(server: ServerProcess, inputs: list[_FuzzerInput]) -> None:
    client = WebTestClient(server.url)
    try:
        for index, (payload, delay_seconds) in enumerate(inputs):
            if index % _PAGE_RELOAD_INTERVAL == 0 or client.close_reason is not None:
                await client.load_page()
            if isinstance(payload, str):
                await client.send_keys(payload)
            else:
                await client.send_resize(*payload)
            await asyncio.sleep(delay_seconds)
            require_condition("Traceback" not in server.stderr_text, server.stderr_text[-4000:])
        await client.load_page()
        await client.send_keys(_PROBE_KEYS)
        has_responded = await client.wait_until(lambda: _PROBE_RESPONSE.encode() in client.output)
        require_condition(has_responded, "The served app did not respond to the liveness probe.")
    finally:
        await client.close()


def check_web_fuzzer(event_count: int, seed: int) -> None:
    """Fuzz the real program through `serve`, reloading the page periodically and after it quits."""
    with ServerProcess(*_FUZZER_ARGUMENTS) as server:
        asyncio.run(_fuzz_server(server, [*_generate_inputs(event_count, seed), _FuzzerInput(_DEFAULT_SIZE, 2)]))
    print(f"web-fuzzer: {event_count:,} keys, clicks and resizes; no crash or hang")


class ShutdownResult(NamedTuple):
    """The time from a signal to the program's exit, and a description of each defect in the shutdown."""

    seconds: float
    defects: list[str]


def _is_process_alive(process: psutil.Process) -> bool:
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def interrupt_command(
    command: Sequence[str], delay_seconds: float, signal_number: int, timeout: float = 10
) -> ShutdownResult:
    """Run `command`, send it `signal_number` after `delay_seconds`, and wait up to `timeout` seconds for its exit."""
    with PseudoTerminal(*command) as terminal:
        while perf_counter() < terminal.start_time + delay_seconds:
            terminal.read_output(0.01)
        if terminal.process.poll() is not None:
            return ShutdownResult(0, ["exited before the signal"])
        child_processes = terminal.process.children(recursive=True)
        signal_time = perf_counter()
        # A terminal sends SIGINT to the whole process group.
        send_signal = os.killpg if signal_number == signal.SIGINT else os.kill
        send_signal(terminal.process.pid, signal_number)
        while terminal.process.poll() is None and perf_counter() < signal_time + timeout:
            terminal.read_output(0.01)
        seconds = perf_counter() - signal_time
        status = terminal.process.poll()
        sleep(0.5)
        terminal.wait_for_silence(0.1)
        defect_flags = {
            "still running": status is None,
            f"exit status {status}": status not in (None, 128 + signal_number, -signal_number),
            "orphaned worker": any(map(_is_process_alive, child_processes)),
            "temporary file not removed": any(Path(os.environ["TCNBR_HOME"]).rglob(".*")),
            "terminal not restored": not terminal.is_restored,
            "traceback": "Traceback" in terminal.output or "Warning" in terminal.output,
        }
    return ShutdownResult(seconds, [defect for defect, is_present in defect_flags.items() if is_present])


def check_signals(data_directory: Path) -> None:
    """Send SIGINT and SIGTERM during each long phase. A large CSV file is written to `data_directory`."""
    tenfold_path = data_directory / "tenfold.csv"
    write_tenfold_dataset(tenfold_path)
    loading_flags = ["--data", str(tenfold_path)]
    training_flags = ["--data", "complete-journey", "--user", "1489", "--trip", "last", "--scorer", "learned-local"]
    solving_flags = ["--user", "02023939", "-k", "100", "--min-margin", "25%", "--bundle-weight", "2"]
    # Each value has the arguments, and the seconds after launch at which the program is in that phase.
    phases = {
        "loading": (["data", *loading_flags], 3),
        "loading, in the app": (loading_flags, 3),
        "training": (["recommend", *training_flags], 9),
        "training, in the app": (training_flags, 9),
        "solving": (["replay", *solving_flags], 3),
        "solving, in the app": ([*solving_flags, "--trip", "last", "--solver", "astar"], 1),
        **{f"starting workers, at {delay} s": (["evaluate"], delay) for delay in (0.5, 0.6, 0.7, 0.8, 1.0)},
        "evaluating": (["evaluate", "--live"], 5),
    }
    checkout = Checkout.from_working_tree()
    failure_count = 0
    for phase, (arguments, delay_seconds) in phases.items():
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            result = interrupt_command(checkout.build_cli_command(*arguments), delay_seconds, signal_number)
            print(f"{signal_number.name} while {phase}: {result.seconds:.2f} s, {', '.join(result.defects) or 'clean'}")
            failure_count += bool(result.defects)
    require_condition(not failure_count, f"{failure_count} of {2 * len(phases)} signals caused an unclean shutdown.")


_CHECKS: dict[str, Callable[[argparse.Namespace], None]] = {
    "trips": lambda _: check_all_trips(),
    "shopper": lambda options: check_reactive_shopper(options.seed),
    "ui-fuzzer": lambda options: check_ui_fuzzer(options.events or 10_000, options.seed),
    "terminal-fuzzer": lambda options: check_terminal_fuzzer(options.events or 3000, options.seed),
    "web-fuzzer": lambda options: check_web_fuzzer(options.events or 3000, options.seed + 1),
    "signals": lambda _: check_signals(Path.cwd()),
}


def main() -> None:
    """Run the selected checks in a temporary working directory, which receives the files that a fuzzer exports."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reliability", description="Run the long checks.")
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"{', '.join(_CHECKS)} (default: all)")
    parser.add_argument("--events", type=int, help="the number of inputs that each fuzzer sends")
    parser.add_argument("--seed", type=int, default=SEED, help="the fuzzers' seed (default: %(default)s)")
    options = parser.parse_intermixed_args()
    for name in options.checks:
        if name not in _CHECKS:
            parser.error(f"CHECK must be one of {', '.join(_CHECKS)}, not {name!r}")
    with TemporaryDirectory() as directory, chdir(directory):
        os.environ["TCNBR_HOME"] = str(Path(directory, "home"))
        for name in options.checks or _CHECKS:
            _CHECKS[name](options)


if __name__ == "__main__":
    main()
