"""The input and output paths of the commands: unusual names, links, pipes and conflicts."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from tcnbr_tui import open_store
from tcnbr_tui.files import BUNDLED_DATA

EXAMPLE_PATH = BUNDLED_DATA / "example-shop.csv"
EVALUATE = ("evaluate", "--protocol", "all", "--scorer", "personal", "--sample", 3)
LESSON = """# A sum
data example
set scorer personal
user 1
ask count How many?
answer 8
"""
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sum.tcnbr").write_text(LESSON)


@pytest.mark.parametrize("file_name", ["~$ann.tcnbr", "-"])
def test_grade_submission_with_special_file_name_is_graded(cli, file_name):
    Path(file_name).write_text("user 1\nsubmit count 8\n")
    result = cli("grade", "sum.tcnbr", ".", "--format", "csv")
    assert f"{file_name},1,1,1," in result.stdout


@posix_only
def test_path_with_tilde_and_unknown_user_is_literal(cli):
    assert cli("lesson", "sum.tcnbr", "--student-copy", "~nobody-at-all.tcnbr").returncode == 0
    assert cli("lesson", "~nobody-at-all.tcnbr", "--headless").returncode == 0
    assert cli("replay", "--script", "~nobody-at-all.tcnbr").returncode == 0


def test_output_path_with_tilde_expands_to_home_directory(cli, monkeypatch, tmp_path):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    cli("data", "--data", "example", "--save=~/a.parquet")
    cli(*EVALUATE, "--data", "example", "--per-trip=~/b.csv")
    cli("split", "~/c", "--data", "example", "--protocol", "all")
    assert {path.name for path in tmp_path.iterdir()} == {"a.parquet", "b.csv", "c", "sum.tcnbr"}


@pytest.mark.parametrize("line_ending", ["\r", "\r\n"])
def test_student_copy_with_any_line_ending_omits_answers(cli, line_ending):
    Path("sum.tcnbr").write_text(LESSON, newline=line_ending)
    cli("lesson", "sum.tcnbr", "--student-copy", "copy.tcnbr")
    assert Path("copy.tcnbr").read_text() == LESSON.removesuffix("answer 8\n")


def test_output_path_equal_to_input_or_second_output_is_rejected(cli):
    shutil.copy(EXAMPLE_PATH, "train.parquet")
    for arguments in (*EVALUATE, "--per-trip", "train.parquet"), ("split", ".", "--protocol", "all"):
        assert "is the data being read" in cli(*arguments, "--data", "train.parquet", "--overwrite").stderr
    assert Path("train.parquet").read_bytes() == EXAMPLE_PATH.read_bytes()
    assert "two outputs" in cli("lesson", "sum.tcnbr", "--handout", "a", "--student-copy", "./a", "--overwrite").stderr


@posix_only
def test_overwrite_preserves_symlink_and_permissions(cli):
    target_path, link_path = Path("target.csv"), Path("link.csv")
    target_path.touch(0o600)
    link_path.symlink_to(target_path)
    cli(*EVALUATE, "--data", "example", "--per-trip", link_path, "--overwrite")
    assert link_path.is_symlink() and target_path.read_text().startswith("customer,")
    assert stat.S_IMODE(target_path.stat().st_mode) == 0o600


@posix_only
def test_overwrite_of_fifo_is_rejected(cli):
    os.mkfifo("pipe")
    assert "not a regular file" in cli("lesson", "sum.tcnbr", "--student-copy", "pipe", "--overwrite").stderr
    assert Path("pipe").is_fifo()


@pytest.mark.slow
@posix_only
def test_data_save_from_pipe_preserves_fingerprint():
    command = [sys.executable, "-m", "tcnbr_tui", "data", "--data", "/dev/stdin", "--save", "saved.parquet"]
    subprocess.run(command, input=EXAMPLE_PATH.read_bytes(), capture_output=True, check=True)
    assert open_store("saved.parquet").fingerprint == open_store("example").fingerprint


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are arbitrary bytes")
def test_non_utf8_file_name_is_readable_and_writable(cli):
    name = os.fsdecode(b"caf\xe9")
    assert cli("split", name, "--data", "example", "--protocol", "all").returncode == 0
    assert cli("data", "--data", "example", "--save", f"{name}/{name}.parquet").returncode == 0
    assert cli(*EVALUATE, "--data", f"{name}/{name}.parquet", "--plot", f"{name}/plot.png").returncode == 0


@posix_only
def test_closed_stdout_prints_one_error_line():
    command = [sys.executable, "-m", "tcnbr_tui", "lesson"]
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: os.close(1))
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
