"""Which customers, products and trips are evaluated, and the split for external models."""

import json
import re
import runpy
from pathlib import Path

import pandas as pd
import pytest

from tcnbr_tui import evaluate
from tcnbr_tui.errors import DataError
from tcnbr_tui.evaluation.protocols import apply_protocol
from testkit.stores import make_store

PROJECT_ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.usefixtures("temporary_working_directory")


@pytest.mark.parametrize(
    ("protocol", "expected_sizes"),
    [("paper", (13_947, 11_208, 582_147)), ("taiw", (7_358, 11_202, 368_951)), ("all", (20_388, 23_812, 817_741))],
)
def test_apply_protocol_gives_published_sizes_and_keeps_prices(ta_feng, protocol, expected_sizes):
    store = apply_protocol(ta_feng, protocol)
    assert (len(store.repeat_customers), len(store.catalogue), store.line_count) == expected_sizes
    assert store.catalogue.prices[store.catalogue.find_product("4719090900065")] == 135


@pytest.mark.parametrize("protocol", ["paper", "taiw"])
def test_protocol_without_customers_suggests_protocol_all(protocol):
    store = make_store([(0, "c", "x"), (1, "c", "x")], {"x": 1})
    with pytest.raises(DataError, match="--protocol all"):
        evaluate(store, protocol=protocol)


def test_validation_is_independent_of_last_trip():
    def evaluate_with_last_product(product_id):
        store = make_store([(0, "c", "x"), (0, "d", "y"), (1, "c", "x"), (2, "c", product_id)], {"x": 1, "y": 1})
        return evaluate(store, protocol="all", validation=True, scorer="personal")["results"]

    assert evaluate_with_last_product("x") == evaluate_with_last_product("y")


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), ("--validation",), ("--protocol", "all")])
def test_split_holds_out_exactly_the_evaluated_trips(cli, options):
    assert cli("split", "out", "--data", "example", *options).returncode == 0
    cli("evaluate", "--data", "example", "--scorer", "popular", "--per-trip", "trips.csv", *options)
    training, held_out = pd.read_parquet("out/train.parquet"), pd.read_parquet("out/held-out.parquet")
    evaluated_trips = pd.read_csv("trips.csv").set_index("customer")["trip"].to_dict()
    assert dict(zip(held_out["customer"], held_out["trip"], strict=True)) == evaluated_trips
    expected_trip_counts = {customer: trip_number - 1 for customer, trip_number in evaluated_trips.items()}
    assert training.groupby("customer")["trip"].nunique().to_dict() == expected_trip_counts
    assert (training["trip"] < training["customer"].map(evaluated_trips)).all()
    assert "already exists" in cli("split", "out", "--data", "example").stderr


@pytest.mark.slow
def test_documented_als_example_beats_popular_scorer(cli):
    pytest.importorskip("implicit", reason="needs the dev extra")
    documentation = (PROJECT_ROOT / "docs/experiments.md").read_text(encoding="utf-8")
    (source,) = re.findall(r"```python\n(.*?)```", documentation, re.DOTALL)
    Path("als.py").write_text(source)
    cli("split", "contest", "--data", "example")
    runpy.run_path("als.py")
    result = cli("evaluate", "--data", "example", "--scorer", "als.parquet,popular", "--format", "json")
    als_result, popular_result = json.loads(result.stdout)["results"]
    assert als_result["recall"] > popular_result["recall"]
    assert "Nothing shows what the scores in als.parquet were trained on" in result.stderr
