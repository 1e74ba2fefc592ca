import gc
from subprocess import CompletedProcess

import pytest
from hypothesis import HealthCheck, settings

from tcnbr_tui.dataset.sources import open_store
from tcnbr_tui.files import get_user_directory

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Collect garbage less often, and never traverse the imported modules. This saves a fifth of the CPU time."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def built_in_cache_entries(tmp_path_factory):
    """Redirect the user directories of wider-scoped fixtures, and cache Ta-Feng and the example shop there."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TCNBR_HOME", str(tmp_path_factory.mktemp("session")))
        open_store("ta-feng")
        open_store("example")
        yield list((get_user_directory("cache") / "stores").iterdir())


@pytest.fixture(autouse=True)
def isolated_directories(tmp_path_factory, monkeypatch, built_in_cache_entries):
    """Give each test its own settings, recordings and cache. The cache has links to the built-in entries."""
    monkeypatch.setenv("TCNBR_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.delenv("NO_COLOR", raising=False)
    cache_directory = get_user_directory("cache") / "stores"
    cache_directory.mkdir(parents=True)
    for entry_path in built_in_cache_entries:
        (cache_directory / entry_path.name).hardlink_to(entry_path)


@pytest.fixture(scope="session")
def ta_feng():
    return open_store()


@pytest.fixture
def cli(capsys):
    """Return a function that runs the command line in this process."""
    from tcnbr_tui.cli import main

    def run_cli(*arguments):
        status = main([str(argument) for argument in arguments])
        return CompletedProcess(arguments, status, *capsys.readouterr())

    return run_cli
