"""`--verbose`: where log records and the traceback of an internal error go."""

import logging
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tcnbr_tui import InternalError, UserError
from tcnbr_tui.cli.parser import SUBCOMMAND_NAMES, parse_arguments
from tcnbr_tui.files import get_user_directory

RECOMMEND = ("recommend", "--data", "example", "--user", "C001", "--scorer", "popular")
REQUIRED_ARGUMENTS = {"split": ["out"], "grade": ["swap", "submissions"], "completion": ["bash"]}
logger = logging.getLogger("tcnbr_tui.test")


@pytest.fixture
def patch_store_loader(monkeypatch):
    """Return a function that makes opening a store raise the given error."""

    def set_error(error):
        def raise_injected_error(**options):
            raise error

        monkeypatch.setattr("tcnbr_tui.dataset.sources.open_store", raise_injected_error)

    return set_error


@pytest.fixture
def patch_app(monkeypatch):
    """Return a function that replaces the terminal app with the given function."""

    def set_app(run_app):
        for module in ("app", "lesson"):
            monkeypatch.setattr(f"tcnbr_tui.cli.{module}.require_terminal", lambda headless_command: None)
        monkeypatch.setattr("gc.disable", lambda: None)
        monkeypatch.setattr("tcnbr_tui.ui.launch.run_terminal_app", run_app)

    return set_app


def find_log_path(stderr):
    (path,) = re.findall(r"Wrote the debug log to (.+)", stderr)
    return Path(path)


@pytest.mark.parametrize(
    "argv", [[], *([name, *REQUIRED_ARGUMENTS.get(name, [])] for name in SUBCOMMAND_NAMES)], ids=str
)
def test_verbose_is_accepted_before_and_after_every_command(argv):
    assert not parse_arguments(argv).verbose
    assert parse_arguments([*argv, "--verbose"]).verbose
    assert parse_arguments(["--verbose", *argv]).verbose


def test_verbose_logs_to_stderr_without_changing_stdout(cli):
    verbose_result = cli(*RECOMMEND, "--verbose")
    assert "DEBUG tcnbr_tui.evaluation.parallel: Running 1 trips" in verbose_result.stderr
    default_result = cli(*RECOMMEND)
    assert (default_result.stdout, default_result.stderr) == (verbose_result.stdout, "")


def test_verbose_restores_logger_configuration(cli):
    package_logger = logging.getLogger("tcnbr_tui")
    configuration = list(package_logger.handlers), package_logger.level, package_logger.propagate
    assert cli("lesson", "--verbose").returncode == 0
    assert (package_logger.handlers, package_logger.level, package_logger.propagate) == configuration


def test_logging_without_verbose_prints_nothing():
    # pytest installs its own root handlers, so only a new process shows whether `logging.lastResort` is used.
    program = "import logging, tcnbr_tui; logging.getLogger('tcnbr_tui.test').error('message')"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


def test_internal_error_without_verbose_prints_one_line(cli, patch_store_loader):
    patch_store_loader(InternalError("The invariant is violated."))
    result = cli(*RECOMMEND)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "The invariant is violated." in result.stderr
    assert "bug in tcnbr-tui" in result.stderr


def test_internal_error_with_verbose_prints_escaped_traceback(cli, patch_store_loader):
    patch_store_loader(InternalError("Product a\x1b[2Jb is invalid."))
    result = cli(*RECOMMEND, "--verbose")
    assert result.returncode == 2
    assert "Traceback (most recent call last):\n" in result.stderr
    assert "in raise_injected_error" in result.stderr
    assert "\x1b" not in result.stderr
    assert "bug in tcnbr-tui" in result.stderr.splitlines()[-1]


def test_user_error_with_verbose_prints_no_traceback(cli, patch_store_loader):
    patch_store_loader(UserError("The file is invalid."))
    result = cli(*RECOMMEND, "--verbose")
    assert (result.returncode, result.stderr.splitlines()[-1]) == (2, "tcnbr-tui: The file is invalid.")
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("argv", [[], ["lesson", "swap"]], ids=str)
def test_app_with_verbose_logs_only_to_file_in_state_directory(cli, patch_app, argv):
    patch_app(lambda options, before_hard_exit: logger.debug("Record from the app"))
    result = cli(*argv, "--verbose")
    log_path = find_log_path(result.stderr)
    assert result.returncode == 0
    assert log_path.is_relative_to(get_user_directory("state"))
    assert "Record from the app" in log_path.read_text(encoding="utf-8")
    assert "Record from the app" not in result.stderr


def test_app_without_verbose_creates_no_log_file(cli, patch_app):
    patch_app(lambda options: logger.error("Record from the app"))
    result = cli()
    assert (result.returncode, result.stderr) == (0, "")
    assert not (get_user_directory("state") / "logs").exists()


def test_app_internal_error_with_verbose_prints_log_path_and_traceback(cli, patch_app):
    def run_failing_app(options, before_hard_exit):
        raise InternalError("The invariant is violated.")

    patch_app(run_failing_app)
    result = cli("--verbose")
    assert result.returncode == 2
    assert find_log_path(result.stderr).is_file()
    assert "in run_failing_app" in result.stderr


def test_app_hard_exit_callback_prints_log_path(cli, patch_app, capsys):
    log_paths = []

    def run_app(options, before_hard_exit):
        before_hard_exit()
        log_paths.append(find_log_path(capsys.readouterr().err))

    patch_app(run_app)
    assert cli("--verbose").returncode == 0
    assert log_paths[0].is_file()


def test_app_with_verbose_unwritable_state_directory_prints_error(cli, patch_app, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TCNBR_STATE", str(tmp_path / "file"))
    patch_app(lambda options, before_hard_exit: pytest.fail("The app must not start."))
    result = cli("--verbose")
    assert result.returncode == 2
    assert "Cannot create the --verbose log" in result.stderr
