"""The inputs that the benchmarks share."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from tcnbr_tui import State, Step, Store
from tcnbr_tui.files import BUNDLED_DATA, write_atomically
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.trips import Trip, find_trip

# This differs from the seed that was used to tune the solver.
SEED = 2027

TA_FENG_ARGUMENTS = ("--user", "02023939", "--trip", "30")

ALL_CONSTRAINTS = {
    "min_price": 10,
    "max_price": 500,
    "min_score": 0.0003,
    "min_margin": "15%",
    "margin_weight": 0.5,
    "max_per_category": 1,
    "bundle_weight": 1,
    "quantities": True,
    "k": "auto",
}
# The slowest case: without a score floor, thousands of products could supply the margin.
CONSTRAINTS_WITHOUT_SCORE_FLOOR = ALL_CONSTRAINTS | {"k": 10, "min_score": None}

_HARD_TRIP_SELECTORS = {"02023939": "last", "02112589": "2001-01-20", "01622362": "2001-02-17"}
_TENFOLD_COPY_COUNT = 10
# Sixteen weeks, which preserves weekdays. Ten copies of four months then span three years.
_TENFOLD_OFFSET_DAYS = 112


def sample_trips(store: Store, trip_count: int, seed: int = SEED) -> list[Trip]:
    """Return `trip_count` random trips that have a history, sampled with replacement."""
    rng = np.random.default_rng(seed)
    trips = []
    for customer in rng.choice(store.repeat_customers, trip_count).tolist():
        trip_number = int(rng.integers(2, store.trip_counts[customer] + 1))
        trips.append(find_trip(store, customer, trip_number))
    return trips


def find_hard_trips(ta_feng: Store) -> list[Trip]:
    """Return the Ta-Feng trips that are known to be slow to solve."""
    return [
        find_trip(ta_feng, ta_feng.find_customer(customer_id), selector)
        for customer_id, selector in _HARD_TRIP_SELECTORS.items()
    ]


def replay_trips(engine: Engine, settings: Settings, trips: list[Trip]) -> Iterator[State]:
    """Yield the opening state of each trip, and the state after each of its steps."""
    for trip in trips:
        state = engine.open_trip(settings, trip)
        yield state
        while not state.is_trip_finished:
            state = engine.apply(state, Step())
            yield state


def write_tenfold_dataset(path: Path) -> None:
    """Write ten copies of Ta-Feng, with 8,177,410 lines of 322,660 customers.

    Each copy covers a later period, and its customer IDs are prefixed with the index of the copy. The format is
    Parquet if `path` ends in `.parquet`, and otherwise CSV.
    """
    table = pq.read_table(BUNDLED_DATA / "ta-feng.parquet").replace_schema_metadata()
    table = table.rename_columns({"cost": "total_cost"})
    columns = dict(zip(table.column_names, table.columns, strict=True))
    writer_class = pq.ParquetWriter if path.suffix == ".parquet" else pyarrow.csv.CSVWriter
    with (
        write_atomically(path, overwrite=True) as temporary_path,
        writer_class(str(temporary_path), table.schema) as writer,
    ):
        for copy_index in range(_TENFOLD_COPY_COUNT):
            offset_days = pa.scalar(copy_index * _TENFOLD_OFFSET_DAYS, pa.int32())
            dates = pc.add(table["date"].cast(pa.int32()), offset_days).cast(pa.date32())
            customer_ids = pc.binary_join_element_wise(str(copy_index), table["customer"], "")
            writer.write_table(pa.table(columns | {"date": dates, "customer": customer_ids}))


def ensure_tenfold_dataset() -> str:
    """Return the path of the tenfold Parquet file under `TCNBR_HOME`, writing it on first use."""
    path = Path(os.environ["TCNBR_HOME"], "tenfold.parquet")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_tenfold_dataset(path)
    return str(path)


def build_dataset_arguments() -> dict[str, tuple[str, ...]]:
    """Return the app's arguments for a customer with a long history, by data set name."""
    return {
        "Ta-Feng": TA_FENG_ARGUMENTS,
        "Complete Journey": ("--data", "complete-journey", "--user", "1489", "--trip", "300"),
        "tenfold": ("--data", ensure_tenfold_dataset(), "--user", "902023939", "--trip", "30"),
    }
