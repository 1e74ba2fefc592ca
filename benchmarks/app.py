"""The app in a pseudo-terminal: launch time, key latency, screens, lessons, memory and idle CPU."""

import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks.harness import Checkout, ResultRow, Samples, format_latencies, require_condition, run_interleaved
from benchmarks.workloads import build_dataset_arguments
from tcnbr_tui.lessons.catalog import read_lesson_titles
from tcnbr_tui.scripting.loader import parse_script
from tcnbr_tui.scripting.screens import HOME_SCREEN, ScreenName
from tcnbr_tui.ui.registry import SCREENS
from testkit.terminal import PseudoTerminal

# The border of the list pane shows this text once there is a list.
LIST_MARKER = "optimal"

_ESCAPE = "\x1b"
_ENTER = "\r"
_DOWN = "\x1b[B"
_CTRL_P = "\x10"
# This customer has enough steps left for a step on every screen.
_EXAMPLE_ARGUMENTS = ("--data", "example", "--user", "C003", "--trip", "2")
_MAX_IDLE_CPU_SECONDS = 0.03
_MAX_LESSON_PAGES = 100
_MAX_MEMORY_GROWTH = 1.25

# The lower bound on key latency: a Textual app that rewrites one line.
_MINIMAL_APP_SOURCE = """
from textual.app import App
from textual.widgets import Static

class CounterApp(App):
    BINDINGS = [("space", "increment_count")]
    press_count = 0

    def compose(self):
        yield Static("count 0")

    def action_increment_count(self):
        self.press_count += 1
        self.query_one(Static).update(f"count {self.press_count}", layout=False)

CounterApp().run()
"""


class RunningApp:
    """An app that shows a list. Each `time_` method returns key-to-repaint latencies in milliseconds."""

    def __init__(self, terminal: PseudoTerminal, home_directory: Path) -> None:
        self.terminal = terminal
        self._home_directory = home_directory
        self._customer_numbers = count(117, 100)

    @property
    def resident_mb(self) -> float:
        """The resident set size of the process."""
        return self.terminal.process.memory_info().rss / 1e6

    def list_recordings(self) -> list[Path]:
        """Return the recordings under the app's `TCNBR_HOME`."""
        return list(self._home_directory.glob("**/recordings/*.tcnbr"))

    def time_cart_keys(self, keys: str, timeout: float = 30) -> Samples:
        """Press each of `keys`, all of which must change the cart.

        Raises:
            TerminalError: A key added nothing to the recording within `timeout` seconds. A rejected key also causes
                a repaint, so a repaint alone does not show that the work was done.
        """
        return [self._time_cart_key(key, timeout) for key in keys]

    def time_customer_change(self) -> Samples:
        """Open another customer, timing Enter, which is sent 0.1 s after the picker shows the customer's row."""
        self._time_until_text("c", "Choose a customer")
        query = f"#{next(self._customer_numbers)}"
        self._time_until_text(query, f" {query} ")
        return self.time_cart_keys(_ENTER)

    def time_escape(self, opening_key: str, expected_text: str = "") -> Samples:
        """Open a dialog or screen that shows `expected_text`, and time Escape until the list is repainted."""
        time_until_idle(self.terminal, opening_key, expected_text)
        return [self._time_until_text(_ESCAPE, LIST_MARKER)]

    def _time_until_text(self, keys: str, expected_text: str) -> float:
        return self.terminal.measure_key_latency(keys, is_done=lambda: expected_text in self.terminal.output)

    def _time_cart_key(self, key: str, timeout: float) -> float:
        initial_byte_count = self._count_recorded_bytes()
        return self.terminal.measure_key_latency(
            key, timeout=timeout, is_done=lambda: self._count_recorded_bytes() > initial_byte_count
        )

    def _count_recorded_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.list_recordings())


