"""`--min-score auto`, which keeps products off the list and changes nothing else."""

import numpy as np
import pytest

from tcnbr_tui import Add, Forecast, Pin, Unpin, open_cart, run_script
from tcnbr_tui.reporting.sentences import explain_add_outcome
from tcnbr_tui.simulation.settings import Settings
from testkit.stores import make_ranked_store

STORE = make_ranked_store({"a": 10, "b": 10, "c": 10, "d": 10})
SHARES = [0.5, 0.001, 0.0009, 0.0001]


class FixedScorer:
    def __init__(self, scores, has_shares=True):
        self.scores, self.has_shares = scores, has_shares

    def score(self, history, customer):
        forecast = Forecast(history, customer, np.array(self.scores))
        forecast.basket_shares = self.has_shares
        return forecast


def open_floor_cart(scores=SHARES, has_shares=True, **options):
    return open_cart(STORE, "c", "next", **{"scorer": FixedScorer(scores, has_shares), "budget": 100, **options})


def get_listed_ids(cart):
    return "".join(entry["item"] for entry in cart.report()["list"])


@pytest.mark.parametrize(
    ("options", "expected_ids"),
    [
        ({}, "ab"),
        ({"scores": [0.01, 0.0006, 0.0005, 0.0004]}, "abc"),
        ({"has_shares": False}, "abcd"),
        ({"min_score": "none"}, "abcd"),
        ({"min_score": 0.0005}, "abc"),
        ({"value": "rank", "bundle_weight": 1, "quantities": True}, "ab"),
        ({"mode": "top-k"}, "ab"),
    ],
)
def test_score_floor_lists_expected_products(options, expected_ids):
    assert get_listed_ids(open_floor_cart(**options)) == expected_ids


@pytest.mark.parametrize("swap_rule", ["exchange", "paper"])
def test_score_floor_applies_to_substitutes(swap_rule):
    cart = open_floor_cart(mode="swap", swap_rule=swap_rule)
    assert [len(event["list"]) for event in run_script(cart, "accept 1\naccept 1")] == [1, 0]
    assert "automatic min-score" in cart.report()["note"]


@pytest.mark.parametrize("mode", ["reoptimise", "swap"])
def test_score_floor_is_overridden_by_pin(mode):
    cart = open_floor_cart(mode=mode)
    cart.apply(Pin("d"))
    cart.apply(Add("a"))
    assert get_listed_ids(cart) == "bd"
    cart.apply(Unpin("d"))
    assert get_listed_ids(cart) == "b"


@pytest.mark.parametrize(("product_id", "expected"), [("c", (3, "priced-out")), ("d", (4, "ranked-low"))])
@pytest.mark.parametrize("min_score", ["auto", "none"])
def test_score_floor_changes_no_rank_or_miss(product_id, expected, min_score):
    (event,) = run_script(open_floor_cart(k=3, budget=20, min_score=min_score), f"add {product_id}")
    assert (event["rank"], event["miss"]) == expected


def test_score_floor_is_named_as_cause_of_miss():
    state = open_floor_cart(budget="none").apply(Add("c"))
    assert "below the automatic min-score" in explain_add_outcome(STORE, state, 2)
    assert state.event.outcome.miss_kind == "ranked-low"


@pytest.mark.parametrize("value", ["auto", "none", "0.2 learned=0.01"])
def test_min_score_survives_other_changes_and_round_trips(value):
    settings = Settings().replace_values({"min-score": value}).replace_values({"min-price": 3})
    assert settings.format_values()["min-score"] == value
    assert Settings().replace_values(settings.format_values()) == settings
