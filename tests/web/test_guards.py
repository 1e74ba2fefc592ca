"""The access controls and the isolation of clients, against a real server."""

import re
from pathlib import Path
from urllib.parse import quote, urlsplit

import aiohttp
import psutil
import pytest
from yarl import URL

from tcnbr_tui.simulation.settings import COMPONENT_OPTIONS
from tcnbr_tui.web.routes import SESSION_COOKIE_NAME
from testkit.web_client import ENTER, ESCAPE, PAGE_DOWN, UP, build_setting_keys

pytestmark = pytest.mark.slow

TRIP_QUERY = "user=12345&trip=3"
ROUTES = ["", "socket", "new-session", "resume", "download/cart.csv", "page/page.js", "terminal/js/textual.js"]


def test_server_by_default_listens_on_loopback_only(ta_feng_server):
    connections = [
        connection for process in ta_feng_server.list_processes() for connection in process.net_connections()
    ]
    listening_ips = [connection.laddr.ip for connection in connections if connection.status == psutil.CONN_LISTEN]
    assert listening_ips == ["127.0.0.1"]


async def test_every_route_requires_access_token(ta_feng_server, create_client):
    client = create_client(ta_feng_server)
    await client.open_and_wait(TRIP_QUERY, "still to come")
    token = urlsplit(ta_feng_server.url).path.strip("/")
    root_url = ta_feng_server.url.removesuffix(f"{token}/")
    assert len(token) >= 22

    for prefix in ("", f"{token[:-1]}/", f"{token}x/", f"x/{token}/", "é/", "static/"):
        for route in ROUTES:
            for method in ("GET", "POST"):
                async with client.http.request(method, root_url + prefix + route) as response:
                    assert response.status == 403
                    assert token not in await response.text()
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        await client.http.ws_connect(f"{root_url}socket")
    async with client.http.get(f"{root_url}{token}?{TRIP_QUERY}") as response:
        assert str(response.url) == f"{ta_feng_server.url}?{TRIP_QUERY}"


@pytest.mark.parametrize("origin", ["http://127.0.0.1:1", "http://other.invalid", "null", "http://["])
async def test_cross_origin_request_is_rejected(ta_feng_server, create_client, origin):
    client = create_client(ta_feng_server)
    await client.fetch_path("")
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        await client.http.ws_connect(f"{ta_feng_server.url}socket", origin=origin)
    async with client.http.post(f"{ta_feng_server.url}new-session", headers={"Origin": origin}) as response:
        assert response.status == 403


async def test_page_behind_tls_proxy_sets_secure_cookie_and_uses_relative_urls(ta_feng_server, create_client):
    client = create_client(ta_feng_server)
    headers = {"Host": "cart.invalid", "Origin": "https://cart.invalid", "X-Forwarded-Proto": "https"}
    async with client.http.get(ta_feng_server.url, headers=headers) as response:
        html = await response.text()
        cookie = response.headers["Set-Cookie"]
        assert response.ok
        assert "default-src 'self'" in response.headers["Content-Security-Policy"]
    assert "Secure" in cookie
    assert "HttpOnly" in cookie
    assert "Path" not in cookie
    assert not re.search(r"""//|=["']/""", html)


async def test_client_cannot_read_other_sessions_or_server_files(ta_feng_server, create_client):
    exporting_client = create_client(ta_feng_server)
    second_client = create_client(ta_feng_server)
    await exporting_client.open_and_wait(TRIP_QUERY, "still to come")
    await exporting_client.download_export(0)

    second_client.http.cookie_jar.update_cookies({SESSION_COOKIE_NAME: "unregistered"}, URL(ta_feng_server.url))
    await second_client.connect()
    await second_client.assert_close_reason("cookie")
    await second_client.open_and_wait("", "Where to start")
    status, _ = await second_client.fetch_path("download/cart.tcnbr")
    assert status == 404

    forbidden_paths = [
        "download/..%2F..%2Fconfig.pickle",
        "download/..%2Fconnection.json",
        "download/connection.json",
        "page/..%2Fvalidation.py",
        "page/../validation.py",
        "terminal/",
    ]
    for path in forbidden_paths:
        async with exporting_client.http.get(URL(ta_feng_server.url + path, encoded=True)) as response:
            assert response.status in (403, 404)


async def test_url_params_cannot_name_file_or_change_setting(ta_feng_server, lesson_directory, create_client):
    client = create_client(ta_feng_server)
    lesson_path = quote(str(lesson_directory / "week1.tcnbr"))
    for route in ("", "socket"):
        status, text = await client.fetch_path(f"{route}?lesson={lesson_path}")
        assert status == 400
        assert text.startswith("The URL parameter lesson names no lesson")
    for query in ("trip=3", "user=1&lesson=tour", "user=1&guest", "guest&trip=3"):
        status, _ = await client.fetch_path(f"?{query}")
        assert status == 400
    await client.open_and_wait(f"{TRIP_QUERY}&scorer=popular&data=example", "Ta-Feng", "still to come")
    assert "set scorer blend" in await client.download_export(0)


