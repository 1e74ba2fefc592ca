"""`tcnbr-tui split`, which writes the training data and the held-out trips for an external model."""

import argparse

from tcnbr_tui.cli.arguments import CommandParser, CommandSpec, build_settings
from tcnbr_tui.cli.console import open_store_with_warnings, print_message, show_progress_bar
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.config.evaluation import EvaluationSettings
from tcnbr_tui.errors import OutputError
from tcnbr_tui.files import expand_user_path, validate_output_paths, write_atomically
from tcnbr_tui.text import format_count


def _add_arguments(parser: CommandParser) -> None:
    parser.add_argument(
        "output_directory",
        metavar="DIRECTORY",
        type=expand_user_path,
        help="The directory for train.parquet and held-out.parquet.",
    )
    parser.add_option_flags(EvaluationSettings, "protocol", "validation")
    parser.add_overwrite_flag()
    parser.add_option_groups(DataSettings)


def _run_command(arguments: argparse.Namespace) -> None:
    import pyarrow.parquet as pq

    from tcnbr_tui.dataset.sources import SOURCE_DESCRIPTION, list_source_paths
    from tcnbr_tui.evaluation.protocols import build_split_tables

    evaluation_settings = build_settings(arguments, EvaluationSettings)
    data_settings = build_settings(arguments, DataSettings)
    with show_progress_bar() as progress:
        store = open_store_with_warnings(data_settings, progress)
    tables = build_split_tables(store, evaluation_settings.protocol, validation=evaluation_settings.validation)

    output_directory = arguments.output_directory
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"Cannot create the directory {output_directory}: {error.strerror}.") from error
    tables_by_path = {output_directory / file_name: table for file_name, table in tables.items()}
    validate_output_paths(
        list(tables_by_path),
        overwrite=arguments.overwrite,
        source_paths=list_source_paths(data_settings),
        source_description=SOURCE_DESCRIPTION,
    )
    for path, table in tables_by_path.items():
        with write_atomically(path, overwrite=True) as temporary_path, temporary_path.open("wb") as file:
            pq.write_table(table, file)
        print_message(f"Wrote {format_count(table.num_rows, 'row')} to {path}.")


COMMAND = CommandSpec(
    name="split",
    description="Write the training data for an external model, and the held-out trips.",
    add_arguments=_add_arguments,
    run=_run_command,
    usage="DIRECTORY [options]",
)
