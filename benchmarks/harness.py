"""Result rows, validity checks, and the checkout that a benchmark runs as a subprocess."""

import compileall
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import NamedTuple, Self

import numpy as np

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]

Samples = list[float]


class BenchmarkError(SystemExit):
    """The product failed, or did not do the work being timed. Uncaught, it prints its message and exits with 1."""


def require_condition(condition: object, message: str) -> None:
    """Raise `BenchmarkError(message)` if `condition` is false. Unlike `assert`, this also runs under `python -O`."""
    if not condition:
        raise BenchmarkError(message)


class ResultRow(NamedTuple):
    """One row of the output table.

    Attributes:
        workload: What was measured.
        measurement: The result, with its unit.
        reference: What it is compared with, from the same run.
        ratio: The comparison of the two.
    """

    workload: str
    measurement: str
    reference: str = ""
    ratio: str = ""


def format_latencies(latencies_ms: Sequence[float]) -> str:
    """Format the median and the 99th percentile of `latencies_ms`."""
    median_ms, p99_ms = np.percentile(latencies_ms, [50, 99])
    return f"{_format_number(median_ms)} ms; p99 {_format_number(p99_ms)}"


def _format_number(value: float) -> str:
    """Use three significant digits, but never an exponent for a large value."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def run_interleaved(samplers: Mapping[str, Callable[[], Samples]], round_count: int) -> dict[str, Samples]:
    """Call every sampler once per round, and return the concatenated samples of each.

    Interleaving exposes all samplers to the same changes in machine load. Every second round runs in reverse order,
    so that no sampler always runs first.
    """
    samples: dict[str, Samples] = {name: [] for name in samplers}
    names = list(samplers)
    for _ in range(round_count):
        for name in names:
            samples[name] += samplers[name]()
        names.reverse()
    return samples


class CommandResult(NamedTuple):
    """The wall-clock time of a command, including start-up, and its output."""

    seconds: float
    output: str


@dataclass(frozen=True)
class Checkout:
    """A source tree of the project.

    Attributes:
        source_directory: The directory that contains `tcnbr_tui`.
        home_directory: Its `TCNBR_HOME`, which holds the cache and the recordings.
    """

    source_directory: Path
    home_directory: Path

    @classmethod
    def from_working_tree(cls) -> Self:
        """Return this checkout, with the `TCNBR_HOME` of this process."""
        return cls(REPOSITORY_ROOT, Path(os.environ["TCNBR_HOME"]))

    def compile_bytecode(self) -> None:
        """Compile the package as an installer would, so that no launch includes compilation."""
        compileall.compile_dir(self.source_directory / "tcnbr_tui", quiet=1)

    def build_python_command(self, *arguments: str) -> list[str]:
        """Return a command that runs Python with `arguments`, and imports `tcnbr_tui` from this checkout."""
        variables = [f"PYTHONPATH={self.source_directory}", f"TCNBR_HOME={self.home_directory}"]
        # Without -P, the working directory would precede PYTHONPATH and could supply another checkout.
        return ["env", *variables, sys.executable, "-P", *arguments]

    def build_cli_command(self, *arguments: str) -> list[str]:
        """Return the command for `tcnbr-tui` with `arguments`."""
        return self.build_python_command("-m", "tcnbr_tui", *arguments)

    def time_command(self, *arguments: str, expected_status: int = 0, expected_text: str = "") -> CommandResult:
        """Run `tcnbr-tui` with `arguments`.

        Raises:
            BenchmarkError: The exit status is not `expected_status`, or the output is empty or lacks `expected_text`.
                The output is standard output for status 0, and otherwise standard error.
        """
        start_time = perf_counter()
        process = subprocess.run(self.build_cli_command(*arguments), capture_output=True, text=True, check=False)
        seconds = perf_counter() - start_time
        label = f"`{' '.join(arguments)}` in {self.source_directory}"
        require_condition(
            process.returncode == expected_status,
            f"{label} exited with status {process.returncode}, expected {expected_status}: {process.stderr[-2000:]}",
        )
        output = process.stderr if expected_status else process.stdout
        require_condition(output, f"{label} printed nothing.")
        require_condition(expected_text in output, f"{label} did not print {expected_text!r}.")
        return CommandResult(seconds, output)
