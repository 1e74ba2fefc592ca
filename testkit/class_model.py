"""A seeded, model-based test of a class whose server is killed at random: `python -m testkit.class_model SEED KILLS`.

Each student's model knows which tasks the screen has confirmed, and whose solutions they have seen. An action that a
kill interrupts may or may not have taken effect, so the model then accepts either result, but only one of them.
"""

import asyncio
import io
import json
import os
import random
import re
import sys
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import aiohttp

from tcnbr_tui.cli import main as run_cli
from tcnbr_tui.ui.keys.actions import ACTIONS_BY_ID
from testkit.web_client import LEAVE_LESSON_KEYS, ServerProcess, WebTestClient, WebTestError

LESSON_TEXT = """# Model
format 3
data example
set scorer popular
user #1
trip 2
task one Page one wants a budget of 7.
check budget == 7
solution budget 7
ask two Page two wants a colour.
answer "white"
task three Page three wants a budget of 9.
check budget == 9
solution budget 9
ask four Page four wants a number.
answer 12
"""
# A built-in lesson is served with its solutions, so the server lists the model's lesson as one.
_SERVE_AS_BUILT_IN = """
import sys, tcnbr_tui.lessons.loader as loader
from pathlib import Path
from tcnbr_tui.cli import main
lessons = {**loader.list_built_in_lessons(), "model": Path(sys.argv.pop(1))}
loader.list_built_in_lessons = lambda: lessons
raise SystemExit(main())
"""
_TASK_NAMES = ("one", "two", "three", "four")
_QUESTION_NAMES = ("two", "four")
_CORRECT_KEYS = {"one": "b7\ry", "two": "ywhite\r", "three": "b9\ry", "four": "y12\r"}
_WRONG_KEYS = {"one": "b6\ry", "two": "yblue\r", "three": "b8\ry", "four": "y13\r"}
_HINT_KEY = ACTIONS_BY_ID["hint"].keys.split(",")[0]
_HINT_TEXT = "This task has none"
_MENU_TEXT = "Back to: Model"
_PAGE_PATTERN = re.compile(r"Page (one|two|three|four) wants")
_MENU_SUMMARY_PATTERN = re.compile(r"(\d) of 4 solved(?:, (\d) submitted)?")
_STUDENT_NAMES = ("Ada Lee", "Ada Lee", "王小明")
_TERMINAL_SIZE = (80, 24)
_FIRST_MARKER_BUDGET = 1000
_MAX_KILL_DELAY_SECONDS = 0.2


class _Attempt(NamedTuple):
    """An answer to the task `task_name`, or a view of its solution if `is_correct` is None."""

    task_name: str
    is_correct: bool | None


def _compute_points(attempts: list[_Attempt]) -> dict[str, int]:
    """Before a solution is seen, any correct attempt at a task counts, and the last answer to a question."""
    points = dict.fromkeys(_TASK_NAMES, 0)
    revealed_names = set()
    for name, is_correct in attempts:
        if is_correct is None:
            revealed_names.add(name)
        elif name not in revealed_names and (is_correct or name in _QUESTION_NAMES):
            points[name] = int(is_correct)
    return points


