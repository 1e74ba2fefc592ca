"""The Python interface: open a store, open a cart, apply commands and read the state.

Import every name from `tcnbr_tui`. Keyword options are those of the command line, with `_` in place of `-`.
"""

import os
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.config.evaluation import EvaluationSettings
from tcnbr_tui.dataset.history import GUEST as GUEST
from tcnbr_tui.dataset.history import History
from tcnbr_tui.dataset.sources import open_store
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import ExpectationError, InternalError, OptionError, TcnbrError, UserError
from tcnbr_tui.progress import ProgressCallback, ignore_progress
from tcnbr_tui.reporting.notebook import render_cart_html
from tcnbr_tui.reporting.records import Report, build_report
from tcnbr_tui.scoring.factory import create_scorer
from tcnbr_tui.scoring.protocol import Forecast, Scorer
from tcnbr_tui.scoring.registry import SCORERS
from tcnbr_tui.selection.constraints import FilterConstraint, GroupConstraint, LinearConstraint
from tcnbr_tui.simulation.cart import LiveCart
from tcnbr_tui.simulation.commands import Accept, Add, Delete, Dismiss, Hide, Open, Pin, Redo, Set, Step, Undo, Unpin
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.shopper_view import ShopperView
from tcnbr_tui.simulation.state import State

# Each function imports pandas, `evaluation` or `scripting` itself, so that opening a cart does not wait for them.
if TYPE_CHECKING:
    from pandas import DataFrame

    from tcnbr_tui.evaluation.runner import Evaluation
    from tcnbr_tui.scripting.instructions import ScriptLine

__all__ = [
    "Accept",
    "Add",
    "Cart",
    "Delete",
    "Dismiss",
    "ExpectationError",
    "FilterConstraint",
    "Forecast",
    "GroupConstraint",
    "Hide",
    "History",
    "InternalError",
    "LinearConstraint",
    "Open",
    "Pin",
    "Redo",
    "Set",
    "ShopperView",
    "State",
    "Step",
    "Store",
    "TcnbrError",
    "Undo",
    "Unpin",
    "UserError",
    "evaluate",
    "evaluate_trips",
    "open_cart",
    "open_store",
    "recommend",
    "replay_script",
    "run_script",
    "simulate",
]

_create_cached_scorer = lru_cache(maxsize=4)(create_scorer)


class Cart(LiveCart):
    """A shopping cart whose recommendation list is updated after every command.

    Create one with `open_cart`, change it with `apply`, and read it with `state` or `report`. In a notebook, it is
    displayed as two tables: the cart and the list. A cart is not thread-safe, but carts in several threads may share
    a store.
    """

    def report(self, *, timings: bool = False) -> Report:
        """Return the current state as the dict that `tcnbr-tui replay --format jsonl` prints.

        Unlike in `state`, customers and products are IDs, and money is in currency units.

        Args:
            timings: Whether to add `solve_ms` and `event_ms`, which vary from run to run.
        """
        return build_report(self.engine.store, self.state, timings=timings)

    def _repr_html_(self) -> str | None:
        return render_cart_html(self.engine.store, self.state) if self.is_open else None


def open_cart(
    store: Store | Any,
    user: str | int | None = None,
    trip: str | int | None = None,
    *,
    guest: bool = False,
    **settings: object,
) -> Cart:
    """Open an empty cart for one trip of one customer, and compute its first recommendation list.

    Args:
        store: A `Store`, or any `data` argument of `open_store`, which is then opened on each call.
        user: A customer's ID, or `"#N"` for a customer number. On the built-in Ta-Feng, the `#` is optional.
        trip: A 1-based trip number, a date, `"last"`, or `"next"` for the day after the data ends. None selects
            trip 2, the first that has a history, whereas `recommend` defaults to `"next"`.
        guest: Whether to open the next trip of a guest, who has no history, in place of `user`.
        **settings: Settings such as `budget`, `mode`, `scorer` and `max_per_category`, or a `preset`. `scorer`,
            `solver`, `shopper`, `budget` and `constraint` also accept a class or an object.

    Returns:
        The cart, at the start of the trip.

    Raises:
        UserError: The data cannot be read, the customer or trip does not exist, or a setting is invalid.
    """
    command = _build_open_command(user, trip, guest=guest)
    if not command.selects_customer:
        raise OptionError("open_cart needs a user, or guest=True.")
    cart = Cart(_create_engine(_ensure_store(store)), Settings().replace_values(settings))
    cart.apply(command)
    return cart


