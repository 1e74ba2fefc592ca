"""Failures that are specific to Windows, reproduced on any platform."""

import csv
import errno
import io
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from packaging.requirements import Requirement

from tcnbr_tui import open_store
from tcnbr_tui.errors import DependencyError
from tcnbr_tui.selection.solvers import factory
from tcnbr_tui.selection.solvers.registry import SOLVERS

PROJECT_ROOT = Path(__file__).parents[2]
CONTROL_CHARACTER_ID = "a\x1b[2J\x07\x9bb"


def run_command(*arguments, setup_code="", stdout=subprocess.PIPE):
    program = f"{setup_code}\nfrom tcnbr_tui.cli import main\nraise SystemExit(main())"
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, check=False)


def write_purchase_log(directory, customer_id, product_id):
    header = "date", "customer", "product", "name", "category", "unit price"
    rows = [
        (f"2024-01-0{day}", customer_id, product, f"{product}!", product, 2)
        for day in "123"
        for product in (product_id, "tea")
    ]
    log_path = directory / "purchases.csv"
    with log_path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return log_path


def patch_solver_import(monkeypatch, error):
    def raise_error(module_name):
        raise error

    monkeypatch.setattr(factory, "import_module", raise_error)


@pytest.mark.slow
def test_redirected_csv_under_code_page_is_utf8_with_lf(tmp_path):
    log_path = write_purchase_log(tmp_path, "Zoë", "牛奶")
    windows_stdout = "import sys; sys.stdout.reconfigure(encoding='cp1252', newline='\\r\\n')"
    output = run_command("recommend", "--all", "--data", log_path, "--format", "csv", setup_code=windows_stdout).stdout
    rows = csv.DictReader(io.StringIO(output.decode("utf-8")))
    assert {(row["customer"], row["item"]) for row in rows} == {("Zoë", "牛奶"), ("Zoë", "tea")}
    assert b"\r" not in output


@pytest.mark.slow
@pytest.mark.parametrize(
    "command_line",
    [
        *(f"recommend --all --format {output_format}" for output_format in ("table", "csv", "jsonl")),
        *(f"replay --user #1 --format {output_format}" for output_format in ("table", "jsonl")),
        "recommend --user #1",
        "recommend --user #1 --verbose",
        "recommend --user #9",
        "evaluate --protocol all --scorer personal",
        "data",
    ],
)
def test_terminal_output_escapes_control_characters(cli, tmp_path, monkeypatch, command_line):
    log_path = write_purchase_log(tmp_path, CONTROL_CHARACTER_ID, CONTROL_CHARACTER_ID)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    result = cli(*command_line.split(), "--data", log_path)
    assert result.returncode == (2 if "#9" in command_line else 0)
    unstyled_output = re.sub(r"\x1b\[[\d;]*m", "", result.stdout + result.stderr)
    assert unstyled_output and not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", unstyled_output)


def test_redirected_csv_preserves_control_characters(cli, tmp_path):
    log_path = write_purchase_log(tmp_path, "ann", CONTROL_CHARACTER_ID)
    assert CONTROL_CHARACTER_ID in cli("recommend", "--all", "--data", log_path, "--format", "csv").stdout


@pytest.mark.parametrize("is_legacy_console", [False, True])
def test_table_has_escape_codes_except_on_legacy_console(cli, monkeypatch, is_legacy_console):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("rich.console.detect_legacy_windows", lambda: is_legacy_console)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    output = cli("evaluate", "--data", "example", "--scorer", "personal", "--sample", 5).stdout
    assert "recall" in output and ("\x1b" in output) != is_legacy_console


def test_einval_is_closed_pipe_only_if_stdout_is_pipe(tmp_path):
    failing_stdout = f"""import io, sys
class FailingStream(io.TextIOWrapper):
    def write(self, text): raise OSError({errno.EINVAL}, "Invalid argument")
sys.stdout = FailingStream(sys.stdout.buffer)"""
    pipe_result = run_command("lesson", setup_code=failing_stdout)
    assert (pipe_result.returncode, pipe_result.stderr) == (0, b"")
    with (tmp_path / "file").open("w") as file:
        file_result = run_command("lesson", setup_code=failing_stdout, stdout=file)
    assert file_result.returncode == 2 and b"Invalid argument" in file_result.stderr


@pytest.mark.slow
def test_missing_dll_is_reported_as_solver_load_error(tmp_path):
    (tmp_path / "ortools.py").write_text(
        "raise FileNotFoundError(\"Could not find module 'ortools.dll'.\\nTry again.\")"
    )
    shadow_ortools = f"import sys; sys.path.insert(0, r'{tmp_path}')"
    flags = "--budget", 5, "--bundle-weight", 1  # The reductions alone cannot solve this list.
    result = run_command("recommend", "--data", "example", "--user", "#1", *flags, setup_code=shadow_ortools)
    (message,) = result.stderr.decode().splitlines()
    assert result.returncode == 2 and "cp-sat could not be loaded" in message and "ortools.dll" in message


@pytest.mark.parametrize("solver_name", SOLVERS)
def test_solver_load_error_names_cause_and_alternative(monkeypatch, solver_name):
    patch_solver_import(monkeypatch, AttributeError("no such\nthing"))
    expected_message = rf"{solver_name} could not be loaded: AttributeError: no such thing\. .* (?!{solver_name})"
    with pytest.raises(DependencyError, match=expected_message):
        factory.create_solver(solver_name)


def test_solver_load_error_with_known_cause_suggests_fix(monkeypatch):
    patch_solver_import(monkeypatch, ImportError("DLL load failed"))
    with monkeypatch.context() as platform_patch, pytest.raises(DependencyError, match=r"Visual C\+\+"):
        platform_patch.setattr(sys, "platform", "win32")
        factory.create_solver("cp-sat")
    monkeypatch.setitem(sys.modules, "highspy", sys)
    with pytest.raises(DependencyError, match="highspy"):
        factory.create_solver("cp-sat")


def test_parquet_with_time_zone_is_supported_by_required_pyarrow(tmp_path):
    timestamps = pd.to_datetime(["2024-01-01 23:30", "2024-01-02 00:30"]).tz_localize("Asia/Taipei")
    log_path = tmp_path / "purchases.parquet"
    pd.DataFrame({"date": timestamps, "customer": "a", "product": "b", "unit price": 1}).to_parquet(log_path)
    assert open_store(log_path).purchases.trip_count == 2

    project = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    windows_requirements = [
        requirement
        for requirement in map(Requirement, project["dependencies"])
        if not requirement.marker or requirement.marker.evaluate({"sys_platform": "win32"})
    ]
    assert any(
        requirement.name == "pyarrow" and "23.0.1" not in requirement.specifier for requirement in windows_requirements
    )


@pytest.mark.slow
def test_missing_calamine_rejects_only_workbooks(cli, tmp_path, monkeypatch):
    block_calamine = "import sys; sys.modules['python_calamine'] = None"
    csv_path = write_purchase_log(tmp_path, "ann", "milk")
    workbook_path = tmp_path / "purchases.xlsx"
    pd.read_csv(csv_path).to_excel(workbook_path)
    assert run_command("data", "--data", csv_path, setup_code=block_calamine).returncode == 0
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    assert cli("data", "--data", workbook_path).stderr.strip().endswith("Save it as CSV.")


def test_readme_commands_are_valid_in_powershell_5():
    readme = (PROJECT_ROOT / "README.md").read_text(encoding="utf-8")
    commands = "".join(re.findall(r"```powershell\n(.*?)```", readme, re.DOTALL))
    assert "pip install" in commands and not re.search(r"&&|python3|\.venv/bin", commands)
