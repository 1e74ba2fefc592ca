"""Tasks and questions: their syntax, answer matching, the app, the student copy and the handout."""

import json
import re
from contextlib import suppress
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tcnbr_tui import open_cart, open_store
from tcnbr_tui.errors import NotFoundError, ScriptError, UserError
from tcnbr_tui.lessons.feedback import GENERIC_FEEDBACK
from tcnbr_tui.lessons.loader import load_lesson
from tcnbr_tui.lessons.tasks import find_task_failure, format_expected_answer
from tcnbr_tui.scripting.fields import get_field_readers
from tcnbr_tui.scripting.instructions import Task
from tcnbr_tui.scripting.loader import parse_script
from tcnbr_tui.scripting.runner import execute_script
from tcnbr_tui.simulation.cart import LiveCart
from tcnbr_tui.simulation.commands import Step
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from testkit.app_driver import run_test_app

LESSON_PATH = Path("lesson.tcnbr")
LESSON_TEXT = """# A <b>tight</b> & "small" budget
# The answer is 283.
set scorer blend
user 01774054
trip 7
budget 500
note Look at <script>alert(1)</script> the list.
task tight Find a budget of at most 300 at which the list has ten products.
check budget <= 300
check list_length == 10
hint Screen 4 plots the budget.
hint Try again.
solution budget 283
ask cost What does the list cost at that budget?
answer list_total
expect list_total == 272
note It costs 272.
"""
FULL_POINTS = {"points": 2, "of": 2, "tight": 1, "cost": 1}
ZERO_POINTS = {"points": 0, "of": 2, "tight": 0, "cost": 0}

# Lines that form a valid lesson only in some orders.
ARBITRARY_LINES = st.sampled_from(
    [
        *("task a Do.", "task b Do.", "ask q Say.", "ask a Say.", "check k == 10", "check k == 3", "hint Look."),
        *("solution set k 3", "solution step", "solution task c Do.", "solution restart", "solution", "answer k"),
        *("answer 5%", "answer list", 'answer ""', "note Read.", "pause", "user #1", "trip 3", "step", "restart"),
        *("submit a", "show why", "format 1", "format 2", "undo", "set scorer popular"),
    ]
)
# Groups of lines that form a valid lesson in any order, once `{name}` is replaced by a unique task name.
VALID_BLOCKS = st.sampled_from(
    [
        "ask {name} Say.\nanswer k",
        "ask {name} Say.\nhint Look.\nanswer 5%",
        "ask {name} Say.\nanswer list",
        "ask {name} Say.\nanswer optimal",
        "ask {name} Say.\nanswer recall",
        'ask {name} Say.\nanswer "budget"',
        "ask {name} Say.",
        "task {name} Do.\ncheck k == 3\nsolution set k 3",
        *("note Read.", "pause", "trip 3", "show why", "set k 5", "set scorer popular"),
    ]
)
TYPED_ANSWERS = st.text("0123456789.,-%e $", max_size=8) | st.text(max_size=4)


class HtmlCollector(HTMLParser):
    """Collects the start tags, with their attributes, and the text nodes of a document."""

    def __init__(self):
        super().__init__()
        self.elements = []
        self.texts = []

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LESSON_PATH.write_text(LESSON_TEXT)


@pytest.fixture(scope="module")
def example_engine():
    return Engine(open_store("example"))


def run_lesson_app(path=LESSON_PATH):
    return run_test_app(None, None, None, (80, 24), load_lesson(str(path), Settings(), {}))


def grade_submission(cli, path):
    (row,) = json.loads(cli("grade", LESSON_PATH, path, "--format", "json").stdout)
    return {column: row[column] for column in FULL_POINTS}


def verify_lesson(engine, lines, typed_answer):
    """Load and execute a lesson, asserting that each question accepts its expected answer. Return the task names."""
    text = "\n".join(["data example", "set scorer blend", "user #1", *lines])
    lesson = load_lesson(str(LESSON_PATH), Settings(), {}, text)
    assert [line for page in lesson.pages for line in page] == list(lesson.script.lines)

    cart = LiveCart(engine, lesson.script.settings)
    task_names = []
    for event in execute_script(lesson.script.lines, cart):
        if not isinstance(event, Task):
            continue
        task_names.append(event.name)
        if not event.checks:
            expected_answer = format_expected_answer(event, engine, cart.state)
            assert find_task_failure(event, engine, cart.state, expected_answer or "") is None
            failure = find_task_failure(event, engine, cart.state, typed_answer)
            assert failure is None or "answer" in failure
    return task_names