async def test_settings_dialog_does_not_import_client_supplied_class(lesson_server, lesson_directory, create_client):
    (lesson_directory / "canary.py").write_text("open('canary-imported', 'w')")
    client = create_client(lesson_server)
    await client.submit_name("Eve")
    await client.open_and_wait("user=ann", "still to come")

    for option_name in COMPONENT_OPTIONS:
        keys = [*build_setting_keys(option_name), *"canary:Canary", ENTER]
        await client.press_and_wait(keys, f"On this server, {option_name} must be")
        await client.send_keys(ESCAPE)
    await client.press_and_wait(["b", *"canary:Canary", ENTER], "On this server, budget must be")
    await client.send_keys(ESCAPE)
    assert "canary" not in await client.download_export(0)
    assert not (lesson_directory / "canary-imported").exists()


async def test_server_paths_are_neither_shown_nor_written(
    lesson_server, lesson_directory, submission_directory, create_client
):
    initial_paths = set(lesson_directory.iterdir())
    client = create_client(lesson_server)
    await client.submit_name("Pat")
    await client.open_and_wait("", "Set the budget to 7")
    await client.press_and_wait("S", "has no solutions")

    exports = [await client.download_export(menu_index) for menu_index in range(6)]
    assert "data till.csv\n" in exports[0]
    assert "set scorer scores.csv\n" in exports[0]

    await client.press_and_wait("s", "scores.csv")
    await client.press_and_wait([ESCAPE, "8"], "In use: scores.csv")
    await client.press_and_wait("?", "glossary")
    while not await client.wait_until(lambda: b"Glossary" in client.output, timeout=0.3):
        await client.send_keys(PAGE_DOWN)
    change_theme_keys = ["t", UP, ENTER]
    finish_lesson_keys = [*"1b7", ENTER, *"nywhite", ENTER, *"nn"]
    await client.press_and_wait([ESCAPE, *change_theme_keys, *finish_lesson_keys], "1 of 2 tasks passed", "Back to")
    assert "Import" not in client.screen_text

    submission_text = (submission_directory / "Pat.tcnbr").read_text()
    disclosed_text = client.output.decode() + "".join(exports) + submission_text
    assert not re.search("secret|tcnbr-serve-|hand-in is|submission is|settings.toml", disclosed_text)
    assert set(lesson_directory.iterdir()) - initial_paths <= {lesson_directory / "__pycache__"}


def test_serve_with_ambiguous_data_exits_instead_of_asking_clients(cli, tmp_path):
    data_path = tmp_path / "till.csv"
    data_path.write_text("date,customer,product,unit price\n01/02/2024,ann,tea,2\n03/04/2024,ann,tea,2\n")
    result = cli("serve", "--port", 0, "--data", data_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert "--date-order" in result.stderr


async def test_theme_and_lesson_progress_are_stored_per_client(ta_feng_server, create_client):
    first_client = create_client(ta_feng_server)
    second_client = create_client(ta_feng_server)
    await first_client.open_and_wait("lesson=tour", "1 of ")
    await first_client.press_and_wait(["t", UP, ENTER, "n"], "· 2 of ")
    await first_client.download_export(0)
    await first_client.press_and_wait("l", "at page")

    await second_client.open_and_wait(TRIP_QUERY, "still to come")
    await second_client.press_and_wait("l", "Lessons")
    assert "at page" not in second_client.screen_text

    server_home = Path(ta_feng_server.process.environ()["TCNBR_HOME"])
    assert not (server_home / "config").exists()
    assert [path.name for path in (server_home / "state").iterdir()] == ["servers"]


async def test_malformed_websocket_messages_are_ignored(ta_feng_server, create_client):
    client = create_client(ta_feng_server)
    await client.open_and_wait(TRIP_QUERY, "6 still to come")
    for text in ("", "{", "[]", "3", '["stdin"]', '["stdin", 3]', '["resize", 1]', '["quit"]', "[" * 9000):
        await client.websocket.send_str(text)
    await client.websocket.send_str('["stdin", "\\ud800"]')
    await client.websocket.send_bytes(b"\xff")
    await client.press_and_wait([ESCAPE, " "], "5 still to come")
    assert "Traceback" not in ta_feng_server.stderr_text


@pytest.mark.parametrize("name", ["", " ", "..", "x" * 51, "a\x1b[2J", "a\0"])
async def test_name_form_with_invalid_name_creates_no_session(lesson_server, create_client, name):
    client = create_client(lesson_server)
    assert await client.submit_name(name) == 400
    await client.connect()
    await client.assert_close_reason("cookie")
