"""The share of events with each kind of swap: `python -m benchmarks.swap_kinds [DATA]`."""

import sys
from collections import Counter

from tcnbr_tui import open_cart, open_store, run_script

_CUSTOMER_COUNT = 500


def main(data: str = "ta-feng") -> None:
    """Replay the last trips of evenly spaced customers in swap mode, and print the share of each kind."""
    store = open_store(data)
    stride = max(len(store.repeat_customers) // _CUSTOMER_COUNT, 1)
    kind_counts: Counter[str] = Counter()
    for customer in store.repeat_customers[::stride]:
        events = run_script(open_cart(store, store.customers[customer], "last", mode="swap"), "play")
        kind_counts.update(event["swap"]["kind"] if event["swap"] else "no swap" for event in events)
    print(f"{kind_counts.total():,} events")
    for kind, count in kind_counts.most_common():
        print(f"{kind}: {count / kind_counts.total():.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
