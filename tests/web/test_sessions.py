"""The life cycle and the features of client sessions, against a real server."""

import asyncio
import csv
import io
import json
import signal
import subprocess
import sys

import psutil
import pytest

from tcnbr_tui import open_cart, run_script
from tcnbr_tui.ui.registry import SCREENS
from tcnbr_tui.web.fork_server import is_fork_supported
from testkit.web_client import CTRL_U, ENTER, ESCAPE, F12, LEAVE_LESSON_KEYS, ServerProcess, build_setting_keys

pytestmark = pytest.mark.slow
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="The test sends POSIX signals.")

TRIP_QUERY = "user=12345&trip=3"
DEFAULT_COMMAND = ("-m", "tcnbr_tui")
COMMAND_WITHOUT_FORK = (
    "-c",
    "import os; vars(os).pop('fork', None); from tcnbr_tui.cli import main; raise SystemExit(main())",
)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def run_with_keepalive(client, coroutine):
    """Send an unbound key while `coroutine` runs, so that the idle timeout cannot expire on a slow machine."""
    task = asyncio.ensure_future(coroutine)
    while True:
        await asyncio.wait([task], timeout=0.2)
        if task.done():
            return task.result()
        await client.send_keys(F12)


async def wait_for_capacity(client):
    while True:
        status, _ = await client.fetch_path("")
        if status != 503:
            return
        await asyncio.sleep(0.05)


def test_server_modules_do_not_import_app():
    code = "import sys, tcnbr_tui.web.server, tcnbr_tui.web.submissions; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "tcnbr_tui.web.routes" in module_names
    assert {"textual", "tcnbr_tui.ui", "tcnbr_tui.session"}.isdisjoint(module_names)


async def test_clients_have_independent_carts(ta_feng_server, create_client):
    first_client = create_client(ta_feng_server)
    second_client = create_client(ta_feng_server)
    await first_client.open_and_wait(TRIP_QUERY, "trip 3 of 6", "6 still to come")
    await second_client.open_and_wait(TRIP_QUERY, "6 still to come")
    await first_client.press_and_wait("  ", "4 still to come")
    await second_client.press_and_wait(" ", "5 still to come")
    assert (await first_client.download_export(0)).count("step") == 2


async def test_reload_restores_screen_and_mouse_reporting(ta_feng_server, create_client):
    client = create_client(ta_feng_server)
    await client.open_and_wait(TRIP_QUERY, "6 still to come")
    await client.press_and_wait(" b", "5 still to come", "Type an amount")
    await client.open_and_wait("", "5 still to come", "Type an amount", "trip 3 of 6")
    assert await client.wait_until(lambda: b"\x1b[?1006h" in client.output)

    await client.send_keys(ESCAPE)
    assert await client.wait_until(lambda: "Type an amount" not in client.screen_text)
    column = client.screen_text.index("swap") + 1
    await client.press_and_wait([f"\x1b[<0;{column};1M", f"\x1b[<0;{column};1m"], "SWAP")


async def test_second_tab_replaces_first_connection(ta_feng_server, create_client):
    first_tab = create_client(ta_feng_server)
    second_tab = create_client(ta_feng_server)
    await first_tab.open_and_wait(TRIP_QUERY, "6 still to come")
    await first_tab.press_and_wait(" ", "5 still to come")

    # Tabs of one browser share their cookies.
    await second_tab.http.close()
    second_tab.http = first_tab.http
    await second_tab.open_and_wait("", "5 still to come")
    await first_tab.assert_close_reason("another tab")
    await second_tab.disconnect()


async def test_url_params_open_trip_or_lesson_and_preserve_cart(ta_feng_server, create_client):
    client = create_client(ta_feng_server)
    for query, expected_error in (("user=nobody", "No customer has the ID 'nobody'"), ("user=12345&trip=99", "99")):
        status, text = await client.fetch_path(f"?{query}")
        assert status == 400
        assert expected_error in text
    await client.open_and_wait(TRIP_QUERY, "6 still to come")
    await client.press_and_wait(" ", "5 still to come")
    await client.open_and_wait("lesson=tour", "Example shop", "1 of ")
    await client.open_and_wait("user=12345&trip=4", "Ta-Feng", "trip 4 of 6")
    await client.press_and_wait("u", "trip 3 of 6", "5 still to come")


async def test_user_link_opened_again_keeps_cart(ta_feng_server, create_client):
    client = create_client(ta_feng_server)
    await client.open_and_wait(TRIP_QUERY, "6 still to come")
    await client.press_and_wait(" ", "5 still to come")
    await client.open_and_wait(TRIP_QUERY, "5 still to come")
    await client.press_and_wait(" ", "4 still to come")
    await client.send_keys("q")
    await client.assert_close_reason("Your work is kept")
    await client.open_and_wait("user=12345", "4 still to come")
    await client.press_and_wait("u", "5 still to come")