class AppTarget(NamedTuple):
    """A checkout, and the command-line arguments with which to start its app."""

    checkout: Checkout
    arguments: Sequence[str]

    def time_launch(self) -> Samples:
        """Return the milliseconds from a launch to the first list, as one sample."""
        return _time_launch(self.checkout.build_cli_command(*self.arguments), LIST_MARKER)

    @contextmanager
    def start_app(self) -> Iterator[RunningApp]:
        """Start the app, and yield it once it shows a list and has stopped repainting."""
        with PseudoTerminal(*self.checkout.build_cli_command(*self.arguments)) as terminal:
            terminal.wait_for_text(LIST_MARKER)
            terminal.wait_for_silence(1)
            yield RunningApp(terminal, self.checkout.home_directory)


@contextmanager
def start_apps(targets: Mapping[str, AppTarget]) -> Iterator[dict[str, RunningApp]]:
    """Yield a running app for each of `targets`, under the same names."""
    with ExitStack() as stack:
        yield {name: stack.enter_context(target.start_app()) for name, target in targets.items()}


def _time_launch(command: Sequence[str], expected_text: str) -> Samples:
    with PseudoTerminal(*command) as terminal:
        return [1000 * terminal.wait_for_text(expected_text)]


def time_warm_launches(samplers: Mapping[str, Callable[[], Samples]], round_count: int) -> dict[str, Samples]:
    """Run `samplers` interleaved, after one discarded round that populates the caches."""
    run_interleaved(samplers, 1)
    return run_interleaved(samplers, round_count)


def time_key_workloads(
    running_apps: Mapping[str, RunningApp], round_count: int
) -> Iterator[tuple[str, dict[str, Samples]]]:
    """Yield the name of each key workload, with its latencies by app. Keys are sent at up to ten per second."""
    workloads: list[tuple[str, Callable[[RunningApp], Samples], int]] = [
        ("Space to repaint", lambda app: app.time_cart_keys(" " * 20), round_count),
        ("Another trip", lambda app: app.time_cart_keys("[[[[[]]]]]"), 1),
        ("Another customer", RunningApp.time_customer_change, round_count),
        ("Escape from a dialog", lambda app: app.time_escape("?", "glossary"), round_count),
        ("Escape from a screen", lambda app: app.time_escape("h"), round_count),
    ]
    for workload, time_workload, workload_round_count in workloads:
        samplers = {name: partial(time_workload, app) for name, app in running_apps.items()}
        yield workload, run_interleaved(samplers, workload_round_count)


def _build_dataset_targets() -> dict[str, AppTarget]:
    checkout = Checkout.from_working_tree()
    checkout.compile_bytecode()
    arguments_by_dataset = {"example": _EXAMPLE_ARGUMENTS, **build_dataset_arguments()}
    return {name: AppTarget(checkout, arguments) for name, arguments in arguments_by_dataset.items()}


def measure_app() -> Iterator[ResultRow]:
    """Measure launches and key presses on each data set."""
    targets = _build_dataset_targets()
    yield from measure_launches(targets)
    del targets["example"]  # It has too few customers for the picker's workload.
    yield from measure_keys(targets)


def measure_launches(targets: Mapping[str, AppTarget], round_count: int = 7) -> Iterator[ResultRow]:
    """Time each launch against that of harlequin, another Textual app, if it is on the `PATH`."""
    samplers = {name: target.time_launch for name, target in targets.items()}
    harlequin_path = shutil.which("harlequin")
    if harlequin_path:
        samplers["harlequin"] = partial(_time_launch, [harlequin_path], "Query Editor")
    seconds = {name: median(samples) / 1000 for name, samples in time_warm_launches(samplers, round_count).items()}
    for name in targets:
        reference = "harlequin is not on the PATH"
        ratio = ""
        if harlequin_path:
            reference = f"harlequin's first screen {seconds['harlequin']:.2f} s"
            ratio = f"{seconds[name] / seconds['harlequin']:.2f}"
        yield ResultRow(f"Launch to first list, {name}", f"{seconds[name]:.2f} s", reference, ratio)