@pytest.mark.slow
async def test_task_flow_with_hints_and_retries_earns_full_points(cli):
    async with run_lesson_app() as driver:
        await driver.press_keys("y")
        assert "Not yet. The budget is 500, and should be at most 300." in driver.screen_text
        await driver.press_keys("H")
        assert "Hint: Screen 4" in driver.screen_text
        await driver.press_keys("H", "c", "1", "enter", "b", *"290", "enter", "y")
        assert "This is for customer" in driver.screen_text

        # The next page builds on the student's own budget, and so has a different answer.
        await driver.press_keys("u", "u", "b", *"260", "enter", "n")
        assert (driver.state.budget, driver.app.lessons.page.number) == (260, 2)
        await driver.press_keys("y", *"272", "enter")
        assert "“272” is not the answer" in driver.screen_text
        await driver.press_keys("y", *str(driver.state.listing.cost), "enter")
        assert "✓ Right." in driver.screen_text

        await driver.press_keys("n")
        assert (driver.state.budget, driver.message) == (283, "")
        await driver.press_keys("N")
        assert driver.state.budget == 260
        assert f"You answered “{driver.state.listing.cost}”" in driver.screen_text
        await driver.press_keys("N", "n", "n", "e", "enter", "enter", "n")
        assert "2 of 2 tasks passed." in driver.message
    (autosave_path,) = driver.autosave_paths
    assert grade_submission(cli, autosave_path) == FULL_POINTS
    assert grade_submission(cli, "cart.tcnbr") == FULL_POINTS
    assert cli("replay", "--script", "cart.tcnbr").returncode == 0


@pytest.mark.slow
def test_recording_with_restart_replays_identically_with_and_without_ui(cli):
    Path("recording").write_text("set k 2\nuser 12345\nset k 5\nsubmit a 1\nrestart\nuser 1\nexpect k == 2\nstep")
    plain_result = cli("replay", "--script", "recording", "--format", "jsonl")
    ui_result = cli("replay", "--script", "recording", "--format", "jsonl", "--ui")
    assert plain_result.returncode == 0
    assert len(plain_result.stdout.splitlines()) == 4
    assert plain_result.stdout == ui_result.stdout


@pytest.mark.slow
async def test_skip_needs_confirmation_and_revealed_solution_earns_no_points(cli):
    async with run_lesson_app() as driver:
        await driver.press_keys("n")
        assert "again to skip" in driver.screen_text
        assert driver.app.lessons.page.number == 1
        await driver.press_keys("plus", "S", "y")
        assert driver.state.budget == 283
        await driver.press_keys("n", "N", "y", "n", "S")
        assert "Solution: 272" in driver.screen_text
        await driver.press_keys("e", "enter", "enter")
    assert grade_submission(cli, "cart.tcnbr") == ZERO_POINTS


@pytest.mark.slow
async def test_student_copy_omits_solutions_and_produces_gradable_recording(cli):
    assert cli("lesson", LESSON_PATH, "--student-copy", "copy.tcnbr").returncode == 0
    assert not re.search("283|list_total|solution|answer", Path("copy.tcnbr").read_text())
    async with run_lesson_app("copy.tcnbr") as driver:
        await driver.press_keys("S")
        assert "no solutions" in driver.message
        await driver.press_keys("b", *"283", "enter", "n", "y", *"NT272", "enter")
        assert "Submitted, not yet graded" in driver.screen_text
        await driver.press_keys("n", "n")
        assert "1 of 2 tasks passed and 1 answer submitted but not yet graded" in driver.message
    autosave_path = driver.autosave_paths[0]
    assert grade_submission(cli, autosave_path) == FULL_POINTS
    assert "not a student copy" in cli("grade", "copy.tcnbr", autosave_path).stderr


