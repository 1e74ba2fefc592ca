"""The validation of client input and of the command line, without a running server."""

import socket
from pathlib import Path

import pytest

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.errors import AccessError, UserError
from tcnbr_tui.scripting.component_allowlist import ComponentReference
from tcnbr_tui.simulation.commands import Set
from tcnbr_tui.simulation.settings import COMPONENT_OPTIONS, Settings
from tcnbr_tui.web.client_session import CloseReason
from tcnbr_tui.web.redaction import redact_message, redact_paths
from tcnbr_tui.web.submissions import create_submission_file
from tcnbr_tui.web.validation import authorize_command, parse_student_name, parse_terminal_size


@pytest.mark.parametrize("value", ["os:system", "/etc/passwd", "~/scores.csv", "C:\\a.csv", "a.csv", "learned-local"])
def test_every_option_rejects_code_paths_and_training(value):
    """The options are enumerated, so this also covers any that is added later."""
    for option_name in [*Settings.get_options(), *DataSettings.get_options(), "preset", "--SCORER"]:
        with pytest.raises(UserError):
            authorize_command(Set(option_name, value), {ComponentReference("solver", "custom:Solver")})
            Settings().replace_values({option_name: value})
    authorize_command(Set("scorer", value), {ComponentReference("scorer", value)})


@pytest.mark.parametrize(
    "command",
    [
        *(Set("scorer", "blend"), Set("--SCORER", "Popular"), Set("solver", "dp"), Set("k", "3")),
        *(Set("budget", 70), Set("budget", "mean"), Set("shopper", "reactive"), Set("constraint", "none")),
    ],
    ids=repr,
)
def test_authorize_command_accepts_built_in_components_and_plain_options(command):
    authorize_command(command, frozenset())


@pytest.mark.parametrize(
    ("width", "height", "expected_size"),
    [(10**9, 10**9, (400, 150)), (-1, 0, (1, 1)), ("nan", None, (80, 24)), ("100", 30, (100, 30))],
)
def test_parse_terminal_size_clamps_to_supported_range(width, height, expected_size):
    assert parse_terminal_size(width, height) == expected_size


@pytest.mark.parametrize(
    ("name", "expected_stem"),
    [
        ("../../etc/passwd", "etc-passwd"),
        ("C:\\x:y", "C-x-y"),
        (".hidden", "hidden"),
        ("nul", "nul_"),
        ("=cmd|' /C calc'", "cmd-C-calc"),
        ("Ann\nsubmit x", "Ann-submit-x"),
        ("王 小明", "王-小明"),
        ("अनिल", "अनिल"),
        ("𠮷" * 50, "𠮷" * 50),
    ],
)
def test_create_submission_file_returns_new_file_inside_directory(tmp_path, name, expected_stem):
    first_path = create_submission_file(tmp_path, parse_student_name(name), reserved_names=())
    second_path = create_submission_file(tmp_path, parse_student_name(name), {first_path.name.casefold()})
    assert (first_path, second_path) == (tmp_path / f"{expected_stem}.tcnbr", tmp_path / f"{expected_stem}-2.tcnbr")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Cannot write /home/a b/c.svg: No space.", "Cannot write c.svg: No space."),
        (r"failed: No such file: 'C:\\Users\\Ann Lee\\w.npz'", "failed: No such file: 'w.npz'"),
        ("See ~/x/y.csv.", "See y.csv."),
        ("The date 01/02/2003 is 1 / 2 of it.", "The date 01/02/2003 is 1 / 2 of it."),
    ],
)
def test_redact_paths_removes_only_directories(message, expected):
    assert redact_paths(message) == expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Choose a real trip (--trip last) or a budget (--budget mean).", "Choose a real trip or a budget."),
        ("No such ID. Use '#N' for a number, or --guest for a new customer.", "No such ID. Use '#N' for a number."),
        ("This is a bug; run with --verbose for its traceback.", "This is a bug."),
        ("--protocol last leaves no customer. Try --protocol all.", "protocol last leaves no customer."),
        ("“--budget” is not the answer.", "“--budget” is not the answer."),
        ("Added Tea --large. Costs 3, or so.", "Added Tea --large. Costs 3, or so."),
    ],
)
def test_redact_message_removes_only_flag_advice(message, expected):
    assert redact_message(message) == expected


@pytest.mark.parametrize("option_name", COMPONENT_OPTIONS)
@pytest.mark.parametrize("value", ["canary:Canary", " canary:Canary ", "package.canary:Canary"])
def test_authorize_command_allows_class_only_for_configured_option(option_name, value):
    other_components = {ComponentReference(name, value.strip()) for name in COMPONENT_OPTIONS if name != option_name}
    for spelling in (option_name, f"--{option_name.upper()}"):
        with pytest.raises(AccessError, match=f"On this server, {option_name} must be"):
            authorize_command(Set(spelling, value), other_components)
        authorize_command(Set(spelling, value), {ComponentReference(option_name, value.strip())})


def test_close_reasons_fit_in_websocket_close_frame():
    assert max(len(reason.encode()) for reason in CloseReason) <= 123


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "expected_error"),
    [
        (["--collect", "in"], "--collect needs --lesson"),
        (["--lesson", "nothing"], "There is no lesson"),
        (["--lesson", "plain", "--collect", "in"], "nothing to collect"),
        (["--lesson", "tour", "--collect", "plain/in"], "Cannot collect submissions in"),
        (["--port", "70000"], "port must be"),
        (["--max-users", "0"], "max-users must be"),
        (["--trip", "3"], "--trip needs --user"),
        (["--data", "example", "--user", "nobody"], "No customer"),
        (["--data", "example", "--budget", "no.such:Budget"], "could not be loaded"),
        (["--data", "example", "--solver", "no.such:Solver"], "could not be loaded"),
    ],
)
def test_serve_with_invalid_options_exits_before_starting(cli, tmp_path, monkeypatch, options, expected_error):
    monkeypatch.chdir(tmp_path)
    Path("plain").write_text("user 1\n")
    result = cli("serve", "--port", 0, *options)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert expected_error in result.stderr


def test_serve_on_port_in_use_reports_error(cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = cli("serve", "--port", listener.getsockname()[1])
    assert result.returncode == 2
    assert "Try another --host or --port" in result.stderr
