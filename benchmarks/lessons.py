"""Times the lesson commands, and grading for classes of several sizes."""

import random
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import REPOSITORY_ROOT, Checkout, ResultRow
from benchmarks.workloads import SEED
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.scripting.recording import Recording
from tcnbr_tui.simulation.settings import Settings

HOMEWORK_PATH = REPOSITORY_ROOT / "docs" / "homework.tcnbr"

_MANUAL_CHOICES = ("Slozo-22", "Belpi-13", "Smono-10")


def _generate_submission(header: str, rng: random.Random) -> str:
    """Return a recording of the homework by a student who tries up to twelve budgets."""
    lines = ["user 01805840", "trip 10", "set reveal on"]
    for _ in range(rng.randint(1, 12)):
        lines += [f"budget {rng.randint(95, 150)}", "submit tight"]
    lines += ["budget 120", "submit tight", f"submit count {rng.randint(6, 8)}", "budget 60"]
    lines += [f"choose {label}" for label in rng.sample(_MANUAL_CHOICES, rng.randint(1, 3))]
    lines += ["submit beat", f"submit blame {rng.choice(['scorer', 'budget'])}"]
    return header + "\n".join(lines)


def measure_lessons(class_sizes: tuple[int, ...] = (1, 60, 1000)) -> Iterator[ResultRow]:
    """Time `grade` on each of `class_sizes`, beside one headless run of the same homework."""
    checkout = Checkout.from_working_tree()
    checkout.compile_bytecode()
    checkout.time_command("data")  # Populates the cache.
    headless_seconds = checkout.time_command("lesson", str(HOMEWORK_PATH), "--headless").seconds
    recording = Recording(DataSettings(), Settings().replace_values({"scorer": "blend"}))
    header = recording.format_script()
    recording.close()
    rng = random.Random(SEED)
    for class_size in class_sizes:
        with TemporaryDirectory() as directory:
            for index in range(class_size):
                Path(directory, f"{index}.tcnbr").write_text(_generate_submission(header, rng), encoding="utf-8")
            # The expected text is the maximum of points, followed by the point for the first task.
            arguments = ("grade", str(HOMEWORK_PATH), directory, "--format", "csv")
            seconds = checkout.time_command(*arguments, expected_text=",4,1,").seconds
        yield ResultRow(
            f"`grade` on a class of {class_size:,}",
            f"{seconds:.2f} s",
            f"`lesson --headless`: {headless_seconds:.2f} s",
            f"{seconds / headless_seconds:.1f}",
        )
