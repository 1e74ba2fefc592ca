"""The lesson runner without Textual: restoring from a recording, going back, and agreeing with `grade`."""

import random
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tcnbr_tui.errors import OutputError
from tcnbr_tui.lessons.grading import Grader
from tcnbr_tui.lessons.loader import load_lesson
from tcnbr_tui.lessons.pages import TaskStatus
from tcnbr_tui.lessons.progress import LessonProgress
from tcnbr_tui.session.events import CommandFailed, WorkerCrashed
from tcnbr_tui.session.lesson_runner import LessonRunner, PageOpened, TaskStatusChanged
from tcnbr_tui.session.manager import SessionManager
from tcnbr_tui.session.policy import LocalSessionPolicy
from tcnbr_tui.session.progress_retry import RetryingProgressStore
from tcnbr_tui.simulation.commands import Set, Undo
from tcnbr_tui.simulation.settings import Settings

FIXTURE_DIRECTORY = Path(__file__).parent / "a4a2b74"
HEADER = "format 3\ndata example\nset scorer personal\nset solver greedy\nuser #1\ntrip 3\n"
LESSON_TEXT = f"""{HEADER}
task short Set k to at most 4.
check k <= 4
solution set k 3
ask length What is k?
check k <= 4
answer k
set k 9
ask word Say yes.
answer yes
"""
TASK_NAMES = ("short", "length", "word")


@dataclass
class MemoryStore:
    """A `ProgressStore` for one lesson."""

    progress: LessonProgress = field(default_factory=LessonProgress)
    is_full: bool = False

    def load_progress(self, lesson_key):
        return self.progress

    def save_progress(self, lesson_key, progress):
        if self.is_full:
            raise OutputError("The disk is full.")
        self.progress = progress


class Student:
    """Drives a runner, and fails on any error that it reports."""

    def __init__(self, lesson):
        self.lesson = lesson
        self.store = MemoryStore()
        self.events = []
        self.manager = SessionManager(self.events.append, LocalSessionPolicy(autosave=False))

    @property
    def page(self):
        return next(event.page for event in reversed(self.events) if isinstance(event, PageOpened | TaskStatusChanged))

    @property
    def state(self):
        return self.manager.view.state

    async def open_lesson(self, store=None):
        self.runner = LessonRunner(self.lesson, self.manager, store or self.store)
        await self.call("open_lesson")

    async def call(self, method_name, *arguments):
        getattr(self.runner, method_name)(*arguments)
        await self.wait_until_idle()

    async def apply(self, command):
        self.manager.submit_command(command)
        await self.wait_until_idle()

    async def wait_until_idle(self):
        await self.manager.wait_until_idle()
        assert [event for event in self.events if isinstance(event, CommandFailed | WorkerCrashed)] == []


@dataclass
class GradeModel:
    """The grading rules of LESSON_TEXT, restated without the grader."""

    passed_tasks: set = field(default_factory=set)
    revealed_tasks: set = field(default_factory=set)
    passing_k: int | None = None

    def submit(self, task_name, k, answer=""):
        if task_name == "short":
            is_correct = k <= 4
            self.passing_k = k if is_correct else self.passing_k
        elif task_name == "length":
            is_correct = answer in {str(value) for value in (k, self.passing_k) if value is not None and value <= 4}
        else:
            is_correct = answer == "yes"
        if task_name in self.revealed_tasks:
            return
        if is_correct:
            self.passed_tasks.add(task_name)
        elif task_name != "short":
            self.passed_tasks.discard(task_name)


@pytest.fixture
def create_student(tmp_path):
    students = []

    def create(text=LESSON_TEXT, name=None):
        path = tmp_path / "lesson.tcnbr"
        path.write_text(text)
        students.append(Student(load_lesson(name or str(path), Settings(), {})))
        return students[-1]

    yield create
    for student in students:
        student.manager.close()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
