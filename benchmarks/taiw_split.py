"""The baselines on the training split of the TAIW paper's code: `python -m benchmarks.taiw_split`.

That code reserves each customer's second-to-last trip for validation, so its models never see it. This removes the
same trips before it evaluates the last ones.
"""

import numpy as np

from tcnbr_tui import Store, evaluate, open_store
from tcnbr_tui.config.evaluation import EvaluationProtocol
from tcnbr_tui.evaluation.protocols import apply_protocol

SCORERS = ("personal-popular", "tifu-knn", "up-cf", "blend")


def drop_validation_trips(store: Store) -> Store:
    """Return `store` without the second-to-last trip of each customer who has an earlier one."""
    is_kept = np.ones(store.purchases.trip_count, np.bool_)
    for customer in np.flatnonzero(store.trip_counts >= 3).tolist():
        is_kept[store.get_customer_trips(customer)[-2]] = False
    return store.select_items(store.purchases.expand_to_items(is_kept))


def main() -> None:
    """Print each scorer's top-k accuracy as a Markdown table."""
    store = drop_validation_trips(apply_protocol(open_store(), EvaluationProtocol.TAIW))
    summary = evaluate(store, protocol="all", budget="none", scorer=SCORERS, metrics="recall,ndcg_full")
    print(f"{summary['evaluated']:,} customers\n\n| Scorer | recall | ndcg_full |\n|---|---|---|")
    for result in summary["results"]:
        print(f"| {result['scorer']} | {result['recall']:.4f} | {result['ndcg_full']:.4f} |")


if __name__ == "__main__":
    main()
