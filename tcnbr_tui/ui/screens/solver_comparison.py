"""The `race` screen: every solver on the current cart."""

from collections.abc import Iterator, Sequence
from functools import partial

from textual.app import ComposeResult
from textual.containers import Container

from tcnbr_tui.analysis.model_export import format_solved_model
from tcnbr_tui.analysis.solver_comparison import SolverComparison, SolverRun
from tcnbr_tui.reporting.charts import Chart, ChartKind
from tcnbr_tui.reporting.formatting import format_points
from tcnbr_tui.selection.objective import POINT
from tcnbr_tui.selection.problem import Solution
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.text import escape_control_characters
from tcnbr_tui.ui.screens.analysis import AnalysisScreen, ScreenUpdate
from tcnbr_tui.ui.widgets.chart import ChartPane
from tcnbr_tui.ui.widgets.panes import LinePane, TextPane
from tcnbr_tui.ui.widgets.text import HEADING, MUTED, PLAIN, STRONG, Line, fit_text

_NUMERIC_HEADINGS = ("points", "behind", "ms", "products")
_MIN_WIDE_TABLE_WIDTH = 74
_SOLVER_COLUMN_WIDTH = 12


class SolverComparisonScreen(AnalysisScreen):
    """Displays each solver's result, the genetic solver's convergence, and the CP-SAT model."""

    AUTO_FOCUS = "#model"

    def compose_body(self) -> ComposeResult:
        self._run_table = LinePane("Solver race", id="solver-runs", classes="pane")
        self._convergence_chart = ChartPane("genetic's gap, in points", id="convergence", classes="pane")
        self._model_pane = TextPane("The CP-SAT model", id="model", classes="pane")
        yield self._run_table
        yield Container(self._convergence_chart, self._model_pane, classes="columns")

    def analyse_view(self, view: SessionView) -> Iterator[ScreenUpdate | None]:
        comparison = SolverComparison(view.engine, view.state)
        runs = []
        for run in comparison.iter_runs():
            runs.append(run)
            yield partial(self._display_runs, tuple(runs))
            if run.solver_name == "cp-sat" and run.solution is not None:
                model_sections = format_solved_model(view.store, view.state, run.solution)
                yield partial(self._display_model, comparison.get_reduction_counts(run.solution), model_sections)

    def _display_runs(self, runs: Sequence[SolverRun]) -> None:
        best_value = max(run.value for run in runs)
        self._run_table.set_block(partial(_render_run_table, runs, best_value))
        self._convergence_chart.set_chart(_build_convergence_chart(_find_value_history(runs), best_value))

    def _display_model(self, reduction_counts: tuple[int, int, int], model_sections: Sequence[tuple[str, str]]) -> None:
        eligible_count, undominated_count, modelled_count = reduction_counts
        total_text = f"{eligible_count - modelled_count:,} of {eligible_count:,} products removed"
        dominated_count = eligible_count - undominated_count
        breakdown_text = f": {dominated_count:,} by dominance, {undominated_count - modelled_count:,} by bounds."
        lines: list[Line] = [[(total_text, STRONG), (breakdown_text, PLAIN)]]
        for heading, text in model_sections:
            lines.append([(heading, HEADING)])
            lines.extend([(text_line, PLAIN)] for text_line in text.split("\n"))
        self._model_pane.set_paragraphs(lines)


def _render_run_table(runs: Sequence[SolverRun], best_value: int, width: int) -> list[Line]:
    """Render a row for each of `runs`. A narrow table has no product counts, and one word for each outcome."""
    is_wide = width >= _MIN_WIDE_TABLE_WIDTH
    headings = _NUMERIC_HEADINGS if is_wide else _NUMERIC_HEADINGS[:-1]
    gap = "   " if is_wide else " "

    def render_row(name: str, numbers: Sequence[str], outcome: str, name_style: str, style: str) -> Line:
        cells = [
            gap + number.rjust(max(len(heading), len("points")))
            for number, heading in zip(numbers, headings, strict=False)
        ]
        return [(fit_text(name, _SOLVER_COLUMN_WIDTH), name_style), ("".join(cells) + gap + outcome, style)]

    lines = [render_row("solver", headings, "outcome" if is_wide else "", MUTED, MUTED)]
    for run in runs:
        # A plug-in solver is shown by its class name, without its module.
        name = run.solver_name.rpartition(":")[2]
        if run.solution is None:
            lines.append(render_row(name, (), escape_control_characters(run.rejection_message), STRONG, MUTED))
            continue
        value_gap = best_value - run.value
        product_count = len(run.solution.items or ())
        numbers = (format_points(run.value), format_points(value_gap), f"{run.elapsed_ms:.1f}", str(product_count))
        description, word = _describe_solution(run.solution, value_gap)
        lines.append(render_row(name, numbers, description if is_wide else word, STRONG, PLAIN))
    return lines


def _describe_solution(solution: Solution, gap: int) -> tuple[str, str]:
    """Return the outcome as a phrase, and as one word."""
    if solution.items is None:
        return "no list is allowed" if solution.is_proven else "found no list that fits", "none"
    if solution.is_proven:
        return "proven optimal", "proven"
    return ("short of the best", "short") if gap else ("best, but not proven", "best")


def _find_value_history(runs: Sequence[SolverRun]) -> Sequence[int | None]:
    """Return the best value in each generation, which only the genetic solver records."""
    for run in runs:
        if run.solution is not None and run.solution.best_value_history:
            return run.solution.best_value_history
    return ()


def _build_convergence_chart(value_history: Sequence[int | None], best_value: int) -> Chart:
    """Chart the gap to `best_value` from the first feasible generation. The value itself would look almost flat."""
    gaps_by_generation = {
        generation: (best_value - value) / POINT for generation, value in enumerate(value_history) if value is not None
    }
    if not gaps_by_generation:
        return Chart("No list that fits" if value_history else "", (), {"": ()}, ChartKind.CURVE)
    gaps = list(gaps_by_generation.values())
    converged_generations = [generation for generation, gap in gaps_by_generation.items() if gap <= 0]
    if converged_generations:
        title = f"Closed in generation {converged_generations[0]}"
    else:
        title = f"Ends {format_points(min(gaps) * POINT)} points short"
    return Chart(title, list(gaps_by_generation), {"": gaps}, ChartKind.CURVE, x_label="generation")