async def test_random_student_has_model_grade_on_screen_in_menu_and_in_recording(create_student, seed):
    generator = random.Random(seed)
    student, model = create_student(), GradeModel()
    await student.open_lesson()
    for _ in range(60):
        page, k = student.page, student.state.k
        (action,) = generator.choices(["set", "answer", "next", "back", "reveal", "restore"], [5, 6, 5, 3, 0.4, 2])
        if action == "set":
            await student.apply(Set("k", generator.randint(2, 6)))
        elif action == "answer":
            answer = generator.choice([str(k), str(model.passing_k), "yes"]) if page.task.is_question else ""
            model.submit(page.task.name, k, answer)
            await student.call("submit_answer", answer)
        elif action == "next" and page.number < len(TASK_NAMES):
            if page.number == 1 and k <= 4:
                # Submit explicitly, so that the model need not know when `turn_page` does.
                model.submit("short", k)
                await student.call("submit_answer")
            await student.call("turn_page", 1)
        elif action == "back":
            await student.call("turn_page", -1)
        elif action == "reveal":
            model.revealed_tasks.add(page.task.name)
            await student.call("reveal_solution")
        elif action == "restore":
            state, recording = student.state, student.store.progress.recording
            student.store.progress = LessonProgress(recording=recording)
            await student.open_lesson()
            assert (student.page.number, student.state) == (page.number, state)
            assert student.store.progress.recording == recording

        assert set(student.store.progress.solved_tasks) == model.passed_tasks
        if student.page.task_status is TaskStatus.PASSED:
            assert student.page.task.name in model.passed_tasks
    grader = Grader(student.lesson, student.manager.view.engine)
    assert grader.grade_recording(student.store.progress.recording).points == len(model.passed_tasks)


async def test_turn_page_keeps_cart_and_answer_of_each_page_across_restores(create_student):
    student = create_student()
    await student.open_lesson()
    await student.apply(Set("k", 4))
    await student.call("turn_page", 1)
    await student.call("submit_answer", "5")
    await student.call("turn_page", 1)
    await student.call("turn_page", 1)
    await student.apply(Set("k", 8))

    await student.call("turn_page", -1)
    await student.open_lesson()
    assert (student.state.k, student.page.feedback) == (4, "You answered “5”.")
    await student.call("submit_answer", "4")
    await student.call("turn_page", 1)
    assert (student.state.k, student.runner.grade.points) == (8, 2)
    await student.apply(Undo())
    assert student.state.k == 9


@pytest.mark.parametrize(("next_page", "is_revealed"), [("note Next.", False), ("expect k <= 4", True)])
async def test_skip_applies_and_forfeits_solution_only_if_next_page_needs_it(create_student, next_page, is_revealed):
    student = create_student(f"{HEADER}task short Do.\ncheck k <= 4\nsolution set k 3\n{next_page}")
    await student.open_lesson()
    await student.call("turn_page", 1)
    assert ("earns no point" in student.page.feedback) == is_revealed
    await student.call("turn_page", 1)
    assert student.state.k == (3 if is_revealed else 10)

    await student.call("turn_page", -1)
    await student.apply(Set("k", 3))
    await student.call("submit_answer")
    assert student.runner.grade.points == (0 if is_revealed else 1)


async def test_submit_with_own_score_file_resets_page_and_later_attempt_counts(create_student, tmp_path):
    score_path = tmp_path / "scores.csv"
    score_path.write_text("customer,product,score\nC001,P0101,1\n")
    student = create_student()
    await student.open_lesson()
    await student.apply(Set("scorer", str(score_path)))
    await student.call("submit_answer")
    assert "loads no code or file. The page has been reset." in student.page.feedback
    await student.apply(Set("k", 3))
    await student.call("submit_answer")
    assert student.runner.grade.points == 1


async def test_failed_save_is_unconfirmed_until_a_retry_succeeds(create_student, monkeypatch):
    timers = []
    monkeypatch.setattr("threading.Timer.start", lambda timer: timers.append(timer))
    student = create_student()
    await student.open_lesson(
        RetryingProgressStore(student.store, student.manager, lambda: student.runner.save_progress())
    )
    student.store.is_full = True
    await student.apply(Set("k", 3))
    await student.call("submit_answer")
    timers.pop().function()
    await student.wait_until_idle()
    assert (student.page.task_status, student.store.progress.solved_tasks) == (TaskStatus.UNSAVED, ())

    student.store.is_full = False
    timers.pop().function()
    await student.wait_until_idle()
    assert (student.page.task_status, student.store.progress.solved_tasks) == (TaskStatus.PASSED, ("short",))
    assert timers == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tour", "by-hand", "swap", "deletes"])
async def test_progress_from_a4a2b74_opens_with_its_page_and_points(create_student, name):
    stored = LessonProgress.from_json((FIXTURE_DIRECTORY / "progress" / f"{name}.json").read_text())
    student = create_student(name=name)
    student.store.progress = stored
    await student.open_lesson()
    migrated = student.store.progress
    assert student.page.number == max(stored.page_number, 1)
    assert (migrated.solved_tasks, migrated.is_finished) == (stored.solved_tasks, stored.is_finished)
    grade = Grader(student.lesson, student.manager.view.engine).grade_recording(migrated.recording)
    assert grade.points == len(stored.solved_tasks)
