"""The entry point of worker processes, whose arguments are `[--verbose] [CONFIG_PATH SESSION_DIRECTORY]`.

With the paths, the process runs the app for that client. Without them, it preloads everything that workers can share,
and becomes the fork server.
"""

import gc
import os
import sys
import threading
from collections.abc import Callable
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from math import ceil
from pathlib import Path
from pkgutil import walk_packages
from typing import NoReturn

from textual.css.stylesheet import Stylesheet
from textual.pilot import Pilot

from tcnbr_tui import ui
from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.errors import UserError
from tcnbr_tui.heap import trim_heap
from tcnbr_tui.logs import log_to_stderr
from tcnbr_tui.scoring.factory import create_scorer
from tcnbr_tui.scoring.registry import SCORERS
from tcnbr_tui.selection.solvers.registry import SOLVERS
from tcnbr_tui.session.manager import SessionManager
from tcnbr_tui.session.runtime_tuning import tune_runtime
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.trips import find_trip
from tcnbr_tui.ui.app import LaunchOptions, TcnbrApp
from tcnbr_tui.ui.headless import HEADLESS_SIZE
from tcnbr_tui.web.config import ServerConfig, prepare_scorer
from tcnbr_tui.web.connection import ClientIdentity, ConnectionParams, UrlParams, load_connection_params
from tcnbr_tui.web.database import StateDatabase
from tcnbr_tui.web.driver import BrowserDriver
from tcnbr_tui.web.fork_server import run_fork_server
from tcnbr_tui.web.launcher import VERBOSE_FLAG
from tcnbr_tui.web.policy import WebAppPolicy

# An analysis can compute for minutes, so it must yield the processor to other clients' key presses.
_ANALYSIS_NICENESS = 10
_MAX_MEMORY_GROWTH_BYTES = 2 * 2**30
# The index of the field "data + stack", in pages, in /proc/self/statm.
_STATM_DATA_INDEX = 5
_THREAD_JOIN_TIMEOUT_SECONDS = 60
# A client never opens these, and they import pandas, which would add a quarter to the time of the preload.
_IMPORT_DIALOG_MODULES = ("tcnbr_tui.ui.dialogs.data_import", "tcnbr_tui.ui.dialogs.import_tables")
_SOLVER_EXTENSION = "ortools.sat.python.cp_model_helper"
_WARM_UP_TRIP_COUNT = 6
_WARM_UP_KEYS = ("space", "space", "g")


class WorkerRuntime:
    """The state that is the same for every client, and that forked workers therefore share."""

    def __init__(self, config: ServerConfig) -> None:
        self._config = config
        scorer_factory = partial(create_scorer, score_files=config.score_files)
        # Each cached cart costs every worker 3 MB of scores on Ta-Feng.
        self._engines = {
            data: Engine(store, cart_cache_size=1, create_scorer=scorer_factory)
            for data, store in config.stores.items()
        }
        self._parsed_stylesheet: Stylesheet | None = None

    def run_session(self, session_directory: Path) -> None:
        """Run the app for one client, on standard input and output, until it exits.

        This changes the environment, descriptors and resource limits of the process.
        """
        _redirect_user_directories(session_directory)
        _isolate_standard_streams()
        tune_runtime()
        gc.enable()
        params = load_connection_params(session_directory)
        app = self._create_app(WebAppPolicy(self._config, self._engines, session_directory, params))
        app.driver_class = BrowserDriver
        _apply_resource_limits(app.manager)
        app.run(size=params.terminal_size)

    def preload_shared_state(self, scratch_directory: Path) -> None:
        """Load models, indexes and the style sheet, and leave the process safe to fork.

        Args:
            scratch_directory: A private directory for the files of the warm-up sessions.
        """
        _redirect_user_directories(scratch_directory)
        for engine in self._engines.values():
            # A client that selects an unavailable scorer gets the error then.
            with suppress(UserError):
                prepare_scorer(engine, ComponentSpec("learned"))

        # The default view runs last, so that its scores stay cached.
        store = self._config.stores[self._config.data]
        top_customer = int(store.trip_counts.argmax())
        if self._config.lesson is None:
            self._open_trips_across_days(top_customer)
        self._run_warm_up_session(scratch_directory / "last-trip", UrlParams(store.customers[top_customer], "last"))
        app = self._run_warm_up_session(scratch_directory / "default", UrlParams())
        self._parsed_stylesheet = app.stylesheet

        trim_heap()
        _join_other_threads()

    def _open_trips_across_days(self, customer: int) -> None:
        """Build the indexes of every period of the data, which each worker would otherwise build for its own trip."""
        engine = self._engines[self._config.data]
        trip_count = int(engine.store.trip_counts[customer])
        for trip_number in range(trip_count, 1, -ceil(trip_count / _WARM_UP_TRIP_COUNT)):
            with suppress(UserError):
                engine.open_trip(self._config.settings, find_trip(engine.store, customer, trip_number))

    def _create_app(self, policy: WebAppPolicy) -> TcnbrApp:
        config = self._config
        command = config.open_command
        trip = None if command.trip is None else str(command.trip)
        options = LaunchOptions(config.data, config.settings, user=command.user, trip=trip, guest=command.guest)
        app = TcnbrApp(options, policy.load_preferences(), policy)
        if self._parsed_stylesheet is not None:
            app.stylesheet = self._parsed_stylesheet
        return app

    def _run_warm_up_session(self, session_directory: Path, url_params: UrlParams) -> TcnbrApp:
        params = ConnectionParams(_create_warm_up_identity(session_directory), url_params, HEADLESS_SIZE)
        config = replace(self._config, submission_directory=None)
        policy = WebAppPolicy(config, self._engines, session_directory, params)
        # An SQLite connection must not be carried across a fork.
        with closing(policy.progress_store):
            app = self._create_app(policy)
            app.run(headless=True, size=HEADLESS_SIZE, auto_pilot=partial(_press_warm_up_keys, app))
        return app


