"""`tcnbr-tui grade` and the grader, on valid, malformed and untrusted submissions."""

import csv
import io
import json
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import example, given, reject
from hypothesis import strategies as st

from tcnbr_tui import open_cart, run_script
from tcnbr_tui.errors import UserError
from tcnbr_tui.lessons.caching_engine import CachingEngine
from tcnbr_tui.lessons.catalog import list_built_in_lessons
from tcnbr_tui.lessons.grading import Grader, Outcome
from tcnbr_tui.lessons.loader import load_lesson
from tcnbr_tui.lessons.submissions import Submission, SubmittedFile, grade_submission
from tcnbr_tui.scripting.loader import RESERVED_TASK_NAMES
from tcnbr_tui.scripting.parser import GRAMMAR
from tcnbr_tui.simulation.cart import LiveCart
from tcnbr_tui.simulation.commands import Accept, Open, Set, Step, Undo
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings

HOMEWORK_PATH = Path(__file__).parents[2] / "docs" / "homework.tcnbr"
LESSON_PATHS = list_built_in_lessons() | {"homework": HOMEWORK_PATH}
FIXTURE_DIRECTORY = Path(__file__).parent / "a4a2b74"
SUBMISSION_DIRECTORY = Path("submissions")

# By lesson and task: a plausible incorrect script or, for a question, a correct and an incorrect answer.
ATTEMPTS = {
    "tour": {"finish": "step 4"},
    "by-hand": {"best": "choose P0401\nchoose P0107", "left": ("3.18", "182.9"), "richer": "budget 8"},
    "top-k": {"tight": "budget 100", "fitting": ("28%", "100%")},
    "paper": {"lower": ("lower", "higher"), "better": "set scorer blend\nset candidates all\nset value score"},
    "greedy": {"ratio": ("23", "123.5"), "enough": "budget 500"},
    "solvers": {
        "greedy": ("199.6", "256.9"),
        "ratio": ("1.33", "3.67"),
        "useless": ("x4", "x2"),
        "proof": ("x1", "x3"),
        "fair": "budget 5.2",
    },
    "swap": {"mend": "budget 2000"},
    "deletes": {"detour": "add P0501\ndelete P0501", "doubt": "add P0501\ndelete P0501\nstep"},
    "metrics": {"precise": "set k 3"},
    "repeats": {"again": ("1", "4"), "own": "set scorer personal-popular"},
    "budget": {"least": "budget 350"},
    "leak": {"guess": "add Fegam-11", "honest": ("mean", "true-cost")},
    "margin": {"wanted": "set min-margin none"},
    "ab-test": {"margin": ("no", "yes"), "doubt": "set forget-rate 0.5", "reversed": ("lower", "higher")},
    "homework": {"tight": "budget 150", "count": ("7", "10"), "beat": "choose Slozo-22", "blame": ("scorer", "budget")},
}
NON_COMMAND_VERBS = ("", "#", "note", "pause", "show", "expect", "check", "hint", "answer")

# Fragments of a submission for the homework.
OPEN_TRIP = "user 01805840\ntrip 10\n"
HEADER = "format 2\ndata ta-feng\nset scorer blend\n" + OPEN_TRIP
PASS_TIGHT = "budget 120\nsubmit tight\n"
PASS_COUNT = "submit count 7\n"

