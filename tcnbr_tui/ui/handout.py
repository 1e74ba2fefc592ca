"""Renders a lesson as one self-contained HTML page, with screenshots of the app and without solutions."""

from html import escape

from textual.pilot import Pilot

from tcnbr_tui.errors import InternalError
from tcnbr_tui.lessons.loader import Lesson
from tcnbr_tui.lessons.pages import LessonPage
from tcnbr_tui.scripting.instructions import Steps
from tcnbr_tui.simulation.commands import Command
from tcnbr_tui.text import escape_control_characters
from tcnbr_tui.ui.app import LaunchOptions, TcnbrApp
from tcnbr_tui.ui.keys.preferences import Preferences
from tcnbr_tui.ui.launch import create_local_app

_SCREENSHOT_SIZE = (100, 26)
_HTML_TEMPLATE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>
body {{ max-width: 52em; margin: 2em auto; padding: 0 1em; font: 17px/1.5 system-ui, sans-serif; color: #222 }}
section {{ break-inside: avoid; margin-bottom: 2em }}
h2 {{ font-size: 1em; color: #666; margin-bottom: 0 }}
svg {{ width: 100%; font-variant-ligatures: none }}
.task {{ border-left: 4px solid #d9822b; background: #fdf4ea; padding: 0.5em 1em }}
</style>
<h1>{title}</h1>
{sections}
</html>
"""


def render_handout(lesson: Lesson) -> str:
    """Run `lesson` in a headless app and return its handout as HTML.

    Raises:
        TcnbrError: If a line of the lesson fails, or the app exits before the last page.
    """
    options = LaunchOptions(lesson.script.data, lesson.script.settings, lesson=lesson, is_scripted=True)
    app = create_local_app(options, Preferences(theme="textual-light"))
    sections: list[str] = []

    async def collect_sections(pilot: Pilot[object]) -> None:
        sections.extend(await _render_sections(app, lesson))
        app.exit()

    app.run(headless=True, size=_SCREENSHOT_SIZE, auto_pilot=collect_sections)
    if app.last_error is not None:
        raise app.last_error
    if len(sections) < len(lesson.pages):
        raise InternalError("The app exited before the lesson's last page, so no handout was written.")
    return _HTML_TEMPLATE.format(title=_escape_text(lesson.title), sections="\n".join(sections))


async def _render_sections(app: TcnbrApp, lesson: Lesson) -> list[str]:
    """Step through `lesson` and return one HTML section per page, stopping at the first error."""
    sections: list[str] = []
    is_solution_applied = False
    for page_lines in lesson.pages:
        await app.wait_until_idle()
        runner, page = app.lessons.runner, app.lessons.page
        if app.last_error is not None or runner is None or page is None:
            break
        # A page without notes looks like the preceding one.
        has_new_content = bool(page.notes) or not sections
        # A page without commands still displays the cart that an earlier task's solution produced.
        has_commands = any(isinstance(line.instruction, Command | Steps) for line in page_lines)
        reveals_solution = is_solution_applied and not has_commands
        screenshot = ""
        if has_new_content and not reveals_solution:
            screenshot = app.export_screenshot(title=f"Page {page.number}")
            is_solution_applied = False
        sections.append(_render_section(page, screenshot))
        if page.task is not None and page.task.solution:
            is_solution_applied = True
        runner.turn_page(1, skip_task=True)
    return sections


def _render_section(page: LessonPage, screenshot: str) -> str:
    elements = [f"<h2>{page.number}</h2>"]
    elements.extend(f"<p>{_escape_text(note)}</p>" for note in page.notes)
    if page.task is not None:
        label = "Question" if page.task.is_question else "Task"
        elements.append(f'<p class="task"><b>{label}:</b> {_escape_text(page.task.text)}</p>')
    return "\n".join(["<section>", *elements, screenshot, "</section>"])


def _escape_text(text: str) -> str:
    return escape(escape_control_characters(text))
