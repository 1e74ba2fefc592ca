"""`tcnbr-tui data`, which reports how a data set was read, and can save it as Parquet."""

import argparse
from typing import TYPE_CHECKING

from tcnbr_tui.cli.arguments import CommandParser, CommandSpec, build_settings
from tcnbr_tui.cli.console import print_message, show_progress_bar
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.text import escape_control_characters, format_count

if TYPE_CHECKING:
    from tcnbr_tui.dataset.store import ReadingReport, Store

_LABEL_WIDTH = 26
_MAX_CELL_LENGTH = 40


def _add_arguments(parser: CommandParser) -> None:
    parser.add_format_flag("table", "json")
    parser.add_path_flag("--save", "Write the clean lines as compact Parquet.")
    parser.add_overwrite_flag()
    parser.add_option_groups(DataSettings)


def _run_command(arguments: argparse.Namespace) -> None:
    from tcnbr_tui.dataset.sources import open_store, save_lines

    options = build_settings(arguments, DataSettings).format_values()
    with show_progress_bar() as progress:
        if arguments.save:
            store = save_lines(path=arguments.save, overwrite=arguments.overwrite, progress=progress, **options)
        else:
            store = open_store(progress=progress, **options)
    if arguments.save:
        print_message(f"Saved {format_count(store.line_count, 'line')} to {arguments.save}.")
    if arguments.format == "json":
        _print_json(store)
    else:
        _print_statistics(store)
        _print_reading_report(store.reading_report)


def _collect_statistics(store: "Store") -> dict[str, object]:
    from tcnbr_tui.dataset.store import day_to_date

    catalogue, money = store.catalogue, store.money
    first_day, last_day = int(store.purchases.trip_day[0]), int(store.purchases.trip_day[-1])
    statistics: dict[str, object] = {
        "data": store.title,
        "lines": store.line_count,
        "customers": len(store.customers),
        "customers_with_two_trips": len(store.repeat_customers),
        "products": len(catalogue),
        "categories": sum(1 for name in catalogue.category_names if name),
        "trips": store.purchases.trip_count,
        "first_day": str(day_to_date(first_day)) if store.has_dates else first_day,
        "last_day": str(day_to_date(last_day)) if store.has_dates else last_day,
        "currency": money.symbol or None,
        "lowest_price": money.to_number(int(catalogue.prices.min())),
        "highest_price": money.to_number(int(catalogue.prices.max())),
        "has_dates": store.has_dates,
        "has_names": catalogue.names is not None,
        "has_costs": catalogue.margins is not None,
    }
    if store.reading_report.encoding:
        statistics["encoding"] = store.reading_report.encoding
    return statistics


def _print_json(store: "Store") -> None:
    import json

    report = store.reading_report
    document = _collect_statistics(store) | {
        "left_out": store.dropped_lines,
        "columns": report.columns,
        "ignored_columns": report.ignored_columns,
        "first_lines": report.first_lines,
        "notes": report.notes,
    }
    print(json.dumps(document, indent=2))


def _print_statistics(store: "Store") -> None:
    for key, value in _collect_statistics(store).items():
        _print_field(key.replace("_", " ").capitalize(), _format_statistic(value, store.money.decimals))
    _print_field("Left out", format_count(sum(store.dropped_lines.values()), "line"))
    for reason, line_count in store.dropped_lines.items():
        print(f"{line_count:>12,}  {reason}")


def _print_reading_report(report: "ReadingReport") -> None:
    from tcnbr_tui.reporting.alignment import align_columns

    print()
    _print_field("Role", "Column")
    for role, column_name in report.columns.items():
        _print_field(role, column_name)
    _print_field("Ignored", ", ".join(report.ignored_columns) or "none")
    for note in report.notes:
        print(escape_control_characters(note))
    print("\nThe first lines, as understood")
    header = [key.replace("_", " ") for key in report.first_lines[0]]
    rows = [[_format_cell(value) for value in line.values()] for line in report.first_lines]
    print(*align_columns([header, *rows]), sep="\n")


def _print_field(label: str, value: str) -> None:
    print(f"{label:<{_LABEL_WIDTH}}{escape_control_characters(value)}")


def _format_cell(value: str | float) -> str:
    if isinstance(value, str):
        return escape_control_characters(value)[:_MAX_CELL_LENGTH]
    return f"{value:f}".rstrip("0").rstrip(".")


def _format_statistic(value: object, decimal_places: int) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.{decimal_places}f}"
    return str(value or "none")


COMMAND = CommandSpec(
    name="data",
    description="Report what was read, which lines were dropped and why.",
    add_arguments=_add_arguments,
    run=_run_command,
)
