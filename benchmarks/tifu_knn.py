"""Times `tifu-knn` and Cornac's TIFUKNN on the same held-out trips: `python -m benchmarks.tifu_knn`."""

from collections.abc import Iterator
from statistics import fmean
from time import perf_counter
from typing import NamedTuple

import numpy as np

from benchmarks.harness import require_condition
from tcnbr_tui import Store, open_store
from tcnbr_tui.arrays import Floats, Ints
from tcnbr_tui.errors import require_extra
from tcnbr_tui.evaluation.protocols import apply_protocol
from tcnbr_tui.scoring.factory import create_scorer
from tcnbr_tui.simulation.settings import Settings

_K = 10
# Cornac also uses other customers' later trips, so the two implementations never agree fully.
_MIN_TOP_K_OVERLAP = 0.5
_SCORING = Settings().replace_values({"preset": "tifu-knn-untuned"}).scoring


class _CornacRun(NamedTuple):
    fit_seconds: float
    seconds_per_customer: float
    scores: list[Floats]


def compare_with_cornac(sample_size: int = 100) -> dict[str, float]:
    """Return the timings of both implementations, by name.

    Cornac would take most of an hour for all customers, so it scores `sample_size` of them, and its fit is timed
    separately. Ours is timed on all customers and on the sample, in which few customers share a day's matrices.
    """
    require_extra("cornac", "benchmarks", "The comparison with Cornac")
    store = apply_protocol(open_store(), "paper")
    held_out_trips = np.sort([store.get_customer_trips(customer)[-1] for customer in store.repeat_customers])
    sampled_trips = np.sort(np.random.default_rng(0).permutation(held_out_trips)[:sample_size])
    seconds_per_customer = _time_scorer(store, held_out_trips)
    sample_seconds_per_customer = _time_scorer(store, sampled_trips)
    cornac_run = _run_cornac(store, sampled_trips)
    return {
        "ms_per_customer": 1000 * seconds_per_customer,
        "sample_ms_per_customer": 1000 * sample_seconds_per_customer,
        "cornac_ms_per_customer": 1000 * cornac_run.seconds_per_customer,
        "cornac_fit_seconds": cornac_run.fit_seconds,
        "speedup": cornac_run.seconds_per_customer / seconds_per_customer,
        "top_10_overlap": compute_top_k_overlap(list(_iter_scores(store, sampled_trips)), cornac_run.scores),
    }


def compute_top_k_overlap(scores: list[Floats], reference_scores: list[Floats]) -> float:
    """Return the mean share of top products that the two scorers have in common.

    Raises:
        BenchmarkError: The overlap is too low for the two to count as the same computation.
    """
    overlap = fmean(
        len(_get_top_products(customer_scores) & _get_top_products(customer_reference_scores)) / _K
        for customer_scores, customer_reference_scores in zip(scores, reference_scores, strict=True)
    )
    require_condition(
        overlap >= _MIN_TOP_K_OVERLAP, f"The top-{_K} overlap is {overlap:.0%}, below {_MIN_TOP_K_OVERLAP:.0%}."
    )
    return overlap


def _get_top_products(scores: Floats) -> set[int]:
    return set(np.argsort(-np.nan_to_num(scores), kind="stable")[:_K].tolist())


def _iter_scores(store: Store, trip_indices: Ints) -> Iterator[Floats]:
    scorer = create_scorer(_SCORING.scorer, store).replace_hyperparameters(_SCORING.hyperparameters)
    for trip_index in trip_indices:
        history = store.get_history(int(store.purchases.trip_day[trip_index]))
        yield scorer.score(history, int(store.purchases.trip_customer[trip_index])).scores


def _time_scorer(store: Store, trip_indices: Ints) -> float:
    """Return the seconds per customer, including the scorer's setup and each day's matrices."""
    create_scorer(_SCORING.scorer, store)  # Imports SciPy. Neither implementation's imports are timed.
    start_time = perf_counter()
    for _ in _iter_scores(store, trip_indices):
        pass
    return (perf_counter() - start_time) / len(trip_indices)


def _run_cornac(store: Store, trip_indices: Ints) -> _CornacRun:
    """Fit Cornac's model and score the customers of `trip_indices`. The scores are in catalogue order."""
    from cornac.data import BasketDataset
    from cornac.models import TIFUKNN

    purchases = store.purchases
    columns = (purchases.get_item_customers(), purchases.get_item_trips(), purchases.item_product)
    # Cornac itself excludes each customer's last basket from the vectors.
    dataset = BasketDataset.from_ubi(list(zip(*(column.tolist() for column in columns), strict=True)))
    model = TIFUKNN(n_neighbors=300, within_decay_rate=0.9, group_decay_rate=0.7, alpha=0.7, n_groups=7)
    start_time = perf_counter()
    model.fit(dataset)
    fit_seconds = perf_counter() - start_time

    def get_previous_baskets(customer: int) -> list[list[int]]:
        receipts = map(purchases.receipt, store.get_customer_trips(customer)[:-1])
        return [[dataset.iid_map[product] for product in receipt.tolist()] for receipt in receipts]

    customers = purchases.trip_customer[trip_indices].tolist()
    queries = [(dataset.uid_map[customer], get_previous_baskets(customer)) for customer in customers]
    start_time = perf_counter()
    cornac_scores = [model.score(user_index, baskets) for user_index, baskets in queries]
    seconds_per_customer = (perf_counter() - start_time) / len(trip_indices)
    catalogue_order = [dataset.iid_map[product] for product in range(len(store.catalogue))]
    return _CornacRun(fit_seconds, seconds_per_customer, [scores[catalogue_order] for scores in cornac_scores])


def main() -> None:
    """Print the comparison."""
    for name, value in compare_with_cornac().items():
        print(f"{name:26}{value:10.2f}")


if __name__ == "__main__":
    main()
