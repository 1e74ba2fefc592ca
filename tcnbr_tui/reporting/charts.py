"""The `Chart` data type, and its export to an image file with matplotlib. `text_charts` renders it for a terminal."""

import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeVar

from tcnbr_tui.errors import OptionError
from tcnbr_tui.files import write_atomically
from tcnbr_tui.text import escape_control_characters

PanelT = TypeVar("PanelT")

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
# matplotlib's default font has no CJK glyphs. These fonts come with Linux, macOS and Windows.
_FALLBACK_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic")
_FIGURE_SIZE_INCHES = (12, 3.6)
_FIGURE_DPI = 130
_TITLE_WIDTH = 150


class ChartKind(StrEnum):
    """How the values of a chart are drawn."""

    BARS = "bars"
    """One vertical bar for each discrete x value, such as a trip number."""
    CURVE = "curve"
    """A filled step function of x."""
    HISTOGRAM = "histogram"
    """Equally wide bins, whose x values are their inclusive upper bounds."""
    SERIES = "series"
    """Several named series on one scale. Every other kind has exactly one series."""


@dataclass(frozen=True)
class Chart:
    """The data and labels of a chart, independent of how it is rendered.

    Attributes:
        title: The heading. It may be empty.
        x: The x values, in ascending order.
        series: For each series name, one y value for each x value.
        kind: How the values are drawn.
        x_label: The label of the x axis.
        y_unit: The suffix of each y value, such as `%`.
        marked_x: An x value to highlight.
    """

    title: str
    x: Sequence[float]
    series: Mapping[str, Sequence[float]]
    kind: ChartKind
    x_label: str = ""
    y_unit: str = ""
    marked_x: float | None = None

    @property
    def y(self) -> Sequence[float]:
        """The values of the first series."""
        return next(iter(self.series.values()))

    @property
    def bin_width(self) -> float:
        """The distance between the first two x values, or 1 if there are fewer than two."""
        return self.x[1] - self.x[0] if len(self.x) > 1 else 1


def validate_plot_path(path: Path) -> None:
    """Check that the suffix of `path` names an image format that `save_figure` writes.

    Raises:
        OptionError: The suffix is not `.png`, `.svg` or `.pdf`.
    """
    if path.suffix.lower() not in _PLOT_SUFFIXES:
        raise OptionError(f"--plot writes {', '.join(_PLOT_SUFFIXES)} files, not {path.name!r}.")


def save_figure(
    draw_panel: Callable[[PanelT, Any], None], panels: Sequence[PanelT], title: str, path: Path, *, overwrite: bool
) -> bool:
    """Draw `panels` side by side and write the figure to an image file.

    Args:
        draw_panel: Draws one panel on a matplotlib `Axes`.
        panels: The data of each panel, from left to right.
        title: The title of the whole figure.
        path: The output file. Its suffix selects the format.
        overwrite: Whether an existing file may be replaced.

    Returns:
        Whether the installed fonts had a glyph for every character.

    Raises:
        OutputError: `path` cannot be written.
    """
    from matplotlib import font_manager, rc_context, rcParams
    from matplotlib.figure import Figure

    installed_fonts = font_manager.fontManager.get_font_names()
    fonts = [*rcParams["font.family"], *(name for name in _FALLBACK_FONTS if name in installed_fonts)]
    with rc_context({"font.family": fonts}), warnings.catch_warnings(record=True, action="always") as caught_warnings:
        figure = Figure(figsize=_FIGURE_SIZE_INCHES, layout="constrained")
        title_lines = textwrap.wrap(escape_control_characters(title), _TITLE_WIDTH)
        figure.suptitle("\n".join(title_lines), parse_math=False, fontsize="medium")
        axes_row = figure.subplots(1, len(panels), squeeze=False)[0]
        for axes, panel in zip(axes_row, panels, strict=True):
            draw_panel(panel, axes)
            if axes.dataLim.ymin >= 0:
                axes.set_ylim(0, None)
            axes.spines[["top", "right"]].set_visible(False)
        with write_atomically(path, overwrite=overwrite) as temporary_path:
            figure.savefig(temporary_path, dpi=_FIGURE_DPI)
    return not any("missing from font" in str(warning.message) for warning in caught_warnings)


def draw_chart(chart: Chart, axes: Any) -> None:
    """Draw `chart` on a matplotlib `Axes`: a histogram as bars, and any other kind as lines."""
    for label, values in chart.series.items():
        if chart.kind == ChartKind.HISTOGRAM:
            # A bin of several integers is drawn between its bounds, and a bin of one integer is centred on it.
            offset = chart.bin_width / 2 if chart.bin_width > 1 else 0
            axes.bar([x - offset for x in chart.x], values, width=0.9 * chart.bin_width)
        else:
            axes.plot(chart.x, values, marker="o", label=label)
            axes.legend()
    axes.set(title=chart.title, xlabel=chart.x_label)
    axes.yaxis.set_major_formatter(f"{{x:g}}{chart.y_unit}")
