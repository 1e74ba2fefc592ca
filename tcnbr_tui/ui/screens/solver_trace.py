"""The `watch` screen: the optimisation model, and each solver's search on it one step at a time."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from textual.app import ComposeResult
from textual.containers import Container

from tcnbr_tui.analysis.model_export import format_equations
from tcnbr_tui.analysis.solver_trace import SolverTrace, TraceFrame
from tcnbr_tui.dataset.prices import Money
from tcnbr_tui.reporting.formatting import format_points
from tcnbr_tui.scripting.screens import SCREEN_SECTIONS, ScreenName
from tcnbr_tui.selection.constraints import Capability
from tcnbr_tui.selection.solvers.protocol import PartialSolution
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.ui.screens.analysis import AnalysisScreen, ScreenUpdate
from tcnbr_tui.ui.views.chrome import render_border_hints
from tcnbr_tui.ui.views.products import BLANK, INSERTED_MARKER, ProductNames
from tcnbr_tui.ui.widgets.panes import ClickableBar, LinePane, WrappedText
from tcnbr_tui.ui.widgets.text import (
    ERROR,
    FAINT,
    HEADING,
    MUTED,
    PLAIN,
    PRIMARY,
    STRONG,
    ClickableLine,
    Line,
    wrap_text,
)

_SECTIONS = SCREEN_SECTIONS[ScreenName.WATCH]
_MODEL_SECTION, *_SOLVER_SECTIONS = _SECTIONS
_MODEL_DESCRIPTION = (
    "The paper's problem with these numbers. xᵢ is 1 if product i is listed; rᵢ is its points, and pᵢ its price."
)


class _TraceResult(NamedTuple):
    view: SessionView
    trace: SolverTrace
    frames_by_section: Mapping[str, Sequence[TraceFrame]]


class SolverTraceScreen(AnalysisScreen):
    """Displays a small instance of the current problem, with a section for its model and one for each solver."""

    _trace_result: _TraceResult | None = None
    _step_index = 0

    @property
    def current_section(self) -> str:
        """The displayed section, which defaults to the model."""
        return self.section or _MODEL_SECTION

    def compose_body(self) -> ComposeResult:
        self._section_tabs = ClickableBar(id="section-tabs")
        self._description = WrappedText(id="summary", classes="-two-lines")
        self._item_pane = LinePane(id="trace-items", classes="pane")
        self._step_pane = LinePane(id="trace-step", classes="pane")
        yield self._section_tabs
        yield self._description
        yield Container(self._item_pane, self._step_pane, classes="columns")

    def is_action_available(self, action_id: str) -> bool:
        if action_id == "watch_back":
            return self._step_index > 0
        if action_id == "watch_on":
            result = self._trace_result
            return result is not None and self._step_index + 1 < len(result.frames_by_section[self.current_section])
        return super().is_action_available(action_id)

    def analyse_view(self, view: SessionView) -> Iterator[ScreenUpdate | None]:
        trace = SolverTrace(view.engine, view.state)
        frames_by_section = {_MODEL_SECTION: [TraceFrame(_MODEL_DESCRIPTION)]}
        for solver_name in _SOLVER_SECTIONS:
            frames_by_section[solver_name] = trace.build_frames(solver_name)
        yield partial(self._display_trace, _TraceResult(view, trace, frames_by_section))

    def _display_trace(self, result: _TraceResult) -> None:
        self._trace_result = result
        self._item_pane.set_border_labels("Products", "cut down from this cart" if result.trace.is_truncated else "")
        self._item_pane.set_block(partial(_render_items, result.view, result.trace))
        self._display_current_step()

    def _display_current_step(self) -> None:
        if self._trace_result is None:
            return
        view, trace, frames_by_section = self._trace_result
        frames = frames_by_section[self.current_section]
        last_step_index = len(frames) - 1
        self._step_index = min(max(self._step_index, 0), last_step_index)
        frame = frames[self._step_index]
        self._section_tabs.set_bar(partial(_render_section_tabs, self.current_section))
        self._description.set_lines([(frame.description, PLAIN)])

        pane = self._step_pane
        if self.current_section == _MODEL_SECTION:
            hints = {"export": f"{self.get_key_label('export')} saves it as a program"}
            pane.set_border_labels("The model", render_border_hints(hints))
            pane.set_block(partial(_render_model, view, trace))
        else:
            key_labels = f"{self.get_key_label('watch_back')} {self.get_key_label('watch_on')}"
            subtitle = f"{key_labels} step {self._step_index} of {last_step_index}"
            pane.set_border_labels("The lists that it holds", subtitle)
            pane.set_block(lambda width: _render_frame(view.store.money, trace, frame, width, pane.size.height))
        self.refresh_footer()

    def action_move_step(self, step_offset: int) -> None:
        self._step_index += step_offset
        self._display_current_step()

    def action_move_section(self, section_offset: int) -> None:
        section_index = _SECTIONS.index(self.current_section) + section_offset
        self.action_select_section(_SECTIONS[section_index % len(_SECTIONS)])

    def action_select_section(self, section: str) -> None:
        self.section = section
        self._step_index = 0
        self._display_current_step()


def _render_section_tabs(current_section: str, width: int) -> ClickableLine:
    padded_width = sum(len(f" {section} ") for section in _SECTIONS)
    padding = " " if padded_width <= width else ""
    parts: list[tuple[Line, str | None]] = []
    for section in _SECTIONS:
        style = f"bold reverse {PRIMARY}" if section == current_section else MUTED
        parts.append(
            ([(f"{padding}{section}{padding}", style), ("" if padding else " ", PLAIN)], f"select_section('{section}')")
        )
    return ClickableLine.from_parts(parts)


def _render_items(view: SessionView, trace: SolverTrace, width: int) -> list[Line]:
    """Render each item with its decision variable, then the list length and the budget in the paper's notation."""
    money = view.store.money
    names = ProductNames(view.store, view.state, (item.product for item in trace.items))
    lines: list[Line] = [[("price points".rjust(width), MUTED)]]
    for variable_number, item in enumerate(trace.items, 1):
        cost_and_value = [(f"{money.format_number(item.cost):>6}{format_points(item.value):>7}", PLAIN)]
        lines.append(names.render_row(item.product, [(f"x{variable_number}", PRIMARY)], cost_and_value, width))
    budget_limit = next((limit for limit in trace.problem.limits if limit.name == Capability.BUDGET), None)
    budget_text = "no budget" if budget_limit is None else f"TC = {money.format_amount(budget_limit.bound)}"
    return [*lines, [], [(f"K = {trace.problem.k} slots, {budget_text}", STRONG)]]


