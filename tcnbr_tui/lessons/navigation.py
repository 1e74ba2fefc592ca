"""Decides which cart a lesson page opens with, so that a student keeps their work and sees no solution needlessly."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tcnbr_tui.errors import UserError
from tcnbr_tui.lessons.grading import Grade, Outcome
from tcnbr_tui.lessons.loader import Lesson
from tcnbr_tui.lessons.recordings import CartCommands, PageHistory, TrustedComponents
from tcnbr_tui.scripting.instructions import ScriptLine, Steps, Task
from tcnbr_tui.scripting.runner import execute_script
from tcnbr_tui.simulation.cart import LiveCart
from tcnbr_tui.simulation.commands import Command
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.state import State


@dataclass(frozen=True)
class PagePlan:
    """How to open a page.

    Attributes:
        commands: The commands that build the page's cart.
        revealed_tasks: The names of the unresolved tasks whose solutions `commands` include.
        error: The error of the lesson's own line at which `commands` end, if any.
    """

    commands: CartCommands
    revealed_tasks: tuple[str, ...] = ()
    error: UserError | None = None


class PagePlanner:
    """Plans pages by trial on a scratch cart, so that a rejected alternative never reaches the recording.

    Args:
        lesson: The lesson.
        engine: An engine on the lesson's data.
        components: The components that the lesson uses.
        settings: The recording's initial settings.
    """

    def __init__(self, lesson: Lesson, engine: Engine, components: TrustedComponents, settings: Settings) -> None:
        self._lesson = lesson
        self._engine = engine
        self._settings = settings
        self._components = components

    def plan_page(self, number: int, history: PageHistory, grade: Grade, *, keeps_cart: bool = False) -> PagePlan:
        """Return the first alternative on which the page's commands and assertions succeed.

        Args:
            number: The one-based number of the page to open.
            history: The student's position and carts.
            grade: The student's results.
            keeps_cart: Whether the current cart resolves the current page's task, so that the next page builds on it.
        """
        for lines in self._iter_alternatives(number, history, grade, keeps_cart=keeps_cart):
            plan = self._try_lines(lines)
            if plan.error is None:
                return plan
        solved_names = self._list_earlier_solutions(number)
        plan = self._try_lines(self._iter_lesson_lines(number, solved_names))
        revealed_names = tuple(name for name in solved_names if not grade.results[name].is_resolved)
        return PagePlan(plan.commands, revealed_names, plan.error)

    def plan_solution(self, task: Task, history: PageHistory) -> PagePlan:
        """Return the plan that applies the solution of `task`, which is on the current page, and passes its checks."""
        number = history.page_number
        solution_lines = [*task.solution, *map(ScriptLine._make, task.checks)]
        plan = self._try_lines([*_wrap_commands(history.initial_carts[number]), *solution_lines])
        if plan.error is None:
            return plan
        # The solution depends on those of earlier tasks.
        solved_names = self._list_earlier_solutions(number)
        plan = self._try_lines([*self._iter_lesson_lines(number, solved_names), *task.solution])
        return PagePlan(plan.commands, solved_names, plan.error)

    def _list_earlier_solutions(self, number: int) -> tuple[str, ...]:
        """Return the names of the tasks before page `number` that have a solution."""
        earlier_tasks = filter(None, map(self._lesson.get_page_task, range(1, number)))
        return tuple(task.name for task in earlier_tasks if task.solution)

    def _iter_alternatives(
        self, number: int, history: PageHistory, grade: Grade, *, keeps_cart: bool
    ) -> Iterator[Iterable[ScriptLine]]:
        """Yield the scripts that build page `number` without an unseen solution, in order of preference."""
        is_next_page = history.page_number > 0 and number == history.page_number + 1
        if number in history.saved_carts:
            has_task = self._lesson.get_page_task(number) is not None
            cart = history.saved_carts[number] if has_task else history.initial_carts[number]
            has_student_work = cart != history.initial_carts[number]
            if not is_next_page or (has_student_work and not self._is_superseded(number, history, keeps_cart)):
                yield _wrap_commands(cart)
        if is_next_page:
            page_lines = self._lesson.pages[number - 1]
            if keeps_cart:
                yield [*_wrap_commands(history.current_cart), *page_lines]
            task = self._lesson.get_page_task(history.page_number)
            if task is None or not task.solution or not grade.results[task.name].is_resolved:
                yield [*_wrap_commands(history.initial_carts[history.page_number]), *page_lines]
        known_solutions = [
            name for name, result in grade.results.items() if result.is_revealed or result.outcome is Outcome.PASSED
        ]
        yield self._iter_lesson_lines(number, known_solutions)

    def _is_superseded(self, number: int, history: PageHistory, keeps_cart: bool) -> bool:
        """Return whether page `number` only continues the current cart, which the student has just changed."""
        has_commands = any(isinstance(line.instruction, Command | Steps) for line in self._lesson.pages[number - 1])
        is_cart_changed = history.current_cart != history.saved_carts[history.page_number]
        return keeps_cart and is_cart_changed and not has_commands

    def _iter_lesson_lines(self, number: int, solved_names: Iterable[str]) -> Iterator[ScriptLine]:
        """Yield the lesson up to the end of page `number`, with the earlier solutions in `solved_names`."""
        for page_number, page_lines in enumerate(self._lesson.pages[:number], 1):
            yield from page_lines
            task = self._lesson.get_page_task(page_number)
            if task is not None and page_number < number and task.name in solved_names:
                yield from task.solution

    def _try_lines(self, lines: Iterable[ScriptLine]) -> PagePlan:
        cart = LiveCart(self._engine, self._settings)
        commands: list[Command] = []

        def apply_command(command: Command) -> State:
            if not cart.is_open:
                # A `restart` line of the lesson discards the earlier commands.
                commands.clear()
            state = cart.apply(self._components.resolve_command(command))
            commands.append(command)
            return state

        try:
            for _ in execute_script(lines, cart, apply_command, run_solutions=False):
                pass
        except UserError as error:
            return PagePlan(tuple(commands), error=error)
        return PagePlan(tuple(commands))


def _wrap_commands(commands: CartCommands) -> list[ScriptLine]:
    return [ScriptLine("", command) for command in commands]
