"""`--cluster`, with a Dask scheduler and two workers on loopback that share no directory."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tcnbr_tui import evaluate_trips, open_store

distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
pytestmark = pytest.mark.slow
PROJECT_ROOT = Path(__file__).parents[2]


@pytest.fixture
def start_cluster(tmp_path_factory, request):
    """Return a function that starts a cluster, and returns the scheduler's address and the worker processes."""

    def start_module(*arguments, import_path):
        directory = tmp_path_factory.mktemp("node")
        environment = {"TCNBR_HOME": str(directory), "TMPDIR": str(directory), "PYTHONPATH": str(import_path)}
        loopback_options = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        command = [sys.executable, "-m", *arguments, *loopback_options]
        process = subprocess.Popen(command, cwd=directory, env=os.environ | environment, stderr=subprocess.DEVNULL)
        request.addfinalizer(process.wait)
        request.addfinalizer(process.kill)
        return process

    def start_nodes(worker_paths, scheduler_path=PROJECT_ROOT):
        with socket.create_server(("127.0.0.1", 0)) as port_probe:
            port = port_probe.getsockname()[1]
        start_module("distributed.cli.dask_scheduler", "--port", str(port), import_path=scheduler_path)
        address = f"tcp://127.0.0.1:{port}"
        worker_arguments = "distributed.cli.dask_worker", address, "--no-nanny", "--nthreads", "1"
        workers = [start_module(*worker_arguments, import_path=path) for path in worker_paths]
        with distributed.Client(address, timeout=120, set_as_default=False) as client:
            if workers:
                client.wait_for_workers(len(workers), 120)
        return address, workers

    return start_nodes


def assert_one_error_line(result, text):
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert text in result.stderr


def test_cluster_worker_with_other_source_is_rejected(start_cluster, cli, tmp_path):
    shutil.copytree(PROJECT_ROOT / "tcnbr_tui", tmp_path / "tcnbr_tui", ignore=shutil.ignore_patterns("__pycache__"))
    with (tmp_path / "tcnbr_tui" / "arrays.py").open("a") as file:
        file.write("# Another release.\n")
    address, _ = start_cluster([tmp_path])
    assert_one_error_line(cli("evaluate", "--data", "example", "--cluster", address), "The Dask worker at")


def test_cluster_scheduler_without_package_is_rejected(start_cluster, cli, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['tcnbr_tui'] = None\n")
    address, _ = start_cluster([], scheduler_path=tmp_path)
    assert_one_error_line(cli("evaluate", "--data", "example", "--cluster", address), "does not have tcnbr-tui")


def test_cluster_losing_last_worker_prints_one_error_line(start_cluster, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("tcnbr_tui.evaluation.cluster._WORKER_TIMEOUT_SECONDS", 1)
    monkeypatch.chdir(tmp_path)
    Path("fatal.py").write_text("import os\nclass Scorer:\n    def score(self, history, customer): os._exit(1)\n")
    monkeypatch.syspath_prepend(tmp_path)
    address, _ = start_cluster([PROJECT_ROOT])
    arguments = "evaluate", "--data", "example", "--scorer", "fatal:Scorer"
    assert_one_error_line(cli(*arguments, "--cluster", address), "has had no worker")
    assert_one_error_line(cli(*arguments, "--jobs", 2), "worker processes was terminated")


def test_cluster_matches_single_job_even_after_worker_crash(start_cluster, cli, tmp_path, monkeypatch):
    address, workers = start_cluster([PROJECT_ROOT] * 2)
    monkeypatch.chdir(tmp_path)
    score_rows = "".join(f"C{number:03},P0401,1\n" for number in range(1, 41))
    Path("scores.csv").write_text(f"customer,product,score\n{score_rows}")
    arguments = "recommend", "--data", "example", "--all", "--scorer", "scores.csv", "--format", "csv"
    assert cli(*arguments, "--cluster", address).stdout == cli(*arguments, "--jobs", 1).stdout != ""

    arguments = "simulate", "--data", "example", "--sample", 8, "--mode", "none,swap", "--format", "csv"
    assert cli(*arguments, "--cluster", address).stdout == cli(*arguments, "--jobs", 1).stdout != ""

    client_pid = os.getpid()
    crash_marker_path = str(tmp_path / "crashed")

    class CrashingScorer:
        call_count = 0

        def score(self, history, customer):
            self.call_count += 1
            # Exclusive creation of the marker makes exactly one worker exit.
            if os.getpid() != client_pid and self.call_count > 7:
                with contextlib.suppress(FileExistsError), open(crash_marker_path, "x"):  # noqa: PTH123
                    os._exit(1)
            return history.times_bought(customer)

    store = open_store("example")
    cluster_frame = evaluate_trips(store, scorer=[CrashingScorer, "learned"], cluster=address)
    local_frame = evaluate_trips(store, scorer=[CrashingScorer, "learned"], jobs=1)
    pd.testing.assert_frame_equal(cluster_frame, local_frame)
    assert sorted(worker.poll() or 0 for worker in workers) == [0, 1]


def test_cluster_unreachable_scheduler_prints_one_error_line(cli, monkeypatch):
    monkeypatch.setattr("tcnbr_tui.evaluation.cluster._CONNECT_TIMEOUT_SECONDS", 0.5)
    with socket.socket() as non_listening_socket:
        non_listening_socket.bind(("127.0.0.1", 0))
        port = non_listening_socket.getsockname()[1]
        result = cli("evaluate", "--data", "example", "--cluster", f"127.0.0.1:{port}")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "No Dask scheduler" in result.stderr
