"""Tests of what the import screen is built on: the structured error, previews and remembered choices."""

import json
import pickle
import shlex
from pathlib import Path

import pytest

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.ambiguity import AmbiguousDataError
from tcnbr_tui.dataset.import_choices import load_choices, save_choices
from tcnbr_tui.dataset.preview import ImportPreviewer, assign_column_role, format_command_line
from tcnbr_tui.dataset.sources import open_store
from tcnbr_tui.files import get_user_directory

AMBIGUOUS_CSV = """\
date,customer,product,Kpl,unit price
2025-01-01,a,Tea,2,1.50
2025-01-01,a,Jam,1,4.00
2025-01-02,a,Tea,3,1.50
"""


@pytest.fixture
def settings(write_file):
    return DataSettings(str(write_file(AMBIGUOUS_CSV, "my shop.csv")))


def test_build_preview_open_question_has_rows_roles_and_choices(settings):
    preview = ImportPreviewer().build_preview(settings)
    assert (preview.result, preview.rows[0]) == (None, ("2025-01-01", "a", "Tea", "2", "1.50"))
    assert [column.roles for column in preview.columns] == [("date",), ("customer",), ("product",), (), ("unit-price",)]
    assert preview.error.question == "In my shop.csv, 'Kpl' could be the quantity."
    assert [choice.options for choice in preview.error.choices] == [
        {"columns": "quantity=Kpl"},
        {"columns": "quantity="},
    ]
    assert "such as '2', '1', '3'" in preview.error.choices[0].evidence
    assert pickle.loads(pickle.dumps(preview.error)).choices == preview.error.choices


def test_build_preview_each_choice_gives_its_trip_totals(settings):
    previewer = ImportPreviewer()
    choices = previewer.build_preview(settings).error.choices
    results = [previewer.build_preview(choice.apply_to(settings)).result for choice in choices]
    assert [[trip.total for trip in result.trips] for result in results] == [["7.00", "4.50"], ["5.50", "1.50"]]
    assert results[0].products == (("Jam", "", "4.00"), ("Tea", "", "1.50"))


def test_build_preview_unreadable_line_still_has_rows(write_file):
    preview = ImportPreviewer().build_preview(DataSettings(str(write_file(AMBIGUOUS_CSV + "2025-01-03,a\n"))))
    assert (len(preview.rows), preview.error.choices[0].flags) == (3, "--bad-lines skip")


def test_build_preview_missing_file_returns_error():
    preview = ImportPreviewer().build_preview(DataSettings("no/such.csv"))
    assert (preview.columns, preview.rows, preview.result) == ((), (), None)
    assert "no file or directory" in str(preview.error)


@pytest.mark.slow
@pytest.mark.parametrize("column_index", range(5))
@pytest.mark.parametrize("role", [None, "category"])
def test_assign_column_role_replaces_role_of_column(settings, column_index, role):
    previewer = ImportPreviewer()
    column = previewer.build_preview(settings).columns[column_index]
    preview = previewer.build_preview(assign_column_role(settings, column, role))
    assert preview.columns[column_index].roles == ((role,) if role else ())


def test_format_command_line_opens_file(settings, cli):
    command_line = format_command_line(settings.replace_values({"columns": "quantity=Kpl", "walk-ins": "none"}))
    assert command_line.endswith("my shop.csv' --columns quantity=Kpl --walk-ins none")
    assert json.loads(cli("data", "--format", "json", *shlex.split(command_line)[1:]).stdout)["lines"] == 3


def test_load_choices_applies_to_same_file_and_columns_only(settings, write_file):
    chosen = settings.replace_values({"columns": "quantity=Kpl"})
    save_choices(settings, chosen)
    assert load_choices(DataSettings(str(write_file(AMBIGUOUS_CSV)))) is None
    path = Path(settings.data)
    path.write_text(AMBIGUOUS_CSV + "2025-01-09,b,Tea,1,1.50\n")
    assert load_choices(settings) == chosen
    path.write_text(AMBIGUOUS_CSV.replace("unit price", "total"))
    assert load_choices(settings) is None


def test_load_choices_explicit_options_take_precedence(settings):
    save_choices(settings, settings.replace_values({"columns": "quantity=Kpl,basket=", "date-order": "dmy"}))
    recalled = load_choices(settings.replace_values({"columns": "quantity=", "date-order": "ymd"}))
    assert (recalled.roles, recalled.date_order) == ({"quantity": "", "basket": ""}, "ymd")


def test_remembered_choice_is_not_used_by_open_store_or_commands(settings, cli):
    save_choices(settings, settings.replace_values({"columns": "quantity=Kpl"}))
    with pytest.raises(AmbiguousDataError):
        open_store(settings.data)
    assert "could be the quantity" in cli("data", "--data", settings.data).stderr


def test_load_choices_reads_format_1_and_ignores_other_entries(settings):
    save_choices(settings, settings.replace_values({"columns": "quantity="}))
    [entry_path] = (get_user_directory("state") / "imports").iterdir()
    header = ["date", "customer", "product", "Kpl", "unit price"]
    entry = {"format": 1, "path": settings.data, "columns": [header], "options": {"columns": "quantity=Kpl"}}
    for text in "{", "[]", json.dumps(entry | {"format": 2}), json.dumps(entry | {"options": {"colour": "red"}}):
        entry_path.write_text(text)
        assert load_choices(settings) is None
    entry_path.write_text(json.dumps(entry))
    assert load_choices(settings).columns == "quantity=Kpl"