def run_script(cart: Cart, script: str | os.PathLike[str]) -> list[Report]:
    """Apply a script to `cart`.

    A script without a `format` line keeps the cart's settings. A recording restarts the cart with its own settings.

    Args:
        cart: A cart from `open_cart`.
        script: Lines of the script language as a `str`, or a script file as a `Path`. If it has a `data` line, that
            must be the cart's data.

    Returns:
        A report for each event, in the format of `Cart.report`.

    Raises:
        ExpectationError: Any `expect` line is false. The message reports all of them.
        UserError: The script cannot be read or parsed, or one of its commands is invalid. The commands before the
            invalid one remain applied.
    """
    from tcnbr_tui.scripting.runner import prepare_for_cart

    __tracebackhide__ = True
    if not isinstance(cart, LiveCart):
        raise OptionError(f"The cart argument of run_script must be a Cart from open_cart, not {type(cart).__name__}.")
    lines = prepare_for_cart(_parse_script_argument(script, "run_script"), cart)
    result = _run_lines(lines, cart)
    if isinstance(result, ExpectationError):
        raise result
    return result


def replay_script(path_or_text: str | os.PathLike[str], **settings: Any) -> list[Report]:
    """Open the data that a script names, and run the script on a new cart, as `tcnbr-tui replay --script` does.

    Args:
        path_or_text: A script file, or lines of the script language. A `str` is a path if it is one line that ends in
            `.tcnbr` or names an existing file.
        **settings: The initial settings, which the script's own override. `data` and the reading options override the
            script's, and `data` may be a `Store`. `user`, `guest` and `trip` apply if the script opens no customer.

    Returns:
        A report for each event, in the format of `Cart.report`.

    Raises:
        ExpectationError: Any `expect` line is false. The message reports all of them.
        UserError: The script or its data cannot be read, or a line or an option is invalid.
    """
    from tcnbr_tui.scripting.loader import ScriptDefaults

    __tracebackhide__ = True
    is_path = isinstance(path_or_text, str) and _is_script_path(path_or_text)
    lines = _parse_script_argument(Path(path_or_text) if is_path else path_or_text, "replay_script")
    # A store or a DataFrame has no text form, and so is not a value of the option `data`.
    data = None if isinstance(settings.get("data"), str | os.PathLike) else settings.pop("data", None)
    data_keywords = [option.keyword for option in DataSettings.get_options().values()]
    data_overrides = {keyword: settings.pop(keyword) for keyword in data_keywords if keyword in settings}
    user, trip = settings.pop("user", None), settings.pop("trip", None)
    command = _build_open_command(user, trip, guest=settings.pop("guest", False))
    defaults = ScriptDefaults(Settings().replace_values(settings), data_overrides, command, tuple(settings))
    script = defaults.prepare_script(lines)
    script.require_customer()
    data_values: dict[str, Any] = script.data.format_values() | ({} if data is None else {"data": data})
    store = data if isinstance(data, Store) else open_store(**data_values)
    result = _run_lines(script.lines, LiveCart(_create_engine(store), script.settings))
    if isinstance(result, ExpectationError):
        raise result
    return result


def recommend(
    store: Store | Any,
    user: str | int | None = None,
    *,
    guest: bool = False,
    cart: Iterable[str | int] | Mapping[Any, int] | None = None,
    **settings: object,
) -> "DataFrame":
    """Compute the list for a cart in one stateless call: for one customer, for a guest or for every customer.

    The default trip is `"next"`, whereas `open_cart` defaults to trip 2.

    Args:
        store: A `Store`, or any `data` argument of `open_store`.
        user: A customer, as for `open_cart`, or None for every customer who has the requested trip.
        guest: Whether to recommend for a guest, who has no history, in place of `user`.
        cart: The products in the cart, in order of adding, or a dict of their quantities. The result is the list of a
            live cart after those adds.
        **settings: The settings of `open_cart`, and also `trip`, `jobs` and `cluster`.

    Returns:
        The table that `tcnbr-tui recommend --format csv` prints, with one row and a `reason` for each listed product.
        A customer whose list is empty has one row without a product.

    Raises:
        UserError: The data cannot be read, the customer, trip or product does not exist, or an option is invalid.
    """
    from pandas import DataFrame

    from tcnbr_tui.evaluation.parallel import map_trips
    from tcnbr_tui.evaluation.recommendations import (
        RECOMMENDATION_COLUMNS,
        build_recommendation_rows,
        parse_cart,
        select_trips,
    )

    store = _ensure_store(store)
    requested_trip = settings.pop("trip", None)
    command = _build_open_command(user, None if requested_trip is None else str(requested_trip), guest=guest)
    execution_options = {name: settings.pop(name, None) for name in ("jobs", "cluster")}
    evaluation_settings = EvaluationSettings().replace_values(execution_options)
    trips = select_trips(store, command)
    variants = [Settings().replace_values(settings)]
    task = partial(build_recommendation_rows, cart=parse_cart(cart))
    engine = _create_engine(store)
    rows_by_trip = map_trips(engine, task, trips, variants, evaluation_settings, ignore_progress, "Recommending")
    frame = DataFrame([row for rows in rows_by_trip for row in rows], columns=RECOMMENDATION_COLUMNS)
    return frame.astype({"rank": "Int64", "quantity": "Int64"})


