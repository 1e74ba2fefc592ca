"""Worker processes give the same results as one process, also with user-defined classes."""

import importlib
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

from tcnbr_tui import evaluate, evaluate_trips
from tcnbr_tui.errors import PluginError

PROJECT_ROOT = Path(__file__).parents[2]
MAIN_SCRIPT = """
import os, tcnbr_tui

class PopularityScorer:
    def score(self, history, customer):
        return history.popularity

for scorer in ([PopularityScorer, "__main__:PopularityScorer"], "scores.csv"):
    os.chdir("subdirectory" if scorer == "scores.csv" else ".")
    for jobs in (1, 2):
        print(*(result["recall"] for result in tcnbr_tui.evaluate("example", scorer=scorer, jobs=jobs)["results"]))
"""
pytestmark = pytest.mark.usefixtures("temporary_working_directory")


@dataclass
class FrequencyScorer:
    sign: int = 1

    def score(self, history, customer):
        return 100 + self.sign * history.times_bought(customer)


@pytest.mark.slow
def test_plugin_classes_and_objects_are_independent_of_job_count(example_store):
    class CheapestItemSolver:
        def solve(self, values, costs, k, budget):
            return [int(costs.argmin())] if costs.min() <= budget else []

    options = {"scorer": [FrequencyScorer, FrequencyScorer(-1)], "solver": ["cp-sat", CheapestItemSolver()], "k": 3}
    serial_frame, parallel_frame = (evaluate_trips(example_store, jobs=jobs, **options) for jobs in (1, 2))
    pd.testing.assert_frame_equal(serial_frame, parallel_frame)
    recall_by_variant = serial_frame.groupby("variant")["recall"].mean()
    assert recall_by_variant[1] > recall_by_variant[3]
    assert set(serial_frame[serial_frame["variant"] == 2]["list_length"]) == {1}
    assert "FrequencyScorer(sign=-1)" in set(serial_frame["scorer"])


@pytest.mark.slow
def test_workers_run_plugin_code_loaded_in_parent(example_store, monkeypatch):
    def write_plugin(sign, scale):
        # The padding changes the file sizes, so that an edit within one second is detected.
        padding = " " * (sign + 2)
        Path("edited_helper.py").write_text(f"SCALE = {scale}{padding}")
        Path("edited.py").write_text(
            f"import edited_helper{padding}\nclass EditedScorer:\n    def score(self, history, customer):\n"
            f"        return 100 + {sign} * edited_helper.SCALE * history.times_bought(customer)\n"
        )

    def compute_recall_by_job_count(job_counts=(1, 2)):
        summaries = (evaluate(example_store, scorer="edited:EditedScorer", k=3, jobs=jobs) for jobs in job_counts)
        return [summary["results"][0]["recall"] for summary in summaries]

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write_plugin(sign=1, scale=1)
    initial_recalls = compute_recall_by_job_count([1]) * 2
    write_plugin(sign=-1, scale=1)
    assert compute_recall_by_job_count() == initial_recalls
    importlib.reload(sys.modules["edited"])
    reloaded_recalls = compute_recall_by_job_count()
    assert reloaded_recalls[0] == reloaded_recalls[1] < initial_recalls[0]
    write_plugin(sign=-1, scale=-1)
    importlib.reload(sys.modules["edited_helper"])
    assert compute_recall_by_job_count() == initial_recalls


@pytest.mark.slow
def test_workers_receive_main_module_class_and_working_directory():
    Path("subdirectory").mkdir()
    score_rows = "".join(f"C{number:03},P0401,1\n" for number in range(1, 41))
    Path("subdirectory/scores.csv").write_text(f"customer,product,score\n{score_rows}")
    Path("main.py").write_text(MAIN_SCRIPT)
    program = f"import sys; sys.path.append({str(PROJECT_ROOT)!r}); exec(open('main.py').read())"
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    serial_recalls, parallel_recalls = output.splitlines()[::2], output.splitlines()[1::2]
    assert serial_recalls == parallel_recalls
    assert [float(recall) > 0 for recall in " ".join(serial_recalls).split()] == [True] * 3


def test_unpicklable_scorer_raises_plugin_error(example_store):
    scorer = FrequencyScorer()
    scorer.lock = threading.Lock()
    with pytest.raises(PluginError, match="Use one job"):
        evaluate(example_store, scorer=scorer, jobs=2)
