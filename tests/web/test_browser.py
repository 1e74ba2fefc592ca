"""The page in a real browser. The terminal renders to a canvas, so its text is emulated from the WebSocket frames."""

import asyncio
import json
import shutil

import pytest
from playwright.async_api import async_playwright, expect

from testkit.web_client import ScreenEmulator, ServerProcess

BROWSER_COMMANDS = ("chromium", "chromium-browser", "google-chrome")
BROWSER_PATH = next(filter(None, map(shutil.which, BROWSER_COMMANDS)), None)
BROWSER_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
]
TIMEOUT_SECONDS = 60
EMULATOR_SIZE = (200, 60)

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(BROWSER_PATH is None, reason="No browser: put chromium on the PATH to test the page in one."),
]


class BrowserTab:
    """A Playwright page, with a record of its requests, script errors and terminal output."""

    def __init__(self, page):
        self.page = page
        self.request_urls = []
        self.script_errors = []
        self.reset_screen()
        page.set_default_timeout(1000 * TIMEOUT_SECONDS)
        page.on("websocket", self._capture_output)
        page.on("request", lambda request: self.request_urls.append(request.url))
        page.on("pageerror", lambda error: self.script_errors.append(error))

    @property
    def screen_lines(self):
        return self._emulator.render_lines(bytes(self._output))

    def reset_screen(self):
        self._output = bytearray()
        self._emulator = ScreenEmulator(EMULATOR_SIZE)

    async def wait_for_text(self, text):
        for _ in range(10 * TIMEOUT_SECONDS):
            if any(text in line for line in self.screen_lines):
                await self.page.locator("#notice").wait_for(state="hidden")
                return
            await asyncio.sleep(0.1)
        raise AssertionError("\n".join([f"Expected {text!r} on this screen:", *self.screen_lines]))

    async def type_and_wait(self, keys, text):
        await self.page.keyboard.type(keys)
        await self.wait_for_text(text)

    def _capture_output(self, websocket):
        self.reset_screen()
        output = self._output

        def append_frame(frame):
            if isinstance(frame, bytes):
                output.extend(frame)

        websocket.on("framereceived", append_frame)


@pytest.fixture
async def tab():
    async with async_playwright() as playwright:
        # Playwright disables Chromium's sandbox by default.
        browser = await playwright.chromium.launch(executable_path=BROWSER_PATH, args=BROWSER_FLAGS)
        tab = BrowserTab(await browser.new_page(viewport={"width": 1280, "height": 800}))
        yield tab
        await browser.close()
    assert not tab.script_errors


async def quit_and_click_button(tab, button_name):
    await tab.page.keyboard.type("q")
    await expect(tab.page.get_by_role("status")).to_contain_text("Your work is kept", timeout=1000 * TIMEOUT_SECONDS)
    tab.reset_screen()
    await tab.page.get_by_role("button", name=button_name).click()


async def test_page_supports_keys_mouse_download_reload_and_reconnection(ta_feng_server, tab):
    page = tab.page
    await page.add_init_script(
        "WebSocket = class extends WebSocket { constructor(url) { super(url); window.latestSocket = this; } }"
    )
    await page.goto(f"{ta_feng_server.url}?user=12345&trip=3&ping=/elsewhere")
    await tab.wait_for_text("6 still to come")
    await tab.type_and_wait(" ", "5 still to come")

    screen_box = await page.locator(".xterm-screen").bounding_box()
    await page.mouse.click(screen_box["width"] - 35, 10)
    await tab.wait_for_text("SWAP")

    async with page.expect_download() as download_info:
        await page.keyboard.type("e\n")
    download = await download_info.value
    assert download.suggested_filename == "cart.tcnbr"
    assert (await download.path()).read_text().endswith("step\nmode swap\n")

    tab.reset_screen()
    await page.reload()
    await tab.wait_for_text("5 still to come")
    await tab.type_and_wait(" ", "4 still to come")

    tab.reset_screen()
    async with page.expect_event("load"):
        await page.evaluate("latestSocket.close()")
    await tab.wait_for_text("4 still to come")
    assert all(url.startswith(ta_feng_server.url) for url in tab.request_urls)


async def test_page_font_follows_window_size(ta_feng_server, tab):
    page = tab.page
    terminal_sizes = []

    def record_size(frame):
        match json.loads(frame):
            case ["resize", size]:
                terminal_sizes.append(size)

    page.on("websocket", lambda websocket: websocket.on("framesent", record_size))
    await page.set_viewport_size({"width": 390, "height": 700})
    await page.goto(f"{ta_feng_server.url}?user=12345&trip=3")
    await tab.wait_for_text("6 still to come")
    assert 48 <= terminal_sizes[-1]["width"] <= 60

    for width, height in ((1920, 1080), (1024, 640)):
        terminal_sizes.clear()
        await page.set_viewport_size({"width": width, "height": height})
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while not terminal_sizes:
                await asyncio.sleep(0.1)
        assert 120 <= terminal_sizes[-1]["width"] <= 160
        assert terminal_sizes[-1]["height"] >= 35


async def test_page_supports_name_form_restart_resume_code_and_long_paste(class_options, tab, tmp_path):
    page = tab.page
    with ServerProcess(*class_options) as server:
        await page.goto(server.url)
        await page.get_by_placeholder("Your name").fill("Zoë <b>")
        await page.keyboard.press("Enter")
        await tab.wait_for_text("Set the budget to 7")
        await expect(page.locator("#student")).to_contain_text("Zoë <b>")
        screen_box = await page.locator(".xterm-screen").bounding_box()
        assert screen_box["y"] + screen_box["height"] <= (await page.locator("#student").bounding_box())["y"]
        resume_code = await page.locator("#resume-code").inner_text()

        await tab.type_and_wait("b7\ny", "Right")
        assert (tmp_path / "in" / "Zoë-b.tcnbr").read_text(encoding="utf-8").endswith("submit tight\n")
        await tab.type_and_wait("n", "What colour")
        server.kill(includes_workers=True)
    await expect(page.get_by_role("status")).to_contain_text("Trying again")
    tab.reset_screen()

    with ServerProcess(*class_options):
        await tab.wait_for_text("What colour")
        await page.keyboard.insert_text("7" * 20_000)
        await tab.wait_for_text("exceeds 16 KB")
        await quit_and_click_button(tab, "Return to my cart")
        await tab.wait_for_text("What colour")

        await quit_and_click_button(tab, "I am another student")
        await page.get_by_placeholder("Resume code").fill("Zoë")
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("alert")).to_contain_text("No student has", timeout=1000 * TIMEOUT_SECONDS)
        await page.get_by_placeholder("Resume code").fill(resume_code.lower())
        await page.keyboard.press("Enter")
        await tab.wait_for_text("What colour")
        await tab.type_and_wait("N", "Right")