# By case name: the content of the submission, the expected points, and text expected in the note.
SUBMISSION_CASES = {
    "valid": (HEADER + PASS_TIGHT + PASS_COUNT, 2, ""),
    "retried": (HEADER + "budget 100\nsubmit tight\n" + PASS_TIGHT + "submit count 3\n" + PASS_COUNT, 2, ""),
    "enumerated answers": (HEADER + PASS_TIGHT + "".join(f"submit count {count}\n" for count in range(11)), 1, ""),
    "undone": (HEADER + "budget 120\nundo\nsubmit tight\n", 0, ""),
    "restarted": (HEADER + PASS_TIGHT + "set k 1\nrestart\n" + OPEN_TRIP + "budget 120\n" + PASS_COUNT, 2, ""),
    "BOM and CRLF": ("\ufeff" + (HEADER + PASS_TIGHT + PASS_COUNT).replace("\n", "\r\n"), 2, ""),
    "empty": ("", 0, "empty"),
    "no submit": (HEADER, 0, "Nothing was submitted"),
    "truncated verb": (HEADER + PASS_TIGHT + "subm", 1, "Line 8: There is no command"),
    "truncated UTF-8": ((HEADER + PASS_TIGHT + "add 牛").encode()[:-1], 1, "No product has the ID"),
    "binary": (bytes(range(256)), 0, "not a recording"),
    "invalid command": (HEADER + PASS_TIGHT + "delete 4710088433305\n" + PASS_COUNT, 1, "is not in the cart"),
    "restart after invalid command": (
        HEADER + "delete 4710088433305\nsubmit tight\nrestart\n" + OPEN_TRIP + PASS_TIGHT,
        1,
        "is not in the cart",
    ),
    "budget reset after task": (HEADER + PASS_TIGHT + "budget 214\n" + PASS_COUNT, 2, ""),
    "answer for the reset budget": (HEADER + PASS_TIGHT + "budget 214\nsubmit count 10\n", 1, ""),
    "skipped task": (HEADER + "budget 0\nsubmit count 0\n", 0, ""),
    "solution seen first": (HEADER + "reveal tight\nrestart\n" + OPEN_TRIP + PASS_TIGHT, 0, "solution of tight"),
    "solution seen later": (HEADER + PASS_TIGHT + PASS_COUNT + "reveal tight\nreveal count\nsubmit count 1\n", 2, ""),
    "budget class": (HEADER + "budget canary:Code\n" + PASS_TIGHT, 0, "loads no code or file"),
    "shopper class": ("set shopper canary:Code\n" + HEADER + PASS_TIGHT, 0, "loads no code or file"),
    "constraint class": (HEADER + "set constraint canary:Code\n" + PASS_TIGHT, 0, "loads no code or file"),
    "wrong customer": (
        HEADER.replace(OPEN_TRIP, "user 01397208\ntrip 7\n") + PASS_TIGHT + PASS_COUNT,
        0,
        "another customer",
    ),
    "wrong trip": (HEADER.replace("trip 10", "trip 9") + PASS_TIGHT + PASS_COUNT, 0, "another customer or trip"),
    "unknown task": (HEADER + "submit =cmd|x\n", 0, "=cmd|x is not in this lesson"),
    "scorer class": (HEADER + PASS_TIGHT + "set scorer canary:Code\n" + PASS_COUNT, 1, "loads no code or file"),
    "solver class": ("set solver canary:Code\n" + HEADER + PASS_TIGHT, 0, "loads no code or file"),
    "score file": (HEADER + "set scorer ./scores.csv\n" + PASS_TIGHT, 0, "loads no code or file"),
    "data file": (HEADER.replace("ta-feng", "scores.csv") + "screenshot out.svg\n" + PASS_TIGHT + PASS_COUNT, 2, ""),
    "redefined task": (
        HEADER + "task tight Mine.\ncheck k == 10\nsolution set solver canary:Code\nsubmit tight\n",
        0,
        "",
    ),
}

RESTART = "restart\n" + OPEN_TRIP.rstrip()
PLAUSIBLE_LINES = st.sampled_from(
    [
        *("budget 120", "budget 100", "budget none", "step", "accept 1", "dismiss 1", "undo", "redo", "set k 3"),
        *("set k 10", "mode swap", "trip 9", "trip 10", "submit tight", "submit tight", RESTART),
    ]
)
TOKENS = st.sampled_from(
    [*GRAMMAR, *Settings.get_options(), *ATTEMPTS["homework"], "7", "-1", "1e999", "a:B", "out.svg", '"']
)
ARBITRARY_LINES = st.builds(
    lambda verb, arguments: " ".join([verb, *arguments]),
    st.sampled_from(list(GRAMMAR)),
    st.lists(TOKENS | st.text(max_size=3), max_size=3),
)


@dataclass
class TaskScript:
    """The commands that a lesson runs before a task, and the commands of that task's solution."""

    setup_lines: list[str]
    solution_lines: list[str] = field(default_factory=list)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SUBMISSION_DIRECTORY.mkdir()


@pytest.fixture(scope="module")
def grader(ta_feng):
    return Grader(load_lesson(str(HOMEWORK_PATH), Settings(), {}), Engine(ta_feng))


def grade_directory(cli, lesson_path):
    """Return the rows of the grade table by file name."""
    result = cli("grade", lesson_path, SUBMISSION_DIRECTORY, "--format", "json")
    assert result.returncode == 0, result.stderr
    return {Path(row["file"]).name: row for row in json.loads(result.stdout)}


def extract_task_scripts(lesson_text):
    """Return a TaskScript by task name, without using the parser under test."""
    command_lines = []
    task_scripts = {}
    for line in lesson_text.splitlines():
        verb, _, arguments = line.partition(" ")
        if verb in ("task", "ask"):
            task_name = arguments.split()[0]
            task_scripts[task_name] = TaskScript(setup_lines=list(command_lines))
        elif verb == "solution":
            task_scripts[task_name].solution_lines.append(arguments)
            command_lines.append(arguments)
        elif verb not in NON_COMMAND_VERBS:
            command_lines.append(line)
    return task_scripts


