import json
import shutil
from pathlib import Path

import pytest

from tcnbr_tui.files import BUNDLED_DATA


@pytest.fixture
def replay_script(cli):
    """A function that replays a script file through the command line, and returns its events."""

    def run_replay(script_path):
        result = cli("replay", "--script", script_path, "--format", "jsonl")
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    return run_replay


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """A working directory with the data and score files that the scripts in `format-1/` refer to."""
    shutil.copy(BUNDLED_DATA / "example-shop.csv", tmp_path / "example shop.csv")
    shutil.copytree(Path(__file__).with_name("format-1") / "models", tmp_path / "models")
    monkeypatch.chdir(tmp_path)
    return tmp_path
