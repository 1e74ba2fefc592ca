import pytest

from tcnbr_tui import open_store


@pytest.fixture(scope="package")
def example_store():
    return open_store("example")


@pytest.fixture
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
