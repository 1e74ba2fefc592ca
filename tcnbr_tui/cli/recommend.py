"""`tcnbr-tui recommend`, which prints the list of a guest, one customer or every customer."""

import argparse
import sys
from functools import partial
from typing import TYPE_CHECKING

from tcnbr_tui.cli.arguments import CommandParser, CommandSpec, build_open_command, build_settings
from tcnbr_tui.cli.console import open_store_with_warnings, show_progress_bar, warn_if_customer_number
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.config.evaluation import EvaluationSettings
from tcnbr_tui.errors import OptionError
from tcnbr_tui.progress import ignore_progress
from tcnbr_tui.simulation.settings import Settings

if TYPE_CHECKING:
    from tcnbr_tui.simulation.commands import Add
    from tcnbr_tui.simulation.engine import Engine
    from tcnbr_tui.simulation.trips import Trip


def _add_arguments(parser: CommandParser) -> None:
    parser.add_customer_flags()
    parser.add_boolean_flag("--all", "Every customer.")
    parser.add_argument("--cart", metavar="ID,…", default=None, help="The products in the cart, in order of adding.")
    parser.add_format_flag("table", "jsonl", "csv")
    parser.add_option_flags(EvaluationSettings, "jobs", "cluster")
    parser.add_settings_flags()
    parser.add_option_groups(DataSettings)


def _run_command(arguments: argparse.Namespace) -> None:
    open_command = build_open_command(arguments)
    if arguments.all == open_command.selects_customer:
        raise OptionError("Give one of --user ID, --guest and --all.")
    from tcnbr_tui.evaluation.parallel import map_trips
    from tcnbr_tui.evaluation.recommendations import RECOMMENDATION_COLUMNS, parse_cart, select_trips
    from tcnbr_tui.reporting.records import format_csv_line
    from tcnbr_tui.simulation.engine import Engine

    variants = [build_settings(arguments, Settings)]
    evaluation_settings = build_settings(arguments, EvaluationSettings)
    cart = parse_cart(arguments.cart)
    task = partial(_format_recommendation, cart=cart, output_format=arguments.format, is_batch=arguments.all)
    with show_progress_bar() as progress:
        store = open_store_with_warnings(build_settings(arguments, DataSettings), progress)
        warn_if_customer_number(store, open_command)
        trips = select_trips(store, open_command)
        engine = Engine(store, progress)
        # On a terminal, the progress bar and the printed lists would overwrite each other.
        trip_progress = ignore_progress if sys.stdout.isatty() else progress
        # The header is written with the first list, so that an error before it leaves the output empty.
        pending_header = format_csv_line(RECOMMENDATION_COLUMNS) if arguments.format == "csv" else ""
        for text in map_trips(engine, task, trips, variants, evaluation_settings, trip_progress, "Recommending"):
            sys.stdout.write(pending_header + text)
            pending_header = ""


def _format_recommendation(
    variants: list[Settings],
    engine: "Engine",
    trip: "Trip",
    *,
    cart: "tuple[Add, ...]",
    output_format: str,
    is_batch: bool,
) -> str:
    """Compute and format the list of one trip. This may run in a worker process."""
    from tcnbr_tui.evaluation.recommendations import build_recommendation_rows, build_report_with_reasons, fill_cart
    from tcnbr_tui.reporting.records import format_csv_line, format_json_line
    from tcnbr_tui.reporting.tables import format_recommendation_table

    if output_format == "csv":
        return "".join(map(format_csv_line, build_recommendation_rows(variants, engine, trip, cart=cart)))
    state = fill_cart(engine, variants[0], trip, cart)
    if output_format == "jsonl":
        return format_json_line(build_report_with_reasons(engine, state))
    forecast = engine.get_ranking(state).forecast
    table = format_recommendation_table(engine.store, state, forecast, with_reasons=not is_batch)
    return f"{table}\n" if is_batch else table


COMMAND = CommandSpec(
    name="recommend",
    description="Print the list for a customer or a guest and their cart, or for all customers.",
    add_arguments=_add_arguments,
    run=_run_command,
)