def is_tight_task_met(state):
    hit_count = len(state.trip.receipt_products.intersection(state.opening_products))
    return (state.trip.number, state.budget, state.k, len(state.add_outcomes)) == (10, 120, 10, 0) and hit_count >= 4


def is_tight_task_passed(grader, text):
    return grader.grade_recording(text).results["tight"].outcome is Outcome.PASSED


def replay_tight_task(store, lines):
    """Return whether any `submit tight` in `lines` meets the task, using only the public API."""
    is_passed = False
    for line in [RESTART, *lines]:
        if line == RESTART:
            cart = open_cart(store, "01805840", 10, scorer="blend")
        elif line == "submit tight":
            is_passed = is_passed or is_tight_task_met(cart.state)
        else:
            run_script(cart, line)
    return is_passed


@pytest.mark.slow
@pytest.mark.parametrize("lesson_name", LESSON_PATHS)
def test_grade_passes_solution_and_fails_incorrect_or_empty_attempt(cli, lesson_name):
    task_scripts = extract_task_scripts(LESSON_PATHS[lesson_name].read_text(encoding="utf-8"))
    assert task_scripts.keys() == ATTEMPTS[lesson_name].keys()
    expected_points = {}
    for task_name, task_script in task_scripts.items():
        attempt = ATTEMPTS[lesson_name][task_name]
        if isinstance(attempt, tuple):
            endings = [f"submit {task_name} {answer}" for answer in (*attempt, "")]
        else:
            solution = "\n".join(task_script.solution_lines)
            endings = [f"{commands}\nsubmit {task_name}" for commands in (solution, attempt, "")]
        for variant, ending in zip(("correct", "incorrect", "empty"), endings, strict=True):
            path = SUBMISSION_DIRECTORY / f"{task_name}-{variant}"
            path.write_text("\n".join([*task_script.setup_lines, ending]), encoding="utf-8")
            expected_points[path.name] = int(variant == "correct")

    rows = grade_directory(cli, LESSON_PATHS[lesson_name])
    assert {file_name: row["points"] for file_name, row in rows.items()} == expected_points
    assert {row["note"] for row in rows.values()} == {""}


@pytest.mark.slow
def test_grade_scores_varied_submissions_without_loading_or_writing_files(cli):
    Path("canary.py").write_text("open('canary-imported', 'w')")
    Path("scores.csv").write_text("customer,product,score\n01805840,4710088433305,1\n")
    for copy_index in range(2):
        for case_name, (content, _, _) in SUBMISSION_CASES.items():
            content_bytes = content if isinstance(content, bytes) else content.encode()
            (SUBMISSION_DIRECTORY / f"{copy_index} {case_name}").write_bytes(content_bytes)
    initial_paths = sorted(Path().rglob("*"))

    rows = grade_directory(cli, HOMEWORK_PATH)
    assert len(rows) == 2 * len(SUBMISSION_CASES)
    for file_name, row in rows.items():
        _, expected_points, expected_note = SUBMISSION_CASES[file_name.partition(" ")[2]]
        assert (row["points"], row["of"]) == (expected_points, 4), row
        assert expected_note in row["note"], row
        assert bool(row["note"]) == bool(expected_note), row
    assert sorted(Path().rglob("*")) == initial_paths
    assert "canary" not in sys.modules


@pytest.mark.slow
@given(trailing_lines=st.lists(PLAUSIBLE_LINES | ARBITRARY_LINES, max_size=6), trailing_bytes=st.binary(max_size=4))
def test_grader_keeps_earned_point_and_writes_nothing_for_any_suffix(grader, trailing_lines, trailing_bytes):
    text = HEADER + PASS_TIGHT + "".join(f"{line}\n" for line in trailing_lines)
    content = text.encode(errors="replace") + trailing_bytes
    assert is_tight_task_passed(grader, content.decode(errors="replace"))
    assert sorted(Path().rglob("*")) == [SUBMISSION_DIRECTORY]


@pytest.mark.slow
@given(lines=st.lists(PLAUSIBLE_LINES, max_size=10), expected_pass=st.none())
@example(lines=["budget 120", "submit tight"], expected_pass=True)
@example(lines=["set k 3", RESTART, "budget 120", "submit tight", "budget 100", "submit tight"], expected_pass=True)
@example(lines=["budget 120", "step", "submit tight"], expected_pass=False)
def test_grader_agrees_with_reference_replay(grader, ta_feng, lines, expected_pass):
    """The explicit examples fix the outcome, so that the test fails if both sides reject every input."""
    try:
        is_passed_by_reference = replay_tight_task(ta_feng, lines)
    except UserError:
        assert expected_pass is None
        # The grader may drop an invalid line that a later restart makes irrelevant.
        reject()
    assert is_tight_task_passed(grader, HEADER + "\n".join(lines)) == is_passed_by_reference
    assert expected_pass in (None, is_passed_by_reference)


