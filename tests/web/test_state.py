"""The durable state, its limits and its expiry, without a running server."""

import os
import shutil
import sqlite3
import stat
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.errors import AccessError, OutputError
from tcnbr_tui.lessons.grading import Grader
from tcnbr_tui.lessons.loader import load_lesson
from tcnbr_tui.lessons.progress import LessonProgress
from tcnbr_tui.progress import ignore_progress
from tcnbr_tui.simulation.commands import Open
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.web import resume_codes
from tcnbr_tui.web.class_roster import ClassRoster
from tcnbr_tui.web.client_store import MAX_DOCUMENT_BYTES, ClientStore, Document, load_lesson_progress
from tcnbr_tui.web.config import build_server_config
from tcnbr_tui.web.connection import ClientIdentity
from tcnbr_tui.web.database import SCHEMA_VERSION, StateDatabase
from tcnbr_tui.web.descriptors import compute_capacity
from tcnbr_tui.web.state_directory import DATABASE_FILE_NAME, compute_server_id, open_server_state
from tcnbr_tui.web.submissions import remove_temporary_files, write_submission

DAY_SECONDS = 24 * 3600
ANSWERED_PROGRESS = LessonProgress(recording="format 3\nuser ann\ntrip 2\npage 1\nbudget 7\nsubmit tight\n")


@pytest.fixture(scope="module")
def base_config(lesson_directory):
    lesson = load_lesson(str(lesson_directory / "week1.tcnbr"), Settings(), {})
    settings = Settings().replace_values({"scorer": "popular"})
    return build_server_config(lesson.script.data, settings, Open(), lesson, None, ignore_progress)


@pytest.fixture
def config(base_config, tmp_path):
    (tmp_path / "in").mkdir()
    return replace(base_config, submission_directory=tmp_path / "in")


@pytest.fixture
def database():
    with open_server_state("test", 1) as state:
        state.database.start_run(1, renews_token=False)
        yield state.database


@pytest.fixture
def create_store(config, database):
    stores = []

    def create_student_store(student_name):
        client = database.create_client(student_name, f"key {len(stores)}", max_clients=10)
        stores.append(ClientStore(config, ClientIdentity(database.path, 1, client.id, student_name)))
        return stores[-1]

    yield create_student_store
    for store in stores:
        store.close()


def set_client_age(database, seconds):
    with database.begin_transaction() as connection:
        connection.execute("UPDATE clients SET last_used_time = ?", (time.time() - seconds,))


def test_compute_server_id_depends_only_on_data_lesson_and_submission_directory(config, tmp_path):
    other_data = DataSettings("example")
    other_store = replace(config.stores[other_data], built_in_name=None)
    different_configs = [
        config,
        replace(config, data=other_data),
        replace(config, stores={config.data: other_store}),
        replace(config, lesson=None),
        replace(config, lesson=replace(config.lesson, digest="edited")),
        replace(config, submission_directory=None),
        replace(config, submission_directory=tmp_path / "other"),
    ]
    assert len(set(map(compute_server_id, different_configs))) == len(different_configs)
    assert compute_server_id(replace(config, settings=Settings())) == compute_server_id(config)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no permission bits.")
def test_state_is_accessible_only_to_owner(database):
    paths = [database.path.parents[1], *database.path.parents[1].rglob("*")]
    assert database.path.with_name(f"{DATABASE_FILE_NAME}-wal") in paths
    assert [path for path in paths if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)] == []


def test_schema_1_fixture_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "state")) as connection:
        connection.executescript(Path(__file__).with_name("state-schema-1.sql").read_text(encoding="utf-8"))
    with closing(StateDatabase(tmp_path / "state")) as database:
        database.migrate_schema()
        assert database.start_run(8000, renews_token=False) == ("fixture-token", 2)
        client = database.find_client_by_key("fixture-key")
        assert (client.student_name, client.resume_code) == ("Ada Lee", "7KQ2-M9XD")
        assert load_lesson_progress(database, client.id, "tour").recording.endswith("submit tight\n")


