"""Times calls of the public Python API, in whichever checkout is on `PYTHONPATH`.

The first output line is the imported package's directory. After that, each input line is a JSON array of a job name
and its arguments, and each output line is a JSON array of CPU times in milliseconds.

This file runs against earlier commits, so it must use only what `docs/python.md` documents.
"""

import json
import sys
from functools import cache
from pathlib import Path
from time import thread_time

import tcnbr_tui
from tcnbr_tui import Step, open_cart, open_store

_get_store = cache(open_store)


def time_steps(data: str, user: str, trip: int, step_count: int, settings: dict[str, object]) -> list[float]:
    """Time each step of a trip. A step that exhausts the budget has nothing to solve, and is omitted."""
    cart = open_cart(_get_store(data), user, trip, **settings)
    latencies_ms = []
    for _ in range(step_count):
        start_time = thread_time()
        cart.apply(Step())
        elapsed_ms = 1000 * (thread_time() - start_time)
        report = cart.report()
        if report["budget"] is None or report["cart_total"] < report["budget"]:
            latencies_ms.append(elapsed_ms)
    return latencies_ms


def time_opening(data: str, user: str, trip: int | str) -> list[float]:
    """Time `open_cart`, excluding the loading of `data`. The result is empty if the opening list is."""
    store = _get_store(data)
    start_time = thread_time()
    cart = open_cart(store, user, trip)
    elapsed_ms = 1000 * (thread_time() - start_time)
    return [elapsed_ms] if cart.report()["list"] else []


def main() -> None:
    """Run jobs until standard input is closed."""
    job_functions = {"steps": time_steps, "opening": time_opening}
    print(Path(tcnbr_tui.__file__).parents[1], flush=True)
    for line in sys.stdin:
        job_name, *arguments = json.loads(line)
        print(json.dumps(job_functions[job_name](*arguments)), flush=True)


if __name__ == "__main__":
    main()