def _render_model(view: SessionView, trace: SolverTrace, width: int) -> list[Line]:
    lines: list[Line] = []
    for heading, text in format_equations(view.store, trace.problem):
        lines.append([(heading, HEADING)])
        lines += wrap_text(text, width, PLAIN)
    return lines


def _render_frame(money: Money, trace: SolverTrace, frame: TraceFrame, width: int, height: int) -> list[Line]:
    """Render each partial solution of `frame` as a row of the paper's vector x, with ● for 1."""
    problem = trace.problem
    has_bounds = any(solution.bound is not None for solution in frame.partial_solutions)
    number_column_count = 3 if has_bounds else 2
    has_spaced_variables = 1 + len(" x1") * len(trace.items) + len(" points") * number_column_count <= width
    variable_width = len(" x1") if has_spaced_variables else len("x1")

    def render_solution(solution: PartialSolution) -> Line:
        is_highlighted = solution.items in frame.highlighted_lists
        style = STRONG if is_highlighted else PLAIN
        line = [INSERTED_MARKER if is_highlighted else BLANK]
        for item in trace.items:
            symbol, symbol_style = ("●", PRIMARY) if item in solution.items else ("·", FAINT)
            line.append((symbol.rjust(variable_width), symbol_style))
        cost = sum(item.cost for item in solution.items)
        line.append((f" {money.format_number(cost):>6}", style))
        if has_bounds or problem.is_feasible(problem.find_indices(solution.items)):
            line.append((f"{format_points(problem.compute_value(solution.items)):>7}", style))
        else:
            line.append((f"{'unfit':>7}", ERROR))
        if solution.bound is not None:
            line.append((f"{format_points(solution.bound):>7}", style))
        return line

    variable_names = "".join(f"x{number}".rjust(variable_width) for number in range(1, len(trace.items) + 1))
    bound_heading = "  bound" if has_bounds else ""
    lines: list[Line] = [[(f" {variable_names}{'cost':>7}{'points':>7}{bound_heading}", MUTED)]]
    visible_solutions = _select_visible_solutions(frame, max(height - 1, 1), is_priority_queue=has_bounds)
    lines += map(render_solution, visible_solutions)
    hidden_count = len(frame.partial_solutions) - len(visible_solutions)
    if hidden_count:
        lines.append([(f"   and {hidden_count} more", MUTED)])
    return lines


def _select_visible_solutions(
    frame: TraceFrame, max_line_count: int, *, is_priority_queue: bool
) -> Sequence[PartialSolution]:
    """Select the solutions that fit, in their original order, reserving a line for the count of any that are hidden.

    A priority queue shows its head. Otherwise the highlighted solutions take precedence.
    """
    solutions = frame.partial_solutions
    if len(solutions) <= max_line_count:
        return solutions
    indices = list(range(len(solutions)))
    if not is_priority_queue:
        indices.sort(key=lambda index: solutions[index].items not in frame.highlighted_lists)
    return [solutions[index] for index in sorted(indices[: max_line_count - 1])]
