"""How `tcnbr-tui grade` finds students in directories and archives, and isolates their bad files."""

import json
from pathlib import Path
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import pytest

from tcnbr_tui.lessons.grading import Grader
from tcnbr_tui.scripting.loader import MAX_BYTES

HEADER = "data example\nset scorer personal\nuser #1\ntrip 3\n"
LESSON_TEXT = HEADER + "task low Set a budget of 10.\ncheck budget == 10\nsolution budget 10\n"
PASSING = HEADER + "budget 10\nsubmit low\n"
FAILING = HEADER + "budget 5\nsubmit low\n"
ANN = "Ann_11_assignsubmission_file"
BOB = "Bob_12_assignsubmission_file"

# By case name: the content of each file, and the expected points of each student.
LAYOUTS = {
    "moodle": ({f"{ANN}/a.tcnbr": PASSING, f"{BOB}/a.tcnbr": FAILING}, {ANN: 1, BOB: 0}),
    "one student": ({f"{ANN}/a.tcnbr": FAILING, f"{ANN}/b.tcnbr": PASSING}, {ANN: 1}),
    "two upload kinds": (
        {f"{ANN}/a.tcnbr": PASSING, "Ann_11_assignsubmission_onlinetext/a.html": "<p>", f"{BOB}/a.pdf": "%PDF"},
        {ANN: 1, BOB: 0},
    ),
    "wrapped": (
        {"week/ann/a.tcnbr": PASSING, "week/ann/a.pdf": "%PDF", "week/bob/x/a.tcnbr": FAILING, "__MACOSX/week/a": "x"},
        {"ann": 1, "bob": 0},
    ),
    "flat": ({"week/ann.tcnbr": PASSING, "week/bob.tcnbr": FAILING, "week/.DS_Store": "x"}, {"ann": 1, "bob": 0}),
}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lesson.tcnbr").write_text(LESSON_TEXT)


def write_archive(contents_by_name):
    with ZipFile("class.zip", "w", ZIP_DEFLATED) as archive:
        for name, content in contents_by_name.items():
            archive.writestr(name, content)
    return "class.zip"


def write_directory(contents_by_name):
    for name, content in contents_by_name.items():
        path = Path("class", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    return "class"


def grade_paths(cli, *paths):
    """Return the rows by student, after checking that no student has two."""
    result = cli("grade", "lesson.tcnbr", *paths, "--format", "json")
    assert result.returncode == 0, result.stderr
    rows = json.loads(result.stdout)
    rows_by_student = {row["student"]: row for row in rows}
    assert len(rows_by_student) == len(rows)
    return rows_by_student


@pytest.mark.slow
@pytest.mark.parametrize("write_files", [write_archive, write_directory])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_grade_gives_one_row_for_each_student(cli, write_files, layout):
    contents_by_name, expected_points = LAYOUTS[layout]
    rows = grade_paths(cli, write_files(contents_by_name))
    assert {student: row["points"] for student, row in rows.items()} == expected_points


def test_grade_directory_of_groups_keeps_students_apart(cli):
    names = ["monday/ann", "monday/bob", "tuesday/ann", "tuesday/cy"]
    assert list(grade_paths(cli, write_directory({f"{name}.tcnbr": PASSING for name in names}))) == names


def test_grade_archive_with_bad_members_grades_the_others_and_extracts_nothing(cli):
    write_archive({"ann/a.tcnbr": PASSING, "large/a.tcnbr": "#" * (MAX_BYTES + 1), "../outside.tcnbr": PASSING})
    with ZipFile("class.zip", "a") as archive:
        archive.writestr("bzip/a.tcnbr", PASSING, ZIP_BZIP2)
        archive.writestr("damaged/a.tcnbr", "# intact")
    Path("class.zip").write_bytes(Path("class.zip").read_bytes().replace(b"# intact", b"# broken"))

    rows = grade_paths(cli, "class.zip")
    assert [student for student, row in rows.items() if row["points"]] == ["ann"]
    assert "maximum script size" in rows["large"]["note"]
    assert "compression method" in rows["bzip"]["note"]
    assert "damaged" in rows["damaged"]["note"]
    assert sorted(path.name for path in Path().iterdir()) == ["class.zip", "lesson.tcnbr"]


@pytest.mark.parametrize(
    ("limit_name", "expected_note"), [("MAX_ARCHIVE_ENTRIES", "2 entries"), ("MAX_ARCHIVE_SCRIPT_BYTES", "in all")]
)
def test_grade_archive_over_limit_is_rejected_in_its_own_row(cli, monkeypatch, limit_name, expected_note):
    monkeypatch.setattr(f"tcnbr_tui.lessons.submissions.{limit_name}", 1)
    Path("cy.tcnbr").write_text(PASSING)
    Path("truncated.zip").write_bytes(b"PK\3\4")
    rows = grade_paths(cli, write_archive(LAYOUTS["moodle"][0]), "truncated.zip", "cy.tcnbr")
    assert expected_note in rows["class"]["note"]
    assert "damaged" in rows["truncated"]["note"]
    assert rows["cy"]["points"] == 1


def test_grade_after_unexpected_exception_grades_the_other_students(cli, monkeypatch):
    grade_recording = Grader.grade_recording

    def fail_on_one_recording(grader, text, timeout):
        if text == FAILING:
            raise ZeroDivisionError
        return grade_recording(grader, text, timeout)

    monkeypatch.setattr(Grader, "grade_recording", fail_on_one_recording)
    rows = grade_paths(cli, write_directory({"ann.tcnbr": FAILING, "bob.tcnbr": PASSING}))
    assert "ZeroDivisionError" in rows["ann"]["note"]
    assert rows["bob"]["points"] == 1
