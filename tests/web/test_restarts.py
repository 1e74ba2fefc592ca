"""A class whose server is restarted, killed or short of resources."""

import asyncio
import shutil
import signal
import sys
from pathlib import Path

import pytest

from tcnbr_tui.web.resume_codes import MAX_FAILURES_PER_ADDRESS
from testkit.class_model import ClassSimulation
from testkit.terminal import PseudoTerminal
from testkit.web_client import (
    ENTER,
    LEAVE_LESSON_KEYS,
    ScreenEmulator,
    ServerProcess,
    WebTestClient,
    build_limited_command,
)

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="The tests send POSIX signals.")]


async def wait_until(predicate):
    async with asyncio.timeout(60):
        while not predicate():
            await asyncio.sleep(0.05)


async def test_class_with_random_kills_loses_no_confirmed_answer(tmp_path):
    simulation = ClassSimulation(tmp_path, seed=1, has_solutions=True)
    await simulation.run(kill_count=2, max_actions_per_kill=30)
    assert simulation.event_counts["answer_correctly"] > 0


async def test_restart_keeps_link_and_work_until_new_token(class_options, create_client, tmp_path, monkeypatch):
    scratch_root = tmp_path / "tmp"
    scratch_root.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch_root))
    with ServerProcess(*class_options) as server:
        url = server.url
        client = create_client(server)
        await client.submit_name("Ada")
        resume_code = await client.fetch_resume_code()
        await client.open_and_wait("user=ann&trip=3", "3 still to come")
        await client.press_and_wait(" ", "2 still to come")
        await client.press_and_wait(["l", ENTER, *"b7", ENTER, "y"], "Right")
        await client.press_and_wait("n", "What colour")
        server.kill(includes_workers=True)
    (abandoned_directory,) = scratch_root.iterdir()

    with ServerProcess(*class_options) as server:
        assert server.url == url
        assert not abandoned_directory.exists()
        await client.open_and_wait("", "What colour")
        await client.press_and_wait(LEAVE_LESSON_KEYS, "trip 3 of 3", "2 still to come")
        await client.press_and_wait("u", "3 still to come")
        assert "Restored the work of 1 student" in server.stderr_text
        server.process.send_signal(signal.SIGINT)
        assert server.process.stdout.read() == ""

    with ServerProcess(*class_options, "--new-token") as server:
        assert server.url != url
        status, _ = await client.fetch_path("")
        assert status == 403
        new_client = create_client(server)
        assert await new_client.submit_resume_code(resume_code) == 200
        await new_client.open_and_wait("lesson=week1", "What colour")
    assert [path.name for path in (tmp_path / "in").iterdir()] == ["Ada.tcnbr"]
    assert list(scratch_root.iterdir()) == []


async def test_teacher_terminal_shows_link_and_grades_and_failed_submission_is_retried(class_options, tmp_path):
    command = [sys.executable, "-m", "tcnbr_tui", "serve", "--port", "0", *map(str, class_options)]
    emulator = ScreenEmulator((120, 40))

    def shows_row(*words):
        terminal.drain_output(0.05)
        return list(words) in [line.split() for line in emulator.render_lines(terminal.output.encode())]

    with PseudoTerminal("env", "TERM=xterm", *command) as terminal:
        terminal.wait_for_text("0 students")
        client = WebTestClient(emulator.render_lines(terminal.output.encode())[0].strip())
        await client.submit_name("Ada")
        await client.open_and_wait("", "Set the budget to 7")
        await client.press_and_wait([*"b7", ENTER, *"yn"], "What colour")
        await wait_until(lambda: shows_row("*", "Ada", "2/3", "1/2"))
        assert emulator.render_lines(terminal.output.encode())[0].strip() == client.url

        shutil.rmtree(tmp_path / "in")
        await client.press_and_wait([*"ywhite", ENTER], "Not saved yet")
        await client.send_keys("q")
        await client.assert_close_reason("Your work is kept")
        await client.close()
        await wait_until(lambda: shows_row("!", "Ada", "2/3", "2/2"))
        (tmp_path / "in").mkdir()
        await wait_until(lambda: shows_row("Ada", "2/3", "2/2"))
        assert Path(tmp_path, "in", "Ada.tcnbr").read_text().endswith("submit colour white\n")
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.wait_for_exit(60) == 0


async def test_descriptor_limit_is_raised_and_excess_clients_are_rejected(create_client):
    with ServerProcess("--data", "example", "--scorer", "popular", command=build_limited_command(32, 46)) as server:
        clients = [create_client(server) for _ in range(8)]
        for client in clients[:2]:
            await client.open_and_wait("user=%231", "still to come")
        responses = await asyncio.gather(*(client.fetch_path("") for client in clients[2:]))
        assert all(status == 503 and "session limit" in html for status, html in responses)
        await clients[0].press_and_wait("b", "Type an amount")
        assert "allows only 2 sessions" in server.stderr_text
        assert "Traceback" not in server.stderr_text


async def test_wrong_resume_codes_are_limited_and_create_no_session(lesson_server, create_client):
    student = create_client(lesson_server)
    guesser = create_client(lesson_server)
    await student.submit_name("Sam")
    resume_code = await student.fetch_resume_code()
    statuses = await asyncio.gather(*(guesser.submit_resume_code("Sam") for _ in range(30)))
    assert statuses.count(400) == MAX_FAILURES_PER_ADDRESS
    assert await guesser.submit_resume_code(resume_code) == 429
    await guesser.connect()
    await guesser.assert_close_reason("cookie")
