"""Derives a grade from a recording. The lesson panel, the menus and `tcnbr-tui grade` all use `grade_recording`."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from time import monotonic

from tcnbr_tui.errors import ScriptError, UserError
from tcnbr_tui.lessons.caching_engine import CachingEngine
from tcnbr_tui.lessons.loader import Lesson
from tcnbr_tui.lessons.recordings import RecordingParser
from tcnbr_tui.lessons.tasks import find_task_failure, has_literal_answer
from tcnbr_tui.scripting.instructions import Expect, ScriptLine, Task
from tcnbr_tui.scripting.markers import Restart, Reveal, Submit
from tcnbr_tui.scripting.runner import execute_script
from tcnbr_tui.simulation.cart import LiveCart
from tcnbr_tui.simulation.commands import Command
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.simulation.state import State
from tcnbr_tui.simulation.trips import Trip


class Outcome(StrEnum):
    """What a student's attempts at a task have earned."""

    OPEN = "open"
    FAILED = "failed"
    PASSED = "passed"
    SUBMITTED = "submitted"
    """The question is answered, and this copy of the lesson has no expected answer to compare."""


@dataclass
class TaskResult:
    """A student's result in one task.

    Attributes:
        outcome: The outcome of the attempts made before any solution was seen.
        answer: The answer on which `outcome` is based, if the task is a question.
        failure: Why the latest attempt failed, or None. That attempt need not count towards `outcome`.
        is_revealed: Whether the student has seen the solution.
    """

    outcome: Outcome = Outcome.OPEN
    answer: str = ""
    failure: str | None = None
    is_revealed: bool = False

    @property
    def is_resolved(self) -> bool:
        """Whether the student has passed, submitted or forfeited the task."""
        return self.is_revealed or self.outcome in (Outcome.PASSED, Outcome.SUBMITTED)


@dataclass
class Grade:
    """The result of grading one recording.

    Attributes:
        results: The result of each task by name, in lesson order.
        notes: Remarks for the teacher, such as an error in the replay.
    """

    results: dict[str, TaskResult]
    notes: list[str] = field(default_factory=list)

    @classmethod
    def create_empty(cls, lesson: Lesson) -> "Grade":
        """Return the grade of a student who has attempted no task of `lesson`."""
        return cls({task.name: TaskResult() for task in lesson.tasks})

    @property
    def points(self) -> int:
        """The number of passed tasks."""
        return len(self.get_task_names(Outcome.PASSED))

    @property
    def max_points(self) -> int:
        """The number of tasks."""
        return len(self.results)

    def get_task_names(self, outcome: Outcome) -> tuple[str, ...]:
        """Return the names of the tasks that have `outcome`, in lesson order."""
        return tuple(name for name, result in self.results.items() if result.outcome is outcome)

    def add_note(self, note: str) -> None:
        """Append `note` unless it is already present."""
        if note not in self.notes:
            self.notes.append(note)


