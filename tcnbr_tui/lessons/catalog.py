"""Names and titles of the built-in lessons. This module does not import the engine, so listing them is instant."""

from pathlib import Path

from tcnbr_tui.files import BUNDLED_DATA

_LESSON_DIRECTORY = BUNDLED_DATA / "lessons"


def list_built_in_lessons() -> dict[str, Path]:
    """Return the path of each built-in lesson by name, in teaching order.

    A lesson file is named `<position>-<name>.tcnbr`.
    """
    paths = sorted(_LESSON_DIRECTORY.glob("*.tcnbr"))
    return {path.stem.partition("-")[2]: path for path in paths}


def read_lesson_titles() -> dict[str, str]:
    """Return the title of each built-in lesson by name, in teaching order."""
    return {name: parse_title(path.read_text(encoding="utf-8")) for name, path in list_built_in_lessons().items()}


def parse_title(text: str) -> str:
    """Return the comment on the first non-blank line of a lesson's `text`, or "" if that line is not a comment."""
    first_line = text.lstrip().partition("\n")[0]
    if not first_line.startswith("#"):
        return ""
    return first_line.lstrip("#").strip()
