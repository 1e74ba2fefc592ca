"""Times each long job on all of Ta-Feng and on a tenth of its customers. Linear growth gives a ratio of 10.

Times are CPU seconds of one process.
"""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import fmean
from time import process_time

from benchmarks.harness import ResultRow, require_condition
from benchmarks.workloads import sample_trips
from tcnbr_tui import Cart, Step, Store, evaluate, open_cart, open_store
from tcnbr_tui.analysis.budget_effect import BudgetCurve
from tcnbr_tui.analysis.counterfactuals import iter_explanations
from tcnbr_tui.analysis.sample_evaluation import build_sample_figure, replay_customer_trips
from tcnbr_tui.analysis.solver_comparison import SolverComparison
from tcnbr_tui.analysis.strategy_comparison import compare_strategies
from tcnbr_tui.progress import ignore_progress
from tcnbr_tui.scoring.registry import SCORERS
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.trips import find_trip

# Quadratic growth would give 100.
_MAX_TIME_RATIO = 50
_SCORERS_WITHOUT_TRAINING = [name for name in SCORERS if name != "learned-local"]
_ANALYSES: dict[str, Callable[[Cart], object]] = {
    "compare": lambda cart: list(compare_strategies(cart.engine, cart.get_trip_states())),
    "why not": lambda cart: list(iter_explanations(cart.engine, cart.state, cart.state.trip.receipt[-1].product)),
    "curve": lambda cart: list(BudgetCurve(cart.engine, cart.state).iter_points()),
    "race": lambda cart: [run for run in SolverComparison(cart.engine, cart.state).iter_runs() if run.solution],
    "results, history": lambda cart: list(replay_customer_trips(cart.engine, cart.state)),
}


def _time_job(job: Callable[[], object]) -> float:
    start_time = process_time()
    result = job()
    seconds = process_time() - start_time
    require_condition(result, f"A timed job returned the empty result {result!r}.")
    return seconds


def _time_evaluation(store: Store, **options: object) -> float:
    return _time_job(lambda: evaluate(store, protocol="all", jobs=1, **options)["results"][0]["recall"])


def _time_live_evaluation(store: Store) -> float:
    return _time_evaluation(store, live=True, sample=max(len(store.repeat_customers) // 10, 1))


def _count_recommended_products(store: Store) -> int:
    engine = Engine(store)
    trips = (find_trip(store, customer, "next") for customer in range(len(store.customers)))
    return sum(len(engine.open_trip(Settings(), trip).listing.products) for trip in trips)


def _time_recommendations(store: Store) -> float:
    return _time_job(partial(_count_recommended_products, store))


def _time_sample_figure(store: Store) -> float:
    return _time_job(lambda: build_sample_figure(store, Settings(), ignore_progress).customer_count)


def _time_analysis(analysis: Callable[[Cart], object], trip_keys: list[tuple[str, int]], store: Store) -> float:
    """Return the mean time of `analysis` after one step, over pairs of customer ID and trip number."""
    seconds = []
    for customer_id, trip_number in trip_keys:
        cart = open_cart(store, customer_id, trip_number)
        cart.apply(Step())
        seconds.append(_time_job(partial(analysis, cart)))
    return fmean(seconds)


def measure_scaling(data: str = "ta-feng", cart_count: int = 10) -> Iterator[ResultRow]:
    """Time evaluations, recommendations and the screens' analyses at both sizes of `data`."""
    full_store = open_store(data)
    small_store = full_store.select_items(full_store.purchases.get_item_customers() % 10 == 0)
    trips = [trip for trip in sample_trips(small_store, 10 * cart_count, seed=0) if len(trip.receipt) > 3]
    trip_keys = [(small_store.customers[trip.customer], trip.number) for trip in trips[:cart_count]]
    timers: dict[str, Callable[[Store], float]] = {
        **{f"`evaluate`, `{name}`": partial(_time_evaluation, scorer=name) for name in _SCORERS_WITHOUT_TRAINING},
        "`evaluate --live`, a tenth of the customers": _time_live_evaluation,
        "`recommend --all`": _time_recommendations,
        **{f"Screen: {name}": partial(_time_analysis, analysis, trip_keys) for name, analysis in _ANALYSES.items()},
        "Screen: results, Figure 1": _time_sample_figure,
    }
    for workload, timer in timers.items():
        yield build_scaling_row(workload, timer(small_store), timer(full_store))


def build_scaling_row(workload: str, small_seconds: float, full_seconds: float) -> ResultRow:
    """Return the row for `workload`, or raise `BenchmarkError` if its growth is close to quadratic."""
    ratio = full_seconds / small_seconds
    require_condition(ratio < _MAX_TIME_RATIO, f"{workload} takes {ratio:.0f} times as long on ten times the data.")
    return ResultRow(workload, f"{full_seconds:.3g} s", f"a tenth {small_seconds:.3g} s", f"{ratio:.1f}×")
