"""How failed assertions are reported, and the assertions on product lists, errors and the screen."""

import pickle
import traceback

import pytest

from tcnbr_tui import ExpectationError, open_cart, replay_script, run_script
from tcnbr_tui.errors import CommandError, NotFoundError
from testkit.stores import make_store

EXAMPLE_HEADER = "format 3\ndata example\nset scorer blend\nuser #1\ntrip 3\n"


@pytest.fixture
def cart():
    """A cart whose list is tea, milk, and whose budget excludes the steak."""
    purchases = [(0, "c", "tea"), (0, "c", "milk"), (0, "c", "steak"), (1, "c", "tea")]
    store = make_store(purchases, {"tea": 3, "milk": 2, "steak": 20})
    return open_cart(store, "c", "next", scorer="personal", budget=10)


def get_failure_lines(cart, script):
    with pytest.raises(ExpectationError) as exception_info:
        run_script(cart, script)
    return str(exception_info.value).splitlines()


def test_run_script_reports_every_failure_and_continues(cart):
    script = "expect budget == 9\nadd steak\nexpect list_total <= room\nexpect k == 10\nexpect hit == true"
    assert get_failure_lines(cart, script) == [
        "script, line 1: Expected budget == 9, but it is 10.",
        "script, line 3: Expected list_total <= room, but list_total is 0 and room is -10.",
        "script, line 5: Expected hit == true, but it is false.",
    ]


def test_run_script_with_invalid_line_after_failure_reports_both(cart):
    assert get_failure_lines(cart, "expect k == 1\ndelete tea\nexpect k == 2") == [
        "script, line 1: Expected k == 1, but it is 10.",
        "script, line 2: tea is not in the cart. The script stopped there.",
    ]


@pytest.mark.parametrize(
    ("comparison", "expected_diff"),
    [
        ("== tea steak", ["- expected: #2 steak at 20", "+ actual: #2 milk at 2"]),
        ("== milk tea", ["- expected: #2 tea at 3", "+ actual: #1 tea at 3"]),
        ("== tea", ["+ actual: #2 milk at 2"]),
        ("!= tea milk", []),
        ("has steak", ["- expected: #3 steak at 20"]),
        ("lacks tea", ["+ actual: #1 tea at 3"]),
    ],
)
def test_expect_list_failure_has_diff_with_prices(cart, comparison, expected_diff):
    summary, *diff = get_failure_lines(cart, f"expect list == tea milk\nexpect list {comparison}")
    assert summary == f"script, line 2: Expected list {comparison}, but it is tea milk."
    assert [line.strip() for line in diff] == expected_diff


def test_expectation_error_is_assertion_error_without_internal_frames(cart):
    with pytest.raises(AssertionError) as exception_info:
        run_script(cart, "expect k == 1")
    error = exception_info.value
    assert [frame.name for frame in traceback.extract_tb(error.__traceback__)][1:] == ["run_script"]
    assert error.__context__ is None
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_failure_escapes_control_characters(cart):
    (line,) = get_failure_lines(cart, r'expect customer == "a\n\u001b[2J"')
    assert r"a\n\x1b[2J" in line


@pytest.mark.parametrize(
    ("line", "expected_finding"),
    [("add tea", "the next line raised none"), ("undo", "the error is 'There is nothing to undo.'")],
)
def test_expect_error_fails_without_matching_error(cart, line, expected_finding):
    failure_lines = get_failure_lines(cart, f'expect error "line 2"\n{line}')
    assert failure_lines == [f'script, line 1: Expected error "line 2", but {expected_finding}.']


def test_expect_error_covers_only_next_line(cart):
    with pytest.raises(CommandError, match="line 3"):
        run_script(cart, 'expect error "nothing to undo"\nundo\nundo')


def test_duplicate_product_name_raises(tmp_path):
    path = tmp_path / "shop.csv"
    path.write_text("date,customer,product,name,price\n2024-01-01,c,A,Tea,1\n2024-01-02,c,B,Tea,2\n")
    with pytest.raises(NotFoundError, match="2 products"):
        replay_script('user c\nadd "Tea"', data=path, scorer="personal")


def test_expect_screen_without_ui_is_skipped_with_message(cli, tmp_path):
    (tmp_path / "cart.tcnbr").write_text(f'{EXAMPLE_HEADER}expect screen has "absent text"')
    result = cli("replay", "--script", tmp_path / "cart.tcnbr")
    assert result.returncode == 0
    assert "line 6: Skipped expect screen" in result.stderr


@pytest.mark.slow
def test_expect_screen_with_ui_reads_current_screen(cli, tmp_path):
    lines = [
        'expect screen has "C001"',
        'expect screen has "absent text"',
        'expect error "nothing to redo"',
        "redo",
        "budget 4321",
        'expect screen lacks "4,321"',
        'expect screen lacks "absent text"',
    ]
    (tmp_path / "cart.tcnbr").write_text(EXAMPLE_HEADER + "\n".join(lines))
    result = cli("replay", "--script", tmp_path / "cart.tcnbr", "--ui")
    assert result.returncode == 1
    assert [line.split(", ")[1].partition(":")[0] for line in result.stderr.splitlines() if "Expected" in line] == [
        "line 7",
        "line 11",
    ]
