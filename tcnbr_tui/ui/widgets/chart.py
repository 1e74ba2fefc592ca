"""A pane that displays a text chart at the pane's size, in the theme's colours."""

from functools import lru_cache

from tcnbr_tui.reporting.charts import Chart
from tcnbr_tui.reporting.text_charts import ChartRole, render_text_chart
from tcnbr_tui.ui.widgets.panes import LinePane
from tcnbr_tui.ui.widgets.text import MUTED, PLAIN, PRIMARY, STRONG, WARNING, Line

_STYLES_BY_ROLE = {
    ChartRole.TITLE: STRONG,
    ChartRole.NUMBER: PLAIN,
    ChartRole.AXIS: MUTED,
    ChartRole.SERIES: PRIMARY,
    ChartRole.SECONDARY_SERIES: "$foreground 55%",
    ChartRole.AREA: "$text-primary 65%",
    ChartRole.MARKER: WARNING,
}


class ChartPane(LinePane):
    """A pane that renders its chart again whenever its size changes."""

    def set_chart(self, chart: Chart | None) -> None:
        """Display `chart`, or nothing if it is None."""

        @lru_cache(maxsize=1)
        def render_chart(width: int, height: int) -> list[Line]:
            if chart is None:
                return []
            rows = render_text_chart(chart, width, height)
            return [[(text, _STYLES_BY_ROLE[role]) for text, role in row] for row in rows]

        def render_line(line_index: int, width: int) -> Line:
            lines = render_chart(width, self.size.height)
            return lines[line_index] if line_index < len(lines) else []

        self.set_lines(None, render_line)