def measure_keys(targets: Mapping[str, AppTarget], round_count: int = 10) -> Iterator[ResultRow]:
    """Time the key workloads and a minimal Textual app, and report the memory use afterwards."""
    with PseudoTerminal(sys.executable, "-c", _MINIMAL_APP_SOURCE) as terminal:
        terminal.wait_for_text("count")
        terminal.wait_for_silence(0.5)
        minimal_latencies_ms = [terminal.measure_key_latency(" ") for _ in range(4 * round_count)]
    yield ResultRow("A key in a Textual app of one line", format_latencies(minimal_latencies_ms))
    with start_apps(targets) as running_apps:
        for workload, latencies_by_app in time_key_workloads(running_apps, round_count):
            for name, latencies_ms in latencies_by_app.items():
                median_ms, p99_ms = np.percentile(latencies_ms, [50, 99])
                tail_ratio = f"{p99_ms / median_ms:.1f}×"
                yield ResultRow(f"{workload}, {name}", format_latencies(latencies_ms), "p99 to median", tail_ratio)
        for name, app in running_apps.items():
            yield ResultRow(f"Memory after those keys, {name}", f"{app.resident_mb:.0f} MB")


def _count_recorded_events(app: RunningApp) -> int:
    return sum(len(parse_script(path.read_text(encoding="utf-8"), path.name)) for path in app.list_recordings())


def measure_endurance(total_event_count: int = 10_000) -> Iterator[ResultRow]:
    """Check that memory use is stable after the first fifth of `total_event_count` events, and measure idle CPU."""
    warm_up_event_count = total_event_count // 5
    with AppTarget(Checkout.from_working_tree(), ("--user", "02023939")).start_app() as app:
        initial_event_count = _count_recorded_events(app)
        memory_samples_mb = []
        event_count = batch_count = 0
        while event_count < total_event_count:
            # 100 keys: steps, accepts, dismissals, undos, a mode switch and trip changes. The app rejects some.
            trip_keys = "]]]]" if batch_count % 4 == 0 else "[[[["
            app.terminal.measure_key_latency(" \rxu " * 19 + "m" + trip_keys, silence_seconds=0.15)
            batch_count += 1
            event_count = _count_recorded_events(app) - initial_event_count
            require_condition(
                event_count > 10 * batch_count,
                f"The app recorded {event_count:,} events for {100 * batch_count:,} keys.",
            )
            if event_count >= warm_up_event_count:
                memory_samples_mb.append(app.resident_mb)
        initial_mb = memory_samples_mb[0]
        final_mb = memory_samples_mb[-1]
        require_condition(
            final_mb < _MAX_MEMORY_GROWTH * initial_mb, f"Memory grew from {initial_mb:.0f} MB to {final_mb:.0f} MB."
        )
        yield ResultRow(
            f"Memory after {total_event_count:,} events",
            f"{final_mb:.0f} MB",
            f"after {warm_up_event_count:,}: {initial_mb:.0f} MB",
        )
        app.terminal.wait_for_silence(8)
        idle_percent = app.terminal.process.cpu_percent(interval=5)
        app.terminal.assert_running()
        yield ResultRow("Idle CPU", f"{idle_percent:.1f}%")


class PaintTimes(NamedTuple):
    """The milliseconds from a key to the start of the first repaint, and to the end of the last."""

    first_paint_ms: float
    finished_ms: float


class _ScreenVisit(NamedTuple):
    """The key that opens a dialog or screen, a key to press in it, and text that it must show."""

    opening_key: str
    inner_key: str
    expected_text: str = ""


