"""Styled lines of plain text, and functions that truncate, justify and wrap them.

Text is never parsed as markup, so product names and other data are safe to display. Widths are in terminal cells.
Truncation omits a number entirely, since its first digits would read as another number.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from rich.cells import cached_cell_len, cell_len, set_cell_size
from textual.content import Content

from tcnbr_tui.text import escape_control_characters

Span = tuple[str, str]
"""Plain text and its Textual style."""
Line = list[Span]

PLAIN = ""
STRONG = "bold"
MUTED = "$foreground 72%"
FAINT = "$foreground 45%"
SUCCESS = "$text-success"
WARNING = "$text-warning"
ERROR = "$text-error"
PRIMARY = "$text-primary"
ACCENT = "$text-accent"
STRONG_SUCCESS = f"bold {SUCCESS}"
STRONG_WARNING = f"bold {WARNING}"
STRONG_ERROR = f"bold {ERROR}"
HEADING = f"bold {PRIMARY}"
KEY = f"bold {ACCENT}"

# A free-standing amount, count, date or percentage. Digits in an alias such as Zolda-28, and more than six digits
# without a separator, are part of an identifier.
_NUMBER_PATTERN = re.compile(r"(?<![\w.,])(?<!\w-)[-+±<]?\d{1,6}(?!\d)(?:[-.,/:]\d+)*[%.,]?")


class ClickableLine(NamedTuple):
    """A line in which some spans run a screen action when clicked."""

    line: Line
    actions_by_span_index: dict[int, str]

    @classmethod
    def from_parts(cls, parts: Iterable[tuple[Line, str | None]]) -> "ClickableLine":
        """Concatenate `parts`, each of which is some spans and their action string, or None for no action."""
        line: Line = []
        actions_by_span_index = {}
        for spans, action in parts:
            if action is not None:
                actions_by_span_index.update(dict.fromkeys(range(len(line), len(line) + len(spans)), action))
            line += spans
        return cls(line, actions_by_span_index)

    def find_action(self, x: int) -> str | None:
        """Return the action of the span that covers the cell at offset `x`, if it has one."""
        span_start = 0
        for span_index, (text, _) in enumerate(self.line):
            span_end = span_start + cell_len(text)
            if span_start <= x < span_end:
                return self.actions_by_span_index.get(span_index)
            span_start = span_end
        return None


def fit_text(text: str, width: int) -> str:
    """Pad or truncate `text` to exactly `width` cells, with an ellipsis if it is truncated."""
    text = escape_control_characters(text)
    if width > 0 and cell_len(text) > width:
        text = text[: _find_truncation_index(text, width)] + "…"
    return set_cell_size(text, max(width, 0))


def _find_truncation_index(text: str, width: int) -> int:
    """Return the length of the longest prefix that fits in `width` with an ellipsis, and does not end in a number."""
    prefix = set_cell_size(text, width - 1)
    # set_cell_size replaces the first half of a wide character with a space.
    index = len(prefix) if text.startswith(prefix) else len(prefix) - 1
    for number in reversed(list(_NUMBER_PATTERN.finditer(text))):
        if number.start() < index <= number.end():
            index = number.start()
    return index


def measure_line(line: Line) -> int:
    """Return the width of `line`."""
    return sum([cached_cell_len(text) for text, _ in line])


def justify_line(left: Line, right: Line, width: int) -> Line:
    """Align `left` and `right` with the two ends of a line of `width` cells, at least one space apart."""
    gap_width = max(1, width - measure_line(left) - measure_line(right))
    return [*left, (" " * gap_width, PLAIN), *right]


def choose_fitting_line(variants: Sequence[Line], width: int) -> Line:
    """Return the first of `variants` that fits in `width` cells, or the last if none does."""
    for variant in variants:
        if measure_line(variant) <= width:
            return variant
    return variants[-1]


def choose_fitting_text(variants: Sequence[str], width: int) -> str:
    """Return the first of `variants` that fits in `width` cells, or the last if none does."""
    return next((variant for variant in variants if cell_len(variant) <= width), variants[-1])


def truncate_line(line: Line, width: int) -> Line:
    """Truncate `line` to `width` cells, with an ellipsis if it is too long. Trailing spaces may overflow."""
    if measure_line(line) <= width:
        return line
    if width <= 0:
        return []
    full_text = "".join(text for text, _ in line)
    if cell_len(full_text.rstrip()) <= width:
        return line
    remaining_length = _find_truncation_index(full_text, width)
    truncated: Line = []
    for text, style in line:
        if len(text) > remaining_length:
            truncated.append((f"{text[:remaining_length]}…", style))
            break
        truncated.append((text, style))
        remaining_length -= len(text)
    return truncated


def wrap_text(text: str, width: int, style: str) -> list[Line]:
    """Word-wrap `text` to `width` cells, in one style."""
    return wrap_line([(text, style)], width)


def wrap_line(line: Line, width: int) -> list[Line]:
    """Word-wrap `line` to `width` cells, preserving the style of each character."""
    spans = [(escape_control_characters(text), style) for text, style in line]
    full_text = "".join(text for text, _ in spans)
    span_starts = list(accumulate((len(text) for text, _ in spans), initial=0))
    wrapped_lines = []
    end = 0
    for row_text in _wrap_plain_text(full_text, max(width, 2)):
        start = full_text.index(row_text, end)
        end = start + len(row_text)
        row_spans = (
            (text[max(start - span_start, 0) : max(end - span_start, 0)], style)
            for (text, style), span_start in zip(spans, span_starts, strict=False)
        )
        wrapped_lines.append([(text, style) for text, style in row_spans if text])
    return wrapped_lines


@lru_cache(maxsize=256)
def _wrap_plain_text(text: str, width: int) -> list[str]:
    if cell_len(text) <= width:
        return [text.rstrip()]
    return [row.plain.rstrip() for row in Content(text).wrap(width)]


def render_divider(title: str, width: int) -> Line:
    """Render a dashed horizontal rule of `width` cells that starts with `title`."""
    rule = " ".ljust(width - 2 - cell_len(title), "┄")
    return truncate_line([("┄ ", FAINT), (title, MUTED), (rule, FAINT)], width)
