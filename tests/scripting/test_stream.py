"""`replay --stream` answers each line with one line, and survives every invalid one."""

import io
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from benchmarks.harness import BenchmarkError, Checkout
from benchmarks.testing import measure_stream
from tcnbr_tui import replay_script

EXAMPLE_FLAGS = ("--data", "example", "--scorer", "blend", "--user", "C001", "--trip", "3")


class FailingShopper:
    """Takes one step, and then raises."""

    def choose_action(self, view):
        print("This must not reach standard output.")
        if view.step_count:
            raise RuntimeError("second step")
        return view.add(view.pending_products[0])


@pytest.fixture
def send_lines(cli, monkeypatch):
    """A function that streams lines through the command line, and returns the replies."""

    def run_stream(lines, *flags):
        content = b"".join((line if isinstance(line, bytes) else line.encode()) + b"\n" for line in lines)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        result = cli("replay", "--stream", *flags)
        assert result.returncode == 0, result.stderr
        replies = [json.loads(line) for line in result.stdout.splitlines()]
        assert len(replies) == len(lines)
        return replies

    return run_stream


@pytest.mark.slow
def test_stream_of_recording_yields_events_of_replay(send_lines):
    path = Path(__file__).with_name("format-2") / "swap.tcnbr"
    events = [event for reply in send_lines(path.read_text().splitlines()) for event in reply["events"]]
    # The lines `user` and `trip` each open a trip.
    assert events[1:] == replay_script(path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "expected_error"),
    [
        ("acept 1", "Did you mean accept"),
        ("add nothing", "No product"),
        ("user 4", "--guest"),
        ("set k 0", "k must be"),
        ("expect cart == empty", "Expected cart == empty"),
        ("data ta-feng", "before the first customer"),
        ("budget os:getcwd", "may not load code"),
        ("task first Text", "cannot have tasks"),
        (b"add \xff", "not UTF-8"),
        pytest.param("note " + "x" * 100_000, "10,000 characters", id="long-line"),
    ],
)
def test_stream_invalid_line_leaves_cart_unchanged(send_lines, line, expected_error):
    first_reply, error_reply, *last_replies = send_lines(["accept 1", line, "step", "undo", "undo"], *EXAMPLE_FLAGS)
    assert error_reply.keys() == {"ok", "error"} and not error_reply["ok"]
    assert expected_error in error_reply["error"]
    assert [first_reply, *last_replies] == send_lines(["accept 1", "step", "undo", "undo"], *EXAMPLE_FLAGS)


def test_stream_failure_within_play_rolls_back_earlier_steps(send_lines, monkeypatch):
    monkeypatch.setitem(sys.modules, "stream_shoppers", sys.modules[__name__])
    replies = send_lines(
        ["", "play", "expect cart == empty", "undo"], *EXAMPLE_FLAGS, "--shopper", "stream_shoppers:FailingShopper"
    )
    assert [reply["ok"] for reply in replies] == [True, False, True, False]
    assert [event["action"] for event in replies[0]["events"]] == ["open"]


def test_stream_header_survives_errors_before_first_customer(send_lines):
    lines = [
        "step",
        "data missing.csv",
        "guest",
        "data example",
        "set k 2",
        'expect error "k must"',
        "set k 0",
        "guest",
    ]
    replies = send_lines(lines, "--scorer", "blend")
    assert [reply["ok"] for reply in replies] == [False, True, False, True, True, True, True, True]
    assert [entry["item"][0] for entry in replies[-1]["events"][0]["list"]] == ["P", "P"]


@pytest.mark.slow
def test_stream_replies_before_input_is_closed():
    command = [sys.executable, "-m", "tcnbr_tui", "replay", "--stream", *EXAMPLE_FLAGS]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process,
        ThreadPoolExecutor(1) as executor,
    ):
        try:
            for expected_length in (1, 2):
                print("accept 1", file=process.stdin, flush=True)
                reply = json.loads(executor.submit(process.stdout.readline).result(timeout=60))
                assert len(reply["events"][-1]["cart"]) == expected_length
        finally:
            process.stdin.close()
    assert process.returncode == 0


@pytest.mark.skipif(sys.platform == "win32", reason="The benchmarks need the env command.")
def test_stream_benchmark_with_failing_product_raises(tmp_path):
    (tmp_path / "tcnbr_tui").mkdir()
    (tmp_path / "tcnbr_tui" / "__init__.py").touch()
    (tmp_path / "tcnbr_tui" / "__main__.py").write_text("""input(); print('{"ok": false}')""")
    with pytest.raises(BenchmarkError, match="The stream answered"):
        list(measure_stream(Checkout(tmp_path, tmp_path)))
