"""Base classes of screens and dialogs, which remove redundant work from Textual's first paint of each."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, Self

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Region, Size
from textual.renderables.background_screen import BackgroundScreen
from textual.screen import ModalScreen, Screen
from textual.strip import Strip
from typing_extensions import override

from tcnbr_tui.ui.widgets.panes import create_style_filter


class SinglePaintScreen(Screen[None]):
    """A `Screen` that waits for the end of the app's batch update, in which it is opened, and then paints once."""

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        # Each widget was styled when it was mounted, and Textual would style them all again.
        event.refresh_styles = False

    @override
    def call_after_refresh(self, callback: Callable[..., object], *arguments: Any, **options: Any) -> bool:
        # Textual would queue the callback on the top screen, which drops it if that is a dialog about to close.
        return self.call_later(self._invoke_later, partial(callback, *arguments, **options), self)

    @override
    def _compositor_refresh(self) -> None:
        # During a batch, Textual would render the paint and then discard it.
        if self.app._batch_count:
            self.refresh()
        else:
            super()._compositor_refresh()

    @override
    async def _invoke_and_clear_callbacks(self) -> None:
        # During a batch, Textual would run the callbacks of `call_after_refresh` before the paint.
        if not self.app._batch_count:
            await super()._invoke_and_clear_callbacks()

    @override
    def _screen_resized(self, size: Size) -> None:
        # Textual sends `Resize` to each new screen after its first layout, and would lay out every screen again.
        if size != self.outer_size:
            super()._screen_resized(size)


class ShadedModalScreen(ModalScreen[None], SinglePaintScreen):
    """A `ModalScreen` through which the screen behind it shows, shaded.

    Textual shades every segment at every layout, which takes a frame. This class shades each distinct style once, and
    caches the result.
    """

    _backdrop_size: Size | None = None
    _backdrop_strips: list[Strip] = []

    @override
    def render_lines(self, crop: Region) -> list[Strip]:
        if self._backdrop_size != self.outer_size:
            self._backdrop_strips = self._render_backdrop()
            self._backdrop_size = self.outer_size
        return [strip.crop(crop.x, crop.right) for strip in self._backdrop_strips[crop.y : crop.bottom]]

    @override
    def refresh(self, *regions: Region, **options: Any) -> Self:
        # Textual passes regions when the screen behind has changed.
        if regions:
            self._backdrop_size = None
        return super().refresh(*regions, **options)

    def _render_backdrop(self) -> list[Strip]:
        background = self.render()
        if not isinstance(background, BackgroundScreen):
            return super().render_lines(self.outer_size.region)

        apply_line_filters = create_style_filter(self)

        @cache
        def apply_shading(style: Style | None) -> Style | None:
            [segment] = background.process_segments([Segment(" ", style)], background.color)
            return apply_line_filters(segment.style)

        # After a resize, the screen behind may still have its previous size.
        width, height = self.outer_size
        strips = background.screen._compositor.render_strips()[:height]
        strips += [Strip.blank(width)] * (height - len(strips))
        fitted_strips = (strip.adjust_cell_length(width) for strip in strips)
        return [
            Strip([Segment(text, apply_shading(style)) for text, style, _ in strip], width) for strip in fitted_strips
        ]
