"""The installed plugin collects scripts, and a saved session is a test that detects a changed price."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from aiohttp.test_utils import TestClient, TestServer

from tcnbr_tui import Accept, Add, Delete, Dismiss, Open, Set, Step, Undo, open_store, replay_script
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.files import BUNDLED_DATA
from tcnbr_tui.scripting.assertion_generator import save_test_script
from tcnbr_tui.session.cart_session import CartSession
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings
from testkit.stores import make_store

ROOT = Path(__file__).parents[2]
HEADER = "format 3\ndata example\nset scorer blend\nuser C001\n"


def run_pytest(directory, *arguments):
    """Run pytest with only this plugin's entry point, and any other that `arguments` enable."""
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "tcnbr", *arguments]
    return subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True, check=False)


def save_session(store, data, path, commands, **options):
    session = CartSession(DataSettings(data=str(data)), Settings().replace_values(options), Engine(store))
    for command in commands:
        session.apply(command)
    save_test_script(session.recording, store, path, overwrite=False)
    session.recording.close()


def read_failures(junit_path):
    cases = ElementTree.parse(junit_path).iter("testcase")
    return {case.get("name"): case.findtext("failure") for case in cases}


@pytest.mark.slow
def test_saved_session_passes_until_price_changes(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    data_path = Path(shutil.copy(BUNDLED_DATA / "example-shop.csv", project / "shop.csv"))
    commands = [Open("#1", 3), Accept(1), Step(), Dismiss(2), Undo(), Set("mode", "swap"), Accept(1), Step(), Step()]
    save_session(
        open_store(data_path), data_path, project / "test_cart.tcnbr", [*commands, Open(guest=True), Accept(2)]
    )
    project = project.rename(tmp_path / "another checkout")
    result = run_pytest(project, "--tcnbr-ui")
    assert result.returncode == 0 and "Skipped" not in result.stdout, result.stdout

    data_path = project / "shop.csv"
    shutil.copy(data_path, project / "unchanged.csv")
    script = (project / "test_cart.tcnbr").read_text(encoding="utf-8")
    (project / "test_unchanged.tcnbr").write_text(script.replace("shop.csv", "unchanged.csv"), encoding="utf-8")
    data_path.write_text(re.sub(r"(.*Bananas.*?)1\.19", r"\g<1>1.39", data_path.read_text()))
    result = run_pytest(project, "--junitxml=report.xml")
    assert result.returncode == 1 and "Skipped 2 expect screen" in result.stdout, result.stdout
    failures = read_failures(project / "report.xml")
    assert failures["test_unchanged"] is None
    report_lines = failures["test_cart"].splitlines()
    assert len(report_lines) < 15
    assert re.match(r"test_cart.tcnbr, line \d+: Expected list_total == 12.33, but it is 12.53", report_lines[0])
    assert re.fullmatch(r"And \d+ more failures? \(line \d.*", report_lines[-1])


@pytest.mark.slow
def test_plugin_with_xdist_selects_and_reports_each_script(tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\ntcnbr_trust = estimators:Ten\n")
    (tmp_path / "estimators.py").write_text("class Ten:\n    def estimate_budget(self, history, customer): return 1000")
    bodies = {
        "test_trusted": "budget estimators:Ten\nexpect budget == 10",
        "test_false": "expect k == 1\nexpect trip == 1",
        "test_syntax": "acept 1",
        "test_untrusted": "set shopper estimators:Other",
        "test_deselected": "acept 1",
        "lesson": "acept 1",
    }
    for name, body in bodies.items():
        (tmp_path / f"{name}.tcnbr").write_text(HEADER + body)
    (tmp_path / "test_empty.tcnbr").touch()
    run_pytest(tmp_path, "-p", "xdist", "-n", "1", "-k", "not deselected", "--junitxml=report.xml")
    failures = read_failures(tmp_path / "report.xml")
    assert "No customer is chosen" in failures.pop("test_empty")
    assert "tcnbr_trust" in failures.pop("test_untrusted")
    assert failures == {
        "test_trusted": None,
        "test_false": "test_false.tcnbr, line 5: Expected k == 1, but it is 10.\n"
        "test_false.tcnbr, line 6: Expected trip == 1, but it is 2.",
        "test_syntax": "test_syntax.tcnbr, line 5: There is no command 'acept'. Did you mean accept?",
    }


def test_plugin_in_unrelated_run_imports_only_its_entry_point(tmp_path):
    (tmp_path / "test_imports.py").write_text(
        "import sys\ndef test_imports():\n"
        "    names = [name for name in sys.modules if name.startswith(('tcnbr_tui', 'numpy'))]\n"
        "    assert sorted(names) == ['tcnbr_tui', 'tcnbr_tui.pytest_plugin']\n"
    )
    result = run_pytest(tmp_path)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("product_id", ["empty", "two words", 'say "a"', "#1", "null", "a\nb", "茶"])
def test_saved_session_with_any_product_id_passes(tmp_path, product_id):
    store = make_store([(day, "c", product_id) for day in (0, 1)], {product_id: 3})
    commands = [Open("c"), Add(product_id), Delete(product_id), Undo(), Set("budget", None)]
    save_session(store, "example", tmp_path / "test_cart.tcnbr", commands, scorer="personal")
    assert len(replay_script(tmp_path / "test_cart.tcnbr", data=store)) == len(commands)


def extract_manual_examples(language):
    return re.findall(
        rf"```{language}\n(.*?)```", (ROOT / "docs" / "testing.md").read_text(encoding="utf-8"), re.DOTALL
    )


def test_manual_scripts_pass():
    scripts = extract_manual_examples("tcnbr")
    assert scripts and all(map(replay_script, scripts))


@pytest.mark.slow
async def test_manual_http_route_returns_list_for_cart(tmp_path):
    (source,) = (example for example in extract_manual_examples("python") if "aiohttp" in example)
    (tmp_path / "route.py").write_text(source)
    async with TestClient(TestServer(runpy.run_path(str(tmp_path / "route.py"))["app"], host="127.0.0.1")) as client:
        response = await client.get("/list", params={"user": "C001", "cart": "P0301,P0108"})
        event = replay_script("format 3\ndata example\nuser C001\ntrip next\nadd P0301\nadd P0108")[-1]
        assert [row["item"] for row in await response.json()] == [entry["item"] for entry in event["list"]] != []
        assert all(row["reason"] for row in await (await client.get("/list")).json())
        response = await client.get("/list", params={"cart": "nothing"})
        assert (response.status, "No product" in await response.text()) == (400, True)