def main() -> NoReturn:
    """Run one worker or the fork server, as the command line selects."""
    paths = [Path(argument) for argument in sys.argv[1:] if argument != VERBOSE_FLAG]
    with log_to_stderr() if VERBOSE_FLAG in sys.argv else nullcontext():
        if paths:
            config_path, session_directory = paths
            WorkerRuntime(ServerConfig.load_pickle(config_path)).run_session(session_directory)
        else:
            _import_lazy_modules()
            run_fork_server(_preload_runtime)
    # A solver thread may still be in native code, which would abort a normal interpreter shutdown.
    os._exit(0)


def _preload_runtime(config_path: Path) -> Callable[[Path], None]:
    runtime = WorkerRuntime(ServerConfig.load_pickle(config_path))
    runtime.preload_shared_state(config_path.parent / "warm-up")
    return runtime.run_session


def _create_warm_up_identity(session_directory: Path) -> ClientIdentity:
    """Create a client in a database of its own, so that the server's state never has a warm-up session."""
    session_directory.mkdir(parents=True)
    with closing(StateDatabase(session_directory / "state.sqlite3")) as database:
        database.migrate_schema()
        run = database.start_run(port=0, renews_token=False)
        client = database.create_client("", session_key="", max_clients=1)
    return ClientIdentity(database.path, run.number, client.id, client.student_name)


def _redirect_user_directories(directory: Path) -> None:
    """Keep the files that the app writes in `directory`. Only the cache is shared with the server's user."""
    os.environ["TCNBR_CONFIG"] = str(directory)
    os.environ["TCNBR_STATE"] = str(directory)


def _isolate_standard_streams() -> None:
    """Give the driver private copies of descriptors 0 and 1, then point 0 at the null device and 1 at stderr.

    A library that prints would corrupt the protocol. On Windows, loading a library hangs while descriptor 0 is read.
    """
    # Assigned through vars(), because the type stubs declare these attributes Final.
    vars(sys).update(__stdin__=os.fdopen(os.dup(0)), __stdout__=os.fdopen(os.dup(1), "w"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)


def _apply_resource_limits(manager: SessionManager) -> None:
    """Lower the priority of the analysis thread, and limit memory growth. Only Linux supports both."""
    if sys.platform == "linux":
        import resource

        manager.analysis_executor.submit(_lower_thread_priority)
        with suppress(OSError, ValueError):
            data_page_count = int(Path("/proc/self/statm").read_text().split()[_STATM_DATA_INDEX])
            limit_bytes = data_page_count * resource.getpagesize() + _MAX_MEMORY_GROWTH_BYTES
            resource.setrlimit(resource.RLIMIT_DATA, (limit_bytes, limit_bytes))


def _lower_thread_priority() -> None:
    # On Linux, niceness is an attribute of the calling thread.
    with suppress(OSError):
        os.nice(_ANALYSIS_NICENESS)


def _import_lazy_modules() -> None:
    """Import every UI module, scorer and solver, skipping those whose optional dependency is missing."""
    ui_modules = [module.name for module in walk_packages(ui.__path__, f"{ui.__name__}.")]
    class_paths = [entry.class_path for entry in SCORERS.values()] + [entry.class_path for entry in SOLVERS.values()]
    component_modules = [class_path.partition(":")[0] for class_path in class_paths]
    for module_name in [*ui_modules, *component_modules, _SOLVER_EXTENSION]:
        if module_name not in _IMPORT_DIALOG_MODULES:
            with suppress(ImportError, OSError):
                import_module(module_name)


async def _press_warm_up_keys(app: TcnbrApp, pilot: Pilot[object]) -> None:
    for key in _WARM_UP_KEYS:
        await app.wait_until_idle()
        await pilot.press(key)
    await app.wait_until_idle()
    app.exit()


def _join_other_threads() -> None:
    """A fork copies only the calling thread, so a lock that another thread holds would stay locked in the child."""
    for thread in threading.enumerate():
        if thread is not threading.current_thread():
            thread.join(_THREAD_JOIN_TIMEOUT_SECONDS)
