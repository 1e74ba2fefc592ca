"""The session layer, driven directly and without Textual."""

import subprocess
import sys
import threading

import pytest

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.errors import AccessError
from tcnbr_tui.session.command_factories import create_step_command
from tcnbr_tui.session.events import CommandFailed, ViewChanged, WorkerCrashed
from tcnbr_tui.session.executor import JobCancelled, SerialExecutor
from tcnbr_tui.session.manager import AnalysisCache, SessionManager
from tcnbr_tui.session.policy import LocalSessionPolicy
from tcnbr_tui.session.prefetcher import predict_next_trip
from tcnbr_tui.simulation.commands import Open, Set, Undo
from tcnbr_tui.simulation.settings import Settings
from testkit.stores import make_store

PRICES = {"bread": 2, "milk": 3, "tea": 4}
SETTINGS = Settings().replace_values({"scorer": "personal", "solver": "greedy"})


class ReadOnlySettingsPolicy(LocalSessionPolicy):
    def authorize_command(self, command):
        if isinstance(command, Set):
            raise AccessError("Settings are read-only.")


@pytest.fixture
def events():
    return []


@pytest.fixture
async def manager(events):
    """A manager with trip 3 of 5 open, whose start-up events have been discarded."""
    store = make_store([(day, "ann", product) for day in range(5) for product in PRICES], PRICES)
    manager = SessionManager(events.append, ReadOnlySettingsPolicy(autosave=False))
    manager.submit_job(lambda: manager.start_session(DataSettings(), SETTINGS, store))
    manager.submit_command(Open("ann", 3))
    await manager.wait_until_idle()
    events.clear()
    yield manager
    assert manager.close()


def test_executor_failing_and_cancelled_jobs_do_not_stop_later_jobs():
    errors = []
    results = []

    def cancel_job():
        raise JobCancelled

    executor = SerialExecutor(errors.append)
    for job in (lambda: results.append(1), lambda: 1 / 0, cancel_job, lambda: results.append(2)):
        executor.submit(job)
    assert executor.shut_down(timeout=10)
    assert results == [1, 2]
    assert [type(error) for error in errors] == [ZeroDivisionError]


def test_analysis_cache_when_full_evicts_least_recently_used():
    cache = AnalysisCache(max_size=2)
    for key in ("a", "b", "a", "c"):
        cache.get_or_compute(key, lambda: "cached")
    assert cache.get_or_compute("a", lambda: "recomputed") == "cached"
    assert cache.get_or_compute("b", lambda: "recomputed") == "recomputed"


async def test_submit_command_factory_receives_state_after_earlier_commands(manager, events):
    for _ in range(len(PRICES) + 1):
        manager.submit_command(create_step_command)
    await manager.wait_until_idle()
    assert manager.view.state.trip.number == 4
    assert events == [ViewChanged()] * 4
    assert not manager.has_pending_jobs


async def test_submit_command_rejected_by_policy_publishes_failure_and_continues(manager, events):
    manager.submit_command(Set("k", 1))
    manager.submit_command(create_step_command)
    await manager.wait_until_idle()
    assert [type(event) for event in events] == [CommandFailed, ViewChanged]
    assert isinstance(events[0].error, AccessError)
    assert manager.view.state.settings == SETTINGS


async def test_submit_job_unexpected_exception_publishes_crash(manager, events):
    manager.submit_job(lambda: 1 / 0)
    await manager.wait_until_idle()
    assert [type(event) for event in events] == [WorkerCrashed]


async def test_resume_session_after_suspend_restores_cart_and_undo_history(manager):
    manager.submit_command(create_step_command)
    manager.submit_job(manager.suspend_session)
    manager.submit_job(lambda: manager.start_session(DataSettings(), SETTINGS))
    manager.submit_command(Open("ann", 5))
    manager.submit_job(manager.resume_session)
    manager.submit_command(Undo())
    await manager.wait_until_idle()
    assert (manager.view.state.trip.number, manager.view.state.cart) == (3, ())


async def test_predict_next_trip_follows_direction_of_navigation(manager):
    assert predict_next_trip(manager.view) == Open("ann", 4)
    for trip_number, expected in [(5, Open("ann", "next")), (4, Open("ann", 3))]:
        manager.submit_command(Open(trip=trip_number))
        await manager.wait_until_idle()
        assert predict_next_trip(manager.view) == expected


@pytest.mark.parametrize(("is_job_submitted", "expected_count"), [(False, 1), (True, 0)])
async def test_prefetch_trip_runs_unless_a_job_is_submitted_first(
    manager, monkeypatch, is_job_submitted, expected_count
):
    prefetches = []
    monkeypatch.setattr("tcnbr_tui.session.prefetcher._populate_caches", lambda *args: prefetches.append(args))
    unblocked = threading.Event()
    manager.submit_job(unblocked.wait)
    manager.prefetch_trip(Open("ann", 4))
    if is_job_submitted:
        manager.submit_command(create_step_command)
    unblocked.set()
    await manager.wait_until_idle()
    assert len(prefetches) == expected_count


@pytest.mark.slow
def test_session_package_import_does_not_load_textual():
    code = "import sys, tcnbr_tui.session.lesson_runner; sys.exit('textual' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
