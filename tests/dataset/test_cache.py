"""The store cache: its key, its fault tolerance and its eviction."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tcnbr_tui.dataset import cache
from tcnbr_tui.dataset.sources import open_store
from tcnbr_tui.files import get_user_directory


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TCNBR_CACHE", str(tmp_path / "cache"))


def list_cache_entries():
    return [path for path in get_user_directory("cache").rglob("*") if path.is_file()]


def is_cache_miss(path, **options):
    """Open `path`, and return whether it was parsed."""
    tasks = []
    open_store(path, progress=lambda task, completed, total: tasks.append(task), **options)
    return any(task.startswith("Reading") for task in tasks)


@pytest.fixture
def csv_path(clean_csv, write_file):
    """A file with five valid lines, and one that has no customer."""
    return write_file(clean_csv + "2025-05-02,,0041,,,1,1\n")


def test_cache_key_covers_content_and_parsing_options(csv_path, write_file):
    assert is_cache_miss(csv_path)
    assert not is_cache_miss(csv_path)
    assert not is_cache_miss(csv_path, currency="£")
    assert is_cache_miss(csv_path, columns="name=")
    copy_path = write_file(csv_path.read_bytes(), "copy.csv")
    assert not is_cache_miss(copy_path)
    assert open_store(copy_path).title == "copy"


def test_cache_hit_returns_equal_store(csv_path, snapshot_store):
    parsed, cached = open_store(csv_path), open_store(csv_path)
    assert snapshot_store(cached) == snapshot_store(parsed)
    assert cached.money == parsed.money
    assert cached.dropped_lines == parsed.dropped_lines == {"no customer": 1}
    assert (cached.reading_report, cached.how_read) == (parsed.reading_report, parsed.how_read)
    assert (parsed.is_freshly_parsed, cached.is_freshly_parsed) == (True, False)


def test_cache_changed_product_table_misses(csv_path, write_file):
    products_path = write_file("product,price\n0041,3\n")
    open_store(csv_path, products=products_path)
    products_path.write_text("product,price\n0041,4\n")
    assert open_store(csv_path, products=products_path).catalogue.listed_prices.tolist() == [400, 0, 0]


def test_cache_changed_column_names_misses(csv_path, write_file, monkeypatch):
    open_store(csv_path)
    monkeypatch.setattr(cache, "COLUMN_NAMES_PATH", write_file("# From another release"))
    assert is_cache_miss(csv_path)


def test_cache_edit_with_same_size_and_mtime_misses(csv_path):
    open_store(csv_path)
    original_stat = csv_path.stat()
    csv_path.write_bytes(csv_path.read_bytes().replace(b"4.00", b"5.00"))
    os.utime(csv_path, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    assert open_store(csv_path).catalogue.prices[-1] == 500


def test_cache_file_modified_during_parsing_writes_no_entry(csv_path):
    def modify_file(task, completed, total):
        if task.startswith("Reading"):
            csv_path.write_text("changed")

    open_store(csv_path, progress=modify_file)
    assert not list_cache_entries()


def test_cache_corrupt_entry_does_not_change_result(csv_path, snapshot_store, monkeypatch):
    store = open_store(csv_path)
    expected = snapshot_store(store)
    monkeypatch.setattr("tcnbr_tui.dataset.sources._Source.build_store", lambda source, progress: store)
    [entry_path] = list_cache_entries()
    original = entry_path.read_bytes()
    corrupt_contents = [b"", original[: len(original) // 2]]
    for offset in range(0, len(original), 61):
        flipped = bytearray(original)
        flipped[offset] ^= 1
        corrupt_contents.append(flipped)
    for content in corrupt_contents:
        entry_path.write_bytes(content)
        assert snapshot_store(open_store(csv_path)) == expected


def test_cache_entry_with_wrong_key_is_ignored(csv_path, load_store):
    open_store(csv_path)
    [entry_path] = list_cache_entries()
    load_store("date,customer,product,total\n2025-04-03,c,p,1\n")
    [unrelated_entry_path] = set(list_cache_entries()) - {entry_path}
    unrelated_entry_path.replace(entry_path)
    assert open_store(csv_path).line_count == 5


def test_cache_unwritable_directory_is_ignored(csv_path, monkeypatch):
    monkeypatch.setenv("TCNBR_CACHE", str(csv_path))
    assert open_store(csv_path).line_count == 5


def test_cache_full_disk_leaves_no_partial_entry(csv_path, monkeypatch):
    def write_partial_file(path, **arrays):
        path.write_bytes(b"PK")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", write_partial_file)
    assert open_store(csv_path).line_count == 5
    assert not list_cache_entries()


@pytest.mark.parametrize("task_prefix", ["Reading", "Checking", "Sorting"])
def test_open_store_cancelled_by_progress_writes_no_entry(csv_path, task_prefix):
    def cancel_task(task, completed, total):
        if task.startswith(task_prefix):
            raise InterruptedError

    with pytest.raises(InterruptedError):
        open_store(csv_path, progress=cancel_task)
    assert not list_cache_entries()


@pytest.mark.slow
def test_open_store_concurrent_calls_return_equal_stores(csv_path, snapshot_store, clean_snapshot):
    with ThreadPoolExecutor(4) as executor:
        stores = list(executor.map(open_store, [csv_path] * 6))
    assert [snapshot_store(store) for store in stores] == [clean_snapshot] * 6


def test_cache_over_size_limit_evicts_least_recently_used(csv_path, monkeypatch):
    open_store(csv_path)
    [oldest_entry_path] = list_cache_entries()
    os.utime(oldest_entry_path, (0, 0))
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", oldest_entry_path.stat().st_size * 1.5)
    open_store(csv_path, columns="name=")
    assert len(list_cache_entries()) == 1
    assert not oldest_entry_path.exists()


@pytest.mark.slow
def test_open_store_defers_pyarrow_and_pandas_imports(csv_path):
    """A cache hit does not import pyarrow, and loading Ta-Feng does not import pandas."""
    open_store(csv_path)
    program = (
        "import sys; from tcnbr_tui.dataset.sources import open_store\n"
        "open_store(sys.argv[1]); print('pyarrow' in sys.modules)\n"
        "open_store(); print('pandas' in sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", program, str(csv_path)], capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["False", "False"]
