"""Renders the tables of the import dialog: the file's columns, and the products and trips that an answer gives."""

from collections.abc import Sequence
from itertools import zip_longest

from rich.cells import cell_len

from tcnbr_tui.dataset.preview import ImportPreview, PreviewResult
from tcnbr_tui.text import escape_control_characters, format_count
from tcnbr_tui.ui.widgets.text import MUTED, PLAIN, STRONG, SUCCESS, WARNING, Line, fit_text, truncate_line, wrap_text

_GAP = "  "
_IGNORED_LABEL = "ignored"
_MAX_CELL_WIDTH = 20
_MIN_VALUES_WIDTH = len("2025-12-31")
_MIN_ALIGNED_ROW_COUNT = 3
_MAX_STACKED_ROW_COUNT = 4
_MIN_SIDE_BY_SIDE_WIDTH = 72


def render_columns(preview: ImportPreview, width: int) -> list[Line]:
    """Return a heading, and a line for each column of the file with its name, its role and its first values."""
    names = ["column", *(column.name for column in preview.columns)]
    roles = ["role", *("+".join(column.roles) or _IGNORED_LABEL for column in preview.columns)]
    role_width = min(_measure_cells(roles), width // 3)
    available_width = width - role_width - 2 * len(_GAP)
    name_width = min(_measure_cells(names), width // 3, available_width - _MIN_VALUES_WIDTH)
    values_width = available_width - name_width

    row_widths = [min(_measure_cells(row), _MAX_CELL_WIDTH) for row in preview.rows]
    is_aligned = sum(row_width + len(_GAP) for row_width in row_widths[:_MIN_ALIGNED_ROW_COUNT]) <= values_width
    values = [["first rows"]]
    for index in range(len(preview.columns)):
        cells = [escape_control_characters(row[index]) or "·" for row in preview.rows]
        values.append(list(map(fit_text, cells, row_widths)) if is_aligned else cells)

    lines: list[Line] = []
    for name, role, cells in zip(names, roles, values, strict=True):
        line: Line = [
            (fit_text(name, name_width) + _GAP, STRONG),
            (fit_text(role, role_width) + _GAP, WARNING if role == _IGNORED_LABEL else SUCCESS),
            (_join_whole_cells(cells, values_width), PLAIN),
        ]
        lines.append(truncate_line(line if lines else [(text, MUTED) for text, _ in line], width))
    return lines


def render_result(result: PreviewResult, width: int) -> list[Line]:
    """Return the counts of `result`, its first products and trips, and the reader's notes."""
    counts = [
        format_count(result.line_count, "line"),
        format_count(result.customer_count, "customer"),
        format_count(result.product_count, "product"),
        format_count(result.trip_count, "trip"),
    ]
    lines = wrap_text(("In a sample: " if result.is_sample else "") + ", ".join(counts), width, STRONG)
    for cause, count in result.dropped_lines.items():
        lines.extend(wrap_text(f"{format_count(count, 'line')} left out: {cause}", width, WARNING))

    products = [("product", "price"), *((f"{product.id} {product.name}", product.price) for product in result.products)]
    trips = [("trip", "total"), *((f"{trip.day} {trip.customer}", trip.total) for trip in result.trips)]
    if width < _MIN_SIDE_BY_SIDE_WIDTH:
        for table in (products, trips):
            lines.extend(_render_amounts(table[: 1 + _MAX_STACKED_ROW_COUNT], width))
    else:
        table_width = width // 2 - len(_GAP)
        tables = _render_amounts(products, table_width), _render_amounts(trips, table_width)
        for left, right in zip_longest(*tables, fillvalue=[(" " * table_width, PLAIN)]):
            lines.append([*left, (_GAP * 2, PLAIN), *right])
    for note in result.notes:
        lines.extend(wrap_text(note, width, MUTED))
    return lines


def _render_amounts(rows: Sequence[tuple[str, str]], width: int) -> list[Line]:
    """Render pairs of a label and an amount, of which the first is the heading. Only labels are truncated."""
    return [
        [(f"{fit_text(label, width - cell_len(amount) - 1)} {amount}", PLAIN if index else MUTED)]
        for index, (label, amount) in enumerate(rows)
    ]


def _measure_cells(cells: Sequence[str]) -> int:
    return max((cell_len(escape_control_characters(cell)) for cell in cells), default=0)


def _join_whole_cells(cells: list[str], width: int) -> str:
    """Join as many of `cells` as fit in `width`, and at least one."""
    count = len(cells)
    while count > 1 and cell_len(_GAP.join(cells[:count])) > width:
        count -= 1
    return _GAP.join(cells[:count])