# Each sequence is pressed twice, so it must be valid after itself.
_CART_KEY_SEQUENCES = (
    {"step": " ", "undo": "u", "redo": "r", "delete": "d"},
    {"cursor down": _DOWN, "pin": "i", "dismiss": "x", "accept": _ENTER},
    {"previous trip": "[", "next trip": "]"},
    {"squeeze": "z", "raise budget": "+", "lower budget": "-"},
    {"reveal": "v", "labels": "o", "mode": "m", "next pane": "\t"},
)
_DIALOG_VISITS = {
    "Product search": _ScreenVisit("a", "1", "Add a product"),
    "Customer search": _ScreenVisit("c", "1", "Choose a customer"),
    "Example search": _ScreenVisit("g", _DOWN, "Find a good case"),
    "Budget prompt": _ScreenVisit("b", "1", "Type an amount"),
    "Settings": _ScreenVisit("s", _DOWN, "Settings"),
    "Action menu": _ScreenVisit("M", _DOWN, "All actions"),
    "Screen menu": _ScreenVisit("0", _DOWN, "Screens"),
    "Mode menu": _ScreenVisit("V", _DOWN, "Mode"),
    "Trip menu": _ScreenVisit("T", _DOWN, "Trips"),
    "Export menu": _ScreenVisit("e", _DOWN, "Save"),
    "Theme menu": _ScreenVisit("t", _DOWN, "Theme"),
    "Lesson menu": _ScreenVisit("l", _DOWN, "Lessons"),
    "Help": _ScreenVisit("?", _DOWN, "glossary"),
    "Command palette": _ScreenVisit(_CTRL_P, "u", "Find an action"),
}
# A step does not change the average screen, so its inner key switches the mode.
_SCREEN_VISITS = {
    screen.title: _ScreenVisit(screen.keys.split(",")[0], "m" if screen.name == ScreenName.AVERAGE else " ")
    for screen in SCREENS.values()
    if screen.name != HOME_SCREEN
}


# For each screen that evaluates a sample, a pattern for the output that shows each stage of its figures.
_FIGURE_PATTERNS = {
    ScreenName.RESULTS: {"first figures": r"Hit rate \d+%", "all figures": r"Figure 1 · \d+ customer"},
    ScreenName.AVERAGE: {
        "first figures": r"On average · \d+",
        "the last change": r"On average · \d+ customer",
        "all five modes": r"A/B test · \d+ customer",
    },
}


def _get_cpu_seconds(terminal: PseudoTerminal) -> float:
    cpu_times = terminal.process.cpu_times()
    return cpu_times.user + cpu_times.system


def time_until_idle(
    terminal: PseudoTerminal, key: str, expected_text: str = "", idle_seconds: float = 0.1
) -> PaintTimes:
    """Press `key`, and wait until the app shows `expected_text` and uses almost no CPU for `idle_seconds`."""
    previous_cpu_seconds = _get_cpu_seconds(terminal)

    def is_idle() -> bool:
        nonlocal previous_cpu_seconds
        used_cpu_seconds = _get_cpu_seconds(terminal) - previous_cpu_seconds
        previous_cpu_seconds += used_cpu_seconds
        is_painted = terminal.first_paint_ms is not None and expected_text in terminal.output
        return is_painted and used_cpu_seconds < _MAX_IDLE_CPU_SECONDS

    finished_ms = terminal.measure_key_latency(key, idle_seconds, timeout=300, is_done=is_idle)
    assert terminal.first_paint_ms is not None
    return PaintTimes(terminal.first_paint_ms, finished_ms)


def _format_paint_times(samples: Sequence[PaintTimes]) -> str:
    first_paint_ms = median(sample.first_paint_ms for sample in samples)
    finished_ms = median(sample.finished_ms for sample in samples)
    return f"first paint {first_paint_ms:.0f} ms, finished {finished_ms:.0f} ms"


def measure_screens() -> Iterator[ResultRow]:
    """Time every key of the cart, every dialog and every screen on each data set, and then every lesson."""
    for name, target in _build_dataset_targets().items():
        with target.start_app() as app:
            yield from measure_cart_keys(name, app)
        with target.start_app() as app:
            yield from measure_screen_visits(name, app)
        yield from measure_figures(name, target)
    for lesson_name in read_lesson_titles():
        yield measure_lesson(lesson_name)