@pytest.mark.parametrize("flag", ["--student-copy", "--handout"])
def test_lesson_output_overwrites_neither_existing_file_nor_lesson(cli, flag):
    Path("existing").write_text("original content")
    assert "already exists" in cli("lesson", LESSON_PATH, flag, "existing").stderr
    assert "the lesson itself" in cli("lesson", LESSON_PATH, flag, LESSON_PATH, "--overwrite").stderr
    assert Path("existing").read_text() == "original content"
    assert LESSON_PATH.read_text() == LESSON_TEXT


@pytest.mark.slow
def test_handout_is_self_contained_and_escapes_lesson_text(cli):
    assert cli("lesson", LESSON_PATH, "--handout", "page.html").returncode == 0
    html = Path("page.html").read_text(encoding="utf-8")
    document = HtmlCollector()
    document.feed(html)

    expected_texts = {'A <b>tight</b> & "small" budget', "Look at <script>alert(1)</script> the list.", "Recommended"}
    assert expected_texts <= {text.strip() for text in document.texts}
    tags = [tag for tag, _ in document.elements]
    assert "script" not in tags
    assert tags.count("section") == 3
    assert [tag for tag, attributes in document.elements if {"src", "href"} & attributes.keys()] == []
    assert re.findall(r"url\((?!#)", html) == []
    # Text nodes with a brace are style sheets, whose class names contain arbitrary digits.
    assert not any("283" in text for text in document.texts if "{" not in text)


@pytest.mark.slow
async def test_lesson_progress_persists_and_resumes_at_saved_page(ta_feng, cli):
    async with run_test_app(ta_feng) as driver:
        await driver.press_keys("l", "enter", *"nnnnnn", *["space"] * 5, "n")
        await driver.press_keys("l", "enter", "n")
        await driver.press_keys("escape", "down", "enter")
    finished_row, started_row, unopened_row = cli("lesson").stdout.splitlines()[:3]
    assert "✓ done, 1 of 1 solved" in finished_row
    assert "at page 2, 0 of 3 solved" in started_row
    assert "solved" not in unopened_row
    async with run_test_app(ta_feng) as driver:
        await driver.press_keys("l", "enter")
        assert "The problem, by hand · 2 of" in driver.screen_text


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ("check k == 1", "line 1: check belongs directly under"),
        ("task a Do.\ncheck k == 1\nanswer 3", "line 3: answer belongs directly under an ask"),
        ("task a Do.\nhint No check.", "needs a check"),
        ("ask a What?\nask a Again?", "line 2: The task name a is reserved or already in use"),
        ("ask points What?", "The task name points is reserved or already in use"),
        ("ask a What?\nsolution note Hello", "solution takes a line that acts on the cart"),
        ("ask a What?\nsolution budgte 5", "line 2: There is no command"),
        ("task a", "Expected syntax: task NAME TEXT"),
    ],
)
def test_parse_script_with_invalid_task_names_error(text, expected_error):
    with pytest.raises(ScriptError, match=expected_error):
        parse_script(text, "lesson")


def test_headless_lesson_rejects_incorrect_solution_and_solution_that_loads_code(cli):
    LESSON_PATH.write_text(LESSON_TEXT.replace("budget 283", "budget 400"))
    assert "line 9: Expected budget <= 300" in cli("lesson", LESSON_PATH, "--headless").stderr
    LESSON_PATH.write_text(LESSON_TEXT.replace("budget 283", "set solver os:getcwd"))
    assert "may not load code" in cli("lesson", LESSON_PATH, "--headless").stderr


