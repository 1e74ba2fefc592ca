"""The output of an evaluation: formats, DataFrames, plots and provenance."""

import csv
import io
import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tcnbr_tui import evaluate, evaluate_trips, open_store, recommend

PROJECT_ROOT = Path(__file__).parents[2]
SMALL_EVALUATION = ("evaluate", "--data", "example", "--scorer", "blend", "--sample", 12)
pytestmark = pytest.mark.usefixtures("temporary_working_directory")


def plot_store_with_title(cli, title):
    shutil.copy(PROJECT_ROOT / "data" / "example-shop.csv", f"{title}.csv")
    return cli(*SMALL_EVALUATION, "--data", f"{title}.csv", "--plot", "chart.svg")


@pytest.mark.slow
def test_evaluate_json_csv_table_and_plot_agree(cli, tmp_path):
    arguments = "evaluate", "--preset", "paper", "--solver", "cp-sat,greedy", "--sample", 40
    summary = json.loads(cli(*arguments, "--format", "json").stdout)
    csv_rows = list(csv.DictReader(cli(*arguments, "--format", "csv").stdout.splitlines()))
    sweep_output = cli(*arguments, "--plot", tmp_path / "sweep.png").stdout
    cp_sat_result, greedy_result = summary["results"]
    assert (summary["customers"], summary["evaluated"]) == (13_947, 40)
    assert [float(row["recall"]) for row in csv_rows] == [cp_sat_result["recall"], greedy_result["recall"]]
    assert cp_sat_result["optimal"] == 1 > greedy_result["optimal"]
    assert f"{greedy_result['recall']:.4f} ±" in sweep_output
    assert "recall against solver" in sweep_output
    single_variant_output = cli(*arguments, "--solver", "cp-sat", "--plot", tmp_path / "single.png").stdout
    assert all(text in single_variant_output for text in ("Budget usage", "List length", "Recall@k", "█"))
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")
    assert "already exists" in cli(*arguments, "--plot", tmp_path / "sweep.png").stderr


def test_dataframes_equal_csv_output(cli, example_store):
    csv_output = cli("recommend", "--data", "example", "--all", "--budget", 5, "--format", "csv").stdout
    assert recommend(example_store, budget=5).to_csv(index=False, lineterminator="\n") == csv_output
    assert set(recommend(example_store, "C003", trip=2)["trip"]) == {2}

    assert cli(*SMALL_EVALUATION, "-k", "3,5", "--per-trip", "trips.csv").returncode == 0
    trip_frame = evaluate_trips(example_store, scorer="blend", sample=12, k=[3, 5])
    assert trip_frame.to_csv(index=False, lineterminator="\n") == Path("trips.csv").read_text()
    results = evaluate(example_store, scorer="blend", sample=12, k="3,5")["results"]
    mean_recalls = [result["recall"] for result in results]
    assert trip_frame.groupby("k")["recall"].mean().tolist() == pytest.approx(mean_recalls, abs=1e-6)


@pytest.mark.slow
def test_notebook_runs_and_displays_cart_and_plot(monkeypatch):
    nbclient = pytest.importorskip("nbclient", reason="needs the dev extra")
    import nbformat

    monkeypatch.setenv("PYTHONPATH", str(PROJECT_ROOT))
    notebook = nbclient.execute(nbformat.read(PROJECT_ROOT / "docs/notebook.ipynb", 4), timeout=300)
    mime_bundles = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())]
    assert "Recommended" in mime_bundles[0]["text/html"]
    assert any("image/png" in bundle for bundle in mime_bundles)


@pytest.mark.slow
def test_sweep_is_plotted_against_option_with_most_values(cli):
    result = cli(*SMALL_EVALUATION, "--budget", "3, 6, 12", "--power", "1,2", "--plot", "sweep.svg")
    panel_lines = result.stdout.partition("recall against budget\n")[2].partition("\n\n")[0].splitlines()
    expected_labels = [f"{budget}, power {power}" for power in (1, 2) for budget in (3, 6, 12)]
    assert [line.split(" |")[0].strip() for line in panel_lines] == expected_labels
    assert panel_lines[0].index("o", 12) < panel_lines[2].index("o", 12)
    assert all(f"<!-- {text} -->" in Path("sweep.svg").read_text() for text in ("budget", "hit_revenue", "power 2"))
    assert "one amount or two" in cli(*SMALL_EVALUATION, "--max-price", "1,500").stderr


@pytest.mark.slow
@pytest.mark.filterwarnings("error:Glyph")
def test_plot_cjk_title_uses_fallback_font(cli, monkeypatch, tmp_path):
    from fontTools.ttLib import TTFont
    from matplotlib.font_manager import FontEntry, findfont, fontManager

    # The fake CJK font is DejaVu Sans with 商 mapped to the glyph Q.
    with TTFont(findfont("DejaVu Sans")) as font:
        for table in font["cmap"].tables:
            if table.isUnicode():
                table.cmap[ord("商")] = "Q"
        font.save(tmp_path / "font.ttf")
    font_entry = FontEntry(str(tmp_path / "font.ttf"), name="Noto Sans CJK JP", weight=400, size="scalable")
    monkeypatch.setattr(fontManager, "ttflist", [font_entry, *fontManager.ttflist])
    result = plot_store_with_title(cli, "商")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.slow
def test_plot_missing_glyphs_prints_one_warning(cli):
    result = plot_store_with_title(cli, "𐀀𐀁")
    assert (result.returncode, result.stderr.count("\n")) == (0, 1)
    assert "boxes in chart.svg" in result.stderr
    assert "<!-- Recall@k -->" in Path("chart.svg").read_text(encoding="utf-8")


@pytest.mark.slow
def test_every_format_includes_provenance(cli, example_store):
    arguments = *SMALL_EVALUATION, "--min-margin", "none,10%", "--max-price", 7
    outputs = {
        output_format: cli(*arguments, "--format", output_format).stdout
        for output_format in ("table", "json", "csv", "markdown", "latex")
    }
    summary = json.loads(outputs["json"])
    for output in outputs.values():
        assert all(text in output for text in (summary["version"], example_store.fingerprint, "max-price"))
    assert [row["min-margin"] for row in csv.DictReader(io.StringIO(outputs["csv"]))] == ["none", "10%"]
    recall = f"{summary['results'][1]['recall']:.4f}"
    assert re.search(rf"\| recall .*\| +{recall} ±", outputs["markdown"])
    assert all(text in outputs["latex"] for text in (r"10\%", r"repeat\_recall", rf"{recall} $\pm$"))


def test_fingerprint_depends_on_purchases_not_file_format(cli, example_store):
    cli("data", "--data", "example", "--save", "saved.parquet")
    truncated_frame = pd.read_parquet("saved.parquet")[:-1]
    assert open_store("saved.parquet").fingerprint == example_store.fingerprint
    assert open_store(truncated_frame).fingerprint != example_store.fingerprint
