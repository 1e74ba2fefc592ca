"""The manual names every registered component, its links resolve, and its examples give the stated results."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from tcnbr_tui import Accept, Dismiss, evaluate, open_cart, run_script
from tcnbr_tui.cli.parser import parse_arguments
from tcnbr_tui.config.evaluation import EvaluationSettings
from tcnbr_tui.config.server import ServerSettings
from tcnbr_tui.evaluation import metrics
from tcnbr_tui.lessons.catalog import list_built_in_lessons
from tcnbr_tui.scoring.registry import SCORERS
from tcnbr_tui.scripting.fields import get_field_readers
from tcnbr_tui.scripting.parser import GRAMMAR
from tcnbr_tui.selection import constraints
from tcnbr_tui.selection.constraints import CONSTRAINTS
from tcnbr_tui.selection.objective import POINT
from tcnbr_tui.selection.solvers.registry import SOLVERS
from tcnbr_tui.simulation.settings import BUDGET_POLICIES, Settings
from tcnbr_tui.simulation.state import MissKind
from testkit.stores import make_store

ROOT = Path(__file__).parents[1]
MANUAL = [*ROOT.glob("*.md"), *ROOT.glob("d*/*.md")]


def read_page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def parse_tables(name, heading):
    """Return the tables between `heading` and the next heading, as rows of cells."""
    section = read_page(name).partition(f"# {heading}\n")[2].partition("\n#")[0]
    bodies = re.findall(r"^\|-[-|]*\n((?:\|.*\n)+)", section, re.MULTILINE)
    return [
        [[cell.strip() for cell in re.split(r"(?<!\\)\|", row)[1:-1]] for row in body.splitlines()] for body in bodies
    ]


def extract_names(cells):
    return set(re.findall(r"`([a-z][\w-]*)(?: [^`]*)?`", " ".join(cells)))


def extract_code_blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", read_page(name), re.DOTALL)


@pytest.mark.parametrize(
    ("name", "heading", "registry"),
    [
        ("method.md", "Constraints and objectives", CONSTRAINTS),
        ("method.md", "Metrics", metrics.METRICS),
        ("method.md", "Solvers", SOLVERS),
        ("method.md", "Budgets", BUDGET_POLICIES),
        ("method.md", "Hits and misses", MissKind),
        ("scorers.md", "Scorers", SCORERS),
        ("options.md", "Settings", [*Settings.get_options(), "preset"]),
        ("options.md", "Evaluation", EvaluationSettings.get_options()),
        ("serving.md", "Options", ServerSettings.get_options()),
        ("scripts.md", "Commands", GRAMMAR),
    ],
)
def test_reference_table_matches_registry(name, heading, registry):
    assert extract_names(row[0] for row in parse_tables(name, heading)[0]) == set(registry)


def test_settings_table_lists_every_choice():
    for first, values, _ in parse_tables("options.md", "Settings")[0]:
        for name in extract_names([first]) - {"preset", "scorer"}:
            assert set(Settings.find_option(name).value_type.choices) <= extract_names([values])


def test_scripts_page_documents_every_field_and_event_key(ta_feng):
    assert (
        extract_names(row[0] for row in parse_tables("scripts.md", "`expect`")[0]) | metrics.METRICS.keys()
        == get_field_readers().keys()
    )
    assert (
        extract_names(row[0] for row in parse_tables("scripts.md", "Output")[0])
        == open_cart(ta_feng, 12345).report().keys()
    )


@pytest.mark.parametrize("path", MANUAL, ids=lambda path: path.name)
def test_manual_links_resolve(path):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text(encoding="utf-8")):
        target = path.parent / file if file else path
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_manual_command_lines_parse():
    text = "\n".join(path.read_text(encoding="utf-8") for path in MANUAL)
    code = "".join(re.findall(r"```\w*\n(.*?)```", text, re.DOTALL))
    commands = re.findall(r"^tcnbr-tui ([^>\n]*)", code, re.MULTILINE)
    assert len(commands) > 40
    for command in commands:
        parse_arguments(shlex.split(command))


def test_worked_example_matches_engine(tmp_path):
    products, *outcomes = parse_tables("method.md", "A worked example")
    prices = {name: int(price) for name, price, *_ in products}
    store, scores = make_store([(0, "c", name) for name in prices], prices), tmp_path / "scores.csv"
    scores.write_text("customer,product,score\n" + "".join(f"c,{name},{score}\n" for name, _, score, *_ in products))

    def open_example_cart(**settings):
        return open_cart(store, "c", "next", **{"scorer": scores, "budget": 10, "k": 3, **settings})

    for power in (1, 2):
        items = open_example_cart(budget="none", k=5, power=power).state.listing.items
        assert [item.value / POINT for item in items] == [int(row[2 + power]) for row in products]
    for command, rows in zip([None, Accept(1), Dismiss(1)], outcomes, strict=True):
        for options, listed, cost, points, _ in rows:
            cart = open_example_cart(**dict([options.strip("`-").split()]))
            listing = (cart.apply(command) if command else cart.state).listing
            assert ", ".join(store.catalogue.ids[product] for product in listing.products) == listed
            assert (listing.cost, listing.value / POINT) == (int(cost), int(points))


def test_segment_example_matches_budgets():
    prices = {f"p{price}": price for price in range(10, 100, 10)}
    store = make_store([(0, f"c{price}", product) for product, price in prices.items()], prices)
    budgets = [open_cart(store, user, "next", budget="segment").state.budget for user in store.customers]
    assert budgets == [23] * 3 + [50] * 3 + [77] * 3
    assert "23, 50 or 77" in read_page("method.md")


def test_example_script_runs(ta_feng):
    (script,) = extract_code_blocks("scripts.md", "tcnbr")
    assert run_script(open_cart(ta_feng, 1), script)[-1]["hit_rate"] > 0


@pytest.mark.slow
def test_python_example_runs(tmp_path, capsys):
    (tmp_path / "example.py").write_text(*extract_code_blocks("python.md", "python"))
    runpy.run_path(str(tmp_path / "example.py"))
    assert "ranked-low" in capsys.readouterr().out


def test_example_scorer_evaluates(tmp_path, monkeypatch):
    (tmp_path / "documented.py").write_text(*extract_code_blocks("scorers.md", "python"))
    monkeypatch.syspath_prepend(tmp_path)
    assert evaluate("example", scorer="documented:CheapHabits")["results"][0]["recall"] > 0.2


def test_example_constraint_and_metric_apply(monkeypatch):
    monkeypatch.setitem(CONSTRAINTS, "max-units", None)
    monkeypatch.setitem(metrics.METRICS, "max_item_cost", None)
    for source, module in zip(extract_code_blocks("architecture.md", "python"), (constraints, metrics), strict=True):
        exec(source, dict(vars(module)))
    (result,) = evaluate("example", max_units=2, budget="none", sample=5)["results"]
    assert result["list_length"] == 2 < result["max_item_cost"]


def test_example_solver_and_lesson_run(cli, tmp_path, monkeypatch):
    (tmp_path / "top_down.py").write_text(*extract_code_blocks("method.md", "python"))
    (tmp_path / "mine").write_text(*extract_code_blocks("teaching.md", "tcnbr"))
    monkeypatch.chdir(tmp_path)
    plugin_result, greedy_result = evaluate("example", solver="top_down:TopDown,greedy", jobs=1)["results"]
    assert plugin_result["recall"] == pytest.approx(greedy_result["recall"], abs=0.01)
    assert cli("lesson", "mine", "--headless").returncode == 0


def test_course_plan_lists_every_lesson_in_order():
    planned = [row[1].strip("`") for table in parse_tables("teacher.md", "A class and a lab") for row in table]
    assert planned[:-1] == list(list_built_in_lessons())


def test_exercise_solutions_hold(ta_feng):
    def run_assertions(script, user="01805840", trip=10):
        return run_script(open_cart(ta_feng, user, trip, scorer="blend"), script)

    assert run_assertions("".join(f"budget {budget}\nexpect greedy_share == 1\n" for budget in (13, 59, 540)))
    assert run_assertions("budget 180\nexpect opening_hits == 5\nbudget 214\nexpect opening_hits == 3")
    for product, budget in {"Smono-10": 33, "Vemba-5": 115, "Nelbo-18": 138}.items():
        assert run_assertions(
            f"budget {budget}\nexpect list has {product}\nbudget {budget - 1}\nexpect list lacks {product}"
        )
    assert run_assertions("play\nexpect hits == 3\ntrip 7\nmode swap\nplay\nexpect hits == 4", "00020794", 7)


def test_api_reference_matches_docstrings():
    generator = runpy.run_path(str(ROOT / "docs" / "make_api_reference.py"))
    assert read_page("api.md") == generator["render_api_reference"](), "Run: python docs/make_api_reference.py"
