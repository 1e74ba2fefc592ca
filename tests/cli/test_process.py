"""Behaviour that needs a subprocess: imports, pipes, encodings, signals and the terminal."""

import io
import os
import re
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

COMMAND = [sys.executable, "-m", "tcnbr_tui"]
FULL_DEVICE = Path("/dev/full")
ENTER_ALTERNATE_SCREEN = b"\x1b[?1049h"
LEAVE_ALTERNATE_SCREEN = b"\x1b[?1049l"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and pseudo-terminals")


def run_command(*arguments, **environment):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, env=os.environ | environment, check=False)


def read_until(master_fd, expected_bytes, timeout=60):
    output = b""
    deadline = time.monotonic() + timeout
    while expected_bytes not in output and time.monotonic() < deadline:
        readable_fds, _, _ = select.select([master_fd], [], [], 1)
        if readable_fds:
            output += os.read(master_fd, 65536)
    assert expected_bytes in output
    return output


@pytest.fixture
def pseudo_terminal():
    """The master and slave descriptors of an 80x24 pseudo-terminal."""
    import termios

    master_fd, slave_fd = os.openpty()
    termios.tcsetwinsize(slave_fd, (24, 80))
    yield master_fd, slave_fd
    os.close(master_fd)
    os.close(slave_fd)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "forbidden_modules"),
    [
        (["--help"], ["numpy", "rich"]),
        (["completion", "bash"], ["numpy", "rich"]),
        (["replay", "--budget", "x"], ["numpy", "rich"]),
        (["data"], ["pyarrow", "tcnbr_tui.simulation.state", "tcnbr_tui.cli.serve"]),
        (["replay", "--user", "12345", "--trip", "3"], ["textual", "pandas", "sklearn", "scipy"]),
    ],
)
def test_command_does_not_import_unneeded_modules(arguments, forbidden_modules):
    import_log = run_command(*arguments, PYTHONPROFILEIMPORTTIME="1").stderr.decode()
    imported_modules = {line.rpartition("|")[2].strip() for line in import_log.splitlines()}
    assert "argparse" in imported_modules
    assert imported_modules.isdisjoint(forbidden_modules)


@pytest.mark.slow
def test_replay_output_is_independent_of_hash_seed():
    arguments = "replay", "--user", "12345", "--trip", "3", "--format", "jsonl"
    first_output, second_output = (run_command(*arguments, PYTHONHASHSEED=seed).stdout for seed in "12")
    assert first_output == second_output != b""


@pytest.mark.slow
@pytest.mark.parametrize(
    "command_line", ["replay --user 12345 --trip 3", "evaluate --preset paper --sample 9", "lesson greedy --headless"]
)
def test_output_in_cp1252_needs_no_escapes(cli, monkeypatch, command_line):
    output = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", output)
    assert cli(*command_line.split()).returncode == 0
    assert output.buffer.getvalue() and b"\\u" not in output.buffer.getvalue()


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize("command_line", ["replay --user 02023939", "recommend --all --scorer popular --jobs 2"])
def test_closed_pipe_exits_without_error(command_line):
    command = [*COMMAND, *command_line.split(), "--format", "jsonl"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b'{"customer"')
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.skipif(not FULL_DEVICE.exists(), reason="needs /dev/full")
def test_full_disk_prints_one_error_line():
    with FULL_DEVICE.open("w") as full_device:
        result = subprocess.run([*COMMAND, "data"], stdout=full_device, stderr=subprocess.PIPE, check=False)
    assert (result.returncode, result.stderr) == (2, b"tcnbr-tui: Cannot write the output: No space left on device.\n")


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_terminates_worker_processes(signal_number):
    command = [*COMMAND, "recommend", "--all", "--scorer", "blend", "--jobs", "2", "--format", "jsonl"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        # A terminal sends Ctrl+C to the whole process group.
        send_signal = os.killpg if signal_number == signal.SIGINT else os.kill
        send_signal(process.pid, signal_number)
        # The pipes close only after the last worker has exited.
        _, stderr = process.communicate(timeout=30)
    assert (process.returncode, stderr) == (128 + signal_number, b"")


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize(
    ("user", "exit_trigger", "exit_code"),
    [("12345", b"q", 0), ("12345", b"\x03", 0), ("12345", signal.SIGTERM, 143), ("nobody", None, 2)],
)
def test_app_exit_restores_terminal(request, pseudo_terminal, user, exit_trigger, exit_code):
    import termios

    master_fd, slave_fd = pseudo_terminal
    initial_attributes = termios.tcgetattr(slave_fd)
    process = subprocess.Popen([*COMMAND, "--user", user], stdin=slave_fd, stdout=slave_fd, stderr=slave_fd)
    request.addfinalizer(process.kill)
    if exit_trigger is not None:
        read_until(master_fd, b"optimal")
        os.write(master_fd, b" ")
        read_until(master_fd, b"went into the cart")
        if isinstance(exit_trigger, bytes):
            os.write(master_fd, exit_trigger)
        else:
            process.send_signal(exit_trigger)
    final_output = read_until(master_fd, b".tcnbr" if exit_trigger else b"Nearest IDs")
    assert process.wait(30) == exit_code
    assert LEAVE_ALTERNATE_SCREEN in final_output
    assert termios.tcgetattr(slave_fd) == initial_attributes


@pytest.mark.slow
@posix_only
def test_app_with_verbose_keeps_records_off_screen_and_prints_log_path(request, pseudo_terminal):
    master_fd, slave_fd = pseudo_terminal
    command = [*COMMAND, "--data", "example", "--user", "#1", "--verbose"]
    process = subprocess.Popen(command, stdin=slave_fd, stdout=slave_fd, stderr=slave_fd)
    request.addfinalizer(process.kill)
    output = read_until(master_fd, b"optimal")
    os.write(master_fd, b"q")
    output += read_until(master_fd, b".log\r\n")
    assert process.wait(30) == 0

    screen_output, _, exit_output = output.partition(ENTER_ALTERNATE_SCREEN)[2].rpartition(LEAVE_ALTERNATE_SCREEN)
    assert screen_output and b" tcnbr_tui." not in screen_output
    (log_path,) = re.findall(rb"Wrote the debug log to (.+\.log)", exit_output)
    assert " tcnbr_tui." in Path(os.fsdecode(log_path)).read_text(encoding="utf-8")