async def test_guest_link_opens_cart_and_errors_name_no_flag(ta_feng_server, create_client):
    client = create_client(ta_feng_server)
    _, text = await client.fetch_path("?user=nobody")
    assert "#N" in text
    assert "--" not in text
    await client.open_and_wait("guest", "uest")
    await client.press_and_wait(["b", *"true-cost", ENTER], "needs a receipt")
    assert "--" not in client.screen_text
    await client.send_keys(ESCAPE)
    assert "\nguest\n" in await client.download_export(0)


async def test_long_paste_is_explained_and_keeps_connection(ta_feng_server, create_client):
    client = create_client(ta_feng_server)
    paste = f"\x1b[200~{'7' * 20_000}\x1b[201~"
    await client.open_and_wait(TRIP_QUERY, "6 still to come")
    await client.press_and_wait("b", "Type an amount")
    await client.press_and_wait([paste], "exceeds 16 KB")
    await client.press_and_wait([ESCAPE, " "], "5 still to come")
    await client.press_and_wait([paste], "exceeds 16 KB")


async def test_every_screen_opens_in_worker(ta_feng_server, create_client):
    client = create_client(ta_feng_server)
    await client.open_and_wait(TRIP_QUERY, "6 still to come")
    for definition in reversed(SCREENS.values()):
        key = definition.keys.split(",")[0]
        description_prefix = " ".join(definition.description.split()[:5])
        await client.press_and_wait([key, "?"], "glossary", description_prefix)
        await client.send_keys(ESCAPE)
        assert await client.wait_until(lambda: "glossary" not in client.screen_text)
    assert "Traceback" not in ta_feng_server.stderr_text


async def test_every_export_format_is_downloaded(ta_feng_server, create_client, ta_feng):
    client = create_client(ta_feng_server)
    await client.open_and_wait(TRIP_QUERY, "6 still to come")
    await client.press_and_wait(" ", "5 still to come")
    exports = [await client.download_export(menu_index) for menu_index in range(6)]
    assert client.downloads == ["cart.tcnbr", "cart.csv", "cart.jsonl", "cart.svg", "cart.py", "test_cart.tcnbr"]

    text_by_name = dict(zip(client.downloads, exports, strict=True))
    script_body = text_by_name["cart.tcnbr"].partition("data ta-feng")[2]
    assert run_script(open_cart(ta_feng, 1), script_body)[-1]["cart"]
    assert len(list(csv.DictReader(io.StringIO(text_by_name["cart.csv"])))) == 2
    assert len([json.loads(line) for line in text_by_name["cart.jsonl"].splitlines()]) == 2
    assert "<svg" in text_by_name["cart.svg"]
    assert "cp_model" in text_by_name["cart.py"]


async def test_new_worker_restores_lesson_and_suspended_cart(lesson_server, submission_directory, create_client):
    client = create_client(lesson_server)
    await client.submit_name("Kim")
    await client.open_and_wait("user=ann&trip=3", "3 still to come")
    await client.press_and_wait(" ", "2 still to come")
    await client.press_and_wait(["l", ENTER], "Set the budget to 7")
    await client.press_and_wait([*"b6", ENTER, "y"], "Not yet")
    await client.send_keys("q")
    await client.assert_close_reason("Your work is kept")

    await client.open_and_wait("", "Set the budget to 7", "trip 2 of 3")
    await client.press_and_wait([*"b7", ENTER, "y"], "Right")
    await client.press_and_wait(LEAVE_LESSON_KEYS, "trip 3 of 3", "2 still to come")
    assert (submission_directory / "Kim.tcnbr").read_text().count("submit tight") == 2
    await client.press_and_wait("u", "3 still to come")


async def test_submissions_with_equal_names_get_distinct_gradable_files(
    lesson_server, lesson_directory, submission_directory, create_client, cli
):
    (submission_directory / "Ada-Lee.tcnbr").write_text("from last week")
    first_client = create_client(lesson_server)
    second_client = create_client(lesson_server)
    _, html = await first_client.fetch_path("")
    assert "Your name" in html
    for client, name in ((first_client, "Ada Lee"), (second_client, "../Ada/Lee")):
        assert await client.submit_name(name) == 200
        await client.open_and_wait("", "Set the budget to 7")
        await client.press_and_wait([*"b7", ENTER, "y"], "Right")

    # Reopening the lesson and skipping the passed task must keep its point.
    await first_client.press_and_wait(LEAVE_LESSON_KEYS, "Back to: Week one")
    await first_client.open_and_wait("lesson=week1", "Set the budget to 7")
    await first_client.press_and_wait("n", "What colour")
    await first_client.press_and_wait([*"ywhite", ENTER], "Submitted, not yet graded")

    paths = sorted(submission_directory.glob("Ada*"))
    assert [path.name for path in paths] == ["Ada-Lee-2.tcnbr", "Ada-Lee-3.tcnbr", "Ada-Lee.tcnbr"]
    assert paths[2].read_text() == "from last week"
    assert paths[0].read_text().startswith("# Ada Lee\nformat 3\ndata till.csv\n")
    rows = json.loads(cli("grade", lesson_directory / "week1.tcnbr", *paths[:2], "--format", "json").stdout)
    assert [(row["points"], row["note"]) for row in rows] == [(2, ""), (1, "")]


