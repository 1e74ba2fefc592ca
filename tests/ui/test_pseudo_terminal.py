"""Behaviour that needs a real terminal, because Textual's pilot never writes a repaint."""

import signal
import sys

import pytest

pytest.importorskip("termios")

from testkit.terminal import PseudoTerminal

APP_ARGUMENTS = ("--user", "02023939", "--scorer", "blend")
APP_COMMAND = (sys.executable, "-m", "tcnbr_tui", *APP_ARGUMENTS)


@pytest.fixture(autouse=True)
def shared_cache(tmp_path_factory, monkeypatch):
    """Let the tests share the parsed data."""
    monkeypatch.setenv("TCNBR_CACHE", str(tmp_path_factory.getbasetemp() / "terminal-cache"))


@pytest.mark.slow
def test_dialog_resized_during_layout_does_not_crash():
    with PseudoTerminal(*APP_COMMAND) as terminal:
        terminal.wait_for_text("optimal")
        terminal.measure_key_latency("?", is_done=lambda: "glossary" in terminal.output)
        for delay_ms in range(5, 100, 15):
            for size in ((200, 55), (80, 24)):
                terminal.resize_window(*size)
                terminal.drain_output(delay_ms / 1000)
        terminal.measure_key_latency("\x1b", is_done=lambda: "optimal" in terminal.output)


@pytest.mark.slow
def test_terminal_invalid_bytes_are_ignored_and_x10_mouse_clicks():
    with PseudoTerminal(*APP_COMMAND) as terminal:
        terminal.wait_for_text("optimal")
        terminal.send_bytes(b"\xff\xfe\xe9?")
        terminal.wait_for_text("glossary", timeout=30)
        # A click at column 120, whose coordinate byte is invalid UTF-8, lies outside the help and closes it.
        terminal.send_bytes(b"\x1b[M \x98\x25\x1b[M#\x98\x25b")
        terminal.wait_for_text("Type an amount", timeout=30)
        terminal.wait_for_silence(0.3)
        terminal.send_keys("\x1b", clear_output=True)
        terminal.wait_for_text("Recommended", timeout=30)
        terminal.send_keys("q")
        assert terminal.wait_for_exit(30) == 0
        assert terminal.is_restored


@pytest.mark.slow
@pytest.mark.parametrize("is_controlling", [True, False], ids=["with SIGHUP", "without SIGHUP"])
def test_terminal_lost_exits_with_hangup_code(is_controlling):
    with PseudoTerminal(*APP_COMMAND, is_controlling=is_controlling) as terminal:
        terminal.wait_for_text("optimal")
        terminal.send_keys(">>>>p")
        terminal.wait_for_text("playing")
        terminal.hang_up()
        assert terminal.process.wait(30) == 128 + signal.SIGHUP


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault",
    [
        "from tcnbr_tui.ui.keys.decoder import InputDecoder as C; C.decode_bytes = lambda *_: 1 / 0",
        "from tcnbr_tui.session.manager import SessionManager as C; C.persist_session = lambda _: sys.exit(0)",
    ],
    ids=["input thread", "command thread"],
)
def test_app_crash_exits_with_failure_and_restores_terminal(fault):
    program = f"import sys; {fault}; from tcnbr_tui.cli import main; sys.exit(main({list(APP_ARGUMENTS)}))"
    with PseudoTerminal(sys.executable, "-c", program) as terminal:
        terminal.wait_for_text("optimal")
        terminal.send_keys(" ")
        assert terminal.wait_for_exit(30) == 1
        assert "Traceback" in terminal.output and terminal.is_restored