def evaluate(store: Store | Any, **options: object) -> dict[str, Any]:
    """Evaluate one or more variants of the settings on one held-out trip of each customer.

    Args:
        store: A `Store`, or any `data` argument of `open_store`.
        **options: The evaluation options `protocol`, `live`, `validation`, `sample`, `metrics`, `jobs`, `cluster` and
            `timings`, and the settings of `open_cart`. A setting may be a list or a comma-separated string, and every
            combination of such values is one variant.

    Returns:
        The dict that `tcnbr-tui evaluate --format json` prints. Its `results` has one entry for each variant, with
        the mean of each metric, their 95% `intervals`, and their paired `differences` from the first variant.

    Raises:
        UserError: The data cannot be read, an option is invalid, or the protocol leaves no customer.
    """
    from tcnbr_tui.evaluation.summary import summarize_evaluation

    return summarize_evaluation(_run_evaluation_with_options(store, options))


def evaluate_trips(store: Store | Any, **options: object) -> "DataFrame":
    """Run the same evaluation as `evaluate`, and return the metrics of each trip instead of their means.

    Args:
        store: A `Store`, or any `data` argument of `open_store`.
        **options: The options of `evaluate`.

    Returns:
        The table that `tcnbr-tui evaluate --per-trip` writes, with one row for each variant and trip. A metric that
        is undefined for a trip is NaN.

    Raises:
        UserError: The data cannot be read, an option is invalid, or the protocol leaves no customer.
    """
    from pandas import DataFrame

    from tcnbr_tui.evaluation.tables import build_trip_rows

    evaluation = _run_evaluation_with_options(store, options)
    metric_dtypes = dict.fromkeys(evaluation.results[0].metric_values, float)
    return DataFrame(build_trip_rows(evaluation)).astype(metric_dtypes)


def simulate(store: Store | Any, **options: object) -> dict[str, Any]:
    """Run a simulated A/B test, in which the same reactive shoppers meet the list of each of the five modes.

    The shoppers' behaviour is an assumption, which `forget_rate`, `substitute_rate` and `impulse_rate` set.

    Args:
        store: A `Store`, or any `data` argument of `open_store`.
        **options: The options of `evaluate`.

    Returns:
        The dict that `tcnbr-tui simulate --format json` prints, in the format of `evaluate`.

    Raises:
        UserError: The data cannot be read, an option is invalid, or the protocol leaves no customer.
    """
    from tcnbr_tui.evaluation.simulation import apply_simulation_defaults

    return evaluate(store, **apply_simulation_defaults(options))


def _build_open_command(user: str | int | None, trip: str | int | None, *, guest: bool) -> Open:
    if guest not in (True, False):
        raise OptionError(f"guest must be True or False, not {guest!r}.")
    return Open(None if user is None else str(user), trip, bool(guest))


def _is_script_path(text: str) -> bool:
    # Unlike `Path.is_file`, this returns False instead of raising for a name that is too long.
    return "\n" not in text and (text.endswith(".tcnbr") or os.path.isfile(text))  # noqa: PTH113


def _parse_script_argument(script: object, function_name: str) -> "list[ScriptLine]":
    from tcnbr_tui.scripting.loader import parse_script, read_script

    if isinstance(script, str):
        return parse_script(script, "script")
    if isinstance(script, os.PathLike):
        return read_script(Path(script))
    raise OptionError(f"The script argument of {function_name} must be a str or a Path, not {type(script).__name__}.")


def _run_lines(lines: "Iterable[ScriptLine]", cart: LiveCart) -> list[Report] | ExpectationError:
    """Return the reports, or else the error, which the caller raises so that its traceback has no internal frames."""
    from tcnbr_tui.scripting.runner import execute_script

    try:
        states = [event for event in execute_script(lines, cart) if isinstance(event, State)]
    except ExpectationError as error:
        return ExpectationError(str(error))
    return [build_report(cart.engine.store, state) for state in states]


def _create_engine(store: Store) -> Engine:
    return Engine(store, create_scorer=_get_or_create_scorer)


def _ensure_store(store_or_data: Any) -> Store:
    return store_or_data if isinstance(store_or_data, Store) else open_store(store_or_data)


def _get_or_create_scorer(spec: ComponentSpec, store: Store, progress: ProgressCallback) -> Scorer:
    """Cache only the built-in scorers, which are thread-safe and slow to load. A user's class or file may change."""
    if not spec.is_object and spec.name in SCORERS:
        return _create_cached_scorer(spec, store, progress)
    return create_scorer(spec, store, progress)


def _run_evaluation_with_options(store: Store | Any, options: dict[str, object]) -> "Evaluation":
    from tcnbr_tui.evaluation.runner import expand_variants, run_evaluation

    evaluation_options = {name: options.pop(name) for name in EvaluationSettings.get_options() if name in options}
    store = _ensure_store(store)
    return run_evaluation(store, expand_variants(options), EvaluationSettings().replace_values(evaluation_options))