async def test_full_pool_rejects_clients_and_evicts_disconnected_worker(create_client):
    with ServerProcess("--scorer", "blend", "--max-users", 1) as server:
        first_client, second_client, third_client = (create_client(server) for _ in range(3))
        await second_client.fetch_path("")
        await first_client.open_and_wait(TRIP_QUERY, "6 still to come")
        await first_client.press_and_wait(" ", "5 still to come")

        status, html = await third_client.fetch_path("")
        assert status == 503
        assert "session limit" in html
        await second_client.connect()
        await second_client.assert_close_reason("session limit")
        await first_client.open_and_wait("", "5 still to come")

        await first_client.disconnect()
        await wait_for_capacity(second_client)
        await second_client.open_and_wait("", "Where to start")

        await second_client.disconnect()
        await wait_for_capacity(first_client)
        await first_client.open_and_wait("", "5 still to come")


async def test_idle_timeout_terminates_worker_and_preserves_session(create_client):
    with ServerProcess("--scorer", "blend", "--idle", 0.03) as server:
        client = create_client(server)
        await client.load_page(TRIP_QUERY)
        await run_with_keepalive(client, client.press_and_wait("  ", "4 still to come"))
        worker = server.list_processes()[-1]

        await client.assert_close_reason("it was idle")
        _, surviving_processes = psutil.wait_procs([worker], 30)
        assert not surviving_processes

        await client.load_page()
        await run_with_keepalive(client, client.press_and_wait("u", "5 still to come"))


@posix_only
async def test_suspended_worker_does_not_block_other_clients(ta_feng_server, create_client):
    blocked_client = create_client(ta_feng_server)
    active_client = create_client(ta_feng_server)
    initial_processes = set(ta_feng_server.list_processes())
    await blocked_client.open_and_wait(TRIP_QUERY, "6 still to come")
    (worker,) = set(ta_feng_server.list_processes()) - initial_processes
    if sys.platform == "linux":
        max_thread_niceness = max(psutil.Process(thread.id).nice() for thread in worker.threads())
        assert max_thread_niceness > ta_feng_server.process.nice()
        _, hard_memory_limit = worker.rlimit(psutil.RLIMIT_DATA)
        assert hard_memory_limit != psutil.RLIM_INFINITY

    worker.suspend()
    try:
        await blocked_client.send_keys(*[" "] * 1000)
        await active_client.open_and_wait(TRIP_QUERY, "6 still to come")
        await active_client.press_and_wait(" ", "5 still to come")
    finally:
        worker.kill()
    await blocked_client.assert_close_reason("work is kept")


@posix_only
@pytest.mark.parametrize(
    ("command", "signal_name"),
    [(DEFAULT_COMMAND, "SIGINT"), (COMMAND_WITHOUT_FORK, "SIGINT"), (DEFAULT_COMMAND, "SIGKILL")],
    ids=["sigint", "sigint without fork", "sigkill"],
)
async def test_server_stop_leaves_no_process(create_client, command, signal_name, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    is_graceful = signal_name == "SIGINT"
    has_fork_server = is_fork_supported() and command != COMMAND_WITHOUT_FORK
    with ServerProcess("--user", 12345, "--trip", 3, command=command) as server:
        busy_client = create_client(server)
        blocked_client = create_client(server)
        await busy_client.open_and_wait("", "6 still to come")
        await busy_client.send_keys("A")
        earlier_processes = set(server.list_processes())
        await blocked_client.open_and_wait("", "6 still to come")
        processes = server.list_processes()
        assert len(processes) == (4 if has_fork_server else 3)
        if is_graceful:
            (blocked_worker,) = set(processes) - earlier_processes
            blocked_worker.suspend()

        server.process.send_signal(getattr(signal, signal_name))
        await busy_client.assert_close_reason("The server has stopped" if is_graceful else "")
        exit_status = await asyncio.to_thread(server.process.wait, 60)
        if is_graceful:
            assert exit_status == 0
            assert list(tmp_path.iterdir()) == []
            assert not any(map(is_alive, processes))
        async with asyncio.timeout(60):
            while any(map(is_alive, processes)):
                await asyncio.sleep(0.05)
        assert "Traceback" not in server.stderr_text


async def test_plugin_solver_from_command_line_is_selectable_and_verbose_reaches_worker(create_client, tmp_path):
    (tmp_path / "custom.py").write_text(
        "class Empty:\n    def solve(self, *_):\n        print('plugin output')\n        return []\n"
    )
    options = ("--data", "example", "--user", "#1", "--solver", "custom:Empty", "--verbose")
    with ServerProcess(*options, cwd=tmp_path) as server:
        warm_up_session_count = server.stderr_text.count("Started a session")
        client = create_client(server)
        await client.open_and_wait("", "still to come")
        assert server.stderr_text.count("Started a session") == warm_up_session_count + 1
        await client.press_and_wait(build_setting_keys("solver"), "custom:Empty")
        await client.send_keys(*"dp", ENTER, CTRL_U, *"custom:Empty", ENTER, ESCAPE)
        assert (await client.download_export(0)).endswith("set solver dp\nset solver custom:Empty\n")
