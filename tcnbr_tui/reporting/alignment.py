"""Aligns rows of text. Unlike `tables`, this does not import the simulation, which `data` does not need."""

from collections.abc import Container

from rich.cells import cell_len

from tcnbr_tui.text import escape_control_characters


def align_columns(rows: list[list[str]], right_aligned_columns: Container[int] = ()) -> list[str]:
    """Return one line for each row, with escaped cells padded to their column's width in terminal cells.

    A Rich table takes longer to render than a list takes to solve, which would slow down `recommend --all`.
    """
    rows = [[escape_control_characters(cell) for cell in row] for row in rows]
    column_widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def pad_cell(column_index: int, cell: str) -> str:
        padding = " " * (column_widths[column_index] - cell_len(cell))
        return padding + cell if column_index in right_aligned_columns else cell + padding

    return ["  ".join(pad_cell(index, cell) for index, cell in enumerate(row)).rstrip() for row in rows]
