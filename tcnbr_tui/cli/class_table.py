"""The live table of students that `serve` shows in the teacher's terminal."""

import math
from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from tcnbr_tui.lessons.loader import Lesson
from tcnbr_tui.text import format_count
from tcnbr_tui.web.class_roster import RosterRow

# The link and the notices above the table, which must stay on the screen, and the table's own three lines.
_RESERVED_LINE_COUNT = 10
_MAX_NAME_WIDTH = 24
_PAGE_WIDTH = 5
_POINTS_WIDTH = 7
_BLOCK_GAP = 4
_CONNECTED_MARK = "* "


class ClassTable:
    """Draws the students of `lesson` below the earlier output of `console`, and redraws them in place."""

    def __init__(self, lesson: Lesson, console: Console) -> None:
        self._lesson = lesson
        self._console = console
        self._live = Live(console=console, auto_refresh=False)
        self._displayed_content: object = None

    def show_rows(self, rows: Sequence[RosterRow]) -> None:
        """Display `rows`, unless they and the terminal's size are unchanged."""
        size = self._console.size
        if (rows, size) == self._displayed_content:
            return
        self._displayed_content = (rows, size)
        self._live.start()
        self._live.update(render_class_table(rows, self._lesson, size.width, size.height), refresh=True)

    def close(self) -> None:
        """Leave the last table on the screen, and restore the cursor."""
        self._live.stop()


def render_class_table(rows: Sequence[RosterRow], lesson: Lesson, width: int, height: int) -> RenderableType:
    """Lay out `rows` in as many side-by-side blocks as a terminal of `width` × `height` needs and can hold."""
    name_width = min(max(map(cell_len, ["Student", *(row.label for row in rows)])), _MAX_NAME_WIDTH)
    name_width += len(_CONNECTED_MARK)
    block_width = name_width + _PAGE_WIDTH + _POINTS_WIDTH + 2
    max_block_count = max((width + _BLOCK_GAP) // (block_width + _BLOCK_GAP), 1)
    max_block_length = max(height - _RESERVED_LINE_COUNT, 1)
    visible_rows = rows[: max_block_count * max_block_length]

    layout = Table.grid(padding=(0, _BLOCK_GAP))
    if visible_rows:
        block_length = math.ceil(len(visible_rows) / math.ceil(len(visible_rows) / max_block_length))
        blocks = [visible_rows[start : start + block_length] for start in range(0, len(visible_rows), block_length)]
        layout.add_row(*(_render_block(block, lesson, name_width) for block in blocks))
    return Group(Text(), Text(_format_summary(rows, len(rows) - len(visible_rows))), layout)


def _format_summary(rows: Sequence[RosterRow], hidden_count: int) -> str:
    connected_count = sum(row.is_connected for row in rows)
    finished_count = sum(row.is_finished for row in rows)
    summary = f"{format_count(len(rows), 'student')}, {connected_count} connected (*), {finished_count} finished."
    unsaved_count = sum(row.is_unsaved for row in rows)
    if unsaved_count:
        summary += f" {format_count(unsaved_count, 'submission')} not yet written (!)."
    return f"{summary} Enlarge the window to see {hidden_count} more." if hidden_count else summary


def _render_block(rows: Sequence[RosterRow], lesson: Lesson, name_width: int) -> Table:
    table = Table(box=None, padding=(0, 1, 0, 0), pad_edge=False)
    table.add_column("  Student", width=name_width, no_wrap=True)
    table.add_column("Page", justify="right", width=_PAGE_WIDTH)
    table.add_column("Points", justify="right", width=_POINTS_WIDTH)
    for row in rows:
        points_text = f"{row.points}/{len(lesson.tasks)}" if lesson.tasks else "-"
        table.add_row(Text(_get_mark(row) + row.label), _format_page(row, lesson), points_text)
    return table


def _get_mark(row: RosterRow) -> str:
    if row.is_unsaved:
        return "! "
    return _CONNECTED_MARK if row.is_connected else "  "


def _format_page(row: RosterRow, lesson: Lesson) -> str:
    if row.page_number > 0:
        return f"{row.page_number}/{len(lesson.pages)}"
    return "done" if row.is_finished else "-"
