"""A user's solver class, in the app, in evaluation and in scripts."""

import json
import re
from pathlib import Path

import pytest

from tcnbr_tui import open_cart, open_store
from tcnbr_tui.errors import OptionError, PluginError
from tcnbr_tui.selection.objective import POINT
from testkit.app_driver import run_test_app

FEASIBLE_PREFIX_BODY = "return [i for i in range(min(k, len(costs))) if costs[: i + 1].sum() <= budget]"


@pytest.fixture(scope="module")
def example_store():
    return open_store("example")


@pytest.fixture
def write_solver(tmp_path, monkeypatch, request):
    """Return a function that writes a solver class with the given body of `solve`, and returns its class path."""

    def write_module(body):
        module_name = f"solver_{abs(hash(request.node.name))}"
        source = f"class Mine:\n    def solve(self, values, costs, k, budget):\n        {body}\n"
        (tmp_path / f"{module_name}.py").write_text(source)
        return f"{module_name}:Mine"

    monkeypatch.chdir(tmp_path)
    return write_module


@pytest.mark.slow
async def test_plugin_solver_appears_in_solver_comparison(ta_feng, write_solver):
    async with run_test_app(ta_feng, solver=write_solver(FEASIBLE_PREFIX_BODY)) as driver:
        await driver.press_keys("5")
        assert re.search(rf"Mine +{driver.state.listing.value / POINT:.1f} .* short of the best", driver.screen_text)


@pytest.mark.slow
def test_plugin_solver_loads_from_flag_but_not_from_script(cli, write_solver):
    class_path = write_solver(FEASIBLE_PREFIX_BODY)
    flags = ("--data", "example", "--solver", f"cp-sat,{class_path}", "--scorer", "blend", "--format", "json")
    exact_result, plugin_result = json.loads(cli("evaluate", *flags).stdout)["results"]
    assert 0 < plugin_result["optimal"] < exact_result["optimal"] == 1
    Path("script").write_text(f"data example\nuser C001\nset solver {class_path}\n")
    assert "If you trust it, pass --solver" in cli("replay", "--script", "script").stderr
    assert cli("replay", "--script", "script", "--solver", class_path).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "message_pattern"),
    [
        ("return range(k)", r"Mine returned an infeasible list: total cost \$\S+ exceeds the remaining budget \$5.00"),
        ("return costs.argsort()[: k + 1]", "item count 4 exceeds k = 3"),
        ("return [costs.argmin()] * 2", "a product occurs more than once"),
        ("return [len(costs)]", "indices from 0 to"),
        ("return [-1]", "one was -1"),
        ("return [0.0]", "one was 0.0"),
        ("return costs < 0", "indices from 0 to"),
        ("pass", "it returned None"),
        ("return 1 / 0", r"ZeroDivisionError.*\.py, line 3"),
    ],
)
def test_plugin_solver_invalid_result_raises_plugin_error(example_store, write_solver, body, message_pattern):
    with pytest.raises(PluginError, match=message_pattern) as exception_info:
        open_cart(example_store, "C031", 14, scorer="blend", k=3, budget=5, solver=write_solver(body))
    assert "bug" not in str(exception_info.value)


def test_plugin_solver_rejects_group_constraint(example_store, write_solver):
    with pytest.raises(OptionError, match="does not support max-per-category"):
        open_cart(example_store, "C031", scorer="blend", solver=write_solver(FEASIBLE_PREFIX_BODY), max_per_category=1)
