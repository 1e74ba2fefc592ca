"""A table with one product in each row, and the base class of the screens that display one."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import ClassVar, NamedTuple

from rich.cells import cell_len
from textual.app import ComposeResult

from tcnbr_tui.ui.screens.base import BaseScreen
from tcnbr_tui.ui.views.products import ProductNames
from tcnbr_tui.ui.widgets.borders import LabelledContainer
from tcnbr_tui.ui.widgets.panes import SCROLLBAR_WIDTH, LinePane, RowPane, WrappedText
from tcnbr_tui.ui.widgets.text import MUTED, STRONG, Line, Span, fit_text

CellRenderer = Callable[[int], Span]
"""Takes a row index, and returns a column's cell in that row."""

_MIN_RESERVED_NAME_WIDTH = 11
_MAX_RESERVED_NAME_WIDTH = 20
_MAX_NAME_WIDTH = 44
_MAX_COLUMN_PADDING = 3


class GridColumn(NamedTuple):
    """A right-aligned column of a `ProductGrid`.

    Attributes:
        headings: The column's text in each heading line. Missing lines are blank.
        render_cell: Called for the visible rows only.
        subheading_style: The style of the headings after the first.
        min_width: The width of the widest cell.
    """

    headings: tuple[str, ...]
    render_cell: CellRenderer
    subheading_style: str = MUTED
    min_width: int = 2

    @property
    def width(self) -> int:
        """The width of the headings and cells, and one space before them."""
        return 1 + max(self.min_width, *map(cell_len, self.headings))


def create_cell_renderer(products: Sequence[int], render_product_cell: Callable[[int], Span]) -> CellRenderer:
    """Adapt `render_product_cell`, which takes a product, to take an index into `products`."""
    return lambda row_index: render_product_cell(products[row_index])


def compute_available_width(names: ProductNames, grid_width: int) -> int:
    """Return the width that a grid's columns can take while its product names remain legible."""
    return grid_width - max(min(names.max_width, _MAX_RESERVED_NAME_WIDTH), _MIN_RESERVED_NAME_WIDTH)


class ColumnWindow:
    """The horizontal scroll position among columns that may not all fit.

    Args:
        starts_at_right: Whether the last columns are the ones that are visible before any scrolling.

    Attributes:
        hidden_left_count: The number of columns to the left of those that `select_columns` last returned.
        hidden_right_count: The number of columns to their right.
    """

    def __init__(self, *, starts_at_right: bool = False) -> None:
        self._direction = -1 if starts_at_right else 1
        self._offset = 0
        self.hidden_left_count = 0
        self.hidden_right_count = 0

    def scroll_by(self, column_count: int) -> None:
        """Move the window right by `column_count`, or left if it is negative."""
        self._offset = max(self._offset + self._direction * column_count, 0)

    def select_columns(self, columns: Sequence[GridColumn], width: int) -> Sequence[GridColumn]:
        """Return those of `columns` in the window that fit in `width`, and at least one if there is any."""
        ordered_columns = columns[:: self._direction]
        max_offset = len(columns) - _count_fitting_columns(ordered_columns[::-1], width)
        self._offset = min(self._offset, max_offset)
        end = self._offset + _count_fitting_columns(ordered_columns[self._offset :], width)
        self.hidden_left_count, self.hidden_right_count = (self._offset, len(columns) - end)[:: self._direction]
        return ordered_columns[self._offset : end][:: self._direction]


def _count_fitting_columns(columns: Sequence[GridColumn], width: int) -> int:
    fitting_count = sum(end <= width for end in accumulate(column.width for column in columns))
    return min(max(fitting_count, 1), len(columns))


class ProductGrid:
    """The layout, at one width, of a table with a product name and several narrow columns in each row."""

    def __init__(
        self,
        names: ProductNames,
        products: Sequence[int],
        heading_labels: Sequence[str],
        columns: Sequence[GridColumn],
        width: int,
    ) -> None:
        """Lay out the table.

        Args:
            names: The names of `products`.
            products: The product in each row.
            heading_labels: The label of each heading line, displayed above the names.
            columns: The columns after the names.
            width: The available width.
        """
        self._names = names
        self._products = products
        self._heading_labels = heading_labels
        self._columns = columns
        min_widths = [column.width for column in columns]
        free_width = width - sum(min_widths)
        preferred_name_width = 1 + max(min(names.max_width, _MAX_NAME_WIDTH), *map(len, heading_labels))
        self._name_width = max(
            min(preferred_name_width, free_width), min(_MIN_RESERVED_NAME_WIDTH, preferred_name_width)
        )
        padding = min(max(free_width - self._name_width, 0) // max(len(columns), 1), _MAX_COLUMN_PADDING)
        self._column_widths = [min_width + padding for min_width in min_widths]

    def render_heading(self, line_index: int) -> Line:
        """Render the heading line at `line_index`."""
        cells = []
        for column in self._columns:
            text = column.headings[line_index] if line_index < len(column.headings) else ""
            cells.append((text, STRONG if line_index == 0 else column.subheading_style))
        label = fit_text(f" {self._heading_labels[line_index]}", self._name_width)
        return [(label, MUTED), *self._align_cells(cells)]

    def render_row(self, row_index: int) -> Line:
        """Render the row at `row_index`."""
        cells = [column.render_cell(row_index) for column in self._columns]
        return [*self._names.render_name(self._products[row_index], self._name_width), *self._align_cells(cells)]

    def _align_cells(self, cells: list[Span]) -> Line:
        return [
            (" " * (width - cell_len(text)) + text, style)
            for (text, style), width in zip(cells, self._column_widths, strict=True)
        ]


class GridScreen(BaseScreen):
    """A screen with a summary line above a `ProductGrid`, whose headings stay fixed while its rows scroll."""

    AUTO_FOCUS = "#grid-rows"
    GRID_TITLE: ClassVar[str] = ""

    _products: Sequence[int] = ()

    def compose_body(self) -> ComposeResult:
        self._summary = WrappedText(id="summary")
        self._heading_pane = LinePane(id="grid-headings")
        self._row_pane = RowPane(id="grid-rows")
        self._grid_container = LabelledContainer(self._heading_pane, self._row_pane, id="grid", classes="pane")
        self._grid_container.set_border_labels(self.GRID_TITLE)
        yield self._summary
        yield self._grid_container

    def display_grid(
        self,
        summary: Line,
        products: Sequence[int],
        build_grid: Callable[[int], ProductGrid],
        heading_line_count: int,
    ) -> None:
        """Replace the screen's content.

        Args:
            summary: The text above the grid.
            products: The product in each row.
            build_grid: Takes the available width. It is called again when that changes.
            heading_line_count: The number of heading lines in the grid.
        """
        self._products = products
        build_cached_grid = lru_cache(maxsize=1)(build_grid)

        def get_grid() -> ProductGrid:
            return build_cached_grid(self._row_pane.size.width - SCROLLBAR_WIDTH)

        self._summary.set_lines(summary)
        self._heading_pane.styles.height = heading_line_count
        self._heading_pane.set_lines(heading_line_count, lambda line_index, _: get_grid().render_heading(line_index))
        self._row_pane.set_rows(len(products), lambda row_index, _: get_grid().render_row(row_index))

    def get_selected_product(self) -> int | None:
        return self._products[self._row_pane.cursor] if self._products else None
