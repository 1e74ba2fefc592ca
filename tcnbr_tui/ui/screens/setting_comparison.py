"""The `average` screen: the latest change of settings, and a simulated test of all modes, on a sample of customers."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from textual.app import ComposeResult

from tcnbr_tui.analysis.paired_comparison import ComparisonSummary, PairedComparison
from tcnbr_tui.analysis.sample_evaluation import (
    SettingsChange,
    build_mode_variants,
    create_change_comparison,
    create_mode_comparison,
    find_last_change,
)
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.text import format_count
from tcnbr_tui.ui.screens.analysis import AnalysisScreen, ScreenUpdate
from tcnbr_tui.ui.views.comparison_tables import render_change_table, render_mode_table
from tcnbr_tui.ui.widgets.panes import LinePane
from tcnbr_tui.ui.widgets.text import MUTED, Line, wrap_text

_CHANGE_SECTION = "change"
_MODES_SECTION = "modes"
_CHANGE_LEGEND = "± is the 95% interval"
_MODES_LEGEND = "differences from none · ± is the 95% interval · * it excludes 0"
_SHORT_MODES_LEGEND = "± 95% interval · * excludes 0"


class _Section(NamedTuple):
    """One comparison, with the pane that displays it."""

    pane: LinePane
    legend: str
    comparison: PairedComparison
    render_table: Callable[[ComparisonSummary | None, int], list[Line]]


class SettingComparisonScreen(AnalysisScreen):
    """Displays paired differences with 95% intervals as the trips are measured. A section selects one of the tables."""

    AUTO_FOCUS = "#body"

    def compose_body(self) -> ComposeResult:
        self._change_pane = LinePane("On average", id="setting-comparison", classes="pane")
        self._modes_pane = LinePane("Simulated A/B test", id="mode-comparison", classes="pane")
        self._change_pane.display = self.section != _MODES_SECTION
        self._modes_pane.display = self.section != _CHANGE_SECTION
        yield self._change_pane
        yield self._modes_pane

    def get_analysis_key(self, view: SessionView) -> SettingsChange:
        return find_last_change(state.settings for state in view.recent_states)

    def analyse_view(self, view: SessionView) -> Iterator[ScreenUpdate | None]:
        if len(view.store.repeat_customers) == 0:
            yield self._display_missing_sample
            return
        sections = self._create_sections(view)
        yield from map(self._create_update, sections)
        # Each section first gets one trip, so that figures appear at once.
        for section in sections:
            if section.comparison.measured_count == 0:
                section.comparison.measure_next_trip(view.engine)
                yield self._create_update(section)
        for section in sections:
            while not section.comparison.is_complete:
                section.comparison.measure_next_trip(view.engine)
                is_due = section.comparison.is_complete or self.claim_partial_update()
                yield self._create_update(section) if is_due else None

    def _create_sections(self, view: SessionView) -> list[_Section]:
        """Return the displayed sections, fastest first. A comparison that was interrupted resumes from the cache."""
        store = view.store
        sections = []
        if self.section != _MODES_SECTION:
            change = self.get_analysis_key(view)
            comparison = self.get_or_compute((store, change), partial(create_change_comparison, store, change))
            render_table = partial(render_change_table, store.money, change)
            sections.append(_Section(self._change_pane, _CHANGE_LEGEND, comparison, render_table))
        if self.section != _CHANGE_SECTION:
            variants = build_mode_variants(view.state.settings)
            comparison = self.get_or_compute((store, variants), partial(create_mode_comparison, store, variants))
            legend = _SHORT_MODES_LEGEND if self.is_stacked else _MODES_LEGEND
            render_table = partial(render_mode_table, store.money, variants)
            sections.append(_Section(self._modes_pane, legend, comparison, render_table))
        return sections

    def _create_update(self, section: _Section) -> ScreenUpdate:
        comparison = section.comparison
        summary = comparison.summarize_results() if comparison.measured_count else None
        return partial(self._display_section, section, summary)

    def _display_section(self, section: _Section, summary: ComparisonSummary | None) -> None:
        if summary is None:
            sample_text = "sampling…"
        elif summary.measured_count < summary.trip_count:
            sample_text = f"{summary.measured_count} of {summary.trip_count} so far"
        else:
            sample_text = format_count(summary.trip_count, "customer")
        section.pane.set_border_labels(f"{section.pane.pane_title} · {sample_text}", section.legend)
        section.pane.set_block(partial(section.render_table, summary))

    def _display_missing_sample(self) -> None:
        for pane in (self._change_pane, self._modes_pane):
            pane.set_block(partial(wrap_text, "No customer has two trips, so there is no sample.", style=MUTED))
