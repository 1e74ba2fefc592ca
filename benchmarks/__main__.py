"""`python -m benchmarks [--baseline COMMIT] [PART…]` prints timings as a Markdown table."""

import argparse
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from tempfile import TemporaryDirectory

from benchmarks import app, baseline, commands, lessons, scaling, serving, solving, testing
from benchmarks.harness import ResultRow, require_condition

PARTS: dict[str, Callable[[], Iterator[ResultRow]]] = {
    "solving": solving.measure_solving,
    "app": app.measure_app,
    "screens": app.measure_screens,
    "endurance": app.measure_endurance,
    "commands": commands.measure_commands,
    "reading": commands.measure_reading,
    "scaling": scaling.measure_scaling,
    "serving": serving.measure_serving,
    "restart": serving.measure_restart,
    "lessons": lessons.measure_lessons,
    "testing": testing.measure_testing,
}


def _parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Print timings as a Markdown table.")
    parser.add_argument("--baseline", metavar="COMMIT", help="time this checkout and COMMIT alternately")
    parser.add_argument(
        "parts",
        nargs="*",
        metavar="PART",
        help=f"{', '.join(PARTS)}; with --baseline: {', '.join(baseline.PARTS)} (default: all)",
    )
    arguments = parser.parse_intermixed_args(argv)
    available_parts = PARTS if arguments.baseline is None else baseline.PARTS
    for part in arguments.parts:
        if part not in available_parts:
            parser.error(f"PART must be one of {', '.join(available_parts)}, not {part!r}")
    arguments.parts = arguments.parts or list(available_parts)
    return arguments


def _print_header(reference_title: str) -> None:
    print(f"| Workload | Measured | {reference_title} | Ratio |\n|---|---|---|---|", flush=True)


def _print_rows(part: str, rows: Iterable[ResultRow]) -> None:
    row_count = 0
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
        row_count += 1
    require_condition(row_count, f"Part {part} produced no measurements.")


def main(argv: Sequence[str] | None = None) -> None:
    """Run the parts that `argv` selects, in a temporary `TCNBR_HOME` unless that variable is set."""
    arguments = _parse_arguments(argv)
    with TemporaryDirectory() as home_directory:
        os.environ.setdefault("TCNBR_HOME", home_directory)
        if arguments.baseline is None:
            _print_header("Reference")
            for part in arguments.parts:
                _print_rows(part, PARTS[part]())
            return
        with baseline.prepare_checkouts(arguments.baseline) as checkouts:
            _print_header(f"Baseline {arguments.baseline}")
            for part in arguments.parts:
                _print_rows(part, baseline.PARTS[part](checkouts))


if __name__ == "__main__":
    main()