@pytest.mark.parametrize("shopper", ["replay", "reactive"])
def test_caching_engine_solves_equal_carts_once_and_matches_plain_engine(ta_feng, monkeypatch, shopper):
    settings = Settings().replace_values({"scorer": "blend", "shopper": shopper})
    engine = Engine(ta_feng)
    caching_engine = CachingEngine(engine)

    def replay_commands(replay_engine, *commands):
        cart = LiveCart(replay_engine, settings)
        return [cart.apply(command) for command in (Open("01805840", 10), *commands)]

    commands = [Set("budget", "120"), Step(), Undo(), Accept(1), Step()]
    expected_states = replay_commands(engine, *commands)
    assert replay_commands(caching_engine, *commands) == expected_states
    replay_commands(caching_engine, Set("budget", "100"), Set("budget", "120"))
    monkeypatch.setattr(engine, "apply", None)
    assert replay_commands(caching_engine, Set("budget", "100"), *commands)[2:] == expected_states[1:]


def test_grade_row_fixed_columns_are_reserved_task_names(grader):
    row = grade_submission(Submission("Ann", (SubmittedFile("a", Path("a"), lambda: ""),)), grader)
    assert [column for column in row if column not in ATTEMPTS["homework"]] == list(RESERVED_TASK_NAMES)


def test_grade_recording_past_timeout_stops_with_note(grader):
    grade = grader.grade_recording(HEADER + PASS_TIGHT, timeout=-1)
    assert grade.points == 0
    assert "timeout" in grade.notes[0]


@pytest.mark.parametrize(
    ("commands", "expected_points"),
    [
        ("set k 3\nsubmit short\nset k 5\nsubmit length 5", 2),
        ("set k 3\nsubmit short\nset k 5\nsubmit length 3", 2),
        ("set k 3\nsubmit short\nset k 7\nsubmit length 7", 1),
        ("set k 3\nsubmit short\nset k 2\nsubmit short\nset k 5\nsubmit length 3", 1),
        ("set k 3\nset k 5\nsubmit length 3", 0),
    ],
)
def test_field_answer_and_its_checks_are_judged_on_one_cart(ta_feng, commands, expected_points):
    text = HEADER + "task short Do.\ncheck k <= 3\nask length Say.\ncheck k <= 5\nanswer k"
    grader = Grader(load_lesson(str(HOMEWORK_PATH), Settings(), {}, text), Engine(ta_feng))
    assert grader.grade_recording(HEADER + commands).points == expected_points


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lesson", "submissions"),
    [
        (FIXTURE_DIRECTORY / "homework.tcnbr", "homework"),
        (HOMEWORK_PATH, "homework"),
        *((name, f"built-in/{name}") for name in ("tour", "by-hand", "swap", "deletes")),
    ],
)
def test_grade_of_submissions_from_a4a2b74_is_unchanged(cli, monkeypatch, lesson, submissions):
    """The app of that release wrote the submissions, and its `grade` wrote the CSV files."""
    monkeypatch.chdir(FIXTURE_DIRECTORY)
    expected_rows = list(csv.DictReader(Path(f"{submissions}.csv").read_text().splitlines()))
    result = cli("grade", lesson, *(row["file"] for row in expected_rows), "--format", "csv")
    for row, expected_row in zip(csv.DictReader(result.stdout.splitlines()), expected_rows, strict=True):
        path = Path(expected_row["file"])
        assert row == expected_row | {"student": path.stem, "file": str(path)}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not allow these file names.")
def test_grade_table_escapes_formulas_markup_and_control_characters(cli):
    file_names = ['=SUM(A1), "Ann"', "[bold]\x1b[31m牛"]
    for file_name in file_names:
        Path(file_name).write_text(HEADER + PASS_TIGHT)
    header, *rows = csv.reader(io.StringIO(cli("grade", HOMEWORK_PATH, *file_names, "--format", "csv").stdout))
    assert header == ["student", "file", "points", "of", "tight", "count", "beat", "blame", "note"]
    assert [row[0] for row in rows] == [row[1] for row in rows] == ["'" + file_names[0], file_names[1]]
    assert re.search(r"\[bold\]\\x1b\[31m牛 +1 +4", cli("grade", HOMEWORK_PATH, *file_names).stdout)


@pytest.mark.parametrize(
    ("path", "expected_error"), [(SUBMISSION_DIRECTORY, "no submissions"), ("missing", "no file or directory")]
)
def test_grade_without_submissions_fails(cli, path, expected_error):
    result = cli("grade", "top-k", path)
    assert result.returncode == 2
    assert expected_error in result.stderr