@dataclass
class _Student:
    """One student's browser, and the model of their work.

    Attributes:
        marker_budget: The budget of the student's first attempt, which identifies their file.
        attempts: The attempts that the screen has confirmed.
        pending_attempt: The attempt that is in flight, or that a kill has interrupted.
        page_indices: The pages at which the lesson may resume. There are two while a page turn is in flight.
        may_be_in_menu: Whether the student is leaving or reopening the lesson.
    """

    name: str
    marker_budget: int
    client: WebTestClient
    rng: random.Random
    has_solutions: bool
    resume_code: str = ""
    attempts: list[_Attempt] = field(default_factory=list)
    pending_attempt: _Attempt | None = None
    page_indices: tuple[int, ...] = (0,)
    may_be_in_menu: bool = False

    @property
    def task_name(self) -> str:
        """The task on the current page."""
        return _TASK_NAMES[self.page_indices[0]]

    async def register(self) -> None:
        await self.client.submit_name(self.name)
        self.resume_code = await self.client.fetch_resume_code()
        await self.reload_page()
        await self.client.press_and_wait(f"b{self.marker_budget}\ry", "Not yet")

    async def perform_random_action(self) -> str:
        """Perform one action, wait until the screen confirms it, and return its name."""
        weights = {
            self.answer_correctly: 4,
            self.answer_wrongly: 3,
            self.go_forward: 4,
            self.go_back: 2,
            self.view_solution: 1,
            self.reload_page: 1,
            self.change_browser: 1,
            self.reopen_lesson: 1,
        }
        (action,) = self.rng.choices(list(weights), list(weights.values()))
        await action()
        return action.__name__

    async def answer_correctly(self) -> None:
        await self.make_attempt(_Attempt(self.task_name, is_correct=True))

    async def answer_wrongly(self) -> None:
        await self.make_attempt(_Attempt(self.task_name, is_correct=False))

    async def view_solution(self) -> None:
        if self.has_solutions:
            await self.make_attempt(_Attempt(self.task_name, is_correct=None))
        else:
            await self.client.press_and_wait("S", "has no solutions")

    async def make_attempt(self, attempt: _Attempt) -> None:
        # The hint replaces the feedback on the previous attempt, which could be mistaken for the confirmation.
        await self.client.press_and_wait(_HINT_KEY, _HINT_TEXT)
        expected_feedback = self._predict_feedback(attempt)
        keys_by_task = _CORRECT_KEYS if attempt.is_correct else _WRONG_KEYS
        self.pending_attempt = attempt
        await self.client.send_keys(*("S" if attempt.is_correct is None else keys_by_task[attempt.task_name]))
        await self.client.wait_for_text(expected_feedback, excluded_text=_HINT_TEXT)
        self.attempts.append(attempt)
        self.pending_attempt = None

    async def go_forward(self) -> None:
        index = self.page_indices[0]
        next_index = (index + 1) % len(_TASK_NAMES)
        expected_text = f"Page {_TASK_NAMES[next_index]} wants" if next_index else _MENU_TEXT
        await self.client.press_and_wait(_HINT_KEY, _HINT_TEXT)
        self.page_indices = (index, next_index)
        self.may_be_in_menu = next_index == 0
        await self.client.send_keys("n")
        await self.client.wait_until(lambda: re.search(f"{expected_text}|again to skip", self.client.screen_text))
        await self.client.press_and_wait("" if expected_text in self.client.screen_text else "n", expected_text)
        self.page_indices = (next_index,)
        await self._enter_lesson()

    async def go_back(self) -> None:
        index = self.page_indices[0]
        if index > 0:
            self.page_indices = (index, index - 1)
            await self.client.press_and_wait("N", f"Page {_TASK_NAMES[index - 1]} wants")
            self.page_indices = (index - 1,)

    async def reload_page(self) -> None:
        await self.client.load_page()
        await self._enter_lesson()

    async def change_browser(self) -> None:
        new_client = WebTestClient(self.client.url, _TERMINAL_SIZE)
        try:
            assert await new_client.submit_resume_code(self.resume_code) == 200
            self.client, new_client = new_client, self.client
            await self.reload_page()
        finally:
            await new_client.close()

    async def reopen_lesson(self) -> None:
        """Leave the lesson, compare the grade in the menu with the model, and return."""
        assert self.pending_attempt is None
        self.may_be_in_menu = True
        await self.client.press_and_wait(LEAVE_LESSON_KEYS, _MENU_TEXT)
        match = _MENU_SUMMARY_PATTERN.search(self.client.screen_text)
        displayed_counts = (0, 0) if match is None else (int(match[1]), int(match[2] or 0))
        points = _compute_points(self.attempts)
        # A student copy cannot grade questions, so the screen counts them apart.
        ungraded_names = () if self.has_solutions else _QUESTION_NAMES
        solved_count = sum(points[name] for name in _TASK_NAMES if name not in ungraded_names)
        submitted_count = len({attempt.task_name for attempt in self.attempts}.intersection(ungraded_names))
        assert displayed_counts == (solved_count, submitted_count), (self.attempts, self.client.screen_text)
        await self._enter_lesson()

    def _predict_feedback(self, attempt: _Attempt) -> str:
        is_revealed = _Attempt(attempt.task_name, None) in self.attempts
        has_point = _compute_points(self.attempts)[attempt.task_name]
        if attempt.is_correct is None or (is_revealed and not has_point):
            return "Solution: "
        if attempt.task_name in _QUESTION_NAMES and not self.has_solutions:
            return "Submitted, not yet graded"
        return "✓ Right." if attempt.is_correct else "✗ Not yet."

    async def _enter_lesson(self) -> None:
        """Return from the menu if the student may be there, and check that the page is an expected one."""
        client = self.client
        await client.wait_until(lambda: _MENU_TEXT in client.screen_text or _PAGE_PATTERN.search(client.screen_text))
        if _MENU_TEXT in client.screen_text:
            assert self.may_be_in_menu, client.screen_text
            await client.load_page("lesson=model")
        await client.wait_for_text(" wants ", excluded_text=_MENU_TEXT)
        page_index = _TASK_NAMES.index(_PAGE_PATTERN.findall(client.screen_text)[0])
        assert page_index in self.page_indices, (self.page_indices, client.screen_text)
        self.page_indices = (page_index,)
        # The hint is processed after the server has stored that the lesson is open.
        await client.press_and_wait(_HINT_KEY, _HINT_TEXT)
        self.may_be_in_menu = False


