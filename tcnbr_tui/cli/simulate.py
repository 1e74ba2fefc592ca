"""`tcnbr-tui simulate`, which is `evaluate` with the defaults of a simulated A/B test."""

import argparse

from tcnbr_tui.cli import evaluate
from tcnbr_tui.evaluation.simulation import apply_simulation_defaults


def _run_command(arguments: argparse.Namespace) -> None:
    evaluate.COMMAND.run(argparse.Namespace(**apply_simulation_defaults(vars(arguments))))


COMMAND = evaluate.COMMAND._replace(
    name="simulate",
    description="Compare the modes on simulated shoppers who react to the list. It is evaluate --live --shopper "
    "reactive --mode none,top-k,affordable,swap,reoptimise, and commas sweep any setting, such as --forget-rate.",
    run=_run_command,
)
