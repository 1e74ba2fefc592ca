"""`simulate`, `--metrics`, and the tables for papers."""

import csv
import io
import json
import re
from pathlib import Path

import pandas as pd
import pytest

from tcnbr_tui import UserError, evaluate, evaluate_trips
from tcnbr_tui.evaluation.metrics import METRICS
from tcnbr_tui.evaluation.simulation import SIMULATION_METRICS, apply_simulation_defaults

pytestmark = pytest.mark.usefixtures("temporary_working_directory")
SMALL_RUN = ("--data", "example", "--scorer", "blend", "--sample", 8, "-k", 4)
MODES = ["none", "top-k", "affordable", "swap", "reoptimise"]
DISCLAIMER = "These are assumptions"


def simulate_trips(store, **options):
    return evaluate_trips(store, **apply_simulation_defaults({"scorer": "blend", "sample": 10, "k": 4, **options}))


def test_simulate_equals_evaluate_with_its_defaults(cli):
    simulation = json.loads(cli("simulate", *SMALL_RUN, "--format", "json").stdout)
    evaluation_flags = "--live", "--shopper", "reactive", "--mode", ",".join(MODES), "--format", "json"
    assert simulation == json.loads(cli("evaluate", *SMALL_RUN, *evaluation_flags).stdout)
    assert [result["mode"] for result in simulation["results"]] == MODES
    assert tuple(simulation["results"][0]["intervals"])[:6] == SIMULATION_METRICS
    assert simulation["results"][0]["list_adds"] == 0 < simulation["results"][-1]["list_adds"]


def test_simulation_with_zero_rates_spends_true_cost_in_every_mode(example_store):
    frame = simulate_trips(example_store, forget_rate=0, substitute_rate=0, impulse_rate=0)
    true_costs = simulate_trips(example_store, shopper="replay", mode="none")["spend"].tolist()
    for _, mode_frame in frame.groupby("mode"):
        assert mode_frame["spend"].tolist() == true_costs
    assert frame["over_budget"].sum() == frame["checkout_deletes"].sum() == frame["recovered"].sum() == 0


def test_simulation_identical_variants_differ_by_exactly_zero(example_store):
    options = apply_simulation_defaults({"mode": ["swap", "swap"], "sample": 10, "impulse_rate": 0.3})
    first, second = evaluate(example_store, **options)["results"]
    assert first["list_adds"] > 0
    for key in SIMULATION_METRICS:
        assert second["differences"][key] == {"mean": 0, "interval": [0, 0]}


@pytest.mark.slow
def test_simulation_two_jobs_match_one_job(example_store):
    options = {"scorer": "learned", "sample": 20}
    pd.testing.assert_frame_equal(
        simulate_trips(example_store, jobs=2, **options),
        simulate_trips(example_store, jobs=1, **options),
        check_exact=True,
    )


def test_simulation_sweep_pairs_each_rate_with_its_own_control(cli):
    arguments = "simulate", *SMALL_RUN, "--mode", "none,top-k", "--forget-rate", "0.1,0.6"
    summary = json.loads(cli(*arguments, "--format", "json").stdout)
    results = summary["results"]
    assert summary["baseline_indices"] == [0, 1, 0, 1]
    for control, treatment in zip(results[:2], results[2:], strict=True):
        assert control["differences"] == {}
        assert treatment["differences"]["spend"]["mean"] == pytest.approx(
            treatment["spend"] - control["spend"], abs=1e-5
        )
    assert results[0]["spend"] > results[1]["spend"]
    table = cli(*arguments).stdout
    assert table.count("paired, less the first") == 2
    assert "difference in spend against forget-rate" in table


@pytest.mark.slow
def test_simulation_every_output_states_assumptions(cli):
    arguments = "simulate", *SMALL_RUN, "--mode", "none,swap", "--forget-rate", 0.35
    outputs = [cli(*arguments, "--format", name).stdout for name in ("table", "json", "csv", "markdown", "latex")]
    cli(*arguments, "--per-trip", "trips.csv", "--plot", "plot.svg")
    outputs += [Path("trips.csv").read_text(), re.sub(r"(?s)-->.*?<!--", "", Path("plot.svg").read_text("utf-8"))]
    for output in outputs:
        text = " ".join(output.split()).replace("\\%", "%")
        assert DISCLAIMER in text
        assert "forget 35%" in text
    assert DISCLAIMER not in cli("evaluate", *SMALL_RUN, "--live").stdout


def test_metrics_option_computes_only_chosen_metrics(cli, example_store, monkeypatch):
    expected_recall = evaluate(example_store, sample=8)["results"][0]["recall"]
    monkeypatch.setitem(METRICS, "optimal", METRICS["optimal"]._replace(compute=None))
    (result,) = evaluate(example_store, sample=8, live=True, metrics=["spend", "recall"])["results"]
    assert list(result["intervals"]) == ["spend", "recall"]
    assert result["recall"] == expected_recall
    (row,) = csv.DictReader(io.StringIO(cli("evaluate", *SMALL_RUN, "--metrics", "phr", "--format", "csv").stdout))
    assert "phr_low" in row
    assert "recall" not in row


@pytest.mark.parametrize(("metrics", "message"), [("recal", "no metric 'recal'"), ("spend", "spend needs --live")])
def test_metrics_option_invalid_key_is_rejected(example_store, metrics, message):
    with pytest.raises(UserError, match=message):
        evaluate(example_store, metrics=metrics)


@pytest.mark.slow
@pytest.mark.parametrize("output_format", ["table", "markdown", "latex"])
def test_table_hides_constant_rows_unless_requested(cli, output_format):
    arguments = "evaluate", *SMALL_RUN, "--format", output_format
    row_pattern = re.compile(r"^[| ]*within\\?_budget +[|&]? *1\.0000", re.MULTILINE)
    output = cli(*arguments).stdout
    assert not row_pattern.search(output)
    assert re.search(r"Constant on every trip:.* within\\?_budget 1", " ".join(output.split()))
    assert row_pattern.search(cli(*arguments, "--metrics", "within_budget").stdout)


def test_publication_tables_keep_differences_and_escape_user_text(cli):
    file_name = "a|b_$1^&<i>.csv"
    try:
        Path(file_name).write_text("customer,product,score\nC001,P0401,1\n")
    except OSError:
        pytest.skip("The file system rejects these characters.")
    arguments = "evaluate", *SMALL_RUN, "--scorer", f"blend,{file_name}", "--format"
    difference = json.loads(cli(*arguments, "json").stdout)["results"][1]["differences"]["recall"]["mean"]
    markdown, latex = cli(*arguments, "markdown").stdout, cli(*arguments, "latex").stdout
    assert re.search(rf"\| recall, difference +\| +\| +{difference:+.4f} ±", markdown)
    assert r"scorer a\|b\_\$1^\&\<i\>.csv" in markdown
    assert rf"recall, difference &  & {difference:+.4f} $\pm$" in latex
    assert r"scorer a\textbar{}b\_\$1\textasciicircum{}\&\textless{}i\textgreater{}.csv" in latex
    assert r"\usepackage{booktabs}" in latex


def test_boolean_setting_sweeps_both_values(cli):
    summary = json.loads(cli("evaluate", *SMALL_RUN, "--quantities", "off,on", "--format", "json").stdout)
    assert [result["settings"]["quantities"] for result in summary["results"]] == ["off", "on"]
