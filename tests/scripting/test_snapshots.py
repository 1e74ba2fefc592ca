"""`replay --snapshot` and `--update-snapshot`."""

import json

import pytest

SCRIPT = "format 3\ndata example\nset scorer blend\nuser C001\ntrip 3\naccept 1\nstep\n"


@pytest.fixture
def snapshot_path(tmp_path):
    return tmp_path / "cart.jsonl"


@pytest.fixture
def replay(cli, tmp_path, snapshot_path):
    """A function that replays `SCRIPT` against its snapshot, which has been written."""
    (tmp_path / "cart.tcnbr").write_text(SCRIPT)

    def run_replay(*flags):
        return cli("replay", "--script", tmp_path / "cart.tcnbr", "--snapshot", snapshot_path, *flags)

    assert run_replay("--update-snapshot", "--timings").returncode == 0
    return run_replay


def edit_snapshot(path, edit_events):
    events = [json.loads(line) for line in path.read_text().splitlines()]
    edit_events(events)
    path.write_text("".join(json.dumps(event) + "\n" for event in events))


def test_snapshot_ignores_timings_score_noise_and_new_keys(replay, snapshot_path):
    def add_noise(events):
        for event in events:
            assert "event_ms" not in event
            event["event_ms"] = 1e9
            del event["swap"]
            for entry in event["list"]:
                entry["score"] *= 1.0001

    edit_snapshot(snapshot_path, add_noise)
    result = replay("--timings")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit_events", "expected_text"),
    [
        (lambda events: events[1].update(cart_total=7), "line 2: Event 2 (add P0108) differs"),
        (lambda events: events[1]["cart"][0].update(price=7), "cart, Eggs, box of 6, price: expected 7, actual 2.49"),
        (lambda events: events[0]["list"][0].update(score=1e3), "Eggs, box of 6, score: expected 1000.0"),
        (lambda events: events[0]["list"].pop(0), "+ actual: #1 Eggs, box of 6 at 2.49"),
        (lambda events: events[0]["list"].reverse(), "- expected: #"),
        (lambda events: events[0].update(removed_key=1), "removed_key: expected 1"),
        (lambda events: events.pop(), "Expected 2 events, but the run has 3. The first extra event is: add"),
        (lambda events: events.append(events[0]), "The first missing event is: open"),
    ],
)
def test_snapshot_difference_exits_1_with_diff(replay, snapshot_path, edit_events, expected_text):
    edit_snapshot(snapshot_path, edit_events)
    result = replay()
    assert result.returncode == 1
    assert expected_text in result.stderr
    assert replay("--update-snapshot").returncode == replay().returncode == 0


def test_snapshot_reports_only_first_differing_event(replay):
    result = replay("--budget", 5)
    assert result.stderr.count("differs") == 1
    assert "budget: expected 12.33, actual 5" in result.stderr


@pytest.mark.parametrize("content", [b"notes\n", b"{}\n", b"\xff\n", b'{"cart": [], "list": [1]}\n'])
def test_snapshot_with_other_content_is_rejected_and_kept(replay, snapshot_path, content):
    snapshot_path.write_bytes(content)
    assert "not a snapshot" in replay().stderr
    assert "--overwrite" in replay("--update-snapshot").stderr
    assert snapshot_path.read_bytes() == content


def test_snapshot_missing_file_suggests_update(replay, snapshot_path):
    snapshot_path.unlink()
    result = replay()
    assert result.returncode == 2
    assert "--update-snapshot" in result.stderr


def test_update_snapshot_after_failed_assertion_keeps_file(replay, snapshot_path, tmp_path):
    content = snapshot_path.read_bytes()
    (tmp_path / "cart.tcnbr").write_text(f"{SCRIPT}step\nexpect k == 1")
    assert replay("--update-snapshot").returncode == 1
    assert snapshot_path.read_bytes() == content
