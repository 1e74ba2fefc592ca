"""Render every picture in the README and the docs from the real app: `python docs/make_pictures.py`."""

import asyncio
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from textual.widgets import Input

from tcnbr_tui import open_store
from tcnbr_tui.config.choices import Mode
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.lessons.loader import load_lesson
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.ui.app import LaunchOptions
from tcnbr_tui.ui.keys.preferences import Preferences
from tcnbr_tui.ui.launch import create_local_app

OUTPUT_DIRECTORY = Path(__file__).with_name("pictures")
# A name, then the customer, the trip, the scorer, the keys and the height.
PICTURES = {
    "cart": ("01397208", "7", "learned", "space space", 36),
    "compare": ("01182040", "8", "learned", "space space space space 2", 32),
    "why": ("01774054", "7", "blend", "3 f 4 7 1 0 0 3 6 0 0 3 5 8 1 enter", 24),
    "curve": ("01397208", "7", "blend", "b 3 0 0 enter 4", 32),
    "race": ("01774054", "7", "blend", "5", 32),
    "history": ("01397208", "7", "learned", "space space v 7", 24),
    "hand": ("01774054", "7", "blend", "9 enter down enter down enter f v", 24),
    "watch": ("01774054", "7", "blend", "W up up right right", 24),
    "average": ("01397208", "7", "learned", "A", 26),
    "results": ("01650914", "11", "learned", "space space space space space space space 6", 36),
}
# The README's animation: what the app is started with, its size, and the keys. Each key is a frame, but keys joined by
# `+` share one.
DEMO_OPTIONS = LaunchOptions(DataSettings(data="example"), Settings(seed=3, mode=Mode.SWAP), "C007", "8")
DEMO_SIZE = (100, 26)
DEMO_KEYS = "space space space 2 1+m z"
SECONDS_PER_FRAME = 2

_ELEMENT_PATTERN = re.compile(r'<rect fill[^>]*crispEdges"/>|<text [^>]*>[^<]*</text>')


async def capture_frames(
    options: LaunchOptions, size: tuple[int, int], keys: str, *, captions: bool = False
) -> list[str]:
    """Return an SVG screenshot of the start, and one after each key."""
    app, pictures = create_local_app(options, Preferences()), []
    async with app.run_test(size=size) as pilot:
        await app.wait_until_idle()
        for pressed in [[], *(group.split("+") for group in keys.split())]:
            for key in pressed:
                await pilot.press(key)
                await app.wait_until_idle()
            for field in app.screen.query(Input):
                field.cursor_blink = False
            caption = f"pressed: {' '.join(pressed)}" if captions and pressed else None
            pictures.append(app.export_screenshot(title=caption))
    return pictures


def build_animation(frames: list[str]) -> str:
    """Merge `frames` into one CSS-animated SVG. Shared elements are stored once, and the first frame is the still."""
    styles: dict[str, str] = {}
    frames_by_element: dict[str, list[int]] = defaultdict(list)
    for number, frame in enumerate(frames):
        for element in _iter_elements(frame, styles):
            frames_by_element[element].append(number)
    # Every background lies under every text.
    layers: dict[tuple[bool, tuple[int, ...]], str] = defaultdict(str)
    for element, numbers in frames_by_element.items():
        layers[element.startswith("<text"), tuple(numbers)] += element
    css = [f".{name}{{{rules}}}" for rules, name in styles.items()]
    css.append(f".layer{{animation:{SECONDS_PER_FRAME * len(frames)}s step-end infinite}}")
    groups = []
    for index, ((_, numbers), elements) in enumerate(sorted(layers.items())):
        steps = (
            f"{100 * frame_index / len(frames):.4g}%{{opacity:{int(frame_index in numbers)}}}"
            for frame_index in range(len(frames))
        )
        css.append(f"@keyframes a{index}{{{''.join(steps)}}}")
        groups.append(f'<g class="layer" opacity="{int(0 in numbers)}" style="animation-name:a{index}">{elements}</g>')
    # The first frame, emptied, is the window around them.
    window = (
        _ELEMENT_PATTERN.sub("", frames[0]).replace("</style>", "\n".join(css) + "</style>").rpartition("</svg>")[0]
    )
    font = re.search(r'class="[\w-]*-matrix"', window)[0]
    return "\n".join([window, f'<g {font} transform="{_format_translation(window)}">', *groups, "</g></svg>\n"])


def _iter_elements(frame: str, styles: dict[str, str]) -> Iterator[str]:
    """Yield the drawn elements of `frame`, with Rich's per-frame class names replaced by the shared `styles`."""
    rules = dict(re.findall(r"\.(terminal-\d+-(?:r\d+|title)) \{(.*?)\}", frame, flags=re.S))
    for element in _ELEMENT_PATTERN.findall(frame):
        class_match = re.search(r'class="([^"]*)"', element)
        if class_match:
            name = styles.setdefault(" ".join(rules[class_match[1]].split()), f"s{len(styles)}")
            element = re.sub(r' clip-path="[^"]*"', "", element.replace(class_match[1], name))
            if class_match[1].endswith("title"):
                # The title alone is placed from the window's corner.
                element = element.replace("<text", f'<text transform="{_format_translation(frame, "-")}"')
        yield element


def _format_translation(frame: str, sign: str = "") -> str:
    x, y = re.search(r"translate\((\d+), (\d+)\)", frame).groups()
    return f"translate({sign}{x} {sign}{y})"


def main() -> None:
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    store, pictures = open_store(), {}
    for name, (user, trip, scorer, keys, height) in PICTURES.items():
        options = LaunchOptions(DataSettings(), Settings().replace_values({"scorer": scorer}), user, trip, store=store)
        pictures[name] = asyncio.run(capture_frames(options, (112, height), keys))[-1]
    options = LaunchOptions(DataSettings(), Settings(), lesson=load_lesson("top-k", Settings(), {}), store=store)
    pictures["lesson"] = asyncio.run(capture_frames(options, (112, 26), "n n n y"))[-1]
    # With the clock stopped the app shows no timings, so every run gives the same file.
    with patch("tcnbr_tui.simulation.engine.perf_counter", return_value=0.0):
        pictures["demo"] = build_animation(
            asyncio.run(capture_frames(DEMO_OPTIONS, DEMO_SIZE, DEMO_KEYS, captions=True))
        )
    for name, picture in pictures.items():
        (OUTPUT_DIRECTORY / f"{name}.svg").write_text(picture, encoding="utf-8")


if __name__ == "__main__":
    with TemporaryDirectory() as home:
        os.environ["TCNBR_HOME"] = home
        main()
