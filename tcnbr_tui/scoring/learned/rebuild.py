"""Rebuilds the Ta-Feng models in `data/models`. Run `python -m tcnbr_tui.scoring.learned.rebuild`."""

from collections.abc import Sequence
from dataclasses import replace

from rich.progress import Progress

from tcnbr_tui.config.choices import PriceRule
from tcnbr_tui.dataset.sources import BUILT_IN_DATASETS, open_store
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.progress import ignore_progress
from tcnbr_tui.scoring.learned.bundled import BUNDLED_MODEL_DIRECTORY, BundledIndex, BundledModel
from tcnbr_tui.scoring.learned.calibration import Calibrator
from tcnbr_tui.scoring.learned.checkpoints import (
    BUNDLED_CHECKPOINTS_PER_DOUBLING,
    MIN_RETURN_TRIPS,
    LocalModelSource,
    PretrainedModelSource,
    compute_model_name,
    list_checkpoints,
)
from tcnbr_tui.scoring.learned.customer_features import CustomerFeatures
from tcnbr_tui.scoring.learned.examples import build_examples, find_return_trips
from tcnbr_tui.scoring.learned.training import train_network

_MEMBER_COUNT = 3


def rebuild_models() -> None:
    """Train a network for each Ta-Feng checkpoint, and replace the bundled models once all have been trained."""
    store = open_store()
    checkpoints = list_checkpoints(store.purchases.trip_count, BUNDLED_CHECKPOINTS_PER_DOUBLING)
    trips = find_return_trips(store.purchases, checkpoints[-1])
    networks = {}
    with Progress() as progress_bar:
        task_id = progress_bar.add_task("")

        def report_progress(description: str, completed: int, total: int) -> None:
            progress_bar.update(task_id, description=description, completed=completed, total=total)

        examples = build_examples(store, trips, CustomerFeatures, report_progress)
        for checkpoint in checkpoints:
            if trips.searchsorted(checkpoint) >= MIN_RETURN_TRIPS:
                network = train_network(examples.slice_before(checkpoint), _MEMBER_COUNT, report_progress)
                networks[compute_model_name(store.purchases, store.catalogue, checkpoint)] = network

    BUNDLED_MODEL_DIRECTORY.mkdir(exist_ok=True)
    for stale_path in BUNDLED_MODEL_DIRECTORY.glob("*.npz"):
        stale_path.unlink()
    for name, network in networks.items():
        network.save(BUNDLED_MODEL_DIRECTORY / name)
    rebuild_index(store)
    print(f"Wrote {len(networks)} models to {BUNDLED_MODEL_DIRECTORY}.")


def rebuild_index(store: Store) -> None:
    """Write the index of the bundled models, given Ta-Feng as `store`. It needs the `complete-journey` extra."""
    trip_day = store.purchases.trip_day
    local_source = LocalModelSource(store, ignore_progress)
    models = []
    for checkpoint in list_checkpoints(len(trip_day), BUNDLED_CHECKPOINTS_PER_DOUBLING):
        name = local_source.get_model_name(checkpoint, PriceRule.MEAN)
        if (BUNDLED_MODEL_DIRECTORY / name).exists():
            rewound_name = local_source.get_model_name(checkpoint, PriceRule.CURRENT)
            models.append(BundledModel(checkpoint, trip_day.item(checkpoint - 1), name, rewound_name))
    index = BundledIndex((trip_day.item(0), trip_day.item(-1)), models, {})
    # Calibration selects its networks from the saved index.
    index.save()

    calibrations: dict[str, Sequence[float]] = {}
    for name in BUILT_IN_DATASETS:
        calibrations |= _fit_calibrations(open_store(name))
    replace(index, calibrations=calibrations).save()


def _fit_calibrations(store: Store) -> dict[str, Sequence[float]]:
    source = PretrainedModelSource(store)
    days = range(store.purchases.trip_day.item(0), store.next_day + 1)
    checkpoints = sorted(set(map(source.select_checkpoint, days)))
    tasks = [Calibrator(source).create_task(checkpoint, PriceRule.MEAN) for checkpoint in checkpoints]
    return {task.key: task.fit_curve().probabilities.tolist() for task in tasks if task}


if __name__ == "__main__":
    rebuild_models()