def test_later_schema_is_rejected_and_unchanged(database):
    database.fetch_rows(f"PRAGMA user_version = {SCHEMA_VERSION + 1}")
    with pytest.raises(OutputError, match="Upgrade tcnbr-tui"):
        database.migrate_schema()
    assert database.fetch_value("PRAGMA user_version") == SCHEMA_VERSION + 1


def test_corrupt_database_is_reported_with_its_path():
    with open_server_state("test", 1) as state:
        path = state.database.path
    path.write_text("not a database" * 100)
    with pytest.raises(OutputError, match=DATABASE_FILE_NAME), open_server_state("test", 1):
        pass


def test_second_running_server_gets_own_state_and_finds_it_again(monkeypatch):
    monkeypatch.setattr("tcnbr_tui.web.state_directory._LOCK_TIMEOUT_SECONDS", 0)
    with open_server_state("test", 1) as first_state, open_server_state("test", 2) as second_state:
        assert first_state.directory != second_state.directory
        assert first_state.scratch_directory.exists()
    with open_server_state("test", 2) as state:
        assert state.directory == second_state.directory


@pytest.mark.parametrize(
    ("age_days", "is_written", "is_kept"), [(13.9, True, True), (14.1, True, False), (14.1, False, True)]
)
def test_unused_state_expires_but_submissions_do_not(tmp_path, age_days, is_written, is_kept):
    with open_server_state("old", 1) as state:
        state.database.start_run(1, renews_token=False)
        client = state.database.create_client("Ada", "key", max_clients=1)
        state.database.save_document(client.id, "progress/x", "{}", run_number=1, submission="# Ada\n")
        if is_written:
            write_submission(state.database, client.id, tmp_path)
        set_client_age(state.database, age_days * DAY_SECONDS)
        state.database.delete_unused_clients(14 * DAY_SECONDS)
        assert bool(state.database.list_clients()) == is_kept
    last_used_time = time.time() - age_days * DAY_SECONDS
    os.utime(state.directory / "lock", (last_used_time, last_used_time))
    with open_server_state("new", 1):
        assert state.directory.exists() == is_kept
    assert (tmp_path / "Ada.tcnbr").exists() == is_written


def test_create_client_at_limit_replaces_only_old_client_without_submission(database, create_store, config):
    create_store("Ada").save_progress(config.lesson.key, ANSWERED_PROGRESS)
    create_store("Idle").save_document(Document.CART, "user ann\n")
    with pytest.raises(AccessError, match="limit of students"):
        database.create_client("Late", "late key", max_clients=2)
    set_client_age(database, 7200)
    database.create_client("Late", "late key", max_clients=2)
    assert [client.student_name for client in database.list_clients()] == ["Ada", "Late"]


def test_create_client_at_limit_replaces_oldest_client_without_work_at_once(database, create_store):
    create_store("Ada").save_document(Document.CART, "user ann\n")
    set_client_age(database, 7200)
    for name in ("Empty 1", "Empty 2", "Empty 3", "Bo"):
        database.create_client(name, name, max_clients=3)
    assert [client.student_name for client in database.list_clients()] == ["Ada", "Empty 3", "Bo"]


def test_roster_omits_disconnected_client_that_never_opened_lesson(database, create_store, config):
    create_store("Ada").save_progress(config.lesson.key, LessonProgress(page_number=1, recording="page 1\n"))
    database.create_client("Absent", "absent key", max_clients=10)
    connected_client = database.create_client("Ada", "connected key", max_clients=10)
    grader = Grader(config.lesson, Engine(config.stores[config.data]))
    rows = ClassRoster(database, config.lesson.key, grader).build_rows([connected_client.id])
    assert [(row.label, row.page_number) for row in rows] == [("Ada", 1), ("Ada (2)", 0)]


def test_roster_survives_bug_in_grading_of_one_student(database, create_store, config, monkeypatch):
    create_store("Ada").save_progress(config.lesson.key, ANSWERED_PROGRESS)
    grader = Grader(config.lesson, Engine(config.stores[config.data]))
    monkeypatch.setattr(grader, "grade_recording", lambda *_: 1 / 0)
    (row,) = ClassRoster(database, config.lesson.key, grader).build_rows([])
    assert (row.label, row.points) == ("Ada", 0)