class Grader:
    """Grades any number of recordings of one lesson.

    Args:
        lesson: The lesson. With a student copy, an answered question has the outcome `SUBMITTED`.
        engine: An engine on the lesson's data.
        parser: A parser for `lesson`, if the caller already has one.

    Attributes:
        engine: Wraps the argument, and caches the states that the replays reach.
    """

    def __init__(self, lesson: Lesson, engine: Engine, parser: RecordingParser | None = None) -> None:
        self.lesson = lesson
        self.engine = CachingEngine(engine)
        self._parser = parser or RecordingParser(lesson)
        self._tasks = {task.name: task for task in lesson.tasks}
        self._trips_by_task: dict[str, Trip] = {}

    def validate_lesson(self) -> None:
        """Check that the lesson is a teacher's copy, whose assertions hold and whose solutions pass.

        Raises:
            ScriptError: If the lesson has no task, or a question has no expected answer.
            ExpectationError: If an `expect` line is false, or a solution fails its task's checks.
        """
        self._trips_by_task.update(self._iter_task_trips(self.lesson.script.lines))
        if not self._tasks:
            raise ScriptError(f"The lesson {self.lesson.title!r} has no task or ask, so there is nothing to grade.")
        for task in self._tasks.values():
            if task.is_question and task.answer is None:
                raise ScriptError(
                    f"The question {task.name} has no answer. Grade with the original lesson, not a student copy."
                )

    def get_task_trip(self, task_name: str) -> Trip:
        """Return the only trip on which the task `task_name` counts.

        Raises:
            TcnbrError: If the lesson fails before that task.
        """
        if task_name not in self._trips_by_task:
            lines = (line for line in self.lesson.script.lines if not isinstance(line.instruction, Expect))
            trips = (trip for name, trip in self._iter_task_trips(lines) if name == task_name)
            self._trips_by_task[task_name] = next(trips)
        return self._trips_by_task[task_name]

    def grade_recording(self, text: str, timeout: float = math.inf) -> Grade:
        """Replay the recording `text`, and evaluate each `submit` line on the way.

        An invalid recording raises nothing: the error becomes a note, and earlier points are kept. After a failed
        command the replay resumes at the next `restart`, and after a syntax error it ends.

        Args:
            text: The recording's source.
            timeout: The number of seconds after which no further command is replayed.
        """
        recording = self._parser.parse_recording(text)
        replay = _Replay(Grade.create_empty(self.lesson), monotonic() + timeout)
        segments = _split_at_restarts(recording.lines)
        for segment in segments:
            has_attempt = any(isinstance(line.instruction, Submit) for line in segment)
            # A cart without an attempt earns nothing. The last is replayed to report an error in a truncated file.
            is_replayed = has_attempt or segment is segments[-1]
            self._replay_segment(segment, recording.settings, replay, applies_commands=is_replayed)

        grade = replay.grade
        if recording.error is not None:
            grade.add_note(str(recording.error))
        if not grade.notes and not any(isinstance(line.instruction, Submit) for line in recording.lines):
            grade.add_note("Nothing was submitted." if text.strip() else "The file is empty.")
        return grade

    def _iter_task_trips(self, lines: Iterable[ScriptLine]) -> Iterator[tuple[str, Trip]]:
        cart = LiveCart(self.engine, self.lesson.script.settings)
        for event in execute_script(lines, cart):
            if isinstance(event, Task):
                yield event.name, cart.state.trip

    def _replay_segment(
        self, segment: list[ScriptLine], settings: Settings, replay: "_Replay", *, applies_commands: bool
    ) -> None:
        """Replay the lines between two restarts on a new cart."""
        cart = LiveCart(self.engine, settings)

        def apply_command(command: Command) -> State:
            if monotonic() > replay.deadline:
                raise ScriptError("The replay exceeded its timeout, so later attempts are not graded.")
            return cart.apply(self._parser.components.resolve_command(command))

        error_text = None
        for line in segment:
            instruction = line.instruction
            try:
                if isinstance(instruction, Reveal | Submit) and instruction.name not in self._tasks:
                    replay.grade.add_note(f"{instruction.name[:40]} is not in this lesson.")
                elif isinstance(instruction, Reveal):
                    replay.grade.results[instruction.name].is_revealed = True
                elif applies_commands and error_text is None:
                    for event in execute_script([line], cart, apply_command):
                        if isinstance(event, Submit):
                            self._grade_attempt(event, cart.state, replay)
            except UserError as error:
                error_text = str(error)
                replay.grade.add_note(error_text)
            if error_text is not None and isinstance(instruction, Submit) and instruction.name in self._tasks:
                replay.grade.results[instruction.name].failure = error_text

    def _grade_attempt(self, attempt: Submit, state: State, replay: "_Replay") -> None:
        """A passed task stays passed. For a question the last answer counts, so enumerating answers gains nothing."""
        task = self._tasks[attempt.name]
        result = replay.grade.results[task.name]
        if state.trip != self.get_task_trip(task.name):
            result.failure = f"{task.name} was done on another customer or trip."
            replay.grade.add_note(result.failure)
            return

        result.failure = find_task_failure(task, self.engine, state, attempt.answer)
        if result.failure is not None:
            earlier_state = self._find_preceding_task_state(task, replay)
            if earlier_state is not None and not find_task_failure(task, self.engine, earlier_state, attempt.answer):
                result.failure = None
        if result.failure is None:
            replay.passing_states[task.name] = state

        is_final = result.is_revealed or (result.outcome is Outcome.PASSED and not task.is_question)
        if not is_final:
            result.outcome = _get_outcome(task, has_failed=result.failure is not None)
            result.answer = attempt.answer

    def _find_preceding_task_state(self, question: Task, replay: "_Replay") -> State | None:
        """Return the state that last passed the task before `question`, if a field answer may be judged on it."""
        if not question.is_question or has_literal_answer(question):
            return None
        earlier_tasks = self.lesson.tasks[: self.lesson.tasks.index(question)]
        preceding_name = next((task.name for task in reversed(earlier_tasks) if not task.is_question), "")
        state = replay.passing_states.get(preceding_name)
        return state if state is not None and state.trip == self.get_task_trip(question.name) else None


@dataclass
class _Replay:
    """The mutable state of one `grade_recording` call. `passing_states` is keyed by task name."""

    grade: Grade
    deadline: float
    passing_states: dict[str, State] = field(default_factory=dict)


def _get_outcome(task: Task, *, has_failed: bool) -> Outcome:
    if has_failed:
        return Outcome.FAILED
    return Outcome.SUBMITTED if task.is_question and task.answer is None else Outcome.PASSED


def _split_at_restarts(lines: Iterable[ScriptLine]) -> list[list[ScriptLine]]:
    segments: list[list[ScriptLine]] = [[]]
    for line in lines:
        if isinstance(line.instruction, Restart):
            segments.append([])
        else:
            segments[-1].append(line)
    return segments
