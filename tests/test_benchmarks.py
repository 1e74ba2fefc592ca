"""Each benchmark must fail, instead of reporting a time, when the product fails."""

import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("termios")

from benchmarks import __main__ as entry_point
from benchmarks import app, baseline, prices, reliability, scaling, serving, solving, tifu_knn
from benchmarks.harness import BenchmarkError, Checkout, run_interleaved
from benchmarks.workloads import replay_trips, sample_trips
from tcnbr_tui import open_cart, open_store
from tcnbr_tui.selection.problem import Solution
from tcnbr_tui.selection.solvers.cp_sat import CpSatSolver
from testkit.terminal import PseudoTerminal, TerminalError


def build_python_command(code):
    return [sys.executable, "-c", f"import signal, time, tty\n{code}"]


@pytest.fixture
def repository(tmp_path):
    """A Git repository. Its first commit lacks the package, and its second has a stub with uncommitted changes."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    directory = tmp_path / "repository"
    git_command = ["git", "-C", directory, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    (directory / "tcnbr_tui").mkdir(parents=True)
    subprocess.run([*git_command, "init", "-q"], check=True)
    (directory / "README.md").touch()
    (directory / "tcnbr_tui/__init__.py").touch()
    (directory / "tcnbr_tui/__main__.py").write_text("print('committed')")
    for path in ("README.md", "tcnbr_tui"):
        subprocess.run([*git_command, "add", path], check=True)
        subprocess.run([*git_command, "commit", "-q", "--no-gpg-sign", "-m", f"Add {path}"], check=True)
    (directory / "tcnbr_tui/__main__.py").write_text("print('uncommitted')")
    return directory


@pytest.mark.parametrize(
    ("command", "expectations", "message"),
    [
        ("replay --budget -5", {}, "exited with status 2"),
        ("--help", {"expected_status": 2}, "exited with status 0"),
        ("--help", {"expected_text": "13,947 customers"}, "did not print"),
    ],
)
def test_time_command_unexpected_result_raises(command, expectations, message):
    with pytest.raises(BenchmarkError, match=message):
        Checkout.from_working_tree().time_command(*command.split(), **expectations)


def test_wait_for_text_crash_at_launch_raises():
    with (
        PseudoTerminal(*build_python_command("1 / 0")) as terminal,
        pytest.raises(TerminalError, match="ended or crashed"),
    ):
        terminal.wait_for_text(app.LIST_MARKER)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "timeout", "message"),
    [("time.sleep(60)", 0.2, "produced no output"), ("open(0).read(1); 1 / 0", 30, "crashed")],
)
def test_key_latency_no_output_or_crash_raises(code, timeout, message):
    with PseudoTerminal(*build_python_command(f"tty.setraw(0); print('ready'); {code}")) as terminal:
        terminal.wait_for_text("ready")
        terminal.wait_for_silence(0.2)
        with pytest.raises(TerminalError, match=message):
            terminal.measure_key_latency(" ", silence_seconds=1, timeout=timeout)


@pytest.mark.slow
def test_time_cart_keys_rejected_key_raises():
    target = app.AppTarget(Checkout.from_working_tree(), ("--user", "12345", "--scorer", "personal"))
    with target.start_app() as running_app:
        assert len(running_app.time_cart_keys(" ")) == 1
        running_app.terminal.wait_for_silence(1)
        with pytest.raises(TerminalError, match="did not take effect"):
            running_app.time_cart_keys("r", timeout=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "defect"),
    [
        ("pass", "exited before the signal"),
        ("signal.signal(signal.SIGINT, signal.SIG_IGN); time.sleep(60)", "still running"),
        ("time.sleep(60)", "traceback"),
        ("tty.setraw(0); time.sleep(60)", "terminal not restored"),
    ],
)
def test_interrupt_command_unclean_shutdown_reports_defect(code, defect):
    assert defect in reliability.interrupt_command(build_python_command(code), 1, signal.SIGINT, timeout=1).defects


def test_check_signals_unclean_shutdown_raises(monkeypatch, tmp_path):
    monkeypatch.setattr(reliability, "write_tenfold_dataset", lambda path: None)
    monkeypatch.setattr(reliability, "interrupt_command", lambda *_: reliability.ShutdownResult(0, ["orphaned worker"]))
    with pytest.raises(BenchmarkError, match="unclean shutdown"):
        reliability.check_signals(tmp_path)


def test_check_trips_unproven_list_raises(ta_feng, monkeypatch):
    def replay_without_proofs(*arguments):
        return (replace(state, listing=state.listing._replace(is_optimal=False)) for state in replay_trips(*arguments))

    trips = sample_trips(ta_feng, 2, seed=0)
    reliability.check_trips(ta_feng, trips)
    monkeypatch.setattr(reliability, "replay_trips", replay_without_proofs)
    with pytest.raises(BenchmarkError, match=r"[1-9]\d* solves unproven"):
        reliability.check_trips(ta_feng, trips)


@pytest.mark.parametrize(("is_proven", "message"), [(True, "differs from the list's value"), (False, "not proven")])
def test_solving_suboptimal_solver_raises(monkeypatch, is_proven, message):
    def return_empty_solution(self, problem, *_):
        return Solution.from_search((), problem, is_proven=is_proven)

    store = open_store("example")
    trips = sample_trips(store, 1, seed=0)
    assert len(list(solving.measure_ablation(store, trips))) == len(solving.ABLATION_STAGES)
    monkeypatch.setattr(CpSatSolver, "solve", return_empty_solution)
    for rows in (solving.measure_ablation(store, trips), solving.measure_updates("example", store, trips, 2)):
        with pytest.raises(BenchmarkError, match=message):
            list(rows)


def test_price_errors_doubled_prices_exceed_budget():
    state = open_cart("example", "#1", "next", budget=5).state
    assert prices.compute_price_errors([state], lambda product, day: state.get_price(product)) == (0, 0, 0)
    assert prices.compute_price_errors([state], lambda product, day: 2 * state.get_price(product)) == (1, 1, 0.5)


def test_price_errors_empty_lists_raise():
    state = open_cart("example", "#1", "next", budget=0).state
    with pytest.raises(BenchmarkError, match="empty"):
        prices.compute_price_errors([state], lambda product, day: 1)


def test_scaling_row_quadratic_growth_raises():
    with pytest.raises(BenchmarkError, match="100 times"):
        scaling.build_scaling_row("workload", 1, 100)


def test_top_k_overlap_disjoint_rankings_raise():
    scores = np.arange(100.0)
    assert tifu_knn.compute_top_k_overlap([scores], [2 * scores]) == 1
    with pytest.raises(BenchmarkError, match="overlap is 0%"):
        tifu_knn.compute_top_k_overlap([scores], [-scores])


def test_main_part_without_rows_raises(monkeypatch):
    monkeypatch.setitem(entry_point.PARTS, "app", lambda: iter(()))
    with pytest.raises(BenchmarkError, match="no measurements"):
        entry_point.main(["app"])


@pytest.mark.parametrize("argv", [["events"], ["--baseline", "HEAD", "serving"]])
def test_main_part_of_other_suite_is_usage_error(argv, capsys):
    with pytest.raises(SystemExit, match="2"):
        entry_point.main(argv)
    assert f"not {argv[-1]!r}" in capsys.readouterr().err


@pytest.mark.parametrize(
    "overrides",
    [{"first_list_seconds": [1, 11]}, {"memory_gb": 3.1}, {"repaint_ms": [9, 200]}, {"loaded_repaint_ms": [9, 200]}],
)
def test_check_targets_exceeded_target_raises(overrides):
    passing_result = serving.LoadTestResult([1, 9], 2.9, [9, 140], [9, 140])
    assert len(list(serving.check_targets(passing_result))) == 4
    with pytest.raises(BenchmarkError, match="Targets exceeded"):
        list(serving.check_targets(passing_result._replace(**overrides)))


def test_run_interleaved_alternates_order():
    call_indices = iter(range(4))
    samplers = dict.fromkeys(["first", "second"], lambda: [next(call_indices)])
    assert run_interleaved(samplers, 2) == {"first": [0, 3], "second": [1, 2]}


def test_extract_commit_runs_committed_code(repository, tmp_path):
    baseline.extract_commit("HEAD", tmp_path / "source", repository)
    assert Checkout(tmp_path / "source", tmp_path / "home").time_command().output == "committed\n"


@pytest.mark.parametrize(("commit", "message"), [("no-such-commit", "must be a commit"), ("HEAD~1", "has no package")])
def test_extract_commit_unusable_commit_raises(repository, tmp_path, commit, message):
    with pytest.raises(BenchmarkError, match=message):
        baseline.extract_commit(commit, tmp_path / "source", repository)


def test_comparison_row_divides_current_by_baseline():
    row = baseline.build_comparison_row("workload", {baseline.CURRENT: [1, 2, 3], baseline.BASELINE: [7, 8, 9]})
    assert row.ratio == "0.25"


def test_time_jobs_worker_imports_other_checkout_raises(tmp_path):
    with pytest.raises(BenchmarkError, match="imported tcnbr_tui from"):
        baseline.time_jobs({baseline.BASELINE: Checkout(tmp_path, tmp_path)}, [])


@pytest.mark.slow
def test_time_jobs_discards_warm_up_and_raises_on_failed_job():
    checkouts = {baseline.CURRENT: Checkout.from_working_tree()}
    valid_job = ("opening", "example", "#1", "next")
    assert len(baseline.time_jobs(checkouts, [valid_job] * 3)[baseline.CURRENT]) == 2
    with pytest.raises(BenchmarkError, match="exited during the job"):
        baseline.time_jobs(checkouts, [valid_job, ("opening", "example", "no-such-customer", "next")])