def measure_cart_keys(dataset_name: str, app: RunningApp) -> Iterator[ResultRow]:
    """Time each key that acts on the cart screen, and report the slower of two presses."""
    for keys_by_name in _CART_KEY_SEQUENCES:
        rounds = [list(map(app.terminal.measure_key_latency, keys_by_name.values())) for _ in range(2)]
        for key_name, latencies_ms in zip(keys_by_name, zip(*rounds, strict=True), strict=True):
            yield ResultRow(f"Key for {key_name}, {dataset_name}", f"{max(latencies_ms):.0f} ms")


def measure_screen_visits(dataset_name: str, app: RunningApp, visit_count: int = 3) -> Iterator[ResultRow]:
    """Open each dialog and screen `visit_count` times, at least twice, and press one key and Escape in it."""
    for title, visit in (_DIALOG_VISITS | _SCREEN_VISITS).items():
        opening_times, inner_times, escape_latencies_ms = [], [], []
        for _ in range(visit_count):
            opening_times.append(time_until_idle(app.terminal, visit.opening_key, visit.expected_text))
            inner_times.append(time_until_idle(app.terminal, visit.inner_key))
            escape_latencies_ms.append(app.terminal.measure_key_latency(_ESCAPE))
        yield ResultRow(
            f"{title}, {dataset_name}",
            f"{_format_paint_times(opening_times[1:])}; first visit {opening_times[0].finished_ms:.0f} ms",
            f"a key in it: {_format_paint_times(inner_times)}; Escape {median(escape_latencies_ms):.0f} ms",
        )
    yield ResultRow(f"Memory after every screen, {dataset_name}", f"{app.resident_mb:.0f} MB")


def time_figures(target: AppTarget, screen_name: ScreenName) -> dict[str, float]:
    """Return the milliseconds from the key of `screen_name` to each stage of its figures, by stage.

    This starts a new process, because the app caches a screen's results.
    """
    patterns = _FIGURE_PATTERNS[screen_name]
    with target.start_app() as app:
        app.terminal.send_keys(SCREENS[screen_name].keys, clear_output=True)
        return app.terminal.time_patterns(patterns)


def measure_figures(dataset_name: str, target: AppTarget, round_count: int = 3) -> Iterator[ResultRow]:
    """Time the first visit to each screen that evaluates a sample, until its first and its last figures."""
    for screen_name, patterns in _FIGURE_PATTERNS.items():
        rounds = [time_figures(target, screen_name) for _ in range(round_count)]
        for stage in patterns:
            seconds = median(times_ms[stage] for times_ms in rounds) / 1000
            yield ResultRow(f"Screen `{screen_name}`, {stage}, {dataset_name}", f"{seconds:.2f} s")


def measure_lesson(lesson_name: str) -> ResultRow:
    """Time each page turn. Tasks are skipped, which replays the lesson from its start and is the slowest case."""
    page_times: list[PaintTimes] = []
    with PseudoTerminal(*Checkout.from_working_tree().build_cli_command("lesson", lesson_name)) as terminal:
        terminal.wait_for_text("1 of ")
        terminal.wait_for_silence(1)
        while "The lesson is over" not in terminal.output:
            require_condition(
                len(page_times) < _MAX_LESSON_PAGES, f"Lesson {lesson_name} did not end in {_MAX_LESSON_PAGES} keys."
            )
            page_times.append(time_until_idle(terminal, "n"))
    page_times.pop()  # The last key exits the lesson.
    slowest_ms = max(times.finished_ms for times in page_times)
    return ResultRow(f"A page of lesson {lesson_name}", _format_paint_times(page_times), f"slowest {slowest_ms:.0f} ms")
