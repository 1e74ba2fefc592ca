"""`tcnbr-tui evaluate`, which measures variants of the settings on held-out trips."""

import argparse
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from tcnbr_tui.cli.arguments import CommandParser, CommandSpec, build_settings, get_explicit_values
from tcnbr_tui.cli.console import open_store_with_warnings, print_message, show_progress_bar
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.config.evaluation import EvaluationSettings
from tcnbr_tui.errors import OptionError
from tcnbr_tui.files import expand_user_path, validate_output_paths, write_text
from tcnbr_tui.simulation.settings import Settings

if TYPE_CHECKING:
    from tcnbr_tui.evaluation.figures import SweepPanel
    from tcnbr_tui.evaluation.summary import Summary
    from tcnbr_tui.reporting.charts import Chart

_FALLBACK_TERMINAL_SIZE = (100, 24)


def _add_arguments(parser: CommandParser) -> None:
    parser.add_format_flag("table", "json", "csv", "markdown", "latex")
    parser.add_path_flag("--plot", "Also draw the sweep, or else the paper's Figure 1, to a .png, .svg or .pdf file.")
    parser.add_path_flag("--per-trip", "Also write a CSV row for each trip and variant.")
    parser.add_overwrite_flag()
    parser.add_option_groups(EvaluationSettings)
    parser.add_settings_flags()
    parser.add_option_groups(DataSettings)


def _run_command(arguments: argparse.Namespace) -> None:
    from tcnbr_tui.cli.evaluation_table import print_paper_figure, print_summary_table, print_sweep_panels
    from tcnbr_tui.evaluation.figures import build_paper_figure, build_sweep_panels
    from tcnbr_tui.evaluation.runner import expand_variants, run_evaluation, select_metric_keys
    from tcnbr_tui.evaluation.summary import summarize_evaluation
    from tcnbr_tui.evaluation.tables import build_trip_rows
    from tcnbr_tui.reporting.records import format_csv_table

    variants = expand_variants(get_explicit_values(arguments, Settings))
    evaluation_settings = build_settings(arguments, EvaluationSettings)
    data_settings = build_settings(arguments, DataSettings)
    select_metric_keys(variants, evaluation_settings)  # An invalid key must not wait for the data.
    _validate_outputs(arguments, data_settings, variants)
    with show_progress_bar() as progress:
        store = open_store_with_warnings(data_settings, progress)
        evaluation = run_evaluation(store, variants, evaluation_settings, progress)

    summary = summarize_evaluation(evaluation)
    for warning in summary["warnings"]:
        print_message(warning)
    if arguments.per_trip:
        write_text(arguments.per_trip, format_csv_table(build_trip_rows(evaluation)), overwrite=arguments.overwrite)

    sweep_panels = build_sweep_panels(summary)
    charts = [] if summary["metrics"] else build_paper_figure(evaluation.results[0])
    subject = "means and 95% intervals" if sweep_panels else f"{variants[0].scorer}, {variants[0].solver}"
    caption = f"{store.title}: {subject}, {summary['evaluated']:,} customers"
    if arguments.format == "table":
        width = shutil.get_terminal_size(_FALLBACK_TERMINAL_SIZE).columns
        print_summary_table(store.title, summary)
        if sweep_panels:
            print_sweep_panels(sweep_panels, width)
        elif charts:
            print_paper_figure(charts, caption, width)
    else:
        sys.stdout.write(_format_summary(summary, arguments.format))
    if arguments.plot:
        if summary["assumptions"]:
            caption += f". Differences are from {summary['baseline']}. {summary['assumptions']}"
        _save_plot(sweep_panels, charts, caption, arguments.plot, overwrite=arguments.overwrite)


def _validate_outputs(arguments: argparse.Namespace, data_settings: DataSettings, variants: list[Settings]) -> None:
    """Reject an unusable `--plot` or `--per-trip` before the evaluation, which may take minutes."""
    from tcnbr_tui.dataset.sources import SOURCE_DESCRIPTION, list_source_paths
    from tcnbr_tui.reporting.charts import validate_plot_path
    from tcnbr_tui.scoring.factory import is_score_file

    if arguments.plot:
        validate_plot_path(arguments.plot)
    output_paths = [path for path in (arguments.plot, arguments.per_trip) if path]
    if not output_paths:
        return
    score_paths = [expand_user_path(settings.scorer.name) for settings in variants if is_score_file(settings.scorer)]
    validate_output_paths(
        output_paths,
        overwrite=arguments.overwrite,
        source_paths=[*list_source_paths(data_settings), *score_paths],
        source_description=SOURCE_DESCRIPTION,
    )


def _format_summary(summary: "Summary", output_format: str) -> str:
    import json

    from tcnbr_tui.evaluation.publication import format_latex_table, format_markdown_table
    from tcnbr_tui.evaluation.tables import build_variant_rows
    from tcnbr_tui.reporting.records import format_csv_table

    if output_format == "json":
        return json.dumps(summary, indent=2) + "\n"
    if output_format == "csv":
        return format_csv_table(build_variant_rows(summary))
    if output_format == "latex":
        return format_latex_table(summary)
    return format_markdown_table(summary)


def _save_plot(
    sweep_panels: "list[SweepPanel]", charts: "list[Chart]", caption: str, path: Path, *, overwrite: bool
) -> None:
    """Save the sweep or, if it has no panels, `charts`."""
    from tcnbr_tui.evaluation.figures import draw_sweep_panel
    from tcnbr_tui.reporting.charts import draw_chart, save_figure

    if not (sweep_panels or charts):
        raise OptionError("--plot has nothing to draw, because the chosen --metrics are undefined on these trips.")
    if sweep_panels:
        has_all_glyphs = save_figure(draw_sweep_panel, sweep_panels, caption, path, overwrite=overwrite)
    else:
        has_all_glyphs = save_figure(draw_chart, charts, caption, path, overwrite=overwrite)
    if not has_all_glyphs:
        print_message(f"Some characters are drawn as boxes in {path}, because the fonts have no glyphs for them.")


COMMAND = CommandSpec(
    name="evaluate",
    description="Measure lists against held-out trips. Commas compare several values of any setting.",
    add_arguments=_add_arguments,
    run=_run_command,
    accepts_value_lists=True,
)