@pytest.mark.parametrize(
    ("expected_answer", "correct_inputs", "incorrect_inputs"),
    [
        ("budget", ["1039", "1,039", "NT$ 1,039", "1039.0"], ["1040", "1.039", "", "many"]),
        ("recall", ["0.86", "86%", "85.7 %", "0,857", ".857", "86", "86 percent"], ["1", "0.9", "0.86%", "0.85"]),
        ("list_length", ["10", "10 products", "ten"], ["1", "10.4", "1 0", "1000", "10 percent"]),
        ("optimal", ["yes", "True", "Y"], ["no", "1"]),
        ("3.18", ["3.18", "$3.18", "3,18", "3.181"], ["3.2", "318"]),
        ("28%", ["28%", "0.28", "28.3%", "28", "28 percent", "28 per cent", "２８％"], ["29%", "29", "0.28%", "2800"]),
        ("precision", ["60", "60 percent", "0.6"], ["6", "0.6 percent"]),
        ("lower", ["Lower", " lower. ", "it is lower"], ["higher", "low", "higher or lower", "not lower"]),
        ('"budget"', ["Budget"], ["1039"]),
        ("no", ["No", "false"], ["yes"]),
        ("4713080626225", ["4713080626225", "bazok-3"], ["Bazok-2"]),
    ],
)
def test_find_task_failure_accepts_only_equivalent_answers(ta_feng, expected_answer, correct_inputs, incorrect_inputs):
    cart = open_cart(ta_feng, "01397208", 7, scorer="blend", budget=1039)
    (line,) = parse_script(f"ask q What?\nanswer {expected_answer}", "lesson")
    accepted_inputs = [
        answer
        for answer in correct_inputs + incorrect_inputs
        if find_task_failure(line.instruction, cart.engine, cart.state, answer) is None
    ]
    assert accepted_inputs == correct_inputs


@pytest.mark.parametrize("field", get_field_readers())
def test_failed_check_feedback_has_no_script_name(example_engine, field):
    cart = open_cart(example_engine.store, "#1", 3, scorer="personal")
    cart.apply(Step())
    feedback_lines = []
    for comparison in ("== 123456", "== true", "== false", "> true_cost", "< list_total", "has P0807"):
        with suppress(ScriptError, NotFoundError):
            (line,) = parse_script(f"task a Do.\ncheck {field} {comparison}", "lesson")
            feedback_lines.append(find_task_failure(line.instruction, cart.engine, cart.state) or "")
    assert any(feedback_lines)
    assert GENERIC_FEEDBACK not in feedback_lines
    assert not re.search(r"_|\b(null|None|True|False|room|phr)\b", " ".join(feedback_lines))


def test_percentage_answer_is_accepted_as_the_screen_rounds_it(ta_feng):
    cart = open_cart(ta_feng, "01805840", 10, scorer="blend", k=1)
    (line,) = parse_script("ask q What?\nanswer recall", "lesson")
    assert format_expected_answer(line.instruction, cart.engine, cart.state) == "14.29%"
    assert find_task_failure(line.instruction, cart.engine, cart.state, "14") is None
    assert find_task_failure(line.instruction, cart.engine, cart.state, "15") is not None


@pytest.mark.slow
async def test_dialog_over_lesson_shows_task_text():
    async with run_lesson_app() as driver:
        for key in "sac":
            await driver.press_keys(key)
            assert driver.app.screen.is_modal
            assert "Task: Find a budget of at most 300" in driver.screen_text, key
            await driver.press_keys("escape")


@given(blocks=st.lists(VALID_BLOCKS, max_size=6), typed_answer=TYPED_ANSWERS)
@example(blocks=["ask {name} Say.\nanswer k", "task {name} Do.\ncheck k == 3\nsolution set k 3"], typed_answer="")
def test_valid_lesson_loads_and_accepts_its_expected_answers(example_engine, blocks, typed_answer):
    lines = [block.format(name=f"t{index}") for index, block in enumerate(blocks)]
    expected_task_names = [f"t{index}" for index, block in enumerate(blocks) if "{name}" in block]
    assert verify_lesson(example_engine, lines, typed_answer) == expected_task_names


@pytest.mark.slow
@settings(max_examples=300)
@given(lines=st.lists(ARBITRARY_LINES, max_size=8), typed_answer=TYPED_ANSWERS, must_succeed=st.just(False))
@example(lines=["ask q Say.", "answer list", "step", "ask a Say.", "answer 5%"], typed_answer="5", must_succeed=True)
@example(lines=["format 1", "task a Do.", "check k == 3", "solution set k 3"], typed_answer="", must_succeed=True)
def test_arbitrary_lesson_raises_user_error_or_accepts_its_expected_answers(
    example_engine, lines, typed_answer, must_succeed
):
    try:
        verify_lesson(example_engine, lines, typed_answer)
    except UserError:
        if must_succeed:
            raise