def test_resume_client_bounds_session_keys(database):
    client = database.create_client("Ada", "key 0", max_clients=1)
    for index in range(1, 20):
        assert database.resume_client(client.resume_code, f"key {index}")
    assert database.find_client_by_key("key 0") is None
    assert database.find_client_by_key("key 18") == client


def test_client_store_bounds_bytes_and_reserves_space_for_served_lesson(create_store, config):
    store = create_store("Ada")
    large_progress = LessonProgress(recording="#" * (MAX_DOCUMENT_BYTES - 1000))
    with pytest.raises(OutputError, match="size limit"):
        store.save_document(Document.CART, "é" * (MAX_DOCUMENT_BYTES // 2 + 1))
    store.save_progress("tour", large_progress)
    store.save_progress("swap", large_progress)
    with pytest.raises(OutputError, match="size limit"):
        store.save_progress("leak", large_progress)
    store.save_progress(config.lesson.key, large_progress)
    assert store.load_progress(config.lesson.key) == large_progress
    assert store.load_progress("leak") == LessonProgress()


def test_worker_of_earlier_run_cannot_save(database, create_store, config):
    store = create_store("Ada")
    database.start_run(1, renews_token=False)
    with pytest.raises(OutputError):
        store.save_progress(config.lesson.key, ANSWERED_PROGRESS)
    assert store.load_progress(config.lesson.key) == LessonProgress()


def test_failed_submission_is_retried_into_one_file(database, create_store, config):
    directory = config.submission_directory
    store = create_store("Ada")
    shutil.rmtree(directory)
    with pytest.raises(OutputError, match="not saved yet") as error_info:
        store.save_progress(config.lesson.key, ANSWERED_PROGRESS)
    assert str(directory) not in str(error_info.value)

    directory.mkdir()
    (directory / "Ada.tcnbr").write_text("from last week")
    (directory / ".0123456789ab.tcnbr").write_text("partial")
    remove_temporary_files(database, directory)
    store.save_progress(config.lesson.key, ANSWERED_PROGRESS)
    assert {path.name: path.read_text() for path in directory.iterdir()} == {
        "Ada.tcnbr": "from last week",
        "Ada-2.tcnbr": f"# Ada\n{ANSWERED_PROGRESS.recording}",
    }
    assert database.list_unwritten_submissions() == []


def test_submission_file_name_is_not_reused_after_its_file_is_moved(create_store, config):
    create_store("Ada").save_progress(config.lesson.key, ANSWERED_PROGRESS)
    (config.submission_directory / "Ada.tcnbr").unlink()
    create_store("ADA").save_progress(config.lesson.key, ANSWERED_PROGRESS)
    assert [path.name for path in config.submission_directory.iterdir()] == ["ADA-2.tcnbr"]


@pytest.mark.parametrize("typed_code", ["10AB-CD1Z", " ioab cdlz ", "1OABCD1Z", "１0ab–cd1z"])
def test_normalize_resume_code_accepts_common_misspellings(typed_code):
    assert resume_codes.normalize_resume_code(typed_code) == "10AB-CD1Z"


def test_attempt_limiter_bounds_failures_per_address_and_in_total():
    times = [0]
    limiter = resume_codes.AttemptLimiter(lambda: times[-1])
    for _ in range(100):
        assert limiter.acquire_attempt("proxy")
        limiter.refund_attempt("proxy")
    assert sum(limiter.acquire_attempt("first") for _ in range(100)) == 10
    assert sum(limiter.acquire_attempt(f"address {index}") for index in range(100)) == 50
    times.append(61)
    assert limiter.acquire_attempt("first")


@pytest.mark.parametrize(("descriptor_limit", "expected_sessions"), [(10_240, 100), (1024, 100), (256, 44), (20, 1)])
def test_compute_capacity_leaves_connections_for_rejections(descriptor_limit, expected_sessions):
    capacity = compute_capacity(descriptor_limit, 100)
    assert capacity.max_connections > capacity.max_sessions == expected_sessions
