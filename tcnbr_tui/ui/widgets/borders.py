"""Widgets whose border labels are truncated between numbers, and whose subtitle can be clicked."""

from textual import events
from textual.containers import Container
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget
from typing_extensions import override

from tcnbr_tui.text import escape_control_characters
from tcnbr_tui.ui.widgets.text import MUTED, PLAIN, ClickableLine, Line, measure_line, truncate_line

BORDER_LABEL_MARGIN = len("╰─  ─╯")
"""The cells of a top or bottom border that a label cannot use."""


class LabelledWidget(Widget):
    """A widget that fits its own border labels, because Textual would truncate them inside a number.

    As a mixin it must not be the first base class, since Textual inherits default CSS from that one alone.
    """

    _title: Line = []
    _subtitle = ClickableLine([], {})
    _displayed_labels: tuple[Line, Line] = ([], [])

    def set_border_labels(self, title: str, subtitle: str | ClickableLine = "", column_headings: str = "") -> None:
        """Set the text in the border.

        Args:
            title: Shown in the top border.
            subtitle: Shown in the bottom border.
            column_headings: Shown after `title`, in a muted style.
        """
        self._title = [(escape_control_characters(title), PLAIN), (column_headings, f"not bold {MUTED}")]
        if isinstance(subtitle, str):
            subtitle = ClickableLine([(escape_control_characters(subtitle), PLAIN)], {})
        self._subtitle = subtitle
        self._fit_border_labels()

    def handle_border_change(self) -> None:
        """Respond to a change of the displayed labels. The default does nothing."""

    def _fit_border_labels(self) -> None:
        title, subtitle = self._title, self._subtitle.line
        # The width is 0 until the first layout.
        if self.outer_size.width:
            max_width = self.outer_size.width - BORDER_LABEL_MARGIN
            title, subtitle = truncate_line(title, max_width), truncate_line(subtitle, max_width)
        if (title, subtitle) != self._displayed_labels:
            self._displayed_labels = (title, subtitle)
            self.border_title = Content.assemble(*title)
            self.border_subtitle = Content.assemble(*subtitle)
            self.handle_border_change()

    def on_resize(self) -> None:
        self._fit_border_labels()

    async def on_click(self, event: events.Click) -> None:
        region = self.region
        if event.screen_y != region.bottom - 1:
            return
        _, subtitle = self._displayed_labels
        subtitle_start = region.right - BORDER_LABEL_MARGIN // 2 - measure_line(subtitle)
        action = self._subtitle.find_action(event.screen_x - subtitle_start)
        if action is not None:
            await self.screen.run_action(action)


class LabelledContainer(Container, LabelledWidget):
    """A `Container` with fitted border labels."""

    @override
    def render_lines(self, crop: Region) -> list[Strip]:
        # All lines between the top and the bottom border are equal, but Textual would render each of them.
        inner_height = self.outer_size.height - 2
        if inner_height < 1:
            return super().render_lines(crop)
        top, inner = super().render_lines(Region(crop.x, 0, crop.width, 2))
        [bottom] = super().render_lines(Region(crop.x, inner_height + 1, crop.width, 1))
        return [top, *[inner] * inner_height, bottom][crop.y : crop.bottom]