class ClassSimulation:
    """Runs students against a real server, and raises `AssertionError` where it deviates from the model.

    Args:
        directory: An empty directory for the lesson, the submissions and the downloads.
        seed: Selects the actions and the kills. The interleaving of the processes is not reproducible.
        has_solutions: Whether the lesson is served with its solutions, or as a student copy.

    Attributes:
        event_counts: How often each action was confirmed, and each kind of kill and interruption occurred.
    """

    def __init__(self, directory: Path, seed: int, *, has_solutions: bool) -> None:
        self.event_counts: Counter[str] = Counter()
        self._rng = random.Random(seed)
        self._has_solutions = has_solutions
        self._lesson_path = directory / "model.tcnbr"
        self._submission_directory = directory / "submissions"
        self._download_directory = directory / "downloads"
        self._students: list[_Student] = []
        self._lesson_path.write_text(LESSON_TEXT, encoding="utf-8")
        self._download_directory.mkdir()

    async def run(self, kill_count: int, max_actions_per_kill: int) -> None:
        """Kill the server `kill_count` times, and audit every student's work after each restart."""
        try:
            for run_index in range(kill_count + 1):
                with self._start_server() as server:
                    if run_index == 0:
                        await self._register_students(server.url)
                    assert server.url == self._students[0].client.url
                    await self._audit_students()
                    if run_index < kill_count:
                        action_count = self._rng.randint(max_actions_per_kill // 2, max_actions_per_kill)
                        await self._act_until_killed(server, action_count)
                assert "Traceback" not in server.stderr_text, server.stderr_text
        finally:
            await asyncio.gather(*(student.client.close() for student in self._students))

    def _start_server(self) -> ServerProcess:
        options = ("--data", "example", "--scorer", "popular", "--collect", self._submission_directory, "--lesson")
        if self._has_solutions:
            return ServerProcess(*options, "model", command=("-c", _SERVE_AS_BUILT_IN, str(self._lesson_path)))
        return ServerProcess(*options, self._lesson_path)

    async def _register_students(self, url: str) -> None:
        for marker_budget, name in enumerate(_STUDENT_NAMES, _FIRST_MARKER_BUDGET):
            rng = random.Random(self._rng.random())
            client = WebTestClient(url, _TERMINAL_SIZE)
            self._students.append(_Student(name, marker_budget, client, rng, self._has_solutions))
        await asyncio.gather(*(student.register() for student in self._students))

    async def _act_until_killed(self, server: ServerProcess, action_count: int) -> None:
        final_event_count = self.event_counts.total() + action_count
        is_due = asyncio.Event()
        is_killed = False

        async def act_repeatedly(student: _Student) -> None:
            try:
                while not is_killed:
                    action_name = await student.perform_random_action()
                    self.event_counts[action_name] += 1
                    if self.event_counts.total() >= final_event_count:
                        is_due.set()
            except (WebTestError, aiohttp.ClientError, ConnectionError):
                if not is_killed:
                    raise

        async with asyncio.TaskGroup() as task_group:
            for student in self._students:
                task_group.create_task(act_repeatedly(student))
            await is_due.wait()
            # Without a delay, the kill directly follows a confirmation.
            await asyncio.sleep(self._rng.choice([0, self._rng.uniform(0, _MAX_KILL_DELAY_SECONDS)]))
            includes_workers = self._rng.random() < 0.5
            is_killed = True
            server.kill(includes_workers=includes_workers)
        self.event_counts["kill of all processes" if includes_workers else "kill of the server only"] += 1

    async def _audit_students(self) -> None:
        """Compare the files, the downloads and the screens with the model, and repeat each interrupted attempt."""
        submitted_points = self._grade_directory(self._submission_directory)
        await asyncio.gather(*(student.reload_page() for student in self._students))
        for student in self._students:
            script_text = await student.client.download_export(0)
            (self._download_directory / f"{student.marker_budget}.tcnbr").write_text(script_text, encoding="utf-8")
        assert self._grade_directory(self._download_directory) == submitted_points

        for student, points in zip(self._students, submitted_points, strict=True):
            attempt = student.pending_attempt
            possible_attempts = [student.attempts, student.attempts + ([] if attempt is None else [attempt])]
            assert points in map(_compute_points, possible_attempts), (points, student.attempts, attempt)
            if attempt is not None:
                self.event_counts["interrupted attempt"] += 1
                await student.make_attempt(attempt)
        await asyncio.gather(*(student.reopen_lesson() for student in self._students))

    def _grade_directory(self, directory: Path) -> list[dict[str, int]]:
        """Run `tcnbr-tui grade`, and return the points of each student, who must have exactly one row."""
        with redirect_stdout(io.StringIO()) as output:
            assert run_cli(["grade", str(self._lesson_path), str(directory), "--format", "json"]) == 0
        rows = json.loads(output.getvalue())
        assert len(rows) == len(self._students), rows
        scripts = [(directory / Path(row["file"]).name).read_text(encoding="utf-8") for row in rows]
        points_by_student = []
        for student in self._students:
            marker_line = f"\nbudget {student.marker_budget}\n"
            (row,) = (row for row, script in zip(rows, scripts, strict=True) if marker_line in script)
            points_by_student.append({name: row[name] for name in _TASK_NAMES})
        return points_by_student


def main() -> None:
    """Run a long simulation of each kind of lesson, and print what happened in it."""
    seed, kill_count = map(int, sys.argv[1:])
    for has_solutions in (True, False):
        with TemporaryDirectory() as directory:
            os.environ["TCNBR_HOME"] = directory
            simulation = ClassSimulation(Path(directory), seed, has_solutions=has_solutions)
            asyncio.run(simulation.run(kill_count, max_actions_per_kill=40))
        print(f"has_solutions={has_solutions}: {dict(simulation.event_counts)}", flush=True)


if __name__ == "__main__":
    main()
