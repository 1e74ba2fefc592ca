"""The pytest plugin, which collects each `test_*.tcnbr` script as a test.

Every pytest run in the environment imports this module, so it imports `collection` only when it finds a script.
"""

from pathlib import Path

import pytest

SKIPPED_COUNT_PROPERTY = "tcnbr_skipped_screen_assertions"


def pytest_addoption(parser: "pytest.Parser") -> None:
    """Declare the plugin's flags and its configuration value."""
    parser.getgroup("tcnbr").addoption(
        "--tcnbr-ui", action="store_true", help="Run test_*.tcnbr scripts through the real app, headless."
    )
    parser.addini("tcnbr_trust", "The classes, as package.module:Name, that test_*.tcnbr scripts may load.", "args")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """Collect a `test_*.tcnbr` file, or any script that the command line names."""
    if file_path.suffix != ".tcnbr":
        return None
    from tcnbr_tui.pytest_plugin.collection import collect_script

    return collect_script(file_path, parent)


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter") -> None:
    """Report the `expect screen` lines that passed tests have skipped, also in xdist's workers."""
    reports = terminalreporter.stats.get("passed", ())
    skipped_count = sum(
        value for report in reports for name, value in report.user_properties if name == SKIPPED_COUNT_PROPERTY
    )
    if skipped_count:
        terminalreporter.write_line(f"tcnbr: Skipped {skipped_count} expect screen. Pass --tcnbr-ui to run them.")
