"""A script as a pytest item: how it runs, and how its failures are reported."""

import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import pytest

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.sources import open_store
from tcnbr_tui.errors import AccessError, UserError
from tcnbr_tui.progress import ignore_progress
from tcnbr_tui.pytest_plugin import SKIPPED_COUNT_PROPERTY
from tcnbr_tui.scripting.assertion_generator import is_test_file_name
from tcnbr_tui.scripting.failures import FailedAssertionsError, Failure
from tcnbr_tui.scripting.instructions import Screenshot, SkippedAssertion
from tcnbr_tui.scripting.loader import Script, parse_script, prepare_script, read_script_text
from tcnbr_tui.scripting.runner import ScriptEvent, execute_script
from tcnbr_tui.simulation.cart import LiveCart
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.text import escape_control_characters, format_count

_EngineFactory = Callable[[DataSettings], Engine]

_ENGINE_CACHE_KEY = pytest.StashKey[_EngineFactory]()
_MAX_OPEN_DATASETS = 4
_MAX_REPORT_LINES = 12
_MAX_LISTED_LINE_NUMBERS = 20


def collect_script(path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """Return a collector for the script at `path`, unless it is neither a test nor named on the command line."""
    if not (is_test_file_name(path.name) or parent.session.isinitpath(path)):
        return None
    return ScriptFile.from_parent(parent, path=path)


class ScriptFile(pytest.File):
    """A script file, which holds one test."""

    def collect(self) -> Iterator[pytest.Item]:
        """Yield the test. The script is parsed when it runs, so that a syntax error fails only this test."""
        yield ScriptItem.from_parent(self, name=self.path.stem)


class ScriptItem(pytest.Item):
    """The test that runs one script."""

    def runtest(self) -> None:
        """Run the script, directly on a cart or, with `--tcnbr-ui`, through the app."""
        script = self._load_script()
        engine = _get_engine_cache(self.config)(script.data)
        if self.config.getoption("--tcnbr-ui"):
            self._run_in_app(script, engine)
        else:
            self._consume_events(execute_script(script.lines, LiveCart(engine, script.settings)))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        """Describe a false assertion or an invalid script without a traceback."""
        error = excinfo.value
        if isinstance(error, FailedAssertionsError):
            is_verbose = self.config.get_verbosity() > 0
            return "\n".join(_format_full_report(error.failures) if is_verbose else _format_report(error.failures))
        if isinstance(error, AccessError):
            location_and_cause = str(error).partition(" If you trust it")[0]
            return f"{location_and_cause} If you trust the class, list it in tcnbr_trust in pytest's configuration."
        if isinstance(error, UserError):
            return escape_control_characters(str(error))
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        """Return the test's location and its heading."""
        return self.path, 0, self.path.name

    def _load_script(self) -> Script:
        invocation_directory = self.config.invocation_params.dir
        is_below = self.path.is_relative_to(invocation_directory)
        source_name = str(self.path.relative_to(invocation_directory) if is_below else self.path)
        lines = parse_script(read_script_text(self.path), source_name, self.path.parent)
        # A test writes no file, so that it can run again.
        lines = [line for line in lines if not isinstance(line.instruction, Screenshot)]
        script = prepare_script(lines, Settings(), trusted_names=self.config.getini("tcnbr_trust"))
        script.require_customer()
        return script

    def _run_in_app(self, script: Script, engine: Engine) -> None:
        from tcnbr_tui.ui.headless import run_script_in_app

        try:
            run_script_in_app(engine.store, script, self._consume_events, overwrite=False)
        except SystemExit as exit_request:
            if exit_request.code == 128 + signal.SIGINT:
                raise KeyboardInterrupt from None
            pytest.fail(f"The app exited with status {exit_request.code}.", pytrace=False)

    def _consume_events(self, events: Iterable[ScriptEvent]) -> None:
        skipped_count = sum(isinstance(event, SkippedAssertion) for event in events)
        if skipped_count:
            self.user_properties.append((SKIPPED_COUNT_PROPERTY, skipped_count))


def _get_engine_cache(config: pytest.Config) -> _EngineFactory:
    """Return this run's cached engine factory, through which scripts share the opened data and its scorers."""
    if _ENGINE_CACHE_KEY not in config.stash:
        get_engine: _EngineFactory = lru_cache(_MAX_OPEN_DATASETS)(_create_engine)
        config.stash[_ENGINE_CACHE_KEY] = get_engine
    return config.stash[_ENGINE_CACHE_KEY]


def _create_engine(data: DataSettings) -> Engine:
    return Engine(open_store(progress=ignore_progress, **data.format_values()))


def _format_full_report(failures: Sequence[Failure]) -> list[str]:
    lines = [line for failure in failures for line in failure.format_lines()]
    screen_text = next((failure.screen_text for failure in failures if failure.screen_text), "")
    return lines + (["The screen was:", *screen_text.splitlines()] if screen_text else [])


def _format_report(failures: Sequence[Failure]) -> list[str]:
    """Fit the report in `_MAX_REPORT_LINES`: first omit every diff but the first, and then the last failures."""
    lines = [line for failure in failures for line in failure.format_lines()]
    if len(lines) <= _MAX_REPORT_LINES:
        return lines
    first_diff_index = next((index for index, failure in enumerate(failures) if failure.diff), None)
    lines = []
    for index, failure in enumerate(failures):
        failure_lines = (failure if index == first_diff_index else failure._replace(diff=())).format_lines()
        if len(lines) + len(failure_lines) > _MAX_REPORT_LINES:
            return [*lines, _summarize_failures(failures[index:])]
        lines += failure_lines
    return [*lines, "Pass -v for every diff."]


def _summarize_failures(failures: Sequence[Failure]) -> str:
    line_numbers = [failure.location.rpartition(" ")[2] for failure in failures if failure.location]
    if len(line_numbers) > _MAX_LISTED_LINE_NUMBERS:
        line_numbers[_MAX_LISTED_LINE_NUMBERS:] = ["…"]
    locations = f" (line {', '.join(line_numbers)})" if line_numbers else ""
    return f"And {format_count(len(failures), 'more failure')}{locations}. Pass -v to see all."
